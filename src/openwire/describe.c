/* Commands as lines of the trace. Fields that are null, false or zero are left out. */
#include <inttypes.h>

#define OW_COLD_WALK
#include "layout.h"

const char *ow_command_name(uint8_t type) {
    static const char *const names[] = {
        [OW_WIRE_FORMAT_INFO] = "WireFormatInfo",
        [OW_BROKER_INFO] = "BrokerInfo",
        [OW_CONNECTION_INFO] = "ConnectionInfo",
        [OW_SESSION_INFO] = "SessionInfo",
        [OW_CONSUMER_INFO] = "ConsumerInfo",
        [OW_PRODUCER_INFO] = "ProducerInfo",
        [OW_TRANSACTION_INFO] = "TransactionInfo",
        [OW_DESTINATION_INFO] = "DestinationInfo",
        [OW_REMOVE_SUBSCRIPTION_INFO] = "RemoveSubscriptionInfo",
        [OW_KEEP_ALIVE_INFO] = "KeepAliveInfo",
        [OW_SHUTDOWN_INFO] = "ShutdownInfo",
        [OW_REMOVE_INFO] = "RemoveInfo",
        [OW_CONTROL_COMMAND] = "ControlCommand",
        [OW_FLUSH_COMMAND] = "FlushCommand",
        [OW_CONNECTION_ERROR] = "ConnectionError",
        [OW_CONSUMER_CONTROL] = "ConsumerControl",
        [OW_CONNECTION_CONTROL] = "ConnectionControl",
        [OW_PRODUCER_ACK] = "ProducerAck",
        [OW_MESSAGE_PULL] = "MessagePull",
        [OW_MESSAGE_DISPATCH] = "MessageDispatch",
        [OW_MESSAGE_ACK] = "MessageAck",
        [OW_MESSAGE] = "Message",
        [OW_BYTES_MESSAGE] = "BytesMessage",
        [OW_MAP_MESSAGE] = "MapMessage",
        [OW_OBJECT_MESSAGE] = "ObjectMessage",
        [OW_STREAM_MESSAGE] = "StreamMessage",
        [OW_TEXT_MESSAGE] = "TextMessage",
        [OW_BLOB_MESSAGE] = "BlobMessage",
        [OW_RESPONSE] = "Response",
        [OW_EXCEPTION_RESPONSE] = "ExceptionResponse",
        [OW_DATA_RESPONSE] = "DataResponse",
        [OW_DATA_ARRAY_RESPONSE] = "DataArrayResponse",
        [OW_INTEGER_RESPONSE] = "IntegerResponse",
    };
    return type < JG_COUNT(names) ? names[type] : NULL;
}

void ow_describe_number(struct jg_buffer *out, const char *name, int64_t value) {
    if (value) jg_buffer_printf(out, " %s=%" PRId64, name, value);
}

void ow_describe_text(struct jg_buffer *out, const char *name, struct jg_span value) {
    if (value.at) jg_buffer_printf(out, " %s='%.*s'", name, JG_SHOW(value));
}

void ow_describe_destination(struct jg_buffer *out, const char *name, const struct ow_destination *destination) {
    jg_buffer_printf(out, " %s=%s%s://%.*s", name, destination->type >= OW_TEMP_QUEUE ? "temp-" : "",
                     destination->type == OW_QUEUE || destination->type == OW_TEMP_QUEUE ? "queue" : "topic",
                     JG_SHOW(destination->name));
}

void ow_describe_id(struct jg_buffer *out, const char *name, const struct ow_id *id) {
    jg_buffer_printf(out, " %s=%.*s", name,
                     JG_SHOW(id->type == OW_XA_TRANSACTION_ID ? JG_LITERAL("XA") : id->connection));
    if (id->type >= OW_SESSION_ID && id->type <= OW_PRODUCER_ID) jg_buffer_printf(out, ":%" PRId64, id->session);
    if (id->type == OW_CONSUMER_ID || id->type == OW_PRODUCER_ID || id->type == OW_LOCAL_TRANSACTION_ID)
        jg_buffer_printf(out, ":%" PRId64, id->value);
}

void ow_describe(struct jg_buffer *out, const struct ow_command *command) {
    const char *name = ow_command_name(command->type);
    jg_buffer_printf(out, "%s", name ? name : "null");
    if (command->type == OW_WIRE_FORMAT_INFO) {
        const struct ow_wire_format_info *info = &command->wire_format_info;
        ow_describe_number(out, "version", info->version);
        ow_describe_number(out, "inactivity_ms", info->inactivity_ms);
        ow_describe_number(out, "max_frame_size", info->max_frame_size);
        ow_describe_text(out, "provider", info->provider_name);
        ow_describe_text(out, "release", info->provider_version);
    } else if (name) {
        command_fields(DESCRIBE, &(struct walk){.version = OW_NEWEST_VERSION, .text = out},
                       (struct ow_command *)command);
    }
}
