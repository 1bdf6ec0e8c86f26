/* A pair of links for management requests, one at a time. The profile says how they attach and how a reply reads. */
#include <proton/message.h>
#include <stdlib.h>

#include "internal.h"

enum { LARGEST_RESPONSE = 1024 * 1024, STALLED_MS = 1000 };

static bool open_pair(struct jg_broker *broker) {
    struct management *management = &broker->management;
    if (management->session) return management->sender && management->receiver;
    management->session = session_for(broker, true, true);
    if (!management->session) return false;
    management->session->links++;
    management->sender = pn_sender(management->session->pn, "management");
    management->receiver = pn_receiver(management->session->pn, "management");
    if (!management->sender || !management->receiver) return false;
    pn_link_t *pair[] = {management->sender, management->receiver};
    for (size_t i = 0; i < JG_COUNT(pair); i++) {
        pn_link_set_snd_settle_mode(pair[i], PN_SND_SETTLED);
        broker->profile->describe_management(pair[i]);
        pn_link_open(pair[i]);
    }
    return true;
}

pn_message_t *management_message(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    struct management *management = &broker->management;
    if (!management->message) management->message = pn_message();
    if (!management->message || broker->address.failed || broker->name.failed || !open_pair(broker)) {
        job_fail(link, JG_FAULT_LIMIT, "no memory or no session is left for a management request");
        return NULL;
    }
    pn_message_clear(management->message);
    pn_message_set_id(management->message, (pn_msgid_t){.type = PN_ULONG, .u.as_ulong = ++broker->link_names});
    return management->message;
}

void management_send(struct jg_link *link, job_step *next) {
    job_await(link, next);
    link->broker->management.awaited = link->broker->management.unsent = true;
    link->broker->management.dispensable = false;
    management_advance(link->broker);
}

void management_advance(struct jg_broker *broker) {
    struct management *management = &broker->management;
    if (!management->unsent) return;
    /* Where replies come to a dynamic node, its address is only known once that is attached. */
    if (!pn_message_get_reply_to(management->message)) {
        const char *address = pn_terminus_get_address(pn_link_remote_source(management->receiver));
        if (!address) return;
        pn_message_set_reply_to(management->message, address);
    }
    pn_rwbytes_t encoded = pn_rwbytes(0, NULL);
    ssize_t size = pn_message_encode2(management->message, &encoded);
    struct jg_buffer bytes = {0};
    if (size > 0) jg_write(&bytes, encoded.start, (size_t)size);
    free(encoded.start);
    pn_link_flow(management->receiver, 1);
    management->unsent = false;
    bool sent = bytes.size && jg_engine_send(&broker->engine, management->sender, &bytes, JG_ABSENT, true);
    jg_buffer_deinit(&bytes);
    if (!sent) management_reset(broker, &jg_out_of_memory);
}

void management_dispense(struct jg_broker *broker) {
    if (!broker->management.awaited) return;
    broker->management.dispensable = true;
    broker->answer_by = broker->connection->now + STALLED_MS;
}

/* A session with a stalled request cannot even be ended, so the pair is kept where the job can go on. */
void management_time_out(struct jg_broker *broker, const struct jg_cause *cause) {
    struct management *management = &broker->management;
    if (!management->dispensable) {
        management_reset(broker, cause);
        return;
    }
    management->abandoned++;
    management->awaited = false;
    management->status = 0;
    broker->cause = *cause;
    job_resume(broker);
}

pn_data_t *management_response(struct jg_broker *broker) { return pn_message_body(broker->management.message); }

static void read_response(struct jg_broker *broker, struct jg_span bytes) {
    struct management *management = &broker->management;
    bool read = pn_message_decode(management->message, (const char *)bytes.at, bytes.size) == 0;
    management->status = read ? broker->profile->management_status(management->message) : 500;
    if (management->status < 400) return;
    pn_data_t *body = management_response(broker);
    pn_data_rewind(body);
    struct jg_span why = pn_data_next(body) ? jg_data_text(body) : JG_ABSENT;
    enum jg_fault fault = management->status == 404   ? JG_FAULT_DESTINATION
                          : management->status == 403 ? JG_FAULT_DENIED
                                                      : JG_FAULT_REJECTED;
    jg_cause_set(&broker->cause, fault, "the broker refused a management request: %.*s",
                 why.size < 400 ? (int)why.size : 400, why.at ? (const char *)why.at : "");
}

void management_on_delivery(struct jg_broker *broker, pn_delivery_t *delivery) {
    struct management *management = &broker->management;
    enum jg_arrival arrival =
        jg_engine_read(&broker->engine, delivery, &management->inlet, LARGEST_RESPONSE, &broker->cause);
    if (arrival == JG_ARRIVAL_NONE) return;
    pn_delivery_settle(delivery);
    if (management->abandoned) {
        management->abandoned--;
        return;
    }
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
