/* A route is one listener with its broker. jg_route is shared and read-only; jg_station is its part on one worker. */
#pragma once

#include "jmsgate/dedup.h"
#include "jmsgate/limits.h"
#include "jmsgate/rules.h"

struct jg_route {
    const char *name;
    const char *broker_identity; /* scopes the window: the same for every gateway in front of one broker */
    const char *virtual_host;    /* or NULL */
    const char *profile;         /* a broker profile's name, or NULL to choose from the broker's Open frame */
    bool refuse_unchecked;       /* when the window is full or away: refuse the send instead of delivering it */
    bool portable_strings; /* AMQP listeners: write every string in modified UTF-8, for readers that are not Java */
    struct jg_limits limits;
    struct jg_pool *pool;
    struct jg_login_policy *login;
    void *shared; /* from the front's share(), for all of the route's connections */
};

struct jg_station {
    const struct jg_route *route;
    struct jg_rules *rules; /* replaced on reload between calls into fronts, so a plan is current if it has these */
    struct jg_dedup *dedup;
    struct jg_metrics *metrics;
    /* Scratch for the message in hand; nothing in them outlives a call into a front. */
    struct jg_message message;
    struct jg_buffer encoded;
};

struct jg_credentials {
    struct jg_span user, password; /* absent for a login without credentials */
};

struct jg_connection;
/* Decides whether a client may try the broker, and with which credentials: its own, or the route's fixed ones.
 * A route without a policy passes credentials through and refuses `guest` and nameless logins from beyond loopback. */
JG_CHECKED bool jg_route_login(const struct jg_connection *connection, struct jg_credentials offered,
                               struct jg_credentials *upstream, struct jg_cause *cause);
