#include "jmsgate/amqp_value.h"

enum { COMPOUND_HEAD = 9 }; /* constructor, size and count in their four-byte forms */

/* A constructor and the low `width` bytes of `bits`, in one step. */
static inline void write_fixed(struct jg_buffer *out, uint8_t code, uint64_t bits, size_t width) {
    uint8_t *to = jg_buffer_extend(out, 1 + width);
    if (!to) return;
    bits = htobe64(bits << (64 - 8 * width));
    to[0] = code;
    memcpy(to + 1, &bits, width);
}

static inline void write_either(struct jg_buffer *out, bool small, uint8_t small_code, uint8_t code, uint64_t bits,
                                size_t width) {
    if (small)
        write_fixed(out, small_code, bits, 1);
    else
        write_fixed(out, code, bits, width);
}

void amqp_write_scalar(struct jg_buffer *out, enum amqp_type type, uint64_t bits) {
    if (bits == 0 && (type == AMQP_UINT || type == AMQP_ULONG)) {
        jg_write_u8(out, type == AMQP_UINT ? 0x43 : 0x44);
        return;
    }
    switch (type) {
    case AMQP_BOOLEAN: amqp_write_boolean(out, bits != 0); break;
    case AMQP_UBYTE: write_fixed(out, 0x50, bits, 1); break;
    case AMQP_USHORT: write_fixed(out, 0x60, bits, 2); break;
    case AMQP_UINT: write_either(out, bits < 256, 0x52, 0x70, bits, 4); break;
    case AMQP_ULONG: write_either(out, bits < 256, 0x53, 0x80, bits, 8); break;
    case AMQP_BYTE: write_fixed(out, 0x51, bits, 1); break;
    case AMQP_SHORT: write_fixed(out, 0x61, bits, 2); break;
    case AMQP_INT: write_either(out, bits + 128 < 256, 0x54, 0x71, bits, 4); break;
    case AMQP_LONG: write_either(out, bits + 128 < 256, 0x55, 0x81, bits, 8); break;
    case AMQP_FLOAT: write_fixed(out, 0x72, bits, 4); break;
    case AMQP_DOUBLE: write_fixed(out, 0x82, bits, 8); break;
    case AMQP_CHAR: write_fixed(out, 0x73, bits, 4); break;
    case AMQP_TIMESTAMP: write_fixed(out, 0x83, bits, 8); break;
    default: amqp_write_null(out);
    }
}

void amqp_write_other_bytes(struct jg_buffer *out, enum amqp_type type, struct jg_span bytes) {
    if (type < AMQP_BINARY)
        jg_write_u8(out, amqp_bytes_code(type));
    else
        write_fixed(out, amqp_bytes_code(type) | 0x10, bytes.size, 4);
    jg_write_span(out, bytes);
}

void amqp_write_descriptor(struct jg_buffer *out, uint64_t code) {
    if (code < 256) {
        write_fixed(out, 0, 0x5300 | code, 2);
        return;
    }
    jg_write_u8(out, 0);
    amqp_write_scalar(out, AMQP_ULONG, code);
}

size_t amqp_begin(struct jg_buffer *out, enum amqp_type type) {
    size_t begun = out->size;
    write_fixed(out, type == AMQP_MAP ? 0xd1 : 0xd0, 0, COMPOUND_HEAD - 1);
    return begun;
}

void amqp_end(struct jg_buffer *out, size_t begun, size_t count) {
    jg_patch_u32(out, begun + 1, (uint32_t)(out->size - begun - 5));
    jg_patch_u32(out, begun + 5, (uint32_t)count);
}
