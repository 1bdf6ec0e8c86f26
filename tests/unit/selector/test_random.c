/* Seeded selectors against the brokers' recorded answers, and against the filters that are written for them.
 * With a count as its argument, this prints that many for BrokerAnswers.java instead. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "jmsgate/selector.h"
#include "testing.h"

enum { MESSAGES = 64 };

#define PICK(seed, words) (words)[random_below(seed, JG_COUNT(words))]

static struct jg_value value_at(size_t index) {
    const struct jg_value values[] = {
        {.type = JG_NULL},
        {JG_BYTE, .integer = 2},
        {JG_SHORT, .integer = 2},
        {JG_INT, .integer = 2},
        {JG_LONG, .integer = 2},
        {JG_FLOAT, .real = 2},
        {JG_DOUBLE, .real = 2},
        {JG_INT, .integer = -7},
        {JG_INT, .integer = INT32_MAX},
        {JG_FLOAT, .real = 0.1F},
        {JG_DOUBLE, .real = NAN},
        {JG_BOOLEAN, .boolean = true},
        {JG_BOOLEAN, .boolean = false},
        jg_string_value(JG_LITERAL("ab")),
        jg_string_value(JG_LITERAL("a'%🙂")),
        jg_string_value(JG_LITERAL("2")),
    };
    return values[index % JG_COUNT(values)];
}

static struct jg_selector *parse(struct jg_span text) {
    struct jg_cause cause;
    struct jg_selector *selector = jg_selector_new(text, &cause);
    if (!selector) fail_msg("%.*s: %s", (int)text.size, (const char *)text.at, cause.text);
    return selector;
}

static uint64_t answers(struct jg_span text) {
    struct jg_selector *selector = parse(text);
    uint64_t bits = 0;
    for (size_t k = 0; k < MESSAGES; k++) {
        struct jg_property properties[] = {
            {JG_LITERAL("a"), value_at(k)},
            {JG_LITERAL("b"), value_at(k * 5 + k / 16 * 3)},
            {JG_LITERAL("c"), value_at(k * 7 + k / 16 + 2)},
        };
        struct jg_message message = {.properties = properties, .property_count = JG_COUNT(properties)};
        bits |= (uint64_t)jg_selector_matches(selector, &message) << k;
    }
    jg_selector_free(selector);
    return bits;
}

static void put(struct jg_buffer *out, const char *text) { jg_write_span(out, jg_span_text(text)); }

static const char *const names[] = {"a", "b", "c"};

static void make_number(uint64_t *seed, struct jg_buffer *out, int depth) {
    static const char *const numbers[] = {"0",   "1",    "2",  "2L",         "02",    "0x2",  "2.",
                                          "0.1", ".2e1", "-7", "2147483648", "1e400", "-0.0", "-9223372036854775808"};
    static const char *const operators[] = {" + ", " - ", " * ", " / ", " % "};
    size_t choice = random_below(seed, depth ? 9 : 6);
    if (choice < 6) {
        put(out, choice < 4 ? PICK(seed, names) : PICK(seed, numbers));
        return;
    }
    put(out, choice == 6 ? "-(" : choice == 7 ? "(" : "");
    make_number(seed, out, depth - 1);
    put(out, PICK(seed, operators));
    make_number(seed, out, depth - 1);
    put(out, choice < 8 ? ")" : "");
}

static void make_predicate(uint64_t *seed, struct jg_buffer *out) {
    static const char *const comparisons[] = {" = ", " <> ", " < ", " <= ", " > ", " >= "};
    static const char *const tests[] = {
        "",
        " IS NULL",
        " is not null",
        " = TRUE",
        " <> FALSE",
        " = 'ab'",
        " <> '2'",
        " IN ('2', 'ab')",
        " NOT IN ('a''%🙂', '')",
        " LIKE 'a_'",
        " LIKE '%_%_'",
        " NOT LIKE '%b'",
        " LIKE 'a___'",
        " LIKE '_''#%%' ESCAPE '#'",
        " + 'x' = 'abx'",
        " + b LIKE '%2.0'",
    };
    size_t choice = random_below(seed, 7);
    if (choice < 3) {
        jg_buffer_printf(out, "%s", PICK(seed, names));
        put(out, PICK(seed, tests));
        return;
    }
    make_number(seed, out, 1);
    put(out, choice < 6 ? PICK(seed, comparisons) : random_below(seed, 2) ? " BETWEEN " : " NOT BETWEEN ");
    make_number(seed, out, (int)random_below(seed, 3));
    if (choice < 6) return;
    put(out, " AND ");
    make_number(seed, out, 0);
}

static void make_condition(uint64_t *seed, struct jg_buffer *out, int depth) {
    static const char *const brackets[][2] = {{"", ""},           {"", ""},           {"(", ")"},
                                              {"(", ")"},         {"NOT (", ")"},     {"NOT (", ")"},
                                              {"NOT NOT (", ")"}, {"(", ") = FALSE"}, {"NOT (", ") IS NULL"}};
    const char *const *bracket = PICK(seed, brackets);
    put(out, bracket[0]);
    if (!depth) make_predicate(seed, out);
    for (size_t i = 0, terms = depth ? 1 + random_below(seed, 3) : 0; i < terms; i++) {
        if (i) put(out, random_below(seed, 2) ? " AND " : " or ");
        make_condition(seed, out, (int)random_below(seed, (size_t)depth));
    }
    put(out, bracket[1]);
}

/* The context names the identifiers that the broker cannot see. */
static bool write_unless_hidden(void *hidden, struct jg_span identifier, struct jg_buffer *out) {
    jg_write_span(out, identifier);
    return !strchr(hidden, identifier.at[0]);
}

static bool write_filter(struct jg_span text, const char *hidden, struct jg_buffer *filter) {
    struct jg_selector *selector = parse(text);
    jg_buffer_clear(filter);
    bool exact = jg_selector_write_filter(selector, write_unless_hidden, (void *)hidden, filter);
    jg_selector_free(selector);
    return exact;
}

TEST(filters_pass_all_that_their_selectors_match) {
    static const char *const hidings[] = {"", "a", "b", "ac"};
    struct jg_buffer text = {0}, filter = {0};
    uint64_t seed = 1;
    size_t narrowing = 0;
    for (size_t round = 0; round < 6000; round++) {
        jg_buffer_clear(&text);
        make_condition(&seed, &text, 3);
        const char *hidden = hidings[round % JG_COUNT(hidings)];
        bool exact = write_filter(jg_buffer_span(&text), hidden, &filter);
        uint64_t matched = answers(jg_buffer_span(&text)), passed = answers(jg_buffer_span(&filter));
        if (exact ? passed != matched : (matched & ~passed) || !*hidden)
            fail_msg("without '%s', %s became %s", hidden, jg_buffer_text(&text), jg_buffer_text(&filter));
        narrowing += !exact && passed != UINT64_MAX;
    }
    assert_true(narrowing > 300); /* an empty filter would pass the test above */
    jg_buffer_deinit(&text);
    jg_buffer_deinit(&filter);
}

TEST(answers_are_those_of_activemq_and_artemis) {
    FILE *file = fopen(SOURCE_ROOT "/tests/unit/selector/broker_answers.txt", "re");
    assert_non_null(file);
    struct jg_buffer filter = {0};
    size_t count = 0;
    for (char line[8192]; fgets(line, sizeof line, file); count++) {
        char *rest = NULL;
        uint64_t activemq = strtoull(line, &rest, 16), artemis = strtoull(rest, &rest, 16);
        rest++;
        struct jg_span text = jg_span_text(strsep(&rest, "\t")), accepted = jg_span_text(strsep(&rest, "\n"));
        /* They differ where ActiveMQ throws for a double on the left of a float. */
        uint64_t wrong = (answers(text) ^ activemq) & ~(activemq ^ artemis);
        if (wrong) fail_msg("%s, on message %d", (const char *)text.at, __builtin_ctzll(wrong));
        assert_true(write_filter(text, "", &filter));
        assert_span_equal(jg_buffer_span(&filter), accepted);
    }
    assert_true(count >= 300);
    jg_buffer_deinit(&filter);
    assert_int_equal(fclose(file), 0);
}

static bool like_by_definition(const char *pattern, const char *text) {
    size_t first = *text == '\xc3' ? 2 : 1;
    if (*pattern == '%')
        return like_by_definition(pattern + 1, text) || (*text && like_by_definition(pattern, text + first));
    if (!*pattern || !*text) return !*pattern && !*text;
    if (*pattern == '_') return like_by_definition(pattern + 1, text + first);
    return *pattern == *text && like_by_definition(pattern + 1, text + 1);
}

TEST(like_agrees_with_its_definition) {
    static const char *const pieces[] = {"a", "b", "é", "_", "%"};
    uint64_t seed = 2;
    for (size_t round = 0; round < 20000; round++) {
        struct jg_buffer pattern = {0}, value = {0}, text = {0};
        for (size_t i = random_below(&seed, 7); i--;) put(&pattern, PICK(&seed, pieces));
        for (size_t i = random_below(&seed, 7); i--;) put(&value, pieces[random_below(&seed, 3)]);
        jg_buffer_printf(&text, "'%s' LIKE '%s'", jg_buffer_text(&value), jg_buffer_text(&pattern));
        struct jg_selector *selector = parse(jg_buffer_span(&text));
        if (jg_selector_matches(selector, &(struct jg_message){0}) !=
            like_by_definition(jg_buffer_text(&pattern), jg_buffer_text(&value)))
            fail_msg("%s", jg_buffer_text(&text));
        jg_selector_free(selector);
        jg_buffer_deinit(&pattern);
        jg_buffer_deinit(&value);
        jg_buffer_deinit(&text);
    }
}

TEST(damaged_selectors_are_refused_or_written_faithfully) {
    struct jg_buffer text = {0}, filter = {0};
    uint64_t seed = 3;
    for (size_t round = 0; round < 6000; round++) {
        jg_buffer_clear(&text);
        make_condition(&seed, &text, 2);
        text.at[random_below(&seed, text.size)] = (uint8_t)PICK(&seed, "'() -/*.eE0x,\xff");
        if (round % 2) jg_buffer_truncate(&text, random_below(&seed, text.size));
        struct jg_cause cause;
        struct jg_selector *selector = jg_selector_new(jg_buffer_span(&text), &cause);
        if (!selector) {
            assert_int_equal(cause.fault, JG_FAULT_SELECTOR);
            continue;
        }
        jg_selector_free(selector);
        assert_true(write_filter(jg_buffer_span(&text), "", &filter));
        assert_int_equal(answers(jg_buffer_span(&text)), answers(jg_buffer_span(&filter)));
    }
    jg_buffer_deinit(&text);
    jg_buffer_deinit(&filter);
}

static int print_selectors(unsigned long count) {
    struct jg_buffer text = {0}, filter = {0};
    for (uint64_t seed = 4; count--; jg_buffer_clear(&text)) {
        make_condition(&seed, &text, (int)(count % 3));
        write_filter(jg_buffer_span(&text), "", &filter);
        printf("%s\t%s\n", jg_buffer_text(&text), jg_buffer_text(&filter));
    }
    jg_buffer_deinit(&text);
    jg_buffer_deinit(&filter);
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1) return print_selectors(strtoul(argv[1], NULL, 10));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_pass_all_that_their_selectors_match),
        cmocka_unit_test(answers_are_those_of_activemq_and_artemis),
        cmocka_unit_test(like_agrees_with_its_definition),
        cmocka_unit_test(damaged_selectors_are_refused_or_written_faithfully),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
