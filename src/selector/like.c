/* LIKE, by code point. The pieces between percent signs are matched from left to right, each at its first place, so
 * nothing is tried twice. */
#include "syntax.h"

/* A piece with an underscore is tried at each place in turn, so its length multiplies the time. */
enum { MAX_FLOATING_PIECE = 256 };

static size_t character_size(struct jg_span text, size_t at) {
    size_t size = 1;
    while (at + size < text.size && (text.at[at + size] & 0xc0) == 0x80) size++;
    return size;
}

static bool has_wildcard(struct jg_span piece) { return memchr(piece.at, LIKE_ONE, piece.size) != NULL; }

struct jg_span jg_like_compile(struct lexer *lexer, struct jg_span pattern, struct jg_span escape) {
    if (escape.at && character_size(escape, 0) != escape.size) jg_lexer_fail(lexer, "ESCAPE takes one character");
    uint8_t *compiled = jg_lexer_alloc(lexer, pattern.size + 1);
    if (!compiled) return JG_ABSENT;
    size_t size = 0;
    while (pattern.size) {
        /* As on the brokers, an escape before any other character stands for itself. */
        struct jg_span next = pattern;
        bool escaped = escape.at && jg_span_skip(&next, escape) && next.size &&
                       (next.at[0] == '%' || next.at[0] == '_' || jg_span_starts(next, escape));
        if (escaped) pattern = next;
        uint8_t byte = pattern.at[0];
        if (!escaped && byte == '%') byte = LIKE_RUN;
        if (!escaped && byte == '_') byte = LIKE_ONE;
        compiled[size++] = byte;
        pattern = jg_span_after(pattern, 1);
    }
    struct jg_span rest = jg_span_of(compiled, size), piece;
    for (bool first = true; jg_span_split(&rest, LIKE_RUN, &piece); first = false)
        if (!first && rest.at && piece.size > MAX_FLOATING_PIECE && has_wildcard(piece))
            jg_lexer_fail(lexer, "in a LIKE pattern, a part with _ between two % may be 256 bytes long at most");
    return jg_span_of(compiled, size);
}

static bool skip_piece(struct jg_span piece, struct jg_span *text) {
    size_t at = 0;
    for (size_t i = 0; i < piece.size; i++) {
        if (at == text->size || (piece.at[i] != LIKE_ONE && piece.at[i] != text->at[at])) return false;
        at += piece.at[i] == LIKE_ONE ? character_size(*text, at) : 1;
    }
    *text = jg_span_after(*text, at);
    return true;
}

static bool find_piece(struct jg_span piece, struct jg_span *text) {
    if (!piece.size) return true;
    if (!has_wildcard(piece)) {
        const uint8_t *found = text->size ? memmem(text->at, text->size, piece.at, piece.size) : NULL;
        if (found) *text = jg_span_after(*text, (size_t)(found - text->at) + piece.size);
        return found;
    }
    for (; text->size; *text = jg_span_after(*text, character_size(*text, 0)))
        if (skip_piece(piece, text)) return true;
    return false;
}

static bool ends_with_piece(struct jg_span piece, struct jg_span text) {
    size_t at = text.size;
    for (size_t i = piece.size; i--;) {
        if (at-- == 0 || (piece.at[i] != LIKE_ONE && piece.at[i] != text.at[at])) return false;
        while (piece.at[i] == LIKE_ONE && at && (text.at[at] & 0xc0) == 0x80) at--;
    }
    return true;
}

bool jg_like_matches(struct jg_span pattern, struct jg_span text) {
    struct jg_span piece;
    if (!jg_span_split(&pattern, LIKE_RUN, &piece) || !skip_piece(piece, &text)) return false;
    while (jg_span_split(&pattern, LIKE_RUN, &piece)) {
        if (!pattern.at) return ends_with_piece(piece, text);
        if (!find_piece(piece, &text)) return false;
    }
    return text.size == 0;
}
