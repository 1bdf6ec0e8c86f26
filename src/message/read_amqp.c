#include "amqp_body.h"
#include "hints.h"

/* The annotations that JMS has a place for. Each becomes a hint like any other if it does not suit the message. */
enum claim { CLAIM_CLASS, CLAIM_DESTINATION, CLAIM_REPLY_TO, CLAIMS };

struct reading {
    struct conversion conversion;
    struct jg_message *message;
    const struct jg_translation *how;
    struct amqp_value claims[CLAIMS];
    enum jg_kind legacy_to, legacy_reply_to;
    struct jg_span content_type;
    int64_t ttl;
};

static bool add(struct reading *reading, struct jg_span name, struct jg_value value) {
    return (name.at && jg_message_add_property(reading->message, name, value)) ||
           jg_no_memory(reading->conversion.cause);
}

static inline bool add_text(struct reading *reading, struct jg_span name, struct jg_span text) {
    return !text.at || add(reading, name, (struct jg_value){JG_STRING, .bytes = text});
}

static void shape_if(struct reading *reading, bool condition, enum shape bit) {
    reading->message->shape |= condition ? bit : 0;
}

static bool wrong_type(const struct reading *reading, const char *field) {
    return jg_fail(reading->conversion.cause, JG_FAULT_FORMAT,
                   "the AMQP message's %s has a type that is not allowed there", field);
}

/* Any integer type will do. A null reads as 0. */
static inline bool read_number(const struct reading *reading, const struct amqp_value *field, const char *name,
                               int64_t *out) {
    *out = field->integer;
    return field->type <= AMQP_LONG || field->type == AMQP_TIMESTAMP || wrong_type(reading, name);
}

static inline bool read_text(struct reading *reading, const struct amqp_value *field, const char *name,
                             struct jg_span *out) {
    *out = field->bytes;
    if (field->type == AMQP_NULL) return true;
    return amqp_is_text(field) ? jg_text_from_amqp(&reading->conversion, field->bytes) : wrong_type(reading, name);
}

static int64_t clamp(int64_t number, int64_t most) { return number < 0 ? 0 : number > most ? most : number; }

static bool read_header(struct reading *reading, const struct amqp_value *header) {
    static const char *const names[] = {"durable", "priority", "ttl", "first-acquirer", "delivery-count"};
    struct jg_message *message = reading->message;
    struct amqp_value fields[AMQP_HEADER_FIELDS];
    int64_t numbers[AMQP_HEADER_FIELDS];
    reading->conversion.where = "the header";
    if (!amqp_read_fields(header, fields, AMQP_HEADER_FIELDS)) return jg_conversion_malformed(&reading->conversion);
    for (size_t i = 0; i < AMQP_HEADER_FIELDS; i++)
        if (!read_number(reading, &fields[i], names[i], &numbers[i])) return false;
    bool has_priority = fields[AMQP_PRIORITY].type != AMQP_NULL;
    message->persistent = numbers[AMQP_DURABLE] != 0;
    message->priority = has_priority ? (uint8_t)clamp(numbers[AMQP_PRIORITY], HIGHEST_PRIORITY) : DEFAULT_PRIORITY;
    if (numbers[AMQP_PRIORITY] > HIGHEST_PRIORITY)
        jg_note(message, PLACE_FIELD, JG_LITERAL("priority"), fields[AMQP_PRIORITY].encoded);
    reading->ttl = clamp(numbers[AMQP_TTL], UINT32_MAX);
    message->acquired_before = numbers[AMQP_FIRST_ACQUIRER] == 0;
    message->redeliveries = (uint32_t)clamp(numbers[AMQP_DELIVERY_COUNT], INT32_MAX - 1);
    shape_if(reading, !header->encoded.at, SHAPE_NO_HEADER);
    shape_if(reading, fields[AMQP_DURABLE].type == AMQP_NULL, SHAPE_NO_DURABLE);
    shape_if(reading, !has_priority, SHAPE_NO_PRIORITY);
    shape_if(reading, message->acquired_before, SHAPE_NO_FIRST_ACQUIRER);
    return true;
}

/* A value that is no plain Java type becomes base64, so that any client can copy the property. */
static bool add_annotation(struct reading *reading, enum place place, struct jg_span key,
                           const struct amqp_value *value) {
    struct conversion *conversion = &reading->conversion;
    struct jg_message *message = reading->message;
    struct jg_span prefix = place == PLACE_FOOTER ? JG_LITERAL(JG_HINT_FOOTER) : JG_LITERAL(JG_HINT_ANNOTATION);
    struct jg_value java = {.type = JG_STRING};
    conversion->inexact = false;
    if (!jg_text_from_amqp(conversion, key)) return false;
    if (value->type >= AMQP_LIST || value->type == AMQP_BINARY) {
        if (!amqp_valid(value)) return jg_conversion_malformed(conversion);
        java.bytes = jg_base64(&message->arena, value->encoded);
        if (!java.bytes.at) return jg_no_memory(conversion->cause);
        jg_note_embedded(message, place, key, value->encoded);
    } else {
        if (!jg_value_from_amqp(conversion, value, &java)) return false;
        if (conversion->inexact) jg_note(message, place, key, value->encoded);
    }
    return add(reading, jg_join(&message->arena, prefix, key), java);
}

/* Takes the annotation's entries as properties, if the gateway could have written it; *taken says so. */
static bool read_nested_properties(struct reading *reading, const struct amqp_value *map, bool *taken) {
    struct conversion *conversion = &reading->conversion;
    struct amqp_items items = amqp_items_of(map);
    size_t before = reading->message->property_count;
    *taken = map->type == AMQP_MAP && map->count && !map->descriptor.at;
    conversion->inexact = false;
    for (struct amqp_value key, value; *taken && amqp_next(&items, &key) && amqp_next(&items, &value);) {
        struct jg_property property;
        if (!jg_key_from_amqp(conversion, &key, &property.name) ||
            !jg_value_from_amqp(conversion, &value, &property.value) || !add(reading, property.name, property.value))
            return false;
        *taken = !conversion->inexact && property.value.type >= JG_MAP && hint_of(property.name) == HINT_NONE;
    }
    if (!*taken) reading->message->property_count = before;
    return !items.reader.failed || jg_conversion_malformed(conversion);
}

/* As older Qpid JMS clients spell a kind: "queue", "topic", with "temporary", between commas. */
static enum jg_kind legacy_kind(const struct amqp_value *value) {
    if (!amqp_is_text(value)) return JG_NOWHERE;
    bool temporary = memmem(value->bytes.at, value->bytes.size, "temporary", strlen("temporary"));
    if (memmem(value->bytes.at, value->bytes.size, "topic", strlen("topic")))
        return temporary ? JG_TEMP_TOPIC : JG_TOPIC;
    if (memmem(value->bytes.at, value->bytes.size, "queue", strlen("queue")))
        return temporary ? JG_TEMP_QUEUE : JG_QUEUE;
    return JG_NOWHERE;
}

static struct jg_span claim_key(enum claim claim) {
    if (claim == CLAIM_CLASS) return JG_LITERAL(CLASS_ANNOTATION);
    return claim == CLAIM_DESTINATION ? JG_LITERAL(DESTINATION_ANNOTATION) : JG_LITERAL(REPLY_TO_ANNOTATION);
}

/* Sets *taken for an annotation that needs no hint now. */
static bool take_annotation(struct reading *reading, struct jg_span key, const struct amqp_value *value, bool *taken) {
    *taken = true;
    for (enum claim claim = 0; claim < CLAIMS; claim++) {
        if (!jg_span_equal(key, claim_key(claim))) continue;
        reading->claims[claim] = *value;
        return true;
    }
    if (jg_span_equal(key, JG_LITERAL(NESTED_ANNOTATION))) return read_nested_properties(reading, value, taken);
    if (jg_span_equal(key, JG_LITERAL("x-opt-to-type"))) reading->legacy_to = legacy_kind(value);
    if (jg_span_equal(key, JG_LITERAL("x-opt-reply-type"))) reading->legacy_reply_to = legacy_kind(value);
    *taken = jg_annotation_withheld(reading->how, key);
    return true;
}

static bool read_annotations(struct reading *reading, const struct amqp_value *map, enum place place) {
    if (!map->encoded.at) return true;
    bool footer = place == PLACE_FOOTER;
    struct amqp_items items = amqp_items_of(map);
    reading->conversion.where = footer ? "the footer" : "a message annotation";
    shape_if(reading, map->count == 0, footer ? SHAPE_FOOTER : SHAPE_ANNOTATIONS);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        bool taken = false;
        if (!footer && amqp_is_text(&key) && !take_annotation(reading, key.bytes, &value, &taken)) return false;
        if (taken) continue;
        if (amqp_is_text(&key) && key.bytes.at && jg_span_starts(key.bytes, JG_LITERAL("x-"))) {
            if (!add_annotation(reading, place, key.bytes, &value)) return false;
        } else if (amqp_valid(&key) && amqp_valid(&value)) {
            jg_note(reading->message, footer ? PLACE_OTHER_FOOTER : PLACE_OTHER_ANNOTATION, key.encoded, value.encoded);
        } else {
            return jg_conversion_malformed(&reading->conversion);
        }
    }
    return !items.reader.failed || jg_conversion_malformed(&reading->conversion);
}

/* Clients without a byte type send these numbers as whatever they have. */
static int claimed(const struct reading *reading, enum claim claim, int most) {
    const struct amqp_value *value = &reading->claims[claim];
    bool whole = value->type >= AMQP_UBYTE && value->type <= AMQP_LONG;
    return whole && value->integer >= 0 && value->integer <= most ? (int)value->integer : NO_CLAIM;
}

static enum jg_kind claimed_kind(const struct reading *reading, enum claim claim, enum jg_kind otherwise) {
    int number = claimed(reading, claim, JG_TEMP_TOPIC - JG_QUEUE);
    return number == NO_CLAIM ? otherwise : (enum jg_kind)(JG_QUEUE + number);
}

/* `actual` is the byte that writing the message would put there, or negative for none. */
static bool settle_claim(struct reading *reading, enum claim claim, int actual, enum shape left_out) {
    const struct amqp_value *value = &reading->claims[claim];
    if (value->type == AMQP_BYTE && !value->descriptor.at && actual >= 0 && value->integer == actual) return true;
    reading->message->shape |= left_out;
    reading->conversion.where = "a message annotation";
    return !value->encoded.at || add_annotation(reading, PLACE_ANNOTATION, claim_key(claim), value);
}

static struct jg_destination destination_at(struct reading *reading, struct jg_span address, enum jg_kind hint) {
    const struct jg_addressing *addressing = reading->how->addressing;
    struct jg_destination found;
    if (address.at && addressing->read(addressing, address, hint, &reading->message->arena, &found)) return found;
    return (struct jg_destination){JG_NOWHERE, JG_ABSENT};
}

/* Remembers an address that differs from how its destination would be written. The bit after `bare` is "prefixed". */
static bool keep_spelling(struct reading *reading, struct jg_span address, struct jg_destination destination,
                          enum shape bare, struct jg_span hint) {
    if (!address.at || destination.kind == JG_NOWHERE) return add_text(reading, hint, address);
    struct jg_message *message = reading->message;
    if (jg_span_equal(address, destination.name)) {
        message->shape |= bare;
        return true;
    }
    reading->how->addressing->write(reading->how->addressing, destination, &message->scratch);
    if (message->scratch.failed) return jg_no_memory(reading->conversion.cause);
    bool usual = jg_span_equal(address, jg_buffer_span(&message->scratch));
    jg_buffer_truncate(&message->scratch, 0);
    if (usual) return true;
    struct jg_span name = address;
    if (!jg_span_skip(&name, jg_span_text(jg_kind_prefix(destination.kind))) || !jg_span_equal(name, destination.name))
        return add_text(reading, hint, address);
    message->shape |= (uint32_t)bare << 1;
    return true;
}

static bool read_addresses(struct reading *reading, const struct amqp_value *fields, struct jg_destination from) {
    struct jg_message *message = reading->message;
    struct jg_span to, reply_to;
    if (!read_text(reading, &fields[AMQP_TO], "to", &to) ||
        !read_text(reading, &fields[AMQP_REPLY_TO], "reply-to", &reply_to))
        return false;
    message->destination = from;
    if (from.kind == JG_NOWHERE)
        message->destination =
            destination_at(reading, to, claimed_kind(reading, CLAIM_DESTINATION, reading->legacy_to));
    message->reply_to =
        destination_at(reading, reply_to, claimed_kind(reading, CLAIM_REPLY_TO, reading->legacy_reply_to));
    shape_if(reading, !to.at, SHAPE_NO_TO);
    return keep_spelling(reading, to, message->destination, SHAPE_BARE_TO, JG_LITERAL(JG_HINT_TO)) &&
           keep_spelling(reading, reply_to, message->reply_to, SHAPE_BARE_REPLY_TO, JG_LITERAL(JG_HINT_REPLY_TO));
}

static bool read_id(struct reading *reading, const struct amqp_value *id, bool correlation, struct jg_span *out) {
    reading->conversion.inexact = false;
    if (!jg_id_from_amqp(&reading->conversion, id, correlation, out)) return false;
    if (reading->conversion.inexact)
        jg_note(reading->message, PLACE_FIELD, correlation ? JG_LITERAL("correlation-id") : JG_LITERAL("message-id"),
                id->encoded);
    return true;
}

static bool read_user_id(struct reading *reading, const struct amqp_value *field) {
    struct jg_message *message = reading->message;
    if (field->type != AMQP_BINARY) return read_text(reading, field, "user-id", &message->user_id);
    message->user_id = jg_utf8_valid(field->bytes) ? field->bytes : jg_hex(&message->arena, field->bytes);
    return message->user_id.at || jg_no_memory(reading->conversion.cause);
}

static bool read_numbers(struct reading *reading, const struct amqp_value *fields) {
    struct jg_message *message = reading->message;
    int64_t sequence;
    if (!read_number(reading, &fields[AMQP_ABSOLUTE_EXPIRY_TIME], "absolute-expiry-time", &message->expiration) ||
        !read_number(reading, &fields[AMQP_CREATION_TIME], "creation-time", &message->timestamp) ||
        !read_number(reading, &fields[AMQP_GROUP_SEQUENCE], "group-sequence", &sequence))
        return false;
    message->group_sequence = (int32_t)(uint32_t)sequence;
    shape_if(reading, fields[AMQP_ABSOLUTE_EXPIRY_TIME].type != AMQP_NULL && !message->expiration, SHAPE_ZERO_EXPIRY);
    shape_if(reading, fields[AMQP_CREATION_TIME].type != AMQP_NULL && !message->timestamp, SHAPE_ZERO_CREATION);
    shape_if(reading, fields[AMQP_GROUP_SEQUENCE].type != AMQP_NULL && !sequence, SHAPE_ZERO_SEQUENCE);
    shape_if(reading, message->expiration && !reading->ttl, SHAPE_ONLY_EXPIRY);
    if (reading->ttl && !message->expiration) {
        message->expiration = reading->how->now + reading->ttl;
        message->shape |= SHAPE_ONLY_TTL;
    }
    return true;
}

static bool read_properties(struct reading *reading, const struct amqp_value *list, struct jg_destination from) {
    struct jg_message *message = reading->message;
    struct amqp_value fields[AMQP_PROPERTIES_FIELDS];
    struct jg_span content_encoding, reply_to_group_id;
    reading->conversion.where = "the properties section";
    if (!amqp_read_fields(list, fields, AMQP_PROPERTIES_FIELDS)) return jg_conversion_malformed(&reading->conversion);
    shape_if(reading, !list->encoded.at, SHAPE_NO_PROPERTIES);
    shape_if(reading, fields[AMQP_MESSAGE_ID].type == AMQP_NULL, SHAPE_NO_ID);
    return read_id(reading, &fields[AMQP_MESSAGE_ID], false, &message->id) &&
           read_id(reading, &fields[AMQP_CORRELATION_ID], true, &message->correlation_id) &&
           read_user_id(reading, &fields[AMQP_USER_ID]) && read_addresses(reading, fields, from) &&
           read_numbers(reading, fields) && read_text(reading, &fields[AMQP_SUBJECT], "subject", &message->type) &&
           read_text(reading, &fields[AMQP_GROUP_ID], "group-id", &message->group_id) &&
           read_text(reading, &fields[AMQP_CONTENT_TYPE], "content-type", &reading->content_type) &&
           read_text(reading, &fields[AMQP_CONTENT_ENCODING], "content-encoding", &content_encoding) &&
           read_text(reading, &fields[AMQP_REPLY_TO_GROUP_ID], "reply-to-group-id", &reply_to_group_id) &&
           add_text(reading, JG_LITERAL(JG_HINT_CONTENT_ENCODING), content_encoding) &&
           add_text(reading, JG_LITERAL(JG_HINT_REPLY_TO_GROUP_ID), reply_to_group_id);
}

static bool read_application_properties(struct reading *reading, const struct amqp_value *map) {
    struct conversion *conversion = &reading->conversion;
    struct jg_message *message = reading->message;
    struct amqp_items items = amqp_items_of(map);
    conversion->where = "an application property";
    shape_if(reading, map->encoded.at && map->count == 0, SHAPE_APPLICATION_PROPERTIES);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        struct jg_property *next = jg_message_next_property(message);
        if (!next) return jg_no_memory(conversion->cause);
        if (!jg_key_from_amqp(conversion, &key, &next->name)) return false;
        conversion->inexact = false;
        if (!jg_value_from_amqp(conversion, &value, &next->value)) return false;
        /* AMQP allows no map or list here, but some senders put one; the note returns it to the same place. */
        if (conversion->inexact || next->value.type >= JG_MAP)
            jg_note(message, PLACE_PROPERTY, next->name, value.encoded);
        if (hint_of(next->name) != HINT_NONE)
            next->name = jg_join(&message->arena, JG_LITERAL(JG_HINT_ESCAPE), next->name);
        if (!next->name.at) return jg_no_memory(conversion->cause);
        message->property_count++;
    }
    return !items.reader.failed || jg_conversion_malformed(conversion);
}

static bool read_class(struct reading *reading, const struct amqp_sections *sections) {
    struct jg_message *message = reading->message;
    struct jg_span type = reading->content_type;
    int claim = claimed(reading, CLAIM_CLASS, JG_TEXT_MESSAGE);
    message->class = jg_class_of_body(sections, claim, type);
    if (message->class == JG_OBJECT_MESSAGE && sections->body_kind == AMQP_DATA) {
        shape_if(reading, !type.at, SHAPE_UNTYPED_OBJECT);
        if (type.at && jg_span_equal(type, JG_LITERAL(SERIALISED_TYPE))) type = JG_ABSENT;
    } else if (claim == JG_BYTES_MESSAGE && message->class == JG_BYTES_MESSAGE && type.at &&
               jg_span_equal(type, JG_LITERAL(OCTET_STREAM_TYPE))) {
        message->shape |= SHAPE_OCTET_STREAM;
        type = JG_ABSENT;
    }
    shape_if(reading, message->class == JG_PLAIN_MESSAGE && sections->body_count, SHAPE_NULL_BODY);
    return add_text(reading, JG_LITERAL(JG_HINT_CONTENT_TYPE), type) &&
           settle_claim(reading, CLAIM_CLASS, (int)message->class, SHAPE_NO_CLASS) &&
           settle_claim(reading, CLAIM_DESTINATION, (int)message->destination.kind - JG_QUEUE,
                        SHAPE_NO_DESTINATION_KIND) &&
           settle_claim(reading, CLAIM_REPLY_TO, (int)message->reply_to.kind - JG_QUEUE, SHAPE_NO_REPLY_TO_KIND);
}

static bool keep_notes(struct reading *reading, struct jg_span name) {
    return jg_notes_keep(reading->message, name) || jg_no_memory(reading->conversion.cause);
}

static bool read_body(struct reading *reading, const struct amqp_sections *sections) {
    struct jg_message *message = reading->message;
    struct jms_body body;
    if (!jg_body_from_amqp(&reading->conversion, sections, message->class, &body)) return false;
    bool container = message->class == JG_MAP_MESSAGE || message->class == JG_STREAM_MESSAGE;
    message->body = body.bytes;
    if (body.bytes.at) message->body_form = container ? JG_BODY_OPENWIRE : JG_BODY_BYTES;
    if (!reading->conversion.not_portable) message->portable_body = body.bytes;
    return (body.encoding == JG_AS_DEFAULT ||
            add(reading, JG_LITERAL(JG_HINT_ENCODING), (struct jg_value){JG_SHORT, .integer = body.encoding})) &&
           keep_notes(reading, JG_LITERAL(JG_HINT_BODY));
}

bool jg_message_read_amqp(struct jg_message *message, struct jg_span bytes, struct jg_destination from,
                          const struct jg_translation *how, struct jg_cause *cause) {
    struct reading reading = {
        .conversion = {.message = message, .cause = cause, .max_size = how->max_size}, .message = message, .how = how};
    struct amqp_sections sections;
    jg_message_reset(message);
    message->shape = SHAPE_FROM_AMQP;
    return amqp_split(bytes, &sections, cause) && read_header(&reading, &sections.header) &&
           read_application_properties(&reading, &sections.application_properties) &&
           read_annotations(&reading, &sections.annotations, PLACE_ANNOTATION) &&
           read_properties(&reading, &sections.properties, from) &&
           read_annotations(&reading, &sections.footer, PLACE_FOOTER) && read_class(&reading, &sections) &&
           keep_notes(&reading, JG_LITERAL(JG_HINT_VALUES)) && read_body(&reading, &sections);
}
