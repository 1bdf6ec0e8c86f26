/* One file of the journal: records and nothing else. It is allocated whole and mapped while it is written, so that
 * a record is safe from kill -9 as soon as it is stored, with no system call. */
#pragma once

#include <stdatomic.h>

#include "jmsgate/list.h"
#include "record.h"

enum {
    JG_JOURNAL_VERSION = 1,
    JG_BLOCK_SIZE = 4096, /* what a writer takes at a time; every file is a whole number of them */
};

struct jg_segment {
    struct jg_list link;
    uint64_t number;
    /* While it is written: */
    int file;
    uint8_t *map;
    size_t size, handed_out;
    unsigned writers;
    uint64_t first_used;
    atomic_bool sealed; /* writers are to give their blocks back */
    /* Once it has been read: */
    uint64_t latest; /* expiry of any record */
    uint64_t due;    /* when to remove it, carrying forward the few records that may still be live */
};

struct jg_segment_name {
    char text[48];
};

struct jg_segment_name jg_segment_name(uint64_t number);
/* False for a name that is no journal file's of any version. */
bool jg_segment_parse_name(const char *name, unsigned long *version, uint64_t *number);

/* NULL, with errno set, on failure. */
struct jg_segment *jg_segment_create(int folder, uint64_t number, size_t size, bool prefault);
/* Ends the writing, and cuts off what was never handed out. Does nothing a second time. */
void jg_segment_finish(struct jg_segment *segment);
/* Removes the file and frees the segment, which is in no list. */
void jg_segment_remove(struct jg_segment *segment, int folder);

/* A store into a mapping raises SIGBUS where a write would fail: on a failing disk, or a full copy-on-write one.
 * After jg_segment_guard, jg_segment_store returns false instead. */
void jg_segment_guard(void);
bool jg_segment_store(uint8_t *at, const struct jg_record *record);

typedef void jg_record_visitor(void *context, const struct jg_record *records, size_t count);

/* Shows the records that are live at `now` to `visit`, unless that is NULL, and sets `latest` and `due`.
 * Returns the number of damaged records, or -1 with errno set if the file cannot be opened. */
int64_t jg_segment_read(struct jg_segment *segment, int folder, uint64_t now, jg_record_visitor *visit, void *context);
