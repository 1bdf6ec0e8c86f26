/* One run: a storm of faults, and then a calm in which everything must come right. */
#include "world.h"

enum {
    PATIENCE_MS = 3000, /* less than any keep-alive, so that a missed wake-up shows as a stall */
    LINGER_MS = 90000,
    MOST_ROUNDS = 3000,
};

struct world world;

size_t choose(size_t bound) {
    if (world.plan.input.at && world.stage == STORM)
        return (bound > 256 ? jg_read_u16(&world.input) : jg_read_u8(&world.input)) % bound;
    uint64_t mixed = world.plan.seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    return (size_t)((mixed ^ (mixed >> 27)) >> 16) % bound;
}

static bool serves_jms(void) { return world.plan.setting != AMQP_TO_ACTIVEMQ; }

static struct jg_rules *rules(size_t which) {
    static struct jg_rules *loaded[2];
    struct jg_cause cause;
    if (!loaded[which])
        loaded[which] = jg_rules_load(which ? SOURCE_ROOT "/tests/simulation/rules.json" : NULL, &cause);
    CHECK(loaded[which], "%s", cause.text);
    return loaded[which];
}

static void tighten(struct jg_limits *limits) {
    size_t *const sizes[] = {&limits->message_size, &limits->transaction_size, &limits->connection_memory,
                             &world.pool.limit};
    size_t *const counts[] = {&limits->links, &limits->unacknowledged, &limits->scan};
    for (size_t i = 0; i < JG_COUNT(sizes); i++)
        if (one_in(3)) *sizes[i] = (size_t)1024 << choose(9);
    for (size_t i = 0; i < JG_COUNT(counts); i++)
        if (one_in(3)) *counts[i] = 1 + choose(6);
}

static void lift_limits(void) {
    world.route.limits = jg_default_limits;
    world.pool.limit = SIZE_MAX / 2;
}

static void act(struct wire *wire) {
    if (wire->peer && !wire->stalled) wire->ops->act(wire->peer);
}

static void round_of_everything(bool with_clients) {
    for (size_t client = 0; client < CLIENTS && world.stage != CLOSING; client++) host_connect(client);
    for (struct wire *wire = wires; wire < wires + MOST_WIRES; wire++) {
        if (!wire->used) continue;
        wire_to_peer(wire, SIZE_MAX);
        if (with_clients || wire->side == JG_BROKER) act(wire);
        wire_to_gateway(wire, SIZE_MAX);
    }
    window_answer(SIZE_MAX);
    host_turn();
}

static void pass_time(uint64_t ms) {
    host_turn();
    world.now += ms;
    host_turn();
}

static void damage(struct jg_buffer *bytes) {
    world.damaged = true;
    if (bytes->size && !one_in(4)) {
        bytes->at[choose(bytes->size)] = (uint8_t)choose(256);
    } else if (bytes->size && bytes->size < UINT16_MAX && one_in(2)) {
        struct jg_buffer copy = {0};
        jg_write_span(&copy, jg_buffer_span(bytes));
        jg_write_span(bytes, jg_buffer_span(&copy));
        jg_buffer_deinit(&copy);
    } else {
        for (size_t count = choose(200); count; count--) jg_write_u8(bytes, (uint8_t)choose(256));
    }
}

static void trouble(struct wire *wire) {
    switch (choose(8)) {
    case 0:
        if (may(wire->side == JG_CLIENT ? CLIENT_CUTS : BROKER_CUTS)) wire_cut(wire);
        break;
    case 1:
    case 2: wire->stalled = may(STALLS) && !wire->stalled; break;
    case 3:
        world.doubt |= may(LONG_WAITS);
        if (may(LONG_WAITS)) pass_time(1000U << choose(8));
        break;
    case 4:
        if (may(DRAINS)) host_drain(wire);
        break;
    case 5:
        if (may(RELOADS)) world.station.rules = rules(world.station.rules == rules(0));
        break;
    default: host_describe(wire);
    }
}

static struct wire *any_wire(void) {
    struct wire *used[MOST_WIRES];
    size_t count = 0;
    for (struct wire *wire = wires; wire < wires + MOST_WIRES; wire++)
        if (wire->used) used[count++] = wire;
    return count ? used[choose(count)] : NULL;
}

static size_t any_size(void) { return one_in(2) ? SIZE_MAX : 1 + choose(256); }

static void step(void) {
    size_t what = choose(16);
    struct wire *wire = what < 5 ? NULL : any_wire();
    if (!wire) {
        round_of_everything(what % 2);
        return;
    }
    switch (what) {
    case 5 ... 7:
        for (size_t count = one_in(8) ? 8 : 1; count; count--) act(wire);
        break;
    case 8 ... 9: wire_to_gateway(wire, any_size()); break;
    case 10: wire_to_peer(wire, any_size()); break;
    case 11: host_turn(); break;
    case 12: window_answer(1); break;
    case 13: pass_time(choose(100)); break;
    case 14: trouble(wire); break;
    default:
        if (!may(GARBAGE)) break;
        wire_to_peer(wire, SIZE_MAX);
        act(wire);
        if (wire->peer) damage(&wire->to_gateway);
    }
}

/* Runs until no byte has moved for a while and no connection is on its way out. */
static void settle(enum stage stage) {
    world.stage = stage;
    uint64_t began = world.now, moved_at = world.now, whole_since = world.now;
    for (size_t round = 0; round < (world.damaged ? MOST_ROUNDS / 30 : MOST_ROUNDS); round++) {
        uint64_t progress = world.progress;
        round_of_everything(true);
        if (progress != world.progress) moved_at = world.now;
        if (host_lingers()) whole_since = world.now;
        if (progress != world.progress && round % 8) continue;
        uint64_t next = host_deadline();
        if (progress == world.progress && !host_lingers() && next > moved_at + PATIENCE_MS) return;
        /* A selector that matches nothing looks through its queue for ever. */
        if (stage == CALM && world.now > whole_since + PATIENCE_MS && progress == world.progress) return;
        PROMISE(!host_lingers() || world.now < began + LINGER_MS, "a connection outlived its other side");
        pass_time(progress != world.progress ? 1 : next - world.now < PATIENCE_MS ? next - world.now : PATIENCE_MS);
    }
    PROMISE(false, "stage %d never came to rest", stage);
}

static void come_right(void) {
    for (struct wire *wire = wires; wire < wires + MOST_WIRES; wire++) wire->stalled = wire->half_open = false;
    settle(CALM);
    for (struct wire *wire = wires; wire < wires + MOST_WIRES; wire++) {
        if (!wire->peer || wire->side != JG_CLIENT) continue;
        wire->ops->check_answered(wire->peer);
        if (world.plan.faults & TIGHT_LIMITS) wire_cut(wire);
    }
    lift_limits();
    settle(EMPTYING);
    PROMISE(broker_is_empty(), "a message that the broker holds never reached a consumer");
    settle(CLOSING);
    for (struct wire *wire = wires; wire < wires + MOST_WIRES; wire++) PROMISE(!wire->used, "a socket is still open");
}

struct tally simulate(const struct plan *plan) {
    struct jg_cause cause;
    world = (struct world){.plan = *plan, .input = jg_reader_of(plan->input), .now = 1000};
    world.route = (struct jg_route){.name = "route", .broker_identity = "broker", .pool = &world.pool};
    lift_limits();
    if (may(TIGHT_LIMITS)) tighten(&world.route.limits);
    struct jg_store *store = jg_store_open(&(struct jg_store_options){0}, "store", &cause);
    CHECK(store, "%s", cause.text);
    world.station = (struct jg_station){&world.route, rules(0), jg_dedup_new(store), &world.metrics, {0}, {0}};
    if (serves_jms()) world.route.shared = jg_jms_front.share(&world.route);
    jms_clients_reset();
    amqp_clients_reset();

    for (unsigned count = 0; plan->input.at ? world.input.left > 0 : count < plan->steps; count++) step();
    if (!strikes(DRAINS, 4)) come_right();
    host_kill();

    CHECK(!world.pool.upkeep, "%zu bytes of upkeep are left in the pool", world.pool.upkeep);
    CHECK(!world.pool.granted, "%zu bytes of the pool were not given back", world.pool.granted);
    for (size_t kind = 0; kind < JG_DUPLICATE_KINDS; kind++) world.tally.duplicates += world.metrics.duplicates[kind];
    if (serves_jms()) jg_jms_front.unshare(world.route.shared);
    jg_message_deinit(&world.station.message);
    jg_buffer_deinit(&world.station.encoded);
    jg_dedup_free(world.station.dedup);
    jg_store_close(store);
    ledger_reset();
    return world.tally;
}
