/* A JMS message from and to JSON. */
#include "explain_sample.h"
#include "jmsgate/limits.h"
#include "jmsgate/message_body.h"

enum { FIRST_BODY_KEY = 14 };

/* The body's keys come last, in the order of enum jg_class. */
const char *const sample_jms_keys[] = {
    "class",          "destination", "reply_to",   "message_id", "correlation_id", "type",       "group_id", "user_id",
    "group_sequence", "timestamp",   "expiration", "priority",   "persistent",     "properties", "object",   "map",
    "bytes",          "stream",      "text",       NULL,
};

static const struct {
    const char *key;
    size_t offset;
} texts[] = {
    {"message_id", offsetof(struct jg_message, id)},   {"correlation_id", offsetof(struct jg_message, correlation_id)},
    {"type", offsetof(struct jg_message, type)},       {"group_id", offsetof(struct jg_message, group_id)},
    {"user_id", offsetof(struct jg_message, user_id)},
};

static struct jg_span *text_of(struct jg_message *message, size_t index) {
    return (struct jg_span *)(void *)((char *)message + texts[index].offset);
}

struct reading {
    struct jg_message *message;
    struct jg_cause *cause;
    unsigned depth;
};

static bool read_value(struct reading *reading, const struct jg_place *place, struct jg_value *out);

/* As Java's setObjectProperty, which takes JMSXGroupID and the like for the headers that they name. */
static bool set_property(struct reading *reading, const struct jg_place *place, struct jg_value value) {
    struct jg_field field = jg_field_named(jg_span_text(place->key));
    if (!jg_field_is_writable(field)) field.header = JG_NO_HEADER;
    return jg_field_write(field, reading->message, &value, reading->cause) ||
           jg_place_fail(place, reading->cause, "%s", reading->cause->text);
}

static bool add_item(struct reading *reading, struct jg_place item, struct jg_builder *builder) {
    struct jg_value value;
    if (!read_value(reading, &item, &value)) return false;
    if (!builder) return set_property(reading, &item, value);
    jg_builder_add(builder, jg_span_text(item.key), value);
    return true;
}

/* With no builder, adds properties. A failure releases the builder. */
static bool add_items(struct reading *reading, const struct jg_place *place, struct jg_builder *builder) {
    bool added = !builder || builder->container == OW_IN_MAP ? jg_place_object(place, NULL, reading->cause)
                                                             : jg_place_array(place, reading->cause);
    if (++reading->depth > JG_MAX_NESTING) added = jg_place_fail(place, reading->cause, "it nests too deep");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (place->value, key, value)
        added = added && add_item(reading, jg_place_key(place, key), builder);
    for (size_t i = 0; added && i < json_array_size(place->value); i++)
        added = add_item(reading, jg_place_item(place, i), builder);
    reading->depth--;
    if (!added && builder) jg_buffer_deinit(&builder->bytes);
    return added;
}

static bool read_value(struct reading *reading, const struct jg_place *place, struct jg_value *out) {
    struct jg_place inner = sample_untyped(place);
    struct jg_span type = jg_span_text(inner.key);
    if (jg_span_is(type, "map") || jg_span_is(type, "list")) {
        struct jg_builder builder = {.container = jg_span_is(type, "map") ? OW_IN_MAP : OW_IN_LIST};
        return add_items(reading, &inner, &builder) &&
               jg_builder_finish_value(&builder, &reading->message->arena, out, reading->cause);
    }
    if (!jg_span_is(type, "char")) return jg_place_value(place, &reading->message->arena, out, reading->cause);
    uint32_t character = 0;
    if (!sample_read_char(&inner, UINT16_MAX, &character, reading->cause)) return false;
    *out = (struct jg_value){.type = JG_CHAR, .integer = character};
    return true;
}

static bool read_body(struct reading *reading, const struct jg_place *place) {
    struct jg_message *message = reading->message;
    struct jg_place body, stated = jg_place_key(place, "class");
    int class = JG_PLAIN_MESSAGE;
    if (!sample_one_of(place, sample_jms_keys + FIRST_BODY_KEY, &body, reading->cause) ||
        !jg_place_choice(&stated, jg_class_names, &class, reading->cause))
        return false;
    if (body.value && stated.value && strcmp(body.key, jg_class_names[class]) != 0)
        return jg_place_fail(&stated, reading->cause, "the body is given as \"%s\"", body.key);
    while (body.value && strcmp(body.key, jg_class_names[class]) != 0) class ++;
    message->class = (enum jg_class) class;
    if (!body.value) return true;
    if (class == JG_MAP_MESSAGE || class == JG_STREAM_MESSAGE) {
        struct jg_builder builder = {.container = class == JG_MAP_MESSAGE ? OW_IN_MAP : OW_IN_STREAM};
        return add_items(reading, &body, &builder) && jg_builder_finish_body(&builder, message, reading->cause);
    }
    const char *text = NULL;
    struct jg_span bytes = JG_ABSENT;
    if (class == JG_TEXT_MESSAGE && !json_is_null(body.value) && !jg_place_string(&body, &text, reading->cause))
        return false;
    if (!sample_read_bytes(&body, &message->arena, &bytes, reading->cause)) return false;
    jg_message_set_body(message, message->class, bytes);
    return true;
}

static bool read_text(const struct jg_place *place, const char *key, struct jg_span *out, struct jg_cause *cause) {
    struct jg_place member = jg_place_key(place, key);
    const char *text = NULL;
    if (!json_is_null(member.value) && !jg_place_string(&member, &text, cause)) return false;
    if (text) *out = jg_span_text(text);
    return true;
}

static bool read_destination(const struct jg_place *place, const char *key, struct jg_destination *out,
                             struct jg_cause *cause) {
    struct jg_span text = JG_ABSENT;
    if (!read_text(place, key, &text, cause)) return false;
    if (text.size) *out = jg_destination_parse(text, JG_QUEUE);
    return true;
}

static bool read_number(const struct jg_place *place, const char *key, int64_t most, int64_t *out,
                        struct jg_cause *cause) {
    struct jg_place member = jg_place_key(place, key);
    return jg_place_integer(&member, most == INT32_MAX ? INT32_MIN : 0, most, out, cause);
}

bool sample_read_jms(const struct jg_place *place, struct jg_message *message, struct jg_cause *cause) {
    struct reading reading = {message, cause, 0};
    struct jg_place persistent = jg_place_key(place, "persistent"), properties = jg_place_key(place, "properties");
    int64_t priority = 4, sequence = 0;
    message->persistent = true;
    message->id = JG_LITERAL("ID:sample-1:1:1:1:1");
    if (!jg_place_object(place, sample_jms_keys, cause)) return false;
    for (size_t i = 0; i < JG_COUNT(texts); i++)
        if (!read_text(place, texts[i].key, text_of(message, i), cause)) return false;
    bool read = read_destination(place, "destination", &message->destination, cause) &&
                read_destination(place, "reply_to", &message->reply_to, cause) &&
                read_number(place, "priority", 9, &priority, cause) &&
                read_number(place, "group_sequence", INT32_MAX, &sequence, cause) &&
                read_number(place, "timestamp", INT64_MAX, &message->timestamp, cause) &&
                read_number(place, "expiration", INT64_MAX, &message->expiration, cause) &&
                jg_place_boolean(&persistent, &message->persistent, cause);
    message->priority = (uint8_t)priority;
    message->group_sequence = (int32_t)sequence;
    return read && read_body(&reading, place) && add_items(&reading, &properties, NULL) &&
           (message->destination.name.size ||
            jg_place_fail(place, cause, "it needs a \"destination\", such as \"queue://orders\""));
}

static json_t *show_items(struct ow_walk walk);

static json_t *show_value(struct jg_value value, struct jg_arena *arena) {
    if (value.type < JG_MAP) return sample_show_scalar(value);
    return sample_typed(jg_type_names[value.type], show_items(ow_walk_value(value, arena)));
}

static json_t *show_items(struct ow_walk walk) {
    json_t *items = walk.container == OW_IN_MAP ? json_object() : json_array();
    for (struct jg_property entry; ow_walk_next(&walk, &entry);)
        sample_add_named(&items, entry.name, show_value(entry.value, walk.arena));
    if (walk.reader.failed) sample_add(&items, NULL, NULL);
    return items;
}

static json_t *show_body(struct jg_message *message) {
    if (message->class == JG_MAP_MESSAGE || message->class == JG_STREAM_MESSAGE)
        return show_items(jg_walk_body(message));
    if (message->body_form == JG_BODY_NONE) return message->class == JG_BYTES_MESSAGE ? json_string("") : json_null();
    return message->class == JG_TEXT_MESSAGE ? sample_show_text(message->body) : sample_show_bytes(message->body);
}

static void show_destination(json_t **shown, const char *key, struct jg_destination destination) {
    if (!destination.kind) return;
    sample_add(shown, key,
               json_sprintf("%s%.*s", jg_kind_prefix(destination.kind), (int)destination.name.size,
                            (const char *)destination.name.at));
}

json_t *sample_show_jms(struct jg_message *message) {
    json_t *shown = json_object();
    sample_add(&shown, "class", json_string(jg_class_names[message->class]));
    show_destination(&shown, "destination", message->destination);
    show_destination(&shown, "reply_to", message->reply_to);
    for (size_t i = 0; i < JG_COUNT(texts); i++)
        if (text_of(message, i)->at) sample_add(&shown, texts[i].key, sample_show_text(*text_of(message, i)));
    if (message->group_sequence) sample_add(&shown, "group_sequence", json_integer(message->group_sequence));
    if (message->timestamp) sample_add(&shown, "timestamp", json_integer(message->timestamp));
    if (message->expiration) sample_add(&shown, "expiration", json_integer(message->expiration));
    sample_add(&shown, "priority", json_integer(message->priority));
    sample_add(&shown, "persistent", json_boolean(message->persistent));
    if (message->property_count) {
        json_t *properties = json_object();
        for (size_t i = 0; i < message->property_count; i++)
            sample_add_named(&properties, message->properties[i].name,
                             show_value(message->properties[i].value, &message->arena));
        sample_add(&shown, "properties", properties);
    }
    if (message->class != JG_PLAIN_MESSAGE) sample_add(&shown, jg_class_names[message->class], show_body(message));
    return shown;
}
