/* ActiveMQ Classic: through its own AMQP connector, or through another jmsgate. Both read ActiveMQ's own names. */
#include "internal.h"

static void write_address(struct jg_destination destination, struct jg_buffer *out) {
    jg_write_span(out, jg_span_text(jg_kind_prefix(destination.kind)));
    jg_write_span(out, destination.name);
}

static bool read_address(struct jg_span address, enum jg_kind hint, struct jg_arena *arena,
                         struct jg_destination *out) {
    (void)arena;
    *out = jg_destination_parse(address, hint ? hint : JG_QUEUE);
    return true;
}

static void open_link(struct jg_link *link) {
    enum { DEFAULT_PAGE_SIZE = 200 };
    const struct jg_want *want = &link->want;
    if (link->broker->profile->id == ACTIVEMQ && !jg_kind_is_topic(want->destination.kind))
        link->traits.page = DEFAULT_PAGE_SIZE;
    if (want->purpose != JG_FOR_RECEIVING || !(want->exclusive || want->retroactive || want->priority)) {
        standard_open(link);
        return;
    }
    address_link(link);
    jg_buffer_printf(&link->broker->address, "?consumer.exclusive=%s&consumer.retroactive=%s&consumer.priority=%d",
                     want->exclusive ? "true" : "false", want->retroactive ? "true" : "false", want->priority);
    standard_attach(link, capability_of(want->destination.kind), job_done);
}

static const char *const filter_headers[] = {
    "JMSCorrelationID", "JMSCorrelationID", "JMSMessageID", "JMSMessageID", "JMSType",
    "JMSType",          "JMSPriority",      "JMSPriority",  "JMSTimestamp", "JMSTimestamp",
    "JMSDeliveryMode",  "JMSDeliveryMode",  "JMSXGroupID",  "JMSXGroupID",  NULL,
};

const struct profile activemq_profile = {
    .id = ACTIVEMQ,
    .product = "ActiveMQ",
    .open = open_link,
    .close = standard_close,
    .write_address = write_address,
    .read_address = read_address,
    .filter_headers = filter_headers,
    .isolation = ISOLATE_RECEIVERS,
    .delay = DELAY_AS_IT_IS,
    .sticky_release = true,
    .fails_by_session = true,
    .lasting_transactions = true,
    .stale_schedule = true,
    .address_options = true,
};

const struct profile gateway_profile = {
    .id = GATEWAY,
    .product = "jmsgate",
    .open = open_link,
    .close = standard_close,
    .write_address = write_address,
    .read_address = read_address,
    .filter_headers = filter_headers,
    .delay = DELAY_AS_IT_IS,
    .sticky_release = true,
    .address_options = true,
};
