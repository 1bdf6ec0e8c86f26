#include "loop.h"

#include <event2/dns.h>
#include <stdlib.h>
#include <time.h>

#include "jmsgate/net.h"

static int64_t milliseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

uint64_t jg_monotonic_ms(void) { return (uint64_t)milliseconds(CLOCK_MONOTONIC); }

void jg_loop_read_clock(struct jg_loop *loop) {
    loop->now = jg_monotonic_ms();
    loop->wall = milliseconds(CLOCK_REALTIME);
    loop->clock_read = true;
}

void jg_timer_start(struct event *timer, uint64_t ms) {
    struct timeval delay = {.tv_sec = (time_t)(ms / 1000), .tv_usec = (suseconds_t)(ms % 1000 * 1000)};
    evtimer_add(timer, &delay);
}

bool jg_loop_init(struct jg_loop *loop) {
    jg_list_init(&loop->closing);
    struct event_config *config = event_config_new();
    if (!config) return false;
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK);
    loop->base = event_base_new_with_config(config);
    event_config_free(config);
    loop->raw = malloc(JG_READ_SIZE);
    loop->plain = malloc(JG_READ_SIZE + JG_CIPHER_CARRY);
    return loop->base && loop->raw && loop->plain;
}

void jg_loop_turn(struct jg_loop *loop, bool wait) {
    loop->clock_read = false;
    event_base_loop(loop->base, wait ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
    if (loop->resolver && !loop->lookups) {
        evdns_base_free(loop->resolver, 0);
        loop->resolver = NULL;
    }
}

void jg_loop_deinit(struct jg_loop *loop) {
    /* A cancelled look-up lets go of its memory in a callback. */
    if (loop->resolver) jg_loop_turn(loop, false);
    if (loop->resolver) evdns_base_free(loop->resolver, 0);
    if (loop->base) event_base_free(loop->base);
    free(loop->raw);
    free(loop->plain);
}
