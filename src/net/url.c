#include "jmsgate/url.h"

#include <event2/http.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "jmsgate/span.h"

static const struct scheme {
    const char *name;
    enum jg_protocol protocol;
    bool tls;
    uint16_t port;
} schemes[] = {
    {"tcp", JG_PROTOCOL_OPENWIRE, false, 61616}, {"ssl", JG_PROTOCOL_OPENWIRE, true, 61617},
    {"amqp", JG_PROTOCOL_AMQP, false, 5672},     {"amqps", JG_PROTOCOL_AMQP, true, 5671},
    {"redis", JG_PROTOCOL_VALKEY, false, 6379},  {"rediss", JG_PROTOCOL_VALKEY, true, 6379},
    {"http", JG_PROTOCOL_HTTP, false, 80},
};

void jg_url_set_port(struct jg_url *url, uint16_t port) {
    const struct scheme *scheme = schemes;
    while (scheme->protocol != url->protocol || scheme->tls != url->tls) scheme++;
    bool ipv6 = strchr(url->host, ':');
    url->port = port;
    (void)snprintf(url->shown, sizeof url->shown, "%s://%s%s%s:%u", scheme->name, ipv6 ? "[" : "", url->host,
                   ipv6 ? "]" : "", port);
}

static bool decode_part(const char *from, size_t length, char *to, size_t room) {
    char *encoded = strndup(from, length);
    size_t size = 0;
    char *decoded = encoded ? evhttp_uridecode(encoded, 0, &size) : NULL;
    bool fits = decoded && size < room && strlen(decoded) == size;
    if (fits) memcpy(to, decoded, size + 1);
    free(encoded);
    free(decoded);
    return fits;
}

static bool take_parts(const struct evhttp_uri *uri, struct jg_url *url, struct jg_cause *cause) {
    const char *name = evhttp_uri_get_scheme(uri), *host = evhttp_uri_get_host(uri);
    if (!name || !host || !*host) return jg_fail(cause, JG_FAULT_FORMAT, "expected a URL such as amqp://host:5672");
    const struct scheme *scheme = NULL;
    for (size_t i = 0; i < JG_COUNT(schemes); i++)
        if (strcasecmp(name, schemes[i].name) == 0) scheme = &schemes[i];
    if (!scheme)
        return jg_fail(cause, JG_FAULT_FORMAT,
                       "unknown scheme '%.20s': OpenWire is tcp:// or ssl://, AMQP is amqp:// or amqps://, and Valkey "
                       "is redis:// or rediss://",
                       name);
    if (evhttp_uri_get_query(uri) || evhttp_uri_get_fragment(uri))
        return jg_fail(cause, JG_FAULT_FORMAT, "the URL takes no options after '?' or '#'");

    const char *login = evhttp_uri_get_userinfo(uri), *path = evhttp_uri_get_path(uri);
    if (!login) login = "";
    size_t user_length = strcspn(login, ":"), bracket = *host == '[';
    const char *password = login + user_length + (login[user_length] == ':');
    path += *path == '/';
    *url = (struct jg_url){.protocol = scheme->protocol, .tls = scheme->tls};
    if (!decode_part(host + bracket, strlen(host) - 2 * bracket, url->host, sizeof url->host) ||
        !decode_part(login, user_length, url->user, sizeof url->user) ||
        !decode_part(password, strlen(password), url->password, sizeof url->password) ||
        !decode_part(path, strlen(path), url->path, sizeof url->path))
        return jg_fail(cause, JG_FAULT_FORMAT, "a part of the URL is too long or holds a NUL");
    int port = evhttp_uri_get_port(uri);
    jg_url_set_port(url, port < 0 ? scheme->port : (uint16_t)port);
    return true;
}

bool jg_url_parse(const char *text, struct jg_url *url, struct jg_cause *cause) {
    if (strncmp(text, "failover:", strlen("failover:")) == 0)
        return jg_fail(cause, JG_FAULT_FORMAT, "instead of failover:(a,b), list the URLs themselves: a,b");
    struct evhttp_uri *uri = evhttp_uri_parse(text);
    if (!uri)
        return jg_fail(cause, JG_FAULT_FORMAT,
                       "expected a URL such as amqp://host:5672, with a port up to 65535, an IPv6 address in brackets "
                       "and special characters percent-encoded");
    bool parsed = take_parts(uri, url, cause);
    evhttp_uri_free(uri);
    return parsed;
}
