#include "jmsgate/limits.h"
#include "jmsgate/openwire_primitive.h"
#include "jmsgate/text.h"

enum { BIG_STRING = 8191 }; /* where Java changes to the long form */

struct ow_walk ow_walk_start(struct jg_span bytes, enum ow_container container, struct jg_arena *arena) {
    struct ow_walk walk = {jg_reader_of(bytes), container, 0, arena};
    if (container == OW_IN_STREAM || bytes.size == 0) return walk;
    uint32_t count = jg_read_u32(&walk.reader);
    if (count == UINT32_MAX) return walk; /* Java's null */
    if (count > walk.reader.left / (container == OW_IN_MAP ? 3 : 1))
        jg_reader_fail(&walk.reader);
    else
        walk.left = count;
    return walk;
}

struct ow_walk ow_walk_value(struct jg_value value, struct jg_arena *arena) {
    return ow_walk_start(value.bytes, value.type == JG_MAP ? OW_IN_MAP : OW_IN_LIST, arena);
}

static struct jg_span measure_nested(struct jg_span rest, enum ow_container container, unsigned depth);

static inline double read_float(struct jg_reader *reader) {
    uint32_t bits = jg_read_u32(reader);
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

/* Text stays as it is on the wire. */
JG_INLINE void read_value(struct jg_reader *reader, struct jg_value *value, unsigned depth) {
    static const uint8_t types[] = {JG_NULL,   JG_BOOLEAN, JG_BYTE,   JG_CHAR,   JG_SHORT, JG_INT,  JG_LONG,
                                    JG_DOUBLE, JG_FLOAT,   JG_STRING, JG_BINARY, JG_MAP,   JG_LIST, JG_STRING};
    uint8_t tag = jg_read_u8(reader);
    *value = (struct jg_value){.type = tag < sizeof types ? types[tag] : JG_NULL};
    switch (tag) {
    case OW_TAG_NULL: break;
    case OW_TAG_BOOLEAN: value->boolean = jg_read_u8(reader) != 0; break;
    case OW_TAG_BYTE: value->integer = (int64_t)(jg_read_u8(reader) ^ 0x80) - 0x80; break;
    case OW_TAG_CHAR: value->integer = jg_read_u16(reader); break;
    case OW_TAG_SHORT: value->integer = (int16_t)jg_read_u16(reader); break;
    case OW_TAG_INT: value->integer = (int32_t)jg_read_u32(reader); break;
    case OW_TAG_LONG:
    case OW_TAG_DOUBLE: value->integer = (int64_t)jg_read_u64(reader); break; /* a double shares these bits */
    case OW_TAG_FLOAT: value->real = read_float(reader); break;
    case OW_TAG_STRING: value->bytes = jg_read_span(reader, jg_read_u16(reader)); break;
    case OW_TAG_BYTES:
    case OW_TAG_BIG_STRING: value->bytes = jg_read_span(reader, jg_read_u32(reader)); break;
    case OW_TAG_MAP:
    case OW_TAG_LIST:
        value->bytes =
            measure_nested(jg_span_of(reader->at, reader->left), tag == OW_TAG_MAP ? OW_IN_MAP : OW_IN_LIST, depth + 1);
        (void)jg_read_span(reader, value->bytes.at ? value->bytes.size : SIZE_MAX);
        break;
    default: jg_reader_fail(reader);
    }
}

/* The container at the start of `rest`; absent if it is malformed. */
static struct jg_span measure_nested(struct jg_span rest, enum ow_container container, unsigned depth) {
    if (depth >= JG_MAX_NESTING || rest.size == 0) return JG_ABSENT;
    struct ow_walk walk = ow_walk_start(rest, container, NULL);
    for (struct jg_value value; walk.left && !walk.reader.failed; walk.left--) {
        if (container == OW_IN_MAP) (void)jg_read_span(&walk.reader, jg_read_u16(&walk.reader));
        read_value(&walk.reader, &value, depth);
    }
    return walk.reader.failed ? JG_ABSENT : jg_span_of(rest.at, rest.size - walk.reader.left);
}

JG_INLINE bool standardise(struct jg_span *text, struct jg_arena *arena) {
    return (text->size <= 32 && jg_utf8_valid(*text)) || jg_utf8_from_java(*text, arena, text);
}

bool ow_walk_next(struct ow_walk *walk, struct jg_property *entry) {
    struct jg_reader reader = walk->reader; /* a copy stays in registers */
    if (reader.failed || (walk->container == OW_IN_STREAM ? reader.left : walk->left) == 0) return false;
    if (walk->container != OW_IN_STREAM) walk->left--;
    entry->name = walk->container == OW_IN_MAP ? jg_read_span(&reader, jg_read_u16(&reader)) : JG_ABSENT;
    read_value(&reader, &entry->value, 0);
    if (!standardise(&entry->name, walk->arena) ||
        (entry->value.type == JG_STRING && !standardise(&entry->value.bytes, walk->arena)))
        jg_reader_fail(&reader);
    walk->reader = reader;
    return !reader.failed;
}

/* A tag and the low `width` bytes of `bits`, in one step. */
static inline void write_tagged(struct jg_buffer *out, enum ow_tag tag, uint64_t bits, size_t width) {
    uint8_t *to = jg_buffer_extend(out, 1 + width);
    if (!to) return;
    bits = htobe64(bits << (64 - 8 * width));
    to[0] = (uint8_t)tag;
    memcpy(to + 1, &bits, width);
}

/* `tags` is 1 for a value and 0 for a key. */
JG_INLINE void write_short_text(struct jg_buffer *out, struct jg_span text, size_t tags) {
    uint8_t *to = jg_buffer_extend(out, tags + 2 + text.size);
    if (!to) return;
    uint16_t size = htobe16((uint16_t)text.size);
    if (tags) *to++ = OW_TAG_STRING;
    memcpy(to, &size, sizeof size);
    jg_copy(to + sizeof size, text);
}

/* Text in the modified form, after a length of `width` bytes. Returns that length. */
__attribute__((cold)) static size_t write_modified(struct jg_buffer *out, struct jg_span text, size_t width) {
    size_t start = out->size;
    (void)jg_buffer_extend(out, width);
    jg_write_java_text(out, text);
    if (out->failed) return 0;
    size_t size = out->size - start - width;
    for (size_t i = 0; i < width; i++) out->at[start + i] = (uint8_t)(size >> 8 * (width - 1 - i));
    return size;
}

bool ow_write_key(struct jg_buffer *out, struct jg_span key, enum ow_text text) {
    if (key.size > OW_MAX_KEY) return false;
    if (text != OW_TEXT_UNCHANGED && jg_text_form(key) != JG_TEXT_PORTABLE)
        return write_modified(out, key, 2) <= OW_MAX_KEY;
    write_short_text(out, key, 0);
    return true;
}

static void write_string(struct jg_buffer *out, struct jg_span string, enum ow_text text) {
    if (text >= OW_TEXT_MODIFIED && jg_text_form(string) != JG_TEXT_PORTABLE) {
        bool big = text == OW_TEXT_NESTED || string.size >= BIG_STRING;
        jg_write_u8(out, big ? OW_TAG_BIG_STRING : OW_TAG_STRING);
        (void)write_modified(out, string, big ? 4 : 2);
        return;
    }
    if (string.size < BIG_STRING) {
        write_short_text(out, string, 1);
        return;
    }
    write_tagged(out, OW_TAG_BIG_STRING, string.size, 4);
    jg_write_span(out, string);
}

bool ow_write_value(struct jg_buffer *out, const struct jg_value *value, enum ow_text text, struct jg_arena *arena) {
    switch (value->type) {
    case JG_NULL: jg_write_u8(out, OW_TAG_NULL); break;
    case JG_BOOLEAN: write_tagged(out, OW_TAG_BOOLEAN, value->boolean, 1); break;
    case JG_BYTE: write_tagged(out, OW_TAG_BYTE, (uint64_t)value->integer, 1); break;
    case JG_SHORT: write_tagged(out, OW_TAG_SHORT, (uint64_t)value->integer, 2); break;
    case JG_CHAR: write_tagged(out, OW_TAG_CHAR, (uint64_t)value->integer, 2); break;
    case JG_INT: write_tagged(out, OW_TAG_INT, (uint64_t)value->integer, 4); break;
    case JG_LONG: write_tagged(out, OW_TAG_LONG, (uint64_t)value->integer, 8); break;
    case JG_FLOAT: write_tagged(out, OW_TAG_FLOAT, jg_float_bits(value->real), 4); break;
    case JG_DOUBLE: write_tagged(out, OW_TAG_DOUBLE, (uint64_t)value->integer, 8); break;
    case JG_STRING: write_string(out, value->bytes, text); break;
    case JG_BINARY:
        write_tagged(out, OW_TAG_BYTES, value->bytes.size, 4);
        jg_write_span(out, value->bytes);
        break;
    case JG_MAP:
    case JG_LIST:
        jg_write_u8(out, value->type == JG_MAP ? OW_TAG_MAP : OW_TAG_LIST);
        if (text != OW_TEXT_UNCHANGED) return ow_write_entries(out, ow_walk_value(*value, arena), OW_TEXT_NESTED);
        jg_write_span(out, value->bytes);
        break;
    }
    return true;
}

bool ow_write_entries(struct jg_buffer *out, struct ow_walk walk, enum ow_text text) {
    if (walk.container != OW_IN_STREAM) jg_write_u32(out, walk.left);
    for (struct jg_property entry; ow_walk_next(&walk, &entry);) {
        if (walk.container == OW_IN_MAP && !ow_write_key(out, entry.name, text)) return false;
        if (!ow_write_value(out, &entry.value, text, walk.arena)) return false;
    }
    return !walk.reader.failed;
}
