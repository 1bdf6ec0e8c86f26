/* An OpenWire stream. How it is split must not matter, and a command must survive being written and read again. */
#include "jmsgate/openwire_peer.h"
#include "jmsgate/text.h"
#include "target.h"

static void record_command(const struct ow_command *command, int version, struct jg_buffer *record) {
    struct jg_buffer first = {0}, second = {0};
    struct ow_command again;
    struct jg_cause cause;
    ow_describe(record, command);
    ow_encode(&first, version, command);
    CHECK(!first.failed, "type %d cannot be written", command->type);
    CHECK(ow_decode(jg_span_after(jg_buffer_span(&first), 4), version, &again, &cause), "%s", cause.text);
    ow_encode(&second, version, &again);
    CHECK(jg_span_equal(jg_buffer_span(&first), jg_buffer_span(&second)), "type %d changed", command->type);
    if (command->type == OW_EXCEPTION_RESPONSE) ow_exception_cause(&command->response.exception, &cause);
    jg_write_span(record, jg_buffer_span(&first));
    jg_buffer_deinit(&first);
    jg_buffer_deinit(&second);
}

/* False once the stream is broken. */
static bool take_piece(struct ow_peer *peer, struct jg_span piece, struct jg_buffer *record) {
    struct ow_command command;
    struct jg_cause cause;
    /* A copy of its own shows a read past the piece, or one after the call. */
    uint8_t *copy = malloc(piece.size);
    CHECK(copy, "no memory");
    ow_peer_feed(peer, jg_span_of(memcpy(copy, piece.at, piece.size), piece.size), 0);
    enum ow_event event = OW_EVENT_COMMAND;
    while (event != OW_EVENT_BROKEN && (event = ow_peer_next(peer, &command, &cause)) != OW_EVENT_NONE) {
        jg_write_u8(record, (uint8_t)event);
        if (event == OW_EVENT_COMMAND) record_command(&command, peer->version, record);
    }
    CHECK(event == OW_EVENT_BROKEN || ow_peer_keep(peer, &cause), "%s", cause.text);
    free(copy);
    return event != OW_EVENT_BROKEN;
}

static struct jg_buffer read_stream(struct jg_span stream, size_t max_frame, size_t step) {
    struct jg_buffer out = {0}, record = {0};
    struct jg_pool pool = {.limit = 1 << 20};
    struct jg_quota quota = {.pool = &pool, .limit = pool.limit};
    struct ow_peer peer = {.out = &out, .quota = &quota, .who = "peer", .max_frame = max_frame};
    ow_peer_start(&peer, max_frame, 0);
    for (size_t size; (size = stream.size < step ? stream.size : step); stream = jg_span_after(stream, size))
        if (!take_piece(&peer, jg_span_of(stream.at, size), &record)) break;
    uint64_t deadline = UINT64_MAX;
    CHECK(!ow_peer_tick(&peer, 1000, false, &deadline) || deadline > 1000, "a peer has asked for a busy loop");
    ow_peer_deinit(&peer);
    CHECK(!quota.used && !pool.granted, "the quota was not given back");
    jg_buffer_deinit(&out);
    return record;
}

static void run(struct jg_span input) {
    if (input.size < 3) return;
    size_t max_frame = input.at[0] & 1 ? 400 : 512 * 1024;
    struct jg_buffer whole = read_stream(jg_span_after(input, 2), max_frame, SIZE_MAX);
    struct jg_buffer split = read_stream(jg_span_after(input, 2), max_frame, input.at[1] + 1U);
    CHECK(jg_span_equal(jg_buffer_span(&whole), jg_buffer_span(&split)), "splitting changed what was read");
    jg_buffer_deinit(&whole);
    jg_buffer_deinit(&split);
}

/* Lines of "version name hex", each version starting with its handshake. */
static void seed(void) {
    static char name[64], hex[8192];
    struct jg_buffer stream = {0};
    FILE *file = fopen(SOURCE_ROOT "/tests/unit/openwire/stock_frames.txt", "r");
    CHECK(file, "%m");
    for (size_t handshake = 0, line = 0; fscanf(file, "%*s %63s %8191s", name, hex) == 2; line++) {
        bool opens = strcmp(name, "handshake") == 0;
        jg_buffer_truncate(&stream, opens ? 0 : handshake);
        if (opens) jg_write_u16(&stream, 6);
        for (const uint8_t *at = (uint8_t *)hex; at[0] && at[1]; at += 2)
            jg_write_u8(&stream, (uint8_t)(jg_hex_digit(at[0]) * 16 + jg_hex_digit(at[1])));
        if (opens) handshake = stream.size;
        add_seed(jg_buffer_span(&stream));
    }
    (void)fclose(file);
    jg_buffer_deinit(&stream);
}

const struct target openwire_target = {"openwire", run, seed};
