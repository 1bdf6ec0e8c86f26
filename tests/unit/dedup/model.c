#include "model.h"

enum { MOST_IDS = 1 << 17, HOT_IDS = 64, PRODUCERS = 4, SEQUENCES = 512, OPEN = 48, CLAIMS = 4 };

struct entry {
    uint64_t expiry; /* 0 if it was never confirmed */
    bool pending;
};

struct transaction {
    unsigned worker;
    size_t count;
    struct jg_claim claims[CLAIMS];
    struct entry *entries[CLAIMS];
};

static struct entry ids[MOST_IDS], sequences[PRODUCERS][SEQUENCES];
static struct transaction transactions[OPEN];
static uint64_t generations[PRODUCERS];

void model_reset(void) {
    memset(ids, 0, sizeof ids);
    memset(sequences, 0, sizeof sequences);
    memset(transactions, 0, sizeof transactions);
}

static struct entry *choose(struct model_run *run, struct jg_claim *claim) {
    static const uint64_t windows[] = {DAY, 1, 7, 300, 20 * (uint64_t)SECOND, WINDOW};
    size_t kind = random_below(&run->seed, 8);
    if (kind < 2) {
        size_t producer = random_below(&run->seed, PRODUCERS), sequence = random_below(&run->seed, SEQUENCES);
        *claim = sequence_claim(generations[producer] * PRODUCERS + producer, sequence);
        return &sequences[producer][sequence];
    }
    size_t id = random_below(&run->seed, kind == 2 ? HOT_IDS : run->ids);
    size_t window = run->real_time ? 0 : id < HOT_IDS ? 1 + id % 3 : random_below(&run->seed, JG_COUNT(windows));
    *claim = id_claim(id, windows[window]);
    if (kind == 3) claim->kind = JG_CLAIM_PEEK;
    return &ids[id];
}

static void check(struct model_run *run, const struct jg_claim *claim, const struct entry *entry, bool busy) {
    run->verdicts[claim->verdict]++;
    if (busy && claim->verdict == JG_VERDICT_NONE) return;
    /* A producer's numbers may be kept beyond their windows. */
    if (claim->kind == JG_CLAIM_SEQUENCE && entry->expiry && claim->verdict == JG_VERDICT_DUPLICATE) return;
    enum jg_verdict expected = entry->expiry > run->now ? JG_VERDICT_DUPLICATE : JG_VERDICT_FIRST;
    if (entry->pending && claim->kind != JG_CLAIM_PEEK) expected = JG_VERDICT_BUSY;
    assert_int_equal(claim->verdict, expected);
    assert_false(busy && claim->verdict == JG_VERDICT_FIRST);
}

static void begin(struct model_run *run, struct transaction *transaction) {
    transaction->worker = (unsigned)random_below(&run->seed, JG_COUNT(run->workers));
    size_t count = 0;
    for (size_t tries = 1 + random_below(&run->seed, CLAIMS); tries; tries--) {
        struct entry *entry = transaction->entries[count] = choose(run, &transaction->claims[count]);
        size_t same = 0;
        while (transaction->entries[same] != entry) same++;
        count += same == count;
    }
    run->ask(transaction->worker, &(struct jg_request){.claims = transaction->claims, .count = count});
    bool busy = false;
    for (size_t i = 0; i < count; i++) busy |= transaction->claims[i].verdict == JG_VERDICT_BUSY;
    for (size_t i = 0; i < count; i++) {
        const struct jg_claim *claim = &transaction->claims[i];
        check(run, claim, transaction->entries[i], busy);
        if (claim->verdict == JG_VERDICT_FIRST && claim->kind != JG_CLAIM_PEEK) transaction->entries[i]->pending = true;
    }
    transaction->count = busy ? 0 : count;
}

static void end(struct model_run *run, struct transaction *transaction, bool commit) {
    struct jg_dedup *worker = run->workers[transaction->worker];
    for (size_t i = 0; i < transaction->count; i++) {
        struct jg_claim *claim = &transaction->claims[i];
        bool held = claim->verdict == JG_VERDICT_FIRST && claim->kind != JG_CLAIM_PEEK;
        if (held) transaction->entries[i]->pending = false;
        if (held && commit) {
            transaction->entries[i]->expiry = run->now + claim->window_ms;
            jg_dedup_confirm(worker, claim);
        } else {
            jg_dedup_release(worker, claim);
        }
    }
    transaction->count = 0;
}

void model_roll_back_all(struct model_run *run) {
    for (size_t i = 0; i < OPEN; i++) end(run, &transactions[i], false);
}

void model_step(struct model_run *run) {
    struct transaction *transaction = &transactions[random_below(&run->seed, OPEN)];
    if (transaction->count)
        end(run, transaction, random_below(&run->seed, 4) != 0);
    else
        begin(run, transaction);
    if (random_below(&run->seed, 2000)) return;
    /* A new producer takes the place of one whose numbers are nearly all confirmed. */
    model_roll_back_all(run);
    size_t producer = random_below(&run->seed, PRODUCERS);
    generations[producer]++;
    memset(sequences[producer], 0, sizeof sequences[producer]);
}
