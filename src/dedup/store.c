#include "store.h"

#include <stdio.h>

struct jg_store *jg_store_open_on(const struct jg_clock *clock, const struct jg_store_options *options, const char *who,
                                  struct jg_cause *cause) {
    struct jg_store base = {0};
    (void)snprintf(base.who, sizeof base.who, "%s", who);
    jg_timeline_start(&base.timeline, clock);
    return options->shared ? jg_valkey_open(&base, options, cause) : jg_memory_open(&base, options, cause);
}

struct jg_store *jg_store_open(const struct jg_store_options *options, const char *who, struct jg_cause *cause) {
    return jg_store_open_on(&jg_system_clock, options, who, cause);
}

void jg_store_close(struct jg_store *store) {
    if (store) store->ops->close(store);
}

struct jg_store_usage jg_store_usage(struct jg_store *store) {
    return store->ops->usage(store);
}

struct jg_dedup *jg_dedup_new(struct jg_store *store) {
    return store->ops->attach(store);
}

void jg_dedup_free(struct jg_dedup *dedup) {
    if (dedup) dedup->ops->detach(dedup);
}

void jg_dedup_expect(struct jg_dedup *dedup, const struct jg_claim *claim) {
    if (dedup->ops->expect) dedup->ops->expect(dedup, claim);
}

bool jg_dedup_reserve(struct jg_dedup *dedup, struct jg_request *request) {
    request->in_flight = NULL;
    return dedup->ops->reserve(dedup, request);
}

void jg_dedup_confirm(struct jg_dedup *dedup, struct jg_claim *claim) {
    dedup->ops->confirm(dedup, claim);
    claim->verdict = JG_VERDICT_NONE;
}

void jg_dedup_release(struct jg_dedup *dedup, struct jg_claim *claim) {
    if (claim->verdict == JG_VERDICT_FIRST && claim->kind != JG_CLAIM_PEEK) dedup->ops->release(dedup, claim);
    claim->verdict = JG_VERDICT_NONE;
}

void jg_dedup_flush(struct jg_dedup *dedup) { dedup->ops->flush(dedup); }

bool jg_dedup_tick(struct jg_dedup *dedup) { return dedup->ops->tick(dedup); }

struct jg_buffer *jg_dedup_output(struct jg_dedup *dedup) {
    return &dedup->output;
}
