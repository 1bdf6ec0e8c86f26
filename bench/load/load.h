/* The load tool: a source that replays a stock client's messages and a sink that checks each one, in one thread.
 * Either end speaks OpenWire or AMQP, as a client that dials or as a minimal broker that listens, so the same two
 * ends stand around a gateway, a relay, a broker or a bridge. Anything unexpected ends the process with status 1. */
#pragma once

#include <openssl/ssl.h>
#include <stdio.h>

#include "jmsgate/buffer.h"

/* Recorded messages hold these marks, followed by zeros that become the message's number or the run's. */
#define SEQUENCE_MARK "zQ9s"
#define RUN_MARK "zQ9r"
enum { MARK_SIZE = 4, SEQUENCE_DIGITS = 12, RUN_DIGITS = 8, MAX_STAMPS = 4 };
/* A JMS client's prefetch, and the credit that Artemis and ActiveMQ give to a sender. */
enum { PREFETCH = 1000 };

struct sample {
    uint8_t *bytes; /* an OpenWire frame without its size, or an AMQP message */
    size_t size;
    uint8_t *stamps[MAX_STAMPS];
    size_t stamp_count;
    uint8_t *openwire_sequence;
    bool wants_answer;
    uint64_t digest;
};

struct recording {
    struct jg_buffer file;
    struct jg_span prologue; /* OpenWire: all that the client sent before its first message */
    struct sample *samples;
    size_t count;
};

struct channel;

struct protocol {
    const char *name;
    /* False for a recorded frame that is no message. */
    bool (*prepare)(struct sample *sample);
    /* Covers class, body, properties, correlation id and durability, whatever their order or encoding width.
     * *sequence becomes the number stamped in the message. */
    uint64_t (*digest)(struct jg_span message, uint64_t *sequence);
    void (*open)(struct channel *channel);
    /* Consumes from channel->in. */
    void (*receive)(struct channel *channel);
    /* Appends to channel->out. */
    void (*flush)(struct channel *channel);
    void (*close)(struct channel *channel);
};

extern const struct protocol openwire_protocol, amqp_protocol;

struct end {
    const struct protocol *protocol;
    bool listens, tls, is_source;
    uint16_t port;
};

/* One socket of an end. */
struct channel {
    const struct end *end;
    int fd;
    SSL *ssl;
    bool is_listener, awaits_room;
    struct jg_buffer in, out;
    void *state; /* the protocol's */
};

enum spoil { SPOIL_NOTHING, SPOIL_BYTE, SPOIL_LOSS };

struct traffic {
    struct recording replayed, expected;
    const char *queue, *selector;
    FILE *tape;      /* when recording, what the sink gets is written here and not checked */
    bool idle;       /* clients only log in */
    bool any_order;  /* each message must still arrive once */
    uint64_t window; /* messages on their way at once; 0 stops the source */
    enum spoil spoil;
    uint64_t sent, confirmed, received, logins;
    struct channel *feeder; /* the source's channel, once it may send */
    bool sink_closed;
};

extern struct traffic traffic;

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *must(void *allocated);

void recording_load(struct recording *recording, const char *path, const struct protocol *protocol, uint64_t run);
bool traffic_may_send(void);
/* The next message, stamped in place. */
const struct sample *traffic_next(void);
void traffic_record(struct jg_span frame);
void traffic_arrived(const struct protocol *protocol, struct jg_span message);

uint64_t openwire_digest(struct jg_span frame, uint64_t *sequence);
uint64_t amqp_digest(struct jg_span message, uint64_t *sequence);

/* Listens or dials, on loopback. */
void channel_start(const struct end *end);
/* Lets the source send, then waits briefly and serves whatever is ready. */
void channels_turn(void);
