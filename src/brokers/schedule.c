/* ActiveMQ's scheduling properties, on brokers that do not know them. */
#include <stdlib.h>

#include "internal.h"

#define DELAY "AMQ_SCHEDULED_DELAY"

enum { SHORTEST_STEP_MS = 100 };
static const int64_t longest_delay_ms = (int64_t)10 * 365 * 24 * 3600 * 1000;

/* ActiveMQ takes a number of any type, or its digits. Negative for anything else. */
static int64_t milliseconds(const struct jg_value *value) {
    if (value->type >= JG_BYTE && value->type <= JG_LONG) return value->integer < 0 ? 0 : value->integer;
    if (value->type != JG_STRING || !value->bytes.size || value->bytes.size > 18) return -1;
    int64_t number = 0;
    for (size_t i = 0; i < value->bytes.size; i++) {
        if (value->bytes.at[i] < '0' || value->bytes.at[i] > '9') return -1;
        number = number * 10 + (value->bytes.at[i] - '0');
    }
    return number;
}

/* Each delay takes a queue, so delays are rounded up to two significant digits. */
static uint64_t round_up(uint64_t delay) {
    uint64_t step = SHORTEST_STEP_MS;
    while (delay > 100 * step) step *= 10;
    return (delay + step - 1) / step * step;
}

static bool is_scheduled(const struct jg_message *message) {
    for (size_t i = 0; i < message->property_count; i++)
        if (jg_span_starts(message->properties[i].name, JG_LITERAL("AMQ_SCHEDULED_"))) return true;
    return false;
}

/* The broker has judged the expiry, by a time to live that began anew when the message was due. */
void jg_broker_unschedule(const struct jg_broker *broker, struct jg_message *message, int64_t now) {
    static const char *const spent[] = {DELAY, "AMQ_SCHEDULED_PERIOD", "AMQ_SCHEDULED_REPEAT", "AMQ_SCHEDULED_CRON"};
    if (!broker->profile->stale_schedule || !is_scheduled(message)) return;
    for (size_t i = 0; i < JG_COUNT(spent); i++) jg_message_remove_property(message, jg_span_text(spent[i]));
    if (message->timestamp > 0 && message->timestamp < now && message->expiration > 0 &&
        message->expiration < INT64_MAX - now)
        message->expiration += now - message->timestamp;
}

bool jg_broker_schedule(const struct jg_broker *broker, struct jg_message *message, int64_t now,
                        struct jg_delay *chosen, struct jg_cause *cause) {
    *chosen = (struct jg_delay){0};
    if (!is_scheduled(message) || broker->profile->delay == DELAY_AS_IT_IS) return true;

    const struct jg_value *repeat = jg_message_property(message, JG_LITERAL("AMQ_SCHEDULED_REPEAT"));
    bool repeats = repeat && (repeat->type == JG_STRING ? milliseconds(repeat) != 0
                                                        : repeat->type != JG_NULL && repeat->integer != 0);
    if ((repeats || jg_message_property(message, JG_LITERAL("AMQ_SCHEDULED_CRON"))) &&
        !feature_check(broker, JG_FEATURE_REPEAT, cause))
        return false;
    const struct jg_value *value = jg_message_property(message, JG_LITERAL(DELAY));
    int64_t delay = value ? milliseconds(value) : 0;
    if (delay < 0 || delay > longest_delay_ms)
        return jg_fail(cause, JG_FAULT_FORMAT, DELAY " must be a whole number of milliseconds, of at most ten years");
    if (!delay) return true;
    if (!feature_check(broker, JG_FEATURE_DELAY, cause)) return false;

    /* As on ActiveMQ, the delay is spent: an application that sends the message on does not inherit it. */
    jg_message_remove_property(message, JG_LITERAL(DELAY));
    if (broker->profile->delay == DELAY_LANE) delay = (int64_t)(chosen->lane_ms = round_up((uint64_t)delay));
    chosen->ms = delay;
    return chosen->lane_ms ||
           jg_message_set_property(message, JG_LITERAL("JMS_AMQP_MA_x-opt-delivery-time"),
                                   (struct jg_value){.type = JG_LONG, .integer = now + delay}) ||
           jg_no_memory(cause);
}
