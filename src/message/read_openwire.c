#include "hints.h"
#include "values.h"

static inline bool read_text(struct jg_message *message, struct jg_span wire, const char *name, struct jg_span *out,
                             struct jg_cause *cause) {
    *out = wire;
    if (wire.size == 0 || jg_utf8_from_java(wire, &message->arena, out)) return true;
    return jg_fail(cause, JG_FAULT_FORMAT, "the message's %s is neither modified nor standard UTF-8", name);
}

/* What Java's MessageId.toString gives. */
static bool read_id(struct jg_message *message, const struct ow_message_id *id, struct jg_cause *cause) {
    struct jg_span text;
    if (id->type == OW_NULL) return true;
    if (!read_text(message, id->text_view.at ? id->text_view : id->producer.connection, "JMSMessageID", &text, cause))
        return false;
    if (!text.at) return true;
    if (id->text_view.at) {
        message->id =
            jg_span_starts(text, JG_LITERAL("ID:")) ? text : jg_join(&message->arena, JG_LITERAL("ID:"), text);
        return message->id.at || jg_no_memory(cause);
    }
    const int64_t numbers[] = {id->producer.session, id->producer.value, id->producer_sequence};
    uint8_t *start = jg_arena_alloc(&message->arena, text.size + JG_COUNT(numbers) * (LONGEST_INTEGER + 2));
    if (!start) return jg_no_memory(cause);
    jg_copy(start, text);
    uint8_t *end = start + text.size;
    for (size_t i = 0; i < JG_COUNT(numbers); i++) {
        *end++ = ':';
        end = jg_put_signed(end, numbers[i]);
    }
    message->id = jg_span_of(start, (size_t)(end - start));
    return true;
}

static bool read_headers(struct jg_message *message, const struct ow_message *wire, struct jg_cause *cause) {
    message->timestamp = wire->timestamp;
    message->expiration = wire->expiration;
    message->group_sequence = wire->group_sequence;
    message->redeliveries = wire->redeliveries > 0 ? (uint32_t)wire->redeliveries : 0;
    message->acquired_before = wire->redeliveries > 0;
    message->priority = wire->priority < 0 ? 0 : (uint8_t)wire->priority;
    if (message->priority > HIGHEST_PRIORITY) message->priority = HIGHEST_PRIORITY;
    message->persistent = wire->persistent;
    if (!jg_destination_from_openwire(wire->destination, &message->arena, &message->destination) ||
        !jg_destination_from_openwire(wire->reply_to, &message->arena, &message->reply_to))
        return jg_fail(cause, JG_FAULT_DESTINATION, "the name of the message's destination or reply-to is not text");
    return read_id(message, &wire->id, cause) &&
           read_text(message, wire->correlation_id, "JMSCorrelationID", &message->correlation_id, cause) &&
           read_text(message, wire->jms_type, "JMSType", &message->type, cause) &&
           read_text(message, wire->group_id, "JMSXGroupID", &message->group_id, cause) &&
           read_text(message, wire->user_id, "JMSXUserID", &message->user_id, cause);
}

static bool read_properties(struct jg_message *message, struct jg_span bytes, struct jg_cause *cause) {
    struct ow_walk walk = ow_walk_start(bytes, OW_IN_MAP, &message->arena);
    for (; walk.left; message->property_count++) {
        struct jg_property *next = jg_message_next_property(message);
        if (!next) return jg_no_memory(cause);
        if (!ow_walk_next(&walk, next)) break;
    }
    return !walk.reader.failed ||
           jg_fail(cause, JG_FAULT_FORMAT,
                   "the message's properties are cut short, have an unknown type or malformed text, or nest more than "
                   "%d deep",
                   JG_MAX_NESTING);
}

static bool inflate(struct jg_message *message, size_t max_size, struct jg_span *content, struct jg_cause *cause) {
    if (!ow_inflate(&message->inflater, *content, message->class == JG_BYTES_MESSAGE, max_size, &message->scratch,
                    cause)) {
        jg_buffer_clear(&message->scratch);
        return false;
    }
    *content = jg_arena_adopt(&message->arena, &message->scratch);
    return content->at || jg_no_memory(cause);
}

static bool read_text_body(struct jg_message *message, struct jg_span content, struct jg_cause *cause) {
    struct jg_reader reader = jg_reader_of(content);
    uint32_t size = jg_read_u32(&reader);
    if (size == UINT32_MAX) return true; /* Java's other way to say null */
    struct jg_span text = jg_read_span(&reader, size);
    if (reader.failed) return jg_fail(cause, JG_FAULT_FORMAT, "the message's text is shorter than its stated length");
    message->body_form = JG_BODY_BYTES;
    return read_text(message, text, "text", &message->body, cause);
}

static bool read_body(struct jg_message *message, const struct ow_message *wire, size_t max_size,
                      struct jg_cause *cause) {
    struct jg_span content = wire->content;
    if (wire->content_prefix.size) {
        content = jg_join(&message->arena, wire->content_prefix, content);
        if (!content.at) return jg_no_memory(cause);
    }
    if (content.size && wire->compressed && !inflate(message, max_size, &content, cause)) return false;
    /* JMS gives a plain Message no body, but its content is not ours to drop. */
    if (content.size && message->class == JG_PLAIN_MESSAGE) message->class = JG_BYTES_MESSAGE;
    if (content.size == 0) return true;
    if (message->class == JG_TEXT_MESSAGE) return read_text_body(message, content, cause);
    bool container = message->class == JG_MAP_MESSAGE || message->class == JG_STREAM_MESSAGE;
    message->body_form = container ? JG_BODY_OPENWIRE : JG_BODY_BYTES;
    message->body = content;
    return true;
}

bool jg_message_read_openwire(struct jg_message *message, const struct ow_message *wire,
                              const struct jg_translation *how, struct jg_cause *cause) {
    static const enum jg_class classes[] = {JG_PLAIN_MESSAGE,  JG_BYTES_MESSAGE,  JG_MAP_MESSAGE,
                                            JG_OBJECT_MESSAGE, JG_STREAM_MESSAGE, JG_TEXT_MESSAGE};
    jg_message_reset(message);
    if (wire->type == OW_BLOB_MESSAGE)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED,
                       "a BlobMessage cannot be translated: it holds only a URL, so send the bytes as a BytesMessage");
    if (!ow_is_message(wire->type)) return jg_fail(cause, JG_FAULT_PROTOCOL, "type %d is not a message", wire->type);
    message->class = classes[wire->type - OW_MESSAGE];
    return read_headers(message, wire, cause) && read_properties(message, wire->properties, cause) &&
           read_body(message, wire, how->max_size, cause);
}
