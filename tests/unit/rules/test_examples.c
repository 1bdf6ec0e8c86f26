/* Rules through the real translation: the examples beside this file, in the presets and in the manual. */
#include <glob.h>
#include <stdlib.h>

#include "jmsgate/message_body.h"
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

static json_t *random_json(uint64_t *seed, int depth) {
    static const char *const texts[] = {"", "plain", "\"\\/\b\f\n\r\t\x01\x7f", "é€🙂"};
    size_t choice = depth == 3 ? 6 : random_below(seed, depth ? 7 : 5);
    if (choice == 0) return random_below(seed, 2) ? json_null() : json_boolean(random_below(seed, 2));
    if (choice == 1) return json_integer((int64_t)random_next(seed) >> random_below(seed, 64));
    if (choice == 2) return json_real((double)(int32_t)random_next(seed) / (double)(1 + random_below(seed, 5)));
    if (choice <= 4) return json_string(texts[random_below(seed, JG_COUNT(texts))]);
    json_t *container = choice == 5 ? json_array() : json_object();
    for (size_t i = random_below(seed, JG_COUNT(texts) + 1); i--;) {
        json_t *item = random_json(seed, depth - 1);
        assert_int_equal(
            choice == 5 ? json_array_append_new(container, item) : json_object_set_new(container, texts[i], item), 0);
    }
    return container;
}

static bool receive_json(const struct jg_plan *plan, struct jg_message *message, struct jg_span json,
                         struct jg_cause *cause) {
    jg_message_reset(message);
    jg_message_set_body(message, JG_BYTES_MESSAGE, json);
    struct jg_value type = {JG_STRING, .bytes = JG_LITERAL("application/json")};
    return jg_message_set_property(message, JG_LITERAL(JG_HINT_CONTENT_TYPE), type) &&
           jg_plan_apply(plan, JG_TO_JMS, 0, message, cause);
}

TEST(json_survives_being_a_map) {
    struct jg_plan *plan = plan_of(file_with("{`body`: {`map`: `json`}}"), "q");
    struct jg_message message = {0};
    struct jg_cause cause;
    for (uint64_t seed = 1, round = 0; round < 1000; round++) {
        json_t *sent = random_json(&seed, 3);
        char *text = json_dumps(sent, round % 2 ? JSON_ENSURE_ASCII : JSON_INDENT(1));
        assert_true(receive_json(plan, &message, jg_span_text(text), &cause));
        assert_true(message.class == JG_MAP_MESSAGE && message.property_count == 0);
        assert_true(jg_plan_apply(plan, JG_TO_AMQP, 0, &message, &cause));
        json_t *returned = json_loadb((const char *)message.body.at, message.body.size, 0, NULL);
        if (!json_equal(sent, returned)) fail_msg("%s", text);
        json_decref(sent);
        json_decref(returned);
        free(text);
    }
    jg_message_deinit(&message);
    jg_plan_free(plan);
}

TEST(json_past_the_limits_is_left_or_refused) {
    struct jg_plan *plan = plan_of(file_with("{`body`: {`map`: `json`}}"), "q");
    struct jg_message message = {0};
    struct jg_buffer json = {0};
    struct jg_cause cause;
    for (size_t levels = 30; levels < 34; levels++, jg_buffer_clear(&json)) {
        for (size_t i = 0; i < 2 * levels; i++)
            jg_buffer_printf(&json, "%s", i < levels ? "{\"k\":" : i == levels ? "1}" : "}");
        assert_true(receive_json(plan, &message, jg_buffer_span(&json), &cause));
        assert_int_equal(message.class, levels < 32 ? JG_MAP_MESSAGE : JG_BYTES_MESSAGE);
        assert_true(jg_plan_apply(plan, JG_TO_AMQP, 0, &message, &cause));
        assert_span_equal(message.body, jg_buffer_span(&json));
    }
    jg_buffer_printf(&json, "{%*s}", 4 << 20, "");
    assert_false(receive_json(plan, &message, jg_buffer_span(&json), &cause));
    assert_int_equal(cause.fault, JG_FAULT_TOO_LARGE);
    jg_buffer_deinit(&json);
    jg_message_deinit(&message);
    jg_plan_free(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_examples_of_presets_and_tests_hold),
        cmocka_unit_test(the_examples_of_the_manual_hold),
        cmocka_unit_test(a_wrong_example_fails),
        cmocka_unit_test(json_survives_being_a_map),
        cmocka_unit_test(json_past_the_limits_is_left_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
