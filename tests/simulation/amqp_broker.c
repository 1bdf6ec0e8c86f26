/* An AMQP broker on Proton's engine: RabbitMQ with its management link, or Artemis or ActiveMQ with a coordinator. */
#include <proton/message.h>

#include "amqp_peer.h"

enum { MOST_TRANSACTIONS = 16 };

struct node {
    struct jg_inlet inlet;
    size_t queue, cursor;
    bool management, coordinator, copies;
};

struct broker {
    struct amqp_peer peer;
    uint64_t transactions[MOST_TRANSACTIONS];
    bool has_queue; /* what the management link says of every queue */
};

static bool is_rabbitmq(void) { return world.plan.setting == JMS_TO_RABBITMQ; }

static void roll_back(struct broker *broker) {
    for (size_t i = 0; i < MOST_TRANSACTIONS; i++) broker_end_transaction(broker->transactions[i], false);
    memset(broker->transactions, 0, sizeof broker->transactions);
}

static void forget_link(struct amqp_peer *peer, pn_link_t *link) {
    struct node *node = pn_link_get_context(link);
    if (!node) return;
    if (node->coordinator) roll_back(JG_CONTAINER(peer, struct broker, peer));
    broker_release(node);
    jg_inlet_deinit(&peer->engine, &node->inlet);
    free(node);
    pn_link_set_context(link, NULL);
}

static void set_error(pn_condition_t *condition) {
    static const char *const names[] = {"amqp:not-found", "amqp:unauthorized-access", "amqp:resource-locked",
                                        "amqp:internal-error", "amqp:link:detach-forced"};
    pn_condition_format(condition, names[choose(JG_COUNT(names))], "the model says no");
}

static void end_link(struct broker *broker, pn_link_t *link) {
    if (one_in(2)) {
        set_error(pn_link_condition(link));
        amqp_end_link(&broker->peer, link, true);
    } else {
        set_error(pn_session_condition(pn_link_session(link)));
        amqp_end_session(&broker->peer, pn_link_session(link));
    }
}

static void attach(struct broker *broker, pn_link_t *link) {
    pn_terminus_copy(pn_link_source(link), pn_link_remote_source(link));
    pn_terminus_copy(pn_link_target(link), pn_link_remote_target(link));
    pn_terminus_t *own = pn_link_is_sender(link) ? pn_link_source(link) : pn_link_target(link);
    bool refused = strikes(REFUSALS, 10);
    if (refused) pn_terminus_set_type(own, PN_UNSPECIFIED);
    if (!refused && pn_terminus_get_type(own) == PN_UNSPECIFIED) {
        pn_terminus_set_type(own, PN_SOURCE);
        pn_terminus_set_address(own, "subscription");
    }
    if (pn_terminus_is_dynamic(own)) pn_terminus_set_address(own, "/queues/dynamic");
    if (strikes(TIGHT_LIMITS, 8)) pn_link_set_max_message_size(link, 300);
    pn_link_open(link);
    if (refused) {
        jg_engine_write(&broker->peer.engine);
        end_link(broker, link);
        return;
    }
    struct jg_span address = jg_span_text(pn_terminus_get_address(own));
    struct node *node = calloc(1, sizeof *node);
    CHECK(node, "no memory");
    *node = (struct node){.queue = queue_of(address),
                          .management = jg_span_is(address, "/management"),
                          .coordinator = pn_terminus_get_type(own) == PN_COORDINATOR,
                          .copies = pn_terminus_get_distribution_mode(own) == PN_DIST_MODE_COPY};
    PROMISE(node->management ? is_rabbitmq() : !node->coordinator || !is_rabbitmq(), "this broker has no such node");
    pn_link_set_context(link, node);
    if (pn_link_is_receiver(link) && (node->management || node->coordinator)) pn_link_flow(link, 10000);
}

static const char *management_status(struct broker *broker, struct jg_span verb) {
    static const char *const refusals[] = {"400", "403", "404", "409", "500"};
    if (strikes(REFUSALS, 10)) return refusals[choose(JG_COUNT(refusals))];
    broker->has_queue |= jg_span_is(verb, "PUT");
    return broker->has_queue || !jg_span_is(verb, "GET") ? "200" : "404";
}

static void manage(struct broker *broker, pn_link_t *requests, struct jg_span bytes) {
    pn_message_t *message = pn_message();
    PROMISE(pn_message_decode(message, (const char *)bytes.at, bytes.size) == 0, "a request is malformed");
    const char *status = management_status(broker, jg_span_text(pn_message_get_subject(message)));
    pn_message_clear(message);
    pn_message_set_subject(message, status);
    pn_data_fill(pn_message_body(message), "{SSSIS{Sl}}", "type", strikes(ODD_REQUESTS, 4) ? "quorum" : "classic",
                 "consumer_count", (unsigned)strikes(ODD_REQUESTS, 4) * 2, "arguments", "x-delivery-limit",
                 (int64_t)-1);
    EACH_LINK (link, &broker->peer) {
        if (pn_link_session(link) != pn_link_session(requests) || !pn_link_is_sender(link)) continue;
        pn_delivery_t *delivery = pn_delivery(link, pn_dtag("", 0));
        pn_message_send(message, link, NULL);
        pn_delivery_settle(delivery);
    }
    pn_message_free(message);
}

static uint64_t *find_transaction(struct broker *broker, struct jg_span id) {
    for (size_t i = 0; i < MOST_TRANSACTIONS; i++)
        if (jg_span_equal(id, JG_KEY(broker->transactions[i]))) return &broker->transactions[i];
    return NULL;
}

static void reject(pn_delivery_t *delivery, const char *name) {
    pn_condition_format(pn_disposition_condition(pn_delivery_local(delivery)), name, "the model says no");
    pn_delivery_update(delivery, PN_REJECTED);
}

static void coordinate(struct broker *broker, pn_delivery_t *delivery, const struct amqp_value *body) {
    static const uint64_t none = 0;
    struct amqp_value fields[2] = {0};
    PROMISE(amqp_read_fields(body, fields, JG_COUNT(fields)), "a control message is malformed");
    bool declares = amqp_described_as(body, JG_AMQP_DECLARE, ""), refused = strikes(REFUSALS, 8);
    uint64_t *transaction = find_transaction(broker, declares ? JG_KEY(none) : fields[0].bytes);
    PROMISE(declares || transaction, "an unknown transaction was discharged");
    if (transaction && !declares) {
        broker_end_transaction(*transaction, !refused && !fields[1].natural);
        *transaction = 0;
    }
    if (!transaction || refused) {
        reject(delivery, "amqp:transaction:rollback");
    } else if (declares) {
        *transaction = ++world.serial;
        jg_delivery_declare(delivery, JG_KEY(*transaction));
    } else {
        pn_delivery_update(delivery, PN_ACCEPTED);
    }
}

static void take_message(struct broker *broker, struct node *node, pn_delivery_t *delivery) {
    struct jg_span bytes = jg_buffer_span(&broker->peer.engine.received), id;
    struct amqp_sections sections;
    struct jg_cause cause;
    (void)jg_delivery_outcome(delivery, &id);
    const uint64_t *transaction = find_transaction(broker, id);
    bool sound = amqp_split(bytes, &sections, &cause);
    PROMISE(sound, "%s", cause.text);
    if (node->management)
        manage(broker, pn_delivery_link(delivery), bytes);
    else if (node->coordinator && sound)
        coordinate(broker, delivery, &sections.body);
    else if (is_rabbitmq() && strikes(REFUSALS, 20))
        pn_delivery_update(delivery, PN_RELEASED);
    else if (!sound || (id.at && !transaction) || strikes(REFUSALS, 12) ||
             !broker_store(node->queue, number_of(sections.body.bytes), bytes, transaction ? *transaction : 0))
        reject(delivery, "amqp:resource-limit-exceeded");
    else if (transaction)
        jg_delivery_update_in(delivery, id, PN_ACCEPTED);
    else
        pn_delivery_update(delivery, PN_ACCEPTED);
    pn_delivery_settle(delivery);
}

static void take_outcome(struct broker *broker, pn_delivery_t *delivery) {
    struct item *item = pn_delivery_get_context(delivery);
    struct jg_span id;
    uint64_t outcome = jg_delivery_outcome(delivery, &id);
    const uint64_t *transaction = find_transaction(broker, id);
    PROMISE(outcome && outcome != PN_REJECTED, "RabbitMQ would drop this message, or end the session");
    if (!outcome || pn_delivery_current(delivery)) return;
    if (item && outcome == PN_ACCEPTED && (transaction || !id.at)) {
        broker_consume(item, transaction ? *transaction : 0);
        item->holder = NULL;
    } else if (item) {
        item->state = READY;
    }
    pn_delivery_set_context(delivery, NULL);
    pn_delivery_settle(delivery);
}

static void greet(struct broker *broker, pn_connection_t *connection) {
    static const char *const products[] = {"RabbitMQ", "apache-activemq-artemis", "ActiveMQ"};
    pn_connection_set_container(connection, "model");
    pn_data_fill(pn_connection_properties(connection), "{sS}", "product", products[world.plan.setting]);
    pn_transport_set_channel_max(broker->peer.engine.driver.transport, 63);
    pn_connection_open(connection);
}

static void handle(struct amqp_peer *peer, pn_event_t *event) {
    struct broker *broker = JG_CONTAINER(peer, struct broker, peer);
    pn_link_t *link = pn_event_link(event);
    pn_delivery_t *delivery = pn_event_delivery(event);
    struct node *node = link ? pn_link_get_context(link) : NULL;
    struct jg_cause cause;
    switch (pn_event_type(event)) {
    case PN_CONNECTION_REMOTE_OPEN: greet(broker, pn_event_connection(event)); break;
    case PN_SESSION_REMOTE_OPEN: pn_session_open(pn_event_session(event)); break;
    case PN_LINK_REMOTE_OPEN:
        if (pn_session_state(pn_link_session(link)) & PN_LOCAL_ACTIVE) attach(broker, link);
        break;
    case PN_DELIVERY:
        if (node && pn_link_is_sender(link))
            take_outcome(broker, delivery);
        else if (node && jg_engine_read(&peer->engine, delivery, &node->inlet, SIZE_MAX, &cause) == JG_ARRIVAL_COMPLETE)
            take_message(broker, node, delivery);
        break;
    default: break;
    }
}

static void deliver(struct broker *broker, pn_link_t *link, struct node *node) {
    struct jg_engine *engine = &broker->peer.engine;
    while (jg_engine_can_send(engine, link) && !strikes(STALLS, 4)) {
        struct item *item = broker_next(node->queue, node, node->copies ? &node->cursor : NULL);
        if (!item) {
            pn_link_drained(link);
            return;
        }
        struct jg_buffer bytes = {0};
        jg_write_span(&bytes, jg_buffer_span(&item->bytes));
        pn_delivery_set_context(jg_engine_send(engine, link, &bytes, JG_ABSENT, false), node->copies ? NULL : item);
        jg_buffer_deinit(&bytes);
    }
}

static void act(void *self) {
    struct broker *broker = self;
    EACH_LINK (link, &broker->peer) {
        struct node *node = pn_link_get_context(link);
        if (strikes(LINK_ENDS, 100)) {
            world.doubt = true;
            end_link(broker, link);
        } else if (pn_link_is_sender(link) && !node->management) {
            deliver(broker, link, node);
        } else if (pn_link_is_receiver(link) && pn_link_credit(link) <= 0 && !strikes(STALLS, 2)) {
            pn_link_flow(link, 1 << choose(8));
        }
    }
    amqp_pump(&broker->peer);
}

static void *open_broker(struct wire *wire, size_t client) {
    (void)client;
    struct broker *broker = calloc(1, sizeof *broker);
    CHECK(broker, "no memory");
    amqp_peer_init(&broker->peer, wire, handle, forget_link);
    return broker;
}

static void free_broker(void *self) {
    amqp_peer_deinit(self);
    free(self);
}

const struct peer_ops amqp_broker = {open_broker, amqp_receive, act, free_broker, NULL};
