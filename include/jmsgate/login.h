/* Who may try a route's broker, and as whom. jg_route_login applies it. */
#pragma once

#include <pthread.h>

#include "jmsgate/buffer.h"
#include "jmsgate/cause.h"

struct jg_login_policy {
    bool allow_guest;                            /* and logins without credentials, from beyond loopback */
    struct jg_span broker_user, broker_password; /* instead of each client's own; absent to pass those through */
    bool has_users;
    pthread_mutex_t lock;   /* over `users`, which a reload replaces */
    struct jg_buffer users; /* a digest of each name with its password */
};

/* Reads lines of name=password; empty lines and those that start with # are skipped. A failure changes nothing. */
JG_CHECKED bool jg_login_load_users(struct jg_login_policy *policy, const char *path, struct jg_cause *cause);
