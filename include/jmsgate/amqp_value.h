/* AMQP 1.0 values and message sections, to and from bytes, with no tree and no allocation. What is read borrows from
 * its input, and a compound's items are only looked at when they are walked. Failures stick to the reader or buffer. */
#pragma once

#include "jmsgate/buffer.h"
#include "jmsgate/cause.h"
#include "jmsgate/reader.h"

enum amqp_type {
    AMQP_NULL,
    AMQP_BOOLEAN,
    AMQP_UBYTE,
    AMQP_USHORT,
    AMQP_UINT,
    AMQP_ULONG,
    AMQP_BYTE,
    AMQP_SHORT,
    AMQP_INT,
    AMQP_LONG,
    AMQP_FLOAT,
    AMQP_DOUBLE,
    AMQP_CHAR,
    AMQP_TIMESTAMP,
    AMQP_DECIMAL32,
    AMQP_DECIMAL64,
    AMQP_DECIMAL128,
    AMQP_UUID,
    AMQP_BINARY,
    AMQP_STRING,
    AMQP_SYMBOL,
    AMQP_LIST,
    AMQP_MAP,
    AMQP_ARRAY
};

struct amqp_value {
    enum amqp_type type; /* of a described value, the type of what is described */
    uint32_t count;      /* of a compound's items; a map has two for each entry */
    union {
        uint64_t natural; /* boolean, unsigned types, char; the bits of a float or double */
        int64_t integer;  /* signed types and timestamp */
    };
    struct jg_span bytes;      /* decimal, uuid, binary, string (not validated), symbol; a compound's items */
    struct jg_span descriptor; /* encoded, or absent; further ones follow it, each after a zero byte */
    struct jg_span encoded;    /* all of the value; an array's element lacks its constructor */
};

/* False, with reader->failed set and *value null, for malformed or missing bytes. */
bool amqp_read(struct jg_reader *reader, struct amqp_value *value);

/* A cursor over a list's, map's or array's items. Any other value has none. */
struct amqp_items {
    struct jg_reader reader;
    uint32_t left;
    uint8_t element;           /* an array's constructor; else 0 */
    struct jg_span descriptor; /* of an array's elements */
};

/* For amqp_items_of: reads the constructor that an array's elements share. */
void amqp_start_array(struct amqp_items *items);

static inline struct amqp_items amqp_items_of(const struct amqp_value *compound) {
    struct amqp_items items = {.reader = jg_reader_of(compound->type >= AMQP_LIST ? compound->bytes : JG_ABSENT),
                               .left = compound->count};
    if (compound->type == AMQP_ARRAY) amqp_start_array(&items);
    return items;
}

bool amqp_next_any(struct amqp_items *items, struct amqp_value *item);

/* False, with *item null, at the end or with reader.failed set. Beware that an array of zero-width elements can claim
 * billions of them: amqp_items_weightless tells. */
JG_INLINE bool amqp_next(struct amqp_items *items, struct amqp_value *item) {
    /* Most items are short strings, and the general reader's jump on the constructor is seldom predicted. */
    const uint8_t *at = items->reader.at;
    size_t left = items->reader.left;
    if (!items->left || items->element || left < 2 || at[0] != 0xa1 || at[1] > left - 2)
        return amqp_next_any(items, item);
    struct jg_span encoded = jg_read_span(&items->reader, 2U + at[1]);
    *item = (struct amqp_value){AMQP_STRING, .bytes = jg_span_after(encoded, 2), .encoded = encoded};
    items->left--;
    return true;
}

static inline bool amqp_items_weightless(const struct amqp_items *items) { return items->element >> 4 == 4; }
/* The first `count` fields of a list; those that it leaves out are null. False if it is malformed or no list. */
JG_CHECKED bool amqp_read_fields(const struct amqp_value *list, struct amqp_value *fields, size_t count);
/* The value under a string or symbol key. */
bool amqp_map_find(const struct amqp_value *map, struct jg_span key, struct amqp_value *value);
/* Whether the value is described by this code or by this symbol. */
bool amqp_described_as(const struct amqp_value *value, uint64_t code, const char *symbol);
/* Checks all that is inside a value: structure, text, and nesting up to JG_MAX_NESTING. */
bool amqp_valid(const struct amqp_value *value);

static inline bool amqp_is_text(const struct amqp_value *value) {
    return value->type == AMQP_STRING || value->type == AMQP_SYMBOL;
}

/* `type` is from AMQP_NULL to AMQP_TIMESTAMP, and `bits` as in struct amqp_value. Picks the shortest encoding. */
void amqp_write_scalar(struct jg_buffer *out, enum amqp_type type, uint64_t bits);
/* For amqp_write_bytes: those of a fixed width, and long ones. */
void amqp_write_other_bytes(struct jg_buffer *out, enum amqp_type type, struct jg_span bytes);
/* The value that it describes comes next. */
void amqp_write_descriptor(struct jg_buffer *out, uint64_t code);
/* Opens a list or map. Write its items, then hand the result to amqp_end with their count (twice a map's entries). */
size_t amqp_begin(struct jg_buffer *out, enum amqp_type type);
void amqp_end(struct jg_buffer *out, size_t begun, size_t count);

static inline void amqp_write_null(struct jg_buffer *out) { jg_write_u8(out, 0x40); }
static inline void amqp_write_boolean(struct jg_buffer *out, bool value) { jg_write_u8(out, value ? 0x41 : 0x42); }

/* The constructor of the shortest form. */
static inline uint8_t amqp_bytes_code(enum amqp_type type) {
    static const uint8_t codes[] = {
        [AMQP_DECIMAL32] = 0x74, [AMQP_DECIMAL64] = 0x84, [AMQP_DECIMAL128] = 0x94, [AMQP_UUID] = 0x98,
        [AMQP_BINARY] = 0xa0,    [AMQP_STRING] = 0xa1,    [AMQP_SYMBOL] = 0xa3,
    };
    return codes[type];
}

/* `type` is from AMQP_DECIMAL32 to AMQP_SYMBOL. Absent bytes are written as empty ones. */
JG_INLINE void amqp_write_bytes(struct jg_buffer *out, enum amqp_type type, struct jg_span bytes) {
    if (type < AMQP_BINARY || bytes.size > UINT8_MAX) {
        amqp_write_other_bytes(out, type, bytes);
        return;
    }
    uint8_t *to = jg_buffer_extend(out, 2 + bytes.size);
    if (!to) return;
    to[0] = amqp_bytes_code(type);
    to[1] = (uint8_t)bytes.size;
    jg_copy(to + 2, bytes);
}

JG_INLINE void amqp_write_string(struct jg_buffer *out, struct jg_span text) {
    amqp_write_bytes(out, AMQP_STRING, text);
}
JG_INLINE void amqp_write_symbol(struct jg_buffer *out, struct jg_span text) {
    amqp_write_bytes(out, AMQP_SYMBOL, text);
}

/* The descriptors of a message's sections, in their order. */
enum amqp_section {
    AMQP_NO_SECTION,
    AMQP_HEADER = 0x70,
    AMQP_DELIVERY_ANNOTATIONS,
    AMQP_MESSAGE_ANNOTATIONS,
    AMQP_PROPERTIES,
    AMQP_APPLICATION_PROPERTIES,
    AMQP_DATA,
    AMQP_SEQUENCE,
    AMQP_VALUE,
    AMQP_FOOTER
};

enum amqp_header_field {
    AMQP_DURABLE,
    AMQP_PRIORITY,
    AMQP_TTL,
    AMQP_FIRST_ACQUIRER,
    AMQP_DELIVERY_COUNT,
    AMQP_HEADER_FIELDS
};

enum amqp_properties_field {
    AMQP_MESSAGE_ID,
    AMQP_USER_ID,
    AMQP_TO,
    AMQP_SUBJECT,
    AMQP_REPLY_TO,
    AMQP_CORRELATION_ID,
    AMQP_CONTENT_TYPE,
    AMQP_CONTENT_ENCODING,
    AMQP_ABSOLUTE_EXPIRY_TIME,
    AMQP_CREATION_TIME,
    AMQP_GROUP_ID,
    AMQP_GROUP_SEQUENCE,
    AMQP_REPLY_TO_GROUP_ID,
    AMQP_PROPERTIES_FIELDS
};

/* Each section's content. One that the message lacks is null, and its `encoded` is absent. */
struct amqp_sections {
    struct amqp_value header, delivery_annotations, annotations, properties, application_properties, footer;
    enum amqp_section body_kind;
    struct amqp_value body; /* of the first body section */
    size_t body_count;
    struct jg_span body_sections; /* all of them, with their descriptors */
};

/* Reads one section and its content; AMQP_NO_SECTION, with reader->failed set, if that is not what comes next. */
enum amqp_section amqp_read_section(struct jg_reader *reader, struct amqp_value *content);
/* Checks the sections' kinds and types, but not what is inside them. */
JG_CHECKED bool amqp_split(struct jg_span message, struct amqp_sections *sections, struct jg_cause *cause);
/* As the specification calls it. */
const char *amqp_section_name(enum amqp_section section);
