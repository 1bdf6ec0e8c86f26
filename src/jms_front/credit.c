/* Link credit: the prefetch window, pulls, and looking through a queue that the broker cannot filter.
 * A message that a selector does not match is held while the queue is drained further. At the end of the queue, or
 * when the window is full, all are given back in order, and the source rests so that other consumers get their turn. */
#include "consumer.h"

enum {
    MOST_CREDIT = 256,  /* so that the deliveries under way, at some kilobytes each in Proton, stay in the cache */
    MOST_BURIALS = 100, /* a queue of untranslatable messages is read no faster than they are dead-lettered */
    SHORTEST_REST_MS = 2,
    LONGEST_REST_MS = 200,
    REST_PER_SCAN = 4,     /* a long queue is held for at most a fifth of the time */
    LONGEST_SCAN_MS = 400, /* that counts for that: one that took longer has met a stalled broker */
    /* Where drains are racy: */
    REPEAT_DRAIN_MS = 250,
    MOST_DOUBTS = 2,
    REST_PER_DOUBT_MS = 10,
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* With no more than a page of credit, each page is followed by new credit, also while nothing is acknowledged. */
static size_t most_credit(const struct source *source) {
    return source->traits.page ? source->traits.page : MOST_CREDIT;
}

static void give_back(struct source *source) {
    uint64_t now = source->consumer->front->connection->now;
    source->rest_ms =
        source->progressed || !source->rest_ms ? SHORTEST_REST_MS : smaller(2 * source->rest_ms, LONGEST_REST_MS);
    uint64_t rest =
        source->rest_ms + (source->progressed ? 1 : REST_PER_SCAN) * smaller(now - source->scan_began, LONGEST_SCAN_MS);
    /* Consumers that rested alike would go on meeting each other's held messages. */
    source->rest_until = now + rest / 2 + arc4random_uniform((uint32_t)rest);
    source->progressed = source->overshot = false;
    if (source->traits.sticky) {
        source_detach(source);
        return;
    }
    JG_EACH (delivery, &source->skipped, struct delivery, node) delivery_return(delivery, false);
    source->skipped_count = 0;
}

static void drain(struct source *source, pn_link_t *link, size_t wanted, size_t credit) {
    source->draining = true;
    source->exhausted = false;
    source->drained_at = source->consumer->front->connection->now;
    pn_link_drain(link, wanted > credit ? (int)(wanted - credit) : 0);
}

static uint64_t await_drain(struct source *source, pn_link_t *link) {
    uint64_t now = source->consumer->front->connection->now;
    if (!source->traits.racy_drains) return JG_NEVER;
    if (now >= source->drained_at + REPEAT_DRAIN_MS) {
        source->drained_at = now;
        pn_link_drain(link, 0);
    }
    return source->drained_at + REPEAT_DRAIN_MS;
}

/* Artemis finishes a drain on another thread, and what that does for an earlier drain can use up the credit of the
 * next. Plain credit is safe from that, so the queue counts as empty only after a few rests with credit have brought
 * nothing. */
static bool doubts_end(struct source *source, pn_link_t *link) {
    if (!source->traits.racy_drains || source->doubts == MOST_DOUBTS || !consumer_hurried(source->consumer) ||
        source->skipped_count)
        return false;
    source->rest_until = source->consumer->front->connection->now + ++source->doubts * REST_PER_DOUBT_MS;
    pn_link_set_drain(link, false);
    pn_link_flow(link, 1);
    return true;
}

/* Holding all messages back would stall a pull, a browse, a client that acknowledges only when half its prefetch is
 * used (as subscribers may), or an application in the middle of a large batch. */
static size_t outstanding(const struct source *source) {
    const struct consumer *consumer = source->consumer;
    bool would_stall = consumer->prefetch <= JG_RATION || consumer->browser || source->private_queue ||
                       consumer->acknowledges_lazily || consumer->unacknowledged > consumer->in_window;
    return would_stall ? 0 : consumer->in_window + consumer->waiting;
}

static size_t credit_wanted(struct source *source) {
    struct consumer *consumer = source->consumer;
    size_t room = source->tap->burials < MOST_BURIALS ? consumer_room(consumer) : 0;
    size_t wanted = smaller(room > consumer->waiting ? room - consumer->waiting : 0, most_credit(source));
    size_t ration = jg_relay_ration(&consumer->front->relay, wanted, outstanding(source));
    source->rationed = ration < wanted;
    return ration;
}

/* A client acknowledges at the latest when 65% of its prefetch is used, so three quarters must always be granted. */
static void top_up(struct source *source, pn_link_t *link, size_t wanted, size_t credit) {
    size_t window = source->rationed ? JG_RATION : smaller(source->consumer->prefetch, most_credit(source));
    if (wanted <= credit || wanted - credit < window / 4) return;
    source->exhausted = false;
    pn_link_flow(link, (int)(wanted - credit));
}

static void ask(struct source *source, pn_link_t *link, bool at_end) {
    struct consumer *consumer = source->consumer;
    size_t wanted = credit_wanted(source);
    size_t credit = pn_link_credit(link) > 0 ? (size_t)pn_link_credit(link) : 0;
    if (source->overshot) wanted = 0;
    bool scanning = source->skipped_count && !consumer->browser;
    if (scanning && !credit && (at_end || !wanted)) {
        give_back(source);
    } else if (scanning || (consumer->browser && wanted && !source->exhausted)) {
        /* Asking for as many again as were skipped makes the number of round trips logarithmic. */
        drain(source, link,
              wanted ? smaller(wanted + (scanning || consumer->selector ? source->skipped_count : 0), MOST_CREDIT) : 0,
              credit);
    } else if (consumer_hurried(consumer)) {
        if (wanted && !source->exhausted) drain(source, link, wanted, credit);
    } else if (!wanted && credit && !consumer->prefetch) {
        drain(source, link, 0, credit); /* credit left from a pull would keep a message from other consumers */
    } else {
        top_up(source, link, wanted, credit);
    }
}

uint64_t source_advance(struct source *source) {
    struct consumer *consumer = source->consumer;
    uint64_t now = consumer->front->connection->now;
    struct jg_cause cause;
    if (now < source->rest_until) return source->rest_until;
    if (!source->tap && consumer_room(consumer) && !source_attach(source, &cause)) consumer_fail(consumer, &cause);
    if (!source->tap || !source->tap->ready) return JG_NEVER;

    pn_link_t *link = jg_link_pn(source->tap->link);
    bool at_end = false;
    if (source->draining) {
        if (pn_link_credit(link) > 0) return await_drain(source, link);
        source->draining = false;
        at_end = pn_link_drained(link) > 0;
        if (at_end && doubts_end(source, link)) return source->rest_until;
        source->exhausted = at_end && !source->overshot;
    }
    ask(source, link, at_end);
    if (now < source->rest_until) return source->rest_until;
    return source->draining ? await_drain(source, link) : JG_NEVER;
}
