/* The parts of the network layer, as they know each other. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "address.h"
#include "jmsgate/table.h"
#include "stream.h"

/* A service's part on one worker. */
struct jg_post {
    struct jg_station station;
    struct jg_worker *worker;
    struct jg_service *service;
    size_t index; /* of the service */
    struct jg_list watchers;
    atomic_bool wake_watchers;

    /* The stream to Valkey. */
    struct jg_stream *store;
    struct event store_retry;
    uint64_t store_retry_ms;
    const char *store_trouble; /* why it is to be closed at the end of the turn */
    bool store_tried;

    /* Read by the main thread. */
    struct jg_metrics metrics;
    jg_counter dial_failures, broker_heard, broker_failed, broker_lost;
    atomic_bool store_connected;
};

struct jg_worker {
    struct jg_loop loop;
    struct jg_server *server;
    struct jg_post *posts; /* one for each service */
    pthread_t thread;
    bool started, quitting;
    struct jg_list sessions;
    struct jg_list touched; /* to be flushed */
    struct jg_list active;  /* to be swept: they may hold buffers that they no longer need */
    bool stores_touched;
    size_t stores_untried;
    struct event tick;
    unsigned ticks;

    /* What other threads use. */
    _Alignas(64) atomic_size_t load; /* sessions */
    int doorbell;
    struct event doorbell_event;
    pthread_mutex_t mail_lock;
    struct jg_list mail; /* sessions with news */
    void (*visit)(struct jg_worker *worker, void *context);
    void *visit_context;
};

/* A listener's state on the main thread. */
struct jg_door {
    struct jg_server *server;
    struct jg_service *service;
    struct event events[JG_MAX_LISTEN_SOCKETS], reopen;
    bool open;
    atomic_size_t connections;
    uint64_t accepted, refused, last_complaint;
};

struct jg_server {
    struct event_base *base;
    struct jg_service *services;
    struct jg_door *doors;
    size_t service_count;
    struct jg_worker **workers;
    size_t worker_count, next_worker;
    size_t most_sessions; /* that the descriptor limit allows */
    uint64_t serial;
    int spare_fd;
    sem_t answered; /* a worker has started, or has run a visit */
    pthread_mutex_t claim_lock;
    struct jg_table claims;
};

enum jg_news { JG_NEWS_ARRIVED = 1, JG_NEWS_EVICTED = 2, JG_NEWS_WAKE = 4 };

/* One client and its broker connection. */
struct jg_session {
    struct jg_connection connection;
    struct jg_post *post;
    const struct jg_front_ops *ops;
    void *front; /* NULL until the client's handshakes are done */
    struct jg_stream *streams[JG_SIDES];
    bool gone[JG_SIDES];  /* lost or closed */
    bool heard[JG_SIDES]; /* it sent bytes of its protocol */
    struct jg_list all, touched, flushed, active, watching;
    struct event timer;
    uint64_t timer_at;
    uint64_t last_flush, broker_since;

    uint64_t serial, since;
    int fd; /* the client's, until the worker has taken it */
    struct jg_buffer proxy_header;
    char *certified;
    struct jg_errand *errand;

    /* Under the worker's mail_lock. */
    struct jg_list mail;
    unsigned news;

    /* Under the server's claim_lock. */
    struct jg_entry claim;
    struct jg_key claim_key;
    bool claiming;
    struct jg_list rivals, as_rival;
};

/* worker.c */
struct jg_worker *jg_worker_start(struct jg_server *server);
/* Waits until one more worker is ready for clients. */
void jg_worker_await(struct jg_server *server);
/* Once the threads of all workers have ended. */
void jg_worker_free(struct jg_worker *worker);
/* These three are for any thread. A visit is for the main thread, and returns when the worker has run it. */
void jg_worker_ring(struct jg_worker *worker);
void jg_worker_tell(struct jg_session *session, enum jg_news news);
void jg_worker_visit(struct jg_worker *worker, void (*visit)(struct jg_worker *worker, void *context), void *context);

/* arrival.c */
/* On the main thread. It takes the socket, unless it returns false for want of memory. An errand has no socket. */
JG_CHECKED bool jg_session_dispatch(struct jg_server *server, size_t service, int fd, const union jg_address *client,
                                    struct jg_errand *errand);
void jg_session_arrive(struct jg_session *session);

/* session.c */
extern const struct jg_host jg_session_host;
extern const struct jg_stream_ops jg_session_stream_ops;
void jg_session_open_front(struct jg_session *session);
void jg_session_on_timer(evutil_socket_t fd, short what, void *context);
/* Readies the session for a call into its front, and has it flushed in this turn. */
void jg_session_touch(struct jg_session *session);
void jg_session_flush(struct jg_session *session);
/* Does what the flush asked for. It may free the session. */
void jg_session_settle(struct jg_session *session);
void jg_session_stop(struct jg_session *session, enum jg_stop why);
void jg_session_sweep(struct jg_session *session);
/* Ends it for a reason of the network layer's own. */
#define jg_session_refuse(session, ...) \
    (jg_cause_set(&(session)->connection.reason, __VA_ARGS__), jg_session_refused(session))
void jg_session_refused(struct jg_session *session);
void jg_session_free(struct jg_session *session);

/* claims.c */
bool jg_claims_take(struct jg_connection *connection, const struct jg_key *key);
void jg_claims_give_up(struct jg_session *session);

/* store_link.c */
void jg_store_link_start(struct jg_post *post);
void jg_store_link_flush(struct jg_post *post);
void jg_store_link_stop(struct jg_post *post);

/* listener.c */
void jg_door_open(struct jg_door *door);
void jg_door_close(struct jg_door *door);
