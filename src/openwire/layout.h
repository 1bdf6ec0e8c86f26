/* The fields of each command in wire order, as in ActiveMQ's marshallers for versions 3 to 12. */
#pragma once

#include "walk.h"

enum { OW_NETWORK_BRIDGE_FILTER = 91 };

STEP void broker_info(enum pass pass, struct walk *walk, struct ow_broker_info *info) {
    optional_id(pass, walk, "broker", &info->broker, OW_BROKER_ID);
    string(pass, walk, "url", &info->url);
    unused_array(pass, walk, OW_BROKER_INFO, OW_BROKER_INFO); /* peers */
    string(pass, walk, "name", &info->name);
    unused(pass, walk, 5 + 8); /* five flags and a connection number, for broker networks */
    unused_string(pass, walk); /* upload URL */
    unused_string(pass, walk); /* network properties */
}

STEP void connection_info(enum pass pass, struct walk *walk, struct ow_connection_info *info) {
    if (pass == READ) *info = (struct ow_connection_info){0};
    id(pass, walk, "connection", &info->connection, OW_CONNECTION_ID);
    string(pass, walk, "client_id", &info->client_id);
    string(pass, walk, NULL, &info->password);
    string(pass, walk, "user", &info->user);
    unused_broker_path(pass, walk);
    unused(pass, walk, 1); /* brokerMasterConnector */
    flag(pass, walk, "manageable", &info->manageable);
    flag(pass, walk, NULL, &(bool){true}); /* clientMaster */
    if (walk->version < 6) return;
    flag(pass, walk, "fault_tolerant", &info->fault_tolerant);
    flag(pass, walk, "failover_reconnect", &info->failover_reconnect);
    if (walk->version >= 8) string(pass, walk, "client_ip", &info->client_ip);
}

STEP void consumer_info(enum pass pass, struct walk *walk, struct ow_consumer_info *info) {
    if (pass == READ) info->client_id = JG_ABSENT;
    id(pass, walk, "consumer", &info->consumer, OW_CONSUMER_ID);
    flag(pass, walk, "browser", &info->browser);
    destination(pass, walk, "destination", &info->destination);
    require(pass, walk, info->destination.type);
    i32(pass, walk, "prefetch", &info->prefetch);
    unused(pass, walk, 4); /* maximumPendingMessageLimit */
    flag(pass, walk, "dispatch_async", &info->dispatch_async);
    string(pass, walk, "selector", &info->selector);
    if (walk->version >= 10) string(pass, walk, "client_id", &info->client_id);
    string(pass, walk, "subscription", &info->subscription);
    flag(pass, walk, "no_local", &info->no_local);
    flag(pass, walk, "exclusive", &info->exclusive);
    flag(pass, walk, "retroactive", &info->retroactive);
    i8(pass, walk, "priority", &info->priority);
    unused_broker_path(pass, walk);
    unused_structure(pass, walk, OW_NETWORK_BRIDGE_FILTER, OW_NETWORK_BRIDGE_FILTER);
    flag(pass, walk, "network_subscription", &info->network_subscription);
    flag(pass, walk, "optimized_acknowledge", &info->optimized_acknowledge);
    unused(pass, walk, 1); /* noRangeAcks */
    if (walk->version >= 4) unused_array(pass, walk, OW_CONSUMER_ID, OW_CONSUMER_ID);
}

STEP void producer_info(enum pass pass, struct walk *walk, struct ow_producer_info *info) {
    id(pass, walk, "producer", &info->producer, OW_PRODUCER_ID);
    destination(pass, walk, "destination", &info->destination);
    unused_broker_path(pass, walk);
    unused(pass, walk, 1); /* dispatchAsync */
    i32(pass, walk, "window_size", &info->window_size);
}

STEP void transaction_info(enum pass pass, struct walk *walk, struct ow_transaction_info *info) {
    optional_id(pass, walk, "connection", &info->connection, OW_CONNECTION_ID);
    transaction_id(pass, walk, &info->transaction);
    i8(pass, walk, "step", &info->step);
    require(pass, walk, info->transaction.type || info->step == OW_RECOVER);
}

STEP void destination_info(enum pass pass, struct walk *walk, struct ow_destination_info *info) {
    optional_id(pass, walk, "connection", &info->connection, OW_CONNECTION_ID);
    destination(pass, walk, "destination", &info->destination);
    require(pass, walk, info->destination.type);
    flag(pass, walk, "remove", &info->remove);
    unused(pass, walk, 8); /* timeout */
    unused_broker_path(pass, walk);
}

STEP void remove_subscription_info(enum pass pass, struct walk *walk, struct ow_remove_subscription_info *info) {
    optional_id(pass, walk, "connection", &info->connection, OW_CONNECTION_ID);
    string(pass, walk, "subscription", &info->subscription);
    string(pass, walk, "client_id", &info->client_id);
}

STEP void remove_info(enum pass pass, struct walk *walk, struct ow_remove_info *info) {
    if (pass == READ) info->last_delivered = OW_DELIVERED_UNKNOWN;
    id_among(pass, walk, "object", &info->object, OW_CONNECTION_ID, OW_PRODUCER_ID);
    require(pass, walk, info->object.type);
    if (walk->version >= 5) i64(pass, walk, "last_delivered", &info->last_delivered);
}

STEP void consumer_control(enum pass pass, struct walk *walk, struct ow_consumer_control *control) {
    if (pass == READ) control->destination = (struct ow_destination){0};
    if (walk->version >= 6) destination(pass, walk, "destination", &control->destination);
    flag(pass, walk, "close", &control->close);
    id(pass, walk, "consumer", &control->consumer, OW_CONSUMER_ID);
    i32(pass, walk, "prefetch", &control->prefetch);
    unused(pass, walk, 3); /* flush, start, stop */
}

STEP void connection_control(enum pass pass, struct walk *walk, struct ow_connection_control *control) {
    flag(pass, walk, "close", &control->close);
    flag(pass, walk, "exit", &control->exit);
    flag(pass, walk, "fault_tolerant", &control->fault_tolerant);
    unused(pass, walk, 2); /* resume, suspend */
    if (walk->version < 6) return;
    unused_string(pass, walk); /* connectedBrokers and reconnectTo would send clients around the gateway */
    unused_string(pass, walk);
    unused(pass, walk, 1);                            /* rebalance */
    if (walk->version >= 8) unused_bytes(pass, walk); /* token */
}

STEP void message_pull(enum pass pass, struct walk *walk, struct ow_message_pull *pull) {
    id(pass, walk, "consumer", &pull->consumer, OW_CONSUMER_ID);
    destination(pass, walk, "destination", &pull->destination);
    i64(pass, walk, "timeout", &pull->timeout);
    unused_string(pass, walk); /* correlationId */
    unused_structure(pass, walk, OW_MESSAGE_ID, OW_MESSAGE_ID);
}

STEP void message_ack(enum pass pass, struct walk *walk, struct ow_message_ack *ack) {
    if (pass == READ) ack->poison_cause = (struct ow_exception){0};
    destination(pass, walk, "destination", &ack->destination);
    transaction_id(pass, walk, &ack->transaction);
    id(pass, walk, "consumer", &ack->consumer, OW_CONSUMER_ID);
    i8(pass, walk, "ack_type", &ack->ack_type);
    message_id(pass, walk, "first", &ack->first);
    message_id(pass, walk, "last", &ack->last);
    require(pass, walk, ack->last.type);
    i32(pass, walk, "count", &ack->count);
    if (walk->version >= 7) exception(pass, walk, &ack->poison_cause);
}

/* A command inside another has a command id and a responseRequired flag that mean nothing. */
STEP void unused_header(enum pass pass, struct walk *walk) { unused(pass, walk, 4 + 1); }

STEP void data_structure(enum pass pass, struct walk *walk, struct ow_destination_info *advisory) {
    if (pass == READ) advisory->destination = (struct ow_destination){0};
    uint8_t type = advisory->destination.type ? OW_DESTINATION_INFO : OW_NULL;
    if (!nested(pass, walk, &type, OW_BROKER_INFO, OW_BROKER_ID)) return;
    if (type == OW_DESTINATION_INFO) {
        unused_header(pass, walk);
        destination_info(pass, walk, advisory);
    } else {
        skip_fields(walk, type);
    }
}

STEP void message(enum pass pass, struct walk *walk, struct ow_message *wire) {
    optional_id(pass, walk, "producer", &wire->producer, OW_PRODUCER_ID);
    destination(pass, walk, "destination", &wire->destination);
    transaction_id(pass, walk, &wire->transaction);
    destination(pass, walk, "original_destination", &wire->original_destination);
    message_id(pass, walk, "id", &wire->id);
    unused_structure(pass, walk, OW_LOCAL_TRANSACTION_ID, OW_XA_TRANSACTION_ID); /* originalTransactionId */
    string(pass, walk, "group_id", &wire->group_id);
    i32(pass, walk, "group_sequence", &wire->group_sequence);
    string(pass, walk, "correlation_id", &wire->correlation_id);
    flag(pass, walk, "persistent", &wire->persistent);
    i64(pass, walk, "expiration", &wire->expiration);
    i8(pass, walk, "priority", &wire->priority);
    destination(pass, walk, "reply_to", &wire->reply_to);
    i64(pass, walk, "timestamp", &wire->timestamp);
    string(pass, walk, "type", &wire->jms_type);
    if (pass == READ) {
        walk->reached_content = !walk->in.failed;
        wire->content_prefix = JG_ABSENT;
        wire->group_first_for_consumer = false;
    }
    bytes(pass, walk, "content_bytes", wire->content_prefix, &wire->content);
    bytes(pass, walk, "property_bytes", JG_ABSENT, &wire->properties);
    data_structure(pass, walk, &wire->advisory);
    unused_structure(pass, walk, OW_CONSUMER_ID, OW_CONSUMER_ID); /* targetConsumerId */
    flag(pass, walk, "compressed", &wire->compressed);
    i32(pass, walk, "redeliveries", &wire->redeliveries);
    unused_broker_path(pass, walk);
    unused(pass, walk, 8); /* arrival */
    string(pass, walk, "user_id", &wire->user_id);
    unused(pass, walk, 2);          /* receivedByDFBridge, droppable */
    unused_broker_path(pass, walk); /* cluster */
    unused(pass, walk, 8 + 8);      /* brokerInTime, brokerOutTime */
    if (walk->version >= 10) flag(pass, walk, "group_first", &wire->group_first_for_consumer);
    if (wire->type != OW_BLOB_MESSAGE) return;
    string(pass, walk, NULL, &wire->blob_url);
    string(pass, walk, NULL, &wire->blob_type);
    unused(pass, walk, 1); /* deletedByBroker */
}

STEP void message_dispatch(enum pass pass, struct walk *walk, struct ow_message_dispatch *dispatch) {
    id(pass, walk, "consumer", &dispatch->consumer, OW_CONSUMER_ID);
    destination(pass, walk, "destination", &dispatch->destination);
    if (nested(pass, walk, &dispatch->message.type, OW_MESSAGE, OW_BLOB_MESSAGE)) {
        unused_header(pass, walk);
        message(pass, walk, &dispatch->message);
        require(pass, walk, dispatch->message.id.type);
    }
    i32(pass, walk, "redeliveries", &dispatch->redeliveries);
}

STEP void response(enum pass pass, struct walk *walk, uint8_t type, struct ow_response *answer) {
    if (pass == READ) *answer = (struct ow_response){0};
    i32(pass, walk, "correlation_id", &answer->correlation_id);
    if (type == OW_EXCEPTION_RESPONSE) {
        exception(pass, walk, &answer->exception);
        if (pass == READ && !answer->exception.class_name.at) answer->exception.class_name = JG_LITERAL("");
    } else if (type == OW_DATA_RESPONSE) {
        unused_structure(pass, walk, OW_BROKER_INFO, OW_BROKER_ID);
    } else if (type == OW_DATA_ARRAY_RESPONSE) {
        if (pass == READ) unused_array(pass, walk, OW_BROKER_INFO, OW_BROKER_ID);
        put(pass, walk, "\1\0\0", 3); /* empty, since Java does not expect null */
    } else if (type == OW_INTEGER_RESPONSE) {
        i32(pass, walk, "result", &answer->result);
    }
}

/* Everything after the type byte, for any type but null and WireFormatInfo. */
STEP void command_fields(enum pass pass, struct walk *walk, struct ow_command *command) {
    i32(pass, walk, "command", &command->id);
    flag(pass, walk, "response_required", &command->response_required);
    switch (command->type) {
    case OW_BROKER_INFO: broker_info(pass, walk, &command->broker_info); break;
    case OW_CONNECTION_INFO: connection_info(pass, walk, &command->connection_info); break;
    case OW_SESSION_INFO: id(pass, walk, "session", &command->session_info.session, OW_SESSION_ID); break;
    case OW_CONSUMER_INFO: consumer_info(pass, walk, &command->consumer_info); break;
    case OW_PRODUCER_INFO: producer_info(pass, walk, &command->producer_info); break;
    case OW_TRANSACTION_INFO: transaction_info(pass, walk, &command->transaction_info); break;
    case OW_DESTINATION_INFO: destination_info(pass, walk, &command->destination_info); break;
    case OW_REMOVE_SUBSCRIPTION_INFO: remove_subscription_info(pass, walk, &command->remove_subscription_info); break;
    case OW_KEEP_ALIVE_INFO:
    case OW_SHUTDOWN_INFO:
    case OW_FLUSH_COMMAND: break;
    case OW_REMOVE_INFO: remove_info(pass, walk, &command->remove_info); break;
    case OW_CONTROL_COMMAND: unused_string(pass, walk); break;
    case OW_CONNECTION_ERROR:
        exception(pass, walk, &command->connection_error.exception);
        optional_id(pass, walk, "connection", &command->connection_error.connection, OW_CONNECTION_ID);
        break;
    case OW_CONSUMER_CONTROL: consumer_control(pass, walk, &command->consumer_control); break;
    case OW_CONNECTION_CONTROL: connection_control(pass, walk, &command->connection_control); break;
    case OW_PRODUCER_ACK:
        id(pass, walk, "producer", &command->producer_ack.producer, OW_PRODUCER_ID);
        i32(pass, walk, "size", &command->producer_ack.size);
        break;
    case OW_MESSAGE_PULL: message_pull(pass, walk, &command->message_pull); break;
    case OW_MESSAGE_DISPATCH: message_dispatch(pass, walk, &command->message_dispatch); break;
    case OW_MESSAGE_ACK: message_ack(pass, walk, &command->message_ack); break;
    case OW_MESSAGE ... OW_BLOB_MESSAGE:
        if (pass == READ) command->message.type = command->type;
        message(pass, walk, &command->message);
        /* The copy inside an advisory need not be whole. */
        require(pass, walk,
                walk->depth || (command->message.producer.type && command->message.destination.type &&
                                command->message.id.producer.type));
        break;
    case OW_RESPONSE ... OW_INTEGER_RESPONSE: response(pass, walk, command->type, &command->response); break;
    default: refuse(walk, "its type is not one that clients and brokers exchange");
    }
}
