/* The OpenWire server: what one JMS connection consists of. */
#pragma once

#include <stdlib.h>

#include "directory.h"
#include "jmsgate/broker.h"
#include "jmsgate/log.h"
#include "jmsgate/openwire_peer.h"
#include "jmsgate/relay.h"
#include "jmsgate/table.h"

/* How to answer a command. A failure that no one waits for goes to the client's exception listener. */
struct reply {
    int32_t id;
    bool wanted;
};

/* A producer's or consumer's id within its connection. */
struct member_key {
    int64_t session, value;
};

enum phase {
    AWAITING_LOGIN,
    CLAIMING, /* the connection id, from an earlier connection of this client */
    RETRYING, /* the broker still counts an earlier connection of this client, perhaps through another gateway */
    DIALLING,
    LOGGING_IN, /* to the broker, and then locking the client id */
    ACTIVE,
    LEAVING, /* the client has closed or gone, and sends await their outcomes */
    CLOSING, /* the broker's connection */
    CLOSED,
    ENDING, /* nothing is left but to close the socket */
};

struct shared {
    struct directory directory;
    atomic_size_t waiting_logins;
};

/* Who the client is. It lasts from one ConnectionInfo to the end of that JMS connection. */
struct identity {
    struct jg_span connection_id, client_id, user, password;
    struct jg_key claim;
    struct jg_key sender; /* scopes the sequence numbers of its producers */
    struct jg_link *client_id_lock;
    bool fault_tolerant, reconnected;
    bool may_resend; /* it has the failover transport, or is too old to say */
    uint64_t replay_until, retry_until, retry_pause;
};

struct front {
    struct jg_connection *connection;
    struct shared *shared;
    struct ow_peer peer;
    enum phase phase;
    struct reply phase_reply; /* to the ConnectionInfo or RemoveInfo that began the phase */
    uint64_t phase_ends;
    bool waiting_login, draining, reported_end;
    bool client_gone; /* what it sent before is still acted on, unless we are `deaf` to it */
    bool deaf;
    size_t unanswered; /* sends and commits that the client waits for */
    size_t holds;      /* while not 0, the next command has to wait */
    uint64_t outcomes_seen;

    struct identity identity;
    struct jg_broker *broker;
    struct jg_relay relay;
    struct jg_addressing addressing;
    struct jg_translation translation;
    struct jg_arena arena; /* for the command in hand */
    struct jg_delay delay; /* of the send in hand */

    struct jg_table sessions, producers, consumers, outlets, transactions, temporaries, deliveries, subscriptions;
    struct jg_list session_list, outlet_list, transaction_list, temporary_list;
    struct jg_list idle_outlets[2]; /* least recently used first; [1] are those to temporary destinations */
    size_t idle_outlet_count[2];
    struct jg_list stirred, timed, watchers; /* consumers */
    struct jg_list spare_tickets, spare_deliveries;
    size_t spare_ticket_count, spare_delivery_count;

    struct jg_link *coordinator;
    bool coordinator_ready, coordinator_absent;
    struct transaction *spare; /* declared ahead, only to give its id to the next commit */

    char producer_name[48]; /* in the ids of dispatches */
    uint64_t dispatches;
    size_t kept_bytes; /* of dispatched messages, in case they are poisoned */
    uint64_t *condemned;
    size_t condemned_count;
    struct directory_cache last_temporary;
};

struct session {
    struct jg_entry entry;
    int64_t id;
    struct jg_list node, producers, consumers;
};

static inline const struct jg_limits *front_limits(const struct front *front) {
    return &front->connection->station->route->limits;
}
static inline const struct jg_translation *front_translation(struct front *front, enum jg_direction direction) {
    front->translation.trust_user_id = direction == JG_TO_JMS;
    front->translation.now = front->connection->wall;
    return &front->translation;
}

static inline struct reply reply_to(const struct ow_command *command) {
    return (struct reply){command->id, command->response_required};
}
static inline struct member_key member_key(const struct ow_id *id) {
    return (struct member_key){id->session, id->value};
}

static inline struct ow_id member_id(const struct front *front, uint8_t type, struct member_key key) {
    return (struct ow_id){type, front->identity.connection_id, key.session, key.value};
}

/* A command's handler answers it, now or later; or returns false, and the caller answers with the cause. */
typedef bool handler(struct front *front, const struct ow_command *command, struct jg_cause *cause);

/* connection.c */
/* Ends the connection, which makes a failover client come back. */
void front_end(struct front *front, const struct jg_cause *cause);
/* Closes a client's socket, and then the JMS connection in good order. */
void front_drop_client(struct front *front, const struct jg_cause *cause);
void front_broker_closed(struct front *front, const struct jg_cause *cause);
size_t front_max_frame(const struct front *front);
/* Closes the JMS connection in good order. */
void front_leave(struct front *front, int64_t last_delivered);

/* login.c */
handler handle_connection_info;
void login_advance(struct front *front);
void login_connected(struct front *front);
void login_failed(struct front *front, const struct jg_cause *cause);
void login_stop_waiting(struct front *front);
void identity_deinit(struct identity *identity);

/* reply.c */
void send_command(struct front *front, const struct ow_command *command);
/* `cause` is NULL for a success. */
void answer(struct front *front, struct reply reply, const struct jg_cause *cause);
/* Answers even while the connection ends, with an exception of the given class. */
void answer_exception(struct front *front, struct reply reply, struct jg_span class_name, const char *text);
/* Logs, counts and answers a refused command other than a send. */
void refuse(struct front *front, struct reply reply, const char *what, const struct jg_cause *cause);
/* Whether commands may be a failover client's replay, to whose answers it does not listen. */
bool front_replaying(const struct front *front);

/* command.c */
void read_commands(struct front *front);
bool front_takes_commands(const struct front *front);
JG_CHECKED bool check_own(const struct front *front, const struct ow_id *id, struct jg_cause *cause);
JG_CHECKED bool check_room(const struct front *front, const struct jg_table *table, const char *what,
                           struct jg_cause *cause);
/* Java's text as standard UTF-8, in the front's arena. */
JG_CHECKED bool read_text(struct front *front, struct jg_span wire, struct jg_span *text, struct jg_cause *cause);
JG_CHECKED bool read_destination(struct front *front, struct ow_destination wire, struct jg_destination *out,
                                 struct jg_cause *cause);

/* session.c */
/* Makes the session if it is new: a client need not announce one. */
struct session *session_get(struct front *front, const struct ow_id *id, struct jg_cause *cause);
void session_remove(struct front *front, struct session *session, int64_t last_delivered);
handler handle_session_info, handle_remove_info;

/* outlet.c: the link for sends to one destination, shared by the connection's producers. */
struct outlet {
    struct jg_lane lane;
    struct front *front;
    struct jg_link *link;
    struct jg_entry entry;
    struct jg_span key;
    struct jg_span alias; /* what the broker called a temporary destination when the link opened */
    struct jg_list node, idle, waiters;
    uint64_t delay_ms;
    size_t users;
    bool superseded; /* by reloaded rules, or by a temporary destination that was made again */
    bool authorised; /* its last link was granted, and not ended by the broker */
    bool proven;     /* and the broker has taken a message */
};

/* The caller is one of its users until outlet_release. */
struct outlet *outlet_acquire(struct front *front, struct jg_destination destination, uint64_t delay_ms,
                              struct jg_cause *cause);
/* False if new sends to its destination have to go elsewhere. */
bool outlet_is_current(struct outlet *outlet);
void outlet_release(struct outlet *outlet);
void outlets_trim(struct front *front);
void outlets_free(struct front *front);
extern const struct jg_relay_ops outlet_ops;

/* producer.c */
handler handle_producer_info, handle_message;
/* `cause` says why the frame was too large. */
void refuse_oversized(struct front *front, const struct ow_command *command, const struct jg_cause *cause);
/* Answers once the broker has authorised every part of the destination. */
JG_CHECKED bool answer_when_open(struct front *front, struct jg_destination destination, struct reply reply,
                                 const struct member_key *producer, struct jg_cause *cause);
/* Tells an outlet's waiters that it has opened, or why not. */
void waiters_wake(struct outlet *outlet, const struct jg_cause *cause);
void producer_remove(struct front *front, struct member_key key);
void producers_remove(struct front *front, struct session *session);
void producers_describe(const struct session *session, json_t *array);
void tickets_free(struct front *front);

/* transaction.c */
struct transaction {
    struct jg_commit commit;
    struct front *front;
    struct jg_entry entry;
    int64_t number;
    struct jg_list node, inputs;
    enum {
        TRANSACTION_OPEN,
        TRANSACTION_CHECKING,
        TRANSACTION_QUEUED,
        TRANSACTION_DECLARING,
        TRANSACTION_PUBLISHING,
        TRANSACTION_DISCHARGING
    } step;
    struct reply reply;
    struct jg_span id; /* the broker's, if it has one */
};

handler handle_transaction_info;
struct transaction *transaction_find(struct front *front, const struct ow_id *id, struct jg_cause *cause);
void transaction_prepared(struct jg_commit *commit);
void transaction_published(struct jg_commit *commit);
/* Those that have not begun to commit. */
void transactions_roll_back(struct front *front);

/* temporary.c */
handler handle_destination_info;
bool owns_temporary(const struct front *front, struct jg_destination destination);
/* `deleted` says that they will not come back on another connection. */
void temporaries_remove(struct front *front, bool deleted);
/* The name under which the broker's side knows a destination. False for a temporary one that is gone. */
JG_CHECKED bool resolve_temporary(struct front *front, struct jg_destination *destination, struct jg_cause *cause);
void addressing_init(struct front *front);

/* consumer.c */
handler handle_consumer_info, handle_consumer_control, handle_message_pull;
void consumer_remove(struct front *front, const struct ow_id *id, int64_t last_delivered);
void consumers_remove(struct session *session, int64_t last_delivered);
/* Moves on the consumers that something has happened to. */
void consumers_advance(struct front *front);
void consumers_check_timers(struct front *front);
void consumers_describe(const struct session *session, json_t *array);
JG_CHECKED bool check_subscription_idle(const struct front *front, struct jg_span name, struct jg_cause *cause);

/* subscription.c */
handler handle_remove_subscription;

/* ack.c */
handler handle_message_ack;

/* delivery.c */
void deliveries_free(struct front *front);

/* advisory.c */
/* Tells the client of temporary destinations that came or went. Unless `urgent`, not while its socket is full. */
void advisories_send(struct front *front, bool urgent);
