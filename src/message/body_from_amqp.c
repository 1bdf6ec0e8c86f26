#include <strings.h>

#include "amqp_body.h"

static bool is_empty(const struct amqp_sections *sections) {
    return sections->body_kind == AMQP_NO_SECTION ||
           (sections->body_kind == AMQP_VALUE && sections->body.type == AMQP_NULL);
}

static bool is_binary(const struct amqp_sections *sections) {
    return sections->body_kind == AMQP_DATA || sections->body.type == AMQP_BINARY;
}

static enum jg_class infer_class(const struct amqp_sections *sections) {
    if (sections->body_kind == AMQP_NO_SECTION) return JG_PLAIN_MESSAGE;
    if (sections->body_kind == AMQP_SEQUENCE) return JG_STREAM_MESSAGE;
    if (is_binary(sections)) return JG_BYTES_MESSAGE;
    switch (sections->body.type) {
    case AMQP_STRING: return JG_TEXT_MESSAGE;
    case AMQP_MAP: return JG_MAP_MESSAGE;
    case AMQP_LIST:
    case AMQP_ARRAY: return JG_STREAM_MESSAGE;
    default: return JG_OBJECT_MESSAGE;
    }
}

static bool starts_in_any_case(struct jg_span text, const char *prefix) {
    return text.size >= strlen(prefix) && strncasecmp((const char *)text.at, prefix, strlen(prefix)) == 0;
}

static bool names_other_charset(struct jg_span content_type) {
    for (struct jg_span part; jg_span_split(&content_type, ';', &part);) {
        while (jg_span_skip(&part, JG_LITERAL(" "))) continue;
        if (!starts_in_any_case(part, "charset=")) continue;
        part = jg_span_after(part, strlen("charset="));
        (void)jg_span_skip(&part, JG_LITERAL("\""));
        return !starts_in_any_case(part, "utf-8") && !starts_in_any_case(part, "utf8") &&
               !starts_in_any_case(part, "us-ascii");
    }
    return false;
}

/* A character may be split between data sections, so they are judged as one. */
static bool data_is_utf8(const struct amqp_sections *sections) {
    if (sections->body_count == 1) return jg_utf8_valid(sections->body.bytes);
    struct jg_buffer joined = {0};
    struct amqp_value data;
    for (struct jg_reader reader = jg_reader_of(sections->body_sections); amqp_read_section(&reader, &data);)
        jg_write_span(&joined, data.bytes);
    bool valid = joined.failed || jg_utf8_valid(jg_buffer_span(&joined)); /* reading the body fails likewise */
    jg_buffer_deinit(&joined);
    return valid;
}

enum jg_class jg_class_of_body(const struct amqp_sections *sections, int claim, struct jg_span content_type) {
    enum jg_class inferred = infer_class(sections);
    if (claim == NO_CLAIM || claim == (int)inferred) return inferred;
    bool fits = is_empty(sections);
    if (claim == JG_OBJECT_MESSAGE) fits |= inferred == JG_BYTES_MESSAGE || inferred == JG_TEXT_MESSAGE;
    if (claim == JG_TEXT_MESSAGE)
        fits |= sections->body.type == AMQP_SYMBOL ||
                (is_binary(sections) && !names_other_charset(content_type) && data_is_utf8(sections));
    return fits ? (enum jg_class)claim : inferred;
}

static bool keep_scratch(struct conversion *conversion, struct jg_span *bytes) {
    *bytes = jg_arena_adopt(&conversion->message->arena, &conversion->message->scratch);
    return bytes->at || jg_no_memory(conversion->cause);
}

static bool join_data(struct conversion *conversion, const struct amqp_sections *sections, struct jg_span *bytes) {
    struct jg_message *message = conversion->message;
    struct amqp_value data;
    uint32_t *sizes = jg_arena_alloc(&message->arena, sections->body_count * sizeof *sizes), *size = sizes;
    if (!sizes) return jg_no_memory(conversion->cause);
    for (struct jg_reader reader = jg_reader_of(sections->body_sections); amqp_read_section(&reader, &data);) {
        jg_write_span(&message->scratch, data.bytes);
        *size++ = htobe32((uint32_t)data.bytes.size);
    }
    if (!keep_scratch(conversion, bytes)) return false;
    uint64_t hash = jg_note_hash(*bytes);
    jg_note_binary(message, PLACE_SPLIT, jg_span_of(&hash, sizeof hash),
                   jg_span_of(sizes, sections->body_count * sizeof *sizes));
    return true;
}

/* Each reader below sets *whole if nothing short of the original sections can restore the body. */

static bool read_binary(struct conversion *conversion, const struct amqp_sections *sections, enum jg_class class,
                        struct jms_body *body, bool *whole) {
    body->bytes = sections->body.bytes.at ? sections->body.bytes : JG_LITERAL("");
    if (sections->body_count > 1 && !join_data(conversion, sections, &body->bytes)) return false;
    if (sections->body_kind == AMQP_VALUE)
        body->encoding = JG_AS_VALUE_BINARY;
    else if (class == JG_TEXT_MESSAGE)
        body->encoding = JG_AS_DATA;
    if (class == JG_OBJECT_MESSAGE && body->bytes.size == 0) {
        body->bytes = JG_ABSENT; /* Java cannot read an object from no bytes, but gives null for no content */
        *whole = true;
    }
    return class != JG_TEXT_MESSAGE || jg_text_from_amqp(conversion, body->bytes);
}

static bool read_single(struct conversion *conversion, const struct amqp_value *value, enum jg_class class,
                        struct jms_body *body, bool *whole) {
    struct jg_value java;
    if (!jg_value_from_amqp(conversion, value, &java)) return false;
    *whole |= value->type != AMQP_STRING || class != JG_TEXT_MESSAGE;
    if (class == JG_TEXT_MESSAGE) {
        body->bytes = java.bytes;
        return true;
    }
    jg_serialise(&conversion->message->scratch, &java);
    return keep_scratch(conversion, &body->bytes);
}

static bool read_map(struct conversion *conversion, const struct amqp_value *map, struct jms_body *body, bool *whole) {
    struct jg_message *message = conversion->message;
    struct amqp_items items = amqp_items_of(map);
    jg_write_u32(&message->scratch, map->count / 2);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        conversion->inexact = false;
        if (!jg_append_key_from_amqp(conversion, &key, &message->scratch)) return false;
        *whole |= conversion->inexact;
        if (!jg_append_from_amqp(conversion, &value, 1, &message->scratch)) return false;
        if (conversion->inexact && !*whole) jg_note(message, PLACE_ENTRY, key.bytes, value.encoded);
    }
    return items.reader.failed ? jg_conversion_malformed(conversion) : keep_scratch(conversion, &body->bytes);
}

/* Java cannot read a map or list out of a stream, so it gets the AMQP encoding as a byte[]. */
static bool embed(struct conversion *conversion, const struct amqp_items *items, const struct amqp_value *item) {
    struct jg_buffer *out = &conversion->message->scratch;
    if (!amqp_valid(item)) return jg_conversion_malformed(conversion);
    jg_write_u8(out, OW_TAG_BYTES);
    jg_write_u32(out, (uint32_t)item->encoded.size + (items->element ? 1 : 0));
    if (items->element) jg_write_u8(out, items->element);
    jg_write_span(out, item->encoded);
    return true;
}

static bool append_elements(struct conversion *conversion, const struct amqp_value *list, bool whole) {
    struct jg_message *message = conversion->message;
    struct amqp_items items;
    struct amqp_value item;
    if (!jg_items_from_amqp(conversion, list, &items)) return false;
    for (uint32_t index = 0; amqp_next(&items, &item); index++) {
        uint32_t key = htobe32(index);
        conversion->inexact = false;
        if (item.type >= AMQP_LIST) {
            if (!embed(conversion, &items, &item)) return false;
            if (!whole) jg_note_embedded(message, PLACE_ENTRY, jg_span_of(&key, sizeof key), item.encoded);
        } else {
            if (!jg_append_from_amqp(conversion, &item, 1, &message->scratch)) return false;
            if (conversion->inexact && !whole)
                jg_note(message, PLACE_ENTRY, jg_span_of(&key, sizeof key), item.encoded);
        }
    }
    return !items.reader.failed || jg_conversion_malformed(conversion);
}

static bool read_stream(struct conversion *conversion, const struct amqp_sections *sections, struct jms_body *body,
                        bool *whole) {
    struct amqp_value list;
    *whole |= sections->body_count > 1 || sections->body.type == AMQP_ARRAY;
    if (sections->body_kind == AMQP_VALUE) body->encoding = JG_AS_VALUE_LIST;
    for (struct jg_reader reader = jg_reader_of(sections->body_sections); amqp_read_section(&reader, &list);)
        if (!append_elements(conversion, &list, *whole)) return false;
    return keep_scratch(conversion, &body->bytes);
}

static bool read_content(struct conversion *conversion, const struct amqp_sections *sections, enum jg_class class,
                         struct jms_body *body, bool *whole) {
    if (is_empty(sections)) {
        if (sections->body_kind == AMQP_NO_SECTION && class != JG_PLAIN_MESSAGE) body->encoding = JG_AS_NO_SECTION;
        if (sections->body_kind == AMQP_VALUE && class != JG_PLAIN_MESSAGE && class != JG_TEXT_MESSAGE)
            body->encoding = JG_AS_VALUE_NULL;
        return true;
    }
    if (is_binary(sections)) return read_binary(conversion, sections, class, body, whole);
    if (class == JG_MAP_MESSAGE) return read_map(conversion, &sections->body, body, whole);
    if (class == JG_STREAM_MESSAGE) return read_stream(conversion, sections, body, whole);
    return read_single(conversion, &sections->body, class, body, whole);
}

bool jg_body_from_amqp(struct conversion *conversion, const struct amqp_sections *sections, enum jg_class class,
                       struct jms_body *body) {
    struct jg_message *message = conversion->message;
    bool whole = sections->body.descriptor.at != NULL;
    *body = (struct jms_body){JG_ABSENT, JG_AS_DEFAULT};
    conversion->where = "the body";
    conversion->not_portable = false;
    if (whole && !amqp_valid(&sections->body)) return jg_conversion_malformed(conversion);
    if (!read_content(conversion, sections, class, body, &whole)) {
        jg_buffer_clear(&message->scratch);
        return false;
    }
    if (whole) {
        jg_buffer_clear(&message->notes);
        jg_note_binary(message, PLACE_BODY, JG_ABSENT, sections->body_sections);
        body->encoding = JG_AS_DEFAULT;
    }
    return true;
}
