/* The one cursor that checks bounds. Its failure sticks and later reads give zeros, so a decoder reads like the
 * wire layout and checks once. A loop over a count that a peer sent must also stop on `failed`. Big-endian. */
#pragma once

#include <endian.h>

#include "jmsgate/span.h"

struct jg_reader {
    const uint8_t *at;
    size_t left;
    bool failed;
};

JG_INLINE struct jg_reader jg_reader_of(struct jg_span span) {
    return (struct jg_reader){span.at ? span.at : (const uint8_t *)"", span.size, false};
}

JG_INLINE void jg_reader_fail(struct jg_reader *reader) {
    reader->failed = true;
    reader->left = 0;
}

/* Absent on failure. */
JG_INLINE struct jg_span jg_read_span(struct jg_reader *reader, size_t size) {
    if (__builtin_expect(size > reader->left, 0)) {
        jg_reader_fail(reader);
        return JG_ABSENT;
    }
    reader->at += size;
    reader->left -= size;
    return jg_span_of(reader->at - size, size);
}

JG_INLINE void jg_read_into(struct jg_reader *reader, void *out, size_t size) {
    if (__builtin_expect(size > reader->left, 0)) {
        jg_reader_fail(reader);
        return;
    }
    memcpy(out, reader->at, size);
    reader->at += size;
    reader->left -= size;
}

JG_INLINE uint8_t jg_read_u8(struct jg_reader *reader) {
    uint8_t value = 0;
    jg_read_into(reader, &value, sizeof value);
    return value;
}

JG_INLINE uint16_t jg_read_u16(struct jg_reader *reader) {
    uint16_t value = 0;
    jg_read_into(reader, &value, sizeof value);
    return be16toh(value);
}

JG_INLINE uint32_t jg_read_u32(struct jg_reader *reader) {
    uint32_t value = 0;
    jg_read_into(reader, &value, sizeof value);
    return be32toh(value);
}

JG_INLINE uint64_t jg_read_u64(struct jg_reader *reader) {
    uint64_t value = 0;
    jg_read_into(reader, &value, sizeof value);
    return be64toh(value);
}
