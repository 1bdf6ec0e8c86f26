/* /metrics. Every label's value is a route's name or one of our own words, so none needs escaping or can multiply. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "internal.h"

struct reading {
    struct jg_service_sample sample;
    jg_counter connections, accepted, dial_failures, window_ids, window_producers, window_bytes, store_up;
};

static const char *direction_word(size_t index) { return index == JG_TO_AMQP ? "to_amqp" : "to_jms"; }

static const char *duplicate_word(size_t index) { return jg_duplicate_names[index]; }

static const char *unchecked_word(size_t index) { return index == JG_UNCHECKED_STORE ? "store" : "race"; }

static const char *fault_word(size_t index) { return index ? jg_fault_name((enum jg_fault)index) : NULL; }

#define COUNTERS(member) offsetof(struct reading, member), sizeof(((struct reading *)NULL)->member)

static const struct family {
    const char *name, *help;
    size_t offset, size;
    const char *label;
    const char *(*word)(size_t index); /* NULL skips that counter */
} families[] = {
    {"messages_total", "Messages passed on.", COUNTERS(sample.metrics.messages), "direction", direction_word},
    {"message_bytes_total", "Bytes of the messages passed on.", COUNTERS(sample.metrics.bytes), "direction",
     direction_word},
    {"duplicates_dropped_total", "Duplicates dropped, by what gave them away.", COUNTERS(sample.metrics.duplicates),
     "kind", duplicate_word},
    {"unchecked_total", "Messages passed on without a verdict from the window, so possibly duplicates.",
     COUNTERS(sample.metrics.unchecked), "cause", unchecked_word},
    {"refusals_total", "Connections, requests and messages refused.", COUNTERS(sample.metrics.refusals), "cause",
     fault_word},
    {"dead_letters_total", "Messages sent to a dead-letter queue.", COUNTERS(sample.metrics.dead_letters), NULL, NULL},
    {"connections", "Open client connections.", COUNTERS(connections), NULL, NULL},
    {"connections_accepted_total", "Client connections accepted.", COUNTERS(accepted), NULL, NULL},
    {"broker_failures_total", "Attempts to reach the broker that got no answer.", COUNTERS(dial_failures), NULL, NULL},
    {"window_ids", "Ids in the window in memory.", COUNTERS(window_ids), NULL, NULL},
    {"window_producers", "Producers whose resends the window in memory tracks.", COUNTERS(window_producers), NULL,
     NULL},
    {"window_bytes", "Memory that the window takes.", COUNTERS(window_bytes), NULL, NULL},
    {"window_store_up", "0 while a worker has no connection to the shared store.", COUNTERS(store_up), NULL, NULL},
};

static void introduce(struct jg_buffer *out, const char *prefix, const char *name, const char *help) {
    const char *type = strstr(name, "_total") ? "counter" : strstr(name, "_latency_") ? "histogram" : "gauge";
    jg_buffer_printf(out, "# HELP %s%s %s\n# TYPE %s%s %s\n", prefix, name, help, prefix, name, type);
}

static void write_family(struct jg_buffer *out, const struct family *family, const char *route,
                         const struct reading *reading) {
    const jg_counter *counters = (const void *)((const char *)reading + family->offset);
    for (size_t i = 0; i < family->size / sizeof *counters; i++) {
        if (family->word && !family->word(i)) continue;
        jg_buffer_printf(out, "jmsgate_%s{route=\"%s\"", family->name, route);
        if (family->word) jg_buffer_printf(out, ",%s=\"%s\"", family->label, family->word(i));
        jg_buffer_printf(out, "} %" PRIu64 "\n", (uint64_t)counters[i]);
    }
}

static void write_latency(struct jg_buffer *out, const char *route, const struct jg_metrics *metrics) {
    static const char name[] = "jmsgate_confirm_latency_seconds";
    uint64_t count = 0;
    for (int i = 0; i < JG_LATENCY_BUCKETS; i++) {
        char bound[16] = "+Inf";
        if (i < JG_LATENCY_BUCKETS - 1) (void)snprintf(bound, sizeof bound, "%g", (1 << i) / 1000.0);
        count += metrics->confirm_latency[i];
        jg_buffer_printf(out, "%s_bucket{route=\"%s\",le=\"%s\"} %" PRIu64 "\n", name, route, bound, count);
    }
    jg_buffer_printf(out, "%s_sum{route=\"%s\"} %.3f\n%s_count{route=\"%s\"} %" PRIu64 "\n", name, route,
                     (double)metrics->confirm_latency_ms / 1000, name, route, count);
}

static void write_single(struct jg_buffer *out, const char *name, const char *help, double value) {
    introduce(out, "", name, help);
    jg_buffer_printf(out, "%s %.15g\n", name, value);
}

static double resident_bytes(void) {
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    const char *second = file && fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
    if (file) (void)fclose(file);
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

static void write_process(struct jg_buffer *out, const struct jg_admin *admin) {
    const struct jg_pool *pool = admin->services[0].route.pool;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    double cpu = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                 (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    introduce(out, "jmsgate_", "build_info", "The version, as a label.");
    jg_buffer_printf(out, "jmsgate_build_info{version=\"%s\"} 1\n", JMSGATE_VERSION);
    write_single(out, "jmsgate_memory_bytes", "Memory set aside for held messages.", (double)pool->granted);
    write_single(out, "jmsgate_memory_limit_bytes", "The option max_memory.", (double)pool->limit);
    write_single(out, "jmsgate_last_reload_successful", "0 if the latest SIGHUP kept an old file.",
                 !admin->reload_failed);
    write_single(out, "process_cpu_seconds_total", "User and system CPU time.", cpu);
    write_single(out, "process_resident_memory_bytes", "Resident memory.", resident_bytes());
    write_single(out, "process_start_time_seconds", "Since the epoch.", (double)admin->started);
}

static void read_service(const struct jg_admin *admin, size_t index, struct reading *reading) {
    struct jg_store_usage usage = jg_store_usage(admin->services[index].store);
    jg_server_sample(admin->server, index, &reading->sample);
    reading->connections = reading->sample.connections;
    reading->accepted = reading->sample.accepted;
    reading->dial_failures = reading->sample.dial_failures;
    reading->store_up = reading->sample.store_connected;
    reading->window_ids = usage.ids;
    reading->window_producers = usage.producers;
    reading->window_bytes = usage.bytes;
}

static void write_routes(struct jg_buffer *out, const struct jg_admin *admin, const struct reading *readings) {
    const struct jg_service *services = admin->services;
    for (const struct family *family = families; family < families + JG_COUNT(families); family++) {
        introduce(out, "jmsgate_", family->name, family->help);
        for (size_t i = 0; i < admin->service_count; i++)
            write_family(out, family, services[i].route.name, &readings[i]);
    }
    introduce(out, "jmsgate_", "confirm_latency_seconds", "From a send until the broker's confirmation.");
    for (size_t i = 0; i < admin->service_count; i++)
        write_latency(out, services[i].route.name, &readings[i].sample.metrics);
    introduce(out, "jmsgate_", "broker_up", "0 if the latest attempt to reach the broker failed.");
    for (size_t i = 0; i < admin->service_count; i++)
        jg_buffer_printf(out, "jmsgate_broker_up{route=\"%s\"} %d\n", services[i].route.name,
                         jg_broker_state(&admin->watches[i], &readings[i].sample) != JG_BROKER_DOWN);
}

void jg_serve_metrics(struct evhttp_request *request, struct jg_admin *admin) {
    struct reading *readings = calloc(admin->service_count, sizeof *readings);
    struct jg_buffer out = {.failed = !readings};
    if (readings) {
        for (size_t i = 0; i < admin->service_count; i++) read_service(admin, i, &readings[i]);
        write_routes(&out, admin, readings);
        write_process(&out, admin);
    }
    free(readings);
    jg_admin_reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &out);
}
