#include "jmsgate/message.h"

#include <stdlib.h>

#include "jmsgate/openwire_primitive.h"
#include "jmsgate/text.h"

enum { USUAL_PROPERTIES = 16, MOST_PROPERTIES_KEPT = 1024 };

const char *jg_kind_prefix(enum jg_kind kind) {
    static const char *const prefixes[] = {"", "queue://", "topic://", "temp-queue://", "temp-topic://"};
    return prefixes[kind];
}

struct jg_destination jg_destination_parse(struct jg_span text, enum jg_kind otherwise) {
    if (text.size && memchr(text.at, ':', text.size))
        for (enum jg_kind kind = JG_QUEUE; kind <= JG_TEMP_TOPIC; kind++)
            if (jg_span_skip(&text, jg_span_text(jg_kind_prefix(kind)))) return (struct jg_destination){kind, text};
    return (struct jg_destination){otherwise, text};
}

static struct jg_span trim(struct jg_span text) {
    while (text.size && text.at[0] <= ' ') text = jg_span_after(text, 1);
    while (text.size && text.at[text.size - 1] <= ' ') text.size--;
    return text;
}

bool jg_next_leg(struct jg_destination *rest, struct jg_destination *leg) {
    for (struct jg_span name; jg_span_split(&rest->name, ',', &name);) {
        *leg = jg_destination_parse(trim(name), rest->kind);
        if (leg->name.size) return true;
    }
    return false;
}

bool jg_destination_from_openwire(struct ow_destination wire, struct jg_arena *arena, struct jg_destination *out) {
    *out = (struct jg_destination){JG_NOWHERE, JG_ABSENT};
    if (wire.type < OW_QUEUE || wire.type > OW_TEMP_TOPIC) return wire.type == OW_NULL;
    out->kind = (enum jg_kind)(JG_QUEUE + wire.type - OW_QUEUE);
    return jg_utf8_from_java(wire.name, arena, &out->name);
}

bool jg_destination_to_openwire(struct jg_destination destination, struct jg_arena *arena, struct ow_destination *out) {
    *out = (struct ow_destination){OW_NULL, JG_ABSENT};
    if (destination.kind == JG_NOWHERE) return true;
    out->type = (uint8_t)(OW_QUEUE + destination.kind - JG_QUEUE);
    return jg_utf8_to_java(destination.name, arena, &out->name);
}

void jg_message_reset(struct jg_message *message) {
    memset(message, 0, offsetof(struct jg_message, properties));
    message->property_count = 0;
    if (message->property_capacity > MOST_PROPERTIES_KEPT) {
        free(message->properties);
        message->properties = NULL;
        message->property_capacity = 0;
    }
    message->body_form = JG_BODY_NONE;
    message->body = message->portable_body = JG_ABSENT;
    jg_arena_reset(&message->arena);
    if (message->scratch.size || message->scratch.failed) jg_buffer_clear(&message->scratch);
    if (message->notes.size || message->notes.failed) jg_buffer_clear(&message->notes);
}

void jg_message_deinit(struct jg_message *message) {
    free(message->properties);
    jg_arena_deinit(&message->arena);
    jg_buffer_deinit(&message->scratch);
    jg_buffer_deinit(&message->notes);
    ow_inflater_free(message->inflater);
    *message = (struct jg_message){0};
}

struct jg_value *jg_message_property(const struct jg_message *message, struct jg_span name) {
    /* From the end: of a name that a peer sent twice, Java too keeps the last. */
    for (size_t i = message->property_count; i-- > 0;)
        if (jg_span_equal(message->properties[i].name, name)) return &message->properties[i].value;
    return NULL;
}

bool jg_message_grow_properties(struct jg_message *message) {
    size_t capacity = message->property_capacity ? 2 * message->property_capacity : USUAL_PROPERTIES;
    struct jg_property *grown = reallocarray(message->properties, capacity, sizeof *grown);
    if (!grown) return false;
    message->properties = grown;
    message->property_capacity = capacity;
    return true;
}

bool jg_message_set_property(struct jg_message *message, struct jg_span name, struct jg_value value) {
    struct jg_value *present = jg_message_property(message, name);
    if (!present) return jg_message_add_property(message, name, value);
    *present = value;
    return true;
}

void jg_message_remove_property(struct jg_message *message, struct jg_span name) {
    size_t kept = 0;
    for (size_t i = 0; i < message->property_count; i++) {
        if (jg_span_equal(message->properties[i].name, name)) continue;
        if (kept != i) message->properties[kept] = message->properties[i];
        kept++;
    }
    message->property_count = kept;
}
