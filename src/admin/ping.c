/* Whether a broker answers in its protocol. A port that merely accepts proves little: a hung broker's does too. */
#include <stdlib.h>

#include "jmsgate/admin.h"
#include "jmsgate/openwire_peer.h"

#define AMQP_MAGIC JG_LITERAL("AMQP")
#define AMQP_SASL_HEADER JG_LITERAL("AMQP\3\1\0\0")

enum { ANSWER_MS = 3000 };

struct ping {
    struct jg_connection *connection;
    uint64_t until;
    struct ow_peer openwire;
    struct jg_buffer greeting;
};

#define finish(ping, ...) (jg_cause_set(&(ping)->connection->reason, __VA_ARGS__), (ping)->connection->finished = true)

static void succeed(struct ping *ping) { finish(ping, JG_FAULT_NONE, "the broker answers"); }

static void *ping_open(struct jg_connection *connection) {
    struct ping *ping = calloc(1, sizeof *ping);
    if (!ping) return NULL;
    ping->connection = connection;
    ping->until = connection->now + connection->station->route->limits.broker_ms;
    connection->dial = true;
    return ping;
}

static void amqp_connected(void *front) {
    struct ping *ping = front;
    ping->until = ping->connection->now + ANSWER_MS;
    jg_write_span(&ping->connection->pipes[JG_BROKER].out, AMQP_SASL_HEADER);
}

static void amqp_receive(void *front, enum jg_side side, struct jg_span bytes) {
    (void)side;
    struct ping *ping = front;
    jg_write_span(&ping->greeting, bytes);
    if (ping->greeting.size < AMQP_SASL_HEADER.size) return;
    /* After the magic come a layer's number and the version: 1.0, where an older broker says 0-9-1. */
    if (!jg_span_starts(jg_buffer_span(&ping->greeting), AMQP_MAGIC) || ping->greeting.at[5] != 1) {
        finish(ping, JG_FAULT_PROTOCOL, "what answers at the broker's address does not speak AMQP 1.0");
        return;
    }
    jg_buffer_printf(&ping->connection->pipes[JG_CLIENT].out, "The broker answers in AMQP 1.0.\n");
    succeed(ping);
}

static void openwire_connected(void *front) {
    struct ping *ping = front;
    struct jg_connection *connection = ping->connection;
    ping->until = connection->now + ANSWER_MS;
    ping->openwire = (struct ow_peer){.out = &connection->pipes[JG_BROKER].out,
                                      .quota = &connection->quota,
                                      .who = connection->name,
                                      .max_frame = JG_MAX_LOGIN_FRAME};
    ow_peer_start(&ping->openwire, JG_MAX_LOGIN_FRAME, connection->now);
}

static void openwire_receive(void *front, enum jg_side side, struct jg_span bytes) {
    (void)side;
    struct ping *ping = front;
    struct ow_command command;
    struct jg_cause cause;
    ow_peer_feed(&ping->openwire, bytes, ping->connection->now);
    enum ow_event event = ow_peer_next(&ping->openwire, &command, &cause);
    if (event == OW_EVENT_NEGOTIATED) {
        /* Without this, ActiveMQ logs a failed transport. */
        ow_peer_send(&ping->openwire, &(struct ow_command){.type = OW_SHUTDOWN_INFO});
        jg_buffer_printf(&ping->connection->pipes[JG_CLIENT].out,
                         "The broker answers in OpenWire version %d. No login was tried.\n", ping->openwire.version);
        succeed(ping);
    } else if (event != OW_EVENT_NONE || !ow_peer_keep(&ping->openwire, &cause)) {
        finish(ping, JG_FAULT_PROTOCOL, "what answers at the broker's address does not speak OpenWire");
    }
}

static void ping_lost(void *front, enum jg_side side, const char *why) {
    (void)side;
    finish((struct ping *)front, JG_FAULT_UNAVAILABLE, "the broker cannot be reached: %s", why);
}

static void ping_flush(void *front) {
    struct ping *ping = front;
    if (!ping->connection->finished && ping->connection->now >= ping->until)
        finish(ping, JG_FAULT_UNAVAILABLE, "the broker does not answer");
    jg_connection_due(ping->connection, ping->until);
}

static void ping_free(void *front) {
    struct ping *ping = front;
    if (ping->openwire.out) ow_peer_deinit(&ping->openwire);
    jg_buffer_deinit(&ping->greeting);
    free(ping);
}

const struct jg_front_ops jg_amqp_ping = {.open = ping_open,
                                          .connected = amqp_connected,
                                          .receive = amqp_receive,
                                          .lost = ping_lost,
                                          .flush = ping_flush,
                                          .free = ping_free};

const struct jg_front_ops jg_openwire_ping = {.open = ping_open,
                                              .connected = openwire_connected,
                                              .receive = openwire_receive,
                                              .lost = ping_lost,
                                              .flush = ping_flush,
                                              .free = ping_free};
