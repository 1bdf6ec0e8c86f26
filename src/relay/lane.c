/* Keeps the sends to one destination in order while they wait for the link, for credit and for the window. */
#include "internal.h"

enum {
    ASK_AHEAD = 512, /* questions in flight to a shared store, per lane */
    CONGESTED_BYTES = 2 * 1024 * 1024,
    CONGESTED_SENDS = 8192,
};

void jg_relay_init(struct jg_relay *relay, struct jg_connection *connection, const struct jg_relay_ops *ops,
                   enum jg_direction direction) {
    *relay = (struct jg_relay){.connection = connection, .ops = ops, .direction = direction};
    jg_list_init(&relay->busy_lanes);
    jg_list_init(&relay->commits);
}

bool jg_relay_congested(const struct jg_relay *relay) {
    return relay->queued_bytes > CONGESTED_BYTES || relay->backlog > CONGESTED_SENDS;
}

void jg_relay_flush(struct jg_relay *relay) {
    /* Each round works on a list of its own, because callbacks may add to the relay's. Another follows when an
     * outcome may have freed a commit or a racing copy. */
    for (bool again = !jg_relay_idle(relay); again;) {
        JG_EACH (commit, &relay->commits, struct jg_commit, node) commit_advance(commit);
        uint64_t outcomes = relay->outcomes;
        struct jg_list round;
        jg_list_init(&round);
        JG_EACH (lane, &relay->busy_lanes, struct jg_lane, busy) jg_list_append(&round, &lane->busy);
        for (struct jg_lane *lane; (lane = JG_POP(&round, struct jg_lane, busy));) lane_advance(lane);
        again = outcomes != relay->outcomes;
    }
    /* The lane that went first goes last next time, so that one flood cannot keep the socket to itself. */
    if (!jg_list_empty(&relay->busy_lanes)) jg_list_append(&relay->busy_lanes, relay->busy_lanes.next);
}

static bool find_target(const struct jg_lane *lane, struct jg_arena *arena, struct jg_destination *target) {
    *target = lane->destination;
    return lane->relay->direction == JG_TO_JMS ||
           jg_rules_rewrite(station_of(lane->relay)->rules, JG_TO_AMQP, lane->destination, arena, target);
}

bool jg_lane_init(struct jg_lane *lane, struct jg_relay *relay, struct jg_destination destination) {
    *lane = (struct jg_lane){.relay = relay, .destination = {destination.kind, jg_span_copy(destination.name)}};
    jg_list_init(&lane->asked);
    jg_list_init(&lane->queue);
    jg_list_init(&lane->in_flight);
    struct jg_arena arena = {0};
    struct jg_destination target;
    if (lane->destination.name.at && find_target(lane, &arena, &target))
        lane->target = (struct jg_destination){target.kind, jg_span_copy(target.name)};
    jg_arena_deinit(&arena);
    if (lane->target.name.at) lane->plan = jg_plan_new(station_of(relay)->rules, lane->destination);
    if (!lane->plan) {
        jg_lane_deinit(lane);
        return false;
    }
    struct jg_span parts[] = {jg_span_text(jg_kind_prefix(lane->target.kind)), lane->target.name};
    lane->scope = relay_scope(station_of(relay)->route, "send", parts, JG_COUNT(parts));
    return true;
}

void jg_lane_deinit(struct jg_lane *lane) {
    jg_list_remove(&lane->busy);
    jg_plan_free(lane->plan);
    jg_span_free(lane->destination.name);
    jg_span_free(lane->target.name);
}

bool jg_lane_refresh(struct jg_lane *lane) {
    struct jg_rules *rules = station_of(lane->relay)->rules;
    if (jg_plan_rules(lane->plan) == rules) return true;
    struct jg_arena arena = {0};
    struct jg_destination target;
    bool same = find_target(lane, &arena, &target) && target.kind == lane->target.kind &&
                jg_span_equal(target.name, lane->target.name);
    jg_arena_deinit(&arena);
    struct jg_plan *plan = same ? jg_plan_new(rules, lane->destination) : NULL;
    if (!plan) return false;
    jg_plan_free(lane->plan);
    lane->plan = plan;
    return true;
}

void jg_lane_open(struct jg_lane *lane) {
    if (lane->state != JG_LANE_CLOSED) return;
    lane->state = JG_LANE_OPENING;
    lane->relay->ops->open(lane);
}

void jg_lane_opened(struct jg_lane *lane, size_t max_size) {
    lane->state = JG_LANE_OPEN;
    lane->max_size = max_size;
}

static void unqueue(struct jg_send *send) {
    if (send->queued) send->lane->relay->queued_bytes -= send->size;
    send->queued = false;
    jg_list_remove(&send->node);
}

/* A commit's send is back with its commit after this, which settles its claim and counts it. */
static void finish(struct jg_send *send, const struct jg_cause *cause) {
    struct jg_lane *lane = send->lane;
    struct jg_relay *relay = lane->relay;
    unqueue(send);
    send_drop_bytes(send);
    relay->backlog--;
    relay->outcomes++;
    if (!send->commit) {
        lane->sends--;
        if (cause) {
            gate_release(relay, &send->request);
            jg_relay_count_refusal(relay, lane->destination.name, cause);
        }
    }
    send->done(send, cause);
}

void jg_send_settle(struct jg_send *send, const struct jg_cause *cause) {
    struct jg_relay *relay = send->lane->relay;
    struct jg_station *station = station_of(relay);
    if (!cause && !send->commit) {
        for (size_t i = 0; i < send->request.count; i++) jg_dedup_confirm(station->dedup, &send->claims[i]);
        relay_count_message(relay, relay->direction, send->size);
    }
    if (!cause) jg_count_confirm(station->metrics, relay->connection->now - send->sent_at);
    finish(send, cause);
}

void jg_lane_fail(struct jg_lane *lane, const struct jg_cause *cause) {
    struct jg_list failed;
    jg_list_init(&failed);
    JG_EACH (send, &lane->in_flight, struct jg_send, node) {
        if (send->commit && !(lane->on_trial && cause->fault == JG_FAULT_DENIED)) send->commit->in_doubt = true;
        jg_list_append(&failed, &send->node);
    }
    JG_EACH (send, &lane->asked, struct jg_send, node) jg_list_append(&failed, &send->node);
    JG_EACH (send, &lane->queue, struct jg_send, node) jg_list_append(&failed, &send->node);
    lane->state = JG_LANE_CLOSED;
    lane->asked_count = 0;
    lane->relay->outcomes++;
    commits_lose_lane(lane, cause);
    for (struct jg_send *send; (send = JG_POP(&failed, struct jg_send, node));) finish(send, cause);
}

static void drop_duplicate(struct jg_send *send) {
    struct jg_relay *relay = send->lane->relay;
    struct jg_station *station = station_of(relay);
    enum jg_duplicate kind = send->id_kind;
    for (size_t i = 0; i < send->request.count; i++) {
        struct jg_claim *claim = &send->claims[i];
        bool is_sequence = claim->kind == JG_CLAIM_SEQUENCE;
        if (is_sequence && claim->verdict == JG_VERDICT_DUPLICATE) kind = JG_DUPLICATE_RESEND;
        /* The client is told of a success, so a resend of this very send is a duplicate too. */
        if (is_sequence && claim->verdict == JG_VERDICT_FIRST) jg_dedup_confirm(station->dedup, claim);
    }
    gate_release(relay, &send->request);
    jg_count_duplicate(station->metrics, kind, relay->connection->name, send->lane->destination.name);
    finish(send, NULL);
}

/* For a send whose gate is clear, duplicate or refused. */
static void let_go(struct jg_send *send, struct jg_buffer *bytes) {
    struct jg_lane *lane = send->lane;
    struct jg_cause cause;
    lane->moved_at = send->sent_at = lane->relay->connection->now;
    if (send->gate == JG_GATE_DUPLICATE) {
        drop_duplicate(send);
        return;
    }
    if (send->gate == JG_GATE_REFUSED) {
        gate_refusal(&cause);
    } else if (send->commit && send->commit->cause.fault) {
        cause = send->commit->cause;
    } else if (lane_check_size(lane, send->size, &cause) &&
               (lane->relay->ops->transmit(send, bytes) || jg_no_memory(&cause))) {
        unqueue(send);
        send_drop_bytes(send);
        jg_list_append(&lane->in_flight, &send->node);
        return;
    }
    finish(send, &cause);
}

static void answered(struct jg_request *request) {
    struct jg_send *send = JG_CONTAINER(request, struct jg_send, request);
    struct jg_connection *connection = send->lane->relay->connection;
    send->gate = gate_judge(send->lane->relay, request, true);
    if (send->queued) connection->host->wake(connection);
}

static void ask(struct jg_send *send) {
    send->request.answered = answered;
    if (send->gate == JG_GATE_NEW) gate_ask(send->lane->relay, &send->request, &send->gate);
}

static void ask_next(struct jg_lane *lane) {
    struct jg_send *send = JG_FIRST(&lane->queue, struct jg_send, node);
    jg_list_append(&lane->asked, &send->node);
    lane->asked_count++;
    ask(send);
}

/* Reservations held behind a waiting send could make two lanes wait for each other. */
static void take_back_questions(struct jg_lane *lane) {
    for (; lane->asked_count > 1; lane->asked_count--) {
        struct jg_send *send = JG_CONTAINER(lane->asked.previous, struct jg_send, node);
        if (!send->commit) {
            gate_release(lane->relay, &send->request);
            send->gate = JG_GATE_NEW;
        }
        jg_list_append(lane->queue.next, &send->node);
    }
}

/* A commit holds its ids until its sends are out, and one of those may be what the first send waits for. */
static bool let_commits_pass(struct jg_lane *lane) {
    if (jg_list_empty(&lane->relay->commits)) return false;
    struct jg_list *first = lane->asked.next;
    JG_EACH (send, &lane->queue, struct jg_send, node) {
        if (!send->commit) continue;
        jg_list_append(first, &send->node);
        lane->asked_count++;
    }
    return lane->asked.next != first;
}

static bool has_waiting(const struct jg_lane *lane) { return lane->asked_count || !jg_list_empty(&lane->queue); }

static void time_out(struct jg_lane *lane) {
    struct jg_relay *relay = lane->relay;
    uint64_t limit = limits_of(relay)->blocked_ms;
    if (relay->connection->now >= lane->moved_at + limit) {
        struct jg_cause cause;
        jg_cause_set(&cause, JG_FAULT_LIMIT,
                     "the broker has taken no message for %llu ms: it may be full, or blocked by an alarm",
                     (unsigned long long)limit);
        lane->moved_at = relay->connection->now;
        JG_EACH (send, &lane->asked, struct jg_send, node) {
            if (send->patient && !relay->impatient) continue;
            lane->asked_count--;
            finish(send, &cause);
        }
        JG_EACH (send, &lane->queue, struct jg_send, node) {
            if (!send->patient || relay->impatient) finish(send, &cause);
        }
    }
    jg_connection_due(relay->connection, lane->moved_at + limit);
}

/* False when the first send has to wait for the window. */
static bool advance_first(struct jg_lane *lane) {
    if (!lane->asked_count) ask_next(lane);
    struct jg_send *send = JG_FIRST(&lane->asked, struct jg_send, node);
    while (send->gate == JG_GATE_BUSY) {
        take_back_questions(lane);
        if (let_commits_pass(lane)) return true;
        gate_wait(lane->relay, &send->race, &send->gate);
        if (send->gate == JG_GATE_BUSY) return false;
        ask(send);
    }
    if (send->gate == JG_GATE_ASKING) {
        while (!send->race.since && lane->asked_count < ASK_AHEAD && !jg_list_empty(&lane->queue)) ask_next(lane);
        return false;
    }
    lane->asked_count--;
    let_go(send, &send->bytes);
    return true;
}

void lane_advance(struct jg_lane *lane) {
    if (has_waiting(lane)) jg_lane_open(lane);
    while (has_waiting(lane)) {
        if (lane->state != JG_LANE_OPEN || !lane->relay->ops->ready(lane)) {
            time_out(lane);
            break;
        }
        if (!advance_first(lane)) break;
    }
    if (has_waiting(lane)) jg_list_append(&lane->relay->busy_lanes, &lane->busy);
}

void lane_submit(struct jg_send *send, struct jg_buffer *bytes) {
    struct jg_lane *lane = send->lane;
    struct jg_relay *relay = lane->relay;
    bool first = !has_waiting(lane);
    relay->backlog++;
    if (!send->commit) lane->sends++;
    bool asked = bytes && first && lane->state == JG_LANE_OPEN && relay->ops->ready(lane);
    if (asked) ask(send);
    if (asked && send->gate >= JG_GATE_CLEAR) {
        let_go(send, bytes);
        return;
    }

    struct jg_cause cause;
    if (bytes && !send_keep(send, bytes, &cause)) {
        finish(send, &cause);
        return;
    }
    if (first) lane->moved_at = relay->connection->now;
    send->queued = true;
    relay->queued_bytes += send->size;
    lane->asked_count += asked;
    jg_list_append(asked ? &lane->asked : &lane->queue, &send->node);
    if (!jg_list_linked(&lane->busy)) jg_list_append(&relay->busy_lanes, &lane->busy);
}
