/* Counters of one route on one worker. Only that worker writes them, so counting needs no locked instruction. */
#pragma once

#include <stdatomic.h>

#include "jmsgate/cause.h"
#include "jmsgate/span.h"

enum jg_direction { JG_TO_AMQP, JG_TO_JMS, JG_DIRECTIONS };

/* Why a message counted as a duplicate. */
enum jg_duplicate {
    JG_DUPLICATE_ID,
    JG_DUPLICATE_CONTENT,
    JG_DUPLICATE_RESEND,
    JG_DUPLICATE_DELIVERY,
    JG_DUPLICATE_KINDS
};

/* Why a message went out without the window's word. */
enum jg_unchecked { JG_UNCHECKED_STORE, JG_UNCHECKED_RACE, JG_UNCHECKED_KINDS };

enum { JG_LATENCY_BUCKETS = 16 }; /* bucket n holds latencies under 2^n ms; the last holds the rest */

typedef _Atomic uint64_t jg_counter;

struct jg_metrics {
    jg_counter messages[JG_DIRECTIONS], bytes[JG_DIRECTIONS];
    jg_counter duplicates[JG_DUPLICATE_KINDS], unchecked[JG_UNCHECKED_KINDS];
    jg_counter refusals[JG_FAULT_KINDS];
    jg_counter dead_letters;
    jg_counter confirm_latency[JG_LATENCY_BUCKETS], confirm_latency_ms;
};

static inline void jg_count(jg_counter *counter, uint64_t amount) {
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount, memory_order_relaxed);
}

static inline void jg_count_confirm(struct jg_metrics *metrics, uint64_t ms) {
    int bucket = ms ? 64 - __builtin_clzll(ms) : 0;
    jg_count(&metrics->confirm_latency[bucket < JG_LATENCY_BUCKETS ? bucket : JG_LATENCY_BUCKETS - 1], 1);
    jg_count(&metrics->confirm_latency_ms, ms);
}

/* Counts a dropped duplicate and remembers the latest few for the status page. */
void jg_count_duplicate(struct jg_metrics *metrics, enum jg_duplicate kind, const char *who,
                        struct jg_span destination);
extern const char *const jg_duplicate_names[JG_DUPLICATE_KINDS];

/* From any thread. It relies on jg_metrics holding nothing but counters. */
void jg_metrics_add(struct jg_metrics *sum, const struct jg_metrics *part);
