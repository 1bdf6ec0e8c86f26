/* OpenWire commands to and from bytes: loose, uncached, size-prefixed, versions 3 to 12. No I/O, no allocation.
 * A decoded command borrows from its frame. Strings are as on the wire, in modified UTF-8; a null one is absent.
 * Fields that a gateway has no use for are skipped when read and written as null or zero. */
#pragma once

#include "jmsgate/buffer.h"
#include "jmsgate/cause.h"
#include "jmsgate/limits.h"

enum { OW_OLDEST_VERSION = 3, OW_NEWEST_VERSION = 12, OW_TEXT_VIEW_VERSION = 10 };

enum ow_type {
    OW_NULL = 0,
    OW_WIRE_FORMAT_INFO = 1,
    OW_BROKER_INFO = 2,
    OW_CONNECTION_INFO = 3,
    OW_SESSION_INFO = 4,
    OW_CONSUMER_INFO = 5,
    OW_PRODUCER_INFO = 6,
    OW_TRANSACTION_INFO = 7,
    OW_DESTINATION_INFO = 8,
    OW_REMOVE_SUBSCRIPTION_INFO = 9,
    OW_KEEP_ALIVE_INFO = 10,
    OW_SHUTDOWN_INFO = 11,
    OW_REMOVE_INFO = 12,
    OW_CONTROL_COMMAND = 14,
    OW_FLUSH_COMMAND = 15,
    OW_CONNECTION_ERROR = 16,
    OW_CONSUMER_CONTROL = 17,
    OW_CONNECTION_CONTROL = 18,
    OW_PRODUCER_ACK = 19,
    OW_MESSAGE_PULL = 20,
    OW_MESSAGE_DISPATCH = 21,
    OW_MESSAGE_ACK = 22,
    OW_MESSAGE = 23,
    OW_BYTES_MESSAGE = 24,
    OW_MAP_MESSAGE = 25,
    OW_OBJECT_MESSAGE = 26,
    OW_STREAM_MESSAGE = 27,
    OW_TEXT_MESSAGE = 28,
    OW_BLOB_MESSAGE = 29,
    OW_RESPONSE = 30,
    OW_EXCEPTION_RESPONSE = 31,
    OW_DATA_RESPONSE = 32,
    OW_DATA_ARRAY_RESPONSE = 33, /* written with an empty array */
    OW_INTEGER_RESPONSE = 34,
    OW_QUEUE = 100,
    OW_TOPIC = 101,
    OW_TEMP_QUEUE = 102,
    OW_TEMP_TOPIC = 103,
    OW_MESSAGE_ID = 110,
    OW_LOCAL_TRANSACTION_ID = 111,
    OW_XA_TRANSACTION_ID = 112,
    OW_CONNECTION_ID = 120,
    OW_SESSION_ID = 121,
    OW_CONSUMER_ID = 122,
    OW_PRODUCER_ID = 123,
    OW_BROKER_ID = 124,
};

/* In each nested structure, `type` is an ow_type, and OW_NULL stands for Java's null. */
struct ow_destination {
    uint8_t type;
    struct jg_span name;
};

/* Any id made of a connection and numbers. A session has only `session`; a local transaction only `value`;
 * a connection or broker neither. Of an XA transaction id only the type is kept. */
struct ow_id {
    uint8_t type;
    struct jg_span connection;
    int64_t session, value;
};

struct ow_message_id {
    uint8_t type;
    struct jg_span text_view;
    struct ow_id producer;
    int64_t producer_sequence, broker_sequence;
};

/* Null while class_name is absent. A peer's class name is only ever text: never send it on. */
struct ow_exception {
    struct jg_span class_name, message;
};

struct ow_wire_format_info {
    int32_t version;
    bool tight, cache, stack_traces, size_prefix_disabled; /* as read; always written false */
    int64_t inactivity_ms, inactivity_delay_ms, max_frame_size;
    struct jg_span provider_name, provider_version;
};

struct ow_broker_info {
    struct ow_id broker;
    struct jg_span url, name;
};

struct ow_connection_info {
    struct ow_id connection;
    struct jg_span client_id, password, user, client_ip;
    bool manageable, fault_tolerant, failover_reconnect;
};

struct ow_session_info {
    struct ow_id session;
};

struct ow_consumer_info {
    struct ow_id consumer;
    struct ow_destination destination;
    int32_t prefetch;
    struct jg_span selector, client_id, subscription;
    bool browser, dispatch_async, no_local, exclusive, retroactive, network_subscription, optimized_acknowledge;
    int8_t priority;
};

struct ow_producer_info {
    struct ow_id producer;
    struct ow_destination destination;
    int32_t window_size;
};

enum ow_transaction_step {
    OW_BEGIN,
    OW_PREPARE,
    OW_COMMIT_ONE_PHASE,
    OW_COMMIT_TWO_PHASE,
    OW_ROLLBACK,
    OW_RECOVER,
    OW_FORGET,
    OW_END
};

struct ow_transaction_info {
    struct ow_id connection, transaction;
    int8_t step;
};

struct ow_destination_info {
    struct ow_id connection;
    struct ow_destination destination;
    bool remove;
};

struct ow_remove_subscription_info {
    struct ow_id connection;
    struct jg_span subscription, client_id;
};

enum { OW_DELIVERED_NONE = -1, OW_DELIVERED_UNKNOWN = -2 };

struct ow_remove_info {
    struct ow_id object;
    int64_t last_delivered; /* a broker_sequence; read as OW_DELIVERED_UNKNOWN before version 5 */
};

struct ow_connection_error {
    struct ow_exception exception;
    struct ow_id connection;
};

struct ow_consumer_control {
    struct ow_destination destination;
    struct ow_id consumer;
    int32_t prefetch;
    bool close;
};

struct ow_connection_control {
    bool close, exit, fault_tolerant;
};

struct ow_producer_ack {
    struct ow_id producer;
    int32_t size;
};

struct ow_message_pull {
    struct ow_id consumer;
    struct ow_destination destination;
    int64_t timeout; /* -1: answer now; 0: wait for ever; else milliseconds */
};

enum ow_ack_type {
    OW_ACK_DELIVERED,
    OW_ACK_POISON,
    OW_ACK_STANDARD,
    OW_ACK_REDELIVERED,
    OW_ACK_INDIVIDUAL,
    OW_ACK_UNMATCHED,
    OW_ACK_EXPIRED
};

struct ow_message_ack {
    struct ow_destination destination;
    struct ow_id transaction, consumer;
    int8_t ack_type;
    struct ow_message_id first, last;
    int32_t count;
    struct ow_exception poison_cause;
};

struct ow_message {
    uint8_t type; /* OW_MESSAGE to OW_BLOB_MESSAGE */
    struct ow_id producer, transaction;
    struct ow_destination destination, original_destination, reply_to;
    struct ow_message_id id;
    struct jg_span group_id, correlation_id, jms_type, user_id;
    int32_t group_sequence, redeliveries;
    int64_t expiration, timestamp;
    int8_t priority;
    bool persistent, compressed, group_first_for_consumer;
    /* On the wire the content is `content_prefix` followed by `content`, so that a text body needs no copy to get
     * its length in front. Decoding leaves the prefix absent. With both absent the content is null. */
    struct jg_span content_prefix, content;
    struct jg_span properties;
    struct jg_span blob_url, blob_type; /* only of an OW_BLOB_MESSAGE; the URL is never fetched */
    /* The dataStructure of an advisory about a destination; any other is skipped. None while its destination is null.
     */
    struct ow_destination_info advisory;
};

struct ow_message_dispatch {
    struct ow_id consumer;
    struct ow_destination destination;
    struct ow_message message;
    int32_t redeliveries;
};

struct ow_response {
    int32_t correlation_id;
    struct ow_exception exception; /* OW_EXCEPTION_RESPONSE */
    int32_t result;                /* OW_INTEGER_RESPONSE */
};

struct ow_command {
    uint8_t type;
    bool response_required;
    int32_t id;
    union {
        struct ow_wire_format_info wire_format_info;
        struct ow_broker_info broker_info;
        struct ow_connection_info connection_info;
        struct ow_session_info session_info;
        struct ow_consumer_info consumer_info;
        struct ow_producer_info producer_info;
        struct ow_transaction_info transaction_info;
        struct ow_destination_info destination_info;
        struct ow_remove_subscription_info remove_subscription_info;
        struct ow_remove_info remove_info;
        struct ow_connection_error connection_error;
        struct ow_consumer_control consumer_control;
        struct ow_connection_control connection_control;
        struct ow_producer_ack producer_ack;
        struct ow_message_pull message_pull;
        struct ow_message_dispatch message_dispatch;
        struct ow_message_ack message_ack;
        struct ow_message message; /* message.type equals type */
        struct ow_response response;
    };
};

static inline bool ow_is_message(uint8_t type) { return type >= OW_MESSAGE && type <= OW_BLOB_MESSAGE; }

/* `frame` is what follows the size prefix. After a failure the stream cannot be trusted. */
JG_CHECKED bool ow_decode(struct jg_span frame, int version, struct ow_command *command, struct jg_cause *cause);
/* Appends one frame with its size prefix. Strings are at most 65,535 bytes; a longer one sets out->failed. */
void ow_encode(struct jg_buffer *out, int version, const struct ow_command *command);
/* Appends one line about a command for the trace: no password, body or property value. */
void ow_describe(struct jg_buffer *out, const struct ow_command *command);

/* The class that a stock client throws for a fault, from a fixed table. */
struct jg_span ow_exception_class(enum jg_fault fault, bool jakarta);
/* A broker's exception as a cause, by its class name in either namespace. */
void ow_exception_cause(const struct ow_exception *exception, struct jg_cause *cause);
