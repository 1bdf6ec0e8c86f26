/* Topic subscriptions on RabbitMQ: each is a queue bound to the topic exchange. */
#include "jmsgate/text.h"
#include "rabbitmq.h"

#define SUBSCRIPTION_PREFIX "jmsgate.sub."

static void bind_subscription(struct jg_link *link, job_step *next) {
    struct jg_destination topic = link->want.destination;
    struct jg_buffer exchange = {0};
    struct jg_span key = topic.kind == JG_TOPIC ? topic.name : JG_ABSENT;
    struct jg_buffer verbatim_key = {0};
    struct jg_span rest = topic.name, encoded;
    if (jg_span_skip(&rest, JG_LITERAL(JG_VERBATIM "/exchanges/")) && jg_span_split(&rest, '/', &encoded)) {
        jg_percent_decode(&exchange, encoded);
        jg_percent_decode(&verbatim_key, rest);
        key = jg_buffer_span(&verbatim_key);
    } else {
        jg_write_span(&exchange, topic.kind == JG_TOPIC ? JG_LITERAL(TOPIC_EXCHANGE) : JG_LITERAL(TEMPORARY_PREFIX));
        if (topic.kind == JG_TEMP_TOPIC) jg_write_span(&exchange, topic.name);
    }
    link->broker->name.failed |= exchange.failed || verbatim_key.failed;
    bind_to(link, jg_buffer_span(&exchange), "destination_queue", key, next);
    jg_buffer_deinit(&exchange);
    jg_buffer_deinit(&verbatim_key);
}

static void bound(struct jg_link *link) {
    if (link->broker->cause.fault || link->pn)
        job_done(link);
    else
        job_fail(link, JG_FAULT_UNAVAILABLE, "the broker closed the subscription's link");
}

static void subscriber_attached(struct jg_link *link) {
    if (job_failed(link)) return;
    struct jg_span queue = link->address;
    (void)jg_span_skip(&queue, JG_LITERAL("/queues/"));
    name_is(link, "", JG_ABSENT);
    jg_percent_decode(&link->broker->name, queue);
    bind_subscription(link, bound);
}

/* The broker deletes a dynamic queue with its link. */
void open_subscriber(struct jg_link *link) {
    link_attach(link, (struct attach){.dynamic = true, .capability = "temporary-queue"}, subscriber_attached);
}

static void attach_durable(struct jg_link *link) {
    if (job_failed(link)) return;
    link->traits.counts_failures = link->broker->facts.quorum;
    address_named(link, "/queues/");
    link_attach(link, (struct attach){0}, job_done);
}

/* Bound every time, since an earlier attempt may have ended between the queue and its binding. */
static void bind_durable(struct jg_link *link) {
    if (job_failed(link)) return;
    read_facts(link->broker);
    bind_subscription(link, attach_durable);
}

static void create_durable(struct jg_link *link) {
    if (job_failed(link)) return;
    struct queue_spec spec = {.quorum = link->queue.quorum,
                              .prioritised = true,
                              .fingerprint = link->fingerprint,
                              .arguments = link->queue.arguments};
    declare_queue(link, spec, bind_durable);
}

/* Ends the job unless the subscription's queue was found, and has no consumer. */
static bool found_idle(struct jg_link *link) {
    if (job_failed(link)) return false;
    read_facts(link->broker);
    if (!link->broker->facts.consumers) return true;
    job_fail(link, JG_FAULT_IN_USE, "the durable subscription %.*s has an active consumer",
             JG_SHOW(link->want.subscription));
    return false;
}

static void durable_looked_up(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    pn_data_t *queue = management_response(broker);
    if (broker->management.status == 404) {
        broker->cause.fault = JG_FAULT_NONE;
        create_durable(link);
    } else if (broker->cause.fault ||
               (find_argument(queue, FINGERPRINT_ARGUMENT) && jg_span_is(jg_data_text(queue), link->fingerprint))) {
        bind_durable(link);
    } else if (found_idle(link)) {
        delete_queue(link, create_durable);
    }
}

void open_durable(struct jg_link *link) {
    name_for_client(link, SUBSCRIPTION_PREFIX, link->want.subscription);
    get_queue(link, durable_looked_up);
}

static void delete_subscription(struct jg_link *link) {
    if (link->broker->management.status == 404)
        job_fail(link, JG_FAULT_DESTINATION, "there is no durable subscription named %.*s",
                 JG_SHOW(link->want.subscription));
    else if (found_idle(link))
        delete_queue(link, job_done);
}

/* DELETE succeeds whatever it finds, so the errors that JMS asks for need a look first. */
void unsubscribe(struct jg_link *link) {
    name_for_client(link, SUBSCRIPTION_PREFIX, link->want.subscription);
    get_queue(link, delete_subscription);
}
