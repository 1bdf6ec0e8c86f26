/* The connection to the broker: login, choice of profile, events and time-outs. */
#include <proton/sasl.h>
#include <stdlib.h>

#include "internal.h"

const char *const jg_profile_names[] = {[RABBITMQ] = "rabbitmq", [ARTEMIS] = "artemis", [ACTIVEMQ] = "activemq",
                                        [GATEWAY] = "jmsgate",   [GENERIC] = "generic", [PROFILES] = NULL};

static const struct profile *const profiles[PROFILES] = {&rabbitmq_profile, &artemis_profile, &activemq_profile,
                                                         &gateway_profile, &generic_profile};

static const struct profile *configured_profile(const struct jg_broker *broker) {
    const char *name = broker->connection->station->route->profile;
    for (size_t id = 0; name && id < PROFILES; id++)
        if (strcmp(name, jg_profile_names[id]) == 0) return profiles[id];
    return NULL;
}

static const struct profile *recognise(pn_data_t *properties) {
    struct jg_span product = jg_data_find(properties, "product") ? jg_data_text(properties) : JG_ABSENT;
    for (size_t id = 0; id < GENERIC; id++)
        if (jg_span_is(product, profiles[id]->product)) return profiles[id];
    return &generic_profile;
}

void broker_end(struct jg_broker *broker, const struct jg_cause *cause) {
    if (broker->state == CLOSED) return;
    struct jg_cause ending = *cause;
    bool wanted = broker->state == CLOSING;
    broker->state = CLOSED;
    broker->called_back = true;
    broker->active = NULL;
    pn_connection_close(broker->engine.driver.connection);
    broker->ops->closed(broker->owner, wanted ? NULL : &ending);
    for (struct jg_link *link; (link = JG_FIRST(&broker->links, struct jg_link, member));) link_end(link, &ending);
}

static void on_open(struct jg_broker *broker, pn_connection_t *connection) {
    pn_data_t *properties = pn_connection_remote_properties(connection);
    /* A refusal is an Open with this mark, and then a Close that says why. */
    if (broker->state != LOGGING_IN || jg_data_find(properties, "amqp:connection-establishment-failed")) return;
    broker->profile = configured_profile(broker);
    if (!broker->profile) broker->profile = recognise(properties);
    struct jg_span version = jg_data_find(properties, "version") ? jg_data_text(properties) : JG_ABSENT;
    if (broker->profile == &rabbitmq_profile && jg_span_starts(version, JG_LITERAL("3."))) {
        struct jg_cause cause;
        jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the broker is RabbitMQ %.*s, and the gateway needs 4 or newer",
                     JG_SHOW(version));
        broker_end(broker, &cause);
        return;
    }
    broker->state = OPENED;
    broker->answer_by = JG_NEVER;
    broker->called_back = true;
    broker->ops->opened(broker->owner);
}

static void on_close(struct jg_broker *broker, pn_condition_t *condition) {
    struct jg_cause cause;
    jg_condition_read(condition, "no reason given", &cause);
    pn_data_t *info = pn_condition_info(condition);
    if (info && jg_data_find(info, "invalid-field") && jg_span_is(jg_data_text(info), "container-id"))
        jg_cause_set(&cause, JG_FAULT_CLIENT_ID, "the client id %.*s is in use by another connection",
                     JG_SHOW(broker->client_id));
    else if (broker->state == LOGGING_IN && cause.fault == JG_FAULT_DENIED)
        jg_cause_set(&cause, JG_FAULT_DENIED, "the broker refused the login of user '%.*s': %s", JG_SHOW(broker->user),
                     cause.text);
    else if (strstr(cause.text, "'AMQP\\x00\\x00\\x09\\x01")) /* as Proton quotes a header that it does not know */
        jg_cause_set(
            &cause, JG_FAULT_UNAVAILABLE,
            "the broker speaks only AMQP 0-9-1, and the gateway needs AMQP 1.0: for RabbitMQ, version 4 or newer");
    else
        jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the connection to the broker ended: %s", cause.text);
    broker_end(broker, &cause);
}

static void on_link_end(struct jg_broker *broker, pn_link_t *pn) {
    struct jg_cause cause;
    struct jg_link *link = pn_link_get_context(pn);
    jg_condition_read(pn_link_remote_condition(pn), "the broker closed the link", &cause);
    if (broker->profile && broker->profile->denial && strstr(cause.text, broker->profile->denial))
        cause.fault = JG_FAULT_DENIED;
    if (link)
        link_detached(link, &cause);
    else if (pn == broker->management.sender || pn == broker->management.receiver)
        management_reset(broker, &cause);
}

static void on_link_event(struct jg_broker *broker, pn_event_t *event) {
    pn_link_t *pn = pn_event_link(event);
    struct jg_link *link = pn_link_get_context(pn);
    switch (pn_event_type(event)) {
    case PN_DELIVERY:
        if (link)
            link_on_delivery(link, pn_event_delivery(event));
        else if (pn == broker->management.receiver)
            management_on_delivery(broker, pn_event_delivery(event));
        break;
    case PN_LINK_FLOW:
        if (link) link_on_flow(link);
        break;
    case PN_LINK_REMOTE_OPEN:
        if (link)
            link_attached(link);
        else
            management_advance(broker);
        break;
    default: on_link_end(broker, pn);
    }
}

static void on_event(struct jg_engine *engine, pn_event_t *event) {
    struct jg_broker *broker = JG_CONTAINER(engine, struct jg_broker, engine);
    if (broker->state == CLOSED) return;
    switch (pn_event_type(event)) {
    case PN_DELIVERY:
    case PN_LINK_FLOW:
    case PN_LINK_REMOTE_OPEN:
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH: on_link_event(broker, event); break;
    case PN_SESSION_REMOTE_CLOSE:
        if (pn_session_get_context(pn_event_session(event)))
            session_ended(broker, pn_session_get_context(pn_event_session(event)));
        break;
    case PN_CONNECTION_REMOTE_OPEN: on_open(broker, engine->driver.connection); break;
    case PN_CONNECTION_REMOTE_CLOSE: on_close(broker, pn_connection_remote_condition(engine->driver.connection)); break;
    case PN_TRANSPORT_TAIL_CLOSED: /* all that Proton says of some failures; a refused login gets its cause later */
        if (broker->state != LOGGING_IN) on_close(broker, pn_transport_condition(engine->driver.transport));
        break;
    case PN_TRANSPORT_ERROR:
    case PN_TRANSPORT_CLOSED: on_close(broker, pn_transport_condition(engine->driver.transport)); break;
    default: break;
    }
}

/* What the broker's console shows of this connection. */
static void introduce(const struct jg_broker *broker, pn_data_t *properties) {
    const struct {
        const char *key;
        struct jg_span value;
    } rows[] = {
        {"product", JG_LITERAL("jmsgate")},
        {"version", JG_LITERAL(JMSGATE_VERSION)},
        {"connection_name", broker->client_id},
        {"client_id", broker->client_id},
        {"client_address", jg_span_text(broker->connection->address)},
    };
    pn_data_put_map(properties);
    pn_data_enter(properties);
    for (size_t i = 0; i < JG_COUNT(rows); i++) {
        jg_data_put_symbol(properties, rows[i].key);
        pn_data_put_string(properties, pn_bytes(rows[i].value.size, (const char *)rows[i].value.at));
    }
    pn_data_exit(properties);
}

static void open_connection(struct jg_broker *broker, struct jg_span password) {
    pn_connection_t *connection = broker->engine.driver.connection;
    pn_sasl_t *sasl = pn_sasl(broker->engine.driver.transport);
    /* TLS is outside Proton. A wrong password must never fall back to ANONYMOUS, which RabbitMQ would let in. */
    pn_sasl_set_allow_insecure_mechs(sasl, true);
    pn_sasl_allowed_mechs(sasl, broker->user.size ? "PLAIN" : "ANONYMOUS");
    if (broker->user.size) {
        pn_connection_set_user(connection, (const char *)broker->user.at);
        pn_connection_set_password(connection, (const char *)password.at);
    }
    pn_connection_set_container(connection, (const char *)broker->client_id.at);
    jg_data_put_symbol(pn_connection_desired_capabilities(connection), "sole-connection-for-container");
    introduce(broker, pn_connection_properties(connection));

    /* The Open goes out before the broker has said what it is, and only RabbitMQ has virtual hosts among those known.
     */
    const char *virtual_host = broker->connection->station->route->virtual_host;
    if (virtual_host)
        jg_buffer_printf(&broker->address, "%s%s",
                         configured_profile(broker) == &generic_profile ? "" : "vhost:", virtual_host);
    pn_connection_set_hostname(connection,
                               virtual_host ? jg_buffer_text(&broker->address) : broker->connection->broker_host);
    pn_connection_open(connection);
}

static bool has_nul(struct jg_span text) { return text.size && memchr(text.at, 0, text.size); }

struct jg_broker *jg_broker_new(struct jg_connection *connection, struct jg_credentials credentials,
                                struct jg_span client_id, const struct jg_broker_ops *ops, void *owner,
                                struct jg_cause *cause) {
    if (has_nul(credentials.user) || has_nul(credentials.password) || has_nul(client_id)) {
        jg_cause_set(cause, JG_FAULT_DENIED, "a user name, password or client id cannot hold a NUL character");
        return NULL;
    }
    struct jg_broker *broker = malloc(sizeof *broker);
    if (!broker) {
        (void)jg_no_memory(cause);
        return NULL;
    }
    *broker = (struct jg_broker){
        .engine = {.handle = on_event,
                   .out = &connection->pipes[JG_BROKER].out,
                   .quota = &connection->quota,
                   .who = connection->name},
        .connection = connection,
        .ops = ops,
        .owner = owner,
        .client_id = jg_span_copy(client_id),
        .user = jg_span_copy(credentials.user),
        .answer_by = connection->now + connection->station->route->limits.broker_ms,
    };
    jg_list_init(&broker->links);
    jg_list_init(&broker->jobs);
    jg_list_init(&broker->sessions);
    jg_list_init(&broker->spares);
    struct jg_span password = jg_span_copy(credentials.password);
    bool made =
        password.at && broker->client_id.at && broker->user.at && jg_engine_init(&broker->engine, connection->now);
    if (made) open_connection(broker, password);
    jg_span_free_secret(password);
    if (made && !broker->address.failed) return broker;
    jg_broker_free(broker);
    (void)jg_no_memory(cause);
    return NULL;
}

void jg_broker_free(struct jg_broker *broker) {
    if (!broker) return;
    /* Proton frees its links and sessions with the connection. */
    for (struct jg_link *link; (link = JG_POP(&broker->links, struct jg_link, member));) {
        link->pn = NULL;
        link_free(link);
    }
    for (struct session *session; (session = JG_POP(&broker->sessions, struct session, node));) free(session);
    management_deinit(broker);
    jg_engine_deinit(&broker->engine);
    jg_buffer_deinit(&broker->address);
    jg_buffer_deinit(&broker->name);
    jg_span_free(broker->client_id);
    jg_span_free(broker->user);
    free(broker);
}

void jg_broker_receive(struct jg_broker *broker, struct jg_span bytes) {
    jg_engine_receive(&broker->engine, bytes, broker->connection->now);
}

void jg_broker_lost(struct jg_broker *broker, const char *why) {
    /* A failed login is only noticed when Proton next writes. */
    jg_engine_pump(&broker->engine);
    struct jg_cause cause;
    bool logged_in = broker->state == LOGGING_IN && pn_transport_is_authenticated(broker->engine.driver.transport);
    jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the connection to the broker ended: %s%s", why,
                 logged_in && broker->connection->station->route->virtual_host
                     ? " (does the virtual host exist, and may this user use it?)"
                     : "");
    broker_end(broker, &cause);
}

static void keep_time(struct jg_broker *broker) {
    struct jg_connection *connection = broker->connection;
    struct jg_cause cause;
    bool paused = connection->pipes[JG_BROKER].paused;
    if (paused && broker->answer_by != JG_NEVER) broker->answer_by = connection->now + broker_limits(broker)->broker_ms;
    bool alive = jg_engine_tick(&broker->engine, connection->now, paused, &connection->deadline);
    if (alive && connection->now < broker->answer_by) return;
    jg_cause_set(&cause, JG_FAULT_UNAVAILABLE, "the broker does not answer: it may be stopped, or blocked by an alarm");
    /* An alarm stalls management while deliveries go on, and it is consumers that clear it. */
    if (alive && broker->management.awaited)
        management_time_out(broker, &cause);
    else if (alive && broker->active && broker->active->awaits_drain)
        job_resume(broker);
    else
        broker_end(broker, &cause);
}

bool jg_broker_run(struct jg_broker *broker) {
    broker->called_back = false;
    if (broker->state != CLOSED) keep_time(broker);
    if (broker->state == OPENED) jobs_start(broker);
    if (broker->state == OPENED && broker->close_wanted && !broker->active) {
        broker->state = CLOSING;
        broker->answer_by = broker->connection->now + broker_limits(broker)->broker_ms;
        pn_connection_close(broker->engine.driver.connection);
    }
    jg_engine_pump(&broker->engine);
    if (broker->state != CLOSED) jg_connection_due(broker->connection, broker->answer_by);
    return broker->called_back;
}

void jg_broker_close(struct jg_broker *broker) { broker->close_wanted = true; }

struct jg_engine *jg_broker_engine(struct jg_broker *broker) {
    return &broker->engine;
}

void jg_broker_translation(const struct jg_broker *broker, struct jg_translation *how) {
    how->body_required = broker->profile->body_required;
    how->annotations = broker->profile->annotations;
    how->user = broker->user.size ? broker->user : JG_ABSENT;
}

struct jg_span jg_broker_id_property(const struct jg_broker *broker) {
    return jg_span_text(broker->profile->id_property);
}
