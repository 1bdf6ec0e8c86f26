#include "jmsgate/field.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *const jg_header_names[JG_HEADERS + 1] = {
    [JG_NO_HEADER] = "",
    [JG_HEADER_CORRELATION_ID] = "JMSCorrelationID",
    [JG_HEADER_TYPE] = "JMSType",
    [JG_HEADER_GROUP_ID] = "JMSXGroupID",
    [JG_HEADER_GROUP_SEQUENCE] = "JMSXGroupSeq",
    [JG_HEADER_PRIORITY] = "JMSPriority",
    [JG_HEADER_DELIVERY_MODE] = "JMSDeliveryMode",
    [JG_HEADER_TIMESTAMP] = "JMSTimestamp",
    [JG_HEADER_EXPIRATION] = "JMSExpiration",
    [JG_HEADER_MESSAGE_ID] = "JMSMessageID",
    [JG_HEADER_DESTINATION] = "JMSDestination",
    [JG_HEADER_REPLY_TO] = "JMSReplyTo",
    [JG_HEADER_USER_ID] = "JMSXUserID",
    [JG_HEADER_REDELIVERED] = "JMSRedelivered",
    [JG_HEADER_DELIVERY_COUNT] = "JMSXDeliveryCount",
};

struct jg_field jg_field_named(struct jg_span name) {
    for (enum jg_header header = JG_NO_HEADER + 1; header < JG_HEADERS; header++)
        if (jg_span_is(name, jg_header_names[header])) return (struct jg_field){name, header};
    return (struct jg_field){name, JG_NO_HEADER};
}

struct jg_value jg_text_join(struct jg_text_room *room, struct jg_span first, struct jg_span second) {
    size_t size = first.size + second.size;
    if (!first.at || !second.at || size > sizeof room->bytes - room->used) return jg_string_value(JG_ABSENT);
    uint8_t *at = room->bytes + room->used;
    memcpy(at, first.at, first.size);
    memcpy(at + first.size, second.at, second.size);
    room->used += size;
    return jg_string_value(jg_span_of(at, size));
}

static struct jg_value destination_value(struct jg_destination destination, struct jg_text_room *room) {
    if (destination.kind == JG_NOWHERE) return jg_string_value(JG_ABSENT);
    return jg_text_join(room, jg_span_text(jg_kind_prefix(destination.kind)), destination.name);
}

static struct jg_value whole(enum jg_type type, int64_t number) {
    return (struct jg_value){.type = type, .integer = number};
}

struct jg_value jg_field_read(struct jg_field field, const struct jg_message *message, struct jg_text_room *room) {
    switch (field.header) {
    case JG_HEADER_CORRELATION_ID: return jg_string_value(message->correlation_id);
    case JG_HEADER_TYPE: return jg_string_value(message->type);
    case JG_HEADER_GROUP_ID: return jg_string_value(message->group_id);
    case JG_HEADER_GROUP_SEQUENCE: return whole(JG_INT, message->group_sequence);
    case JG_HEADER_PRIORITY: return whole(JG_INT, message->priority);
    case JG_HEADER_DELIVERY_MODE:
        return jg_string_value(message->persistent ? JG_LITERAL("PERSISTENT") : JG_LITERAL("NON_PERSISTENT"));
    case JG_HEADER_TIMESTAMP: return whole(JG_LONG, message->timestamp);
    case JG_HEADER_EXPIRATION: return whole(JG_LONG, message->expiration);
    case JG_HEADER_MESSAGE_ID: return jg_string_value(message->id);
    case JG_HEADER_DESTINATION: return destination_value(message->destination, room);
    case JG_HEADER_REPLY_TO: return destination_value(message->reply_to, room);
    case JG_HEADER_REDELIVERED: return (struct jg_value){.type = JG_BOOLEAN, .boolean = message->redeliveries > 0};
    case JG_HEADER_DELIVERY_COUNT:
        return whole(JG_INT, message->redeliveries < INT32_MAX ? message->redeliveries + 1 : INT32_MAX);
    case JG_HEADER_USER_ID:
        if (message->user_id.at) return jg_string_value(message->user_id);
        break;
    default: break;
    }
    const struct jg_value *value = jg_message_property(message, field.name);
    return value ? *value : jg_string_value(JG_ABSENT);
}

/* The fewest digits that read back as the same number, in Java's notation. */
static void write_real(double number, bool single, char room[JG_NUMBER_TEXT]) {
    int decimals = single ? FLT_DIG - 2 : DBL_DIG - 2;
    do {
        (void)snprintf(room, JG_NUMBER_TEXT, "%.*E", ++decimals, number);
    } while (decimals < DBL_DECIMAL_DIG - 1 && (single ? (double)strtof(room, NULL) : strtod(room, NULL)) != number);
    char *digits = room + (room[0] == '-'), *end = strchr(room, 'E');
    long exponent = strtol(end + 1, NULL, 10);
    bool plain = exponent >= -3 && exponent < 7;
    for (; plain && exponent > 0; exponent--, digits++) {
        if (digits + 3 >= end) *end++ = '0';
        digits[1] = digits[2];
        digits[2] = '.';
    }
    for (; plain && exponent < 0; exponent++) {
        memmove(digits + 3, digits + 2, (size_t)(end++ - digits - 2));
        digits[2] = digits[0];
        digits[0] = '0';
    }
    while (end[-1] == '0' && end[-2] != '.') end--;
    *end = 0;
    if (!plain) (void)snprintf(end, (size_t)(room + JG_NUMBER_TEXT - end), "E%ld", exponent);
}

/* Several times as fast as snprintf, which shows in maps that are sent as JSON. */
static struct jg_span whole_text(int64_t number, char room[JG_NUMBER_TEXT]) {
    size_t at = JG_NUMBER_TEXT;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        room[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0) room[--at] = '-';
    return jg_span_of(room + at, JG_NUMBER_TEXT - at);
}

/* Most numbers in messages have few decimals, and this finds those without snprintf and strtod. */
static struct jg_span short_real_text(double number, bool single, char room[JG_NUMBER_TEXT]) {
    if (fabs(number) < 1 || fabs(number) >= 1e7) return JG_ABSENT;
    static const double scales[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
    for (size_t decimals = 1; decimals < JG_COUNT(scales); decimals++) {
        double scaled = round(number * scales[decimals]), back = scaled / scales[decimals];
        if ((single ? (float)back : back) != number) continue;
        struct jg_span digits = whole_text((int64_t)scaled, room);
        size_t point = digits.size - decimals;
        memmove(room, digits.at, digits.size);
        memmove(room + point + 1, room + point, decimals);
        room[point] = '.';
        room[digits.size + 1] = 0;
        return jg_span_of(room, digits.size + 1);
    }
    return JG_ABSENT;
}

struct jg_span jg_value_text(struct jg_value value, char room[JG_NUMBER_TEXT]) {
    if (value.type == JG_STRING) return value.bytes.at ? value.bytes : JG_LITERAL("");
    if (value.type == JG_BOOLEAN) return jg_span_text(value.boolean ? "true" : "false");
    if (!jg_type_is_number(value.type)) return JG_ABSENT;
    if (jg_type_is_whole(value.type)) return whole_text(value.integer, room);
    if (!isfinite(value.real)) return jg_span_text(isnan(value.real) ? "NaN" : &"-Infinity"[value.real > 0]);
    struct jg_span text = short_real_text(value.real, value.type == JG_FLOAT, room);
    if (text.at) return text;
    write_real(value.real, value.type == JG_FLOAT, room);
    return jg_span_text(room);
}
