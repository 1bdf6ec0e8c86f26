/* Writes the few Java objects that every client trusts (Java Object Serialization Specification, section 6.4). */
#include "values.h"

enum {
    TC_NULL = 0x70,
    TC_CLASSDESC = 0x72,
    TC_OBJECT = 0x73,
    TC_STRING = 0x74,
    TC_ENDBLOCKDATA = 0x78,
    TC_LONGSTRING = 0x7c,
    SC_SERIALIZABLE = 0x02,
};

static const uint32_t MAGIC_AND_VERSION = 0xaced0005;

static const struct java_class {
    const char *name;
    uint64_t serial_version;
    uint8_t field_type, width; /* of its one field, "value"; 0 for none */
    bool is_number;
} boxes[] = {
    [JG_BOOLEAN] = {"java.lang.Boolean", 0xcd207280d59cfaee, 'Z', 1, false},
    [JG_BYTE] = {"java.lang.Byte", 0x9c4e6084ee50f51c, 'B', 1, true},
    [JG_SHORT] = {"java.lang.Short", 0x684d37133460da52, 'S', 2, true},
    [JG_INT] = {"java.lang.Integer", 0x12e2a0a4f7818738, 'I', 4, true},
    [JG_LONG] = {"java.lang.Long", 0x3b8be490cc8f23df, 'J', 8, true},
    [JG_FLOAT] = {"java.lang.Float", 0xdaedc9a2db3cf0ec, 'F', 4, true},
    [JG_DOUBLE] = {"java.lang.Double", 0x80b3c24a296bfb04, 'D', 8, true},
    [JG_CHAR] = {"java.lang.Character", 0x348b47d96b1a2678, 'C', 2, false},
};

static const struct java_class number = {"java.lang.Number", 0x86ac951d0b94e08b, 0, 0, false};

static void write_name(struct jg_buffer *out, const char *name) {
    jg_write_u16(out, (uint16_t)strlen(name));
    jg_write_span(out, jg_span_text(name));
}

static void write_class(struct jg_buffer *out, const struct java_class *class) {
    jg_write_u8(out, TC_CLASSDESC);
    write_name(out, class->name);
    jg_write_u64(out, class->serial_version);
    jg_write_u8(out, SC_SERIALIZABLE);
    jg_write_u16(out, class->field_type ? 1 : 0);
    if (class->field_type) {
        jg_write_u8(out, class->field_type);
        write_name(out, "value");
    }
    jg_write_u8(out, TC_ENDBLOCKDATA);
}

static void write_boxed(struct jg_buffer *out, const struct jg_value *value) {
    const struct java_class *class = &boxes[value->type];
    jg_write_u8(out, TC_OBJECT);
    write_class(out, class);
    if (class->is_number) write_class(out, &number);
    jg_write_u8(out, TC_NULL); /* no further superclass */
    uint64_t bits = (uint64_t)value->integer;
    if (value->type == JG_BOOLEAN) bits = value->boolean;
    if (value->type == JG_FLOAT) bits = jg_float_bits(value->real);
    for (unsigned i = class->width; i-- > 0;) jg_write_u8(out, (uint8_t)(bits >> 8 * i));
}

static void write_string(struct jg_buffer *out, struct jg_span text) {
    size_t size = text.size;
    for (size_t i = 0; i < text.size; i++) size += (text.at[i] == 0 ? 1U : 0U) + (text.at[i] >= 0xf0 ? 2U : 0U);
    jg_write_u8(out, size <= UINT16_MAX ? TC_STRING : TC_LONGSTRING);
    if (size <= UINT16_MAX)
        jg_write_u16(out, (uint16_t)size);
    else
        jg_write_u64(out, size);
    jg_write_java_text(out, text);
}

void jg_serialise(struct jg_buffer *out, const struct jg_value *value) {
    jg_write_u32(out, MAGIC_AND_VERSION);
    if (value->type == JG_STRING)
        write_string(out, value->bytes);
    else if (value->type >= JG_BOOLEAN && value->type <= JG_CHAR)
        write_boxed(out, value);
    else
        jg_write_u8(out, TC_NULL);
}
