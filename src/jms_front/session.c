/* A session is only a set of producers and consumers that close together: its mode never reaches the server. */
#include "internal.h"

struct session *session_get(struct front *front, const struct ow_id *id, struct jg_cause *cause) {
    if (!check_own(front, id, cause)) return NULL;
    struct session *session = JG_FIND(&front->sessions, JG_KEY(id->session), struct session, entry);
    if (session || !check_room(front, &front->sessions, "sessions", cause)) return session;
    session = calloc(1, sizeof *session);
    if (!session) {
        (void)jg_no_memory(cause);
        return NULL;
    }
    session->id = id->session;
    jg_list_init(&session->producers);
    jg_list_init(&session->consumers);
    jg_table_add(&front->sessions, &session->entry, JG_KEY(session->id));
    jg_list_append(&front->session_list, &session->node);
    return session;
}

void session_remove(struct front *front, struct session *session, int64_t last_delivered) {
    producers_remove(front, session);
    consumers_remove(session, last_delivered);
    jg_table_remove(&front->sessions, &session->entry);
    jg_list_remove(&session->node);
    free(session);
}

bool handle_session_info(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    if (!session_get(front, &command->session_info.session, cause)) return false;
    answer(front, reply_to(command), NULL);
    return true;
}

bool handle_remove_info(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    const struct ow_id *id = &command->remove_info.object;
    int64_t last_delivered = command->remove_info.last_delivered;
    if (!check_own(front, id, cause)) return false;
    if (id->type == OW_CONNECTION_ID) {
        front->phase_reply = reply_to(command);
        front_leave(front, last_delivered);
        return true;
    }
    struct session *session =
        id->type == OW_SESSION_ID ? JG_FIND(&front->sessions, JG_KEY(id->session), struct session, entry) : NULL;
    if (session) session_remove(front, session, last_delivered);
    if (id->type == OW_CONSUMER_ID) consumer_remove(front, id, last_delivered);
    if (id->type == OW_PRODUCER_ID) producer_remove(front, member_key(id));
    answer(front, reply_to(command), NULL);
    return true;
}
