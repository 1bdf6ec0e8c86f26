#include "jmsgate/amqp_value.h"
#include "jmsgate/limits.h"
#include "jmsgate/text.h"

enum { DESCRIBED = 0x00 };

/* A constructor's high four bits give the width of what follows it (AMQP 1.0, section 1.2). */
static void skip_payload(struct jg_reader *reader, uint8_t code) {
    unsigned category = code >> 4;
    if (category < 4)
        jg_reader_fail(reader);
    else if (category < 0xa)
        (void)jg_read_span(reader, (1U << (category - 4)) / 2);
    else
        (void)jg_read_span(reader, category % 2 ? jg_read_u32(reader) : jg_read_u8(reader));
}

/* Reads from after a first zero byte up to and including the constructor proper. Descriptors can be described
 * themselves, so this counts the values that are owed instead of recursing. */
static uint8_t read_descriptors(struct jg_reader *reader, struct jg_span *descriptor) {
    const uint8_t *start = reader->at;
    for (size_t owed = 1; !reader->failed;) {
        uint8_t code = jg_read_u8(reader);
        if (code == DESCRIBED) {
            owed++;
        } else if (owed) {
            skip_payload(reader, code);
            owed--;
        } else {
            *descriptor = jg_span_of(start, (size_t)(reader->at - 1 - start));
            return code;
        }
    }
    return DESCRIBED;
}

JG_INLINE enum amqp_type read_compound(struct jg_reader *reader, struct amqp_value *value, enum amqp_type type,
                                       bool wide) {
    struct jg_reader inside = jg_reader_of(jg_read_span(reader, wide ? jg_read_u32(reader) : jg_read_u8(reader)));
    value->count = wide ? jg_read_u32(&inside) : jg_read_u8(&inside);
    value->bytes = jg_span_of(inside.at, inside.left);
    if (inside.failed || (type != AMQP_ARRAY && value->count > inside.left) || (type == AMQP_MAP && value->count % 2))
        jg_reader_fail(reader);
    return type;
}

JG_INLINE enum amqp_type number(struct amqp_value *value, enum amqp_type type, uint64_t bits) {
    value->natural = bits;
    return type;
}

JG_INLINE enum amqp_type bytes(struct jg_reader *reader, struct amqp_value *value, enum amqp_type type, size_t size) {
    value->bytes = jg_read_span(reader, size);
    return type;
}

static inline uint64_t read_signed_byte(struct jg_reader *reader) { return (jg_read_u8(reader) ^ 0x80ULL) - 0x80; }

JG_INLINE enum amqp_type read_payload(struct jg_reader *reader, uint8_t code, struct amqp_value *value) {
    switch (code) {
    case 0x40: return AMQP_NULL;
    case 0x41: return number(value, AMQP_BOOLEAN, 1);
    case 0x42: return AMQP_BOOLEAN;
    case 0x43: return AMQP_UINT;
    case 0x44: return AMQP_ULONG;
    case 0x45: return bytes(reader, value, AMQP_LIST, 0);
    case 0x50: return number(value, AMQP_UBYTE, jg_read_u8(reader));
    case 0x51: return number(value, AMQP_BYTE, read_signed_byte(reader));
    case 0x52: return number(value, AMQP_UINT, jg_read_u8(reader));
    case 0x53: return number(value, AMQP_ULONG, jg_read_u8(reader));
    case 0x54: return number(value, AMQP_INT, read_signed_byte(reader));
    case 0x55: return number(value, AMQP_LONG, read_signed_byte(reader));
    case 0x56: return number(value, AMQP_BOOLEAN, jg_read_u8(reader) != 0);
    case 0x60: return number(value, AMQP_USHORT, jg_read_u16(reader));
    case 0x61: return number(value, AMQP_SHORT, (uint64_t)(int16_t)jg_read_u16(reader));
    case 0x70: return number(value, AMQP_UINT, jg_read_u32(reader));
    case 0x71: return number(value, AMQP_INT, (uint64_t)(int32_t)jg_read_u32(reader));
    case 0x72: return number(value, AMQP_FLOAT, jg_read_u32(reader));
    case 0x73: return number(value, AMQP_CHAR, jg_read_u32(reader));
    case 0x74: return bytes(reader, value, AMQP_DECIMAL32, 4);
    case 0x80: return number(value, AMQP_ULONG, jg_read_u64(reader));
    case 0x81: return number(value, AMQP_LONG, jg_read_u64(reader));
    case 0x82: return number(value, AMQP_DOUBLE, jg_read_u64(reader));
    case 0x83: return number(value, AMQP_TIMESTAMP, jg_read_u64(reader));
    case 0x84: return bytes(reader, value, AMQP_DECIMAL64, 8);
    case 0x94: return bytes(reader, value, AMQP_DECIMAL128, 16);
    case 0x98: return bytes(reader, value, AMQP_UUID, 16);
    case 0xa0: return bytes(reader, value, AMQP_BINARY, jg_read_u8(reader));
    case 0xa1: return bytes(reader, value, AMQP_STRING, jg_read_u8(reader));
    case 0xa3: return bytes(reader, value, AMQP_SYMBOL, jg_read_u8(reader));
    case 0xb0: return bytes(reader, value, AMQP_BINARY, jg_read_u32(reader));
    case 0xb1: return bytes(reader, value, AMQP_STRING, jg_read_u32(reader));
    case 0xb3: return bytes(reader, value, AMQP_SYMBOL, jg_read_u32(reader));
    case 0xc0: return read_compound(reader, value, AMQP_LIST, false);
    case 0xc1: return read_compound(reader, value, AMQP_MAP, false);
    case 0xd0: return read_compound(reader, value, AMQP_LIST, true);
    case 0xd1: return read_compound(reader, value, AMQP_MAP, true);
    case 0xe0: return read_compound(reader, value, AMQP_ARRAY, false);
    case 0xf0: return read_compound(reader, value, AMQP_ARRAY, true);
    default: jg_reader_fail(reader); return AMQP_NULL;
    }
}

/* `code` is an array's constructor, or 0 for a value that has its own. */
JG_INLINE bool read_value(struct jg_reader *from, uint8_t code, struct amqp_value *value) {
    struct jg_reader reader = *from; /* a copy stays in registers */
    const uint8_t *start = reader.at;
    *value = (struct amqp_value){0};
    if (!code) code = jg_read_u8(&reader);
    if (code == DESCRIBED) {
        *from = reader;
        code = read_descriptors(from, &value->descriptor);
        reader = *from;
    }
    value->type = read_payload(&reader, code, value);
    value->encoded = jg_span_of(start, (size_t)(reader.at - start));
    if (reader.failed) {
        *value = (struct amqp_value){0};
        jg_reader_fail(from);
        return false;
    }
    from->at = reader.at;
    from->left = reader.left;
    return true;
}

bool amqp_read(struct jg_reader *reader, struct amqp_value *value) { return read_value(reader, 0, value); }

void amqp_start_array(struct amqp_items *items) {
    if (items->left == 0 && items->reader.left == 0) return;
    items->element = jg_read_u8(&items->reader);
    if (items->element == DESCRIBED) items->element = read_descriptors(&items->reader, &items->descriptor);
    if (!amqp_items_weightless(items) && items->left > items->reader.left) jg_reader_fail(&items->reader);
    if (items->reader.failed) items->left = 0;
}

bool amqp_next_any(struct amqp_items *items, struct amqp_value *item) {
    if (items->left == 0) {
        if (items->reader.left) jg_reader_fail(&items->reader);
        *item = (struct amqp_value){0};
        return false;
    }
    items->left--;
    if (!read_value(&items->reader, items->element, item)) return false;
    if (items->element) item->descriptor = items->descriptor;
    return true;
}

bool amqp_read_fields(const struct amqp_value *list, struct amqp_value *fields, size_t count) {
    struct amqp_items items = amqp_items_of(list);
    for (size_t i = 0; i < count; i++) {
        if (i < list->count)
            (void)read_value(&items.reader, 0, &fields[i]);
        else
            fields[i] = (struct amqp_value){0};
    }
    if (list->count <= count && items.reader.left) return false;
    return !items.reader.failed && (list->type == AMQP_LIST || list->type == AMQP_NULL);
}

bool amqp_map_find(const struct amqp_value *map, struct jg_span key, struct amqp_value *value) {
    struct amqp_items items = amqp_items_of(map);
    for (struct amqp_value name; map->type == AMQP_MAP && amqp_next(&items, &name) && amqp_next(&items, value);)
        if (amqp_is_text(&name) && jg_span_equal(name.bytes, key)) return true;
    *value = (struct amqp_value){0};
    return false;
}

bool amqp_described_as(const struct amqp_value *value, uint64_t code, const char *symbol) {
    struct jg_reader reader = jg_reader_of(value->descriptor);
    struct amqp_value descriptor;
    if (!amqp_read(&reader, &descriptor)) return false;
    return descriptor.type == AMQP_ULONG ? descriptor.natural == code
                                         : descriptor.type == AMQP_SYMBOL && jg_span_is(descriptor.bytes, symbol);
}

static bool valid_at(const struct amqp_value *value, unsigned depth);

static bool valid_descriptors(struct jg_span descriptors, unsigned depth) {
    struct jg_reader reader = jg_reader_of(descriptors);
    for (struct amqp_value descriptor; reader.left; depth++) {
        if (depth >= JG_MAX_NESTING || !amqp_read(&reader, &descriptor) || !valid_at(&descriptor, depth + 1))
            return false;
        if (reader.left) (void)jg_read_u8(&reader);
    }
    return true;
}

static bool valid_at(const struct amqp_value *value, unsigned depth) {
    if (!valid_descriptors(value->descriptor, depth)) return false;
    if (amqp_is_text(value)) return jg_utf8_valid(value->bytes);
    if (value->type < AMQP_LIST) return value->type != AMQP_CHAR || value->natural <= 0x10ffff;
    struct amqp_items items = amqp_items_of(value);
    if (depth >= JG_MAX_NESTING || !valid_descriptors(items.descriptor, depth + 1)) return false;
    /* An array's elements share their descriptor, and zero-width ones are all alike: once is enough for both. */
    items.descriptor = JG_ABSENT;
    if (amqp_items_weightless(&items)) items.left = 1;
    for (struct amqp_value item; amqp_next(&items, &item);)
        if (!valid_at(&item, depth + 1)) return false;
    return !items.reader.failed;
}

bool amqp_valid(const struct amqp_value *value) { return valid_at(value, 0); }
