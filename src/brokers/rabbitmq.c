/* RabbitMQ 4: its addresses, and what lives only as long as a link is held. */
#include "rabbitmq.h"

#include <stdlib.h>

#include "jmsgate/amqp_value.h"
#include "jmsgate/text.h"

#define CLIENT_ID_PREFIX "jmsgate.client."

static bool check_name(struct jg_destination destination, struct jg_cause *cause) {
    size_t longest = LONGEST_NAME - (jg_kind_is_temporary(destination.kind) ? strlen(TEMPORARY_PREFIX) : 0);
    if (destination.name.size > longest)
        return jg_fail(cause, JG_FAULT_DESTINATION, "on RabbitMQ this destination's name has at most %zu bytes",
                       longest);
    return (destination.kind != JG_TOPIC && !virtual_topic_of(destination).at) || refuse_hash_word(destination, cause);
}

static const char *const address_prefixes[] = {
    [JG_QUEUE] = "/queues/",
    [JG_TOPIC] = "/exchanges/" TOPIC_EXCHANGE "/",
    [JG_TEMP_QUEUE] = "/queues/" TEMPORARY_PREFIX,
    [JG_TEMP_TOPIC] = "/exchanges/" TEMPORARY_PREFIX,
};

static void write_address(struct jg_destination destination, struct jg_buffer *out) {
    jg_write_span(out, jg_span_text(address_prefixes[destination.kind]));
    jg_percent_encode(out, destination.name, "");
}

static bool read_address(struct jg_span address, enum jg_kind hint, struct jg_arena *arena,
                         struct jg_destination *out) {
    if (address.at[0] != '/') return !jg_kind_is_temporary(hint) && plain_read_address(address, hint, arena, out);
    for (enum jg_kind kind = JG_TEMP_TOPIC; kind > JG_NOWHERE; kind--) {
        struct jg_span name = address;
        if (!jg_span_skip(&name, jg_span_text(address_prefixes[kind]))) continue;
        if (memchr(name.at, '%', name.size)) {
            struct jg_buffer decoded = {0};
            jg_percent_decode(&decoded, name);
            name = jg_arena_adopt(arena, &decoded);
            jg_buffer_deinit(&decoded);
        }
        *out = (struct jg_destination){kind, name};
        return name.at && jg_utf8_valid(name);
    }
    return false;
}

static struct jg_destination routed_to(struct jg_span bytes) {
    struct amqp_sections sections;
    struct amqp_value key;
    struct jg_cause ignored;
    bool found = amqp_split(bytes, &sections, &ignored) &&
                 amqp_map_find(&sections.annotations, JG_LITERAL("x-routing-key"), &key) && amqp_is_text(&key) &&
                 jg_utf8_valid(key.bytes) && java_keeps(key.bytes);
    return (struct jg_destination){found ? JG_TOPIC : JG_NOWHERE, found ? key.bytes : JG_ABSENT};
}

static void describe_management(pn_link_t *link) {
    pn_terminus_set_address(pn_link_source(link), "/management");
    pn_terminus_set_address(pn_link_target(link), "/management");
    pn_data_t *properties = pn_link_properties(link);
    pn_data_put_map(properties);
    pn_data_enter(properties);
    jg_data_put_symbol(properties, "paired");
    pn_data_put_bool(properties, true);
    pn_data_exit(properties);
}

static int management_status(pn_message_t *response) {
    const char *status = pn_message_get_subject(response);
    return status ? (int)strtol(status, NULL, 10) : 500;
}

/* RabbitMQ answers 400 for a queue that is exclusive to another connection. */
static void client_id_locked(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    if (broker->management.status == 400)
        job_fail(link, JG_FAULT_CLIENT_ID, "the client id %.*s is in use by another connection",
                 JG_SHOW(broker->client_id));
    else if (broker->cause.fault == JG_FAULT_DENIED)
        job_fail(link, JG_FAULT_DENIED,
                 "a client id needs the right to configure queues named " CLIENT_ID_PREFIX "*: %s", broker->cause.text);
    else
        job_done(link);
}

static void bind_anchor(struct jg_link *link) {
    if (!job_failed(link)) bind_to(link, jg_buffer_span(&link->broker->name), "destination_queue", JG_ABSENT, job_done);
}

/* A temporary topic is an exchange that goes when its last binding does; an empty queue of its owner holds one. */
static void temporary_declared(struct jg_link *link) {
    if (link->broker->management.status == 400)
        job_fail(link, JG_FAULT_IN_USE, "%.*s belongs to another connection", JG_SHOW(link->want.destination.name));
    else if (link->want.destination.kind == JG_TEMP_TOPIC && !link->broker->cause.fault)
        declare_fanout(link, true, bind_anchor);
    else
        job_done(link);
}

static void name_held(struct jg_link *link) {
    if (link->want.purpose == JG_FOR_CLIENT_ID)
        name_for_client(link, CLIENT_ID_PREFIX, JG_ABSENT);
    else
        name_queue(link);
}

static void open_link(struct jg_link *link) {
    const struct jg_want *want = &link->want;
    bool topic = jg_kind_is_topic(want->destination.kind);
    switch (want->purpose) {
    case JG_FOR_SENDING: (want->delay_ms ? open_delayed_sender : open_queue_sender)(link); break;
    case JG_FOR_RECEIVING:
    case JG_FOR_BROWSING:
        (!topic ? open_queue_receiver : want->subscription.size ? open_durable : open_subscriber)(link);
        break;
    case JG_FOR_TEMPORARY:
        name_held(link);
        declare_queue(link, (struct queue_spec){.exclusive = true, .sink = topic}, temporary_declared);
        break;
    case JG_FOR_CLIENT_ID:
        name_held(link);
        declare_queue(link, (struct queue_spec){.exclusive = true, .sink = true}, client_id_locked);
        break;
    case JG_FOR_UNSUBSCRIBE: unsubscribe(link); break;
    case JG_FOR_COUNTING: count_consumers(link); break;
    case JG_FOR_TRANSACTIONS: job_fail(link, JG_FAULT_UNSUPPORTED, "RabbitMQ has no transaction coordinator");
    }
}

/* The broker would delete an exclusive queue too, but only some time after the connection has closed. */
static void close_link(struct jg_link *link) {
    if (link->want.purpose == JG_FOR_TEMPORARY || link->want.purpose == JG_FOR_CLIENT_ID) {
        name_held(link);
        delete_queue(link, job_done);
    } else {
        link_detach(link, true, job_done);
    }
}

/* x-cc would add routing keys, and the others describe one hop. */
static const char *const annotations[] = {"x-exchange",       "x-routing-key",    "x-cc",
                                          "x-delivery-count", "x-acquired-count", NULL};

const struct profile rabbitmq_profile = {
    .id = RABBITMQ,
    .product = "RabbitMQ",
    .open = open_link,
    .close = close_link,
    .check_name = check_name,
    .write_address = write_address,
    .read_address = read_address,
    .routed_to = routed_to,
    .describe_management = describe_management,
    .management_status = management_status,
    .annotations = annotations,
    .priority_property = "rabbitmq:priority",
    .isolation = ISOLATE_ALL,
    .delay = DELAY_LANE,
    .body_required = true,
    .named_temporaries = true,
    .releases_unrouted = true,
};
