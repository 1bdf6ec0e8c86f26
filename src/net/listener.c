/* Listening sockets, and accepting on them within the limits on connections and descriptors. */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <unistd.h>

#include "jmsgate/log.h"
#include "worker.h"

enum { BACKLOG = 8192, ACCEPTS_PER_TURN = 64, REST_MS = 100, COMPLAINT_MS = 5000 };

static int find_addresses(const struct jg_url *url, struct addrinfo **addresses) {
    return getaddrinfo(url->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, addresses);
}

static union jg_address address_of(const struct addrinfo *found) {
    union jg_address address = {0};
    memcpy(&address, found->ai_addr, found->ai_addrlen);
    return address;
}

bool jg_url_is_loopback(const struct jg_url *url) {
    struct addrinfo *addresses = NULL;
    if (find_addresses(url, &addresses) != 0) return false;
    bool loopback = true;
    for (const struct addrinfo *found = addresses; found; found = found->ai_next) {
        union jg_address address = address_of(found);
        loopback &= jg_address_is_loopback(&address);
    }
    freeaddrinfo(addresses);
    return loopback;
}

/* Gives 0 or an errno. */
static int listen_at(struct jg_listener *listener, const struct addrinfo *found, struct jg_url *url) {
    static const int on = 1, off = 0;
    union jg_address address = address_of(found);
    in_port_t *port = found->ai_family == AF_INET ? &address.v4.sin_port : &address.v6.sin6_port;
    *port = htons(url->port);
    socklen_t size = found->ai_addrlen;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) return errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (found->ai_family == AF_INET6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(fd, &address.any, size) < 0 || listen(fd, BACKLOG) < 0 || getsockname(fd, &address.any, &size) < 0) {
        int error = errno;
        close(fd);
        return error;
    }
    listener->sockets[listener->count++] = fd;
    jg_url_set_port(url, ntohs(*port));
    return 0;
}

static bool listed_before(const struct addrinfo *first, const struct addrinfo *found) {
    for (; first != found; first = first->ai_next)
        if (first->ai_addrlen == found->ai_addrlen && !memcmp(first->ai_addr, found->ai_addr, found->ai_addrlen))
            return true;
    return false;
}

bool jg_listener_open(struct jg_listener *listener, struct jg_url *url, struct jg_cause *cause) {
    struct addrinfo *addresses = NULL;
    int error = find_addresses(url, &addresses);
    if (error) return jg_fail(cause, JG_FAULT_UNAVAILABLE, "cannot listen on %s: %s", url->shown, gai_strerror(error));
    bool failed = false;
    for (const struct addrinfo *found = addresses; found && !failed && listener->count < JG_MAX_LISTEN_SOCKETS;
         found = found->ai_next) {
        if (listed_before(addresses, found)) continue;
        error = listen_at(listener, found, url);
        /* "localhost" has an IPv6 address even where IPv6 is off. */
        failed = error && error != EAFNOSUPPORT && error != EADDRNOTAVAIL;
    }
    freeaddrinfo(addresses);
    if (listener->count && !failed) return true;
    jg_listener_close(listener);
    return jg_fail(cause, JG_FAULT_UNAVAILABLE, "cannot listen on %s: %s", url->shown, strerror(error));
}

void jg_listener_close(struct jg_listener *listener) {
    while (listener->count) close(listener->sockets[--listener->count]);
}

static void turn_away(struct jg_door *door, int fd, const char *why) {
    if (fd >= 0) {
        close(fd);
        door->refused++;
    }
    uint64_t now = jg_monotonic_ms();
    if (door->last_complaint && now - door->last_complaint < COMPLAINT_MS) return;
    door->last_complaint = now;
    jg_log(JG_WARNING, door->service->route.name, "refusing new connections, with %zu open: %s",
           (size_t)door->connections, why);
}

static void admit(struct jg_door *door, int fd, const union jg_address *client) {
    struct jg_server *server = door->server;
    size_t sessions = 0;
    for (size_t i = 0; i < server->service_count; i++) sessions += server->doors[i].connections;
    if (door->connections >= door->service->route.limits.connections)
        turn_away(door, fd, "the limit max_connections is reached");
    else if (sessions >= server->most_sessions)
        turn_away(door, fd, "each needs two file descriptors, and the limit on those (ulimit -n) is reached");
    else if (!jg_session_dispatch(server, (size_t)(door - server->doors), fd, client, NULL))
        turn_away(door, fd, "the gateway is out of memory");
    else
        door->accepted++;
}

static void set_accepting(struct jg_door *door, bool accepting) {
    for (size_t i = 0; i < door->service->listener.count; i++)
        if (accepting)
            event_add(&door->events[i], NULL);
        else
            event_del(&door->events[i]);
}

static void keep_spare_fd(struct jg_server *server) {
    if (server->spare_fd < 0) server->spare_fd = open("/", O_PATH | O_CLOEXEC);
}

/* A client that is left in the backlog hangs, while one that is closed tries another gateway. So one descriptor is
 * kept for refusing with. If a worker has taken even that, the listener rests instead of spinning. */
static void refuse_without_descriptors(struct jg_door *door, int listening, int error) {
    struct jg_server *server = door->server;
    if (server->spare_fd >= 0) close(server->spare_fd);
    server->spare_fd = -1;
    int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
    turn_away(door, fd, strerror(error));
    keep_spare_fd(server);
    if (fd >= 0) return;
    set_accepting(door, false);
    jg_timer_start(&door->reopen, REST_MS);
}

static void on_connection(evutil_socket_t listening, short what, void *context) {
    (void)what;
    struct jg_door *door = context;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union jg_address client = {0};
        socklen_t size = sizeof client;
        int fd = accept4(listening, &client.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
                refuse_without_descriptors(door, listening, errno);
            return;
        }
        admit(door, fd, &client);
    }
}

static void on_reopen(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct jg_door *door = context;
    keep_spare_fd(door->server);
    set_accepting(door, true);
}

void jg_door_open(struct jg_door *door) {
    const struct jg_listener *listener = &door->service->listener;
    for (size_t i = 0; i < listener->count; i++)
        event_assign(&door->events[i], door->server->base, listener->sockets[i], EV_READ | EV_PERSIST, on_connection,
                     door);
    event_assign(&door->reopen, door->server->base, -1, 0, on_reopen, door);
    door->open = true;
    on_reopen(-1, 0, door);
}

void jg_door_close(struct jg_door *door) {
    if (!door->open) return;
    door->open = false;
    set_accepting(door, false);
    event_del(&door->reopen);
    jg_listener_close(&door->service->listener);
}
