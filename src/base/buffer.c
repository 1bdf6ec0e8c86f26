#include "jmsgate/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SMALLEST = 256,
    LARGEST_KEPT = 2 * 1024 * 1024, /* above what a busy socket buffers, so the steady path does not reallocate */
    SLACK = 1024,                   /* so that a trailer after a large body does not double the allocation */
};

static uint8_t *allocation(const struct jg_buffer *buffer) { return buffer->at ? buffer->at - buffer->consumed : NULL; }

void jg_buffer_deinit(struct jg_buffer *buffer) {
    free(allocation(buffer));
    *buffer = (struct jg_buffer){0};
}

static void move_to_front(struct jg_buffer *buffer) {
    if (!buffer->consumed) return;
    uint8_t *front = allocation(buffer);
    memmove(front, buffer->at, buffer->size);
    buffer->at = front;
    buffer->room += buffer->consumed;
    buffer->consumed = 0;
}

bool jg_buffer_grow(struct jg_buffer *buffer, size_t size) {
    /* Moving only when it frees as much as it copies keeps the total work linear. */
    if (buffer->consumed >= buffer->size) move_to_front(buffer);
    if (size <= buffer->room) return true;
    size_t used = buffer->consumed + buffer->size;
    size_t capacity = 2 * (used + buffer->room);
    if (capacity < used + size) capacity = used + size + (size > SLACK ? SLACK : 0);
    if (capacity < SMALLEST) capacity = SMALLEST;
    uint8_t *grown = buffer->failed || size > SIZE_MAX / 4 ? NULL : realloc(allocation(buffer), capacity);
    if (!grown) {
        buffer->failed = true;
        return false;
    }
    buffer->at = grown + buffer->consumed;
    buffer->room = capacity - used;
    return true;
}

void jg_buffer_clear(struct jg_buffer *buffer) {
    buffer->failed = false;
    jg_buffer_truncate(buffer, 0);
    move_to_front(buffer);
    if (buffer->room > LARGEST_KEPT) jg_buffer_deinit(buffer);
}

void jg_buffer_consume(struct jg_buffer *buffer, size_t size) {
    if (size < buffer->size) {
        buffer->at += size;
        buffer->size -= size;
        buffer->consumed += size;
        return;
    }
    bool failed = buffer->failed;
    jg_buffer_clear(buffer);
    buffer->failed = failed;
}

void jg_buffer_printf(struct jg_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *to = length < 0 ? NULL : (char *)jg_buffer_extend(buffer, (size_t)length + 1);
    if (!to) return;
    va_start(arguments, format);
    (void)vsnprintf(to, (size_t)length + 1, format, arguments);
    va_end(arguments);
    jg_buffer_truncate(buffer, buffer->size - 1);
}

const char *jg_buffer_text(struct jg_buffer *buffer) {
    jg_write_u8(buffer, 0);
    if (buffer->failed) return "";
    jg_buffer_truncate(buffer, buffer->size - 1);
    return (const char *)buffer->at;
}
