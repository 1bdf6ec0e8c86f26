/* What each option that names an address accepts. */
#include <stdio.h>
#include <stdlib.h>

#include "plan.h"

static bool read_messaging_url(const char *text, struct jg_url *url, struct jg_cause *cause) {
    if (!jg_url_parse(text, url, cause)) return false;
    if (url->protocol == JG_PROTOCOL_OPENWIRE || url->protocol == JG_PROTOCOL_AMQP) return true;
    return jg_fail(cause, JG_FAULT_FORMAT, "expected tcp:// or ssl:// for OpenWire, or amqp:// or amqps:// for AMQP");
}

bool jg_read_listen_url(const char *text, struct jg_url *url, struct jg_cause *cause) {
    if (!read_messaging_url(text, url, cause)) return false;
    if (!*url->user && !*url->password && !*url->path) return true;
    return jg_fail(cause, JG_FAULT_FORMAT, "a listener's URL takes no user, password or path");
}

static bool read_upstream_url(struct jg_span text, struct jg_url *url, struct jg_cause *cause) {
    while (jg_span_skip(&text, JG_LITERAL(" "))) continue;
    struct jg_span copy = jg_span_copy(text);
    bool read = copy.at ? read_messaging_url((const char *)copy.at, url, cause) : jg_no_memory(cause);
    jg_span_free(copy);
    if (!read) return false;
    if (!url->port) return jg_fail(cause, JG_FAULT_FORMAT, "a broker cannot be at port 0");
    if (url->protocol == JG_PROTOCOL_OPENWIRE && *url->path)
        return jg_fail(cause, JG_FAULT_FORMAT, "OpenWire has no virtual hosts, so its URL takes no path");
    return true;
}

bool jg_read_upstream_urls(const char *text, struct jg_url urls[JG_MAX_UPSTREAMS], size_t *count,
                           struct jg_cause *cause) {
    *count = 0;
    for (struct jg_span rest = jg_span_text(text), piece; jg_span_split(&rest, ',', &piece); ++*count) {
        if (*count == JG_MAX_UPSTREAMS) return jg_fail(cause, JG_FAULT_FORMAT, "at most %d URLs", JG_MAX_UPSTREAMS);
        if (!read_upstream_url(piece, &urls[*count], cause)) return false;
        if (urls[*count].protocol != urls[0].protocol || strcmp(urls[*count].path, urls[0].path) != 0)
            return jg_fail(cause, JG_FAULT_FORMAT, "a route's URLs must agree in protocol and virtual host");
    }
    return true;
}

bool jg_read_store_url(const char *text, struct jg_url *url, unsigned *database, struct jg_cause *cause) {
    if (!jg_url_parse(text, url, cause)) return false;
    if (url->protocol != JG_PROTOCOL_VALKEY) return jg_fail(cause, JG_FAULT_FORMAT, "expected redis:// or rediss://");
    size_t digits = strspn(url->path, "0123456789");
    if (url->path[digits] || digits > 9) return jg_fail(cause, JG_FAULT_FORMAT, "the path must be a database's number");
    *database = (unsigned)strtoul(url->path, NULL, 10);
    return true;
}

bool jg_read_admin_address(const char *text, struct jg_url *url, struct jg_cause *cause) {
    char whole[sizeof url->shown];
    (void)snprintf(whole, sizeof whole, "http://%s", text);
    const char *port = strrchr(text, ':');
    bool has_port = port && port[1] && !port[1 + strspn(port + 1, "0123456789")];
    if (has_port && !strpbrk(text, "/@") && jg_url_parse(whole, url, cause)) return true;
    return jg_fail(cause, JG_FAULT_FORMAT, "expected HOST:PORT, such as 127.0.0.1:9404 or [::]:9404");
}
