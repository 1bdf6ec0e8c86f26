/* The duplicate window behind one asynchronous interface: memory with a journal, or Valkey.
 * An id is absent, pending (reserved) or confirmed. A jg_store is shared; each worker uses it through its own jg_dedup.
 */
#pragma once

#include "jmsgate/buffer.h"
#include "jmsgate/cause.h"

struct jg_key {
    uint8_t bytes[16];
};

/* 128 bits of a cryptographic hash over `count` parts, whose boundaries count. */
struct jg_key jg_key_of(const struct jg_span *parts, size_t count);
/* The key of an id within a scope made by jg_key_of. This one is on the per-message path. */
struct jg_key jg_key_within(const struct jg_key *scope, struct jg_span id);

enum jg_claim_kind {
    JG_CLAIM_ID,       /* reserve `key` */
    JG_CLAIM_SEQUENCE, /* reserve `sequence` of the producer `key`; kept as ranges, not per message */
    JG_CLAIM_PEEK,     /* only ask whether `key` is confirmed: FIRST reserves nothing, and it may be confirmed later */
};

enum jg_verdict {
    JG_VERDICT_NONE,      /* not asked, or free but not reserved because another claim of the request was busy */
    JG_VERDICT_FIRST,     /* reserved: the caller must confirm or release it */
    JG_VERDICT_DUPLICATE, /* confirmed within its window */
    JG_VERDICT_BUSY,      /* pending for someone: ask again later */
    JG_VERDICT_UNKNOWN,   /* the store is full or away */
};

struct jg_claim {
    struct jg_key key;
    uint64_t sequence;
    uint64_t window_ms; /* runs from the confirmation */
    uint64_t token;     /* the store's own note about a reservation */
    enum jg_claim_kind kind;
    enum jg_verdict verdict;
};

/* Claims with distinct keys, reserved all or none: if any is busy, none is left reserved. */
struct jg_request {
    struct jg_claim *claims;
    size_t count;
    /* Called from jg_dedup_receive, _lost or _tick, in the order of asking and within a bounded time. */
    void (*answered)(struct jg_request *request);
    void *in_flight; /* the store's; not NULL while an answer is awaited */
};

struct jg_store_options {
    const char *directory; /* the route's state folder, created if missing; NULL keeps nothing on disk */
    size_t memory_limit;   /* in bytes; 0 for none */
    /* Valkey instead of memory: */
    bool shared;
    const char *user, *password; /* or NULL */
    unsigned database;
};

struct jg_store;
/* Loads the journal and locks it against a second gateway. `who` names it in the log. */
struct jg_store *jg_store_open(const struct jg_store_options *options, const char *who, struct jg_cause *cause);
/* After every jg_dedup of it has been freed. */
void jg_store_close(struct jg_store *store);

struct jg_store_usage {
    uint64_t ids, producers, bytes;
};

/* From any thread. Expired ids count until they are swept. Zeros for a shared store. */
struct jg_store_usage jg_store_usage(struct jg_store *store);

struct jg_dedup;
/* The thread that uses it must not block SIGBUS, by which the journal learns of a failing disk. */
struct jg_dedup *jg_dedup_new(struct jg_store *store);
void jg_dedup_free(struct jg_dedup *dedup);

/* Says that the claim will be made shortly, so that fetching its place from memory overlaps other work. */
void jg_dedup_expect(struct jg_dedup *dedup, const struct jg_claim *claim);
/* True if the verdicts are there on return; otherwise `answered` is called later. */
bool jg_dedup_reserve(struct jg_dedup *dedup, struct jg_request *request);
/* Forgets a request that awaits its answer, releasing whatever that reserves. Does nothing to any other. */
void jg_dedup_cancel(struct jg_dedup *dedup, struct jg_request *request);
/* The broker has the message. Takes a claim with any verdict; one that is confirmed already keeps its window. */
void jg_dedup_confirm(struct jg_dedup *dedup, struct jg_claim *claim);
/* Gives up a reservation. Does nothing unless the verdict is FIRST. Both calls leave the verdict NONE. */
void jg_dedup_release(struct jg_dedup *dedup, struct jg_claim *claim);

/* Once per loop turn, before anything is written to a client: afterwards every confirmation survives kill -9
 * (for a shared store, once jg_dedup_output has been written). Cheap when nothing happened. */
void jg_dedup_flush(struct jg_dedup *dedup);
/* About ten times a second, for every store. False if the stream of a shared store has stopped answering: close it and
 * call _lost. */
bool jg_dedup_tick(struct jg_dedup *dedup);

/* A shared store speaks over a stream that its worker dials, and dials again whenever it is lost. */
struct jg_buffer *jg_dedup_output(struct jg_dedup *dedup);
void jg_dedup_connected(struct jg_dedup *dedup);
/* False if the stream must be closed (a refused login, a broken reply); then call _lost. */
JG_CHECKED bool jg_dedup_receive(struct jg_dedup *dedup, struct jg_span bytes);
void jg_dedup_lost(struct jg_dedup *dedup, const char *why);
