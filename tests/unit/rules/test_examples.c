/* Rules through the real translation: the examples beside this file, in the presets and in the manual. */
#include <glob.h>
#include <stdlib.h>

#include "rules_file.h"

static void assert_examples_hold(const char *path) {
    struct jg_cause cause;
    if (!jg_rules_run_examples(path, &cause)) fail_msg("%s", cause.text);
}

TEST(the_examples_of_presets_and_tests_hold) {
    glob_t found;
    assert_int_equal(glob(SOURCE_ROOT "/{mappings/presets,tests/unit/rules/examples}/*.json", GLOB_BRACE, NULL, &found),
                     0);
    assert_true(found.gl_pathc >= 6);
    for (size_t i = 0; i < found.gl_pathc; i++) assert_examples_hold(found.gl_pathv[i]);
    globfree(&found);
}

static char *read_all(FILE *file) {
    char *text = NULL;
    size_t capacity = 0;
    assert_non_null(file);
    assert_true(getdelim(&text, &capacity, 0, file) > 0);
    assert_int_equal(fclose(file), 0);
    return text;
}

/* Moves *rest past the next text between `open` and `close`, and gives that. */
static char *cut(char **rest, const char *open, const char *close) {
    char *start = strstr(*rest, open), *end = start ? strstr(start + strlen(open), close) : NULL;
    if (!end) return NULL;
    *end = 0;
    *rest = end + strlen(close);
    return start + strlen(open);
}

TEST(the_examples_of_the_manual_hold) {
    char *manual = read_all(fopen(SOURCE_ROOT "/docs/rules.md", "re")), *rest = manual;
    size_t count = 0;
    for (const char *block; (block = cut(&rest, "```json\n", "```")); count++) {
        assert_non_null(strstr(block, "\"expect\""));
        assert_examples_hold(file_of(jg_span_text(block)));
    }
    assert_true(count >= 5);

    char *arguments[] = {"explain", cut(&rest, "$ jmsgate explain '", "'\n"), NULL};
    FILE *captured = tmpfile();
    int terminal = dup(STDOUT_FILENO);
    assert_true(arguments[1] && captured && fflush(stdout) == 0 && dup2(fileno(captured), STDOUT_FILENO) >= 0);
    int status = jg_explain_main(2, arguments);
    assert_true(fflush(stdout) == 0 && dup2(terminal, STDOUT_FILENO) >= 0 && fseek(captured, 0, SEEK_SET) == 0);
    char *printed = read_all(captured);
    assert_int_equal(status, 0);
    assert_string_equal(printed, cut(&rest, "", "```"));
    free(printed);
    free(manual);
}

TEST(a_wrong_example_fails) {
    static const char text[] = "{`jms`: {`destination`: `q`, `properties`: {`n`: {`int`: 1}}, `text`: `a`}}";
    static const char *const cases[][3] = {
        {text, "{`amqp`: {`properties`: {`n`: 1}}}",
         "expect.amqp.properties.n: the example expects 1, but the rules give {\"int\": 1}"},
        {text, "{`amqp`: {`properties`: {`n`: null}}}", "expects null"},
        {text, "{`amqp`: {`value`: `b`}}", "give \"a\""},
        {text, "{`amqp`: {`data`: `a`}}", "give nothing"},
        {text, "{`amqp`: {`contenttype`: null}}", "did you mean \"content_type\"?"},
        {text, "{`jms`: {}}", "no message arrives"},
        {text, "{`refused`: ``}", "give nothing"},
        {text, "{`dedup_id`: `x`}", "give null"},
        {text, "{}", "not empty"},
        {"{`amqp`: {`to`: `q`, `value`: {`map`: {`a`: 1, `b`: 2}}}}", "{`jms`: {`map`: {`a`: 1}}}",
         "but the rules give"},
        {"{`jms`: {`text`: `a`}}", "{`amqp`: {}}", "needs a \"destination\""},
        {"{`jms`: {`destination`: `q`, `text`: `a`, `map`: {}}}", "{`amqp`: {}}", "cannot both"},
        {"{`amqp`: {`to`: `q`, `value`: {`ubyte`: 256}}}", "{`jms`: {}}", "given.amqp.value.ubyte: 256 is not between"},
        {"{`amqp`: {`to`: `q`, `value`: [1]}}", "{`jms`: {}}", "name its type"},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        struct jg_buffer file = {0};
        jg_buffer_printf(&file, "{`examples`: [{`given`: %s, `expect`: %s}]}", cases[i][0], cases[i][1]);
        assert_mistake(file_of(jg_buffer_span(&file)), cases[i][2]);
        jg_buffer_deinit(&file);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_examples_of_presets_and_tests_hold),
        cmocka_unit_test(the_examples_of_the_manual_hold),
        cmocka_unit_test(a_wrong_example_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
