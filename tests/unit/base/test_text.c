#include "../amqp/random_amqp.h"
#include "jmsgate/text.h"
#include "testing.h"

/* One character at a time, straight from the definition. */
static enum jg_text_form plain_form(struct jg_span text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    enum jg_text_form form = JG_TEXT_PORTABLE;
    for (size_t i = 0, size; i < text.size; i += size) {
        uint8_t lead = text.at[i];
        size = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf8 ? 4 : 0;
        if (size == 0 || size > text.size - i) return JG_TEXT_OTHER;
        uint32_t point = size == 1 ? lead : lead & (0x7fU >> size);
        for (size_t j = 1; j < size; j++) {
            if (text.at[i + j] >> 6 != 2) return JG_TEXT_OTHER;
            point = point << 6 | (text.at[i + j] & 0x3f);
        }
        if (point < least[size] || point > 0x10ffff || point >> 11 == 0x1b) return JG_TEXT_OTHER;
        if (point == 0 || size == 4) form = JG_TEXT_STANDARD;
    }
    return form;
}

TEST(the_vector_scan_agrees_with_the_definition) {
    static const uint8_t edges[] = {0,    0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0,
                                    0xc1, 0xc2, 0xe0, 0xed, 0xf0, 0xf4, 0xf5, 0xff};
    struct jg_buffer text = {0};
    for (uint64_t round = 0, seed = 1; round < 100000; round++) {
        jg_buffer_clear(&text);
        random_text(&seed, &text, random_below(&seed, round % 2 ? 20 : 150));
        size_t place = random_below(&seed, text.size + 1);
        for (size_t changes = random_below(&seed, 5); changes-- && place < text.size; place++)
            text.at[place] = edges[random_below(&seed, sizeof edges)];
        struct jg_span exact = jg_span_copy(jg_buffer_span(&text));
        assert_int_equal(jg_text_form(exact), plain_form(exact));
        jg_span_free(exact);
    }
    jg_buffer_deinit(&text);
}

TEST(text_comes_back_from_the_modified_form) {
    struct jg_buffer text = {0};
    struct jg_arena arena = {0};
    for (uint64_t round = 0, seed = 2; round < 10000; round++) {
        struct jg_span java, back;
        jg_buffer_clear(&text);
        jg_arena_reset(&arena);
        random_text(&seed, &text, random_below(&seed, 100));
        assert_true(jg_utf8_to_java(jg_buffer_span(&text), &arena, &java));
        for (size_t i = 0; i < java.size; i++) assert_in_range(java.at[i], 1, 0xef);
        assert_true(jg_utf8_from_java(java, &arena, &back));
        assert_span_equal(back, jg_buffer_span(&text));
    }
    jg_buffer_deinit(&text);
    jg_arena_deinit(&arena);
}

TEST(javas_forms_are_understood) {
    struct jg_arena arena = {0};
    struct jg_span out;
    assert_true(jg_utf8_to_java(JG_LITERAL("\0\U0001F642"), &arena, &out));
    assert_span_equal(out, JG_LITERAL("\xc0\x80\xed\xa0\xbd\xed\xb9\x82"));
    assert_true(jg_utf8_from_java(JG_LITERAL("\xed\xb9\x82\xed\xa0\xbd!\U0001F642"), &arena, &out));
    assert_span_equal(out, JG_LITERAL("\uFFFD\uFFFD!\U0001F642"));
    assert_false(jg_utf8_from_java(JG_LITERAL("\xc3\x28"), &arena, &out));
    assert_true(jg_utf8_from_java(JG_ABSENT, &arena, &out) && !out.at);
    jg_arena_deinit(&arena);
}

TEST(percent_encoding_goes_both_ways) {
    struct jg_buffer text = {0};
    jg_percent_encode(&text, JG_LITERAL("a/b c\0*\u00e4"), "*");
    assert_string_equal(jg_buffer_text(&text), "a%2Fb%20c%00*%C3%A4");
    jg_buffer_clear(&text);
    jg_percent_decode(&text, JG_LITERAL("%2fa%zz%41%4"));
    assert_string_equal(jg_buffer_text(&text), "/a%zzA%4");
    jg_buffer_deinit(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_vector_scan_agrees_with_the_definition),
        cmocka_unit_test(text_comes_back_from_the_modified_form),
        cmocka_unit_test(javas_forms_are_understood),
        cmocka_unit_test(percent_encoding_goes_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
