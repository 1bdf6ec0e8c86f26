/* The header that a load balancer puts before a client's bytes: HAProxy's PROXY protocol, versions 1 and 2. */
#pragma once

#include "address.h"
#include "jmsgate/span.h"

enum { JG_MAX_PROXY_HEADER = 4096 }; /* version 2 allows 64 KiB; balancers send a few hundred bytes at most */

enum jg_proxy_status {
    JG_PROXY_MORE, /* only for fewer than JG_MAX_PROXY_HEADER bytes */
    JG_PROXY_BAD,
    JG_PROXY_CLIENT,  /* *client is set */
    JG_PROXY_UNNAMED, /* the balancer's own health check, or a client without an IP address */
};

/* For a whole header, *used is its size. */
enum jg_proxy_status jg_proxy_parse(struct jg_span bytes, union jg_address *client, size_t *used);
