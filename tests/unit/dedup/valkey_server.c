#include "valkey_server.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static uint16_t free_port(void) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(probe, (struct sockaddr *)&address, size) || getsockname(probe, (struct sockaddr *)&address, &size))
        err(1, "no free port");
    close(probe);
    return ntohs(address.sin_port);
}

struct server server_start(const char *password) {
    struct server server = {.port = free_port()};
    char port[8];
    snprintf(port, sizeof port, "%u", server.port);
    server.pid = fork();
    if (server.pid < 0) err(1, "fork");
    if (server.pid) return server;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const char *const programs[] = {"redis-server", "valkey-server"};
    for (size_t i = 0; i < JG_COUNT(programs); i++)
        execlp(programs[i], programs[i], "--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", password,
               "--logfile", "/dev/null", NULL);
    warn("cannot run redis-server or valkey-server");
    _exit(1);
}

void server_stop(struct server server) {
    kill(server.pid, SIGKILL);
    waitpid(server.pid, NULL, 0);
}

int server_dial(struct server server) {
    struct sockaddr_in address = loopback(server.port);
    for (int tries = 0; tries < 2000 && waitpid(server.pid, NULL, WNOHANG) == 0; tries++) {
        int stream = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        setsockopt(stream, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(stream, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 30}, sizeof(struct timeval));
        if (connect(stream, (struct sockaddr *)&address, sizeof address) == 0) return stream;
        close(stream);
        usleep(10000);
    }
    errx(1, "the server did not start");
}

const char *server_command(struct server server, const char *commands) {
    static char replies[65536];
    int stream = server_dial(server);
    dprintf(stream, "%s\r\nQUIT\r\n", commands);
    ssize_t size = recv(stream, replies, sizeof replies - 1, MSG_WAITALL);
    if (size < 0) err(1, "no reply to %s", commands);
    replies[size] = '\0';
    close(stream);
    return replies;
}

void stream_write(struct jg_dedup *worker, int stream) {
    jg_dedup_flush(worker);
    for (struct jg_buffer *output = jg_dedup_output(worker); output->size;) {
        ssize_t written = send(stream, output->at, output->size, MSG_NOSIGNAL);
        if (written < 0) err(1, "cannot write to the server");
        jg_buffer_consume(output, (size_t)written);
    }
}

bool stream_exchange(struct jg_dedup *worker, int stream) {
    stream_write(worker, stream);
    uint8_t bytes[16384];
    ssize_t size = read(stream, bytes, sizeof bytes);
    if (size <= 0) err(1, "no reply from the server");
    return jg_dedup_receive(worker, jg_span_of(bytes, (size_t)size));
}
