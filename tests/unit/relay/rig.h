/* Two client connections on one worker and one window, with a broker that the test plays. */
#pragma once

#include "jmsgate/relay.h"
#include "testing.h"

enum outcome { WAITING, SUCCEEDED, FAILED };

struct client {
    struct jg_connection connection;
    struct jg_relay relay;
    struct jg_lane lanes[2];
    bool denied, no_credit; /* the broker's doing */
};

struct posted {
    struct jg_send send;
    enum outcome outcome;
};

extern struct rig {
    struct jg_route route;
    struct jg_station station;
    struct jg_metrics metrics;
    struct client a, b;
    char wire[256];                /* the bodies that went to the broker, in order */
    struct jg_send *unsettled[64]; /* their sends */
    size_t sent, settled;
} rig;

/* `dedup` is the JSON of that key, for every destination. */
void rig_start(const char *dedup, size_t memory_limit);
int rig_stop(void **state);
#define RIG_TEST(name) cmocka_unit_test_teardown(name, rig_stop)

/* The station's message, made anew. `id` may be NULL. */
struct jg_message *text_message(const char *body, const char *id);
void set_text(struct jg_message *message, const char *name, const char *text);
/* With a `sequence` other than 0, from the one failover producer that both clients stand for. */
struct posted *post(struct jg_lane *lane, struct jg_message *message, uint64_t sequence);
/* Lets time pass, and flushes both clients. */
void turn(uint64_t ms);
/* The broker's answer to the oldest send without one, and a turn. */
void answer(bool accepted);
