/* A sample's way through the gateway, as a message that a client sends: encoded in its own protocol, translated, and
 * decoded again from the other one. */
#include <inttypes.h>
#include <time.h>

#include "explain_sample.h"
#include "jmsgate/relay.h"

/* Addresses without any broker's spelling: NAME for a queue, and a prefix for the rest. */
struct plain_addressing {
    struct jg_addressing base;
    bool *no_memory; /* which the translation would take for an address that is no destination */
};

static void write_address(const struct jg_addressing *self, struct jg_destination destination, struct jg_buffer *out) {
    (void)self;
    if (!jg_span_skip(&destination.name, JG_LITERAL("amqp:")) && destination.kind != JG_QUEUE)
        jg_write_span(out, jg_span_text(jg_kind_prefix(destination.kind)));
    jg_write_span(out, destination.name);
}

static bool read_address(const struct jg_addressing *self, struct jg_span address, enum jg_kind hint,
                         struct jg_arena *arena, struct jg_destination *out) {
    *out = jg_destination_parse(address, hint ? hint : JG_QUEUE);
    if (!jg_span_starts(address, JG_LITERAL("/"))) return true;
    struct jg_buffer name = {0};
    jg_write_span(&name, JG_LITERAL("amqp:"));
    jg_write_span(&name, address);
    out->name = jg_arena_adopt(arena, &name);
    jg_buffer_deinit(&name);
    if (!out->name.at) *((const struct plain_addressing *)self)->no_memory = true;
    return out->name.at;
}

struct journey {
    enum jg_direction direction;
    struct jg_rules *rules;
    struct jg_plan *plan;
    struct jg_translation how;
    struct jg_message message, jms; /* in the gateway; as the JMS side has it */
    struct jg_buffer amqp, content;
    struct ow_message wire;
    json_t *result;
};

static bool cross_openwire(struct journey *journey, struct jg_message *from, struct jg_message *to,
                           struct jg_cause *cause) {
    struct ow_message *wire = &journey->wire;
    if (!jg_message_write_openwire(from, &journey->how, wire, cause)) return false;
    if (wire->content_prefix.at) {
        jg_write_span(&journey->content, wire->content_prefix);
        jg_write_span(&journey->content, wire->content);
        if (journey->content.failed) return jg_no_memory(cause);
        wire->content = jg_buffer_span(&journey->content);
        wire->content_prefix = JG_ABSENT;
    }
    return jg_message_read_openwire(to, wire, &journey->how, cause);
}

static bool rewrite(struct journey *journey, struct jg_destination *destination, struct jg_cause *cause) {
    return jg_rules_rewrite(journey->rules, journey->direction, *destination, &journey->message.arena, destination) ||
           jg_no_memory(cause);
}

static bool arrive(struct journey *journey, struct jg_cause *cause) {
    struct jg_message *message = &journey->message;
    if (journey->direction == JG_TO_AMQP) return cross_openwire(journey, &journey->jms, message, cause);
    struct jg_span bytes = jg_buffer_span(&journey->amqp);
    return jg_message_read_amqp(message, bytes, (struct jg_destination){0}, &journey->how, cause) &&
           rewrite(journey, &message->destination, cause);
}

static bool find_rules(struct journey *journey, struct jg_cause *cause) {
    journey->plan = jg_plan_new(journey->rules, journey->message.destination);
    if (!journey->plan) return jg_no_memory(cause);
    json_t *matched = json_array();
    size_t cursor = 0;
    for (const char *label;
         (label = jg_plan_next_match(journey->plan, journey->direction, &journey->message, &cursor));)
        sample_add(&matched, NULL, sample_show_bytes(jg_span_text(label)));
    sample_add(&journey->result, "matched", matched);
    return true;
}

static json_t *describe_dedup(const struct jg_dedup_settings *settings, enum jg_id_source source) {
    static const struct {
        const char *name;
        uint64_t ms;
    } units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};
    if (!settings->enabled) return json_string("not checked: turned off");
    if (source == JG_ID_NONE) return json_string("not checked: it has no id");
    if (source == JG_ID_INHERITED) return json_string("not checked: its id is inherited");
    size_t unit = 0;
    while (unit + 1 < JG_COUNT(units) && settings->window_ms % units[unit].ms) unit++;
    return json_sprintf("by %s, for %" PRIu64 "%s, in its %s", source == JG_ID_CONTENT ? "content" : "its own id",
                        settings->window_ms / units[unit].ms, units[unit].name,
                        settings->group_scope ? "group" : "destination");
}

static bool hash_content(struct journey *journey, struct jg_value *hash, struct jg_cause *cause) {
    const struct jg_dedup_settings by_content = {.enabled = true, .content = true};
    struct jg_dedup_id id;
    if (!jg_dedup_id_of(&by_content, journey->direction, &journey->message, &id, cause)) return false;
    *hash = jg_string_value(jg_arena_copy(&journey->message.arena, id.text));
    return hash->bytes.at || jg_no_memory(cause);
}

static bool apply_rules(struct journey *journey, struct jg_cause *cause) {
    struct jg_message *message = &journey->message;
    struct jg_dedup_settings settings;
    struct jg_dedup_id id;
    struct jg_value stamp = {0};
    jg_plan_dedup(journey->plan, journey->direction, message, &settings);
    if (!jg_dedup_id_of(&settings, journey->direction, message, &id, cause) ||
        (settings.stamp.at && !hash_content(journey, &stamp, cause)))
        return false;
    if (settings.enabled && settings.require_id && id.source == JG_ID_NONE)
        return jg_fail(cause, JG_FAULT_REJECTED, "the message has no deduplication id, and require_id is set");
    sample_add(&journey->result, "dedup", describe_dedup(&settings, id.source));
    sample_add(&journey->result, "dedup_id", id.source == JG_ID_NONE ? json_null() : sample_show_bytes(id.text));
    if (!jg_plan_apply(journey->plan, journey->direction, journey->how.now, message, cause)) return false;
    return !settings.stamp.at || jg_message_set_property(message, settings.stamp, stamp) || jg_no_memory(cause);
}

static bool leave(struct journey *journey, struct jg_cause *cause) {
    struct jg_message *message = &journey->message;
    if (!rewrite(journey, &message->reply_to, cause)) return false;
    if (journey->direction == JG_TO_JMS) {
        if (!cross_openwire(journey, message, &journey->jms, cause)) return false;
        if (!message->id.at) journey->jms.id = JG_ABSENT; /* a connection would make one up */
        sample_add(&journey->result, "jms", sample_show_jms(&journey->jms));
        return true;
    }
    if (!rewrite(journey, &message->destination, cause) ||
        !jg_message_write_amqp(message, &journey->how, &journey->amqp, cause))
        return false;
    sample_add(&journey->result, "amqp",
               journey->amqp.failed ? NULL : sample_show_amqp(jg_buffer_span(&journey->amqp)));
    return true;
}

static bool read_sample(struct journey *journey, const struct jg_place *place, struct jg_cause *cause) {
    static const char *const sides[] = {"jms", "amqp", NULL};
    struct jg_place side;
    if (!jg_place_object(place, sides, cause) || !sample_one_of(place, sides, &side, cause)) return false;
    if (!side.value) return jg_place_fail(place, cause, "a sample is {\"jms\": { ... }} or {\"amqp\": { ... }}");
    journey->direction = side.key == sides[0] ? JG_TO_AMQP : JG_TO_JMS;
    return journey->direction == JG_TO_AMQP ? sample_read_jms(&side, &journey->jms, cause)
                                            : sample_read_amqp(&side, &journey->amqp, cause);
}

json_t *jg_explain(struct jg_rules *rules, const struct jg_place *place, struct jg_cause *cause) {
    bool no_memory = false;
    const struct plain_addressing addressing = {{write_address, read_address}, &no_memory};
    struct journey journey = {
        .rules = rules,
        .how = {.addressing = &addressing.base,
                .max_size = jg_default_limits.message_size,
                .now = (int64_t)time(NULL) * 1000,
                .standard_utf8_values = true,
                .trust_user_id = true},
    };
    if (read_sample(&journey, place, cause)) {
        journey.result = json_object();
        if (!arrive(&journey, cause) || !find_rules(&journey, cause) || !apply_rules(&journey, cause) ||
            !leave(&journey, cause))
            sample_add(&journey.result, "refused", sample_show_bytes(jg_span_text(cause->text)));
        if (no_memory) sample_add(&journey.result, "refused", NULL);
        if (!journey.result) (void)jg_no_memory(cause);
    }
    jg_plan_free(journey.plan);
    jg_message_deinit(&journey.message);
    jg_message_deinit(&journey.jms);
    jg_buffer_deinit(&journey.amqp);
    jg_buffer_deinit(&journey.content);
    return journey.result;
}
