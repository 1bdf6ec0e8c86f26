#include <libdeflate.h>
#include <stdlib.h>

#include "jmsgate/text.h"
#include "journey.h"

#define CLASS(number) "005372 c11702 a312 782d6f70742d6a6d732d6d73672d74797065 510" #number " "

TEST(a_single_value_is_what_javas_object_stream_writes) {
    static const struct {
        const char *amqp, *java;
    } cases[] = {
        {"00537741", "ACED0005737200116A6176612E6C616E672E426F6F6C65616ECD207280D59CFAEE0200015A000576616C7565787001"},
        {"00537751fe", "ACED00057372000E6A6176612E6C616E672E427974659C4E6084EE50F51C02000142000576616C7565787200106A617"
                       "6612E6C616E672E4E756D62657286AC951D0B94E08B0200007870FE"},
        {"005377610102", "ACED00057372000F6A6176612E6C616E672E53686F7274684D37133460DA5202000153000576616C7565787200106"
                         "A6176612E6C616E672E4E756D62657286AC951D0B94E08B02000078700102"},
        {"005377542a", "ACED0005737200116A6176612E6C616E672E496E746567657212E2A0A4F781873802000149000576616C75657872001"
                       "06A6176612E6C616E672E4E756D62657286AC951D0B94E08B02000078700000002A"},
        {"005377552a", "ACED00057372000E6A6176612E6C616E672E4C6F6E673B8BE490CC8F23DF0200014A000576616C7565787200106A617"
                       "6612E6C616E672E4E756D62657286AC951D0B94E08B0200007870000000000000002A"},
        {"005377723fc00000", "ACED00057372000F6A6176612E6C616E672E466C6F6174DAEDC9A2DB3CF0EC02000146000576616C756578720"
                             "0106A6176612E6C616E672E4E756D62657286AC951D0B94E08B02000078703FC00000"},
        {"005377823ff8000000000000",
         "ACED0005737200106A6176612E6C616E672E446F75626C6580B3C24A296BFB0402000144000576616C7565787200106A6176612E6C616"
         "E672E4E756D62657286AC951D0B94E08B02000078703FF8000000000000"},
        {"0053777300000041",
         "ACED0005737200136A6176612E6C616E672E436861726163746572348B47D96B1A267802000143000576616C756578700041"},
        {"00537750ff", "ACED00057372000F6A6176612E6C616E672E53686F7274684D37133460DA5202000153000576616C7565787200106A6"
                       "176612E6C616E672E4E756D62657286AC951D0B94E08B020000787000FF"},
        {"005377a30173", "ACED000574000173"},
        {"005377730001f642", "ACED0005740006EDA0BDEDB982"},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        receive(cases[i].amqp);
        assert_int_equal(trip.wire.type, OW_OBJECT_MESSAGE);
        assert_string_equal(wire_content(), cases[i].java);
        assert_lossless();
    }
}

TEST(each_jms_class_becomes_its_section) {
    static const struct {
        uint8_t type;
        const char *content, *amqp;
    } cases[] = {
        {OW_MESSAGE, NULL, "byte:0}; properties []"},
        {OW_OBJECT_MESSAGE, "aced000574000161 79",
         "byte:1}; properties [null null null null null null 'application/x-java-serialized-object']; data "
         "bin:ACED00057400016179"},
        {OW_OBJECT_MESSAGE, NULL, "-object']; data bin:ACED000570"},
        {OW_MAP_MESSAGE, "00000002 000162 0a0000000101 000163 030041",
         "byte:2}; properties []; amqp-value {\"b\"=bin:01 \"c\"=char:41}"},
        {OW_MAP_MESSAGE, "00000001 00016c 0c00000001 0b00000000", "amqp-value {\"l\"=[{}]}"},
        {OW_MAP_MESSAGE, NULL, "byte:2}; properties []; amqp-value {}"},
        {OW_BYTES_MESSAGE, "0102", "byte:3}; properties []; data bin:0102"},
        {OW_BYTES_MESSAGE, NULL, "byte:3}; properties []; data bin:"},
        {OW_STREAM_MESSAGE,
         "00 0101 02ff 04fffe 05fffffffd 06fffffffffffffffc 083fc00000 073ff8000000000000 090002c080 0d0000000161",
         "byte:4}; properties []; amqp-sequence [null bool:1 byte:-1 short:-2 int:-3 long:-4 float:3FC00000 "
         "double:3FF8000000000000 \"\\0\" \"a\"]"},
        {OW_STREAM_MESSAGE, NULL, "amqp-sequence []"},
        {OW_TEXT_MESSAGE, "00000006 eda0bdedb982", "byte:5}; properties []; amqp-value \"\U0001F642\""},
        {OW_TEXT_MESSAGE, "00000000", "amqp-value \"\""},
        {OW_TEXT_MESSAGE, NULL, "byte:5}; properties []; amqp-value null"},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        assert_true(from_java(cases[i].type, cases[i].content));
        const char *text = to_amqp();
        assert_true(strlen(text) > strlen(cases[i].amqp));
        assert_string_equal(text + strlen(text) - strlen(cases[i].amqp), cases[i].amqp);
    }
    trip.how.body_required = true;
    assert_true(from_java(OW_MESSAGE, NULL));
    assert_contains(to_amqp(), "byte:0}; properties []; amqp-value null");
    assert_false(from_java(OW_BLOB_MESSAGE, NULL));
    assert_contains(trip.cause.text, "BlobMessage");
}

TEST(the_annotation_or_else_the_body_decides_the_class) {
    static const struct {
        const char *amqp;
        uint8_t type;
        const char *content;
    } cases[] = {
        {"005377 a105 c3a420c3b6", OW_TEXT_MESSAGE, "00000005C3A420C3B6"},
        {"005377 a104 f09f9982", OW_TEXT_MESSAGE, "00000006EDA0BDEDB982"},
        {"005377 c10702 a10162 a00101", OW_MAP_MESSAGE, "000000010001620A0000000101"},
        {"005377 40", OW_OBJECT_MESSAGE, ""},
        {"005377 a002 0102", OW_BYTES_MESSAGE, "0102"},
        {"005373 c00c07 404040404040 a303782f79 005375 a00101", OW_BYTES_MESSAGE, "01"},
        {"005375 a00101 005375 a00102", OW_BYTES_MESSAGE, "0102"},
        {"005376 c00201 41 005376 c00201 42", OW_STREAM_MESSAGE, "01010100"},
        {"005377 c00402 5001 45", OW_STREAM_MESSAGE, "0400010A0000000145"},
        {"005377 e00402 51 0102", OW_STREAM_MESSAGE, "02010202"},
        {"005370 45", OW_MESSAGE, ""},
        {CLASS(0) "005377 40", OW_MESSAGE, ""},
        {CLASS(1) "005375 a002 aced", OW_OBJECT_MESSAGE, "ACED"},
        {CLASS(1) "005377 a101 61", OW_OBJECT_MESSAGE, "ACED000574000161"},
        {CLASS(2) "005377 40", OW_MAP_MESSAGE, ""},
        {CLASS(5) "005377 40", OW_TEXT_MESSAGE, ""},
        {CLASS(5) "005375 a001c3 005375 a001a4", OW_TEXT_MESSAGE, "00000002C3A4"},
        {CLASS(5) "005375 a001 ff", OW_BYTES_MESSAGE, "FF"},
        {CLASS(2) "005377 a101 61", OW_TEXT_MESSAGE, "0000000161"},
        {CLASS(1) "005377 c10100", OW_MAP_MESSAGE, "00000000"},
        {CLASS(9) "005375 a001 61", OW_BYTES_MESSAGE, "61"},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        receive(cases[i].amqp);
        assert_int_equal(trip.wire.type, cases[i].type);
        assert_string_equal(wire_content(), cases[i].content);
        assert_lossless();
    }
}

TEST(text_is_written_in_the_form_that_its_reader_expects) {
    receive("005377 c11604 a10161 a104f09f9982 a10162 c00701 a104f09f9982");
    assert_string_equal(wire_content(), "00000002000161090004F09F99820001620C000000010D00000006EDA0BDEDB982");
    trip.how.standard_utf8_values = false;
    assert_true(to_jms());
    assert_contains(wire_content(), "000161090006EDA0BDEDB982");
    receive("005376 c00701 a104f09f9982");
    assert_string_equal(wire_content(), "090006EDA0BDEDB982");
}

TEST(text_can_be_sent_as_data) {
    assert_true(from_java(OW_TEXT_MESSAGE, "00000002 7b7d") && jg_message_set_encoding(&trip.jms, JG_AS_DATA));
    assert_true(jg_message_set_property(&trip.jms, JG_LITERAL(JG_HINT_CONTENT_TYPE),
                                        (struct jg_value){JG_STRING, .bytes = JG_LITERAL("application/json")}));
    assert_contains(to_amqp(), "byte:5}; properties [null null null null null null 'application/json']; data bin:7B7D");
}

/* `before` stays in clear. */
static bool from_compressed(uint8_t type, const char *before, struct jg_span content) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size_t room = libdeflate_zlib_compress_bound(compressor, content.size);
    jg_buffer_clear(&trip.sent);
    write_unhexed(&trip.sent, before);
    size_t start = trip.sent.size;
    jg_buffer_truncate(&trip.sent, start + libdeflate_zlib_compress(compressor, content.at, content.size,
                                                                    jg_buffer_extend(&trip.sent, room), room));
    libdeflate_free_compressor(compressor);
    trip.wire = (struct ow_message){.type = type, .compressed = true, .content = jg_buffer_span(&trip.sent)};
    return jg_message_read_openwire(&trip.jms, &trip.wire, &trip.how, &trip.cause);
}

TEST(compressed_bodies_are_inflated_up_to_the_limit) {
    static const uint8_t zeros[1000001];
    trip.how.max_size = sizeof zeros - 1;
    assert_true(from_compressed(OW_TEXT_MESSAGE, "", unhexed("00000002 6869")));
    assert_span_equal(trip.jms.body, JG_LITERAL("hi"));
    trip.wire.content.size--;
    assert_false(jg_message_read_openwire(&trip.jms, &trip.wire, &trip.how, &trip.cause));
    assert_true(from_compressed(OW_BYTES_MESSAGE, "00000003", jg_span_of(zeros, 1028)));
    assert_int_equal(trip.jms.body.size, 3);
    assert_false(from_compressed(OW_BYTES_MESSAGE, "00000003", jg_span_of(zeros, 2)));
    assert_true(from_compressed(OW_OBJECT_MESSAGE, "", jg_span_of(zeros, sizeof zeros - 1)));
    assert_span_equal(trip.jms.body, jg_span_of(zeros, sizeof zeros - 1));
    assert_false(from_compressed(OW_OBJECT_MESSAGE, "", jg_span_of(zeros, sizeof zeros)));
    assert_int_equal(trip.cause.fault, JG_FAULT_TOO_LARGE);
    assert_false(from_compressed(OW_BYTES_MESSAGE, "0bebc200", jg_span_of(zeros, 1)));
    assert_int_equal(trip.cause.fault, JG_FAULT_TOO_LARGE);
}

TEST(malformed_bodies_are_refused_without_being_quoted) {
    struct jg_span map = unhexed("00000002 000161 0c00000001 09000178 000162 0500000001");
    trip.wire.type = OW_MAP_MESSAGE;
    for (size_t size = 1; size < map.size; size++) {
        trip.wire.content = jg_span_copy(jg_span_of(map.at, size));
        assert_true(jg_message_read_openwire(&trip.jms, &trip.wire, &trip.how, &trip.cause));
        assert_false(jg_message_write_amqp(&trip.jms, &trip.how, &trip.returned, &trip.cause));
        assert_int_equal(trip.returned.size, 0);
        jg_span_free(trip.wire.content);
    }
    assert_false(from_java(OW_TEXT_MESSAGE, "00000002 c328"));
    assert_false(from_java(OW_TEXT_MESSAGE, "00000002 61"));
    write_unhexed(&trip.sent, "005377 a102 c328");
    assert_false(to_jms());
    assert_string_equal(trip.cause.text, "the body holds text that is not valid UTF-8");
}

static struct jg_span digest_of(struct jg_message *message) {
    uint8_t digest[JG_DIGEST_SIZE];
    assert_true(jg_message_digest(message, digest, &trip.cause));
    jg_buffer_clear(&trip.text);
    jg_write_hex(&trip.text, jg_span_of(digest, sizeof digest));
    return unhexed(jg_buffer_text(&trip.text));
}

TEST(the_digest_is_of_the_content_alone) {
    receive("005377 a103 616263");
    assert_span_equal(digest_of(&trip.outbound),
                      unhexed("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"));
    receive("005377 c10f04 a10161 a104f09f9982 a10162 5401");
    assert_true(from_java(OW_MAP_MESSAGE, "00000002 000162 0500000001 000161 0d00000006eda0bdedb982"));
    assert_span_equal(digest_of(&trip.jms), digest_of(&trip.outbound));
    assert_true(from_java(OW_MAP_MESSAGE, "00000002 000162 0500000002 000161 0d00000006eda0bdedb982"));
    assert_false(jg_span_equal(digest_of(&trip.jms), digest_of(&trip.outbound)));
}

TEST(a_dead_letter_keeps_all_but_what_steers_it) {
    proton_write(&trip.sent, "DL[oBI]", 0x70UL, false, 7, 1000U);
    proton_write(&trip.sent, "DL{slsS}", 0x72UL, "x-opt-delivery-time", 5L, "x-a", "b");
    proton_write(&trip.sent, "DL[SZSnnnnntt]", 0x73UL, "id", (size_t)3, "bob", "q", 9L, 8L);
    proton_write(&trip.sent, "DL{SSSS}", 0x74UL, "_AMQ_DUPL_ID", "d", "dlqDeliveryFailureCause", "old");
    write_unhexed(&trip.sent, "005377 a102c328 005378 c10100");
    jg_amqp_write_dead_letter(&trip.returned, jg_buffer_span(&trip.sent), JG_LITERAL("why\xc3"), JG_LITERAL("DLQ"));
    proton_describe_message(&trip.text, jg_buffer_span(&trip.returned), true);
    assert_string_equal(
        jg_buffer_text(&trip.text),
        "header [bool:1 ubyte:7]; message-annotations {'x-a'=\"b\" 'x-opt-original-to'=\"q\"}; "
        "properties [\"id\" null \"DLQ\" null null null null null null time:8]; application-properties "
        "{\"dlqDeliveryFailureCause\"=\"why?\" \"original_AMQ_DUPL_ID\"=\"d\"}; amqp-value \"\xc3(\"; footer {}");
    jg_buffer_clear(&trip.returned);
    jg_amqp_write_dead_letter(&trip.returned, unhexed("0102"), JG_LITERAL("why"), JG_LITERAL("DLQ"));
    proton_describe_message(&trip.other_text, jg_buffer_span(&trip.returned), true);
    assert_contains(jg_buffer_text(&trip.other_text), "=\"why\"}; data bin:0102");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOURNEY(a_single_value_is_what_javas_object_stream_writes),
        JOURNEY(each_jms_class_becomes_its_section),
        JOURNEY(the_annotation_or_else_the_body_decides_the_class),
        JOURNEY(text_is_written_in_the_form_that_its_reader_expects),
        JOURNEY(text_can_be_sent_as_data),
        JOURNEY(compressed_bodies_are_inflated_up_to_the_limit),
        JOURNEY(malformed_bodies_are_refused_without_being_quoted),
        JOURNEY(the_digest_is_of_the_content_alone),
        JOURNEY(a_dead_letter_keeps_all_but_what_steers_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
