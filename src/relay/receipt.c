/* on_delivery: asking the window whether a delivery was acknowledged before, and telling it when one is. */
#include "internal.h"

static void answered(struct jg_request *request) {
    struct jg_relay *relay = JG_CONTAINER(request, struct jg_receipt, request)->relay;
    relay->receipts_asked--;
    relay->connection->host->wake(relay->connection);
}

static void ask(struct jg_receipt *receipt) {
    if (receipt->request.in_flight || receipt->claim.verdict) return;
    receipt->request = (struct jg_request){&receipt->claim, 1, answered, NULL};
    if (!jg_dedup_reserve(station_of(receipt->relay)->dedup, &receipt->request)) receipt->relay->receipts_asked++;
}

static void cancel(struct jg_receipt *receipt) {
    if (!receipt->request.in_flight) return;
    jg_dedup_cancel(station_of(receipt->relay)->dedup, &receipt->request);
    receipt->relay->receipts_asked--;
}

void receipt_set(struct jg_receipt *receipt, struct jg_relay *relay, struct jg_key key, uint64_t window_ms) {
    if (!receipt->claim.window_ms || !jg_span_equal(JG_KEY(receipt->claim.key), JG_KEY(key))) {
        cancel(receipt);
        *receipt = (struct jg_receipt){.claim = {.key = key, .kind = JG_CLAIM_PEEK}, .relay = relay};
    }
    receipt->claim.window_ms = window_ms;
}

void jg_receipt_void(struct jg_receipt *receipt) {
    cancel(receipt);
    receipt->claim.window_ms = 0;
}

void jg_receipt_ask_ahead(struct jg_receipt *receipt) {
    if (receipt->claim.window_ms && jg_relay_asks_ahead(receipt->relay)) ask(receipt);
}

enum jg_admission jg_feed_admit(struct jg_feed *feed, struct jg_receipt *receipt) {
    if (!receipt->claim.window_ms) return JG_ADMIT;
    ask(receipt);
    if (receipt->request.in_flight) return JG_WAIT;
    struct jg_metrics *metrics = station_of(feed->relay)->metrics;
    enum jg_verdict verdict = receipt->claim.verdict;
    receipt->claim.verdict = JG_VERDICT_NONE; /* one that is offered again is asked about again */
    if (verdict == JG_VERDICT_UNKNOWN) jg_count(&metrics->unchecked[JG_UNCHECKED_STORE], 1);
    if (verdict != JG_VERDICT_DUPLICATE) return JG_ADMIT;
    jg_count_duplicate(metrics, JG_DUPLICATE_DELIVERY, feed->relay->connection->name, feed->planned.name);
    return JG_DROP;
}

void jg_receipt_acknowledge(struct jg_receipt *receipt) {
    if (!receipt->claim.window_ms) return;
    cancel(receipt);
    jg_dedup_confirm(station_of(receipt->relay)->dedup, &receipt->claim);
}
