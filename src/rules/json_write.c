/* Maps and streams as JSON text. */
#include <math.h>
#include <openssl/evp.h>

#include "jmsgate/message_body.h"
#include "rule.h"

static void write_string(struct jg_buffer *out, struct jg_span text) {
    jg_write_u8(out, '"');
    for (size_t plain = 0; text.size; plain = 0) {
        while (plain < text.size && text.at[plain] >= ' ' && text.at[plain] != '"' && text.at[plain] != '\\') plain++;
        jg_write(out, text.at, plain);
        if (plain == text.size) break;
        uint8_t byte = text.at[plain];
        static const char brief[] = {['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\\'] = '\\'};
        if (brief[byte])
            jg_write(out, (char[]){'\\', brief[byte]}, 2);
        else
            jg_write(out, (char[]){'\\', 'u', '0', '0', "01"[byte >> 4], "0123456789abcdef"[byte & 15]}, 6);
        text = jg_span_after(text, plain + 1);
    }
    jg_write_u8(out, '"');
}

static void write_base64(struct jg_buffer *out, struct jg_span bytes) {
    jg_write_u8(out, '"');
    size_t size = (bytes.size + 2) / 3 * 4;
    uint8_t *text = jg_buffer_extend(out, size + 1);
    if (!text) return;
    EVP_EncodeBlock(text, bytes.at, (int)bytes.size);
    text[size] = '"';
}

static bool write_container(struct jg_buffer *out, struct ow_walk walk, struct jg_cause *cause);

static bool write_value(struct jg_buffer *out, struct jg_value value, struct jg_arena *arena, struct jg_cause *cause) {
    char digits[JG_NUMBER_TEXT];
    switch (value.type) {
    case JG_MAP:
    case JG_LIST: return write_container(out, ow_walk_value(value, arena), cause);
    case JG_NULL: jg_write_span(out, JG_LITERAL("null")); break;
    case JG_BINARY: write_base64(out, value.bytes); break;
    case JG_CHAR: /* half a surrogate pair is no character */
        jg_buffer_printf(out, "\"\\u%04x\"", (value.integer & 0xf800) == 0xd800 ? 0xfffd : (uint16_t)value.integer);
        break;
    default:
        if (value.type == JG_STRING || (value.type >= JG_FLOAT && !isfinite(value.real)))
            write_string(out, jg_value_text(value, digits));
        else
            jg_write_span(out, jg_value_text(value, digits));
    }
    return true;
}

static bool write_container(struct jg_buffer *out, struct ow_walk walk, struct jg_cause *cause) {
    bool map = walk.container == OW_IN_MAP;
    jg_write_u8(out, map ? '{' : '[');
    struct jg_property entry;
    for (bool first = true; ow_walk_next(&walk, &entry); first = false) {
        if (!first) jg_write_u8(out, ',');
        if (map) write_string(out, entry.name);
        if (map) jg_write_u8(out, ':');
        if (!write_value(out, entry.value, walk.arena, cause)) return false;
    }
    jg_write_u8(out, map ? '}' : ']');
    return jg_walk_finish(&walk, cause);
}

bool jg_json_write_body(struct jg_message *message, struct jg_cause *cause) {
    bool written = write_container(&message->scratch, jg_walk_body(message), cause);
    struct jg_span text = jg_arena_adopt(&message->arena, &message->scratch);
    if (!written) return false;
    if (!text.at) return jg_no_memory(cause);
    jg_message_set_body(message, JG_TEXT_MESSAGE, text);
    return true;
}
