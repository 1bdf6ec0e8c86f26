/* A destination's rules, merged ahead of its messages as far as their conditions allow. */
#include <stdlib.h>

#include "rule.h"

static bool has_actions(const struct rule *rule) {
    return rule->edit_count || rule->move_count || rule->given[SECTION_BODY] || rule->given[SECTION_DEFAULTS];
}

static bool share_an_end(const struct move *a, const struct move *b) {
    return jg_span_equal(a->side[0].name, b->side[0].name) || jg_span_equal(a->side[1].name, b->side[1].name);
}

static void add_rule(struct effect *effect, const struct rule *rule, enum jg_direction direction) {
    if (rule->edit_count) effect->rules[effect->rule_count++] = rule;
    jg_settings_override(&effect->settings, rule, SECTION_BODY);
    if (rule_goes(rule->one_way, direction)) jg_settings_override(&effect->settings, rule, SECTION_DEFAULTS);
    if (!rule->move_count) return;
    size_t kept = 0;
    for (size_t i = 0; i < effect->move_count; i++) {
        bool overridden = false;
        for (size_t j = 0; j < rule->move_count && !overridden; j++)
            overridden = share_an_end(&effect->moves[i], &rule->moves[j]);
        if (!overridden) effect->moves[kept++] = effect->moves[i];
    }
    memcpy(effect->moves + kept, rule->moves, rule->move_count * sizeof *rule->moves);
    effect->move_count = kept + rule->move_count;
}

static size_t effect_size(size_t rules, size_t moves) { return moves * sizeof(struct move) + rules * sizeof(void *); }

/* With no message, takes the rules that apply to all. */
static void compose(struct effect *effect, void *memory, const struct jg_plan *plan, enum jg_direction direction,
                    const struct jg_message *message) {
    *effect =
        (struct effect){.moves = memory, .rules = (const struct rule **)((struct move *)memory + plan->move_count)};
    for (size_t i = 0; i < plan->count; i++) {
        const struct rule *rule = plan->candidates[i];
        if (!has_actions(rule) || !rule_goes(rule->directions, direction)) continue;
        if (!rule_is_conditional(rule) || (message && jg_rule_matches(rule, plan, direction, message)))
            add_rule(effect, rule, direction);
    }
}

static bool does_anything(const struct effect *effect) {
    const struct body_settings *body = &effect->settings.body;
    const struct header_defaults *defaults = &effect->settings.defaults;
    return effect->rule_count || effect->move_count || body->text_as_data || body->map_as_json ||
           body->stream_as_json || body->infer || defaults->ttl_ms || defaults->priority != UNCHOSEN_PRIORITY ||
           defaults->sets_durable;
}

static void plan_course(struct jg_plan *plan, enum jg_direction direction, void *memory) {
    struct course *course = &plan->courses[direction];
    struct settings settings = {0};
    for (size_t i = 0; i < plan->count; i++) {
        const struct rule *rule = plan->candidates[i];
        if (!rule_goes(rule->directions, direction)) continue;
        course->acts_by_message |= rule_is_conditional(rule) && has_actions(rule);
        course->dedup_by_message |= rule_is_conditional(rule) && rule->given[SECTION_DEDUP];
        jg_settings_override(&settings, rule, SECTION_DEDUP);
        jg_settings_override(&settings, rule, SECTION_QUEUE);
    }
    course->dedup = settings.dedup;
    plan->queue = settings.queue;
    compose(&course->certain, memory, plan, direction, NULL);
    course->acts = course->acts_by_message || does_anything(&course->certain);
}

struct jg_plan *jg_plan_new(struct jg_rules *rules, struct jg_destination destination) {
    return jg_plan_of(rules, destination, jg_rule_covers);
}

struct jg_plan *jg_plan_of(struct jg_rules *rules, struct jg_destination destination, rule_test *takes) {
    size_t count = 0, moves = 0;
    for (const struct rule *rule = rules->first; rule; rule = rule->next) {
        if (!takes(rule, destination)) continue;
        count++;
        moves += rule->move_count;
    }
    size_t size = effect_size(count, moves);
    struct jg_plan *plan = calloc(1, sizeof *plan + count * sizeof(void *) + JG_DIRECTIONS * size);
    if (!plan) return NULL;
    plan->rules = jg_rules_ref(rules);
    plan->move_count = moves;
    for (const struct rule *rule = rules->first; rule && plan->count < count; rule = rule->next)
        if (takes(rule, destination)) plan->candidates[plan->count++] = rule;
    for (enum jg_direction direction = 0; direction < JG_DIRECTIONS; direction++)
        plan_course(plan, direction, (char *)(plan->candidates + count) + direction * size);
    return plan;
}

void jg_plan_free(struct jg_plan *plan) {
    if (plan) jg_rules_unref(plan->rules);
    free(plan);
}

const struct jg_rules *jg_plan_rules(const struct jg_plan *plan) { return plan->rules; }

const struct jg_queue_settings *jg_plan_queue(const struct jg_plan *plan) { return &plan->queue; }

const struct effect *jg_plan_effect(const struct jg_plan *plan, enum jg_direction direction, struct jg_message *message,
                                    struct effect *own) {
    if (!plan->courses[direction].acts_by_message) return &plan->courses[direction].certain;
    void *memory = jg_arena_alloc(&message->arena, effect_size(plan->count, plan->move_count));
    if (memory) compose(own, memory, plan, direction, message);
    return memory ? own : NULL;
}

void jg_plan_dedup(const struct jg_plan *plan, enum jg_direction direction, const struct jg_message *message,
                   struct jg_dedup_settings *settings) {
    *settings = plan->courses[direction].dedup;
    if (!plan->courses[direction].dedup_by_message) return;
    struct settings merged = {0};
    for (size_t i = 0; i < plan->count; i++) {
        const struct rule *rule = plan->candidates[i];
        if (rule->given[SECTION_DEDUP] && jg_rule_matches(rule, plan, direction, message))
            jg_settings_override(&merged, rule, SECTION_DEDUP);
    }
    *settings = merged.dedup;
}

const char *jg_plan_next_match(const struct jg_plan *plan, enum jg_direction direction,
                               const struct jg_message *message, size_t *cursor) {
    while (*cursor < plan->count) {
        const struct rule *rule = plan->candidates[(*cursor)++];
        if (jg_rule_matches(rule, plan, direction, message)) return rule->label;
    }
    return NULL;
}
