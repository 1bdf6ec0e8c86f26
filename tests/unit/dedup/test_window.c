/* The memory store, case by case. */
#include "../../../src/dedup/ranges.h"
#include "fixture.h"

TEST(keys_are_the_stated_hashes) {
    /* From Python's hashlib: stored keys must stay the same in every release. */
    struct jg_span parts[] = {JG_LITERAL("a"), JG_LITERAL("bc")}, others[] = {JG_LITERAL("ab"), JG_LITERAL("c")};
    struct jg_key scope = jg_key_of(parts, 2), other = jg_key_of(others, 2);
    struct jg_key key = jg_key_within(&scope, JG_LITERAL("id"));
    assert_memory_equal(scope.bytes, "\x3f\xaf\xa1\xcf\x2f\x19\xa7\xc1\x12\x9b\xeb\x20\xcf\x09\x83\xf7", 16);
    assert_memory_equal(key.bytes, "\xb6\xb2\xea\x20\x74\x99\x86\xad\x85\xbc\xa0\x13\x55\x29\x60\x79", 16);
    assert_memory_not_equal(scope.bytes, other.bytes, 16);
}

TEST(a_window_is_exact_and_runs_from_the_confirmation) {
    open_window(0);
    const uint64_t windows[] = {1, 20, WINDOW, 400 * (uint64_t)DAY};
    for (size_t i = 0; i < JG_COUNT(windows); i++) {
        struct jg_claim claim = id_claim(i, windows[i]);
        assert_int_equal(reserve(&claim), JG_VERDICT_FIRST);
        pass_time(HOUR);
        jg_dedup_confirm(dedup, &claim);
        pass_time(windows[i] - 1);
        assert_int_equal(send_claim(claim), JG_VERDICT_DUPLICATE);
        jg_dedup_confirm(dedup, &claim); /* does not extend it */
        pass_time(1);
        assert_int_equal(send_claim(claim), JG_VERDICT_FIRST);
    }
    assert_int_equal(send_claim(id_claim(9, UINT64_MAX)), JG_VERDICT_FIRST);
    restart_window();
    assert_int_equal(count_known(9, 10), 1);
}

TEST(a_late_release_does_not_free_anothers_reservation) {
    open_window(0);
    struct jg_claim slow = id_claim(1, 10), impatient = slow, later = slow, last = slow;
    assert_int_equal(reserve(&slow), JG_VERDICT_FIRST);
    assert_int_equal(reserve(&impatient), JG_VERDICT_BUSY);
    jg_dedup_confirm(dedup, &impatient);
    pass_time(10);
    assert_int_equal(reserve(&later), JG_VERDICT_FIRST);
    jg_dedup_release(dedup, &slow);
    assert_int_equal(reserve(&last), JG_VERDICT_BUSY);
}

TEST(a_full_window_evicts_nothing_and_says_so) {
    enum { LIMIT = 2 << 20, IDS = 150000 };
    open_window(LIMIT);
    static bool recorded[IDS];
    uint64_t unknown = 0;
    for (uint64_t id = 0; id < IDS; id++) {
        recorded[id] = send_claim(id_claim(id, WINDOW)) == JG_VERDICT_FIRST;
        unknown += !recorded[id];
    }
    assert_in_range(unknown, IDS - LIMIT / 20, IDS - LIMIT / 32);
    assert_true(jg_store_usage(store).bytes <= LIMIT);
    for (uint64_t id = 0; id < IDS; id++) assert_int_equal(count_known(id, id + 1), recorded[id]);
    sweep_all();
    assert_int_equal(logged("could not be checked"), unknown);
    assert_int_equal(logged("were not recorded"), unknown);

    pass_time(WINDOW);
    for (uint64_t id = IDS; id < IDS + 1000; id++) assert_int_equal(send_claim(id_claim(id, 1)), JG_VERDICT_FIRST);
}

TEST(ids_that_a_smaller_window_cannot_load_are_reported) {
    open_window(0);
    for (uint64_t id = 0; id < 100000; id++) send_claim(id_claim(id, WINDOW));
    close_window();
    open_window(1 << 20);
    sweep_all();
    assert_in_range(count_known(0, 100000), 20000, 60000);
    assert_int_equal(logged("were not recorded"), 100000 - count_known(0, 100000));
}

TEST(memory_is_given_back) {
    open_window(0);
    for (uint64_t id = 0; id < 200000; id++) send_claim(id_claim(id, id < 100 ? DAY : WINDOW));
    for (uint64_t producer = 0; producer < 2000; producer++) send_claim(sequence_claim(producer, 2));
    assert_int_equal(jg_store_usage(store).ids, 200000);
    assert_int_equal(jg_store_usage(store).producers, 2000);
    pass_time(HOUR);
    sweep_all();
    assert_int_equal(jg_store_usage(store).ids, 100);
    assert_int_equal(jg_store_usage(store).producers, 0);
    assert_int_equal(count_known(0, 200000), 100);
    assert_true(jg_store_usage(store).bytes < 100 * 256);
    pass_time(DAY);
    sweep_all();
    assert_int_equal(jg_store_usage(store).bytes, 0);
}

TEST(resend_tracking_takes_memory_per_producer) {
    open_window(0);
    for (uint64_t sequence = 1; sequence <= 300000; sequence++) {
        assert_int_equal(send_claim(sequence_claim(1, sequence)), JG_VERDICT_FIRST);
        if (sequence % 1000 == 0) jg_dedup_flush(dedup);
    }
    assert_true(jg_store_usage(store).bytes < 512);
    close_window();
    assert_true(folder_bytes() < 16384);
    open_window(0);
    for (uint64_t sequence = 1; sequence <= 300000; sequence += 7)
        assert_int_equal(send_claim(sequence_claim(1, sequence)), JG_VERDICT_DUPLICATE);
    assert_int_equal(send_claim(sequence_claim(1, 300001)), JG_VERDICT_FIRST);
    assert_int_equal(send_claim(sequence_claim(2, 5)), JG_VERDICT_FIRST);
}

TEST(a_producer_of_one_message_costs_one_id) {
    open_window(0);
    const uint64_t sequences[] = {0, 1, JG_SEQUENCE_LIMIT, UINT64_MAX};
    for (size_t i = 0; i < JG_COUNT(sequences); i++)
        assert_int_equal(send_claim(sequence_claim(1, sequences[i])), JG_VERDICT_FIRST);
    assert_int_equal(jg_store_usage(store).producers, 0);
    assert_int_equal(send_claim(sequence_claim(1, JG_SEQUENCE_LIMIT - 1)), JG_VERDICT_FIRST);
    restart_window();
    for (size_t i = 0; i < JG_COUNT(sequences); i++)
        assert_int_equal(send_claim(sequence_claim(1, sequences[i])), JG_VERDICT_DUPLICATE);
    assert_int_equal(send_claim(sequence_claim(1, JG_SEQUENCE_LIMIT - 1)), JG_VERDICT_DUPLICATE);
}

TEST(holes_are_bounded_and_what_is_forgotten_is_unknown) {
    enum { LAST = 100000 };
    open_window(0);
    for (uint64_t sequence = 2; sequence <= LAST; sequence += 2)
        assert_int_equal(send_claim(sequence_claim(1, sequence)), JG_VERDICT_FIRST);
    assert_true(jg_store_usage(store).bytes < JG_MAX_RANGES * sizeof(struct jg_range) + 512);
    for (uint64_t sequence = 2; sequence <= LAST; sequence++) {
        struct jg_claim claim = sequence_claim(1, sequence);
        if (reserve(&claim) != JG_VERDICT_UNKNOWN || sequence > LAST - JG_MAX_RANGES)
            assert_int_equal(claim.verdict, sequence % 2 ? JG_VERDICT_FIRST : JG_VERDICT_DUPLICATE);
        jg_dedup_release(dedup, &claim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_the_stated_hashes),
        FIXTURE_TEST(a_window_is_exact_and_runs_from_the_confirmation),
        FIXTURE_TEST(a_late_release_does_not_free_anothers_reservation),
        FIXTURE_TEST(a_full_window_evicts_nothing_and_says_so),
        FIXTURE_TEST(ids_that_a_smaller_window_cannot_load_are_reported),
        FIXTURE_TEST(memory_is_given_back),
        FIXTURE_TEST(resend_tracking_takes_memory_per_producer),
        FIXTURE_TEST(a_producer_of_one_message_costs_one_id),
        FIXTURE_TEST(holes_are_bounded_and_what_is_forgotten_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
