/* Asking the window whether a send or a commit may go. */
#include "internal.h"

enum { LONGEST_RETRY_MS = 50 };

void gate_ask(struct jg_relay *relay, struct jg_request *request, enum jg_gate *gate) {
    *gate = request->count ? JG_GATE_ASKING : JG_GATE_CLEAR;
    if (request->count && jg_dedup_reserve(station_of(relay)->dedup, request)) request->answered(request);
}

enum jg_gate gate_judge(struct jg_relay *relay, const struct jg_request *request, bool any_duplicate_decides) {
    unsigned seen = 0;
    for (size_t i = 0; i < request->count; i++) seen |= 1U << request->claims[i].verdict;
    if (any_duplicate_decides && seen & 1U << JG_VERDICT_DUPLICATE) return JG_GATE_DUPLICATE;
    if (seen & 1U << JG_VERDICT_BUSY) return JG_GATE_BUSY;
    if (!(seen & 1U << JG_VERDICT_UNKNOWN)) return JG_GATE_CLEAR;
    if (station_of(relay)->route->refuse_unchecked) return JG_GATE_REFUSED;
    jg_count(&station_of(relay)->metrics->unchecked[JG_UNCHECKED_STORE], 1);
    return JG_GATE_CLEAR;
}

/* The first copy may be on another worker or gateway, so its result is polled; one of our own ends the wait at once. */
void gate_wait(struct jg_relay *relay, struct jg_race *race, enum jg_gate *gate) {
    uint64_t now = relay->connection->now;
    if (!race->since) *race = (struct jg_race){now, now + 1, relay->outcomes};
    uint64_t waited = now - race->since;
    if (now < race->retry_at && race->outcomes == relay->outcomes) {
        jg_connection_due(relay->connection, race->retry_at);
    } else if (waited >= limits_of(relay)->racing_ms) {
        jg_count(&station_of(relay)->metrics->unchecked[JG_UNCHECKED_RACE], 1);
        *gate = JG_GATE_CLEAR;
    } else {
        race->retry_at = now + 1 + (waited / 4 < LONGEST_RETRY_MS ? waited / 4 : LONGEST_RETRY_MS);
        race->outcomes = relay->outcomes;
        *gate = JG_GATE_NEW;
    }
}

void gate_release(struct jg_relay *relay, struct jg_request *request) {
    if (request->in_flight) jg_dedup_cancel(station_of(relay)->dedup, request);
    for (size_t i = 0; i < request->count; i++) jg_dedup_release(station_of(relay)->dedup, &request->claims[i]);
}

void gate_refusal(struct jg_cause *cause) {
    jg_cause_set(
        cause, JG_FAULT_UNAVAILABLE,
        "the duplicate window is full or its store is away, and this route refuses sends that it cannot check");
}
