/* A message's headers and properties by the names that selectors and rules use, and values as text. */
#pragma once

#include "jmsgate/message.h"

enum jg_header {
    JG_NO_HEADER, /* the name is a property's */
    JG_HEADER_CORRELATION_ID,
    JG_HEADER_TYPE,
    JG_HEADER_GROUP_ID,
    JG_HEADER_GROUP_SEQUENCE,
    JG_HEADER_PRIORITY,
    JG_HEADER_DELIVERY_MODE,
    JG_HEADER_TIMESTAMP,
    JG_HEADER_EXPIRATION,
    JG_HEADER_MESSAGE_ID,
    JG_HEADER_DESTINATION,
    JG_HEADER_REPLY_TO,
    JG_HEADER_USER_ID,
    JG_HEADER_REDELIVERED,
    JG_HEADER_DELIVERY_COUNT,
    JG_HEADERS
};

struct jg_field {
    struct jg_span name;
    enum jg_header header;
};

/* Indexed by enum jg_header, and ended by NULL. */
extern const char *const jg_header_names[JG_HEADERS + 1];

/* Borrows the name. */
struct jg_field jg_field_named(struct jg_span name);

/* Room for a value that the message does not hold in one piece. */
struct jg_text_room {
    uint8_t bytes[4096];
    size_t used;
};

/* The two texts as one string in `room`; null if they do not fit. */
struct jg_value jg_text_join(struct jg_text_room *room, struct jg_span first, struct jg_span second);

/* What a selector sees: null for what the message does not have, and "queue://NAME" for a destination. */
struct jg_value jg_field_read(struct jg_field field, const struct jg_message *message, struct jg_text_room *room);

static inline struct jg_value jg_string_value(struct jg_span text) {
    return (struct jg_value){.type = text.at ? JG_STRING : JG_NULL, .bytes = text};
}

static inline bool jg_type_is_whole(enum jg_type type) { return type >= JG_BYTE && type <= JG_LONG; }
static inline bool jg_type_is_number(enum jg_type type) { return type >= JG_BYTE && type <= JG_DOUBLE; }

enum { JG_NUMBER_TEXT = 32 };

/* A string, boolean or number as Java's toString gives it, borrowing from the value or `room`. Else absent.
 * A NUL follows a float or double. */
struct jg_span jg_value_text(struct jg_value value, char room[JG_NUMBER_TEXT]);
