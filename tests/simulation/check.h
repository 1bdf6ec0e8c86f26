/* A failed check aborts, which is what a fuzzer looks for. It speaks on standard output, since a fuzzer closes the
 * gateway's log. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition, ...)                                          \
    do {                                                               \
        if (condition) break;                                          \
        printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
        printf(__VA_ARGS__);                                           \
        putchar('\n');                                                 \
        (void)fflush(stdout);                                          \
        abort();                                                       \
    } while (0)
