/* Standard UTF-8, Java's modified UTF-8, and percent-encoding. */
#pragma once

#include "jmsgate/arena.h"

/* True for well-formed standard UTF-8. */
bool jg_utf8_valid(struct jg_span text);

/* Java's text, in either form, as standard UTF-8: surrogate pairs are joined and a lone one becomes U+FFFD.
 * *out is `text` itself if that needs no change (absent stays absent), else a copy in the arena.
 * False for bytes that are neither form, or without memory. */
bool jg_utf8_from_java(struct jg_span text, struct jg_arena *arena, struct jg_span *out);

/* Standard UTF-8 in Java's modified form, likewise in place where possible. */
bool jg_utf8_to_java(struct jg_span text, struct jg_arena *arena, struct jg_span *out);

/* Appends `text` with each byte as %XX, except letters, digits, "-._~" and the characters in `keep`. */
void jg_percent_encode(struct jg_buffer *out, struct jg_span text, const char *keep);
/* Appends the decoded text. A percent sign without two hex digits stands for itself. */
void jg_percent_decode(struct jg_buffer *out, struct jg_span text);
