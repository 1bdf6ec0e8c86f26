/* Sessions, and what every kind of link shares: attaching, failing, and winding down both sides. */
#include <stdlib.h>

#include "receiver.h"

enum { UNDETACHED = 1000 };

/* Once the connection is closing, its Close frame speaks for all of its links. */
static void release(struct link *link, bool tell_client) {
    pn_link_t *amqp = link->amqp;
    if (!amqp) return;
    link->amqp = NULL;
    if (pn_link_is_receiver(amqp))
        for (pn_delivery_t *unread = pn_link_current(amqp); unread; unread = pn_unsettled_next(unread))
            af_transaction_miss(link->front, unread);
    link->ops->unhook(link);
    pn_link_set_context(amqp, NULL);
    if (link->front->phase == CLOSING) return;
    if (tell_client) {
        if (!link->attached) {
            /* A refusal is an attach without the terminus, and then a detach. */
            pn_terminus_set_type(af_own_terminus(amqp), PN_UNSPECIFIED);
            pn_link_open(amqp);
        }
        bool client_detached = link->ending == DETACHED;
        if (client_detached || (link->ending == BROKEN && link->durable && link->attached))
            pn_link_detach(amqp);
        else
            pn_link_close(amqp);
    }
    jg_engine_free_link(&link->front->engine, amqp);
}

static void end(struct link *link, enum ending ending) {
    if (link->ending) return;
    link->ending = ending;
    link->ended_at = link->front->connection->now;
    af_link_wake(link);
}

static void report(struct link *link, const char *verb, const struct jg_cause *cause) {
    struct jg_connection *connection = link->front->connection;
    jg_count(&connection->station->metrics->refusals[cause->fault], 1);
    const char *name = link->amqp ? pn_link_name(link->amqp) : "";
    jg_log(JG_WARNING, connection->name, "%s link '%.*s': %s", verb, JG_SHOW(jg_span_text(name)), cause->text);
    if (link->amqp && !pn_condition_is_set(pn_link_condition(link->amqp)))
        jg_condition_write(pn_link_condition(link->amqp), cause);
}

void af_link_fail(struct link *link, const struct jg_cause *cause) {
    report(link, link->attached ? "detached" : "refused", cause);
    end(link, BROKEN);
    release(link, true);
}

void af_link_answer_detach(struct link *link) { release(link, true); }

void af_link_step_answered(struct request *request, const struct jg_cause *cause) {
    struct link *link = JG_CONTAINER(request, struct link, request);
    if (cause) report(link, "could not fully close", cause);
    af_link_wake(link);
}

void af_link_attach(struct link *link) {
    af_link_wake(link);
    if (!link->amqp) return;
    link->attached = true;
    pn_link_open(link->amqp);
}

void af_link_free(struct link *link) {
    af_forget(link->front, &link->request);
    link->ops->deinit(link);
    jg_list_remove(&link->member);
    jg_list_remove(&link->woken);
    link->front->link_count--;
    jg_span_free(link->address.name);
    free(link);
}

static void open_link(struct front *front, pn_link_t *amqp) {
    struct jg_cause cause;
    const struct link_ops *ops = pn_link_is_sender(amqp) ? &af_receiver_ops : &af_sender_ops;
    struct link *link = calloc(1, ops->size);
    if (!link) {
        (void)jg_no_memory(&cause);
        af_close(front, BROKEN, &cause);
        return;
    }
    *link = (struct link){.front = front, .ops = ops, .amqp = amqp};
    ops->init(link);
    jg_list_append(&front->links, &link->member);
    pn_link_set_context(amqp, link);
    pn_terminus_copy(pn_link_source(amqp), pn_link_remote_source(amqp));
    pn_terminus_copy(pn_link_target(amqp), pn_link_remote_target(amqp));
    pn_link_set_snd_settle_mode(amqp, pn_link_remote_snd_settle_mode(amqp));
    if (pn_link_is_sender(amqp)) pn_link_set_rcv_settle_mode(amqp, pn_link_remote_rcv_settle_mode(amqp));

    size_t limit = af_limits(front)->links;
    bool started =
        ++front->link_count <= limit || jg_fail(&cause, JG_FAULT_LIMIT, "a connection may have %zu links", limit);
    if (started)
        started =
            pn_terminus_is_dynamic(af_asked_terminus(amqp)) ? af_node_create(link, &cause) : ops->start(link, &cause);
    if (!started) af_link_fail(link, &cause);
}

static void open_session(struct front *front, pn_session_t *session) {
    struct jg_cause cause;
    pn_session_open(session);
    if (++front->session_count <= af_limits(front)->links) return;
    jg_cause_set(&cause, JG_FAULT_LIMIT, "a connection may have %zu sessions", af_limits(front)->links);
    af_close(front, BROKEN, &cause);
}

/* Proton keeps even a refused link until the client detaches it. A session's context is its share of the count. */
static void count_handles(struct front *front, pn_session_t *session, size_t change) {
    struct jg_cause cause;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    pn_session_set_context(session, (void *)((uintptr_t)pn_session_get_context(session) + change));
    front->handle_count += change;
    if (front->handle_count <= af_limits(front)->links + UNDETACHED) return;
    jg_cause_set(&cause, JG_FAULT_LIMIT, "the client has left more than %d refused or ended links attached",
                 UNDETACHED);
    af_close(front, BROKEN, &cause);
}

static void close_session(struct front *front, pn_session_t *session) {
    pn_session_close(session);
    JG_EACH (link, &front->links, struct link, member) {
        if (!link->amqp || pn_link_session(link->amqp) != session) continue;
        end(link, DETACHED);
        release(link, false);
    }
    count_handles(front, session, -(uintptr_t)pn_session_get_context(session));
    front->session_count--;
    pn_session_free(session);
}

/* A transfer that crossed our detach. Its transaction must not commit without it. */
static void discard(struct front *front, pn_delivery_t *transfer) {
    if (!pn_delivery_readable(transfer)) return;
    af_transaction_miss(front, transfer);
    char ignored[4096];
    while (pn_link_recv(pn_delivery_link(transfer), ignored, sizeof ignored) > 0) continue;
    if (pn_delivery_partial(transfer) && !pn_delivery_aborted(transfer)) return;
    pn_delivery_update(transfer, PN_RELEASED);
    pn_delivery_settle(transfer);
}

static void handle_link(struct front *front, pn_event_t *event, pn_event_type_t type) {
    pn_link_t *amqp = pn_event_link(event);
    struct link *link = pn_link_get_context(amqp);
    if (type == PN_DELIVERY && link)
        link->ops->delivery(link, pn_event_delivery(event));
    else if (type == PN_DELIVERY)
        discard(front, pn_event_delivery(event));
    else if (type == PN_LINK_REMOTE_OPEN && !link && (pn_link_state(amqp) & PN_LOCAL_UNINIT))
        open_link(front, amqp);
    else if (link && type == PN_LINK_FLOW)
        af_link_wake(link);
    else if (link && type != PN_LINK_REMOTE_OPEN)
        end(link, type == PN_LINK_REMOTE_CLOSE ? CLOSED : DETACHED);
}

void af_links_handle(struct front *front, pn_event_t *event) {
    pn_event_type_t type = pn_event_type(event);
    switch (type) {
    case PN_SESSION_REMOTE_OPEN:
        if (front->phase != OPEN) {
            struct jg_cause cause;
            jg_cause_set(&cause, JG_FAULT_PROTOCOL, "the client began a session before it opened the connection");
            af_close(front, BROKEN, &cause);
        } else if (pn_session_state(pn_event_session(event)) & PN_LOCAL_UNINIT) {
            open_session(front, pn_event_session(event));
        }
        break;
    case PN_SESSION_REMOTE_CLOSE:
        if (pn_session_state(pn_event_session(event)) & PN_LOCAL_ACTIVE) close_session(front, pn_event_session(event));
        break;
    case PN_LINK_REMOTE_OPEN:
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
        count_handles(front, pn_event_session(event), type == PN_LINK_REMOTE_OPEN ? 1 : (size_t)-1);
        if (front->phase != CLOSING) handle_link(front, event, type);
        break;
    case PN_DELIVERY:
    case PN_LINK_FLOW: handle_link(front, event, type); break;
    default: break;
    }
}

/* True while the link is to be looked at in every flush. */
static bool wind_down(struct link *link) {
    if (af_pending(&link->request) || !link->ops->wind_down(link)) return true;
    /* The end of the connection takes its temporary destinations with it. */
    if (link->owns_node && link->front->phase != CLOSING) {
        af_node_delete(link);
        return true;
    }
    release(link, true);
    af_link_free(link);
    return false;
}

void af_links_advance(struct front *front) {
    /* The link that went first goes last, so that one flood cannot keep the socket to itself. */
    if (!jg_list_empty(&front->waiting_links)) jg_list_append(&front->waiting_links, front->waiting_links.next);
    JG_EACH (link, &front->waiting_links, struct link, woken) af_link_wake(link);
    for (struct link *link; (link = JG_POP(&front->woken_links, struct link, woken));) {
        bool waits = link->ending ? wind_down(link) : link->attached && link->ops->advance(link);
        if (waits && !jg_list_linked(&link->woken)) jg_list_append(&front->waiting_links, &link->woken);
    }
}

void af_links_end(struct front *front, enum ending ending) {
    JG_EACH (link, &front->links, struct link, member) end(link, ending);
}

void af_links_unhook(struct front *front) {
    JG_EACH (link, &front->links, struct link, member) release(link, false);
}
