#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct rig rig;
static struct jg_store *store;
static struct jg_pool pool = {.limit = SIZE_MAX};
static struct posted posts[64];
static size_t post_count;
static const struct jg_cause refusal = {JG_FAULT_REJECTED, "the broker said no"};

static struct client *client_of(const struct jg_lane *lane) { return JG_CONTAINER(lane->relay, struct client, relay); }

static bool encode(struct jg_lane *lane, struct jg_message *message, struct jg_buffer *out, struct jg_cause *cause) {
    (void)lane, (void)cause;
    jg_write_span(out, message->body);
    return true;
}

static void open_lane(struct jg_lane *lane) {
    if (client_of(lane)->denied)
        jg_lane_fail(lane, &refusal);
    else
        jg_lane_opened(lane, 0);
}

static bool ready(struct jg_lane *lane) { return !client_of(lane)->no_credit; }

static bool transmit(struct jg_send *send, struct jg_buffer *bytes) {
    strncat(rig.wire, (const char *)bytes->at, bytes->size);
    rig.unsettled[rig.sent++] = send;
    return true;
}

static void published(struct jg_commit *commit) { assert_int_equal(commit->state, JG_COMMIT_PUBLISHED); }

static void wake(struct jg_connection *connection) { (void)connection; /* every turn flushes every client */ }

static void start_client(struct client *client) {
    static const struct jg_relay_ops ops = {.encode = encode,
                                            .open = open_lane,
                                            .ready = ready,
                                            .transmit = transmit,
                                            .prepared = jg_commit_publish,
                                            .published = published};
    static const struct jg_host host = {.wake = wake};
    client->connection = (struct jg_connection){
        .host = &host, .station = &rig.station, .name = "client", .now = 1, .quota = {.pool = &pool, .limit = 1 << 20}};
    jg_relay_init(&client->relay, &client->connection, &ops, JG_TO_AMQP);
    assert_true(jg_lane_init(&client->lanes[0], &client->relay, (struct jg_destination){JG_QUEUE, JG_LITERAL("q")}));
    assert_true(jg_lane_init(&client->lanes[1], &client->relay, (struct jg_destination){JG_TOPIC, JG_LITERAL("q")}));
}

void rig_start(const char *dedup, size_t memory_limit) {
    char path[] = "/tmp/jmsgate-rules-XXXXXX";
    int file = mkstemp(path);
    dprintf(file, "{\"rules\": [{\"dedup\": %s}]}", dedup);
    close(file);
    struct jg_cause cause;
    rig = (struct rig){
        .route = {.name = "test", .broker_identity = "broker", .limits = jg_default_limits, .pool = &pool},
        .station = {.route = &rig.route, .rules = jg_rules_load(path, &cause), .metrics = &rig.metrics},
    };
    unlink(path);
    if (!rig.station.rules) fail_msg("%s", cause.text);
    assert_non_null(store = jg_store_open(&(struct jg_store_options){.memory_limit = memory_limit}, "test", &cause));
    assert_non_null(rig.station.dedup = jg_dedup_new(store));
    post_count = 0;
    start_client(&rig.a);
    start_client(&rig.b);
}

static void stop_client(struct client *client) {
    for (size_t i = 0; i < JG_COUNT(client->lanes); i++) {
        jg_lane_fail(&client->lanes[i], &refusal);
        assert_int_equal(client->lanes[i].sends, 0);
        jg_lane_deinit(&client->lanes[i]);
    }
    assert_true(jg_relay_idle(&client->relay));
    assert_int_equal(client->connection.quota.used, 0);
}

int rig_stop(void **state) {
    (void)state;
    stop_client(&rig.a);
    stop_client(&rig.b);
    jg_dedup_free(rig.station.dedup);
    jg_store_close(store);
    jg_rules_unref(rig.station.rules);
    jg_message_deinit(&rig.station.message);
    jg_buffer_deinit(&rig.station.encoded);
    return 0;
}

void set_text(struct jg_message *message, const char *name, const char *text) {
    struct jg_value value = {.type = JG_STRING, .bytes = jg_span_text(text)};
    assert_true(jg_message_set_property(message, jg_span_text(name), value));
}

struct jg_message *text_message(const char *body, const char *id) {
    struct jg_message *message = &rig.station.message;
    jg_message_reset(message);
    message->class = JG_TEXT_MESSAGE;
    message->body_form = JG_BODY_BYTES;
    message->body = jg_span_text(body);
    if (id) set_text(message, "MessageDeduplicationId", id);
    return message;
}

static void done(struct jg_send *send, const struct jg_cause *cause) {
    struct posted *posted = JG_CONTAINER(send, struct posted, send);
    assert_int_equal(posted->outcome, WAITING);
    posted->outcome = cause ? FAILED : SUCCEEDED;
}

struct posted *post(struct jg_lane *lane, struct jg_message *message, uint64_t sequence) {
    static const struct jg_key producer = {{7}};
    struct posted *posted = &posts[post_count++];
    *posted = (struct posted){
        .send = {.lane = lane, .done = done, .producer = sequence ? &producer : NULL, .sequence = sequence}};
    jg_relay_send(&posted->send, message);
    turn(0);
    return posted;
}

void turn(uint64_t ms) {
    rig.a.connection.now = rig.b.connection.now += ms;
    jg_relay_flush(&rig.a.relay);
    jg_relay_flush(&rig.b.relay);
    jg_dedup_flush(rig.station.dedup);
}

void answer(bool accepted) {
    assert_true(rig.settled < rig.sent);
    jg_send_settle(rig.unsettled[rig.settled++], accepted ? NULL : &refusal);
    turn(100);
}
