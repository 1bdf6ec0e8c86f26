#include "producers.h"

#include <stdlib.h>

struct producer {
    struct jg_entry entry;
    struct jg_key key;
    struct jg_ranges confirmed, pending;
    uint64_t forgotten; /* up to this number, what is not in `confirmed` may have been */
    uint64_t expiry;
    uint64_t reservations; /* their claims point here */
    struct jg_list link;
};

enum {
    PRODUCER_COST = sizeof(struct producer) + 4 * sizeof(void *), /* with malloc's header and its share of buckets */
    SWEEP_SHARDS = 64,
    SWEEP_PER_SHARD = 32,
};

static struct jg_producer_shard *shard_of(struct jg_producers *producers, const struct jg_key *key) {
    return &producers->shards[(key->bytes[0] << 8 | key->bytes[1]) % JG_PRODUCER_SHARDS];
}

static struct producer *holder_of(const struct jg_claim *claim) {
    return (struct producer *)(uintptr_t)claim->token; // NOLINT(performance-no-int-to-ptr): saves the second look-up
}

/* NULL if the producer is new and there is no room. */
static struct producer *obtain(struct jg_producers *producers, struct jg_producer_shard *shard,
                               const struct jg_key *key, uint64_t now) {
    struct producer *producer = JG_FIND(&shard->table, JG_KEY(*key), struct producer, entry);
    if (producer) {
        if (producer->expiry <= now && producer->confirmed.count) {
            jg_ranges_clear(&producer->confirmed, producers->budget);
            producer->forgotten = 0;
        }
        return producer;
    }
    if (!jg_budget_take(producers->budget, PRODUCER_COST)) return NULL;
    producer = calloc(1, sizeof *producer);
    if (!producer) {
        jg_budget_give(producers->budget, PRODUCER_COST);
        return NULL;
    }
    producer->key = *key;
    jg_table_add(&shard->table, &producer->entry, JG_KEY(producer->key));
    jg_list_append(&shard->all, &producer->link);
    return producer;
}

static void discard(struct jg_producers *producers, struct jg_producer_shard *shard, struct producer *producer) {
    jg_table_remove(&shard->table, &producer->entry);
    if (!shard->table.count) jg_table_deinit(&shard->table);
    jg_ranges_clear(&producer->confirmed, producers->budget);
    jg_ranges_clear(&producer->pending, producers->budget);
    jg_budget_give(producers->budget, PRODUCER_COST);
    free(producer);
}

static enum jg_verdict reserve(struct jg_producers *producers, struct producer *producer, uint64_t sequence) {
    if (jg_ranges_contain(&producer->confirmed, sequence)) return JG_VERDICT_DUPLICATE;
    if (jg_ranges_contain(&producer->pending, sequence)) return JG_VERDICT_BUSY;
    if (sequence <= producer->forgotten ||
        !jg_ranges_add(&producer->pending, (struct jg_range){sequence, sequence}, producers->budget))
        return JG_VERDICT_UNKNOWN;
    producer->reservations++;
    return JG_VERDICT_FIRST;
}

static void end_reservation(struct jg_producers *producers, struct producer *producer, uint64_t sequence) {
    /* Without room to split a range, the number stays busy until the producer has nothing in flight. */
    if (--producer->reservations)
        (void)jg_ranges_remove(&producer->pending, sequence, producers->budget);
    else
        jg_ranges_clear(&producer->pending, producers->budget);
}

static bool record(struct jg_producers *producers, struct producer *producer, struct jg_range range, uint64_t expiry) {
    if (expiry > producer->expiry) producer->expiry = expiry;
    if (producer->confirmed.count == JG_MAX_RANGES) {
        /* Clients resend only their latest messages, so the oldest numbers go; asked about, they are unknown. */
        uint64_t highest = jg_ranges_drop_lowest(&producer->confirmed, JG_MAX_RANGES / 4);
        if (highest > producer->forgotten) producer->forgotten = highest;
    }
    return jg_ranges_add(&producer->confirmed, range, producers->budget);
}

void jg_producers_reserve(struct jg_producers *producers, struct jg_claim *claim, uint64_t now) {
    struct jg_producer_shard *shard = shard_of(producers, &claim->key);
    pthread_mutex_lock(&shard->lock);
    struct producer *producer = obtain(producers, shard, &claim->key, now);
    claim->verdict = producer ? reserve(producers, producer, claim->sequence) : JG_VERDICT_UNKNOWN;
    claim->token = (uintptr_t)producer;
    pthread_mutex_unlock(&shard->lock);
}

void jg_producers_release(struct jg_producers *producers, const struct jg_claim *claim) {
    struct jg_producer_shard *shard = shard_of(producers, &claim->key);
    pthread_mutex_lock(&shard->lock);
    end_reservation(producers, holder_of(claim), claim->sequence);
    pthread_mutex_unlock(&shard->lock);
}

bool jg_producers_confirm(struct jg_producers *producers, const struct jg_claim *claim, uint64_t now, uint64_t expiry) {
    struct jg_producer_shard *shard = shard_of(producers, &claim->key);
    bool reserved = claim->verdict == JG_VERDICT_FIRST;
    pthread_mutex_lock(&shard->lock);
    struct producer *producer = reserved ? holder_of(claim) : obtain(producers, shard, &claim->key, now);
    if (reserved) end_reservation(producers, producer, claim->sequence);
    bool kept = producer && record(producers, producer, (struct jg_range){claim->sequence, claim->sequence}, expiry);
    pthread_mutex_unlock(&shard->lock);
    return kept;
}

bool jg_producers_restore(struct jg_producers *producers, const struct jg_record *restored) {
    struct producer *producer = obtain(producers, shard_of(producers, &restored->key), &restored->key, 0);
    struct jg_range range = {restored->first, restored->first + restored->count - 1};
    return producer && record(producers, producer, range, restored->expiry);
}

void jg_producers_sweep(struct jg_producers *producers, uint64_t now) {
    for (unsigned visited = 0; visited < SWEEP_SHARDS; visited++) {
        unsigned index = atomic_fetch_add(&producers->next_swept, 1) % JG_PRODUCER_SHARDS;
        struct jg_producer_shard *shard = &producers->shards[index];
        pthread_mutex_lock(&shard->lock);
        for (size_t left = shard->table.count < SWEEP_PER_SHARD ? shard->table.count : SWEEP_PER_SHARD; left; left--) {
            struct producer *producer = JG_POP(&shard->all, struct producer, link);
            if (producer->expiry <= now && !producer->reservations)
                discard(producers, shard, producer);
            else
                jg_list_append(&shard->all, &producer->link);
        }
        pthread_mutex_unlock(&shard->lock);
    }
}

uint64_t jg_producers_count(struct jg_producers *producers) {
    uint64_t count = 0;
    for (size_t i = 0; i < JG_PRODUCER_SHARDS; i++) {
        pthread_mutex_lock(&producers->shards[i].lock);
        count += producers->shards[i].table.count;
        pthread_mutex_unlock(&producers->shards[i].lock);
    }
    return count;
}

void jg_producers_init(struct jg_producers *producers, struct jg_budget *budget) {
    producers->budget = budget;
    for (size_t i = 0; i < JG_PRODUCER_SHARDS; i++) {
        pthread_mutex_init(&producers->shards[i].lock, NULL);
        jg_list_init(&producers->shards[i].all);
    }
}

void jg_producers_deinit(struct jg_producers *producers) {
    for (size_t i = 0; i < JG_PRODUCER_SHARDS; i++) {
        struct jg_producer_shard *shard = &producers->shards[i];
        for (struct producer *producer; (producer = JG_POP(&shard->all, struct producer, link));)
            discard(producers, shard, producer);
        pthread_mutex_destroy(&shard->lock);
    }
}
