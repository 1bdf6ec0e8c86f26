/* The client's outcomes as OpenWire acknowledgements, at once or when their transaction commits. */
#include "receiver.h"

static struct ow_message_ack *start_ack(struct ow_command *command, const struct ow_message_dispatch *dispatch,
                                        enum ow_ack_type type) {
    command->type = OW_MESSAGE_ACK;
    /* With no first id the broker would take every earlier message as meant too. */
    command->message_ack = (struct ow_message_ack){.destination = dispatch->destination,
                                                   .consumer = dispatch->consumer,
                                                   .ack_type = (int8_t)type,
                                                   .first = dispatch->message.id,
                                                   .last = dispatch->message.id,
                                                   .count = 1};
    return &command->message_ack;
}

void af_outcome_touch(const struct delivery *delivery) {
    struct ow_command storage, command;
    start_ack(&command, af_delivery_decode(delivery, &storage), OW_ACK_REDELIVERED);
    af_tell(delivery->receiver->link.front, &command);
}

void af_acknowledge(struct front *front, const struct ow_message_dispatch *dispatch,
                    const struct transaction *transaction, struct jg_span poison) {
    struct ow_command command;
    struct ow_message_ack *ack = start_ack(&command, dispatch, OW_ACK_INDIVIDUAL);
    if (transaction) {
        ack->transaction = af_id(front, OW_LOCAL_TRANSACTION_ID, transaction->serial);
        ack->ack_type = OW_ACK_STANDARD; /* an individual one would also widen the prefetch */
    } else if (poison.at) {
        ack->ack_type = OW_ACK_POISON;
        ack->poison_cause = (struct ow_exception){JG_LITERAL("java.lang.Throwable"), poison};
        jg_count(&front->connection->station->metrics->dead_letters, 1);
    }
    af_tell(front, &command);
}

static void finish(struct delivery *delivery) {
    if (!delivery->rejection.at) jg_receipt_acknowledge(&delivery->receipt);
    af_delivery_free(delivery);
}

/* Messages that were dispatched one after another, from one destination, share an acknowledgement. */
static struct delivery *end_of_run(struct delivery *first) {
    struct receiver *receiver = first->receiver;
    if (first->rejection.at || !receiver->feed.destination.kind) return first;
    for (struct delivery *last = first, *next;; last = next) {
        next = JG_NEXT(&receiver->consumed, last, struct delivery, queue);
        if (!next || next->serial != last->serial + 1 || next->rejection.at) return last;
    }
}

static void acknowledge_run(const struct delivery *first, const struct delivery *last) {
    struct front *front = first->receiver->link.front;
    struct ow_command storage, last_storage, command;
    const struct ow_message_dispatch *dispatch = af_delivery_decode(first, &storage);
    if (first == last) {
        af_acknowledge(front, dispatch, NULL, first->rejection);
        return;
    }
    struct ow_message_ack *ack = start_ack(&command, dispatch, OW_ACK_STANDARD);
    ack->last = af_delivery_decode(last, &last_storage)->message.id;
    ack->count = (int32_t)(last->serial - first->serial + 1);
    af_tell(front, &command);
}

void af_outcomes_send(struct receiver *receiver) {
    uint64_t run_first = 0, run_last = 0;
    JG_EACH (delivery, &receiver->consumed, struct delivery, queue) {
        if (delivery->serial < run_first || delivery->serial > run_last) {
            const struct delivery *last = end_of_run(delivery);
            acknowledge_run(delivery, last);
            run_first = delivery->serial;
            run_last = last->serial;
        }
        finish(delivery);
    }
}

static void settle(struct delivery *delivery) {
    if (!delivery->amqp) return;
    pn_delivery_set_context(delivery->amqp, NULL);
    pn_delivery_settle(delivery->amqp);
    delivery->amqp = NULL;
}

/* A client that has not settled learns which outcome took effect. */
static void confirm(struct delivery *delivery) {
    if (delivery->amqp && delivery->outcome == PN_ACCEPTED && !pn_delivery_settled(delivery->amqp))
        pn_delivery_update(delivery->amqp, PN_ACCEPTED);
    settle(delivery);
}

static void apply(struct delivery *delivery) {
    struct jg_cause why;
    if (delivery->outcome == PN_REJECTED) {
        jg_cause_set(&why, JG_FAULT_REJECTED, "no reason given");
        if (delivery->amqp && pn_delivery_remote_state(delivery->amqp) != PN_MODIFIED)
            jg_delivery_rejection(delivery->amqp, &why);
        jg_cause_set(&why, JG_FAULT_REJECTED, "the receiver rejected the message: %s", why.text);
    }
    confirm(delivery);
    if (delivery->outcome == PN_ACCEPTED || delivery->receiver->info.browser) {
        af_delivery_move(delivery, CONSUMED);
    } else if (delivery->outcome == PN_REJECTED) {
        af_dead_letter(delivery, jg_span_text(why.text));
    } else {
        delivery->failures += delivery->outcome == PN_MODIFIED;
        af_delivery_move(delivery, PARKED);
    }
    af_link_wake(&delivery->receiver->link);
}

/* Leaves PN_MODIFIED for a failed delivery only. That is also the default for a settlement without an outcome. */
static uint64_t meaning(pn_delivery_t *amqp, uint64_t outcome) {
    if (outcome == PN_ACCEPTED || outcome == PN_REJECTED || outcome == PN_RELEASED) return outcome;
    if (pn_delivery_remote_state(amqp) != PN_MODIFIED) return PN_MODIFIED;
    /* The broker would hand it straight back to this consumer, so it is dead-lettered, as by ActiveMQ's own AMQP. */
    if (pn_disposition_is_undeliverable(pn_delivery_remote(amqp))) return PN_REJECTED;
    return pn_disposition_is_failed(pn_delivery_remote(amqp)) ? PN_MODIFIED : PN_RELEASED;
}

void af_outcome_receive(struct link *link, pn_delivery_t *amqp) {
    struct delivery *delivery = pn_delivery_get_context(amqp);
    if (!delivery || delivery->state != OFFERED) return;
    struct jg_span transaction_id;
    struct jg_cause cause;
    uint64_t outcome = jg_delivery_outcome(amqp, &transaction_id);
    if (!outcome && !pn_delivery_settled(amqp)) return;
    if (link->front->engine.slicing == link->amqp && pn_link_current(link->amqp) == amqp) {
        jg_cause_set(&cause, JG_FAULT_STATE, "the client gave an outcome for a message before it had all of it");
        af_link_fail(link, &cause);
        return;
    }
    delivery->outcome = meaning(amqp, outcome);
    struct transaction *transaction =
        transaction_id.at ? af_transaction_find(link->front, transaction_id, &cause) : NULL;
    if (transaction) {
        af_delivery_move(delivery, ENLISTED);
        jg_list_append(&transaction->deliveries, &delivery->queue);
    } else if (!transaction_id.at) {
        apply(delivery);
    } else if (delivery->rolled_back) { /* it only settles what the rollback left with it */
        delivery->outcome = PN_RELEASED;
        apply(delivery);
    } else {
        af_link_fail(link, &cause);
    }
}

void af_outcomes_commit(struct transaction *transaction) {
    struct ow_command storage;
    JG_EACH (delivery, &transaction->deliveries, struct delivery, queue) {
        if (delivery->outcome != PN_ACCEPTED) continue;
        af_acknowledge(transaction->front, af_delivery_decode(delivery, &storage), transaction, JG_ABSENT);
        delivery->acknowledged = true;
        delivery->receiver->held--;
    }
    /* The commit frees their places at the broker, so the prefetch has to come down before it. */
    const struct receiver *updated = NULL;
    JG_EACH (delivery, &transaction->deliveries, struct delivery, queue) {
        if (delivery->receiver != updated) af_flow_update(delivery->receiver);
        updated = delivery->receiver;
    }
}

void af_outcomes_conclude(struct transaction *transaction, bool committed) {
    JG_EACH (delivery, &transaction->deliveries, struct delivery, queue) {
        af_link_wake(&delivery->receiver->link);
        if (committed && delivery->acknowledged) {
            confirm(delivery);
            finish(delivery);
        } else if (committed) {
            apply(delivery);
        } else if (delivery->amqp && !pn_delivery_settled(delivery->amqp)) {
            /* A rollback leaves an unsettled delivery with the client. */
            delivery->failures++;
            delivery->rolled_back = true;
            af_delivery_move(delivery, OFFERED);
        } else {
            delivery->outcome = PN_MODIFIED;
            apply(delivery);
        }
    }
}
