#include <math.h>

#include "values.h"

/* An array of nulls costs its sender nothing for each element, so the count alone could buy gigabytes. */
enum { MOST_WEIGHTLESS = 65536 };

bool jg_conversion_malformed(const struct conversion *conversion) {
    return jg_fail(conversion->cause, JG_FAULT_FORMAT, "%s holds malformed AMQP, or nests more than %d deep",
                   conversion->where, JG_MAX_NESTING);
}

static bool keep_string(struct conversion *conversion, const uint8_t *start, const uint8_t *end, struct jg_value *out) {
    *out = (struct jg_value){
        JG_STRING, .bytes = jg_arena_copy(&conversion->message->arena, jg_span_of(start, (size_t)(end - start)))};
    return out->bytes.at || jg_no_memory(conversion->cause);
}

/* The types that Java has only a String for. */
__attribute__((noinline)) static bool spell(struct conversion *conversion, const struct amqp_value *value,
                                            struct jg_value *out) {
    uint8_t text[LONGEST_DECIMAL];
    conversion->inexact = true;
    switch (value->type) {
    case AMQP_ULONG: return keep_string(conversion, text, jg_put_unsigned(text, value->natural), out);
    case AMQP_UUID: return keep_string(conversion, text, jg_put_uuid(text, value->bytes.at), out);
    case AMQP_CHAR:
        if (value->natural > 0x10ffff) return jg_conversion_malformed(conversion);
        conversion->not_portable = true;
        return keep_string(conversion, text, text + jg_utf8_encode((uint32_t)value->natural, text), out);
    default: return keep_string(conversion, text, jg_put_decimal(text, value->bytes), out);
    }
}

static double widen_float(struct conversion *conversion, uint32_t bits) {
    float real;
    memcpy(&real, &bits, sizeof real);
    if (isnan(real) && !(bits & 0x400000)) conversion->inexact = true; /* widening makes a signalling NaN quiet */
    return real;
}

JG_INLINE bool scalar_from_amqp(struct conversion *conversion, const struct amqp_value *value, struct jg_value *out) {
    static const struct {
        uint8_t type;
        bool inexact;
    } java[] = {
        [AMQP_NULL] = {JG_NULL, false},     [AMQP_BOOLEAN] = {JG_BOOLEAN, false}, [AMQP_UBYTE] = {JG_SHORT, true},
        [AMQP_USHORT] = {JG_INT, true},     [AMQP_UINT] = {JG_LONG, true},        [AMQP_ULONG] = {JG_LONG, true},
        [AMQP_BYTE] = {JG_BYTE, false},     [AMQP_SHORT] = {JG_SHORT, false},     [AMQP_INT] = {JG_INT, false},
        [AMQP_LONG] = {JG_LONG, false},     [AMQP_FLOAT] = {JG_FLOAT, false},     [AMQP_DOUBLE] = {JG_DOUBLE, false},
        [AMQP_CHAR] = {JG_CHAR, false},     [AMQP_TIMESTAMP] = {JG_LONG, true},   [AMQP_BINARY] = {JG_BINARY, false},
        [AMQP_STRING] = {JG_STRING, false}, [AMQP_SYMBOL] = {JG_STRING, true},
    };
    out->type = java[value->type].type;
    conversion->inexact |= java[value->type].inexact;
    if (value->type >= AMQP_BINARY) {
        out->bytes = value->bytes;
        return value->type == AMQP_BINARY || jg_text_from_amqp(conversion, value->bytes);
    }
    if (value->type >= AMQP_DECIMAL32 || (value->type == AMQP_ULONG && value->integer < 0) ||
        (value->type == AMQP_CHAR && value->natural > UINT16_MAX))
        return spell(conversion, value, out);
    out->integer = value->integer; /* a double shares these bits */
    if (value->type == AMQP_BOOLEAN) out->boolean = value->natural != 0;
    if (value->type == AMQP_FLOAT) out->real = widen_float(conversion, (uint32_t)value->natural);
    return true;
}

/* Java sees only what is described, but the descriptor will be written again, so it is checked. */
static inline bool pass_descriptor(struct conversion *conversion, const struct amqp_value *value) {
    if (!value->descriptor.at) return true;
    conversion->inexact = true;
    return amqp_valid(value) || jg_conversion_malformed(conversion);
}

bool jg_items_from_amqp(struct conversion *conversion, const struct amqp_value *compound, struct amqp_items *items) {
    *items = amqp_items_of(compound);
    if (!pass_descriptor(conversion, compound)) return false;
    if (compound->type != AMQP_ARRAY) return true;
    conversion->inexact = true;
    if (!amqp_valid(compound)) return jg_conversion_malformed(conversion);
    items->descriptor = JG_ABSENT; /* checked just now, once for all elements */
    if (amqp_items_weightless(items)) conversion->weightless += items->left;
    return conversion->weightless <= MOST_WEIGHTLESS ||
           jg_fail(conversion->cause, JG_FAULT_TOO_LARGE,
                   "the message's arrays have more than %d elements of zero width", MOST_WEIGHTLESS);
}

bool jg_spell_key(struct conversion *conversion, const struct amqp_value *key, struct jg_span *out) {
    conversion->inexact = true;
    if (!amqp_valid(key)) return jg_conversion_malformed(conversion);
    struct jg_value java = {.type = JG_LIST};
    uint8_t text[LONGEST_INTEGER + 1];
    if (key->type < AMQP_LIST && !scalar_from_amqp(conversion, key, &java)) return false;
    if (java.type >= JG_BYTE && java.type <= JG_LONG &&
        !keep_string(conversion, text, jg_put_signed(text, java.integer), &java))
        return false;
    if (java.type == JG_STRING)
        *out = java.bytes;
    else if (java.type == JG_BOOLEAN)
        *out = java.boolean ? JG_LITERAL("true") : JG_LITERAL("false");
    else
        *out = jg_hex(&conversion->message->arena, java.type == JG_BINARY ? java.bytes : key->encoded);
    return out->at || jg_no_memory(conversion->cause);
}

bool jg_append_key_from_amqp(struct conversion *conversion, const struct amqp_value *key, struct jg_buffer *out) {
    struct jg_span name;
    if (!jg_key_from_amqp(conversion, key, &name)) return false;
    return ow_write_key(out, name, OW_TEXT_UNCHANGED) ||
           jg_fail(conversion->cause, JG_FAULT_FORMAT, "%s has a map key that is longer than OpenWire's %d bytes",
                   conversion->where, OW_MAX_KEY);
}

__attribute__((noinline)) static bool append_compound(struct conversion *conversion, const struct amqp_value *value,
                                                      unsigned depth, struct jg_buffer *out) {
    bool map = value->type == AMQP_MAP;
    struct amqp_items items;
    if (depth >= JG_MAX_NESTING) return jg_conversion_malformed(conversion);
    if (!jg_items_from_amqp(conversion, value, &items)) return false;
    jg_write_u8(out, map ? OW_TAG_MAP : OW_TAG_LIST);
    jg_write_u32(out, map ? value->count / 2 : value->count);
    for (struct amqp_value item; amqp_next(&items, &item);) {
        if (map && !jg_append_key_from_amqp(conversion, &item, out)) return false;
        if (map && !amqp_next(&items, &item)) break;
        if (!jg_append_from_amqp(conversion, &item, depth + 1, out)) return false;
    }
    return !items.reader.failed || jg_conversion_malformed(conversion);
}

bool jg_append_from_amqp(struct conversion *conversion, const struct amqp_value *value, unsigned depth,
                         struct jg_buffer *out) {
    if (value->type >= AMQP_LIST) {
        if (!append_compound(conversion, value, depth, out)) return false;
    } else {
        struct jg_value java;
        if (!pass_descriptor(conversion, value) || !scalar_from_amqp(conversion, value, &java) ||
            !ow_write_value(out, &java, OW_TEXT_UNCHANGED, NULL))
            return false;
    }
    if (out->failed) return jg_no_memory(conversion->cause);
    return out->size <= conversion->max_size ||
           jg_fail(conversion->cause, JG_FAULT_TOO_LARGE, "%s grows past the limit of %zu bytes in OpenWire's encoding",
                   conversion->where, conversion->max_size);
}

bool jg_value_from_amqp(struct conversion *conversion, const struct amqp_value *value, struct jg_value *out) {
    if (value->type < AMQP_LIST) return pass_descriptor(conversion, value) && scalar_from_amqp(conversion, value, out);
    struct jg_message *message = conversion->message;
    if (!jg_append_from_amqp(conversion, value, 1, &message->scratch)) {
        jg_buffer_clear(&message->scratch);
        return false;
    }
    struct jg_span tagged = jg_arena_adopt(&message->arena, &message->scratch);
    if (!tagged.at) return jg_no_memory(conversion->cause);
    *out = (struct jg_value){value->type == AMQP_MAP ? JG_MAP : JG_LIST, .bytes = jg_span_after(tagged, 1)};
    return true;
}
