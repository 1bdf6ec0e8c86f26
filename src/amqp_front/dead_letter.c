/* Dead letters. A poison acknowledgement leaves it to the broker and its policies, but the broker discards a message
 * that is not persistent, or that a plain topic subscriber had: the gateway sends those to the queue itself. */
#include <inttypes.h>
#include <stdlib.h>

#include "jmsgate/openwire_primitive.h"
#include "jmsgate/text.h"
#include "receiver.h"

struct letter {
    struct jg_send send;
    struct delivery *delivery;
};

bool af_broker_buries(const struct receiver *receiver, const struct ow_message *message) {
    return message->persistent && !af_reads_copies(receiver);
}

static void fail(struct delivery *delivery, const struct jg_cause *why) {
    struct jg_cause cause;
    struct link *link = &delivery->receiver->link;
    af_delivery_move(delivery, PARKED);
    jg_cause_set(&cause, why->fault, "a message could not be dead-lettered, and stays with the broker: %s", why->text);
    if (!link->ending) af_link_fail(link, &cause);
}

static void letter_done(struct jg_send *send, const struct jg_cause *cause) {
    struct letter *letter = JG_CONTAINER(send, struct letter, send);
    struct delivery *delivery = letter->delivery;
    free(letter);
    af_link_wake(&delivery->receiver->link);
    if (cause) {
        fail(delivery, cause);
        return;
    }
    jg_count(&delivery->receiver->link.front->connection->station->metrics->dead_letters, 1);
    af_delivery_move(delivery, CONSUMED);
}

/* The properties stay as they are, readable or not; of two with one name, the later counts. */
static bool write_properties(struct jg_buffer *out, struct jg_span properties, struct jg_span why) {
    struct jg_reader in = jg_reader_of(properties);
    int32_t count = (int32_t)jg_read_u32(&in);
    jg_write_u32(out, count > 0 ? (uint32_t)count + 1 : 1);
    if (count > 0) jg_write(out, in.at, in.left);
    return ow_write_key(out, JG_LITERAL("dlqDeliveryFailureCause"), OW_TEXT_UNCHANGED) &&
           ow_write_value(out, &(struct jg_value){.type = JG_STRING, .bytes = why}, OW_TEXT_UNCHANGED, NULL) &&
           !out->failed;
}

static bool write_letter(struct producer *producer, const struct ow_message *original, struct jg_span why,
                         struct jg_buffer *out) {
    struct jg_buffer properties = {0}, id = {0};
    struct ow_command command = {.type = original->type, .message = *original};
    struct ow_message *message = &command.message;
    if (!message->id.text_view.at) { /* so that it keeps its JMSMessageID */
        const struct ow_id *from = &original->id.producer;
        jg_buffer_printf(&id, "%.*s:%" PRId64 ":%" PRId64 ":%" PRId64, JG_SHOW(from->connection), from->session,
                         from->value, original->id.producer_sequence);
        message->id.text_view = jg_buffer_span(&id);
    }
    bool written = write_properties(&properties, original->properties, why) && !id.failed;
    message->properties = jg_buffer_span(&properties);
    message->original_destination = original->destination;
    message->destination = producer->wire;
    message->advisory = (struct ow_destination_info){0};
    message->persistent = true;
    message->expiration = 0;
    af_envelope_reseal(producer->front, message);
    if (written) ow_encode(out, producer->front->broker.version, &command);
    jg_buffer_deinit(&properties);
    jg_buffer_deinit(&id);
    return written && !out->failed;
}

static bool publish(struct delivery *delivery, struct jg_span why, struct jg_cause *cause) {
    struct front *front = delivery->receiver->link.front;
    const struct jg_plan *plan = jg_feed_plan(&delivery->receiver->feed);
    struct jg_destination queue = {JG_QUEUE, plan ? jg_plan_queue(plan)->dead_letter : JG_LITERAL("ActiveMQ.DLQ")};
    struct producer *producer = af_producer_for(front, queue, cause);
    if (!producer) return false;

    struct ow_command storage;
    struct jg_buffer loaded = {0}, bytes = {0};
    const struct ow_message_dispatch *original = af_delivery_load(delivery, &storage, &loaded, cause);
    bool written = original && write_letter(producer, &original->message, why, &bytes);
    jg_buffer_deinit(&loaded);
    struct letter *letter = written ? malloc(sizeof *letter) : NULL;
    if (letter) {
        *letter = (struct letter){{.lane = &producer->lane, .done = letter_done}, delivery};
        af_delivery_move(delivery, BURYING);
        jg_lane_open(&producer->lane);
        jg_relay_publish(&letter->send, &bytes);
    }
    jg_buffer_deinit(&bytes);
    return letter || (original && jg_no_memory(cause));
}

void af_dead_letter(struct delivery *delivery, struct jg_span why) {
    struct receiver *receiver = delivery->receiver;
    struct ow_command storage;
    struct jg_cause cause, text;
    const struct ow_message *message = &af_delivery_decode(delivery, &storage)->message;
    bool expired = message->expiration > 0 && message->expiration < receiver->link.front->connection->wall;
    jg_cause_set(&text, JG_FAULT_NONE, "%.*s", (int)why.size, (const char *)why.at);
    why = jg_span_text(jg_cause_as_utf8(&text));
    jg_receipt_void(&delivery->receipt); /* no application has consumed it */
    if (af_broker_buries(receiver, message)) {
        delivery->rejection = jg_span_copy(why);
        if (delivery->rejection.at)
            af_delivery_move(delivery, CONSUMED);
        else if (!jg_no_memory(&cause))
            fail(delivery, &cause);
    } else if (expired || receiver->info.browser) {
        af_delivery_move(delivery, CONSUMED);
    } else if (!publish(delivery, why, &cause)) {
        fail(delivery, &cause);
    }
}
