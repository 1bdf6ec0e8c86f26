/* Values as rules and samples write them, conversions between their types, and writing them to a message. */
#pragma once

#include "jmsgate/document.h"
#include "jmsgate/field.h"

/* Indexed by enum jg_type and enum jg_class; both end with NULL. */
extern const char *const jg_type_names[JG_LIST + 2];
extern const char *const jg_class_names[JG_TEXT_MESSAGE + 2];

/* Null stays null. Fails, leaving *value alone, where the value would not survive: 300 as a byte, "x" as a number. */
JG_CHECKED bool jg_value_retype(struct jg_value *value, enum jg_type type, struct jg_arena *arena,
                                struct jg_cause *cause);

/* A JSON string, boolean or null as itself, a whole number as a long, and another as a double. False for the rest. */
bool jg_value_from_json(const json_t *json, struct jg_value *out);
/* That, or a value with its type: {"int": 5}, {"binary": "00ff"}. Borrows from the document or the arena. */
JG_CHECKED bool jg_place_value(const struct jg_place *place, struct jg_arena *arena, struct jg_value *out,
                               struct jg_cause *cause);
/* A string of hex digits, with dashes between bytes if a uuid has them. */
JG_CHECKED bool jg_place_hex(const struct jg_place *place, struct jg_arena *arena, struct jg_span *out,
                             struct jg_cause *cause);

static inline bool jg_field_is_writable(struct jg_field field) { return field.header <= JG_HEADER_EXPIRATION; }
/* Converts the value to a header's type. NULL removes a property, and gives a header its default. */
JG_CHECKED bool jg_field_write(struct jg_field field, struct jg_message *message, const struct jg_value *value,
                               struct jg_cause *cause);
