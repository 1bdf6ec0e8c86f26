/* A message's way through the gateway, in no protocol's terms: rules, the duplicate window, order and transactions.
 * A connection has one relay. Sends go from the client to the broker along lanes, one per destination; deliveries
 * come back through feeds, one per consumer. The front embeds these structures in its own and supplies the protocol. */
#pragma once

#include "jmsgate/front.h"
#include "jmsgate/list.h"

struct jg_relay;
struct jg_lane;
struct jg_send;
struct jg_commit;

struct jg_relay_ops {
    /* Appends a message, with rules applied, as the broker's protocol wants it. */
    bool (*encode)(struct jg_lane *lane, struct jg_message *message, struct jg_buffer *out, struct jg_cause *cause);
    /* Has the broker authorise the lane; jg_lane_opened or jg_lane_fail follows, now or later. */
    void (*open)(struct jg_lane *lane);
    /* Whether an open lane can take one more send now. It is asked again at each jg_relay_flush. */
    bool (*ready)(struct jg_lane *lane);
    /* Writes a send, and may take the bytes; jg_send_settle or jg_lane_fail follows later. False without memory. */
    bool (*transmit)(struct jg_send *send, struct jg_buffer *bytes);
    /* A commit has passed its checks and holds its ids: begin the broker's transaction, if any, and call
     * jg_commit_publish, now or later. `outgoing` says how many sends there will be. */
    void (*prepared)(struct jg_commit *commit);
    /* The commit's sends all have outcomes, or it failed (see its `cause`), perhaps without having been prepared.
     * Finish the broker's transaction, then call jg_commit_end, now or later. */
    void (*published)(struct jg_commit *commit);
};

struct jg_relay {
    struct jg_connection *connection;
    const struct jg_relay_ops *ops;
    enum jg_direction direction; /* of sends */
    /* The front may set: */
    struct jg_span broker_id_property; /* one that the broker would deduplicate by itself, and so is hidden from it */
    bool impatient;                    /* waiting on would deadlock, so that patient sends time out too */

    struct jg_list busy_lanes, commits;
    size_t backlog; /* sends without an outcome */
    size_t queued_bytes, receipts_asked;
    uint64_t outcomes;
    uint64_t log_window_end, logged;
    bool told_rationing;
};

void jg_relay_init(struct jg_relay *relay, struct jg_connection *connection, const struct jg_relay_ops *ops,
                   enum jg_direction direction);
/* Moves on whatever waits. Call it in each flush, before the protocol's output is written. */
void jg_relay_flush(struct jg_relay *relay);
/* Enough is waiting that the client should be slowed. */
bool jg_relay_congested(const struct jg_relay *relay);
static inline bool jg_relay_idle(const struct jg_relay *relay) {
    return !relay->backlog && jg_list_empty(&relay->commits);
}

enum jg_lane_state { JG_LANE_CLOSED, JG_LANE_OPENING, JG_LANE_OPEN };

struct jg_lane {
    struct jg_relay *relay;
    struct jg_destination destination; /* as the JMS side names it */
    struct jg_destination target;      /* as the broker's side names it */
    struct jg_plan *plan;
    struct jg_key scope;
    enum jg_lane_state state;
    bool on_trial; /* the front may set it: the broker will judge the right to send only by the first message */
    size_t max_size;
    size_t sends; /* that refer to this lane, held ones too: it must not be freed before this is 0 */

    struct jg_list busy;                    /* in the relay, while sends wait */
    struct jg_list asked, queue, in_flight; /* `asked` is the front of the queue, on which the window was consulted */
    size_t asked_count;
    uint64_t moved_at;
};

/* Copies the name. A lane starts closed, and the relay opens it, also again after a failure, when a send needs it. */
JG_CHECKED bool jg_lane_init(struct jg_lane *lane, struct jg_relay *relay, struct jg_destination destination);
/* Fail the lane and end its commits first. */
void jg_lane_deinit(struct jg_lane *lane);
/* Takes up reloaded rules. False if they send this destination elsewhere: then use a new lane for new sends. */
bool jg_lane_refresh(struct jg_lane *lane);
/* Opens a closed lane ahead of its sends. */
void jg_lane_open(struct jg_lane *lane);
/* `max_size` is the broker's limit on a message, or 0. */
void jg_lane_opened(struct jg_lane *lane, size_t max_size);
/* Closes the lane and fails its sends, those in flight too, and the commits that wait for it to open. */
void jg_lane_fail(struct jg_lane *lane, const struct jg_cause *cause);

/* A send's place in its dealings with the window. */
enum jg_gate { JG_GATE_NEW, JG_GATE_ASKING, JG_GATE_BUSY, JG_GATE_CLEAR, JG_GATE_DUPLICATE, JG_GATE_REFUSED };

/* Tracks how long a send or a commit has waited for a racing copy. */
struct jg_race {
    uint64_t since, retry_at, outcomes;
};

struct jg_send {
    /* The front sets these; jg_relay_send fills in the rest. */
    struct jg_lane *lane;
    /* Called exactly once, perhaps at once; `cause` is NULL for a success, which includes a dropped duplicate.
     * The relay has counted and logged a failure. It may free the send and submit others, but not end a lane. */
    void (*done)(struct jg_send *send, const struct jg_cause *cause);
    const struct jg_key *producer; /* with `sequence`, identifies a failover resend; or NULL. Read only in the call. */
    uint64_t sequence;
    bool patient; /* the client could not be told of a failure, so the send waits for credit without a time limit */

    struct jg_commit *commit; /* for a send that the relay holds for a transaction */
    struct jg_list node;
    struct jg_buffer bytes; /* while it waits */
    size_t size;
    uint64_t sent_at;
    enum jg_gate gate;
    enum jg_duplicate id_kind;
    bool kept, queued, accepted;
    struct jg_race race;
    struct jg_request request;
    struct jg_claim claims[2];
};

/* Applies the rules to a client's message, consults the window, and sends it on in order. */
void jg_relay_send(struct jg_send *send, struct jg_message *message);
/* Sends what the gateway itself publishes, past rules and window. It may take the bytes. */
void jg_relay_publish(struct jg_send *send, struct jg_buffer *bytes);
/* The broker's answer to a transmitted send; NULL for accepted. */
void jg_send_settle(struct jg_send *send, const struct jg_cause *cause);
/* Counts and logs a send that the front refused before it reached the relay. */
void jg_relay_count_refusal(struct jg_relay *relay, struct jg_span destination, const struct jg_cause *cause);

enum jg_commit_state {
    JG_COMMIT_HOLDING,
    JG_COMMIT_OPENING,
    JG_COMMIT_RESERVING,
    JG_COMMIT_PREPARED,
    JG_COMMIT_PUBLISHING,
    JG_COMMIT_PUBLISHED
};

/* A transaction's sends. They are held until commit on every broker, so that a rollback never reaches it. */
struct jg_commit {
    struct jg_relay *relay;
    enum jg_commit_state state;
    struct jg_cause cause; /* the first failure; it makes the commit fail */
    size_t outgoing;       /* sends that are not duplicates */
    size_t accepted;       /* by the broker */
    bool in_doubt;         /* a send was lost in flight */

    struct jg_list node, sends;
    size_t size, unsettled;
    struct jg_send *scout; /* goes out alone, ahead of the rest */
    bool scouting;
    enum jg_gate gate;
    struct jg_race race;
    struct jg_request request;
};

void jg_commit_init(struct jg_commit *commit, struct jg_relay *relay);
/* Holds a client's message. A failure is counted and logged, and makes the commit fail. */
JG_CHECKED bool jg_commit_add(struct jg_commit *commit, struct jg_lane *lane, struct jg_message *message,
                              struct jg_cause *cause);
/* Makes the commit fail, unless it already does. */
void jg_commit_spoil(struct jg_commit *commit, const struct jg_cause *cause);
/* Checks every lane and size, collapses repeats and reserves all ids or none. The callbacks come from jg_relay_flush.
 */
void jg_commit_start(struct jg_commit *commit);
/* After `prepared`. A spoiled commit sends nothing more. */
void jg_commit_publish(struct jg_commit *commit);
/* Frees what the commit holds, in any state in which none of its sends is on a lane. `stored` says that the broker
 * keeps the sends that it accepted: then their ids are confirmed. A rollback is jg_commit_end(commit, false). */
void jg_commit_end(struct jg_commit *commit, bool stored);

/* One consumer's deliveries. */
struct jg_feed {
    struct jg_relay *relay;
    struct jg_destination destination; /* as the JMS side names it; JG_NOWHERE when each message names its own */
    struct jg_key scope;
    bool has_scope;
    struct jg_plan *plan;
    struct jg_destination planned;
};

/* A delivery's dealings with the window, under on_delivery. It starts as zeros, and must not move. */
struct jg_receipt {
    struct jg_claim claim; /* its window_ms is 0 when there is nothing to do */
    struct jg_request request;
    struct jg_relay *relay;
};

/* Before a delivery is freed, and for one whose acknowledgement is not to count. */
void jg_receipt_void(struct jg_receipt *receipt);

/* `owner` names what acknowledges for on_delivery: the queue, or a client id with a subscription's name, or something
 * unique to a non-durable subscriber. With no parts nothing is dropped, as for a browser. Copies the name. */
JG_CHECKED bool jg_feed_init(struct jg_feed *feed, struct jg_relay *relay, struct jg_destination destination,
                             const struct jg_span *owner, size_t owner_parts);
void jg_feed_deinit(struct jg_feed *feed);
/* The rules of a feed with a destination, or of the last message of one without; else NULL. */
const struct jg_plan *jg_feed_plan(struct jg_feed *feed);

/* Turns the broker's message into what the consumer sees, perhaps more than once for a delivery. */
JG_CHECKED bool jg_feed_prepare(struct jg_feed *feed, struct jg_message *message, struct jg_receipt *receipt,
                                struct jg_cause *cause);

enum jg_admission {
    JG_ADMIT,
    JG_DROP, /* acknowledged before: settle it as consumed. It has been counted. */
    JG_WAIT, /* hold this and later deliveries, and ask again about this one at each flush */
};

enum jg_admission jg_feed_admit(struct jg_feed *feed, struct jg_receipt *receipt);
/* A shared store is being asked about some delivery, so those that wait behind it should ask now, not each in its turn.
 */
static inline bool jg_relay_asks_ahead(const struct jg_relay *relay) { return relay->receipts_asked; }
/* Does nothing at other times. */
void jg_receipt_ask_ahead(struct jg_receipt *receipt);
enum { JG_RATION = 32 };
/* How many of the `wanted` messages to ask the broker for, for a consumer that has `outstanding` ones. What was asked
 * for cannot be recalled, so while memory is short that is a ration at a time, and while it is full a ration in all.
 * If it is fewer, the connection is flushed again soon, since other connections may free memory. */
size_t jg_relay_ration(struct jg_relay *relay, size_t wanted, size_t outstanding);
/* The consumer's acknowledgement is final. */
void jg_receipt_acknowledge(struct jg_receipt *receipt);
/* Counts a message that goes to a consumer. */
void jg_relay_count_delivery(struct jg_relay *relay, size_t size);

enum jg_id_source { JG_ID_NONE, JG_ID_EXPLICIT, JG_ID_CONTENT, JG_ID_INHERITED };

struct jg_dedup_id {
    enum jg_id_source source; /* an inherited id is not checked */
    struct jg_span text;      /* borrows from the message or from `storage` */
    char storage[2 * JG_DIGEST_SIZE];
};

/* Picks the id of a message that has not had rules applied yet. */
JG_CHECKED bool jg_dedup_id_of(const struct jg_dedup_settings *settings, enum jg_direction direction,
                               struct jg_message *message, struct jg_dedup_id *id, struct jg_cause *cause);
