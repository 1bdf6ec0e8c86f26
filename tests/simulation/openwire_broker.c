/* ActiveMQ, as far as the gateway uses it. */
#include "jmsgate/openwire_peer.h"
#include "world.h"

enum { MOST_CONSUMERS = 32, MOST_TRANSACTIONS = 16 };

struct consumer {
    int64_t id; /* 0 for a free slot */
    size_t queue, cursor;
    int32_t prefetch, held;
    bool browser, browsed;
};

struct broker {
    struct ow_peer peer;
    struct jg_pool pool;
    struct jg_quota quota;
    struct consumer consumers[MOST_CONSUMERS];
    struct {
        int64_t id;
        uint64_t serial;
    } transactions[MOST_TRANSACTIONS];
};

static struct consumer *find_consumer(struct broker *broker, int64_t id) {
    for (size_t i = 0; i < MOST_CONSUMERS; i++)
        if (broker->consumers[i].id == id) return &broker->consumers[i];
    return NULL;
}

static size_t find_transaction(const struct broker *broker, int64_t id) {
    size_t slot = 0;
    while (slot < MOST_TRANSACTIONS && broker->transactions[slot].id != id) slot++;
    return slot;
}

static uint64_t serial_of(const struct broker *broker, const struct ow_id *id) {
    size_t slot = id->type ? find_transaction(broker, id->value) : MOST_TRANSACTIONS;
    PROMISE(!id->type || slot < MOST_TRANSACTIONS, "the transaction was never begun");
    return slot < MOST_TRANSACTIONS ? broker->transactions[slot].serial : 0;
}

static void dispatch(struct broker *broker, const struct consumer *consumer, const struct item *item) {
    struct ow_command command = {.type = OW_MESSAGE_DISPATCH}, stored;
    struct jg_cause cause;
    command.message_dispatch.consumer = (struct ow_id){OW_CONSUMER_ID, JG_LITERAL("ID:gateway"), 1, consumer->id};
    if (item) {
        CHECK(ow_decode(jg_buffer_span(&item->bytes), broker->peer.version, &stored, &cause), "%s", cause.text);
        stored.message.id.broker_sequence = item - items;
        command.message_dispatch.message = stored.message;
        command.message_dispatch.destination = stored.message.destination;
    }
    ow_peer_send(&broker->peer, &command);
}

static bool dispatch_next(struct broker *broker, struct consumer *consumer) {
    const struct item *item = broker_next(consumer->queue, consumer, consumer->browser ? &consumer->cursor : NULL);
    consumer->held += item != NULL;
    if (item) dispatch(broker, consumer, item);
    return item;
}

static void acknowledge(struct broker *broker, const struct ow_message_ack *ack) {
    struct consumer *consumer = find_consumer(broker, ack->consumer.value);
    uint64_t first = (uint64_t)ack->first.broker_sequence, last = (uint64_t)ack->last.broker_sequence;
    PROMISE(consumer, "an acknowledgement names a consumer that is gone");
    if (!consumer || ack->ack_type == OW_ACK_REDELIVERED || first >= item_count || last >= item_count) return;
    consumer->held -= ack->count;
    int32_t count = 0;
    for (struct item *item = items; item < items + item_count && !consumer->browser; item++) {
        if (item->state != HELD || item->holder != consumer || item->transaction ||
            item->held_at < items[first].held_at || item->held_at > items[last].held_at)
            continue;
        /* The real one discards a poisoned message that is not persistent. */
        if (ack->ack_type == OW_ACK_POISON && item->number % 2)
            (void)broker_store(DEAD_LETTERS, item->number, jg_buffer_span(&item->bytes), 0);
        broker_consume(item, serial_of(broker, &ack->transaction));
        count++;
    }
    PROMISE(consumer->browser || count == ack->count, "an acknowledgement of %d spans %d messages", ack->count, count);
}

static bool step_transaction(struct broker *broker, const struct ow_transaction_info *info) {
    size_t slot = find_transaction(broker, info->step == OW_BEGIN ? 0 : info->transaction.value);
    PROMISE(slot < MOST_TRANSACTIONS, "a transaction is unknown, or too many were left open");
    if (slot == MOST_TRANSACTIONS) return false;
    bool commits = info->step == OW_COMMIT_ONE_PHASE, refused = commits && strikes(REFUSALS, 8);
    uint64_t serial = broker->transactions[slot].serial;
    for (const struct item *item = items; item < items + item_count && (refused || !commits); item++)
        if (serial && item->transaction == serial && item->state == HELD && item->holder)
            ((struct consumer *)item->holder)->held++;
    broker_end_transaction(serial, commits && !refused);
    broker->transactions[slot].id = info->step == OW_BEGIN ? info->transaction.value : 0;
    broker->transactions[slot].serial = info->step == OW_BEGIN ? ++world.serial : 0;
    return !refused;
}

static void remove_consumer(struct consumer *consumer) {
    broker_release(consumer);
    *consumer = (struct consumer){0};
}

static void remove_connection(struct broker *broker) {
    for (size_t i = 0; i < MOST_CONSUMERS; i++) remove_consumer(&broker->consumers[i]);
    for (size_t i = 0; i < MOST_TRANSACTIONS; i++) broker_end_transaction(broker->transactions[i].serial, false);
}

/* False to refuse. */
static bool obey(struct broker *broker, const struct ow_command *command) {
    struct consumer *consumer = NULL;
    switch (command->type) {
    case OW_CONNECTION_INFO:
        PROMISE(jg_span_is(command->connection_info.user, "app") &&
                    jg_span_is(command->connection_info.password, "secret"),
                "these are not the client's credentials");
        return !strikes(REFUSALS, 16);
    case OW_CONSUMER_INFO:
        if (strikes(REFUSALS, 10) || !(consumer = find_consumer(broker, 0))) return false;
        *consumer = (struct consumer){.id = command->consumer_info.consumer.value,
                                      .queue = queue_of(command->consumer_info.destination.name),
                                      .prefetch = command->consumer_info.prefetch,
                                      .browser = command->consumer_info.browser};
        return true;
    case OW_CONSUMER_CONTROL:
        consumer = find_consumer(broker, command->consumer_control.consumer.value);
        if (consumer) consumer->prefetch = command->consumer_control.prefetch;
        return true;
    case OW_MESSAGE_PULL:
        consumer = find_consumer(broker, command->message_pull.consumer.value);
        if (consumer && !consumer->prefetch && !dispatch_next(broker, consumer)) dispatch(broker, consumer, NULL);
        return consumer;
    case OW_REMOVE_INFO:
        if (command->remove_info.object.type == OW_CONNECTION_ID) remove_connection(broker);
        if (command->remove_info.object.type == OW_CONSUMER_ID)
            consumer = find_consumer(broker, command->remove_info.object.value);
        if (consumer) remove_consumer(consumer);
        return true;
    case OW_MESSAGE_ACK: acknowledge(broker, &command->message_ack); return true;
    case OW_TRANSACTION_INFO: return step_transaction(broker, &command->transaction_info);
    case OW_MESSAGE ... OW_TEXT_MESSAGE:
        return !strikes(REFUSALS, 12) &&
               broker_store(queue_of(command->message.destination.name), number_of(command->message.content),
                            broker->peer.frame, serial_of(broker, &command->message.transaction));
    default: return !strikes(REFUSALS, 10);
    }
}

static void answer(struct broker *broker, const struct ow_command *command, bool obeyed) {
    static const char *const classes[] = {"javax.jms.JMSException", "java.lang.SecurityException",
                                          "jakarta.jms.InvalidClientIDException",
                                          "javax.jms.ResourceAllocationException"};
    struct ow_command response = {.type = obeyed ? OW_RESPONSE : OW_EXCEPTION_RESPONSE,
                                  .response = {.correlation_id = command->id}};
    if (!obeyed)
        response.response.exception =
            (struct ow_exception){jg_span_text(classes[choose(JG_COUNT(classes))]), JG_LITERAL("the model says no")};
    if (command->response_required) ow_peer_send(&broker->peer, &response);
}

static void receive(void *self, struct jg_span bytes) {
    struct broker *broker = self;
    struct ow_command command;
    struct jg_cause cause;
    ow_peer_feed(&broker->peer, bytes, world.now);
    for (enum ow_event event; (event = ow_peer_next(&broker->peer, &command, &cause)) != OW_EVENT_NONE;) {
        CHECK(event <= OW_EVENT_COMMAND, "the gateway broke the protocol: %s", cause.text);
        if (event == OW_EVENT_COMMAND) answer(broker, &command, obey(broker, &command));
    }
    CHECK(ow_peer_keep(&broker->peer, &cause), "%s", cause.text);
}

static void act(void *self) {
    struct broker *broker = self;
    uint64_t deadline = JG_NEVER;
    for (struct consumer *consumer = broker->consumers; consumer < broker->consumers + MOST_CONSUMERS; consumer++) {
        if (consumer->id && strikes(LINK_ENDS, 100)) {
            struct ow_consumer_control close = {.consumer = {OW_CONSUMER_ID, JG_LITERAL("ID:gateway"), 1, consumer->id},
                                                .close = true};
            ow_peer_send(&broker->peer, &(struct ow_command){.type = OW_CONSUMER_CONTROL, .consumer_control = close});
        }
        while (consumer->id && !consumer->browsed && consumer->held < consumer->prefetch && !strikes(STALLS, 4)) {
            if (dispatch_next(broker, consumer)) continue;
            consumer->browsed = consumer->browser;
            if (consumer->browser) dispatch(broker, consumer, NULL);
            break;
        }
    }
    CHECK(ow_peer_tick(&broker->peer, world.now, true, &deadline), "a model has no time-out");
}

static void *open_broker(struct wire *wire, size_t client) {
    (void)client;
    struct broker *broker = calloc(1, sizeof *broker);
    CHECK(broker, "no memory");
    broker->pool.limit = SIZE_MAX / 2;
    broker->quota = (struct jg_quota){.pool = &broker->pool, .limit = SIZE_MAX / 2};
    broker->peer =
        (struct ow_peer){.out = &wire->to_gateway, .quota = &broker->quota, .who = "    model", .max_frame = INT32_MAX};
    ow_peer_start(&broker->peer, INT32_MAX, world.now);
    return broker;
}

static void free_broker(void *self) {
    struct broker *broker = self;
    remove_connection(broker);
    ow_peer_deinit(&broker->peer);
    free(broker);
}

const struct peer_ops openwire_broker = {open_broker, receive, act, free_broker, NULL};
