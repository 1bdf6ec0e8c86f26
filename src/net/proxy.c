#include "proxy.h"

#include <arpa/inet.h>

#define V1_SIGNATURE JG_LITERAL("PROXY ")
#define V2_SIGNATURE JG_LITERAL("\r\n\r\n\0\r\nQUIT\n")

enum {
    V1_LONGEST = 107,
    V2_FIXED = 16,
    V2_LOCAL = 0x20,
    V2_PROXY = 0x21,
    V2_TCP4 = 0x11,
    V2_TCP6 = 0x21,
};

static bool parse_endpoint(sa_family_t family, struct jg_span host, struct jg_span port, union jg_address *address) {
    char text[INET6_ADDRSTRLEN] = "";
    if (host.size >= sizeof text || port.size == 0 || port.size > 5 || memchr(host.at, 0, host.size)) return false;
    memcpy(text, host.at, host.size);
    unsigned number = 0;
    for (size_t i = 0; i < port.size; i++) {
        if (port.at[i] < '0' || port.at[i] > '9') return false;
        number = number * 10 + (unsigned)(port.at[i] - '0');
    }
    if (number > UINT16_MAX) return false;
    if (family == AF_INET) {
        address->v4 = (struct sockaddr_in){.sin_family = family, .sin_port = htons((uint16_t)number)};
        return inet_pton(family, text, &address->v4.sin_addr) == 1;
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = family, .sin6_port = htons((uint16_t)number)};
    return inet_pton(family, text, &address->v6.sin6_addr) == 1;
}

static enum jg_proxy_status parse_v1(struct jg_span bytes, union jg_address *client, size_t *used) {
    const uint8_t *end = memmem(bytes.at, bytes.size < V1_LONGEST ? bytes.size : V1_LONGEST, "\r\n", 2);
    if (!end) return bytes.size < V1_LONGEST ? JG_PROXY_MORE : JG_PROXY_BAD;
    *used = (size_t)(end - bytes.at) + 2;

    enum { FAMILY, SOURCE, DESTINATION, SOURCE_PORT, DESTINATION_PORT, WORDS };
    struct jg_span rest = jg_span_after(jg_span_of(bytes.at, *used - 2), V1_SIGNATURE.size), words[WORDS] = {0};
    size_t count = 0;
    while (count < WORDS && jg_span_split(&rest, ' ', &words[count])) count++;
    if (jg_span_is(words[FAMILY], "UNKNOWN")) return JG_PROXY_UNNAMED;
    bool ipv4 = jg_span_is(words[FAMILY], "TCP4");
    if (count != WORDS || rest.at || (!ipv4 && !jg_span_is(words[FAMILY], "TCP6"))) return JG_PROXY_BAD;
    sa_family_t family = ipv4 ? AF_INET : AF_INET6;
    union jg_address destination;
    bool valid = parse_endpoint(family, words[SOURCE], words[SOURCE_PORT], client) &&
                 parse_endpoint(family, words[DESTINATION], words[DESTINATION_PORT], &destination);
    return valid ? JG_PROXY_CLIENT : JG_PROXY_BAD;
}

static enum jg_proxy_status parse_v2(struct jg_span bytes, union jg_address *client, size_t *used) {
    if (bytes.size < V2_FIXED) return JG_PROXY_MORE;
    uint8_t command = bytes.at[12], transport = bytes.at[13];
    size_t length = (size_t)bytes.at[14] << 8 | bytes.at[15];
    if ((command != V2_LOCAL && command != V2_PROXY) || V2_FIXED + length > JG_MAX_PROXY_HEADER) return JG_PROXY_BAD;
    if (bytes.size < V2_FIXED + length) return JG_PROXY_MORE;
    *used = V2_FIXED + length;
    if (command == V2_LOCAL || (transport != V2_TCP4 && transport != V2_TCP6)) return JG_PROXY_UNNAMED;

    /* Source address, destination address, source port, destination port. */
    const uint8_t *fields = bytes.at + V2_FIXED;
    size_t width = transport == V2_TCP4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    in_port_t port;
    if (length < 2 * (width + sizeof port)) return JG_PROXY_BAD;
    memcpy(&port, fields + 2 * width, sizeof port);
    if (transport == V2_TCP4) {
        client->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
        memcpy(&client->v4.sin_addr, fields, width);
    } else {
        client->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
        memcpy(&client->v6.sin6_addr, fields, width);
    }
    return JG_PROXY_CLIENT;
}

enum jg_proxy_status jg_proxy_parse(struct jg_span bytes, union jg_address *client, size_t *used) {
    if (jg_span_starts(V1_SIGNATURE, bytes) || jg_span_starts(V2_SIGNATURE, bytes)) return JG_PROXY_MORE;
    if (jg_span_starts(bytes, V1_SIGNATURE)) return parse_v1(bytes, client, used);
    return jg_span_starts(bytes, V2_SIGNATURE) ? parse_v2(bytes, client, used) : JG_PROXY_BAD;
}
