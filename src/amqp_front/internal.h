/* The AMQP front: one AMQP 1.0 client, and its own OpenWire connection to ActiveMQ.
 * Links are named for what the client does: on a sender it sends, on a receiver it receives. Events only record what
 * happened and wake the link; the flush that ends each loop turn moves woken links on, so that work is batched. */
#pragma once

#include "jmsgate/amqp_engine.h"
#include "jmsgate/log.h"
#include "jmsgate/openwire_peer.h"
#include "jmsgate/relay.h"
#include "jmsgate/table.h"
#include "spool.h"

/* A command that awaits the broker's response. */
struct request;
typedef void answer_handler(struct request *request, const struct jg_cause *cause); /* NULL for a success */

struct request {
    struct jg_entry entry;
    struct jg_list node; /* linked while the response is awaited */
    uint64_t due;
    answer_handler *answered;
};

enum phase {
    GREETING, /* waiting for the client's SASL exchange or Open frame */
    CHECKING, /* the broker is judging the password */
    JOINING,  /* the broker is judging the login under the client's container id */
    OPEN,
    CLOSING, /* the client is no longer heard; what it has sent is being finished */
};

struct front {
    struct jg_connection *connection;
    struct jg_engine engine;
    struct ow_peer broker;
    struct jg_relay relay;

    enum phase phase;
    uint64_t phase_due;    /* for the login or the close to finish */
    uint64_t broker_due;   /* for the broker to connect and negotiate; 0 when that is not awaited */
    uint64_t unpaused_due; /* no request times out before this */
    uint64_t stopping_since;
    bool leaving; /* the broker has been asked to remove the connection */

    struct jg_buffer early; /* the client's bytes that wait for the login */
    struct jg_span user, password;
    bool greeted;          /* a protocol header has arrived */
    bool has_login;        /* user and password are settled, if only as absent */
    bool shares_container; /* another connection holds the container id as its client id */
    struct request login;
    char id[40]; /* the OpenWire connection id */
    size_t id_size;

    uint32_t last_command;
    int64_t last_serial; /* of producers, consumers, transactions and temporary destinations */
    struct jg_table requests, producers, consumers, transactions;
    struct jg_list timed_requests, patient_requests, flights;
    struct jg_list links, woken_links, waiting_links;
    struct jg_list used_producers, idle_producers, open_transactions;
    size_t session_count, link_count, handle_count, idle_producer_count;

    /* Of deliveries. */
    size_t held_count, held_bytes, parked_bytes; /* parked ones wait for credit or the socket */
    size_t held_memory;                          /* what they cost here and in Proton */
    size_t bulky_bytes;                          /* in memory, of those that are large enough for the spool */
    struct spool spool;
    bool told_full, told_no_spool; /* in the log */
};

static inline const struct jg_limits *af_limits(const struct front *front) {
    return &front->connection->station->route->limits;
}

static inline bool af_pending(const struct request *request) { return jg_list_linked(&request->node); }

/* All producers and consumers live in one OpenWire session. */
static inline struct ow_id af_id(const struct front *front, enum ow_type type, int64_t value) {
    return (struct ow_id){(uint8_t)type, jg_span_of(front->id, front->id_size), 1, value};
}

/* How a link came to its end. */
enum ending {
    LIVE,
    DETACHED, /* in good order, also with its session or connection */
    CLOSED,   /* by a closing detach, which ends a durable subscription */
    BROKEN,   /* nobody can tell what the client did with its unsettled deliveries */
};

struct link;

struct link_ops {
    size_t size;
    void (*init)(struct link *link);
    /* Sets up the broker's side, and calls af_link_attach, now or later. */
    bool (*start)(struct link *link, struct jg_cause *cause);
    void (*delivery)(struct link *link, pn_delivery_t *delivery);
    /* Moves a woken link on. True to be called in the next flush as well. */
    bool (*advance)(struct link *link);
    /* The next step in ending the broker's side; true when none is left. It is called again after a wake. */
    bool (*wind_down)(struct link *link);
    /* The link's deliveries are about to be freed. */
    void (*unhook)(struct link *link);
    void (*describe)(struct link *link, json_t *connection);
    void (*deinit)(struct link *link);
};

struct link {
    struct front *front;
    const struct link_ops *ops;
    pn_link_t *amqp; /* NULL once the client's side is over */
    struct jg_list member, woken;
    struct request request;
    struct jg_destination address; /* as the client names it; JG_NOWHERE if it has none */
    enum ending ending;
    uint64_t ended_at;
    bool attached, owns_node, durable;
};

/* connection.c */
/* Stops hearing the client, finishes what it has sent, and then closes with `cause`, if any. */
void af_close(struct front *front, enum ending ending, const struct jg_cause *cause);
/* Closes both sides at once. What is in flight gets no outcome, since none is known. */
void af_abort(struct front *front, const struct jg_cause *cause);
struct jg_translation af_translation(struct front *front);

/* sasl.c */
void af_sasl_serve(struct front *front);
void af_sasl_conclude(struct front *front, bool success);

/* login.c */
/* Feeds the engine frame by frame, and holds back what follows a frame that the broker has to judge. */
void af_login_receive(struct front *front, struct jg_span bytes);
void af_login_with_password(struct front *front, struct jg_credentials offered);
void af_login_opened(struct front *front);
void af_login_negotiated(struct front *front);
/* Refuses the client in the way that its phase allows. */
void af_login_refuse(struct front *front, const struct jg_cause *cause);
void af_login_forget_password(struct front *front);

/* broker.c */
void af_broker_dial(struct front *front);
/* Closes the socket and forgets its requests; only for the time before the login. */
void af_broker_hang_up(struct front *front);
void af_broker_connected(struct front *front);
void af_broker_receive(struct front *front, struct jg_span bytes);
void af_broker_tick(struct front *front);
void af_tell(struct front *front, struct ow_command *command);
/* The broker has limits.broker_ms to answer. */
void af_ask(struct front *front, struct ow_command *command, struct request *request, answer_handler *answered);
/* For what a full broker may rightly delay. The request waits in `list`. */
void af_ask_patiently(struct front *front, struct ow_command *command, struct request *request,
                      answer_handler *answered, struct jg_list *list);
void af_forget(struct front *front, struct request *request);

/* link.c */
/* Any event of a session, link or delivery. */
void af_links_handle(struct front *front, pn_event_t *event);
void af_links_advance(struct front *front);
void af_links_end(struct front *front, enum ending ending);
/* Lets go of every link's client side, without a word to the client. */
void af_links_unhook(struct front *front);
void af_link_free(struct link *link);
void af_link_attach(struct link *link);
/* Refuses the attach, or detaches with the error. */
void af_link_fail(struct link *link, const struct jg_cause *cause);
/* Answers the client's detach now, ahead of the broker's side. */
void af_link_answer_detach(struct link *link);
/* An answer handler for link->request while winding down: a failure goes into the answer to the client's detach. */
answer_handler af_link_step_answered;

static inline void af_link_wake(struct link *link) { jg_list_append(&link->front->woken_links, &link->woken); }

/* The terminus that names the broker's node, as the client sent it and as we answer. */
static inline pn_terminus_t *af_asked_terminus(pn_link_t *amqp) {
    return pn_link_is_sender(amqp) ? pn_link_remote_source(amqp) : pn_link_remote_target(amqp);
}

static inline pn_terminus_t *af_own_terminus(pn_link_t *amqp) {
    return pn_link_is_sender(amqp) ? pn_link_source(amqp) : pn_link_target(amqp);
}

/* address.c */
extern const struct jg_addressing af_addressing;
/* Sets link->address from the terminus, less any options after a question mark, which go to *options. */
JG_CHECKED bool af_address_read(struct link *link, struct jg_span *options, struct jg_cause *cause);
/* False for a name that would make the broker drop the connection, or that it would read as another name. */
JG_CHECKED bool af_name_check(struct jg_span name, struct jg_cause *cause);
/* A wildcard or a composite: it stands for several destinations. */
bool af_name_is_plural(struct jg_span name);
/* The JMS side's name for one destination of a client's, in the station's arena or the address itself. */
JG_CHECKED bool af_address_resolve(struct front *front, struct jg_destination address, struct jg_destination *out,
                                   struct jg_cause *cause);
json_t *af_describe_destination(struct jg_destination destination);

/* node.c */
/* Creates a temporary destination for a dynamic terminus, and then starts the link. */
JG_CHECKED bool af_node_create(struct link *link, struct jg_cause *cause);
void af_node_delete(struct link *link);

/* producer.c: a lane to one destination, shared by the links that send there. */
struct producer {
    struct jg_lane lane;
    struct front *front;
    struct jg_entry entry;
    struct jg_list node, attaching; /* `attaching` holds senders that wait for the broker's consent */
    struct request request;
    struct ow_destination wire;
    struct jg_arena arena;
    int64_t serial, id_serial, sequence;
    size_t users;
    uint64_t idle_until;
};

extern const struct jg_relay_ops af_relay_ops;
/* Finds or makes the producer. Unless it is held, it lasts only while it has sends, and a little longer. */
struct producer *af_producer_for(struct front *front, struct jg_destination destination, struct jg_cause *cause);
void af_producer_hold(struct producer *producer);
void af_producer_let_go(struct producer *producer);
void af_producers_sweep(struct front *front);
void af_producers_fail(struct front *front, const struct jg_cause *cause);
void af_producers_free(struct front *front);

/* envelope.c: what the gateway notes about a message in its OpenWire id, and scheduling. */
JG_CHECKED bool af_envelope_seal(struct front *front, struct jg_message *message, struct ow_message *wire,
                                 struct jg_cause *cause);
/* Makes a dispatched message fit to be sent again. */
void af_envelope_reseal(const struct front *front, struct ow_message *wire);
JG_CHECKED bool af_envelope_open(struct front *front, const struct ow_message *wire, struct jg_message *message,
                                 struct jg_cause *cause);

/* sender.c; a coordinator is a sender too. */
struct sender {
    struct link link;
    struct jg_inlet inlet;
    struct producer **legs; /* one for each destination in its address; none if it is anonymous or a coordinator */
    size_t leg_count, authorised_legs;
    struct jg_list attaching, sends;
    size_t outstanding; /* transfers without an outcome */
    bool coordinator;
};

extern const struct link_ops af_sender_ops;
/* Attaches the link if the broker has consented to all of its destinations, or else asks for the next. */
void af_sender_authorise(struct sender *sender);
/* Settles a transfer as accepted, or as rejected for `cause`. */
void af_sender_settle(struct sender *sender, pn_delivery_t *transfer, const struct jg_cause *cause);

/* transaction.c */
struct transaction {
    struct jg_commit commit;
    struct front *front;
    struct jg_entry entry;
    struct jg_list node, deliveries;
    struct request request;
    struct sender *coordinator; /* NULL once that link is over */
    pn_delivery_t *discharge;
    int64_t serial;
    bool begun; /* on the broker */
};

/* A coordinator's message: a declare or a discharge. */
void af_transaction_control(struct sender *coordinator, pn_delivery_t *transfer, struct jg_span bytes);
/* Only one that has not been discharged. */
struct transaction *af_transaction_find(struct front *front, struct jg_span id, struct jg_cause *cause);
/* Makes the transaction of a transfer that will never be taken, if it has one, fail at its commit. */
void af_transaction_miss(struct front *front, pn_delivery_t *transfer);
void af_transaction_prepared(struct jg_commit *commit);
void af_transaction_published(struct jg_commit *commit);
/* Rolls back what the coordinator has declared and not discharged. */
void af_transactions_abandon(struct sender *coordinator);
void af_transactions_free(struct front *front);
