/* Single values between AMQP's types and Java's. */
#pragma once

#include "jmsgate/amqp_value.h"
#include "jmsgate/message_body.h"
#include "jmsgate/text.h"

#define SERIALISED_NULL "\xac\xed\x00\x05\x70"

/* The state of turning one message's AMQP values into Java's. Results are kept in the message's arena. */
struct conversion {
    struct jg_message *message;
    struct jg_cause *cause;
    size_t max_size;
    const char *where; /* for causes: "the body", "an application property" */
    size_t weightless; /* zero-width array elements so far */
    bool inexact;      /* set when a Java value would not turn back into the AMQP value that it came from */
    bool not_portable; /* set for text that Java's two forms spell differently */
};

/* Sets the cause and returns false. */
bool jg_conversion_malformed(const struct conversion *conversion);

JG_CHECKED JG_INLINE bool jg_text_from_amqp(struct conversion *conversion, struct jg_span text) {
    enum jg_text_form form = jg_text_form(text);
    if (form == JG_TEXT_PORTABLE) return true;
    conversion->not_portable = true;
    return form == JG_TEXT_STANDARD ||
           jg_fail(conversion->cause, JG_FAULT_FORMAT, "%s holds text that is not valid UTF-8", conversion->where);
}

/* A map, list or array goes through the message's scratch buffer, which must be empty. */
JG_CHECKED bool jg_value_from_amqp(struct conversion *conversion, const struct amqp_value *value, struct jg_value *out);
/* A key that is no plain string. */
JG_CHECKED bool jg_spell_key(struct conversion *conversion, const struct amqp_value *key, struct jg_span *out);

/* Any value as a map's key. */
JG_CHECKED JG_INLINE bool jg_key_from_amqp(struct conversion *conversion, const struct amqp_value *key,
                                           struct jg_span *out) {
    if (key->type != AMQP_STRING || key->descriptor.at) return jg_spell_key(conversion, key, out);
    *out = key->bytes;
    return jg_text_from_amqp(conversion, key->bytes);
}

/* Appends a value, which is inside `depth` containers, in OpenWire's encoding. */
JG_CHECKED bool jg_append_from_amqp(struct conversion *conversion, const struct amqp_value *value, unsigned depth,
                                    struct jg_buffer *out);
/* Appends a map's key likewise. */
JG_CHECKED bool jg_append_key_from_amqp(struct conversion *conversion, const struct amqp_value *key,
                                        struct jg_buffer *out);
/* A compound's items, once it is known that they can be walked in a time that suits its size. */
JG_CHECKED bool jg_items_from_amqp(struct conversion *conversion, const struct amqp_value *compound,
                                   struct amqp_items *items);

JG_CHECKED bool jg_value_to_amqp(struct jg_buffer *out, const struct jg_value *value, struct jg_arena *arena,
                                 struct jg_cause *cause);

/* Text forms. Those that return a span keep it in the arena, and it is absent without memory. */
enum { LONGEST_INTEGER = 20, UUID_SIZE = 16, UUID_TEXT_SIZE = 36, LONGEST_DECIMAL = 48 };
/* Each writes at `to` and returns the end. */
uint8_t *jg_put_unsigned(uint8_t *to, uint64_t number);
uint8_t *jg_put_signed(uint8_t *to, int64_t number);
uint8_t *jg_put_uuid(uint8_t *to, const uint8_t uuid[UUID_SIZE]);
/* An IEEE 754 decimal of 4, 8 or 16 bytes, as Java's BigDecimal prints it. */
uint8_t *jg_put_decimal(uint8_t *to, struct jg_span decimal);
struct jg_span jg_join(struct jg_arena *arena, struct jg_span first, struct jg_span second);
struct jg_span jg_hex(struct jg_arena *arena, struct jg_span bytes);
struct jg_span jg_base64(struct jg_arena *arena, struct jg_span bytes);
/* False without memory; *bytes is absent if the text is not base64. */
JG_CHECKED bool jg_unbase64(struct jg_arena *arena, struct jg_span text, struct jg_span *bytes);

/* Qpid JMS's spelling of a message-id or correlation-id, and back. */
JG_CHECKED bool jg_id_from_amqp(struct conversion *conversion, const struct amqp_value *id, bool correlation,
                                struct jg_span *out);
void jg_id_to_amqp(struct jg_buffer *out, struct jg_span id);

/* Appends the Java serialisation of null, a boxed primitive or a String. */
void jg_serialise(struct jg_buffer *out, const struct jg_value *value);

/* Whether two maps, lists or streams hold the same, whatever the order of map entries and the form of text.
 * Sets *failed if it could not find out. */
bool jg_containers_equal(struct ow_walk one, struct ow_walk other, bool *failed);
