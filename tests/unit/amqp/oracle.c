#include "oracle.h"

#include <proton/codec.h>
#include <stdlib.h>

#include "jmsgate/text.h"
#include "testing.h"

void proton_write(struct jg_buffer *out, const char *format, ...) {
    pn_data_t *data = pn_data(0);
    va_list arguments;
    va_start(arguments, format);
    assert_int_equal(pn_data_vfill(data, format, arguments), 0);
    va_end(arguments);
    size_t start = out->size, room = (size_t)pn_data_encoded_size(data) + 16;
    ssize_t size = pn_data_encode(data, (char *)jg_buffer_extend(out, room), room);
    assert_true(size > 0);
    jg_buffer_truncate(out, start + (size_t)size);
    pn_data_free(data);
}

void write_unhexed(struct jg_buffer *out, const char *hex) {
    for (; *hex; hex++) {
        if (*hex == ' ') continue;
        jg_write_u8(out, (uint8_t)(jg_hex_digit((uint8_t)hex[0]) * 16 + jg_hex_digit((uint8_t)hex[1])));
        hex++;
    }
}

static void show_scalar(struct jg_buffer *text, enum amqp_type type, uint64_t bits, struct jg_span bytes) {
    static const char *const names[] = {"null",  "bool",  "ubyte",  "ushort", "uint",   "ulong", "byte",
                                        "short", "int",   "long",   "float",  "double", "char",  "time",
                                        "dec32", "dec64", "dec128", "uuid",   "bin"};
    if (type == AMQP_NULL) {
        jg_buffer_printf(text, "null");
    } else if (type >= AMQP_STRING) {
        jg_write_u8(text, type == AMQP_STRING ? '"' : '\'');
        for (size_t i = 0; i < bytes.size; i++)
            jg_write_span(text, bytes.at[i] ? jg_span_of(bytes.at + i, 1) : JG_LITERAL("\\0"));
        jg_write_u8(text, type == AMQP_STRING ? '"' : '\'');
    } else if (type >= AMQP_DECIMAL32) {
        jg_buffer_printf(text, "%s:", names[type]);
        jg_write_hex(text, bytes);
    } else if (type == AMQP_FLOAT || type == AMQP_DOUBLE || type == AMQP_CHAR) {
        jg_buffer_printf(text, "%s:%llX", names[type], (unsigned long long)bits);
    } else if (type == AMQP_ULONG) {
        jg_buffer_printf(text, "ulong:%llu", (unsigned long long)bits);
    } else {
        jg_buffer_printf(text, "%s:%lld", names[type], (long long)bits);
    }
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(jg_buffer_text((struct jg_buffer *)a), jg_buffer_text((struct jg_buffer *)b));
}

/* Frees the items. */
static void show_items(struct jg_buffer *text, enum amqp_type type, struct jg_buffer *items, size_t count) {
    const char *brackets = type == AMQP_MAP ? "{}" : type == AMQP_LIST ? "[]" : "<>";
    for (size_t i = 0; i < count; i++) (void)jg_buffer_text(&items[i]); /* so that comparing moves nothing */
    if (type == AMQP_MAP) qsort(items, count, sizeof *items, compare_texts);
    jg_write_u8(text, (uint8_t)brackets[0]);
    for (size_t i = 0; i < count; i++) {
        if (i) jg_write_u8(text, ' ');
        jg_write_span(text, jg_buffer_span(&items[i]));
        jg_buffer_deinit(&items[i]);
    }
    jg_write_u8(text, (uint8_t)brackets[1]);
    free(items);
}

static void show_proton(struct jg_buffer *text, pn_data_t *data);

/* `fields` is 0, or the most that are shown of a list, whose trailing nulls are then dropped. */
static void show_proton_compound(struct jg_buffer *text, pn_data_t *data, enum amqp_type type, size_t fields) {
    size_t count = type == AMQP_MAP ? pn_data_get_map(data) / 2 : pn_data_get_list(data) + pn_data_get_array(data);
    bool described = type == AMQP_ARRAY && pn_data_is_array_described(data);
    struct jg_buffer *items = calloc(count + 1, sizeof *items), descriptor = {0};
    size_t shown = 0;
    pn_data_enter(data);
    if (described && pn_data_next(data)) show_proton(&descriptor, data);
    for (size_t i = 0; i < count && (!fields || i < fields) && pn_data_next(data); i++) {
        if (!fields || pn_data_type(data) != PN_NULL) shown = i + 1;
        if (described) jg_buffer_printf(&items[i], "@%s ", jg_buffer_text(&descriptor));
        show_proton(&items[i], data);
        if (type != AMQP_MAP || !pn_data_next(data)) continue;
        jg_write_u8(&items[i], '=');
        show_proton(&items[i], data);
    }
    pn_data_exit(data);
    for (size_t i = shown; i < count; i++) jg_buffer_deinit(&items[i]);
    jg_buffer_deinit(&descriptor);
    show_items(text, type, items, shown);
}

static void show_proton(struct jg_buffer *text, pn_data_t *data) {
    pn_atom_t atom = pn_data_get_atom(data);
    uint32_t narrow = htobe32(atom.u.as_decimal32);
    uint64_t wide = htobe64(atom.u.as_decimal64);
    struct jg_span bytes = jg_span_of(atom.u.as_bytes.start, atom.u.as_bytes.size);
    switch (pn_data_type(data)) {
    case PN_BOOL: show_scalar(text, AMQP_BOOLEAN, atom.u.as_bool, JG_ABSENT); break;
    case PN_UBYTE: show_scalar(text, AMQP_UBYTE, atom.u.as_ubyte, JG_ABSENT); break;
    case PN_USHORT: show_scalar(text, AMQP_USHORT, atom.u.as_ushort, JG_ABSENT); break;
    case PN_UINT: show_scalar(text, AMQP_UINT, atom.u.as_uint, JG_ABSENT); break;
    case PN_ULONG: show_scalar(text, AMQP_ULONG, atom.u.as_ulong, JG_ABSENT); break;
    case PN_BYTE: show_scalar(text, AMQP_BYTE, (uint64_t)atom.u.as_byte, JG_ABSENT); break;
    case PN_SHORT: show_scalar(text, AMQP_SHORT, (uint64_t)atom.u.as_short, JG_ABSENT); break;
    case PN_INT: show_scalar(text, AMQP_INT, (uint64_t)atom.u.as_int, JG_ABSENT); break;
    case PN_LONG: show_scalar(text, AMQP_LONG, atom.u.as_ulong, JG_ABSENT); break;
    case PN_FLOAT: show_scalar(text, AMQP_FLOAT, atom.u.as_uint, JG_ABSENT); break;
    case PN_DOUBLE: show_scalar(text, AMQP_DOUBLE, atom.u.as_ulong, JG_ABSENT); break;
    case PN_CHAR: show_scalar(text, AMQP_CHAR, atom.u.as_char, JG_ABSENT); break;
    case PN_TIMESTAMP: show_scalar(text, AMQP_TIMESTAMP, atom.u.as_ulong, JG_ABSENT); break;
    case PN_DECIMAL32: show_scalar(text, AMQP_DECIMAL32, 0, jg_span_of(&narrow, 4)); break;
    case PN_DECIMAL64: show_scalar(text, AMQP_DECIMAL64, 0, jg_span_of(&wide, 8)); break;
    case PN_DECIMAL128: show_scalar(text, AMQP_DECIMAL128, 0, jg_span_of(atom.u.as_decimal128.bytes, 16)); break;
    case PN_UUID: show_scalar(text, AMQP_UUID, 0, jg_span_of(atom.u.as_uuid.bytes, 16)); break;
    case PN_BINARY: show_scalar(text, AMQP_BINARY, 0, bytes); break;
    case PN_STRING: show_scalar(text, AMQP_STRING, 0, bytes); break;
    case PN_SYMBOL: show_scalar(text, AMQP_SYMBOL, 0, bytes); break;
    case PN_LIST: show_proton_compound(text, data, AMQP_LIST, 0); break;
    case PN_MAP: show_proton_compound(text, data, AMQP_MAP, 0); break;
    case PN_ARRAY: show_proton_compound(text, data, AMQP_ARRAY, 0); break;
    case PN_DESCRIBED:
        pn_data_enter(data);
        for (const char *before = "@ "; *before && pn_data_next(data); before++) {
            jg_write_u8(text, (uint8_t)*before);
            show_proton(text, data);
        }
        pn_data_exit(data);
        break;
    default: show_scalar(text, AMQP_NULL, 0, JG_ABSENT);
    }
}

static pn_data_t *decode(struct jg_span bytes, size_t *used) {
    pn_data_t *data = pn_data(0);
    ssize_t size = pn_data_decode(data, (const char *)bytes.at, bytes.size);
    assert_true(size > 0);
    *used = (size_t)size;
    pn_data_rewind(data);
    assert_true(pn_data_next(data));
    return data;
}

size_t proton_describe(struct jg_buffer *text, struct jg_span bytes) {
    size_t used;
    pn_data_t *data = decode(bytes, &used);
    show_proton(text, data);
    pn_data_free(data);
    return used;
}

void proton_describe_message(struct jg_buffer *text, struct jg_span bytes, bool per_hop) {
    for (size_t used, start = text->size; bytes.size; bytes = jg_span_after(bytes, used)) {
        pn_data_t *data = decode(bytes, &used);
        assert_true(pn_data_is_described(data) && pn_data_enter(data) && pn_data_next(data));
        uint64_t code = pn_data_get_ulong(data);
        assert_in_range(code, AMQP_HEADER, AMQP_FOOTER);
        assert_true(pn_data_next(data));
        if (per_hop || code != AMQP_DELIVERY_ANNOTATIONS) {
            jg_buffer_printf(text, "%s%s ", text->size > start ? "; " : "", amqp_section_name((enum amqp_section)code));
            if (code == AMQP_HEADER || code == AMQP_PROPERTIES)
                show_proton_compound(text, data, AMQP_LIST, code == AMQP_HEADER && !per_hop ? AMQP_TTL : SIZE_MAX);
            else
                show_proton(text, data);
        }
        pn_data_free(data);
    }
}

static void show_ours(struct jg_buffer *text, const struct amqp_value *value) {
    if (value->descriptor.at) {
        jg_write_u8(text, '@');
        (void)our_describe(text, value->descriptor);
        jg_write_u8(text, ' ');
    }
    if (value->type < AMQP_LIST) {
        show_scalar(text, value->type, value->natural, value->bytes);
        return;
    }
    struct amqp_items walk = amqp_items_of(value);
    struct jg_buffer *items = calloc(value->count + 1, sizeof *items);
    size_t step = value->type == AMQP_MAP ? 2 : 1, index = 0;
    for (struct amqp_value item; amqp_next(&walk, &item); index++) {
        if (index % step) jg_write_u8(&items[index / step], '=');
        show_ours(&items[index / step], &item);
    }
    show_items(text, value->type, items, index / step);
    assert_false(walk.reader.failed);
}

size_t our_describe(struct jg_buffer *text, struct jg_span bytes) {
    struct jg_reader reader = jg_reader_of(bytes);
    struct amqp_value value;
    assert_true(amqp_read(&reader, &value));
    show_ours(text, &value);
    return value.encoded.size;
}
