/* Maps and streams as JSON text, and back. */
#include <math.h>
#include <openssl/evp.h>

#include "jmsgate/limits.h"
#include "jmsgate/message_body.h"
#include "rule.h"

/* Parsing builds a tree that can be many times the size of the text. */
enum { MAX_JSON_BODY = 4 * 1024 * 1024 };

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

static bool fits(json_t *json, int levels) {
    if (!json_is_object(json) && !json_is_array(json)) return true;
    if (!levels) return false;
    const char *key = NULL;
    size_t index = 0;
    json_t *item = NULL;
    json_object_foreach (json, key, item)
        if (strlen(key) > OW_MAX_KEY / 2 || !fits(item, levels - 1)) return false;
    json_array_foreach (json, index, item)
        if (!fits(item, levels - 1)) return false;
    return true;
}

static bool add_items(struct jg_builder *builder, json_t *json, struct jg_arena *arena, struct jg_cause *cause);

static bool add_item(struct jg_builder *builder, const char *key, json_t *json, struct jg_arena *arena,
                     struct jg_cause *cause) {
    struct jg_value value;
    if (!jg_value_from_json(json, &value)) {
        struct jg_builder nested = {.container = json_is_object(json) ? OW_IN_MAP : OW_IN_LIST};
        if (!add_items(&nested, json, arena, cause) || !jg_builder_finish_value(&nested, arena, &value, cause))
            return false;
    }
    jg_builder_add(builder, jg_span_text(key), value);
    return true;
}

/* A failure releases the builder. */
static bool add_items(struct jg_builder *builder, json_t *json, struct jg_arena *arena, struct jg_cause *cause) {
    const char *key = NULL;
    size_t index = 0;
    json_t *item = NULL;
    bool added = true;
    json_object_foreach (json, key, item) added = added && add_item(builder, key, item, arena, cause);
    json_array_foreach (json, index, item) added = added && add_item(builder, NULL, item, arena, cause);
    if (!added) jg_buffer_deinit(&builder->bytes);
    return added;
}

bool jg_json_read_body(struct jg_message *message, enum jg_class class, struct jg_cause *cause) {
    struct jg_span text = message->body;
    if (text.size > MAX_JSON_BODY)
        return jg_fail(cause, JG_FAULT_TOO_LARGE, "a rule makes a %s of JSON, which takes 4 MiB at most, not %zu bytes",
                       jg_class_names[class], text.size);
    jg_span_skip(&text, JG_LITERAL("\xef\xbb\xbf"));
    json_error_t error;
    json_t *json = json_loadb((const char *)text.at, text.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!json) return (error.text[0] && json_error_code(&error) != json_error_out_of_memory) || jg_no_memory(cause);
    struct jg_builder builder = {.container = class == JG_MAP_MESSAGE ? OW_IN_MAP : OW_IN_STREAM};
    /* Java cannot read a map or a list out of a stream. */
    bool done = !fits(json, class == JG_MAP_MESSAGE ? JG_MAX_NESTING - 1 : 1) ||
                (add_items(&builder, json, &message->arena, cause) && jg_builder_finish_body(&builder, message, cause));
    json_decref(json);
    return done;
}
