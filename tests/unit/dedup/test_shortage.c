/* No memory, no disk space and no power. The linker sends the calls below here first. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "../../../src/dedup/valkey.h"
#include "fixture.h"
#include "valkey_server.h"

/* Only the test's own thread fails, so that each run fails at the same place. */
static _Thread_local long allocations_left = -1;
static atomic_bool disk_full;
static atomic_uint syncs, syncs_on_worker;
static _Thread_local bool is_worker;

static bool may_allocate(void) { return allocations_left < 0 || allocations_left-- > 0; }

#define WRAP(type, name, parameters)                      \
    type real_##name parameters __asm__("__real_" #name); \
    type wrap_##name parameters __asm__("__wrap_" #name); \
    type wrap_##name parameters

WRAP(void *, malloc, (size_t size)) { return may_allocate() ? real_malloc(size) : NULL; }
WRAP(void *, calloc, (size_t count, size_t size)) { return may_allocate() ? real_calloc(count, size) : NULL; }
WRAP(void *, realloc, (void *old, size_t size)) { return may_allocate() ? real_realloc(old, size) : NULL; }
WRAP(void *, aligned_alloc, (size_t to, size_t size)) { return may_allocate() ? real_aligned_alloc(to, size) : NULL; }
WRAP(char *, strdup, (const char *text)) { return may_allocate() ? real_strdup(text) : NULL; }
WRAP(int, posix_fallocate64, (int file, off_t at, off_t size)) {
    return disk_full ? ENOSPC : real_posix_fallocate64(file, at, size);
}
WRAP(int, fdatasync, (int file)) {
    syncs++;
    syncs_on_worker += is_worker;
    return real_fdatasync(file);
}

static struct jg_claim claim_number(uint64_t round, uint64_t n) {
    return n % 2 ? id_claim(round * 100 + n, WINDOW) : sequence_claim(round, 2 + n * 7 % 24);
}

enum { CLAIMS = 24 };

TEST(each_allocation_of_the_memory_store_may_fail) {
    for (uint64_t round = 0;; round++) {
        open_window(0);
        for (uint64_t n = 0; n < 6; n++) send_claim(claim_number(1000 + round, n));
        close_window();
        uint64_t reported = logged("were not recorded"), forgotten = 0;
        struct jg_cause cause;
        allocations_left = (long)round;
        store = jg_store_open_on(&test_clock, &(struct jg_store_options){.directory = folder}, "test", &cause);
        if (!store) assert_int_equal(cause.fault, JG_FAULT_LIMIT);
        dedup = store ? jg_dedup_new(store) : NULL;
        struct jg_claim claims[CLAIMS];
        for (uint64_t n = 0; dedup && n < CLAIMS; n++) {
            claims[n] = claim_number(round, n);
            assert_true(reserve(&claims[n]) == JG_VERDICT_FIRST || claims[n].verdict == JG_VERDICT_UNKNOWN);
        }
        for (uint64_t n = 0; dedup && n < CLAIMS; n++) jg_dedup_confirm(dedup, &claims[n]);
        bool failed = allocations_left < 0;
        allocations_left = -1;
        for (uint64_t n = 0; dedup && n < CLAIMS + 6; n++)
            forgotten += send_claim(n < CLAIMS ? claim_number(round, n) : claim_number(1000 + round, n - CLAIMS)) !=
                         JG_VERDICT_DUPLICATE;
        bool worked = dedup != NULL;
        close_window();
        if (worked) assert_int_equal(logged("were not recorded") - reported, forgotten);
        pass_time(DAY);
        open_window(0);
        jg_memory_maintain(store);
        close_window();
        if (failed) continue;
        assert_true(round > 20);
        return;
    }
}

static void count_answer(struct jg_request *request) { assert_null(request->in_flight); }

static void converse(int stream) {
    bool sound = jg_dedup_tick(dedup);
    while (sound && jg_valkey_of(dedup)->calls.size) sound = stream_exchange(dedup, stream) && jg_dedup_tick(dedup);
    if (!sound) jg_dedup_lost(dedup, "no memory");
}

TEST(each_allocation_of_the_shared_store_may_fail) {
    struct server server = server_start("secret");
    struct jg_store_options options = {.shared = true, .user = "default", .password = "secret"};
    uint64_t round = 0;
    for (bool failed = true; failed; round++) {
        struct jg_cause cause;
        allocations_left = (long)round;
        store = jg_store_open_on(&test_clock, &options, "test", &cause);
        dedup = store ? jg_dedup_new(store) : NULL;
        if (dedup) {
            int stream = server_dial(server);
            struct jg_claim claims[CLAIMS];
            for (uint64_t n = 0; n < CLAIMS; n++) claims[n] = claim_number(round, n);
            struct jg_request request = {.claims = claims, .count = CLAIMS, .answered = count_answer};
            jg_dedup_connected(dedup);
            (void)jg_dedup_reserve(dedup, &request);
            converse(stream);
            assert_null(request.in_flight);
            for (uint64_t n = 0; n < CLAIMS; n++) {
                assert_true(claims[n].verdict == JG_VERDICT_FIRST || claims[n].verdict == JG_VERDICT_UNKNOWN);
                jg_dedup_confirm(dedup, &claims[n]);
            }
            converse(stream);
            close(stream);
        }
        failed = allocations_left < 0;
        allocations_left = -1;
        close_window();
    }
    assert_true(round > 20);
    server_stop(server);
}

#define AWAIT(condition)                                                     \
    for (int waited = 0; !(condition); waited++) {                           \
        if (waited == 3000) fail_msg("this did not happen: %s", #condition); \
        usleep(10000);                                                       \
    }

TEST(a_full_disk_is_survived_and_reported) {
    enum { IDS = 40000 };
    open_window(0);
    send_claim(id_claim(0, WINDOW));
    disk_full = true;
    for (uint64_t id = 1; id < IDS; id++) assert_int_equal(send_claim(id_claim(id, WINDOW)), JG_VERDICT_FIRST);
    assert_int_equal(count_known(0, IDS), IDS);
    assert_int_equal(logged("No space left"), 1);
    restart_window();
    assert_in_range(logged("could not take"), 1, IDS - 1);
    assert_int_equal(logged("could not take") + count_known(0, IDS), IDS);

    AWAIT(logged("No space left") == 2);
    disk_full = false;
    AWAIT(logged("has room again"));
    send_claim(id_claim(IDS, WINDOW));
    restart_window();
    assert_int_equal(count_known(IDS, IDS + 1), 1);
}

TEST(the_journal_syncs_by_itself_and_not_on_a_worker) {
    open_window(0);
    is_worker = true;
    for (uint64_t id = 0; id < 3; id++) {
        unsigned before = syncs;
        send_claim(id_claim(id, WINDOW));
        assert_true(jg_dedup_tick(dedup));
        AWAIT(syncs > before);
    }
    is_worker = false;
    assert_int_equal(syncs_on_worker, 0);
    jg_memory_maintain(store);
    unsigned idle = syncs;
    jg_memory_maintain(store);
    assert_int_equal(syncs, idle);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_allocation_of_the_memory_store_may_fail),
        FIXTURE_TEST(each_allocation_of_the_shared_store_may_fail),
        FIXTURE_TEST(a_full_disk_is_survived_and_reported),
        FIXTURE_TEST(the_journal_syncs_by_itself_and_not_on_a_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
