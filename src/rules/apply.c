/* What rules do to a message's properties and headers. Edits name a value as the JMS side does, so they come before
 * the moves on the way to AMQP, and after them on the way back. */
#include "jmsgate/message_body.h"
#include "rule.h"

static bool blame(const struct rule *rule, struct jg_field field, struct jg_cause *cause) {
    return jg_fail(cause, cause->fault, "%s cannot be applied to %.*s: %s", rule->label, JG_SHOW(field.name),
                   cause->text);
}

static bool apply_edit(const struct edit *edit, struct jg_message *message, struct jg_cause *cause) {
    if (edit->kind == EDIT_RETYPE) {
        struct jg_value *value = jg_message_property(message, edit->field.name);
        return !value || jg_value_retype(value, edit->value.type, &message->arena, cause);
    }
    if (edit->kind != EDIT_DROP_PREFIX)
        return jg_field_write(edit->field, message, edit->kind == EDIT_SET ? &edit->value : NULL, cause);
    size_t kept = 0;
    for (size_t i = 0; i < message->property_count; i++)
        if (!jg_span_starts(message->properties[i].name, edit->field.name))
            message->properties[kept++] = message->properties[i];
    message->property_count = kept;
    return true;
}

static bool apply_edits(const struct effect *effect, enum jg_direction direction, struct jg_message *message,
                        struct jg_cause *cause) {
    for (size_t i = 0; i < effect->rule_count; i++) {
        const struct rule *rule = effect->rules[i];
        for (const struct edit *edit = rule->edits; edit < rule->edits + rule->edit_count; edit++)
            if (rule_goes(edit->directions, direction) && !apply_edit(edit, message, cause))
                return blame(rule, edit->field, cause);
    }
    return true;
}

struct taken {
    bool present;
    struct jg_value value;
};

static struct taken look_up(struct jg_field field, const struct jg_message *message) {
    if (!field.header) {
        const struct jg_value *value = jg_message_property(message, field.name);
        return value ? (struct taken){true, *value} : (struct taken){0};
    }
    struct jg_value value = jg_field_read(field, message, NULL); /* no header that can be moved needs room */
    bool unset = jg_type_is_whole(value.type) && !value.integer && field.header != JG_HEADER_PRIORITY;
    return (struct taken){value.type != JG_NULL && !unset, value};
}

/* Every value is taken before any is put down, so that two can change places. */
static bool apply_moves(const struct effect *effect, enum jg_direction direction, struct jg_message *message,
                        struct jg_cause *cause) {
    if (!effect->move_count) return true;
    struct taken *taken = jg_arena_alloc(&message->arena, effect->move_count * sizeof *taken);
    if (!taken) return jg_no_memory(cause);
    for (size_t i = 0; i < effect->move_count; i++) {
        struct jg_field from = effect->moves[i].side[direction];
        taken[i] = look_up(from, message);
        if (taken[i].present && !jg_field_write(from, message, NULL, cause)) return false;
    }
    for (size_t i = 0; i < effect->move_count; i++) {
        const struct move *move = &effect->moves[i];
        if (taken[i].present && !jg_field_write(move->side[!direction], message, &taken[i].value, cause))
            return blame(move->rule, move->side[direction], cause);
    }
    return true;
}

static void apply_defaults(const struct header_defaults *defaults, int64_t now, struct jg_message *message) {
    if (defaults->ttl_ms && !message->expiration) message->expiration = now + (int64_t)defaults->ttl_ms;
    if (message->priority == UNCHOSEN_PRIORITY) message->priority = (uint8_t)defaults->priority;
    if (defaults->sets_durable) message->persistent = defaults->durable;
}

static bool apply(const struct jg_plan *plan, enum jg_direction direction, int64_t now, struct jg_message *message,
                  struct jg_cause *cause) {
    struct effect own;
    const struct effect *effect = jg_plan_effect(plan, direction, message, &own);
    if (!effect) return jg_no_memory(cause);
    const struct body_settings *body = &effect->settings.body;
    apply_defaults(&effect->settings.defaults, now, message);
    if (direction == JG_TO_AMQP)
        return apply_edits(effect, direction, message, cause) && apply_moves(effect, direction, message, cause) &&
               jg_rule_body_to_amqp(body, message, cause);
    return jg_rule_body_to_jms(body, message, cause) && apply_moves(effect, direction, message, cause) &&
           apply_edits(effect, direction, message, cause);
}

bool jg_plan_apply(const struct jg_plan *plan, enum jg_direction direction, int64_t now, struct jg_message *message,
                   struct jg_cause *cause) {
    return !plan->courses[direction].acts || apply(plan, direction, now, message, cause);
}

static bool rule_edits(const struct rule *rule, enum jg_direction direction, struct jg_field field) {
    for (const struct edit *edit = rule->edits; edit < rule->edits + rule->edit_count; edit++) {
        bool named = edit->kind == EDIT_DROP_PREFIX ? !field.header && jg_span_starts(field.name, edit->field.name)
                                                    : jg_span_equal(field.name, edit->field.name);
        if (named && rule_goes(edit->directions, direction)) return true;
    }
    return false;
}

bool jg_rule_moves(const struct rule *rule, struct jg_field field) {
    for (const struct move *move = rule->moves; move < rule->moves + rule->move_count; move++)
        if (jg_span_equal(move->side[0].name, field.name) || jg_span_equal(move->side[1].name, field.name)) return true;
    return false;
}

static bool has_default(const struct header_defaults *defaults, struct jg_field field) {
    return (field.header == JG_HEADER_EXPIRATION && defaults->ttl_ms) ||
           (field.header == JG_HEADER_PRIORITY && defaults->priority != UNCHOSEN_PRIORITY) ||
           (field.header == JG_HEADER_DELIVERY_MODE && defaults->sets_durable);
}

/* Whether any rule may change the value that goes from one field to the other. */
static bool may_change(const struct jg_plan *plan, enum jg_direction direction, struct jg_field from,
                       struct jg_field to) {
    const struct course *course = &plan->courses[direction];
    if (course->acts &&
        (jg_span_starts(from.name, JG_LITERAL(JG_HINT_PREFIX)) || jg_span_starts(to.name, JG_LITERAL(JG_HINT_PREFIX))))
        return true;
    for (size_t i = 0; i < plan->count; i++) {
        const struct rule *rule = plan->candidates[i];
        if (!rule_goes(rule->directions, direction)) continue;
        if (rule_edits(rule, direction, direction == JG_TO_AMQP ? from : to)) return true;
        if (rule_is_conditional(rule) && (jg_rule_moves(rule, from) || jg_rule_moves(rule, to))) return true;
        struct settings settings = {.defaults.priority = UNCHOSEN_PRIORITY};
        jg_settings_override(&settings, rule, SECTION_DEFAULTS);
        if (rule_goes(rule->one_way, direction) && has_default(&settings.defaults, from)) return true;
    }
    return false;
}

bool jg_plan_source_name(const struct jg_plan *plan, enum jg_direction direction, struct jg_span seen,
                         struct jg_span *source) {
    const struct effect *effect = &plan->courses[direction].certain;
    struct jg_field to = jg_field_named(seen), from = to;
    bool vacated = false, filled = false;
    for (const struct move *move = effect->moves; move < effect->moves + effect->move_count; move++) {
        vacated |= jg_span_equal(move->side[direction].name, seen);
        if (!jg_span_equal(move->side[!direction].name, seen)) continue;
        filled = true;
        from = move->side[direction];
    }
    *source = from.name;
    /* A header converts what is moved into it, and an unset one is not moved. */
    if (filled ? from.header || to.header : vacated) return false;

    if (plan->rules->rewrites && (to.header == JG_HEADER_DESTINATION || to.header == JG_HEADER_REPLY_TO)) return false;
    return !may_change(plan, direction, from, to);
}
