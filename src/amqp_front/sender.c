/* A link on which the client sends. A transfer's outcome is the broker's answer, and only outcomes renew credit. */
#include <stdlib.h>

#include "internal.h"

/* More credit would push the deliveries under way out of the cache. */
enum { CREDIT = 256, LEAST_TOP_UP = CREDIT / 4, MAX_LEGS = JG_MAX_NAME / 2 };

/* A transfer, which has an outcome once each of its destinations has. */
struct send {
    struct sender *sender;
    struct jg_list node;
    pn_delivery_t *transfer; /* NULL once the client's side of the link is over */
    const struct jg_cause *failure;
    size_t remaining, size;
    struct leg {
        struct jg_send relayed;
        struct send *whole;
    } legs[];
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

/* Rules and the duplicate window take each destination of a composite by itself. One that is named twice counts once,
 * as in ActiveMQ. Returns how many there are, or 0. */
static size_t find_legs(struct front *front, struct jg_destination address, struct producer *legs[MAX_LEGS],
                        struct jg_cause *cause) {
    size_t count = 0;
    for (struct jg_destination leg, destination; address.kind && count < MAX_LEGS && jg_next_leg(&address, &leg);) {
        if (!af_address_resolve(front, leg, &destination, cause)) return 0;
        legs[count] = af_producer_for(front, destination, cause);
        if (!legs[count]) return 0;
        size_t first = 0;
        while (legs[first] != legs[count]) first++;
        count += first == count;
    }
    if (!count)
        jg_cause_set(cause, JG_FAULT_DESTINATION,
                     "a message on a link without a target needs a usable address in `to`");
    return count;
}

static bool hold_legs(struct sender *sender, struct jg_cause *cause) {
    struct producer *legs[MAX_LEGS];
    size_t count = find_legs(sender->link.front, sender->link.address, legs, cause);
    if (!count) return false;
    sender->legs = calloc(count, sizeof(struct producer *));
    if (!sender->legs) return jg_no_memory(cause);
    for (size_t i = 0; i < count; i++) af_producer_hold(sender->legs[i] = legs[i]);
    sender->leg_count = count;
    return true;
}

void af_sender_authorise(struct sender *sender) {
    for (; sender->authorised_legs < sender->leg_count; sender->authorised_legs++) {
        struct producer *producer = sender->legs[sender->authorised_legs];
        if (producer->lane.state == JG_LANE_OPEN) continue;
        jg_list_append(&producer->attaching, &sender->attaching);
        jg_lane_open(&producer->lane);
        return;
    }
    af_link_attach(&sender->link);
}

static bool start(struct link *link, struct jg_cause *cause) {
    struct sender *sender = sender_of(link);
    struct jg_span options;
    pn_link_set_max_message_size(link->amqp, max_message_size(link->front));
    if (pn_terminus_get_type(pn_link_remote_target(link->amqp)) == PN_COORDINATOR) start_coordinator(sender);
    if (!af_address_read(link, &options, cause)) return false;
    if (options.size)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED, "a target address takes no options: '%.*s'", JG_SHOW(options));
    if (link->address.kind && !hold_legs(sender, cause)) return false;
    /* A link that creates a node is mostly there just to keep it alive, so its producer waits for a first send. */
    if (link->owns_node)
        af_link_attach(link);
    else
        af_sender_authorise(sender);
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

static void count_down(struct send *send, const struct jg_cause *cause) {
    struct sender *sender = send->sender;
    if (--send->remaining) {
        if (cause && !send->failure) send->failure = jg_cause_copy(cause);
        return;
    }
    jg_list_remove(&send->node);
    sender->outstanding--;
    jg_quota_give(&sender->link.front->connection->quota, send->size);
    if (send->transfer) af_sender_settle(sender, send->transfer, send->failure ? send->failure : cause);
    if (send->failure) jg_cause_free(send->failure);
    free(send);
    af_link_wake(&sender->link);
}

static void leg_done(struct jg_send *relayed, const struct jg_cause *cause) {
    count_down(JG_CONTAINER(relayed, struct leg, relayed)->whole, cause);
}

/* A transfer's message on its way into the relay. */
struct intake {
    struct sender *sender;
    struct jg_span bytes;
    struct producer **legs;
    size_t leg_count;
};

/* Into the station's message. */
static bool read_message(const struct intake *intake, struct jg_cause *cause) {
    struct link *link = &intake->sender->link;
    struct jg_translation how = af_translation(link->front);
    return jg_message_read_amqp(&link->front->connection->station->message, intake->bytes, link->address, &how, cause);
}

/* Rules change a message, so it is read anew for each leg after the first. NULL for a failure, which is counted. */
static struct jg_lane *prepare_leg(const struct intake *intake, size_t index, struct jg_cause *cause) {
    struct jg_lane *lane = &intake->legs[index]->lane;
    if ((!index || read_message(intake, cause)) && (jg_lane_refresh(lane) || jg_no_memory(cause))) return lane;
    jg_relay_count_refusal(lane->relay, lane->destination.name, cause);
    return NULL;
}

static bool send_now(const struct intake *intake, pn_delivery_t *transfer, struct jg_cause *cause) {
    struct sender *sender = intake->sender;
    struct jg_connection *connection = sender->link.front->connection;
    size_t size = sizeof(struct send) + intake->leg_count * sizeof(struct leg);
    struct send *send = malloc(size);
    if (!send || !jg_quota_take(&connection->quota, size)) {
        free(send);
        (void)jg_no_memory(cause);
        jg_relay_count_refusal(&sender->link.front->relay, sender->link.address.name, cause);
        return false;
    }
    *send = (struct send){.sender = sender, .transfer = transfer, .remaining = 1, .size = size};
    jg_list_append(&sender->sends, &send->node);
    sender->outstanding++;
    bool sent = true;
    for (size_t i = 0; i < intake->leg_count; i++) {
        struct leg *leg = &send->legs[i];
        leg->relayed.lane = prepare_leg(intake, i, cause);
        sent = leg->relayed.lane;
        if (!sent) break;
        leg->whole = send;
        leg->relayed.done = leg_done;
        leg->relayed.producer = NULL;
        leg->relayed.patient = pn_delivery_settled(transfer);
        send->remaining++;
        jg_relay_send(&leg->relayed, &connection->station->message);
    }
    count_down(send, sent ? NULL : cause);
    return true;
}

static bool enlist(const struct intake *intake, struct transaction *transaction, struct jg_cause *cause) {
    struct jg_message *message = &transaction->front->connection->station->message;
    for (size_t i = 0; i < intake->leg_count; i++) {
        struct jg_lane *lane = prepare_leg(intake, i, cause);
        if (!lane || !jg_commit_add(&transaction->commit, lane, message, cause)) return false;
    }
    return true;
}

static void take_message(struct sender *sender, pn_delivery_t *transfer, bool whole, struct jg_cause *cause) {
    struct front *front = sender->link.front;
    struct jg_span transaction_id;
    (void)jg_delivery_outcome(transfer, &transaction_id);
    struct transaction *transaction = transaction_id.at ? af_transaction_find(front, transaction_id, cause) : NULL;
    struct producer *addressed[MAX_LEGS];
    struct intake intake = {sender, jg_buffer_span(&front->engine.received), sender->legs, sender->leg_count};
    bool taken = whole && (transaction || !transaction_id.at) && read_message(&intake, cause);
    if (taken && !intake.leg_count) {
        intake.legs = addressed;
        intake.leg_count = find_legs(front, front->connection->station->message.destination, addressed, cause);
        taken = intake.leg_count;
    }
    if (!taken) jg_relay_count_refusal(&front->relay, sender->link.address.name, cause);

    /* The engine's bytes are freed as soon as a large message goes out, and further legs need them. */
    struct jg_buffer kept = intake.leg_count > 1 ? jg_buffer_move(&front->engine.received) : (struct jg_buffer){0};
    taken = taken && (transaction ? enlist(&intake, transaction, cause) : send_now(&intake, transfer, cause));
    jg_buffer_deinit(&kept);
    if (!taken) {
        if (transaction) jg_commit_spoil(&transaction->commit, cause);
        af_sender_settle(sender, transfer, cause);
    } else if (transaction) {
        jg_delivery_update_in(transfer, transaction_id, PN_ACCEPTED);
        pn_delivery_settle(transfer);
    }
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
    int credit = pn_link_credit(link->amqp); /* can be anything after a flow with a wrong delivery count */
    int top_up = CREDIT - (int)sender_of(link)->outstanding - (credit < 0 ? 0 : credit);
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
    for (size_t i = 0; i < sender->leg_count; i++) af_producer_let_go(sender->legs[i]);
    free(sender->legs);
}

const struct link_ops af_sender_ops = {
    sizeof(struct sender), init, start, take_transfer, advance, wind_down, unhook, describe, deinit};
