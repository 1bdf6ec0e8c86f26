/* Standard UTF-8, Java's modified UTF-8, and percent-encoding. */
#pragma once

#include "jmsgate/arena.h"
#include "jmsgate/cause.h"

enum jg_text_form {
    JG_TEXT_PORTABLE, /* the same bytes in standard and in modified UTF-8 */
    JG_TEXT_STANDARD, /* standard UTF-8 with a NUL or a character beyond U+FFFF */
    JG_TEXT_OTHER,    /* not standard UTF-8 */
};

/* The vector pass behind jg_text_form. */
enum jg_text_form jg_text_scan(struct jg_span text);

static inline enum jg_text_form jg_text_form(struct jg_span text) {
    /* Names and most values are short ASCII, which two overlapping words show without a call. */
    const uint64_t ones = 0x0101010101010101;
    uint64_t first = ones, last = ones;
    if (text.size > 16) return jg_text_scan(text);
    if (text.size >= 8) {
        memcpy(&first, text.at, 8);
        memcpy(&last, text.at + text.size - 8, 8);
    } else if (text.size >= 4) {
        uint32_t head, tail;
        memcpy(&head, text.at, 4);
        memcpy(&tail, text.at + text.size - 4, 4);
        first = (uint64_t)head << 32 | tail;
    } else if (text.size) {
        first =
            ones << 24 | (uint64_t)text.at[0] << 16 | (uint64_t)text.at[text.size / 2] << 8 | text.at[text.size - 1];
    }
    return (first | (first - ones) | last | (last - ones)) & ones << 7 ? jg_text_scan(text) : JG_TEXT_PORTABLE;
}

/* True for well-formed standard UTF-8. */
static inline bool jg_utf8_valid(struct jg_span text) { return jg_text_form(text) != JG_TEXT_OTHER; }

/* Java's text, in either form, as standard UTF-8: surrogate pairs are joined and a lone one becomes U+FFFD.
 * *out is `text` itself if that needs no change (absent stays absent), else a copy in the arena.
 * False for bytes that are neither form, or without memory. */
bool jg_utf8_from_java(struct jg_span text, struct jg_arena *arena, struct jg_span *out);

/* Standard UTF-8 in Java's modified form, likewise in place where possible. */
bool jg_utf8_to_java(struct jg_span text, struct jg_arena *arena, struct jg_span *out);

/* Appends standard UTF-8 in Java's modified form. */
void jg_write_java_text(struct jg_buffer *out, struct jg_span text);
/* Encodes one code point, and returns its length. */
size_t jg_utf8_encode(uint32_t code_point, uint8_t out[4]);

/* A hex digit's value in either case, or -1. */
int jg_hex_digit(uint8_t character);
/* Appends two upper-case digits for each byte. */
void jg_write_hex(struct jg_buffer *out, struct jg_span bytes);

/* A cause's text for a peer that insists on UTF-8. It may have been cut, or quote a peer's broken text: then every
 * byte beyond ASCII becomes a question mark. */
const char *jg_cause_as_utf8(struct jg_cause *cause);

/* Appends `text` with each byte as %XX, except letters, digits, "-._~" and the characters in `keep`. */
void jg_percent_encode(struct jg_buffer *out, struct jg_span text, const char *keep);
/* Appends the decoded text. A percent sign without two hex digits stands for itself. */
void jg_percent_decode(struct jg_buffer *out, struct jg_span text);
