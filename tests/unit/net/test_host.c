/* The host side of front.h, over real sockets on two workers, with a front that does as its client's bytes say. */
#include "testing.h"

#include <event2/thread.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "jmsgate/log.h"
#include "jmsgate/net.h"

enum { STREAMED = 48 * 1024 * 1024, PIECE = 64 * 1024, PATIENCE_MS = 20000 };

struct puppet {
    struct jg_connection *connection;
    bool claiming;
    size_t to_stream;
    uint64_t alarm;
};

static atomic_int losses, heard_after_shut;

static void say(struct puppet *puppet, char word) {
    jg_write_u8(&puppet->connection->pipes[JG_CLIENT].out, (uint8_t)word);
}

static void *puppet_open(struct jg_connection *connection) {
    struct puppet *puppet = calloc(1, sizeof *puppet);
    *puppet = (struct puppet){.connection = connection, .alarm = JG_NEVER};
    return puppet;
}

static void puppet_receive(void *front, enum jg_side side, struct jg_span bytes) {
    struct puppet *puppet = front;
    struct jg_connection *connection = puppet->connection;
    struct jg_pipe *pipe = &connection->pipes[side];
    heard_after_shut += pipe->shut;
    switch (bytes.at[0]) {
    case 'c': puppet->claiming = true; break;
    case 'n': connection->host->wake_watchers(connection); break;
    case 'p': pipe->paused = true; break;
    case 's': puppet->to_stream = STREAMED; break;
    case 't': puppet->alarm = connection->now + 30; break;
    case 'h': pipe->shut = true; break;
    case 'w': connection->watching = true; break;
    case 'f':
        memset(jg_buffer_extend(&pipe->out, STREAMED), 'x', STREAMED);
        connection->finished = true;
        return;
    default: return;
    }
    say(puppet, '.');
}

static void puppet_flush(void *front) {
    struct puppet *puppet = front;
    struct jg_connection *connection = puppet->connection;
    struct jg_buffer *out = &connection->pipes[JG_CLIENT].out;
    if (puppet->claiming && connection->host->claim(connection, &(struct jg_key){{1}})) {
        puppet->claiming = false;
        say(puppet, 'C');
    }
    for (; puppet->to_stream && out->size < JG_HIGH_WATER; puppet->to_stream -= PIECE)
        memset(jg_buffer_extend(out, PIECE), 'x', PIECE);
    if (connection->watching && !out->size) say(puppet, 'W');
    if (connection->now >= puppet->alarm) {
        puppet->alarm = JG_NEVER;
        say(puppet, 'T');
    }
    jg_connection_due(connection, puppet->alarm);
}

static void puppet_lost(void *front, enum jg_side side, const char *why) {
    (void)side, (void)why;
    ((struct puppet *)front)->connection->finished = true;
    losses++;
}

static void puppet_stop(void *front, enum jg_stop why) {
    struct puppet *puppet = front;
    say(puppet, why == JG_STOP_EVICT ? 'E' : 'D');
    puppet->connection->finished = true;
}

static const struct jg_front_ops puppet_front = {.open = puppet_open,
                                                 .receive = puppet_receive,
                                                 .lost = puppet_lost,
                                                 .flush = puppet_flush,
                                                 .stop = puppet_stop,
                                                 .free = free};

static struct event_base *base;
static struct jg_server *server;
static struct jg_service service;

static int start(void **state) {
    (void)state;
    static struct jg_pool pool;
    struct jg_cause cause;
    losses = heard_after_shut = 0;
    service = (struct jg_service){.route = {.name = "test", .limits = jg_default_limits, .pool = &pool},
                                  .front = &puppet_front,
                                  .rules = jg_rules_load(NULL, &cause),
                                  .store = jg_store_open(&(struct jg_store_options){0}, "test", &cause)};
    base = event_base_new();
    assert_true(jg_url_parse("tcp://127.0.0.1:0", &service.url, &cause));
    assert_true(jg_listener_open(&service.listener, &service.url, &cause));
    server = jg_server_new(base, &service, 1, 2, &cause);
    return server ? 0 : 1;
}

static int stop(void **state) {
    (void)state;
    jg_server_free(server);
    jg_store_close(service.store);
    jg_rules_unref(service.rules);
    event_base_free(base);
    return 0;
}

static void tell(int client, char word) { assert_int_equal(send(client, &word, 1, MSG_NOSIGNAL), 1); }

static int client_that_says(char word) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(service.url.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_MS / 1000},
               sizeof(struct timeval));
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    event_base_loop(base, EVLOOP_ONCE);
    tell(client, word);
    return client;
}

static void expect(int client, const char *words) {
    char got[8] = "";
    assert_true(recv(client, got, strlen(words), MSG_WAITALL) >= 0);
    assert_string_equal(got, words);
}

/* Reads until the orderly end, or until `most`. */
static size_t count_bytes(int client, size_t most) {
    static char bytes[PIECE];
    size_t total = 0;
    for (ssize_t size = 1; size && total < most; total += (size_t)size) {
        size = recv(client, bytes, sizeof bytes, 0);
        assert_true(size >= 0);
    }
    return total;
}

#define assert_soon(condition)                                                                 \
    do {                                                                                       \
        for (int waited = 0; !(condition) && waited < PATIENCE_MS; waited++) poll(NULL, 0, 1); \
        assert_true(condition);                                                                \
    } while (0)

TEST(a_claim_evicts_its_holder_on_another_worker) {
    int first = client_that_says('c');
    expect(first, ".C");
    int second = client_that_says('c');
    expect(first, "E");
    expect(second, ".C");
    close(first), close(second);
}

TEST(watchers_are_woken_on_every_worker) {
    int watchers[] = {client_that_says('w'), client_that_says('w')};
    for (size_t i = 0; i < JG_COUNT(watchers); i++) expect(watchers[i], ".");
    int waker = client_that_says('n');
    for (size_t i = 0; i < JG_COUNT(watchers); i++) expect(watchers[i], "W"), close(watchers[i]);
    close(waker);
}

TEST(a_deadline_and_low_water_each_bring_a_flush) {
    int client = client_that_says('t');
    expect(client, ".T");
    tell(client, 's');
    assert_int_equal(count_bytes(client, STREAMED + 1), STREAMED + 1);
    close(client);
}

TEST(last_bytes_arrive_although_the_peer_goes_on_writing) {
    int client = client_that_says('f');
    expect(client, "x");
    tell(client, '?');
    shutdown(client, SHUT_WR);
    assert_int_equal(count_bytes(client, SIZE_MAX), STREAMED - 1);
    close(client);
    assert_soon(jg_server_idle(server));
}

TEST(a_shut_pipe_is_still_read) {
    int client = client_that_says('h');
    assert_int_equal(count_bytes(client, SIZE_MAX), 1);
    tell(client, '?');
    close(client);
    assert_soon(losses == 1);
    assert_int_equal(heard_after_shut, 1);
}

TEST(a_paused_pipe_is_not_read_but_its_reset_is_noticed) {
    int client = client_that_says('p');
    expect(client, ".");
    tell(client, 't');
    assert_int_equal(poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, 100), 0);
    setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(client);
    assert_soon(losses == 1);
}

TEST(a_drain_reaches_a_client_that_has_only_just_come) {
    int client = client_that_says('?');
    jg_server_drain(server);
    expect(client, "D");
    close(client);
    assert_soon(jg_server_idle(server));
}

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void) {
    jg_log_level = JG_ERROR;
    evthread_use_pthreads();
    const struct CMUnitTest tests[] = {
        WITH_SERVER(a_claim_evicts_its_holder_on_another_worker),
        WITH_SERVER(watchers_are_woken_on_every_worker),
        WITH_SERVER(a_deadline_and_low_water_each_bring_a_flush),
        WITH_SERVER(last_bytes_arrive_although_the_peer_goes_on_writing),
        WITH_SERVER(a_shut_pipe_is_still_read),
        WITH_SERVER(a_paused_pipe_is_not_read_but_its_reset_is_noticed),
        WITH_SERVER(a_drain_reaches_a_client_that_has_only_just_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
