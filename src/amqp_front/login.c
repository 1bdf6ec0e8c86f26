/* From the client's first byte to our Open frame. SASL needs the broker's verdict before the container id is known, and
 * OpenWire fixes the client id at login, so a password is tried under a throw-away id and then used again. */
#include <stdio.h>

#include "internal.h"
#include "jmsgate/reader.h"
#include "jmsgate/text.h"

#define SOLE_CONNECTION "sole-connection-for-container"

enum { HEADER_SIZE = 8 };

static void put_text_property(pn_data_t *data, const char *key, const char *value) {
    jg_data_put_symbol(data, key);
    pn_data_put_string(data, pn_bytes(strlen(value), value));
}

static void send_open(struct front *front, bool refused) {
    pn_connection_t *amqp = front->engine.driver.connection;
    pn_connection_set_container(amqp, "jmsgate");
    pn_data_t *data = pn_connection_offered_capabilities(amqp);
    pn_data_put_array(data, false, PN_SYMBOL);
    pn_data_enter(data);
    jg_data_put_symbol(data, "ANONYMOUS-RELAY");
    jg_data_put_symbol(data, "DELAYED_DELIVERY");
    jg_data_put_symbol(data, SOLE_CONNECTION);
    pn_data_exit(data);

    data = pn_connection_properties(amqp);
    pn_data_put_map(data);
    pn_data_enter(data);
    put_text_property(data, "product", "jmsgate");
    put_text_property(data, "version", JMSGATE_VERSION);
    put_text_property(data, "queue-prefix", jg_kind_prefix(JG_QUEUE));
    put_text_property(data, "topic-prefix", jg_kind_prefix(JG_TOPIC));
    if (refused) {
        jg_data_put_symbol(data, "amqp:connection-establishment-failed");
        pn_data_put_bool(data, true);
    }
    pn_data_exit(data);
    pn_connection_open(amqp);
}

void af_login_refuse(struct front *front, const struct jg_cause *cause) {
    struct jg_connection *connection = front->connection;
    pn_connection_t *amqp = front->engine.driver.connection;
    bool checking = front->phase == CHECKING, denied = cause->fault == JG_FAULT_DENIED;
    if (!connection->reason.fault) connection->reason = *cause;
    jg_count(&connection->station->metrics->refusals[connection->reason.fault], !connection->pipes[JG_BROKER].closing);
    af_broker_hang_up(front);
    front->phase = GREETING;
    /* Clients take every SASL failure for a wrong password and give up. Any other cause waits for the Close frame,
     * which has room for its text and lets them retry. */
    if (checking) af_sasl_conclude(front, !denied);
    if (!(checking && denied) && (pn_connection_state(amqp) & PN_REMOTE_UNINIT)) return;
    if (!checking) send_open(front, true);
    if (connection->reason.fault == JG_FAULT_CLIENT_ID) {
        pn_data_fill(pn_condition_info(pn_connection_condition(amqp)), "{ss}", "invalid-field", "container-id");
    }
    af_close(front, BROKEN, cause);
}

void af_login_forget_password(struct front *front) {
    jg_span_free_secret(front->password);
    front->password = JG_ABSENT;
}

static void login_answered(struct request *request, const struct jg_cause *cause) {
    struct front *front = JG_CONTAINER(request, struct front, login);
    bool sole =
        jg_data_has_symbol(pn_connection_remote_desired_capabilities(front->engine.driver.connection), SOLE_CONNECTION);
    if (cause && cause->fault == JG_FAULT_CLIENT_ID && front->phase == JOINING && !sole && !front->shares_container) {
        /* AMQP lets a container have many connections. The broker drops a socket whose login has failed. */
        front->shares_container = true;
        af_broker_hang_up(front);
        af_broker_dial(front);
    } else if (cause) {
        af_login_refuse(front, cause);
    } else if (front->phase == CHECKING) {
        af_tell(front, &(struct ow_command){.type = OW_REMOVE_INFO,
                                            .remove_info = {af_id(front, OW_CONNECTION_ID, 0), OW_DELIVERED_NONE}});
        front->phase = GREETING;
        af_sasl_conclude(front, true);
    } else {
        af_tell(front, &(struct ow_command){.type = OW_SESSION_INFO, .session_info = {af_id(front, OW_SESSION_ID, 0)}});
        af_login_forget_password(front);
        front->phase = OPEN;
        front->connection->logged_in = true;
        send_open(front, false);
    }
}

void af_login_negotiated(struct front *front) {
    char address[sizeof front->connection->address + 8];
    (void)snprintf(address, sizeof address, "tcp://%s", front->connection->address);
    struct ow_command command = {.type = OW_CONNECTION_INFO};
    struct ow_connection_info *info = &command.connection_info;
    *info = (struct ow_connection_info){
        .connection = af_id(front, OW_CONNECTION_ID, 0), .client_ip = jg_span_text(address), .manageable = true};
    struct jg_span client_id = jg_span_text(pn_connection_remote_container(front->engine.driver.connection));
    if (!client_id.size || front->shares_container) client_id = info->connection.connection;

    struct jg_arena arena = {0};
    struct jg_cause cause;
    bool ready =
        (jg_utf8_to_java(client_id, &arena, &info->client_id) && jg_utf8_to_java(front->user, &arena, &info->user) &&
         jg_utf8_to_java(front->password, &arena, &info->password)) ||
        jg_no_memory(&cause);
    if (ready)
        af_ask(front, &command, &front->login, login_answered);
    else
        af_login_refuse(front, &cause);
    jg_arena_deinit(&arena);
}

static bool is_text(struct jg_span text, size_t max_size) {
    return text.size <= max_size && (!text.size || jg_utf8_valid(text));
}

static bool choose_credentials(struct front *front, struct jg_credentials offered, struct jg_cause *cause) {
    enum { MAX_PASSWORD = 16 * 1024 }; /* room for a token, within what an OpenWire string holds */
    struct jg_credentials chosen;
    if (!is_text(offered.user, JG_MAX_NAME) || !is_text(offered.password, MAX_PASSWORD))
        return jg_fail(cause, JG_FAULT_DENIED, "the user name or password is too long, or is not UTF-8");
    if (!jg_route_login(front->connection, offered, &chosen, cause)) return false;
    front->has_login = true;
    if (chosen.user.at) front->user = jg_span_copy(chosen.user);
    if (chosen.password.at) front->password = jg_span_copy(chosen.password);
    return (!chosen.user.at == !front->user.at && !chosen.password.at == !front->password.at) || jg_no_memory(cause);
}

void af_login_with_password(struct front *front, struct jg_credentials offered) {
    struct jg_cause cause;
    if (front->has_login) return;
    front->phase = CHECKING;
    if (choose_credentials(front, offered, &cause))
        af_broker_dial(front);
    else
        af_login_refuse(front, &cause);
}

void af_login_opened(struct front *front) {
    struct jg_cause cause = front->connection->reason;
    if (front->phase != GREETING) {
        jg_cause_set(&cause, JG_FAULT_PROTOCOL, "the client sent an Open frame out of turn");
        af_close(front, BROKEN, &cause);
        return;
    }
    front->phase = JOINING;
    if (!cause.fault &&
        !is_text(jg_span_text(pn_connection_remote_container(front->engine.driver.connection)), JG_MAX_NAME))
        jg_cause_set(&cause, JG_FAULT_CLIENT_ID, "the container id is longer than %d bytes, or is not UTF-8",
                     JG_MAX_NAME);
    if (cause.fault || (!front->has_login && !choose_credentials(front, (struct jg_credentials){0}, &cause)))
        af_login_refuse(front, &cause);
    else if (front->broker.negotiated)
        af_login_negotiated(front);
    else
        af_broker_dial(front);
}

static void refuse_protocol(struct front *front) {
    const uint8_t *start = front->early.at;
    const char *hint = "";
    if (start[0] == 0x16 && start[1] == 3) hint = ": it speaks TLS, which needs an amqps:// listener";
    if (start[0] == 0 && start[4] == OW_WIRE_FORMAT_INFO) hint = ": it speaks OpenWire, which needs a tcp:// listener";
    if (jg_span_starts(jg_span_of(start, 4), JG_LITERAL("AMQP"))) hint = ": it speaks another version";
    /* The specification's answer to a header that is not understood is one that would be. */
    jg_write_span(front->engine.out, JG_LITERAL("AMQP\3\1\0\0"));
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_PROTOCOL, "the client does not speak AMQP 1.0%s", hint);
    af_close(front, BROKEN, &cause);
}

/* The size of the protocol header or frame at the front; 0 if it is neither. */
static size_t next_unit(const struct front *front) {
    enum { AMQP = 0x414d5150, PLAIN_1_0 = 0x00010000, SASL_1_0 = 0x03010000 };
    struct jg_reader in = jg_reader_of(jg_buffer_span(&front->early));
    size_t size = jg_read_u32(&in), version = jg_read_u32(&in);
    if (size == AMQP && (version == PLAIN_1_0 || version == SASL_1_0)) return HEADER_SIZE;
    return front->greeted && size >= HEADER_SIZE && size <= JG_AMQP_FRAME ? size : 0;
}

void af_login_receive(struct front *front, struct jg_span bytes) {
    struct jg_buffer *early = &front->early;
    jg_write_span(early, bytes);
    while (front->phase == GREETING && early->size >= HEADER_SIZE && !early->failed) {
        size_t size = next_unit(front);
        if (!size) refuse_protocol(front);
        if (!size || size > early->size) return;
        front->greeted = true;
        /* What SASL has to say goes out before Proton reads on. */
        jg_engine_pump(&front->engine);
        jg_engine_receive(&front->engine, jg_span_of(early->at, size), front->connection->now);
        explicit_bzero(early->at, size);
        jg_buffer_consume(early, size);
    }
    if (early->failed) {
        struct jg_cause cause;
        (void)jg_no_memory(&cause);
        af_close(front, BROKEN, &cause);
    }
    if (front->phase == OPEN) jg_engine_receive(&front->engine, jg_buffer_span(early), front->connection->now);
    if (front->phase >= OPEN || !early->size) jg_buffer_deinit(early);
}
