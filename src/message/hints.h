/* What a property's name means to the translation. */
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
