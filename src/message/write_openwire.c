#include "hints.h"
#include "values.h"

/* The loose encoding allows twice as much, but a broker that cannot pass a string on in the tight one drops its
 * consumer's connection. */
enum { LONGEST_HEADER = INT16_MAX - 1 };

static bool write_text(struct jg_message *message, struct jg_span text, const char *name, struct jg_span *out,
                       struct jg_cause *cause) {
    *out = text;
    if (text.size && !jg_utf8_to_java(text, &message->arena, out)) return jg_no_memory(cause);
    return out->size <= LONGEST_HEADER ||
           jg_fail(cause, JG_FAULT_FORMAT, "the message's %s is longer than OpenWire's %d bytes", name, LONGEST_HEADER);
}

static bool write_destination(struct jg_message *message, struct jg_destination destination, const char *name,
                              struct ow_destination *out, struct jg_cause *cause) {
    out->type = destination.kind == JG_NOWHERE ? OW_NULL : (uint8_t)(OW_QUEUE + destination.kind - JG_QUEUE);
    return write_text(message, destination.name, name, &out->name, cause);
}

static bool write_headers(struct jg_message *message, const struct jg_translation *how, struct ow_message *wire,
                          struct jg_cause *cause) {
    wire->id.type = OW_MESSAGE_ID;
    wire->original_destination = (struct ow_destination){OW_NULL, JG_ABSENT};
    wire->advisory = (struct ow_destination_info){0};
    wire->group_sequence = message->group_sequence;
    wire->redeliveries = (int32_t)message->redeliveries;
    wire->expiration = message->expiration;
    wire->timestamp = message->timestamp;
    wire->priority = (int8_t)message->priority;
    wire->persistent = message->persistent;
    wire->compressed = wire->group_first_for_consumer = false;
    return write_destination(message, message->destination, "JMSDestination", &wire->destination, cause) &&
           write_destination(message, message->reply_to, "JMSReplyTo", &wire->reply_to, cause) &&
           write_text(message, message->id, "JMSMessageID", &wire->id.text_view, cause) &&
           write_text(message, message->correlation_id, "JMSCorrelationID", &wire->correlation_id, cause) &&
           write_text(message, message->type, "JMSType", &wire->jms_type, cause) &&
           write_text(message, message->group_id, "JMSXGroupID", &wire->group_id, cause) &&
           write_text(message, user_id_allowed(message, how) ? message->user_id : JG_ABSENT, "JMSXUserID",
                      &wire->user_id, cause);
}

/* Keeps the scratch buffer's content as *out, or says why `what` could not be written. */
static bool keep(struct jg_message *message, bool written, const char *what, struct jg_span *out,
                 struct jg_cause *cause) {
    *out = jg_arena_adopt(&message->arena, &message->scratch);
    if (!out->at) return jg_no_memory(cause);
    return written || jg_fail(cause, JG_FAULT_FORMAT,
                              "the message's %s cannot be written: a name is longer than OpenWire's %d bytes, or a "
                              "value is malformed or nests more than %d deep",
                              what, OW_MAX_KEY, JG_MAX_NESTING);
}

static bool write_properties(struct jg_message *message, enum ow_text text, struct jg_span *out,
                             struct jg_cause *cause) {
    struct jg_buffer *map = &message->scratch;
    bool written = true;
    *out = JG_ABSENT;
    if (message->property_count == 0) return true;
    jg_write_u32(map, (uint32_t)message->property_count);
    for (size_t i = 0; written && i < message->property_count; i++)
        written = ow_write_key(map, message->properties[i].name, text) &&
                  ow_write_value(map, &message->properties[i].value, text, &message->arena);
    return keep(message, written, "properties", out, cause);
}

static bool write_text_body(struct jg_message *message, bool portable, struct ow_message *wire,
                            struct jg_cause *cause) {
    uint32_t *size = jg_arena_alloc(&message->arena, sizeof *size);
    if (!size || (!portable && !jg_utf8_to_java(message->body, &message->arena, &wire->content)))
        return jg_no_memory(cause);
    *size = htobe32((uint32_t)wire->content.size);
    wire->content_prefix = jg_span_of(size, sizeof *size);
    return true;
}

static bool write_body(struct jg_message *message, enum ow_text text, struct ow_message *wire, struct jg_cause *cause) {
    bool portable = message->body.at == message->portable_body.at && message->body.size == message->portable_body.size;
    wire->content_prefix = wire->content = JG_ABSENT;
    if (message->body_form == JG_BODY_NONE || (message->body.size == 0 && message->class != JG_TEXT_MESSAGE))
        return true;
    wire->content = message->body;
    if (message->class == JG_TEXT_MESSAGE) return write_text_body(message, portable, wire, cause);
    if (message->body_form == JG_BODY_BYTES || portable) return true;
    bool written = ow_write_entries(&message->scratch, jg_walk_body(message),
                                    message->class == JG_MAP_MESSAGE ? text : OW_TEXT_MODIFIED);
    return keep(message, written, "body", &wire->content, cause);
}

bool jg_message_write_openwire(struct jg_message *message, const struct jg_translation *how, struct ow_message *wire,
                               struct jg_cause *cause) {
    static const uint8_t types[] = {
        [JG_PLAIN_MESSAGE] = OW_MESSAGE,         [JG_OBJECT_MESSAGE] = OW_OBJECT_MESSAGE,
        [JG_MAP_MESSAGE] = OW_MAP_MESSAGE,       [JG_BYTES_MESSAGE] = OW_BYTES_MESSAGE,
        [JG_STREAM_MESSAGE] = OW_STREAM_MESSAGE, [JG_TEXT_MESSAGE] = OW_TEXT_MESSAGE,
    };
    enum ow_text text = how->standard_utf8_values ? OW_TEXT_STANDARD : OW_TEXT_MODIFIED;
    wire->type = types[message->class];
    if (!write_headers(message, how, wire, cause) || !write_properties(message, text, &wire->properties, cause) ||
        !write_body(message, text, wire, cause))
        return false;
    return wire->content.size + wire->properties.size < INT32_MAX ||
           jg_fail(cause, JG_FAULT_TOO_LARGE, "the message is larger than OpenWire's 2 GiB");
}
