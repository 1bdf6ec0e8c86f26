/* RabbitMQ's management link: HTTP-like requests as AMQP messages, one at a time. */
#include <proton/message.h>
#include <stdlib.h>

#include "internal.h"

enum { LARGEST_RESPONSE = 1024 * 1024 };

static pn_link_t *open_half(pn_link_t *link) {
    if (!link) return NULL;
    pn_terminus_set_address(pn_link_source(link), "/management");
    pn_terminus_set_address(pn_link_target(link), "/management");
    pn_link_set_snd_settle_mode(link, PN_SND_SETTLED);
    pn_data_t *properties = pn_link_properties(link);
    pn_data_put_map(properties);
    pn_data_enter(properties);
    jg_data_put_symbol(properties, "paired");
    pn_data_put_bool(properties, true);
    pn_data_exit(properties);
    pn_link_open(link);
    return link;
}

static bool open_pair(struct jg_broker *broker) {
    struct management *management = &broker->management;
    if (management->session) return management->sender && management->receiver;
    management->session = session_for(broker, true, true);
    if (!management->session) return false;
    management->session->links++;
    management->sender = open_half(pn_sender(management->session->pn, "management"));
    management->receiver = open_half(pn_receiver(management->session->pn, "management"));
    return management->sender && management->receiver;
}

pn_data_t *management_request(struct jg_link *link, const char *verb) {
    struct jg_broker *broker = link->broker;
    struct management *management = &broker->management;
    if (!management->message) management->message = pn_message();
    const char *path = jg_buffer_text(&broker->address);
    if (!management->message || broker->address.failed || broker->name.failed || !open_pair(broker)) {
        job_fail(link, JG_FAULT_LIMIT, "no memory or no session is left for a management request");
        return NULL;
    }
    pn_message_clear(management->message);
    pn_message_set_id(management->message, (pn_msgid_t){.type = PN_ULONG, .u.as_ulong = ++broker->link_names});
    pn_message_set_address(management->message, path);
    pn_message_set_subject(management->message, verb);
    pn_message_set_reply_to(management->message, "$me");
    return pn_message_body(management->message);
}

void management_send(struct jg_link *link, job_step *next) {
    struct jg_broker *broker = link->broker;
    struct management *management = &broker->management;
    pn_rwbytes_t encoded = pn_rwbytes(0, NULL);
    ssize_t size = pn_message_encode2(management->message, &encoded);
    struct jg_buffer bytes = {0};
    if (size > 0) jg_write(&bytes, encoded.start, (size_t)size);
    free(encoded.start);
    pn_link_flow(management->receiver, 1);
    job_await(link, next);
    management->awaited = bytes.size && jg_engine_send(&broker->engine, management->sender, &bytes, JG_ABSENT, true);
    jg_buffer_deinit(&bytes);
    if (!management->awaited) job_fail(link, JG_FAULT_LIMIT, "no memory is left for a management request");
}

pn_data_t *management_response(struct jg_broker *broker) { return pn_message_body(broker->management.message); }

static void read_response(struct jg_broker *broker, struct jg_span bytes) {
    struct management *management = &broker->management;
    const char *status = pn_message_decode(management->message, (const char *)bytes.at, bytes.size) == 0
                             ? pn_message_get_subject(management->message)
                             : NULL;
    management->status = status ? (int)strtol(status, NULL, 10) : 500;
    if (management->status < 400) return;
    pn_data_t *body = management_response(broker);
    pn_data_rewind(body);
    struct jg_span why = pn_data_next(body) ? jg_data_text(body) : JG_ABSENT;
    enum jg_fault fault = management->status == 404   ? JG_FAULT_DESTINATION
                          : management->status == 403 ? JG_FAULT_DENIED
                                                      : JG_FAULT_REJECTED;
    jg_cause_set(&broker->cause, fault, "RabbitMQ answered %d: %.*s", management->status,
                 why.size < 400 ? (int)why.size : 400, why.at ? (const char *)why.at : "");
}

void management_on_delivery(struct jg_broker *broker, pn_delivery_t *delivery) {
    struct management *management = &broker->management;
    enum jg_arrival arrival =
        jg_engine_read(&broker->engine, delivery, &management->inlet, LARGEST_RESPONSE, &broker->cause);
    if (arrival == JG_ARRIVAL_NONE) return;
    pn_delivery_settle(delivery);
    if (!management->awaited) return;
    management->awaited = false;
    management->status = 0;
    if (arrival == JG_ARRIVAL_COMPLETE) read_response(broker, jg_buffer_span(&broker->engine.received));
    job_resume(broker);
}

void management_reset(struct jg_broker *broker, const struct jg_cause *cause) {
    struct management *management = &broker->management;
    bool awaited = management->awaited;
    if (management->session) session_close(management->session);
    jg_inlet_deinit(&broker->engine, &management->inlet);
    *management = (struct management){.message = management->message};
    if (!awaited) return;
    broker->cause = *cause;
    job_resume(broker);
}

void management_deinit(struct jg_broker *broker) {
    jg_inlet_deinit(&broker->engine, &broker->management.inlet);
    if (broker->management.message) pn_message_free(broker->management.message);
}
