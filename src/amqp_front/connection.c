/* The connection's life: what the network layer calls, back-pressure, and the ways to close. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "internal.h"

enum {
    QUEUED_BYTES = 2 * JG_HIGH_WATER, /* of sends that wait, at which the client is paused */
    PARKED_BYTES = 4 * JG_HIGH_WATER, /* of deliveries that wait for a slow client, at which the broker is paused */
    UNREAD_BYTES = 4 * JG_HIGH_WATER, /* more than deliveries ever fill: the client asks and does not read */
    /* When the gateway stops, a client is moved on once it has been quiet for one of these times, or after the last. */
    QUIET_MS = 200,
    QUIET_WITH_WORK_MS = 2000,
    STOP_MS = 8000,
};

struct jg_translation af_translation(struct front *front) {
    const struct jg_route *route = front->connection->station->route;
    return (struct jg_translation){.addressing = &af_addressing,
                                   .max_size = route->limits.message_size,
                                   .now = front->connection->wall,
                                   .standard_utf8_values = !route->portable_strings,
                                   .user = front->user};
}

static void note_reason(struct front *front, const struct jg_cause *cause) {
    if (!front->connection->reason.fault) front->connection->reason = *cause;
}

static void finish(struct front *front) {
    pn_connection_t *amqp = front->engine.driver.connection;
    const struct jg_cause *reason = &front->connection->reason;
    front->phase = CLOSING;
    af_links_unhook(front);
    front->connection->finished = true;
    if (!(pn_connection_state(amqp) & PN_LOCAL_ACTIVE)) return;
    if (reason->fault) {
        jg_condition_write(pn_connection_condition(amqp), reason);
    } else if (!(pn_connection_state(amqp) & PN_REMOTE_CLOSED)) {
        struct jg_cause moved = *reason;
        moved.fault = JG_FAULT_UNAVAILABLE;
        jg_condition_write(pn_connection_condition(amqp), &moved);
    }
    pn_connection_close(amqp);
}

void af_abort(struct front *front, const struct jg_cause *cause) {
    if (front->connection->finished) return;
    if (front->phase < OPEN) {
        af_login_refuse(front, cause);
        return;
    }
    note_reason(front, cause);
    finish(front);
}

void af_close(struct front *front, enum ending ending, const struct jg_cause *cause) {
    if (front->phase == CLOSING) return;
    note_reason(front, cause);
    if (front->phase < OPEN) {
        finish(front);
        return;
    }
    front->phase = CLOSING;
    front->phase_due = front->connection->now + af_limits(front)->linger_ms;
    af_links_end(front, ending);
}

static void left(struct request *request, const struct jg_cause *cause) {
    (void)cause; /* the socket's end removes the connection as well */
    struct front *front = JG_CONTAINER(request, struct front, login);
    af_tell(front, &(struct ow_command){.type = OW_SHUTDOWN_INFO});
    finish(front);
}

/* The client's Close is answered last, so that by then its sends are stored and its client id is free. */
static void leave_when_idle(struct front *front) {
    if (front->leaving || front->link_count || !jg_relay_idle(&front->relay)) return;
    front->leaving = true;
    struct ow_command command = {.type = OW_REMOVE_INFO,
                                 .remove_info = {af_id(front, OW_CONNECTION_ID, 0), OW_DELIVERED_NONE}};
    af_ask(front, &command, &front->login, left);
}

static void handle(struct jg_engine *engine, pn_event_t *event) {
    struct front *front = JG_CONTAINER(engine, struct front, engine);
    if (front->phase == CLOSING) return;
    struct jg_cause cause;
    switch (pn_event_type(event)) {
    case PN_CONNECTION_REMOTE_OPEN: af_login_opened(front); break;
    case PN_CONNECTION_REMOTE_CLOSE:
        jg_condition_read(pn_connection_remote_condition(engine->driver.connection), "no error", &cause);
        jg_cause_set(&cause, JG_FAULT_NONE, "the client closed the connection: %s", cause.text);
        af_close(front, DETACHED, &cause);
        break;
    case PN_TRANSPORT_ERROR:
    case PN_TRANSPORT_TAIL_CLOSED: /* all that Proton says of some failures */
        if (!pn_condition_is_set(pn_transport_condition(engine->driver.transport)) && front->phase != OPEN) break;
        jg_condition_read(pn_transport_condition(engine->driver.transport), "no reason given", &cause);
        jg_cause_set(&cause, JG_FAULT_PROTOCOL, "the client broke the AMQP protocol: %s", cause.text);
        af_close(front, BROKEN, &cause);
        break;
    default: af_links_handle(front, event);
    }
}

static void front_free(void *self) {
    struct front *front = self;
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the connection ended before the broker answered");
    front->phase = CLOSING;
    af_links_unhook(front);
    af_producers_fail(front, &cause);
    af_transactions_free(front);
    JG_EACH (link, &front->links, struct link, member) af_link_free(link);
    af_producers_free(front);
    jg_engine_deinit(&front->engine);
    ow_peer_deinit(&front->broker);
    jg_table_deinit(&front->requests);
    jg_table_deinit(&front->consumers);
    jg_buffer_deinit(&front->early);
    af_login_forget_password(front);
    jg_span_free(front->user);
    free(front);
}

static void *front_open(struct jg_connection *connection) {
    /* The broker closes an older connection with the same id, so ids must be neither repeated nor guessed. */
    uint64_t random[2];
    struct front *front = getrandom(random, sizeof random, 0) == sizeof random ? calloc(1, sizeof *front) : NULL;
    if (!front) return NULL;
    front->connection = connection;
    front->id_size = (size_t)snprintf(front->id, sizeof front->id, "ID:jmsgate-%016" PRIx64 "%08" PRIx32, random[0],
                                      (uint32_t)random[1]);
    struct jg_list *lists[] = {&front->timed_requests, &front->patient_requests, &front->flights,
                               &front->links,          &front->woken_links,      &front->waiting_links,
                               &front->used_producers, &front->idle_producers,   &front->open_transactions};
    for (size_t i = 0; i < JG_COUNT(lists); i++) jg_list_init(lists[i]);
    jg_relay_init(&front->relay, connection, &af_relay_ops, JG_TO_JMS);

    front->phase_due = connection->now + af_limits(front)->login_ms;
    jg_connection_due(connection, front->phase_due);
    front->engine = (struct jg_engine){.handle = handle,
                                       .out = &connection->pipes[JG_CLIENT].out,
                                       .quota = &connection->quota,
                                       .who = connection->name,
                                       .serves = true};
    if (!jg_engine_init(&front->engine, connection->now)) {
        front_free(front);
        return NULL;
    }
    af_sasl_serve(front);
    return front;
}

static void front_connected(void *self) { af_broker_connected(self); }

static void front_receive(void *self, enum jg_side side, struct jg_span bytes) {
    struct front *front = self;
    if (side == JG_BROKER)
        af_broker_receive(front, bytes);
    else if (front->phase == OPEN && !front->early.size)
        jg_engine_receive(&front->engine, bytes, front->connection->now);
    else if (front->phase != CLOSING)
        af_login_receive(front, bytes);
}

static void front_lost(void *self, enum jg_side side, const char *why) {
    struct front *front = self;
    struct jg_cause cause;
    if (side == JG_CLIENT) {
        jg_cause_set(&cause, JG_FAULT_NONE, "the client went away: %s", why);
        af_close(front, BROKEN, &cause);
        af_links_unhook(front);
    } else if (front->leaving) {
        finish(front);
    } else {
        jg_cause_set(
            &cause, JG_FAULT_UNAVAILABLE, "%s: %s",
            front->broker.negotiated ? "the connection to the broker was lost" : "the broker cannot be reached", why);
        af_abort(front, &cause);
    }
}

/* No credit is renewed and nothing more is delivered while stopping, so a busy client falls quiet by itself. */
static void move_client_on(struct front *front) {
    bool has_work = front->held_bytes > front->parked_bytes || !jg_list_empty(&front->open_transactions);
    uint64_t heard_at = front->engine.read_at > front->stopping_since ? front->engine.read_at : front->stopping_since;
    uint64_t due = heard_at + (has_work ? QUIET_WITH_WORK_MS : QUIET_MS);
    if (due > front->stopping_since + STOP_MS) due = front->stopping_since + STOP_MS;
    if (front->connection->now < due) {
        jg_connection_due(front->connection, due);
        return;
    }
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_NONE, "the gateway is stopping");
    af_close(front, BROKEN, &cause);
}

static void keep_time(struct front *front) {
    struct jg_connection *connection = front->connection;
    struct jg_cause cause;
    bool deaf = connection->pipes[JG_CLIENT].paused || front->phase != OPEN;
    if (!jg_engine_tick(&front->engine, connection->now, deaf, &connection->deadline)) {
        jg_cause_set(&cause, JG_FAULT_LIMIT, "the client was silent past the idle time-out of %d ms", JG_AMQP_IDLE_MS);
        af_close(front, BROKEN, &cause);
    }
    if (front->phase == OPEN && front->stopping_since) move_client_on(front);
    if (front->phase == OPEN || connection->finished) return;
    if (connection->now < front->phase_due) {
        jg_connection_due(connection, front->phase_due);
    } else if (front->phase == CLOSING) {
        jg_cause_set(&cause, JG_FAULT_UNAVAILABLE,
                     "the broker did not finish the connection's work in time: %zu sends have no outcome",
                     front->relay.backlog);
        af_abort(front, &cause);
    } else {
        jg_cause_set(&cause, JG_FAULT_LIMIT, "the login did not finish within %" PRIu64 " ms",
                     af_limits(front)->login_ms);
        af_login_refuse(front, &cause);
        af_close(front, BROKEN, &cause);
    }
}

static void apply_back_pressure(struct front *front) {
    struct jg_pipe *client = &front->connection->pipes[JG_CLIENT], *broker = &front->connection->pipes[JG_BROKER];
    client->paused = front->phase == CHECKING || front->phase == JOINING ||
                     (front->phase == OPEN && (front->relay.queued_bytes > QUEUED_BYTES ||
                                               broker->out.size >= JG_HIGH_WATER || client->out.size > UNREAD_BYTES));
    broker->paused = front->phase == OPEN && client->out.size > JG_LOW_WATER && front->parked_bytes > PARKED_BYTES;
}

static void front_flush(void *self) {
    struct front *front = self;
    const struct jg_buffer *out = front->engine.out;
    if (front->early.size) af_login_receive(front, JG_ABSENT);
    if (!front->connection->finished) keep_time(front);
    /* Writing makes room in Proton, for which links may be waiting, and raises events that wake links. */
    for (bool again = true; again && !front->connection->finished;) {
        size_t written = out->size;
        jg_relay_flush(&front->relay);
        af_links_advance(front);
        jg_engine_pump(&front->engine);
        again = !jg_list_empty(&front->woken_links) ||
                (out->size != written && out->size < JG_HIGH_WATER && !jg_list_empty(&front->waiting_links));
    }
    if (!front->connection->finished) {
        af_producers_sweep(front);
        if (front->phase == CLOSING) leave_when_idle(front);
        af_broker_tick(front);
    }
    jg_engine_write(&front->engine);
    apply_back_pressure(front);
}

static void front_stop(void *self, enum jg_stop why) {
    struct front *front = self;
    (void)why; /* this front claims no key, so it is never evicted */
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_NONE, "the gateway is stopping");
    if (front->phase < OPEN) af_close(front, BROKEN, &cause);
    if (!front->stopping_since) front->stopping_since = front->connection->now | 1;
}

static void front_describe(void *self, json_t *object) {
    struct front *front = self;
    const char *container = pn_connection_remote_container(front->engine.driver.connection);
    json_object_set_new(object, "user", json_string(front->user.at ? (const char *)front->user.at : ""));
    json_object_set_new(object, "client_id", json_string(container ? container : ""));
    json_object_set_new(object, "backlog", json_integer((json_int_t)front->relay.backlog));
    json_object_set_new(object, "producers", json_array());
    json_object_set_new(object, "consumers", json_array());
    JG_EACH (link, &front->links, struct link, member) {
        if (link->attached && !link->ending) link->ops->describe(link, object);
    }
}

const struct jg_front_ops jg_amqp_front = {
    .open = front_open,
    .connected = front_connected,
    .receive = front_receive,
    .lost = front_lost,
    .flush = front_flush,
    .stop = front_stop,
    .describe = front_describe,
    .free = front_free,
};
