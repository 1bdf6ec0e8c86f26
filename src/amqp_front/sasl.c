/* The server's half of SASL, as a Proton plug-in, because the broker and not Proton judges a password. */
#include <proton/sasl.h>
#include <proton/sasl_plugin.h>

#include "internal.h"

void af_sasl_conclude(struct front *front, bool success) {
    pn_transport_t *transport = front->engine.driver.transport;
    if (success)
        pnx_sasl_set_succeeded(transport, "", NULL);
    else
        pnx_sasl_set_failed(transport);
    pnx_sasl_set_desired_state(transport, SASL_POSTED_OUTCOME);
}

static void deny(struct front *front, const char *why) {
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_DENIED, "%s", why);
    front->phase = CHECKING;
    af_login_refuse(front, &cause);
}

/* RFC 4616: an identity to act as, the user and the password, with a NUL between them. */
static void process_plain(pn_transport_t *transport, const pn_bytes_t *response) {
    struct front *front = pnx_sasl_get_context(transport);
    struct jg_span rest = jg_span_of(response->start, response->size), acting_as, user;
    if (!jg_span_split(&rest, 0, &acting_as) || !jg_span_split(&rest, 0, &user) || !rest.at)
        deny(front, "the SASL PLAIN response is malformed");
    else if (acting_as.size && !jg_span_equal(acting_as, user))
        deny(front, "the SASL PLAIN response asks to act as another user, which OpenWire cannot express");
    else
        af_login_with_password(front, user.size ? (struct jg_credentials){user, rest} : (struct jg_credentials){0});
}

static void process_init(pn_transport_t *transport, const char *mechanism, const pn_bytes_t *response) {
    struct front *front = pnx_sasl_get_context(transport);
    if (jg_span_is(jg_span_text(mechanism), "ANONYMOUS"))
        af_sasl_conclude(front, true); /* like no SASL at all: the broker decides at the Open frame */
    else if (!jg_span_is(jg_span_text(mechanism), "PLAIN"))
        deny(front, "the client chose a SASL mechanism other than PLAIN and ANONYMOUS");
    else if (response->size)
        process_plain(transport, response);
    else
        pnx_sasl_set_desired_state(transport, SASL_POSTED_CHALLENGE);
}

static const char *list_mechanisms(pn_transport_t *transport) {
    (void)transport;
    return "PLAIN ANONYMOUS";
}

static bool init_server(pn_transport_t *transport) {
    pnx_sasl_set_desired_state(transport, SASL_POSTED_MECHANISMS);
    return true;
}

static void do_nothing(pn_transport_t *transport) { (void)transport; }

static bool can_encrypt(pn_transport_t *transport) {
    (void)transport;
    return false;
}

void af_sasl_serve(struct front *front) {
    /* Proton calls the client's and the security layer's entries only on a client, or after can_encrypt. */
    static const pnx_sasl_implementation server = {
        .free = do_nothing,
        .list_mechanisms = list_mechanisms,
        .init_server = init_server,
        .prepare_write = do_nothing,
        .process_init = process_init,
        .process_response = process_plain,
        .can_encrypt = can_encrypt,
    };
    pn_transport_t *transport = front->engine.driver.transport;
    pn_transport_set_server(transport);
    if (pn_sasl(transport)) pnx_sasl_set_implementation(transport, &server, front);
}
