/* What every unit test needs: cmocka, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "jmsgate/span.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_span_equal(actual, expected)                                                                         \
    do {                                                                                                            \
        struct jg_span actual_ = (actual), expected_ = (expected);                                                  \
        if (!jg_span_equal(actual_, expected_)) fail_msg("'%.*s' != '%.*s'", JG_SHOW(actual_), JG_SHOW(expected_)); \
    } while (0)

/* SplitMix64: the same sequence for a seed on every machine. */
static inline uint64_t random_next(uint64_t *seed) {
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
}

static inline size_t random_below(uint64_t *seed, size_t bound) { return (size_t)(random_next(seed) % bound); }
