/* The memory store against the model: with time, rollbacks and restarts, and then with threads too. */
#include <pthread.h>
#include <sched.h>

#include "model.h"

static struct model_run run;

static void ask(unsigned worker, struct jg_request *request) {
    assert_true(jg_dedup_reserve(run.workers[worker], request));
}

static void start_workers(void) {
    open_window(0);
    for (size_t i = 0; i < JG_COUNT(run.workers); i++) assert_non_null(run.workers[i] = jg_dedup_new(store));
}

static void stop_workers(void) {
    model_roll_back_all(&run);
    for (size_t i = 0; i < JG_COUNT(run.workers); i++) jg_dedup_free(run.workers[i]);
    close_window();
}

static void advance(uint64_t ms) {
    pass_time(ms);
    run.now += ms;
}

static void restart_somehow(void) {
    stop_workers();
    advance(random_below(&run.seed, MINUTE));
    if (random_below(&run.seed, 2))
        reboot_machine();
    else
        step_wall_clock((int64_t)random_below(&run.seed, 2 * (size_t)DAY) - DAY);
    start_workers();
}

TEST(every_verdict_is_the_models) {
    run = (struct model_run){.seed = 1, .now = 1, .ids = 1 << 17, .ask = ask};
    model_reset();
    start_workers();
    for (int turn = 1; turn <= 40000; turn++) {
        for (int i = 0; i < 20; i++) model_step(&run);
        for (size_t i = 0; i < JG_COUNT(run.workers); i++) jg_dedup_flush(run.workers[i]);
        advance(random_below(&run.seed, turn % 1000 ? 3 : 3 * (size_t)MINUTE));
        if (turn % 50 == 0) assert_true(jg_dedup_tick(run.workers[turn % 3]));
        if (turn % 1000 == 500) jg_memory_maintain(store);
        if (turn % 3001 == 0) step_wall_clock((int64_t)random_below(&run.seed, 2 * (size_t)HOUR) - HOUR);
        if (turn % 5003 == 0) restart_somehow();
    }
    stop_workers();
    for (enum jg_verdict verdict = JG_VERDICT_NONE; verdict < JG_VERDICT_UNKNOWN; verdict++)
        assert_true(run.verdicts[verdict] > 5000);
    assert_int_equal(logged(""), 0);
}

enum { THREADS = 4, RACED = 12000, ROUNDS = 12 };

/* Every thread sends every message of a round, in transactions of its own choosing. Time passes between rounds. */
static struct raced {
    struct jg_claim claim;
    uint64_t expiry;
    atomic_uint holders, deliveries, faults;
} raced[RACED];

static bool try_transaction(struct jg_dedup *worker, struct raced *first, size_t count, bool commit) {
    struct jg_claim claims[3];
    for (size_t i = 0; i < count; i++) claims[i] = first[i].claim;
    bool answered = jg_dedup_reserve(worker, &(struct jg_request){.claims = claims, .count = count});
    for (size_t i = 0; i < count; i++) {
        first[i].faults += !answered || claims[i].verdict == JG_VERDICT_UNKNOWN;
        if (claims[i].verdict == JG_VERDICT_BUSY) return false;
    }
    for (size_t i = 0; i < count; i++)
        if (claims[i].verdict == JG_VERDICT_FIRST) first[i].faults += first[i].holders++;
    if (!commit) sched_yield();
    for (size_t i = 0; i < count; i++) {
        if (claims[i].verdict != JG_VERDICT_FIRST) continue;
        first[i].holders--;
        first[i].deliveries += commit;
        (commit ? jg_dedup_confirm : jg_dedup_release)(worker, &claims[i]);
    }
    return commit;
}

static void *race(void *argument) {
    uint64_t *seed = argument;
    struct jg_dedup *worker = jg_dedup_new(store);
    for (size_t next = 0, count; next < RACED; next += count) {
        count = next + 3 <= RACED ? 1 + random_below(seed, 3) : 1;
        while (!try_transaction(worker, &raced[next], count, random_below(seed, 64) != 0)) sched_yield();
        if (random_below(seed, 8) == 0) jg_dedup_flush(worker);
        if (random_below(seed, 500) == 0) (void)jg_dedup_tick(worker);
    }
    jg_dedup_free(worker);
    return NULL;
}

TEST(racing_threads_deliver_each_message_once) {
    uint64_t seed = 2, now = 1;
    open_window(0);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (uint64_t i = 0; i < RACED; i++) {
            raced[i].claim = i % 4 ? id_claim(i, 1 + random_below(&seed, WINDOW)) : sequence_claim(round, i / 4);
            if (i % 4 == 0) raced[i].expiry = 0;
            raced[i].deliveries = 0;
        }
        pthread_t threads[THREADS];
        uint64_t seeds[THREADS];
        for (size_t i = 0; i < THREADS; i++) {
            seeds[i] = random_next(&seed);
            assert_int_equal(pthread_create(&threads[i], NULL, race, &seeds[i]), 0);
        }
        jg_memory_maintain(store);
        for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        if (round % 3 == 2) restart_window();
        for (struct raced *message = raced; message < raced + RACED; message++) {
            assert_int_equal(message->faults, 0);
            assert_int_equal(message->deliveries, message->expiry <= now);
            assert_int_equal(send_claim(message->claim), JG_VERDICT_DUPLICATE);
            if (message->deliveries) message->expiry = now + message->claim.window_ms;
        }
        uint64_t ms = random_below(&seed, WINDOW);
        pass_time(ms);
        now += ms;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_verdict_is_the_models),
        FIXTURE_TEST(racing_threads_deliver_each_message_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
