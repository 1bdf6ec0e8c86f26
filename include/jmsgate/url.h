/* The addresses that users type: scheme://[user[:password]@]host[:port][/path]. */
#pragma once

#include <stdint.h>

#include "jmsgate/cause.h"

enum jg_protocol { JG_PROTOCOL_OPENWIRE, JG_PROTOCOL_AMQP, JG_PROTOCOL_VALKEY, JG_PROTOCOL_HTTP };

struct jg_url {
    enum jg_protocol protocol;
    bool tls;
    uint16_t port;
    char host[256]; /* an IPv6 address has no brackets */
    /* Percent-decoded, and empty if absent. The path has no leading slash. */
    char user[256], password[512], path[256];
    char shown[288]; /* scheme, host and port: safe for a log */
};

/* A missing port is the scheme's usual one. A cause never repeats the text, which may hold a password. */
JG_CHECKED bool jg_url_parse(const char *text, struct jg_url *url, struct jg_cause *cause);
void jg_url_set_port(struct jg_url *url, uint16_t port);
