/* The relay's dealings with the window, in the orders of events that real peers seldom give. */
#include "rig.h"

#define A (&rig.a.lanes[0])
#define B (&rig.b.lanes[0])

static struct posted *send_id(struct jg_lane *lane, const char *body, const char *id) {
    return post(lane, text_message(body, id), 0);
}

TEST(a_copy_waits_in_order_and_goes_out_only_if_the_first_failed) {
    rig_start("{}", 0);
    struct posted *first = send_id(A, "1", "x"), *second = send_id(B, "2", "x");
    send_id(B, "3", NULL);
    struct posted *third = send_id(B, "4", "x");
    assert_string_equal(rig.wire, "1");
    answer(false);
    assert_string_equal(rig.wire, "123");
    assert_int_equal(third->outcome, WAITING);
    answer(true);
    assert_string_equal(rig.wire, "123");
    assert_true(first->outcome == FAILED && second->outcome == SUCCEEDED && third->outcome == SUCCEEDED);
    assert_int_equal(rig.metrics.duplicates[JG_DUPLICATE_ID], 1);
}

TEST(a_copy_that_tires_of_waiting_is_counted_and_its_id_recorded) {
    rig_start("{}", 0);
    send_id(A, "1", "x");
    send_id(B, "2", "x");
    turn(rig.route.limits.racing_ms - 1);
    assert_string_equal(rig.wire, "1");
    turn(100);
    assert_int_equal(rig.metrics.unchecked[JG_UNCHECKED_RACE], 1);
    answer(false);
    answer(true);
    assert_int_equal(send_id(A, "3", "x")->outcome, SUCCEEDED);
    assert_string_equal(rig.wire, "12");
}

TEST(a_send_without_the_right_or_credit_does_not_touch_the_window) {
    rig_start("{}", 0);
    send_id(A, "1", "known");
    answer(true);
    rig.b.denied = true;
    assert_int_equal(send_id(B, "2", "known")->outcome, FAILED);
    assert_int_equal(send_id(B, "3", "new")->outcome, FAILED);
    rig.b.denied = false;
    rig.b.no_credit = true;
    send_id(B, "4", "new");
    send_id(A, "5", "new");
    send_id(&rig.a.lanes[1], "6", "known");
    assert_string_equal(rig.wire, "156");
}

TEST(a_resend_is_known_by_its_number_even_if_its_id_was_a_duplicate) {
    rig_start("{}", 0);
    post(A, text_message("1", NULL), 2);
    post(A, text_message("2", "x"), 3);
    post(A, text_message("3", "x"), 4);
    answer(false);
    answer(true);
    for (uint64_t sequence = 2; sequence <= 4; sequence++) post(B, text_message("r", NULL), sequence);
    assert_string_equal(rig.wire, "12r");
    assert_int_equal(rig.metrics.duplicates[JG_DUPLICATE_RESEND], 2);
}

TEST(a_full_window_follows_the_policy) {
    rig_start("{}", 1);
    send_id(A, "1", "x");
    assert_int_equal(rig.metrics.unchecked[JG_UNCHECKED_STORE], 1);
    rig.route.refuse_unchecked = true;
    assert_int_equal(send_id(A, "2", "y")->outcome, FAILED);
    send_id(A, "3", NULL);
    assert_string_equal(rig.wire, "13");
}

/* Each word is a message's body and id. */
static void commit_words(struct jg_commit *commit, struct jg_lane *lane, const char *const *words) {
    struct jg_cause cause;
    jg_commit_init(commit, lane->relay);
    for (; *words; words++) assert_true(jg_commit_add(commit, lane, text_message(*words, *words), &cause));
    jg_commit_start(commit);
    turn(0);
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(commits_do_not_wait_on_each_other_and_a_failed_one_leaves_no_id) {
    rig_start("{}", 0);
    struct jg_commit first, second;
    commit_words(&first, A, WORDS("x", "y", "x"));
    commit_words(&second, B, WORDS("z", "y", "x"));
    send_id(A, "z", "z"); /* the waiting commit holds nothing */
    assert_string_equal(rig.wire, "xyz");
    for (int i = 0; i < 3; i++) answer(true);
    jg_commit_end(&first, false);
    turn(100);
    assert_string_equal(rig.wire, "xyzyx");
    answer(true);
    answer(true);
    jg_commit_end(&second, true);
    assert_int_equal(rig.metrics.duplicates[JG_DUPLICATE_ID], 1);
    assert_int_equal(send_id(A, "y", "y")->outcome, SUCCEEDED);
}

TEST(a_commit_passes_a_send_that_waits_for_its_id) {
    rig_start("{}", 0);
    rig.a.no_credit = true;
    const struct posted *copy = send_id(A, "copy", "x");
    struct jg_commit commit;
    commit_words(&commit, A, WORDS("x"));
    rig.a.no_credit = false;
    turn(0);
    assert_string_equal(rig.wire, "x");
    answer(true);
    jg_commit_end(&commit, true);
    turn(100);
    assert_int_equal(copy->outcome, SUCCEEDED);
    assert_string_equal(rig.wire, "x");
}

TEST(a_commit_that_tires_of_waiting_still_drops_its_duplicates) {
    rig_start("{}", 0);
    send_id(A, "k", "k");
    answer(true);
    send_id(A, "x", "x");
    struct jg_commit commit;
    commit_words(&commit, B, WORDS("x", "k", "n"));
    turn(rig.route.limits.racing_ms);
    assert_string_equal(rig.wire, "kxxn");
    for (int i = 0; i < 3; i++) answer(true);
    jg_commit_end(&commit, true);
    assert_int_equal(send_id(A, "n", "n")->outcome, SUCCEEDED);
}

static enum jg_admission deliver(const char *owner, struct jg_message *message, bool acknowledged) {
    struct jg_feed feed;
    struct jg_receipt receipt = {0};
    struct jg_cause cause;
    struct jg_span name = jg_span_text(owner);
    assert_true(jg_feed_init(&feed, &rig.b.relay, B->destination, &name, 1));
    assert_true(jg_feed_prepare(&feed, message, &receipt, &cause));
    enum jg_admission admission = jg_feed_admit(&feed, &receipt);
    if (acknowledged) jg_receipt_acknowledge(&receipt);
    jg_feed_deinit(&feed);
    return admission;
}

TEST(on_delivery_drops_only_what_its_owner_acknowledged) {
    rig_start("{\"on_delivery\": true}", 0);
    send_id(A, "1", "x");
    answer(true);
    assert_int_equal(deliver("one", text_message("1", "x"), false), JG_ADMIT);
    assert_int_equal(deliver("one", text_message("1", "x"), true), JG_ADMIT);
    assert_int_equal(deliver("one", text_message("2", "x"), false), JG_DROP);
    struct jg_message *message = text_message("2", "x");
    assert_int_equal(deliver("two", message, true), JG_ADMIT);
    assert_int_equal(deliver("two", message, true), JG_ADMIT); /* it was sent on, with its inherited id */
}

TEST(an_inherited_id_passes_and_a_new_one_on_the_same_message_is_checked) {
    rig_start("{\"content\": true, \"require_id\": true}", 0);
    send_id(A, "1", "x");
    answer(true);
    for (int copy = 0; copy < 4; copy++) {
        struct jg_message *message = text_message(copy < 2 ? "i" : "n", "x");
        deliver("one", message, true);
        if (copy >= 2) set_text(message, "MessageDeduplicationId", "y");
        if (post(A, message, 0)->outcome == WAITING) answer(true);
    }
    assert_string_equal(rig.wire, "1iin");
}

TEST(a_retry_is_not_dropped_for_the_body_that_it_inherited) {
    rig_start("{\"content\": true}", 0);
    send_id(A, "1", NULL);
    answer(true);
    for (int copy = 0; copy < 3; copy++) {
        struct jg_message *message = text_message("1", NULL);
        deliver("one", message, true);
        if (copy) message->body = JG_LITERAL("2");
        if (post(A, message, 0)->outcome == WAITING) answer(true);
    }
    send_id(A, "1", NULL);
    assert_string_equal(rig.wire, "112");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_copy_waits_in_order_and_goes_out_only_if_the_first_failed),
        RIG_TEST(a_copy_that_tires_of_waiting_is_counted_and_its_id_recorded),
        RIG_TEST(a_send_without_the_right_or_credit_does_not_touch_the_window),
        RIG_TEST(a_resend_is_known_by_its_number_even_if_its_id_was_a_duplicate),
        RIG_TEST(a_full_window_follows_the_policy),
        RIG_TEST(commits_do_not_wait_on_each_other_and_a_failed_one_leaves_no_id),
        RIG_TEST(a_commit_passes_a_send_that_waits_for_its_id),
        RIG_TEST(a_commit_that_tires_of_waiting_still_drops_its_duplicates),
        RIG_TEST(on_delivery_drops_only_what_its_owner_acknowledged),
        RIG_TEST(an_inherited_id_passes_and_a_new_one_on_the_same_message_is_checked),
        RIG_TEST(a_retry_is_not_dropped_for_the_body_that_it_inherited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
