/* The shared store, in two halves: valkey.c keeps a worker's operations and leases, whatever becomes of the stream, and
 * valkey_stream.c holds the conversation on one stream. */
#pragma once

#include <hiredis/hiredis.h>

#include "jmsgate/list.h"
#include "jmsgate/table.h"
#include "tally.h"
#include "valkey_script.h"

enum { JG_VALKEY_ANSWER_MS = 2000, JG_SCRIPT_DIGEST_SIZE = 40 };

struct jg_valkey_store {
    struct jg_store store;
    char *user, *password;
    unsigned database;
    /* So that the workers tell of each event once between them. */
    struct jg_tally unchecked, unrecorded;
    atomic_bool away, warned_of_eviction;
    _Atomic uint64_t mark;
};

enum jg_valkey_state {
    JG_VALKEY_STARTING, /* requests wait for the first stream */
    JG_VALKEY_READY,
    JG_VALKEY_AWAY, /* requests are answered at once, until a new stream has proved itself */
};

struct jg_valkey {
    struct jg_dedup dedup;
    struct jg_valkey_store *store;
    enum jg_valkey_state state;
    uint64_t started;

    struct jg_buffer operations; /* a queue of jg_operation, each kept until the server has answered it */
    size_t sent;                 /* of those */
    uint64_t retired;            /* how many have left the queue, so that a place in it can be named */
    uint64_t next_token;
    struct jg_table leases;
    struct jg_list renewals, spare_leases;

    struct redisReader *reader; /* NULL without a stream */
    redisReplyObjectFunctions reply_makers;
    struct jg_buffer calls; /* a queue of the commands that await replies */
    struct jg_buffer batch;
    char digest[JG_SCRIPT_DIGEST_SIZE];
    uint64_t next_heartbeat;
    struct jg_cause trouble; /* why this side gave the stream up */
};

static inline struct jg_valkey *jg_valkey_of(struct jg_dedup *dedup) {
    return JG_CONTAINER(dedup, struct jg_valkey, dedup);
}

static inline uint64_t jg_valkey_now(const struct jg_valkey *valkey) {
    return jg_timeline_now(&valkey->store->store.timeline);
}

static inline size_t jg_valkey_queued(const struct jg_valkey *valkey) {
    return valkey->operations.size / sizeof(struct jg_operation);
}

/* Valid until the queue changes. */
static inline struct jg_operation *jg_valkey_queue(const struct jg_valkey *valkey) {
    return (struct jg_operation *)(void *)valkey->operations.at;
}

/* Takes the server's reply to the first `count` operations. False if it does not fit them. */
JG_CHECKED bool jg_valkey_retire(struct jg_valkey *valkey, size_t count, struct jg_span verdicts);
/* Answers every request with UNKNOWN, and keeps the confirmations for the next stream. */
void jg_valkey_give_up(struct jg_valkey *valkey, const char *why);

void jg_valkey_stream_flush(struct jg_valkey *valkey);
/* False if the stream must be closed. */
JG_CHECKED bool jg_valkey_stream_tick(struct jg_valkey *valkey);
void jg_valkey_stream_reset(struct jg_valkey *valkey);
