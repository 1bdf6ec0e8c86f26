/* Which session a link goes on. An error ends a whole session on some brokers, and they allow few sessions. */
#include <stdlib.h>

#include "internal.h"

enum {
    SPARE_SESSIONS = 4,
    PLENTY_SESSIONS = 40, /* of RabbitMQ's 64; the rest are for trials and for sharing */
    TRIAL_SESSIONS = 52,  /* up to here, a sender that has yet to prove its right stays alone */
    LINKS_PER_SESSION = 250,
};

static struct session *session_new(struct jg_broker *broker) {
    if (broker->session_count > pn_transport_remote_channel_max(broker->engine.driver.transport)) return NULL;
    struct session *session = calloc(1, sizeof *session);
    if (session) session->pn = pn_session(broker->engine.driver.connection);
    if (!session || !session->pn) {
        free(session);
        return NULL;
    }
    pn_session_set_context(session->pn, session);
    pn_session_open(session->pn);
    jg_list_append(&broker->sessions, &session->node);
    broker->session_count++;
    return session;
}

struct session *session_for(struct jg_broker *broker, bool sending, bool alone) {
    struct session *session = alone ? JG_POP(&broker->spares, struct session, spare) : broker->common;
    if (!session) session = session_new(broker);
    if (session) session->sending = sending;
    if (!alone) broker->common = session;
    return session;
}

static size_t count_spares(const struct jg_broker *broker) {
    size_t spares = 0;
    for (const struct jg_list *node = broker->spares.next; node != &broker->spares; node = node->next) spares++;
    return spares;
}

bool sessions_scarce(const struct jg_broker *broker) {
    return broker->session_count - count_spares(broker) >= PLENTY_SESSIONS;
}

struct session *session_to_share(struct jg_broker *broker, const struct session *own) {
    if (!sessions_scarce(broker)) return NULL;
    struct session *emptiest = NULL;
    size_t used = 0;
    JG_EACH (session, &broker->sessions, struct session, node) {
        used += session->links > 0;
        if (session == own || session == broker->management.session || session->closing || !session->links ||
            session->links >= LINKS_PER_SESSION || session->sending != broker->attach.sender ||
            session->on_trial != broker->attach.on_trial)
            continue;
        if (!emptiest || session->links < emptiest->links) emptiest = session;
    }
    return used + !own > (broker->attach.on_trial ? TRIAL_SESSIONS : PLENTY_SESSIONS) ? emptiest : NULL;
}

void session_close(struct session *session) {
    session->closing = true;
    jg_list_remove(&session->spare);
    pn_session_close(session->pn);
}

void session_leave(struct jg_broker *broker, struct session *session) {
    if (--session->links || session->closing || session == broker->common) return;
    /* Proton reuses a channel at once. It would give a late Begin to the wrong session, and RabbitMQ's End as well,
     * which can come after the next Begin on that channel. */
    if (broker->profile->isolation == ISOLATE_ALL || (pn_session_state(session->pn) & PN_REMOTE_UNINIT) ||
        count_spares(broker) < SPARE_SESSIONS)
        jg_list_append(&broker->spares, &session->spare);
    else
        session_close(session);
}

static struct jg_link *link_on(struct jg_broker *broker, const struct session *session) {
    for (pn_link_t *pn = pn_link_head(broker->engine.driver.connection, 0); pn; pn = pn_link_next(pn, 0))
        if (pn_link_session(pn) == session->pn && pn_link_get_context(pn)) return pn_link_get_context(pn);
    return NULL;
}

/* In a shared session, a denial is only the fault of a link that it names. */
static bool is_bystander(const struct jg_link *link, const struct jg_cause *cause) {
    struct jg_cause quoted;
    jg_cause_set(&quoted, JG_FAULT_NONE, "'%.*s'", JG_SHOW(link->want.destination.name));
    return cause->fault == JG_FAULT_DENIED && !strstr(cause->text, quoted.text);
}

void session_ended(struct jg_broker *broker, struct session *session) {
    struct jg_cause cause, shared_cause;
    bool shared = session->links > 1 && broker->profile->isolation == ISOLATE_ALL;
    jg_condition_read(pn_session_remote_condition(session->pn), "the broker ended the session", &cause);
    jg_cause_set(&shared_cause, JG_FAULT_UNAVAILABLE, "the broker ended a session that other links shared: %s",
                 cause.text);
    session_close(session);
    if (session == broker->common) broker->common = NULL;
    if (session == broker->management.session) management_reset(broker, &cause);
    /* Ending one link may free others, so the search starts anew each time. */
    for (struct jg_link *link; session->links && (link = link_on(broker, session));)
        link_detached(link, shared && is_bystander(link, &cause) ? &shared_cause : &cause);
    pn_session_set_context(session->pn, NULL);
    jg_engine_write(&broker->engine);
    pn_session_free(session->pn);
    jg_list_remove(&session->node);
    broker->session_count--;
    free(session);
}
