#include "jms_client.h"
#include "jmsgate/openwire_primitive.h"

/* What outlives a socket when the client has the failover transport. */
static struct application {
    char id[32];
    uint64_t serial;
    bool failover, connected_before;
    uint32_t awaited; /* the synchronous send that has no answer yet */
} applications[CLIENTS];

void jms_clients_reset(void) { memset(applications, 0, sizeof applications); }

struct ow_id id_of(const struct client *client, enum ow_type type, int64_t session, int64_t value) {
    return (struct ow_id){(uint8_t)type, jg_span_text(client->application->id), session, value};
}

static struct ow_destination queue_named(size_t queue) {
    return (struct ow_destination){OW_QUEUE, jg_span_text(queue_names[queue])};
}

void send_request(struct client *client, struct ow_command command, enum request_kind kind, int64_t subject) {
    command.response_required = kind != NO_REQUEST;
    if (kind) {
        command.id = ++client->last_request;
        client->requests[command.id % MOST_REQUESTS] = (struct request){kind, subject};
    }
    ow_peer_send(&client->peer, &command);
}

static void send_transaction_step(struct client *client, enum ow_transaction_step step, enum request_kind kind) {
    struct ow_transaction_info info = {id_of(client, OW_CONNECTION_ID, 0, 0),
                                       id_of(client, OW_LOCAL_TRANSACTION_ID, 0, (int64_t)client->transaction),
                                       (int8_t)step};
    send_request(client, (struct ow_command){.type = OW_TRANSACTION_INFO, .transaction_info = info}, kind, 0);
}

static struct ow_id begin(struct client *client) {
    if (!client->transaction) {
        client->transaction = ++world.serial;
        send_transaction_step(client, OW_BEGIN, NO_REQUEST);
    }
    return id_of(client, OW_LOCAL_TRANSACTION_ID, 0, (int64_t)client->transaction);
}

static void send_message(struct client *client, uint32_t number) {
    const struct sent *message = &sent[number];
    struct jg_buffer properties = {0};
    jg_write_u32(&properties, 1);
    CHECK(ow_write_key(&properties, message->id ? JG_LITERAL("MessageDeduplicationId") : JG_LITERAL("tenant"),
                       OW_TEXT_UNCHANGED) &&
              ow_write_value(&properties, &(struct jg_value){JG_INT, .integer = message->id}, OW_TEXT_UNCHANGED, NULL),
          "no memory");
    struct ow_id producer = id_of(client, OW_PRODUCER_ID, 1, 1);
    struct ow_command command = {.type = OW_BYTES_MESSAGE,
                                 .message = {.type = OW_BYTES_MESSAGE,
                                             .producer = producer,
                                             .destination = queue_named(message->queue),
                                             .id = {OW_MESSAGE_ID, JG_ABSENT, producer, number, 0},
                                             .priority = (int8_t)(number % 10),
                                             .persistent = number % 2,
                                             .content = body_of(number),
                                             .properties = jg_buffer_span(&properties)}};
    if (message->transaction) command.message.transaction = begin(client);
    send_request(client, command, message->unconfirmed || message->transaction ? NO_REQUEST : SEND, number);
    jg_buffer_deinit(&properties);
}

static void send_new_message(struct client *client) {
    struct application *application = client->application;
    struct sent message = {.queue = choose(QUEUES), .socket = client->socket};
    if (!client->committing && one_in(3)) {
        message.transaction = (uint64_t)begin(client).value;
        message.producer = message.transaction;
    } else if (application->awaited) {
        return;
    } else {
        message.producer = application->serial;
        message.unconfirmed = one_in(2);
    }
    uint32_t number = ledger_add(message);
    if (!message.transaction && !message.unconfirmed) application->awaited = number;
    if (number) send_message(client, number);
}

static void end_transaction(struct client *client, bool committed) {
    ledger_end_transaction(client->transaction, committed);
    for (struct consumer *consumer = client->consumers; consumer < client->consumers + CONSUMERS; consumer++) {
        size_t gone = committed ? consumer->enlisted : 0;
        consumer->count -= gone;
        memmove(consumer->received, consumer->received + gone, consumer->count * sizeof consumer->received[0]);
        consumer->enlisted = 0;
    }
    client->transaction = 0;
    client->committing = false;
}

static void finish_transaction(struct client *client, bool commit) {
    if (!client->transaction || client->committing) return;
    send_transaction_step(client, commit ? OW_COMMIT_ONE_PHASE : OW_ROLLBACK, commit ? COMMIT : OTHER);
    client->committing = true;
    for (uint32_t number = 1; number < MOST_MESSAGES && commit; number++)
        sent[number].acknowledged |= sent[number].input_of == client->transaction;
    if (!commit) end_transaction(client, false);
}

static void open_consumer(struct client *client, struct consumer *consumer, size_t queue) {
    static const int32_t prefetches[] = {1000, 1, 4, 0};
    bool plain = world.stage != STORM;
    consumer->id = (int64_t)++world.serial;
    consumer->queue = queue;
    consumer->prefetch = prefetches[choose(JG_COUNT(prefetches) - plain)];
    consumer->browser = !plain && one_in(8);
    consumer->transacted = !plain && !consumer->browser && one_in(3);
    consumer->final = plain;
    consumer->pulling = consumer->browsed = false;
    consumer->count = consumer->enlisted = 0;
    struct ow_consumer_info info = {.consumer = id_of(client, OW_CONSUMER_ID, 1, consumer->id),
                                    .destination = queue_named(queue),
                                    .prefetch = consumer->prefetch,
                                    .selector = !plain && one_in(6) ? JG_LITERAL("JMSPriority > 4") : JG_ABSENT,
                                    .browser = consumer->browser};
    send_request(client, (struct ow_command){.type = OW_CONSUMER_INFO, .consumer_info = info}, CONSUME, consumer->id);
}

static void close_consumer(struct client *client, struct consumer *consumer) {
    struct ow_remove_info info = {id_of(client, OW_CONSUMER_ID, 1, consumer->id),
                                  consumer->count && one_in(2) ? consumer->received[0].sequence : OW_DELIVERED_NONE};
    send_request(client, (struct ow_command){.type = OW_REMOVE_INFO, .remove_info = info}, NO_REQUEST, 0);
    consumer->id = 0;
}

static struct ow_message_id message_id(const struct client *client, int64_t sequence) {
    return (struct ow_message_id){.type = OW_MESSAGE_ID,
                                  .producer = {OW_PRODUCER_ID, jg_span_text(client->dispatcher), 1, 0},
                                  .broker_sequence = sequence};
}

static void acknowledge(struct client *client, struct consumer *consumer, enum ow_ack_type type) {
    size_t first = consumer->enlisted, open = consumer->count - first;
    if (!open || (consumer->transacted && client->committing)) return;
    size_t count = type == OW_ACK_INDIVIDUAL ? 1 : 1 + choose(open);
    bool enlists = consumer->transacted && (type == OW_ACK_STANDARD || type == OW_ACK_INDIVIDUAL);
    if (type == OW_ACK_INDIVIDUAL && !enlists) first += choose(open);
    struct ow_message_ack ack = {.destination = queue_named(consumer->queue),
                                 .consumer = id_of(client, OW_CONSUMER_ID, 1, consumer->id),
                                 .ack_type = (int8_t)type,
                                 .last = message_id(client, consumer->received[first + count - 1].sequence),
                                 .count = (int32_t)count};
    if (type != OW_ACK_INDIVIDUAL) ack.first = message_id(client, consumer->received[first].sequence);
    if (enlists) ack.transaction = begin(client);
    send_request(client, (struct ow_command){.type = OW_MESSAGE_ACK, .message_ack = ack}, NO_REQUEST, 0);
    if (type == OW_ACK_DELIVERED) return;
    for (size_t i = first; i < first + count && !consumer->browser; i++) {
        struct sent *message = &sent[consumer->received[i].number];
        if (enlists) message->input_of = client->transaction;
        message->acknowledged |= !enlists && type != OW_ACK_POISON;
    }
    consumer->enlisted += enlists ? count : 0;
    if (enlists) return;
    consumer->count -= count;
    memmove(consumer->received + first, consumer->received + first + count,
            (consumer->count - first) * sizeof consumer->received[0]);
}

static void pull(struct client *client, struct consumer *consumer) {
    struct ow_message_pull pull = {id_of(client, OW_CONSUMER_ID, 1, consumer->id), queue_named(consumer->queue),
                                   consumer->browser ? -1 : (int64_t)choose(3) * 50 - 50};
    if (pull.timeout < 0) pull.timeout = -1;
    consumer->pulling = true;
    consumer->hurried = pull.timeout != 0;
    send_request(client, (struct ow_command){.type = OW_MESSAGE_PULL, .message_pull = pull}, NO_REQUEST, 0);
}

static void use_consumer(struct client *client, struct consumer *consumer) {
    static const enum ow_ack_type types[] = {OW_ACK_STANDARD,   OW_ACK_STANDARD,  OW_ACK_STANDARD,
                                             OW_ACK_INDIVIDUAL, OW_ACK_DELIVERED, OW_ACK_POISON};
    if (!consumer->id)
        open_consumer(client, consumer, choose(QUEUES));
    else if (one_in(10))
        close_consumer(client, consumer);
    else if (!consumer->prefetch && !consumer->pulling && !consumer->browsed && one_in(2))
        pull(client, consumer);
    else
        acknowledge(client, consumer, types[consumer->browser ? 0 : choose(JG_COUNT(types))]);
}

static void leave(struct client *client) {
    struct ow_remove_info info = {id_of(client, OW_CONNECTION_ID, 0, 0), OW_DELIVERED_NONE};
    send_request(client, (struct ow_command){.type = OW_REMOVE_INFO, .remove_info = info}, LEAVE, 0);
    client->leaving = true;
}

static void storm(struct client *client) {
    if (one_in(2)) send_new_message(client);
    if (one_in(2)) use_consumer(client, &client->consumers[choose(CONSUMERS)]);
    if (one_in(6)) finish_transaction(client, !one_in(4));
    if (strikes(ODD_REQUESTS, 2)) send_odd_request(client);
    if (strikes(CLIENT_CUTS, 64)) leave(client);
}

static void empty_queues(struct client *client) {
    struct ow_remove_info odd_session = {id_of(client, OW_SESSION_ID, 2, 0), OW_DELIVERED_NONE};
    if (!client->emptying)
        send_request(client, (struct ow_command){.type = OW_REMOVE_INFO, .remove_info = odd_session}, OTHER, 0);
    client->emptying = true;
    finish_transaction(client, false);
    for (size_t i = 0; i < CONSUMERS; i++) {
        struct consumer *consumer = &client->consumers[i];
        if (consumer->id && !consumer->final) close_consumer(client, consumer);
        if (!consumer->id && i < QUEUES) open_consumer(client, consumer, i);
        while (consumer->id && consumer->count) acknowledge(client, consumer, OW_ACK_STANDARD);
    }
}

static void act(void *self) {
    struct client *client = self;
    uint64_t deadline = JG_NEVER;
    CHECK(ow_peer_tick(&client->peer, world.now, true, &deadline), "a model has no time-out");
    if (!client->logged_in || client->leaving) return;
    if (world.stage == STORM) storm(client);
    if (world.stage == EMPTYING) empty_queues(client);
    if (world.stage == CLOSING) leave(client);
}

/* A failover client replays its state, and what it is waiting for, without waiting for the login's answer. */
static void log_in(struct client *client) {
    struct application *application = client->application;
    struct ow_connection_info info = {.connection = id_of(client, OW_CONNECTION_ID, 0, 0),
                                      .client_id = application == applications ? JG_LITERAL("named") : JG_ABSENT,
                                      .user = JG_LITERAL("app"),
                                      .password = JG_LITERAL("secret"),
                                      .fault_tolerant = application->failover,
                                      .failover_reconnect = application->connected_before};
    struct ow_producer_info producer = {.producer = id_of(client, OW_PRODUCER_ID, 1, 1),
                                        .window_size = (int32_t)choose(2) << 30};
    send_request(client, (struct ow_command){.type = OW_CONNECTION_INFO, .connection_info = info}, LOGIN, 0);
    send_request(client, (struct ow_command){.type = OW_PRODUCER_INFO, .producer_info = producer}, OTHER, 0);
    application->connected_before = true;
    if (!application->awaited) return;
    sent[application->awaited].socket = 0;
    send_message(client, application->awaited);
}

static struct consumer *find_consumer(struct client *client, int64_t id) {
    for (size_t i = 0; i < CONSUMERS; i++)
        if (id && client->consumers[i].id == id) return &client->consumers[i];
    return NULL;
}

static void take_response(struct client *client, const struct ow_command *command) {
    struct request *slot = &client->requests[(uint32_t)command->response.correlation_id % MOST_REQUESTS];
    struct request request = *slot;
    bool failed = command->type == OW_EXCEPTION_RESPONSE;
    struct consumer *consumer = find_consumer(client, request.subject);
    slot->kind = NO_REQUEST;
    world.tally.refused += failed;
    PROMISE(!failed || command->response.exception.message.size, "a refusal names no cause");
    switch (request.kind) {
    case NO_REQUEST: PROMISE(false, "request %d was answered twice", command->response.correlation_id); break;
    case LOGIN:
        client->logged_in = !failed;
        client->wire->hung_up = failed;
        break;
    case SEND:
        if (!failed) ledger_confirm((uint32_t)request.subject);
        client->application->awaited = 0;
        break;
    case CONSUME:
        if (failed && consumer) consumer->id = 0;
        break;
    case COMMIT:
        if (failed && !jg_span_is(command->response.exception.class_name, "javax.jms.TransactionRolledBackException"))
            client->transaction = 0; /* in doubt */
        end_transaction(client, !failed);
        break;
    case LEAVE:
        if (!failed && !client->heard_error) ledger_confirm_silent(client->socket);
        send_request(client, (struct ow_command){.type = OW_SHUTDOWN_INFO}, NO_REQUEST, 0);
        client->application->failover = false;
        client->wire->hung_up = true;
        break;
    case OTHER: break;
    }
}

static void take_dispatch(struct client *client, const struct ow_message_dispatch *dispatch) {
    const struct ow_message *message = &dispatch->message;
    struct consumer *consumer =
        dispatch->consumer.session == 1 ? find_consumer(client, dispatch->consumer.value) : NULL;
    if (message->type)
        (void)snprintf(client->dispatcher, sizeof client->dispatcher, "%.*s", JG_SHOW(message->id.producer.connection));
    if (dispatch->consumer.value < 0) {
        client->odd_consumer = dispatch->consumer.value;
        client->odd_sequence = message->id.broker_sequence;
    }
    if (!consumer) return;
    bool wakes_closed_consumer = !message->type && client->heard_error;
    PROMISE(wakes_closed_consumer || (consumer->prefetch ? message->type || consumer->browser : consumer->pulling),
            "no pull asked for this");
    consumer->pulling = false;
    consumer->browsed |= consumer->browser && !message->type;
    if (!message->type || consumer->count == MOST_RECEIVED) return;
    uint32_t number = number_of(message->content);
    PROMISE(sent[number].queue == consumer->queue, "message %u went to the wrong consumer", number);
    consumer->received[consumer->count].sequence = message->id.broker_sequence;
    consumer->received[consumer->count++].number = number;
}

static void take(struct client *client, const struct ow_command *command) {
    if (command->type >= OW_RESPONSE && command->type <= OW_INTEGER_RESPONSE) take_response(client, command);
    if (command->type == OW_MESSAGE_DISPATCH) take_dispatch(client, &command->message_dispatch);
    client->heard_error |= command->type == OW_CONNECTION_ERROR;
    if (command->type != OW_CONSUMER_CONTROL || command->consumer_control.consumer.session != 1) return;
    struct consumer *closed = find_consumer(client, command->consumer_control.consumer.value);
    PROMISE(client->heard_error, "a consumer was closed without a word");
    if (closed) closed->id = 0;
}

static void receive(void *self, struct jg_span bytes) {
    struct client *client = self;
    struct ow_command command;
    struct jg_cause cause;
    ow_peer_feed(&client->peer, bytes, world.now);
    for (enum ow_event event; (event = ow_peer_next(&client->peer, &command, &cause)) != OW_EVENT_NONE;) {
        PROMISE(event <= OW_EVENT_COMMAND, "the gateway broke the protocol: %s", cause.text);
        client->wire->hung_up |= event > OW_EVENT_COMMAND;
        if (client->wire->hung_up) break;
        if (event == OW_EVENT_COMMAND)
            take(client, &command);
        else
            log_in(client);
    }
    CHECK(ow_peer_keep(&client->peer, &cause), "%s", cause.text);
}

static void check_answered(void *self) {
    struct client *client = self;
    for (size_t i = 0; i < MOST_REQUESTS; i++) PROMISE(!client->requests[i].kind, "request %zu has no answer", i);
    for (const struct consumer *consumer = client->consumers; consumer < client->consumers + CONSUMERS; consumer++)
        PROMISE(!consumer->id || !consumer->pulling || !consumer->hurried, "consumer %d awaits a pull's answer",
                (int)consumer->id);
    if (!client->heard_error) ledger_confirm_silent(client->socket);
}

static void *open_client(struct wire *wire, size_t index) {
    struct client *client = calloc(1, sizeof *client);
    struct application *application = &applications[index];
    CHECK(client, "no memory");
    if (!application->failover) {
        *application = (struct application){.serial = ++world.serial, .failover = !one_in(3)};
        (void)snprintf(application->id, sizeof application->id, "ID:model-%d:1", (int)application->serial);
    }
    client->wire = wire;
    client->application = application;
    client->socket = ++world.serial;
    client->pool.limit = SIZE_MAX / 2;
    client->quota = (struct jg_quota){.pool = &client->pool, .limit = SIZE_MAX / 2};
    client->peer =
        (struct ow_peer){.out = &wire->to_gateway, .quota = &client->quota, .who = "    model", .max_frame = INT32_MAX};
    ow_peer_start(&client->peer, INT32_MAX, world.now);
    return client;
}

static void free_client(void *self) {
    struct client *client = self;
    if (!client->committing) end_transaction(client, false);
    ow_peer_deinit(&client->peer);
    free(client);
}

const struct peer_ops jms_client = {open_client, receive, act, free_client, check_answered};
