/* Measures the duplicate window: five minutes of 100,000 ids a second, on a clock that runs at that pace.
 *   bench-window FOLDER [LIVE_IDS]     FOLDER is empty, on the disk to be measured, and needs 40 bytes an id. */
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../src/dedup/store.h"
#include "../tests/unit/dedup/valkey_server.h"

enum { WINDOW_MS = 300000, TICK_MS = 100, TURN = 100, PIPELINE = 512, SHARED_SENDS = 500 * PIPELINE };

static _Atomic uint64_t pretended_ms;

/* It reads the real clock too, since the gateway pays for that. */
static uint64_t paced_ms(void) {
    (void)jg_system_clock.uptime_ms();
    return 1800000000000 + atomic_load_explicit(&pretended_ms, memory_order_relaxed);
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double resident_bytes(void) {
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file || !fgets(text, sizeof text, file)) err(1, "/proc/self/statm");
    fclose(file);
    return strtod(strchr(text, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

static void row(const char *what, double figure, const char *unit) {
    printf("| %-72s | %10.*f %-4s |\n", what, figure < 10 ? 2 : figure < 1000, figure, unit);
    fflush(stdout);
}

static struct jg_store *store;
static struct jg_dedup *dedup;

static void open_store(const struct jg_clock *clock, struct jg_store_options options) {
    struct jg_cause cause;
    store = jg_store_open_on(clock, &options, "window", &cause);
    if (!store) errx(1, "%s", cause.text);
    dedup = jg_dedup_new(store);
    if (!dedup) errx(1, "no memory");
}

static void close_store(void) {
    jg_dedup_free(dedup);
    jg_store_close(store);
}

/* An id as long as a UUID. */
static struct jg_claim id_claim(uint64_t number) {
    static const struct jg_key scope = {{1}};
    uint8_t id[36] = {0};
    memcpy(id, &number, sizeof number);
    return (struct jg_claim){.key = jg_key_within(&scope, jg_span_of(id, sizeof id)), .window_ms = WINDOW_MS};
}

static void send_expecting(struct jg_claim claim, enum jg_verdict verdict) {
    if (!jg_dedup_reserve(dedup, &(struct jg_request){.claims = &claim, .count = 1}) || claim.verdict != verdict)
        errx(1, "the verdict is %d, not %d", claim.verdict, verdict);
    if (verdict == JG_VERDICT_FIRST) jg_dedup_confirm(dedup, &claim);
}

struct pauses {
    double longest, longest_on_cpu, most_bytes;
    unsigned long_on_cpu;
};

/* The gateway announces a send's id and translates the message before it asks. Here the work in between is that on the
 * send before. */
static struct jg_claim next_claim(uint64_t id) {
    static struct jg_claim announced;
    struct jg_claim claim = id ? announced : id_claim(0);
    announced = id_claim(id + 1);
    jg_dedup_expect(dedup, &announced);
    return claim;
}

static void send_turn(uint64_t first, size_t together) {
    for (uint64_t id = first; id < first + TURN;) {
        struct jg_claim claims[TURN];
        for (size_t i = 0; i < together; i++) claims[i] = together == 1 ? next_claim(id++) : id_claim(id++);
        bool answered = jg_dedup_reserve(dedup, &(struct jg_request){.claims = claims, .count = together});
        for (size_t i = 0; i < together; i++) {
            if (!answered || claims[i].verdict != JG_VERDICT_FIRST) errx(1, "a new id was not reserved");
            jg_dedup_confirm(dedup, &claims[i]);
        }
    }
    jg_dedup_flush(dedup);
}

/* Gives the CPU seconds of all threads. A turn is what a worker does between two looks at its sockets. */
static double send_ids(uint64_t first, uint64_t end, uint64_t live, size_t together, struct pauses *pauses) {
    double started = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    double cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    uint64_t next_tick = 0;
    for (uint64_t id = first; id < end;) {
        double turn = seconds_on(CLOCK_MONOTONIC), on_cpu = cpu;
        send_turn(id, together);
        id += TURN;
        pretended_ms = id * WINDOW_MS / live;
        bool ticks = pretended_ms >= next_tick;
        if (ticks) (void)jg_dedup_tick(dedup);
        turn = seconds_on(CLOCK_MONOTONIC) - turn;
        if (turn > pauses->longest) pauses->longest = turn;
        cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        if (cpu - on_cpu > pauses->longest_on_cpu) pauses->longest_on_cpu = cpu - on_cpu;
        pauses->long_on_cpu += cpu - on_cpu > 0.002;
        if (!ticks) continue;
        next_tick = pretended_ms + TICK_MS;
        double bytes = resident_bytes();
        if (bytes > pauses->most_bytes) pauses->most_bytes = bytes;
    }
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID) - started;
}

/* What a lone look-up costs in any table of this size. */
static void measure_memory(size_t size) {
    volatile uint8_t *bytes = malloc(size);
    if (!bytes) errx(1, "no memory");
    for (size_t at = 0; at < size; at += 64) bytes[at] = 0;
    uint64_t random = 1;
    double started = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < 1000000; i++)
        random = random * 6364136223846793005 + 1 + bytes[(random >> 20) % size / 64 * 64];
    row("For comparison: one random read in a table of that size",
        (seconds_on(CLOCK_THREAD_CPUTIME_ID) - started) * 1e3, "ns");
    free((void *)bytes);
}

static void measure_ids(const struct jg_clock *clock, struct jg_store_options options, uint64_t live) {
    double bare = resident_bytes(), started = seconds_on(CLOCK_MONOTONIC);
    open_store(clock, options);
    row("Opening an empty window", (seconds_on(CLOCK_MONOTONIC) - started) * 1e3, "ms");
    row("Memory of an empty window", (resident_bytes() - bare) / 1024, "KiB");
    struct pauses pauses = {0};
    row("Hash, check, record and journal, CPU of all threads: while growing",
        send_ids(0, live, live, 1, &pauses) / (double)live * 1e9, "ns");
    uint64_t half = live / 2 / TURN * TURN;
    row("The same while as many ids expire as arrive",
        send_ids(live, live + half, live, 1, &pauses) / (double)half * 1e9, "ns");
    row("The same in transactions of 10, whose cache misses overlap",
        send_ids(live + half, 2 * live, live, 10, &pauses) / (double)(live - half) * 1e9, "ns");
    row("Peak resident memory per live id", (pauses.most_bytes - bare) / (double)live, "B");
    row("Longest turn of 100 sends, in the worker's CPU time", pauses.longest_on_cpu * 1e3, "ms");
    row("  over 2 ms", pauses.long_on_cpu, "turns");
    row("Longest turn of 100 sends, by the clock", pauses.longest * 1e3, "ms");
    close_store();

    started = seconds_on(CLOCK_MONOTONIC);
    open_store(clock, options);
    row("Restart, with the journal in the page cache", seconds_on(CLOCK_MONOTONIC) - started, "s");
    uint64_t oldest = live + live / 1000;
    started = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t id = oldest; id < 2 * live; id += 4) send_expecting(id_claim(id), JG_VERDICT_DUPLICATE);
    row("Hash and check of a duplicate",
        (seconds_on(CLOCK_THREAD_CPUTIME_ID) - started) * 4e9 / (double)(2 * live - oldest), "ns");
    send_expecting(id_claim(live - 1), JG_VERDICT_FIRST);
    pretended_ms += 2 * (uint64_t)WINDOW_MS;
    close_store();
}

static void measure_sequences(const char *what, uint64_t producers, uint64_t each, uint64_t turn) {
    static uint64_t used_producers;
    uint64_t bytes = jg_store_usage(store).bytes;
    double started = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t producer = 0, sent = 0; producer < producers; producer++) {
        struct jg_claim claim = id_claim(~used_producers++);
        claim.kind = JG_CLAIM_SEQUENCE;
        for (claim.sequence = 1; claim.sequence <= each; claim.sequence++) {
            send_expecting(claim, JG_VERDICT_FIRST);
            if (++sent % turn == 0) jg_dedup_flush(dedup);
        }
    }
    row(what, (seconds_on(CLOCK_THREAD_CPUTIME_ID) - started) / (double)(producers * each) * 1e9, "ns");
    row("  memory per producer", (double)(jg_store_usage(store).bytes - bytes) / (double)producers, "B");
}

static uint64_t answers;

static void confirm_all(struct jg_request *request) {
    for (size_t i = 0; i < request->count; i++) {
        if (request->claims[i].verdict != JG_VERDICT_FIRST) errx(1, "the shared store did not reserve a new id");
        jg_dedup_confirm(dedup, &request->claims[i]);
    }
    answers++;
}

/* `claims` is 1 for an id alone, and 2 with the sequence number of a failover client. */
static void measure_shared(const char *what, size_t claims) {
    static struct jg_claim pairs[PIPELINE][2];
    static struct jg_request requests[PIPELINE];
    struct server server = server_start("");
    int stream = server_dial(server);
    open_store(&jg_system_clock, (struct jg_store_options){.shared = true});
    jg_dedup_connected(dedup);
    struct jg_claim producer = id_claim(UINT64_MAX);
    producer.kind = JG_CLAIM_SEQUENCE;
    double started = seconds_on(CLOCK_MONOTONIC);
    answers = 0;
    for (uint64_t sent = 0; answers < SHARED_SENDS;) {
        for (; sent < SHARED_SENDS && sent < answers + PIPELINE; sent++) {
            struct jg_claim *pair = pairs[sent % PIPELINE];
            pair[0] = id_claim(sent);
            pair[1] = producer;
            pair[1].sequence = sent + 1;
            requests[sent % PIPELINE] = (struct jg_request){pair, claims, confirm_all, NULL};
            if (jg_dedup_reserve(dedup, &requests[sent % PIPELINE])) errx(1, "the shared store is away");
        }
        if (!stream_exchange(dedup, stream)) errx(1, "the shared store failed");
    }
    stream_write(dedup, stream);
    row(what, SHARED_SENDS / (seconds_on(CLOCK_MONOTONIC) - started), "/s");
    close_store();
    close(stream);
    server_stop(server);
}

int main(int argc, char **argv) {
    uint64_t live = argc == 3 ? strtoull(argv[2], NULL, 10) / TURN * TURN : 30000000;
    if (argc < 2 || argc > 3 || live < WINDOW_MS) errx(2, "usage: bench-window FOLDER [LIVE_IDS, at least 300000]");
    const struct jg_clock paced = {paced_ms, paced_ms, jg_system_clock.boot_id};
    struct jg_store_options options = {.directory = argv[1]};
    printf("| The duplicate window, with %llu live ids | |\n|---|---:|\n", (unsigned long long)live);
    measure_ids(&paced, options, live);
    measure_memory(live * 30);
    open_store(&paced, options);
    measure_sequences("Resend tracking per send, from producers of one message", 1000000, 1, 1);
    measure_sequences("Resend tracking per send, streamed", 1000, 10000, TURN);
    measure_sequences("Resend tracking per send, one synchronous send a turn", 1000, 1000, 1);
    close_store();
    measure_shared("Pipelined sends through Redis on loopback: an id each", 1);
    measure_shared("Pipelined sends through Redis on loopback: an id and resend tracking", 2);
}
