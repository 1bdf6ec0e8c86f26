/* The network layer's side of front.h, over buffers. */
#include "jmsgate/log.h"
#include "world.h"

enum { SOCKET_BUFFER = 128 * 1024, READ_SIZE = 64 * 1024, MOST_CALLS = MOST_WIRES / 4 };

struct call {
    struct jg_connection connection;
    void *front; /* NULL for a free slot */
    size_t client;
    struct wire *wires[JG_SIDES];
    struct jg_key key;
    bool touched, stopped, has_key, evicted, awaits_key, gone[JG_SIDES];
};

struct wire wires[MOST_WIRES];
static struct call calls[MOST_CALLS];
static struct wire *client_wires[CLIENTS];

// NOLINTNEXTLINE(bugprone-macro-parentheses): `each` is a declarator
#define EACH_CALL(each) for (struct call *each = calls; each < calls + MOST_CALLS; each++)

static const struct jg_front_ops *front_ops(void) {
    return world.plan.setting == AMQP_TO_ACTIVEMQ ? &jg_amqp_front : &jg_jms_front;
}

/* Only the gateway's own allocations are made to fail. */
#define ENTER(call, statement)                                        \
    do {                                                              \
        (call)->touched = world.in_gateway = true;                    \
        (call)->connection.now = world.now;                           \
        (call)->connection.wall = 1700000000000 + (int64_t)world.now; \
        statement;                                                    \
        world.in_gateway = false;                                     \
    } while (0)

static void wake(struct jg_connection *connection) {
    JG_CONTAINER(connection, struct call, connection)->touched = true;
}

static void wake_watchers(struct jg_connection *connection) {
    (void)connection;
    EACH_CALL (call) call->touched |= call->connection.watching;
}

static bool claim(struct jg_connection *connection, const struct jg_key *key) {
    struct call *claimant = JG_CONTAINER(connection, struct call, connection);
    claimant->has_key = false;
    EACH_CALL (call) {
        if (!call->front || !call->has_key || memcmp(&call->key, key, sizeof *key) != 0) continue;
        call->touched |= !call->stopped || !call->evicted;
        call->evicted = claimant->awaits_key = true;
        return false;
    }
    claimant->key = *key;
    claimant->has_key = true;
    return true;
}

static const struct jg_host host = {wake, wake_watchers, claim};

static struct wire *wire_new(struct call *call, enum jg_side side, const struct peer_ops *ops) {
    struct wire *wire = wires;
    while (wire < wires + MOST_WIRES && wire->used) wire++;
    if (wire == wires + MOST_WIRES) return NULL;
    *wire = (struct wire){.call = call, .side = side, .ops = ops, .used = true};
    return call->wires[side] = wire;
}

static void wire_sweep(struct wire *wire) {
    if (wire->call || wire->peer) return;
    jg_buffer_deinit(&wire->to_gateway);
    jg_buffer_deinit(&wire->to_peer);
    wire->used = false;
}

static void drop_peer(struct wire *wire) {
    if (wire->peer) wire->ops->free(wire->peer);
    wire->peer = NULL;
    wire->hung_up = true;
    world.progress++;
    for (size_t client = 0; client < CLIENTS; client++)
        if (client_wires[client] == wire) client_wires[client] = NULL;
    wire_sweep(wire);
}

static void close_side(struct call *call, enum jg_side side) {
    struct wire *wire = call->wires[side];
    struct jg_buffer *out = &call->connection.pipes[side].out;
    if (wire) {
        if (!out->failed) jg_write_span(&wire->to_peer, jg_buffer_span(out));
        world.progress++;
        wire->call = NULL;
        wire->shut = true;
        wire_sweep(wire);
    }
    jg_buffer_deinit(out);
    call->wires[side] = NULL;
    call->gone[side] = true;
}

static bool attends(const struct call *call, enum jg_side side) {
    return !call->connection.finished && !call->connection.pipes[side].closing;
}

static void lose(struct call *call, enum jg_side side) {
    close_side(call, side);
    call->touched = true;
    if (attends(call, side)) ENTER(call, front_ops()->lost(call->front, side, "the socket ended"));
}

static void call_free(struct call *call) {
    for (enum jg_side side = 0; side < JG_SIDES; side++) close_side(call, side);
    if (call->front) ENTER(call, front_ops()->free(call->front));
    for (enum jg_side side = 0; side < JG_SIDES; side++) jg_buffer_deinit(&call->connection.pipes[side].out);
    CHECK(!call->connection.quota.used, "%zu bytes of a quota were not given back", call->connection.quota.used);
    CHECK(!call->connection.quota.upkeep, "%zu bytes of upkeep are left", call->connection.quota.upkeep);
    jg_quota_deinit(&call->connection.quota);
    jg_log(JG_DEBUG, call->connection.name, "closed: %s", call->connection.reason.text);
    *call = (struct call){0};
    EACH_CALL (other) other->touched |= other->awaits_key;
}

void host_connect(size_t client) {
    struct call *call = calls;
    while (call < calls + MOST_CALLS && call->front) call++;
    if (client_wires[client] || call == calls + MOST_CALLS) return;
    *call =
        (struct call){.client = client,
                      .connection = {.host = &host,
                                     .station = &world.station,
                                     .address = "127.0.0.1:1",
                                     .broker_host = "127.0.0.1",
                                     .loopback = true,
                                     .quota = {.pool = &world.pool, .limit = world.route.limits.connection_memory}}};
    (void)snprintf(call->connection.name, sizeof call->connection.name, "client %zu #%d", client, (int)++world.serial);
    struct wire *wire = wire_new(call, JG_CLIENT, front_ops() == &jg_jms_front ? &jms_client : &amqp_client);
    if (!wire) return;
    client_wires[client] = wire;
    wire->peer = wire->ops->open(wire, client);
    ENTER(call, call->front = front_ops()->open(&call->connection));
    if (!call->front) call_free(call);
}

static void finish_dialling(struct wire *wire) {
    struct call *call = wire->call;
    wire->dialling = false;
    world.progress++;
    if (wire->hung_up || strikes(BROKER_CUTS, 8)) {
        lose(call, JG_BROKER);
        return;
    }
    wire->peer = wire->ops->open(wire, 0);
    if (attends(call, JG_BROKER)) ENTER(call, front_ops()->connected(call->front));
}

void wire_to_gateway(struct wire *wire, size_t most) {
    if (wire->used && wire->hung_up && wire->peer) drop_peer(wire);
    struct call *call = wire->call;
    if (!call || wire->stalled) return;
    if (wire->dialling) {
        finish_dialling(wire);
        return;
    }
    if (call->connection.pipes[wire->side].paused) return;
    size_t size = wire->to_gateway.size < most ? wire->to_gateway.size : most;
    if (size > READ_SIZE) size = READ_SIZE;
    if (!size && wire->hung_up && !wire->half_open) lose(call, wire->side);
    if (!size) return;
    /* A copy of its own shows a read past the bytes, or one after the call. */
    uint8_t *copy = malloc(size);
    CHECK(copy, "no memory");
    memcpy(copy, wire->to_gateway.at, size);
    jg_buffer_consume(&wire->to_gateway, size);
    world.progress++;
    if (attends(call, wire->side)) ENTER(call, front_ops()->receive(call->front, wire->side, jg_span_of(copy, size)));
    free(copy);
}

void wire_to_peer(struct wire *wire, size_t most) {
    if (wire->stalled || wire->dialling || !wire->used) return;
    size_t size = wire->to_peer.size < most ? wire->to_peer.size : most;
    if (size && wire->peer && !wire->hung_up) wire->ops->receive(wire->peer, jg_span_of(wire->to_peer.at, size));
    jg_buffer_consume(&wire->to_peer, size);
    world.progress += size;
    if (wire->call && wire->call->connection.pipes[wire->side].out.size) wire->call->touched = true;
    if (wire->shut && !wire->to_peer.size && wire->peer) drop_peer(wire);
}

void wire_cut(struct wire *wire) {
    world.doubt |= wire->side == JG_BROKER;
    if (wire->to_gateway.size) jg_buffer_truncate(&wire->to_gateway, choose(wire->to_gateway.size));
    wire->half_open = wire->side == JG_CLIENT && strikes(CLIENT_CUTS, 3);
    drop_peer(wire);
}

static void dial(struct call *call) {
    call->connection.dial = false;
    if (call->wires[JG_BROKER] || call->gone[JG_BROKER]) {
        close_side(call, JG_BROKER);
        call->connection.pipes[JG_BROKER] = (struct jg_pipe){0};
        call->gone[JG_BROKER] = false;
    }
    struct wire *wire = wire_new(call, JG_BROKER, front_ops() == &jg_jms_front ? &amqp_broker : &openwire_broker);
    if (wire)
        wire->dialling = true;
    else
        lose(call, JG_BROKER);
}

static void settle_side(struct call *call, enum jg_side side) {
    struct jg_pipe *pipe = &call->connection.pipes[side];
    struct wire *wire = call->wires[side];
    bool was_full = pipe->out.size > JG_LOW_WATER;
    if (call->gone[side] || pipe->closing) {
        close_side(call, side);
    } else if (pipe->out.failed) {
        lose(call, side);
    } else if (wire && !wire->dialling && wire->to_peer.size < SOCKET_BUFFER) {
        size_t size = pipe->out.size < SOCKET_BUFFER ? pipe->out.size : SOCKET_BUFFER;
        CHECK(!size || !wire->shut, "the front wrote after it had shut its side");
        jg_write(&wire->to_peer, pipe->out.at, size);
        jg_buffer_consume(&pipe->out, size);
        world.progress += size;
        wire->shut = pipe->shut && !pipe->out.size;
    }
    if (was_full && pipe->out.size <= JG_LOW_WATER) call->touched = true;
}

static void flush(struct call *call) {
    struct jg_connection *connection = &call->connection;
    if (call->evicted && !connection->finished) {
        call->stopped = true;
        ENTER(call, front_ops()->stop(call->front, JG_STOP_EVICT));
    }
    connection->deadline = JG_NEVER;
    call->awaits_key = false;
    ENTER(call, (call->touched = false, front_ops()->flush(call->front)));
    CHECK(connection->quota.used <= connection->quota.limit, "a connection holds more than its quota");
    if (connection->finished) {
        call_free(call);
        return;
    }
    if (connection->dial) dial(call);
    settle_side(call, JG_BROKER);
    settle_side(call, JG_CLIENT);
}

void host_turn(void) {
    for (size_t turns = 0, again = 1; again; turns++) {
        CHECK(turns < 100, "the front keeps asking for a flush: it would spin");
        again = 0;
        EACH_CALL (call) {
            if (!call->front || (!call->touched && call->connection.deadline > world.now)) continue;
            flush(call);
            again++;
        }
    }
}

void host_drain(struct wire *wire) {
    struct call *call = wire->call;
    if (!call || call->stopped || call->connection.finished) return;
    call->stopped = true;
    ENTER(call, front_ops()->stop(call->front, JG_STOP_DRAIN));
}

void host_describe(struct wire *wire) {
    json_t *object = json_object();
    if (wire->call) ENTER(wire->call, front_ops()->describe(wire->call->front, object));
    json_decref(object);
}

uint64_t host_deadline(void) {
    uint64_t soonest = JG_NEVER;
    EACH_CALL (call)
        if (call->front && call->connection.deadline < soonest) soonest = call->connection.deadline;
    return soonest;
}

bool host_lingers(void) {
    EACH_CALL (call)
        if (call->front &&
            (call->stopped || call->gone[JG_CLIENT] || call->gone[JG_BROKER] || call->wires[JG_CLIENT]->hung_up))
            return true;
    return false;
}

void host_kill(void) {
    world.doubt = true;
    EACH_CALL (call)
        if (call->front) call_free(call);
    for (struct wire *wire = wires; wire < wires + MOST_WIRES; wire++)
        if (wire->used) drop_peer(wire);
}
