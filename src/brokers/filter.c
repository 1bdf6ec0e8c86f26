/* The part of a selector that the broker can judge. The gateway always evaluates the whole selector as well. */
#include <ctype.h>
#include <stdio.h>

#include "internal.h"

/* The broker echoes the filter, and its attach must fit one of our frames. */
enum { LONGEST_FILTER = JG_AMQP_FRAME / 2 };

struct spelling {
    const struct profile *profile;
    const struct jg_plan *plan;
    bool typed_ids; /* the selector names an ID:AMQP_ form, which brokers spell in their own ways */
    bool changed;
};

static bool is_identifier(struct jg_span name) {
    static const char *const words[] = {"not", "and",  "or",    "between", "like",  "escape", "in",
                                        "is",  "true", "false", "null",    "xpath", "xquery"};
    for (size_t i = 0; i < JG_COUNT(words); i++)
        if (name.size == strlen(words[i]) && strncasecmp((const char *)name.at, words[i], name.size) == 0) return false;
    for (size_t i = 0; i < name.size; i++)
        if (!isalpha(name.at[i]) && name.at[i] != '_' && name.at[i] != '$' && !(i && isdigit(name.at[i]))) return false;
    return name.size;
}

static struct jg_span header_name(const struct spelling *spelling, struct jg_span header) {
    if (spelling->typed_ids && (jg_span_is(header, "JMSMessageID") || jg_span_is(header, "JMSCorrelationID")))
        return JG_ABSENT;
    for (const char *const *pair = spelling->profile->filter_headers; *pair; pair += 2)
        if (jg_span_is(header, pair[0])) return jg_span_text(pair[1]);
    return JG_ABSENT;
}

static bool write_identifier(void *context, struct jg_span identifier, struct jg_buffer *out) {
    struct spelling *spelling = context;
    struct jg_span name = JG_ABSENT;
    const char *hidden = spelling->profile->id_property;
    if (!jg_plan_source_name(spelling->plan, JG_TO_JMS, identifier, &name)) return false;
    if (jg_span_is(name, JG_INHERITED_ID)) return false; /* it is added on delivery */
    if (jg_span_starts(name, JG_LITERAL("JMS")))
        name = header_name(spelling, name);
    else if (hidden && (jg_span_is(name, hidden) || jg_span_starts(name, JG_LITERAL("AMQ"))))
        return false; /* Artemis has headers of its own under such names */
    bool plain = is_identifier(name);
    if (!plain && !(name.size && spelling->profile->quoted_identifiers)) return false;

    spelling->changed |= !jg_span_equal(name, identifier);
    if (!plain) jg_write_u8(out, '"');
    for (size_t i = 0; i < name.size; i++) {
        if (name.at[i] == '"') jg_write_u8(out, '"');
        jg_write_u8(out, name.at[i]);
    }
    if (!plain) jg_write_u8(out, '"');
    return true;
}

static bool mentions(struct jg_span text, const char *word) {
    return text.size && memmem(text.at, text.size, word, strlen(word));
}

void write_hex(char text[33], struct jg_key key) {
    for (size_t i = 0; i < sizeof key.bytes; i++) (void)snprintf(text + 2 * i, 3, "%02x", key.bytes[i]);
}

bool link_choose_filter(struct jg_link *link, const struct jg_want *want) {
    const struct profile *profile = link->broker->profile;
    struct spelling spelling = {profile, want->plan, mentions(want->selector_text, "AMQP_"), false};
    struct jg_buffer filter = {0};
    /* Artemis rewrites these two literals wherever they stand. A topic pattern has no one set of rules. */
    bool pushed = want->selector && profile->filter_headers && want->plan &&
                  !(profile->id == ARTEMIS && mentions(want->selector_text, "PERSISTENT'")) &&
                  !(want->destination.kind == JG_TOPIC && jg_is_pattern(want->destination.name));
    bool exact =
        pushed ? jg_selector_write_filter(want->selector, write_identifier, &spelling, &filter) : !want->selector;
    if (filter.size > LONGEST_FILTER || want->selector_text.size > LONGEST_FILTER) {
        jg_buffer_truncate(&filter, 0);
        exact = false;
    }
    link->scans = !exact;

    if (want->subscription.size) {
        /* The broker deletes a subscription whose filter has changed, so the filter must depend on nothing but what
         * the client asked for: its own text, or else a stand-in that is always true. */
        struct jg_span parts[] = {want->destination.name, want->selector_text,
                                  jg_span_text(want->no_local ? "noLocal" : "")};
        write_hex(link->fingerprint, jg_key_of(parts, JG_COUNT(parts)));
        jg_buffer_truncate(&filter, 0);
        if (exact && !spelling.changed && !want->no_local)
            jg_write_span(&filter, want->selector_text);
        else
            jg_buffer_printf(&filter, "'%s' <> ''", link->fingerprint);
    }
    if (!filter.failed) link->filter = jg_span_copy(jg_buffer_span(&filter));
    jg_buffer_deinit(&filter);
    return link->filter.at;
}
