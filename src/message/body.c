#include "hints.h"

bool jg_message_set_encoding(struct jg_message *message, enum jg_encoding encoding) {
    jg_message_remove_property(message, JG_LITERAL(JG_HINT_ENCODING));
    return encoding == JG_AS_DEFAULT ||
           jg_message_add_property(message, JG_LITERAL(JG_HINT_ENCODING),
                                   (struct jg_value){.type = JG_SHORT, .integer = encoding});
}

bool jg_message_class_is_annotated(const struct jg_message *message) {
    return (message->shape & (SHAPE_FROM_AMQP | SHAPE_NO_CLASS)) == SHAPE_FROM_AMQP;
}

void jg_message_set_body(struct jg_message *message, enum jg_class class, struct jg_span body) {
    jg_message_remove_property(message, JG_LITERAL(JG_HINT_ENCODING));
    jg_message_remove_property(message, JG_LITERAL(JG_HINT_BODY));
    message->class = class;
    message->body = body;
    message->portable_body = JG_ABSENT;
    message->body_form = class == JG_MAP_MESSAGE || class == JG_STREAM_MESSAGE ? JG_BODY_OPENWIRE : JG_BODY_BYTES;
    if (!body.at) message->body_form = JG_BODY_NONE;
}

struct ow_walk jg_walk_body(struct jg_message *message) {
    return ow_walk_start(message->body_form == JG_BODY_OPENWIRE ? message->body : JG_ABSENT,
                         message->class == JG_MAP_MESSAGE ? OW_IN_MAP : OW_IN_STREAM, &message->arena);
}

bool jg_walk_finish(const struct ow_walk *walk, struct jg_cause *cause) {
    static const char *const names[] = {[OW_IN_MAP] = "map", [OW_IN_LIST] = "list", [OW_IN_STREAM] = "stream"};
    return !walk->reader.failed ||
           jg_fail(
               cause, JG_FAULT_FORMAT,
               "a %s in the message is cut short, has an unknown type or malformed text, or nests more than %d deep",
               names[walk->container], JG_MAX_NESTING);
}

static void start(struct jg_builder *builder) {
    if (builder->bytes.size == 0 && builder->container != OW_IN_STREAM) jg_write_u32(&builder->bytes, 0);
}

void jg_builder_add(struct jg_builder *builder, struct jg_span name, struct jg_value value) {
    start(builder);
    builder->count++;
    if ((builder->container == OW_IN_MAP && !ow_write_key(&builder->bytes, name, OW_TEXT_UNCHANGED)) ||
        !ow_write_value(&builder->bytes, &value, OW_TEXT_UNCHANGED, NULL))
        builder->key_too_long = true;
}

bool jg_builder_finish_value(struct jg_builder *builder, struct jg_arena *arena, struct jg_value *out,
                             struct jg_cause *cause) {
    start(builder);
    if (builder->container != OW_IN_STREAM) jg_patch_u32(&builder->bytes, 0, builder->count);
    out->type = builder->container == OW_IN_MAP ? JG_MAP : JG_LIST;
    out->bytes = jg_arena_adopt(arena, &builder->bytes);
    jg_buffer_deinit(&builder->bytes);
    if (builder->key_too_long)
        return jg_fail(cause, JG_FAULT_FORMAT, "a map key is longer than OpenWire's %d bytes", OW_MAX_KEY);
    return out->bytes.at || jg_no_memory(cause);
}

bool jg_builder_finish_body(struct jg_builder *builder, struct jg_message *message, struct jg_cause *cause) {
    struct jg_value built;
    if (!jg_builder_finish_value(builder, &message->arena, &built, cause)) return false;
    if (builder->container == OW_IN_LIST) built.bytes = jg_span_after(built.bytes, sizeof(uint32_t));
    jg_message_set_body(message, built.type == JG_MAP ? JG_MAP_MESSAGE : JG_STREAM_MESSAGE, built.bytes);
    return true;
}
