/* Reaching one of a target's URLs. While it dials, the stream answers to this file instead of its owner. */
#include <errno.h>
#include <event2/dns.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "jmsgate/log.h"
#include "stream.h"

/* A cancelled look-up is still called back, so it is apart from its dial. */
struct lookup {
    struct jg_loop *loop;
    struct jg_dial *dial; /* NULL once cancelled */
    struct evdns_getaddrinfo_request *request;
};

struct jg_dial {
    struct jg_stream *stream;
    const struct jg_stream_ops *owner_ops;
    struct jg_target *target;
    size_t first, tried; /* URLs */
    struct lookup *lookup;
    struct evutil_addrinfo *addresses, *next_address;
    int connecting; /* a socket, or -1 */
    /* Each step runs from this event: made active to go on, or as the time-out of a look-up or of an address. */
    struct event step, connected;
    char problem[200];  /* with the URL in hand */
    char problems[500]; /* with those before it */
};

static void abandon_attempt(struct jg_dial *dial) {
    if (dial->lookup) {
        struct lookup *lookup = dial->lookup;
        dial->lookup = NULL;
        lookup->dial = NULL;
        evdns_getaddrinfo_cancel(lookup->request);
    }
    if (dial->connecting >= 0) {
        event_del(&dial->connected);
        close(dial->connecting);
        dial->connecting = -1;
    }
}

void jg_dial_free(struct jg_dial *dial) {
    if (!dial) return;
    abandon_attempt(dial);
    event_del(&dial->step);
    if (dial->addresses) evutil_freeaddrinfo(dial->addresses);
    dial->stream->ops = dial->owner_ops;
    dial->stream->dial = NULL;
    free(dial);
}

static void go_on(struct jg_dial *dial) {
    event_del(&dial->step);
    event_active(&dial->step, EV_WRITE, 0);
}

static void attempt_failed(struct jg_dial *dial, const char *problem) {
    (void)snprintf(dial->problem, sizeof dial->problem, "%.199s", problem);
    abandon_attempt(dial);
    jg_stream_detach(dial->stream);
    go_on(dial);
}

static void succeed(struct jg_stream *stream) {
    struct jg_dial *dial = stream->dial;
    size_t reached = (size_t)(stream->url - dial->target->urls);
    if (reached != dial->first && atomic_exchange(&dial->target->preferred, reached) != reached)
        jg_log(JG_WARNING, "failover", "now using %s, after %s", stream->url->shown, dial->problems);
    jg_dial_free(dial);
    stream->ops->ready(stream);
}

static void handshake_failed(struct jg_stream *stream, const struct jg_cause *why) {
    attempt_failed(stream->dial, why->text);
}

static void on_connected(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct jg_dial *dial = context;
    struct jg_stream *stream = dial->stream;
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error) {
        attempt_failed(dial, strerror(error));
        return;
    }
    dial->connecting = -1;
    jg_stream_attach(stream, fd);
    if (!stream->url->tls)
        succeed(stream);
    else if (jg_stream_secure(stream, dial->target->tls, stream->url->host))
        jg_stream_feed(stream, JG_ABSENT);
    else
        attempt_failed(dial, strerror(ENOMEM));
}

static void try_address(struct jg_dial *dial) {
    const struct evutil_addrinfo *address = dial->next_address;
    dial->next_address = address->ai_next;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)) {
        attempt_failed(dial, strerror(errno));
        if (fd >= 0) close(fd);
        return;
    }
    dial->connecting = fd;
    event_assign(&dial->connected, dial->stream->loop->base, fd, EV_WRITE, on_connected, dial);
    event_add(&dial->connected, NULL);
    jg_timer_start(&dial->step, dial->target->connect_ms);
}

static void on_resolved(int error, struct evutil_addrinfo *addresses, void *context) {
    struct lookup *lookup = context;
    struct jg_dial *dial = lookup->dial;
    lookup->loop->lookups--;
    free(lookup);
    if (!dial) {
        if (addresses) evutil_freeaddrinfo(addresses);
        return;
    }
    dial->lookup = NULL;
    dial->addresses = dial->next_address = addresses;
    if (error) (void)snprintf(dial->problem, sizeof dial->problem, "no address: %s", evutil_gai_strerror(error));
    go_on(dial);
}

static void resolve(struct jg_dial *dial, const struct jg_url *url) {
    struct jg_loop *loop = dial->stream->loop;
    char port[8];
    (void)snprintf(port, sizeof port, "%u", url->port);
    struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = EVUTIL_AI_NUMERICHOST};
    if (evutil_getaddrinfo(url->host, port, &hints, &dial->addresses) == 0) {
        dial->next_address = dial->addresses;
        go_on(dial);
        return;
    }
    if (!loop->resolver && (loop->resolver = evdns_base_new(loop->base, 0))) {
        /* Some resolvers, Docker's among them, do not echo the mixed case that libevent would ask in. */
        evdns_base_set_option(loop->resolver, "randomize-case", "0");
        evdns_base_resolv_conf_parse(loop->resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
        /* The usual five seconds would use up the dial's time before a second name server is asked. */
        evdns_base_set_option(loop->resolver, "timeout", "1");
        evdns_base_set_option(loop->resolver, "attempts", "5");
    }
    struct lookup *lookup = loop->resolver ? malloc(sizeof *lookup) : NULL;
    if (!lookup) {
        attempt_failed(dial, strerror(ENOMEM));
        return;
    }
    *lookup = (struct lookup){.loop = loop, .dial = dial};
    dial->lookup = lookup;
    loop->lookups++;
    jg_timer_start(&dial->step, dial->target->connect_ms);
    hints.ai_flags = 0;
    /* A name in the hosts file is answered before this returns. */
    struct evdns_getaddrinfo_request *request =
        evdns_getaddrinfo(loop->resolver, url->host, port, &hints, on_resolved, lookup);
    if (dial->lookup) dial->lookup->request = request;
}

static void try_next_url(struct jg_dial *dial) {
    struct jg_stream *stream = dial->stream;
    if (dial->tried) {
        size_t length = strlen(dial->problems);
        (void)snprintf(dial->problems + length, sizeof dial->problems - length, "%s%s: %s", length ? "; " : "",
                       stream->url->shown, dial->problem);
    }
    if (dial->addresses) evutil_freeaddrinfo(dial->addresses);
    dial->addresses = NULL;
    if (dial->tried < dial->target->count) {
        stream->url = &dial->target->urls[(dial->first + dial->tried++) % dial->target->count];
        resolve(dial, stream->url);
        return;
    }
    struct jg_cause why;
    jg_cause_set(&why, JG_FAULT_UNAVAILABLE, "%s", dial->problems);
    jg_dial_free(dial);
    stream->ops->ended(stream, &why);
}

static void on_step(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    struct jg_dial *dial = context;
    if (what & EV_TIMEOUT)
        attempt_failed(dial, dial->lookup           ? "no answer from DNS in time"
                             : dial->stream->cipher ? "no TLS handshake in time"
                                                    : "no answer in time");
    else if (dial->next_address)
        try_address(dial);
    else
        try_next_url(dial);
}

bool jg_stream_dial(struct jg_stream *stream, struct jg_target *target) {
    static const struct jg_stream_ops handshake_ops = {.ready = succeed, .ended = handshake_failed};
    struct jg_dial *dial = malloc(sizeof *dial);
    if (!dial) return false;
    *dial = (struct jg_dial){
        .stream = stream, .owner_ops = stream->ops, .target = target, .first = target->preferred, .connecting = -1};
    stream->dial = dial;
    stream->ops = &handshake_ops;
    event_assign(&dial->step, stream->loop->base, -1, 0, on_step, dial);
    go_on(dial);
    return true;
}

void jg_target_pass_over(struct jg_target *target, const struct jg_stream *stream) {
    if (!stream->url || target->count < 2) return;
    size_t silent = (size_t)(stream->url - target->urls), next = (silent + 1) % target->count;
    if (atomic_compare_exchange_strong(&target->preferred, &silent, next))
        jg_log(JG_WARNING, "failover", "%s does not answer; trying %s from now on", stream->url->shown,
               target->urls[next].shown);
}
