#include "jmsgate/openwire_peer.h"

#include "codec.h"
#include "jmsgate/log.h"

enum {
    PREFIX = 4,
    INACTIVITY_MS = 30000, /* ActiveMQ's own offers */
    INACTIVITY_DELAY_MS = 10000,
    SHORTEST_BEAT_MS = 10, /* so that a peer cannot ask for a busy loop */
    /* Kept without charge, so that acknowledgements still arrive when messages have used up the quota. */
    FREE_BYTES = JG_MAX_LOGIN_FRAME + PREFIX,
    IDLE_CAPACITY = 4096,
};

static void trace(const struct ow_peer *peer, const char *direction, const struct ow_command *command) {
    struct jg_buffer line = {0};
    ow_describe(&line, command);
    jg_log(JG_TRACE, peer->who, "openwire %s %s", direction, jg_buffer_text(&line));
    jg_buffer_deinit(&line);
}

void ow_peer_send(struct ow_peer *peer, const struct ow_command *command) {
    if (peer->mute) return;
    if (jg_tracing()) trace(peer, "->", command);
    ow_encode(peer->out, peer->version, command);
    peer->wrote = true;
}

static void send_keep_alive(struct ow_peer *peer) {
    ow_peer_send(peer, &(struct ow_command){.type = OW_KEEP_ALIVE_INFO});
}

void ow_peer_start(struct ow_peer *peer, size_t offered_max_frame, uint64_t now) {
    peer->peer_max_frame = offered_max_frame;
    peer->read_at = peer->written_at = now;
    ow_peer_send(peer, &(struct ow_command){.type = OW_WIRE_FORMAT_INFO,
                                            .wire_format_info = {.version = OW_NEWEST_VERSION,
                                                                 .inactivity_ms = INACTIVITY_MS,
                                                                 .inactivity_delay_ms = INACTIVITY_DELAY_MS,
                                                                 .max_frame_size = (int64_t)offered_max_frame,
                                                                 .provider_name = JG_LITERAL("jmsgate"),
                                                                 .provider_version = JG_LITERAL(JMSGATE_VERSION)}});
}

static uint64_t lower_offer(int64_t theirs, int64_t ours) {
    return theirs <= 0 ? 0 : (uint64_t)(theirs < ours ? theirs : ours);
}

static bool negotiate(struct ow_peer *peer, const struct ow_wire_format_info *theirs, struct jg_cause *cause) {
    if (theirs->version < OW_OLDEST_VERSION)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED, "OpenWire version %d is too old: the gateway speaks %d to %d",
                       theirs->version, OW_OLDEST_VERSION, OW_NEWEST_VERSION);
    peer->negotiated = true;
    peer->version = theirs->version < OW_NEWEST_VERSION ? theirs->version : OW_NEWEST_VERSION;
    peer->is_java = jg_span_is(theirs->provider_name, "ActiveMQ");
    peer->shows_id_text = peer->is_java && peer->version >= OW_TEXT_VIEW_VERSION;
    struct jg_span release = theirs->provider_version, major = JG_ABSENT;
    peer->is_jakarta = peer->is_java && jg_span_split(&release, '.', &major) && release.at &&
                       (major.size == 2 || (major.size == 1 && major.at[0] >= '6'));
    if (theirs->max_frame_size > 0 && (uint64_t)theirs->max_frame_size < peer->peer_max_frame)
        peer->peer_max_frame = (size_t)theirs->max_frame_size;
    peer->inactivity_ms = lower_offer(theirs->inactivity_ms, INACTIVITY_MS);
    peer->inactivity_delay_ms = lower_offer(theirs->inactivity_delay_ms, INACTIVITY_DELAY_MS);
    peer->watched_from = peer->read_at + peer->inactivity_delay_ms;
    return true;
}

void ow_peer_feed(struct ow_peer *peer, struct jg_span bytes, uint64_t now) {
    peer->input = bytes;
    peer->read_at = now;
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static size_t charge_for(size_t kept) { return kept > FREE_BYTES ? kept : 0; }

/* Makes room, and pays, for `pending` to reach `size` bytes. */
static bool reserve(struct ow_peer *peer, size_t size) {
    size_t charge = charge_for(size);
    if (charge > peer->charged) {
        if (!jg_quota_take(peer->quota, charge - peer->charged)) return false;
        peer->charged = charge;
    }
    if (size <= peer->pending.size + peer->pending.room || jg_buffer_grow(&peer->pending, size - peer->pending.size))
        return true;
    peer->pending.failed = false;
    return false;
}

/* Drops what the last event borrowed, and as much of a refused frame as has arrived. */
static void drop_used(struct ow_peer *peer) {
    size_t size = peer->lent + peer->discarding, kept = smaller(size, peer->pending.size);
    if (kept) {
        jg_buffer_consume(&peer->pending, kept);
        size_t charge = charge_for(peer->pending.size);
        if (charge < peer->charged) {
            jg_quota_give(peer->quota, peer->charged - charge);
            peer->charged = charge;
        }
    }
    size_t fed = smaller(size - kept, peer->input.size);
    peer->input = jg_span_after(peer->input, fed);
    peer->lent = 0;
    peer->discarding = size - kept - fed;
}

/* The next `size` bytes of the stream in one piece, or absent until they have all arrived. */
static struct jg_span gather(struct ow_peer *peer, size_t size) {
    if (!peer->pending.size) return peer->input.size >= size ? jg_span_of(peer->input.at, size) : JG_ABSENT;
    if (peer->pending.size < size) {
        size_t more = smaller(size - peer->pending.size, peer->input.size);
        jg_write(&peer->pending, peer->input.at, more);
        peer->input = jg_span_after(peer->input, more);
    }
    return peer->pending.size >= size ? jg_span_of(peer->pending.at, size) : JG_ABSENT;
}

static enum ow_event not_openwire(struct jg_span start, struct jg_cause *cause) {
    const char *hint = "";
    if (jg_span_starts(start, JG_LITERAL("AMQP"))) hint = ": it speaks AMQP";
    if ((start.at[0] == 0x15 || start.at[0] == 0x16) && start.at[1] == 3) hint = ": it speaks TLS, which needs ssl://";
    jg_cause_set(cause, JG_FAULT_PROTOCOL, "the peer did not begin with an OpenWire handshake%s", hint);
    return OW_EVENT_BROKEN;
}

static enum ow_event refuse_frame(struct ow_peer *peer, size_t size, uint8_t type, struct ow_command *command,
                                  struct jg_cause *cause) {
    if (size > peer->max_frame)
        jg_cause_set(cause, JG_FAULT_TOO_LARGE, "a frame of %zu bytes is past the gateway's limit of %zu", size,
                     peer->max_frame);
    else
        jg_cause_set(cause, JG_FAULT_LIMIT, "the gateway has no memory to spare for a frame of %zu bytes", size);
    if (!ow_is_message(type) && type != OW_MESSAGE_DISPATCH) return OW_EVENT_BROKEN;
    struct jg_span head = gather(peer, smaller(PREFIX + size, FREE_BYTES));
    if (!head.at) return OW_EVENT_NONE;
    if (!ow_decode_head(jg_span_after(head, PREFIX), peer->version, command)) return OW_EVENT_BROKEN;
    peer->discarding = PREFIX + size;
    return OW_EVENT_OVERSIZED;
}

static enum ow_event next_frame(struct ow_peer *peer, struct ow_command *command, struct jg_cause *cause) {
    drop_used(peer);
    struct jg_span start = gather(peer, PREFIX + 1);
    if (!start.at) return OW_EVENT_NONE;
    struct jg_reader in = jg_reader_of(start);
    size_t size = jg_read_u32(&in);
    uint8_t type = jg_read_u8(&in);
    if (!peer->negotiated && (type != OW_WIRE_FORMAT_INFO || size > JG_MAX_LOGIN_FRAME))
        return not_openwire(start, cause);
    if (!size || size > INT32_MAX || (peer->negotiated && type == OW_WIRE_FORMAT_INFO)) {
        jg_cause_set(cause, JG_FAULT_PROTOCOL, "an OpenWire frame of type %u and size %d has no place here", type,
                     (int32_t)size);
        return OW_EVENT_BROKEN;
    }
    bool whole = (peer->pending.size ? peer->pending.size : peer->input.size) >= PREFIX + size;
    if (size > peer->max_frame || (!whole && !reserve(peer, PREFIX + size)))
        return refuse_frame(peer, size, type, command, cause);
    struct jg_span frame = gather(peer, PREFIX + size);
    if (!frame.at) return OW_EVENT_NONE;
    peer->lent = frame.size;
    peer->frame = jg_span_after(frame, PREFIX);
    return ow_decode(peer->frame, peer->version, command, cause) ? OW_EVENT_COMMAND : OW_EVENT_BROKEN;
}

enum ow_event ow_peer_next(struct ow_peer *peer, struct ow_command *command, struct jg_cause *cause) {
    for (;;) {
        enum ow_event event = next_frame(peer, command, cause);
        if (peer->pending.failed) {
            (void)jg_no_memory(cause);
            return OW_EVENT_BROKEN;
        }
        if (event != OW_EVENT_COMMAND) return event;
        if (jg_tracing()) trace(peer, "<-", command);
        if (command->type == OW_WIRE_FORMAT_INFO)
            return negotiate(peer, &command->wire_format_info, cause) ? OW_EVENT_NEGOTIATED : OW_EVENT_BROKEN;
        if (command->type != OW_KEEP_ALIVE_INFO && command->type != OW_NULL) return event;
        /* Bytes that wait to be written answer it just as well, so a peer that never reads cannot pile answers up. */
        if (command->response_required && peer->out->size < JG_LOW_WATER) send_keep_alive(peer);
    }
}

bool ow_peer_keep(struct ow_peer *peer, struct jg_cause *cause) {
    drop_used(peer);
    struct jg_span rest = peer->input;
    peer->input = JG_ABSENT;
    if (!reserve(peer, peer->pending.size + rest.size)) return jg_no_memory(cause);
    jg_write_span(&peer->pending, rest);
    if (!peer->pending.size && peer->pending.room > IDLE_CAPACITY) jg_buffer_deinit(&peer->pending);
    return true;
}

bool ow_peer_tick(struct ow_peer *peer, uint64_t now, bool paused, uint64_t *deadline) {
    if (!peer->inactivity_ms) return true;
    uint64_t beat = peer->inactivity_ms / 3 > SHORTEST_BEAT_MS ? peer->inactivity_ms / 3 : SHORTEST_BEAT_MS;
    if (!peer->wrote && now >= peer->written_at + beat) send_keep_alive(peer);
    if (peer->wrote) peer->written_at = now;
    peer->wrote = false;
    if (peer->written_at + beat < *deadline) *deadline = peer->written_at + beat;

    if (paused) peer->read_at = now;
    /* ActiveMQ gives up after one to two periods of silence. */
    uint64_t dead_at =
        (peer->read_at > peer->watched_from ? peer->read_at : peer->watched_from) + peer->inactivity_ms * 3 / 2;
    if (now > dead_at) return false;
    if (!paused && dead_at + 1 < *deadline) *deadline = dead_at + 1;
    return true;
}

void ow_peer_deinit(struct ow_peer *peer) {
    if (peer->charged) jg_quota_give(peer->quota, peer->charged);
    peer->charged = peer->lent = peer->discarding = 0;
    peer->input = JG_ABSENT;
    jg_buffer_deinit(&peer->pending);
}
