/* Link credit in OpenWire's terms. The broker dispatches while fewer messages than the prefetch are unacknowledged, so
 * the prefetch is kept at what is held plus what is wanted. A drain needs to hear "no more", which only a pull gives.
 */
#include "receiver.h"

/* What is on its way cannot be recalled, so the window starts small and then follows the size of the messages. */
enum { FIRST_WINDOW = 8, WINDOW_GROWTH = 8, MAX_WINDOW = 16384, WINDOW_BYTES = 8 * 1024 * 1024 };

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

void af_flow_start(struct receiver *receiver) {
    receiver->window = FIRST_WINDOW;
    receiver->info.prefetch = af_reads_copies(receiver) ? FIRST_WINDOW : 0;
}

void af_flow_note_arrival(struct receiver *receiver, size_t size) {
    receiver->window = smaller(receiver->window + WINDOW_GROWTH, MAX_WINDOW);
    if (receiver->window * size > WINDOW_BYTES) receiver->window = WINDOW_BYTES / size + 1;
}

/* How many more messages the broker may dispatch. */
static size_t wanted(struct receiver *receiver) {
    const struct front *front = receiver->link.front;
    const struct jg_limits *limits = af_limits(front);
    receiver->starved = false;
    if (receiver->link.ending || front->stopping_since) return 0;
    if (front->held_count >= limits->unacknowledged || front->held_bytes >= limits->connection_memory / 2) {
        receiver->starved = true;
        return 0;
    }
    int credit = pn_link_credit(receiver->link.amqp);
    size_t room = smaller(credit > 0 ? (size_t)credit : 0, receiver->window);
    /* Reading ahead takes copies from nobody, and brokers discard a topic's messages for a subscriber that lags. */
    if (af_reads_copies(receiver) && front->parked_bytes < WINDOW_BYTES) room = receiver->window;
    if (receiver->info.browser && !room) room = 1; /* for the dispatch that marks the end */
    room = room > receiver->parked_count ? room - receiver->parked_count : 0;
    return smaller(room, limits->unacknowledged - front->held_count);
}

/* A destination policy replaces a prefetch that equals the Java client's default for that kind of consumer. */
static bool is_client_default(const struct receiver *receiver, size_t prefetch) {
    if (receiver->info.browser) return prefetch == 500;
    if (af_reads_copies(receiver)) return prefetch == 32767;
    return prefetch == 1000 || (receiver->link.durable && prefetch == 100);
}

static size_t prefetch_for(const struct receiver *receiver, size_t room) {
    size_t present = (size_t)receiver->info.prefetch, prefetch = receiver->held + room;
    if (present <= prefetch && (!room || present >= prefetch - room / 2)) return present;
    if (!room) return 0;
    if (!is_client_default(receiver, prefetch)) return prefetch;
    return room > 1 ? prefetch - 1 : prefetch + 1;
}

static void set_prefetch(struct receiver *receiver, size_t prefetch) {
    struct ow_consumer_info *info = &receiver->info;
    info->prefetch = (int32_t)prefetch;
    af_tell(receiver->link.front,
            &(struct ow_command){.type = OW_CONSUMER_CONTROL,
                                 .consumer_control = {info->destination, info->consumer, info->prefetch, false}});
}

static void pulled(struct request *request, const struct jg_cause *cause) {
    struct link *link = &JG_CONTAINER(request, struct receiver, pull)->link;
    if (cause) af_link_fail(link, cause);
    af_link_wake(link);
}

static void drain(struct receiver *receiver, bool may_fetch) {
    struct link *link = &receiver->link;
    if (link->front->engine.slicing == link->amqp || (receiver->parked_count && !link->front->stopping_since)) return;
    /* A pushed message can pass for a pull's answer; waiting for the response too keeps pulls from piling up. */
    if (af_pending(&receiver->pull) || receiver->pulling) return;
    if (receiver->empty || !may_fetch) {
        pn_link_drained(link->amqp);
        receiver->empty &= receiver->info.browser;
        af_link_wake(link);
    } else if (!receiver->info.browser) {
        receiver->pulling = true;
        struct ow_command pull = {.type = OW_MESSAGE_PULL,
                                  .message_pull = {receiver->info.consumer, receiver->info.destination, -1}};
        af_ask(link->front, &pull, &receiver->pull, pulled);
    }
}

void af_flow_update(struct receiver *receiver) {
    struct link *link = &receiver->link;
    bool draining = !link->ending && pn_link_get_drain(link->amqp) && pn_link_credit(link->amqp) > 0;
    size_t room = wanted(receiver);
    size_t prefetch = draining && !receiver->info.browser ? 0 : prefetch_for(receiver, room);
    /* Lowered first, or each acknowledgement would make room for a message that nobody asked for. */
    if (prefetch < (size_t)receiver->info.prefetch) set_prefetch(receiver, prefetch);
    af_outcomes_send(receiver);
    if (prefetch > (size_t)receiver->info.prefetch) set_prefetch(receiver, prefetch);
    if (draining)
        drain(receiver, room > 0);
    else
        receiver->empty &= receiver->info.browser;
}
