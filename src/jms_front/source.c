/* One destination of a consumer, and its link. */
#include "consumer.h"

enum { MOST_SOURCES = 256 };

void tap_release(struct tap *tap) {
    if (tap->source || tap->deliveries) return;
    jg_link_close(tap->link);
    free(tap);
}

static void tap_ready(void *owner) {
    struct tap *tap = owner;
    struct source *source = tap->source;
    tap->ready = true;
    source->traits = *jg_link_traits(tap->link);
    if (!source->opened) consumer_source_ready(source->consumer);
    source->opened = true;
    consumer_stir(source->consumer);
}

static void tap_ended(void *owner, const struct jg_cause *cause) {
    struct tap *tap = owner;
    tap->link = NULL;
    tap->ready = false;
    if (tap->source) consumer_fail(tap->source->consumer, cause);
}

static void tap_arrived(void *owner, pn_delivery_t *delivery, struct jg_buffer *bytes, const struct jg_cause *cause) {
    struct source *source = ((struct tap *)owner)->source;
    if (!source || source->consumer->failure) return;
    source->doubts = 0;
    if (bytes)
        source_take(source, delivery, bytes);
    else
        consumer_fail(source->consumer, cause);
    consumer_stir(source->consumer);
}

static void tap_drained(void *owner) {
    struct source *source = ((struct tap *)owner)->source;
    if (source) consumer_stir(source->consumer);
}

bool source_attach(struct source *source, struct jg_cause *cause) {
    static const struct jg_link_ops ops = {
        .ready = tap_ready, .ended = tap_ended, .arrived = tap_arrived, .drained = tap_drained};
    struct consumer *consumer = source->consumer;
    struct front *front = consumer->front;
    struct jg_plan *plan = jg_plan_new(front->connection->station->rules, source->destination);
    struct jg_want want = {
        .purpose = consumer->browser ? JG_FOR_BROWSING : JG_FOR_RECEIVING,
        .destination = source->target,
        .plan = plan,
        .subscription = consumer->subscription,
        .selector = consumer->selector,
        .selector_text = consumer->selector_text,
        .no_local = consumer->no_local,
        .exclusive = consumer->exclusive,
        .retroactive = consumer->retroactive,
        .priority = consumer->priority,
    };
    struct tap *tap = plan ? calloc(1, sizeof *tap) : NULL;
    if (tap ? resolve_temporary(front, &want.destination, cause) : jg_no_memory(cause))
        tap->link = jg_broker_open(front->broker, &want, &ops, tap, cause);
    jg_plan_free(plan);
    if (!tap || !tap->link) {
        free(tap);
        return false;
    }
    tap->source = source;
    source->tap = tap;
    return true;
}

static void drop_all(struct jg_list *deliveries) {
    JG_EACH (delivery, deliveries, struct delivery, node) delivery_free(delivery);
}

void source_detach(struct source *source) {
    drop_all(&source->skipped);
    source->skipped_count = 0;
    source->draining = false;
    if (!source->tap) return;
    source->tap->source = NULL;
    tap_release(source->tap);
    source->tap = NULL;
}

void source_free(struct source *source) {
    drop_all(&source->waiting);
    source_detach(source);
    jg_link_close(source->counter);
    jg_feed_deinit(&source->feed);
    jg_list_remove(&source->node);
    jg_span_free(source->destination.name);
    jg_span_free(source->target.name);
    free(source);
}

/* on_delivery drops only what this queue or subscription has acknowledged. */
static bool feed_init(struct source *source) {
    struct consumer *consumer = source->consumer;
    const struct identity *identity = &consumer->front->identity;
    struct jg_span queue[] = {source->target.name};
    struct jg_span durable[] = {identity->client_id, consumer->subscription};
    struct jg_span subscriber[] = {identity->connection_id, JG_KEY(consumer->key), JG_ABSENT};
    const struct jg_span *owner = !source->private_queue ? queue : source->fleeting ? subscriber : durable;
    size_t parts = !source->private_queue ? JG_COUNT(queue)
                   : source->fleeting     ? JG_COUNT(subscriber)
                                          : JG_COUNT(durable);
    struct jg_destination fixed = {source->pattern ? JG_NOWHERE : source->destination.kind, source->destination.name};
    return jg_feed_init(&source->feed, &consumer->front->relay, fixed, owner, consumer->browser ? 0 : parts);
}

/* A source has one address, also where it stands for many destinations. */
static bool check_rewriting(struct front *front, struct jg_destination destination, struct jg_cause *cause) {
    const struct jg_rules *rules = front->connection->station->rules;
    bool composite = memchr(destination.name.at, ',', destination.name.size);
    for (struct jg_destination part, target; jg_next_leg(&destination, &part);) {
        if (jg_is_pattern(part.name) && !jg_rules_check_wildcard(rules, part, cause)) return false;
        if (!composite) continue;
        if (!jg_rules_rewrite(rules, JG_TO_AMQP, part, &front->arena, &target)) return jg_no_memory(cause);
        if (target.kind != part.kind || !jg_span_equal(target.name, part.name))
            return jg_fail(cause, JG_FAULT_UNSUPPORTED,
                           "a rule gives %.*s another address, so it needs a durable subscription of its own",
                           JG_SHOW(part.name));
    }
    return true;
}

bool source_add(struct consumer *consumer, struct jg_destination destination, struct jg_cause *cause) {
    struct front *front = consumer->front;
    if (consumer->opening == MOST_SOURCES)
        return jg_fail(cause, JG_FAULT_LIMIT, "a composite destination has at most %d parts", MOST_SOURCES);
    if (jg_kind_is_temporary(destination.kind) && !owns_temporary(front, destination))
        return jg_fail(cause, JG_FAULT_DESTINATION, "%.*s is deleted, or belongs to another connection",
                       JG_SHOW(destination.name));
    if (consumer->browser && jg_kind_is_topic(destination.kind))
        return jg_fail(cause, JG_FAULT_DESTINATION, "only a queue can be browsed");
    if (!check_rewriting(front, destination, cause)) return false;
    struct jg_destination target;
    struct source *source =
        jg_rules_rewrite(front->connection->station->rules, JG_TO_AMQP, destination, &front->arena, &target)
            ? malloc(sizeof *source)
            : NULL;
    if (!source) return jg_no_memory(cause);
    *source = (struct source){
        .consumer = consumer,
        .destination = {destination.kind, jg_span_copy(destination.name)},
        .target = {target.kind, jg_span_copy(target.name)},
        .pattern = jg_is_pattern(destination.name) || memchr(destination.name.at, ',', destination.name.size),
        .private_queue = jg_kind_is_topic(target.kind),
        .fleeting = jg_kind_is_topic(target.kind) && !consumer->subscription.size,
    };
    jg_list_init(&source->waiting);
    jg_list_init(&source->skipped);
    jg_list_append(&consumer->sources, &source->node);
    consumer->opening++;
    return source->destination.name.at && source->target.name.at && feed_init(source) ? source_attach(source, cause)
                                                                                      : jg_no_memory(cause);
}

static void count_failed(void *owner, const struct jg_cause *cause) {
    struct source *source = owner;
    source->counter = NULL;
    consumer_fail(source->consumer, cause);
}

static void counted(void *owner) {
    struct source *source = owner;
    struct jg_cause cause;
    source->groups_checked = jg_link_traits(source->counter)->consumers <= 1;
    jg_link_close(source->counter);
    source->counter = NULL;
    consumer_stir(source->consumer);
    if (source->groups_checked) return;
    jg_cause_set(
        &cause, JG_FAULT_UNSUPPORTED,
        "the queue has several consumers and would split message groups among them. Create it with the rule "
        "\"queue\": {\"single_active_consumer\": true}, or waive that with \"queue\": {\"ignore_groups\": true}");
    consumer_fail(source->consumer, &cause);
}

/* On a queue without affinity, the consumer that was alone when it met a group keeps all groups, and any other fails
 * at its first grouped message. */
bool source_keeps_groups(struct source *source) {
    static const struct jg_link_ops ops = {.ready = counted, .ended = count_failed};
    struct consumer *consumer = source->consumer;
    struct jg_cause cause;
    if (source->groups_checked || consumer->browser || !source->traits.groups_unguarded) return true;
    if (source->counter) return false;
    source->counter = jg_broker_open(consumer->front->broker,
                                     &(struct jg_want){.purpose = JG_FOR_COUNTING, .destination = source->target}, &ops,
                                     source, &cause);
    if (!source->counter) consumer_fail(consumer, &cause);
    return false;
}
