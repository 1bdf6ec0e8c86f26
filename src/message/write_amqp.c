#include "amqp_body.h"
#include "hints.h"

struct writing {
    struct conversion conversion;
    struct jg_message *message;
    const struct jg_translation *how;
    struct jg_buffer *out;
    struct originals originals;
    const struct jg_value *hints[HINT_KINDS]; /* one of each kind that the message has */
    bool any_nested;
};

/* A section's list or map. It is left out if nothing is put in it, and so are a list's trailing nulls. */
struct section {
    struct jg_buffer *out;
    size_t start, begun, count;
};

static struct section section_begin(struct jg_buffer *out, enum amqp_section kind, enum amqp_type type) {
    struct section section = {out, out->size, 0, 0};
    amqp_write_descriptor(out, kind);
    section.begun = amqp_begin(out, type);
    return section;
}

/* Gets ready for a list's field, with nulls for those that were skipped. */
JG_INLINE struct jg_buffer *field(struct section *section, size_t index) {
    for (; section->count < index; section->count++) amqp_write_null(section->out);
    section->count++;
    return section->out;
}

/* Writes a map entry's key. */
JG_INLINE struct jg_buffer *entry(struct section *section, enum amqp_type type, struct jg_span key) {
    amqp_write_bytes(section->out, type, key);
    section->count += 2;
    return section->out;
}

static void section_end(const struct section *section, bool even_if_empty) {
    if (section->count || even_if_empty)
        amqp_end(section->out, section->begun, section->count);
    else
        jg_buffer_truncate(section->out, section->start);
}

static bool shaped(const struct writing *writing, enum shape bit) { return (writing->message->shape & bit) != 0; }

static struct jg_span text_hint(const struct writing *writing, enum hint hint) {
    const struct jg_value *value = writing->hints[hint];
    return value && value->type == JG_STRING ? value->bytes : JG_ABSENT;
}

static void survey(struct writing *writing) {
    const struct jg_message *message = writing->message;
    for (size_t i = 0; i < message->property_count; i++) {
        const struct jg_property *property = &message->properties[i];
        writing->hints[hint_of(property->name)] = &property->value;
        writing->any_nested |= property->value.type >= JG_MAP;
    }
}

static uint8_t priority_of(struct writing *writing) {
    struct amqp_value noted;
    if (writing->message->priority == HIGHEST_PRIORITY &&
        jg_originals_find(&writing->originals, PLACE_FIELD, JG_LITERAL("priority"), &noted) &&
        noted.type == AMQP_UBYTE && noted.natural > HIGHEST_PRIORITY)
        return (uint8_t)noted.natural;
    return writing->message->priority;
}

/* What is left of the message's life, so that the expiry stays where it is. 0 for none, or more than a ttl can say. */
static uint32_t ttl_of(const struct writing *writing) {
    int64_t expiration = writing->message->expiration, now = writing->how->now;
    if (expiration <= 0 || shaped(writing, SHAPE_ONLY_EXPIRY)) return 0;
    if (expiration <= now) return 1; /* some brokers take 0 for "never" */
    return (uint64_t)expiration - (uint64_t)now <= UINT32_MAX ? (uint32_t)(expiration - now) : 0;
}

static void write_header(struct writing *writing) {
    const struct jg_message *message = writing->message;
    struct section header = section_begin(writing->out, AMQP_HEADER, AMQP_LIST);
    uint32_t ttl = ttl_of(writing);
    if (message->persistent || !shaped(writing, SHAPE_NO_DURABLE))
        amqp_write_boolean(field(&header, AMQP_DURABLE), message->persistent);
    if (message->priority != DEFAULT_PRIORITY || !shaped(writing, SHAPE_NO_PRIORITY))
        amqp_write_scalar(field(&header, AMQP_PRIORITY), AMQP_UBYTE, priority_of(writing));
    if (ttl) amqp_write_scalar(field(&header, AMQP_TTL), AMQP_UINT, ttl);
    if (message->redeliveries)
        amqp_write_scalar(field(&header, AMQP_DELIVERY_COUNT), AMQP_UINT, message->redeliveries);
    else if (!message->acquired_before && !shaped(writing, SHAPE_NO_FIRST_ACQUIRER))
        amqp_write_boolean(field(&header, AMQP_FIRST_ACQUIRER), true);
    section_end(&header, !shaped(writing, SHAPE_NO_HEADER));
}

/* The name under which a property is written; absent for a hint. */
static struct jg_span application_name(struct jg_span name) {
    enum hint hint = hint_of(name);
    if (hint == HINT_ESCAPED) return jg_span_after(name, strlen(JG_HINT_ESCAPE));
    return hint == HINT_NONE ? name : JG_ABSENT;
}

/* Sets *written if any property needed the annotation. */
static bool write_nested_properties(struct writing *writing, struct section *annotations, bool *written) {
    struct jg_message *message = writing->message;
    struct section nested = {writing->out, writing->out->size, 0, 0};
    amqp_write_symbol(writing->out, JG_LITERAL(NESTED_ANNOTATION));
    nested.begun = amqp_begin(writing->out, AMQP_MAP);
    for (size_t i = 0; i < message->property_count; i++) {
        const struct jg_value *value = &message->properties[i].value;
        struct jg_span name = value->type >= JG_MAP ? application_name(message->properties[i].name) : JG_ABSENT;
        if (!name.at || jg_originals_match(&writing->originals, PLACE_PROPERTY, name, value).at) continue;
        if (!jg_value_to_amqp(entry(&nested, AMQP_STRING, name), value, &message->arena, writing->conversion.cause))
            return false;
    }
    section_end(&nested, false);
    *written = nested.count != 0;
    if (*written) annotations->count += 2;
    return true;
}

/* `own` holds the keys that are already in the section. */
static bool write_hinted(struct writing *writing, struct section *section, enum place place, const struct jg_span *own,
                         size_t own_count) {
    const struct jg_message *message = writing->message;
    enum hint kind = place == PLACE_FOOTER ? HINT_FOOTER : HINT_ANNOTATION;
    for (size_t i = 0; writing->hints[kind] && i < message->property_count; i++) {
        const struct jg_property *property = &message->properties[i];
        if (hint_of(property->name) != kind) continue;
        struct jg_span key = jg_span_after(property->name, strlen(JG_HINT_ANNOTATION));
        bool skip = kind == HINT_ANNOTATION && jg_annotation_withheld(writing->how, key);
        for (size_t j = 0; j < own_count; j++) skip |= jg_span_equal(key, own[j]);
        if (!skip &&
            !jg_originals_write(&writing->originals, place, key, &property->value, entry(section, AMQP_SYMBOL, key)))
            return false;
    }
    return true;
}

/* The annotations with reserved keys, which only an AMQP sender can have put there. */
static void write_reserved(struct writing *writing, struct section *section, enum place place) {
    for (size_t i = 0; i < writing->originals.count; i++) {
        const struct original *note = &writing->originals.notes[i];
        struct amqp_value key, value;
        if (note->place != place || note->embedded || !jg_read_whole(note->key, &key) || !amqp_valid(&key) ||
            !jg_read_whole(note->encoded, &value) || !amqp_valid(&value))
            continue;
        bool reserved = key.type == AMQP_ULONG;
        if (amqp_is_text(&key))
            reserved = !jg_span_starts(key.bytes, JG_LITERAL("x-")) &&
                       (place == PLACE_OTHER_FOOTER || !jg_annotation_withheld(writing->how, key.bytes));
        if (!reserved) continue;
        jg_write_span(section->out, note->key);
        jg_write_span(section->out, note->encoded);
        section->count += 2;
    }
}

static bool write_annotations(struct writing *writing) {
    const struct jg_message *message = writing->message;
    const struct {
        struct jg_span key;
        int number;
        enum shape left_out;
    } claims[] = {
        {JG_LITERAL(CLASS_ANNOTATION), (int)message->class, SHAPE_NO_CLASS},
        {JG_LITERAL(DESTINATION_ANNOTATION), (int)message->destination.kind - JG_QUEUE, SHAPE_NO_DESTINATION_KIND},
        {JG_LITERAL(REPLY_TO_ANNOTATION), (int)message->reply_to.kind - JG_QUEUE, SHAPE_NO_REPLY_TO_KIND},
    };
    struct section section = section_begin(writing->out, AMQP_MESSAGE_ANNOTATIONS, AMQP_MAP);
    struct jg_span own[JG_COUNT(claims) + 1];
    size_t own_count = 0;
    for (size_t i = 0; i < JG_COUNT(claims); i++) {
        if (claims[i].number < 0 || shaped(writing, claims[i].left_out)) continue;
        amqp_write_scalar(entry(&section, AMQP_SYMBOL, claims[i].key), AMQP_BYTE, (uint64_t)claims[i].number);
        own[own_count++] = claims[i].key;
    }
    bool nested = false;
    if (writing->any_nested && !write_nested_properties(writing, &section, &nested)) return false;
    if (nested) own[own_count++] = JG_LITERAL(NESTED_ANNOTATION);
    if (!write_hinted(writing, &section, PLACE_ANNOTATION, own, own_count)) return false;
    write_reserved(writing, &section, PLACE_OTHER_ANNOTATION);
    section_end(&section, shaped(writing, SHAPE_ANNOTATIONS));
    return true;
}

static bool write_footer(struct writing *writing) {
    if (!writing->hints[HINT_FOOTER] && !writing->originals.count && !shaped(writing, SHAPE_FOOTER)) return true;
    struct section section = section_begin(writing->out, AMQP_FOOTER, AMQP_MAP);
    if (!write_hinted(writing, &section, PLACE_FOOTER, NULL, 0)) return false;
    write_reserved(writing, &section, PLACE_OTHER_FOOTER);
    section_end(&section, shaped(writing, SHAPE_FOOTER));
    return true;
}

static void write_id(struct writing *writing, struct jg_buffer *out, struct jg_span id, bool correlation) {
    struct originals *originals = &writing->originals;
    struct amqp_value noted;
    struct jg_span spelled;
    if (originals->count &&
        jg_originals_find(originals, PLACE_FIELD, correlation ? JG_LITERAL("correlation-id") : JG_LITERAL("message-id"),
                          &noted) &&
        jg_originals_converted(originals, jg_id_from_amqp(&writing->conversion, &noted, correlation, &spelled)) &&
        spelled.at && jg_span_equal(spelled, id))
        jg_write_span(out, noted.encoded);
    else
        jg_id_to_amqp(out, id);
}

/* The bit after `bare` is "prefixed". */
static void write_address(struct writing *writing, struct jg_buffer *out, struct jg_destination destination,
                          enum shape bare) {
    struct jg_buffer *address = &writing->message->scratch;
    if (shaped(writing, bare)) {
        amqp_write_string(out, destination.name);
        return;
    }
    if (shaped(writing, bare << 1)) {
        jg_write_span(address, jg_span_text(jg_kind_prefix(destination.kind)));
        jg_write_span(address, destination.name);
    } else {
        writing->how->addressing->write(writing->how->addressing, destination, address);
    }
    amqp_write_string(out, jg_buffer_span(address));
    out->failed |= address->failed;
    jg_buffer_truncate(address, 0);
}

static void write_to(struct writing *writing, struct section *section) {
    /* When a JMS application sends a message on, the old address must not steer it. */
    struct jg_span original = shaped(writing, SHAPE_FROM_AMQP) ? text_hint(writing, HINT_TO) : JG_ABSENT;
    if (original.at)
        amqp_write_string(field(section, AMQP_TO), original);
    else if (writing->message->destination.kind != JG_NOWHERE && !shaped(writing, SHAPE_NO_TO))
        write_address(writing, field(section, AMQP_TO), writing->message->destination, SHAPE_BARE_TO);
}

static bool still_replies_to(const struct writing *writing, struct jg_span address) {
    const struct jg_addressing *addressing = writing->how->addressing;
    struct jg_destination current = writing->message->reply_to, found;
    if (current.kind == JG_NOWHERE && shaped(writing, SHAPE_FROM_AMQP)) return true;
    if (!addressing->read(addressing, address, current.kind, &writing->message->arena, &found))
        return current.kind == JG_NOWHERE;
    return found.kind == current.kind && jg_span_equal(found.name, current.name);
}

static void write_reply_to(struct writing *writing, struct section *section) {
    struct jg_span original = text_hint(writing, HINT_REPLY_TO);
    if (original.at && still_replies_to(writing, original))
        amqp_write_string(field(section, AMQP_REPLY_TO), original);
    else if (writing->message->reply_to.kind != JG_NOWHERE)
        write_address(writing, field(section, AMQP_REPLY_TO), writing->message->reply_to, SHAPE_BARE_REPLY_TO);
}

static struct jg_span user_id_of(const struct writing *writing) {
    if (user_id_allowed(writing->message, writing->how)) return writing->message->user_id;
    struct jg_span claimed = text_hint(writing, HINT_USER_ID);
    return claimed.size && jg_span_equal(claimed, writing->how->user) ? claimed : JG_ABSENT;
}

static struct jg_span content_type_of(const struct writing *writing, const struct body_plan *plan) {
    enum jg_class class = writing->message->class;
    struct jg_span hinted = text_hint(writing, HINT_CONTENT_TYPE);
    if (hinted.at) return hinted;
    if (class == JG_OBJECT_MESSAGE && plan->encoding == JG_AS_DATA && !shaped(writing, SHAPE_UNTYPED_OBJECT))
        return JG_LITERAL(SERIALISED_TYPE);
    return class == JG_BYTES_MESSAGE && shaped(writing, SHAPE_OCTET_STREAM) ? JG_LITERAL(OCTET_STREAM_TYPE) : JG_ABSENT;
}

static void write_text(struct section *section, size_t index, enum amqp_type type, struct jg_span text) {
    if (text.at) amqp_write_bytes(field(section, index), type, text);
}

static void write_number(struct section *section, size_t index, enum amqp_type type, int64_t number, bool even_zero) {
    if (number || even_zero) amqp_write_scalar(field(section, index), type, (uint64_t)number);
}

static void write_properties(struct writing *writing, const struct body_plan *plan) {
    const struct jg_message *message = writing->message;
    struct section section = section_begin(writing->out, AMQP_PROPERTIES, AMQP_LIST);
    if (message->id.at && !shaped(writing, SHAPE_NO_ID))
        write_id(writing, field(&section, AMQP_MESSAGE_ID), message->id, false);
    write_text(&section, AMQP_USER_ID, AMQP_BINARY, user_id_of(writing));
    write_to(writing, &section);
    write_text(&section, AMQP_SUBJECT, AMQP_STRING, message->type);
    write_reply_to(writing, &section);
    if (message->correlation_id.at)
        write_id(writing, field(&section, AMQP_CORRELATION_ID), message->correlation_id, true);
    write_text(&section, AMQP_CONTENT_TYPE, AMQP_SYMBOL, content_type_of(writing, plan));
    write_text(&section, AMQP_CONTENT_ENCODING, AMQP_SYMBOL, text_hint(writing, HINT_CONTENT_ENCODING));
    write_number(&section, AMQP_ABSOLUTE_EXPIRY_TIME, AMQP_TIMESTAMP,
                 shaped(writing, SHAPE_ONLY_TTL) && ttl_of(writing) ? 0 : message->expiration,
                 shaped(writing, SHAPE_ZERO_EXPIRY));
    write_number(&section, AMQP_CREATION_TIME, AMQP_TIMESTAMP, message->timestamp,
                 shaped(writing, SHAPE_ZERO_CREATION));
    write_text(&section, AMQP_GROUP_ID, AMQP_STRING, message->group_id);
    write_number(&section, AMQP_GROUP_SEQUENCE, AMQP_UINT, (uint32_t)message->group_sequence,
                 shaped(writing, SHAPE_ZERO_SEQUENCE));
    write_text(&section, AMQP_REPLY_TO_GROUP_ID, AMQP_STRING, text_hint(writing, HINT_REPLY_TO_GROUP_ID));
    section_end(&section, !shaped(writing, SHAPE_NO_PROPERTIES));
}

static bool write_application_properties(struct writing *writing) {
    const struct jg_message *message = writing->message;
    struct section section = section_begin(writing->out, AMQP_APPLICATION_PROPERTIES, AMQP_MAP);
    for (size_t i = 0; i < message->property_count; i++) {
        const struct jg_value *value = &message->properties[i].value;
        struct jg_span name = application_name(message->properties[i].name);
        if (!name.at) continue;
        if (value->type >= JG_MAP) {
            struct jg_span original = jg_originals_match(&writing->originals, PLACE_PROPERTY, name, value);
            if (original.at) jg_write_span(entry(&section, AMQP_STRING, name), original);
        } else if (!jg_originals_write(&writing->originals, PLACE_PROPERTY, name, value,
                                       entry(&section, AMQP_STRING, name))) {
            return false;
        }
    }
    section_end(&section, shaped(writing, SHAPE_APPLICATION_PROPERTIES));
    return true;
}

static bool write_sections(struct writing *writing) {
    const struct jg_value *encoding = writing->hints[HINT_ENCODING];
    struct body_plan plan;
    jg_body_plan(&writing->conversion, text_hint(writing, HINT_BODY),
                 encoding && encoding->type >= JG_BYTE && encoding->type <= JG_LONG ? encoding->integer : JG_AS_DEFAULT,
                 writing->how->body_required || shaped(writing, SHAPE_NULL_BODY), &plan);
    writing->originals = jg_originals_load(&writing->conversion, text_hint(writing, HINT_VALUES));
    write_header(writing);
    if (!write_annotations(writing)) return false;
    write_properties(writing, &plan);
    if (!write_application_properties(writing) || !jg_body_to_amqp(&plan, writing->out) || !write_footer(writing))
        return false;
    return !(writing->out->failed || writing->originals.failed || plan.originals.failed) ||
           jg_no_memory(writing->conversion.cause);
}

bool jg_message_write_amqp(struct jg_message *message, const struct jg_translation *how, struct jg_buffer *out,
                           struct jg_cause *cause) {
    struct jg_cause own; /* a stale hint fills it too, which is no failure */
    struct writing writing = {
        .conversion = {.message = message, .cause = &own, .max_size = how->max_size, .where = "a hint"},
        .message = message,
        .how = how,
        .out = out};
    size_t start = out->size;
    survey(&writing);
    if (write_sections(&writing)) return true;
    jg_buffer_truncate(out, start);
    *cause = own;
    return false;
}
