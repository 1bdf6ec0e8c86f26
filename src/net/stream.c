#include "stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* Sealed for one write; a few of them a turn, so that a large message does not hold up other connections. */
enum { SLICE = 256 * 1024, SLICES_PER_TURN = 4 };

static void arm(struct event *event, bool *armed, bool wanted) {
    if (*armed == wanted) return;
    if (wanted)
        event_add(event, NULL);
    else
        event_del(event);
    *armed = wanted;
}

static void end_quietly(struct jg_stream *stream, const char *how) {
    struct jg_cause why;
    jg_cause_set(&why, JG_FAULT_NONE, "%s", how);
    stream->ops->ended(stream, &why);
}

static void send_bytes(struct jg_stream *stream, struct jg_buffer *bytes) {
    if (!bytes->size || stream->blocked) return;
    ssize_t sent = stream->broken ? -1 : send(stream->fd, bytes->at, bytes->size, MSG_NOSIGNAL);
    if (sent < 0 && !stream->broken && errno != EAGAIN && errno != EINTR) {
        stream->broken = true;
        shutdown(stream->fd, SHUT_RD); /* whatever the error was, reading now comes to an end */
    }
    if (stream->broken) sent = (ssize_t)bytes->size;
    if (sent > 0) jg_buffer_consume(bytes, (size_t)sent);
    stream->blocked = bytes->size > 0;
}

static void send_sealed(struct jg_stream *stream, struct jg_buffer *out) {
    struct jg_cipher *cipher = stream->cipher;
    send_bytes(stream, &cipher->sealed);
    for (int slices = 0; out && out->size && stream->ready && !stream->blocked; slices++) {
        if (slices == SLICES_PER_TURN) {
            stream->blocked = true;
            return;
        }
        size_t size = out->size < SLICE ? out->size : SLICE;
        if (!stream->broken && !jg_cipher_seal(cipher, jg_span_of(out->at, size))) {
            stream->broken = true;
            shutdown(stream->fd, SHUT_RDWR);
        }
        jg_buffer_consume(out, size);
        send_bytes(stream, &cipher->sealed);
    }
}

bool jg_stream_write(struct jg_stream *stream, struct jg_buffer *out) {
    if (stream->cipher)
        send_sealed(stream, out);
    else if (out && stream->ready)
        send_bytes(stream, out);
    if (stream->ready || stream->cipher) arm(&stream->writer, &stream->writing, stream->blocked);
    return !stream->blocked && !(out && out->size);
}

void jg_stream_shut(struct jg_stream *stream, struct jg_buffer *out) {
    if (stream->said_goodbye) jg_buffer_clear(out);
    if (stream->half_closed || !jg_stream_write(stream, out)) return;
    if (stream->cipher && !stream->said_goodbye) jg_cipher_say_goodbye(stream->cipher);
    stream->said_goodbye = true;
    if (!jg_stream_write(stream, NULL)) return;
    shutdown(stream->fd, SHUT_WR);
    stream->half_closed = true;
}

static void feed_cipher(struct jg_stream *stream, struct jg_span bytes) {
    struct jg_loop *loop = stream->loop;
    struct jg_cause why;
    size_t size = 0;
    bool sound = jg_cipher_open(stream->cipher, bytes, jg_loop_now(loop), loop->plain, &size, &why);
    if (stream->cipher->sealed.size) jg_stream_write(stream, NULL);
    if (!stream->ready && stream->cipher->established) {
        stream->ready = true;
        stream->ops->ready(stream);
    }
    if (size) stream->ops->receive(stream, jg_span_of(loop->plain, size));
    if (!sound)
        stream->ops->ended(stream, &why);
    else if (stream->cipher->ended)
        end_quietly(stream, "connection closed");
}

void jg_stream_feed(struct jg_stream *stream, struct jg_span bytes) {
    if (stream->cipher)
        feed_cipher(stream, bytes);
    else if (bytes.size)
        stream->ops->receive(stream, bytes);
}

/* One read a turn: what is left makes the socket ready again, after every other connection has had its share. */
static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct jg_stream *stream = context;
    if (stream->paused) {
        arm(&stream->reader, &stream->reading, false);
        return;
    }
    ssize_t size = recv(fd, stream->loop->raw, JG_READ_SIZE, 0);
    if (size > 0)
        jg_stream_feed(stream, jg_span_of(stream->loop->raw, (size_t)size));
    else if (size == 0)
        end_quietly(stream, "connection closed");
    else if (errno != EAGAIN && errno != EINTR)
        end_quietly(stream, strerror(errno));
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct jg_stream *stream = context;
    stream->blocked = false;
    if (stream->cipher && !stream->ready)
        jg_stream_write(stream, NULL);
    else
        stream->ops->writable(stream);
}

/* The event stays armed until it fires, so a short pause costs no system call. */
void jg_stream_pause(struct jg_stream *stream, bool paused) {
    stream->paused = paused;
    if (!paused) arm(&stream->reader, &stream->reading, true);
}

bool jg_stream_was_reset(const struct jg_stream *stream) {
    struct pollfd state = {.fd = stream->fd};
    /* Once we have half-closed, the peer's orderly end is a hang-up too, and its last bytes are yet to be read. */
    return poll(&state, 1, 0) > 0 && (state.revents & POLLERR || !stream->half_closed);
}

void jg_stream_shrink(struct jg_stream *stream) {
    if (stream->cipher && !stream->cipher->sealed.size) jg_buffer_deinit(&stream->cipher->sealed);
}

bool jg_stream_secure(struct jg_stream *stream, struct jg_tls *tls, const char *host) {
    stream->ready = false;
    stream->cipher = jg_cipher_new(tls, host);
    return stream->cipher != NULL;
}

void jg_stream_attach(struct jg_stream *stream, int fd) {
    /* Keep-alives find the vanished peer that has turned its protocol's own heartbeats off. */
    static const int on = 1, idle_seconds = 60, interval_seconds = 10;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval_seconds, sizeof interval_seconds);
    stream->fd = fd;
    stream->ready = true;
    event_assign(&stream->reader, stream->loop->base, fd, EV_READ | EV_PERSIST, on_readable, stream);
    event_assign(&stream->writer, stream->loop->base, fd, EV_WRITE | EV_PERSIST, on_writable, stream);
    arm(&stream->reader, &stream->reading, true);
}

void jg_stream_detach(struct jg_stream *stream) {
    arm(&stream->reader, &stream->reading, false);
    arm(&stream->writer, &stream->writing, false);
    if (stream->fd >= 0) close(stream->fd);
    jg_cipher_free(stream->cipher);
    stream->fd = -1;
    stream->cipher = NULL;
    stream->ready = stream->paused = stream->blocked = stream->broken = false;
}

struct jg_stream *jg_stream_new(struct jg_loop *loop, const struct jg_stream_ops *ops, void *owner) {
    struct jg_stream *stream = malloc(sizeof *stream);
    if (stream) *stream = (struct jg_stream){.loop = loop, .ops = ops, .owner = owner, .fd = -1};
    return stream;
}

void jg_stream_free(struct jg_stream *stream) {
    if (!stream) return;
    jg_dial_free(stream->dial);
    jg_stream_detach(stream);
    free(stream);
}
