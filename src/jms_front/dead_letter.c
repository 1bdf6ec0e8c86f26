/* Poison and untranslatable messages. A broker's own rejection would drop the cause, and on RabbitMQ the message, so
 * the gateway publishes a copy to the dead-letter queue and accepts the original only when that has been stored. */
#include <xxhash.h>

#include "consumer.h"
#include "jmsgate/amqp_value.h"

enum {
    /* Of dispatched messages that are kept in case they are poisoned. One that was not kept is given back when it is,
     * known again by its fingerprint, and dead-lettered then. */
    KEPT_BUDGET = 16 * 1024 * 1024,
    MOST_CONDEMNED = 4096,
};

struct burial {
    struct jg_send send;
    struct delivery *delivery;
};

/* Of the queue or subscription, and of what a broker leaves alone between deliveries. Never 0. */
static uint64_t fingerprint(const struct delivery *delivery) {
    struct amqp_sections sections;
    struct jg_cause ignored;
    if (!amqp_split(jg_buffer_span(&delivery->bytes), &sections, &ignored)) return 1;
    struct jg_span parts[] = {JG_KEY(delivery->source->feed.scope), sections.properties.encoded,
                              sections.application_properties.encoded, sections.body_sections};
    uint64_t hash = 0;
    for (size_t i = 0; i < JG_COUNT(parts); i++) hash = XXH3_64bits_withSeed(parts[i].at, parts[i].size, hash);
    return hash | 2;
}

void dead_letter_prepare(struct delivery *delivery) {
    struct front *front = delivery->front;
    if (front->kept_bytes + delivery->bytes.size <= KEPT_BUDGET &&
        jg_quota_supply(&front->connection->quota) == JG_MEMORY_PLENTY && delivery_hold_bytes(delivery)) {
        delivery->kept = delivery->bytes.size;
        front->kept_bytes += delivery->kept;
        return;
    }
    delivery->fingerprint = fingerprint(delivery);
    delivery_drop_bytes(delivery);
}

bool dead_letter_condemned(const struct delivery *delivery) {
    struct front *front = delivery->front;
    uint64_t wanted = fingerprint(delivery);
    for (size_t i = 0; i < front->condemned_count; i++) {
        if (front->condemned[i] != wanted) continue;
        front->condemned[i] = front->condemned[--front->condemned_count];
        return true;
    }
    return false;
}

static void condemn(struct delivery *delivery) {
    struct front *front = delivery->front;
    if (!front->condemned) front->condemned = calloc(MOST_CONDEMNED, sizeof *front->condemned);
    if (front->condemned) {
        size_t slot =
            front->condemned_count < MOST_CONDEMNED ? front->condemned_count++ : delivery->fingerprint % MOST_CONDEMNED;
        front->condemned[slot] = delivery->fingerprint;
    }
    delivery_return(delivery, false);
}

/* The message stays with the broker. */
static void fail(struct delivery *delivery, const struct jg_cause *why) {
    struct source *source = delivery->tap->source;
    struct jg_cause cause;
    jg_cause_set(&cause, why->fault, "a message could not be dead-lettered, and stays with the broker: %s", why->text);
    if (source)
        consumer_fail(source->consumer, &cause);
    else
        refuse(delivery->front, (struct reply){0}, "kept a message", &cause);
    delivery_free(delivery);
}

static void buried(struct jg_send *send, const struct jg_cause *cause) {
    struct burial *burial = JG_CONTAINER(send, struct burial, send);
    struct delivery *delivery = burial->delivery;
    free(burial);
    delivery->tap->burials--;
    if (delivery->tap->source) consumer_stir(delivery->tap->source->consumer);
    if (cause) {
        fail(delivery, cause);
        return;
    }
    jg_count(&delivery->front->connection->station->metrics->dead_letters, 1);
    delivery_accept(delivery, JG_ABSENT);
    delivery_free(delivery);
}

static void publish(struct delivery *delivery, struct outlet *outlet, struct jg_span why) {
    struct jg_buffer address = {0}, letter = {0};
    jg_broker_write_address(delivery->front->broker, outlet->lane.target, &address);
    jg_amqp_write_dead_letter(&letter, jg_buffer_span(&delivery->bytes), why, jg_buffer_span(&address));
    delivery_drop_bytes(delivery);
    struct burial *burial = address.failed || letter.failed ? NULL : calloc(1, sizeof *burial);
    if (burial) {
        burial->delivery = delivery;
        delivery->tap->burials++;
        burial->send.lane = &outlet->lane;
        burial->send.done = buried;
        jg_relay_publish(&burial->send, &letter);
    } else {
        fail(delivery, &jg_out_of_memory);
    }
    jg_buffer_deinit(&address);
    jg_buffer_deinit(&letter);
}

void dead_letter(struct delivery *delivery, struct jg_span why, bool poisoned) {
    const struct source *source = delivery->source;
    struct front *front = delivery->front;
    struct jg_cause cause;
    if (!delivery->pn || delivery_lost(delivery)) {
        delivery_free(delivery); /* as on ActiveMQ, a non-durable subscriber has no dead letters */
        return;
    }
    if (delivery->fingerprint) {
        condemn(delivery);
        return;
    }
    delivery_unlist(delivery);
    struct jg_plan *plan = jg_plan_new(front->connection->station->rules, source->destination);
    struct jg_destination queue = {JG_QUEUE, plan ? jg_plan_queue(plan)->dead_letter : JG_ABSENT};
    if (!poisoned && source->destination.kind == JG_QUEUE && jg_span_equal(source->destination.name, queue.name)) {
        /* It would come round again for ever. Unsettled, it is out of this consumer's way and still there for others.
         */
        jg_log(JG_WARNING, front->connection->name, "left a message in %.*s: %.*s", JG_SHOW(queue.name), JG_SHOW(why));
        delivery_free(delivery);
    } else {
        struct outlet *outlet = plan || jg_no_memory(&cause) ? outlet_acquire(front, queue, 0, &cause) : NULL;
        /* A client's reason may quote the message. */
        jg_log(JG_WARNING, front->connection->name, "dead-lettering a message from %.*s: %.*s",
               JG_SHOW(source->destination.name), JG_SHOW(poisoned ? JG_LITERAL("the consumer gave up on it") : why));
        if (outlet)
            publish(delivery, outlet, why);
        else
            fail(delivery, &cause);
        outlet_release(outlet);
    }
    jg_plan_free(plan);
}
