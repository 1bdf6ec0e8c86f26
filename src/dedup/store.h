/* What the two stores have in common, behind jmsgate/dedup.h. */
#pragma once

#include "clock.h"
#include "jmsgate/dedup.h"

/* Times and sequence numbers below these fit a table slot, a journal record and a Lua number. */
#define JG_TIME_LIMIT (UINT64_C(1) << 43)
#define JG_SEQUENCE_LIMIT (UINT64_C(1) << 40)

struct jg_store_ops {
    void (*close)(struct jg_store *store);
    struct jg_store_usage (*usage)(struct jg_store *store);
    struct jg_dedup *(*attach)(struct jg_store *store);
    void (*detach)(struct jg_dedup *dedup);
    bool (*reserve)(struct jg_dedup *dedup, struct jg_request *request);
    void (*confirm)(struct jg_dedup *dedup, const struct jg_claim *claim);
    void (*release)(struct jg_dedup *dedup, const struct jg_claim *claim);
    void (*flush)(struct jg_dedup *dedup);
    bool (*tick)(struct jg_dedup *dedup);
    void (*expect)(struct jg_dedup *dedup, const struct jg_claim *claim); /* or NULL */
};

struct jg_store {
    const struct jg_store_ops *ops;
    struct jg_timeline timeline;
    char who[128];
};

struct jg_dedup {
    const struct jg_store_ops *ops;
    struct jg_buffer output; /* stays empty unless the store is shared */
};

/* jg_store_open on the clock of a test or a benchmark. */
struct jg_store *jg_store_open_on(const struct jg_clock *clock, const struct jg_store_options *options, const char *who,
                                  struct jg_cause *cause);

/* `base` lacks only its ops. */
struct jg_store *jg_memory_open(const struct jg_store *base, const struct jg_store_options *options,
                                struct jg_cause *cause);
struct jg_store *jg_valkey_open(const struct jg_store *base, const struct jg_store_options *options,
                                struct jg_cause *cause);

/* Does now what the journal's thread does a few times a second. For tests, whose time jumps. */
void jg_memory_maintain(struct jg_store *store);

/* Many applications open a producer for each message, so a producer's first number is kept as an id, at a fifth of
 * the memory. So are numbers too large for a range. */
static inline bool jg_claim_is_ranged(const struct jg_claim *claim) {
    return claim->kind == JG_CLAIM_SEQUENCE && claim->sequence > 1 && claim->sequence < JG_SEQUENCE_LIMIT;
}

/* The key under which a claim that is not ranged is kept. */
static inline struct jg_key jg_claim_key(const struct jg_claim *claim) {
    if (claim->kind != JG_CLAIM_SEQUENCE) return claim->key;
    uint64_t sequence = htobe64(claim->sequence);
    return jg_key_within(&claim->key, jg_span_of(&sequence, sizeof sequence));
}

/* The first moment at which an id confirmed `now` is new again. */
static inline uint64_t jg_expiry(uint64_t now, uint64_t window_ms) {
    return window_ms < JG_TIME_LIMIT && now + window_ms < JG_TIME_LIMIT ? now + window_ms : JG_TIME_LIMIT - 1;
}
