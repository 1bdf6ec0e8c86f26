/* Loopback sockets under one epoll, with TLS for those that dial. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "load.h"

enum { READ_SIZE = 256 * 1024, WAIT_MS = 20, EVENTS = 64 };

static int poller = -1;

static void watch(struct channel *channel, int operation) {
    if (poller < 0) poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | (channel->awaits_room ? EPOLLOUT : 0), .data.ptr = channel};
    if (epoll_ctl(poller, operation, channel->fd, &event)) die("epoll: %s", strerror(errno));
}

static void flush(struct channel *channel) {
    struct jg_buffer *out = &channel->out;
    channel->end->protocol->flush(channel);
    if (out->failed) die("out of memory");
    while (out->size) {
        ssize_t written = channel->ssl ? SSL_write(channel->ssl, out->at, (int)out->size)
                                       : send(channel->fd, out->at, out->size, MSG_NOSIGNAL);
        if (written <= 0) break;
        jg_buffer_consume(out, (size_t)written);
    }
    if (channel->awaits_room == (out->size > 0)) return;
    channel->awaits_room = out->size > 0;
    watch(channel, EPOLL_CTL_MOD);
}

/* The certificate is the benchmark's own throw-away one, on loopback, so it is not verified. */
static SSL *shake_hands(int fd) {
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    SSL *ssl = must(SSL_new(context));
    SSL_CTX_free(context);
    SSL_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (!SSL_set_fd(ssl, fd) || SSL_connect(ssl) != 1) die("the TLS handshake failed");
    return ssl;
}

static void adopt(const struct end *end, int fd, bool is_listener) {
    struct channel *channel = must(malloc(sizeof *channel));
    *channel = (struct channel){.end = end, .fd = fd, .is_listener = is_listener};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (end->tls) channel->ssl = shake_hands(fd);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    watch(channel, EPOLL_CTL_ADD);
    if (is_listener) return;
    end->protocol->open(channel);
    flush(channel);
}

void channel_start(const struct end *end) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(end->port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0) die("socket: %s", strerror(errno));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (end->listens ? bind(fd, generic, sizeof address) || listen(fd, SOMAXCONN)
                     : connect(fd, generic, sizeof address))
        die("port %d: %s", end->port, strerror(errno));
    adopt(end, fd, end->listens);
}

/* A minimal broker also gets health checks, which come and go. */
static void hang_up(struct channel *channel) {
    if (!channel->end->listens || channel == traffic.feeder) die("the %s peer hung up", channel->end->protocol->name);
    traffic.sink_closed = true;
    channel->end->protocol->close(channel);
    close(channel->fd);
    jg_buffer_deinit(&channel->in);
    jg_buffer_deinit(&channel->out);
    free(channel);
}

/* False at the end of the stream. */
static bool fill(struct channel *channel) {
    static uint8_t block[READ_SIZE];
    ssize_t got = 0;
    do {
        got = channel->ssl ? SSL_read(channel->ssl, block, sizeof block) : recv(channel->fd, block, sizeof block, 0);
        if (got > 0) jg_write(&channel->in, block, (size_t)got);
    } while (got > 0 && channel->ssl);
    if (got > 0) return true;
    return channel->ssl ? SSL_get_error(channel->ssl, (int)got) == SSL_ERROR_WANT_READ : got < 0 && errno == EAGAIN;
}

static void serve(struct channel *channel) {
    if (channel->is_listener) {
        int fd = accept(channel->fd, NULL, NULL);
        if (fd < 0) die("accept: %s", strerror(errno));
        adopt(channel->end, fd, false);
    } else if (fill(channel)) {
        channel->end->protocol->receive(channel);
        flush(channel);
    } else {
        hang_up(channel);
    }
}

void channels_turn(void) {
    if (traffic.feeder) flush(traffic.feeder);
    struct epoll_event events[EVENTS];
    int count = epoll_wait(poller, events, EVENTS, WAIT_MS);
    for (int i = 0; i < count; i++) serve(events[i].data.ptr);
}
