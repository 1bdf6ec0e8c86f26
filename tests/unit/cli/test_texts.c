/* Text on its way in from the operator, and out to the log. */
#include "testing.h"

#include <stdlib.h>

#include "../../../src/cli/options.h"
#include "jmsgate/log.h"
#include "jmsgate/text.h"

TEST(references_are_replaced_once) {
    setenv("JG_SET", "${JG_SET}!", 1);
    setenv("JG_EMPTY", "", 1);
    const char *cases[][2] = {
        {"a${JG_SET}b", "a${JG_SET}!b"},
        {"${JG_EMPTY}", ""},
        {"${JG_EMPTY:-x}${JG_UNSET:-}", "x"},
        {"$${JG_SET}", "${JG_SET}"},
        {"pa$$word$", "pa$$word$"},
        {"${JG_UNSET}", NULL},
        {"${JG_SET", NULL},
        {"${file:/}", NULL},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        struct jg_buffer out = {0};
        struct jg_cause cause;
        assert_int_equal(jg_expand(cases[i][0], "", &out, &cause), cases[i][1] != NULL);
        if (cases[i][1]) assert_string_equal(jg_buffer_text(&out), cases[i][1]);
        jg_buffer_deinit(&out);
    }
}

TEST(each_default_as_shown_reads_back_as_itself) {
    struct jg_config usual, config;
    jg_config_set_defaults(&usual);
    for (const struct jg_option *option = jg_options; option->key; option++) {
        char text[JG_OPTION_TEXT_SIZE];
        struct jg_cause cause;
        if (option->fallback || !jg_option_default(option, text)) continue;
        memset(&config, 0xff, sizeof config);
        char *owner = option->per_route ? (char *)&config.common : (char *)&config;
        assert_true(jg_option_set(option, owner, jg_option_default(option, text), &cause));
        assert_memory_equal(owner + option->offset, (char *)&usual + (owner - (char *)&config) + option->offset,
                            option->width);
    }
}

TEST(every_limit_has_an_option) {
    size_t first = offsetof(struct jg_route_config, limits), covered = 0;
    for (const struct jg_option *option = jg_options; option->key; option++)
        if (option->per_route && option->offset >= first) covered += option->width;
    assert_int_equal(covered, sizeof(struct jg_limits));
}

TEST(a_peers_text_becomes_one_line_of_utf8) {
    char line[64];
    jg_escape(JG_LITERAL("caf\xc3\xa9\n\0\x1b\xc2\x9b\xe2\x80\xa8\xff"), line, sizeof line);
    assert_string_equal(line, "caf\xc3\xa9\\x0a\\x00\\x1b\\xc2\\x9b\\xe2\\x80\\xa8\\xff");
    uint64_t seed = 7;
    for (int round = 0; round < 50000; round++) {
        uint64_t bytes[] = {random_next(&seed), random_next(&seed)};
        size_t room = 1 + random_below(&seed, sizeof line);
        size_t length = jg_escape(jg_span_of(bytes, sizeof bytes), line, room);
        assert_true(length < room && strlen(line) == length && jg_utf8_valid(jg_span_text(line)));
        assert_null(strpbrk(line, "\n\r\x1b\x7f"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(references_are_replaced_once),
        cmocka_unit_test(each_default_as_shown_reads_back_as_itself),
        cmocka_unit_test(every_limit_has_an_option),
        cmocka_unit_test(a_peers_text_becomes_one_line_of_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
