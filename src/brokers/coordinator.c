/* The two messages of AMQP's transaction coordinator. */
#include "internal.h"
#include "jmsgate/amqp_value.h"

static bool send_control(struct jg_link *link, uint8_t descriptor, struct jg_span transaction, bool fail,
                         void *context) {
    struct jg_buffer bytes = {0};
    amqp_write_descriptor(&bytes, AMQP_VALUE);
    amqp_write_descriptor(&bytes, descriptor);
    size_t list = amqp_begin(&bytes, AMQP_LIST);
    if (transaction.at) {
        amqp_write_bytes(&bytes, AMQP_BINARY, transaction);
        amqp_write_boolean(&bytes, fail);
    }
    amqp_end(&bytes, list, transaction.at ? 2 : 0);
    /* What belongs to the transaction must be on the wire before its discharge. */
    jg_engine_write(&link->broker->engine);
    bool sent = jg_link_send(link, &bytes, JG_ABSENT, context);
    jg_buffer_deinit(&bytes);
    return sent;
}

bool jg_link_declare(struct jg_link *link, void *context) {
    return send_control(link, JG_AMQP_DECLARE, JG_ABSENT, false, context);
}

struct jg_span jg_link_declared(const struct jg_link *link) {
    return link->declared;
}

bool jg_link_discharge(struct jg_link *link, struct jg_span transaction, bool fail, void *context) {
    return send_control(link, JG_AMQP_DISCHARGE, transaction, fail, context);
}
