#pragma once

#include "jmsgate/relay.h"
#include "jmsgate/table.h"

static inline struct jg_station *station_of(const struct jg_relay *relay) { return relay->connection->station; }
static inline const struct jg_limits *limits_of(const struct jg_relay *relay) {
    return &station_of(relay)->route->limits;
}

/* identity.c */
struct jg_key relay_scope(const struct jg_route *route, const char *purpose, const struct jg_span *parts, size_t count);
struct jg_key relay_id_key(const struct jg_key *scope, const struct jg_dedup_settings *settings,
                           const struct jg_message *message, struct jg_span id);
/* The content hash in hex, in the message's arena. */
JG_CHECKED bool relay_content_stamp(struct jg_message *message, const struct jg_dedup_id *id, struct jg_span *stamp,
                                    struct jg_cause *cause);
JG_CHECKED bool relay_mark_inherited(const struct jg_dedup_settings *settings, enum jg_direction direction,
                                     struct jg_message *message, struct jg_cause *cause);
/* Moves the broker's own id property out of its sight, or back. */
JG_CHECKED bool relay_hide_id(const struct jg_relay *relay, struct jg_message *message, bool hide);

/* gate.c: asking the window, for a send and a commit alike. */
void gate_ask(struct jg_relay *relay, struct jg_request *request, enum jg_gate *gate);
/* Reads the verdicts. A duplicate among a commit's claims leaves the gate clear. */
enum jg_gate gate_judge(struct jg_relay *relay, const struct jg_request *request, bool any_duplicate_decides);
/* For a busy gate: reopens it when it is time to ask again, or clears it when the wait is over. */
void gate_wait(struct jg_relay *relay, struct jg_race *race, enum jg_gate *gate);
void gate_release(struct jg_relay *relay, struct jg_request *request);
void gate_refusal(struct jg_cause *cause);

/* receipt.c: keeps the question or the answer that a receipt has for the same key. */
void receipt_set(struct jg_receipt *receipt, struct jg_relay *relay, struct jg_key key, uint64_t window_ms);

/* send.c */
JG_CHECKED bool send_prepare(struct jg_send *send, struct jg_message *message, struct jg_buffer *out,
                             struct jg_cause *cause);
/* Keeps the bytes in the send, charged to the connection. */
JG_CHECKED bool send_keep(struct jg_send *send, struct jg_buffer *bytes, struct jg_cause *cause);
void send_drop_bytes(struct jg_send *send);
JG_CHECKED bool lane_check_size(const struct jg_lane *lane, size_t size, struct jg_cause *cause);

/* lane.c */
/* Takes over a prepared send. `bytes` is NULL if the send keeps its own already. */
void lane_submit(struct jg_send *send, struct jg_buffer *bytes);
void lane_advance(struct jg_lane *lane);

/* commit.c */
void commit_advance(struct jg_commit *commit);
void commits_lose_lane(struct jg_lane *lane, const struct jg_cause *cause);

static inline void relay_count_message(struct jg_relay *relay, enum jg_direction direction, size_t size) {
    jg_count(&station_of(relay)->metrics->messages[direction], 1);
    jg_count(&station_of(relay)->metrics->bytes[direction], size);
}
