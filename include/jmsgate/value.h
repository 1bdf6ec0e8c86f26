/* The values that JMS knows, in properties, maps and streams. */
#pragma once

#include "jmsgate/span.h"

enum jg_type {
    JG_NULL,
    JG_BOOLEAN,
    JG_BYTE,
    JG_SHORT,
    JG_INT,
    JG_LONG,
    JG_FLOAT,
    JG_DOUBLE,
    JG_CHAR,
    JG_STRING,
    JG_BINARY,
    JG_MAP,
    JG_LIST
};

struct jg_value {
    enum jg_type type;
    union {
        bool boolean;
        int64_t integer;      /* byte to long; a char's UTF-16 unit */
        double real;          /* float and double */
        struct jg_span bytes; /* string and binary; a map or list in OpenWire's encoding */
    };
};

struct jg_property {
    struct jg_span name;
    struct jg_value value;
};

/* A JG_FLOAT's value as it is on both wires. */
static inline uint32_t jg_float_bits(double real) {
    float narrow = (float)real;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return bits;
}
