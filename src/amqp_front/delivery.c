/* A dispatched message from its arrival until the client has it, and the accounts kept of such messages. */
#include <inttypes.h>
#include <stdlib.h>

#include "receiver.h"

enum { LEAST_BULKY = 8 * 1024 }; /* Proton keeps a copy of a smaller message anyway */

static bool is_spooled(const struct delivery *delivery) { return delivery->frame_size < delivery->size; }

/* Adds the delivery to the connection's totals, or with -1 takes it out. */
static void charge(const struct delivery *delivery, int direction) {
    struct front *front = delivery->receiver->link.front;
    size_t one = (size_t)direction;
    front->held_count += one;
    front->held_bytes += one * delivery->size;
    front->held_memory += one * (sizeof *delivery + delivery->frame_size + jg_delivery_memory(delivery->size));
    jg_quota_upkeep(&front->connection->quota, direction * (ptrdiff_t)jg_delivery_memory(delivery->size));
    if (delivery->size < LEAST_BULKY || is_spooled(delivery)) return;
    front->bulky_bytes += one * delivery->size;
    delivery->receiver->bulky_bytes += one * delivery->size;
}

/* Adds the delivery to the counts of its state, or with -1 takes it out. */
static void account(const struct delivery *delivery, int direction) {
    struct receiver *receiver = delivery->receiver;
    size_t one = (size_t)direction;
    if (delivery->state != CONSUMED && !delivery->acknowledged) receiver->held += one;
    if (delivery->state == ENLISTED) receiver->enlisted += one;
    if (delivery->state == BURYING) receiver->burying += one;
    if (delivery->state != PARKED) return;
    receiver->parked_count += one;
    receiver->link.front->parked_bytes += one * delivery->size;
}

static void leave_state(struct delivery *delivery) {
    account(delivery, -1);
    jg_list_remove(&delivery->queue);
    if (delivery->receiver->last_parked == delivery) delivery->receiver->last_parked = NULL;
}

/* Deliveries come back in runs, oldest or newest first, so the place of each is found in a step or two. */
static void park_in_order(struct delivery *delivery) {
    struct receiver *receiver = delivery->receiver;
    struct delivery *next = receiver->last_parked;
    if (!next || next->serial > delivery->serial) next = JG_FIRST(&receiver->parked, struct delivery, queue);
    while (next && next->serial < delivery->serial) next = JG_NEXT(&receiver->parked, next, struct delivery, queue);
    jg_list_append(next ? &next->queue : &receiver->parked, &delivery->queue);
    receiver->last_parked = delivery;
}

void af_delivery_move(struct delivery *delivery, enum delivery_state state) {
    leave_state(delivery);
    delivery->state = state;
    delivery->acknowledged = false;
    account(delivery, 1);
    if (state == PARKED) park_in_order(delivery);
    if (state == CONSUMED) jg_list_append(&delivery->receiver->consumed, &delivery->queue);
}

/* Writes the dispatch to the spool, and to *headers what an acknowledgement needs of it. */
static bool spool(struct front *front, const struct ow_message_dispatch *dispatch, struct jg_buffer *headers,
                  uint64_t *offset) {
    struct ow_command command = {.type = OW_MESSAGE_DISPATCH, .message_dispatch = *dispatch};
    struct jg_cause cause;
    command.message_dispatch.message.content = command.message_dispatch.message.properties = JG_ABSENT;
    ow_encode(headers, front->broker.version, &command);
    if (headers->failed || headers->size >= front->broker.frame.size) return false;
    jg_buffer_consume(headers, sizeof(uint32_t)); /* the frame's length */
    if (af_spool_put(&front->spool, front->broker.frame, offset, &cause)) return true;
    if (!front->told_no_spool)
        jg_log(JG_WARNING, front->connection->name, "keeping unsettled messages in memory: %s", cause.text);
    front->told_no_spool = true;
    return false;
}

bool af_delivery_park(struct receiver *receiver, const struct ow_message_dispatch *dispatch, struct jg_cause *cause) {
    struct front *front = receiver->link.front;
    struct jg_span whole = front->broker.frame;
    struct jg_buffer headers = {0};
    uint64_t offset = 0;
    bool spooled =
        whole.size >= LEAST_BULKY && front->bulky_bytes >= BULKY_BYTES && spool(front, dispatch, &headers, &offset);
    struct jg_span frame = spooled ? jg_buffer_span(&headers) : whole;
    struct delivery *delivery = malloc(sizeof *delivery + frame.size);
    bool kept = delivery && jg_quota_take(&front->connection->quota, sizeof *delivery + frame.size);
    if (kept) {
        *delivery = (struct delivery){.receiver = receiver,
                                      .serial = ++receiver->last_serial,
                                      .broker_sequence = dispatch->message.id.broker_sequence,
                                      .size = whole.size,
                                      .frame_size = frame.size,
                                      .spooled_at = offset};
        memcpy(delivery->frame, frame.at, frame.size);
        jg_list_append(&receiver->deliveries, &delivery->member);
        jg_list_append(&receiver->parked, &delivery->queue);
        account(delivery, 1);
        charge(delivery, 1);
    } else {
        free(delivery);
        if (spooled) af_spool_drop(&front->spool, offset, whole.size);
    }
    jg_buffer_deinit(&headers);
    return kept || jg_no_quota(cause);
}

void af_delivery_free(struct delivery *delivery) {
    struct receiver *receiver = delivery->receiver;
    struct front *front = receiver->link.front;
    if (receiver->deliveries.next == &delivery->member) receiver->moved_at = front->connection->now;
    if (delivery->amqp) pn_delivery_set_context(delivery->amqp, NULL);
    jg_receipt_void(&delivery->receipt);
    leave_state(delivery);
    jg_list_remove(&delivery->member);
    charge(delivery, -1);
    if (is_spooled(delivery)) af_spool_drop(&front->spool, delivery->spooled_at, delivery->size);
    jg_quota_give(&front->connection->quota, sizeof *delivery + delivery->frame_size);
    jg_span_free(delivery->rejection);
    free(delivery);
}

const struct ow_message_dispatch *af_delivery_decode(const struct delivery *delivery, struct ow_command *storage) {
    struct jg_cause cause;
    int version = delivery->receiver->link.front->broker.version;
    /* These very bytes were decoded when they arrived, or were encoded from such. */
    if (!ow_decode(jg_span_of(delivery->frame, delivery->frame_size), version, storage, &cause)) abort();
    return &storage->message_dispatch;
}

const struct ow_message_dispatch *af_delivery_load(const struct delivery *delivery, struct ow_command *storage,
                                                   struct jg_buffer *bytes, struct jg_cause *cause) {
    const struct front *front = delivery->receiver->link.front;
    if (!is_spooled(delivery)) return af_delivery_decode(delivery, storage);
    bool loaded = af_spool_get(&front->spool, delivery->spooled_at, delivery->size, bytes, cause) &&
                  ow_decode(jg_buffer_span(bytes), front->broker.version, storage, cause);
    return loaded ? &storage->message_dispatch : NULL;
}

static bool prepare(struct delivery *delivery, const struct ow_message_dispatch *dispatch, struct jg_message *message,
                    struct jg_cause *cause) {
    struct receiver *receiver = delivery->receiver;
    if (!af_envelope_open(receiver->link.front, &dispatch->message, message, cause)) return false;
    message->redeliveries = (dispatch->redeliveries > 0 ? (uint32_t)dispatch->redeliveries : 0) + delivery->failures;
    message->acquired_before = delivery->offered_before || message->redeliveries;
    return jg_feed_prepare(&receiver->feed, message, &delivery->receipt, cause);
}

void af_delivery_ask_ahead(struct receiver *receiver, const struct ow_message_dispatch *dispatch) {
    struct front *front = receiver->link.front;
    struct delivery *newest = JG_CONTAINER(receiver->deliveries.previous, struct delivery, member);
    struct jg_cause met_again_in_its_turn;
    if (jg_relay_asks_ahead(&front->relay) &&
        prepare(newest, dispatch, &front->connection->station->message, &met_again_in_its_turn))
        jg_receipt_ask_ahead(&newest->receipt);
}

static bool translate(struct delivery *delivery, const struct ow_message_dispatch *dispatch, struct jg_buffer *out,
                      struct jg_cause *cause) {
    struct front *front = delivery->receiver->link.front;
    struct jg_message *message = &front->connection->station->message;
    if (!prepare(delivery, dispatch, message, cause)) return false;
    struct jg_translation how = af_translation(front);
    how.trust_user_id = true;
    return jg_message_write_amqp(message, &how, out, cause) && (!out->failed || jg_no_memory(cause));
}

static bool hand_over(struct delivery *delivery, struct jg_buffer *bytes, struct jg_cause *cause) {
    struct receiver *receiver = delivery->receiver;
    struct front *front = receiver->link.front;
    size_t size = bytes->size;
    uint64_t limit = pn_link_remote_max_message_size(receiver->link.amqp);
    if (limit && size > limit)
        return jg_fail(cause, JG_FAULT_TOO_LARGE,
                       "the next message has %zu bytes, and the link's max-message-size is %" PRIu64, size, limit);
    pn_delivery_t *amqp = jg_engine_send(&front->engine, receiver->link.amqp, bytes, JG_ABSENT, receiver->presettled);
    if (!amqp) return jg_no_memory(cause);
    jg_relay_count_delivery(&front->relay, size);
    delivery->offered_before = true;
    af_delivery_move(delivery, receiver->presettled ? CONSUMED : OFFERED);
    if (receiver->presettled) return true;
    delivery->amqp = amqp;
    pn_delivery_set_context(amqp, delivery);
    return true;
}

/* False if the delivery has to wait for the window. */
static bool offer(struct delivery *delivery, const struct ow_message_dispatch *dispatch, struct jg_buffer *bytes) {
    struct receiver *receiver = delivery->receiver;
    struct jg_connection *connection = receiver->link.front->connection;
    struct jg_cause cause;
    if (dispatch->message.expiration > 0 && dispatch->message.expiration < connection->wall) {
        af_dead_letter(delivery, JG_LITERAL("the message expired"));
        return true;
    }
    if (!translate(delivery, dispatch, bytes, &cause)) {
        if (cause.fault == JG_FAULT_LIMIT) {
            af_link_fail(&receiver->link, &cause);
            return true;
        }
        jg_log(JG_WARNING, connection->name, "cannot deliver a message from %.*s: %s",
               JG_SHOW(dispatch->message.destination.name), cause.text);
        af_dead_letter(delivery, jg_span_text(cause.text));
        return true;
    }
    enum jg_admission admission = jg_feed_admit(&receiver->feed, &delivery->receipt);
    if (admission == JG_DROP) af_delivery_move(delivery, CONSUMED);
    if (admission == JG_ADMIT && !hand_over(delivery, bytes, &cause)) af_link_fail(&receiver->link, &cause);
    return admission != JG_WAIT;
}

bool af_deliveries_offer(struct receiver *receiver, const struct ow_message_dispatch *first) {
    struct ow_command storage;
    struct jg_cause cause;
    struct link *link = &receiver->link;
    struct jg_buffer *bytes = &link->front->connection->station->encoded;
    while (receiver->parked_count && !link->ending && !link->front->stopping_since && pn_link_credit(link->amqp) > 0) {
        if (!jg_engine_can_send(&link->front->engine, link->amqp)) return true;
        struct delivery *delivery = JG_FIRST(&receiver->parked, struct delivery, queue);
        struct jg_buffer loaded = {0};
        const struct ow_message_dispatch *dispatch =
            first ? first : af_delivery_load(delivery, &storage, &loaded, &cause);
        bool waits = dispatch && !offer(delivery, dispatch, bytes);
        if (!dispatch) af_link_fail(link, &cause);
        first = NULL;
        jg_buffer_clear(bytes);
        jg_buffer_deinit(&loaded);
        if (waits) return true;
    }
    return link->amqp && link->front->engine.slicing == link->amqp;
}
