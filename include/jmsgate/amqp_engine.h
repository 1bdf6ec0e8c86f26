/* A thin face on Proton's engine, for client and server alike: bytes in and out, idle time-outs, messages in slices,
 * outcomes and conditions. Sessions, links and credit are Proton's own API. */
#pragma once

#include <proton/condition.h>
#include <proton/connection.h>
#include <proton/connection_driver.h>
#include <proton/delivery.h>
#include <proton/event.h>
#include <proton/link.h>
#include <proton/session.h>
#include <proton/terminus.h>
#include <proton/transport.h>

#include "jmsgate/buffer.h"
#include "jmsgate/cause.h"
#include "jmsgate/limits.h"

/* Proton keeps a buffer as large as a frame for every unsettled delivery, so frames are kept small. */
enum { JG_AMQP_FRAME = 32 * 1024, JG_AMQP_IDLE_MS = 60000 };

/* About what Proton takes for an unsettled delivery of a message of this size. Its buffers grow by doubling. */
static inline size_t jg_delivery_memory(size_t size) {
    return 1280 + (size < JG_AMQP_FRAME ? size : JG_AMQP_FRAME) * 3 / 2;
}

struct jg_engine {
    /* The owner sets these before jg_engine_init; the rest starts as zeros. */
    void (*handle)(struct jg_engine *engine, pn_event_t *event);
    struct jg_buffer *out;
    struct jg_quota *quota; /* charged for messages that are still arriving */
    const char *who;        /* for the trace */
    bool serves;            /* the peer is a client */

    pn_connection_driver_t driver;
    struct jg_order *order;
    pn_link_t *slicing;        /* the link whose message is not yet all with Proton */
    struct jg_buffer rest;     /* of that message */
    struct jg_buffer received; /* the last complete message */
    uint64_t tags, read_at;
    bool slicing_settled, dispatching;
};

/* Configure driver.connection and driver.transport afterwards; they are bound at the first event. */
JG_CHECKED bool jg_engine_init(struct jg_engine *engine, uint64_t now);
/* Raises no events. Also for an engine that is all zeros. */
void jg_engine_deinit(struct jg_engine *engine);

/* Takes all the bytes and handles the events that they raise. */
void jg_engine_receive(struct jg_engine *engine, struct jg_span bytes, uint64_t now);
/* Appends to `out` the frames that are due, handling no events: it fixes the order of frames, from anywhere. */
void jg_engine_write(struct jg_engine *engine);
/* Handles events and writes until there is nothing more to do. */
void jg_engine_pump(struct jg_engine *engine);
/* Keeps the peer's idle time-out, and lowers *deadline to the next time that matters; pump afterwards. False when
 * the peer has been silent for JG_AMQP_IDLE_MS; while `paused`, silence is our doing and does not count. */
JG_CHECKED bool jg_engine_tick(struct jg_engine *engine, uint64_t now, bool paused, uint64_t *deadline);

/* The link has credit, and the socket has room. */
bool jg_engine_can_send(const struct jg_engine *engine, pn_link_t *link);
/* Starts an unsettled delivery, in the transaction unless that is absent. A message that cannot be written at once is
 * taken out of *bytes; only one is at a time, so ask jg_engine_can_send first unless the message is small.
 * Settle the delivery only when jg_engine_can_send has been true again or the peer has answered; for a pre-settled
 * one pass `settled`, and the result is not to be used. NULL without memory. */
pn_delivery_t *jg_engine_send(struct jg_engine *engine, pn_link_t *link, struct jg_buffer *bytes,
                              struct jg_span transaction, bool settled);

/* What has arrived of a receiving link's current message. All zeros to begin with. */
struct jg_inlet {
    struct jg_buffer partial;
    enum jg_fault discarding;
};

enum jg_arrival {
    JG_ARRIVAL_NONE,     /* more is to come, it was aborted, or this event brought no bytes */
    JG_ARRIVAL_COMPLETE, /* the bytes are in engine->received until the next call; the owner may move them out */
    JG_ARRIVAL_REFUSED,  /* complete, but past max_size or the quota, and discarded; *cause says which */
};

/* For each PN_DELIVERY on a receiving link. The link advances past a finished delivery; the owner settles it. */
enum jg_arrival jg_engine_read(struct jg_engine *engine, pn_delivery_t *delivery, struct jg_inlet *inlet,
                               size_t max_size, struct jg_cause *cause);
void jg_inlet_deinit(struct jg_engine *engine, struct jg_inlet *inlet);

/* Frees a link that is closed or detached on our side, or whose session has ended. Events that still name it find no
 * context. Its leftover deliveries are forgotten without a word to the peer, which has its own default for them. */
void jg_engine_free_link(struct jg_engine *engine, pn_link_t *link);

/* Descriptors of the transaction types. */
enum { JG_AMQP_DECLARE = 0x31, JG_AMQP_DISCHARGE = 0x32, JG_AMQP_DECLARED = 0x33, JG_AMQP_TRANSACTIONAL = 0x34 };

/* The peer's outcome (PN_ACCEPTED, ..., JG_AMQP_DECLARED), also from within a transactional state; 0 for none yet.
 * *transaction gets the id of a transactional or declared state, borrowed from the delivery, or is absent. */
uint64_t jg_delivery_outcome(pn_delivery_t *delivery, struct jg_span *transaction);
/* The cause of a rejected outcome, likewise. */
void jg_delivery_rejection(pn_delivery_t *delivery, struct jg_cause *cause);
/* Sets our state to `outcome` (0 for none) within a transaction, or to "declared". The caller settles. */
void jg_delivery_update_in(pn_delivery_t *delivery, struct jg_span transaction, uint64_t outcome);
void jg_delivery_declare(pn_delivery_t *delivery, struct jg_span transaction);

/* A peer's error as a cause; one that is not set becomes `otherwise` with JG_FAULT_UNAVAILABLE. */
void jg_condition_read(pn_condition_t *condition, const char *otherwise, struct jg_cause *cause);
void jg_condition_write(pn_condition_t *condition, const struct jg_cause *cause);

/* Helpers for Proton's trees, which only performatives use. */
void jg_data_put_symbol(pn_data_t *data, const char *symbol);
/* For a field of capabilities: one symbol or an array of them. */
bool jg_data_has_symbol(pn_data_t *data, const char *symbol);
/* Moves to the value under `key` in the map that `data` holds. */
bool jg_data_find(pn_data_t *data, const char *key);
/* The current string, symbol or binary; absent for any other type. */
struct jg_span jg_data_text(pn_data_t *data);
