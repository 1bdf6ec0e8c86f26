/* From the broker's delivery to the client's dispatch. */
#include "consumer.h"
#include "jmsgate/wildcard.h"

/* Old failover clients take a producer sequence past 31 bits for a duplicate. */
enum { SEQUENCE_BITS = 30 };

static bool take_number(struct jg_span *id, int64_t *number) {
    const uint8_t *colon = id->size ? memrchr(id->at, ':', id->size) : NULL;
    const uint8_t *end = id->at + id->size;
    if (!colon || end - colon < 2 || end - colon > 18 || (colon[1] == '0' && end - colon > 2)) return false;
    *number = 0;
    for (const uint8_t *digit = colon + 1; digit < end; digit++) {
        if (*digit < '0' || *digit > '9') return false;
        *number = *number * 10 + (*digit - '0');
    }
    id->size = (size_t)(colon - id->at);
    return true;
}

/* A client that does not show an id's text can only be shown an id that has ActiveMQ's form. */
static void spell_as_numbers(struct ow_message_id *id) {
    struct ow_message_id parsed = *id;
    parsed.producer.connection = id->text_view;
    if (take_number(&parsed.producer.connection, &parsed.producer_sequence) &&
        take_number(&parsed.producer.connection, &parsed.producer.value) &&
        take_number(&parsed.producer.connection, &parsed.producer.session))
        *id = parsed;
}

uint64_t dispatch_send(struct consumer *consumer, struct ow_command *command) {
    struct front *front = consumer->front;
    struct ow_message_dispatch *dispatch = &command->message_dispatch;
    struct ow_message *message = &dispatch->message;
    uint64_t sequence = ++front->dispatches;
    message->id.type = OW_MESSAGE_ID;
    message->id.producer =
        (struct ow_id){OW_PRODUCER_ID, jg_span_text(front->producer_name), 1, (int64_t)(sequence >> SEQUENCE_BITS)};
    message->id.producer_sequence = (int64_t)(sequence & ((1U << SEQUENCE_BITS) - 1));
    message->id.broker_sequence = (int64_t)sequence;
    /* A failover client would take a redelivery under the same numbers for a duplicate, and poison it. */
    if (!front->peer.shows_id_text && message->id.text_view.at &&
        !(message->redeliveries && front->identity.may_resend))
        spell_as_numbers(&message->id);
    message->producer = message->id.producer;
    message->transaction.type = OW_NULL;
    command->type = OW_MESSAGE_DISPATCH;
    command->id = 0;
    command->response_required = false;
    dispatch->consumer = member_id(front, OW_CONSUMER_ID, consumer->key);
    dispatch->destination = message->destination;
    dispatch->redeliveries = message->redeliveries;
    send_command(front, command);
    return sequence;
}

void dispatch_nothing(struct consumer *consumer) {
    struct ow_message_dispatch dispatch = {.consumer = member_id(consumer->front, OW_CONSUMER_ID, consumer->key),
                                           .destination = consumer->wire_name};
    send_command(consumer->front, &(struct ow_command){.type = OW_MESSAGE_DISPATCH, .message_dispatch = dispatch});
    consumer->pulling = false;
    consumer->browsed = true;
}

static bool read_message(struct source *source, struct delivery *delivery, struct jg_message *message,
                         struct jg_cause *cause) {
    struct front *front = source->consumer->front;
    struct jg_span bytes = jg_buffer_span(&delivery->bytes);
    struct jg_destination from = source->pattern ? jg_broker_routed_to(front->broker, bytes) : source->target;
    if (!jg_message_read_amqp(message, bytes, from, front_translation(front, JG_TO_JMS), cause)) return false;
    if (!message->destination.kind) message->destination = source->target;
    jg_broker_unschedule(front->broker, message, front->connection->wall);
    delivery->flagged_on_a_guess = !source->traits.counts_failures && !message->redeliveries &&
                                   message->acquired_before && !source->consumer->allows_no_redelivery;
    if (delivery->flagged_on_a_guess) message->redeliveries = 1;
    return jg_feed_prepare(&source->feed, message, &delivery->receipt, cause);
}

/* A client's message ids start with its connection's id. */
static bool is_local(const struct front *front, struct jg_span id) {
    return jg_span_skip(&id, front->identity.connection_id) && jg_span_starts(id, JG_LITERAL(":"));
}

/* Each part of a composite subscriber gets a copy, and the first part that matches delivers it. */
static bool left_to_earlier_part(const struct source *source, struct jg_destination topic) {
    JG_EACH (earlier, &source->consumer->sources, struct source, node) {
        if (earlier == source) break;
        if (earlier->private_queue && earlier->destination.kind == topic.kind &&
            jg_wildcard_covers(earlier->destination.name, topic.name))
            return true;
    }
    return false;
}

static bool is_wanted(const struct source *source, const struct jg_message *message) {
    const struct consumer *consumer = source->consumer;
    if (consumer->no_local && source->private_queue && is_local(consumer->front, message->id)) return false;
    if (source->private_queue && left_to_earlier_part(source, message->destination)) return false;
    return !consumer->selector || jg_selector_matches(consumer->selector, message);
}

static void hold(struct source *source, struct delivery *delivery) {
    struct front *front = delivery->front;
    struct jg_cause cause;
    delivery_drop_bytes(delivery);
    jg_list_append(&source->skipped, &delivery->node);
    if (!source->skipped_count++) source->scan_began = front->connection->now;
    if (source->skipped_count <= front_limits(front)->scan) return;
    jg_cause_set(&cause, JG_FAULT_LIMIT,
                 "this broker cannot %s a queue, and the gateway looks past at most %zu messages (--max-scan)",
                 source->consumer->browser ? "browse" : "apply the selector to", front_limits(front)->scan);
    consumer_fail(source->consumer, &cause);
}

/* Disposes of a message without consuming it for anyone else. */
static void pass_over(struct source *source, struct delivery *delivery) {
    if (source->private_queue || (source->consumer->browser && source->traits.copies)) {
        delivery_accept(delivery, JG_ABSENT);
        delivery_free(delivery);
    } else {
        hold(source, delivery);
    }
}

static void discard(struct source *source, struct delivery *delivery) {
    jg_receipt_void(&delivery->receipt);
    if (source->consumer->browser)
        pass_over(source, delivery);
    else
        delivery_consume(delivery);
}

static void untranslatable(struct source *source, struct delivery *delivery, const struct jg_cause *cause) {
    if (!source->consumer->browser) {
        dead_letter(delivery, jg_span_text(cause->text), false);
        return;
    }
    refuse(delivery->front, (struct reply){0}, "left a message out of a browse", cause);
    pass_over(source, delivery);
}

static bool write_dispatch(struct consumer *consumer, struct jg_message *message, uint64_t *sequence,
                           struct jg_cause *cause) {
    struct front *front = consumer->front;
    struct jg_buffer *out = &front->connection->pipes[JG_CLIENT].out;
    struct ow_command command;
    if (!jg_message_write_openwire(message, front_translation(front, JG_TO_JMS), &command.message_dispatch.message,
                                   cause))
        return false;
    /* The client refuses to reply to a temporary destination that it has not been advised of. */
    if (jg_kind_is_temporary(message->reply_to.kind)) {
        if (directory_learn(&front->shared->directory, message->reply_to, &front->last_temporary))
            front->connection->host->wake_watchers(front->connection);
        advisories_send(front, true);
    }
    size_t before = out->size;
    *sequence = dispatch_send(consumer, &command);
    size_t size = out->size - before;
    if (size <= front->peer.peer_max_frame || !front->peer.peer_max_frame) return true;
    jg_buffer_truncate(out, before);
    return jg_fail(cause, JG_FAULT_TOO_LARGE, "the message takes %zu bytes in OpenWire, and the client accepts %zu",
                   size, front->peer.peer_max_frame);
}

static void track(struct consumer *consumer, struct delivery *delivery, uint64_t sequence) {
    delivery->consumer = consumer;
    delivery->sequence = sequence;
    delivery->in_window = true;
    consumer->in_window++;
    consumer->unacknowledged++;
    consumer->pulling = false;
    jg_list_append(&consumer->dispatched, &delivery->node);
    jg_table_add_serial(&consumer->front->deliveries, &delivery->entry, sequence);
}

static void dispatch(struct source *source, struct delivery *delivery, struct jg_message *message) {
    struct consumer *consumer = source->consumer;
    struct front *front = consumer->front;
    struct jg_cause cause;
    uint64_t sequence = 0;
    if (!write_dispatch(consumer, message, &sequence, &cause)) {
        /* Another client may accept a larger frame, so such a message is not a dead letter. */
        if (cause.fault == JG_FAULT_TOO_LARGE && front->peer.peer_max_frame < front_max_frame(front)) {
            consumer_fail(consumer, &cause);
            delivery_free(delivery);
        } else {
            untranslatable(source, delivery, &cause);
        }
        return;
    }
    jg_relay_count_delivery(&front->relay, delivery->bytes.size);
    source->progressed = true;
    if (consumer->browser && !source->traits.copies) {
        /* The message itself is held to the end of the browse, and a stand-in takes its place in the window. */
        hold(source, delivery);
        delivery = delivery_new(source, NULL, NULL);
    } else if (consumer->browser || source->fleeting) {
        delivery_accept(delivery, JG_ABSENT);
        delivery_drop_bytes(delivery);
    } else {
        dead_letter_prepare(delivery);
    }
    if (delivery)
        track(consumer, delivery, sequence);
    else
        consumer_fail(consumer, &jg_out_of_memory);
}

/* False if the delivery has to wait; otherwise it has been taken care of. */
static bool offer(struct source *source, struct delivery *delivery, bool its_turn) {
    struct consumer *consumer = source->consumer;
    struct front *front = consumer->front;
    struct jg_message *message = &front->connection->station->message;
    struct jg_cause cause;
    if (!read_message(source, delivery, message, &cause)) {
        untranslatable(source, delivery, &cause);
    } else if (message->expiration && message->expiration < front->connection->wall) {
        discard(source, delivery);
    } else if (front->condemned_count && !consumer->browser && dead_letter_condemned(delivery)) {
        dead_letter(delivery, JG_LITERAL("the consumer gave up on it after its redeliveries"), true);
    } else if (!is_wanted(source, message)) {
        pass_over(source, delivery);
    } else if (source->overshot ||
               (!consumer_room(consumer) && !consumer->prefetch && source->skipped_count && !consumer->browser)) {
        source->overshot = true;
        hold(source, delivery); /* a consumer that pulls must not keep what it has not asked for */
    } else if (!its_turn || !consumer_room(consumer) || (message->group_id.size && !source_keeps_groups(source))) {
        jg_receipt_ask_ahead(&delivery->receipt);
        return false;
    } else {
        enum jg_admission admission = jg_feed_admit(&source->feed, &delivery->receipt);
        if (admission == JG_WAIT) return false;
        if (admission == JG_DROP)
            discard(source, delivery);
        else
            dispatch(source, delivery, message);
    }
    return true;
}

void source_take(struct source *source, pn_delivery_t *pn, struct jg_buffer *bytes) {
    struct consumer *consumer = source->consumer;
    struct front *front = consumer->front;
    struct jg_cause cause;
    if (front->deliveries.count >= front_limits(front)->unacknowledged) {
        jg_cause_set(&cause, JG_FAULT_LIMIT, "a connection may have at most %zu unacknowledged messages",
                     front_limits(front)->unacknowledged);
        consumer_fail(consumer, &cause);
        return;
    }
    /* An application that goes on taking messages without acknowledging them cannot be slowed without stalling it. */
    if (consumer->unacknowledged - consumer->in_window > front->deliveries.count / 2 + JG_RATION &&
        jg_quota_supply(&front->connection->quota) == JG_CONNECTION_FULL) {
        jg_cause_set(&cause, JG_FAULT_LIMIT,
                     "%zu unacknowledged messages fill the connection's memory (--max-connection-memory)",
                     consumer->unacknowledged);
        consumer_fail(consumer, &cause);
        return;
    }
    struct delivery *delivery = delivery_new(source, pn, bytes);
    if (delivery && offer(source, delivery, jg_list_empty(&source->waiting))) return;
    if (!delivery || !delivery_hold_bytes(delivery))
        consumer_fail(consumer, delivery ? &jg_past_quota : &jg_out_of_memory);
    if (!delivery) return;
    jg_list_append(&source->waiting, &delivery->node);
    consumer->waiting++;
}

void source_dispatch_waiting(struct source *source) {
    struct consumer *consumer = source->consumer;
    const struct jg_buffer *out = &consumer->front->connection->pipes[JG_CLIENT].out;
    while (!jg_list_empty(&source->waiting) && consumer_room(consumer) && out->size < JG_HIGH_WATER) {
        struct delivery *delivery = JG_POP(&source->waiting, struct delivery, node);
        if (delivery_lost(delivery)) {
            delivery_free(delivery);
        } else if (!offer(source, delivery, true)) {
            jg_list_append(source->waiting.next, &delivery->node);
            return;
        }
        consumer->waiting--;
    }
}
