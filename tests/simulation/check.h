/* A failed check aborts, which is what a fuzzer looks for. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition, ...)                                                         \
    do {                                                                              \
        if (condition) break;                                                         \
        (void)fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
        (void)fprintf(stderr, __VA_ARGS__);                                           \
        (void)fputc('\n', stderr);                                                    \
        abort();                                                                      \
    } while (0)
