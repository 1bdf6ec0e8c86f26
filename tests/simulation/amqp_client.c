/* An AMQP client on Proton's engine. It sends again, on a new link, what has an id and got no outcome. */
#include "amqp_peer.h"

enum role { SENDER, ANONYMOUS, RECEIVER, BROWSER, COORDINATOR, ODD };
enum { MOST_LINKS = 8 };

struct end {
    enum role role;
    size_t queue;
    uint64_t serial;
    struct jg_inlet inlet;
    bool final; /* a receiver that empties its queue */
};

struct client {
    struct amqp_peer peer;
    size_t index;
    pn_session_t *session;
    enum { IDLE, DECLARING, OPEN, COMMITTING, ROLLING_BACK } step;
    uint64_t transaction; /* in the ledger */
    struct jg_buffer transaction_id;
};

static uint32_t resends[CLIENTS];

void amqp_clients_reset(void) { memset(resends, 0, sizeof resends); }

static uint32_t number_in(pn_delivery_t *delivery) {
    const struct sent *message = pn_delivery_get_context(delivery);
    return message ? (uint32_t)(message - sent) : 0;
}

static void end_transaction(struct client *client, bool committed) {
    ledger_end_transaction(client->transaction, committed);
    client->transaction = 0;
    client->step = IDLE;
}

static void forget_link(struct amqp_peer *peer, pn_link_t *link) {
    struct client *client = JG_CONTAINER(peer, struct client, peer);
    struct end *end = pn_link_get_context(link);
    if (!end) return;
    if (end->role == COORDINATOR && client->step == COMMITTING) client->transaction = 0; /* in doubt */
    if (end->role == COORDINATOR) end_transaction(client, false);
    for (pn_delivery_t *left = pn_unsettled_head(link); left && end->role <= ANONYMOUS; left = pn_unsettled_next(left))
        if (sent[number_in(left)].id && !sent[number_in(left)].transaction) resends[client->index] = number_in(left);
    jg_inlet_deinit(&peer->engine, &end->inlet);
    free(end);
    pn_link_set_context(link, NULL);
}

static void describe_odd_terminus(pn_terminus_t *terminus) {
    static const char *const addresses[] = {"other.a",
                                            "topic://other.t",
                                            "other.>",
                                            "other.a,other.b",
                                            "",
                                            " ",
                                            "temp-queue://x",
                                            "other.a?consumer.exclusive=true"};
    pn_terminus_set_address(terminus, addresses[choose(JG_COUNT(addresses))]);
    switch (choose(8)) {
    case 0: pn_terminus_set_dynamic(terminus, true); break;
    case 1: pn_terminus_set_durability(terminus, PN_DELIVERIES); break;
    case 2: pn_terminus_set_type(terminus, PN_UNSPECIFIED); break;
    case 3:
        pn_data_fill(pn_terminus_filter(terminus), "{sS}", "selector", one_in(2) ? "tenant = 1" : "origin =");
        break;
    case 4: pn_data_fill(pn_terminus_capabilities(terminus), "s", one_in(2) ? "topic" : "shared"); break;
    default: break;
    }
}

static void open_link(struct client *client, enum role role, size_t queue) {
    struct end *end = calloc(1, sizeof *end);
    char name[24];
    CHECK(end, "no memory");
    *end = (struct end){.role = role, .queue = queue, .serial = ++world.serial, .final = world.stage == EMPTYING};
    if (!client->session) pn_session_open(client->session = pn_session(client->peer.engine.driver.connection));
    (void)snprintf(name, sizeof name, "link-%d", (int)end->serial);
    bool receives = role == RECEIVER || role == BROWSER || (role == ODD && one_in(2));
    pn_link_t *link = (receives ? pn_receiver : pn_sender)(client->session, name);
    pn_terminus_t *terminus = receives ? pn_link_source(link) : pn_link_target(link);
    if (role == ODD)
        describe_odd_terminus(terminus);
    else if (role == COORDINATOR)
        pn_terminus_set_type(terminus, PN_COORDINATOR);
    else if (role != ANONYMOUS)
        pn_terminus_set_address(terminus, queue_names[queue]);
    if (role == BROWSER) pn_terminus_set_distribution_mode(terminus, PN_DIST_MODE_COPY);
    if (role == ODD && one_in(3)) pn_link_set_snd_settle_mode(link, PN_SND_SETTLED);
    pn_link_set_context(link, end);
    pn_link_open(link);
}

static void write_message(struct jg_buffer *out, uint32_t number, const char *to) {
    amqp_write_descriptor(out, AMQP_HEADER);
    size_t begun = amqp_begin(out, AMQP_LIST);
    amqp_write_boolean(out, number % 2);
    amqp_end(out, begun, 1);
    amqp_write_descriptor(out, AMQP_PROPERTIES);
    begun = amqp_begin(out, AMQP_LIST);
    amqp_write_null(out);
    amqp_write_null(out);
    amqp_write_string(out, jg_span_text(to));
    amqp_end(out, begun, 3);
    amqp_write_descriptor(out, AMQP_APPLICATION_PROPERTIES);
    begun = amqp_begin(out, AMQP_MAP);
    amqp_write_string(out, sent[number].id ? JG_LITERAL("MessageDeduplicationId") : JG_LITERAL("tenant-id"));
    amqp_write_scalar(out, AMQP_INT, sent[number].id);
    amqp_end(out, begun, 2);
    amqp_write_descriptor(out, AMQP_DATA);
    amqp_write_bytes(out, AMQP_BINARY, body_of(number));
}

static void send_message(struct client *client, pn_link_t *link, const struct end *end) {
    uint32_t *resend = &resends[client->index], number = 0;
    bool transacted = client->step == OPEN && !one_in(4), settled = !transacted && one_in(5);
    if (*resend && !transacted &&
        (end->role == ANONYMOUS || (end->role == SENDER && sent[*resend].queue == end->queue))) {
        number = *resend;
        *resend = 0;
        sent[number].producer = 0;
        settled = false;
    } else if (end->role != ODD) {
        number = ledger_add((struct sent){.queue = end->role == SENDER ? end->queue : choose(QUEUES),
                                          .producer = transacted ? 0 : end->serial,
                                          .socket = end->serial,
                                          .transaction = transacted ? client->transaction : 0,
                                          .unconfirmed = settled});
        if (!number) return;
    }
    struct jg_buffer bytes = {0};
    write_message(&bytes, number, number ? queue_names[sent[number].queue] : "other.b");
    pn_delivery_t *delivery = jg_engine_send(&client->peer.engine, link, &bytes,
                                             transacted ? jg_buffer_span(&client->transaction_id) : JG_ABSENT, settled);
    if (!settled) pn_delivery_set_context(delivery, &sent[number]);
    jg_buffer_deinit(&bytes);
}

/* Transfers of the transaction must have their outcomes before it is discharged. */
static bool has_transfers_under_way(struct client *client) {
    EACH_LINK (link, &client->peer)
        if (pn_link_is_sender(link) && pn_link_unsettled(link)) return true;
    return false;
}

static void control(struct client *client, pn_link_t *link) {
    if (client->step != IDLE && (client->step != OPEN || has_transfers_under_way(client))) return;
    struct jg_buffer bytes = {0};
    amqp_write_descriptor(&bytes, AMQP_VALUE);
    amqp_write_descriptor(&bytes, client->step == IDLE ? JG_AMQP_DECLARE : JG_AMQP_DISCHARGE);
    size_t list = amqp_begin(&bytes, AMQP_LIST);
    client->step = client->step == IDLE ? DECLARING : world.stage != STORM || one_in(4) ? ROLLING_BACK : COMMITTING;
    if (client->step != DECLARING) {
        amqp_write_bytes(&bytes, AMQP_BINARY, jg_buffer_span(&client->transaction_id));
        amqp_write_boolean(&bytes, client->step == ROLLING_BACK);
    }
    amqp_end(&bytes, list, client->step == DECLARING ? 0 : 2);
    for (uint32_t number = 1; number < MOST_MESSAGES && client->step == COMMITTING; number++)
        sent[number].acknowledged |= sent[number].input_of == client->transaction;
    (void)jg_engine_send(&client->peer.engine, link, &bytes, JG_ABSENT, false);
    jg_buffer_deinit(&bytes);
}

static void take_outcome(struct client *client, const struct end *end, pn_delivery_t *delivery) {
    struct jg_span id;
    uint64_t outcome = jg_delivery_outcome(delivery, &id);
    PROMISE(outcome, "a transfer was settled without an outcome");
    if (end->role != COORDINATOR) {
        if (outcome == PN_ACCEPTED && !sent[number_in(delivery)].transaction) ledger_confirm(number_in(delivery));
        world.tally.refused += outcome != PN_ACCEPTED;
    } else if (outcome == JG_AMQP_DECLARED) {
        jg_buffer_clear(&client->transaction_id);
        jg_write_span(&client->transaction_id, id);
        client->transaction = ++world.serial;
        client->step = OPEN;
    } else {
        end_transaction(client, outcome == PN_ACCEPTED && client->step == COMMITTING);
    }
    if (!pn_delivery_current(delivery)) pn_delivery_settle(delivery);
}

static void take_message(struct client *client, const struct end *end, pn_delivery_t *delivery) {
    struct amqp_sections sections;
    struct jg_cause cause;
    bool sound = amqp_split(jg_buffer_span(&client->peer.engine.received), &sections, &cause);
    PROMISE(sound, "%s", cause.text);
    uint32_t number = sound ? number_of(sections.body.bytes) : 0;
    PROMISE(!number || sent[number].queue == end->queue, "message %u came on the wrong link", number);
    pn_delivery_set_context(delivery, &sent[end->role == RECEIVER ? number : 0]);
}

static void give_outcome(struct client *client, pn_delivery_t *delivery) {
    static const uint64_t outcomes[] = {PN_ACCEPTED, PN_ACCEPTED, PN_ACCEPTED, PN_RELEASED, PN_MODIFIED, PN_REJECTED};
    uint64_t outcome = outcomes[world.stage == STORM ? choose(JG_COUNT(outcomes)) : 0];
    struct sent *message = &sent[number_in(delivery)];
    if (client->step == OPEN && world.stage == STORM && one_in(2)) {
        message->input_of = client->transaction;
        jg_delivery_update_in(delivery, jg_buffer_span(&client->transaction_id), PN_ACCEPTED);
    } else {
        message->acknowledged |= outcome == PN_ACCEPTED;
        pn_delivery_update(delivery, outcome);
    }
    pn_delivery_settle(delivery);
    /* Proton would write one frame for a run of deliveries, with only the first one's transaction. */
    jg_engine_write(&client->peer.engine);
}

/* False if no whole message awaits an outcome. */
static bool consume(struct client *client, pn_link_t *link) {
    pn_delivery_t *delivery = pn_unsettled_head(link);
    if (delivery && pn_unsettled_next(delivery) && one_in(4)) delivery = pn_unsettled_next(delivery);
    if (delivery && !pn_delivery_get_context(delivery)) delivery = pn_unsettled_head(link);
    if (!delivery || !pn_delivery_get_context(delivery)) return false;
    give_outcome(client, delivery);
    return true;
}

static void use_link(struct client *client, pn_link_t *link, const struct end *end) {
    if (one_in(24)) {
        amqp_end_link(&client->peer, link, one_in(2));
    } else if (pn_link_is_receiver(link)) {
        if (pn_link_credit(link) <= 0 && one_in(2)) (one_in(4) ? pn_link_drain : pn_link_flow)(link, 1 << choose(6));
        for (size_t count = choose(4); count && consume(client, link);) count--;
    } else if (!jg_engine_can_send(&client->peer.engine, link)) {
        return;
    } else if (end->role != COORDINATOR) {
        send_message(client, link, end);
    } else if (one_in(2)) {
        control(client, link);
    }
}

static void storm(struct client *client) {
    size_t links = 0, coordinators = 0;
    EACH_LINK (link, &client->peer) {
        const struct end *end = pn_link_get_context(link);
        links++;
        coordinators += end->role == COORDINATOR;
        if (one_in(2)) use_link(client, link, end);
        amqp_pump(&client->peer);
    }
    enum role role = (enum role)choose(may(ODD_REQUESTS) ? ODD + 1 : ODD);
    if (choose(MOST_LINKS) >= links && one_in(2) && (role != COORDINATOR || !coordinators))
        open_link(client, role, choose(QUEUES));
    if (client->session && pn_session_state(client->session) & PN_REMOTE_ACTIVE && strikes(LINK_ENDS, 32)) {
        amqp_end_session(&client->peer, client->session);
        client->session = NULL;
    }
    if (strikes(CLIENT_CUTS, 64)) pn_connection_close(client->peer.engine.driver.connection);
}

static void empty_queues(struct client *client) {
    bool served[QUEUES] = {0};
    EACH_LINK (link, &client->peer) {
        const struct end *end = pn_link_get_context(link);
        if (!end->final) {
            amqp_end_link(&client->peer, link, true);
            continue;
        }
        served[end->queue] = true;
        while (consume(client, link)) continue;
        if (pn_link_credit(link) <= 0) pn_link_flow(link, 1 << choose(8));
    }
    for (size_t queue = 0; queue < QUEUES; queue++)
        if (!served[queue]) open_link(client, RECEIVER, queue);
}

static void act(void *self) {
    struct client *client = self;
    pn_connection_t *connection = client->peer.engine.driver.connection;
    if (world.stage == CLOSING) pn_connection_close(connection);
    bool open = pn_connection_state(connection) == (PN_LOCAL_ACTIVE | PN_REMOTE_ACTIVE);
    if (open && world.stage == STORM) storm(client);
    if (open && world.stage == EMPTYING) empty_queues(client);
    amqp_pump(&client->peer);
}

static void handle(struct amqp_peer *peer, pn_event_t *event) {
    struct client *client = JG_CONTAINER(peer, struct client, peer);
    struct end *end = pn_event_link(event) ? pn_link_get_context(pn_event_link(event)) : NULL;
    pn_delivery_t *delivery = pn_event_delivery(event);
    struct jg_cause cause;
    if (pn_event_type(event) != PN_DELIVERY || !end) return;
    if (pn_link_is_sender(pn_event_link(event)))
        take_outcome(client, end, delivery);
    else if (jg_engine_read(&peer->engine, delivery, &end->inlet, SIZE_MAX, &cause) == JG_ARRIVAL_COMPLETE)
        take_message(client, end, delivery);
}

static void check_answered(void *self) {
    struct client *client = self;
    PROMISE(pn_connection_state(client->peer.engine.driver.connection) & PN_REMOTE_ACTIVE, "the login has no answer");
    EACH_LINK (link, &client->peer) {
        const struct end *end = pn_link_get_context(link);
        PROMISE(pn_link_state(link) & PN_REMOTE_ACTIVE, "%s has no answer", pn_link_name(link));
        PROMISE(pn_link_is_receiver(link) || !pn_link_unsettled(link), "%s awaits an outcome", pn_link_name(link));
        PROMISE(pn_link_is_sender(link) || !pn_link_draining(link), "%s was never drained", pn_link_name(link));
        if (end->role <= ANONYMOUS) ledger_confirm_silent(end->serial);
    }
}

static void *open_client(struct wire *wire, size_t index) {
    struct client *client = calloc(1, sizeof *client);
    CHECK(client, "no memory");
    client->index = index;
    amqp_peer_init(&client->peer, wire, handle, forget_link);
    pn_connection_set_container(client->peer.engine.driver.connection, index ? "second" : "first");
    pn_connection_open(client->peer.engine.driver.connection);
    return client;
}

static void free_client(void *self) {
    struct client *client = self;
    amqp_peer_deinit(&client->peer);
    jg_buffer_deinit(&client->transaction_id);
    free(client);
}

const struct peer_ops amqp_client = {open_client, amqp_receive, act, free_client, check_answered};
