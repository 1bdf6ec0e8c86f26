/* A link on which the client receives: an OpenWire consumer, and the messages that it has yet to acknowledge. */
#pragma once

#include "internal.h"

enum delivery_state {
    PARKED,   /* waits for credit or the socket */
    OFFERED,  /* with the client */
    ENLISTED, /* has its outcome, in a transaction */
    BURYING,  /* its copy is on the way to the dead-letter queue */
    CONSUMED, /* its acknowledgement is due */
};

/* Past this many bytes of large dispatches in memory, further ones go to the spool. */
enum { BULKY_BYTES = 16 * 1024 * 1024 };

/* OpenWire cannot give one message back, so the dispatch is kept, to be offered again, until it is acknowledged. */
struct delivery {
    struct receiver *receiver;
    struct jg_list member; /* of receiver->deliveries, in dispatch order */
    struct jg_list queue;  /* of receiver->parked or ->consumed, or of a transaction */
    pn_delivery_t *amqp;
    enum delivery_state state;
    uint64_t serial, outcome;
    int64_t broker_sequence;
    uint32_t failures; /* that the broker does not know of */
    bool offered_before, rolled_back;
    bool acknowledged;        /* in a transaction that is being committed */
    struct jg_span rejection; /* why it is to be dead-lettered */
    struct jg_receipt receipt;
    size_t size;         /* of the dispatch */
    size_t frame_size;   /* less than `size` if the dispatch is in the spool, and `frame` holds only its headers */
    uint64_t spooled_at; /* the offset there */
    uint8_t frame[];
};

struct receiver {
    struct link link;
    struct jg_feed feed;
    struct ow_consumer_info info; /* `prefetch` is what the broker was last told */
    struct jg_arena arena;        /* holds the strings of `info` */
    struct jg_entry entry;
    struct jg_list deliveries, parked, consumed;
    struct delivery *last_parked; /* where to look first for the place of a delivery that comes back */
    uint64_t last_serial;
    size_t held, parked_count; /* `held` are those that the broker counts against the prefetch */
    size_t enlisted, burying;
    size_t window;      /* messages that may be on their way from the broker or parked */
    size_t since_wake;  /* messages that have arrived since the broker last heard of this consumer */
    size_t bulky_bytes; /* its share of the connection's */
    uint64_t moved_at;  /* when its oldest delivery was last let go of */
    uint64_t return_at, retry_at;
    struct request pull;
    bool subscribed, unsubscribes, presettled, grouped;
    bool overflowed;  /* dispatches were left unread, and come again after the next subscription */
    bool many_queues; /* a wildcard or composite of queues */
    bool starved;     /* it asks for less than its credit until the connection holds fewer messages */
    bool pulling;     /* a pull awaits its dispatch */
    bool empty;       /* the broker has answered a pull, or ended a browse, with no message */
};

extern const struct link_ops af_receiver_ops;

/* A browser or a plain topic subscriber: it has copies of its own, which no other consumer could get. */
static inline bool af_reads_copies(const struct receiver *receiver) {
    uint8_t type = receiver->info.destination.type;
    return receiver->info.browser || (!receiver->link.durable && (type == OW_TOPIC || type == OW_TEMP_TOPIC));
}

/* receiver.c */
/* `oversized` is why only the head of the message is there, or NULL. */
void af_receiver_dispatch(struct front *front, const struct ow_message_dispatch *dispatch,
                          const struct jg_cause *oversized);
void af_receiver_control(struct front *front, const struct ow_consumer_control *control);

/* source.c: fills in receiver->info and the feed from the client's source. */
JG_CHECKED bool af_source_read(struct receiver *receiver, struct jg_cause *cause);

/* flow.c */
void af_flow_start(struct receiver *receiver);
void af_flow_note_arrival(struct receiver *receiver, size_t size);
/* The connection holds as many unsettled messages as it may. */
bool af_flow_is_full(const struct front *front);
/* Sends the acknowledgements that are due, and keeps the broker's prefetch in step with the client's credit. */
void af_flow_update(struct receiver *receiver);

/* delivery.c */
/* For the dispatch that the broker's peer has just decoded. */
JG_CHECKED bool af_delivery_park(struct receiver *receiver, const struct ow_message_dispatch *dispatch,
                                 struct jg_cause *cause);
/* For the one that has just been parked behind others. */
void af_delivery_ask_ahead(struct receiver *receiver, const struct ow_message_dispatch *dispatch);
/* The dispatch, perhaps without content and properties. It borrows from the delivery. */
const struct ow_message_dispatch *af_delivery_decode(const struct delivery *delivery, struct ow_command *storage);
/* The whole dispatch, or NULL. It borrows from the delivery or from *bytes, an empty buffer that the caller frees. */
const struct ow_message_dispatch *af_delivery_load(const struct delivery *delivery, struct ow_command *storage,
                                                   struct jg_buffer *bytes, struct jg_cause *cause);
/* Offers parked deliveries. True if the socket or the window, rather than credit, holds up the rest.
 * `first` is the first one's dispatch if the caller has it decoded, else NULL. */
bool af_deliveries_offer(struct receiver *receiver, const struct ow_message_dispatch *first);
void af_delivery_move(struct delivery *delivery, enum delivery_state state);
void af_delivery_free(struct delivery *delivery);

/* outcome.c */
void af_outcome_receive(struct link *link, pn_delivery_t *amqp);
void af_outcomes_send(struct receiver *receiver);
/* Sends an acknowledgement that settles nothing. */
void af_outcome_touch(const struct delivery *delivery);
/* `poison` is the reason for the broker to dead-letter it, or absent. */
void af_acknowledge(struct front *front, const struct ow_message_dispatch *dispatch,
                    const struct transaction *transaction, struct jg_span poison);
/* Before the commit command, and after the transaction. */
void af_outcomes_commit(struct transaction *transaction);
void af_outcomes_conclude(struct transaction *transaction, bool committed);

/* dead_letter.c */
/* Whether a poison acknowledgement makes the broker keep the message, rather than discard it. */
bool af_broker_buries(const struct receiver *receiver, const struct ow_message *message);
void af_dead_letter(struct delivery *delivery, struct jg_span why);
