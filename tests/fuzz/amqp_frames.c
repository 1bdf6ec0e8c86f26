/* A client's frames. What passes their check must be safe with Proton, and the verdict must not depend on splitting. */
#include "../../src/amqp/order.h"
#include "jmsgate/amqp_engine.h"
#include "target.h"

static void answer_attach(pn_link_t *link) {
    pn_terminus_copy(pn_link_source(link), pn_link_remote_source(link));
    pn_terminus_copy(pn_link_target(link), pn_link_remote_target(link));
    pn_link_open(link);
    if (pn_link_is_receiver(link)) pn_link_flow(link, 10);
}

static void take_delivery(pn_delivery_t *delivery) {
    char ignored[4096];
    while (pn_delivery_readable(delivery) && pn_link_recv(pn_delivery_link(delivery), ignored, sizeof ignored) > 0)
        continue;
    if (pn_delivery_partial(delivery)) return;
    pn_delivery_update(delivery, PN_ACCEPTED);
    pn_delivery_settle(delivery);
}

static void serve(struct jg_engine *engine, pn_event_t *event) {
    pn_link_t *link = pn_event_link(event);
    switch (pn_event_type(event)) {
    case PN_CONNECTION_REMOTE_OPEN: pn_connection_open(pn_event_connection(event)); break;
    case PN_SESSION_REMOTE_OPEN: pn_session_open(pn_event_session(event)); break;
    case PN_SESSION_REMOTE_CLOSE:
        pn_session_close(pn_event_session(event));
        pn_session_free(pn_event_session(event));
        break;
    case PN_LINK_REMOTE_OPEN: answer_attach(link); break;
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
        pn_link_close(link);
        jg_engine_free_link(engine, link);
        break;
    case PN_LINK_FLOW:
        if (pn_link_is_sender(link) && pn_link_unsettled(link) < 3 && jg_engine_can_send(engine, link) &&
            pn_link_state(link) == (PN_LOCAL_ACTIVE | PN_REMOTE_ACTIVE) &&
            (pn_session_state(pn_link_session(link)) & PN_LOCAL_ACTIVE))
            (void)jg_engine_send(engine, link, &(struct jg_buffer){.at = (uint8_t[]){0x40}, .size = 1}, JG_ABSENT,
                                 false);
        break;
    case PN_DELIVERY: take_delivery(pn_event_delivery(event)); break;
    default: break;
    }
}

static struct jg_span next_piece(struct jg_span *rest, size_t most) {
    struct jg_span piece = jg_span_of(rest->at, rest->size < most ? rest->size : most);
    *rest = jg_span_after(*rest, piece.size);
    return piece;
}

/* Gives the number of bytes that passed, if there was a refusal. */
static size_t refused_at(struct jg_span stream, size_t most) {
    struct jg_order *order = jg_order_new(true);
    struct jg_cause cause;
    size_t passed = 0;
    bool sound = true;
    while (sound && stream.size)
        for (struct jg_span piece = next_piece(&stream, most), part; sound && piece.size; passed += part.size)
            sound = jg_order_take(order, &piece, &part, &cause);
    jg_order_free(order);
    return sound ? SIZE_MAX : passed;
}

static void run(struct jg_span input) {
    if (!input.size) return;
    size_t most = 1U + input.at[0];
    struct jg_span stream = jg_span_after(input, 1);
    CHECK(refused_at(stream, most) == refused_at(stream, SIZE_MAX), "pieces of %zu bytes change the verdict", most);

    struct jg_buffer out = {0};
    struct jg_engine engine = {.handle = serve, .out = &out, .who = "fuzz", .serves = true};
    CHECK(jg_engine_init(&engine, 0), "no memory");
    while (stream.size) {
        jg_engine_receive(&engine, next_piece(&stream, most), 0);
        jg_engine_pump(&engine);
        jg_buffer_clear(&out);
    }
    jg_engine_deinit(&engine);
    jg_buffer_deinit(&out);
}

static void ignore(struct jg_engine *engine, pn_event_t *event) { (void)engine, (void)event; }

static void describe(pn_terminus_t *terminus) {
    pn_terminus_set_address(terminus, "q");
    pn_data_fill(pn_terminus_properties(terminus), "{sDL[]s[IS]}", "policy", (uint64_t)0x2b, "list", 1, "a");
    pn_data_fill(pn_terminus_filter(terminus), "{sDsS}", "selector", "apache.org:selector-filter:string", "a = 1");
    pn_data_fill(pn_terminus_capabilities(terminus), "@T[ss]", PN_SYMBOL, "queue", "shared");
    pn_data_fill(pn_terminus_outcomes(terminus), "@DT[LII]", PN_UINT, (uint64_t)1, 2, 3);
}

/* What a Proton client writes when it does not wait for answers, and the frames that it would wait with. */
static void seed(void) {
    struct jg_buffer out = {0};
    struct jg_engine engine = {.handle = ignore, .out = &out, .who = "seed"};
    jg_write_u8(&out, 200);
    CHECK(jg_engine_init(&engine, 0), "no memory");
    pn_connection_open(engine.driver.connection);
    pn_session_t *session = pn_session(engine.driver.connection);
    pn_session_open(session);
    pn_link_t *sender = pn_sender(session, "out"), *receiver = pn_receiver(session, "in");
    describe(pn_link_target(sender));
    describe(pn_link_source(receiver));
    pn_link_open(sender);
    pn_link_open(receiver);
    pn_link_flow(receiver, 5);
    jg_engine_pump(&engine);
    jg_write_span(&out, JG_LITERAL("\0\0\0\x16\2\0\0\0\0\x53\x14\xc0\x08\6\x43\x43\xa0\0\x43\x42\x41\x40"));
    jg_write_span(&out, JG_LITERAL("\0\0\0\x10\2\0\0\0\0\x53\x14\xc0\2\1\x43\x40"));
    jg_write_span(&out, JG_LITERAL("\0\0\0\x21\2\0\0\0\0\x53\x15\xc0\x14\5\x41\x43\x52\2\x41"
                                   "\0\x53\x27\xc0\x09\3\x41\x42\xc1\4\2\xa3\0\x40"));
    pn_link_close(sender);
    pn_session_close(session);
    jg_engine_pump(&engine);
    jg_engine_deinit(&engine);
    add_seed_buffer(&out);
}

const struct target amqp_frames_target = {"amqp_frames", run, seed};
