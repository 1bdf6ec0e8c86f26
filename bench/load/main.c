/* bench-load KEY=VALUE...; an end is PROTOCOL:dial|tls|listen:PORT. It prints "ready" once its sockets exist.
 *   sink=END tape=FILE                     records one client's connection
 *   source=END sink=END replay=FILE idle=N logs N clients in, prints "idle" and waits for the end of its input
 *   source=END sink=END replay=FILE expect=FILE run=N queue=NAME window=N pid=N warm_ms=N slice_ms=N slices=N
 *       [selector=TEXT] [any_order=1] [spoil=byte|loss]
 *                                          prints "slice MESSAGES WALL_NS CPU_NS" for process `pid` per slice, then
 *                                          "latency MEDIAN_NS P99_NS" if the window is 1, then "intact MESSAGES" */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "load.h"

enum { MILLISECOND = 1000 * 1000, STALL_MS = 20 * 1000 };

static char **arguments;

static const char *option(const char *key) {
    size_t size = strlen(key);
    for (char **argument = arguments; *argument; argument++)
        if (!strncmp(*argument, key, size) && (*argument)[size] == '=') return *argument + size + 1;
    return NULL;
}

static const char *required(const char *key) {
    const char *value = option(key);
    if (!value) die("%s= is missing; this program is run by bench/run", key);
    return value;
}

static uint64_t number(const char *key) { return strtoull(required(key), NULL, 10); }

static struct end end_of(const char *key) {
    const char *text = required(key), *port = strrchr(text, ':');
    if (!port) die("%s has no port", text);
    return (struct end){.protocol = strstr(text, "amqp:") ? &amqp_protocol : &openwire_protocol,
                        .listens = strstr(text, ":listen:") != NULL,
                        .tls = strstr(text, ":tls:") != NULL,
                        .is_source = !strcmp(key, "source"),
                        .port = (uint16_t)strtoul(port + 1, NULL, 10)};
}

static uint64_t read_clock(clockid_t clock) {
    struct timespec time;
    if (clock_gettime(clock, &time)) die("the process under test has gone");
    return (uint64_t)time.tv_sec * 1000 * MILLISECOND + (uint64_t)time.tv_nsec;
}

static uint64_t now(void) { return read_clock(CLOCK_MONOTONIC); }

/* Serves the sockets until *counter reaches `goal`. */
static void advance(const uint64_t *counter, uint64_t goal) {
    for (uint64_t since = now(), seen = *counter; *counter < goal;) {
        channels_turn();
        if (*counter != seen) {
            seen = *counter;
            since = now();
        } else if (now() - since > (uint64_t)STALL_MS * MILLISECOND) {
            die("stalled with %" PRIu64 " sent, %" PRIu64 " confirmed, %" PRIu64 " received and %" PRIu64 " logins",
                traffic.sent, traffic.confirmed, traffic.received, traffic.logins);
        }
    }
}

/* One message, from its sending until it has both arrived and been confirmed. */
static void time_one(struct jg_buffer *latencies) {
    uint64_t started = now(), goal = traffic.sent + 1;
    traffic.window = 1;
    advance(&traffic.received, goal);
    traffic.window = 0;
    advance(&traffic.confirmed, goal);
    uint64_t latency = now() - started;
    jg_write(latencies, &latency, sizeof latency);
}

static void run_for(uint64_t ms, struct jg_buffer *latencies) {
    uint64_t until = now() + ms * MILLISECOND;
    do {
        if (latencies)
            time_one(latencies);
        else
            advance(&traffic.received, traffic.received + 1);
    } while (now() < until);
}

static int ascending(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void print_latency(struct jg_buffer *latencies) {
    uint64_t *times = must(latencies->at);
    size_t count = latencies->size / sizeof *times;
    qsort(times, count, sizeof *times, ascending);
    printf("latency %" PRIu64 " %" PRIu64 "\n", times[count / 2], times[count * 99 / 100]);
}

static void measure(void) {
    clockid_t cpu = 0;
    if (clock_getcpuclockid((pid_t)number("pid"), &cpu)) die("there is no such process");
    struct jg_buffer times = {0}, *latencies = number("window") == 1 ? &times : NULL;
    traffic.window = latencies ? 0 : number("window");
    run_for(0, latencies);
    run_for(number("warm_ms"), latencies);
    jg_buffer_truncate(&times, 0);
    for (uint64_t slice = number("slices"); slice; slice--) {
        uint64_t received = traffic.received, started = now(), used = read_clock(cpu);
        run_for(number("slice_ms"), latencies);
        printf("slice %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", traffic.received - received, now() - started,
               read_clock(cpu) - used);
    }
    traffic.window = 0;
    advance(&traffic.received, traffic.sent);
    advance(&traffic.confirmed, traffic.sent);
    if (latencies) print_latency(latencies);
    printf("intact %" PRIu64 "\n", traffic.received);
    jg_buffer_deinit(&times);
}

static void record(const struct end *sink) {
    traffic.tape = fopen(required("tape"), "wb");
    if (!traffic.tape) die("cannot write %s", required("tape"));
    channel_start(sink);
    puts("ready");
    while (!traffic.sink_closed) channels_turn();
    if (fclose(traffic.tape)) die("cannot write the recording");
}

static void stay_idle(const struct end *source, const struct end *sink) {
    traffic.idle = true;
    channel_start(sink);
    puts("ready");
    for (uint64_t count = 1; count <= number("idle"); count++) {
        jg_buffer_deinit(&traffic.replayed.file);
        traffic.replayed.count = 0;
        recording_load(&traffic.replayed, required("replay"), source->protocol, count);
        channel_start(source);
        advance(&traffic.logins, count);
    }
    puts("idle");
    while (getchar() != EOF) {
    }
}

int main(int count, char **values) {
    (void)count;
    arguments = values;
    (void)signal(SIGPIPE, SIG_IGN);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    static struct end source, sink;
    sink = end_of("sink");
    if (option("tape")) {
        record(&sink);
        return 0;
    }
    source = end_of("source");
    if (option("idle")) {
        stay_idle(&source, &sink);
        return 0;
    }
    traffic.queue = required("queue");
    traffic.any_order = option("any_order") != NULL;
    traffic.selector = option("selector");
    if (option("spoil")) traffic.spoil = strcmp(required("spoil"), "loss") ? SPOIL_BYTE : SPOIL_LOSS;
    recording_load(&traffic.replayed, required("replay"), source.protocol, number("run"));
    /* Another run number, since two OpenWire clients of one broker must not share a connection id. */
    recording_load(&traffic.expected, required("expect"), sink.protocol, number("run") + 1);
    channel_start(source.listens ? &source : &sink);
    channel_start(source.listens ? &sink : &source);
    puts("ready");
    measure();
}
