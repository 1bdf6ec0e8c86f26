/* What is inside a message's body, and the properties that say how it is written to AMQP. */
#pragma once

#include "jmsgate/message.h"
#include "jmsgate/openwire_primitive.h"

/* Hints are ordinary entries of message->properties. These are Strings, and are written byte for byte. */
#define JG_HINT_PREFIX "JMS_AMQP_"
#define JG_HINT_CONTENT_TYPE "JMS_AMQP_ContentType"
#define JG_HINT_CONTENT_ENCODING "JMS_AMQP_ContentEncoding"
#define JG_HINT_REPLY_TO_GROUP_ID "JMS_AMQP_ReplyToGroupID"
#define JG_HINT_REPLY_TO "JMS_AMQP_ReplyTo" /* an address that JMSReplyTo does not give back */
#define JG_HINT_TO "JMS_AMQP_To"            /* likewise for JMSDestination */
/* Prefixes, of any value type. The rest of the name is the key, which must start with "x-". */
#define JG_HINT_ANNOTATION "JMS_AMQP_MA_"
#define JG_HINT_FOOTER "JMS_AMQP_FT_"
/* A Short: one of the following. */
#define JG_HINT_ENCODING "JMS_AMQP_ORIGINAL_ENCODING"

/* The section that a body is written as, with ActiveMQ's numbers. One that cannot hold the body is ignored. */
enum jg_encoding {
    JG_AS_DEFAULT,
    JG_AS_NO_SECTION,
    JG_AS_DATA, /* text becomes exactly its UTF-8 bytes */
    JG_AS_SEQUENCE,
    JG_AS_VALUE_NULL,
    JG_AS_VALUE_STRING,
    JG_AS_VALUE_BINARY,
    JG_AS_VALUE_MAP,
    JG_AS_VALUE_LIST
};

/* Sets JG_HINT_ENCODING, or removes it for JG_AS_DEFAULT. False without memory. */
JG_CHECKED bool jg_message_set_encoding(struct jg_message *message, enum jg_encoding encoding);

/* Whether x-opt-jms-msg-type gave the message its class, which outranks a content-type. */
bool jg_message_class_is_annotated(const struct jg_message *message);

/* Replaces the class and the body, which is borrowed, and forgets how the old body was encoded (but not its
 * content-type). Text must be valid UTF-8; an absent body is none. Maps and streams come from a jg_builder. */
void jg_message_set_body(struct jg_message *message, enum jg_class class, struct jg_span body);

/* For ow_walk_next, over a MapMessage or StreamMessage; ow_walk_value enters a nested value. When the walk ends,
 * jg_walk_finish says whether it was whole. */
struct ow_walk jg_walk_body(struct jg_message *message);
JG_CHECKED bool jg_walk_finish(const struct ow_walk *walk, struct jg_cause *cause);

/* Builds a map, a list or a stream: start with `{.container = OW_IN_MAP}`, add, then finish, which also releases the
 * builder. To give up instead, call jg_buffer_deinit on `bytes`. Values are copied, and failures wait for the end. */
struct jg_builder {
    enum ow_container container;
    uint32_t count;
    bool key_too_long;
    struct jg_buffer bytes;
};

/* `name` counts in a map only. Java cannot read a map or list out of a stream. */
void jg_builder_add(struct jg_builder *builder, struct jg_span name, struct jg_value value);
/* A JG_MAP or JG_LIST value, kept in the arena. */
JG_CHECKED bool jg_builder_finish_value(struct jg_builder *builder, struct jg_arena *arena, struct jg_value *out,
                                        struct jg_cause *cause);
/* Makes the message a MapMessage or a StreamMessage, through jg_message_set_body. */
JG_CHECKED bool jg_builder_finish_body(struct jg_builder *builder, struct jg_message *message, struct jg_cause *cause);
