#include "fixture.h"

#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "jmsgate/log.h"

static _Atomic uint64_t uptime, wall;
static _Atomic unsigned boots;

static uint64_t read_uptime(void) { return uptime; }

static uint64_t read_wall(void) { return wall; }

static bool read_boot_id(char id[JG_BOOT_ID_SIZE]) {
    memset(id, 0, JG_BOOT_ID_SIZE);
    snprintf(id, JG_BOOT_ID_SIZE, "boot %u", boots);
    return true;
}

const struct jg_clock test_clock = {read_uptime, read_wall, read_boot_id};

void pass_time(uint64_t ms) {
    uptime += ms;
    wall += ms;
}

void step_wall_clock(int64_t ms) { wall += (uint64_t)ms; }

void reboot_machine(void) {
    boots++;
    uptime = 0;
}

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[1 << 20];
static size_t log_size;

/* The linker puts this in jg_log's place. */
__attribute__((format(printf, 3, 4))) void record_log(enum jg_level level, const char *who, const char *format,
                                                      ...) __asm__("__wrap_jg_log");
void record_log(enum jg_level level, const char *who, const char *format, ...) {
    (void)level, (void)who;
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&log_lock);
    if (log_size + 1024 < sizeof log_text) {
        vsnprintf(log_text + log_size, 1024, format, arguments);
        log_size += strlen(log_text + log_size) + 1;
    }
    pthread_mutex_unlock(&log_lock);
    va_end(arguments);
}

uint64_t logged(const char *text) {
    uint64_t sum = 0;
    pthread_mutex_lock(&log_lock);
    for (const char *line = log_text; line < log_text + log_size; line += strlen(line) + 1) {
        if (!strstr(line, text)) continue;
        char *end = NULL;
        uint64_t number = strtoull(strrchr(line, ' '), &end, 10);
        sum += number && !*end ? number : 1;
    }
    pthread_mutex_unlock(&log_lock);
    return sum;
}

static char root[64];
char folder[128];
struct jg_store *store;
struct jg_dedup *dedup;

int fixture_set_up(void **state) {
    (void)state;
    uptime = HOUR;
    wall = 1800000000000;
    snprintf(root, sizeof root, "/tmp/jmsgate-window-XXXXXX");
    assert_non_null(mkdtemp(root));
    snprintf(folder, sizeof folder, "%s/state/route", root);
    log_size = 0;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int fixture_tear_down(void **state) {
    (void)state;
    close_window();
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void open_window(size_t memory_limit) {
    struct jg_cause cause;
    struct jg_store_options options = {.directory = folder, .memory_limit = memory_limit};
    store = jg_store_open_on(&test_clock, &options, "test", &cause);
    if (!store) fail_msg("%s", cause.text);
    dedup = jg_dedup_new(store);
    assert_non_null(dedup);
}

void close_window(void) {
    jg_dedup_free(dedup);
    jg_store_close(store);
    dedup = NULL;
    store = NULL;
}

void restart_window(void) {
    close_window();
    open_window(0);
}

void sweep_all(void) {
    for (int i = 0; i < 64; i++) assert_true(jg_dedup_tick(dedup));
}

static uint64_t total_bytes;
static off_t fullest_size;
static char fullest[PATH_MAX];

static int measure(const char *path, const struct stat *status, int kind) {
    if (kind != FTW_F || !strstr(path, ".journal")) return 0;
    total_bytes += (uint64_t)status->st_size;
    if (status->st_size > fullest_size) {
        fullest_size = status->st_size;
        snprintf(fullest, sizeof fullest, "%s", path);
    }
    return 0;
}

uint64_t folder_bytes(void) {
    total_bytes = 0;
    fullest_size = -1;
    assert_int_equal(ftw(folder, measure, 8), 0);
    return total_bytes;
}

const char *fullest_file(void) {
    assert_true(folder_bytes() > 0);
    return fullest;
}

struct jg_claim id_claim(uint64_t id, uint64_t window_ms) {
    static const struct jg_key scope = {{1}};
    return (struct jg_claim){.key = jg_key_within(&scope, jg_span_of(&id, sizeof id)), .window_ms = window_ms};
}

struct jg_claim sequence_claim(uint64_t producer, uint64_t sequence) {
    struct jg_claim claim = id_claim(~producer, WINDOW);
    claim.kind = JG_CLAIM_SEQUENCE;
    claim.sequence = sequence;
    return claim;
}

enum jg_verdict reserve(struct jg_claim *claim) {
    assert_true(jg_dedup_reserve(dedup, &(struct jg_request){.claims = claim, .count = 1}));
    return claim->verdict;
}

enum jg_verdict send_claim(struct jg_claim claim) {
    enum jg_verdict verdict = reserve(&claim);
    if (verdict != JG_VERDICT_DUPLICATE) jg_dedup_confirm(dedup, &claim);
    return verdict;
}

uint64_t count_known(uint64_t first, uint64_t end) {
    uint64_t known = 0;
    for (uint64_t id = first; id < end; id++) {
        struct jg_claim claim = id_claim(id, 0);
        claim.kind = JG_CLAIM_PEEK;
        known += reserve(&claim) == JG_VERDICT_DUPLICATE;
    }
    return known;
}
