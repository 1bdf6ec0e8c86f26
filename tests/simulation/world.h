/* A gateway without sockets, between model clients and a model broker. Every choice comes from a seed or from a
 * fuzzer's input, and a ledger checks the gateway's promises while the run goes on. */
#pragma once

#include "check.h"
#include "jmsgate/front.h"
#include "jmsgate/reader.h"
#include "jmsgate/table.h"

enum setting { JMS_TO_RABBITMQ, JMS_TO_ARTEMIS, JMS_TO_ACTIVEMQ, AMQP_TO_ACTIVEMQ, SETTINGS };

/* Each run has its own subset, since some promises only hold without certain faults. */
enum fault {
    CLIENT_CUTS = 1 << 0,
    BROKER_CUTS = 1 << 1,
    REFUSALS = 1 << 2,
    LINK_ENDS = 1 << 3,
    STALLS = 1 << 4,
    LONG_WAITS = 1 << 5,
    DRAINS = 1 << 6,
    RELOADS = 1 << 7,
    SLOW_WINDOW = 1 << 8,
    TIGHT_LIMITS = 1 << 9,
    LARGE_MESSAGES = 1 << 10,
    ODD_REQUESTS = 1 << 11, /* every other feature, on destinations that the ledger does not follow */
    GARBAGE = 1 << 12,      /* damaged bytes: then only memory and termination are checked */
    ALL_FAULTS = (1 << 13) - 1,
};

struct plan {
    enum setting setting;
    unsigned faults, steps;
    uint64_t seed;
    struct jg_span input;     /* if present it replaces the seed, and the faults end where it does */
    size_t doomed_allocation; /* counted from 1; 0 for none */
};

struct tally {
    size_t allocations, confirmed, refused, consumed, committed, duplicates, dead_letters;
};

/* Aborts at a broken promise. */
struct tally simulate(const struct plan *plan);

/* The rest is for the parts of the simulation. */

enum stage {
    STORM,    /* faults, and clients that do anything */
    CALM,     /* clients start nothing new, and all that they have asked for must be answered */
    EMPTYING, /* clients consume everything */
    CLOSING,
};

extern struct world {
    struct plan plan;
    struct jg_reader input;
    enum stage stage;
    uint64_t now, serial, progress;
    bool doubt;   /* the gateway may not have learnt of something that the broker stored */
    bool damaged; /* a peer's bytes were changed */
    bool in_gateway;
    struct jg_route route;
    struct jg_station station;
    struct jg_metrics metrics;
    struct jg_pool pool;
    struct tally tally;
} world;

#define PROMISE(condition, ...) CHECK(world.damaged || (condition), __VA_ARGS__)

size_t choose(size_t bound);
static inline bool one_in(size_t times) { return choose(times) == times - 1; }
static inline bool may(enum fault fault) { return world.stage == STORM && world.plan.faults & fault; }
static inline bool strikes(enum fault fault, size_t times) { return may(fault) && one_in(times); }

/* host.c: sockets, and the network layer's part. */

struct wire;

struct peer_ops {
    /* `client` is the index of a client, and means nothing to a broker. */
    void *(*open)(struct wire *wire, size_t client);
    void (*receive)(void *peer, struct jg_span bytes);
    /* Does something of its own accord. */
    void (*act)(void *peer);
    void (*free)(void *peer);
    /* For a client, at the end of the CALM stage. */
    void (*check_answered)(void *peer);
};

extern const struct peer_ops jms_client, amqp_client, amqp_broker, openwire_broker;
void jms_clients_reset(void);
void amqp_clients_reset(void);

struct wire {
    struct call *call; /* NULL once the gateway has let go */
    enum jg_side side;
    const struct peer_ops *ops;
    void *peer; /* NULL before it has connected and once it has gone */
    struct jg_buffer to_gateway, to_peer;
    bool used, dialling, stalled;
    bool hung_up;   /* the peer sets this to close its end */
    bool shut;      /* the peer finds the end after `to_peer` */
    bool half_open; /* the gateway is not told that the peer has gone */
};

enum { CLIENTS = 2, MOST_WIRES = 32 };
extern struct wire wires[MOST_WIRES];

void host_connect(size_t client);
void wire_to_gateway(struct wire *wire, size_t most);
void wire_to_peer(struct wire *wire, size_t most);
void wire_cut(struct wire *wire);
/* Flushes and settles the connections that anything has happened to. */
void host_turn(void);
void host_drain(struct wire *wire);
void host_describe(struct wire *wire);
uint64_t host_deadline(void);
/* Whether a connection has lost one of its sides, or been told to stop, and still exists. */
bool host_lingers(void);
/* Frees every connection where it stands, as the end of the drain time does. */
void host_kill(void);

/* wrap.c */
void window_answer(size_t most);

/* ledger.c: what the clients did and what the broker holds. Message 0 stands for all that it does not follow. */

enum { QUEUES = 2, DEAD_LETTERS = QUEUES, ELSEWHERE, MOST_MESSAGES = 512 };

struct sent {
    size_t queue, size;
    unsigned id;                    /* for deduplication; 0 for none */
    uint64_t producer, socket;      /* order holds within a producer; 0 for none */
    uint64_t transaction, input_of; /* that has sent it, and that last acknowledged it */
    unsigned stored;
    bool unconfirmed; /* its sender waits for no outcome */
    bool withdrawn, acknowledged, buried;
};

extern struct sent sent[MOST_MESSAGES];
extern const char *const queue_names[ELSEWHERE];

void ledger_reset(void);
size_t queue_of(struct jg_span address);
/* Numbers a new message; 0 when there have been enough. */
uint32_t ledger_add(struct sent message);
/* Valid until the next call. */
struct jg_span body_of(uint32_t number);
/* Checks every byte. */
uint32_t number_of(struct jg_span body);
/* What a client has been told, or has decided. */
void ledger_confirm(uint32_t number);
void ledger_confirm_silent(uint64_t socket);
void ledger_end_transaction(uint64_t transaction, bool committed);

struct item {
    enum { STAGED, READY, HELD, GONE } state;
    uint32_t number;
    size_t queue;
    struct jg_buffer bytes;
    const void *holder;
    uint64_t held_at;
    uint64_t transaction; /* that has sent or consumed it */
};

enum { MOST_ITEMS = 4 * MOST_MESSAGES };
extern struct item items[MOST_ITEMS];
extern size_t item_count;

/* False when the broker is full. */
bool broker_store(size_t queue, uint32_t number, struct jg_span bytes, uint64_t transaction);
/* The next message for `holder`. A browser passes a cursor, and leaves the message where it is. */
struct item *broker_next(size_t queue, const void *holder, size_t *cursor);
void broker_consume(struct item *item, uint64_t transaction);
void broker_release(const void *holder);
void broker_end_transaction(uint64_t transaction, bool commit);
bool broker_is_empty(void);
