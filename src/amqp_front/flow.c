/* Link credit in OpenWire's terms. The broker dispatches while fewer messages than the prefetch are unacknowledged, so
 * the prefetch is kept at what is held plus what is wanted. A drain needs to hear "no more", which only a pull gives.
 */
#include "receiver.h"

/* What is on its way cannot be recalled, so the window follows the size of the messages. Reading ahead starts small.
 * Credit starts as large as the Java client's prefetch: the broker reorders what a consumer gives back unless that
 * consumer had taken all that the one before it gave back. */
enum {
    FIRST_READ_AHEAD = 8,
    FIRST_WINDOW = 1000,
    WINDOW_GROWTH = 8,
    MAX_WINDOW = 16384,
    WINDOW_BYTES = 8 * 1024 * 1024
};

/* A queue pages in only so many messages (200 by default) each time that something wakes it. */
enum { WAKE_AFTER = 32 };

enum {
    SETTLING_MS = 20, /* a client that has settled its oldest message this recently is expected to settle more */
    SPOOL_SHARES = 8, /* a connection's spool may be this many times its memory */
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

void af_flow_start(struct receiver *receiver) {
    if (!receiver->window) receiver->window = af_reads_copies(receiver) ? FIRST_READ_AHEAD : FIRST_WINDOW;
    receiver->info.prefetch = af_reads_copies(receiver) ? FIRST_READ_AHEAD : 0;
}

void af_flow_note_arrival(struct receiver *receiver, size_t size) {
    receiver->since_wake++;
    receiver->window = smaller(receiver->window + WINDOW_GROWTH, MAX_WINDOW);
    if (receiver->window * size > WINDOW_BYTES) receiver->window = WINDOW_BYTES / size + 1;
}

bool af_flow_is_full(const struct front *front) {
    const struct jg_limits *limits = af_limits(front);
    return front->held_count >= limits->unacknowledged || front->held_memory >= limits->connection_memory / 2 ||
           front->spool.size / SPOOL_SHARES >= limits->connection_memory;
}

/* Waiting for a client that keeps settling costs less than the spool. One that has stopped may be filling a batch. */
static bool awaits_settling(const struct receiver *receiver) {
    const struct front *front = receiver->link.front;
    uint64_t due = receiver->moved_at + SETTLING_MS;
    if (receiver->bulky_bytes < BULKY_BYTES / 2 || front->connection->now >= due || af_reads_copies(receiver) ||
        pn_link_get_drain(receiver->link.amqp))
        return false;
    jg_connection_due(front->connection, due);
    return true;
}

static void tell_full(struct front *front) {
    if (front->told_full) return;
    front->told_full = true;
    jg_log(JG_WARNING, front->connection->name,
           "the client has left %zu messages of %zu bytes unsettled, and gets no more until it settles some",
           front->held_count, front->held_bytes);
}

/* How many more messages the broker may dispatch. */
static size_t wanted(struct receiver *receiver) {
    struct front *front = receiver->link.front;
    receiver->starved = false;
    if (receiver->link.ending || front->stopping_since) return 0;
    bool full = af_flow_is_full(front);
    if (full) tell_full(front);
    if (receiver->overflowed) return 0;
    receiver->starved = full || awaits_settling(receiver);
    if (receiver->starved) return 0;
    int credit = pn_link_credit(receiver->link.amqp);
    size_t room = smaller(credit > 0 ? (size_t)credit : 0, receiver->window);
    /* Reading ahead takes copies from nobody, and brokers discard a topic's messages for a subscriber that lags. */
    if (af_reads_copies(receiver) && front->parked_bytes < WINDOW_BYTES) room = receiver->window;
    if (receiver->info.browser && !room) room = 1; /* for the dispatch that marks the end */
    room = room > receiver->parked_count ? room - receiver->parked_count : 0;
    room = smaller(room, af_limits(front)->unacknowledged - front->held_count);
    size_t ration = jg_relay_ration(&front->relay, room, receiver->held);
    receiver->starved = ration < room;
    return ration;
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
    if (!receiver->many_queues) receiver->since_wake = 0;
    af_tell(receiver->link.front,
            &(struct ow_command){.type = OW_CONSUMER_CONTROL,
                                 .consumer_control = {info->destination, info->consumer, info->prefetch, false}});
}

static void pulled(struct request *request, const struct jg_cause *cause) {
    struct link *link = &JG_CONTAINER(request, struct receiver, pull)->link;
    if (cause) af_link_fail(link, cause);
    af_link_wake(link);
}

static bool awaits_pull(const struct receiver *receiver) {
    /* A pushed message can pass for a pull's answer; waiting for the response too keeps pulls from piling up. */
    return receiver->pulling || af_pending(&receiver->pull);
}

static void pull(struct receiver *receiver) {
    if (receiver->info.prefetch) set_prefetch(receiver, 0);
    receiver->pulling = true;
    struct ow_command command = {.type = OW_MESSAGE_PULL,
                                 .message_pull = {receiver->info.consumer, receiver->info.destination, -1}};
    af_ask(receiver->link.front, &command, &receiver->pull, pulled);
}

static void drain(struct receiver *receiver, bool may_fetch) {
    struct link *link = &receiver->link;
    if (link->front->engine.slicing == link->amqp || awaits_pull(receiver)) return;
    if (receiver->parked_count && !link->front->stopping_since) return;
    if (receiver->overflowed && !receiver->held) return; /* there is more, once it has subscribed again */
    if (receiver->empty || !may_fetch) {
        pn_link_drained(link->amqp);
        receiver->empty &= receiver->info.browser;
        af_link_wake(link);
    } else if (!receiver->info.browser) {
        pull(receiver);
    }
}

/* A ConsumerControl wakes only the one queue that it names. An acknowledgement wakes all of a consumer's queues, and
 * with nothing to acknowledge a pull fetches from them. */
static void wake_queues(struct receiver *receiver) {
    size_t prefetch = (size_t)receiver->info.prefetch;
    const struct delivery *last =
        receiver->held ? JG_CONTAINER(receiver->deliveries.previous, struct delivery, member) : NULL;
    if (!receiver->many_queues) {
        set_prefetch(receiver, prefetch);
    } else if (last && !last->acknowledged) {
        af_outcome_touch(last);
        receiver->since_wake = 0;
    } else if (!awaits_pull(receiver)) {
        pull(receiver);
        set_prefetch(receiver, prefetch);
        receiver->since_wake = WAKE_AFTER - 1; /* the first message to arrive wakes the rest */
    }
}

void af_flow_update(struct receiver *receiver) {
    struct link *link = &receiver->link;
    bool draining = !link->ending && pn_link_get_drain(link->amqp) && pn_link_credit(link->amqp) > 0;
    size_t room = wanted(receiver), present = (size_t)receiver->info.prefetch;
    size_t prefetch = draining && !receiver->info.browser ? 0 : prefetch_for(receiver, room);
    /* First, or each acknowledgement would make room for a message that nobody asked for. */
    if (prefetch != present) set_prefetch(receiver, prefetch);
    if (prefetch > present && receiver->many_queues) receiver->since_wake = WAKE_AFTER;
    if (!jg_list_empty(&receiver->consumed)) receiver->since_wake = 0;
    af_outcomes_send(receiver);
    if (room && !draining && receiver->since_wake >= WAKE_AFTER && !af_reads_copies(receiver)) wake_queues(receiver);
    if (draining)
        drain(receiver, room > 0);
    else
        receiver->empty &= receiver->info.browser;
}
