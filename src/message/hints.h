/* What the translation remembers of an AMQP message: in properties with reserved names, and in `shape`. */
#pragma once

#include "jmsgate/message_body.h"

#define JG_HINT_VALUES "JMS_AMQP_ORIGINAL_VALUES"
#define JG_HINT_BODY "JMS_AMQP_ORIGINAL_BODY"
/* Before an application property whose own name would be taken for a hint. */
#define JG_HINT_ESCAPE "JMS_AMQP_AP_"

enum hint {
    HINT_NONE, /* the application's own property */
    HINT_ESCAPED,
    HINT_ANNOTATION,
    HINT_FOOTER,
    HINT_CONTENT_TYPE,
    HINT_CONTENT_ENCODING,
    HINT_REPLY_TO_GROUP_ID,
    HINT_REPLY_TO,
    HINT_TO,
    HINT_ENCODING,
    HINT_VALUES,
    HINT_BODY,
    HINT_USER_ID, /* Java shows this property as the user id when the field is null */
    HINT_UNUSED,  /* ActiveMQ's own AMQP connector left it */
    HINT_KINDS
};

enum hint jg_hint_lookup(struct jg_span name);

static inline enum hint hint_of(struct jg_span name) {
    return name.size >= 10 && memcmp(name.at, "JMS", 3) == 0 ? jg_hint_lookup(name) : HINT_NONE;
}

#define CLASS_ANNOTATION "x-opt-jms-msg-type"
#define DESTINATION_ANNOTATION "x-opt-jms-dest"
#define REPLY_TO_ANNOTATION "x-opt-jms-reply-to"
/* Holds the properties whose values are maps or lists, which application-properties may not. */
#define NESTED_ANNOTATION "x-opt-jms-nested-properties"
#define SERIALISED_TYPE "application/x-java-serialized-object"
#define OCTET_STREAM_TYPE "application/octet-stream"

enum { DEFAULT_PRIORITY = 4, HIGHEST_PRIORITY = 9 };

/* How an AMQP message differs from what would be written for the same JMS message. Brokers store these bits with
 * the message, so a bit never changes its meaning. */
enum shape {
    SHAPE_FROM_AMQP = 1 << 0,
    SHAPE_NO_HEADER = 1 << 1,
    SHAPE_NO_DURABLE = 1 << 2,
    SHAPE_NO_PRIORITY = 1 << 3,
    SHAPE_NO_FIRST_ACQUIRER = 1 << 4,
    SHAPE_ONLY_TTL = 1 << 5,
    SHAPE_ONLY_EXPIRY = 1 << 6,
    SHAPE_NO_CLASS = 1 << 7,
    SHAPE_NO_DESTINATION_KIND = 1 << 8,
    SHAPE_NO_REPLY_TO_KIND = 1 << 9,
    SHAPE_NO_PROPERTIES = 1 << 10,
    SHAPE_NO_ID = 1 << 11,
    SHAPE_NO_TO = 1 << 12,
    SHAPE_BARE_TO = 1 << 13,     /* the name alone */
    SHAPE_PREFIXED_TO = 1 << 14, /* after "queue://" or the like */
    SHAPE_BARE_REPLY_TO = 1 << 15,
    SHAPE_PREFIXED_REPLY_TO = 1 << 16,
    SHAPE_ZERO_EXPIRY = 1 << 17, /* a zero instead of a null */
    SHAPE_ZERO_CREATION = 1 << 18,
    SHAPE_ZERO_SEQUENCE = 1 << 19,
    SHAPE_ANNOTATIONS = 1 << 20, /* the section is there even if it is empty */
    SHAPE_APPLICATION_PROPERTIES = 1 << 21,
    SHAPE_FOOTER = 1 << 22,
    SHAPE_NULL_BODY = 1 << 23,      /* a plain Message as amqp-value null */
    SHAPE_OCTET_STREAM = 1 << 24,   /* a BytesMessage with the content-type that Qpid JMS gives them all */
    SHAPE_UNTYPED_OBJECT = 1 << 25, /* an ObjectMessage without its content-type */
};

/* True for an annotation that the broker keeps for itself. */
bool jg_annotation_withheld(const struct jg_translation *how, struct jg_span key);

static inline bool user_id_allowed(const struct jg_message *message, const struct jg_translation *how) {
    return message->user_id.at && (how->trust_user_id || jg_span_equal(message->user_id, how->user));
}
