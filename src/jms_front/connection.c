/* A JMS connection's life: what the network layer calls, back-pressure, and closing in good order. */
#include <stdio.h>
#include <sys/random.h>

#include "internal.h"

enum {
    FRAME_SLACK = 64 * 1024, /* for a message's own fields, beyond the limit on its size */
    GOODBYE_MS = 5000,       /* for a client to close once we have */
};

static void *share(const struct jg_route *route) {
    (void)route;
    struct shared *shared = calloc(1, sizeof *shared);
    if (shared) directory_init(&shared->directory);
    return shared;
}

static void unshare_route(void *shared) {
    if (shared) directory_deinit(&((struct shared *)shared)->directory);
    free(shared);
}

static void *front_open(struct jg_connection *connection) {
    struct front *front = calloc(1, sizeof *front);
    uint64_t unique = 0;
    if (!front || getentropy(&unique, sizeof unique) != 0) {
        free(front);
        return NULL;
    }
    front->connection = connection;
    front->shared = connection->station->route->shared;
    front->phase_ends = connection->now + front_limits(front)->login_ms;
    struct jg_list *lists[] = {&front->session_list,   &front->outlet_list,     &front->transaction_list,
                               &front->temporary_list, &front->idle_outlets[0], &front->idle_outlets[1],
                               &front->stirred,        &front->timed,           &front->watchers,
                               &front->spare_tickets,  &front->spare_deliveries};
    for (size_t i = 0; i < JG_COUNT(lists); i++) jg_list_init(lists[i]);
    jg_relay_init(&front->relay, connection, &outlet_ops, JG_TO_AMQP);
    addressing_init(front);

    /* Dispatches have ids that no other connection has, so a failover client neither takes a redelivery for a duplicate
     * nor acknowledges a new message with an old id. */
    (void)snprintf(front->producer_name, sizeof front->producer_name, "ID:jmsgate-%016llx:1",
                   (unsigned long long)unique);
    front->dispatches = (uint64_t)connection->wall << 20;

    front->peer = (struct ow_peer){.out = &connection->pipes[JG_CLIENT].out,
                                   .quota = &connection->quota,
                                   .who = connection->name,
                                   .max_frame = JG_MAX_LOGIN_FRAME};
    ow_peer_start(&front->peer, front_max_frame(front), connection->now);
    return front;
}

size_t front_max_frame(const struct front *front) { return front_limits(front)->message_size + FRAME_SLACK; }

/* A failover client reconnects without a word, whereas an exception makes frameworks start all over. */
static void tell_end(struct front *front, const struct jg_cause *cause) {
    if (!front->identity.fault_tolerant) answer(front, (struct reply){0}, cause);
}

static void end_now(struct front *front, const struct jg_cause *cause) {
    if (front->phase == ENDING) return;
    tell_end(front, cause);
    front->phase = ENDING;
    front->phase_ends = 0;
    front->connection->reason = *cause;
}

static void remove_members(struct front *front, int64_t last_delivered) {
    transactions_roll_back(front);
    JG_EACH (session, &front->session_list, struct session, node) session_remove(front, session, last_delivered);
}

void front_leave(struct front *front, int64_t last_delivered) {
    remove_members(front, last_delivered);
    front->phase = LEAVING;
    front->phase_ends = JG_NEVER;
}

/* Undoes a login. Whatever still waits for the broker fails. */
static void forget_broker(struct front *front) {
    if (front->broker) jg_broker_lost(front->broker, "the client's connection ended first");
    jg_relay_flush(&front->relay);
    remove_members(front, OW_DELIVERED_UNKNOWN);
    temporaries_remove(front, false);
    outlets_free(front);
    jg_broker_free(front->broker);
    front->broker = NULL;
    identity_deinit(&front->identity);
}

static void client_gone(struct front *front, enum jg_fault fault, const char *why) {
    if (front->client_gone) return;
    front->client_gone = true;
    front->connection->pipes[JG_CLIENT].closing = true;
    if (!front->connection->reason.text[0]) jg_cause_set(&front->connection->reason, fault, "%s", why);
}

void front_drop_client(struct front *front, const struct jg_cause *cause) {
    if (cause->fault && front->peer.negotiated) answer(front, (struct reply){0}, cause);
    client_gone(front, cause->fault, cause->text);
    front->deaf = true;
}

void front_end(struct front *front, const struct jg_cause *cause) {
    if ((front->phase != ACTIVE && front->phase != LEAVING) || jg_relay_idle(&front->relay)) {
        end_now(front, cause);
        return;
    }
    /* What is in flight will be sent again, so the broker's side stays to learn what became of it. */
    tell_end(front, cause);
    client_gone(front, cause->fault, cause->text);
    front->deaf = true;
    front->connection->host->wake(front->connection);
}

/* The broker's side lingers for as long as outcomes keep coming, so that a resend is recognised. */
static void advance_leaving(struct front *front) {
    struct jg_connection *connection = front->connection;
    if (jg_relay_idle(&front->relay)) {
        temporaries_remove(front, front->phase_reply.wanted);
        jg_link_close(front->identity.client_id_lock);
        front->identity.client_id_lock = NULL;
        jg_broker_close(front->broker);
        front->phase = CLOSING;
        front->phase_ends = JG_NEVER;
    } else if (front->client_gone && (front->phase_ends == JG_NEVER || front->outcomes_seen != front->relay.outcomes)) {
        front->outcomes_seen = front->relay.outcomes;
        front->phase_ends = connection->now + front_limits(front)->linger_ms;
    } else if (connection->now >= front->phase_ends) {
        struct jg_cause cause;
        jg_cause_set(&cause, JG_FAULT_UNAVAILABLE,
                     "the client has gone, and the broker gave no outcome for %zu of its sends", front->relay.backlog);
        end_now(front, &cause);
    }
}

void front_broker_closed(struct front *front, const struct jg_cause *cause) {
    if (front->phase == LOGGING_IN && cause) {
        login_failed(front, cause);
    } else if (front->phase == CLOSING) {
        front->phase = CLOSED;
    } else if (cause) {
        end_now(front, cause);
    }
}

/* A pooled client may log in again on the same socket. */
static void start_over(struct front *front) {
    answer(front, front->phase_reply, NULL);
    forget_broker(front);
    front->connection->pipes[JG_BROKER].closing = true;
    front->phase = AWAITING_LOGIN;
    front->phase_ends = front->connection->now + front_limits(front)->login_ms;
    front->phase_reply = (struct reply){0};
}

/* Closing only our direction makes a failover client move on, while what it has sent without waiting still arrives. */
static void advance_drain(struct front *front) {
    struct jg_pipe *client = &front->connection->pipes[JG_CLIENT];
    /* The login of a client that has just failed over is finished first, for the sends that wait behind it. */
    if (front->phase < ACTIVE && !front->identity.reconnected) {
        front->deaf = true;
        client_gone(front, JG_FAULT_NONE, "the gateway is stopping");
    } else if (front->phase == ACTIVE && !front->unanswered && !client->shut) {
        client->shut = front->peer.mute = true;
        front->phase_ends = front->connection->now + GOODBYE_MS;
        jg_cause_set(&front->connection->reason, JG_FAULT_NONE, "the gateway is stopping");
    } else if (front->phase == ACTIVE && client->paused && client->shut) {
        front->phase_ends = front->connection->now + GOODBYE_MS;
    } else if (front->phase == ACTIVE && front->connection->now >= front->phase_ends) {
        client_gone(front, JG_FAULT_NONE, "the gateway is stopping");
        front->phase_ends = JG_NEVER; /* a request to the broker may still hold it in this phase */
    }
}

static void advance(struct front *front) {
    if (front->phase == CLOSED) start_over(front);
    read_commands(front);
    if (front->draining) advance_drain(front);
    if (front->client_gone && front->phase == ACTIVE && !front->holds) front_leave(front, OW_DELIVERED_UNKNOWN);
    if (front->phase < ACTIVE) login_advance(front);
    do {
        consumers_advance(front);
        jg_relay_flush(&front->relay);
    } while (!jg_list_empty(&front->stirred));
    outlets_trim(front);
    if (front->phase == LEAVING) advance_leaving(front);
}

static void set_pauses(struct front *front) {
    struct jg_pipe *client = &front->connection->pipes[JG_CLIENT], *broker = &front->connection->pipes[JG_BROKER];
    bool congested = jg_relay_congested(&front->relay);
    /* Acknowledgements are stuck behind the sends that we do not read, and may be what the broker waits for. */
    front->relay.impatient = congested && front->deliveries.count;
    client->paused = congested || client->out.size > 8 * (size_t)JG_HIGH_WATER ||
                     (!front_takes_commands(front) && front->peer.pending.size);
    broker->paused = !front->client_gone && client->out.size > (broker->paused ? JG_LOW_WATER : JG_HIGH_WATER);
}

static void front_flush(void *context) {
    struct front *front = context;
    struct jg_connection *connection = front->connection;
    consumers_check_timers(front);
    do advance(front);
    while ((front->broker && jg_broker_run(front->broker)) || front->phase == CLOSED);
    advisories_send(front, false);
    set_pauses(front);

    struct jg_pipe *client = &connection->pipes[JG_CLIENT];
    if (!front->client_gone && !client->shut &&
        !ow_peer_tick(&front->peer, connection->now, client->paused, &connection->deadline)) {
        client_gone(front, JG_FAULT_PROTOCOL, "the client has been silent for too long");
        front->deaf = true;
        connection->host->wake(connection);
    }
    if (front->phase == ENDING && (connection->now >= front->phase_ends || front->client_gone)) {
        forget_broker(front);
        connection->finished = true;
    }
    jg_connection_due(connection, front->phase_ends);
}

static void front_connected(void *context) { login_connected(context); }

static void front_receive(void *context, enum jg_side side, struct jg_span bytes) {
    struct front *front = context;
    struct jg_cause cause;
    if (side == JG_BROKER) {
        if (front->broker) jg_broker_receive(front->broker, bytes);
        return;
    }
    if (front->deaf || front->phase == ENDING) return;
    ow_peer_feed(&front->peer, bytes, front->connection->now);
    read_commands(front);
    if (!ow_peer_keep(&front->peer, &cause)) front_drop_client(front, &cause);
}

static void front_lost(void *context, enum jg_side side, const char *why) {
    struct front *front = context;
    struct jg_cause cause;
    if (side == JG_CLIENT) {
        jg_cause_set(&cause, JG_FAULT_NONE, "the client's connection ended: %s", why);
        client_gone(front, JG_FAULT_NONE, cause.text);
    } else if (front->broker) {
        jg_broker_lost(front->broker, why);
    } else if (front->phase == DIALLING) {
        jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the broker cannot be reached: %s", why);
        login_failed(front, &cause);
    }
}

static void front_stop(void *context, enum jg_stop why) {
    struct front *front = context;
    if (why == JG_STOP_DRAIN) {
        front->draining = true;
        return;
    }
    front->deaf = true;
    client_gone(front, JG_FAULT_NONE, "the client has come back on another connection");
}

static void front_describe(void *context, json_t *object) {
    struct front *front = context;
    json_t *producers = json_array(), *consumers = json_array();
    JG_EACH (session, &front->session_list, struct session, node) {
        producers_describe(session, producers);
        consumers_describe(session, consumers);
    }
    json_object_set_new(object, "user",
                        json_string(front->identity.user.at ? (const char *)front->identity.user.at : ""));
    json_object_set_new(object, "client_id",
                        json_string(front->identity.client_id.at ? (const char *)front->identity.client_id.at : ""));
    json_object_set_new(object, "backlog", json_integer((json_int_t)front->relay.backlog));
    json_object_set_new(object, "producers", producers);
    json_object_set_new(object, "consumers", consumers);
}

static void front_free(void *context) {
    struct front *front = context;
    front->client_gone = true;
    front->phase = ENDING;
    forget_broker(front);
    login_stop_waiting(front);
    tickets_free(front);
    deliveries_free(front);
    struct jg_table *tables[] = {&front->sessions,     &front->producers,   &front->consumers,  &front->outlets,
                                 &front->transactions, &front->temporaries, &front->deliveries, &front->subscriptions};
    for (size_t i = 0; i < JG_COUNT(tables); i++) jg_table_deinit(tables[i]);
    jg_buffer_deinit(&front->last_temporary.name);
    jg_buffer_deinit(&front->last_temporary.alias);
    jg_arena_deinit(&front->arena);
    ow_peer_deinit(&front->peer);
    free(front->condemned);
    free(front);
}

const struct jg_front_ops jg_jms_front = {
    .share = share,
    .unshare = unshare_route,
    .open = front_open,
    .connected = front_connected,
    .receive = front_receive,
    .lost = front_lost,
    .flush = front_flush,
    .stop = front_stop,
    .describe = front_describe,
    .free = front_free,
};
