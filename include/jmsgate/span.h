/* Borrowed bytes. Wire strings may hold a NUL, so they are never C strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* `at` is NULL for an absent value, which differs from an empty one. */
struct jg_span {
    const uint8_t *at;
    size_t size;
};

#define JG_ABSENT ((struct jg_span){NULL, 0})
#define JG_LITERAL(text) ((struct jg_span){(const uint8_t *)("" text), sizeof(text) - 1})
/* The two arguments of "%.*s", cut so that a peer's text cannot crowd out the rest of a message. */
#define JG_SHOW(span) (int)((span).size < 160 ? (span).size : 160), (span).at ? (const char *)(span).at : ""
/* For steps of a few instructions, which the compiler would stop inlining once a codec's function has grown large. */
#define JG_INLINE static inline __attribute__((always_inline))
#define JG_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define JG_CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline struct jg_span jg_span_of(const void *at, size_t size) { return (struct jg_span){at, size}; }

static inline struct jg_span jg_span_text(const char *text) { return jg_span_of(text, text ? strlen(text) : 0); }

static inline bool jg_span_starts(struct jg_span span, struct jg_span prefix) {
    return span.size >= prefix.size && (prefix.size == 0 || memcmp(span.at, prefix.at, prefix.size) == 0);
}

/* Absent and empty compare equal. */
static inline bool jg_span_equal(struct jg_span a, struct jg_span b) {
    return a.size == b.size && jg_span_starts(a, b);
}

static inline bool jg_span_is(struct jg_span span, const char *text) { return jg_span_equal(span, jg_span_text(text)); }

/* `count` is at most span.size. */
static inline struct jg_span jg_span_after(struct jg_span span, size_t count) {
    return count ? jg_span_of(span.at + count, span.size - count) : span;
}

/* Moves past `prefix` if the span starts with it. */
static inline bool jg_span_skip(struct jg_span *span, struct jg_span prefix) {
    if (!jg_span_starts(*span, prefix)) return false;
    *span = jg_span_after(*span, prefix.size);
    return true;
}

/* Takes the next piece up to `separator` from *rest; false once the last piece has been taken. */
static inline bool jg_span_split(struct jg_span *rest, uint8_t separator, struct jg_span *piece) {
    if (!rest->at) return false;
    const uint8_t *end = memchr(rest->at, separator, rest->size);
    *piece = end ? jg_span_of(rest->at, (size_t)(end - rest->at)) : *rest;
    *rest = end ? jg_span_after(*rest, piece->size + 1) : JG_ABSENT;
    return true;
}

/* memcpy, without the call for the short names and values of which a message has dozens. */
static inline void jg_copy(uint8_t *to, struct jg_span from) {
    if (from.size > 16) {
        memcpy(to, from.at, from.size);
    } else if (from.size >= 8) {
        memcpy(to, from.at, 8);
        memcpy(to + from.size - 8, from.at + from.size - 8, 8);
    } else if (from.size >= 4) {
        memcpy(to, from.at, 4);
        memcpy(to + from.size - 4, from.at + from.size - 4, 4);
    } else if (from.size) {
        to[0] = from.at[0];
        to[from.size / 2] = from.at[from.size / 2];
        to[from.size - 1] = from.at[from.size - 1];
    }
}

/* A heap copy with a NUL after it; absent when memory ran out. Release it with jg_span_free. */
struct jg_span jg_span_copy(struct jg_span span);
void jg_span_free(struct jg_span span);
/* Wipes it first. */
void jg_span_free_secret(struct jg_span span);
