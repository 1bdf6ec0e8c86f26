/* A session's way from the listener to its front: the choice of a worker, the PROXY header and the TLS handshake. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "jmsgate/log.h"
#include "proxy.h"
#include "worker.h"

static void name_client(struct jg_session *session, const union jg_address *client) {
    struct jg_connection *connection = &session->connection;
    char address[sizeof connection->address] = "local";
    if (client) jg_address_show(client, address, sizeof address);
    memcpy(connection->address, address, sizeof address);
    /* The longest route name, serial and address together are cut off at the address's end. */
    char name[2 * sizeof connection->name];
    (void)snprintf(name, sizeof name, "%.24s#%" PRIu64 " %s", session->post->service->route.name, session->serial,
                   address);
    memcpy(connection->name, name, strnlen(name, sizeof connection->name - 1) + 1);
    connection->name[sizeof connection->name - 1] = 0;
}

/* Equals take turns, so that short connections in a row do not all land on the first worker. */
static struct jg_worker *least_loaded(struct jg_server *server) {
    size_t best = server->next_worker % server->worker_count;
    for (size_t i = 1; i < server->worker_count; i++) {
        size_t other = (server->next_worker + i) % server->worker_count;
        if (server->workers[other]->load < server->workers[best]->load) best = other;
    }
    server->next_worker = best + 1;
    return server->workers[best];
}

bool jg_session_dispatch(struct jg_server *server, size_t service, int fd, const union jg_address *client,
                         struct jg_errand *errand) {
    struct jg_session *session = calloc(1, sizeof *session);
    if (!session) return false;
    struct jg_worker *worker = least_loaded(server);
    struct jg_post *post = &worker->posts[service];
    const struct jg_route *route = &post->service->route;
    session->post = post;
    session->ops = errand ? errand->front : post->service->front;
    session->errand = errand;
    session->fd = fd;
    session->serial = ++server->serial;
    session->timer_at = JG_NEVER;
    session->connection = (struct jg_connection){
        .host = &jg_session_host,
        .station = &post->station,
        .loopback = !client || jg_address_is_loopback(client),
        .quota = {.pool = route->pool, .limit = route->limits.connection_memory},
    };
    jg_list_init(&session->rivals);
    name_client(session, client);
    worker->load++;
    if (!errand) server->doors[service].connections++;
    jg_worker_tell(session, JG_NEWS_ARRIVED);
    return true;
}

/* False if the session is refused. */
static bool begin_protocol(struct jg_session *session) {
    struct jg_stream *stream = session->streams[JG_CLIENT];
    struct jg_tls *tls = session->post->service->tls;
    stream->ops = &jg_session_stream_ops;
    if (!tls)
        jg_session_open_front(session);
    else if (!jg_stream_secure(stream, tls, NULL))
        jg_session_refuse(session, JG_FAULT_LIMIT, "the gateway is out of memory");
    return !session->connection.finished;
}

static void receive_proxy_header(struct jg_stream *stream, struct jg_span bytes) {
    struct jg_session *session = stream->owner;
    struct jg_buffer *header = &session->proxy_header;
    size_t earlier = header->size, used = 0, room = JG_MAX_PROXY_HEADER - earlier;
    jg_write(header, bytes.at, bytes.size < room ? bytes.size : room);
    union jg_address client;
    enum jg_proxy_status status =
        header->failed ? JG_PROXY_BAD : jg_proxy_parse(jg_buffer_span(header), &client, &used);
    if (status == JG_PROXY_MORE) return;
    jg_buffer_deinit(header);
    if (status == JG_PROXY_BAD) {
        jg_session_refuse(session, JG_FAULT_PROTOCOL, "this listener expects a PROXY protocol header, and got none");
        return;
    }
    /* A client on a remote balancer's loopback is not on ours. */
    session->connection.loopback &= status == JG_PROXY_CLIENT && jg_address_is_loopback(&client);
    if (status == JG_PROXY_CLIENT) name_client(session, &client);
    if (begin_protocol(session)) jg_stream_feed(stream, jg_span_after(bytes, used - earlier));
}

static void end_before_header(struct jg_stream *stream, const struct jg_cause *why) {
    jg_session_stream_ops.ended(stream, why);
}

void jg_session_arrive(struct jg_session *session) {
    static const struct jg_stream_ops proxy_ops = {.receive = receive_proxy_header, .ended = end_before_header};
    struct jg_worker *worker = session->post->worker;
    jg_list_append(&worker->sessions, &session->all);
    event_assign(&session->timer, worker->loop.base, -1, 0, jg_session_on_timer, session);
    jg_session_touch(session);
    session->since = session->connection.now;
    if (session->errand) {
        jg_session_open_front(session);
        return;
    }
    jg_log(JG_DEBUG, session->connection.name, "connected");
    struct jg_stream *stream = session->streams[JG_CLIENT] = jg_stream_new(&worker->loop, &proxy_ops, session);
    if (!stream) {
        close(session->fd);
        jg_session_refuse(session, JG_FAULT_LIMIT, "the gateway is out of memory");
        return;
    }
    jg_stream_attach(stream, session->fd);
    if (!session->post->service->proxy_protocol) begin_protocol(session);
}
