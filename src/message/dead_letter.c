/* Works on sections alone, since a message may be a dead letter for the very reason that it cannot be translated. */
#include <stdio.h>

#include "hints.h"
#include "values.h"

#define CAUSE_PROPERTY "dlqDeliveryFailureCause"
#define FORMER_ADDRESS "x-opt-original-to"

static bool is_one_of(const struct amqp_value *key, const char *const *names) {
    for (; amqp_is_text(key) && *names; names++)
        if (jg_span_is(key->bytes, *names)) return true;
    return false;
}

static bool can_be_walked(const struct amqp_value *compound) {
    struct amqp_items items = amqp_items_of(compound);
    for (struct amqp_value item; amqp_next(&items, &item);) continue;
    return !items.reader.failed;
}

static void write_field(struct jg_buffer *out, const struct amqp_value *field) {
    if (field->encoded.at)
        jg_write_span(out, field->encoded);
    else
        amqp_write_null(out);
}

static void write_header(struct jg_buffer *out, const struct amqp_value *fields) {
    amqp_write_descriptor(out, AMQP_HEADER);
    size_t begun = amqp_begin(out, AMQP_LIST);
    amqp_write_boolean(out, true);
    if (fields[AMQP_PRIORITY].type == AMQP_UBYTE)
        amqp_write_scalar(out, AMQP_UBYTE, fields[AMQP_PRIORITY].natural);
    else
        amqp_write_null(out);
    amqp_end(out, begun, AMQP_PRIORITY + 1);
}

static void write_annotations(struct jg_buffer *out, const struct amqp_value *map, const struct amqp_value *to) {
    static const char *const steering[] = {"x-opt-delivery-time",
                                           "x-opt-delivery-delay",
                                           "x-opt-delivery-period",
                                           "x-opt-delivery-repeat",
                                           "x-opt-delivery-cron",
                                           "x-cc",
                                           NULL};
    static const char *const former_address[] = {FORMER_ADDRESS, NULL};
    static const char *const destination_kind[] = {DESTINATION_ANNOTATION, NULL};
    size_t start = out->size, count = 0;
    amqp_write_descriptor(out, AMQP_MESSAGE_ANNOTATIONS);
    size_t begun = amqp_begin(out, AMQP_MAP);
    struct amqp_items items = amqp_items_of(map);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        if (is_one_of(&key, steering) || (to->type != AMQP_NULL && is_one_of(&key, former_address))) continue;
        jg_write_span(out, key.encoded);
        if (is_one_of(&key, destination_kind))
            amqp_write_scalar(out, AMQP_BYTE, 0); /* a broker may route by it, and dead letters go to a queue */
        else
            jg_write_span(out, value.encoded);
        count += 2;
    }
    if (to->type != AMQP_NULL) {
        amqp_write_symbol(out, JG_LITERAL(FORMER_ADDRESS));
        jg_write_span(out, to->encoded);
        count += 2;
    }
    amqp_end(out, begun, count);
    if (count == 0) jg_buffer_truncate(out, start);
}

static void write_properties(struct jg_buffer *out, const struct amqp_value *fields, struct jg_span address) {
    amqp_write_descriptor(out, AMQP_PROPERTIES);
    size_t begun = amqp_begin(out, AMQP_LIST);
    for (size_t i = 0; i < AMQP_PROPERTIES_FIELDS; i++) {
        if (i == AMQP_TO)
            amqp_write_string(out, address);
        else if (i == AMQP_USER_ID || i == AMQP_ABSOLUTE_EXPIRY_TIME)
            amqp_write_null(out);
        else
            write_field(out, &fields[i]);
    }
    amqp_end(out, begun, AMQP_PROPERTIES_FIELDS);
}

/* A cause may have been cut in the middle of a character. */
static void write_cause(struct jg_buffer *out, struct jg_span why) {
    amqp_write_string(out, why);
    if (out->failed || jg_utf8_valid(why)) return;
    for (size_t i = out->size - why.size; i < out->size; i++)
        if (out->at[i] >= 0x80) out->at[i] = '?';
}

static void write_application_properties(struct jg_buffer *out, const struct amqp_value *map, struct jg_span why) {
    /* Brokers act on these, so each is kept with "original" before its name. */
    static const char *const steering[] = {"_AMQ_DUPL_ID",
                                           "_AMQ_SCHED_DELIVERY",
                                           "AMQ_SCHEDULED_DELAY",
                                           "AMQ_SCHEDULED_PERIOD",
                                           "AMQ_SCHEDULED_REPEAT",
                                           "AMQ_SCHEDULED_CRON",
                                           NULL};
    static const char *const cause[] = {CAUSE_PROPERTY, NULL};
    amqp_write_descriptor(out, AMQP_APPLICATION_PROPERTIES);
    size_t begun = amqp_begin(out, AMQP_MAP), count = 2;
    struct amqp_items items = amqp_items_of(map);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        if (is_one_of(&key, cause)) continue;
        if (is_one_of(&key, steering)) {
            char renamed[192];
            snprintf(renamed, sizeof renamed, "original%.*s", JG_SHOW(key.bytes));
            amqp_write_string(out, jg_span_text(renamed));
        } else {
            jg_write_span(out, key.encoded);
        }
        jg_write_span(out, value.encoded);
        count += 2;
    }
    amqp_write_string(out, JG_LITERAL(CAUSE_PROPERTY));
    write_cause(out, why);
    amqp_end(out, begun, count);
}

void jg_amqp_write_dead_letter(struct jg_buffer *out, struct jg_span bytes, struct jg_span why,
                               struct jg_span address) {
    struct amqp_sections sections;
    struct amqp_value header[AMQP_HEADER_FIELDS], properties[AMQP_PROPERTIES_FIELDS];
    struct jg_cause ignored;
    bool divisible = amqp_split(bytes, &sections, &ignored) &&
                     amqp_read_fields(&sections.header, header, AMQP_HEADER_FIELDS) &&
                     amqp_read_fields(&sections.properties, properties, AMQP_PROPERTIES_FIELDS) &&
                     can_be_walked(&sections.annotations) && can_be_walked(&sections.application_properties);
    if (!divisible) {
        memset(&sections, 0, sizeof sections);
        memset(header, 0, sizeof header);
        memset(properties, 0, sizeof properties);
    }
    write_header(out, header);
    write_annotations(out, &sections.annotations, &properties[AMQP_TO]);
    write_properties(out, properties, address);
    write_application_properties(out, &sections.application_properties, why);
    jg_write_span(out, sections.body_sections);
    if (!divisible) {
        amqp_write_descriptor(out, AMQP_DATA);
        amqp_write_bytes(out, AMQP_BINARY, bytes);
    }
    if (sections.footer.encoded.at) {
        amqp_write_descriptor(out, AMQP_FOOTER);
        jg_write_span(out, sections.footer.encoded);
    }
}
