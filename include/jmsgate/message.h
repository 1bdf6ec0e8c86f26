/* The neutral message: a message as a JMS application would see it. It is a view into the bytes that it was read
 * from, plus its arena for what had to be converted. Every string is valid standard UTF-8.
 * What JMS has no place for is in JMS_AMQP_ properties; a message annotation NAME is JMS_AMQP_MA_NAME. */
#pragma once

#include "jmsgate/arena.h"
#include "jmsgate/cause.h"
#include "jmsgate/openwire.h"
#include "jmsgate/value.h"

/* The property that marks a delivered message's deduplication id as inherited, by repeating its value. Its name must
 * not begin with "JMS": Camel, like much hand-written code, leaves those out when it copies a message. */
#define JG_INHERITED_ID "InheritedDeduplicationId"

/* The first four are the values of x-opt-jms-dest, plus one. */
enum jg_kind { JG_NOWHERE, JG_QUEUE, JG_TOPIC, JG_TEMP_QUEUE, JG_TEMP_TOPIC };

struct jg_destination {
    enum jg_kind kind;
    struct jg_span name;
};

static inline bool jg_kind_is_topic(enum jg_kind kind) { return kind == JG_TOPIC || kind == JG_TEMP_TOPIC; }
static inline bool jg_kind_is_temporary(enum jg_kind kind) { return kind >= JG_TEMP_QUEUE; }
/* "queue://", "topic://", "temp-queue://" or "temp-topic://". */
const char *jg_kind_prefix(enum jg_kind kind);
/* Reads any of those prefixes; a name without one is of kind `otherwise`. */
struct jg_destination jg_destination_parse(struct jg_span text, enum jg_kind otherwise);
/* Takes the next destination from a composite such as "a, topic://b"; false after the last. */
bool jg_next_leg(struct jg_destination *rest, struct jg_destination *leg);
/* Converts kind and text form. False for a name that is not text, or without memory. */
JG_CHECKED bool jg_destination_from_openwire(struct ow_destination wire, struct jg_arena *arena,
                                             struct jg_destination *out);
JG_CHECKED bool jg_destination_to_openwire(struct jg_destination destination, struct jg_arena *arena,
                                           struct ow_destination *out);

/* The values of x-opt-jms-msg-type. */
enum jg_class {
    JG_PLAIN_MESSAGE,
    JG_OBJECT_MESSAGE,
    JG_MAP_MESSAGE,
    JG_BYTES_MESSAGE,
    JG_STREAM_MESSAGE,
    JG_TEXT_MESSAGE
};

/* How `body` is encoded. */
enum jg_body_form {
    JG_BODY_NONE,     /* no body, null text, an empty ObjectMessage */
    JG_BODY_BYTES,    /* bytes, a serialised object, or text in standard UTF-8 */
    JG_BODY_OPENWIRE, /* a map or stream, inflated, with text in either form: see message_body.h */
};

/* All zeros is ready for use, and a message is read into again and again. Absent spans are JMS nulls. */
struct jg_message {
    enum jg_class class;
    struct jg_span id, correlation_id, type, group_id, user_id;
    struct jg_destination destination, reply_to;
    int64_t timestamp, expiration; /* epoch milliseconds; 0 for none */
    int32_t group_sequence;
    uint32_t redeliveries;
    uint8_t priority;
    bool persistent;
    bool acquired_before; /* an AMQP header did not say first-acquirer */
    /* Which optional parts an ordinary AMQP message left out; 0 for a message born in JMS. No property carries it. */
    uint32_t shape;

    struct jg_property *properties;
    size_t property_count, property_capacity;

    enum jg_body_form body_form;
    struct jg_span body;
    struct jg_span portable_body; /* `body` again, if reading found that its text suits OpenWire as it is */

    struct jg_arena arena;
    struct jg_buffer scratch, notes; /* empty between calls */
    struct libdeflate_decompressor *inflater;
};

/* Lets go of what the last message needed. Reading does this first. */
void jg_message_reset(struct jg_message *message);
void jg_message_deinit(struct jg_message *message);

/* A user property; NULL if there is none. Valid until the properties change. */
struct jg_value *jg_message_property(const struct jg_message *message, struct jg_span name);
/* Adds or replaces. Name and value are borrowed. False without memory. */
JG_CHECKED bool jg_message_set_property(struct jg_message *message, struct jg_span name, struct jg_value value);
void jg_message_remove_property(struct jg_message *message, struct jg_span name);

JG_CHECKED bool jg_message_grow_properties(struct jg_message *message);

/* The place after the last property, for a reader to fill and then count. NULL without memory. */
static inline struct jg_property *jg_message_next_property(struct jg_message *message) {
    if (message->property_count == message->property_capacity && !jg_message_grow_properties(message)) return NULL;
    return &message->properties[message->property_count];
}

/* jg_message_set_property without the search, for a name that is known to be new. */
JG_CHECKED static inline bool jg_message_add_property(struct jg_message *message, struct jg_span name,
                                                      struct jg_value value) {
    struct jg_property *next = jg_message_next_property(message);
    if (!next) return false;
    *next = (struct jg_property){name, value};
    message->property_count++;
    return true;
}

/* SHA-256 of the body alone, the same whichever protocol, compression or map order it came in. */
enum { JG_DIGEST_SIZE = 32 };
JG_CHECKED bool jg_message_digest(struct jg_message *message, uint8_t digest[JG_DIGEST_SIZE], struct jg_cause *cause);

/* How destinations are spelled on the AMQP side of one connection. */
struct jg_addressing {
    /* Appends the address of a destination. */
    void (*write)(const struct jg_addressing *self, struct jg_destination destination, struct jg_buffer *out);
    /* The destination of an address; `hint` is the annotation's kind or JG_NOWHERE. The name borrows from the address
     * or the arena. False if there can be none: then the address rides in a JMS_AMQP_ property. */
    bool (*read)(const struct jg_addressing *self, struct jg_span address, enum jg_kind hint, struct jg_arena *arena,
                 struct jg_destination *out);
};

/* What translation needs to know about the two peers. */
struct jg_translation {
    const struct jg_addressing *addressing;
    size_t max_size;                /* of an inflated body */
    int64_t now;                    /* epoch milliseconds, between ttl and expiration */
    bool body_required;             /* the AMQP peer refuses a message without a body section */
    bool standard_utf8_values;      /* the OpenWire peer is Java, which reads top-level values as standard UTF-8 */
    struct jg_span user;            /* the authenticated sender; a user id that differs is never written */
    bool trust_user_id;             /* the message comes from the broker, so its user id is written as it is */
    const char *const *annotations; /* NULL-terminated, or NULL: a broker's routing notes, neither read nor written */
};

/* Fills *message from a decoded command, which must outlive it. Refuses a blob message. */
JG_CHECKED bool jg_message_read_openwire(struct jg_message *message, const struct ow_message *wire,
                                         const struct jg_translation *how, struct jg_cause *cause);
/* Fills *wire, borrowing from the message: everything but producer, transaction and the id's producer and sequences.
 * The JMS id is in id.text_view. Every string fits OpenWire, or this fails. */
JG_CHECKED bool jg_message_write_openwire(struct jg_message *message, const struct jg_translation *how,
                                          struct ow_message *wire, struct jg_cause *cause);
/* Fills *message from an AMQP delivery's bytes, which must outlive it. `from` is the destination that the link
 * stands for; with JG_NOWHERE (anonymous or wildcard links) the message's `to` decides. */
JG_CHECKED bool jg_message_read_amqp(struct jg_message *message, struct jg_span bytes, struct jg_destination from,
                                     const struct jg_translation *how, struct jg_cause *cause);
/* Appends the message's sections. */
JG_CHECKED bool jg_message_write_amqp(struct jg_message *message, const struct jg_translation *how,
                                      struct jg_buffer *out, struct jg_cause *cause);

/* Appends an AMQP message as a dead letter: the same sections, with `why` in dlqDeliveryFailureCause, durable, `to`
 * set to `address`, the former one in x-opt-original-to, and without what would make a broker expire, delay, refuse or
 * deduplicate it (ttl, expiry, user-id, scheduling annotations, _AMQ_DUPL_ID under that name). Bytes whose sections
 * cannot be told apart become the data section of a new message. */
void jg_amqp_write_dead_letter(struct jg_buffer *out, struct jg_span bytes, struct jg_span why, struct jg_span address);
