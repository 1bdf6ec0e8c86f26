/* Reading rules: files, folders, mistakes, and the schema. */
#include <fcntl.h>
#include <stdlib.h>

#include "rules_file.h"

static void assert_bad_file(const char *text, const char *words) { assert_mistake(file_of(jg_span_text(text)), words); }

TEST(a_mistake_has_its_line_column_and_path) {
    const char *text = "\xef\xbb\xbf{\r\n `description`: `windw: {[`,\r\n `rules`: [{`name`: `é`}, {\r\n"
                       "  `name`: `ü`, `dedup`: {`content`: true, `windw`: `5m`}}]}\r\n";
    assert_bad_file(text, ":4:43: rules[1].dedup.windw: unknown key \"windw\"; did you mean \"window\"?");
    assert_bad_file("{`rules`: [\n{},\n]}", ":3:1: not valid JSON: unexpected token near ']'; remove the comma");
    assert_bad_file("{// why\n}", "JSON has no comments");
    assert_bad_file("{`rules`: [], `rules`: []}", "duplicate");
    assert_bad_file("\xff\xfe{", "UTF-8");
    assert_bad_file("", ":1:1: not valid JSON");
    assert_bad_file("[{}]", "has the form");
    assert_bad_file("{`presets`: [`plainjson`]}",
                    "presets[0]: unknown value \"plainjson\"; did you mean \"plain-json\"?");
    assert_mistake("/nonexistent/rules.json", "/nonexistent/rules.json: cannot be read: No such file");
}

TEST(mistakes_in_a_rule_are_named) {
    static const char *const cases[][2] = {
        {"7", "rules[0]: expected an object, not a number"},
        {"{`zzz`: 1}", "valid here: name, description, match"},
        {"{`dedup`: {`requireId`: true}}", "did you mean \"require_id\"?"},
        {"{`dedup`: {`content`: `true`}}", "expected true or false, not a string"},
        {"{`dedup`: {`window`: 300}}", "a duration with its unit"},
        {"{`dedup`: {`window`: `5 minutes`}}", "not a duration"},
        {"{`dedup`: {`window`: `0s`}}", "from 1ms"},
        {"{`dedup`: {`id_properties`: [`JMSMessageID`]}}", "a header"},
        {"{`defaults`: {`priority`: 10}}", "between 0 and 9"},
        {"{`match`: {`class`: `TextMessage`}}", "did you mean"},
        {"{`match`: {`selector`: `a ==`}}", "match.selector: invalid selector at character 3"},
        {"{`match`: {`destination`: []}}", "matches nothing"},
        {"{`match`: {`destination`: [`a`, `order*`]}}", "destination[1]: * and > stand for whole elements"},
        {"{`match`: {`destination`: `a.>.b`}}", "last element"},
        {"{`match`: {`destination`: `a.#`}}", "is >, not #"},
        {"{`match`: {`destination`: `queues://a`}}", "the prefixes are"},
        {"{`match`: {`destination`: `*.*.*.*.*.*.*.*.*.*`}}", "more than 9"},
        {"{`address`: `a`}", "exactly one"},
        {"{`match`: {`destination`: `a.*`}, `address`: `$2`}", "there is no $2"},
        {"{`match`: {`destination`: `a.*`}, `address`: `b.*`}", "write $1"},
        {"{`match`: {`destination`: `*.*`}, `address`: `$1$2`}", "between captures"},
        {"{`match`: {`destination`: `a`, `class`: `map`}, `address`: `b`}", "whole destination"},
        {"{`match`: {`direction`: `to_jms`}, `queue`: {}}", "whole destination"},
        {"{`queue`: {`arguments`: {`x-queue-type`: `quorum`}}}", "queue.type"},
        {"{`queue`: {`arguments`: {`x`: 1.5}}}", "arguments.x: expected a string"},
        {"{`queue`: {`dead_letter`: `topic://a`}}", "one queue"},
        {"{`properties`: {`rename`: {`a`: `c`, `b`: `c`}}}", "could not be undone"},
        {"{`properties`: {`rename`: {`JMSType`: `c`}}}", "header:JMSType"},
        {"{`properties`: {`rename`: [`a`]}}", "expected an object"},
        {"{`properties`: {`drop`: [`*x`]}}", "at the end"},
        {"{`properties`: {`set`: {`JMSXUserID`: `root`}}}", "cannot change JMSXUserID"},
        {"{`properties`: {`set`: {`JMSPriority`: 12}}}", "0 to 9"},
        {"{`properties`: {`set`: {`a`: {`byte`: 128}}}}", "set.a.byte: its long value does not fit"},
        {"{`properties`: {`set`: {`a`: {`binary`: `abc`}}}}", "hex digits"},
        {"{`properties`: {`retype`: {`a`: `integer`}}}", "did you mean \"int\"?"},
        {"{`move`: {`a`: `header:subject`}}", "must begin with property:"},
        {"{`move`: {`property:a`: `header:subjet`}}", "did you mean \"subject\"?"},
        {"{`move`: {`property:a`: `annotation:a`}}", "begin with x-"},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) assert_mistake(file_with(cases[i][0]), cases[i][1]);
}

TEST(a_folder_is_read_in_name_order) {
    static const char *const files[][2] = {
        {"20-b.json", "{`rules`: [{`queue`: {`dead_letter`: `b`}}]}"},
        {"10-a.json", "{`rules`: [{`queue`: {`dead_letter`: `a`, `create`: false}}]}"},
        {".#20-b.json", "a lock"},
        {"20-b.json~", "a backup"},
        {"rules.schema.json", "{`title`: ``}"},
    };
    char path[] = "/tmp/jmsgate-rules-XXXXXX";
    assert_non_null(mkdtemp(path));
    int folder = open(path, O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; i < JG_COUNT(files); i++) {
        int file = openat(folder, files[i][0], O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
        write_json(file, jg_span_text(files[i][1]));
        close(file);
    }
    struct jg_plan *plan = plan_of(path, "q");
    assert_span_equal(jg_plan_queue(plan)->dead_letter, JG_LITERAL("b"));
    assert_false(jg_plan_queue(plan)->create);
    jg_plan_free(plan);
    for (size_t i = 0; i < JG_COUNT(files); i++) unlinkat(folder, files[i][0], 0);
    close(folder);
    rmdir(path);
}

TEST(amounts_are_read_with_their_units) {
    struct jg_cause cause;
    uint64_t amount = 0;
    assert_true(jg_parse_duration("1.5h", &amount, &cause) && amount == 5400000);
    assert_true(jg_parse_duration("250 ms", &amount, &cause) && amount == 250);
    assert_true(jg_parse_size("64MiB", &amount, &cause) && amount == 64 << 20);
    assert_true(jg_parse_size("2kB", &amount, &cause) && amount == 2000);
    static const char *const bad[] = {"", "5", "-1s", "1M", "1e3s", "0x10s", "1,5h", "0.1ms", "99999999999999999999d"};
    for (size_t i = 0; i < JG_COUNT(bad); i++) assert_false(jg_parse_duration(bad[i], &amount, &cause));
}

/* Tries `value` at the place that `before` and `after` surround; the loader's complaint, or "". */
static const char *complaint(const char *before, const char *value, const char *after) {
    static struct jg_cause cause;
    struct jg_buffer text = {0};
    jg_buffer_printf(&text, "%s%s%s", before, value, after);
    bool fine = jg_rules_run_examples(file_of(jg_buffer_span(&text)), &cause);
    jg_buffer_deinit(&text);
    return fine ? "" : cause.text;
}

/* The loader lists its words when it is given one that is like none of them. */
static void assert_same_words(json_t *words, const char *said) {
    struct jg_buffer list = {0};
    const char *key = NULL;
    size_t index = 0;
    json_t *word = NULL;
    json_object_foreach (words, key, word) jg_buffer_printf(&list, "%s%s", list.size ? ", " : "", key);
    json_array_foreach (words, index, word) jg_buffer_printf(&list, "%s%s", index ? ", " : "", json_string_value(word));
    const char *listed = strstr(said, "valid here: ");
    assert_string_equal(listed ? listed + strlen("valid here: ") : said, jg_buffer_text(&list));
    jg_buffer_deinit(&list);
}

static void assert_same_types(json_t *schema, const char *before, const char *after) {
    static const char *const values[][2] = {{"boolean", "true"}, {"integer", "5"}, {"null", "null"}, {"number", "0.5"}};
    char *types = json_dumps(json_object_get(schema, "type"), JSON_ENCODE_ANY);
    for (size_t i = 0; i < JG_COUNT(values); i++)
        if ((types && strstr(types, values[i][0])) == (*complaint(before, values[i][1], after) != 0))
            fail_msg("the schema and the loader differ on %s%s%s", before, values[i][1], after);
    free(types);
}

static size_t compare_with_loader(json_t *schema, const char *before, const char *after) {
    json_t *properties = json_object_get(schema, "properties"), *words = json_object_get(schema, "enum");
    if (!words) words = json_object_get(json_array_get(json_object_get(schema, "anyOf"), 0), "enum");
    if (properties) assert_same_words(properties, complaint(before, "{`0123456789`: 1}", after));
    if (words) assert_same_words(words, complaint(before, "`0123456789`", after));
    assert_same_types(schema, before, after);
    char *example = json_dumps(json_array_get(json_object_get(schema, "examples"), 0), JSON_ENCODE_ANY);
    if (example) assert_string_equal(complaint(before, example, after), "");
    free(example);

    size_t compared = 1;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (properties, key, member) {
        char inner_before[256], inner_after[256];
        const char *match = strcmp(key, "address") == 0 ? "`match`: {`destination`: `a.>`}, " : "";
        (void)snprintf(inner_before, sizeof inner_before, "%s{%s`%s`: ", before, match, key);
        (void)snprintf(inner_after, sizeof inner_after, "}%s", after);
        compared += compare_with_loader(member, inner_before, inner_after);
    }
    return compared;
}

TEST(the_schema_and_the_loader_agree) {
    json_t *schema = json_load_file(SOURCE_ROOT "/mappings/rules.schema.json", 0, NULL);
    json_t *definitions = json_object_get(schema, "definitions"), *example = json_object_get(definitions, "example");
    assert_int_equal(compare_with_loader(schema, "", ""), 6);
    assert_true(compare_with_loader(json_object_get(definitions, "rule"), "{`rules`: [", "]}") > 40);
    compare_with_loader(json_object_get(definitions, "type"), "{`rules`: [{`properties`: {`retype`: {`a`: ", "}}}]}");
    json_t *parts = json_object_get(example, "properties");
    assert_same_words(parts, complaint("{`examples`: [", "{`0123456789`: 1}", "]}"));
    assert_same_words(
        json_object_get(json_object_get(parts, "expect"), "properties"),
        complaint("{`examples`: [{`given`: {`amqp`: {`to`: `q`}}, `expect`: ", "{`0123456789`: 1}", "}]}"));
    json_decref(schema);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistake_has_its_line_column_and_path), cmocka_unit_test(mistakes_in_a_rule_are_named),
        cmocka_unit_test(a_folder_is_read_in_name_order),         cmocka_unit_test(amounts_are_read_with_their_units),
        cmocka_unit_test(the_schema_and_the_loader_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
