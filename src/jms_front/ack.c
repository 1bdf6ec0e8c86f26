/* The client's acknowledgements. A range runs in the order of dispatch to that consumer. */
#include "consumer.h"
#include "jmsgate/text.h"

enum { LONGEST_CAUSE = 4096 };

struct ack {
    const struct ow_message_ack *wire;
    struct consumer *consumer;
    struct transaction *transaction;
    struct jg_span why; /* of a poison acknowledgement */
};

/* An id of an earlier connection is not found: its broker sequence is lower, and a fresh id's producer another. */
static struct delivery *find(const struct ack *ack, const struct ow_message_id *id) {
    struct front *front = ack->consumer->front;
    if (!id->type || (front->peer.shows_id_text && !jg_span_is(id->producer.connection, front->producer_name)))
        return NULL;
    struct delivery *delivery =
        JG_OWNER(jg_table_find_serial(&front->deliveries, (uint64_t)id->broker_sequence), struct delivery, entry);
    return delivery && delivery->consumer == ack->consumer ? delivery : NULL;
}

static struct delivery *before(const struct delivery *delivery) {
    return jg_list_owner(&delivery->consumer->dispatched, delivery->node.previous, offsetof(struct delivery, node));
}

/* Handed to the application and not yet consumed: a batch may be larger than the prefetch. */
static void note_delivered(struct delivery *last) {
    for (struct delivery *delivery = last; delivery && delivery->sequence > last->consumer->delivered_up_to;
         delivery = before(delivery)) {
        delivery->seen = true;
        delivery_leave_window(delivery);
    }
    if (last->sequence > last->consumer->delivered_up_to) last->consumer->delivered_up_to = last->sequence;
}

/* A client poisons a dispatch that is already past its redelivery limit without showing it to the application. Only
 * the wording tells that from a rollback, which speaks of a "Delivery". */
static bool refused_unseen(const struct ack *ack) {
    struct jg_span text = ack->wire->poison_cause.message;
    return jg_span_starts(text, JG_LITERAL("Dispatch")) || jg_span_starts(text, JG_LITERAL("dispatch")) ||
           jg_span_starts(text, JG_LITERAL("listener dispatch"));
}

static void apply(const struct ack *ack, struct delivery *delivery) {
    if (jg_list_linked(&delivery->input)) return;
    if (ack->wire->ack_type == OW_ACK_POISON && delivery->flagged_on_a_guess && refused_unseen(ack)) {
        ack->consumer->allows_no_redelivery = true;
        delivery_return(delivery, false);
    } else if (ack->wire->ack_type == OW_ACK_POISON) {
        dead_letter(delivery, ack->why, true);
    } else if (ack->transaction) {
        delivery->seen = true;
        delivery_leave_window(delivery);
        jg_list_append(&ack->transaction->inputs, &delivery->input);
    } else {
        if (ack->wire->ack_type == OW_ACK_EXPIRED) jg_receipt_void(&delivery->receipt);
        delivery_consume(delivery);
    }
}

static bool apply_range(const struct ack *ack, struct delivery *last, struct jg_cause *cause) {
    struct delivery *named = find(ack, &ack->wire->first);
    if (named && named->sequence > last->sequence) { /* a client that sorts by priority */
        struct delivery *swapped = last;
        last = named;
        named = swapped;
    }
    uint64_t lowest = named ? named->sequence : ack->wire->first.type ? (uint64_t)ack->wire->first.broker_sequence : 0;
    struct delivery *first = last;
    int64_t count = 1;
    for (struct delivery *earlier; (earlier = before(first)) && earlier->sequence >= lowest; first = earlier)
        count += !jg_list_linked(&earlier->input);

    /* More than the client counted means that the range spans messages that it has not consumed. */
    if (!ack->transaction && last->pn && count > ack->wire->count && count > 1) {
        if (named && named != last) apply(ack, named);
        apply(ack, last);
        return jg_fail(cause, JG_FAULT_STATE,
                       "an acknowledgement of %d messages spans %lld, so only the two that it names were settled",
                       ack->wire->count, (long long)count);
    }
    for (struct delivery *delivery = first, *next = NULL; delivery; delivery = next) {
        next = delivery == last ? NULL : JG_NEXT(&ack->consumer->dispatched, delivery, struct delivery, node);
        apply(ack, delivery);
    }
    return true;
}

/* The class name is only ever text. */
static struct jg_span poison_cause(struct front *front, const struct ow_exception *exception) {
    struct jg_buffer joined = {0};
    jg_write_span(&joined, exception->class_name);
    if (exception->message.size) jg_write_span(&joined, JG_LITERAL(": "));
    jg_write_span(&joined, exception->message);
    struct jg_span text = jg_arena_adopt(&front->arena, &joined);
    jg_buffer_deinit(&joined);
    if (!text.size || !jg_utf8_from_java(text, &front->arena, &text))
        return JG_LITERAL("the consumer gave up on it after its redeliveries");
    if (text.size > LONGEST_CAUSE)
        for (text.size = LONGEST_CAUSE; (text.at[text.size] & 0xc0) == 0x80;) text.size--;
    return text;
}

bool handle_message_ack(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    const struct ow_message_ack *wire = &command->message_ack;
    struct ack ack = {.wire = wire, .consumer = consumer_find(front, &wire->consumer)};
    bool consumes = wire->ack_type == OW_ACK_STANDARD || wire->ack_type == OW_ACK_INDIVIDUAL;
    if (consumes && wire->transaction.type && !(ack.transaction = transaction_find(front, &wire->transaction, cause)))
        return false;
    if (wire->ack_type == OW_ACK_POISON) ack.why = poison_cause(front, &wire->poison_cause);

    struct delivery *last = ack.consumer ? find(&ack, &wire->last) : NULL;
    if (!last && ack.transaction) {
        jg_cause_set(
            cause, JG_FAULT_ROLLED_BACK,
            "a message that it received has gone back to the broker, with an earlier connection or a closed consumer");
        jg_commit_spoil(&ack.transaction->commit, cause);
    } else if (last && wire->ack_type == OW_ACK_DELIVERED) {
        note_delivered(last);
    } else if (last && (wire->ack_type == OW_ACK_INDIVIDUAL || wire->ack_type == OW_ACK_EXPIRED)) {
        apply(&ack, last);
    } else if (last && (wire->ack_type == OW_ACK_STANDARD || wire->ack_type == OW_ACK_POISON) &&
               !apply_range(&ack, last, cause)) {
        return false;
    }
    answer(front, reply_to(command), NULL);
    return true;
}
