/* The relay's lanes as OpenWire producers. Every send asks for a response, which is its outcome. */
#include <stdlib.h>

#include "internal.h"

enum {
    IDLE_MS = 30000, /* for which a destination that anonymous senders use stays registered */
    MAX_IDLE = 256,
    TRANSACTION_ROOM = 128, /* what a transaction id adds to a frame */
};

/* A send between its command and the response. */
struct flight {
    struct request request;
    struct jg_send *send;
};

static struct producer *producer_of(struct jg_lane *lane) { return JG_CONTAINER(lane, struct producer, lane); }

static bool encode(struct jg_lane *lane, struct jg_message *message, struct jg_buffer *out, struct jg_cause *cause) {
    struct front *front = producer_of(lane)->front;
    struct ow_command command;
    if (!af_envelope_seal(front, message, &command.message, cause)) return false;
    command.type = command.message.type;
    command.id = 0;
    command.response_required = true;
    ow_encode(out, front->broker.version, &command);
    return true;
}

static void stored(struct request *request, const struct jg_cause *cause) {
    struct flight *flight = JG_CONTAINER(request, struct flight, request);
    jg_send_settle(flight->send, cause);
    free(flight);
}

/* The broker silently drops a number that it has seen from a producer, so numbers are given in the order of sending. */
static void number(struct producer *producer, struct ow_message *message) {
    if (producer->sequence == INT32_MAX) { /* older clients cannot audit larger ones */
        producer->id_serial = ++producer->front->last_serial;
        producer->sequence = 0;
    }
    message->producer = af_id(producer->front, OW_PRODUCER_ID, producer->serial);
    message->id.producer.value = producer->id_serial;
    message->id.producer_sequence = ++producer->sequence;
}

static bool transmit(struct jg_send *send, struct jg_buffer *bytes) {
    struct producer *producer = producer_of(send->lane);
    struct front *front = producer->front;
    struct ow_command command;
    struct jg_cause cause;
    if (!ow_decode(jg_span_after(jg_buffer_span(bytes), 4), front->broker.version, &command, &cause)) return false;
    struct flight *flight = malloc(sizeof *flight);
    if (!flight) return false;
    *flight = (struct flight){.send = send};
    number(producer, &command.message);
    if (send->commit)
        command.message.transaction =
            af_id(front, OW_LOCAL_TRANSACTION_ID, JG_CONTAINER(send->commit, struct transaction, commit)->serial);
    /* The client's bytes have been translated: a large message need not be in memory three times. */
    if (bytes->size > JG_HIGH_WATER) jg_buffer_deinit(&front->engine.received);
    af_ask_patiently(front, &command, &flight->request, stored, &front->flights);
    return true;
}

static bool ready(struct jg_lane *lane) { return producer_of(lane)->front->broker.out->size < JG_HIGH_WATER; }

static void registered(struct request *request, const struct jg_cause *cause) {
    struct producer *producer = JG_CONTAINER(request, struct producer, request);
    size_t max_frame = producer->front->broker.peer_max_frame;
    if (cause)
        jg_lane_fail(&producer->lane, cause);
    else
        jg_lane_opened(&producer->lane, max_frame > TRANSACTION_ROOM ? max_frame - TRANSACTION_ROOM : 1);
    for (struct sender *sender; (sender = JG_POP(&producer->attaching, struct sender, attaching));) {
        if (cause)
            af_link_fail(&sender->link, cause);
        else
            af_sender_authorise(sender);
    }
}

static void open_lane(struct jg_lane *lane) {
    struct producer *producer = producer_of(lane);
    struct front *front = producer->front;
    producer->serial = producer->id_serial = ++front->last_serial;
    struct ow_command command = {.type = OW_PRODUCER_INFO,
                                 .producer_info = {af_id(front, OW_PRODUCER_ID, producer->serial), producer->wire, 0}};
    af_ask(front, &command, &producer->request, registered);
}

const struct jg_relay_ops af_relay_ops = {
    encode, open_lane, ready, transmit, af_transaction_prepared, af_transaction_published};

static void free_producer(struct producer *producer) {
    struct front *front = producer->front;
    af_forget(front, &producer->request);
    jg_table_remove(&front->producers, &producer->entry);
    jg_list_remove(&producer->node);
    front->idle_producer_count--;
    jg_lane_deinit(&producer->lane);
    jg_arena_deinit(&producer->arena);
    jg_span_free(producer->entry.key);
    free(producer);
}

static struct producer *new_producer(struct front *front, struct jg_destination destination, struct jg_span key) {
    struct producer *producer = calloc(1, sizeof *producer);
    if (!producer || !jg_lane_init(&producer->lane, &front->relay, destination)) {
        free(producer);
        return NULL;
    }
    producer->front = front;
    jg_list_init(&producer->attaching);
    front->idle_producer_count++;
    struct jg_span own_key = JG_ABSENT;
    if (jg_destination_to_openwire(producer->lane.target, &producer->arena, &producer->wire))
        own_key = jg_span_copy(key);
    if (!own_key.at) {
        free_producer(producer);
        return NULL;
    }
    jg_table_add(&front->producers, &producer->entry, own_key);
    return producer;
}

struct producer *af_producer_for(struct front *front, struct jg_destination destination, struct jg_cause *cause) {
    if (destination.name.size > JG_MAX_NAME) {
        jg_cause_set(cause, JG_FAULT_DESTINATION, "the destination's name is longer than %d bytes", JG_MAX_NAME);
        return NULL;
    }
    uint8_t storage[1 + JG_MAX_NAME];
    storage[0] = (uint8_t)destination.kind;
    memcpy(storage + 1, destination.name.at, destination.name.size);
    struct jg_span key = jg_span_of(storage, 1 + destination.name.size);
    struct producer *producer = JG_FIND(&front->producers, key, struct producer, entry);
    if (!producer && front->producers.count >= af_limits(front)->links + MAX_IDLE) {
        jg_cause_set(cause, JG_FAULT_LIMIT, "a connection may send to %zu destinations at a time",
                     af_limits(front)->links);
        return NULL;
    }
    if (!producer) producer = new_producer(front, destination, key);
    if (!producer) {
        (void)jg_no_memory(cause);
    } else if (!producer->users) {
        producer->idle_until = front->connection->now + IDLE_MS;
        jg_list_append(&front->idle_producers, &producer->node);
    }
    return producer;
}

void af_producer_hold(struct producer *producer) {
    if (producer->users++) return;
    producer->front->idle_producer_count--;
    jg_list_append(&producer->front->used_producers, &producer->node);
}

void af_producer_let_go(struct producer *producer) {
    if (--producer->users) return;
    producer->front->idle_producer_count++;
    producer->idle_until = 0;
    jg_list_append(producer->front->idle_producers.next, &producer->node);
}

void af_producers_sweep(struct front *front) {
    if (front->leaving) return;
    JG_EACH (producer, &front->idle_producers, struct producer, node) {
        if (front->connection->now < producer->idle_until && front->idle_producer_count <= MAX_IDLE) {
            jg_connection_due(front->connection, producer->idle_until);
            return;
        }
        if (producer->lane.sends || producer->lane.state == JG_LANE_OPENING) continue;
        if (producer->lane.state == JG_LANE_OPEN)
            af_tell(front, &(struct ow_command){
                               .type = OW_REMOVE_INFO,
                               .remove_info = {af_id(front, OW_PRODUCER_ID, producer->serial), OW_DELIVERED_NONE}});
        free_producer(producer);
    }
}

void af_producers_fail(struct front *front, const struct jg_cause *cause) {
    JG_EACH (flight, &front->flights, struct flight, request.node) {
        af_forget(front, &flight->request);
        free(flight);
    }
    JG_EACH (producer, &front->used_producers, struct producer, node) jg_lane_fail(&producer->lane, cause);
    JG_EACH (producer, &front->idle_producers, struct producer, node) jg_lane_fail(&producer->lane, cause);
}

void af_producers_free(struct front *front) {
    JG_EACH (producer, &front->idle_producers, struct producer, node) free_producer(producer);
    jg_table_deinit(&front->producers);
}
