/* Queues on RabbitMQ: made on first use, and consumed only in ways that cannot destroy messages. */
#include <stdatomic.h>

#include "rabbitmq.h"

/* Hashes of queues on which any connection of the process found no delivery limit. An alarm stalls management, and it
 * is consumers that end an alarm, so these may be consumed without a fresh look. */
static _Atomic uint64_t harmless_queues[16384];

static _Atomic uint64_t *harmless_slot(const struct jg_broker *broker, uint64_t *hash) {
    const struct jg_route *route = broker->connection->station->route;
    struct jg_span parts[] = {jg_span_text(route->broker_identity), jg_span_text(route->virtual_host),
                              jg_buffer_span(&broker->name)};
    struct jg_key key = jg_key_of(parts, JG_COUNT(parts));
    memcpy(hash, key.bytes, sizeof *hash);
    return &harmless_queues[*hash % JG_COUNT(harmless_queues)];
}

static void note_harmless(const struct jg_broker *broker) {
    const struct queue_facts *facts = &broker->facts;
    uint64_t hash = 0;
    _Atomic uint64_t *slot = harmless_slot(broker, &hash);
    atomic_store(slot, !facts->stream && (!facts->quorum || facts->unlimited) ? hash : 0);
}

static bool may_consume_unseen(const struct jg_link *link) {
    uint64_t hash = 0;
    _Atomic uint64_t *slot = harmless_slot(link->broker, &hash);
    return link->want.purpose == JG_FOR_RECEIVING && !link->want.exclusive &&
           (link->queue.delivery_limit_handled || atomic_load(slot) == hash);
}

void name_queue(struct jg_link *link) {
    struct jg_destination destination = link->want.destination;
    name_is(link, jg_kind_is_temporary(destination.kind) ? TEMPORARY_PREFIX : "", destination.name);
}

static void remember(struct jg_link *link) {
    if (job_failed(link)) return;
    facts_remember(link->broker, jg_buffer_span(&link->broker->name));
    note_harmless(link->broker);
    link->broker->after_declare(link);
}

static void described(struct jg_link *link) {
    if (job_failed(link)) return;
    read_facts(link->broker);
    struct jg_span topic = virtual_topic_of(link->want.destination);
    if (topic.at)
        bind_to(link, JG_LITERAL(TOPIC_EXCHANGE), "destination_queue", topic, remember);
    else
        remember(link);
}

static void declared(struct jg_link *link) {
    /* Someone else has just made it, with other arguments. */
    if (link->broker->management.status == 409)
        get_queue(link, described);
    else
        described(link);
}

static bool may_create(const struct jg_link *link) {
    struct jg_destination destination = link->want.destination;
    return link->queue.create && destination.kind == JG_QUEUE && !is_verbatim(destination) &&
           !jg_span_starts(destination.name, JG_LITERAL("amq."));
}

static void create(struct jg_link *link) {
    const struct jg_queue_settings *queue = &link->queue;
    if (!may_create(link)) {
        job_fail(link, JG_FAULT_DESTINATION, "%s%.*s does not exist", jg_kind_prefix(link->want.destination.kind),
                 JG_SHOW(link->want.destination.name));
        return;
    }
    struct queue_spec spec = {.quorum = queue->quorum,
                              .prioritised = true,
                              .single_active = queue->single_active_consumer,
                              .arguments = queue->arguments};
    declare_queue(link, spec, declared);
}

static void go_on_unseen(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    broker->cause.fault = JG_FAULT_NONE;
    broker->facts = (struct queue_facts){.single_active = link->queue.single_active_consumer};
    broker->after_declare(link);
}

/* Looking first lets a user without the right to configure use a queue that exists. */
static void looked_up(struct jg_link *link) {
    const struct management *management = &link->broker->management;
    if (management->status == 404)
        create(link);
    else if (management->dispensable && link->broker->cause.fault == JG_FAULT_UNAVAILABLE)
        go_on_unseen(link);
    else
        described(link);
}

void ensure_queue(struct jg_link *link, job_step *next) {
    struct jg_broker *broker = link->broker;
    name_queue(link);
    broker->after_declare = next;
    const struct queue_facts *known = facts_recall(broker, jg_buffer_span(&broker->name));
    if (known) {
        broker->facts = *known;
        next(link);
        return;
    }
    bool dispensable = !broker->retried && may_consume_unseen(link);
    if (dispensable && broker->management.abandoned) {
        go_on_unseen(link);
        return;
    }
    get_queue(link, looked_up);
    if (dispensable) management_dispense(broker);
}

static void attach_sender(struct jg_link *link) {
    address_link(link);
    link_attach(link, (struct attach){.sender = true}, job_done);
}

static void sender_attached(struct jg_link *link) {
    if (link->broker->cause.fault != JG_FAULT_DESTINATION) {
        job_done(link);
        return;
    }
    name_queue(link);
    link->broker->after_declare = attach_sender;
    create(link);
}

void open_queue_sender(struct jg_link *link) {
    bool topic = jg_kind_is_topic(link->want.destination.kind);
    link->traits.unwatched = !topic;
    link->traits.rejects_in_part = topic;
    address_link(link);
    /* Topic permissions are checked with each message, and a denial ends the session. */
    bool on_trial = link->want.destination.kind == JG_TOPIC && !link->want.proven;
    link_attach(link, (struct attach){.sender = true, .on_trial = on_trial}, sender_attached);
}

static bool check_consumer(struct jg_link *link, struct jg_cause *cause) {
    const struct queue_facts *facts = &link->broker->facts;
    struct jg_span name = link->want.destination.name;
    bool gives_back = link->scans || link->want.purpose == JG_FOR_BROWSING;
    if (facts->stream)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED,
                       "%.*s is a stream, which keeps what is consumed and so cannot be a JMS queue", JG_SHOW(name));
    if (facts->quorum && !facts->unlimited && !link->queue.delivery_limit_handled &&
        (gives_back || !facts->dead_letters))
        return jg_fail(
            cause, JG_FAULT_UNSUPPORTED,
            "the quorum queue %.*s has a delivery limit, so %s would destroy messages that no application saw. Set a "
            "policy with \"delivery-limit\": -1, and say so with the rule \"queue\": {\"delivery_limit_handled\": "
            "true}",
            JG_SHOW(name), gives_back ? "a selector or browser" : "closing consumers");
    if (link->want.exclusive && link->want.destination.kind == JG_QUEUE && !facts->single_active)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED,
                       "an exclusive consumer needs %.*s to be created with the rule \"queue\": "
                       "{\"single_active_consumer\": true}",
                       JG_SHOW(name));
    if (link->want.purpose == JG_FOR_BROWSING && facts->single_active)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED,
                       "%.*s has a single active consumer, so a browser could see nothing of it", JG_SHOW(name));
    return true;
}

static void receiver_attached(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    if (broker->cause.fault != JG_FAULT_DESTINATION || broker->retried) {
        job_done(link);
        return;
    }
    /* The queue was deleted after it was looked up. */
    broker->retried = true;
    broker->cause.fault = JG_FAULT_NONE;
    facts_forget(broker, jg_buffer_span(&broker->name));
    open_queue_receiver(link);
}

static void attach_receiver(struct jg_link *link) {
    const struct queue_facts *facts = &link->broker->facts;
    if (!check_consumer(link, &link->broker->cause)) {
        job_done(link);
        return;
    }
    link->traits.copies = false;
    link->traits.counts_failures = facts->quorum;
    link->traits.groups_unguarded =
        !facts->single_active && !link->queue.ignore_groups && link->want.destination.kind == JG_QUEUE;
    address_link(link);
    link_attach(link, (struct attach){0}, receiver_attached);
}

void open_queue_receiver(struct jg_link *link) {
    if (is_verbatim(link->want.destination))
        job_fail(link, JG_FAULT_DESTINATION, "on RabbitMQ a consumer needs a queue's name, not the address %.*s",
                 JG_SHOW(link->want.destination.name));
    else
        ensure_queue(link, attach_receiver);
}

static void counted(struct jg_link *link) {
    if (job_failed(link)) return;
    read_facts(link->broker);
    link->traits.consumers = link->broker->facts.single_active ? 1 : link->broker->facts.consumers;
    job_done(link);
}

void count_consumers(struct jg_link *link) {
    name_queue(link);
    get_queue(link, counted);
}
