/* A consumer reads one or more sources, each through a link, and keeps what it has dispatched until that is settled. */
#pragma once

#include "internal.h"

struct consumer {
    struct front *front;
    struct jg_entry entry, subscribed;
    struct member_key key;
    struct jg_list node;
    struct jg_list attention;        /* in the front's stirred, timed or watchers */
    struct ow_destination wire_name; /* as the client wrote it */
    struct jg_destination destination;
    struct jg_span subscription;
    struct jg_selector *selector;
    struct jg_span selector_text;
    bool browser, no_local, exclusive, retroactive, acknowledges_lazily;
    int8_t priority;

    struct reply reply;
    size_t opening; /* sources that are not ready yet, before `reply` is answered */
    bool replayed;
    const struct jg_cause *failure;

    struct jg_list sources;
    struct jg_list dispatched; /* in dispatch order */
    size_t prefetch;
    size_t in_window; /* dispatched, and not yet reported as handed to the application */
    size_t waiting;   /* in the sources */
    size_t unacknowledged;
    uint64_t delivered_up_to;
    bool pulling, browsed;
    bool allows_no_redelivery; /* so a message is not flagged on a guess */
    uint64_t pull_ends;

    unsigned advised_kinds; /* a consumer of temporary-destination advisories has no sources */
    uint64_t advised_up_to;
};

/* A link. It outlives its source while deliveries on it are in a transaction or on their way to the dead-letter
 * queue, since a broker ignores an accept that comes after the detach. */
struct tap {
    struct jg_link *link; /* NULL once lost */
    struct source *source;
    size_t deliveries, burials;
    bool ready;
};

struct source {
    struct consumer *consumer;
    struct jg_list node;
    struct jg_feed feed;
    struct jg_destination destination, target; /* as the JMS side and the broker's side name it */
    struct tap *tap;
    struct jg_link_traits traits;
    bool opened, pattern;
    bool private_queue; /* a subscription: what this consumer does not want, no one does */
    bool fleeting;      /* and a non-durable one, which nothing outlives */

    struct jg_list waiting; /* matched, and not yet dispatched */
    struct jg_list skipped; /* held while looking further, and then given back */
    size_t skipped_count;
    bool draining, exhausted, progressed, rationed;
    bool overshot; /* a match is among the skipped, so no later one may be dispatched before they are given back */
    uint64_t rest_until, rest_ms, scan_began, drained_at;
    uint64_t doubts; /* that the queue is empty, since the last message */

    struct jg_link *counter;
    bool groups_checked;
};

struct delivery {
    struct jg_list node;  /* in one of a source's or consumer's lists */
    struct jg_list input; /* of the transaction that has acknowledged it */
    struct jg_entry entry;
    struct front *front;
    struct consumer *consumer; /* while dispatched to it */
    struct source *source;     /* valid while the consumer is open */
    struct tap *tap;
    pn_delivery_t *pn; /* NULL once settled with the broker */
    struct jg_buffer bytes;
    size_t upkeep;        /* of the delivery itself, here and in Proton */
    size_t charged, kept; /* of its bytes */
    uint64_t sequence, fingerprint;
    bool seen, in_window;
    bool flagged_on_a_guess; /* as redelivered, though it may only have been prefetched, browsed or delayed */
    struct jg_receipt receipt;
};

static inline void consumer_stir(struct consumer *consumer) {
    if (!consumer->advised_kinds) jg_list_append(&consumer->front->stirred, &consumer->attention);
}

static inline bool delivery_lost(const struct delivery *delivery) { return delivery->pn && !delivery->tap->link; }

/* consumer.c */
struct consumer *consumer_find(const struct front *front, const struct ow_id *id);
/* The client is told and the consumer closed at the next flush. */
void consumer_fail(struct consumer *consumer, const struct jg_cause *cause);
void consumer_source_ready(struct consumer *consumer);
/* How many more messages it can be given. */
size_t consumer_room(const struct consumer *consumer);
bool consumer_hurried(const struct consumer *consumer);

/* source.c */
JG_CHECKED bool source_add(struct consumer *consumer, struct jg_destination destination, struct jg_cause *cause);
JG_CHECKED bool source_attach(struct source *source, struct jg_cause *cause);
/* Lets go of the link; the broker takes back what the source still held. */
void source_detach(struct source *source);
void source_free(struct source *source);
void tap_release(struct tap *tap);
/* False while it is not yet known whether a message group would stay with this consumer. */
bool source_keeps_groups(struct source *source);

/* credit.c */
/* Asks the broker for what the consumer has room for. Returns when to look again, or JG_NEVER. */
uint64_t source_advance(struct source *source);

/* dispatch.c */
void source_take(struct source *source, pn_delivery_t *pn, struct jg_buffer *bytes);
void source_dispatch_waiting(struct source *source);
/* Ends a pull or a browse. */
void dispatch_nothing(struct consumer *consumer);
/* Numbers a message and sends it. `command` has the message, and the rest is filled in. */
uint64_t dispatch_send(struct consumer *consumer, struct ow_command *command);

/* delivery.c */
struct delivery *delivery_new(struct source *source, pn_delivery_t *pn, struct jg_buffer *bytes);
/* Charges the connection for the bytes. */
JG_CHECKED bool delivery_hold_bytes(struct delivery *delivery);
void delivery_drop_bytes(struct delivery *delivery);
void delivery_leave_window(struct delivery *delivery);
/* Takes it from its consumer. */
void delivery_unlist(struct delivery *delivery);
/* Tells the broker that it is consumed, in the transaction unless that is absent. */
void delivery_accept(struct delivery *delivery, struct jg_span transaction);
/* Each of these frees it. One that is only freed stays with the broker until its link closes. */
void delivery_consume(struct delivery *delivery);
void delivery_return(struct delivery *delivery, bool failed);
void delivery_free(struct delivery *delivery);

/* dead_letter.c */
/* `poisoned` says that the client gave up on it; otherwise it cannot be translated. */
void dead_letter(struct delivery *delivery, struct jg_span why, bool poisoned);
/* Keeps a dispatched message for dead_letter, or past a budget only what is needed to know it again. */
void dead_letter_prepare(struct delivery *delivery);
/* Whether this message was poisoned when its bytes had not been kept. */
bool dead_letter_condemned(const struct delivery *delivery);

/* advisory.c: which kinds of temporary destination a topic advises of; 0 for any other. */
unsigned advisory_kinds(struct jg_destination topic);
