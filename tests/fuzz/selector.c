/* A selector. The filter written for a broker must parse, and pass every message that the selector matches. */
#include "jmsgate/selector.h"
#include "target.h"

static bool write_identifier(void *hidden, struct jg_span identifier, struct jg_buffer *out) {
    if (jg_span_is(identifier, hidden)) return false;
    jg_write_u8(out, '"');
    for (size_t i = 0; i < identifier.size; i++) {
        if (identifier.at[i] == '"') jg_write_u8(out, '"');
        jg_write_u8(out, identifier.at[i]);
    }
    jg_write_u8(out, '"');
    return true;
}

static void run(struct jg_span input) {
    static struct jg_message message;
    struct jg_buffer text = {0};
    struct jg_cause cause;
    jg_selector_free(jg_selector_new_standard(input, &cause));
    struct jg_selector *selector = jg_selector_new(input, &cause);
    CHECK(selector || cause.fault == JG_FAULT_SELECTOR, "%s", cause.text);
    if (!selector) return;
    bool whole = jg_selector_write_filter(selector, write_identifier, "c", &text);
    struct jg_selector *filter = jg_selector_new(jg_buffer_span(&text), &cause);
    /* The filter's own parentheses may take a long selector past the limit on depth. */
    CHECK(filter || input.size > 60, "%s: %s", jg_buffer_text(&text), cause.text);
    for (size_t i = 0; i < 2; i++) {
        fill_sample(&message, i);
        bool matches = jg_selector_matches(selector, &message);
        bool passes = filter ? jg_selector_matches(filter, &message) : matches;
        CHECK(whole ? passes == matches : passes || !matches, "%s judges otherwise", jg_buffer_text(&text));
    }
    jg_selector_free(filter);
    jg_selector_free(selector);
    jg_buffer_deinit(&text);
}

static void seed(void) {
    static const char *const selectors[] = {
        "a = 7 AND b LIKE 'c_f%#%' ESCAPE '#' OR NOT flag",
        "c NOT BETWEEN -1.5e2 AND 0x10 * (short + 017) / 2L % 3",
        "JMSType IN ('kind', 'it''s') AND none IS NULL AND \"long\" <> -9223372036854775808",
        "JMSPriority >= 4 AND JMSDeliveryMode = 'PERSISTENT' AND (JMSXGroupID + 'x' IS NOT NULL) = TRUE",
    };
    for (size_t i = 0; i < JG_COUNT(selectors); i++) add_seed(jg_span_text(selectors[i]));
}

const struct target selector_target = {"selector", run, seed};
