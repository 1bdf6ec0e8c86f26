#include "journey.h"

TEST(jms_headers_go_to_their_fields_and_back) {
    trip.wire = (struct ow_message){.id = {.type = OW_MESSAGE_ID,
                                           .producer = {OW_PRODUCER_ID, JG_LITERAL("ID:host-1"), 2, 3},
                                           .producer_sequence = 40},
                                    .destination = {OW_QUEUE, JG_LITERAL("q")},
                                    .reply_to = {OW_TEMP_TOPIC, JG_LITERAL("r")},
                                    .correlation_id = JG_LITERAL("abc"),
                                    .jms_type = JG_LITERAL("order"),
                                    .group_id = JG_LITERAL("g"),
                                    .user_id = JG_LITERAL("alice"),
                                    .group_sequence = -1,
                                    .redeliveries = 2,
                                    .timestamp = NOW - 5,
                                    .expiration = NOW + 100000,
                                    .priority = 2,
                                    .persistent = true};
    assert_true(from_java(OW_MESSAGE, NULL));
    assert_string_equal(to_amqp(),
                        "header [bool:1 ubyte:2 uint:100000 null uint:2]; message-annotations {'x-opt-jms-dest'=byte:0 "
                        "'x-opt-jms-msg-type'=byte:0 'x-opt-jms-reply-to'=byte:3}; properties [\"ID:host-1:2:3:40\" "
                        "bin:616C696365 \"/queues/q\" \"order\" \"/temp-topics/r\" \"abc\" null null time:1100000 "
                        "time:999995 \"g\" uint:4294967295]");
    jg_write_span(&trip.sent, jg_buffer_span(&trip.returned));
    trip.wire = (struct ow_message){0};
    trip.how.now += 7;
    assert_true(to_jms());
    assert_span_equal(trip.wire.id.text_view, JG_LITERAL("ID:host-1:2:3:40"));
    assert_span_equal(trip.wire.jms_type, JG_LITERAL("order"));
    assert_span_equal(trip.wire.group_id, JG_LITERAL("g"));
    assert_span_equal(trip.wire.user_id, JG_LITERAL("alice"));
    assert_true(trip.wire.persistent && trip.wire.priority == 2 && trip.wire.redeliveries == 2);
    assert_true(trip.wire.expiration == NOW + 100000 && trip.wire.timestamp == NOW - 5 &&
                trip.wire.group_sequence == -1);
    assert_true(trip.wire.reply_to.type == OW_TEMP_TOPIC && !trip.wire.properties.at);
}

TEST(what_is_left_out_has_its_default) {
    receive("005377 a100");
    assert_true(!trip.wire.persistent && trip.wire.priority == 4 && !trip.wire.timestamp && !trip.wire.expiration);
    assert_null(trip.outbound.id.at);
    assert_contains(to_amqp(), "header [bool:0 ubyte:4 ");
    receive("005370 c00903 40 50c8 70000186a0");
    assert_true(trip.wire.priority == 9 && trip.wire.expiration == NOW + 100000);
    trip.how.now += 40000;
    assert_contains(to_amqp(), " uint:60000 ");
}

TEST(ids_keep_their_type) {
    static const struct {
        const char *amqp, *id, *correlation;
    } cases[] = {
        {"532a", "ID:AMQP_ULONG:42", NULL},
        {"80ffffffffffffffff", "ID:AMQP_ULONG:18446744073709551615", NULL},
        {"98 00112233445566778899aabbccddeeff", "ID:AMQP_UUID:00112233-4455-6677-8899-aabbccddeeff", NULL},
        {"a002 c328", "ID:AMQP_BINARY:C328", NULL},
        {"a102 7231", "ID:AMQP_NO_PREFIX:r1", "r1"},
        {"a104 49443a61", "ID:a", NULL},
        {"a10f 49443a414d51505f554c4f4e473a37", "ID:AMQP_STRING:ID:AMQP_ULONG:7", NULL},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        struct jg_span id = unhexed(cases[i].amqp);
        jg_buffer_clear(&trip.sent);
        amqp_write_descriptor(&trip.sent, AMQP_PROPERTIES);
        size_t begun = amqp_begin(&trip.sent, AMQP_LIST);
        for (size_t field = 0; field < 6; field++) jg_write_span(&trip.sent, field % 5 ? unhexed("40") : id);
        amqp_end(&trip.sent, begun, 6);
        assert_lossless();
        assert_span_equal(trip.wire.id.text_view, jg_span_text(cases[i].id));
        assert_span_equal(trip.wire.correlation_id,
                          jg_span_text(cases[i].correlation ? cases[i].correlation : cases[i].id));
        assert_int_equal(trip.jms.property_count, 0);
        trip.jms.correlation_id = trip.jms.id; /* as a responder does */
        assert_string_equal(to_amqp(), jg_buffer_text(&trip.other_text));
    }
    trip.jms.correlation_id = JG_LITERAL("ID:AMQP_BINARY:zz");
    assert_contains(to_amqp(), "null \"ID:AMQP_BINARY:zz\"]");
}

TEST(reply_to_takes_its_kind_from_the_annotation) {
    for (int kind = 0; kind < 5; kind++) {
        jg_buffer_clear(&trip.sent);
        if (kind < 4) proton_write(&trip.sent, "DL{sb}", 0x72UL, "x-opt-jms-reply-to", kind);
        if (kind == 4) proton_write(&trip.sent, "DL{sS}", 0x72UL, "x-opt-reply-type", "temporary,queue");
        proton_write(&trip.sent, "DL[nnnnS]", 0x73UL, "r");
        assert_lossless();
        assert_int_equal(trip.wire.reply_to.type, kind < 4 ? OW_QUEUE + kind : OW_TEMP_QUEUE);
        assert_span_equal(trip.wire.reply_to.name, JG_LITERAL("r"));
    }
}

static void receive_property(const char *hex) {
    jg_buffer_clear(&trip.sent);
    amqp_write_descriptor(&trip.sent, AMQP_APPLICATION_PROPERTIES);
    size_t begun = amqp_begin(&trip.sent, AMQP_MAP);
    amqp_write_string(&trip.sent, JG_LITERAL("a.b-c"));
    write_unhexed(&trip.sent, hex);
    amqp_end(&trip.sent, begun, 2);
    assert_lossless();
}

TEST(amqp_types_widen_by_type_and_not_by_value) {
    static const struct {
        const char *amqp;
        enum jg_type type;
        int64_t integer;
        const char *text;
    } cases[] = {
        {"40", JG_NULL, 0, NULL},
        {"50ff", JG_SHORT, 255, NULL},
        {"600001", JG_INT, 1, NULL},
        {"43", JG_LONG, 0, NULL},
        {"70ffffffff", JG_LONG, UINT32_MAX, NULL},
        {"807fffffffffffffff", JG_LONG, INT64_MAX, NULL},
        {"808000000000000000", JG_STRING, 0, "9223372036854775808"},
        {"8300000000000003e8", JG_LONG, 1000, NULL},
        {"73000020ac", JG_CHAR, 0x20ac, NULL},
        {"730001f642", JG_STRING, 0, "\U0001F642"},
        {"a30173", JG_STRING, 0, "s"},
        {"a0025445", JG_BINARY, 0, "TE"},
        {"9800112233445566778899aabbccddeeff", JG_STRING, 0, "00112233-4455-6677-8899-aabbccddeeff"},
        {"74b18002ee", JG_STRING, 0, "-7.50"},
        {"7477f8967f", JG_STRING, 0, "9.999999E+96"},
        {"7478000000", JG_STRING, 0, "Infinity"},
        {"843100000000000001", JG_STRING, 0, "0.000001"},
        {"8430e0000000000001", JG_STRING, 0, "1E-7"},
        {"847c00000000000000", JG_STRING, 0, "NaN"},
        {"94 3041ed09bead87c0378d8e63ffffffff", JG_STRING, 0, "9999999999999999999999999999999999"},
        {"c10100", JG_MAP, 0, NULL},
        {"45", JG_LIST, 0, NULL},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        receive_property(cases[i].amqp);
        const struct jg_value *value = property("a.b-c");
        assert_int_equal(value->type, cases[i].type);
        if (cases[i].text) assert_span_equal(value->bytes, jg_span_text(cases[i].text));
        if (value->type < JG_STRING) assert_int_equal(value->integer, cases[i].integer);
    }
}

TEST(nested_properties_cross_in_an_annotation) {
    trip.wire.properties = unhexed("00000002 00016c 0c00000001 0101 00016e 00");
    assert_true(from_java(OW_MESSAGE, NULL));
    assert_contains(
        to_amqp(),
        "'x-opt-jms-nested-properties'={\"l\"=[bool:1]}}; properties []; application-properties {\"n\"=null}");
    jg_write_span(&trip.sent, jg_buffer_span(&trip.returned));
    assert_true(to_jms());
    assert_int_equal(trip.jms.property_count, 2);
    assert_span_equal(property("l")->bytes, unhexed("00000001 0101"));
}

static void set_text(const char *name, const char *text) {
    assert_true(jg_message_set_property(&trip.jms, jg_span_text(name),
                                        (struct jg_value){JG_STRING, .bytes = jg_span_text(text)}));
}

TEST(a_client_cannot_make_up_a_user_or_an_annotation) {
    trip.wire.user_id = JG_LITERAL("admin");
    assert_true(from_java(OW_MESSAGE, NULL));
    set_text("JMSXUserID", "admin");
    set_text("JMS_AMQP_MA_x-cc", "other");
    set_text("JMS_AMQP_MA_reserved", "r");
    set_text("JMS_AMQP_MA_x-opt-jms-msg-type", "7");
    set_text("JMS_AMQP_MA_x-fine", "f");
    set_text("JMS_AMQP_ORIGINAL_VALUES", "not base64");
    set_text("JMS_AMQP_ORIGINAL_ENCODING", "2");
    assert_string_equal(strchr(to_amqp(), ';'),
                        "; message-annotations {'x-fine'=\"f\" 'x-opt-jms-msg-type'=byte:0}; "
                        "properties []; application-properties {\"JMS_AMQP_MA_reserved\"=\"r\"}");
    trip.how.trust_user_id = true;
    assert_contains(to_amqp(), "properties [null bin:61646D696E]");
    trip.how.trust_user_id = false;
    proton_write(&trip.sent, "DL{sS}DL[nZ]", 0x72UL, "x-cc", "other", 0x73UL, (size_t)5, "admin");
    assert_true(to_jms() && !trip.wire.user_id.at && !trip.wire.properties.at);
}

TEST(a_header_that_openwire_cannot_hold_is_refused) {
    static char subject[INT16_MAX + 1];
    memset(subject, 's', INT16_MAX);
    proton_write(&trip.sent, "DL[nnnS]", 0x73UL, subject);
    assert_false(to_jms());
    assert_string_equal(trip.cause.text, "the message's JMSType is longer than OpenWire's 32766 bytes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOURNEY(jms_headers_go_to_their_fields_and_back),
        JOURNEY(what_is_left_out_has_its_default),
        JOURNEY(ids_keep_their_type),
        JOURNEY(reply_to_takes_its_kind_from_the_annotation),
        JOURNEY(amqp_types_widen_by_type_and_not_by_value),
        JOURNEY(nested_properties_cross_in_an_annotation),
        JOURNEY(a_client_cannot_make_up_a_user_or_an_annotation),
        JOURNEY(a_header_that_openwire_cannot_hold_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
