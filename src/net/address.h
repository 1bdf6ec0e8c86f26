/* Socket addresses of either family. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

union jg_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

bool jg_address_is_loopback(const union jg_address *address);
/* "192.0.2.1:5000" or "[2001:db8::1]:5000". */
void jg_address_show(const union jg_address *address, char *text, size_t room);
