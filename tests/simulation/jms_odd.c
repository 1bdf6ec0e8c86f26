/* Any command at all, in any order, with few enough ids and names that they meet each other. None of them touches
 * what the ledger follows. */
#include "jms_client.h"

static struct ow_id any_id(const struct client *client, enum ow_type type) {
    struct ow_id id = id_of(client, type, 2, -1 - (int64_t)choose(3));
    if (one_in(32)) id.connection = JG_LITERAL("ID:stranger");
    return id;
}

static struct ow_destination any_destination(const struct client *client) {
    static const struct {
        uint8_t type;
        const char *name;
    } known[] = {
        {OW_QUEUE, "other.a"},
        {OW_TOPIC, "other.t"},
        {OW_TOPIC, "other.>"},
        {OW_QUEUE, "other.*"},
        {OW_QUEUE, "other.a,topic://other.t, other.b"},
        {OW_QUEUE, "Consumer.A.VirtualTopic.v"},
        {OW_TOPIC, "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"},
        {OW_TOPIC, "amqp:/exchanges/x/k"},
        {OW_QUEUE, ", "},
        {OW_TEMP_QUEUE, "ID:stranger:1"},
    };
    static char temporary[64];
    size_t choice = choose(JG_COUNT(known) + 4);
    if (choice < JG_COUNT(known)) return (struct ow_destination){known[choice].type, jg_span_text(known[choice].name)};
    (void)snprintf(temporary, sizeof temporary, "%.*s:%zu", JG_SHOW(id_of(client, OW_NULL, 0, 0).connection),
                   choice % 2);
    return (struct ow_destination){choice % 2 ? OW_TEMP_QUEUE : OW_TEMP_TOPIC, jg_span_text(temporary)};
}

static struct ow_consumer_info any_consumer(const struct client *client) {
    struct ow_consumer_info info = {.consumer = any_id(client, OW_CONSUMER_ID), .destination = any_destination(client)};
    size_t options = choose(256);
    options &= choose(256);
    info.prefetch = options & 1 ? 0 : 5;
    info.selector = options & 2 ? JG_LITERAL("JMSXGroupID IS NULL AND tenant <> 1") : JG_ABSENT;
    info.subscription = options & 4 || (info.destination.type == OW_TOPIC && one_in(2)) ? JG_LITERAL("s") : JG_ABSENT;
    info.browser = options & 8;
    info.no_local = options & 16;
    info.exclusive = options & 32;
    info.priority = (int8_t)(options >> 6);
    return info;
}

static struct ow_message any_message(const struct client *client) {
    static const char delay[] = "\0\0\0\1\0\23AMQ_SCHEDULED_DELAY\5\0\0\0\7";
    struct ow_message message = {.type = OW_BYTES_MESSAGE, .producer = any_id(client, OW_PRODUCER_ID)};
    message.destination = any_destination(client);
    message.id = (struct ow_message_id){OW_MESSAGE_ID, JG_ABSENT, message.producer, (int64_t)choose(256), 0};
    message.content = body_of(0);
    switch (choose(8)) {
    case 0: message.transaction = any_id(client, OW_LOCAL_TRANSACTION_ID); break;
    case 1: message.group_id = JG_LITERAL("group"); break;
    case 2: message.reply_to = message.destination; break;
    case 3: message.properties = jg_span_of(delay, sizeof delay - 1); break;
    case 4: message.expiration = 1; break;
    default: break;
    }
    return message;
}

static struct ow_message_ack any_ack(const struct client *client) {
    struct ow_message_ack ack = {.consumer = any_id(client, OW_CONSUMER_ID)};
    ack.ack_type = (int8_t)choose(OW_ACK_EXPIRED + 1);
    ack.count = (int32_t)choose(3);
    ack.last = (struct ow_message_id){.type = OW_MESSAGE_ID,
                                      .producer = {OW_PRODUCER_ID, jg_span_text(client->dispatcher), 1, 0},
                                      .broker_sequence = client->odd_sequence};
    if (!one_in(4) && client->odd_consumer) ack.consumer.value = client->odd_consumer;
    if (one_in(2)) ack.first = ack.last;
    ack.first.broker_sequence += 1 - (int64_t)choose(4);
    if (one_in(3)) ack.transaction = any_id(client, OW_LOCAL_TRANSACTION_ID);
    return ack;
}

void send_odd_request(struct client *client) {
    static const enum ow_type types[] = {
        OW_CONSUMER_INFO,    OW_CONSUMER_INFO,    OW_PRODUCER_INFO, OW_PRODUCER_INFO,    OW_BYTES_MESSAGE,
        OW_BYTES_MESSAGE,    OW_BYTES_MESSAGE,    OW_MESSAGE_ACK,   OW_MESSAGE_ACK,      OW_MESSAGE_PULL,
        OW_DESTINATION_INFO, OW_TRANSACTION_INFO, OW_REMOVE_INFO,   OW_CONSUMER_CONTROL, OW_REMOVE_SUBSCRIPTION_INFO,
        OW_SHUTDOWN_INFO,
    };
    static const enum ow_type removable[] = {OW_CONSUMER_ID, OW_CONSUMER_ID, OW_PRODUCER_ID, OW_SESSION_ID};
    static const enum ow_transaction_step steps[] = {OW_BEGIN, OW_BEGIN, OW_COMMIT_ONE_PHASE, OW_ROLLBACK, OW_PREPARE};
    struct ow_command command = {.type = (uint8_t)types[choose(JG_COUNT(types) - !strikes(CLIENT_CUTS, 4))]};
    struct ow_id connection = id_of(client, OW_CONNECTION_ID, 0, 0);
    switch (command.type) {
    case OW_CONSUMER_INFO: command.consumer_info = any_consumer(client); break;
    case OW_PRODUCER_INFO:
        command.producer_info.producer = any_id(client, OW_PRODUCER_ID);
        if (one_in(2)) command.producer_info.destination = any_destination(client);
        break;
    case OW_BYTES_MESSAGE: command.message = any_message(client); break;
    case OW_MESSAGE_ACK: command.message_ack = any_ack(client); break;
    case OW_MESSAGE_PULL:
        command.message_pull.consumer = any_id(client, OW_CONSUMER_ID);
        command.message_pull.timeout = one_in(4) ? INT64_MAX : (int64_t)choose(3) - 1;
        break;
    case OW_DESTINATION_INFO:
        command.destination_info = (struct ow_destination_info){connection, any_destination(client), false};
        command.destination_info.remove = one_in(4);
        break;
    case OW_TRANSACTION_INFO:
        command.transaction_info.connection = connection;
        command.transaction_info.transaction = any_id(client, OW_LOCAL_TRANSACTION_ID);
        command.transaction_info.step = (int8_t)steps[choose(JG_COUNT(steps))];
        break;
    case OW_REMOVE_INFO: command.remove_info.object = any_id(client, removable[choose(JG_COUNT(removable))]); break;
    case OW_CONSUMER_CONTROL:
        command.consumer_control.consumer = any_id(client, OW_CONSUMER_ID);
        command.consumer_control.prefetch = (int32_t)choose(3) - 1;
        break;
    case OW_REMOVE_SUBSCRIPTION_INFO:
        command.remove_subscription_info = (struct ow_remove_subscription_info){connection, JG_LITERAL("s"), JG_ABSENT};
        break;
    default: break;
    }
    /* A repeated ConsumerInfo is taken for a replay, and the two get one answer. */
    send_request(client, command,
                 command.type == OW_MESSAGE_ACK || command.type == OW_CONSUMER_INFO ? NO_REQUEST : OTHER, 0);
}
