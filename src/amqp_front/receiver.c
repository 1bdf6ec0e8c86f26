/* A receiver's life as an OpenWire consumer: subscribing, taking dispatches, giving messages back, unsubscribing. */
#include "receiver.h"

/* Messages that the client has no credit for go back to the queue after this time, for other consumers. */
enum { RETURN_MS = 200 };
/* A message that found no memory is fetched again after this time. */
enum { RETRY_MS = 200 };

static struct receiver *receiver_of(struct link *link) { return JG_CONTAINER(link, struct receiver, link); }

static void init(struct link *link) {
    struct receiver *receiver = receiver_of(link);
    jg_list_init(&receiver->deliveries);
    jg_list_init(&receiver->parked);
    jg_list_init(&receiver->consumed);
}

static void subscribed(struct request *request, const struct jg_cause *cause) {
    struct link *link = JG_CONTAINER(request, struct link, request);
    receiver_of(link)->subscribed = !cause;
    receiver_of(link)->unsubscribes = !cause && link->durable;
    if (cause)
        af_link_fail(link, cause);
    else if (link->attached)
        af_link_wake(link);
    else
        af_link_attach(link);
}

static void subscribe(struct receiver *receiver) {
    struct front *front = receiver->link.front;
    receiver->info.consumer = af_id(front, OW_CONSUMER_ID, ++front->last_serial);
    receiver->info.dispatch_async = true; /* or a slow client would hold up the broker's thread for the whole queue */
    af_flow_start(receiver);
    jg_table_add_serial(&front->consumers, &receiver->entry, (uint64_t)front->last_serial);
    af_ask(front, &(struct ow_command){.type = OW_CONSUMER_INFO, .consumer_info = receiver->info},
           &receiver->link.request, subscribed);
}

static bool start(struct link *link, struct jg_cause *cause) {
    struct receiver *receiver = receiver_of(link);
    if (!af_source_read(receiver, cause)) return false;
    receiver->presettled = pn_link_remote_snd_settle_mode(link->amqp) == PN_SND_SETTLED;
    if (link->address.kind) {
        subscribe(receiver);
        return true;
    }
    /* No source asks for the durable subscription of the link's name, in order to close it. OpenWire cannot look one
     * up, so that a missing one shows only in the answer to the detach. */
    pn_terminus_t *source = pn_link_source(link->amqp);
    pn_terminus_set_type(source, PN_SOURCE);
    pn_terminus_set_address(source, pn_link_name(link->amqp));
    pn_terminus_set_durability(source, PN_DELIVERIES);
    pn_terminus_set_expiry_policy(source, PN_EXPIRE_NEVER);
    link->durable = receiver->unsubscribes = true;
    af_link_attach(link);
    return true;
}

static struct receiver *find(struct front *front, const struct ow_id *consumer) {
    return JG_OWNER(jg_table_find_serial(&front->consumers, (uint64_t)consumer->value), struct receiver, entry);
}

/* A message that there is no room for is left unacknowledged, and so are all after it, to keep their order. */
static void overflow(struct receiver *receiver, const struct jg_cause *cause) {
    if (af_reads_copies(receiver) || !receiver->link.front->held_count)
        af_link_fail(&receiver->link, cause);
    else
        receiver->overflowed = true;
    receiver->retry_at = receiver->link.front->connection->now + RETRY_MS;
}

static void take_message(struct receiver *receiver, const struct ow_message_dispatch *dispatch) {
    struct front *front = receiver->link.front;
    struct jg_cause cause;
    af_flow_note_arrival(receiver, front->broker.frame.size);
    if (af_flow_is_full(front) && !af_reads_copies(receiver))
        receiver->overflowed = true;
    else if (!af_delivery_park(receiver, dispatch, &cause))
        overflow(receiver, &cause);
    /* At once, while its bytes are in the cache; a large one only when the frame that it came in has been freed. */
    else if (receiver->parked_count == 1 && receiver->subscribed && front->broker.frame.size < JG_HIGH_WATER)
        (void)af_deliveries_offer(receiver, dispatch);
    else
        af_delivery_ask_ahead(receiver, dispatch);
}

void af_receiver_dispatch(struct front *front, const struct ow_message_dispatch *dispatch,
                          const struct jg_cause *oversized) {
    struct receiver *receiver = find(front, &dispatch->consumer);
    if (!receiver || receiver->link.ending) return;
    const struct ow_message *message = &dispatch->message;
    af_link_wake(&receiver->link);
    receiver->empty = !message->type && (receiver->pulling || receiver->info.browser);
    receiver->pulling = false;
    if (!message->type || receiver->overflowed) return;
    receiver->grouped |= message->group_id.at != NULL;
    if (!oversized) {
        take_message(receiver, dispatch);
    } else if (oversized->fault != JG_FAULT_TOO_LARGE) {
        overflow(receiver, oversized);
    } else if (af_broker_buries(receiver, message)) {
        jg_log(JG_WARNING, front->connection->name, "dead-lettered a message from %.*s: %s",
               JG_SHOW(message->destination.name), oversized->text);
        af_acknowledge(front, dispatch, NULL, jg_span_text(oversized->text));
    } else {
        af_link_fail(&receiver->link, oversized);
    }
}

void af_receiver_control(struct front *front, const struct ow_consumer_control *control) {
    struct receiver *receiver = find(front, &control->consumer);
    if (!receiver || !control->close || receiver->link.ending) return;
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the broker closed the consumer, as it does with one that is too slow");
    af_link_fail(&receiver->link, &cause);
}

static void drop_deliveries(struct receiver *receiver) {
    jg_table_remove(&receiver->link.front->consumers, &receiver->entry);
    af_forget(receiver->link.front, &receiver->pull);
    receiver->subscribed = receiver->pulling = receiver->overflowed = false;
    JG_EACH (delivery, &receiver->deliveries, struct delivery, member) af_delivery_free(delivery);
}

/* Removing the consumer is the only way to give messages back. The broker then counts one failed delivery for each
 * message up to the one that is named, in dispatch order. */
static struct ow_command removal(struct receiver *receiver) {
    int64_t last_failed = OW_DELIVERED_NONE;
    JG_EACH (delivery, &receiver->deliveries, struct delivery, member) {
        if (delivery->failures || (delivery->state == OFFERED && receiver->link.ending == BROKEN))
            last_failed = delivery->broker_sequence;
    }
    drop_deliveries(receiver);
    return (struct ow_command){.type = OW_REMOVE_INFO, .remove_info = {receiver->info.consumer, last_failed}};
}

static void subscribe_again(struct receiver *receiver) {
    struct ow_command command = removal(receiver);
    af_tell(receiver->link.front, &command);
    subscribe(receiver);
}

/* A new consumer would lose an exclusive one's turn or its groups. */
static bool could_return_parked(const struct receiver *receiver) {
    return receiver->parked_count && receiver->parked_count == receiver->held && !receiver->enlisted &&
           pn_link_credit(receiver->link.amqp) <= 0 && receiver->info.destination.type == OW_QUEUE &&
           !receiver->info.browser && !receiver->info.exclusive && !receiver->grouped;
}

static bool broker_can_count_failures(struct receiver *receiver) {
    uint32_t most = 1;
    JG_EACH (delivery, &receiver->deliveries, struct delivery, member) {
        if (delivery->failures > most) return false;
        most = delivery->failures;
    }
    return true;
}

/* True while it waits for the time to do so. */
static bool return_parked(struct receiver *receiver) {
    struct jg_connection *connection = receiver->link.front->connection;
    if (!could_return_parked(receiver)) {
        receiver->return_at = 0;
        return false;
    }
    if (!receiver->return_at) receiver->return_at = connection->now + RETURN_MS;
    if (connection->now < receiver->return_at) {
        jg_connection_due(connection, receiver->return_at);
        return true;
    }
    receiver->return_at = 0;
    if (broker_can_count_failures(receiver)) subscribe_again(receiver);
    return false;
}

/* Likewise. */
static bool refetch(struct receiver *receiver) {
    struct jg_connection *connection = receiver->link.front->connection;
    if (!receiver->overflowed || !jg_list_empty(&receiver->deliveries)) return false;
    bool waits = connection->now < receiver->retry_at;
    if (waits)
        jg_connection_due(connection, receiver->retry_at);
    else
        subscribe_again(receiver);
    return waits;
}

static bool advance(struct link *link) {
    struct receiver *receiver = receiver_of(link);
    if (!link->address.kind && pn_link_credit(link->amqp) > 0) {
        struct jg_cause cause;
        jg_cause_set(&cause, JG_FAULT_DESTINATION,
                     "a receiver needs a source address, also to resume a durable subscription");
        af_link_fail(link, &cause);
    }
    if (!receiver->subscribed) return false;
    bool held_up = af_deliveries_offer(receiver, NULL);
    if (link->ending) return false;
    af_flow_update(receiver);
    bool waits_to_refetch = refetch(receiver);
    return return_parked(receiver) || waits_to_refetch || held_up || receiver->starved;
}

static bool wind_down(struct link *link) {
    struct receiver *receiver = receiver_of(link);
    struct front *front = link->front;
    struct ow_command command;
    if (receiver->subscribed) {
        af_flow_update(receiver);
        /* Only this consumer can acknowledge them, and the client may be waiting to commit. */
        if (receiver->enlisted) af_link_answer_detach(link);
        if (receiver->enlisted || receiver->burying) return false;
        command = removal(receiver);
    } else if (receiver->unsubscribes && link->ending == CLOSED) {
        receiver->unsubscribes = false;
        command =
            (struct ow_command){.type = OW_REMOVE_SUBSCRIPTION_INFO,
                                .remove_subscription_info = {af_id(front, OW_CONNECTION_ID, 0),
                                                             receiver->info.subscription, receiver->info.client_id}};
    } else {
        return true;
    }
    af_ask(front, &command, &link->request, af_link_step_answered);
    return false;
}

static void unhook(struct link *link) {
    JG_EACH (delivery, &receiver_of(link)->deliveries, struct delivery, member) delivery->amqp = NULL;
}

static void describe(struct link *link, json_t *connection) {
    json_array_append_new(json_object_get(connection, "consumers"),
                          json_pack("{sosI}", "destination", af_describe_destination(link->address), "unacknowledged",
                                    (json_int_t)receiver_of(link)->held));
}

static void deinit(struct link *link) {
    struct receiver *receiver = receiver_of(link);
    drop_deliveries(receiver);
    jg_feed_deinit(&receiver->feed);
    jg_arena_deinit(&receiver->arena);
}

const struct link_ops af_receiver_ops = {
    sizeof(struct receiver), init, start, af_outcome_receive, advance, wind_down, unhook, describe, deinit};
