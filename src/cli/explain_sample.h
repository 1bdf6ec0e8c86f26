/* The JSON notation of messages. A value is a JSON string, boolean or null, or names its type: {"int": 5},
 * {"list": [...]}. A bare number is read as a long or a double. */
#pragma once

#include "jmsgate/explain.h"
#include "jmsgate/retype.h"

/* A message's keys on each side, ended by NULL. */
extern const char *const sample_jms_keys[], *const sample_amqp_keys[];

/* Fills an empty message, which borrows from the document. */
JG_CHECKED bool sample_read_jms(const struct jg_place *place, struct jg_message *message, struct jg_cause *cause);
/* Appends the encoded sections. */
JG_CHECKED bool sample_read_amqp(const struct jg_place *place, struct jg_buffer *out, struct jg_cause *cause);
/* Both give NULL without memory. */
json_t *sample_show_jms(struct jg_message *message);
json_t *sample_show_amqp(struct jg_span bytes);

/* A body's bytes: a string for its UTF-8, or {"binary": "00ff"}. */
JG_CHECKED bool sample_read_bytes(const struct jg_place *place, struct jg_arena *arena, struct jg_span *out,
                                  struct jg_cause *cause);
json_t *sample_show_bytes(struct jg_span bytes);
json_t *sample_show_text(struct jg_span text);
json_t *sample_show_hex(struct jg_span bytes);
/* A value of a type below JG_MAP. */
json_t *sample_show_scalar(struct jg_value value);
/* {"type": value}; it takes the reference. */
json_t *sample_typed(const char *type, json_t *value);
/* Adds to an object, or with a NULL key to an array, and takes the reference. A failure leaves *container NULL. */
void sample_add(json_t **container, const char *key, json_t *value);
void sample_add_named(json_t **container, struct jg_span key, json_t *value);

/* The one of `keys` that the object has, or a place without a value. Fails for two. */
JG_CHECKED bool sample_one_of(const struct jg_place *object, const char *const *keys, struct jg_place *found,
                              struct jg_cause *cause);
/* The only member of an object that has one; else the place itself, with a NULL key. */
struct jg_place sample_untyped(const struct jg_place *place);
/* A string of one character. */
JG_CHECKED bool sample_read_char(const struct jg_place *place, uint32_t most, uint32_t *out, struct jg_cause *cause);
json_t *sample_show_char(uint32_t character);
