/* The network layer: listeners on the calling thread's event loop, and workers that each own a loop and both sockets
 * of their connections. Every function here is for that one calling thread. */
#pragma once

#include <event2/event.h>

#include "jmsgate/front.h"
#include "jmsgate/tls.h"
#include "jmsgate/url.h"

enum { JG_MAX_LISTEN_SOCKETS = 4 };

/* One socket for each address that a listener's host name has. */
struct jg_listener {
    int sockets[JG_MAX_LISTEN_SOCKETS];
    size_t count;
};

/* Binds and listens. Port 0 in *url becomes the port that the system gave. */
JG_CHECKED bool jg_listener_open(struct jg_listener *listener, struct jg_url *url, struct jg_cause *cause);
void jg_listener_close(struct jg_listener *listener);
/* True if only this machine can reach a listener at `url`. */
bool jg_url_is_loopback(const struct jg_url *url);

/* Servers that stand in for each other. */
struct jg_target {
    const struct jg_url *urls;
    size_t count;
    struct jg_tls *tls;      /* for the URLs that ask for it */
    uint64_t connect_ms;     /* for each address, with its TLS handshake */
    atomic_size_t preferred; /* the URL that worked last is tried first */
};

/* A route with all that it needs to be served. Its owner frees these parts after the server. */
struct jg_service {
    struct jg_route route;
    const struct jg_front_ops *front;
    struct jg_url url;
    struct jg_listener listener; /* may have no sockets */
    struct jg_tls *tls;
    bool proxy_protocol;
    uint64_t handshake_ms; /* for a client's PROXY header and TLS handshake */
    struct jg_target broker;
    struct jg_target valkey; /* no URLs unless the store is shared */
    struct jg_store *store;
    struct jg_rules *rules;
};

struct jg_server;
/* Starts the workers and accepts on `base`, which must have been made after evthread_use_pthreads. */
struct jg_server *jg_server_new(struct event_base *base, struct jg_service *services, size_t service_count,
                                size_t worker_count, struct jg_cause *cause);
/* Cuts off the connections that are left. */
void jg_server_free(struct jg_server *server);

/* Gives the workers each service's `rules` as they are now. */
void jg_server_adopt_rules(struct jg_server *server);
/* Closes the listeners and asks every connection to end. */
void jg_server_drain(struct jg_server *server);
/* True once no connection is left and no socket still has last bytes to deliver. */
bool jg_server_idle(const struct jg_server *server);

struct jg_service_sample {
    struct jg_metrics metrics; /* summed over the workers */
    uint64_t connections, accepted, dial_failures;
    /* The latest time of each in monotonic milliseconds, or 0. */
    uint64_t broker_heard;  /* bytes for a client that is logged in */
    uint64_t broker_failed; /* no connection, or one without a word */
    uint64_t broker_lost;   /* a connection ended by the broker's side, which may mean nothing */
    bool store_connected;   /* on every worker; true for a store that is not shared */
};

void jg_server_sample(const struct jg_server *server, size_t service, struct jg_service_sample *sample);
/* Appends an object for each client, until the array has `most` of them. */
void jg_server_describe(struct jg_server *server, json_t *array, size_t most);

/* A connection to a service's broker that no client asked for. */
struct jg_errand {
    const struct jg_front_ops *front;
    struct event *done;      /* made active once the fields below are set */
    struct jg_buffer output; /* what the front wrote to its JG_CLIENT pipe; the caller frees it */
    struct jg_cause reason;
};

/* False without memory. The errand must stay until it is done or the server has been freed. */
JG_CHECKED bool jg_server_run_errand(struct jg_server *server, size_t service, struct jg_errand *errand);

/* The clock of jg_connection.now. */
uint64_t jg_monotonic_ms(void);
