#include <stdio.h>

#include "../amqp/random_amqp.h"
#include "journey.h"

TEST(any_amqp_message_comes_back_the_same) {
    for (uint64_t round = 0, seed = 1; round < 10000; round++) {
        jg_buffer_clear(&trip.sent);
        random_amqp_message(&seed, &trip.sent);
        trip.how.standard_utf8_values = round % 2;
        trip.from.kind = round % 5 ? JG_QUEUE : JG_NOWHERE;
        assert_lossless();
    }
}

TEST(hints_are_plain_java_values_whose_order_does_not_matter) {
    for (uint64_t round = 0, seed = 2; round < 2000; round++) {
        jg_buffer_clear(&trip.sent);
        random_amqp_message(&seed, &trip.sent);
        assert_true(to_jms());
        jg_buffer_clear(&trip.other_text);
        jg_buffer_printf(&trip.other_text, "%s", to_amqp());
        for (size_t i = 0; i < trip.jms.property_count; i++) {
            struct jg_property moved = trip.jms.properties[i],
                               *other = &trip.jms.properties[random_below(&seed, i + 1)];
            if (jg_span_starts(moved.name, JG_LITERAL("JMS_AMQP_")) &&
                !jg_span_starts(moved.name, JG_LITERAL("JMS_AMQP_AP_")) && !jg_span_is(moved.name, "JMS_AMQP_other"))
                assert_in_range(moved.value.type, JG_NULL, JG_STRING);
            trip.jms.properties[i] = *other;
            *other = moved;
        }
        assert_string_equal(to_amqp(), jg_buffer_text(&trip.other_text));
    }
}

/* A section boundary is the one place where a cut leaves a message. */
TEST(a_truncated_message_is_refused) {
    for (uint64_t round = 0, seed = 3; round < 200; round++) {
        jg_buffer_clear(&trip.sent);
        random_amqp_message(&seed, &trip.sent);
        for (size_t size = 0, boundary = 0; size < trip.sent.size; size++) {
            struct jg_span cut = jg_span_copy(jg_span_of(trip.sent.at, size));
            assert_int_equal(jg_message_read_amqp(&trip.outbound, cut, trip.from, &trip.how, &trip.cause),
                             size == boundary);
            if (size == boundary)
                boundary += proton_describe(&trip.text, jg_span_after(jg_buffer_span(&trip.sent), size));
            jg_span_free(cut);
        }
    }
}

static void assert_valid_amqp(struct jg_span bytes) {
    struct amqp_value content;
    for (struct jg_reader reader = jg_reader_of(bytes); reader.left;)
        assert_true(amqp_read_section(&reader, &content) && amqp_valid(&content));
}

TEST(damage_is_refused_or_gives_valid_amqp) {
    for (uint64_t round = 0, seed = 4; round < 20000; round++) {
        jg_buffer_clear(&trip.sent);
        jg_buffer_clear(&trip.returned);
        random_amqp_message(&seed, &trip.sent);
        if (round % 2 && trip.sent.size)
            trip.sent.at[random_below(&seed, trip.sent.size)] = (uint8_t)random_next(&seed);
        if (!to_jms()) continue;
        struct jg_span *part = round % 4 ? &trip.wire.properties : &trip.wire.content;
        struct jg_span damaged = jg_span_copy(*part);
        if (round % 2 == 0 && damaged.size) {
            ((uint8_t *)damaged.at)[random_below(&seed, damaged.size)] ^= (uint8_t)(1U << random_below(&seed, 8));
            *part = damaged;
        }
        if (jg_message_read_openwire(&trip.jms, &trip.wire, &trip.how, &trip.cause) &&
            jg_message_write_amqp(&trip.jms, &trip.how, &trip.returned, &trip.cause))
            assert_valid_amqp(jg_buffer_span(&trip.returned));
        jg_span_free(damaged);
    }
}

TEST(an_ordinary_message_has_no_hint) {
    const char *const addresses[] = {NULL, "q", "queue://q", "/queues/q"};
    for (size_t i = 0; i < 2 * JG_COUNT(addresses); i++) {
        jg_buffer_clear(&trip.sent);
        write_unhexed(&trip.sent, "005370 45");
        if (i % 2) proton_write(&trip.sent, "DL{sbsb}", 0x72UL, "x-opt-jms-msg-type", 3, "x-opt-jms-dest", 0);
        proton_write(&trip.sent, "DL[SnSnSnsntt]", 0x73UL, i % 2 ? "ID:1" : NULL, addresses[i / 2], addresses[i / 2],
                     i % 2 ? "application/octet-stream" : NULL, 0L, 0L);
        proton_write(&trip.sent, "DL{SSSlSd}", 0x74UL, "a", "b", "c", 1L, "d", 0.5);
        write_unhexed(&trip.sent, i % 2 ? "005375 a001 01" : "005377 a101 61");
        assert_lossless();
        assert_int_equal(trip.jms.property_count, 3);
    }
}

TEST(a_hint_counts_until_the_value_changes) {
    proton_write(&trip.sent, "DL[nB]", 0x70UL, 200);
    proton_write(&trip.sent, "DL{s{SI}st}", 0x72UL, "x-map", "n", 1U, "x-time", 5L);
    proton_write(&trip.sent, "DL[nnSnS]", 0x73UL, "/elsewhere", "/nowhere");
    proton_write(&trip.sent, "DL{SISI}", 0x74UL, "kept", 1U, "changed", 2U);
    proton_write(&trip.sent, "DL{sISl}", 0x77UL, "k", 1U, "l", 2L);
    assert_true(to_jms());
    assert_contains(to_amqp(), "header [bool:0 ubyte:200");
    assert_contains(to_amqp(),
                    "{'x-map'={\"n\"=uint:1} 'x-opt-jms-dest'=byte:0 'x-opt-jms-msg-type'=byte:2 'x-time'=time:5}");
    assert_contains(to_amqp(), "properties [null null \"/queues/q\" null \"/nowhere\"]");
    assert_true(from_java(OW_MAP_MESSAGE, "00000002 00016c 060000000000000002 00016b 060000000000000001"));
    assert_contains(to_amqp(), "amqp-value {\"l\"=long:2 'k'=uint:1}"); /* only the order differs */

    assert_true(from_java(OW_MAP_MESSAGE, "00000001 00016b 060000000000000001"));
    trip.jms.priority = 8;
    trip.jms.reply_to = (struct jg_destination){JG_TOPIC, JG_LITERAL("r")};
    property("changed")->integer = 3;
    property("JMS_AMQP_MA_x-time")->integer = 6;
    property("JMS_AMQP_MA_x-map")->bytes = JG_LITERAL("QA==");
    assert_string_equal(to_amqp(),
                        "header [bool:0 ubyte:8 null bool:1]; message-annotations {'x-map'=\"QA==\" "
                        "'x-opt-jms-dest'=byte:0 'x-opt-jms-msg-type'=byte:2 'x-opt-jms-reply-to'=byte:1 "
                        "'x-time'=long:6}; properties [null null \"/queues/q\" null \"/topics/r\"]; "
                        "application-properties {\"changed\"=long:3 \"kept\"=uint:1}; amqp-value {\"k\"=long:1}");
}

TEST(a_changed_body_loses_its_old_sections) {
    receive("005375 a001 01 005375 a001 02");
    assert_contains(to_amqp(), "data bin:01; data bin:02");
    assert_true(from_java(OW_BYTES_MESSAGE, "0103"));
    assert_contains(to_amqp(), "]; data bin:0103");
    receive("005377 40");
    assert_true(from_java(OW_OBJECT_MESSAGE, "aced0005 740001 61"));
    assert_contains(to_amqp(), "data bin:ACED000574000161");
}

TEST(a_large_annotation_does_not_make_a_body) {
    static const char large[512 * 1024];
    proton_write(&trip.sent, "DL{sZ}", 0x72UL, "x-large", sizeof large, large);
    assert_lossless();
    assert_int_equal(trip.wire.type, OW_MESSAGE);
}

static void write_numbered(enum amqp_section section, size_t count) {
    amqp_write_descriptor(&trip.sent, section);
    size_t begun = amqp_begin(&trip.sent, AMQP_MAP);
    for (size_t i = 0; i < count; i++) {
        char name[32];
        amqp_write_string(&trip.sent, jg_span_of(name, (size_t)snprintf(name, sizeof name, "k%zu", i)));
        amqp_write_scalar(&trip.sent, i % 4 ? AMQP_LONG : AMQP_UINT, i);
    }
    amqp_end(&trip.sent, begun, 2 * count);
}

/* Anything quadratic would run into the time-out. */
TEST(many_properties_and_entries_come_back) {
    uint8_t digest[JG_DIGEST_SIZE];
    write_numbered(AMQP_APPLICATION_PROPERTIES, 100000);
    write_numbered(AMQP_VALUE, 1000000);
    assert_true(to_jms() && jg_message_digest(&trip.jms, digest, &trip.cause));
    trip.jms.shape = trip.outbound.shape;
    assert_true(jg_message_write_amqp(&trip.jms, &trip.how, &trip.returned, &trip.cause));
    assert_span_equal(jg_buffer_span(&trip.returned), jg_buffer_span(&trip.sent));
}

static void nest(size_t depth) {
    size_t begun[JG_MAX_NESTING + 1];
    jg_buffer_clear(&trip.sent);
    amqp_write_descriptor(&trip.sent, AMQP_VALUE);
    for (size_t i = 0; i < depth; i++) {
        begun[i] = amqp_begin(&trip.sent, AMQP_MAP);
        amqp_write_string(&trip.sent, JG_LITERAL("k"));
    }
    amqp_write_null(&trip.sent);
    while (depth--) amqp_end(&trip.sent, begun[depth], 2);
}

TEST(nesting_and_arrays_of_nothing_are_bounded) {
    nest(JG_MAX_NESTING);
    assert_lossless();
    nest(JG_MAX_NESTING + 1);
    assert_false(to_jms());
    assert_contains(trip.cause.text, "nests more than 32 deep");
    jg_buffer_clear(&trip.sent);
    write_unhexed(&trip.sent, "005377 f0 00000005 ffffffff 40");
    assert_false(to_jms());
    assert_int_equal(trip.cause.fault, JG_FAULT_TOO_LARGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOURNEY(any_amqp_message_comes_back_the_same),
        JOURNEY(hints_are_plain_java_values_whose_order_does_not_matter),
        JOURNEY(a_truncated_message_is_refused),
        JOURNEY(damage_is_refused_or_gives_valid_amqp),
        JOURNEY(an_ordinary_message_has_no_hint),
        JOURNEY(a_hint_counts_until_the_value_changes),
        JOURNEY(a_changed_body_loses_its_old_sections),
        JOURNEY(a_large_annotation_does_not_make_a_body),
        JOURNEY(many_properties_and_entries_come_back),
        JOURNEY(nesting_and_arrays_of_nothing_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
