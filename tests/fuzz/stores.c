/* What the duplicate window reads: its journal, and a Valkey server's replies. */
#include "../../src/dedup/segment.h"
#include "target.h"

enum { MOST_RECORDS = 128, CLAIMS = 3 };

static struct jg_store *open_store(struct jg_store_options options) {
    struct jg_cause cause;
    struct jg_store *store = jg_store_open(&options, "store", &cause);
    CHECK(store, "%s", cause.text);
    return store;
}

/* A mutation never hits the checksum, so records with an odd first byte are given a right one. */
static void seal(uint8_t bytes[JG_RECORD_SIZE]) {
    struct jg_reader in = jg_reader_of(jg_span_of(bytes, JG_RECORD_SIZE));
    struct jg_record record;
    jg_read_into(&in, &record.key, sizeof record.key);
    uint64_t packed = jg_read_u64(&in);
    record.expiry = packed >> 20;
    record.count = packed >> 8 & JG_RECORD_MAX_COUNT;
    record.first = (packed & 0xff) << 32 | jg_read_u32(&in);
    jg_record_encode(&record, bytes);
}

/* Whatever else the file holds, the store opens and knows each sound id. */
static void run_journal(struct jg_span input) {
    uint8_t file[MOST_RECORDS * JG_RECORD_SIZE];
    size_t size = input.size < sizeof file ? input.size : sizeof file;
    memcpy(file, input.at, size);
    for (size_t at = 0; at + JG_RECORD_SIZE <= size; at += JG_RECORD_SIZE)
        if (file[at] & 1) seal(file + at);
    scratch_empty();
    scratch_file(jg_segment_name(1).text, jg_span_of(file, size));
    if (size && file[0] & 2) scratch_file("v1.clock", input);
    struct jg_store *store = open_store((struct jg_store_options){.directory = scratch_folder()});
    struct jg_dedup *dedup = jg_dedup_new(store);
    for (size_t at = 0; at + JG_RECORD_SIZE <= size; at += JG_RECORD_SIZE) {
        struct jg_record record;
        if (jg_record_decode(file + at, &record) != JG_RECORD_SOUND) continue;
        struct jg_claim claim = {record.key, record.first, 1000,
                                 .kind = record.count ? JG_CLAIM_SEQUENCE : JG_CLAIM_ID};
        CHECK(jg_dedup_reserve(dedup, &(struct jg_request){.claims = &claim, .count = 1}), "no verdict");
        CHECK(record.count || record.expiry < jg_system_clock.wall_ms() + 60000 ||
                  claim.verdict == JG_VERDICT_DUPLICATE,
              "a live id was forgotten");
        jg_dedup_release(dedup, &claim);
    }
    jg_dedup_free(dedup);
    jg_store_close(store);
}

static void seed_journal(void) {
    uint8_t file[8][JG_RECORD_SIZE];
    for (uint8_t i = 0; i < 8; i++) {
        struct jg_record record = {{{1, i / 3}}, JG_TIME_LIMIT / 2 + i, i < 3 ? 0 : 10U * i, i < 3 ? 0 : 10};
        jg_record_encode(&record, file[i]);
    }
    add_seed(JG_KEY(file));
}

struct question {
    struct jg_request request;
    struct jg_claim claims[CLAIMS];
    bool awaited;
};

static void answered(struct jg_request *request) {
    struct question *question = JG_CONTAINER(request, struct question, request);
    CHECK(question->awaited, "an answer came twice");
    question->awaited = false;
}

static void ask_anew(struct jg_dedup *dedup, struct question *question, uint8_t choice) {
    jg_dedup_cancel(dedup, &question->request);
    for (size_t i = 0; i < question->request.count; i++)
        (choice & 8 ? jg_dedup_confirm : jg_dedup_release)(dedup, &question->claims[i]);
    question->request = (struct jg_request){question->claims, 1 + choice / 16U % CLAIMS, answered, NULL};
    for (size_t i = 0; i < CLAIMS; i++)
        question->claims[i] = (struct jg_claim){{{(uint8_t)i, choice}}, 2, 1000, .kind = (enum jg_claim_kind)i};
    question->awaited = !jg_dedup_reserve(dedup, &question->request);
}

/* The input is pieces of the server's stream, each after a choice of what to ask and its length. */
static void run_valkey(struct jg_span input) {
    struct question questions[4] = {0};
    struct jg_reader in = jg_reader_of(input);
    bool login = jg_read_u8(&in) & 1;
    struct jg_store *store = open_store((struct jg_store_options){.shared = true, .password = login ? "secret" : NULL});
    struct jg_dedup *dedup = jg_dedup_new(store);
    jg_dedup_connected(dedup);
    while (in.left > 2) {
        uint8_t choice = jg_read_u8(&in);
        if (choice & 4) ask_anew(dedup, &questions[choice % 4], choice);
        jg_dedup_flush(dedup);
        jg_buffer_clear(jg_dedup_output(dedup));
        struct jg_span piece = jg_read_span(&in, jg_read_u8(&in));
        if (!piece.size || jg_dedup_receive(dedup, piece)) continue;
        jg_dedup_lost(dedup, "refused");
        jg_dedup_connected(dedup);
    }
    jg_dedup_lost(dedup, "closed");
    (void)jg_dedup_tick(dedup);
    for (size_t i = 0; i < JG_COUNT(questions); i++) CHECK(!questions[i].awaited, "a question outlived the stream");
    jg_dedup_free(dedup);
    jg_store_close(store);
}

static void seed_valkey(void) {
    static const char *const replies[] = {
        "+OK\r\n",
        "$22\r\n\nmaxmemory_policy:lru\r\r\n",
        "$40\r\n0123456789012345678901234567890123456789\r\n",
        "$8\r\n12345678\r\n",
        "$1\r\nF\r\n",
        "$1\r\nD\r\n",
        "-NOSCRIPT no such script\r\n",
    };
    struct jg_buffer seed = {0};
    jg_write_u8(&seed, 1);
    for (size_t i = 0; i < JG_COUNT(replies); i++) {
        jg_write_u8(&seed, i < 4 ? 0 : (uint8_t)i);
        jg_write_u8(&seed, (uint8_t)strlen(replies[i]));
        jg_write_span(&seed, jg_span_text(replies[i]));
    }
    add_seed_buffer(&seed);
}

const struct target journal_target = {"journal", run_journal, seed_journal};
const struct target valkey_target = {"valkey", run_valkey, seed_valkey};
