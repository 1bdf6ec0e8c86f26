/* Turns a client's message into the broker's bytes and the claims that it makes on the window. */
#include "internal.h"
#include "jmsgate/log.h"

/* Below this, copying costs less than giving up the worker's warm buffer. */
enum { TAKE_OVER_SIZE = 256 * 1024 };

static void start(struct jg_send *send) {
    send->commit = NULL;
    send->node = (struct jg_list){0};
    send->bytes = (struct jg_buffer){0};
    send->gate = JG_GATE_NEW;
    send->kept = send->queued = send->accepted = false;
    send->race.since = 0;
    send->request = (struct jg_request){.claims = send->claims};
}

static void add_claim(struct jg_send *send, enum jg_claim_kind kind, struct jg_key key, uint64_t window_ms) {
    send->claims[send->request.count++] = (struct jg_claim){
        .key = key, .sequence = kind == JG_CLAIM_SEQUENCE ? send->sequence : 0, .window_ms = window_ms, .kind = kind};
}

static bool make_claims(struct jg_send *send, struct jg_message *message, const struct jg_dedup_settings *settings,
                        struct jg_span *stamp, struct jg_cause *cause) {
    struct jg_dedup_id id;
    if (!jg_dedup_id_of(settings, send->lane->relay->direction, message, &id, cause)) return false;
    if (settings->stamp.at && !relay_content_stamp(message, &id, stamp, cause)) return false;
    if (!settings->enabled) return true;
    if (id.source == JG_ID_NONE && settings->require_id)
        return jg_fail(cause, JG_FAULT_REJECTED,
                       "the message has no deduplication id, which a rule requires (require_id)");
    if (id.source == JG_ID_EXPLICIT || id.source == JG_ID_CONTENT) {
        add_claim(send, JG_CLAIM_ID, relay_id_key(&send->lane->scope, settings, message, id.text), settings->window_ms);
        jg_dedup_expect(station_of(send->lane->relay)->dedup, &send->claims[0]);
    }
    send->id_kind = id.source == JG_ID_CONTENT ? JG_DUPLICATE_CONTENT : JG_DUPLICATE_ID;
    if (send->producer) add_claim(send, JG_CLAIM_SEQUENCE, *send->producer, settings->window_ms);
    return true;
}

bool send_prepare(struct jg_send *send, struct jg_message *message, struct jg_buffer *out, struct jg_cause *cause) {
    struct jg_lane *lane = send->lane;
    struct jg_relay *relay = lane->relay;
    struct jg_dedup_settings settings;
    struct jg_value stamp = {.type = JG_STRING};
    start(send);
    message->destination = lane->destination;
    jg_plan_dedup(lane->plan, relay->direction, message, &settings);
    if (!make_claims(send, message, &settings, &stamp.bytes, cause)) return false;
    if (!jg_plan_apply(lane->plan, relay->direction, relay->connection->wall, message, cause)) return false;

    message->destination = lane->target;
    if ((stamp.bytes.at && !jg_message_set_property(message, settings.stamp, stamp)) ||
        (settings.enabled && !relay_hide_id(relay, message, true)) ||
        (message->reply_to.kind && !jg_rules_rewrite(station_of(relay)->rules, relay->direction, message->reply_to,
                                                     &message->arena, &message->reply_to)))
        return jg_no_memory(cause);

    jg_buffer_clear(out);
    if (!relay->ops->encode(lane, message, out, cause)) return false;
    send->size = out->size;
    return out->failed ? jg_no_memory(cause) : lane_check_size(lane, out->size, cause);
}

bool lane_check_size(const struct jg_lane *lane, size_t size, struct jg_cause *cause) {
    return !lane->max_size || size <= lane->max_size ||
           jg_fail(cause, JG_FAULT_TOO_LARGE, "the message has %zu bytes, and the broker's limit is %zu", size,
                   lane->max_size);
}

bool send_keep(struct jg_send *send, struct jg_buffer *bytes, struct jg_cause *cause) {
    if (!jg_quota_take(&send->lane->relay->connection->quota, send->size + sizeof *send)) return jg_no_quota(cause);
    if (bytes->size >= TAKE_OVER_SIZE)
        send->bytes = jg_buffer_move(bytes);
    else
        jg_write_span(&send->bytes, jg_buffer_span(bytes));
    send->kept = true;
    return !send->bytes.failed || jg_no_memory(cause);
}

void send_drop_bytes(struct jg_send *send) {
    if (!send->kept) return;
    send->kept = false;
    jg_quota_give(&send->lane->relay->connection->quota, send->size + sizeof *send);
    jg_buffer_deinit(&send->bytes);
}

void jg_relay_count_refusal(struct jg_relay *relay, struct jg_span destination, const struct jg_cause *cause) {
    jg_count(&station_of(relay)->metrics->refusals[cause->fault], 1);
    /* A flood of asynchronous sends that fail alike would otherwise flood the log. */
    uint64_t now = relay->connection->now;
    if (now >= relay->log_window_end) {
        relay->log_window_end = now + 1000;
        relay->logged = 0;
    }
    if (relay->logged++ < 20)
        jg_log(JG_WARNING, relay->connection->name, "refused a send to %.*s: %s", JG_SHOW(destination), cause->text);
}

void jg_relay_send(struct jg_send *send, struct jg_message *message) {
    struct jg_relay *relay = send->lane->relay;
    struct jg_buffer *encoded = &station_of(relay)->encoded;
    struct jg_cause cause;
    if (send_prepare(send, message, encoded, &cause)) {
        lane_submit(send, encoded);
    } else {
        jg_relay_count_refusal(relay, send->lane->destination.name, &cause);
        send->done(send, &cause);
    }
    jg_buffer_clear(encoded);
}

void jg_relay_publish(struct jg_send *send, struct jg_buffer *bytes) {
    start(send);
    send->size = bytes->size;
    lane_submit(send, bytes);
}
