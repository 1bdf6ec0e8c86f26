/* One TCP connection, with or without TLS. It keeps no input: each read is lent to the owner at once. */
#pragma once

#include <event2/event_struct.h>

#include "jmsgate/net.h"
#include "loop.h"

struct jg_stream;

/* Only `ended` may free or close the stream. */
struct jg_stream_ops {
    /* A dial or a TLS handshake has succeeded. */
    void (*ready)(struct jg_stream *stream);
    void (*receive)(struct jg_stream *stream, struct jg_span bytes);
    /* A write that left bytes behind can go on. */
    void (*writable)(struct jg_stream *stream);
    /* The last call; the owner must free the stream. The fault is NONE if the peer simply left. */
    void (*ended)(struct jg_stream *stream, const struct jg_cause *why);
};

struct jg_stream {
    struct jg_loop *loop;
    const struct jg_stream_ops *ops;
    void *owner;
    int fd;
    struct jg_cipher *cipher;
    const struct jg_url *url; /* the one that is being dialled, or was */
    struct jg_dial *dial;     /* until it is ready */
    struct event reader, writer;
    bool reading, writing; /* whether those events are armed */
    bool ready;
    bool paused;
    bool blocked; /* the socket takes no more until `writable` */
    bool broken;  /* a write failed; reading goes on, since the peer may have said why */
    bool said_goodbye, half_closed;
};

/* A stream without a socket; NULL without memory. */
struct jg_stream *jg_stream_new(struct jg_loop *loop, const struct jg_stream_ops *ops, void *owner);
/* Closes at once. */
void jg_stream_free(struct jg_stream *stream);
/* Takes the stream and the bytes, delivers them within a bounded time, and frees both. */
void jg_stream_close(struct jg_stream *stream, struct jg_buffer *last_bytes);
void jg_stream_cut_off_closing(struct jg_loop *loop);

/* Takes a connected or connecting socket. */
void jg_stream_attach(struct jg_stream *stream, int fd);
/* Closes the socket, leaving the stream as it was when new. */
void jg_stream_detach(struct jg_stream *stream);
/* Starts TLS: as a client of `host`, or as a server if that is NULL. The stream is not ready until that is done. */
JG_CHECKED bool jg_stream_secure(struct jg_stream *stream, struct jg_tls *tls, const char *host);
/* Handles bytes as if they had just been read. The stream may have ended afterwards. */
void jg_stream_feed(struct jg_stream *stream, struct jg_span bytes);

/* Consumes what the socket takes now. True if nothing is left. */
bool jg_stream_write(struct jg_stream *stream, struct jg_buffer *out);
/* Writes likewise, and once nothing is left ends our direction. Later bytes are thrown away. */
void jg_stream_shut(struct jg_stream *stream, struct jg_buffer *out);
void jg_stream_pause(struct jg_stream *stream, bool paused);
/* For a paused stream, which would not notice otherwise. */
bool jg_stream_was_reset(const struct jg_stream *stream);
/* Gives back the buffers of an idle stream. */
void jg_stream_shrink(struct jg_stream *stream);

/* Tries each address of each URL in turn. `ready` or `ended` follows, in a later callback. False without memory. */
JG_CHECKED bool jg_stream_dial(struct jg_stream *stream, struct jg_target *target);
/* Has the next dial start after the URL that this stream reached. */
void jg_target_pass_over(struct jg_target *target, const struct jg_stream *stream);
void jg_dial_free(struct jg_dial *dial);
