#include <proton/message.h>
#include <stdlib.h>

#include "oracle.h"
#include "random_amqp.h"
#include "testing.h"

static struct jg_buffer bytes, ours, theirs;

static void start_again(void) {
    jg_buffer_clear(&bytes);
    jg_buffer_clear(&ours);
    jg_buffer_clear(&theirs);
}

TEST(values_read_as_proton_reads_them) {
    for (uint64_t round = 0, seed = 1; round < 10000; round++) {
        start_again();
        random_amqp_value(&seed, &bytes, 4);
        assert_int_equal(our_describe(&ours, jg_buffer_span(&bytes)), bytes.size);
        assert_int_equal(proton_describe(&theirs, jg_buffer_span(&bytes)), bytes.size);
        assert_string_equal(jg_buffer_text(&ours), jg_buffer_text(&theirs));
    }
}

TEST(proton_reads_the_scalars_that_we_write) {
    for (uint64_t round = 0, seed = 2; round < 10000; round++) {
        start_again();
        random_amqp_value(&seed, &bytes, 0);
        struct jg_reader reader = jg_reader_of(jg_buffer_span(&bytes));
        struct amqp_value value;
        struct jg_buffer written = {0};
        assert_true(amqp_read(&reader, &value) && amqp_valid(&value));
        if (value.descriptor.at) continue;
        if (value.type <= AMQP_TIMESTAMP)
            amqp_write_scalar(&written, value.type, value.natural);
        else
            amqp_write_bytes(&written, value.type, value.bytes);
        assert_int_equal(proton_describe(&ours, jg_buffer_span(&written)), written.size);
        (void)proton_describe(&theirs, jg_buffer_span(&bytes));
        assert_string_equal(jg_buffer_text(&ours), jg_buffer_text(&theirs));
        jg_buffer_deinit(&written);
    }
}

TEST(every_truncation_is_refused) {
    for (uint64_t round = 0, seed = 3; round < 1000; round++) {
        start_again();
        random_amqp_value(&seed, &bytes, 3);
        for (size_t size = 0; size < bytes.size; size++) {
            struct jg_reader reader = jg_reader_of(jg_span_of(bytes.at, size));
            struct amqp_value value;
            assert_false(amqp_read(&reader, &value));
        }
    }
}

TEST(malformed_insides_are_found) {
    static const char *const malformed[] = {"c0 03 01 40 40", "c0 02 01 a1",    "c0 04 01 a1 01 ff", "73 00110000",
                                            "e0 03 05 50 01", "00 a1 01 ff 40", "e0 02 01 57"};
    for (size_t i = 0; i < JG_COUNT(malformed); i++) {
        start_again();
        write_unhexed(&bytes, malformed[i]);
        struct jg_reader reader = jg_reader_of(jg_buffer_span(&bytes));
        struct amqp_value value;
        assert_true(amqp_read(&reader, &value));
        assert_false(amqp_valid(&value));
    }
}

TEST(a_long_chain_of_descriptors_needs_no_stack) {
    start_again();
    memset(jg_buffer_extend(&bytes, 1000000), 0x00, 1000000);
    memset(jg_buffer_extend(&bytes, 1000001), 0x40, 1000001);
    struct jg_reader reader = jg_reader_of(jg_buffer_span(&bytes));
    struct amqp_value value;
    assert_true(amqp_read(&reader, &value));
    assert_false(amqp_valid(&value));
}

TEST(a_proton_message_splits_into_its_sections) {
    pn_message_t *message = pn_message();
    char encoded[256];
    size_t size = sizeof encoded;
    pn_message_set_subject(message, "s");
    pn_data_fill(pn_message_properties(message), "{SI}", "n", 7U);
    pn_data_fill(pn_message_body(message), "DL[]", (uint64_t)0x31);
    assert_int_equal(pn_message_encode(message, encoded, &size), 0);
    pn_message_free(message);
    struct amqp_sections sections;
    struct amqp_value fields[AMQP_PROPERTIES_FIELDS], found;
    struct jg_cause cause;
    assert_true(amqp_split(jg_span_of(encoded, size), &sections, &cause));
    assert_true(amqp_read_fields(&sections.properties, fields, JG_COUNT(fields)));
    assert_span_equal(fields[AMQP_SUBJECT].bytes, JG_LITERAL("s"));
    assert_true(amqp_map_find(&sections.application_properties, JG_LITERAL("n"), &found) && found.natural == 7);
    assert_false(amqp_map_find(&sections.application_properties, JG_LITERAL("m"), &found));
    assert_true(sections.body_kind == AMQP_VALUE && amqp_described_as(&sections.body, 0x31, "amqp:declare:list"));
}

TEST(sections_are_known_by_symbol_and_counted) {
    struct amqp_sections sections;
    struct jg_cause cause;
    start_again();
    proton_write(&bytes, "DsZ", "amqp:data:binary", (size_t)1, "a");
    write_unhexed(&bytes, "005375 a001 62");
    assert_true(amqp_split(jg_buffer_span(&bytes), &sections, &cause));
    assert_int_equal(sections.body_count, 2);
    write_unhexed(&bytes, "005377 40");
    assert_false(amqp_split(jg_buffer_span(&bytes), &sections, &cause));
    assert_string_equal(cause.text, "the AMQP message has one amqp-value section too many");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_read_as_proton_reads_them),
        cmocka_unit_test(proton_reads_the_scalars_that_we_write),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(malformed_insides_are_found),
        cmocka_unit_test(a_long_chain_of_descriptors_needs_no_stack),
        cmocka_unit_test(a_proton_message_splits_into_its_sections),
        cmocka_unit_test(sections_are_known_by_symbol_and_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
