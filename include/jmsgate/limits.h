/* Everything that a peer can grow has a limit here, and the memory limits are kept by quotas. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    JG_MAX_NESTING = 32,            /* maps and lists inside each other: bounds recursion */
    JG_MAX_LOGIN_FRAME = 64 * 1024, /* a frame before login: strangers get little memory */
    JG_MAX_NAME = 1024,             /* bytes in a destination, subscription or client name */
    JG_HIGH_WATER = 1024 * 1024,    /* unsent bytes on a socket at which its writer is paused */
    JG_LOW_WATER = 256 * 1024,      /* and resumed */
};

/* Configurable, per route. */
struct jg_limits {
    size_t message_size;      /* encoded or inflated */
    size_t transaction_size;  /* bytes held for one commit */
    size_t connection_memory; /* bytes of messages that one connection may hold */
    size_t links;             /* producers, consumers, sessions, transactions, temporary destinations: of each */
    size_t unacknowledged;    /* deliveries outstanding on one connection */
    size_t scan;              /* messages that a selector or browser may look past where the broker cannot */
    size_t connections;
    size_t waiting_logins; /* negotiated OpenWire connections that outstay login_ms */
    uint64_t login_ms;
    uint64_t broker_ms;  /* for the broker to connect, or to answer a login, an attach or a management request */
    uint64_t blocked_ms; /* for a send to wait for the broker's credit */
    uint64_t linger_ms;  /* for outcomes after the client has gone */
    uint64_t racing_ms;  /* for a copy to wait for the result of the first copy */
};

extern const struct jg_limits jg_default_limits;

/* The message memory of the whole process. */
struct jg_pool {
    size_t limit;
    atomic_size_t granted, upkeep;
};

/* One connection's share. It draws on the pool in large steps, so that small messages touch nothing shared. */
struct jg_quota {
    struct jg_pool *pool;
    size_t limit, used, granted;
    size_t upkeep, reported_upkeep;
};

/* False, with nothing taken, past either limit. */
bool jg_quota_take(struct jg_quota *quota, size_t size);
void jg_quota_give(struct jg_quota *quota, size_t size);
/* Changes the upkeep: what unsettled deliveries take beside their messages. They were asked for, so it is never
 * refused, and it makes nothing else fail, or a consumer could not commit its way out. It counts towards the supply. */
void jg_quota_upkeep(struct jg_quota *quota, ptrdiff_t change);
/* Short past half of either limit. */
enum jg_supply { JG_MEMORY_PLENTY, JG_MEMORY_SHORT, JG_POOL_FULL, JG_CONNECTION_FULL };
enum jg_supply jg_quota_supply(const struct jg_quota *quota);
void jg_quota_deinit(struct jg_quota *quota);
