#include "segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 8 * JG_BLOCK_SIZE,
    GRACE_MS = 60000, /* records that outlive the bulk of their file by less are not worth copying */
};

struct jg_segment_name jg_segment_name(uint64_t number) {
    struct jg_segment_name name;
    (void)snprintf(name.text, sizeof name.text, "v%d-%012" PRIu64 ".journal", JG_JOURNAL_VERSION, number);
    return name;
}

bool jg_segment_parse_name(const char *name, unsigned long *version, uint64_t *number) {
    if (name[0] != 'v') return false;
    char *end = NULL;
    *version = strtoul(name + 1, &end, 10);
    if (end == name + 1 || *end != '-') return false;
    *number = strtoull(end + 1, &end, 10);
    if (*version == JG_JOURNAL_VERSION) return strcmp(name, jg_segment_name(*number).text) == 0;
    return strcmp(end, ".journal") == 0;
}

struct jg_segment *jg_segment_create(int folder, uint64_t number, size_t size, bool prefault) {
    struct jg_segment *segment = calloc(1, sizeof *segment);
    if (!segment) return NULL;
    segment->number = number;
    segment->size = size;
    segment->file = openat(folder, jg_segment_name(number).text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int error = segment->file < 0 ? errno : posix_fallocate(segment->file, 0, (off_t)size);
    void *map = error ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment->file, 0);
    if (map == MAP_FAILED) {
        if (!error) error = errno;
        if (segment->file >= 0) close(segment->file);
        jg_segment_remove(segment, folder);
        errno = error;
        return NULL;
    }
    segment->map = map;
    /* In pieces, because a worker that needs memory waits for each call. */
    for (size_t done = 0; prefault && done < size; done += READ_SIZE)
        (void)madvise(segment->map + done, READ_SIZE, MADV_POPULATE_WRITE);
    return segment;
}

void jg_segment_finish(struct jg_segment *segment) {
    if (!segment->map) return;
    munmap(segment->map, segment->size);
    segment->map = NULL;
    if (segment->handed_out < segment->size && ftruncate(segment->file, (off_t)segment->handed_out) == 0)
        segment->size = segment->handed_out;
    close(segment->file);
}

void jg_segment_remove(struct jg_segment *segment, int folder) {
    jg_segment_finish(segment);
    (void)unlinkat(folder, jg_segment_name(segment->number).text, 0);
    free(segment);
}

static _Thread_local uint8_t *volatile storing;
static struct sigaction unguarded;
static size_t page_size;

/* Lets the store finish, into a page that belongs to no file. */
static void on_bus_error(int signal_number, siginfo_t *info, void *context) {
    (void)context;
    uint8_t *at = storing;
    if (at && (uintptr_t)info->si_addr / page_size == (uintptr_t)at / page_size &&
        mmap(at - (uintptr_t)at % page_size, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
             -1, 0) != MAP_FAILED) {
        storing = NULL;
        return;
    }
    sigaction(signal_number, &unguarded, NULL);
    (void)raise(signal_number);
}

void jg_segment_guard(void) {
    struct sigaction guard = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, previous;
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &guard, &previous);
    if (previous.sa_sigaction != on_bus_error) unguarded = previous;
}

bool jg_segment_store(uint8_t *at, const struct jg_record *record) {
    storing = at;
    atomic_signal_fence(memory_order_seq_cst);
    jg_record_encode(record, at);
    atomic_signal_fence(memory_order_seq_cst);
    bool stored = storing != NULL;
    storing = NULL;
    return stored;
}

/* lives[n] counts records with less than 2^n ms to go. One long window must not keep a file of short ones. */
static void schedule(struct jg_segment *segment, const uint64_t lives[64], uint64_t now) {
    uint64_t total = 0, expired = 0;
    for (unsigned n = 0; n < 64; n++) total += lives[n];
    unsigned bulk = 0;
    while ((expired += lives[bulk]) * 4 < total * 3) bulk++;
    uint64_t due = now + (UINT64_C(1) << bulk) + GRACE_MS;
    segment->due = due < segment->latest ? due : segment->latest;
}

int64_t jg_segment_read(struct jg_segment *segment, int folder, uint64_t now, jg_record_visitor *visit, void *context) {
    int file = openat(folder, jg_segment_name(segment->number).text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return -1;
    off_t size = lseek(file, 0, SEEK_END);
    int64_t damaged = size % JG_BLOCK_SIZE != 0; /* cut short */
    uint64_t lives[64] = {0}, latest = 0;
    size_t step = READ_SIZE;
    for (off_t offset = 0; offset < size;) {
        uint8_t bytes[READ_SIZE];
        ssize_t got = pread(file, bytes, step, offset);
        if (got < 0 && step > JG_BLOCK_SIZE) { /* find the bad blocks, and lose only those */
            step = JG_BLOCK_SIZE;
            continue;
        }
        if (got < 0) damaged += JG_BLOCK_SIZE / JG_RECORD_SIZE;
        offset += (off_t)step;
        struct jg_record records[READ_SIZE / JG_RECORD_SIZE];
        size_t count = 0;
        for (ssize_t at = 0; at + JG_RECORD_SIZE <= got; at += JG_RECORD_SIZE) {
            enum jg_record_state state = jg_record_decode(bytes + at, &records[count]);
            damaged += state == JG_RECORD_DAMAGED;
            if (state != JG_RECORD_SOUND) continue;
            uint64_t expiry = records[count].expiry;
            lives[expiry > now ? 64 - __builtin_clzll(expiry - now) : 0]++;
            if (expiry > latest) latest = expiry;
            count += expiry > now;
        }
        if (visit) visit(context, records, count);
    }
    close(file);
    segment->latest = latest;
    schedule(segment, lives, now);
    return damaged;
}
