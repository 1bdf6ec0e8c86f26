/* Attaching and detaching, and the deliveries of an attached link. */
#include <inttypes.h>
#include <stdio.h>

#include "internal.h"

static const uint64_t selector_filter = 0x0000468C00000004;

static void put_filter(pn_data_t *data, struct jg_span filter) {
    pn_data_put_map(data);
    pn_data_enter(data);
    jg_data_put_symbol(data, "jms-selector");
    pn_data_put_described(data);
    pn_data_enter(data);
    pn_data_put_ulong(data, selector_filter);
    pn_data_put_string(data, pn_bytes(filter.size, (const char *)filter.at));
    pn_data_exit(data);
    pn_data_exit(data);
}

static void put_delete_on_close(pn_data_t *data) {
    pn_data_put_map(data);
    pn_data_enter(data);
    jg_data_put_symbol(data, "lifetime-policy");
    pn_data_put_described(data);
    pn_data_enter(data);
    pn_data_put_ulong(data, 0x2b);
    pn_data_put_list(data);
    pn_data_exit(data);
    pn_data_exit(data);
}

static void put_symbols(pn_data_t *data, const char *const *symbols, size_t count) {
    pn_data_put_array(data, false, PN_SYMBOL);
    pn_data_enter(data);
    for (size_t i = 0; i < count; i++) jg_data_put_symbol(data, symbols[i]);
    pn_data_exit(data);
}

static void describe_terminus(struct jg_broker *broker, pn_terminus_t *terminus) {
    static const char *const outcomes[] = {"amqp:accepted:list", "amqp:rejected:list", "amqp:released:list",
                                           "amqp:modified:list"};
    const struct attach *attach = &broker->attach;
    if (attach->no_source || attach->coordinator) {
        pn_terminus_set_type(terminus, attach->coordinator ? PN_COORDINATOR : PN_UNSPECIFIED);
    } else if (attach->dynamic) {
        pn_terminus_set_dynamic(terminus, true);
        put_delete_on_close(pn_terminus_properties(terminus));
    } else {
        pn_terminus_set_address(terminus, jg_buffer_text(&broker->address));
    }
    if (attach->capability) put_symbols(pn_terminus_capabilities(terminus), &attach->capability, 1);
    pn_terminus_set_expiry_policy(terminus, attach->durable ? PN_EXPIRE_NEVER : PN_EXPIRE_WITH_LINK);
    if (attach->durable) pn_terminus_set_durability(terminus, PN_DELIVERIES);
    if (attach->durable || attach->copy) pn_terminus_set_distribution_mode(terminus, PN_DIST_MODE_COPY);
    if (attach->filter.size) put_filter(pn_terminus_filter(terminus), attach->filter);
    if (!attach->sender) put_symbols(pn_terminus_outcomes(terminus), outcomes, JG_COUNT(outcomes));
}

static void put_priority(struct jg_link *link) {
    const char *key = link->broker->profile->priority_property;
    if (!key || !link->want.priority) return;
    pn_data_t *properties = pn_link_properties(link->pn);
    pn_data_put_map(properties);
    pn_data_enter(properties);
    jg_data_put_symbol(properties, key);
    pn_data_put_int(properties, link->want.priority);
    pn_data_exit(properties);
}

static void attach_on(struct jg_link *link, struct session *session, job_step *next) {
    struct jg_broker *broker = link->broker;
    char own_name[32];
    (void)snprintf(own_name, sizeof own_name, "jmsgate-%" PRIu64, ++broker->link_names);
    const char *name = broker->attach.name.at ? (const char *)broker->attach.name.at : own_name;
    job_await(link, next);
    if (session && !broker->address.failed && !broker->name.failed)
        link->pn = broker->attach.sender ? pn_sender(session->pn, name) : pn_receiver(session->pn, name);
    if (!session || !link->pn) {
        job_fail(link, JG_FAULT_LIMIT, "no memory or no session is left for another link to the broker");
        return;
    }
    link->session = session;
    session->links++;
    session->on_trial = broker->attach.on_trial;
    link->traits.on_trial = broker->attach.on_trial;
    link->traits.provisional = broker->attach.on_trial && sessions_scarce(broker);
    pn_link_set_context(link->pn, link);
    pn_link_set_snd_settle_mode(link->pn, PN_SND_UNSETTLED);
    describe_terminus(broker, broker->attach.sender ? pn_link_target(link->pn) : pn_link_source(link->pn));
    put_priority(link);
    pn_link_open(link->pn);
}

static void attach_shared(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    struct session *shared = session_to_share(broker, NULL);
    attach_on(link, shared ? shared : session_for(broker, broker->attach.sender, true), broker->after_attach);
}

/* A refusal may end the whole session, so each link is tried alone, and only then moved if sessions are scarce. */
static void after_trial(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    if (!broker->cause.fault && session_to_share(broker, link->session))
        link_detach(link, !broker->attach.durable, attach_shared);
    else
        broker->after_attach(link);
}

void link_attach(struct jg_link *link, struct attach attach, job_step *next) {
    struct jg_broker *broker = link->broker;
    enum isolation isolation = broker->profile->isolation;
    broker->attach = attach;
    broker->after_attach = next;
    bool alone = isolation == ISOLATE_ALL || (isolation == ISOLATE_RECEIVERS && !attach.sender);
    attach_on(link, session_for(broker, attach.sender, alone), isolation == ISOLATE_ALL ? after_trial : next);
}

void link_attached(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    pn_terminus_t *terminus =
        pn_link_is_sender(link->pn) ? pn_link_remote_target(link->pn) : pn_link_remote_source(link->pn);
    /* A refusal is an attach with no terminus, and then a detach that says why. */
    if (broker->active != link || link->detaching || pn_terminus_get_type(terminus) == PN_UNSPECIFIED) return;
    if (broker->attach.dynamic) {
        jg_span_free(link->address);
        link->address = jg_span_copy(jg_span_text(pn_terminus_get_address(terminus)));
        if (!link->address.size)
            jg_cause_set(&broker->cause, JG_FAULT_UNSUPPORTED, "the broker made no temporary destination");
    }
    if (broker->attach.filter.size && !jg_data_find(pn_terminus_filter(terminus), "jms-selector")) link->scans = true;
    job_resume(broker);
}

void link_detach(struct jg_link *link, bool close, job_step *next) {
    job_await(link, next);
    if (!link->pn) {
        job_resume(link->broker);
        return;
    }
    link->detaching = true;
    if (link->broker->profile->fails_by_session && link->returned_failed)
        session_close(link->session);
    else if (close)
        pn_link_close(link->pn);
    else
        pn_link_detach(link->pn);
}

void link_release_pn(struct jg_link *link) {
    jg_inlet_deinit(&link->broker->engine, &link->inlet);
    if (!link->pn) return;
    if (!link->detaching) pn_link_close(link->pn);
    jg_engine_free_link(&link->broker->engine, link->pn);
    session_leave(link->broker, link->session);
    link->pn = NULL;
    link->session = NULL;
    link->detaching = false;
}

void link_detached(struct jg_link *link, const struct jg_cause *cause) {
    struct jg_broker *broker = link->broker;
    bool wanted = link->detaching;
    if (link->state == LINK_READY) {
        link_end(link, cause);
        return;
    }
    bool awaited = broker->active == link && !broker->management.awaited;
    link_release_pn(link);
    if (!awaited) return;
    /* Another jmsgate learns only at the close that there is no such subscription. */
    if (!wanted || (link->want.purpose == JG_FOR_UNSUBSCRIBE && cause->fault != JG_FAULT_UNAVAILABLE))
        broker->cause = *cause;
    job_resume(broker);
}

static void read_outcome(struct jg_link *link, pn_delivery_t *delivery) {
    uint64_t outcome = jg_delivery_outcome(delivery, &link->declared);
    void *context = pn_delivery_get_context(delivery);
    if (!context || (!outcome && !pn_delivery_settled(delivery))) return;
    pn_delivery_set_context(delivery, NULL);
    if (link->session->links == 1) link->session->on_trial = false;

    struct jg_cause cause;
    /* RabbitMQ releases what it routed nowhere, and for a topic with no subscriber that is a success. */
    bool nowhere = outcome == PN_RELEASED && link->broker->profile->releases_unrouted;
    bool taken = outcome == PN_ACCEPTED || outcome == JG_AMQP_DECLARED ||
                 (nowhere && jg_kind_is_topic(link->want.destination.kind));
    if (outcome == PN_REJECTED) {
        jg_delivery_rejection(delivery, &cause);
        jg_cause_set(&cause, cause.fault, "the broker refused it: %s", cause.text);
    } else if (!taken) {
        jg_cause_set(&cause, nowhere ? JG_FAULT_DESTINATION : JG_FAULT_REJECTED,
                     nowhere ? "the queue does not exist any more" : "the broker did not take the message");
    }
    link->ops->outcome(context, taken ? NULL : &cause);
    /* An outcome that comes before the last slice must not cut the message short. */
    if (!pn_delivery_current(delivery)) pn_delivery_settle(delivery);
}

static void resume_if_drained(struct jg_link *link) {
    if (link->awaits_drain && pn_link_credit(link->pn) <= 0) job_resume(link->broker);
}

void link_on_flow(struct jg_link *link) {
    if (link->ops && link->ops->drained && link->state == LINK_READY)
        link->ops->drained(link->owner);
    else
        resume_if_drained(link);
}

void link_on_delivery(struct jg_link *link, pn_delivery_t *delivery) {
    struct jg_broker *broker = link->broker;
    if (pn_link_is_sender(link->pn)) {
        if (link->ops) read_outcome(link, delivery);
        return;
    }
    struct jg_cause cause;
    enum jg_arrival arrival =
        jg_engine_read(&broker->engine, delivery, &link->inlet, broker_limits(broker)->message_size, &cause);
    if (arrival != JG_ARRIVAL_NONE && link->ops && link->ops->arrived)
        link->ops->arrived(link->owner, delivery, arrival == JG_ARRIVAL_COMPLETE ? &broker->engine.received : NULL,
                           &cause);
    else
        resume_if_drained(link);
}

bool jg_link_send(struct jg_link *link, struct jg_buffer *bytes, struct jg_span transaction, void *context) {
    pn_delivery_t *delivery =
        bytes->failed ? NULL : jg_engine_send(&link->broker->engine, link->pn, bytes, transaction, false);
    if (delivery) pn_delivery_set_context(delivery, context);
    return delivery;
}

void jg_link_return(struct jg_link *link, pn_delivery_t *delivery, bool failed) {
    link->returned_failed |= failed;
    if (failed && link->broker->profile->fails_by_session) return;
    pn_disposition_set_failed(pn_delivery_local(delivery), failed);
    pn_delivery_update(delivery, failed ? PN_MODIFIED : PN_RELEASED);
    pn_delivery_settle(delivery);
}

const struct jg_link_traits *jg_link_traits(const struct jg_link *link) { return &link->traits; }

struct jg_span jg_link_address(const struct jg_link *link) {
    return link->address;
}

pn_link_t *jg_link_pn(const struct jg_link *link) { return link->pn; }
