#include "jmsgate/retype.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "jmsgate/text.h"
#include "rule.h"

const char *const jg_type_names[JG_LIST + 2] = {"null",   "boolean", "byte",   "short",  "int", "long", "float",
                                                "double", "char",    "string", "binary", "map", "list", NULL};
const char *const jg_class_names[JG_TEXT_MESSAGE + 2] = {"message", "object", "map", "bytes", "stream", "text", NULL};

/* As Java's valueOf, without its leniency: any word but "true" is false there. */
static bool parse_text(struct jg_value *value, enum jg_type wanted) {
    char text[64] = {0}, *end = NULL;
    size_t size = value->bytes.size;
    if (!size || size >= sizeof text) return false;
    memcpy(text, value->bytes.at, size);
    if (strlen(text) != size || isspace((unsigned char)text[0]) || strpbrk(text, "xX(")) return false;
    if (wanted == JG_BOOLEAN) {
        *value = (struct jg_value){.type = JG_BOOLEAN, .boolean = strcasecmp(text, "true") == 0};
        return value->boolean || strcasecmp(text, "false") == 0;
    }
    errno = 0;
    if (jg_type_is_whole(wanted)) {
        *value = (struct jg_value){.type = JG_LONG, .integer = strtoll(text, &end, 10)};
        return !errno && !*end;
    }
    *value = (struct jg_value){.type = JG_DOUBLE, .real = wanted == JG_FLOAT ? strtof(text, &end) : strtod(text, &end)};
    return !*end && !(errno && isinf(value->real));
}

static bool to_whole(struct jg_value *value, enum jg_type type) {
    if (!jg_type_is_whole(value->type)) {
        if (!(value->real >= -0x1p63 && value->real < 0x1p63) || value->real != trunc(value->real)) return false;
        value->integer = (int64_t)value->real;
    }
    int64_t most = INT64_MAX >> (64 - (8 << (type - JG_BYTE)));
    return value->integer <= most && value->integer >= -most - 1;
}

/* A fraction may be rounded, as fractions are; a whole number, which may be an id, may not. */
static bool to_real(struct jg_value *value, enum jg_type type) {
    struct jg_value from = *value;
    double exact = jg_type_is_whole(from.type) ? (double)from.integer : from.real;
    value->real = type == JG_FLOAT ? (float)exact : exact;
    if (jg_type_is_whole(from.type)) return value->real < 0x1p63 && (int64_t)value->real == from.integer;
    return !isinf(value->real) || isinf(exact);
}

static bool convert(struct jg_value *value, enum jg_type type) {
    if (value->type == JG_STRING && type == JG_BINARY) return true;
    if (value->type == JG_BINARY) return type == JG_STRING && jg_utf8_valid(value->bytes);
    if (value->type == JG_STRING && !parse_text(value, type)) return false;
    if (value->type == type) return true;
    if (!jg_type_is_number(value->type) || !jg_type_is_number(type)) return false;
    return jg_type_is_whole(type) ? to_whole(value, type) : to_real(value, type);
}

bool jg_value_retype(struct jg_value *value, enum jg_type type, struct jg_arena *arena, struct jg_cause *cause) {
    if (value->type == type || value->type == JG_NULL) return true;
    char digits[JG_NUMBER_TEXT];
    struct jg_value converted = *value;
    if (type == JG_STRING && value->type < JG_CHAR) {
        converted.bytes = jg_arena_copy(arena, jg_value_text(*value, digits));
        if (!converted.bytes.at) return jg_no_memory(cause);
    } else if (!convert(&converted, type)) {
        /* The value stays out of the cause, which is logged. */
        return jg_fail(cause, JG_FAULT_FORMAT, "its %s value does not fit the type %s", jg_type_names[value->type],
                       jg_type_names[type]);
    }
    converted.type = type;
    *value = converted;
    return true;
}

bool jg_value_from_json(const json_t *json, struct jg_value *out) {
    switch (json_typeof(json)) {
    case JSON_STRING: *out = jg_string_value(jg_span_of(json_string_value(json), json_string_length(json))); break;
    case JSON_INTEGER: *out = (struct jg_value){.type = JG_LONG, .integer = json_integer_value(json)}; break;
    case JSON_REAL: *out = (struct jg_value){.type = JG_DOUBLE, .real = json_real_value(json)}; break;
    case JSON_TRUE:
    case JSON_FALSE: *out = (struct jg_value){.type = JG_BOOLEAN, .boolean = json_is_true(json)}; break;
    case JSON_NULL: *out = jg_string_value(JG_ABSENT); break;
    default: return false;
    }
    return true;
}

bool jg_place_hex(const struct jg_place *place, struct jg_arena *arena, struct jg_span *out, struct jg_cause *cause) {
    const char *hex = "";
    if (!jg_place_string(place, &hex, cause)) return false;
    uint8_t *bytes = jg_arena_alloc(arena, strlen(hex) / 2);
    if (!bytes) return jg_no_memory(cause);
    *out = jg_span_of(bytes, 0);
    for (; *hex; hex += 2) {
        hex += *hex == '-';
        if (!isxdigit((unsigned char)hex[0]) || !isxdigit((unsigned char)hex[1]))
            return jg_place_fail(place, cause, "expected pairs of hex digits, such as \"00ff\"");
        bytes[out->size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    }
    return true;
}

const char *const jg_property_types[] = {"boolean", "byte",   "short",  "int",    "long",
                                         "float",   "double", "string", "binary", NULL};

enum jg_type jg_type_named(const char *name) {
    enum jg_type type = JG_LIST;
    while (type != JG_NULL && strcmp(jg_type_names[type], name) != 0) type--;
    return type;
}

bool jg_place_value(const struct jg_place *place, struct jg_arena *arena, struct jg_value *out,
                    struct jg_cause *cause) {
    if (jg_value_from_json(place->value, out)) return true;
    if (json_object_size(place->value) != 1)
        return jg_place_fail(place, cause, "expected a plain value, or one with its type, such as {\"int\": 5}");
    if (!jg_place_object(place, jg_property_types, cause)) return false;
    struct jg_place typed = jg_place_key(place, json_object_iter_key(json_object_iter(place->value)));
    enum jg_type type = jg_type_named(typed.key);
    out->type = type;
    if (type == JG_BINARY) return jg_place_hex(&typed, arena, &out->bytes, cause);
    if (!jg_value_from_json(typed.value, out)) return jg_place_fail(&typed, cause, "expected a plain value");
    return jg_value_retype(out, type, arena, cause) || jg_place_fail(&typed, cause, "%s", cause->text);
}

static bool write_text(struct jg_span *header, struct jg_value value, struct jg_arena *arena, struct jg_cause *cause) {
    if (!jg_value_retype(&value, JG_STRING, arena, cause)) return false;
    *header = value.type == JG_NULL ? JG_ABSENT : value.bytes;
    return true;
}

static bool write_number(enum jg_header header, struct jg_message *message, struct jg_value value,
                         struct jg_cause *cause) {
    if (!jg_value_retype(&value, header == JG_HEADER_GROUP_SEQUENCE ? JG_INT : JG_LONG, &message->arena, cause))
        return false;
    if (value.type == JG_NULL) value.integer = header == JG_HEADER_PRIORITY ? UNCHOSEN_PRIORITY : 0;
    if (header == JG_HEADER_PRIORITY && (value.integer < 0 || value.integer > 9))
        return jg_fail(cause, JG_FAULT_FORMAT, "a priority is a number from 0 to 9");
    if (header == JG_HEADER_PRIORITY) message->priority = (uint8_t)value.integer;
    if (header == JG_HEADER_GROUP_SEQUENCE) message->group_sequence = (int32_t)value.integer;
    if (header == JG_HEADER_TIMESTAMP) message->timestamp = value.integer;
    if (header == JG_HEADER_EXPIRATION) message->expiration = value.integer;
    return true;
}

static bool write_delivery_mode(struct jg_message *message, struct jg_value value, struct jg_cause *cause) {
    struct jg_span mode = value.type == JG_STRING ? value.bytes : JG_ABSENT;
    message->persistent = !jg_span_is(mode, "NON_PERSISTENT");
    return !message->persistent || value.type == JG_NULL || jg_span_is(mode, "PERSISTENT") ||
           jg_fail(cause, JG_FAULT_FORMAT, "a delivery mode is \"PERSISTENT\" or \"NON_PERSISTENT\"");
}

bool jg_field_write(struct jg_field field, struct jg_message *message, const struct jg_value *value,
                    struct jg_cause *cause) {
    struct jg_value given = value ? *value : jg_string_value(JG_ABSENT);
    switch (field.header) {
    case JG_NO_HEADER:
        if (!value) jg_message_remove_property(message, field.name);
        return !value || jg_message_set_property(message, field.name, given) || jg_no_memory(cause);
    case JG_HEADER_CORRELATION_ID: return write_text(&message->correlation_id, given, &message->arena, cause);
    case JG_HEADER_TYPE: return write_text(&message->type, given, &message->arena, cause);
    case JG_HEADER_GROUP_ID: return write_text(&message->group_id, given, &message->arena, cause);
    case JG_HEADER_DELIVERY_MODE: return write_delivery_mode(message, given, cause);
    default: return write_number(field.header, message, given, cause);
    }
}
