#include "jmsgate/limits.h"

#define MIB ((size_t)1024 * 1024)

const struct jg_limits jg_default_limits = {
    .message_size = 128 * MIB,
    .transaction_size = 256 * MIB,
    .connection_memory = 512 * MIB,
    .links = 10000,
    .unacknowledged = 1000000,
    .scan = 10000,
    .connections = 20000,
    .waiting_logins = 1000,
    .login_ms = 30000,
    .broker_ms = 20000,
    .blocked_ms = 120000,
    .linger_ms = 20000,
    .racing_ms = 10000,
};

/* A connection's first step is its own: small messages go on flowing while large ones have drained the pool. */
enum { FREE_SHARE = 64 * 1024, STEP = 256 * 1024 };

bool jg_quota_take(struct jg_quota *quota, size_t size) {
    if (size > quota->limit - quota->used) return false;
    size_t wanted = quota->used + size;
    if (wanted > quota->granted + FREE_SHARE) {
        size_t more = (wanted - quota->granted + STEP - 1) / STEP * STEP;
        if (atomic_fetch_add(&quota->pool->granted, more) + more > quota->pool->limit) {
            atomic_fetch_sub(&quota->pool->granted, more);
            return false;
        }
        quota->granted += more;
    }
    quota->used = wanted;
    return true;
}

static void return_to_pool(struct jg_quota *quota, size_t size) {
    if (!size) return;
    atomic_fetch_sub(&quota->pool->granted, size);
    quota->granted -= size;
}

void jg_quota_give(struct jg_quota *quota, size_t size) {
    quota->used -= size;
    if (!quota->used)
        return_to_pool(quota, quota->granted);
    else if (quota->granted > quota->used + 4 * (size_t)STEP)
        return_to_pool(quota, (quota->granted - quota->used) / STEP * STEP - STEP);
}

void jg_quota_upkeep(struct jg_quota *quota, ptrdiff_t change) {
    quota->upkeep += (size_t)change;
    if (quota->upkeep >= quota->reported_upkeep && quota->upkeep < quota->reported_upkeep + 2 * (size_t)STEP) return;
    size_t reported = quota->upkeep / STEP * STEP;
    atomic_fetch_add(&quota->pool->upkeep, reported - quota->reported_upkeep);
    quota->reported_upkeep = reported;
}

enum jg_supply jg_quota_supply(const struct jg_quota *quota) {
    const struct jg_pool *pool = quota->pool;
    size_t own = quota->used + quota->upkeep;
    size_t all = atomic_load_explicit(&pool->granted, memory_order_relaxed) +
                 atomic_load_explicit(&pool->upkeep, memory_order_relaxed);
    if (own >= quota->limit) return JG_CONNECTION_FULL;
    if (all >= pool->limit) return JG_POOL_FULL;
    return own > quota->limit / 2 || all > pool->limit / 2 ? JG_MEMORY_SHORT : JG_MEMORY_PLENTY;
}

void jg_quota_deinit(struct jg_quota *quota) { jg_quota_give(quota, quota->used); }
