/* The host side of front.h. Events only feed the front and mark the session; the worker flushes and settles each
 * marked session at the end of its turn, and only then is anything written, closed or freed. */
#include <stdlib.h>

#include "jmsgate/log.h"
#include "worker.h"

enum {
    IDLE_MS = 1000,   /* without a flush, after which a session gives its buffers back */
    SILENCE_MS = 1000 /* without a first byte from a broker, after which giving up on it counts against its URL */
};

static struct jg_session *session_of(struct jg_connection *connection) {
    return JG_CONTAINER(connection, struct jg_session, connection);
}

static enum jg_side side_of(const struct jg_stream *stream) {
    const struct jg_session *session = stream->owner;
    return stream == session->streams[JG_CLIENT] ? JG_CLIENT : JG_BROKER;
}

static void set_clock(struct jg_session *session) {
    struct jg_loop *loop = &session->post->worker->loop;
    session->connection.now = jg_loop_now(loop);
    session->connection.wall = loop->wall;
}

void jg_session_touch(struct jg_session *session) {
    set_clock(session);
    if (!jg_list_linked(&session->touched)) jg_list_append(&session->post->worker->touched, &session->touched);
}

/* Whether the front still wants to hear of a side. */
static bool attends(const struct jg_session *session, enum jg_side side) {
    return session->front && !session->connection.finished && !session->connection.pipes[side].closing;
}

void jg_session_refused(struct jg_session *session) {
    enum jg_fault fault = session->connection.reason.fault;
    if (fault) jg_count(&session->post->metrics.refusals[fault], 1);
    session->connection.finished = true;
    jg_session_touch(session);
}

void jg_session_open_front(struct jg_session *session) {
    if (session->connection.finished) return;
    jg_session_touch(session);
    session->front = session->ops->open(&session->connection);
    if (!session->front) jg_session_refuse(session, JG_FAULT_LIMIT, "the gateway is out of memory");
}

void jg_session_stop(struct jg_session *session, enum jg_stop why) {
    if (session->connection.finished) return;
    jg_session_touch(session);
    if (session->front && !session->errand)
        session->ops->stop(session->front, why);
    else
        jg_session_refuse(session, JG_FAULT_NONE, "the gateway is stopping");
}

static void on_ready(struct jg_stream *stream) {
    struct jg_session *session = stream->owner;
    if (side_of(stream) == JG_CLIENT) {
        session->connection.certified = session->certified = jg_cipher_peer(stream->cipher);
        jg_session_open_front(session);
        return;
    }
    jg_session_touch(session);
    session->broker_since = session->connection.now;
    session->connection.broker_host = stream->url->host;
    jg_log(JG_DEBUG, session->connection.name, "reached %s", stream->url->shown);
    if (attends(session, JG_BROKER)) session->ops->connected(session->front);
}

static void on_receive(struct jg_stream *stream, struct jg_span bytes) {
    struct jg_session *session = stream->owner;
    enum jg_side side = side_of(stream);
    jg_session_touch(session);
    session->heard[side] = true;
    if (side == JG_BROKER && session->connection.logged_in)
        atomic_store_explicit(&session->post->broker_heard, session->connection.now, memory_order_relaxed);
    if (attends(session, side)) session->ops->receive(session->front, side, bytes);
}

static void on_writable(struct jg_stream *stream) { jg_session_touch(stream->owner); }

static void note_silent_broker(struct jg_session *session) {
    struct jg_post *post = session->post;
    const struct jg_stream *stream = session->streams[JG_BROKER];
    post->broker_failed = session->connection.now;
    jg_count(&post->dial_failures, 1);
    if (stream && stream->ready) jg_target_pass_over(&post->service->broker, stream);
}

static void lose(struct jg_session *session, enum jg_side side, const struct jg_cause *why) {
    struct jg_post *post = session->post;
    struct jg_stream *stream = session->streams[side];
    jg_session_touch(session);
    if (side == JG_BROKER && attends(session, side)) {
        post->broker_lost = session->connection.now;
        if (!session->heard[side]) note_silent_broker(session);
    }
    /* A client that broke TLS was no mere probe. */
    if (side == JG_CLIENT && why->fault) session->heard[side] = true;
    /* A failed handshake leaves an alert that tells the client why. */
    if (stream && stream->cipher && !stream->ready) {
        jg_cipher_free(stream->cipher);
        stream->cipher = NULL;
        stream->ready = true;
        jg_stream_close(stream, &(struct jg_buffer){0});
    } else {
        jg_stream_free(stream);
    }
    session->streams[side] = NULL;
    session->gone[side] = true;
    if (attends(session, side))
        session->ops->lost(session->front, side, why->text);
    else if (!session->front && !session->connection.finished)
        jg_session_refuse(session, why->fault, "%s", why->text);
}

static void lose_for(struct jg_session *session, enum jg_side side, const char *text) {
    struct jg_cause why;
    jg_cause_set(&why, JG_FAULT_UNAVAILABLE, "%s", text);
    lose(session, side, &why);
}

static void on_ended(struct jg_stream *stream, const struct jg_cause *why) {
    lose(stream->owner, side_of(stream), why);
}

const struct jg_stream_ops jg_session_stream_ops = {on_ready, on_receive, on_writable, on_ended};

static void wake(struct jg_connection *connection) { jg_session_touch(session_of(connection)); }

static void wake_watchers(struct jg_connection *connection) {
    const struct jg_post *here = session_of(connection)->post;
    const struct jg_server *server = here->worker->server;
    for (size_t i = 0; i < server->worker_count; i++)
        if (!atomic_exchange(&server->workers[i]->posts[here->index].wake_watchers, true))
            jg_worker_ring(server->workers[i]);
}

const struct jg_host jg_session_host = {wake, wake_watchers, jg_claims_take};

void jg_session_on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct jg_session *session = context;
    session->timer_at = JG_NEVER;
    jg_session_touch(session);
}

void jg_session_flush(struct jg_session *session) {
    struct jg_connection *connection = &session->connection;
    set_clock(session);
    session->last_flush = connection->now;
    if (session->front) {
        /* Also once it has finished: the flush is where a front writes its last words. */
        connection->deadline = JG_NEVER;
        session->ops->flush(session->front);
        return;
    }
    connection->deadline = session->since + session->post->service->handshake_ms;
    if (connection->now >= connection->deadline && !connection->finished)
        jg_session_refuse(session, JG_FAULT_NONE, "no PROXY header or TLS handshake in time");
}

static void close_side(struct jg_session *session, enum jg_side side) {
    struct jg_stream *stream = session->streams[side];
    if (side == JG_BROKER && stream && stream->ready && !session->heard[side] &&
        session->connection.now - session->broker_since >= SILENCE_MS)
        note_silent_broker(session);
    jg_stream_close(stream, &session->connection.pipes[side].out);
    session->streams[side] = NULL;
    session->gone[side] = true;
}

static void dial(struct jg_session *session) {
    session->connection.dial = false;
    if (session->streams[JG_BROKER] || session->gone[JG_BROKER]) {
        close_side(session, JG_BROKER);
        session->connection.pipes[JG_BROKER] = (struct jg_pipe){0};
        session->gone[JG_BROKER] = session->heard[JG_BROKER] = false;
    }
    struct jg_stream *stream = jg_stream_new(&session->post->worker->loop, &jg_session_stream_ops, session);
    session->streams[JG_BROKER] = stream;
    if (!stream || !jg_stream_dial(stream, &session->post->service->broker))
        lose_for(session, JG_BROKER, "the gateway is out of memory");
}

static void settle_side(struct jg_session *session, enum jg_side side) {
    struct jg_pipe *pipe = &session->connection.pipes[side];
    struct jg_stream *stream = session->streams[side];
    bool was_full = pipe->out.size > JG_LOW_WATER;
    if (session->gone[side]) {
        jg_buffer_deinit(&pipe->out);
    } else if (pipe->closing) {
        close_side(session, side);
    } else if (pipe->out.failed) {
        lose_for(session, side, "the gateway is out of memory");
    } else if (stream && stream->ready) {
        if (pipe->shut)
            jg_stream_shut(stream, &pipe->out);
        else
            jg_stream_write(stream, &pipe->out);
        jg_stream_pause(stream, pipe->paused);
    }
    if (was_full && pipe->out.size <= JG_LOW_WATER) jg_session_touch(session);
}

void jg_session_settle(struct jg_session *session) {
    struct jg_connection *connection = &session->connection;
    if (connection->finished) {
        jg_session_free(session);
        return;
    }
    if (connection->dial) dial(session);
    settle_side(session, JG_BROKER);
    if (!session->errand) settle_side(session, JG_CLIENT);

    /* A deadline that moves later leaves the timer alone: one needless flush is cheaper than moving it each time. */
    if (connection->deadline < session->timer_at) {
        session->timer_at = connection->deadline;
        jg_timer_start(&session->timer, session->timer_at > connection->now ? session->timer_at - connection->now : 0);
    }
    if (!connection->watching)
        jg_list_remove(&session->watching);
    else if (!jg_list_linked(&session->watching))
        jg_list_append(&session->post->watchers, &session->watching);
    if (!jg_list_linked(&session->active)) jg_list_append(&session->post->worker->active, &session->active);
}

void jg_session_sweep(struct jg_session *session) {
    bool idle = jg_loop_now(&session->post->worker->loop) - session->last_flush >= IDLE_MS, paused = false;
    for (enum jg_side side = 0; side < JG_SIDES; side++) {
        struct jg_stream *stream = session->streams[side];
        struct jg_buffer *out = &session->connection.pipes[side].out;
        if (!stream) continue;
        paused |= stream->paused;
        if (stream->paused && jg_stream_was_reset(stream)) {
            lose_for(session, side, "Connection reset by peer");
        } else if (idle && !out->size && !out->failed) {
            jg_buffer_deinit(out);
            jg_stream_shrink(stream);
        }
    }
    if (idle && !paused) jg_list_remove(&session->active);
}

static void log_closing(const struct jg_session *session) {
    const struct jg_connection *connection = &session->connection;
    const struct jg_cause *reason = &connection->reason;
    /* Load balancers' health probes connect and leave. */
    bool probe = !connection->logged_in && !session->heard[JG_CLIENT] && (session->front || !reason->fault);
    enum jg_level level = probe || session->errand ? JG_DEBUG : reason->fault ? JG_WARNING : JG_INFO;
    jg_log(level, connection->name, "closed: %s", reason->text);
}

void jg_session_free(struct jg_session *session) {
    struct jg_connection *connection = &session->connection;
    struct jg_worker *worker = session->post->worker;
    struct jg_errand *errand = session->errand;
    log_closing(session);
    if (errand) {
        errand->output = jg_buffer_move(&connection->pipes[JG_CLIENT].out);
        errand->reason = connection->reason;
    }
    for (enum jg_side side = 0; side < JG_SIDES; side++) close_side(session, side);
    if (session->front) session->ops->free(session->front);
    worker->stores_touched = true; /* it may have released reservations */
    for (enum jg_side side = 0; side < JG_SIDES; side++) jg_buffer_deinit(&connection->pipes[side].out);
    jg_quota_deinit(&connection->quota);

    jg_claims_give_up(session);
    pthread_mutex_lock(&worker->mail_lock);
    jg_list_remove(&session->mail);
    pthread_mutex_unlock(&worker->mail_lock);
    struct jg_list *nodes[] = {&session->all, &session->touched, &session->flushed, &session->active,
                               &session->watching};
    for (size_t i = 0; i < JG_COUNT(nodes); i++) jg_list_remove(nodes[i]);
    event_del(&session->timer);
    jg_buffer_deinit(&session->proxy_header);
    if (!errand) worker->server->doors[session->post->index].connections--;
    free(session->certified);
    free(session);
    worker->load--;
    if (errand) event_active(errand->done, EV_READ, 0);
}
