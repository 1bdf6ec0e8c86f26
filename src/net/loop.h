/* What the sockets of one worker share: the event loop, its clock, the read buffers and the resolver. */
#pragma once

#include <event2/event.h>
#include <stdatomic.h>

#include "cipher.h"
#include "jmsgate/list.h"

enum { JG_READ_SIZE = 256 * 1024 };

struct jg_loop {
    struct event_base *base;
    bool clock_read; /* in this turn */
    uint64_t now;
    int64_t wall;
    uint8_t *raw;                /* JG_READ_SIZE bytes */
    uint8_t *plain;              /* and JG_CIPHER_CARRY more */
    struct evdns_base *resolver; /* only while names are being looked up, so that it never has stale settings */
    size_t lookups;
    struct jg_list closing; /* streams that deliver their last bytes */
    atomic_size_t closing_count;
};

JG_CHECKED bool jg_loop_init(struct jg_loop *loop);
void jg_loop_deinit(struct jg_loop *loop);
/* Runs the callbacks of all that is ready, after waiting for something to be if `wait` is set. */
void jg_loop_turn(struct jg_loop *loop, bool wait);
void jg_loop_read_clock(struct jg_loop *loop);

/* Monotonic milliseconds, read once a turn; `wall` is current afterwards too. */
static inline uint64_t jg_loop_now(struct jg_loop *loop) {
    if (!loop->clock_read) jg_loop_read_clock(loop);
    return loop->now;
}

void jg_timer_start(struct event *timer, uint64_t ms);
