#include "address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* A listener on [::] sees IPv4 clients as ::ffff:a.b.c.d. */
static union jg_address unmapped(const union jg_address *address) {
    if (address->any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr)) return *address;
    union jg_address plain = {.v4 = {.sin_family = AF_INET, .sin_port = address->v6.sin6_port}};
    memcpy(&plain.v4.sin_addr, &address->v6.sin6_addr.s6_addr[12], sizeof plain.v4.sin_addr);
    return plain;
}

bool jg_address_is_loopback(const union jg_address *address) {
    union jg_address plain = unmapped(address);
    if (plain.any.sa_family == AF_INET) return ntohl(plain.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return plain.any.sa_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&plain.v6.sin6_addr);
}

void jg_address_show(const union jg_address *address, char *text, size_t room) {
    union jg_address plain = unmapped(address);
    char host[INET6_ADDRSTRLEN] = "";
    if (plain.any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &plain.v4.sin_addr, host, sizeof host);
        (void)snprintf(text, room, "%s:%u", host, ntohs(plain.v4.sin_port));
    } else {
        inet_ntop(AF_INET6, &plain.v6.sin6_addr, host, sizeof host);
        (void)snprintf(text, room, "[%s]:%u", host, ntohs(plain.v6.sin6_port));
    }
}
