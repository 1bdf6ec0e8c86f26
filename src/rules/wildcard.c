/* A consumer's wildcard becomes one address and one filter, so the rules must treat all of its destinations alike. */
#include "jmsgate/wildcard.h"

#include "rule.h"

static bool has(struct jg_span text, char wanted) { return text.size && memchr(text.at, wanted, text.size); }

/* Absent at the end of the name. */
static struct jg_span next_element(struct jg_span *name) {
    struct jg_span element;
    return jg_span_split(name, '.', &element) ? element : JG_ABSENT;
}

static bool overlap(struct jg_span one, struct jg_span other) {
    for (;;) {
        struct jg_span a = next_element(&one), b = next_element(&other);
        if (jg_span_is(a, ">") || jg_span_is(b, ">")) return true;
        if (!a.at || !b.at) return !a.at && !b.at;
        if (!jg_span_is(a, "*") && !jg_span_is(b, "*") && !jg_span_equal(a, b)) return false;
    }
}

bool jg_wildcard_covers(struct jg_span outer, struct jg_span inner) {
    for (;;) {
        struct jg_span a = next_element(&outer), b = next_element(&inner);
        if (jg_span_is(a, ">")) return true;
        if (!a.at || !b.at) return !a.at && !b.at;
        if (has(b, '>') || (!jg_span_is(a, "*") && !jg_span_equal(a, b))) return false;
    }
}

static bool wildcards_are_whole(struct jg_span name) {
    for (struct jg_span element; (element = next_element(&name)).at;) {
        if ((has(element, '*') || has(element, '>')) && element.size > 1) return false;
        if (has(element, '>') && name.at) return false;
    }
    return true;
}

/* Spells a rule's pattern or its address with the pattern's own wildcards. */
static struct jg_span spell(const struct pattern *which, const struct pattern *pattern, struct jg_buffer *out) {
    struct jg_span captures[MAX_CAPTURES];
    for (int i = 0; i < MAX_CAPTURES; i++) captures[i] = i == pattern->rest ? JG_LITERAL(">") : JG_LITERAL("*");
    jg_buffer_clear(out);
    (void)jg_pattern_fill(which, pattern, captures, out);
    return jg_buffer_span(out);
}

/* The rule that makes the wildcard miss something, or NULL. */
static const struct rule *find_conflict(const struct jg_rules *rules, struct jg_destination wildcard,
                                        struct jg_destination target, struct jg_buffer *text) {
    const struct rule *conflict = NULL;
    bool rewritten = target.kind != wildcard.kind || !jg_span_equal(target.name, wildcard.name);
    for (const struct rule *rule = rules->first; rule; rule = rule->next) {
        if (!rule->address || (rule->destinations->kind && rule->destinations->kind != wildcard.kind)) continue;
        struct jg_span pattern = spell(rule->destinations, rule->destinations, text);
        if (!overlap(pattern, wildcard.name)) continue;
        if (jg_wildcard_covers(pattern, wildcard.name)) {
            conflict = rule->address->encoded || wildcards_are_whole(target.name) ? NULL : rule;
            continue;
        }
        bool stays_within = !rewritten && jg_wildcard_covers(wildcard.name, pattern) && !rule->address->encoded &&
                            (!rule->address->kind || rule->address->kind == wildcard.kind) &&
                            jg_wildcard_covers(wildcard.name, spell(rule->address, rule->destinations, text));
        if (!stays_within) conflict = rule;
    }
    return conflict;
}

bool jg_rules_check_wildcard(const struct jg_rules *rules, struct jg_destination wildcard, struct jg_cause *cause) {
    if (!rules->rewrites) return true;
    struct jg_arena arena = {0};
    struct jg_buffer text = {0};
    struct jg_destination target;
    bool sound = jg_rules_rewrite(rules, JG_TO_AMQP, wildcard, &arena, &target) || jg_no_memory(cause);
    const struct rule *conflict = sound ? find_conflict(rules, wildcard, target, &text) : NULL;
    if (text.failed)
        sound = jg_no_memory(cause);
    else if (conflict)
        sound = jg_fail(cause, JG_FAULT_UNSUPPORTED,
                        "the wildcard %.*s would miss destinations to which a rule gives another address (%s): "
                        "list them separately, as a composite destination",
                        JG_SHOW(wildcard.name), conflict->label);
    jg_buffer_deinit(&text);
    jg_arena_deinit(&arena);
    return sound;
}

/* Whether one of the rule's patterns stands in `relation` to a wildcard. Without memory it is `in_doubt`. */
static bool has_pattern(const struct rule *rule, struct jg_destination wildcard,
                        bool (*relation)(struct jg_span pattern, struct jg_span name), bool in_doubt) {
    if (!has(wildcard.name, '*') && !has(wildcard.name, '>')) return jg_rule_covers(rule, wildcard);
    struct jg_buffer text = {0};
    bool found = !rule->destination_count;
    for (size_t i = 0; i < rule->destination_count && !found; i++) {
        const struct pattern *pattern = &rule->destinations[i];
        if (pattern->kind && pattern->kind != wildcard.kind) continue;
        struct jg_span spelled = spell(pattern, pattern, &text);
        found = text.failed ? in_doubt : relation(spelled, wildcard.name);
    }
    jg_buffer_deinit(&text);
    return found;
}

static bool covers_all(const struct rule *rule, struct jg_destination wildcard) {
    return has_pattern(rule, wildcard, jg_wildcard_covers, false);
}

static bool covers_some(const struct rule *rule, struct jg_destination wildcard) {
    return has_pattern(rule, wildcard, overlap, true);
}

static bool leg_source_name(struct jg_rules *rules, struct jg_destination leg, enum jg_direction direction,
                            struct jg_span seen, struct jg_span *source) {
    struct jg_plan *certain = jg_plan_of(rules, leg, covers_all), *possible = jg_plan_of(rules, leg, covers_some);
    bool known = certain && possible && jg_plan_source_name(possible, direction, seen, source) &&
                 jg_plan_source_name(certain, direction, seen, source);
    for (size_t i = 0; known && i < possible->count; i++) {
        const struct rule *rule = possible->candidates[i];
        bool moves = jg_rule_moves(rule, jg_field_named(seen)) || jg_rule_moves(rule, jg_field_named(*source));
        known = !moves || !rule_goes(rule->directions, direction) || covers_all(rule, leg);
    }
    jg_plan_free(certain);
    jg_plan_free(possible);
    return known;
}

bool jg_rules_source_name(struct jg_rules *rules, struct jg_destination destination, enum jg_direction direction,
                          struct jg_span seen, struct jg_span *source) {
    *source = JG_ABSENT;
    for (struct jg_destination leg; jg_next_leg(&destination, &leg);) {
        struct jg_span name;
        if (!leg_source_name(rules, leg, direction, seen, &name) || (source->at && !jg_span_equal(name, *source)))
            return false;
        *source = name;
    }
    return source->at;
}
