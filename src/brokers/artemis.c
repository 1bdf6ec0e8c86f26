/* Apache Artemis. */
#include <stdlib.h>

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

static void describe_management(pn_link_t *link) {
    if (pn_link_is_sender(link))
        pn_terminus_set_address(pn_link_target(link), "activemq.management");
    else
        pn_terminus_set_dynamic(pn_link_source(link), true);
}

static int management_status(pn_message_t *response) {
    pn_data_t *properties = pn_message_properties(response);
    return jg_data_find(properties, "_AMQ_OperationSucceeded") && pn_data_get_bool(properties) ? 200 : 500;
}

#define EXCLUSIVE_RULE "the rule \"queue\": {\"single_active_consumer\": true"

static void made_exclusive(struct jg_link *link) {
    const struct jg_cause *cause = &link->broker->cause;
    if (!cause->fault)
        job_done(link);
    else
        job_fail(
            link, cause->fault,
            "the queue could not be made exclusive. Give this user the manage right, or set default-exclusive-queue "
            "and say so with " EXCLUSIVE_RULE ", \"create\": false}: %s",
            cause->text);
}

/* The operation's one argument is JSON text, within the JSON array of its arguments. */
static void make_exclusive(struct jg_link *link) {
    struct jg_span name = link->want.destination.name;
    json_t *change = json_pack("{s:s%, s:b}", "name", name.at, name.size, "exclusive", 1);
    char *argument = json_dumps(change, JSON_COMPACT);
    json_t *arguments = argument ? json_pack("[s]", argument) : NULL;
    char *body = json_dumps(arguments, JSON_COMPACT);
    link->broker->address.failed |= !body;
    pn_message_t *request = management_message(link);
    if (request && body) {
        pn_data_fill(pn_message_properties(request), "{SSSS}", "_AMQ_ResourceName", "broker", "_AMQ_OperationName",
                     "updateQueue");
        pn_data_fill(pn_message_body(request), "S", body);
        management_send(link, made_exclusive);
    }
    free(body);
    free(argument);
    json_decref(arguments);
    json_decref(change);
}

static void attach(struct jg_link *link);

static void widened(struct jg_link *link) {
    if (!job_failed(link)) link_detach(link, true, attach);
}

static void attached(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    const struct jg_want *want = &link->want;
    /* A queue and a topic of one name share an address, and only a sender makes Artemis add the other routing type. */
    if (broker->cause.fault == JG_FAULT_STATE && want->purpose != JG_FOR_SENDING && !broker->retried) {
        broker->retried = true;
        link_attach(link, (struct attach){.sender = true, .capability = capability_of(want->destination.kind)},
                    widened);
    } else if (!broker->cause.fault && want->exclusive && want->destination.kind == JG_QUEUE && link->queue.create) {
        make_exclusive(link);
    } else {
        job_done(link);
    }
}

/* A virtual topic's consumer reads it as a queue, so that its selector does not become the queue's filter. */
static void attach(struct jg_link *link) {
    bool into_virtual = link->want.purpose == JG_FOR_SENDING && virtual_topic_of(link->want.destination).at;
    address_link(link);
    standard_attach(link, capability_of(into_virtual ? JG_TOPIC : link->want.destination.kind), attached);
}

static void made_virtual(struct jg_link *link) {
    /* A sender needs no right to consume. */
    bool excused = link->want.purpose == JG_FOR_SENDING && link->broker->cause.fault == JG_FAULT_DENIED;
    if (!excused && job_failed(link)) return;
    facts_remember(link->broker, link->want.destination.name);
    link_detach(link, false, attach);
}

static void open_link(struct jg_link *link) {
    const struct jg_want *want = &link->want;
    struct jg_span client_id = link->broker->client_id;
    if (want->purpose == JG_FOR_UNSUBSCRIBE && memchr(client_id.at, '|', client_id.size)) {
        /* It would cut the name there, and delete the queue that has what is left as its name. */
        job_fail(
            link, JG_FAULT_UNSUPPORTED,
            "Artemis cannot unsubscribe a client whose id has a |: delete the subscription with the broker's tools");
    } else if (want->purpose > JG_FOR_BROWSING) {
        standard_open(link);
    } else if (want->exclusive && want->destination.kind == JG_QUEUE && !link->queue.single_active_consumer) {
        job_fail(link, JG_FAULT_UNSUPPORTED,
                 "on Artemis it is the queue that is exclusive, so an exclusive consumer of %.*s needs " EXCLUSIVE_RULE
                 "}",
                 JG_SHOW(want->destination.name));
    } else if (!virtual_topic_of(want->destination).at || facts_recall(link->broker, want->destination.name)) {
        attach(link);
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
    .describe_management = describe_management,
    .management_status = management_status,
    .denial = "does not have permission",
    .filter_headers = filter_headers,
    .annotations = annotations,
    .id_property = "_AMQ_DUPL_ID",
    .priority_property = "priority",
    .delay = DELAY_ANNOTATION,
    .quoted_identifiers = true,
    .racy_drains = true,
    .lasting_transactions = true,
};
