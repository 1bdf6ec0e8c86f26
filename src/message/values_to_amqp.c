#include "values.h"

/* Not inlined, so that a scalar needs no stack frame. */
__attribute__((noinline)) static bool write_nested(struct jg_buffer *out, const struct jg_value *value,
                                                   struct jg_arena *arena, struct jg_cause *cause) {
    bool map = value->type == JG_MAP;
    struct ow_walk walk = ow_walk_value(*value, arena);
    size_t count = walk.left, begun = amqp_begin(out, map ? AMQP_MAP : AMQP_LIST);
    for (struct jg_property entry; ow_walk_next(&walk, &entry);) {
        if (map) amqp_write_string(out, entry.name);
        if (!jg_value_to_amqp(out, &entry.value, arena, cause)) return false;
    }
    amqp_end(out, begun, map ? 2 * count : count);
    return jg_walk_finish(&walk, cause);
}

bool jg_value_to_amqp(struct jg_buffer *out, const struct jg_value *value, struct jg_arena *arena,
                      struct jg_cause *cause) {
    static const uint8_t types[] = {
        [JG_NULL] = AMQP_NULL, [JG_BYTE] = AMQP_BYTE,     [JG_SHORT] = AMQP_SHORT, [JG_INT] = AMQP_INT,
        [JG_LONG] = AMQP_LONG, [JG_DOUBLE] = AMQP_DOUBLE, [JG_CHAR] = AMQP_CHAR,
    };
    switch (value->type) {
    case JG_STRING: amqp_write_string(out, value->bytes); break;
    case JG_BINARY: amqp_write_bytes(out, AMQP_BINARY, value->bytes); break;
    case JG_BOOLEAN: amqp_write_boolean(out, value->boolean); break;
    case JG_FLOAT: amqp_write_scalar(out, AMQP_FLOAT, jg_float_bits(value->real)); break;
    case JG_MAP:
    case JG_LIST: return write_nested(out, value, arena, cause);
    default: amqp_write_scalar(out, types[value->type], (uint64_t)value->integer);
    }
    return true;
}
