/* ActiveMQ's Java client, with or without its failover transport. */
#pragma once

#include "jmsgate/openwire_peer.h"
#include "world.h"

enum { CONSUMERS = 3, MOST_RECEIVED = 1024, MOST_REQUESTS = 256 };
enum request_kind { NO_REQUEST, LOGIN, SEND, CONSUME, COMMIT, LEAVE, OTHER };

struct consumer {
    int64_t id; /* 0 for none */
    size_t queue;
    int32_t prefetch;
    bool browser, transacted, final;
    bool pulling, hurried, browsed;
    size_t count;    /* received and not acknowledged */
    size_t enlisted; /* the first so many are acknowledged in the open transaction */
    struct {
        int64_t sequence;
        uint32_t number;
    } received[MOST_RECEIVED];
};

struct client {
    struct ow_peer peer;
    struct wire *wire;
    struct application *application;
    struct jg_pool pool;
    struct jg_quota quota;
    uint64_t socket, transaction;
    bool logged_in, leaving, committing, emptying;
    bool heard_error; /* its exception listener was called */
    char dispatcher[64];
    int64_t odd_consumer, odd_sequence; /* of the last dispatch to a consumer of jms_odd.c */
    int32_t last_request;
    struct request {
        enum request_kind kind;
        int64_t subject;
    } requests[MOST_REQUESTS];
    struct consumer consumers[CONSUMERS];
};

struct ow_id id_of(const struct client *client, enum ow_type type, int64_t session, int64_t value);
/* NO_REQUEST asks for no response. */
void send_request(struct client *client, struct ow_command command, enum request_kind kind, int64_t subject);
/* jms_odd.c */
void send_odd_request(struct client *client);
