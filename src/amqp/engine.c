/* Moves bytes and messages through Proton's connection driver. */
#include "jmsgate/amqp_engine.h"

#include <proton/logger.h>

#include "jmsgate/log.h"
#include "order.h"

/* Leaves room for the transfer's own fields within one frame of the same size. */
enum { SLICE = JG_AMQP_FRAME - 256 };
/* Proton copies a message three times on its way out, which is cheap while all the copies fit the first-level cache. */
enum { BATCH = 8 * 1024 };

/* Proton prints a frame's payload after its fields, and a password within sasl-init or sasl-response. */
static void trace_frame(intptr_t context, pn_log_subsystem_t subsystem, pn_log_level_t level, const char *line) {
    (void)subsystem;
    (void)level;
    const struct jg_engine *engine = (const struct jg_engine *)context; // NOLINT(performance-no-int-to-ptr)
    const char *name = strchr(line, '@');
    size_t shown = strlen(line);
    if (name && strncmp(name, "@sasl", 5) == 0)
        shown = strcspn(line, "[");
    else if (name && strncmp(name, "@transfer", 9) == 0)
        shown = strcspn(line, "]");
    jg_log(JG_TRACE, engine->who, "AMQP %.*s", (int)shown, line);
}

bool jg_engine_init(struct jg_engine *engine, uint64_t now) {
    engine->order = jg_order_new(engine->serves);
    if (!engine->order || pn_connection_driver_init(&engine->driver, NULL, NULL) != 0) return false;
    pn_transport_t *transport = engine->driver.transport;
    pn_transport_set_max_frame(transport, JG_AMQP_FRAME);
    pn_transport_set_idle_timeout(transport, JG_AMQP_IDLE_MS);
    pn_logger_t *logger = pn_transport_logger(transport);
    pn_logger_reset_mask(logger, PN_SUBSYSTEM_NONE, PN_LEVEL_ALL);
    pn_logger_set_log_sink(logger, trace_frame, (intptr_t)engine);
    if (jg_tracing()) pn_logger_set_mask(logger, PN_SUBSYSTEM_ALL, PN_LEVEL_FRAME);
    engine->read_at = now;
    return true;
}

void jg_engine_deinit(struct jg_engine *engine) {
    pn_connection_driver_destroy(&engine->driver);
    jg_order_free(engine->order);
    engine->order = NULL;
    jg_buffer_deinit(&engine->rest);
    jg_buffer_deinit(&engine->received);
    engine->slicing = NULL;
}

static void break_off(struct jg_engine *engine, const char *why) {
    if (pn_connection_driver_read_closed(&engine->driver)) return;
    pn_connection_driver_errorf(&engine->driver, "amqp:connection:framing-error", "%s", why);
    pn_connection_driver_read_close(&engine->driver);
}

/* Only Proton knows which of our sessions a Begin answers. If one is answered twice, it uses it after freeing it. */
static bool begins_again(pn_event_t *event) {
    static const char begun;
    if (pn_event_type(event) != PN_SESSION_REMOTE_OPEN) return false;
    pn_record_t *marks = pn_session_attachments(pn_event_session(event));
    if (pn_record_has(marks, &begun)) return true;
    pn_record_def(marks, &begun, PN_VOID);
    return false;
}

static bool dispatch(struct jg_engine *engine) {
    if (engine->dispatching) return false;
    engine->dispatching = true;
    bool any = false;
    for (pn_event_t *event; (event = pn_connection_driver_next_event(&engine->driver)); any = true)
        if (begins_again(event))
            break_off(engine, "a second answer to a Begin");
        else
            engine->handle(engine, event);
    engine->dispatching = false;
    return any;
}

static void feed(struct jg_engine *engine, struct jg_span bytes) {
    while (bytes.size) {
        pn_rwbytes_t space = pn_connection_driver_read_buffer(&engine->driver);
        if (!space.size) {
            /* Proton holds its input while SASL waits for us, and a peer must not go on past a frame of it. */
            if (pn_connection_driver_read_closed(&engine->driver)) return;
            pn_connection_driver_errorf(&engine->driver, "amqp:connection:framing-error", "too much data before login");
            pn_connection_driver_close(&engine->driver);
            return;
        }
        size_t size = bytes.size < space.size ? bytes.size : space.size;
        memcpy(space.start, bytes.at, size);
        bytes = jg_span_after(bytes, size);
        pn_connection_driver_read_done(&engine->driver, size);
        dispatch(engine);
    }
}

void jg_engine_receive(struct jg_engine *engine, struct jg_span bytes, uint64_t now) {
    struct jg_cause cause;
    engine->read_at = now;
    dispatch(engine);
    while (bytes.size && !pn_connection_driver_read_closed(&engine->driver)) {
        struct jg_span sound;
        bool in_order = jg_order_take(engine->order, &bytes, &sound, &cause);
        feed(engine, sound);
        if (!in_order) break_off(engine, cause.text);
    }
    dispatch(engine);
}

static void write_frames(struct jg_engine *engine) {
    pn_bytes_t frames = pn_connection_driver_write_buffer(&engine->driver);
    for (; frames.size; frames = pn_connection_driver_write_done(&engine->driver, frames.size))
        jg_write(engine->out, frames.start, frames.size);
}

/* Hands Proton slice after slice for as long as they go straight through it, and returns what is left. */
static struct jg_span send_slices(struct jg_engine *engine, pn_link_t *link, struct jg_span bytes) {
    while (bytes.size > SLICE) {
        if (engine->out->size >= JG_HIGH_WATER || pn_delivery_pending(pn_link_current(link))) return bytes;
        pn_link_send(link, (const char *)bytes.at, SLICE);
        bytes = jg_span_after(bytes, SLICE);
        write_frames(engine);
    }
    pn_link_send(link, (const char *)bytes.at, bytes.size);
    return JG_ABSENT;
}

static void end_delivery(pn_link_t *link, bool settled) {
    if (settled)
        pn_delivery_settle(pn_link_current(link));
    else
        pn_link_advance(link);
}

void jg_engine_write(struct jg_engine *engine) {
    write_frames(engine);
    if (!engine->slicing) return;
    struct jg_span left = send_slices(engine, engine->slicing, jg_buffer_span(&engine->rest));
    jg_buffer_consume(&engine->rest, engine->rest.size - left.size);
    if (left.size) return;
    end_delivery(engine->slicing, engine->slicing_settled);
    engine->slicing = NULL;
    jg_buffer_deinit(&engine->rest);
    write_frames(engine);
}

void jg_engine_pump(struct jg_engine *engine) {
    dispatch(engine);
    do jg_engine_write(engine);
    while (dispatch(engine));
    if (engine->received.size > JG_AMQP_FRAME) jg_buffer_deinit(&engine->received);
}

bool jg_engine_tick(struct jg_engine *engine, uint64_t now, bool paused, uint64_t *deadline) {
    /* Proton only advertises our time-out: its own check could not be held while we do not read. */
    pn_transport_t *transport = engine->driver.transport;
    pn_transport_set_idle_timeout(transport, 0);
    uint64_t due = (uint64_t)pn_transport_tick(transport, (int64_t)now);
    pn_transport_set_idle_timeout(transport, JG_AMQP_IDLE_MS);
    if (due && due < *deadline) *deadline = due;

    if (paused) engine->read_at = now;
    uint64_t silent_at = engine->read_at + JG_AMQP_IDLE_MS;
    if (now >= silent_at) return false;
    if (silent_at < *deadline) *deadline = silent_at;
    return true;
}

bool jg_engine_can_send(const struct jg_engine *engine, pn_link_t *link) {
    return !engine->slicing && pn_link_credit(link) > 0 &&
           engine->out->size + pn_session_outgoing_bytes(pn_link_session(link)) < JG_HIGH_WATER;
}

pn_delivery_t *jg_engine_send(struct jg_engine *engine, pn_link_t *link, struct jg_buffer *bytes,
                              struct jg_span transaction, bool settled) {
    uint64_t tag = htobe64(++engine->tags);
    size_t zeros = (size_t)__builtin_clzll(engine->tags) / 8;
    pn_delivery_t *delivery = pn_delivery(link, pn_dtag((const char *)&tag + zeros, sizeof tag - zeros));
    if (!delivery) return NULL;
    if (transaction.at) jg_delivery_update_in(delivery, transaction, 0);

    struct jg_span left = JG_ABSENT;
    if (engine->slicing)
        pn_link_send(link, (const char *)bytes->at, bytes->size);
    else
        left = send_slices(engine, link, jg_buffer_span(bytes));
    if (!left.size) {
        end_delivery(link, settled);
        if (pn_session_outgoing_bytes(pn_link_session(link)) >= BATCH) write_frames(engine);
        return delivery;
    }
    engine->slicing = link;
    engine->slicing_settled = settled;
    engine->rest = jg_buffer_move(bytes);
    jg_buffer_consume(&engine->rest, engine->rest.size - left.size);
    return delivery;
}

void jg_inlet_deinit(struct jg_engine *engine, struct jg_inlet *inlet) {
    jg_quota_give(engine->quota, inlet->partial.size);
    jg_buffer_deinit(&inlet->partial);
    inlet->discarding = JG_FAULT_NONE;
}

static bool read_into(struct jg_buffer *buffer, pn_link_t *link, size_t size) {
    uint8_t *to = size ? jg_buffer_extend(buffer, size) : NULL;
    if (to) pn_link_recv(link, (char *)to, size);
    return to || !size;
}

static void read_part(struct jg_engine *engine, pn_link_t *link, struct jg_inlet *inlet, size_t size, size_t max_size) {
    enum jg_fault fault = inlet->discarding;
    if (!fault && inlet->partial.size + size > max_size) fault = JG_FAULT_TOO_LARGE;
    if (!fault && jg_quota_take(engine->quota, size)) {
        if (read_into(&inlet->partial, link, size)) return;
        jg_quota_give(engine->quota, size);
    }
    jg_inlet_deinit(engine, inlet);
    inlet->discarding = fault ? fault : JG_FAULT_LIMIT;
    char ignored[4096];
    while (pn_link_recv(link, ignored, sizeof ignored) > 0) continue;
}

enum jg_arrival jg_engine_read(struct jg_engine *engine, pn_delivery_t *delivery, struct jg_inlet *inlet,
                               size_t max_size, struct jg_cause *cause) {
    if (!pn_delivery_readable(delivery)) return JG_ARRIVAL_NONE;
    if (pn_delivery_aborted(delivery)) {
        jg_inlet_deinit(engine, inlet);
        pn_delivery_settle(delivery);
        return JG_ARRIVAL_NONE;
    }
    pn_link_t *link = pn_delivery_link(delivery);
    size_t size = pn_delivery_pending(delivery);
    bool complete = !pn_delivery_partial(delivery);
    jg_buffer_clear(&engine->received);
    if (complete && !inlet->partial.size && !inlet->discarding && size <= max_size &&
        read_into(&engine->received, link, size)) {
        pn_link_advance(link);
        return JG_ARRIVAL_COMPLETE;
    }

    read_part(engine, link, inlet, size, max_size);
    if (!complete) return JG_ARRIVAL_NONE;
    pn_link_advance(link);
    enum jg_fault fault = inlet->discarding;
    inlet->discarding = JG_FAULT_NONE;
    if (fault == JG_FAULT_TOO_LARGE)
        jg_cause_set(cause, fault, "the message is larger than the limit of %zu bytes", max_size);
    else if (fault)
        *cause = jg_past_quota;
    if (fault) return JG_ARRIVAL_REFUSED;
    jg_quota_give(engine->quota, inlet->partial.size);
    jg_buffer_deinit(&engine->received);
    engine->received = jg_buffer_move(&inlet->partial);
    return JG_ARRIVAL_COMPLETE;
}

void jg_engine_free_link(struct jg_engine *engine, pn_link_t *link) {
    if (engine->slicing == link) {
        pn_delivery_abort(pn_link_current(link));
        engine->slicing = NULL;
        jg_buffer_deinit(&engine->rest);
    }
    pn_link_set_context(link, NULL);
    write_frames(engine);
    /* Freeing settles what is left, and RabbitMQ ends a session that settles with no outcome. After the detach an
     * outcome changes nothing. */
    if (pn_link_is_receiver(link))
        for (pn_delivery_t *left = pn_unsettled_head(link); left; left = pn_unsettled_next(left))
            pn_delivery_update(left, PN_RELEASED);
    pn_link_free(link);
}
