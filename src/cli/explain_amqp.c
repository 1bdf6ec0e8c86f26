/* An AMQP message from and to JSON. */
#include <inttypes.h>
#include <stdlib.h>

#include "explain_sample.h"
#include "jmsgate/amqp_value.h"
#include "jmsgate/limits.h"

enum { FIRST_PROPERTY_KEY = AMQP_HEADER_FIELDS, FIRST_BODY_KEY = AMQP_HEADER_FIELDS + AMQP_PROPERTIES_FIELDS + 3 };

/* The header's fields, those of the properties section, the maps, and the body's sections, each in wire order. */
const char *const sample_amqp_keys[] = {
    "durable",
    "priority",
    "ttl",
    "first_acquirer",
    "delivery_count",
    "message_id",
    "user_id",
    "to",
    "subject",
    "reply_to",
    "correlation_id",
    "content_type",
    "content_encoding",
    "absolute_expiry_time",
    "creation_time",
    "group_id",
    "group_sequence",
    "reply_to_group_id",
    "annotations",
    "properties",
    "footer",
    "data",
    "sequence",
    "value",
    NULL,
};

/* The types that the specification gives those fields, which a sample therefore leaves out. AMQP_NULL for any. */
static const enum amqp_type field_types[AMQP_HEADER_FIELDS + AMQP_PROPERTIES_FIELDS] = {
    AMQP_BOOLEAN, AMQP_UBYTE,     AMQP_UINT,      AMQP_BOOLEAN, AMQP_UINT, AMQP_NULL,
    AMQP_BINARY,  AMQP_STRING,    AMQP_STRING,    AMQP_STRING,  AMQP_NULL, AMQP_SYMBOL,
    AMQP_SYMBOL,  AMQP_TIMESTAMP, AMQP_TIMESTAMP, AMQP_STRING,  AMQP_UINT, AMQP_STRING,
};

/* Indexed by enum amqp_type. */
static const char *const type_names[] = {
    "null",       "boolean", "ubyte",  "ushort", "uint",   "ulong",     "byte",      "short",
    "int",        "long",    "float",  "double", "char",   "timestamp", "decimal32", "decimal64",
    "decimal128", "uuid",    "binary", "string", "symbol", "list",      "map",       NULL,
};

struct writing {
    struct jg_buffer *out;
    struct jg_cause *cause;
    struct jg_arena arena;
    unsigned depth;
};

static bool write_value(struct writing *writing, const struct jg_place *place);

static bool write_compound(struct writing *writing, const struct jg_place *place, enum amqp_type type,
                           enum amqp_type key_type) {
    if (!(type == AMQP_MAP ? jg_place_object(place, NULL, writing->cause) : jg_place_array(place, writing->cause)))
        return false;
    if (++writing->depth > 2 * JG_MAX_NESTING) return jg_place_fail(place, writing->cause, "it nests too deep");
    size_t begun = amqp_begin(writing->out, type);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (place->value, key, value) {
        struct jg_place member = jg_place_key(place, key);
        amqp_write_bytes(writing->out, key_type, jg_span_text(key));
        if (!write_value(writing, &member)) return false;
    }
    for (size_t i = 0; i < json_array_size(place->value); i++) {
        struct jg_place item = jg_place_item(place, i);
        if (!write_value(writing, &item)) return false;
    }
    amqp_end(writing->out, begun, 2 * json_object_size(place->value) + json_array_size(place->value));
    writing->depth--;
    return true;
}

static bool read_whole(const struct jg_place *place, enum amqp_type type, uint64_t *bits, struct jg_cause *cause) {
    static const int64_t most[] = {
        [AMQP_UBYTE] = UINT8_MAX, [AMQP_USHORT] = UINT16_MAX, [AMQP_UINT] = UINT32_MAX,
        [AMQP_ULONG] = INT64_MAX, [AMQP_BYTE] = INT8_MAX,     [AMQP_SHORT] = INT16_MAX,
        [AMQP_INT] = INT32_MAX,   [AMQP_LONG] = INT64_MAX,    [AMQP_TIMESTAMP] = INT64_MAX,
    };
    const char *digits = json_string_value(place->value);
    if (type == AMQP_ULONG && digits) { /* JSON's numbers end at 2^63 */
        char again[JG_NUMBER_TEXT];
        *bits = strtoull(digits, NULL, 10);
        (void)snprintf(again, sizeof again, "%" PRIu64, *bits);
        return strcmp(again, digits) == 0 || jg_place_fail(place, cause, "expected the digits of a ulong");
    }
    int64_t number = 0;
    bool read = jg_place_integer(place, type <= AMQP_ULONG ? 0 : -most[type] - 1, most[type], &number, cause);
    *bits = (uint64_t)number;
    return read;
}

static bool read_real(struct writing *writing, const struct jg_place *place, enum amqp_type type, uint64_t *bits) {
    struct jg_value value = {.type = JG_MAP};
    jg_value_from_json(place->value, &value);
    if (!jg_value_retype(&value, type == AMQP_FLOAT ? JG_FLOAT : JG_DOUBLE, &writing->arena, writing->cause) ||
        value.type == JG_NULL)
        return jg_place_fail(place, writing->cause, "expected a number that fits a %s", type_names[type]);
    float single = (float)value.real;
    uint32_t single_bits = 0;
    memcpy(&single_bits, &single, sizeof single);
    memcpy(bits, &value.real, sizeof *bits);
    if (type == AMQP_FLOAT) *bits = single_bits;
    return true;
}

static bool write_bytes(struct writing *writing, const struct jg_place *place, enum amqp_type type) {
    static const size_t sizes[AMQP_BINARY + 1] = {
        [AMQP_DECIMAL32] = 4, [AMQP_DECIMAL64] = 8, [AMQP_DECIMAL128] = 16, [AMQP_UUID] = 16};
    const char *text = "";
    struct jg_span bytes = JG_ABSENT;
    if (!jg_place_string(place, &text, writing->cause)) return false;
    if (type <= AMQP_BINARY && !jg_place_hex(place, &writing->arena, &bytes, writing->cause)) return false;
    if (type < AMQP_BINARY && bytes.size != sizes[type])
        return jg_place_fail(place, writing->cause, "a %s has %zu hex digits", type_names[type], 2 * sizes[type]);
    amqp_write_bytes(writing->out, type, type <= AMQP_BINARY ? bytes : jg_span_text(text));
    return true;
}

static bool write_as(struct writing *writing, const struct jg_place *place, enum amqp_type type) {
    if (type >= AMQP_LIST) return write_compound(writing, place, type, AMQP_STRING);
    if (type >= AMQP_DECIMAL32) return write_bytes(writing, place, type);
    bool read = true, flag = false;
    uint32_t character = 0;
    uint64_t bits = 0;
    if (type == AMQP_BOOLEAN)
        read = jg_place_boolean(place, &flag, writing->cause);
    else if (type == AMQP_CHAR)
        read = sample_read_char(place, 0x10ffff, &character, writing->cause);
    else if (type == AMQP_FLOAT || type == AMQP_DOUBLE)
        read = read_real(writing, place, type, &bits);
    else if (type != AMQP_NULL)
        read = read_whole(place, type, &bits, writing->cause);
    amqp_write_scalar(writing->out, type, bits | character | flag);
    return read;
}

static bool write_value(struct writing *writing, const struct jg_place *place) {
    static const enum amqp_type plain[] = {
        [JSON_STRING] = AMQP_STRING, [JSON_INTEGER] = AMQP_LONG,  [JSON_REAL] = AMQP_DOUBLE,
        [JSON_TRUE] = AMQP_BOOLEAN,  [JSON_FALSE] = AMQP_BOOLEAN, [JSON_NULL] = AMQP_NULL,
    };
    if (!json_is_object(place->value) && !json_is_array(place->value))
        return write_as(writing, place, plain[json_typeof(place->value)]);
    struct jg_place inner = sample_untyped(place);
    if (!inner.key)
        return jg_place_fail(place, writing->cause, "name its type, as in {\"map\": { ... }} or {\"list\": [ ... ]}");
    if (!jg_place_object(place, type_names, writing->cause)) return false;
    enum amqp_type type = AMQP_NULL;
    while (type < AMQP_MAP && strcmp(type_names[type], inner.key) != 0) type++;
    return write_as(writing, &inner, type);
}

static bool write_data(struct writing *writing, const struct jg_place *place) {
    struct jg_span bytes = JG_ABSENT;
    if (!sample_read_bytes(place, &writing->arena, &bytes, writing->cause)) return false;
    amqp_write_bytes(writing->out, AMQP_BINARY, bytes);
    return true;
}

static bool write_field(struct writing *writing, const struct jg_place *place, enum amqp_type type) {
    if (!place->value || json_is_null(place->value)) return write_as(writing, place, AMQP_NULL);
    if (type == AMQP_BINARY) return write_data(writing, place);
    return type == AMQP_NULL ? write_value(writing, place) : write_as(writing, place, type);
}

static bool write_fields(struct writing *writing, const struct jg_place *place, enum amqp_section section, size_t first,
                         size_t count) {
    while (count && !json_object_get(place->value, sample_amqp_keys[first + count - 1])) count--;
    if (!count) return true;
    amqp_write_descriptor(writing->out, section);
    size_t begun = amqp_begin(writing->out, AMQP_LIST);
    for (size_t i = first; i < first + count; i++) {
        struct jg_place field = jg_place_key(place, sample_amqp_keys[i]);
        if (!write_field(writing, &field, field_types[i])) return false;
    }
    amqp_end(writing->out, begun, count);
    return true;
}

static bool write_section(struct writing *writing, const struct jg_place *place, const char *key,
                          enum amqp_section section) {
    struct jg_place member = jg_place_key(place, key);
    if (!member.value) return true;
    amqp_write_descriptor(writing->out, section);
    if (section == AMQP_DATA) return write_data(writing, &member);
    if (section == AMQP_VALUE) return write_value(writing, &member);
    return write_compound(writing, &member, section == AMQP_SEQUENCE ? AMQP_LIST : AMQP_MAP,
                          section == AMQP_APPLICATION_PROPERTIES ? AMQP_STRING : AMQP_SYMBOL);
}

bool sample_read_amqp(const struct jg_place *place, struct jg_buffer *out, struct jg_cause *cause) {
    struct writing writing = {.out = out, .cause = cause};
    struct jg_place body;
    bool read = jg_place_object(place, sample_amqp_keys, cause) &&
                sample_one_of(place, sample_amqp_keys + FIRST_BODY_KEY, &body, cause) &&
                write_fields(&writing, place, AMQP_HEADER, 0, AMQP_HEADER_FIELDS) &&
                write_section(&writing, place, "annotations", AMQP_MESSAGE_ANNOTATIONS) &&
                write_fields(&writing, place, AMQP_PROPERTIES, FIRST_PROPERTY_KEY, AMQP_PROPERTIES_FIELDS) &&
                write_section(&writing, place, "properties", AMQP_APPLICATION_PROPERTIES) &&
                write_section(&writing, place, "data", AMQP_DATA) &&
                write_section(&writing, place, "sequence", AMQP_SEQUENCE) &&
                write_section(&writing, place, "value", AMQP_VALUE) &&
                write_section(&writing, place, "footer", AMQP_FOOTER);
    jg_arena_deinit(&writing.arena);
    if (read && !json_string_length(json_object_get(place->value, "to")))
        return jg_place_fail(place, cause, "it needs a \"to\" address, such as \"orders\"");
    return read && (!out->failed || jg_no_memory(cause));
}

static json_t *show_value(const struct amqp_value *value);

static json_t *show_items(const struct amqp_value *compound) {
    json_t *shown = compound->type == AMQP_MAP ? json_object() : json_array();
    struct amqp_items items = amqp_items_of(compound);
    for (struct amqp_value key = {0}, item;
         (compound->type != AMQP_MAP || amqp_next(&items, &key)) && amqp_next(&items, &item);)
        sample_add_named(&shown, amqp_is_text(&key) ? key.bytes : JG_LITERAL("?"), show_value(&item));
    return shown;
}

static json_t *show_untyped(const struct amqp_value *value) {
    if (value->type >= AMQP_LIST) return show_items(value);
    if (value->type >= AMQP_STRING) return sample_show_text(value->bytes);
    if (value->type >= AMQP_DECIMAL32) return sample_show_hex(value->bytes);
    if (value->type == AMQP_BOOLEAN) return json_boolean(value->natural);
    if (value->type == AMQP_CHAR) return sample_show_char((uint32_t)value->natural);
    if (value->type == AMQP_ULONG && value->integer < 0) return json_sprintf("%" PRIu64, value->natural);
    return value->type == AMQP_NULL ? json_null() : json_integer(value->integer);
}

static json_t *show_value(const struct amqp_value *value) {
    if (value->type == AMQP_FLOAT || value->type == AMQP_DOUBLE) {
        struct jg_value number = {.type = JG_DOUBLE};
        uint32_t bits = (uint32_t)value->natural;
        float single = 0;
        memcpy(&single, &bits, sizeof single);
        memcpy(&number.real, &value->natural, sizeof number.real);
        return sample_show_scalar(value->type == AMQP_FLOAT ? (struct jg_value){JG_FLOAT, .real = single} : number);
    }
    if (value->type <= AMQP_BOOLEAN || value->type == AMQP_STRING) return show_untyped(value);
    return sample_typed(value->type == AMQP_ARRAY ? "array" : type_names[value->type], show_untyped(value));
}

static void show_fields(json_t **shown, const struct amqp_value *list, size_t first, size_t count) {
    struct amqp_items items = amqp_items_of(list);
    struct amqp_value field;
    for (size_t i = first; i < first + count && amqp_next(&items, &field); i++) {
        if (field.type == AMQP_NULL) continue;
        if (field_types[i] == AMQP_BINARY)
            sample_add(shown, sample_amqp_keys[i], sample_show_bytes(field.bytes));
        else
            sample_add(shown, sample_amqp_keys[i],
                       field.type == field_types[i] ? show_untyped(&field) : show_value(&field));
    }
}

json_t *sample_show_amqp(struct jg_span bytes) {
    struct amqp_sections sections;
    struct jg_cause cause;
    if (!amqp_split(bytes, &sections, &cause)) return NULL;
    json_t *shown = json_object();
    show_fields(&shown, &sections.header, 0, AMQP_HEADER_FIELDS);
    if (sections.annotations.count) sample_add(&shown, "annotations", show_items(&sections.annotations));
    show_fields(&shown, &sections.properties, FIRST_PROPERTY_KEY, AMQP_PROPERTIES_FIELDS);
    if (sections.application_properties.count)
        sample_add(&shown, "properties", show_items(&sections.application_properties));
    if (sections.body_kind == AMQP_DATA) sample_add(&shown, "data", sample_show_bytes(sections.body.bytes));
    if (sections.body_kind == AMQP_SEQUENCE) sample_add(&shown, "sequence", show_items(&sections.body));
    if (sections.body_kind == AMQP_VALUE) sample_add(&shown, "value", show_value(&sections.body));
    if (sections.footer.count) sample_add(&shown, "footer", show_items(&sections.footer));
    return shown;
}
