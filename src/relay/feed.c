/* What happens to a message between the broker and a consumer. */
#include "internal.h"
#include "jmsgate/log.h"

enum { RATION_REVIEW_MS = 100 };

static enum jg_direction direction_of(const struct jg_relay *relay) {
    return relay->direction == JG_TO_AMQP ? JG_TO_JMS : JG_TO_AMQP;
}

/* The plan is kept for as long as the rules and the destination stay the same. */
static bool plan_for(struct jg_feed *feed, struct jg_destination destination) {
    struct jg_rules *rules = station_of(feed->relay)->rules;
    if (feed->plan && jg_plan_rules(feed->plan) == rules &&
        (feed->destination.kind ||
         (destination.kind == feed->planned.kind && jg_span_equal(destination.name, feed->planned.name))))
        return true;
    struct jg_span name = jg_span_copy(destination.name);
    struct jg_plan *plan = name.at ? jg_plan_new(rules, (struct jg_destination){destination.kind, name}) : NULL;
    if (!plan) {
        jg_span_free(name);
        return false;
    }
    jg_plan_free(feed->plan);
    jg_span_free(feed->planned.name);
    feed->plan = plan;
    feed->planned = (struct jg_destination){destination.kind, name};
    return true;
}

bool jg_feed_init(struct jg_feed *feed, struct jg_relay *relay, struct jg_destination destination,
                  const struct jg_span *owner, size_t owner_parts) {
    *feed = (struct jg_feed){.relay = relay, .has_scope = owner_parts > 0};
    if (feed->has_scope) feed->scope = relay_scope(station_of(relay)->route, "delivery", owner, owner_parts);
    if (!destination.kind) return true;
    feed->destination = (struct jg_destination){destination.kind, jg_span_copy(destination.name)};
    if (feed->destination.name.at && plan_for(feed, destination)) return true;
    jg_feed_deinit(feed);
    return false;
}

void jg_feed_deinit(struct jg_feed *feed) {
    jg_plan_free(feed->plan);
    jg_span_free(feed->planned.name);
    jg_span_free(feed->destination.name);
    *feed = (struct jg_feed){0};
}

const struct jg_plan *jg_feed_plan(struct jg_feed *feed) {
    if (feed->destination.kind) (void)plan_for(feed, feed->destination); /* without memory the old rules serve on */
    return feed->plan;
}

static bool rewrite(const struct jg_feed *feed, struct jg_message *message, struct jg_destination *destination) {
    return !destination->kind || jg_rules_rewrite(station_of(feed->relay)->rules, direction_of(feed->relay),
                                                  *destination, &message->arena, destination);
}

static bool make_receipt(struct jg_feed *feed, const struct jg_dedup_settings *settings, struct jg_message *message,
                         struct jg_receipt *receipt, struct jg_cause *cause) {
    struct jg_dedup_id id;
    id.source = JG_ID_NONE;
    if (settings->on_delivery && feed->has_scope &&
        !jg_dedup_id_of(settings, direction_of(feed->relay), message, &id, cause))
        return false;
    if (id.source != JG_ID_EXPLICIT && id.source != JG_ID_CONTENT) {
        jg_receipt_void(receipt);
        return true;
    }
    /* A wildcard subscriber gets several destinations, and an id is scoped to one. */
    struct jg_key scope = jg_key_within(&feed->scope, feed->planned.name);
    receipt_set(receipt, feed->relay, relay_id_key(&scope, settings, message, id.text), settings->window_ms);
    return true;
}

bool jg_feed_prepare(struct jg_feed *feed, struct jg_message *message, struct jg_receipt *receipt,
                     struct jg_cause *cause) {
    enum jg_direction direction = direction_of(feed->relay);
    if (feed->destination.kind)
        message->destination = feed->destination;
    else if (direction == JG_TO_JMS && !rewrite(feed, message, &message->destination))
        return jg_no_memory(cause);
    if (!plan_for(feed, message->destination) || !relay_hide_id(feed->relay, message, false))
        return jg_no_memory(cause);

    struct jg_dedup_settings settings;
    jg_plan_dedup(feed->plan, direction, message, &settings);
    if (!make_receipt(feed, &settings, message, receipt, cause)) return false;
    /* A message that came in through a gateway has its stamp, from the body as its sender wrote it. */
    struct jg_value stamp = {.type = JG_STRING};
    if (settings.stamp.at && !jg_message_property(message, settings.stamp) &&
        !relay_content_stamp(message, &(struct jg_dedup_id){.source = JG_ID_NONE}, &stamp.bytes, cause))
        return false;
    if (!jg_plan_apply(feed->plan, direction, feed->relay->connection->wall, message, cause)) return false;
    if (stamp.bytes.at && !jg_message_set_property(message, settings.stamp, stamp)) return jg_no_memory(cause);
    if (!relay_mark_inherited(&settings, direction, message, cause)) return false;
    return (rewrite(feed, message, &message->reply_to) &&
            (direction == JG_TO_JMS || rewrite(feed, message, &message->destination))) ||
           jg_no_memory(cause);
}

size_t jg_relay_ration(struct jg_relay *relay, size_t wanted, size_t outstanding) {
    struct jg_connection *connection = relay->connection;
    enum jg_supply supply = jg_quota_supply(&connection->quota);
    size_t ration = supply == JG_MEMORY_SHORT ? JG_RATION : outstanding < JG_RATION ? JG_RATION - outstanding : 0;
    if (supply == JG_MEMORY_PLENTY || wanted <= ration) return wanted;
    jg_connection_due(connection, connection->now + RATION_REVIEW_MS);
    if (supply != JG_MEMORY_SHORT && !relay->told_rationing) {
        relay->told_rationing = true;
        jg_log(JG_WARNING, connection->name,
               "memory is full (--max-connection-memory, --max-memory), so consumers get only %d messages ahead",
               JG_RATION);
    }
    return ration;
}

void jg_relay_count_delivery(struct jg_relay *relay, size_t size) {
    relay_count_message(relay, direction_of(relay), size);
}
