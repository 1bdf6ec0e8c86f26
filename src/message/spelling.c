/* Numbers and bytes as text. */
#include <openssl/evp.h>

#include "values.h"

uint8_t *jg_put_unsigned(uint8_t *to, uint64_t number) {
    uint8_t *end = to + 1;
    for (uint64_t power = 10; end - to < LONGEST_INTEGER && number >= power; power *= 10) end++;
    for (uint8_t *digit = end; digit > to; number /= 10) *--digit = (uint8_t)('0' + number % 10);
    return end;
}

uint8_t *jg_put_signed(uint8_t *to, int64_t number) {
    if (number < 0) *to++ = '-';
    return jg_put_unsigned(to, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

static uint8_t *put_hex(uint8_t *to, uint8_t byte, const char *digits) {
    to[0] = (uint8_t)digits[byte >> 4];
    to[1] = (uint8_t)digits[byte & 15];
    return to + 2;
}

uint8_t *jg_put_uuid(uint8_t *to, const uint8_t uuid[UUID_SIZE]) {
    for (size_t i = 0; i < UUID_SIZE; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) *to++ = '-';
        to = put_hex(to, uuid[i], "0123456789abcdef");
    }
    return to;
}

static uint8_t *put(uint8_t *to, struct jg_span text) {
    for (size_t i = 0; i < text.size; i++) *to++ = text.at[i];
    return to;
}

/* The rules of BigDecimal.toString: plain unless that would need zeros that are not significant. */
static uint8_t *put_scaled(uint8_t *to, struct jg_span digits, int exponent) {
    int before_point = (int)digits.size + exponent;
    if (exponent == 0) return put(to, digits);
    if (exponent < 0 && before_point > 0) {
        to = put(put(to, jg_span_of(digits.at, (size_t)before_point)), JG_LITERAL("."));
        return put(to, jg_span_after(digits, (size_t)before_point));
    }
    if (exponent < 0 && before_point > -6)
        return put(put(to, jg_span_of("0.00000", (size_t)(2 - before_point))), digits);
    *to++ = digits.at[0];
    if (digits.size > 1) to = put(put(to, JG_LITERAL(".")), jg_span_after(digits, 1));
    return jg_put_signed(put(to, before_point > 0 ? JG_LITERAL("E+") : JG_LITERAL("E")), before_point - 1);
}

uint8_t *jg_put_decimal(uint8_t *to, struct jg_span decimal) {
    /* IEEE 754-2008, section 3.5.2, with a binary coefficient. */
    static const struct {
        unsigned exponent_bits, precision;
        int bias;
    } formats[] = {{8, 7, 101}, {10, 16, 398}, {14, 34, 6176}};
    size_t format = decimal.size / 8;
    uint8_t first = decimal.at[0];
    if ((first & 0x7c) == 0x7c) return put(to, JG_LITERAL("NaN"));
    if (first & 0x80) *to++ = '-';
    if ((first & 0x7c) == 0x78) return put(to, JG_LITERAL("Infinity"));

    __uint128_t bits = 0, one = 1;
    for (size_t i = 0; i < decimal.size; i++) bits = bits << 8 | decimal.at[i];
    bool large = (first & 0x60) == 0x60; /* the coefficient then starts with an implied 100 */
    unsigned width = (unsigned)(8 * decimal.size) - formats[format].exponent_bits - (large ? 3 : 1);
    __uint128_t coefficient = (bits & ((one << width) - 1)) | (large ? one << (width + 2) : 0);
    int exponent = (int)(bits >> width & ((1U << formats[format].exponent_bits) - 1)) - formats[format].bias;

    uint8_t digits[40];
    size_t count = 0;
    for (; coefficient || count == 0; coefficient /= 10)
        digits[sizeof digits - ++count] = (uint8_t)('0' + coefficient % 10);
    /* A coefficient beyond the precision counts as zero. */
    return put_scaled(
        to, count > formats[format].precision ? JG_LITERAL("0") : jg_span_of(digits + sizeof digits - count, count),
        exponent);
}

struct jg_span jg_join(struct jg_arena *arena, struct jg_span first, struct jg_span second) {
    uint8_t *joined = jg_arena_alloc(arena, first.size + second.size);
    return joined ? jg_span_of(joined, (size_t)(put(put(joined, first), second) - joined)) : JG_ABSENT;
}

struct jg_span jg_hex(struct jg_arena *arena, struct jg_span bytes) {
    uint8_t *text = jg_arena_alloc(arena, 2 * bytes.size);
    if (!text) return JG_ABSENT;
    for (size_t i = 0; i < bytes.size; i++) (void)put_hex(text + 2 * i, bytes.at[i], "0123456789ABCDEF");
    return jg_span_of(text, 2 * bytes.size);
}

struct jg_span jg_base64(struct jg_arena *arena, struct jg_span bytes) {
    uint8_t *text = bytes.size > INT32_MAX / 2 ? NULL : jg_arena_alloc(arena, (bytes.size + 2) / 3 * 4 + 1);
    return text ? jg_span_of(text, (size_t)EVP_EncodeBlock(text, bytes.at, (int)bytes.size)) : JG_ABSENT;
}

bool jg_unbase64(struct jg_arena *arena, struct jg_span text, struct jg_span *bytes) {
    *bytes = JG_ABSENT;
    if (text.size == 0 || text.size % 4 || text.size > INT32_MAX) return true;
    uint8_t *decoded = jg_arena_alloc(arena, text.size / 4 * 3);
    if (!decoded) return false;
    int size = EVP_DecodeBlock(decoded, text.at, (int)text.size);
    int padding = (text.at[text.size - 1] == '=') + (text.at[text.size - 2] == '=');
    if (size >= padding) *bytes = jg_span_of(decoded, (size_t)(size - padding));
    return true;
}
