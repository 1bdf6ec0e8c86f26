/* The sequence numbers of producers, in memory. A producer is kept until the last of its windows has run out.
 * Any thread may call. */
#pragma once

#include <pthread.h>

#include "jmsgate/list.h"
#include "jmsgate/table.h"
#include "ranges.h"
#include "record.h"

enum { JG_PRODUCER_SHARDS = 512 };

struct jg_producer_shard {
    _Alignas(64) pthread_mutex_t lock;
    struct jg_table table;
    struct jg_list all; /* the one that was swept longest ago comes first */
};

struct jg_producers {
    struct jg_budget *budget;
    atomic_uint next_swept;
    struct jg_producer_shard shards[JG_PRODUCER_SHARDS];
};

/* *producers is all zeros. */
void jg_producers_init(struct jg_producers *producers, struct jg_budget *budget);
void jg_producers_deinit(struct jg_producers *producers);

/* Sets the claim's verdict and token. */
void jg_producers_reserve(struct jg_producers *producers, struct jg_claim *claim, uint64_t now);
void jg_producers_release(struct jg_producers *producers, const struct jg_claim *claim);
/* Both are false if there is no room. */
bool jg_producers_confirm(struct jg_producers *producers, const struct jg_claim *claim, uint64_t now, uint64_t expiry);
bool jg_producers_restore(struct jg_producers *producers, const struct jg_record *record);

/* Frees expired producers, in a step of well under a millisecond. */
void jg_producers_sweep(struct jg_producers *producers, uint64_t now);
uint64_t jg_producers_count(struct jg_producers *producers);
