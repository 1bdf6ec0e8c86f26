#include "valkey.h"

#include <stdlib.h>
#include <sys/random.h>

enum {
    RENEW_MS = JG_LEASE_MS / 4,
    MAX_KEPT = 262144, /* operations that one worker keeps while the server is away: 12 MiB */
    MAX_SPARE_LEASES = 4096,
};

/* A reservation that we hold. It is renewed until the broker has spoken, however long that takes. */
struct lease {
    struct jg_entry entry;
    struct jg_list link;
    struct jg_operation renewal;
    uint64_t renewed;
};

static struct jg_valkey_store *shared_of(struct jg_store *store) {
    return JG_CONTAINER(store, struct jg_valkey_store, store);
}

static struct jg_operation operation_for(const struct jg_claim *claim, uint8_t code, uint64_t token) {
    bool ranged = jg_claim_is_ranged(claim);
    return (struct jg_operation){.key = ranged ? claim->key : jg_claim_key(claim),
                                 .sequence = ranged ? claim->sequence : 0,
                                 .token = token,
                                 .code = code};
}

static bool make_room(struct jg_buffer *queue, size_t count) {
    size_t size = count * sizeof(struct jg_operation);
    queue->failed = false; /* a failed growth leaves the queue whole */
    return size <= queue->room || jg_buffer_grow(queue, size);
}

static bool enqueue(struct jg_valkey *valkey, struct jg_operation operation) {
    if (valkey->state != JG_VALKEY_READY && jg_valkey_queued(valkey) >= MAX_KEPT) return false;
    if (!make_room(&valkey->operations, 1)) return false;
    jg_write(&valkey->operations, &operation, sizeof operation);
    return true;
}

static struct jg_operation dequeue(struct jg_valkey *valkey) {
    struct jg_operation first = *jg_valkey_queue(valkey);
    jg_buffer_consume(&valkey->operations, sizeof first);
    valkey->retired++;
    if (valkey->sent) valkey->sent--;
    return first;
}

/* Without memory for it, the lease runs out if the broker is slow. */
static void hold_lease(struct jg_valkey *valkey, const struct jg_operation *reservation, uint64_t now) {
    struct lease *lease = JG_POP(&valkey->spare_leases, struct lease, link);
    if (!lease) lease = malloc(sizeof *lease);
    if (!lease) return;
    *lease = (struct lease){.renewal = *reservation, .renewed = now};
    lease->renewal.code = JG_OP_RENEW;
    jg_table_add_serial(&valkey->leases, &lease->entry, reservation->token);
    jg_list_append(&valkey->renewals, &lease->link);
}

static void end_lease(struct jg_valkey *valkey, uint64_t token) {
    struct lease *lease = JG_OWNER(jg_table_find_serial(&valkey->leases, token), struct lease, entry);
    if (!lease) return;
    jg_table_remove(&valkey->leases, &lease->entry);
    jg_list_remove(&lease->link);
    if (valkey->leases.count < MAX_SPARE_LEASES)
        jg_list_append(&valkey->spare_leases, &lease->link);
    else
        free(lease);
}

static void renew_leases(struct jg_valkey *valkey, uint64_t now) {
    for (struct lease *lease; (lease = JG_FIRST(&valkey->renewals, struct lease, link));) {
        if (now - lease->renewed < RENEW_MS || !enqueue(valkey, lease->renewal)) return;
        lease->renewed = now;
        jg_list_append(&valkey->renewals, &lease->link);
    }
}

static void set_unknown(struct jg_valkey *valkey, struct jg_request *request) {
    for (size_t i = 0; i < request->count; i++) request->claims[i].verdict = JG_VERDICT_UNKNOWN;
    jg_tally_add(&valkey->store->unchecked, request->count);
}

static bool reserve(struct jg_dedup *dedup, struct jg_request *request) {
    struct jg_valkey *valkey = jg_valkey_of(dedup);
    if (!request->count || valkey->state == JG_VALKEY_AWAY || !make_room(&valkey->operations, request->count)) {
        set_unknown(valkey, request);
        return true;
    }
    request->in_flight = valkey;
    request->claims[0].token = valkey->retired + jg_valkey_queued(valkey); /* its place, for cancelling */
    for (size_t i = 0; i < request->count; i++) {
        struct jg_claim *claim = &request->claims[i];
        struct jg_operation operation =
            operation_for(claim, claim->kind == JG_CLAIM_PEEK ? JG_OP_PEEK : JG_OP_RESERVE, valkey->next_token++);
        operation.request = i == 0 ? request : NULL;
        operation.ends_request = i + 1 == request->count;
        jg_write(&valkey->operations, &operation, sizeof operation);
        claim->verdict = JG_VERDICT_NONE;
    }
    return false;
}

void jg_dedup_cancel(struct jg_dedup *dedup, struct jg_request *request) {
    if (!request->in_flight) return;
    struct jg_valkey *valkey = jg_valkey_of(dedup);
    jg_valkey_queue(valkey)[request->claims[0].token - valkey->retired].request = NULL;
    request->in_flight = NULL;
}

static void confirm(struct jg_dedup *dedup, const struct jg_claim *claim) {
    struct jg_valkey *valkey = jg_valkey_of(dedup);
    if (claim->verdict == JG_VERDICT_FIRST) end_lease(valkey, claim->token);
    struct jg_operation operation = operation_for(claim, JG_OP_CONFIRM, 0);
    operation.expiry = jg_expiry(jg_valkey_now(valkey), claim->window_ms);
    if (!enqueue(valkey, operation)) jg_tally_add(&valkey->store->unrecorded, 1);
}

static void release(struct jg_dedup *dedup, const struct jg_claim *claim) {
    end_lease(jg_valkey_of(dedup), claim->token);
    (void)enqueue(jg_valkey_of(dedup), operation_for(claim, JG_OP_RELEASE, claim->token)); /* or it runs out */
}

/* Takes the request at the front of the queue out of it, with one letter of `verdicts` for each claim. */
static size_t answer(struct jg_valkey *valkey, const uint8_t *verdicts, uint64_t now) {
    struct jg_request *request = jg_valkey_queue(valkey)->request;
    size_t count = 0;
    for (bool ended = false; !ended; count++) {
        struct jg_operation operation = dequeue(valkey);
        ended = operation.ends_request;
        enum jg_verdict verdict = verdicts ? jg_verdict_from_letter((char)verdicts[count]) : JG_VERDICT_UNKNOWN;
        bool reserved = verdict == JG_VERDICT_FIRST && operation.code == JG_OP_RESERVE;
        if (request) {
            request->claims[count].verdict = verdict;
            request->claims[count].token = operation.token;
            if (reserved) hold_lease(valkey, &operation, now);
            if (verdict == JG_VERDICT_UNKNOWN) jg_tally_add(&valkey->store->unchecked, 1);
        } else if (reserved) {
            operation.code = JG_OP_RELEASE;
            (void)enqueue(valkey, operation);
        }
    }
    if (request) {
        request->in_flight = NULL;
        request->answered(request);
    }
    return count;
}

bool jg_valkey_retire(struct jg_valkey *valkey, size_t count, struct jg_span verdicts) {
    size_t questions = 0;
    for (size_t i = 0; i < count; i++) questions += jg_operation_is_question(&jg_valkey_queue(valkey)[i]);
    if (questions != verdicts.size) return false;
    uint64_t now = jg_valkey_now(valkey);
    for (uint64_t end = valkey->retired + count; valkey->retired < end;) {
        if (jg_operation_is_question(jg_valkey_queue(valkey)))
            verdicts = jg_span_after(verdicts, answer(valkey, verdicts.at, now));
        else
            (void)dequeue(valkey);
    }
    return true;
}

void jg_valkey_give_up(struct jg_valkey *valkey, const char *why) {
    if (!atomic_exchange(&valkey->store->away, true))
        jg_log(JG_ERROR, valkey->store->store.who, "the duplicate store is away: %s", why);
    valkey->sent = 0;
    if (valkey->state == JG_VALKEY_AWAY) return;
    valkey->state = JG_VALKEY_AWAY;
    /* What is kept goes round to the back, where it keeps its order. Doing an operation twice does no harm. */
    uint64_t now = jg_valkey_now(valkey);
    for (uint64_t end = valkey->retired + jg_valkey_queued(valkey); valkey->retired < end;) {
        if (jg_operation_is_question(jg_valkey_queue(valkey))) {
            (void)answer(valkey, NULL, now);
            continue;
        }
        struct jg_operation operation = dequeue(valkey);
        if (operation.code != JG_OP_RENEW && !enqueue(valkey, operation) && operation.code == JG_OP_CONFIRM)
            jg_tally_add(&valkey->store->unrecorded, 1);
    }
}

static void drop_expired_confirmations(struct jg_valkey *valkey, uint64_t now) {
    while (jg_valkey_queued(valkey)) {
        const struct jg_operation *first = jg_valkey_queue(valkey);
        if (first->code == JG_OP_CONFIRM && first->expiry > now) return;
        if (first->code != JG_OP_CONFIRM && jg_valkey_queued(valkey) < MAX_KEPT / 2) return;
        (void)dequeue(valkey);
    }
}

static void report(struct jg_valkey_store *store, uint64_t now) {
    jg_tally_report(&store->unchecked, now, store->store.who, "ids that the duplicate store could not check");
    jg_tally_report(&store->unrecorded, now, store->store.who,
                    "ids that never reached the duplicate store, and whose duplicates will pass");
}

static void flush(struct jg_dedup *dedup) { jg_valkey_stream_flush(jg_valkey_of(dedup)); }

static bool tick(struct jg_dedup *dedup) {
    struct jg_valkey *valkey = jg_valkey_of(dedup);
    uint64_t now = jg_valkey_now(valkey);
    if (valkey->state == JG_VALKEY_STARTING && now - valkey->started >= JG_VALKEY_ANSWER_MS)
        jg_valkey_give_up(valkey, "no connection yet");
    if (valkey->state == JG_VALKEY_READY) renew_leases(valkey, now);
    if (valkey->state == JG_VALKEY_AWAY) drop_expired_confirmations(valkey, now);
    report(valkey->store, now);
    return jg_valkey_stream_tick(valkey);
}

static struct jg_dedup *attach(struct jg_store *store) {
    struct jg_valkey *valkey = calloc(1, sizeof *valkey);
    if (!valkey) return NULL;
    valkey->dedup.ops = store->ops;
    valkey->store = shared_of(store);
    valkey->started = jg_valkey_now(valkey);
    if (getentropy(&valkey->next_token, sizeof valkey->next_token) != 0) abort();
    jg_list_init(&valkey->renewals);
    jg_list_init(&valkey->spare_leases);
    return &valkey->dedup;
}

static void free_leases(struct jg_list *leases) {
    for (struct lease *lease; (lease = JG_POP(leases, struct lease, link));) free(lease);
}

static void detach(struct jg_dedup *dedup) {
    struct jg_valkey *valkey = jg_valkey_of(dedup);
    for (size_t i = dedup->output.size ? 0 : valkey->sent; i < jg_valkey_queued(valkey); i++)
        jg_tally_add(&valkey->store->unrecorded, jg_valkey_queue(valkey)[i].code == JG_OP_CONFIRM);
    jg_valkey_stream_reset(valkey);
    free_leases(&valkey->renewals);
    free_leases(&valkey->spare_leases);
    jg_table_deinit(&valkey->leases);
    jg_buffer_deinit(&valkey->operations);
    free(valkey);
}

static struct jg_store_usage usage(struct jg_store *store) {
    (void)store;
    return (struct jg_store_usage){0};
}

static void close_store(struct jg_store *store) {
    struct jg_valkey_store *shared = shared_of(store);
    report(shared, UINT64_MAX);
    free(shared->user);
    free(shared->password);
    free(shared);
}

static bool copy_text(char **copy, const char *text) { return !text || !*text || (*copy = strdup(text)) != NULL; }

struct jg_store *jg_valkey_open(const struct jg_store *base, const struct jg_store_options *options,
                                struct jg_cause *cause) {
    static const struct jg_store_ops ops = {close_store, usage,   attach, detach, reserve,
                                            confirm,     release, flush,  tick,   NULL};
    struct jg_valkey_store *shared = calloc(1, sizeof *shared);
    if (shared) {
        shared->store = *base;
        shared->store.ops = &ops;
        shared->database = options->database;
        if (copy_text(&shared->user, options->user) && copy_text(&shared->password, options->password))
            return &shared->store;
        close_store(&shared->store);
    }
    (void)jg_no_memory(cause);
    return NULL;
}
