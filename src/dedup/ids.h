/* Ids in memory: thousands of small open-addressed tables, so that growing or purging one is never a long pause.
 * Any thread may call. */
#pragma once

#include <pthread.h>

#include "budget.h"
#include "journal.h"

enum { JG_ID_SHARD_BITS = 12, JG_ID_SHARDS = 1 << JG_ID_SHARD_BITS };

struct jg_id_shard {
    pthread_mutex_t lock;
    struct jg_id_slot *slots;
    uint32_t capacity, used; /* `used` counts expired ids too */
    uint32_t ticket;         /* of the latest reservation */
    uint32_t expected;       /* while loading */
    uint64_t earliest;       /* no id expires before this */
    uint64_t purged;
};

struct jg_ids {
    /* Each table's address and capacity in one word, for prefetching without the lock. Small enough to stay cached. */
    _Atomic uint64_t hints[JG_ID_SHARDS];
    const struct jg_timeline *timeline;
    struct jg_budget *budget;
    uint64_t seeds[2];
    atomic_uint next_swept;
    struct jg_id_shard shards[JG_ID_SHARDS];
};

/* *ids is all zeros. */
void jg_ids_init(struct jg_ids *ids, const struct jg_timeline *timeline, struct jg_budget *budget);
void jg_ids_deinit(struct jg_ids *ids);

void jg_ids_prefetch(struct jg_ids *ids, const struct jg_key *key);
enum jg_verdict jg_ids_reserve(struct jg_ids *ids, const struct jg_key *key, uint64_t *token);
bool jg_ids_confirmed(struct jg_ids *ids, const struct jg_key *key);
void jg_ids_release(struct jg_ids *ids, const struct jg_key *key, uint64_t token);
/* Journals the id before any other thread can see it. False if there is no room for it. Any token will do. */
bool jg_ids_confirm(struct jg_ids *ids, const struct jg_key *key, uint64_t token, uint64_t window_ms,
                    struct jg_writer *writer);

/* Gives back the memory of expired ids, in a step of well under a millisecond. */
void jg_ids_sweep(struct jg_ids *ids);
uint64_t jg_ids_count(struct jg_ids *ids);

/* Loading, on one thread: announce every id, then restore them all. Ranges among the records are passed over.
 * Restoring returns how many ids found no room. */
void jg_ids_expect(struct jg_ids *ids, const struct jg_record *records, size_t count);
size_t jg_ids_restore(struct jg_ids *ids, const struct jg_record *records, size_t count);
