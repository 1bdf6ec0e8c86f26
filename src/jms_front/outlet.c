/* Sending links, kept per destination beyond the producers that used them: a producer per message costs no round trip.
 */
#include "internal.h"

/* Temporary destinations are mostly used once. */
static const size_t most_idle[] = {512, 16};

static struct outlet *outlet_of(struct jg_lane *lane) { return JG_CONTAINER(lane, struct outlet, lane); }

static bool pool_of(const struct outlet *outlet) {
    return outlet->superseded || jg_kind_is_temporary(outlet->lane.destination.kind);
}

static void set_idle(struct outlet *outlet, bool idle) {
    struct front *front = outlet->front;
    front->idle_outlet_count[pool_of(outlet)] += (size_t)idle - jg_list_linked(&outlet->idle);
    jg_list_remove(&outlet->idle);
    if (idle) jg_list_append(&front->idle_outlets[pool_of(outlet)], &outlet->idle);
}

/* The next send opens another. */
static void drop_link(struct outlet *outlet) {
    jg_link_close(outlet->link);
    outlet->link = NULL;
    outlet->lane.state = JG_LANE_CLOSED;
}

static void link_ready(void *owner) {
    struct outlet *outlet = owner;
    const struct jg_link_traits *traits = jg_link_traits(outlet->link);
    jg_lane_opened(&outlet->lane, (size_t)pn_link_remote_max_message_size(jg_link_pn(outlet->link)));
    outlet->lane.on_trial = traits->on_trial;
    outlet->authorised = true;
    /* Opened only to check a producer, it would vouch for a queue long after that was deleted. */
    bool needed = outlet->lane.sends && !jg_relay_idle(&outlet->front->relay);
    if (!needed && (traits->unwatched || traits->provisional)) drop_link(outlet);
    waiters_wake(outlet, NULL);
}

static void link_ended(void *owner, const struct jg_cause *cause) {
    struct outlet *outlet = owner;
    outlet->link = NULL;
    outlet->authorised = outlet->proven = false;
    jg_lane_fail(&outlet->lane, cause);
    waiters_wake(outlet, cause);
}

static void link_outcome(void *context, const struct jg_cause *cause) {
    struct jg_send *send = context;
    struct outlet *outlet = outlet_of(send->lane);
    const struct jg_link_traits *traits = jg_link_traits(outlet->link);
    outlet->proven = true;
    outlet->lane.on_trial = false;
    if (cause && send->commit && traits->rejects_in_part) send->commit->in_doubt = true;
    jg_send_settle(send, cause);
    /* The next link makes a deleted queue anew. */
    bool deleted = cause && cause->fault == JG_FAULT_DESTINATION;
    if ((deleted || traits->provisional) && jg_list_empty(&outlet->lane.in_flight)) drop_link(outlet);
}

static bool note_alias(struct outlet *outlet, struct jg_destination known) {
    if (!jg_kind_is_temporary(known.kind)) return true;
    jg_span_free(outlet->alias);
    outlet->alias = jg_span_copy(known.name);
    return outlet->alias.at;
}

/* When its owner fails over, a temporary destination keeps its name but may get another address. */
bool outlet_is_current(struct outlet *outlet) {
    struct jg_destination known = outlet->lane.target;
    struct jg_cause ignored;
    if (outlet->alias.at && resolve_temporary(outlet->front, &known, &ignored) &&
        !jg_span_equal(known.name, outlet->alias))
        return false;
    return jg_lane_refresh(&outlet->lane);
}

static void lane_open(struct jg_lane *lane) {
    static const struct jg_link_ops ops = {.ready = link_ready, .ended = link_ended, .outcome = link_outcome};
    struct outlet *outlet = outlet_of(lane);
    struct jg_want want = {.purpose = JG_FOR_SENDING,
                           .destination = lane->target,
                           .plan = lane->plan,
                           .delay_ms = outlet->delay_ms,
                           .proven = outlet->proven};
    struct jg_cause cause;
    if (resolve_temporary(outlet->front, &want.destination, &cause) &&
        (note_alias(outlet, want.destination) || jg_no_memory(&cause)))
        outlet->link = jg_broker_open(outlet->front->broker, &want, &ops, outlet, &cause);
    if (!outlet->link) link_ended(outlet, &cause);
}

static bool lane_encode(struct jg_lane *lane, struct jg_message *message, struct jg_buffer *out,
                        struct jg_cause *cause) {
    struct front *front = outlet_of(lane)->front;
    /* Only now, since a rule may have given the time to live. */
    if (message->expiration > 0 && message->expiration < INT64_MAX - front->delay.ms)
        message->expiration += front->delay.ms;
    message->acquired_before = true; /* so that no first-acquirer is written: that is the broker's to say */
    return jg_message_write_amqp(message, front_translation(front, JG_TO_AMQP), out, cause);
}

static bool lane_ready(struct jg_lane *lane) {
    struct outlet *outlet = outlet_of(lane);
    return jg_engine_can_send(jg_broker_engine(outlet->front->broker), jg_link_pn(outlet->link));
}

static bool lane_transmit(struct jg_send *send, struct jg_buffer *bytes) {
    struct jg_span transaction = send->commit ? JG_CONTAINER(send->commit, struct transaction, commit)->id : JG_ABSENT;
    return jg_link_send(outlet_of(send->lane)->link, bytes, transaction, send);
}

const struct jg_relay_ops outlet_ops = {
    lane_encode, lane_open, lane_ready, lane_transmit, transaction_prepared, transaction_published};

static void outlet_free(struct outlet *outlet) {
    set_idle(outlet, false);
    jg_link_close(outlet->link);
    jg_table_remove(&outlet->front->outlets, &outlet->entry);
    jg_list_remove(&outlet->node);
    jg_lane_deinit(&outlet->lane);
    jg_span_free(outlet->alias);
    jg_span_free(outlet->key);
    free(outlet);
}

static struct outlet *outlet_new(struct front *front, struct jg_span key, struct jg_destination destination,
                                 uint64_t delay_ms) {
    struct outlet *outlet = calloc(1, sizeof *outlet);
    if (!outlet) return NULL;
    outlet->key = jg_span_copy(key);
    if (!outlet->key.at || !jg_lane_init(&outlet->lane, &front->relay, destination)) {
        jg_span_free(outlet->key);
        free(outlet);
        return NULL;
    }
    outlet->front = front;
    outlet->delay_ms = delay_ms;
    jg_list_init(&outlet->waiters);
    jg_table_add(&front->outlets, &outlet->entry, outlet->key);
    jg_list_append(&front->outlet_list, &outlet->node);
    return outlet;
}

static void supersede(struct outlet *outlet) {
    set_idle(outlet, false);
    outlet->superseded = true;
    set_idle(outlet, !outlet->users);
    jg_table_remove(&outlet->front->outlets, &outlet->entry);
}

struct outlet *outlet_acquire(struct front *front, struct jg_destination destination, uint64_t delay_ms,
                              struct jg_cause *cause) {
    uint8_t bytes[sizeof delay_ms + 1 + JG_MAX_NAME];
    if (destination.name.size > JG_MAX_NAME) {
        jg_cause_set(cause, JG_FAULT_DESTINATION, "a destination's name has at most %d bytes", JG_MAX_NAME);
        return NULL;
    }
    memcpy(bytes, &delay_ms, sizeof delay_ms);
    bytes[sizeof delay_ms] = (uint8_t)destination.kind;
    memcpy(bytes + sizeof delay_ms + 1, destination.name.at, destination.name.size);
    struct jg_span key = jg_span_of(bytes, sizeof delay_ms + 1 + destination.name.size);

    struct outlet *outlet = JG_FIND(&front->outlets, key, struct outlet, entry);
    if (outlet && !outlet_is_current(outlet)) {
        supersede(outlet);
        outlet = NULL;
    }
    if (!outlet && !check_room(front, &front->outlets, "destinations in use", cause)) return NULL;
    if (!outlet) outlet = outlet_new(front, key, destination, delay_ms);
    if (!outlet) {
        (void)jg_no_memory(cause);
        return NULL;
    }
    if (!outlet->users++) set_idle(outlet, false);
    return outlet;
}

void outlet_release(struct outlet *outlet) {
    if (outlet && !--outlet->users) set_idle(outlet, true);
}

void outlets_trim(struct front *front) {
    for (size_t pool = 0; pool < JG_COUNT(most_idle); pool++) {
        JG_EACH (outlet, &front->idle_outlets[pool], struct outlet, idle) {
            if (front->idle_outlet_count[pool] <= most_idle[pool] || outlet->lane.sends ||
                !jg_list_empty(&outlet->waiters))
                break;
            outlet_free(outlet);
        }
    }
}

void outlets_free(struct front *front) {
    JG_EACH (outlet, &front->outlet_list, struct outlet, node) outlet_free(outlet);
}
