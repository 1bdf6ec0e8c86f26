/* Consumers: opening, closing, the prefetch window and pulls. */
#include "consumer.h"

struct consumer *consumer_find(const struct front *front, const struct ow_id *id) {
    struct member_key key = member_key(id);
    return jg_span_equal(id->connection, front->identity.connection_id)
               ? JG_FIND(&front->consumers, JG_KEY(key), struct consumer, entry)
               : NULL;
}

bool check_subscription_idle(const struct front *front, struct jg_span name, struct jg_cause *cause) {
    return !jg_table_find(&front->subscriptions, name) ||
           jg_fail(cause, JG_FAULT_IN_USE, "the durable subscription %.*s has an active consumer", JG_SHOW(name));
}

/* What the application may have seen goes back as a failed delivery. The rest goes back uncounted, with the link. */
static void give_back(struct consumer *consumer, int64_t last_delivered) {
    JG_EACH (delivery, &consumer->dispatched, struct delivery, node) {
        bool seen =
            delivery->seen || last_delivered == OW_DELIVERED_UNKNOWN || (int64_t)delivery->sequence <= last_delivered;
        if (jg_list_linked(&delivery->input))
            delivery_unlist(delivery);
        else if (seen)
            delivery_return(delivery, true);
        else
            delivery_free(delivery);
    }
}

static void consumer_free(struct consumer *consumer, int64_t last_delivered) {
    struct front *front = consumer->front;
    give_back(consumer, last_delivered);
    JG_EACH (source, &consumer->sources, struct source, node) source_free(source);
    jg_table_remove(&front->consumers, &consumer->entry);
    jg_table_remove(&front->subscriptions, &consumer->subscribed);
    jg_list_remove(&consumer->node);
    jg_list_remove(&consumer->attention);
    front->connection->watching = !jg_list_empty(&front->watchers);
    jg_cause_free(consumer->failure);
    jg_selector_free(consumer->selector);
    struct jg_span copies[] = {consumer->wire_name.name, consumer->destination.name, consumer->subscription,
                               consumer->selector_text};
    for (size_t i = 0; i < JG_COUNT(copies); i++) jg_span_free(copies[i]);
    free(consumer);
}

static void consumer_close(struct consumer *consumer, int64_t last_delivered) {
    static const struct jg_cause closed = {JG_FAULT_STATE, "the consumer was closed while it was opening"};
    if (consumer->opening && consumer->reply.wanted)
        answer(consumer->front, consumer->reply, consumer->failure ? consumer->failure : &closed);
    consumer_free(consumer, last_delivered);
}

void consumer_remove(struct front *front, const struct ow_id *id, int64_t last_delivered) {
    struct consumer *consumer = consumer_find(front, id);
    if (consumer) consumer_close(consumer, last_delivered);
}

void consumers_remove(struct session *session, int64_t last_delivered) {
    JG_EACH (consumer, &session->consumers, struct consumer, node) consumer_close(consumer, last_delivered);
}

void consumer_fail(struct consumer *consumer, const struct jg_cause *cause) {
    if (consumer->failure) return;
    consumer->failure = jg_cause_copy(cause);
    consumer_stir(consumer);
}

static void report_failure(struct consumer *consumer) {
    struct front *front = consumer->front;
    struct jg_cause cause = *consumer->failure;
    bool awaited = consumer->opening && consumer->reply.wanted && !consumer->replayed;
    bool passing = cause.fault == JG_FAULT_UNAVAILABLE || (consumer->opening && cause.fault == JG_FAULT_IN_USE);
    if (front->phase == ENDING || (!awaited && passing && front->identity.fault_tolerant)) {
        front_end(front, &cause); /* the client makes the consumer again when it comes back */
    } else if (awaited) {
        refuse(front, consumer->reply, "refused a consumer", &cause);
        consumer->opening = 0;
    } else {
        jg_cause_set(&cause, cause.fault, "the consumer of %.*s was closed: %s", JG_SHOW(consumer->destination.name),
                     cause.text);
        refuse(front, (struct reply){0}, "closed a consumer", &cause);
        struct ow_consumer_control control = {consumer->wire_name, member_id(front, OW_CONSUMER_ID, consumer->key), 0,
                                              true};
        /* A browser waits for the end of its browse even when it has been closed. */
        if (consumer->browser)
            dispatch_nothing(consumer);
        else
            send_command(front, &(struct ow_command){.type = OW_CONSUMER_CONTROL, .consumer_control = control});
    }
    consumer_close(consumer, OW_DELIVERED_UNKNOWN);
}

void consumer_source_ready(struct consumer *consumer) {
    if (!consumer->failure && !--consumer->opening) answer(consumer->front, consumer->reply, NULL);
}

size_t consumer_room(const struct consumer *consumer) {
    const struct front *front = consumer->front;
    if (consumer->opening || consumer->failure || front->draining || front->client_gone || front->phase != ACTIVE)
        return 0;
    if (!consumer->prefetch) return consumer->pulling;
    return consumer->prefetch > consumer->in_window ? consumer->prefetch - consumer->in_window : 0;
}

bool consumer_hurried(const struct consumer *consumer) {
    return consumer->browser || (consumer->pulling && consumer->front->connection->now >= consumer->pull_ends);
}

static void consumer_advance(struct consumer *consumer) {
    struct front *front = consumer->front;
    uint64_t due = JG_NEVER;
    bool exhausted = true, rationed = false;
    JG_EACH (source, &consumer->sources, struct source, node) source_dispatch_waiting(source);
    JG_EACH (source, &consumer->sources, struct source, node) {
        uint64_t again = consumer->failure ? JG_NEVER : source_advance(source);
        if (again < due) due = again;
        exhausted &= source->exhausted;
        rationed |= source->rationed;
    }
    if (consumer->failure) {
        report_failure(consumer);
        return;
    }
    /* The client has no timer of its own, and each pull gets exactly one answer. */
    if (exhausted && !consumer->waiting && consumer_hurried(consumer) &&
        (consumer->pulling || (consumer->prefetch && !consumer->browsed)))
        dispatch_nothing(consumer);
    if (consumer->pulling && consumer->pull_ends > front->connection->now && consumer->pull_ends < due)
        due = consumer->pull_ends;

    /* What waits although there is room waits for the socket, the window or memory, and any flush may end that. */
    jg_list_remove(&consumer->attention);
    if (due != JG_NEVER || rationed || (consumer->waiting && consumer_room(consumer)))
        jg_list_append(&front->timed, &consumer->attention);
    jg_connection_due(front->connection, due);
}

void consumers_advance(struct front *front) {
    for (struct consumer *consumer; (consumer = JG_POP(&front->stirred, struct consumer, attention));)
        consumer_advance(consumer);
}

void consumers_check_timers(struct front *front) {
    JG_EACH (consumer, &front->timed, struct consumer, attention) consumer_stir(consumer);
}

void consumers_describe(const struct session *session, json_t *array) {
    JG_EACH (consumer, &session->consumers, struct consumer, node) {
        if (consumer->advised_kinds) continue;
        json_array_append_new(array, json_pack("{s:s+, s:I}", "destination", jg_kind_prefix(consumer->destination.kind),
                                               (const char *)consumer->destination.name.at, "unacknowledged",
                                               (json_int_t)consumer->unacknowledged));
    }
}

static bool is_blank(struct jg_span text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.at[i] > ' ') return false;
    return true;
}

static bool read_names(struct consumer *consumer, const struct ow_consumer_info *info, struct jg_cause *cause) {
    struct front *front = consumer->front;
    struct jg_destination destination;
    struct jg_span subscription, selector;
    if (!read_destination(front, info->destination, &destination, cause) ||
        !read_text(front, info->subscription, &subscription, cause) ||
        !read_text(front, info->selector, &selector, cause))
        return false;
    if (subscription.at && (!subscription.size || destination.kind != JG_TOPIC))
        return jg_fail(cause, JG_FAULT_DESTINATION,
                       "a durable subscription needs a name, and a topic that is not temporary");
    if (info->network_subscription)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED, "brokers cannot be networked through the gateway");
    if (subscription.at && !check_subscription_idle(front, subscription, cause)) return false;
    if (is_blank(selector))
        selector = JG_ABSENT;
    else if (!(consumer->selector = jg_selector_new(selector, cause)))
        return false;

    consumer->wire_name = (struct ow_destination){info->destination.type, jg_span_copy(info->destination.name)};
    consumer->destination = (struct jg_destination){destination.kind, jg_span_copy(destination.name)};
    consumer->subscription = jg_span_copy(subscription);
    consumer->selector_text = jg_span_copy(selector);
    if (!consumer->wire_name.name.at || !consumer->destination.name.at || !consumer->subscription.at ||
        !consumer->selector_text.at)
        return jg_no_memory(cause);
    if (subscription.at) jg_table_add(&front->subscriptions, &consumer->subscribed, consumer->subscription);
    return true;
}

static bool add_sources(struct consumer *consumer, struct jg_cause *cause) {
    struct jg_destination rest = consumer->destination;
    /* A durable subscription is one thing on the broker, however many topics it names. */
    if (consumer->subscription.size) return source_add(consumer, rest, cause);
    for (struct jg_destination part; jg_next_leg(&rest, &part);)
        if (!source_add(consumer, part, cause)) return false;
    return consumer->opening || jg_fail(cause, JG_FAULT_DESTINATION, "the destination's name is empty");
}

static size_t prefetch_of(int32_t wire) { return wire > 0 ? (size_t)wire : 0; }

bool handle_consumer_info(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    const struct ow_consumer_info *info = &command->consumer_info;
    struct session *session = session_get(front, &info->consumer, cause);
    if (!session) return false;
    /* A failover client that never got the answer replays the consumer and also asks again. */
    struct consumer *consumer = consumer_find(front, &info->consumer);
    if (consumer && consumer->opening) consumer->reply = reply_to(command);
    if (consumer && !consumer->opening) answer(front, reply_to(command), NULL);
    if (consumer) return true;

    if (!check_room(front, &front->consumers, "consumers", cause)) return false;
    consumer = malloc(sizeof *consumer);
    if (!consumer) return jg_no_memory(cause);
    *consumer = (struct consumer){
        .front = front,
        .key = member_key(&info->consumer),
        .browser = info->browser,
        .no_local = info->no_local,
        .exclusive = info->exclusive,
        .retroactive = info->retroactive,
        .acknowledges_lazily = info->optimized_acknowledge,
        .priority = info->priority,
        .reply = reply_to(command),
        .replayed = front_replaying(front),
        .prefetch = prefetch_of(info->prefetch),
    };
    jg_list_init(&consumer->sources);
    jg_list_init(&consumer->dispatched);
    if (!read_names(consumer, info, cause)) {
        consumer_free(consumer, OW_DELIVERED_NONE);
        return false;
    }
    jg_table_add(&front->consumers, &consumer->entry, JG_KEY(consumer->key));
    jg_list_append(&session->consumers, &consumer->node);
    consumer->advised_kinds = advisory_kinds(consumer->destination);
    if (consumer->advised_kinds) {
        jg_list_append(&front->watchers, &consumer->attention);
        front->connection->watching = true;
        advisories_send(front, true);
        answer(front, consumer->reply, NULL);
    } else if (!add_sources(consumer, cause)) {
        consumer->opening++;
        consumer_fail(consumer, cause);
    }
    return true;
}

/* A failover client replays its consumers with prefetch 0, and raises it with this. */
bool handle_consumer_control(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    (void)cause;
    struct consumer *consumer = consumer_find(front, &command->consumer_control.consumer);
    if (consumer) {
        consumer->prefetch = prefetch_of(command->consumer_control.prefetch);
        if (consumer->prefetch) consumer->pulling = false;
        consumer_stir(consumer);
    }
    answer(front, reply_to(command), NULL);
    return true;
}

bool handle_message_pull(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    (void)cause;
    struct consumer *consumer = consumer_find(front, &command->message_pull.consumer);
    int64_t timeout = command->message_pull.timeout;
    if (consumer && !consumer->prefetch) {
        consumer->pulling = true;
        consumer->pull_ends = timeout ? front->connection->now + (uint64_t)(timeout > 0 ? timeout : 0) : JG_NEVER;
        JG_EACH (source, &consumer->sources, struct source, node) source->exhausted &= consumer->browser;
        consumer_stir(consumer);
    }
    answer(front, reply_to(command), NULL);
    return true;
}
