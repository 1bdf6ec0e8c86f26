/* The keys of `body`, `defaults`, `dedup` and `queue`: a row each, for reading it and for overriding it. */
#include "jmsgate/limits.h"
#include "rule.h"

enum form { FLAG, CHOICE, TEXT, WINDOW, TTL, PRIORITY, DURABLE, ID_PROPERTIES, ARGUMENTS, QUEUE_NAME };

struct key {
    const char *name;
    enum form form;
    size_t offset, size;
    const char *words[3]; /* of a choice: for false, and for true */
};

enum { MAX_KEYS = 10 };

#define AT(member) offsetof(struct settings, member), sizeof(((struct settings *)0)->member)
#define BOTH(first, second)           \
    offsetof(struct settings, first), \
        offsetof(struct settings, second) - offsetof(struct settings, first) + sizeof(((struct settings *)0)->second)

static const char *const section_names[SECTIONS] = {"body", "defaults", "dedup", "queue"};

static const struct key keys[SECTIONS][MAX_KEYS + 1] =
    {
        [SECTION_BODY] =
            {
                {"text", CHOICE, AT(body.text_as_data), {"value", "data"}},
                {"map", CHOICE, AT(body.map_as_json), {"value", "json"}},
                {"stream", CHOICE, AT(body.stream_as_json), {"sequence", "json"}},
                {"infer", FLAG, AT(body.infer), {0}},
                {"content_type", TEXT, AT(body.content_type), {0}},
            },
        [SECTION_DEFAULTS] =
            {
                {"ttl", TTL, AT(defaults.ttl_ms), {0}},
                {"priority", PRIORITY, AT(defaults.priority), {0}},
                {"durable", DURABLE, BOTH(defaults.durable, defaults.sets_durable), {0}},
            },
        [SECTION_DEDUP] =
            {
                {"enabled", FLAG, AT(dedup.enabled), {0}},
                {"window", WINDOW, AT(dedup.window_ms), {0}},
                {"id_properties",
                 ID_PROPERTIES,
                 offsetof(struct settings, dedup.id_properties),
                 sizeof(void *) + sizeof(size_t),
                 {0}},
                {"content", FLAG, AT(dedup.content), {0}},
                {"scope", CHOICE, AT(dedup.group_scope), {"destination", "group"}},
                {"require_id", FLAG, AT(dedup.require_id), {0}},
                {"message_id", FLAG, AT(dedup.message_id), {0}},
                {"on_delivery", FLAG, AT(dedup.on_delivery), {0}},
                {"check_inherited", FLAG, AT(dedup.check_inherited), {0}},
                {"stamp", TEXT, AT(dedup.stamp), {0}},
            },
        [SECTION_QUEUE] =
            {
                {"create", FLAG, AT(queue.create), {0}},
                {"type", CHOICE, AT(queue.quorum), {"classic", "quorum"}},
                {"single_active_consumer", FLAG, AT(queue.single_active_consumer), {0}},
                {"ignore_groups", FLAG, AT(queue.ignore_groups), {0}},
                {"delivery_limit_handled", FLAG, AT(queue.delivery_limit_handled), {0}},
                {"arguments", ARGUMENTS, offsetof(struct settings, queue.arguments), sizeof(void *), {0}},
                {"dead_letter", QUEUE_NAME, AT(queue.dead_letter), {0}},
            },
};

_Static_assert(offsetof(struct jg_dedup_settings, id_property_count) ==
                   offsetof(struct jg_dedup_settings, id_properties) + sizeof(void *),
               "the list and its length are overridden as one");

void jg_settings_override(struct settings *settings, const struct rule *rule, enum section section) {
    for (uint32_t given = rule->given[section]; given; given &= given - 1) {
        const struct key *key = &keys[section][__builtin_ctz(given)];
        memcpy((char *)settings + key->offset, (const char *)&rule->settings + key->offset, key->size);
    }
}

static bool read_text(const struct jg_place *place, struct jg_span *out, struct jg_cause *cause) {
    const char *text = NULL;
    if (!jg_place_string(place, &text, cause)) return false;
    *out = jg_span_text(text);
    return (out->size && out->size <= JG_MAX_NAME) ||
           jg_place_fail(place, cause, "expected 1 to %d bytes", JG_MAX_NAME);
}

static bool read_duration(const struct jg_place *place, uint64_t most_days, uint64_t *ms, struct jg_cause *cause) {
    if (!jg_place_duration(place, ms, cause)) return false;
    return (*ms && *ms <= most_days * 86400000) ||
           jg_place_fail(place, cause, "expected a duration from 1ms to %ud", (unsigned)most_days);
}

static bool read_id_properties(struct jg_rules *rules, const struct jg_place *list, struct jg_dedup_settings *dedup,
                               struct jg_cause *cause) {
    if (!jg_list_size(list, &dedup->id_property_count, cause)) return false;
    struct jg_span *names = jg_rules_alloc(rules, dedup->id_property_count, sizeof *names, cause);
    for (size_t i = 0; names && i < dedup->id_property_count; i++) {
        struct jg_place item = jg_list_item(list, i);
        if (!read_text(&item, &names[i], cause)) return false;
        if (jg_field_named(names[i]).header) return jg_place_fail(&item, cause, "this is a header, not a property");
    }
    dedup->id_properties = names;
    return names;
}

static bool read_arguments(const struct jg_place *place, struct jg_cause *cause) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (place->value, name, value) {
        struct jg_place argument = jg_place_key(place, name);
        if (!json_is_string(value) && !json_is_integer(value) && !json_is_boolean(value))
            return jg_place_fail(&argument, cause, "expected a string, a whole number, true or false");
        if (strcmp(name, "x-queue-type") == 0 || strcmp(name, "x-single-active-consumer") == 0)
            return jg_place_fail(&argument, cause, "the gateway must know this one: write queue.%s instead",
                                 name[2] == 'q' ? "type" : "single_active_consumer");
    }
    return jg_place_object(place, NULL, cause);
}

static bool read_queue_name(struct jg_rules *rules, const struct jg_place *place, struct jg_span *name,
                            struct jg_cause *cause) {
    if (!read_text(place, name, cause)) return false;
    struct pattern queue;
    if (!jg_pattern_parse(&queue, *name, &rules->arena, cause) || queue.full.holes || queue.kind > JG_QUEUE)
        return jg_place_fail(place, cause, "expected the name of one queue");
    *name = queue.full.text[0];
    return true;
}

static bool check_texts(const struct settings *settings, const struct jg_place *place, struct jg_cause *cause) {
    if (jg_field_named(settings->dedup.stamp).header)
        return jg_place_fail(place, cause, "this is a header, not a property");
    for (size_t i = 0; i < settings->body.content_type.size; i++)
        if (settings->body.content_type.at[i] > '~') return jg_place_fail(place, cause, "a content-type is ASCII");
    return true;
}

static bool read_key(struct jg_rules *rules, const struct key *key, const struct jg_place *place,
                     struct settings *settings, struct jg_cause *cause) {
    void *member = (char *)settings + key->offset;
    bool none = json_is_null(place->value);
    int choice = 0;
    switch (key->form) {
    case FLAG: return jg_place_boolean(place, member, cause);
    case CHOICE:
        if (!jg_place_choice(place, key->words, &choice, cause)) return false;
        *(bool *)member = choice;
        return true;
    case TEXT:
        return (none && member == &settings->dedup.stamp) ||
               (read_text(place, member, cause) && check_texts(settings, place, cause));
    case WINDOW: return read_duration(place, 365, member, cause);
    case TTL: return none || read_duration(place, 49, member, cause); /* AMQP counts it in 32 bits */
    case PRIORITY: return jg_place_integer(place, 0, 9, member, cause);
    case DURABLE: settings->defaults.sets_durable = !none; return none || jg_place_boolean(place, member, cause);
    case ID_PROPERTIES: return read_id_properties(rules, place, &settings->dedup, cause);
    case ARGUMENTS:
        settings->queue.arguments = json_object_size(place->value) ? place->value : NULL;
        return read_arguments(place, cause);
    default: return read_queue_name(rules, place, member, cause);
    }
}

bool jg_rule_read_settings(struct jg_rules *rules, struct rule *rule, const struct jg_place *place,
                           struct jg_cause *cause) {
    for (enum section section = 0; section < SECTIONS; section++) {
        const char *names[MAX_KEYS + 1];
        for (size_t i = 0; i <= MAX_KEYS; i++) names[i] = keys[section][i].name;
        struct jg_place object = jg_place_key(place, section_names[section]);
        if (!jg_place_object(&object, names, cause)) return false;
        for (size_t i = 0; names[i]; i++) {
            struct jg_place value = jg_place_key(&object, names[i]);
            if (!value.value) continue;
            if (!read_key(rules, &keys[section][i], &value, &rule->settings, cause)) return false;
            rule->given[section] |= 1U << i;
        }
    }
    return true;
}
