#include "jmsgate/text.h"

/* The compiler's own vectors: SSE2 on x86-64 and NEON on arm64, from one source. */
typedef uint8_t block __attribute__((vector_size(16)));
typedef int8_t mask __attribute__((vector_size(16)));
typedef uint64_t halves __attribute__((vector_size(16)));

static const size_t BLOCK = sizeof(block), LOOK_BACK = 3;

static inline block load(const uint8_t *at) {
    block loaded;
    memcpy(&loaded, at, sizeof loaded);
    return loaded;
}

static inline bool any(mask lanes) { return (((halves)lanes)[0] | ((halves)lanes)[1]) != 0; }

/* Lanes that hold 1 to 127. */
static inline mask plain(const uint8_t *at) { return (mask)load(at) > 0; }

static inline mask four_plain(const uint8_t *at) {
    return plain(at) & plain(at + BLOCK) & plain(at + 2 * BLOCK) & plain(at + 3 * BLOCK);
}

/* How many leading bytes are known to be plain: all of them, or a count in whole blocks. */
static size_t plain_prefix(struct jg_span text) {
    const uint8_t *at = text.at;
    size_t done = 0;
    for (; text.size - done >= 8 * BLOCK; done += 8 * BLOCK)
        if (any(~(four_plain(at + done) & four_plain(at + done + 4 * BLOCK)))) return done;
    for (; text.size - done >= BLOCK; done += BLOCK)
        if (any(~plain(at + done))) return done;
    return text.size >= BLOCK && !any(~plain(at + text.size - BLOCK)) ? text.size : done;
}

struct findings {
    mask malformed, not_portable;
};

/* Judges each byte by the three before it, which must be readable (Unicode, table 3-7). */
static inline void judge(const uint8_t *at, struct findings *found) {
    block here = load(at), before = load(at - 1);
    mask expected = ((before & 0xc0) == 0xc0) | ((load(at - 2) & 0xe0) == 0xe0) | ((load(at - 3) & 0xf0) == 0xf0);
    mask continues = (mask)here < -0x40, below_a0 = (mask)here < -0x60, below_90 = (mask)here < -0x70;
    mask four_bytes = (here & 0xf0) == 0xf0;
    found->malformed |= (expected ^ continues) | ((here & 0xfe) == 0xc0) | (four_bytes & ((mask)here > -0x0c)) |
                        ((before == 0xe0) & below_a0) | ((before == 0xed) & ~below_a0) | ((before == 0xf0) & below_90) |
                        ((before == 0xf4) & ~below_90);
    found->not_portable |= four_bytes | (here == 0);
}

/* For the ends of the text, with spaces in place of what lies outside it. */
static void judge_padded(struct jg_span text, size_t offset, struct findings *found) {
    uint8_t padded[3 + sizeof(block)];
    size_t back = offset < LOOK_BACK ? offset : LOOK_BACK, left = text.size - offset;
    memset(padded, ' ', sizeof padded);
    memcpy(padded + LOOK_BACK - back, text.at + offset - back, back + (left < BLOCK ? left : BLOCK));
    judge(padded + LOOK_BACK, found);
}

/* The first `done` bytes are plain. Not inlined, so that plain text pays nothing for this one's registers. */
__attribute__((noinline)) static enum jg_text_form judge_rest(struct jg_span text, size_t done) {
    struct findings found = {{0}, {0}};
    if (done == 0 && text.size >= BLOCK) {
        judge_padded(text, 0, &found);
        done = BLOCK;
    }
    for (; text.size - done >= BLOCK; done += BLOCK) judge(text.at + done, &found);
    judge_padded(text, done, &found); /* even if nothing is left: the last sequence may be cut short */
    if (any(found.malformed)) return JG_TEXT_OTHER;
    return any(found.not_portable) ? JG_TEXT_STANDARD : JG_TEXT_PORTABLE;
}

enum jg_text_form jg_text_scan(struct jg_span text) {
    if (text.size - BLOCK <= BLOCK && !any(~(plain(text.at) & plain(text.at + text.size - BLOCK))))
        return JG_TEXT_PORTABLE;
    size_t done = plain_prefix(text);
    return done == text.size ? JG_TEXT_PORTABLE : judge_rest(text, done);
}

/* Copies up to the first byte that is `exact`, or whose `bits` are `lead`, and returns the count. Whole blocks are
 * stored before they are looked at, so `to` needs room for all that is left. */
static inline size_t copy_until(uint8_t *to, const uint8_t *from, size_t left, uint8_t exact, uint8_t bits,
                                uint8_t lead) {
    size_t done = 0;
    for (; left - done >= BLOCK; done += BLOCK) {
        block here = load(from + done);
        memcpy(to + done, &here, sizeof here);
        halves found = (halves)((here == exact) | ((here & bits) == lead));
        if (found[0]) return done + (size_t)__builtin_ctzll(le64toh(found[0])) / 8;
        if (found[1]) return done + 8 + (size_t)__builtin_ctzll(le64toh(found[1])) / 8;
    }
    for (; done < left && from[done] != exact && (from[done] & bits) != lead; done++) to[done] = from[done];
    return done;
}

size_t jg_utf8_encode(uint32_t code_point, uint8_t out[4]) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 1U + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6) out[i] = (uint8_t)(0x80 | (code_point & 0x3f));
    out[0] = (uint8_t)(leads[size] | code_point);
    return size;
}

/* The UTF-16 surrogate that is encoded at `at`, or 0. */
static uint32_t surrogate_at(const uint8_t *at, const uint8_t *end) {
    if (end - at < 3 || at[0] != 0xed || (at[1] & 0xe0) != 0xa0 || (at[2] & 0xc0) != 0x80) return 0;
    return 0xd000 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU);
}

/* Rewrites NULs and surrogates and copies all else unchecked. The result is never longer. */
static size_t undo_java(struct jg_span text, uint8_t *out) {
    const uint8_t *from = text.at, *end = from + text.size;
    uint8_t *to = out;
    while (true) {
        size_t same = copy_until(to, from, (size_t)(end - from), 0xc0, 0xff, 0xed);
        from += same;
        to += same;
        if (from == end) return (size_t)(to - out);
        uint32_t high = surrogate_at(from, end), low = high && high < 0xdc00 ? surrogate_at(from + 3, end) : 0;
        if (low >= 0xdc00) {
            to += jg_utf8_encode(0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)), to);
            from += 6;
        } else if (high) {
            to += jg_utf8_encode(0xfffd, to);
            from += 3;
        } else if (from[0] == 0xc0 && end - from >= 2 && from[1] == 0x80) {
            *to++ = 0;
            from += 2;
        } else {
            *to++ = *from++;
        }
    }
}

bool jg_utf8_from_java(struct jg_span text, struct jg_arena *arena, struct jg_span *out) {
    *out = text;
    if (jg_utf8_valid(text)) return true;
    uint8_t *copy = jg_arena_alloc(arena, text.size);
    if (!copy) return false;
    *out = jg_span_of(copy, undo_java(text, copy));
    return jg_utf8_valid(*out);
}

/* `out` has room for twice the text. */
static size_t make_java(struct jg_span text, uint8_t *out) {
    const uint8_t *from = text.at, *end = from + text.size;
    uint8_t *to = out;
    while (true) {
        size_t same = copy_until(to, from, (size_t)(end - from), 0, 0xf0, 0xf0);
        from += same;
        to += same;
        if (from == end) return (size_t)(to - out);
        if (*from == 0) {
            *to++ = 0xc0;
            *to++ = 0x80;
            from++;
        } else if (end - from >= 4) {
            uint32_t beyond =
                ((from[0] & 7U) << 18 | (from[1] & 0x3fU) << 12 | (from[2] & 0x3fU) << 6 | (from[3] & 0x3fU)) - 0x10000;
            to += jg_utf8_encode(0xd800 | (beyond >> 10 & 0x3ff), to);
            to += jg_utf8_encode(0xdc00 | (beyond & 0x3ff), to);
            from += 4;
        } else {
            *to++ = *from++;
        }
    }
}

bool jg_utf8_to_java(struct jg_span text, struct jg_arena *arena, struct jg_span *out) {
    enum jg_text_form form = jg_text_form(text);
    *out = text;
    if (form != JG_TEXT_STANDARD) return form == JG_TEXT_PORTABLE;
    uint8_t *copy = jg_arena_alloc(arena, 2 * text.size);
    if (!copy) return false;
    *out = jg_span_of(copy, make_java(text, copy));
    return true;
}

void jg_write_java_text(struct jg_buffer *out, struct jg_span text) {
    size_t start = out->size;
    uint8_t *to = text.size ? jg_buffer_extend(out, 2 * text.size) : NULL;
    if (to) jg_buffer_truncate(out, start + make_java(text, to));
}

int jg_hex_digit(uint8_t character) {
    if (character >= '0' && character <= '9') return character - '0';
    character |= 0x20;
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

void jg_write_hex(struct jg_buffer *out, struct jg_span bytes) {
    static const uint8_t digits[] = "0123456789ABCDEF";
    uint8_t *to = bytes.size ? jg_buffer_extend(out, 2 * bytes.size) : NULL;
    for (size_t i = 0; to && i < bytes.size; i++) {
        to[2 * i] = digits[bytes.at[i] >> 4];
        to[2 * i + 1] = digits[bytes.at[i] & 15];
    }
}

static bool unreserved(uint8_t byte) {
    uint8_t lower = byte | 0x20;
    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' || byte == '.' ||
           byte == '_' || byte == '~';
}

void jg_percent_encode(struct jg_buffer *out, struct jg_span text, const char *keep) {
    size_t written = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (unreserved(text.at[i]) || (text.at[i] && keep && strchr(keep, text.at[i]))) continue;
        jg_write(out, text.at + written, i - written);
        jg_write_u8(out, '%');
        jg_write_hex(out, jg_span_of(text.at + i, 1));
        written = i + 1;
    }
    jg_write_span(out, jg_span_after(text, written));
}

void jg_percent_decode(struct jg_buffer *out, struct jg_span text) {
    size_t written = 0;
    for (size_t i = 0; i + 2 < text.size; i++) {
        if (text.at[i] != '%') continue;
        int high = jg_hex_digit(text.at[i + 1]), low = jg_hex_digit(text.at[i + 2]);
        if (high < 0 || low < 0) continue;
        jg_write(out, text.at + written, i - written);
        jg_write_u8(out, (uint8_t)(high << 4 | low));
        i += 2;
        written = i + 1;
    }
    jg_write_span(out, jg_span_after(text, written));
}

const char *jg_cause_as_utf8(struct jg_cause *cause) {
    if (jg_utf8_valid(jg_span_text(cause->text))) return cause->text;
    for (char *at = cause->text; *at; at++)
        if (*at & 0x80) *at = '?';
    return cause->text;
}
