/* From ConnectionInfo to a broker connection with the client's own credentials. */
#include "internal.h"

enum {
    FAULT_TOLERANT_VERSION = 6,
    SHORTEST_CLIENT_ID_PAUSE_MS = 100,
    LONGEST_CLIENT_ID_PAUSE_MS = 1600,
    REPLAY_MS = 1000,     /* nothing on the wire marks the end of a failover client's replay */
    RETRY_PAUSE_MS = 500, /* a failover client that got as far as our port would come back at once */
};

void identity_deinit(struct identity *identity) {
    jg_span_free(identity->connection_id);
    jg_span_free(identity->client_id);
    jg_span_free(identity->user);
    jg_span_free_secret(identity->password);
    *identity = (struct identity){0};
}

void login_stop_waiting(struct front *front) {
    if (front->waiting_login) atomic_fetch_sub(&front->shared->waiting_logins, 1);
    front->waiting_login = false;
}

void login_failed(struct front *front, const struct jg_cause *cause) {
    /* A failover client sends on without waiting for its login, so closing its socket would lose those sends. */
    if (cause->fault == JG_FAULT_CLIENT_ID && front->phase == LOGGING_IN && front->identity.reconnected &&
        front->connection->now < front->identity.retry_until) {
        front->phase = RETRYING;
        front->phase_ends = front->connection->now + front->identity.retry_pause;
        if (front->identity.retry_pause < LONGEST_CLIENT_ID_PAUSE_MS) front->identity.retry_pause *= 2;
        return;
    }
    /* Left without an answer, a failover client logs in again; and it would not listen to an answer to its replay. */
    bool retries =
        front->identity.reconnected || (front->identity.fault_tolerant && cause->fault == JG_FAULT_UNAVAILABLE);
    jg_count(&front->connection->station->metrics->refusals[cause->fault], 1);
    /* This class makes a Java client close its connection too. */
    if (!retries && cause->fault == JG_FAULT_DENIED)
        answer_exception(front, front->phase_reply, JG_LITERAL("java.lang.SecurityException"), cause->text);
    else if (!retries)
        answer(front, front->phase_reply, cause);
    front->phase = ENDING;
    /* A client that finds its socket closed may report that instead of our answer. */
    front->phase_ends = front->connection->now + RETRY_PAUSE_MS;
    front->connection->reason = *cause;
}

static bool read_identity(struct front *front, const struct ow_connection_info *info, struct jg_cause *cause) {
    struct jg_connection *connection = front->connection;
    struct jg_credentials offered, upstream;
    struct jg_span client_id;
    if (!read_text(front, info->user, &offered.user, cause) ||
        !read_text(front, info->password, &offered.password, cause) ||
        !read_text(front, info->client_id.size ? info->client_id : info->connection.connection, &client_id, cause))
        return false;
    if (!client_id.size || client_id.size > JG_MAX_NAME || info->connection.connection.size > JG_MAX_NAME)
        return jg_fail(cause, JG_FAULT_CLIENT_ID, "a client id has 1 to %d bytes", JG_MAX_NAME);
    if (!jg_route_login(connection, offered, &upstream, cause)) return false;

    struct identity *identity = &front->identity;
    identity->connection_id = jg_span_copy(info->connection.connection);
    identity->client_id = jg_span_copy(client_id);
    identity->user = jg_span_copy(upstream.user);
    identity->password = jg_span_copy(upstream.password);
    /* Only who knows the password of the earlier connection can evict it. */
    struct jg_span parts[] = {jg_span_text(connection->station->route->name), info->connection.connection, offered.user,
                              offered.password, jg_span_text(connection->certified)};
    identity->claim = jg_key_of(parts, JG_COUNT(parts));
    struct jg_span sender[] = {jg_span_text(connection->station->route->broker_identity),
                               jg_span_text(connection->station->route->virtual_host), info->connection.connection,
                               offered.user, jg_span_text(connection->certified)};
    identity->sender = jg_key_of(sender, JG_COUNT(sender));
    return (identity->connection_id.at && identity->client_id.at && identity->user.at && identity->password.at) ||
           jg_no_memory(cause);
}

bool handle_connection_info(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    const struct ow_connection_info *info = &command->connection_info;
    if (front->phase != AWAITING_LOGIN) {
        /* A failover client that never got the answer replays its login and also asks again. */
        if (!check_own(front, &info->connection, cause)) return false;
        answer(front, reply_to(command), NULL);
        return true;
    }
    login_stop_waiting(front);
    front->phase_reply = reply_to(command);
    front->phase = CLAIMING;
    front->phase_ends = JG_NEVER;
    front->identity.fault_tolerant = info->fault_tolerant;
    front->identity.may_resend =
        info->fault_tolerant || info->failover_reconnect || front->peer.version < FAULT_TOLERANT_VERSION;
    front->identity.reconnected = info->failover_reconnect;
    front->identity.retry_until = front->connection->now + front_limits(front)->login_ms;
    front->identity.retry_pause = SHORTEST_CLIENT_ID_PAUSE_MS;
    if (!read_identity(front, info, cause)) login_failed(front, cause);
    return true;
}

static void logged_in(void *owner) {
    struct front *front = owner;
    struct jg_connection *connection = front->connection;
    if (front->phase != LOGGING_IN) return;
    front->phase = ACTIVE;
    jg_span_free_secret(front->identity.password);
    front->identity.password = JG_ABSENT;
    front->peer.max_frame = front_max_frame(front);
    front->identity.replay_until = front->identity.reconnected ? connection->now + REPLAY_MS : 0;
    connection->logged_in = true;
    jg_log(JG_INFO, connection->name, "logged in as '%.*s' with client id %.*s", JG_SHOW(front->identity.user),
           JG_SHOW(front->identity.client_id));
    answer(front, front->phase_reply, NULL);
    front->phase_reply = (struct reply){0};
}

static void lock_ended(void *owner, const struct jg_cause *cause) {
    struct front *front = owner;
    front->identity.client_id_lock = NULL;
    if (front->phase == LOGGING_IN) login_failed(front, cause);
}

/* Clients make up a missing client id with the generator that makes their connection ids, so it is unique already. */
static bool client_id_is_generated(const struct identity *identity) {
    const uint8_t *dash = memrchr(identity->connection_id.at, '-', identity->connection_id.size);
    return jg_span_equal(identity->client_id, identity->connection_id) ||
           (dash && jg_span_starts(identity->client_id, jg_span_of(identity->connection_id.at,
                                                                   (size_t)(dash - identity->connection_id.at) + 1)));
}

static void broker_opened(void *owner) {
    static const struct jg_link_ops lock_ops = {.ready = logged_in, .ended = lock_ended};
    struct front *front = owner;
    struct jg_cause cause;
    jg_broker_translation(front->broker, &front->translation);
    front->translation.max_size = front_limits(front)->message_size;
    front->translation.standard_utf8_values = front->peer.is_java;
    front->relay.broker_id_property = jg_broker_id_property(front->broker);
    if (client_id_is_generated(&front->identity)) {
        logged_in(front);
        return;
    }
    front->identity.client_id_lock =
        jg_broker_open(front->broker, &(struct jg_want){.purpose = JG_FOR_CLIENT_ID}, &lock_ops, front, &cause);
    if (!front->identity.client_id_lock) login_failed(front, &cause);
}

static void broker_closed(void *owner, const struct jg_cause *cause) { front_broker_closed(owner, cause); }

void login_connected(struct front *front) {
    static const struct jg_broker_ops ops = {broker_opened, broker_closed};
    struct identity *identity = &front->identity;
    struct jg_cause cause;
    if (front->phase != DIALLING) return;
    front->phase = LOGGING_IN;
    front->broker = jg_broker_new(front->connection, (struct jg_credentials){identity->user, identity->password},
                                  identity->client_id, &ops, front, &cause);
    if (!front->broker) login_failed(front, &cause);
}

/* Java logs in only at a connection's first use, so one that keeps its socket alive may wait, if few others do. */
static bool may_wait(struct front *front) {
    if (!front->peer.negotiated || !front->peer.inactivity_ms) return false;
    front->waiting_login = true;
    return atomic_fetch_add(&front->shared->waiting_logins, 1) < front_limits(front)->waiting_logins;
}

void login_advance(struct front *front) {
    struct jg_connection *connection = front->connection;
    if (front->client_gone) {
        front->phase = ENDING;
    } else if (front->phase == CLAIMING && connection->host->claim(connection, &front->identity.claim)) {
        front->phase = DIALLING;
        connection->dial = true;
    } else if (front->phase == RETRYING && connection->now >= front->phase_ends) {
        jg_broker_free(front->broker);
        front->broker = NULL;
        front->phase = DIALLING;
        front->phase_ends = JG_NEVER;
        connection->dial = true;
    } else if (front->phase == AWAITING_LOGIN && connection->now >= front->phase_ends) {
        struct jg_cause cause;
        front->phase_ends = JG_NEVER;
        jg_cause_set(&cause, JG_FAULT_LIMIT, "the client did not log in within %llu ms",
                     (unsigned long long)front_limits(front)->login_ms);
        if (!may_wait(front)) front_end(front, &cause);
    }
}
