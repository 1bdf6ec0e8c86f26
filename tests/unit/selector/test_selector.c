#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "jmsgate/selector.h"
#include "testing.h"

static struct jg_selector *parse(struct jg_span text) {
    struct jg_cause cause;
    struct jg_selector *selector = jg_selector_new(text, &cause);
    if (!selector) fail_msg("%.*s: %s", JG_SHOW(text), cause.text);
    return selector;
}

static bool matches(const char *text) {
    struct jg_property properties[] = {
        {JG_LITERAL("color"), jg_string_value(JG_LITERAL("blue"))},
        {JG_LITERAL("weight"), {JG_INT, .integer = 2500}},
        {JG_LITERAL("price"), {JG_FLOAT, .real = 0.1F}},
        {JG_LITERAL("rush"), {JG_BOOLEAN, .boolean = true}},
        {JG_LITERAL("trace-id"), jg_string_value(JG_LITERAL("it's 100%"))},
        {JG_LITERAL("größe"), jg_string_value(JG_LITERAL("🙂"))},
        {JG_LITERAL("blob"), {JG_BINARY, .bytes = JG_LITERAL("blue")}},
    };
    struct jg_message message = {
        .id = JG_LITERAL("ID:host-a-1:1"),
        .correlation_id = JG_LITERAL("r1"),
        .type = JG_LITERAL("car"),
        .group_id = JG_LITERAL("g"),
        .user_id = JG_LITERAL("app"),
        .destination = {JG_QUEUE, JG_LITERAL("orders")},
        .timestamp = 1700000000000,
        .group_sequence = 3,
        .redeliveries = 2,
        .priority = 7,
        .persistent = true,
        .properties = properties,
        .property_count = JG_COUNT(properties),
    };
    struct jg_selector *selector = parse(jg_span_text(text));
    bool matched = jg_selector_matches(selector, &message);
    jg_selector_free(selector);
    return matched;
}

TEST(true_selectors_match) {
    static const char *const selectors[] = {
        " ",
        "JMSType = 'car' AND color = 'blue' and weight >= 2500",
        "JMSMessageID LIKE '%host-a%' AND JMSCorrelationID = 'r1' AND JMSPriority > 4 AND JMSTimestamp > 16e11",
        "JMSDeliveryMode = 'PERSISTENT' AND JMSRedelivered AND JMSXDeliveryCount = 3 AND JMSExpiration = 0",
        "JMSXGroupID = 'g' AND JMSXGroupSeq = 3 AND JMSXUserID = 'app'",
        "JMSDestination = 'queue://orders' AND JMSReplyTo IS NULL",
        "weight = 0x9C4 AND weight = 04704 AND weight = 2500L AND weight = 25E2 AND weight = 2500. AND weight = 2500d",
        "price = 0.1f AND price <> 0.1",
        "1 + 2 * 3 = 7 AND 7 - 2 - 1 = 4 AND -weight = -2500 AND +weight = 2500 AND weight --1 = 2501",
        "5 / 2 = 2.5 AND 5 % 2 = 1 AND 2147483647 + 1 < 0 AND weight > -9223372036854775808",
        "\"trace-id\" = 'it''s 100%' AND \"trace-id\" LIKE '%0\\%' ESCAPE '\\' AND größe LIKE '_'",
        "\"trace-id\" LIKE '%0é%' ESCAPE 'é' AND 'a\\b' LIKE 'a\\b' ESCAPE '\\'",
        "color IN ('red', 'blue', 'green') AND color NOT IN ('Blue') AND weight NOT BETWEEN 1 AND 2499",
        "missing = 1 OR rush",
        "NOT (missing = 1 AND FALSE)",
        "(missing = 1) IS NULL AND (missing + 1) IS NULL AND NOT missing IS NULL",
        "color <> 1 AND blob <> 'blue' AND blob IS NOT NULL",
        "NOT weight > 3000 AND NOT color IN ('red')",
        "rush /* a comment */ AND -- another\n TRUE",
    };
    for (size_t i = 0; i < JG_COUNT(selectors); i++)
        if (!matches(selectors[i])) fail_msg("%s", selectors[i]);
}

TEST(false_and_unknown_selectors_do_not_match) {
    static const char *const selectors[] = {
        "missing = 1",           "missing <> 1",        "NOT (missing > 1)",      "missing NOT IN ('a')",
        "missing NOT LIKE 'a'",  "NOT missing",         "NOT (missing OR FALSE)", "Color = 'blue'",
        "weight = '2500'",       "weight NOT IN ('a')", "color LIKE 'blu'",       "größe LIKE '__'",
        "color * 2 = 1 OR rush", "NOT color = 'red'",   "blob > 1 OR rush",
    };
    for (size_t i = 0; i < JG_COUNT(selectors); i++)
        if (matches(selectors[i])) fail_msg("%s", selectors[i]);
}

static void assert_refused(const char *text, const char *words) {
    struct jg_cause cause;
    assert_null(jg_selector_new(jg_span_text(text), &cause));
    assert_int_equal(cause.fault, JG_FAULT_SELECTOR);
    if (!strstr(cause.text, words)) fail_msg("%.60s: %s", text, cause.text);
}

TEST(mistakes_are_named_with_their_place) {
    assert_refused("größe != 1", "at character 7, near \"!= 1\": write <>");
    assert_refused("a = 1 AND", "at its end: expected a name");
    assert_refused("a = 'x", "never closed");
    assert_refused("(a = 1", "closing bracket");
    assert_refused("a = 1 b", "expected an operator");
    assert_refused("a = NULL", "IS NULL");
    assert_refused("a < 'b'", "only numbers");
    assert_refused("a + 1", "a condition");
    assert_refused("a IN (1)", "a string in single quotes");
    assert_refused("a LIKE 'x' ESCAPE ''", "one character");
    assert_refused("a = 9223372036854775808", "does not fit");
    assert_refused("a = 09", "octal");
    assert_refused("XPATH '//a'", "XPATH");
    assert_refused("REGEX('a.*', a)", "REGEX");
    assert_refused("convert_string_expressions:a = 1", "not supported");
    assert_refused("a = '\xff'", "UTF-8");
}

static const char *repeated(struct jg_buffer *out, const char *head, const char *piece, size_t count,
                            const char *tail) {
    jg_buffer_clear(out);
    jg_write_span(out, jg_span_text(head));
    while (count--) jg_write_span(out, jg_span_text(piece));
    jg_write_span(out, jg_span_text(tail));
    return jg_buffer_text(out);
}

TEST(length_and_depth_are_bounded) {
    struct jg_buffer text = {0};
    assert_true(matches(repeated(&text, "", "color = 'other' OR ", 5000, "rush")));
    assert_true(matches(repeated(&text, "color IN (", "'other', ", 5000, "'blue')")));
    assert_refused(repeated(&text, "", "color = 'other' OR ", 8000, "rush"), "128 KiB");
    assert_refused(repeated(&text, "", "(", 60000, ""), "200 levels");
    assert_refused(repeated(&text, "", "NOT ", 30000, "a"), "200 levels");
    assert_refused(repeated(&text, "", "1 + ", 30000, "1 = a"), "200 levels");
    assert_refused(repeated(&text, "a LIKE '%", "_", 257, "%'"), "256 bytes");
    /* Backtracking would not end within the test's time limit. */
    assert_false(matches(repeated(
        &text, "'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa' LIKE '", "%a", 36, "%b%'")));
    jg_buffer_deinit(&text);
}

static bool write_all_but_hidden(void *context, struct jg_span identifier, struct jg_buffer *out) {
    (void)context;
    jg_write_span(out, identifier);
    return !jg_span_is(identifier, "hidden");
}

static void assert_filter(const char *text, const char *expected, bool exact) {
    struct jg_buffer filter = {0};
    struct jg_selector *selector = parse(jg_span_text(text));
    assert_int_equal(jg_selector_write_filter(selector, write_all_but_hidden, NULL, &filter), exact);
    assert_string_equal(jg_buffer_text(&filter), expected);
    jg_selector_free(selector);
    jg_buffer_deinit(&filter);
}

TEST(filters_keep_what_the_broker_can_judge) {
    assert_filter("", "", true);
    assert_filter("a = ''') OR (''1' and b like '5\\%!%' escape '\\'",
                  "a = ''') OR (''1' AND b LIKE '5!%!!%' ESCAPE '!'", true);
    assert_filter("a = 0x10L OR b > 1.5f", "a = 16 OR b > 1.5", true);
    assert_filter("hidden = 1 AND a > -1 AND (b OR hidden)", "a > (-1)", false);
    assert_filter("a = 1 OR hidden = 1", "", false);
    assert_filter("NOT (a = 1 OR hidden = 1)", "NOT (a = 1)", false);
    assert_filter("NOT (a = 1 AND hidden = 1)", "", false);
}

static void assert_real_text(enum jg_type type, double number, const char *expected) {
    char room[JG_NUMBER_TEXT];
    assert_span_equal(jg_value_text((struct jg_value){type, .real = number}, room), jg_span_text(expected));
}

TEST(numbers_are_written_as_java_writes_them) {
    assert_real_text(JG_DOUBLE, 0.1, "0.1");
    assert_real_text(JG_FLOAT, 0.1F, "0.1");
    assert_real_text(JG_FLOAT, 1234567, "1234567.0");
    assert_real_text(JG_FLOAT, 1000000, "1000000.0");
    assert_real_text(JG_DOUBLE, -0.0, "-0.0");
    assert_real_text(JG_DOUBLE, 0.00125, "0.00125");
    assert_real_text(JG_DOUBLE, 1e7, "1.0E7");
    assert_real_text(JG_DOUBLE, 0.1 + 0.2, "0.30000000000000004");
    assert_real_text(JG_DOUBLE, -DBL_MIN, "-2.2250738585072014E-308");
    assert_real_text(JG_DOUBLE, -INFINITY, "-Infinity");
    char room[JG_NUMBER_TEXT];
    assert_span_equal(jg_value_text((struct jg_value){JG_LONG, .integer = INT64_MIN}, room),
                      JG_LITERAL("-9223372036854775808"));
    uint64_t seed = 5;
    for (int i = 0; i < 20000; i++) {
        double number = (double)(int64_t)(random_next(&seed) >> random_below(&seed, 64)) / pow(10, i % 24);
        assert_true(strtod((const char *)jg_value_text((struct jg_value){JG_DOUBLE, .real = number}, room).at, NULL) ==
                    number);
        assert_true(strtof((const char *)jg_value_text((struct jg_value){JG_FLOAT, .real = (float)number}, room).at,
                           NULL) == (float)number);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(true_selectors_match),
        cmocka_unit_test(false_and_unknown_selectors_do_not_match),
        cmocka_unit_test(mistakes_are_named_with_their_place),
        cmocka_unit_test(length_and_depth_are_bounded),
        cmocka_unit_test(filters_keep_what_the_broker_can_judge),
        cmocka_unit_test(numbers_are_written_as_java_writes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
