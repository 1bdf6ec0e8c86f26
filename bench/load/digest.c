/* What a message means, as one number. Bodies and properties are walked here, not by the gateway's own translator,
 * and a digest is only ever compared with that of a stock client's message in the same protocol. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "jmsgate/message.h"
#include "jmsgate/openwire.h"
#include "jmsgate/reader.h"
#include "load.h"

enum part { PART_BODY = 0x100, PART_PROPERTIES, PART_CORRELATION, PART_DURABLE };

static uint64_t combine(uint64_t first, uint64_t second) { return XXH3_64bits_withSeed(&second, sizeof second, first); }

/* A stamp at the start of a value is read, not hashed. Stamps that disagree give a number that no message has. */
static uint64_t hash_value(uint64_t type, struct jg_span bytes, uint64_t *sequence) {
    if (bytes.size >= MARK_SIZE + SEQUENCE_DIGITS && jg_span_skip(&bytes, JG_LITERAL(SEQUENCE_MARK))) {
        uint64_t stamp = 0;
        for (size_t i = 0; i < SEQUENCE_DIGITS; i++) stamp = stamp * 10 + bytes.at[i] - '0';
        *sequence = *sequence && *sequence != stamp ? UINT64_MAX : stamp;
        bytes = jg_span_after(bytes, SEQUENCE_DIGITS);
    }
    return XXH3_64bits_withSeed(bytes.at ? bytes.at : (const uint8_t *)"", bytes.size, type);
}

/* Providers may add properties of their own. */
static bool is_providers(struct jg_span name) {
    return jg_span_starts(name, JG_LITERAL("JMS")) || jg_span_starts(name, JG_LITERAL("_")) ||
           jg_span_equal(name, JG_LITERAL("NATIVE_MESSAGE_ID")) || jg_span_is(name, JG_INHERITED_ID);
}

static uint64_t openwire_value(struct jg_reader *reader, uint64_t *sequence) {
    enum { STRING = 9, BYTES = 10, BIG_STRING = 13 };
    static const uint8_t widths[] = {0, 1, 1, 2, 2, 4, 8, 8, 4};
    uint8_t tag = jg_read_u8(reader);
    size_t size = 0;
    if (tag < sizeof widths)
        size = widths[tag];
    else if (tag == STRING)
        size = jg_read_u16(reader);
    else if (tag == BYTES || tag == BIG_STRING)
        size = jg_read_u32(reader);
    else
        jg_reader_fail(reader);
    return hash_value(tag == BIG_STRING ? STRING : tag, jg_read_span(reader, size), sequence);
}

static uint64_t openwire_map(struct jg_reader *reader, uint64_t *sequence) {
    uint64_t sum = 0;
    for (uint32_t count = jg_read_u32(reader); count && !reader->failed; count--) {
        struct jg_span name = jg_read_span(reader, jg_read_u16(reader));
        uint64_t value = openwire_value(reader, sequence);
        if (!is_providers(name)) sum += hash_value(value, name, sequence);
    }
    return sum;
}

uint64_t openwire_digest(struct jg_span frame, uint64_t *sequence) {
    struct ow_command command;
    struct jg_cause cause;
    if (!ow_decode(frame, OW_NEWEST_VERSION, &command, &cause)) die("%s", cause.text);
    const struct ow_message *message =
        command.type == OW_MESSAGE_DISPATCH ? &command.message_dispatch.message : &command.message;
    struct jg_reader content = jg_reader_of(message->content), properties = jg_reader_of(message->properties);
    uint64_t body = 0;
    if (message->type == OW_MAP_MESSAGE)
        body = openwire_map(&content, sequence);
    else if (message->type == OW_STREAM_MESSAGE)
        while (content.left) body = combine(body, openwire_value(&content, sequence));
    else
        body = hash_value(
            0, jg_read_span(&content, message->type == OW_TEXT_MESSAGE ? jg_read_u32(&content) : content.left),
            sequence);
    uint64_t digest = combine(message->type, body) + combine(PART_PROPERTIES, openwire_map(&properties, sequence)) +
                      hash_value(PART_CORRELATION, message->correlation_id, sequence) +
                      combine(PART_DURABLE, message->persistent);
    return content.failed || content.left || properties.failed ? 0 : digest;
}

enum amqp_code { BOOLEAN = 0x56, INT = 0x71, LONG = 0x81, BINARY = 0xa0, LIST = 0xc0, MAP = 0xc1 };
enum amqp_section { HEADER = 0x70, PROPERTIES = 0x73, APPLICATION_PROPERTIES, DATA, SEQUENCE, VALUE };

/* A value under one code for all of its type's encodings. */
struct amqp_value {
    uint8_t code;
    struct jg_span bytes;
    int64_t number;
};

static struct amqp_value amqp_next(struct jg_reader *reader) {
    static const uint8_t widths[16] = {[5] = 1, [6] = 2, [7] = 4, [8] = 8, [9] = 16};
    uint8_t code = jg_read_u8(reader);
    switch (code) {
    case 0x41:
    case 0x42: return (struct amqp_value){.code = BOOLEAN, .number = code == 0x41};
    case BOOLEAN: return (struct amqp_value){.code = BOOLEAN, .number = jg_read_u8(reader)};
    case 0x54:
    case 0x55: return (struct amqp_value){.code = code == 0x54 ? INT : LONG, .number = (int8_t)jg_read_u8(reader)};
    case INT: return (struct amqp_value){.code = INT, .number = (int32_t)jg_read_u32(reader)};
    case LONG: return (struct amqp_value){.code = LONG, .number = (int64_t)jg_read_u64(reader)};
    default: break;
    }
    if (code < BINARY) return (struct amqp_value){.code = code, .bytes = jg_read_span(reader, widths[code >> 4])};
    bool wide = code & 0x10;
    struct jg_reader content = jg_reader_of(jg_read_span(reader, wide ? jg_read_u32(reader) : jg_read_u8(reader)));
    if (code >= LIST) jg_read_span(&content, wide ? 4 : 1);
    return (struct amqp_value){.code = code & 0xef, .bytes = jg_span_of(content.at, content.left)};
}

static uint64_t amqp_scalar(struct amqp_value value, uint64_t *sequence) {
    return hash_value(value.code + ((uint64_t)value.number << 8) + ((uint64_t)value.number >> 56), value.bytes,
                      sequence);
}

static uint64_t amqp_hash(struct amqp_value value, uint64_t *sequence) {
    if (value.code != LIST && value.code != MAP) return amqp_scalar(value, sequence);
    uint64_t digest = value.code;
    for (struct jg_reader items = jg_reader_of(value.bytes); items.left;) {
        struct amqp_value first = amqp_next(&items);
        if (value.code == LIST) {
            digest = combine(digest, amqp_scalar(first, sequence));
            continue;
        }
        uint64_t second = amqp_scalar(amqp_next(&items), sequence);
        if (!is_providers(first.bytes)) digest += hash_value(second, first.bytes, sequence);
    }
    return digest;
}

static struct amqp_value amqp_field(struct amqp_value list, int index) {
    struct jg_reader fields = jg_reader_of(list.bytes);
    while (index--) amqp_next(&fields);
    return amqp_next(&fields);
}

uint64_t amqp_digest(struct jg_span message, uint64_t *sequence) {
    enum { CORRELATION_FIELD = 5 };
    uint64_t digest = 0;
    struct jg_reader reader = jg_reader_of(message);
    while (reader.left) {
        if (jg_read_u16(&reader) != 0x0053) return 0;
        uint8_t section = jg_read_u8(&reader);
        struct amqp_value value = amqp_next(&reader);
        if (section == HEADER)
            digest += combine(PART_DURABLE, amqp_scalar(amqp_field(value, 0), sequence));
        else if (section == PROPERTIES)
            digest += combine(PART_CORRELATION, amqp_scalar(amqp_field(value, CORRELATION_FIELD), sequence));
        else if (section == APPLICATION_PROPERTIES)
            digest += combine(PART_PROPERTIES, amqp_hash(value, sequence));
        /* Brokers differ in the kind of section that they choose for bytes and for a list. */
        else if (section >= DATA && section <= VALUE)
            digest += combine(PART_BODY, amqp_hash(value, sequence));
    }
    return reader.failed ? 0 : digest;
}
