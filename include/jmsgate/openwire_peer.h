/* One end of an OpenWire socket, for client and server alike: framing, negotiation, keep-alives and tracing.
 * It takes bytes and the time, and appends to `out`. */
#pragma once

#include "jmsgate/openwire.h"

struct ow_peer {
    /* The owner sets these before ow_peer_start; the rest starts as zeros. */
    struct jg_buffer *out;
    struct jg_quota *quota; /* charged for `pending` */
    const char *who;        /* for the trace */
    size_t max_frame;       /* may be raised later, as after login */
    bool mute;              /* may be set later: nothing more is sent, not even the answer to a keep-alive */

    /* Valid once `negotiated`. */
    bool negotiated;
    int version;
    bool is_java;          /* ProviderName is ActiveMQ */
    bool shows_id_text;    /* a message id has none before version 10, and the .NET client ignores it */
    bool is_jakarta;       /* and it is release 6 or later */
    size_t peer_max_frame; /* what the peer can receive */
    uint64_t inactivity_ms, inactivity_delay_ms;

    struct jg_span frame;     /* that the last command was decoded from, for as long as the command is valid */
    struct jg_span input;     /* borrowed by ow_peer_feed */
    struct jg_buffer pending; /* bytes kept between calls */
    size_t charged, lent, discarding;
    uint64_t read_at, written_at, watched_from;
    bool wrote;
};

enum ow_event {
    OW_EVENT_NONE,       /* more bytes are needed */
    OW_EVENT_NEGOTIATED, /* once, first */
    OW_EVENT_COMMAND,    /* valid until the next call on this peer; keep-alives and null commands are not shown */
    /* A message or dispatch past max_frame or the quota is being discarded; the stream goes on. *cause says why, and
     * *command holds the fields that come before the content, so that the sender can be answered. */
    OW_EVENT_OVERSIZED,
    OW_EVENT_BROKEN, /* final; *cause says why */
};

/* Writes our WireFormatInfo, which offers `offered_max_frame`. */
void ow_peer_start(struct ow_peer *peer, size_t offered_max_frame, uint64_t now);
/* Lends received bytes, which are decoded where they lie. Call ow_peer_next as often as wanted, then ow_peer_keep. */
void ow_peer_feed(struct ow_peer *peer, struct jg_span bytes, uint64_t now);
/* May also be called without a feed, to go on with what was kept. */
enum ow_event ow_peer_next(struct ow_peer *peer, struct ow_command *command, struct jg_cause *cause);
/* Copies whatever is left of the lent bytes. */
JG_CHECKED bool ow_peer_keep(struct ow_peer *peer, struct jg_cause *cause);
void ow_peer_send(struct ow_peer *peer, const struct ow_command *command);
/* Writes a keep-alive when one is due and lowers *deadline to the next time that matters. False when the peer has
 * been silent for too long; while `paused`, silence is our doing and does not count. */
JG_CHECKED bool ow_peer_tick(struct ow_peer *peer, uint64_t now, bool paused, uint64_t *deadline);
void ow_peer_deinit(struct ow_peer *peer);
