/* Brokers that follow Qpid JMS's conventions, and the profile for one of which nothing else is known. */
#include "internal.h"

enum { DRAIN_MS = 2000 };

const char *capability_of(enum jg_kind kind) {
    static const char *const names[] = {[JG_QUEUE] = "queue",
                                        [JG_TOPIC] = "topic",
                                        [JG_TEMP_QUEUE] = "temporary-queue",
                                        [JG_TEMP_TOPIC] = "temporary-topic"};
    return names[kind];
}

/* A durable subscription is its link's name. Artemis would cut that at a bar, and joins it to the client id with a dot.
 */
static struct jg_span subscription_name(struct jg_link *link) {
    struct jg_buffer *name = &link->broker->name;
    struct jg_span given = link->want.subscription;
    if (!given.size || link->broker->profile->id != ARTEMIS) return given.size ? given : JG_ABSENT;
    jg_buffer_clear(name);
    for (size_t i = 0; i < given.size; i++) {
        if (given.at[i] == '|' || given.at[i] == '.' || given.at[i] == '%')
            jg_buffer_printf(name, "%%%02X", given.at[i]);
        else
            jg_write_u8(name, given.at[i]);
    }
    return jg_span_text(jg_buffer_text(name));
}

void standard_attached(struct jg_link *link) {
    if (job_failed(link)) return;
    /* Looking through a queue gives messages back, and an unknown broker may count that against them. */
    if (link->scans && link->broker->profile->id == GENERIC && !jg_kind_is_topic(link->want.destination.kind))
        job_fail(link, JG_FAULT_UNSUPPORTED, "this broker cannot apply the whole selector to a queue");
    else
        job_done(link);
}

void standard_attach(struct jg_link *link, const char *capability, job_step *next) {
    const struct jg_want *want = &link->want;
    struct attach attach = {
        .sender = want->purpose == JG_FOR_SENDING,
        .durable = want->subscription.size > 0,
        .copy = want->purpose == JG_FOR_BROWSING,
        .capability = capability,
        .name = subscription_name(link),
        .filter = link->filter,
    };
    link_attach(link, attach, next);
}

static void end_subscription(struct jg_link *link) {
    if (link->broker->cause.fault == JG_FAULT_DESTINATION)
        job_fail(link, JG_FAULT_DESTINATION, "there is no durable subscription named %.*s",
                 JG_SHOW(link->want.subscription));
    else if (!job_failed(link))
        link_detach(link, true, job_done);
}

void standard_open(struct jg_link *link) {
    const char *capability = capability_of(link->want.destination.kind);
    switch (link->want.purpose) {
    case JG_FOR_TEMPORARY:
        link_attach(link, (struct attach){.sender = true, .dynamic = true, .capability = capability}, job_done);
        break;
    case JG_FOR_UNSUBSCRIBE:
        link_attach(link, (struct attach){.no_source = true, .name = subscription_name(link)}, end_subscription);
        break;
    case JG_FOR_TRANSACTIONS:
        link_attach(link, (struct attach){.sender = true, .coordinator = true, .capability = "amqp:local-transactions"},
                    job_done);
        break;
    case JG_FOR_CLIENT_ID: /* the Open frame has asked for it */
    case JG_FOR_COUNTING: job_done(link); break;
    default: address_link(link); standard_attach(link, capability, standard_attached);
    }
}

void standard_close(struct jg_link *link) { link_detach(link, !link->want.subscription.size, job_done); }

static void release_and_close(struct jg_link *link) {
    link->awaits_drain = false;
    for (pn_delivery_t *unseen = link->pn ? pn_unsettled_head(link->pn) : NULL, *next; unseen; unseen = next) {
        next = pn_unsettled_next(unseen);
        jg_link_return(link, unseen, false);
    }
    standard_close(link);
}

/* A broker may count what is unsettled at a detach as failed, and clients poison a message whose count is high. So
 * what was only prefetched is released first, once no more can be on its way. */
static void close_without_counting(struct jg_link *link) {
    bool keeps_messages = !jg_kind_is_topic(link->want.destination.kind) || link->want.subscription.size;
    if (!link->pn || link->want.purpose != JG_FOR_RECEIVING || !keeps_messages) {
        standard_close(link);
    } else if (pn_link_credit(link->pn) <= 0) {
        release_and_close(link);
    } else {
        job_await(link, release_and_close);
        link->awaits_drain = true;
        link->broker->answer_by = link->broker->connection->now + DRAIN_MS;
        pn_link_drain(link->pn, 0);
    }
}

static const char *const filter_headers[] = {"JMSCorrelationID", "JMSCorrelationID", "JMSMessageID",
                                             "JMSMessageID",     "JMSType",          "JMSType",
                                             "JMSPriority",      "JMSPriority",      NULL};

const struct profile generic_profile = {
    .id = GENERIC,
    .open = standard_open,
    .close = close_without_counting,
    .write_address = plain_write_address,
    .read_address = plain_read_address,
    .filter_headers = filter_headers,
    .body_required = true,
};
