/* The command codec and the peer, held against frames that ActiveMQ's Java client wrote (see StockFrames.java). */
#include <stdio.h>
#include <stdlib.h>

#include "jmsgate/openwire_peer.h"
#include "testing.h"

static struct vector {
    int version;
    char name[32];
    struct jg_buffer frame;
} vectors[512];
static size_t vector_count;

static int load_vectors(void **state __attribute__((unused))) {
    FILE *file = fopen(SOURCE_ROOT "/tests/unit/openwire/stock_frames.txt", "re");
    if (!file) return 1;
    char version[4], hex[2048];
    for (struct vector *v = vectors; fscanf(file, "%3s %31s %2047s", version, v->name, hex) == 3; v++, vector_count++) {
        v->version = (int)strtol(version, NULL, 10);
        for (const char *at = hex; *at; at += 2)
            jg_write_u8(&v->frame, (uint8_t)strtol((char[]){at[0], at[1], 0}, NULL, 16));
    }
    return fclose(file) || vector_count < 300;
}

static struct jg_span stock(int version, const char *name) {
    for (size_t i = 0; i < vector_count; i++)
        if (vectors[i].version == version && !strcmp(vectors[i].name, name)) return jg_buffer_span(&vectors[i].frame);
    abort();
}

static struct ow_command decoded(int version, struct jg_span frame) {
    struct ow_command command;
    struct jg_cause cause;
    memset(&command, 0xa5, sizeof command);
    if (!ow_decode(jg_span_after(frame, 4), version, &command, &cause)) fail_msg("%s", cause.text);
    return command;
}

/* On an exact heap copy, so that a sanitizer sees a read past the end. */
static bool decodes(int version, struct jg_span body) {
    struct ow_command command;
    struct jg_cause cause;
    struct jg_buffer sink = {0};
    uint8_t *copy = memcpy(malloc(body.size), body.at, body.size);
    bool whole = ow_decode(jg_span_of(copy, body.size), version, &command, &cause);
    if (whole) ow_describe(&sink, &command);
    if (whole) ow_encode(&sink, version, &command);
    assert_true(whole ? !sink.failed : cause.fault == JG_FAULT_PROTOCOL);
    free(copy);
    jg_buffer_deinit(&sink);
    return whole;
}

TEST(stock_frames_are_written_back_byte_for_byte) {
    for (const struct vector *v = vectors; v < vectors + vector_count; v++) {
        struct ow_command command = decoded(v->version, jg_buffer_span(&v->frame));
        if (!strncmp(v->name, "skip", 4) || command.type == OW_WIRE_FORMAT_INFO) continue;
        struct jg_buffer out = {0};
        ow_encode(&out, v->version, &command);
        if (!jg_span_equal(jg_buffer_span(&out), jg_buffer_span(&v->frame))) fail_msg("%s %d", v->name, v->version);
        jg_buffer_deinit(&out);
    }
}

TEST(fields_have_the_values_that_java_set) {
    static const struct {
        int version;
        const char *name, *line;
    } expected[] = {
        {12, "connection",
         "ConnectionInfo command=2 connection=c client_id='client' user='user' failover_reconnect=1 client_ip='ip'"},
        {5, "connection", "ConnectionInfo command=2 connection=c client_id='client' user='user'"},
        {12, "consumer",
         "ConsumerInfo command=2 consumer=c:1:2 destination=queue://q prefetch=1000 selector='a=1' "
         "client_id='client' subscription='s' exclusive=1 priority=-3"},
        {12, "commit", "TransactionInfo command=2 connection=c transaction=c:4 step=2"},
        {12, "skip-xa", "TransactionInfo command=2 connection=c transaction=XA step=1"},
        {4, "remove", "RemoveInfo command=2 object=c:1:2 last_delivered=-2"},
        {12, "ack",
         "MessageAck command=2 destination=queue://q consumer=c:1:2 ack_type=1 first=c:1:3 sequence=4 "
         "broker_sequence=104 last=c:1:3 sequence=5 broker_sequence=105 count=2 exception='java.lang.Throwable' "
         "text='why'"},
        {12, "text",
         "TextMessage command=2 producer=c:1:3 destination=queue://q transaction=c:4 original_destination=topic://t "
         "text_view='ID:view' id=c:1:3 sequence=5 broker_sequence=105 group_id='g' group_sequence=6 correlation_id='r' "
         "persistent=1 expiration=7 priority=8 reply_to=temp-queue://c:1 timestamp=9 type='y' content_bytes=10 "
         "property_bytes=16 redeliveries=10 user_id='u' group_first=1"},
        {12, "skip-advisory",
         "MessageDispatch command=2 consumer=c:1:2 destination=queue://q producer=c:1:3 destination=queue://q "
         "id=c:1:3 sequence=5 broker_sequence=105 user_id='u' redeliveries=11"},
        {12, "integer", "IntegerResponse command=2 correlation_id=16 result=15"},
    };
    for (size_t i = 0; i < JG_COUNT(expected); i++) {
        struct ow_command command = decoded(expected[i].version, stock(expected[i].version, expected[i].name));
        struct jg_buffer line = {0};
        ow_describe(&line, &command);
        assert_string_equal(jg_buffer_text(&line), expected[i].line);
        jg_buffer_deinit(&line);
    }
    assert_span_equal(decoded(12, stock(12, "connection")).connection_info.password, JG_LITERAL("secret"));
}

TEST(cut_frames_are_refused_and_damaged_ones_do_no_harm) {
    uint64_t seed = 1;
    for (const struct vector *v = vectors; v < vectors + vector_count; v++) {
        struct jg_span body = jg_span_after(jg_buffer_span(&v->frame), 4);
        for (size_t size = 1; size < body.size; size++) assert_false(decodes(v->version, jg_span_of(body.at, size)));
        for (int round = 0; round < 200; round++) {
            uint8_t damaged[1024];
            memcpy(damaged, body.at, body.size);
            damaged[random_below(&seed, body.size)] = (uint8_t)random_next(&seed);
            (void)decodes(v->version, jg_span_of(damaged, body.size));
        }
    }
}

TEST(wrong_types_nulls_and_deep_nesting_are_refused) {
    assert_true(decodes(12, JG_LITERAL("\x04\0\0\0\2\0\1\x79\1\0\1c\0\0\0\0\0\0\0\1")));
    assert_false(decodes(12, JG_LITERAL("\x04\0\0\0\2\0\1\x64\1\0\1c"))); /* a queue for a session id */
    assert_false(decodes(12, JG_LITERAL("\x04\0\0\0\2\0\0")));            /* no session id */
    assert_false(decodes(12, JG_LITERAL("\x64\1\0\1q")));                 /* a queue for a command */
    assert_false(decodes(12, JG_LITERAL("\x0b\0\0\0\2\0\0")));            /* a byte left over */
    struct jg_buffer frame = {0};
    for (int depth = 0; depth < 100000; depth++) jg_write_span(&frame, JG_LITERAL("\x20\0\0\0\0\0\0\0\0\0\1"));
    jg_write_span(&frame, JG_LITERAL("\x0b\0\0\0\0\0"));
    assert_false(decodes(12, jg_buffer_span(&frame)));
    assert_true(decodes(12, jg_span_after(jg_buffer_span(&frame), frame.size - 6 - 22)));
    jg_buffer_deinit(&frame);
}

TEST(exceptions_map_to_faults_in_both_namespaces) {
    struct jg_cause cause;
    for (enum jg_fault fault = JG_FAULT_LIMIT; fault <= JG_FAULT_CLIENT_ID; fault++) {
        for (int jakarta = 0; jakarta < 2; jakarta++) {
            ow_exception_cause(&(struct ow_exception){ow_exception_class(fault, jakarta), JG_LITERAL("why")}, &cause);
            assert_int_equal(cause.fault, fault);
        }
    }
    assert_span_equal(ow_exception_class(JG_FAULT_UNAVAILABLE, true), JG_LITERAL("jakarta.jms.JMSException"));
}

struct end {
    struct jg_pool pool;
    struct jg_quota quota;
    struct jg_buffer out, events; /* each event as its number and its command's type */
    struct ow_peer peer;
    struct jg_cause cause;
};

static void feed(struct end *end, struct jg_span bytes) {
    struct ow_command command = {0};
    ow_peer_feed(&end->peer, bytes, 0);
    for (enum ow_event event; (event = ow_peer_next(&end->peer, &command, &end->cause));) {
        jg_buffer_printf(&end->events, "%d:%d ", event, event == OW_EVENT_BROKEN ? 0 : command.type);
        if (event == OW_EVENT_OVERSIZED) assert_int_equal(command.id, 2);
        if (event == OW_EVENT_BROKEN) return;
    }
    assert_true(ow_peer_keep(&end->peer, &end->cause));
}

static void start(struct end *end, size_t max_frame, size_t memory) {
    *end = (struct end){.pool.limit = SIZE_MAX, .quota = {.pool = &end->pool, .limit = memory}};
    end->peer = (struct ow_peer){.out = &end->out, .quota = &end->quota, .who = "test", .max_frame = max_frame};
    ow_peer_start(&end->peer, max_frame, 0);
}

static void finish(struct end *end, const char *events) {
    assert_string_equal(jg_buffer_text(&end->events), events);
    ow_peer_deinit(&end->peer);
    assert_int_equal(end->quota.used, 0);
    jg_buffer_deinit(&end->out);
    jg_buffer_deinit(&end->events);
}

TEST(a_stream_may_be_split_anywhere_in_every_version) {
    for (int version = OW_OLDEST_VERSION; version <= OW_NEWEST_VERSION; version++) {
        struct jg_buffer stream = {0};
        jg_write_span(&stream, stock(version, "handshake"));
        jg_write_span(&stream, stock(version, "text"));
        jg_write_span(&stream, JG_LITERAL("\0\0\0\6\x0a\0\0\0\0\0\0\0\0\1\0")); /* a keep-alive and a null command */
        jg_write_span(&stream, stock(version, "ack"));
        for (size_t cut = 0; cut <= stream.size; cut++) {
            struct end end;
            start(&end, 4096, 0);
            feed(&end, jg_span_of(stream.at, cut));
            for (size_t at = cut, step = cut % 2 ? 1 : stream.size - cut; at < stream.size; at += step)
                feed(&end, jg_span_of(stream.at + at, step));
            assert_int_equal(end.peer.version, version);
            assert_true(end.peer.is_java && !end.peer.is_jakarta);
            finish(&end, "1:1 2:28 2:22 ");
        }
        jg_buffer_deinit(&stream);
    }
}

TEST(a_large_message_is_assembled_once_or_else_discarded) {
    enum { SIZE = 3 << 20, STEP = 50000 };
    static const uint8_t content[SIZE];
    struct ow_command command = decoded(12, stock(12, "text"));
    command.message.content = jg_span_of(content, SIZE);
    struct jg_buffer stream = {0};
    ow_encode(&stream, 12, &command);
    jg_write_span(&stream, stock(12, "ack"));
    static const struct {
        size_t max_frame, memory;
        enum jg_fault fault;
    } cases[] = {
        {4 << 20, 4 << 20, JG_FAULT_NONE}, {1 << 20, 4 << 20, JG_FAULT_TOO_LARGE}, {4 << 20, 1 << 20, JG_FAULT_LIMIT}};
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        struct end end;
        start(&end, cases[i].max_frame, cases[i].memory);
        feed(&end, stock(12, "handshake"));
        for (size_t at = 0; at < stream.size; at += STEP) {
            feed(&end, jg_span_of(stream.at + at, stream.size - at < STEP ? stream.size - at : STEP));
            assert_in_range(end.peer.pending.size + end.peer.pending.room, 0, cases[i].fault ? 3 * STEP : SIZE + 2048);
        }
        assert_int_equal(end.cause.fault, cases[i].fault);
        assert_int_equal(end.quota.used + end.peer.pending.room, 0);
        finish(&end, cases[i].fault ? "1:1 3:28 2:22 " : "1:1 2:28 2:22 ");
    }
    jg_buffer_deinit(&stream);
}

TEST(only_one_handshake_opens_a_stream) {
    struct end end;
    start(&end, 4096, 0);
    feed(&end, JG_LITERAL("AMQP\3\1\0\0"));
    assert_non_null(strstr(end.cause.text, "it speaks AMQP"));
    finish(&end, "4:0 ");
    start(&end, 4096, 0);
    feed(&end, stock(12, "connection"));
    finish(&end, "4:0 ");
    const struct jg_span unwelcome[] = {stock(12, "handshake"), JG_LITERAL("\xff\0\0\0\x1c"), JG_LITERAL("\0\1\0\0\3")};
    for (size_t i = 0; i < JG_COUNT(unwelcome); i++) {
        start(&end, 4096, 0);
        feed(&end, stock(12, "handshake"));
        feed(&end, unwelcome[i]);
        finish(&end, "1:1 4:0 ");
    }
}

TEST(silence_is_filled_and_noticed) {
    struct end end;
    start(&end, 4096, 0);
    struct ow_wire_format_info offer = decoded(12, jg_buffer_span(&end.out)).wire_format_info;
    assert_true(offer.version == 12 && offer.max_frame_size == 4096 && !offer.tight && !offer.cache);
    feed(&end, stock(12, "handshake"));
    uint64_t deadline = UINT64_MAX;
    assert_true(ow_peer_tick(&end.peer, 0, false, &deadline));
    assert_int_equal(deadline, 10000);
    jg_buffer_clear(&end.out);
    assert_true(ow_peer_tick(&end.peer, 10000, false, &deadline));
    assert_span_equal(jg_buffer_span(&end.out), JG_LITERAL("\0\0\0\6\x0a\0\0\0\0\0"));
    assert_true(ow_peer_tick(&end.peer, 100000, true, &deadline));
    assert_true(ow_peer_tick(&end.peer, 130000, false, &deadline));
    assert_false(ow_peer_tick(&end.peer, 160000, false, &deadline));
    finish(&end, "1:1 ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stock_frames_are_written_back_byte_for_byte),
        cmocka_unit_test(fields_have_the_values_that_java_set),
        cmocka_unit_test(cut_frames_are_refused_and_damaged_ones_do_no_harm),
        cmocka_unit_test(wrong_types_nulls_and_deep_nesting_are_refused),
        cmocka_unit_test(exceptions_map_to_faults_in_both_namespaces),
        cmocka_unit_test(a_stream_may_be_split_anywhere_in_every_version),
        cmocka_unit_test(a_large_message_is_assembled_once_or_else_discarded),
        cmocka_unit_test(only_one_handshake_opens_a_stream),
        cmocka_unit_test(silence_is_filled_and_noticed),
    };
    return cmocka_run_group_tests(tests, load_vectors, NULL);
}
