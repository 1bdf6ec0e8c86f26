/* The AMQP ends, on Proton's engine. A client attaches one link; a broker accepts whatever is attached. */
#include <proton/connection_driver.h>
#include <proton/engine.h>
#include <proton/sasl.h>
#include <stdlib.h>

#include "load.h"

enum { MAX_FRAME = 128 * 1024 }; /* as on RabbitMQ, Artemis and ActiveMQ */

struct conversation {
    pn_connection_driver_t driver;
    pn_link_t *sender;
    struct jg_buffer message;
};

static bool prepare(struct sample *sample) { return sample->size > 0; }

static pn_bytes_t text(const char *value) { return pn_bytes(strlen(value), value); }

static void put_selector(pn_data_t *filter) {
    pn_data_put_map(filter);
    pn_data_enter(filter);
    pn_data_put_symbol(filter, text("jms-selector"));
    pn_data_put_described(filter);
    pn_data_enter(filter);
    pn_data_put_ulong(filter, 0x0000468C00000004);
    pn_data_put_string(filter, text(traffic.selector));
}

static void attach(pn_connection_t *connection, bool sends) {
    pn_session_t *session = pn_session(connection);
    pn_session_open(session);
    pn_link_t *link = sends ? pn_sender(session, "source") : pn_receiver(session, "sink");
    pn_terminus_t *terminus = sends ? pn_link_target(link) : pn_link_source(link);
    pn_terminus_set_address(terminus, traffic.queue);
    pn_data_put_symbol(pn_terminus_capabilities(terminus), text("queue"));
    if (!sends && traffic.selector) put_selector(pn_terminus_filter(terminus));
    pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
    pn_link_open(link);
}

static void open_conversation(struct channel *channel) {
    struct conversation *conversation = channel->state = must(calloc(1, sizeof *conversation));
    pn_transport_t *transport = must(pn_transport());
    if (channel->end->listens) pn_transport_set_server(transport);
    pn_transport_set_max_frame(transport, MAX_FRAME);
    pn_sasl_allowed_mechs(pn_sasl(transport), "ANONYMOUS");
    if (pn_connection_driver_init(&conversation->driver, NULL, transport)) die("out of memory");

    pn_connection_t *connection = conversation->driver.connection;
    char container[64];
    (void)snprintf(container, sizeof container, "load-%d-%.40s", channel->fd, traffic.queue ? traffic.queue : "");
    pn_connection_set_container(connection, container);
    if (channel->end->listens) {
        pn_data_put_symbol(pn_connection_offered_capabilities(connection), text("ANONYMOUS-RELAY"));
        return;
    }
    pn_connection_open(connection);
    if (!traffic.idle) attach(connection, channel->end->is_source);
}

static void link_opened(struct channel *channel, pn_link_t *link) {
    struct conversation *conversation = channel->state;
    if (pn_link_state(link) & PN_LOCAL_UNINIT) {
        pn_terminus_copy(pn_link_source(link), pn_link_remote_source(link));
        pn_terminus_copy(pn_link_target(link), pn_link_remote_target(link));
        pn_link_set_snd_settle_mode(link, pn_link_remote_snd_settle_mode(link));
        pn_link_open(link);
    }
    if (pn_link_is_receiver(link)) {
        pn_link_flow(link, PREFETCH);
    } else {
        conversation->sender = link;
        traffic.feeder = channel;
    }
}

static void take_transfer(struct conversation *conversation, pn_delivery_t *delivery) {
    pn_link_t *link = pn_delivery_link(delivery);
    struct jg_buffer *message = &conversation->message;
    if (!pn_delivery_readable(delivery)) return;
    size_t size = pn_delivery_pending(delivery);
    if (size) pn_link_recv(link, must(jg_buffer_extend(message, size)), size);
    if (pn_delivery_partial(delivery)) return;
    if (traffic.tape)
        traffic_record(jg_buffer_span(message));
    else
        traffic_arrived(&amqp_protocol, jg_buffer_span(message));
    jg_buffer_truncate(message, 0);
    pn_delivery_update(delivery, PN_ACCEPTED);
    pn_delivery_settle(delivery);
    if (pn_link_credit(link) <= PREFETCH / 2) pn_link_flow(link, PREFETCH - pn_link_credit(link));
}

static void check(pn_condition_t *condition) {
    if (pn_condition_is_set(condition))
        die("%s: %s", pn_condition_get_name(condition), pn_condition_get_description(condition));
}

static void take_outcome(pn_delivery_t *delivery) {
    if (!pn_delivery_settled(delivery)) return;
    check(pn_disposition_condition(pn_delivery_remote(delivery)));
    if (pn_delivery_remote_state(delivery) != PN_ACCEPTED) die("a message was not accepted");
    traffic.confirmed++;
    pn_delivery_settle(delivery);
}

static void handle(struct channel *channel, pn_event_t *event) {
    switch (pn_event_type(event)) {
    case PN_CONNECTION_REMOTE_OPEN:
        pn_connection_open(pn_event_connection(event));
        traffic.logins += !channel->end->listens;
        break;
    case PN_SESSION_REMOTE_OPEN: pn_session_open(pn_event_session(event)); break;
    case PN_LINK_REMOTE_OPEN: link_opened(channel, pn_event_link(event)); break;
    case PN_DELIVERY:
        if (pn_link_is_sender(pn_event_link(event)))
            take_outcome(pn_event_delivery(event));
        else
            take_transfer(channel->state, pn_event_delivery(event));
        break;
    case PN_LINK_REMOTE_CLOSE:
        check(pn_link_remote_condition(pn_event_link(event)));
        pn_link_close(pn_event_link(event));
        break;
    case PN_SESSION_REMOTE_CLOSE: pn_session_close(pn_event_session(event)); break;
    case PN_CONNECTION_REMOTE_CLOSE:
        check(pn_connection_remote_condition(pn_event_connection(event)));
        pn_connection_close(pn_event_connection(event));
        break;
    case PN_TRANSPORT_ERROR: check(pn_transport_condition(pn_event_transport(event))); break;
    default: break;
    }
}

static void handle_events(struct channel *channel) {
    struct conversation *conversation = channel->state;
    for (pn_event_t *event; (event = pn_connection_driver_next_event(&conversation->driver));) handle(channel, event);
}

/* Until Proton has no more to say. */
static void drain(struct channel *channel) {
    pn_connection_driver_t *driver = &((struct conversation *)channel->state)->driver;
    for (;;) {
        handle_events(channel);
        pn_bytes_t bytes = pn_connection_driver_write_buffer(driver);
        if (!bytes.size) break;
        jg_write(&channel->out, bytes.start, bytes.size);
        pn_connection_driver_write_done(driver, bytes.size);
    }
}

static void receive(struct channel *channel) {
    pn_connection_driver_t *driver = &((struct conversation *)channel->state)->driver;
    while (channel->in.size) {
        pn_rwbytes_t room = pn_connection_driver_read_buffer(driver);
        size_t size = room.size < channel->in.size ? room.size : channel->in.size;
        if (!size) return;
        memcpy(room.start, channel->in.at, size);
        pn_connection_driver_read_done(driver, size);
        jg_buffer_consume(&channel->in, size);
        handle_events(channel);
    }
}

/* In slices, since Proton moves all that it holds each time that some of it is taken. */
static void send_message(struct channel *channel, pn_link_t *sender) {
    const struct sample *sample = traffic_next();
    pn_delivery(sender, pn_dtag((const char *)&traffic.sent, sizeof(uint32_t)));
    size_t done = 0;
    for (; sample->size - done > MAX_FRAME; done += MAX_FRAME / 2) {
        pn_link_send(sender, (const char *)sample->bytes + done, MAX_FRAME / 2);
        drain(channel);
    }
    pn_link_send(sender, (const char *)sample->bytes + done, sample->size - done);
    pn_link_advance(sender);
    if (pn_session_outgoing_bytes(pn_link_session(sender)) > MAX_FRAME / 8) drain(channel);
}

static void flush(struct channel *channel) {
    pn_link_t *sender = ((struct conversation *)channel->state)->sender;
    while (sender && pn_link_credit(sender) > 0 && traffic_may_send()) send_message(channel, sender);
    drain(channel);
}

static void close_conversation(struct channel *channel) {
    struct conversation *conversation = channel->state;
    pn_connection_driver_destroy(&conversation->driver);
    jg_buffer_deinit(&conversation->message);
    free(conversation);
}

const struct protocol amqp_protocol = {
    "amqp", prepare, amqp_digest, open_conversation, receive, flush, close_conversation,
};
