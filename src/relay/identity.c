/* What makes two messages the same one: the deduplication id, its key in the window, and the mark of an inherited id.
 */
#include <inttypes.h>
#include <stdio.h>

#include "internal.h"

#define HIDDEN_ID "JMSGATE_BROKER_ID"

/* Ids share one namespace, so 42 and "42" are the same id. Empty for a value that is no id. */
static struct jg_span id_text(const struct jg_value *value, char *storage, size_t size) {
    switch (value->type) {
    case JG_STRING:
    case JG_BINARY: return value->bytes;
    case JG_BYTE:
    case JG_SHORT:
    case JG_INT:
    case JG_LONG: return jg_span_of(storage, (size_t)snprintf(storage, size, "%" PRId64, value->integer));
    case JG_FLOAT:
    case JG_DOUBLE: return jg_span_of(storage, (size_t)snprintf(storage, size, "%.17g", value->real));
    default: return JG_ABSENT;
    }
}

/* `from_amqp` says that the message's sender speaks AMQP, whose message-id a rule may name as the id. */
static bool explicit_id(const struct jg_dedup_settings *settings, bool from_amqp, const struct jg_message *message,
                        struct jg_value *value, struct jg_dedup_id *id) {
    for (size_t i = 0; i < settings->id_property_count && message->property_count; i++) {
        const struct jg_value *found = jg_message_property(message, settings->id_properties[i]);
        if (!found) continue;
        *value = *found;
        id->text = id_text(value, id->storage, sizeof id->storage);
        if (id->text.size) return true;
    }
    *value = (struct jg_value){.type = JG_STRING, .bytes = message->id};
    id->text = message->id;
    return settings->message_id && from_amqp && message->id.size;
}

static bool is_inherited(const struct jg_message *message, struct jg_span id) {
    char storage[32];
    const struct jg_value *mark = jg_message_property(message, JG_LITERAL(JG_INHERITED_ID));
    return mark && jg_span_equal(id_text(mark, storage, sizeof storage), id);
}

static bool content_id(struct jg_message *message, struct jg_dedup_id *id, struct jg_cause *cause) {
    uint8_t digest[JG_DIGEST_SIZE];
    if (!jg_message_digest(message, digest, cause)) return false;
    for (size_t i = 0; i < sizeof digest; i++) {
        id->storage[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        id->storage[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
    id->text = jg_span_of(id->storage, sizeof id->storage);
    id->source = JG_ID_CONTENT;
    return true;
}

bool jg_dedup_id_of(const struct jg_dedup_settings *settings, enum jg_direction direction, struct jg_message *message,
                    struct jg_dedup_id *id, struct jg_cause *cause) {
    struct jg_value value;
    id->source = JG_ID_NONE;
    if (!settings->enabled) return true;
    if (explicit_id(settings, direction == JG_TO_JMS, message, &value, id))
        id->source = JG_ID_EXPLICIT;
    else if (settings->content && !content_id(message, id, cause))
        return false;
    if (id->source && !settings->check_inherited && is_inherited(message, id->text)) id->source = JG_ID_INHERITED;
    return true;
}

bool relay_content_stamp(struct jg_message *message, const struct jg_dedup_id *id, struct jg_span *stamp,
                         struct jg_cause *cause) {
    struct jg_dedup_id content;
    if (id->source != JG_ID_CONTENT && !content_id(message, &content, cause)) return false;
    *stamp = jg_arena_copy(&message->arena, id->source == JG_ID_CONTENT ? id->text : content.text);
    return stamp->at || jg_no_memory(cause);
}

bool relay_mark_inherited(const struct jg_dedup_settings *settings, enum jg_direction direction,
                          struct jg_message *message, struct jg_cause *cause) {
    struct jg_value value;
    struct jg_dedup_id id = {.source = JG_ID_NONE};
    if (!explicit_id(settings, direction == JG_TO_AMQP, message, &value, &id)) {
        /* Under content mode a retry inherits its body's hash, and would be lost without the mark. */
        if (!settings->enabled || !settings->content) return true;
        value = (struct jg_value){.type = JG_STRING};
        if (!relay_content_stamp(message, &id, &value.bytes, cause)) return false;
    }
    return jg_message_set_property(message, JG_LITERAL(JG_INHERITED_ID), value) || jg_no_memory(cause);
}

bool relay_hide_id(const struct jg_relay *relay, struct jg_message *message, bool hide) {
    if (!relay->broker_id_property.at) return true;
    struct jg_span from = hide ? relay->broker_id_property : JG_LITERAL(HIDDEN_ID);
    const struct jg_value *found = jg_message_property(message, from);
    if (!found) return true;
    struct jg_value value = *found;
    jg_message_remove_property(message, from);
    return jg_message_set_property(message, hide ? JG_LITERAL(HIDDEN_ID) : relay->broker_id_property, value);
}

struct jg_key relay_scope(const struct jg_route *route, const char *purpose, const struct jg_span *parts,
                          size_t count) {
    struct jg_key inner = jg_key_of(parts, count);
    struct jg_span all[] = {jg_span_text(purpose), jg_span_text(route->broker_identity),
                            jg_span_text(route->virtual_host), JG_KEY(inner)};
    return jg_key_of(all, JG_COUNT(all));
}

struct jg_key relay_id_key(const struct jg_key *scope, const struct jg_dedup_settings *settings,
                           const struct jg_message *message, struct jg_span id) {
    if (!settings->group_scope) return jg_key_within(scope, id);
    struct jg_key group = jg_key_within(scope, message->group_id);
    return jg_key_within(&group, id);
}
