/* Reads the client's commands and hands each to its handler. */
#include "internal.h"
#include "jmsgate/text.h"

bool check_own(const struct front *front, const struct ow_id *id, struct jg_cause *cause) {
    return jg_span_equal(id->connection, front->identity.connection_id) ||
           jg_fail(cause, JG_FAULT_STATE, "the id belongs to another connection");
}

bool check_room(const struct front *front, const struct jg_table *table, const char *what, struct jg_cause *cause) {
    return table->count < front_limits(front)->links ||
           jg_fail(cause, JG_FAULT_LIMIT, "a connection may have at most %zu %s", front_limits(front)->links, what);
}

bool read_text(struct front *front, struct jg_span wire, struct jg_span *text, struct jg_cause *cause) {
    return jg_utf8_from_java(wire, &front->arena, text) ||
           jg_fail(cause, JG_FAULT_FORMAT, "a name or selector is not valid text");
}

bool read_destination(struct front *front, struct ow_destination wire, struct jg_destination *out,
                      struct jg_cause *cause) {
    return (jg_destination_from_openwire(wire, &front->arena, out) && out->name.size) ||
           jg_fail(cause, JG_FAULT_DESTINATION, "the destination's name is empty or not valid text");
}

static bool handle_nothing(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    (void)cause;
    answer(front, reply_to(command), NULL);
    return true;
}

static bool handle_shutdown(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    answer(front, reply_to(command), NULL);
    jg_cause_set(cause, JG_FAULT_NONE, "the client closed its connection");
    front_drop_client(front, cause);
    return true;
}

struct row {
    handler *handle;
    const char *refusal; /* for the log */
    bool before_login;
};

static const struct row rows[] = {
    [OW_CONNECTION_INFO] = {handle_connection_info, "refused a second login", true},
    [OW_SESSION_INFO] = {handle_session_info, "refused a session", false},
    [OW_CONSUMER_INFO] = {handle_consumer_info, "refused a consumer", false},
    [OW_PRODUCER_INFO] = {handle_producer_info, "refused a producer", false},
    [OW_TRANSACTION_INFO] = {handle_transaction_info, "refused a transaction", false},
    [OW_DESTINATION_INFO] = {handle_destination_info, "refused to create or delete a destination", false},
    [OW_REMOVE_SUBSCRIPTION_INFO] = {handle_remove_subscription, "refused to unsubscribe", false},
    [OW_SHUTDOWN_INFO] = {handle_shutdown, "", true},
    [OW_REMOVE_INFO] = {handle_remove_info, "refused a close", false},
    [OW_CONTROL_COMMAND] = {handle_nothing, "", false},
    [OW_FLUSH_COMMAND] = {handle_nothing, "", false},
    [OW_CONSUMER_CONTROL] = {handle_consumer_control, "refused a change of prefetch", false},
    [OW_CONNECTION_CONTROL] = {handle_nothing, "", true}, /* opens a failover client's replay */
    [OW_MESSAGE_PULL] = {handle_message_pull, "refused a pull", false},
    [OW_MESSAGE_ACK] = {handle_message_ack, "refused an acknowledgement", false},
    [OW_MESSAGE] = {handle_message, "refused a send", false},
};

static void handle(struct front *front, const struct ow_command *command) {
    struct jg_cause cause;
    uint8_t type = ow_is_message(command->type) ? OW_MESSAGE : command->type;
    const struct row *row = type < JG_COUNT(rows) && rows[type].handle ? &rows[type] : NULL;
    if (front->phase != ACTIVE && !(row && row->before_login)) {
        /* A client's threads may still be at work when it has closed. */
        jg_cause_set(&cause, front->connection->logged_in ? JG_FAULT_STATE : JG_FAULT_PROTOCOL,
                     "the client is not logged in");
        if (!front->connection->logged_in)
            front_drop_client(front, &cause);
        else if (command->response_required || type == OW_MESSAGE)
            answer(front, reply_to(command), &cause);
    } else if (!row) {
        jg_cause_set(
            &cause, JG_FAULT_UNSUPPORTED,
            "OpenWire command %d is not one that clients send: brokers cannot be networked through the gateway",
            command->type);
        refuse(front, reply_to(command), "refused a command", &cause);
    } else if (front->draining && command->response_required && type != OW_REMOVE_INFO && type != OW_MESSAGE_ACK) {
        /* Left unanswered, it is sent again to the next gateway, or fails with the connection. */
    } else if (!row->handle(front, command, &cause)) {
        refuse(front, reply_to(command), row->refusal, &cause);
    }
    jg_arena_reset(&front->arena);
}

/* A Java client waits for this before it can name its resource manager. */
static void introduce(struct front *front) {
    struct ow_command command = {.type = OW_BROKER_INFO};
    command.broker_info = (struct ow_broker_info){
        .broker = {.type = OW_BROKER_ID, .connection = JG_LITERAL("ID:jmsgate")}, .name = JG_LITERAL("jmsgate")};
    send_command(front, &command);
}

bool front_takes_commands(const struct front *front) {
    return !front->deaf && (front->phase == AWAITING_LOGIN || (front->phase == ACTIVE && !front->holds));
}

void read_commands(struct front *front) {
    struct ow_command command;
    struct jg_cause cause;
    while (front_takes_commands(front)) {
        switch (ow_peer_next(&front->peer, &command, &cause)) {
        case OW_EVENT_NONE: return;
        case OW_EVENT_NEGOTIATED: introduce(front); break;
        case OW_EVENT_COMMAND: handle(front, &command); break;
        case OW_EVENT_OVERSIZED:
            if (front->phase == ACTIVE && ow_is_message(command.type))
                refuse_oversized(front, &command, &cause);
            else
                front_drop_client(front, &cause);
            break;
        case OW_EVENT_BROKEN: front_drop_client(front, &cause);
        }
    }
}
