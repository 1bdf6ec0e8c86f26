#include "amqp_body.h"

enum { JAVA_RESET = 0x79 }; /* ends what ActiveMQ's client serialises */

static struct jg_span body_of(const struct jg_message *message) {
    return message->body_form == JG_BODY_NONE ? JG_ABSENT : message->body;
}

static bool same_body(struct jg_message *message, struct jg_span original, bool *failed) {
    struct jg_span body = body_of(message);
    if (message->class == JG_MAP_MESSAGE || message->class == JG_STREAM_MESSAGE) {
        struct ow_walk walk = jg_walk_body(message);
        return jg_containers_equal(ow_walk_start(original, walk.container, walk.arena), walk, failed);
    }
    if (!body.at || !original.at)
        return message->class == JG_TEXT_MESSAGE ? body.at == original.at : body.size == original.size;
    if (message->class == JG_OBJECT_MESSAGE && body.size == original.size + 1 && body.at[original.size] == JAVA_RESET)
        body.size--;
    return jg_span_equal(body, original);
}

/* Takes the original sections, if they still turn into this body. */
static bool plan_whole(struct body_plan *plan) {
    struct conversion *conversion = plan->originals.conversion;
    struct jg_message *message = conversion->message;
    struct amqp_value noted;
    struct amqp_sections sections;
    struct jms_body body;
    if (!plan->originals.count || !jg_originals_find(&plan->originals, PLACE_BODY, JG_ABSENT, &noted) ||
        noted.type != AMQP_BINARY || !amqp_split(noted.bytes, &sections, conversion->cause) ||
        sections.body_count == 0 || sections.body_sections.size != noted.bytes.size ||
        jg_class_of_body(&sections, (int)message->class, JG_ABSENT) != message->class)
        return false;
    bool read =
        jg_originals_converted(&plan->originals, jg_body_from_amqp(conversion, &sections, message->class, &body));
    jg_buffer_clear(&message->notes);
    if (!read || !same_body(message, body.bytes, &plan->originals.failed)) return false;
    plan->whole = noted.bytes;
    plan->encoding = sections.body_kind == AMQP_DATA ? JG_AS_DATA : JG_AS_DEFAULT;
    return true;
}

static bool is_empty(struct jg_message *message) {
    if (message->class == JG_TEXT_MESSAGE) return !body_of(message).at;
    if (message->class != JG_MAP_MESSAGE) return message->class == JG_PLAIN_MESSAGE || body_of(message).size == 0;
    struct ow_walk walk = jg_walk_body(message);
    return walk.left == 0 && !walk.reader.failed;
}

static bool can_hold(int64_t encoding, struct jg_message *message) {
    switch (encoding) {
    case JG_AS_NO_SECTION:
    case JG_AS_VALUE_NULL: return is_empty(message);
    case JG_AS_DATA:
    case JG_AS_VALUE_BINARY:
        return message->class == JG_BYTES_MESSAGE || message->class == JG_OBJECT_MESSAGE ||
               (message->class == JG_TEXT_MESSAGE && !is_empty(message));
    case JG_AS_VALUE_LIST: return message->class == JG_STREAM_MESSAGE;
    default: return false;
    }
}

void jg_body_plan(struct conversion *conversion, struct jg_span hint, int64_t wanted, bool required,
                  struct body_plan *plan) {
    static const enum jg_encoding usual[] = {
        [JG_PLAIN_MESSAGE] = JG_AS_NO_SECTION, [JG_OBJECT_MESSAGE] = JG_AS_DATA,
        [JG_MAP_MESSAGE] = JG_AS_VALUE_MAP,    [JG_BYTES_MESSAGE] = JG_AS_DATA,
        [JG_STREAM_MESSAGE] = JG_AS_SEQUENCE,  [JG_TEXT_MESSAGE] = JG_AS_VALUE_STRING,
    };
    struct jg_message *message = conversion->message;
    plan->originals = jg_originals_load(conversion, hint);
    plan->whole = JG_ABSENT;
    if (plan_whole(plan)) return;
    plan->encoding = can_hold(wanted, message) ? (enum jg_encoding)wanted : usual[message->class];
    if ((plan->encoding == JG_AS_VALUE_STRING && is_empty(message)) || (plan->encoding == JG_AS_NO_SECTION && required))
        plan->encoding = JG_AS_VALUE_NULL;
}

/* False, with nothing written, unless these very bytes came in several sections. */
static bool write_split(struct originals *originals, struct jg_span bytes, struct jg_buffer *out) {
    uint64_t hash = jg_note_hash(bytes), total = 0;
    struct amqp_value noted;
    if (!jg_originals_find(originals, PLACE_SPLIT, jg_span_of(&hash, sizeof hash), &noted) ||
        noted.type != AMQP_BINARY || noted.bytes.size == 0 || noted.bytes.size % sizeof(uint32_t))
        return false;
    for (struct jg_reader sizes = jg_reader_of(noted.bytes); sizes.left;) total += jg_read_u32(&sizes);
    if (total != bytes.size) return false;
    for (struct jg_reader sizes = jg_reader_of(noted.bytes), data = jg_reader_of(bytes); sizes.left;) {
        amqp_write_descriptor(out, AMQP_DATA);
        amqp_write_bytes(out, AMQP_BINARY, jg_read_span(&data, jg_read_u32(&sizes)));
    }
    return true;
}

static bool write_entries(struct originals *originals, struct jg_buffer *out) {
    struct ow_walk walk = jg_walk_body(originals->conversion->message);
    bool map = walk.container == OW_IN_MAP;
    size_t begun = amqp_begin(out, map ? AMQP_MAP : AMQP_LIST), count = 0;
    for (struct jg_property entry; ow_walk_next(&walk, &entry); count++) {
        uint32_t index = htobe32((uint32_t)count);
        if (map) amqp_write_string(out, entry.name);
        if (!jg_originals_write(originals, PLACE_ENTRY, map ? entry.name : jg_span_of(&index, sizeof index),
                                &entry.value, out))
            return false;
    }
    amqp_end(out, begun, map ? 2 * count : count);
    return jg_walk_finish(&walk, originals->conversion->cause);
}

bool jg_body_to_amqp(struct body_plan *plan, struct jg_buffer *out) {
    const struct jg_message *message = plan->originals.conversion->message;
    struct jg_span bytes = body_of(message);
    if (plan->whole.at || plan->encoding == JG_AS_NO_SECTION) {
        jg_write_span(out, plan->whole);
        return true;
    }
    /* Qpid JMS reads an object from any data section, so an empty ObjectMessage gets a serialised null. */
    if (message->class == JG_OBJECT_MESSAGE && bytes.size == 0) bytes = JG_LITERAL(SERIALISED_NULL);
    if (plan->encoding == JG_AS_DATA) {
        if (plan->originals.count && write_split(&plan->originals, bytes, out)) return true;
        amqp_write_descriptor(out, AMQP_DATA);
    } else {
        amqp_write_descriptor(out, plan->encoding == JG_AS_SEQUENCE ? AMQP_SEQUENCE : AMQP_VALUE);
    }
    switch (plan->encoding) {
    case JG_AS_VALUE_NULL: amqp_write_null(out); return true;
    case JG_AS_VALUE_STRING: amqp_write_string(out, bytes); return true;
    case JG_AS_DATA:
    case JG_AS_VALUE_BINARY: amqp_write_bytes(out, AMQP_BINARY, bytes); return true;
    default: return write_entries(&plan->originals, out);
    }
}
