/* The two messages of AMQP's transaction coordinator. */
#include "internal.h"

static bool send_control(struct jg_link *link, uint8_t descriptor, struct jg_span transaction, bool fail, void *context) {
    struct jg_buffer bytes = {0};
    jg_write_span(&bytes, JG_LITERAL("\x00\x53\x77\x00\x53")); /* an amqp-value that is a described list */
    jg_write_u8(&bytes, descriptor);
    if (transaction.at) {
        jg_write_u8(&bytes, 0xd0); /* list32 */
        jg_write_u32(&bytes, (uint32_t)transaction.size + 10);
        jg_write_u32(&bytes, 2);
        jg_write_u8(&bytes, 0xb0); /* vbin32 */
        jg_write_u32(&bytes, (uint32_t)transaction.size);
        jg_write_span(&bytes, transaction);
        jg_write_u8(&bytes, fail ? 0x41 : 0x42);
    } else {
        jg_write_u8(&bytes, 0x45); /* the empty list */
    }
    /* What belongs to the transaction must be on the wire before its discharge. */
    jg_engine_write(&link->broker->engine);
    bool sent = jg_link_send(link, &bytes, JG_ABSENT, context);
    jg_buffer_deinit(&bytes);
    return sent;
}

bool jg_link_declare(struct jg_link *link, void *context) { return send_control(link, JG_AMQP_DECLARE, JG_ABSENT, false, context); }

struct jg_span jg_link_declared(const struct jg_link *link) { return link->declared; }

bool jg_link_discharge(struct jg_link *link, struct jg_span transaction, bool fail, void *context) {
    return send_control(link, JG_AMQP_DISCHARGE, transaction, fail, context);
}
