#include "explain_sample.h"

#include <math.h>
#include <stdlib.h>

#include "jmsgate/text.h"

void sample_add_named(json_t **container, struct jg_span key, json_t *value) {
    if ((json_is_array(*container)
             ? json_array_append_new(*container, value)
             : json_object_setn_new(*container, key.at ? (const char *)key.at : "", key.size, value)) == 0)
        return;
    json_decref(*container);
    *container = NULL;
}

void sample_add(json_t **container, const char *key, json_t *value) {
    sample_add_named(container, jg_span_text(key), value);
}

json_t *sample_typed(const char *type, json_t *value) {
    json_t *typed = json_object();
    sample_add(&typed, type, value);
    return typed;
}

json_t *sample_show_hex(struct jg_span bytes) {
    struct jg_buffer hex = {0};
    for (size_t i = 0; i < bytes.size; i++) jg_buffer_printf(&hex, "%02x", bytes.at[i]);
    json_t *shown = hex.failed ? NULL : sample_show_text(jg_buffer_span(&hex));
    jg_buffer_deinit(&hex);
    return shown;
}

json_t *sample_show_text(struct jg_span text) {
    return text.at ? json_stringn((const char *)text.at, text.size) : json_null();
}

json_t *sample_show_bytes(struct jg_span bytes) {
    bool readable = jg_utf8_valid(bytes);
    for (size_t i = 0; i < bytes.size && readable; i++)
        readable = bytes.at[i] >= ' ' || (bytes.at[i] >= '\t' && bytes.at[i] <= '\r');
    return readable ? sample_show_text(bytes) : sample_typed("binary", sample_show_hex(bytes));
}

json_t *sample_show_char(uint32_t character) {
    if (character > 0x10ffff || (character & ~0x7ffU) == 0xd800) character = 0xfffd;
    uint8_t text[4];
    return sample_show_text(jg_span_of(text, jg_utf8_encode(character, text)));
}

json_t *sample_show_scalar(struct jg_value value) {
    char digits[JG_NUMBER_TEXT];
    const char *type = jg_type_names[value.type];
    switch (value.type) {
    case JG_NULL: return json_null();
    case JG_BOOLEAN: return json_boolean(value.boolean);
    case JG_STRING: return sample_show_text(jg_value_text(value, digits));
    case JG_BINARY: return sample_typed(type, sample_show_hex(value.bytes));
    case JG_CHAR: return sample_typed(type, sample_show_char((uint16_t)value.integer));
    case JG_FLOAT:
    case JG_DOUBLE: {
        /* By way of its text, so that the float 0.1 shows as 0.1. */
        const char *text = (const char *)jg_value_text(value, digits).at;
        return sample_typed(type, isfinite(value.real) ? json_real(strtod(text, NULL)) : json_string(text));
    }
    default: return sample_typed(type, json_integer(value.integer));
    }
}

bool sample_read_bytes(const struct jg_place *place, struct jg_arena *arena, struct jg_span *out,
                       struct jg_cause *cause) {
    struct jg_value value;
    if (!jg_place_value(place, arena, &value, cause)) return false;
    if (value.type != JG_NULL && value.type != JG_STRING && value.type != JG_BINARY)
        return jg_place_fail(place, cause, "expected a string, or bytes such as {\"binary\": \"00ff\"}");
    *out = value.type == JG_NULL ? JG_ABSENT : value.bytes;
    return true;
}

bool sample_read_char(const struct jg_place *place, uint32_t most, uint32_t *out, struct jg_cause *cause) {
    const char *text = "";
    if (!jg_place_string(place, &text, cause)) return false;
    const uint8_t *at = (const uint8_t *)text;
    size_t size = 1 + (size_t)(*at >= 0xc0) + (size_t)(*at >= 0xe0) + (size_t)(*at >= 0xf0);
    *out = size == 1 ? *at : *at & 0x7fU >> size;
    for (size_t i = 1; i < size; i++) *out = *out << 6 | (at[i] & 0x3f);
    return (strlen(text) == size && *out <= most) ||
           jg_place_fail(place, cause, "expected one character up to U+%X", most);
}

bool sample_one_of(const struct jg_place *object, const char *const *keys, struct jg_place *found,
                   struct jg_cause *cause) {
    *found = (struct jg_place){0};
    for (; *keys; keys++) {
        struct jg_place member = jg_place_key(object, *keys);
        if (member.value && found->value)
            return jg_place_fail(&member, cause, "\"%s\" and \"%s\" cannot both be given", found->key, *keys);
        if (member.value) *found = member;
    }
    return true;
}

struct jg_place sample_untyped(const struct jg_place *place) {
    if (json_object_size(place->value) == 1)
        return jg_place_key(place, json_object_iter_key(json_object_iter(place->value)));
    return (struct jg_place){.value = place->value};
}
