/* Delayed delivery on RabbitMQ. Each delay has an exchange that feeds a quorum queue, whose time to live dead-letters
 * a message, at least once and with its routing key, to where it was meant to go. One queue for all delays would make
 * a short one wait behind a long one, and a classic queue would lose a message whose target is missing. */
#include <inttypes.h>

#include "jmsgate/text.h"
#include "rabbitmq.h"

/* Between the holding queue and the topic exchange. Its sink takes what no one subscribes to, which would otherwise
 * stay held and reach a later subscriber. */
#define TOPIC_OUTLET "jmsgate.delay.topics"

static bool to_topic(const struct jg_link *link) { return link->want.destination.kind == JG_TOPIC; }

static void attach_delayed(struct jg_link *link) {
    if (job_failed(link)) return;
    struct jg_buffer *address = &link->broker->address;
    address_named(link, "/exchanges/");
    jg_write_u8(address, '/');
    if (link->want.destination.kind == JG_TEMP_QUEUE) jg_write_span(address, JG_LITERAL(TEMPORARY_PREFIX));
    jg_percent_encode(address, link->want.destination.name, "");
    link_attach(link, (struct attach){.sender = true}, job_done);
}

static void bind_own_queue(struct jg_link *link, job_step *next) {
    if (!job_failed(link)) bind_to(link, jg_buffer_span(&link->broker->name), "destination_queue", JG_ABSENT, next);
}

static void bind_holder(struct jg_link *link) { bind_own_queue(link, attach_delayed); }

static void declare_holder(struct jg_link *link) {
    struct queue_spec spec = {
        .quorum = true, .delay_ms = link->want.delay_ms, .dead_letter_exchange = to_topic(link) ? TOPIC_OUTLET : ""};
    if (!job_failed(link)) declare_queue(link, spec, bind_holder);
}

static void declare_inlet(struct jg_link *link) {
    if (job_failed(link)) return;
    name_is(link, "jmsgate.delay.", JG_ABSENT);
    jg_buffer_printf(&link->broker->name, "%s.%" PRIu64, to_topic(link) ? "topic" : "queue", link->want.delay_ms);
    declare_fanout(link, false, declare_holder);
}

static void bind_topics(struct jg_link *link) {
    if (job_failed(link)) return;
    name_is(link, TOPIC_EXCHANGE, JG_ABSENT);
    bind_to(link, JG_LITERAL(TOPIC_OUTLET), "destination_exchange", JG_ABSENT, declare_inlet);
}

static void bind_sink(struct jg_link *link) { bind_own_queue(link, bind_topics); }

static void declare_sink(struct jg_link *link) {
    if (!job_failed(link)) declare_queue(link, (struct queue_spec){.sink = true}, bind_sink);
}

void open_delayed_sender(struct jg_link *link) {
    if (is_verbatim(link->want.destination) || link->want.destination.kind == JG_TEMP_TOPIC) {
        job_fail(link, JG_FAULT_UNSUPPORTED,
                 "on RabbitMQ a delayed message cannot go to a temporary topic or an amqp: address");
    } else if (to_topic(link)) {
        name_is(link, TOPIC_OUTLET, JG_ABSENT);
        declare_fanout(link, false, declare_sink);
    } else {
        ensure_queue(link, declare_inlet);
    }
}
