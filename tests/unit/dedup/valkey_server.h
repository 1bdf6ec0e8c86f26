/* A real Redis or Valkey server on loopback, and blocking streams to it, for the tests and the benchmark.
 * Whatever fails here ends the program. */
#pragma once

#include <sys/types.h>

#include "jmsgate/dedup.h"

struct server {
    pid_t pid;
    uint16_t port;
};

/* `password` is "" for none. */
struct server server_start(const char *password);
void server_stop(struct server server);
int server_dial(struct server server);
/* Runs inline commands on a connection of their own, and gives the raw replies, valid until the next call. */
const char *server_command(struct server server, const char *commands);

/* Flushes and writes out. */
void stream_write(struct jg_dedup *worker, int stream);
/* The same, then waits for some of the server's bytes and passes them on. False if the stream is to be closed. */
bool stream_exchange(struct jg_dedup *worker, int stream);
