#include "amqp_peer.h"

#define CREDENTIALS "\0app\0secret"

enum { SASL_MECHANISMS = 0x40, SASL_INIT = 0x41, SASL_OUTCOME = 0x44 };

static void write_sasl(struct jg_buffer *out, uint8_t descriptor, bool succeeded) {
    size_t start = out->size;
    jg_write_u64(out, 0x02010000);
    amqp_write_descriptor(out, descriptor);
    size_t list = amqp_begin(out, AMQP_LIST);
    if (descriptor == SASL_OUTCOME)
        amqp_write_scalar(out, AMQP_UBYTE, !succeeded);
    else
        amqp_write_symbol(out, JG_LITERAL("PLAIN"));
    if (descriptor == SASL_INIT) amqp_write_bytes(out, AMQP_BINARY, JG_LITERAL(CREDENTIALS));
    amqp_end(out, list, descriptor == SASL_INIT ? 2 : 1);
    jg_patch_u32(out, start, (uint32_t)(out->size - start));
}

static void take_last_sasl_frame(struct amqp_peer *peer, struct jg_span frame) {
    if (peer->wire->side == JG_CLIENT) {
        peer->wire->hung_up = frame.at[frame.size - 1] != 0;
        return;
    }
    PROMISE(memmem(frame.at, frame.size, CREDENTIALS, sizeof CREDENTIALS - 1),
            "these are not the client's credentials");
    peer->wire->hung_up = strikes(REFUSALS, 16);
    write_sasl(peer->engine.out, SASL_OUTCOME, !peer->wire->hung_up);
}

void amqp_receive(void *self, struct jg_span bytes) {
    struct amqp_peer *peer = self;
    struct jg_buffer *sasl = &peer->sasl;
    jg_write_span(sasl, bytes);
    while (peer->sasl_units && sasl->size >= 8) {
        struct jg_reader in = jg_reader_of(jg_buffer_span(sasl));
        size_t size = sasl->at[0] == 'A' ? 8 : jg_read_u32(&in);
        if (size > sasl->size || size < 8) return;
        if (!--peer->sasl_units) take_last_sasl_frame(peer, jg_span_of(sasl->at, size));
        jg_buffer_consume(sasl, size);
    }
    if (peer->sasl_units || peer->wire->hung_up) return;
    jg_engine_receive(&peer->engine, jg_buffer_span(sasl), world.now);
    jg_buffer_clear(sasl);
    amqp_pump(peer);
}

void amqp_pump(struct amqp_peer *peer) {
    uint64_t deadline = JG_NEVER;
    if (peer->sasl_units || peer->wire->hung_up) return;
    CHECK(jg_engine_tick(&peer->engine, world.now, true, &deadline), "a model has no time-out");
    jg_engine_pump(&peer->engine);
}

pn_link_t *amqp_next_link(struct amqp_peer *peer, pn_link_t *after) {
    pn_link_t *link = after ? pn_link_next(after, 0) : pn_link_head(peer->engine.driver.connection, 0);
    while (link && !pn_link_get_context(link)) link = pn_link_next(link, 0);
    return link;
}

static void let_go(struct amqp_peer *peer, pn_link_t *link) {
    if (peer->engine.slicing == link) {
        /* A message that a client gives up half-way is no part of its transaction. */
        struct sent *message = peer->wire->side == JG_CLIENT ? pn_delivery_get_context(pn_link_current(link)) : NULL;
        if (message) message->transaction = 0;
        pn_delivery_abort(pn_link_current(link));
        peer->engine.slicing = NULL;
        jg_buffer_deinit(&peer->engine.rest);
    }
    peer->forget(peer, link);
}

void amqp_end_link(struct amqp_peer *peer, pn_link_t *link, bool close) {
    let_go(peer, link);
    (close ? pn_link_close : pn_link_detach)(link);
}

void amqp_end_session(struct amqp_peer *peer, pn_session_t *session) {
    EACH_LINK (link, peer)
        if (pn_link_session(link) == session) let_go(peer, link);
    pn_session_close(session);
}

static void on_event(struct jg_engine *engine, pn_event_t *event) {
    struct amqp_peer *peer = JG_CONTAINER(engine, struct amqp_peer, engine);
    pn_condition_t *error = pn_transport_condition(engine->driver.transport);
    peer->handle(peer, event);
    switch (pn_event_type(event)) {
    case PN_LINK_REMOTE_CLOSE: amqp_end_link(peer, pn_event_link(event), true); break;
    case PN_LINK_REMOTE_DETACH: amqp_end_link(peer, pn_event_link(event), false); break;
    case PN_SESSION_REMOTE_CLOSE: amqp_end_session(peer, pn_event_session(event)); break;
    case PN_CONNECTION_REMOTE_CLOSE:
        EACH_LINK (link, peer) let_go(peer, link);
        pn_connection_close(engine->driver.connection);
        break;
    case PN_TRANSPORT_ERROR:
        PROMISE(false, "the gateway broke the protocol: %s", pn_condition_get_description(error));
        peer->wire->hung_up = true;
        break;
    default: break;
    }
}

void amqp_peer_init(struct amqp_peer *peer, struct wire *wire, event_handler *handle, link_forgetter *forget) {
    bool is_client = wire->side == JG_CLIENT;
    *peer = (struct amqp_peer){
        .engine = {.handle = on_event, .out = &wire->to_gateway, .quota = &peer->quota, .who = "    model"},
        .wire = wire,
        .handle = handle,
        .forget = forget,
        .pool = {.limit = SIZE_MAX / 2},
        .quota = {.pool = &peer->pool, .limit = SIZE_MAX / 2},
        .sasl_units = is_client ? 3 : 2,
    };
    CHECK(jg_engine_init(&peer->engine, world.now), "no memory");
    pn_logger_reset_mask(pn_transport_logger(peer->engine.driver.transport), PN_SUBSYSTEM_ALL, PN_LEVEL_ALL);
    jg_write_span(&wire->to_gateway, JG_LITERAL("AMQP\3\1\0\0"));
    write_sasl(&wire->to_gateway, is_client ? SASL_INIT : SASL_MECHANISMS, true);
}

void amqp_peer_deinit(struct amqp_peer *peer) {
    EACH_LINK (link, peer) peer->forget(peer, link);
    jg_engine_deinit(&peer->engine);
    jg_buffer_deinit(&peer->sasl);
}
