/* Reads a rule's `properties` and `move`. */
#include "jmsgate/limits.h"
#include "jmsgate/message_body.h"
#include "rule.h"

/* Each pair of moves is compared, on the message's path if their rule has a condition. */
enum { MAX_MOVES = 256 };

struct reading {
    struct jg_rules *rules;
    struct rule *rule;
    struct jg_cause *cause;
};

static bool read_name(struct reading *reading, const struct jg_place *place, struct jg_span name,
                      struct jg_field *field) {
    *field = jg_field_named(name);
    if (!name.size || name.size > JG_MAX_NAME)
        return jg_place_fail(place, reading->cause, "a name has 1 to %d bytes", JG_MAX_NAME);
    return jg_field_is_writable(*field) ||
           jg_place_fail(place, reading->cause, "rules cannot change %s", jg_header_names[field->header]);
}

static bool read_property(struct reading *reading, const struct jg_place *place, struct jg_span name,
                          struct jg_field *field) {
    if (!read_name(reading, place, name, field)) return false;
    const char *header = jg_header_names[field->header];
    return !field->header ||
           jg_place_fail(place, reading->cause, "%s is a header, not a property; \"move\" takes it as \"header:%s\"",
                         header, header);
}

static struct edit *add_edit(struct rule *rule, enum edit_kind kind) {
    rule->edits[rule->edit_count] = (struct edit){.kind = kind, .directions = rule->one_way};
    return &rule->edits[rule->edit_count++];
}

static bool read_drop(struct reading *reading, const struct jg_place *place) {
    const char *name = "";
    if (!jg_place_string(place, &name, reading->cause)) return false;
    const char *star = strchr(name, '*');
    if (star && star[1]) return jg_place_fail(place, reading->cause, "* can only be at the end of a name");
    struct edit *edit = add_edit(reading->rule, star ? EDIT_DROP_PREFIX : EDIT_DROP);
    if (star) edit->field.name = jg_span_of(name, (size_t)(star - name));
    return star || read_name(reading, place, jg_span_text(name), &edit->field);
}

static bool read_type(struct reading *reading, const struct jg_place *place, struct jg_field field,
                      unsigned directions) {
    int index = 0;
    if (!place->value) return true;
    if (!jg_place_choice(place, jg_property_types, &index, reading->cause)) return false;
    *add_edit(reading->rule, EDIT_RETYPE) =
        (struct edit){EDIT_RETYPE, directions, field, {.type = jg_type_named(jg_property_types[index])}};
    return true;
}

static bool read_retype(struct reading *reading, const struct jg_place *place) {
    static const char *const sides[] = {"amqp", "jms", NULL};
    struct jg_field field;
    if (!read_property(reading, place, jg_span_text(place->key), &field)) return false;
    if (!json_is_object(place->value)) return read_type(reading, place, field, reading->rule->one_way);
    struct jg_place amqp = jg_place_key(place, "amqp"), jms = jg_place_key(place, "jms");
    return jg_place_object(place, sides, reading->cause) && read_type(reading, &amqp, field, 1 << JG_TO_AMQP) &&
           read_type(reading, &jms, field, 1 << JG_TO_JMS);
}

static bool read_set(struct reading *reading, const struct jg_place *place) {
    struct edit *edit = add_edit(reading->rule, EDIT_SET);
    if (!read_name(reading, place, jg_span_text(place->key), &edit->field) ||
        !jg_place_value(place, &reading->rules->arena, &edit->value, reading->cause))
        return false;
    struct jg_message trial = {0};
    bool fits = !edit->field.header || jg_field_write(edit->field, &trial, &edit->value, reading->cause);
    jg_message_deinit(&trial);
    return fits || jg_place_fail(place, reading->cause, "%s", reading->cause->text);
}

static bool read_header(struct reading *reading, const struct jg_place *place, const char *name,
                        struct jg_field *field) {
    /* A header's AMQP name, where it has a simple one, and then its JMS name. */
    static const char *const names[] = {
        "subject",
        "JMSType",
        "correlation-id",
        "JMSCorrelationID",
        "group-id",
        "JMSXGroupID",
        "group-sequence",
        "JMSXGroupSeq",
        "priority",
        "JMSPriority",
        "creation-time",
        "JMSTimestamp",
        "absolute-expiry-time",
        "JMSExpiration",
        "content-type",
        JG_HINT_CONTENT_TYPE,
        "content-encoding",
        JG_HINT_CONTENT_ENCODING,
        "reply-to-group-id",
        JG_HINT_REPLY_TO_GROUP_ID,
        NULL,
    };
    for (size_t i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0) return read_name(reading, place, jg_span_text(names[i | 1]), field);
    const char *nearest = jg_nearest_word(name, names);
    if (nearest && !jg_field_named(jg_span_text(name)).header)
        return jg_place_fail(place, reading->cause, "unknown header \"%.60s\"; did you mean \"%s\"?", name, nearest);
    return jg_place_fail(place, reading->cause,
                         "\"%.60s\" is no header that can be moved; those are JMSType, JMSCorrelationID, JMSXGroupID, "
                         "JMSXGroupSeq, JMSPriority, JMSTimestamp, JMSExpiration, content-type, content-encoding and "
                         "reply-to-group-id",
                         name);
}

static bool read_annotation(struct reading *reading, const struct jg_place *place, struct jg_span name,
                            struct jg_field *field) {
    if (!jg_span_starts(name, JG_LITERAL("x-")))
        return jg_place_fail(place, reading->cause, "AMQP reserves the annotations that do not begin with x-");
    if (jg_span_starts(name, JG_LITERAL("x-opt-jms-")))
        return jg_place_fail(place, reading->cause, "the gateway writes the x-opt-jms- annotations itself");
    struct jg_buffer property = {0};
    jg_write_span(&property, JG_LITERAL(JG_HINT_ANNOTATION));
    jg_write_span(&property, name);
    name = jg_arena_adopt(&reading->rules->arena, &property);
    jg_buffer_deinit(&property);
    return name.at ? read_name(reading, place, name, field) : jg_no_memory(reading->cause);
}

static bool read_location(struct reading *reading, const struct jg_place *place, struct jg_span text,
                          struct jg_field *field) {
    if (jg_span_skip(&text, JG_LITERAL("property:"))) return read_property(reading, place, text, field);
    if (jg_span_skip(&text, JG_LITERAL("header:"))) return read_header(reading, place, (const char *)text.at, field);
    if (jg_span_skip(&text, JG_LITERAL("annotation:"))) return read_annotation(reading, place, text, field);
    return jg_place_fail(place, reading->cause,
                         "\"%.*s\" must begin with property:, header: or annotation:", JG_SHOW(text));
}

typedef bool end_reader(struct reading *, const struct jg_place *, struct jg_span, struct jg_field *);

static bool read_ends(struct reading *reading, const struct jg_place *place, end_reader *read_end) {
    struct rule *rule = reading->rule;
    if (rule->move_count == MAX_MOVES)
        return jg_place_fail(place, reading->cause, "a rule renames and moves %d values at most", MAX_MOVES);
    struct move move = {.rule = rule};
    const char *target = NULL;
    if (!jg_place_string(place, &target, reading->cause) ||
        !read_end(reading, place, jg_span_text(place->key), &move.side[JG_TO_AMQP]) ||
        !read_end(reading, place, jg_span_text(target), &move.side[JG_TO_JMS]))
        return false;
    for (size_t i = 0; i < rule->move_count; i++)
        for (size_t side = 0; side < JG_DIRECTIONS; side++)
            if (jg_span_equal(rule->moves[i].side[side].name, move.side[side].name))
                return jg_place_fail(place, reading->cause, "this rule already %s \"%.*s\", so it could not be undone",
                                     side == JG_TO_AMQP ? "takes the value of" : "gives a value to",
                                     JG_SHOW(move.side[side].name));
    rule->moves[rule->move_count++] = move;
    return true;
}

static bool read_rename(struct reading *reading, const struct jg_place *place) {
    return read_ends(reading, place, read_property);
}

static bool read_move(struct reading *reading, const struct jg_place *place) {
    return read_ends(reading, place, read_location);
}

static bool read_members(struct reading *reading, const struct jg_place *object,
                         bool (*read)(struct reading *, const struct jg_place *)) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object->value, key, value) {
        struct jg_place member = jg_place_key(object, key);
        if (!read(reading, &member)) return false;
    }
    return jg_place_object(object, NULL, reading->cause);
}

bool jg_rule_read_edits(struct jg_rules *rules, struct rule *rule, const struct jg_place *place,
                        struct jg_cause *cause) {
    static const char *const keys[] = {"drop", "retype", "set", "rename", NULL};
    struct reading reading = {rules, rule, cause};
    struct jg_place properties = jg_place_key(place, "properties"), move = jg_place_key(place, "move");
    struct jg_place drop = jg_place_key(&properties, "drop"), retype = jg_place_key(&properties, "retype");
    struct jg_place set = jg_place_key(&properties, "set"), rename = jg_place_key(&properties, "rename");
    size_t drops = 0;
    if (!jg_place_object(&properties, keys, cause) || !jg_list_size(&drop, &drops, cause)) return false;
    size_t edits = drops + JG_DIRECTIONS * json_object_size(retype.value) + json_object_size(set.value);
    size_t moves = json_object_size(rename.value) + json_object_size(move.value);
    rule->edits = jg_rules_alloc(rules, edits, sizeof *rule->edits, cause);
    rule->moves = jg_rules_alloc(rules, moves, sizeof *rule->moves, cause);
    if (!rule->edits || !rule->moves) return false;
    for (size_t i = 0; i < drops; i++) {
        struct jg_place item = jg_list_item(&drop, i);
        if (!read_drop(&reading, &item)) return false;
    }
    return read_members(&reading, &retype, read_retype) && read_members(&reading, &set, read_set) &&
           read_members(&reading, &rename, read_rename) && read_members(&reading, &move, read_move);
}
