/* The shared store on a real server. Our side's time is the test's; the server's is real. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../../src/dedup/valkey.h"
#include "model.h"
#include "valkey_server.h"

#define LOGIN "AUTH secret\r\nSELECT 3\r\n"

static struct server server;
static struct jg_dedup *workers[3];
static int streams[3];

static const struct jg_valkey *inside(unsigned worker) { return jg_valkey_of(workers[worker]); }

static void lose(unsigned worker) {
    close(streams[worker]);
    streams[worker] = -1;
    jg_dedup_lost(workers[worker], "cut by the test");
}

/* Until the server has answered everything. False if the stream was given up. */
static bool settle(unsigned worker) {
    for (jg_dedup_flush(workers[worker]); inside(worker)->calls.size; jg_dedup_flush(workers[worker])) {
        if (stream_exchange(workers[worker], streams[worker])) continue;
        lose(worker);
        return false;
    }
    return true;
}

static bool dial(unsigned worker) {
    streams[worker] = server_dial(server);
    jg_dedup_connected(workers[worker]);
    return settle(worker);
}

static void open_store(const char *user, const char *password) {
    struct jg_store_options options = {.shared = true, .user = user, .password = password, .database = 3};
    struct jg_cause cause;
    assert_non_null(store = jg_store_open_on(&test_clock, &options, "test", &cause));
    for (unsigned i = 0; i < 3; i++) assert_non_null(workers[i] = jg_dedup_new(store));
}

static void open_and_dial(void) {
    open_store(NULL, "secret");
    for (unsigned i = 0; i < 3; i++) assert_true(dial(i));
}

static int set_up(void **state) {
    server = server_start("secret");
    memset(streams, -1, sizeof streams);
    return fixture_set_up(state);
}

static int tear_down(void **state) {
    for (unsigned i = 0; i < 3; i++) {
        jg_dedup_free(workers[i]);
        if (streams[i] >= 0) close(streams[i]);
    }
    server_stop(server);
    return fixture_tear_down(state);
}

static struct jg_request *answers[8];
static size_t answer_count;

static void answered(struct jg_request *request) {
    assert_null(request->in_flight);
    answers[answer_count++ % JG_COUNT(answers)] = request;
}

static void ask(unsigned worker, struct jg_request *request) {
    for (unsigned i = 0; i < 3; i++) assert_true(settle(i));
    request->answered = answered;
    if (!jg_dedup_reserve(workers[worker], request)) (void)settle(worker);
    assert_null(request->in_flight);
}

static enum jg_verdict ask_one(unsigned worker, struct jg_claim *claim) {
    ask(worker, &(struct jg_request){.claims = claim, .count = 1});
    return claim->verdict;
}

static enum jg_verdict send_one(unsigned worker, struct jg_claim claim) {
    enum jg_verdict verdict = ask_one(worker, &claim);
    if (verdict != JG_VERDICT_DUPLICATE && verdict != JG_VERDICT_BUSY) jg_dedup_confirm(workers[worker], &claim);
    return verdict;
}

/* Runs a command on the stored key of a claim, and gives the number that it returns. */
static long on_key(const char *command, const char *kind, const struct jg_claim *claim, const char *argument) {
    char line[256];
    int size = snprintf(line, sizeof line, LOGIN "%s jmsgate:1:%s:", command, kind);
    for (size_t i = 0; i < sizeof claim->key.bytes; i++) size += sprintf(line + size, "%02x", claim->key.bytes[i]);
    sprintf(line + size, " %s", argument);
    return strtol(strchr(server_command(server, line), ':') + 1, NULL, 10);
}

TEST(every_verdict_is_the_models) {
    open_and_dial();
    struct model_run run = {.seed = 3, .now = 1, .ids = 6000, .real_time = true, .ask = ask};
    memcpy(run.workers, workers, sizeof workers);
    model_reset();
    for (unsigned step = 1; step <= 40000; step++) {
        model_step(&run);
        if (step % 200 == 0) model_roll_back_all(&run); /* long before a lease runs out */
        if (step % 501) continue;
        lose(step % 3);
        assert_true(dial(step % 3));
    }
    for (enum jg_verdict verdict = JG_VERDICT_NONE; verdict < JG_VERDICT_UNKNOWN; verdict++)
        assert_true(run.verdicts[verdict] > 50);
}

TEST(a_window_starts_at_the_first_confirmation) {
    open_and_dial();
    struct jg_claim claim = id_claim(1, HOUR), number = sequence_claim(1, 7);
    assert_int_equal(send_one(0, claim), JG_VERDICT_FIRST);
    assert_int_equal(send_one(0, number), JG_VERDICT_FIRST);
    claim.window_ms = DAY;
    jg_dedup_confirm(workers[0], &claim);
    assert_int_equal(send_one(1, claim), JG_VERDICT_DUPLICATE);
    assert_in_range(on_key("PTTL", "id", &claim, ""), HOUR - MINUTE, HOUR);
    assert_in_range(on_key("PTTL", "producer", &number, ""), WINDOW - MINUTE, WINDOW);
}

TEST(a_lease_is_renewed_while_we_live_and_runs_out_otherwise) {
    open_and_dial();
    struct jg_claim claim = id_claim(1, WINDOW), copy = claim;
    assert_int_equal(ask_one(0, &claim), JG_VERDICT_FIRST);
    assert_in_range(on_key("PTTL", "id", &claim, ""), 1, JG_LEASE_MS);
    assert_int_equal(on_key("PEXPIRE", "id", &claim, "0"), 1);
    pass_time(JG_LEASE_MS / 2);
    assert_true(jg_dedup_tick(workers[0]));
    assert_int_equal(ask_one(1, &copy), JG_VERDICT_BUSY);

    assert_int_equal(on_key("PEXPIRE", "id", &claim, "0"), 1);
    assert_int_equal(ask_one(1, &copy), JG_VERDICT_FIRST);
    jg_dedup_release(workers[0], &claim); /* too late: it is another's now */
    assert_int_equal(ask_one(2, &claim), JG_VERDICT_BUSY);
}

TEST(answers_keep_their_order_and_a_cancelled_request_holds_nothing) {
    open_store(NULL, "secret");
    struct jg_claim claims[] = {id_claim(1, WINDOW), id_claim(2, WINDOW), id_claim(1, WINDOW)};
    struct jg_request requests[3];
    for (size_t i = 0; i < 3; i++) {
        requests[i] = (struct jg_request){.claims = &claims[i], .count = 1, .answered = answered};
        assert_false(jg_dedup_reserve(workers[0], &requests[i])); /* they wait for the first stream */
    }
    jg_dedup_cancel(workers[0], &requests[1]);
    answer_count = 0;
    assert_true(dial(0));
    assert_int_equal(answer_count, 2);
    assert_ptr_equal(answers[0], &requests[0]);
    assert_ptr_equal(answers[1], &requests[2]);
    assert_int_equal(claims[0].verdict, JG_VERDICT_FIRST);
    assert_int_equal(claims[2].verdict, JG_VERDICT_BUSY);
    assert_int_equal(ask_one(0, &claims[1]), JG_VERDICT_FIRST);
}

TEST(a_large_request_is_all_or_none) {
    enum { COUNT = 20000 };
    static struct jg_claim claims[COUNT];
    open_and_dial();
    for (size_t i = 0; i < COUNT; i++) claims[i] = id_claim(i, WINDOW);
    struct jg_claim held = claims[COUNT - 1];
    assert_int_equal(ask_one(1, &held), JG_VERDICT_FIRST);
    ask(0, &(struct jg_request){.claims = claims, .count = COUNT});
    assert_int_equal(claims[COUNT - 1].verdict, JG_VERDICT_BUSY);
    jg_dedup_release(workers[1], &held);
    ask(0, &(struct jg_request){.claims = claims, .count = COUNT});
    for (size_t i = 0; i < COUNT; i++) assert_int_equal(claims[i].verdict, JG_VERDICT_FIRST);
}

TEST(a_producer_takes_one_bounded_key) {
    open_and_dial();
    for (uint64_t sequence = 2; sequence <= 4000; sequence += 2) {
        struct jg_claim claim = sequence_claim(1, sequence);
        jg_dedup_confirm(workers[0], &claim);
    }
    assert_int_equal(send_one(1, sequence_claim(1, 3000)), JG_VERDICT_DUPLICATE);
    assert_int_equal(send_one(1, sequence_claim(1, 3001)), JG_VERDICT_FIRST);
    assert_int_equal(send_one(1, sequence_claim(1, 100)), JG_VERDICT_UNKNOWN);
    assert_int_equal(send_one(1, sequence_claim(1, JG_SEQUENCE_LIMIT - 1)), JG_VERDICT_FIRST);
    assert_int_equal(send_one(2, sequence_claim(1, JG_SEQUENCE_LIMIT - 1)), JG_VERDICT_DUPLICATE);
    struct jg_claim any = sequence_claim(1, 2);
    assert_in_range(on_key("STRLEN", "producer", &any, ""), 1, 4096);
    assert_non_null(strstr(server_command(server, LOGIN "DBSIZE"), ":2\r\n")); /* with the mark */
}

TEST(a_silent_server_is_given_up_and_confirmations_reach_it_later) {
    open_and_dial();
    struct jg_claim claim = id_claim(1, WINDOW);
    struct jg_request request = {.claims = &claim, .count = 1, .answered = answered};
    assert_false(jg_dedup_reserve(workers[0], &request));
    assert_true(jg_dedup_tick(workers[0]));
    pass_time(JG_VALKEY_ANSWER_MS + 1);
    assert_false(jg_dedup_tick(workers[0]));
    lose(0);
    assert_null(request.in_flight);
    assert_int_equal(claim.verdict, JG_VERDICT_UNKNOWN);
    jg_dedup_confirm(workers[0], &claim);
    assert_int_equal(send_one(0, id_claim(2, WINDOW)), JG_VERDICT_UNKNOWN);
    assert_int_equal(logged("is away: no answer"), 1);

    pass_time(MINUTE);
    assert_true(dial(0));
    assert_int_equal(logged("is back"), 1);
    assert_int_equal(send_one(1, id_claim(2, WINDOW)), JG_VERDICT_DUPLICATE);
    assert_in_range(on_key("PTTL", "id", &claim, ""), WINDOW - 2 * MINUTE, WINDOW - MINUTE);
}

TEST(what_is_kept_for_a_server_that_is_away_is_bounded) {
    open_store(NULL, "secret");
    pass_time(JG_VALKEY_ANSWER_MS);
    assert_true(jg_dedup_tick(workers[0]));
    for (uint64_t id = 0; id < 300000; id++) assert_int_equal(send_one(0, id_claim(id, WINDOW)), JG_VERDICT_UNKNOWN);
    assert_true(jg_dedup_tick(workers[0]));
    assert_in_range(jg_valkey_queued(inside(0)), 1, 299999);
    assert_int_equal(logged("never reached") + jg_valkey_queued(inside(0)), 300000);
    pass_time(WINDOW);
    assert_true(jg_dedup_tick(workers[0]));
    assert_int_equal(jg_valkey_queued(inside(0)), 0);
}

TEST(a_wrong_password_is_reported_once_without_the_password) {
    open_store(NULL, "hunter2");
    for (unsigned i = 0; i < 3; i++) assert_false(dial(i));
    assert_int_equal(logged("WRONGPASS"), 1);
    assert_int_equal(logged("hunter2"), 0);
    assert_int_equal(send_one(0, id_claim(1, WINDOW)), JG_VERDICT_UNKNOWN);
}

TEST(a_user_with_the_documented_rights_suffices) {
    server_command(server,
                   LOGIN "ACL SETUSER gate on >word ~jmsgate:* +select +script|load +evalsha +get +set +del +pttl");
    open_store("gate", "word");
    assert_true(dial(0));
    for (int copy = 0; copy < 2; copy++) {
        assert_int_equal(send_one(0, id_claim(1, WINDOW)), copy ? JG_VERDICT_DUPLICATE : JG_VERDICT_FIRST);
        assert_int_equal(send_one(0, sequence_claim(1, 5)), copy ? JG_VERDICT_DUPLICATE : JG_VERDICT_FIRST);
    }
}

TEST(a_full_server_is_away_until_it_has_room) {
    open_and_dial();
    server_command(server, LOGIN "CONFIG SET maxmemory 1");
    assert_int_equal(send_one(0, id_claim(1, WINDOW)), JG_VERDICT_UNKNOWN);
    assert_false(dial(0));
    assert_int_equal(logged("OOM"), 1);
    server_command(server, LOGIN "CONFIG SET maxmemory 0\r\nSCRIPT FLUSH");
    assert_true(dial(0));
    assert_int_equal(send_one(0, id_claim(1, WINDOW)), JG_VERDICT_DUPLICATE);
}

TEST(a_server_that_forgets_is_reported) {
    open_and_dial();
    assert_int_equal(logged(""), 0);
    server_command(server, LOGIN "FLUSHALL\r\nCONFIG SET maxmemory 1gb\r\nCONFIG SET maxmemory-policy volatile-lru");
    for (unsigned i = 0; i < 3; i++) {
        lose(i);
        assert_true(dial(i));
    }
    assert_int_equal(logged("has lost its data"), 1);
    assert_int_equal(logged("noeviction"), 1);
}

TEST(broken_replies_end_the_stream) {
    const char *const replies[] = {"HTTP/1.1 400\r\n", ":1\r\n",  "$2\r\nFF\r\n",
                                   "$0\r\n\r\n",       "$-1\r\n", "*1\r\n+F\r\n"};
    open_store(NULL, "secret");
    for (size_t i = 0; i < JG_COUNT(replies); i++) {
        assert_true(dial(0));
        struct jg_claim claim = id_claim(i, WINDOW);
        struct jg_request request = {.claims = &claim, .count = 1, .answered = answered};
        assert_false(jg_dedup_reserve(workers[0], &request));
        jg_dedup_flush(workers[0]);
        assert_false(jg_dedup_receive(workers[0], jg_span_text(replies[i])));
        lose(0);
        assert_int_equal(claim.verdict, JG_VERDICT_UNKNOWN);
    }
}

#define SERVER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(every_verdict_is_the_models),
        SERVER_TEST(a_window_starts_at_the_first_confirmation),
        SERVER_TEST(a_lease_is_renewed_while_we_live_and_runs_out_otherwise),
        SERVER_TEST(answers_keep_their_order_and_a_cancelled_request_holds_nothing),
        SERVER_TEST(a_large_request_is_all_or_none),
        SERVER_TEST(a_producer_takes_one_bounded_key),
        SERVER_TEST(a_silent_server_is_given_up_and_confirmations_reach_it_later),
        SERVER_TEST(what_is_kept_for_a_server_that_is_away_is_bounded),
        SERVER_TEST(a_wrong_password_is_reported_once_without_the_password),
        SERVER_TEST(a_user_with_the_documented_rights_suffices),
        SERVER_TEST(a_full_server_is_away_until_it_has_room),
        SERVER_TEST(a_server_that_forgets_is_reported),
        SERVER_TEST(broken_replies_end_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
