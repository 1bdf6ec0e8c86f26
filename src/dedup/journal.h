/* Confirmations on disk. Workers store records into blocks of mapped files. One thread keeps fresh files ready, and
 * another syncs and removes them, so a worker waits for neither. */
#pragma once

#include "segment.h"

struct jg_journal;

/* Locks the folder, and sets the store's timeline to go on from the last run. The store must outlive the journal. */
struct jg_journal *jg_journal_open(struct jg_store *store, const char *path, struct jg_cause *cause);
/* Shows every live record to `count`, then every one again to `restore`; reports damage; and starts the threads. */
JG_CHECKED bool jg_journal_start(struct jg_journal *journal, jg_record_visitor *count, jg_record_visitor *restore,
                                 void *context, struct jg_cause *cause);
/* After every writer has ended. Syncs. */
void jg_journal_close(struct jg_journal *journal);
/* One round of syncing and cleaning up, as its thread does by itself. */
void jg_journal_maintain(struct jg_journal *journal);

/* One thread's place in the journal. Start with only `journal` set; if that is NULL, nothing is written. */
struct jg_writer {
    struct jg_journal *journal;
    struct jg_segment *segment;
    uint8_t *at, *end;
};

/* Makes room for one record. It may wait, so call it outside other locks. */
void jg_writer_prepare(struct jg_writer *writer);
/* After jg_writer_prepare. False if the disk cannot take the record, which is counted and logged. */
bool jg_writer_append(struct jg_writer *writer, const struct jg_record *record);
/* Now and then, so that an idle writer does not keep an old file open. */
void jg_writer_tick(struct jg_writer *writer);
void jg_writer_end(struct jg_writer *writer);
