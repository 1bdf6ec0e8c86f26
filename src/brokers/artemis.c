/* Apache Artemis. */
#include "internal.h"

static bool check_name(struct jg_destination destination, struct jg_cause *cause) {
    if (memmem(destination.name.at, destination.name.size, "::", 2))
        return jg_fail(cause, JG_FAULT_DESTINATION,
                       "Artemis would read the :: in %.*s as naming a queue of another address",
                       JG_SHOW(destination.name));
    return refuse_hash_word(destination, cause);
}

/* A virtual topic's queue is a queue on the topic's address. */
static void write_address(struct jg_destination destination, struct jg_buffer *out) {
    struct jg_span topic = virtual_topic_of(destination);
    if (topic.at) {
        write_hash_pattern(topic, out);
        jg_write_span(out, JG_LITERAL("::"));
    }
    if (destination.kind == JG_TOPIC)
        write_hash_pattern(destination.name, out);
    else
        jg_write_span(out, destination.name);
}

static bool read_address(struct jg_span address, enum jg_kind hint, struct jg_arena *arena,
                         struct jg_destination *out) {
    const uint8_t *split = memmem(address.at, address.size, "::", 2);
    if (!split) return plain_read_address(address, hint, arena, out);
    *out = (struct jg_destination){JG_QUEUE, jg_span_after(address, (size_t)(split - address.at) + 2)};
    return jg_span_equal(virtual_topic_of(*out), jg_span_of(address.at, (size_t)(split - address.at)));
}

/* As a queue, so that a selector is the consumer's own and does not become the queue's filter. */
static void attach_virtual(struct jg_link *link) {
    facts_remember(link->broker, link->want.destination.name);
    address_link(link);
    standard_attach(link, link->want.purpose == JG_FOR_SENDING ? "topic" : "queue");
}

static void made_virtual(struct jg_link *link) {
    if (link->want.purpose == JG_FOR_SENDING && link->broker->cause.fault == JG_FAULT_DENIED)
        attach_virtual(link); /* a sender needs no right to consume */
    else if (!job_failed(link))
        link_detach(link, false, attach_virtual);
}

static void open_link(struct jg_link *link) {
    const struct jg_want *want = &link->want;
    if (want->exclusive && want->destination.kind == JG_QUEUE && !link->queue.single_active_consumer) {
        job_fail(link, JG_FAULT_UNSUPPORTED,
                 "on Artemis exclusiveness belongs to the queue: set default-exclusive-queue in the address settings "
                 "of %.*s, "
                 "and say so with the rule \"queue\": {\"single_active_consumer\": true}",
                 JG_SHOW(want->destination.name));
    } else if (!virtual_topic_of(want->destination).at) {
        standard_open(link);
    } else if (facts_recall(link->broker, want->destination.name)) {
        attach_virtual(link);
    } else {
        address_link(link);
        link_attach(link, (struct attach){.capability = "topic"}, made_virtual);
    }
}

static const char *const filter_headers[] = {
    "JMSCorrelationID", "JMSCorrelationID", "JMSMessageID", "AMQUserID",   "JMSType",     "JMSType", "JMSPriority",
    "AMQPriority",      "JMSTimestamp",     "AMQTimestamp", "JMSXGroupID", "JMSXGroupID", NULL,
};

static const char *const annotations[] = {"x-opt-delivery-delay", "x-opt-routing-type", "x-opt-ingress-time", NULL};

const struct profile artemis_profile = {
    .id = ARTEMIS,
    .product = "apache-activemq-artemis",
    .open = open_link,
    .close = standard_close,
    .check_name = check_name,
    .write_address = write_address,
    .read_address = read_address,
    .filter_headers = filter_headers,
    .annotations = annotations,
    .id_property = "_AMQ_DUPL_ID",
    .priority_property = "priority",
    .delay = DELAY_ANNOTATION,
    .quoted_identifiers = true,
};
