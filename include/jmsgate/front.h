/* What the network layer and a front know of each other. A front takes bytes and the time, and gives bytes, so tests
 * and fuzzers drive it with no socket. Every call but share and unshare is made on the connection's own worker. */
#pragma once

#include "jmsgate/route.h"

enum jg_side { JG_CLIENT, JG_BROKER, JG_SIDES };

#define JG_NEVER UINT64_MAX

/* One socket, as a front sees it. The host looks at it after each flush. */
struct jg_pipe {
    struct jg_buffer out; /* the front appends, the host consumes; if it has `failed`, the host ends the socket */
    bool paused;          /* read nothing for now; the host still reports a reset */
    bool shut;            /* write what is left, then end our direction only (TLS close_notify, FIN); reading goes on */
    bool closing;         /* write what is left, within a bounded time, then close; no call about this side follows */
};

struct jg_connection;

/* What a front may ask of the network layer. */
struct jg_host {
    /* Asks for a flush in this loop turn, from outside a call into this front. */
    void (*wake)(struct jg_connection *connection);
    /* Asks for a flush of every connection of the route that has `watching` set, on every worker. */
    void (*wake_watchers)(struct jg_connection *connection);
    /* Makes this the one connection of the process with that key, until it ends or claims another. If another holds
     * the key, that one is told to stop, this returns false, and a flush follows once it has ended: claim again. */
    bool (*claim)(struct jg_connection *connection, const struct jg_key *key);
};

struct jg_connection {
    /* Set by the host. */
    const struct jg_host *host;
    struct jg_station *station;
    char name[80];           /* for the log */
    char address[56];        /* the client's, with its port */
    const char *broker_host; /* set by the time of `connected` */
    const char *certified;   /* the subject of a verified client certificate, or NULL */
    bool loopback;
    uint64_t now; /* monotonic milliseconds */
    int64_t wall; /* epoch milliseconds */
    struct jg_quota quota;

    /* Set by the front. */
    struct jg_pipe pipes[JG_SIDES];
    uint64_t deadline; /* flush again at this time; JG_NEVER before each flush, which lowers it */
    /* Connect to the broker: `connected` or `lost` follows. The host clears it. If an earlier broker socket is
     * closing, the host ends that first and resets its pipe. */
    bool dial;
    bool watching;
    bool logged_in; /* until then the host keeps the log quiet about a client that sent nothing */
    /* Both sides are to be closed, as `closing` does it, and the front freed. The host logs `reason` as the
     * connection's one closing line: as a warning if it has a fault. */
    bool finished;
    struct jg_cause reason;
};

static inline void jg_connection_due(struct jg_connection *connection, uint64_t at) {
    if (at < connection->deadline) connection->deadline = at;
}

enum jg_stop {
    JG_STOP_DRAIN, /* the gateway is stopping: take nothing new, finish what is in flight, move the client on */
    JG_STOP_EVICT, /* the client has come back on another connection */
};

struct jg_front_ops {
    /* State for all connections of a route, for jg_route.shared; NULL without memory. Both may be NULL. */
    void *(*share)(const struct jg_route *route);
    void (*unshare)(void *shared);

    /* NULL without memory. The front enforces the login time-out. */
    void *(*open)(struct jg_connection *connection);
    void (*connected)(void *front);
    /* The bytes are borrowed for the call, and all are taken. */
    void (*receive)(void *front, enum jg_side side, struct jg_span bytes);
    /* That socket ended or could not be dialled; what is written to its pipe from now on is thrown away. */
    void (*lost)(void *front, enum jg_side side, const char *why);
    /* Once per loop turn in which any other call was made, at `deadline`, on a wake, and when a pipe that held more
     * than JG_LOW_WATER has been written down to that or less (again in the same turn if need be). The host then
     * flushes the window and writes. */
    void (*flush)(void *front);
    void (*stop)(void *front, enum jg_stop why);
    /* Adds user, client_id, backlog (sends without an outcome), and the arrays producers [{destination}] and
     * consumers [{destination, unacknowledged}] to a JSON object. */
    void (*describe)(void *front, json_t *object);
    /* At any time, finished or not. */
    void (*free)(void *front);
};

extern const struct jg_front_ops jg_jms_front;  /* OpenWire clients, an AMQP broker */
extern const struct jg_front_ops jg_amqp_front; /* AMQP clients, an OpenWire broker */
