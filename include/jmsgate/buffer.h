/* Growable bytes: written at the back, consumed from the front. All zeros is an empty buffer.
 * Running out of memory sets `failed`, which sticks until jg_buffer_clear, so a writer checks once at the end.
 * Any write may move the bytes: remember offsets from the front, not pointers. Integers are big-endian. */
#pragma once

#include <endian.h>

#include "jmsgate/span.h"

struct jg_buffer {
    uint8_t *at; /* the first unconsumed byte */
    size_t size;
    size_t room;     /* free bytes after the last one */
    size_t consumed; /* free bytes before `at` */
    bool failed;
};

void jg_buffer_deinit(struct jg_buffer *buffer);
/* Makes room for `size` more bytes, or sets `failed`. */
bool jg_buffer_grow(struct jg_buffer *buffer, size_t size) __attribute__((cold));
/* Empties the buffer, forgets a failure, and gives back an allocation that only a large message needed. */
void jg_buffer_clear(struct jg_buffer *buffer);
void jg_buffer_consume(struct jg_buffer *buffer, size_t size);
/* Appends formatted text. A NUL follows it, outside `size`. */
void jg_buffer_printf(struct jg_buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The content as a C string, valid until the next write; "" once failed. */
const char *jg_buffer_text(struct jg_buffer *buffer);

static inline struct jg_span jg_buffer_span(const struct jg_buffer *buffer) {
    return jg_span_of(buffer->at ? buffer->at : (const uint8_t *)"", buffer->size);
}

/* Hands the content over, leaving an empty buffer. */
static inline struct jg_buffer jg_buffer_move(struct jg_buffer *buffer) {
    struct jg_buffer moved = *buffer;
    *buffer = (struct jg_buffer){0};
    return moved;
}

/* Appends `size` (not 0) bytes for the caller to fill; NULL on failure. */
static inline uint8_t *jg_buffer_extend(struct jg_buffer *buffer, size_t size) {
    if (__builtin_expect(size > buffer->room, 0) && !jg_buffer_grow(buffer, size)) return NULL;
    buffer->size += size;
    buffer->room -= size;
    return buffer->at + buffer->size - size;
}

/* Keeps the first `size` bytes. */
static inline void jg_buffer_truncate(struct jg_buffer *buffer, size_t size) {
    if (size >= buffer->size) return;
    buffer->room += buffer->size - size;
    buffer->size = size;
}

static inline void jg_write(struct jg_buffer *buffer, const void *bytes, size_t size) {
    uint8_t *to = size ? jg_buffer_extend(buffer, size) : NULL;
    if (to) memcpy(to, bytes, size);
}

static inline void jg_write_span(struct jg_buffer *buffer, struct jg_span span) {
    jg_write(buffer, span.at, span.size);
}

static inline void jg_write_u8(struct jg_buffer *buffer, uint8_t value) { jg_write(buffer, &value, sizeof value); }

static inline void jg_write_u16(struct jg_buffer *buffer, uint16_t value) {
    value = htobe16(value);
    jg_write(buffer, &value, sizeof value);
}

static inline void jg_write_u32(struct jg_buffer *buffer, uint32_t value) {
    value = htobe32(value);
    jg_write(buffer, &value, sizeof value);
}

static inline void jg_write_u64(struct jg_buffer *buffer, uint64_t value) {
    value = htobe64(value);
    jg_write(buffer, &value, sizeof value);
}

/* Fills in a length that was not known when its place was written. */
static inline void jg_patch_u32(struct jg_buffer *buffer, size_t offset, uint32_t value) {
    value = htobe32(value);
    if (!buffer->failed) memcpy(buffer->at + offset, &value, sizeof value);
}
