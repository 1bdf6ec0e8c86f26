/* A PROXY header. What a whole one means must not depend on the bytes after it, nor on how it arrives. */
#include "../../src/net/proxy.h"
#include "target.h"

static void run(struct jg_span input) {
    union jg_address client;
    size_t used = 0, again = 0;
    enum jg_proxy_status status = jg_proxy_parse(input, &client, &used);
    CHECK(status != JG_PROXY_MORE || input.size < JG_MAX_PROXY_HEADER, "it waits past the limit");
    if (status == JG_PROXY_MORE || status == JG_PROXY_BAD) return;
    CHECK(used && used <= input.size, "it used %zu of %zu bytes", used, input.size);
    CHECK(jg_proxy_parse(jg_span_of(input.at, used), &client, &again) == status && again == used, "it looked ahead");
    for (size_t size = 1; size < used; size += 1 + size / 32)
        CHECK(jg_proxy_parse(jg_span_of(input.at, size), &client, &again) == JG_PROXY_MORE, "%zu bytes decide", size);
}

static void seed(void) {
    add_seed(JG_LITERAL("PROXY TCP4 192.0.2.1 192.0.2.2 50000 61616\r\nAMQP"));
    add_seed(JG_LITERAL("PROXY TCP6 2001:db8::1 ::ffff:192.0.2.2 1 65535\r\n"));
    add_seed(JG_LITERAL("PROXY UNKNOWN\r\n"));
    add_seed(JG_LITERAL("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xc0\0\2\1\xc0\0\2\2\xc3\x50\xf0\xb0"));
    add_seed(JG_LITERAL("\r\n\r\n\0\r\nQUIT\n\x20\0\0\0"));
}

const struct target proxy_target = {"proxy", run, seed};
