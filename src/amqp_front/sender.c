/* A link on which the client sends. A transfer's outcome is the broker's answer, and only outcomes renew credit. */
#include <stdlib.h>

#include "internal.h"

enum { CREDIT = 1000, LEAST_TOP_UP = CREDIT / 4 };

struct send {
    struct jg_send relayed;
    struct sender *sender;
    struct jg_list node;
    pn_delivery_t *transfer; /* NULL once the client's side of the link is over */
};

static struct sender *sender_of(struct link *link) { return JG_CONTAINER(link, struct sender, link); }

static void init(struct link *link) { jg_list_init(&sender_of(link)->sends); }

static size_t max_message_size(const struct front *front) {
    size_t own = af_limits(front)->message_size;
    return own < front->broker.peer_max_frame ? own : front->broker.peer_max_frame;
}

static void start_coordinator(struct sender *sender) {
    pn_data_t *capabilities = pn_terminus_capabilities(pn_link_target(sender->link.amqp));
    pn_data_clear(capabilities);
    pn_data_fill(capabilities, "@T[sss]", PN_SYMBOL, "amqp:local-transactions", "amqp:multi-txns-per-ssn",
                 "amqp:multi-ssns-per-txn");
    sender->coordinator = true;
}

static bool start(struct link *link, struct jg_cause *cause) {
    struct sender *sender = sender_of(link);
    struct jg_span options;
    struct jg_destination destination;
    pn_link_set_max_message_size(link->amqp, max_message_size(link->front));
    if (pn_terminus_get_type(pn_link_remote_target(link->amqp)) == PN_COORDINATOR) start_coordinator(sender);
    if (!af_address_read(link, &options, cause)) return false;
    if (options.size)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED, "a target address takes no options: '%.*s'", JG_SHOW(options));
    if (link->address.kind) {
        if (!af_address_resolve(link->front, link->address, &destination, cause)) return false;
        sender->producer = af_producer_for(link->front, destination, cause);
        if (!sender->producer) return false;
        af_producer_hold(sender->producer);
    }
    /* A link that creates a node is mostly there just to keep it alive, so its producer waits for a first send. */
    if (!sender->producer || link->owns_node || sender->producer->lane.state == JG_LANE_OPEN) {
        af_link_attach(link);
    } else {
        jg_list_append(&sender->producer->attaching, &sender->attaching);
        jg_lane_open(&sender->producer->lane);
    }
    return true;
}

void af_sender_settle(struct sender *sender, pn_delivery_t *transfer, const struct jg_cause *cause) {
    bool presettled = pn_delivery_settled(transfer);
    if (cause) jg_condition_write(pn_disposition_condition(pn_delivery_local(transfer)), cause);
    pn_delivery_update(transfer, cause ? PN_REJECTED : PN_ACCEPTED);
    pn_delivery_settle(transfer);
    /* A client that does not listen for outcomes hears of a refusal only through its link. */
    if (cause && presettled) af_link_fail(&sender->link, cause);
}

static void send_done(struct jg_send *relayed, const struct jg_cause *cause) {
    struct send *send = JG_CONTAINER(relayed, struct send, relayed);
    struct sender *sender = send->sender;
    jg_list_remove(&send->node);
    sender->outstanding--;
    jg_quota_give(&sender->link.front->connection->quota, sizeof *send);
    if (send->transfer) af_sender_settle(sender, send->transfer, cause);
    free(send);
    af_link_wake(&sender->link);
}

/* Reads the message into the station, and finds the producer for its destination. */
static struct producer *translate(struct sender *sender, struct jg_span bytes, struct jg_cause *cause) {
    struct front *front = sender->link.front;
    struct jg_message *message = &front->connection->station->message;
    struct jg_translation how = af_translation(front);
    struct jg_destination destination;

    if (!jg_message_read_amqp(message, bytes, sender->link.address, &how, cause)) return NULL;
    if (sender->producer) return sender->producer;
    if (!message->destination.kind) {
        jg_cause_set(cause, JG_FAULT_DESTINATION,
                     "a message on a link without a target needs a usable address in `to`");
        return NULL;
    }
    return af_address_resolve(front, message->destination, &destination, cause)
               ? af_producer_for(front, destination, cause)
               : NULL;
}

static bool send_now(struct sender *sender, struct producer *producer, pn_delivery_t *transfer,
                     struct jg_cause *cause) {
    struct jg_connection *connection = sender->link.front->connection;
    struct send *send = malloc(sizeof *send);
    if (!send || !jg_quota_take(&connection->quota, sizeof *send)) {
        free(send);
        return jg_no_memory(cause);
    }
    send->relayed.lane = &producer->lane;
    send->relayed.done = send_done;
    send->relayed.producer = NULL;
    send->relayed.patient = pn_delivery_settled(transfer);
    send->sender = sender;
    send->transfer = transfer;
    send->node = (struct jg_list){0};
    jg_list_append(&sender->sends, &send->node);
    sender->outstanding++;
    jg_relay_send(&send->relayed, &connection->station->message);
    return true;
}

static void take_message(struct sender *sender, pn_delivery_t *transfer, bool whole, struct jg_cause *cause) {
    struct front *front = sender->link.front;
    struct jg_span transaction_id;
    (void)jg_delivery_outcome(transfer, &transaction_id);
    struct transaction *transaction = transaction_id.at ? af_transaction_find(front, transaction_id, cause) : NULL;
    struct producer *producer = NULL;
    if (whole && (transaction || !transaction_id.at))
        producer = translate(sender, jg_buffer_span(&front->engine.received), cause);
    if (producer && !jg_lane_refresh(&producer->lane)) {
        producer = NULL;
        (void)jg_no_memory(cause);
    }
    if (producer && transaction) {
        if (jg_commit_add(&transaction->commit, &producer->lane, &front->connection->station->message, cause)) {
            jg_delivery_update_in(transfer, transaction_id, PN_ACCEPTED);
            pn_delivery_settle(transfer);
            return;
        }
    } else if (producer && send_now(sender, producer, transfer, cause)) {
        return;
    } else {
        jg_relay_count_refusal(&front->relay, sender->link.address.name, cause);
        if (transaction) jg_commit_spoil(&transaction->commit, cause);
    }
    af_sender_settle(sender, transfer, cause);
}

static void take_transfer(struct link *link, pn_delivery_t *transfer) {
    enum { MAX_CONTROL_SIZE = 4096 };
    struct sender *sender = sender_of(link);
    struct jg_engine *engine = &link->front->engine;
    struct jg_cause cause;
    if (pn_delivery_readable(transfer) && pn_link_credit(link->amqp) <= 0) {
        jg_cause_set(&cause, JG_FAULT_PROTOCOL, "the client sent a message without credit");
        af_link_fail(link, &cause);
        return;
    }
    size_t max_size = sender->coordinator ? MAX_CONTROL_SIZE : max_message_size(link->front);
    enum jg_arrival arrival = jg_engine_read(engine, transfer, &sender->inlet, max_size, &cause);
    af_link_wake(link);
    if (arrival == JG_ARRIVAL_NONE) return;
    if (!sender->coordinator)
        take_message(sender, transfer, arrival == JG_ARRIVAL_COMPLETE, &cause);
    else if (arrival == JG_ARRIVAL_COMPLETE)
        af_transaction_control(sender, transfer, jg_buffer_span(&engine->received));
    else
        af_sender_settle(sender, transfer, &cause);
}

static bool advance(struct link *link) {
    int top_up = CREDIT - pn_link_credit(link->amqp) - (int)sender_of(link)->outstanding;
    bool stopping = link->front->stopping_since && !sender_of(link)->coordinator;
    if (top_up >= LEAST_TOP_UP && !stopping) pn_link_flow(link->amqp, top_up);
    return false;
}

/* The detach is answered after the outcomes, unless the broker keeps the client waiting for too long. */
static bool wind_down(struct link *link) {
    struct sender *sender = sender_of(link);
    struct jg_connection *connection = link->front->connection;
    jg_list_remove(&sender->attaching);
    if (!sender->outstanding) return true;
    uint64_t due = link->ended_at + af_limits(link->front)->linger_ms;
    if (connection->now >= due)
        af_link_answer_detach(link);
    else
        jg_connection_due(connection, due);
    return false;
}

static void unhook(struct link *link) {
    struct sender *sender = sender_of(link);
    JG_EACH (send, &sender->sends, struct send, node) send->transfer = NULL;
    if (sender->coordinator) af_transactions_abandon(sender);
}

static void describe(struct link *link, json_t *connection) {
    if (sender_of(link)->coordinator) return;
    json_array_append_new(json_object_get(connection, "producers"),
                          json_pack("{so}", "destination", af_describe_destination(link->address)));
}

static void deinit(struct link *link) {
    struct sender *sender = sender_of(link);
    jg_list_remove(&sender->attaching);
    jg_inlet_deinit(&link->front->engine, &sender->inlet);
    if (sender->producer) af_producer_let_go(sender->producer);
}

const struct link_ops af_sender_ops = {
    sizeof(struct sender), init, start, take_transfer, advance, wind_down, unhook, describe, deinit};
