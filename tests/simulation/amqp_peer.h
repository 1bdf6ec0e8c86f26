/* What the model AMQP client and broker share: SASL, and the ends of links, sessions and the connection. */
#pragma once

#include "jmsgate/amqp_engine.h"
#include "jmsgate/amqp_value.h"
#include "world.h"

struct amqp_peer;
typedef void event_handler(struct amqp_peer *peer, pn_event_t *event);
/* Frees a link's context, if it has one, and clears it. */
typedef void link_forgetter(struct amqp_peer *peer, pn_link_t *link);

/* It is the first member of its owner. */
struct amqp_peer {
    struct jg_engine engine;
    struct wire *wire;
    event_handler *handle;
    link_forgetter *forget;
    struct jg_pool pool;
    struct jg_quota quota;
    struct jg_buffer sasl;
    size_t sasl_units; /* the header and frames that are still to come */
};

void amqp_peer_init(struct amqp_peer *peer, struct wire *wire, event_handler *handle, link_forgetter *forget);
void amqp_peer_deinit(struct amqp_peer *peer);
void amqp_receive(void *self, struct jg_span bytes);
void amqp_pump(struct amqp_peer *peer);
void amqp_end_link(struct amqp_peer *peer, pn_link_t *link, bool close);
void amqp_end_session(struct amqp_peer *peer, pn_session_t *session);

/* The links that have a context. */
pn_link_t *amqp_next_link(struct amqp_peer *peer, pn_link_t *after);
// NOLINTNEXTLINE(bugprone-macro-parentheses): `link` is a declarator
#define EACH_LINK(link, peer) for (pn_link_t *link = NULL; (link = amqp_next_link(peer, link));)
