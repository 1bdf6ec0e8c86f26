/* Ids as the AMQP JMS mapping spells them, so that Qpid JMS and an OpenWire client see the same one. */
#include "values.h"

#define MARK "ID:AMQP_"

static bool is_marked(struct jg_span text) {
    static const char *const markers[] = {"UUID:", "ULONG:", "BINARY:", "STRING:", "NO_PREFIX:"};
    if (!jg_span_skip(&text, JG_LITERAL(MARK))) return false;
    for (size_t i = 0; i < JG_COUNT(markers); i++)
        if (jg_span_starts(text, jg_span_text(markers[i]))) return true;
    return false;
}

bool jg_id_from_amqp(struct conversion *conversion, const struct amqp_value *id, bool correlation,
                     struct jg_span *out) {
    struct jg_arena *arena = &conversion->message->arena;
    uint8_t spelled[UUID_TEXT_SIZE];
    struct jg_span prefix, text = {spelled, 0};
    *out = JG_ABSENT;
    if (id->type == AMQP_NULL) return true;
    switch (id->descriptor.at ? AMQP_STRING : id->type) {
    case AMQP_UUID:
        prefix = JG_LITERAL(MARK "UUID:");
        text.size = (size_t)(jg_put_uuid(spelled, id->bytes.at) - spelled);
        break;
    case AMQP_ULONG:
        prefix = JG_LITERAL(MARK "ULONG:");
        text.size = (size_t)(jg_put_unsigned(spelled, id->natural) - spelled);
        break;
    case AMQP_BINARY:
        prefix = JG_LITERAL(MARK "BINARY:");
        text = jg_hex(arena, id->bytes);
        break;
    default: /* a string, or a type that AMQP does not allow here but some senders use */
        if (!jg_key_from_amqp(conversion, id, &text)) return false;
        if (is_marked(text)) {
            prefix = JG_LITERAL(MARK "STRING:");
        } else if (correlation || jg_span_starts(text, JG_LITERAL("ID:"))) {
            *out = text;
            return true;
        } else {
            prefix = JG_LITERAL(MARK "NO_PREFIX:");
        }
    }
    if (text.at) *out = jg_join(arena, prefix, text);
    return out->at || jg_no_memory(conversion->cause);
}

static bool parse_hex(struct jg_span text, uint8_t *out) {
    for (size_t i = 0; i + 1 < text.size; i += 2) {
        int high = jg_hex_digit(text.at[i]), low = jg_hex_digit(text.at[i + 1]);
        if (high < 0 || low < 0) return false;
        out[i / 2] = (uint8_t)(high << 4 | low);
    }
    return text.size % 2 == 0;
}

static bool write_uuid(struct jg_buffer *out, struct jg_span text) {
    static const size_t groups[] = {8, 4, 4, 4, 12};
    uint8_t uuid[UUID_SIZE], *to = uuid;
    struct jg_span group;
    for (size_t i = 0; i < JG_COUNT(groups); to += groups[i++] / 2)
        if (!jg_span_split(&text, '-', &group) || group.size != groups[i] || !parse_hex(group, to)) return false;
    if (text.at) return false;
    amqp_write_bytes(out, AMQP_UUID, jg_span_of(uuid, sizeof uuid));
    return true;
}

static bool write_ulong(struct jg_buffer *out, struct jg_span text) {
    uint64_t number = 0;
    for (size_t i = 0; i < text.size; i++)
        if (text.at[i] < '0' || text.at[i] > '9' || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, text.at[i] - '0', &number))
            return false;
    if (text.size) amqp_write_scalar(out, AMQP_ULONG, number);
    return text.size != 0;
}

static bool write_binary(struct jg_buffer *out, struct jg_span text) {
    size_t start = out->size, size = text.size / 2;
    if (text.size % 2) return false;
    amqp_write_bytes(out, AMQP_BINARY, jg_span_of(text.at, size)); /* for its length; the bytes are replaced */
    if (out->failed || parse_hex(text, out->at + out->size - size)) return true;
    jg_buffer_truncate(out, start);
    return false;
}

/* False, with nothing written, if the marker is unknown or what follows does not suit it. */
static bool write_marked(struct jg_buffer *out, struct jg_span rest) {
    if (jg_span_skip(&rest, JG_LITERAL("UUID:"))) return write_uuid(out, rest);
    if (jg_span_skip(&rest, JG_LITERAL("ULONG:"))) return write_ulong(out, rest);
    if (jg_span_skip(&rest, JG_LITERAL("BINARY:"))) return write_binary(out, rest);
    if (!jg_span_skip(&rest, JG_LITERAL("NO_PREFIX:")) && !jg_span_skip(&rest, JG_LITERAL("STRING:"))) return false;
    amqp_write_string(out, rest);
    return true;
}

void jg_id_to_amqp(struct jg_buffer *out, struct jg_span id) {
    struct jg_span rest = id;
    if (!jg_span_skip(&rest, JG_LITERAL(MARK)) || !write_marked(out, rest)) amqp_write_string(out, id);
}
