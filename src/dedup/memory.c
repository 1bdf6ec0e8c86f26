/* The default store: ids and producers in this process, and a journal to carry them across a restart. */
#include <stdlib.h>

#include "ids.h"
#include "producers.h"
#include "tally.h"

enum {
    RUNS = 32,      /* producers whose numbers one worker gathers at a time; one bit each in `open_runs` */
    GROUP = 10,     /* claims of a large request whose cache misses overlap */
    TURN_MS = 1000, /* added to the windows of sequence numbers, which read the clock once per loop turn */
};

struct memory {
    struct jg_store store;
    struct jg_journal *journal;
    struct jg_budget budget;
    struct jg_tally unchecked, unrecorded;
    struct jg_ids ids;
    struct jg_producers producers;
};

struct worker {
    struct jg_dedup dedup;
    struct memory *memory;
    struct jg_writer writer;
    uint64_t turn_time; /* 0 until it is needed */
    uint32_t open_runs;
    struct jg_record runs[RUNS]; /* consecutive numbers, confirmed in this turn and not journalled yet */
};

static struct memory *memory_of(struct jg_store *store) { return JG_CONTAINER(store, struct memory, store); }

static struct worker *worker_of(struct jg_dedup *dedup) { return JG_CONTAINER(dedup, struct worker, dedup); }

static uint64_t turn_time(struct worker *worker) {
    if (!worker->turn_time) worker->turn_time = jg_timeline_now(&worker->memory->store.timeline);
    return worker->turn_time;
}

static void write_run(struct worker *worker, unsigned index) {
    jg_writer_prepare(&worker->writer);
    (void)jg_writer_append(&worker->writer, &worker->runs[index]);
}

static void add_to_run(struct worker *worker, const struct jg_claim *claim, uint64_t expiry) {
    unsigned index = claim->key.bytes[2] % RUNS;
    struct jg_record *run = &worker->runs[index];
    if (worker->open_runs & 1U << index) {
        if (run->first + run->count == claim->sequence && run->count < JG_RECORD_MAX_COUNT &&
            memcmp(&run->key, &claim->key, sizeof run->key) == 0) {
            run->count++;
            if (expiry > run->expiry) run->expiry = expiry;
            return;
        }
        write_run(worker, index);
    }
    *run = (struct jg_record){claim->key, expiry, claim->sequence, 1};
    worker->open_runs |= 1U << index;
}

static void flush(struct jg_dedup *dedup) {
    struct worker *worker = worker_of(dedup);
    for (; worker->open_runs; worker->open_runs &= worker->open_runs - 1)
        write_run(worker, (unsigned)__builtin_ctz(worker->open_runs));
    worker->turn_time = 0;
}

static void reserve_one(struct worker *worker, struct jg_claim *claim) {
    struct memory *memory = worker->memory;
    if (jg_claim_is_ranged(claim)) {
        jg_producers_reserve(&memory->producers, claim, turn_time(worker));
    } else if (claim->kind == JG_CLAIM_PEEK) {
        claim->verdict = jg_ids_confirmed(&memory->ids, &claim->key) ? JG_VERDICT_DUPLICATE : JG_VERDICT_FIRST;
    } else {
        struct jg_key key = jg_claim_key(claim);
        claim->verdict = jg_ids_reserve(&memory->ids, &key, &claim->token);
    }
    if (claim->verdict == JG_VERDICT_UNKNOWN) jg_tally_add(&memory->unchecked, 1);
}

static void expect(struct jg_dedup *dedup, const struct jg_claim *claim) {
    jg_ids_prefetch(&worker_of(dedup)->memory->ids, &claim->key);
}

static bool reserve(struct jg_dedup *dedup, struct jg_request *request) {
    struct jg_claim *claims = request->claims;
    bool busy = false;
    /* All are asked about even after a busy one: a caller that tires of waiting still drops the duplicates. */
    for (size_t i = 0; i < request->count; i++) {
        for (size_t n = i; i % GROUP == 0 && request->count > 2 && n < i + GROUP && n < request->count; n++)
            expect(dedup, &claims[n]);
        reserve_one(worker_of(dedup), &claims[i]);
        busy |= claims[i].verdict == JG_VERDICT_BUSY;
    }
    for (size_t i = 0; busy && i < request->count; i++)
        if (claims[i].verdict == JG_VERDICT_FIRST) jg_dedup_release(dedup, &claims[i]);
    return true;
}

static void confirm(struct jg_dedup *dedup, const struct jg_claim *claim) {
    struct worker *worker = worker_of(dedup);
    struct memory *memory = worker->memory;
    bool kept;
    if (jg_claim_is_ranged(claim)) {
        uint64_t now = turn_time(worker), expiry = jg_expiry(now + TURN_MS, claim->window_ms);
        kept = jg_producers_confirm(&memory->producers, claim, now, expiry);
        if (kept) add_to_run(worker, claim, expiry);
    } else {
        struct jg_key key = jg_claim_key(claim);
        kept = jg_ids_confirm(&memory->ids, &key, claim->token, claim->window_ms, &worker->writer);
    }
    if (!kept) jg_tally_add(&memory->unrecorded, 1);
}

static void release(struct jg_dedup *dedup, const struct jg_claim *claim) {
    struct memory *memory = worker_of(dedup)->memory;
    if (jg_claim_is_ranged(claim)) {
        jg_producers_release(&memory->producers, claim);
    } else {
        struct jg_key key = jg_claim_key(claim);
        jg_ids_release(&memory->ids, &key, claim->token);
    }
}

static void report(struct memory *memory, uint64_t now) {
    jg_tally_report(&memory->unchecked, now, memory->store.who,
                    "the duplicate window is full; ids that could not be checked");
    jg_tally_report(&memory->unrecorded, now, memory->store.who,
                    "the duplicate window is full; ids that were not recorded, and whose duplicates will pass");
}

static bool tick(struct jg_dedup *dedup) {
    struct worker *worker = worker_of(dedup);
    struct memory *memory = worker->memory;
    uint64_t now = jg_timeline_now(&memory->store.timeline);
    flush(dedup);
    jg_writer_tick(&worker->writer);
    jg_ids_sweep(&memory->ids);
    jg_producers_sweep(&memory->producers, now);
    report(memory, now);
    return true;
}

static struct jg_dedup *attach(struct jg_store *store) {
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker) return NULL;
    worker->dedup.ops = store->ops;
    worker->memory = memory_of(store);
    worker->writer.journal = worker->memory->journal;
    return &worker->dedup;
}

static void detach(struct jg_dedup *dedup) {
    flush(dedup);
    jg_writer_end(&worker_of(dedup)->writer);
    free(worker_of(dedup));
}

static struct jg_store_usage usage(struct jg_store *store) {
    struct memory *memory = memory_of(store);
    return (struct jg_store_usage){jg_ids_count(&memory->ids), jg_producers_count(&memory->producers),
                                   atomic_load(&memory->budget.used)};
}

static void close_store(struct jg_store *store) {
    struct memory *memory = memory_of(store);
    report(memory, UINT64_MAX);
    jg_journal_close(memory->journal);
    jg_producers_deinit(&memory->producers);
    jg_ids_deinit(&memory->ids);
    free(memory);
}

static void expect_records(void *context, const struct jg_record *records, size_t count) {
    struct memory *memory = context;
    jg_ids_expect(&memory->ids, records, count);
}

static void restore_records(void *context, const struct jg_record *records, size_t count) {
    struct memory *memory = context;
    size_t lost = jg_ids_restore(&memory->ids, records, count);
    for (size_t i = 0; i < count; i++)
        if (records[i].count && !jg_producers_restore(&memory->producers, &records[i])) lost += records[i].count;
    jg_tally_add(&memory->unrecorded, lost);
}

struct jg_store *jg_memory_open(const struct jg_store *base, const struct jg_store_options *options,
                                struct jg_cause *cause) {
    static const struct jg_store_ops ops = {close_store, usage,   attach, detach, reserve,
                                            confirm,     release, flush,  tick,   expect};
    struct memory *memory = aligned_alloc(_Alignof(struct memory), sizeof *memory);
    if (!memory) {
        (void)jg_no_memory(cause);
        return NULL;
    }
    memset(memory, 0, sizeof *memory);
    memory->store = *base;
    memory->store.ops = &ops;
    memory->budget.limit = options->memory_limit ? options->memory_limit : SIZE_MAX;
    jg_ids_init(&memory->ids, &memory->store.timeline, &memory->budget);
    jg_producers_init(&memory->producers, &memory->budget);
    if (!options->directory) return &memory->store;
    memory->journal = jg_journal_open(&memory->store, options->directory, cause);
    if (!memory->journal || !jg_journal_start(memory->journal, expect_records, restore_records, memory, cause)) {
        close_store(&memory->store);
        return NULL;
    }
    return &memory->store;
}

void jg_memory_maintain(struct jg_store *store) { jg_journal_maintain(memory_of(store)->journal); }
