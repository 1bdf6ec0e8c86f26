/* The OpenWire side: the socket's handshake, requests and their responses, and what the broker says unasked. */
#include <inttypes.h>

#include "receiver.h"

void af_broker_dial(struct front *front) {
    front->connection->dial = true;
    front->broker_due = front->connection->now + af_limits(front)->broker_ms;
}

void af_broker_hang_up(struct front *front) {
    af_forget(front, &front->login);
    front->connection->dial = false;
    front->connection->pipes[JG_BROKER].closing = true;
    front->broker.negotiated = false;
    front->broker_due = 0;
}

void af_broker_connected(struct front *front) {
    struct jg_connection *connection = front->connection;
    ow_peer_deinit(&front->broker);
    /* A dispatch wraps a message in a few names and ids. */
    size_t max_frame = af_limits(front)->message_size + JG_MAX_LOGIN_FRAME;
    front->broker = (struct ow_peer){.out = &connection->pipes[JG_BROKER].out,
                                     .quota = &connection->quota,
                                     .who = connection->name,
                                     .max_frame = max_frame};
    ow_peer_start(&front->broker, max_frame, connection->now);
}

static void send_command(struct front *front, struct ow_command *command, bool response_required) {
    front->last_command = (front->last_command + 1) & INT32_MAX;
    command->id = (int32_t)front->last_command;
    command->response_required = response_required;
    ow_peer_send(&front->broker, command);
}

void af_tell(struct front *front, struct ow_command *command) { send_command(front, command, false); }

void af_ask_patiently(struct front *front, struct ow_command *command, struct request *request,
                      answer_handler *answered, struct jg_list *list) {
    send_command(front, command, true);
    request->answered = answered;
    jg_table_add_serial(&front->requests, &request->entry, front->last_command);
    jg_list_append(list, &request->node);
}

void af_ask(struct front *front, struct ow_command *command, struct request *request, answer_handler *answered) {
    request->due = front->connection->now + af_limits(front)->broker_ms;
    af_ask_patiently(front, command, request, answered, &front->timed_requests);
}

void af_forget(struct front *front, struct request *request) {
    if (!af_pending(request)) return;
    jg_table_remove(&front->requests, &request->entry);
    jg_list_remove(&request->node);
}

static void take_response(struct front *front, const struct ow_command *command) {
    struct jg_entry *entry = jg_table_find_serial(&front->requests, (uint32_t)command->response.correlation_id);
    struct request *request = JG_OWNER(entry, struct request, entry);
    if (!request) return;
    af_forget(front, request);
    struct jg_cause cause;
    bool failed = command->type == OW_EXCEPTION_RESPONSE;
    if (failed) ow_exception_cause(&command->response.exception, &cause);
    request->answered(request, failed ? &cause : NULL);
}

static void take_command(struct front *front, const struct ow_command *command) {
    struct jg_cause cause;
    switch (command->type) {
    case OW_MESSAGE_DISPATCH: af_receiver_dispatch(front, &command->message_dispatch, NULL); break;
    case OW_RESPONSE ... OW_INTEGER_RESPONSE: take_response(front, command); break;
    case OW_CONSUMER_CONTROL: af_receiver_control(front, &command->consumer_control); break;
    case OW_CONNECTION_ERROR:
        /* It does not say which command failed, so nothing narrower than the connection can be blamed. */
        ow_exception_cause(&command->connection_error.exception, &cause);
        cause.fault = JG_FAULT_UNAVAILABLE;
        af_abort(front, &cause);
        break;
    case OW_SHUTDOWN_INFO:
        jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the broker is shutting down");
        af_abort(front, &cause);
        break;
    default: break;
    }
}

static void abort_for_broker(struct front *front, struct jg_cause *cause) {
    jg_cause_set(cause, JG_FAULT_UNAVAILABLE, "the broker cannot be used: %s", cause->text);
    af_abort(front, cause);
}

static void take_handshake(struct front *front) {
    struct jg_cause cause;
    front->broker_due = 0;
    if (front->broker.version >= OW_TEXT_VIEW_VERSION) {
        af_login_negotiated(front);
        return;
    }
    jg_cause_set(&cause, JG_FAULT_UNSUPPORTED, "it speaks OpenWire %d, and message ids need version %d (ActiveMQ 5.9)",
                 front->broker.version, OW_TEXT_VIEW_VERSION);
    abort_for_broker(front, &cause);
}

void af_broker_receive(struct front *front, struct jg_span bytes) {
    struct jg_connection *connection = front->connection;
    struct ow_command command;
    struct jg_cause cause;
    ow_peer_feed(&front->broker, bytes, connection->now);
    while (!connection->finished && !connection->pipes[JG_BROKER].closing) {
        enum ow_event event = ow_peer_next(&front->broker, &command, &cause);
        if (event == OW_EVENT_COMMAND)
            take_command(front, &command);
        else if (event == OW_EVENT_NEGOTIATED)
            take_handshake(front);
        else if (event == OW_EVENT_OVERSIZED && command.type == OW_MESSAGE_DISPATCH)
            af_receiver_dispatch(front, &command.message_dispatch, &cause);
        else if (event == OW_EVENT_NONE && ow_peer_keep(&front->broker, &cause))
            return;
        else
            abort_for_broker(front, &cause);
    }
}

void af_broker_tick(struct front *front) {
    struct jg_connection *connection = front->connection;
    bool paused = connection->pipes[JG_BROKER].paused;
    struct jg_cause cause;
    if (front->broker.negotiated && !ow_peer_tick(&front->broker, connection->now, paused, &connection->deadline)) {
        jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the broker has fallen silent");
        af_abort(front, &cause);
        return;
    }
    /* While its socket is not read, the broker's answer may be there already. */
    if (paused) front->unpaused_due = connection->now + af_limits(front)->broker_ms;
    const struct request *oldest = JG_FIRST(&front->timed_requests, struct request, node);
    uint64_t due = oldest ? oldest->due : front->broker_due;
    if (!due) return;
    if (due < front->unpaused_due) due = front->unpaused_due;
    if (connection->now < due) {
        jg_connection_due(connection, due);
        return;
    }
    jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the broker did not answer within %" PRIu64 " ms",
                 af_limits(front)->broker_ms);
    af_abort(front, &cause);
}
