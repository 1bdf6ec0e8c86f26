/* Holds a transaction's sends, and at commit checks them all before the first one goes out. */
#include <stdlib.h>

#include "internal.h"

struct held {
    struct jg_send send;
    struct jg_list member; /* of the commit, while send.node serves the lane */
    struct jg_entry entry;
};

#define EACH_HELD(item, commit) JG_EACH (item, &(commit)->sends, struct held, member)

void jg_commit_init(struct jg_commit *commit, struct jg_relay *relay) {
    *commit = (struct jg_commit){.relay = relay};
    jg_list_init(&commit->sends);
}

void jg_commit_spoil(struct jg_commit *commit, const struct jg_cause *cause) {
    if (!commit->cause.fault) commit->cause = *cause;
}

static void refuse(struct jg_commit *commit, const struct jg_lane *lane, const struct jg_cause *cause) {
    if (!commit->cause.fault) jg_relay_count_refusal(commit->relay, lane->destination.name, cause);
    jg_commit_spoil(commit, cause);
}

static void send_done(struct jg_send *send, const struct jg_cause *cause) {
    struct jg_commit *commit = send->commit;
    commit->unsettled--;
    send->accepted = !cause;
    commit->accepted += send->accepted;
    if (cause) refuse(commit, send->lane, cause);
}

static bool hold(struct jg_commit *commit, struct jg_send *send, struct jg_message *message, struct jg_cause *cause) {
    struct jg_buffer *encoded = &station_of(commit->relay)->encoded;
    size_t limit = limits_of(commit->relay)->transaction_size;
    bool held = send_prepare(send, message, encoded, cause) &&
                (commit->size + send->size <= limit ||
                 jg_fail(cause, JG_FAULT_LIMIT, "the transaction is larger than the limit of %zu bytes", limit)) &&
                send_keep(send, encoded, cause);
    jg_buffer_clear(encoded);
    return held;
}

bool jg_commit_add(struct jg_commit *commit, struct jg_lane *lane, struct jg_message *message, struct jg_cause *cause) {
    struct held *held = calloc(1, sizeof *held);
    if (held) held->send = (struct jg_send){.lane = lane, .done = send_done};
    if (held ? !hold(commit, &held->send, message, cause) : !jg_no_memory(cause)) {
        if (held) send_drop_bytes(&held->send);
        free(held);
        refuse(commit, lane, cause);
        return false;
    }
    held->send.commit = commit;
    commit->size += held->send.size;
    lane->sends++;
    jg_list_append(&commit->sends, &held->member);
    return true;
}

void jg_commit_start(struct jg_commit *commit) {
    commit->state = JG_COMMIT_OPENING;
    jg_list_append(&commit->relay->commits, &commit->node);
}

void commits_lose_lane(struct jg_lane *lane, const struct jg_cause *cause) {
    JG_EACH (commit, &lane->relay->commits, struct jg_commit, node) {
        if (commit->state >= JG_COMMIT_PUBLISHING) continue;
        EACH_HELD (held, commit) {
            if (held->send.lane == lane) refuse(commit, lane, cause);
        }
    }
}

/* True once every lane is authorised and every size allowed. */
static bool check_lanes(struct jg_commit *commit) {
    bool open = true;
    struct jg_cause cause;
    EACH_HELD (held, commit) {
        struct jg_lane *lane = held->send.lane;
        if (!commit->cause.fault) jg_lane_open(lane);
        if (lane->state != JG_LANE_OPEN)
            open = false;
        else if (!lane_check_size(lane, held->send.size, &cause))
            refuse(commit, lane, &cause);
    }
    return open;
}

static void answered(struct jg_request *request) {
    struct jg_commit *commit = JG_CONTAINER(request, struct jg_commit, request);
    commit->gate = gate_judge(commit->relay, request, false);
    commit->relay->connection->host->wake(commit->relay->connection);
}

static bool has_claim(const struct held *held) {
    return held->send.request.count && held->send.gate != JG_GATE_DUPLICATE;
}

/* Marks the commit's own repeats as duplicates, and gathers the other ids into one request. */
static void gather_claims(struct jg_commit *commit) {
    struct jg_table seen = {0};
    EACH_HELD (held, commit) {
        struct jg_span key = JG_KEY(held->send.claims[0].key);
        bool repeat = has_claim(held) && jg_table_find(&seen, key);
        held->send.gate = repeat ? JG_GATE_DUPLICATE : JG_GATE_CLEAR;
        if (has_claim(held)) jg_table_add(&seen, &held->entry, key);
    }
    size_t count = seen.count;
    jg_table_deinit(&seen);
    commit->request =
        (struct jg_request){.claims = count ? calloc(count, sizeof(struct jg_claim)) : NULL, .answered = answered};
    if (!commit->request.claims) {
        if (count) (void)jg_no_memory(&commit->cause);
        return;
    }
    EACH_HELD (held, commit) {
        if (has_claim(held)) commit->request.claims[commit->request.count++] = held->send.claims[0];
    }
}

/* True once the ids are ours, and each is back with its send. */
static bool reserve(struct jg_commit *commit) {
    for (;;) {
        if (commit->gate == JG_GATE_BUSY) gate_wait(commit->relay, &commit->race, &commit->gate);
        if (commit->gate != JG_GATE_NEW) break;
        gate_ask(commit->relay, &commit->request, &commit->gate);
    }
    if (commit->gate == JG_GATE_REFUSED) {
        struct jg_cause cause;
        gate_refusal(&cause);
        refuse(commit, JG_FIRST(&commit->sends, struct held, member)->send.lane, &cause);
    }
    if (commit->gate != JG_GATE_CLEAR) return false;

    const struct jg_claim *claim = commit->request.claims;
    EACH_HELD (held, commit) {
        if (claim && has_claim(held)) {
            held->send.claims[0] = *claim;
            if (claim++->verdict == JG_VERDICT_DUPLICATE) held->send.gate = JG_GATE_DUPLICATE;
        }
        commit->outgoing += held->send.gate == JG_GATE_CLEAR;
    }
    commit->request.count = 0;
    return true;
}

static void submit(struct jg_send *send) {
    send->commit->unsettled++;
    lane_submit(send, NULL);
}

static void publish_rest(struct jg_commit *commit) {
    commit->scouting = false;
    EACH_HELD (held, commit) {
        if (!commit->cause.fault && held->send.gate == JG_GATE_CLEAR && &held->send != commit->scout)
            submit(&held->send);
    }
}

void commit_advance(struct jg_commit *commit) {
    if (commit->state == JG_COMMIT_OPENING && check_lanes(commit) && !commit->cause.fault) {
        commit->state = JG_COMMIT_RESERVING;
        gather_claims(commit);
    }
    if (commit->state == JG_COMMIT_RESERVING && !commit->cause.fault && reserve(commit)) {
        commit->state = JG_COMMIT_PREPARED;
        commit->relay->ops->prepared(commit);
    }
    if (commit->scouting && !commit->unsettled) publish_rest(commit);
    if (commit->state < JG_COMMIT_PREPARED ? commit->cause.fault
                                           : commit->state == JG_COMMIT_PUBLISHING && !commit->unsettled) {
        commit->state = JG_COMMIT_PUBLISHED;
        commit->relay->ops->published(commit);
    }
}

void jg_commit_publish(struct jg_commit *commit) {
    commit->state = JG_COMMIT_PUBLISHING;
    /* A right that could not be checked is tried first, so that lacking it publishes nothing. */
    EACH_HELD (held, commit) {
        if (commit->cause.fault || held->send.gate != JG_GATE_CLEAR || !held->send.lane->on_trial) continue;
        commit->scout = &held->send;
        commit->scouting = true;
        submit(commit->scout);
        return;
    }
    publish_rest(commit);
}

void jg_commit_end(struct jg_commit *commit, bool stored) {
    struct jg_relay *relay = commit->relay;
    struct jg_station *station = station_of(relay);
    gate_release(relay, &commit->request);
    free(commit->request.claims);
    commit->request = (struct jg_request){0};
    for (struct held *held; (held = JG_POP(&commit->sends, struct held, member)); free(held)) {
        struct jg_send *send = &held->send;
        if (stored && send->accepted) {
            if (send->request.count) jg_dedup_confirm(station->dedup, &send->claims[0]);
            relay_count_message(relay, relay->direction, send->size);
        } else if (stored && !commit->cause.fault && send->gate == JG_GATE_DUPLICATE) {
            jg_count_duplicate(station->metrics, send->id_kind, relay->connection->name, send->lane->destination.name);
        }
        gate_release(relay, &send->request);
        send_drop_bytes(send);
        send->lane->sends--;
    }
    jg_list_remove(&commit->node);
    relay->outcomes++;
}
