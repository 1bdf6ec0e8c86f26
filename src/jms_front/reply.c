/* Responses and exceptions. */
#include "internal.h"
#include "jmsgate/text.h"

void send_command(struct front *front, const struct ow_command *command) {
    if (!front->client_gone && front->peer.negotiated) ow_peer_send(&front->peer, command);
}

/* A string that Java cannot decode would fail its connection. */
static struct jg_span java_text(struct jg_arena *arena, const char *text) {
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_NONE, "%s", text);
    struct jg_span copy = jg_arena_copy(arena, jg_span_text(jg_cause_as_utf8(&cause)));
    return copy.at && jg_utf8_to_java(copy, arena, &copy) ? copy : jg_span_text(jg_out_of_memory.text);
}

void answer_exception(struct front *front, struct reply reply, struct jg_span class_name, const char *text) {
    struct jg_arena arena = {0};
    struct ow_exception exception = {class_name, java_text(&arena, text)};
    struct ow_command command = {.type = reply.wanted ? OW_EXCEPTION_RESPONSE : OW_CONNECTION_ERROR};
    if (reply.wanted)
        command.response = (struct ow_response){.correlation_id = reply.id, .exception = exception};
    else
        command.connection_error = (struct ow_connection_error){.exception = exception};
    send_command(front, &command);
    jg_arena_deinit(&arena);
}

void answer(struct front *front, struct reply reply, const struct jg_cause *cause) {
    if (!cause) {
        struct ow_command command;
        command.type = OW_RESPONSE;
        command.id = 0;
        command.response_required = false;
        command.response.correlation_id = reply.id;
        if (reply.wanted) send_command(front, &command);
        return;
    }
    if (front->phase == ENDING) {
        /* A failover client repeats what was not answered. Of what it did not wait for, one report is enough. */
        if (reply.wanted ? front->identity.fault_tolerant : front->reported_end || !front->identity.fault_tolerant)
            return;
        front->reported_end |= !reply.wanted;
    }
    answer_exception(front, reply, ow_exception_class(cause->fault, front->peer.is_jakarta), cause->text);
}

void refuse(struct front *front, struct reply reply, const char *what, const struct jg_cause *cause) {
    if (front->phase != ENDING) {
        jg_count(&front->connection->station->metrics->refusals[cause->fault], 1);
        jg_log(JG_WARNING, front->connection->name, "%s: %s", what, cause->text);
    }
    answer(front, reply, cause);
}

bool front_replaying(const struct front *front) { return front->connection->now < front->identity.replay_until; }
