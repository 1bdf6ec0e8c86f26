/* Closing a socket with unread input resets it, and a reset can cost the peer our last bytes: the exception that says
 * why it was closed. So a closing stream writes what is left, half-closes, and discards input until the peer ends. */
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "stream.h"

enum { CHECK_MS = 1000, MOST_CHECKS = 10 };

struct closing {
    struct jg_list node;
    struct jg_stream *stream;
    struct jg_buffer left;
    struct event timer;
    int checks;
};

static void finish(struct closing *closing) {
    struct jg_loop *loop = closing->stream->loop;
    event_del(&closing->timer);
    jg_list_remove(&closing->node);
    jg_stream_free(closing->stream);
    jg_buffer_deinit(&closing->left);
    free(closing);
    loop->closing_count--;
}

static void write_on(struct jg_stream *stream) {
    struct closing *closing = stream->owner;
    jg_stream_shut(stream, &closing->left);
}

static void discard(struct jg_stream *stream, struct jg_span bytes) { (void)stream, (void)bytes; }

static void on_ended(struct jg_stream *stream, const struct jg_cause *why) {
    struct closing *closing = stream->owner;
    /* A peer that has only half-closed is still reading. */
    if (stream->half_closed || stream->broken || why->fault || jg_stream_was_reset(stream))
        finish(closing);
    else
        jg_stream_pause(stream, true);
}

static void check(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct closing *closing = context;
    int unacknowledged = 0;
    ioctl(closing->stream->fd, SIOCOUTQ, &unacknowledged);
    if ((closing->stream->half_closed && !unacknowledged) || ++closing->checks == MOST_CHECKS) finish(closing);
}

void jg_stream_close(struct jg_stream *stream, struct jg_buffer *last_bytes) {
    static const struct jg_stream_ops ops = {.receive = discard, .writable = write_on, .ended = on_ended};
    struct closing *closing = stream && stream->ready && !last_bytes->failed ? calloc(1, sizeof *closing) : NULL;
    if (!closing) {
        jg_stream_free(stream);
        jg_buffer_deinit(last_bytes);
        return;
    }
    closing->stream = stream;
    closing->left = jg_buffer_move(last_bytes);
    stream->ops = &ops;
    stream->owner = closing;
    jg_list_append(&stream->loop->closing, &closing->node);
    stream->loop->closing_count++;
    event_assign(&closing->timer, stream->loop->base, -1, EV_PERSIST, check, closing);
    jg_timer_start(&closing->timer, CHECK_MS);
    jg_stream_pause(stream, false);
    write_on(stream);
}

void jg_stream_cut_off_closing(struct jg_loop *loop) {
    JG_EACH (closing, &loop->closing, struct closing, node) finish(closing);
}
