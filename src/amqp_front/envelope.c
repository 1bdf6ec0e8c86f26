/* Between the neutral message and the broker's: the ids that the gateway mints, and scheduled delivery.
 * What an AMQP message left out, and which properties stand in for its annotations, is noted in the session number
 * within its OpenWire id. The broker stores that with the message, no application sees it, and a copy that an
 * application sends on gets a new id. */
#include "internal.h"
#include "jmsgate/message_body.h"

/* The upper half of the session number: "jg" and the version of the notes. Real sessions count from 1. */
enum { NOTES_MARK = 0x6a670001, FIRST_SCHEDULE_BIT = 27 };

static const struct {
    const char *annotation, *property;
    bool absolute;
} schedule[] = {
    {JG_HINT_ANNOTATION "x-opt-delivery-time", "AMQ_SCHEDULED_DELAY", true},
    {JG_HINT_ANNOTATION "x-opt-delivery-delay", "AMQ_SCHEDULED_DELAY", false},
    {JG_HINT_ANNOTATION "x-opt-delivery-period", "AMQ_SCHEDULED_PERIOD", false},
    {JG_HINT_ANNOTATION "x-opt-delivery-repeat", "AMQ_SCHEDULED_REPEAT", false},
    {JG_HINT_ANNOTATION "x-opt-delivery-cron", "AMQ_SCHEDULED_CRON", false},
};

static uint32_t notes_of(const struct ow_message *wire) {
    uint64_t session = (uint64_t)wire->id.producer.session;
    return session >> 32 == NOTES_MARK ? (uint32_t)session : 0;
}

/* The producer's number and the sequence follow when the message goes out. */
static void mint_id(const struct front *front, struct ow_message *wire, uint32_t notes) {
    wire->producer = wire->id.producer = af_id(front, OW_PRODUCER_ID, 0);
    wire->id.producer.session = (int64_t)NOTES_MARK << 32 | notes;
    wire->id.producer_sequence = wire->id.broker_sequence = 0;
    wire->transaction = (struct ow_id){0};
    wire->redeliveries = 0;
}

static bool has_annotations(const struct jg_message *message) {
    for (size_t i = 0; i < message->property_count; i++)
        if (jg_span_starts(message->properties[i].name, JG_LITERAL(JG_HINT_ANNOTATION))) return true;
    return false;
}

static bool add_schedule(struct jg_message *message, int64_t now, uint32_t *notes, struct jg_cause *cause) {
    for (size_t i = 0; i < JG_COUNT(schedule); i++) {
        struct jg_span property = jg_span_text(schedule[i].property);
        const struct jg_value *found = jg_message_property(message, jg_span_text(schedule[i].annotation));
        if (!found || found->type == JG_NULL || jg_message_property(message, property)) continue;
        struct jg_value value = *found;
        bool whole = value.type >= JG_BYTE && value.type <= JG_LONG;
        if (jg_span_is(property, "AMQ_SCHEDULED_CRON") ? value.type != JG_STRING : !whole)
            return jg_fail(cause, JG_FAULT_FORMAT, "the annotation %s has the wrong type",
                           schedule[i].annotation + strlen(JG_HINT_ANNOTATION));
        if (whole && value.integer <= (schedule[i].absolute ? now : 0)) continue;
        if (schedule[i].absolute) value = (struct jg_value){.type = JG_LONG, .integer = value.integer - now};
        if (jg_span_is(property, "AMQ_SCHEDULED_REPEAT")) value.type = JG_INT;
        if (!jg_message_add_property(message, property, value)) return jg_no_memory(cause);
        *notes |= 1U << (FIRST_SCHEDULE_BIT + i);
    }
    return true;
}

bool af_envelope_seal(struct front *front, struct jg_message *message, struct ow_message *wire,
                      struct jg_cause *cause) {
    struct jg_translation how = af_translation(front);
    uint32_t notes = message->shape;
    if (has_annotations(message) && !add_schedule(message, how.now, &notes, cause)) return false;
    if (!jg_message_write_openwire(message, &how, wire, cause)) return false;
    mint_id(front, wire, notes);
    return true;
}

void af_envelope_reseal(const struct front *front, struct ow_message *wire) { mint_id(front, wire, notes_of(wire)); }

bool af_envelope_open(struct front *front, const struct ow_message *wire, struct jg_message *message,
                      struct jg_cause *cause) {
    struct jg_translation how = af_translation(front);
    if (!jg_message_read_openwire(message, wire, &how, cause)) return false;
    uint32_t notes = notes_of(wire), scheduled = notes >> FIRST_SCHEDULE_BIT;
    message->shape = notes & ((1U << FIRST_SCHEDULE_BIT) - 1);
    if (!scheduled) return true;
    jg_message_remove_property(message, JG_LITERAL("scheduledJobId"));
    for (size_t i = 0; i < JG_COUNT(schedule); i++)
        if (scheduled >> i & 1) jg_message_remove_property(message, jg_span_text(schedule[i].property));
    return true;
}
