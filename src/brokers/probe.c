/* The front behind `jmsgate probe`: it has no client, and only logs in to see what the broker is. */
#include <stdlib.h>

#include "internal.h"

struct probe {
    struct jg_connection *connection;
    struct jg_broker *broker;
};

static void opened(void *owner) {
    struct probe *probe = owner;
    jg_broker_write_features(probe->broker, &probe->connection->pipes[JG_CLIENT].out);
    jg_broker_close(probe->broker);
}

static void closed(void *owner, const struct jg_cause *cause) {
    struct probe *probe = owner;
    if (cause) probe->connection->reason = *cause;
    probe->connection->finished = true;
}

static void *probe_open(struct jg_connection *connection) {
    struct probe *probe = calloc(1, sizeof *probe);
    if (probe) probe->connection = connection;
    connection->dial = true;
    return probe;
}

static void probe_connected(void *front) {
    static const struct jg_broker_ops ops = {opened, closed};
    struct probe *probe = front;
    struct jg_connection *connection = probe->connection;
    struct jg_credentials credentials;
    char client_id[48] = "jmsgate-probe-";
    struct jg_span unique[] = {jg_span_of(&connection->wall, sizeof connection->wall),
                               jg_span_of(&front, sizeof front)};
    write_hex(client_id + strlen(client_id), jg_key_of(unique, JG_COUNT(unique)));
    if (jg_route_login(connection, (struct jg_credentials){0}, &credentials, &connection->reason))
        probe->broker =
            jg_broker_new(connection, credentials, jg_span_text(client_id), &ops, probe, &connection->reason);
    connection->finished = !probe->broker;
}

static void probe_receive(void *front, enum jg_side side, struct jg_span bytes) {
    struct probe *probe = front;
    if (side == JG_BROKER && probe->broker) jg_broker_receive(probe->broker, bytes);
}

static void probe_lost(void *front, enum jg_side side, const char *why) {
    struct probe *probe = front;
    if (side != JG_BROKER) return;
    if (probe->broker) {
        jg_broker_lost(probe->broker, why);
        return;
    }
    jg_cause_set(&probe->connection->reason, JG_FAULT_UNAVAILABLE, "the broker cannot be reached: %s", why);
    probe->connection->finished = true;
}

static void probe_flush(void *front) {
    struct probe *probe = front;
    while (probe->broker && jg_broker_run(probe->broker)) continue;
}

static void probe_stop(void *front, enum jg_stop why) {
    (void)why;
    ((struct probe *)front)->connection->finished = true;
}

static void probe_free(void *front) {
    struct probe *probe = front;
    jg_broker_free(probe->broker);
    free(probe);
}

const struct jg_front_ops jg_probe_front = {
    .open = probe_open,
    .connected = probe_connected,
    .receive = probe_receive,
    .lost = probe_lost,
    .flush = probe_flush,
    .stop = probe_stop,
    .free = probe_free,
};
