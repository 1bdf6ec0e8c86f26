/* One connection to an AMQP 1.0 broker, in JMS's terms. The caller says what it wants a link for; the broker's profile
 * knows the addresses, the topology and the traps. Set-up and tear-down run one at a time, in the order asked. */
#pragma once

#include "jmsgate/amqp_engine.h"
#include "jmsgate/front.h"
#include "jmsgate/selector.h"

enum jg_feature {
    JG_FEATURE_QUEUES,
    JG_FEATURE_TOPICS,
    JG_FEATURE_TOPIC_WILDCARDS,
    JG_FEATURE_QUEUE_WILDCARDS,
    JG_FEATURE_DURABLE,
    JG_FEATURE_CLIENT_ID,
    JG_FEATURE_VIRTUAL_TOPICS,
    JG_FEATURE_COMPOSITE,
    JG_FEATURE_TEMPORARY,
    JG_FEATURE_SELECTORS,
    JG_FEATURE_BROWSING,
    JG_FEATURE_TRANSACTIONS,
    JG_FEATURE_XA,
    JG_FEATURE_REDELIVERY,
    JG_FEATURE_DEAD_LETTERS,
    JG_FEATURE_EXPIRY,
    JG_FEATURE_PRIORITY,
    JG_FEATURE_DELAY,
    JG_FEATURE_REPEAT,
    JG_FEATURE_GROUPS,
    JG_FEATURE_EXCLUSIVE,
    JG_FEATURE_RETROACTIVE,
    JG_FEATURE_ADVISORIES,
    JG_FEATURES
};

enum jg_support { JG_NATIVE, JG_EMULATED, JG_REFUSED };

/* The names that a route's `profile` may have, ending with NULL. */
extern const char *const jg_profile_names[];
/* The manual's table of feature by broker, in Markdown. */
void jg_features_write_table(struct jg_buffer *out);

struct jg_broker;

struct jg_broker_ops {
    /* Logged in; the profile is known. */
    void (*opened)(void *owner);
    /* Final, and called once. `cause` is NULL after jg_broker_close. Every link has ended after this returns. */
    void (*closed)(void *owner, const struct jg_cause *cause);
};

/* Starts the login on the connection's broker pipe. NULL with a cause. Callbacks come only from jg_broker_receive,
 * jg_broker_lost and jg_broker_run. */
struct jg_broker *jg_broker_new(struct jg_connection *connection, struct jg_credentials credentials,
                                struct jg_span client_id, const struct jg_broker_ops *ops, void *owner,
                                struct jg_cause *cause);
/* Frees its links too, with no callbacks. */
void jg_broker_free(struct jg_broker *broker);
void jg_broker_receive(struct jg_broker *broker, struct jg_span bytes);
void jg_broker_lost(struct jg_broker *broker, const char *why);
/* Starts set-up that is due, keeps the time-outs and writes. True if it called back: then the owner may have more to
 * do. */
bool jg_broker_run(struct jg_broker *broker);
/* Closes the connection after the links that are closing. */
void jg_broker_close(struct jg_broker *broker);
struct jg_engine *jg_broker_engine(struct jg_broker *broker);

/* The rest is for an opened broker. */

enum jg_support jg_broker_supports(const struct jg_broker *broker, enum jg_feature feature);
/* What the broker is and which features it gives, as text. */
void jg_broker_write_features(const struct jg_broker *broker, struct jg_buffer *out);
/* Fills in what translation needs to know about this broker. */
void jg_broker_translation(const struct jg_broker *broker, struct jg_translation *how);
/* A property by which the broker would drop duplicates itself, or absent. */
struct jg_span jg_broker_id_property(const struct jg_broker *broker);

/* A destination whose name starts with this stands for the AMQP address that follows. */
#define JG_VERBATIM "amqp:"
/* Appends such a name for an address. */
void jg_write_verbatim(struct jg_buffer *name, struct jg_span address);
void jg_broker_write_address(const struct jg_broker *broker, struct jg_destination destination, struct jg_buffer *out);
/* As jg_addressing.read. An address that no JMS name stands for gets a verbatim one. */
bool jg_broker_read_address(const struct jg_broker *broker, struct jg_span address, enum jg_kind hint,
                            struct jg_arena *arena, struct jg_destination *out);
/* Whether a temporary destination's address follows from its name. If not, the broker picks one: jg_link_address. */
bool jg_broker_names_temporaries(const struct jg_broker *broker);
/* For a message without `to`: the destination that the broker's own annotations name, if any. */
struct jg_destination jg_broker_routed_to(const struct jg_broker *broker, struct jg_span bytes);
/* Whether the name has an ActiveMQ wildcard. */
bool jg_is_pattern(struct jg_span name);

struct jg_delay {
    int64_t ms;       /* to add to the expiry: as on ActiveMQ, the time to live starts when the delay ends */
    uint64_t lane_ms; /* not 0 if the delay is a link of its own */
};

/* Turns ActiveMQ's scheduling properties into the broker's way. */
JG_CHECKED bool jg_broker_schedule(const struct jg_broker *broker, struct jg_message *message, int64_t now,
                                   struct jg_delay *delay, struct jg_cause *cause);
/* Makes a delivered message look as ActiveMQ's scheduler would have left it. */
void jg_broker_unschedule(const struct jg_broker *broker, struct jg_message *message, int64_t now);

enum jg_purpose {
    JG_FOR_SENDING,
    JG_FOR_RECEIVING,
    JG_FOR_BROWSING,
    JG_FOR_TEMPORARY,   /* the destination exists until the link is closed */
    JG_FOR_UNSUBSCRIBE, /* done when ready */
    JG_FOR_CLIENT_ID,   /* no other connection gets this client id until the link is closed */
    JG_FOR_COUNTING,    /* a queue's consumers, where jg_link_traits.groups_unguarded */
    JG_FOR_TRANSACTIONS,
};

/* Borrowed only for jg_broker_open. */
struct jg_want {
    enum jg_purpose purpose;
    struct jg_destination destination; /* as the broker's side names it */
    const struct jg_plan *plan;        /* or NULL */
    uint64_t delay_ms;
    struct jg_span subscription;
    const struct jg_selector *selector; /* or NULL. The broker may pass more than it matches. */
    struct jg_span selector_text;
    bool no_local, exclusive, retroactive;
    bool proven; /* the broker has taken a message for this destination on an earlier link */
    int8_t priority;
};

struct jg_link_ops {
    void (*ready)(void *owner);
    /* Refused, or lost later. The link and its deliveries are gone when this returns. */
    void (*ended)(void *owner, const struct jg_cause *cause);
    /* A sender's delivery has an outcome: `cause` is NULL if the broker has the message. It is settled afterwards. */
    void (*outcome)(void *context, const struct jg_cause *cause);
    /* A receiver has a whole message, whose bytes the owner may swap out. They are NULL, with a cause, past a limit. */
    void (*arrived)(void *owner, pn_delivery_t *delivery, struct jg_buffer *bytes, const struct jg_cause *cause);
    /* A receiver's credit has been drained. */
    void (*drained)(void *owner);
};

/* What a ready link turned out to be. */
struct jg_link_traits {
    bool copies;               /* a browser's deliveries are copies: settle them. Otherwise hold them until the end. */
    bool sticky;               /* what is released comes back on this link: only closing it gives messages to others */
    bool racy_drains;          /* one soon after another may go unanswered, or be answered before the queue was read */
    bool lasting_transactions; /* a coordinator lets an unused transaction stay open for any time */
    bool counts_failures;      /* delivery-count tells of failed deliveries; else only first-acquirer hints at them */
    bool groups_unguarded;     /* the queue would spread a message group over its consumers */
    bool unwatched;            /* until a sender's first message, the broker would not say that its queue was deleted */
    bool on_trial;             /* the broker judges a sender's right only by its first message */
    bool provisional;          /* and the sender uses up a scarce session: open it anew when it is `proven` */
    bool rejects_in_part;      /* a rejected message may have reached some subscribers */
    size_t consumers;          /* JG_FOR_COUNTING */
    size_t page; /* it sends no more than this until it gets an outcome or new credit; 0 for no such bound */
};

struct jg_link;

/* `ready` or `ended` follows. NULL, with a cause, for what can be refused at once. */
struct jg_link *jg_broker_open(struct jg_broker *broker, const struct jg_want *want, const struct jg_link_ops *ops,
                               void *owner, struct jg_cause *cause);
/* Gives the link up, in any state; no callback follows. The broker takes back what is unsettled. Accepts NULL. */
void jg_link_close(struct jg_link *link);
const struct jg_link_traits *jg_link_traits(const struct jg_link *link);
struct jg_span jg_link_address(const struct jg_link *link);
/* Of a ready sender or receiver. */
pn_link_t *jg_link_pn(const struct jg_link *link);
/* Sends unsettled; `outcome` gets the context. */
JG_CHECKED bool jg_link_send(struct jg_link *link, struct jg_buffer *bytes, struct jg_span transaction, void *context);
/* Gives a delivery back; `failed` says that an application may have seen it. */
void jg_link_return(struct jg_link *link, pn_delivery_t *delivery, bool failed);

/* On a ready JG_FOR_TRANSACTIONS link. In the `outcome` of a declare, jg_link_declared gives the transaction's id. */
JG_CHECKED bool jg_link_declare(struct jg_link *link, void *context);
struct jg_span jg_link_declared(const struct jg_link *link);
JG_CHECKED bool jg_link_discharge(struct jg_link *link, struct jg_span transaction, bool fail, void *context);

/* Logs in, writes the broker's features to the client's pipe, and finishes. */
extern const struct jg_front_ops jg_probe_front;
