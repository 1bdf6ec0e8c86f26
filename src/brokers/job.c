/* A link's life: checked, queued for set-up, ready, and queued again for tear-down. */
#include <stdlib.h>

#include "internal.h"

enum { FACTS_VALID_MS = 10000 };

static bool check_destination(const struct jg_broker *broker, const struct jg_want *want, struct jg_cause *cause) {
    struct jg_destination destination = want->destination;
    if (!destination.name.size || destination.name.size > JG_MAX_NAME ||
        memchr(destination.name.at, 0, destination.name.size) ||
        memchr(destination.name.at, '?', destination.name.size))
        return jg_fail(cause, JG_FAULT_DESTINATION,
                       "a destination's name has 1 to %d bytes, and no NUL or question mark", JG_MAX_NAME);
    if (is_verbatim(destination)) return true;
    if (broker->profile->check_name && !broker->profile->check_name(destination, cause)) return false;
    if (want->purpose != JG_FOR_RECEIVING && want->purpose != JG_FOR_BROWSING) return true;

    bool topic = destination.kind == JG_TOPIC, fed = virtual_topic_of(destination).at;
    return (!fed || feature_check(broker, JG_FEATURE_VIRTUAL_TOPICS, cause)) &&
           (fed || !jg_is_pattern(destination.name) ||
            feature_check(broker, topic ? JG_FEATURE_TOPIC_WILDCARDS : JG_FEATURE_QUEUE_WILDCARDS, cause)) &&
           (!topic || !jg_span_starts(destination.name, JG_LITERAL("ActiveMQ.Advisory.")) ||
            feature_check(broker, JG_FEATURE_ADVISORIES, cause)) &&
           (!memchr(destination.name.at, ',', destination.name.size) || broker->profile->address_options ||
            jg_fail(cause, JG_FAULT_UNSUPPORTED,
                    "a durable subscription to a composite topic is not available on this broker: use one subscription "
                    "for each topic"));
}

static bool check_want(const struct jg_broker *broker, const struct jg_want *want, struct jg_cause *cause) {
    if (broker->state != OPENED) return jg_fail(cause, JG_FAULT_UNAVAILABLE, "the connection to the broker has ended");
    if (want->subscription.size > JG_MAX_NAME ||
        (want->subscription.size && memchr(want->subscription.at, 0, want->subscription.size)))
        return jg_fail(cause, JG_FAULT_DESTINATION, "a subscription's name has at most %d bytes, and no NUL",
                       JG_MAX_NAME);
    bool topic = jg_kind_is_topic(want->destination.kind);
    return (!want->destination.kind || check_destination(broker, want, cause)) &&
           (want->purpose != JG_FOR_BROWSING || feature_check(broker, JG_FEATURE_BROWSING, cause)) &&
           (!want->exclusive || topic || feature_check(broker, JG_FEATURE_EXCLUSIVE, cause)) &&
           (!want->retroactive || !topic || feature_check(broker, JG_FEATURE_RETROACTIVE, cause));
}

static bool link_init(struct jg_link *link, const struct jg_want *want) {
    link->want = *want;
    link->want.plan = NULL;
    link->want.selector = NULL;
    link->want.selector_text = JG_ABSENT;
    link->want.destination.name = jg_span_copy(want->destination.name);
    link->want.subscription = jg_span_copy(want->subscription);
    if (want->plan) {
        link->queue = *jg_plan_queue(want->plan);
        link->queue.dead_letter = JG_ABSENT;
        /* The plan may have merged them, and it may not outlive the set-up. */
        link->queue.arguments = link->arguments = json_deep_copy(link->queue.arguments);
        if (jg_plan_queue(want->plan)->arguments && !link->arguments) return false;
    }
    link->traits = (struct jg_link_traits){.copies = true,
                                           .counts_failures = true,
                                           .sticky = link->broker->profile->sticky_release,
                                           .racy_drains = link->broker->profile->racy_drains,
                                           .lasting_transactions = link->broker->profile->lasting_transactions};
    return link->want.destination.name.at && link->want.subscription.at && link_choose_filter(link, want);
}

struct jg_link *jg_broker_open(struct jg_broker *broker, const struct jg_want *want, const struct jg_link_ops *ops,
                               void *owner, struct jg_cause *cause) {
    if (!check_want(broker, want, cause)) return NULL;
    struct jg_link *link = malloc(sizeof *link);
    if (link) *link = (struct jg_link){.broker = broker, .ops = ops, .owner = owner};
    if (!link || !link_init(link, want)) {
        if (link) link_free(link);
        (void)jg_no_memory(cause);
        return NULL;
    }
    jg_list_append(&broker->links, &link->member);
    jg_list_append(&broker->jobs, &link->job);
    return link;
}

void link_free(struct jg_link *link) {
    link_release_pn(link);
    jg_list_remove(&link->member);
    jg_list_remove(&link->job);
    json_decref(link->arguments);
    jg_span_free(link->want.destination.name);
    jg_span_free(link->want.subscription);
    jg_span_free(link->filter);
    jg_span_free(link->address);
    free(link);
}

void link_end(struct jg_link *link, const struct jg_cause *cause) {
    link->broker->called_back = true;
    if (link->ops) link->ops->ended(link->owner, cause);
    link_free(link);
}

void jg_link_close(struct jg_link *link) {
    if (!link) return;
    link->ops = NULL;
    if (link->state == LINK_READY) {
        link->state = LINK_CLOSING;
        jg_list_append(&link->broker->jobs, &link->job);
    } else if (link->broker->active != link) {
        link_free(link);
    }
}

void jobs_start(struct jg_broker *broker) {
    while (!broker->active && (broker->active = JG_POP(&broker->jobs, struct jg_link, job))) {
        broker->cause.fault = JG_FAULT_NONE;
        broker->retried = false;
        broker->address.failed = broker->name.failed = false;
        (broker->active->state == LINK_OPENING ? broker->profile->open : broker->profile->close)(broker->active);
    }
}

void job_await(struct jg_link *link, job_step *next) {
    struct jg_broker *broker = link->broker;
    broker->next = next;
    broker->cause.fault = JG_FAULT_NONE;
    broker->answer_by = broker->connection->now + broker_limits(broker)->broker_ms;
}

void job_resume(struct jg_broker *broker) {
    broker->answer_by = JG_NEVER;
    broker->next(broker->active);
}

void job_done(struct jg_link *link) {
    struct jg_broker *broker = link->broker;
    broker->active = NULL;
    broker->answer_by = JG_NEVER;
    broker->called_back = true;
    if (link->state == LINK_CLOSING) {
        link_free(link);
    } else if (broker->cause.fault && !link->pn) {
        struct jg_cause cause = broker->cause;
        link_end(link, &cause);
    } else if (broker->cause.fault || !link->ops) {
        /* What was set up is taken down before anything that was asked later. */
        struct jg_cause cause = broker->cause;
        if (link->ops) link->ops->ended(link->owner, &cause);
        link->ops = NULL;
        link->state = LINK_CLOSING;
        jg_list_append(broker->jobs.next, &link->job);
    } else {
        link->state = LINK_READY;
        link->ops->ready(link->owner);
    }
}

bool job_failed(struct jg_link *link) {
    if (!link->broker->cause.fault) return false;
    job_done(link);
    return true;
}

static struct queue_facts *find_facts(struct jg_broker *broker, struct jg_span queue) {
    struct jg_key name = jg_key_of(&queue, 1);
    for (size_t i = 0; i < JG_COUNT(broker->known); i++) {
        struct queue_facts *facts = &broker->known[i];
        if (facts->valid_until > broker->connection->now && memcmp(&facts->name, &name, sizeof name) == 0) return facts;
    }
    return NULL;
}

const struct queue_facts *facts_recall(struct jg_broker *broker, struct jg_span queue) {
    return find_facts(broker, queue);
}

void facts_remember(struct jg_broker *broker, struct jg_span queue) {
    facts_forget(broker, queue);
    broker->facts.name = jg_key_of(&queue, 1);
    broker->facts.valid_until = broker->connection->now + FACTS_VALID_MS;
    broker->known[broker->known_next++ % JG_COUNT(broker->known)] = broker->facts;
}

void facts_forget(struct jg_broker *broker, struct jg_span queue) {
    struct queue_facts *facts = find_facts(broker, queue);
    if (facts) facts->valid_until = 0;
}
