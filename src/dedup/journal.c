#include "journal.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "folder.h"
#include "tally.h"

enum {
    SMALL_SEGMENT = 256 * 1024,      /* while traffic is light */
    LARGE_SEGMENT = 2 * 1024 * 1024, /* once one has been filled */
    SPARES = 2,
    PREFETCH_AHEAD = 128,
    SEGMENT_AGE_MS = 60000, /* after which a file is sealed, full or not, so that it can be removed in time */
    SYNC_MS = 400,          /* leaves the disk more than half of the second that a power cut may cost */
    RETRY_MS = 1000,
    CLOCK_STEP_MS = 250, /* a smaller movement of the wall clock is not worth a write */
    REMOVALS_PER_ROUND = 16,
};

struct jg_journal {
    struct jg_store *store;
    struct jg_folder folder;
    atomic_bool unsynced;
    struct jg_tally unwritten;
    pthread_t threads[2];
    size_t thread_count;

    pthread_mutex_t lock; /* over this group, and the segments in it; never held during a call to the disk */
    pthread_cond_t wanted, provided, stopped;
    struct jg_list spares, filling;
    struct jg_segment *current; /* the last of `filling`, or NULL */
    size_t spare_count, spare_size;
    uint64_t next_number;
    bool failing, stopping, folder_unsynced;

    pthread_mutex_t maintaining; /* over this group; taken before `lock` */
    struct jg_list finished;
    uint64_t saved_skew; /* between the wall clock and the timeline */
    unsigned saves;
    bool sync_failing;
};

static uint64_t now_of(const struct jg_journal *journal) { return jg_timeline_now(&journal->store->timeline); }

/* Writing. The functions without a prefix need `lock`. */

static void seal_current(struct jg_journal *journal) {
    if (journal->current) atomic_store(&journal->current->sealed, true);
    journal->current = NULL;
}

static void give_block_back(struct jg_writer *writer) {
    if (writer->segment) writer->segment->writers--;
    *writer = (struct jg_writer){.journal = writer->journal};
}

static void take_block(struct jg_journal *journal, struct jg_writer *writer) {
    while (!journal->current && !journal->spare_count && !journal->failing)
        pthread_cond_wait(&journal->provided, &journal->lock);
    if (!journal->current) {
        journal->current = JG_POP(&journal->spares, struct jg_segment, link);
        if (!journal->current) return;
        journal->spare_count--;
        journal->current->first_used = now_of(journal);
        journal->folder_unsynced = true;
        jg_list_append(&journal->filling, &journal->current->link);
        pthread_cond_signal(&journal->wanted);
    }
    struct jg_segment *segment = journal->current;
    *writer = (struct jg_writer){journal, segment, segment->map + segment->handed_out, NULL};
    writer->end = writer->at + JG_BLOCK_SIZE;
    segment->writers++;
    segment->handed_out += JG_BLOCK_SIZE;
    if (segment->handed_out < segment->size) return;
    journal->spare_size = LARGE_SEGMENT;
    seal_current(journal);
}

void jg_writer_prepare(struct jg_writer *writer) {
    struct jg_journal *journal = writer->journal;
    if (writer->at != writer->end || !journal) return;
    pthread_mutex_lock(&journal->lock);
    give_block_back(writer);
    take_block(journal, writer);
    pthread_mutex_unlock(&journal->lock);
}

bool jg_writer_append(struct jg_writer *writer, const struct jg_record *record) {
    struct jg_journal *journal = writer->journal;
    if (!journal) return true;
    if (writer->at == writer->end || !jg_segment_store(writer->at, record)) {
        writer->at = writer->end;
        jg_tally_add(&journal->unwritten, 1);
        return false;
    }
    writer->at += JG_RECORD_SIZE;
    if (writer->end - writer->at > PREFETCH_AHEAD) __builtin_prefetch(writer->at + PREFETCH_AHEAD, 1);
    if (!atomic_load_explicit(&journal->unsynced, memory_order_relaxed)) atomic_store(&journal->unsynced, true);
    return true;
}

void jg_writer_end(struct jg_writer *writer) {
    if (!writer->segment) return;
    pthread_mutex_lock(&writer->journal->lock);
    give_block_back(writer);
    pthread_mutex_unlock(&writer->journal->lock);
}

void jg_writer_tick(struct jg_writer *writer) {
    if (writer->segment && atomic_load(&writer->segment->sealed)) jg_writer_end(writer);
}

/* The threads. */

/* With `lock`. False once the journal is closing. */
static bool pause_for(struct jg_journal *journal, long ms) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    long nanoseconds = until.tv_nsec + ms * 1000000;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    while (!journal->stopping && pthread_cond_timedwait(&journal->stopped, &journal->lock, &until) == 0) continue;
    return !journal->stopping;
}

/* With `lock`, which it lets go of meanwhile. */
static void add_spare(struct jg_journal *journal) {
    uint64_t number = journal->next_number++;
    size_t size = journal->failing ? SMALL_SEGMENT : journal->spare_size;
    bool was_failing = journal->failing;
    pthread_mutex_unlock(&journal->lock);
    struct jg_segment *segment = jg_segment_create(journal->folder.handle, number, size, size == LARGE_SEGMENT);
    if (!segment && !was_failing)
        jg_log(JG_ERROR, journal->store->who, "cannot extend the duplicate journal in %s: %m", journal->folder.path);
    if (segment && was_failing) jg_log(JG_INFO, journal->store->who, "the duplicate journal has room again");
    pthread_mutex_lock(&journal->lock);
    journal->failing = !segment;
    if (segment) {
        jg_list_append(&journal->spares, &segment->link);
        journal->spare_count++;
    } else {
        journal->spare_size = SMALL_SEGMENT;
    }
    pthread_cond_broadcast(&journal->provided);
}

static void *provide(void *argument) {
    struct jg_journal *journal = argument;
    pthread_mutex_lock(&journal->lock);
    while (!journal->stopping) {
        if (journal->spare_count >= SPARES)
            pthread_cond_wait(&journal->wanted, &journal->lock);
        else if (!journal->failing || pause_for(journal, RETRY_MS))
            add_spare(journal);
    }
    journal->failing = true; /* nobody is to wait for another file */
    pthread_cond_broadcast(&journal->provided);
    pthread_mutex_unlock(&journal->lock);
    return NULL;
}

static void *keep(void *argument) {
    struct jg_journal *journal = argument;
    pthread_mutex_lock(&journal->lock);
    while (pause_for(journal, SYNC_MS)) {
        pthread_mutex_unlock(&journal->lock);
        jg_journal_maintain(journal);
        pthread_mutex_lock(&journal->lock);
    }
    pthread_mutex_unlock(&journal->lock);
    return NULL;
}

/* Maintenance. These need `maintaining`. */

/* Traffic is light if a file grows old before it is full: then large spares are given up too. */
static void seal_if_old(struct jg_journal *journal) {
    pthread_mutex_lock(&journal->lock);
    if (journal->current && now_of(journal) - journal->current->first_used >= SEGMENT_AGE_MS) {
        seal_current(journal);
        journal->spare_size = SMALL_SEGMENT;
        JG_EACH (spare, &journal->spares, struct jg_segment, link) {
            if (spare->size == SMALL_SEGMENT) continue;
            jg_list_append(&journal->finished, &spare->link); /* empty, and so due */
            journal->spare_count--;
        }
        pthread_cond_signal(&journal->wanted);
    }
    pthread_mutex_unlock(&journal->lock);
}

static uint64_t skew_of(const struct jg_journal *journal) {
    return journal->store->timeline.clock->wall_ms() - now_of(journal);
}

static bool save_clock(struct jg_journal *journal) {
    journal->saved_skew = skew_of(journal);
    return jg_timeline_save(&journal->store->timeline, journal->folder.clock, journal->saves++);
}

static int error_unless(bool succeeded, int earlier_error) { return succeeded ? earlier_error : errno; }

/* Syncs what was written, and finishes the files that nobody will write to again. False if the disk failed. */
static bool sync_all(struct jg_journal *journal) {
    bool unsynced = atomic_exchange(&journal->unsynced, false);
    int error = 0;
    pthread_mutex_lock(&journal->lock);
    bool new_files = journal->folder_unsynced;
    journal->folder_unsynced = false;
    /* Under heavy traffic files are added as fast as they are synced, so a round ends at those of its start. */
    const struct jg_list *last = journal->filling.previous;
    JG_EACH (segment, &journal->filling, struct jg_segment, link) {
        bool complete = segment != journal->current && !segment->writers;
        if (complete) jg_list_append(&journal->finished, &segment->link);
        pthread_mutex_unlock(&journal->lock);
        if (unsynced || complete) error = error_unless(fdatasync(segment->file) == 0, error);
        if (complete) {
            jg_segment_finish(segment);
            segment->due = segment->latest = UINT64_MAX; /* until it has been read */
        }
        pthread_mutex_lock(&journal->lock);
        if (&segment->link == last) break;
    }
    pthread_mutex_unlock(&journal->lock);
    if (new_files) error = error_unless(fsync(journal->folder.handle) == 0, error);
    if (new_files || skew_of(journal) - journal->saved_skew + CLOCK_STEP_MS > 2 * (uint64_t)CLOCK_STEP_MS)
        error = error_unless(save_clock(journal) && fdatasync(journal->folder.clock) == 0, error);
    errno = error;
    if (error && !journal->sync_failing)
        jg_log(JG_ERROR, journal->store->who,
               "cannot sync the duplicate journal in %s, so a power cut may cost ids: %m", journal->folder.path);
    if (error || unsynced) journal->sync_failing = error != 0;
    return !error;
}

struct carrying {
    struct jg_writer writer;
    bool complete;
};

static void carry_forward(void *context, const struct jg_record *records, size_t count) {
    struct carrying *carrying = context;
    for (size_t i = 0; i < count && carrying->complete; i++) {
        jg_writer_prepare(&carrying->writer);
        carrying->complete = carrying->writer.at && jg_writer_append(&carrying->writer, &records[i]);
    }
}

/* Copies what is still live to the head of the journal. True if the file is not needed any more. */
static bool vacate(struct jg_journal *journal, struct jg_segment *segment, uint64_t now) {
    if (segment->latest <= now) return true;
    struct carrying carrying = {{.journal = journal}, true};
    bool read = jg_segment_read(segment, journal->folder.handle, now, carry_forward, &carrying) >= 0;
    jg_writer_end(&carrying.writer);
    return read && carrying.complete && sync_all(journal);
}

static void clean_up(struct jg_journal *journal) {
    uint64_t now = now_of(journal);
    unsigned removals = 0;
    JG_EACH (segment, &journal->finished, struct jg_segment, link) {
        if (segment->due == UINT64_MAX && jg_segment_read(segment, journal->folder.handle, now, NULL, NULL) < 0 &&
            errno == ENOENT)
            segment->due = segment->latest = 0;
        if (segment->due > now || ++removals > REMOVALS_PER_ROUND) continue;
        if (segment->latest > now) removals = REMOVALS_PER_ROUND; /* copying is a round's work */
        if (!vacate(journal, segment, now)) continue;
        jg_list_remove(&segment->link);
        jg_segment_remove(segment, journal->folder.handle);
    }
}

static void report_unwritten(struct jg_journal *journal, uint64_t now) {
    jg_tally_report(&journal->unwritten, now, journal->store->who,
                    "records that the duplicate journal could not take, whose ids a restart would forget");
}

void jg_journal_maintain(struct jg_journal *journal) {
    pthread_mutex_lock(&journal->maintaining);
    seal_if_old(journal);
    (void)sync_all(journal);
    clean_up(journal);
    report_unwritten(journal, now_of(journal));
    pthread_mutex_unlock(&journal->maintaining);
}

/* Opening and closing. */

struct jg_journal *jg_journal_open(struct jg_store *store, const char *path, struct jg_cause *cause) {
    struct jg_journal *journal = calloc(1, sizeof *journal);
    if (!journal) {
        (void)jg_no_memory(cause);
        return NULL;
    }
    journal->store = store;
    journal->spare_size = SMALL_SEGMENT;
    jg_list_init(&journal->spares);
    jg_list_init(&journal->filling);
    jg_list_init(&journal->finished);
    pthread_mutex_init(&journal->lock, NULL);
    pthread_mutex_init(&journal->maintaining, NULL);
    pthread_cond_init(&journal->wanted, NULL);
    pthread_cond_init(&journal->provided, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&journal->stopped, &monotonic);
    if (!jg_folder_open(&journal->folder, path, cause) ||
        !jg_folder_list(&journal->folder, &journal->finished, cause)) {
        jg_journal_close(journal);
        return NULL;
    }
    if (!jg_list_empty(&journal->finished)) jg_timeline_resume(&store->timeline, journal->folder.clock, store->who);
    return journal;
}

static bool replay(struct jg_journal *journal, jg_record_visitor *visit, void *context, bool report,
                   struct jg_cause *cause) {
    uint64_t now = now_of(journal);
    JG_EACH (segment, &journal->finished, struct jg_segment, link) {
        struct jg_segment_name name = jg_segment_name(segment->number);
        int64_t damaged = jg_segment_read(segment, journal->folder.handle, now, visit, context);
        if (damaged < 0)
            return jg_fail(cause, JG_FAULT_UNAVAILABLE, "cannot read %s/%s: %m", journal->folder.path, name.text);
        if (damaged && report)
            jg_log(JG_WARNING, journal->store->who,
                   "the duplicate journal %s/%s is damaged: its sound records were loaded, and at least %" PRId64
                   " passed over",
                   journal->folder.path, name.text, damaged);
        journal->next_number = segment->number + 1;
    }
    return true;
}

static bool start_threads(struct jg_journal *journal, struct jg_cause *cause) {
    void *(*const jobs[])(void *) = {provide, keep};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int error = 0;
    for (size_t i = 0; i < JG_COUNT(jobs) && !error; i++) {
        error = pthread_create(&journal->threads[i], NULL, jobs[i], journal);
        journal->thread_count += !error;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = error;
    return !error || jg_fail(cause, JG_FAULT_LIMIT, "cannot start the duplicate journal's threads: %m");
}

bool jg_journal_start(struct jg_journal *journal, jg_record_visitor *count, jg_record_visitor *restore, void *context,
                      struct jg_cause *cause) {
    if (!replay(journal, count, context, true, cause) || !replay(journal, restore, context, false, cause)) return false;
    /* Both copies, since either may be from an earlier timeline. A full disk is logged with the first file. */
    (void)save_clock(journal);
    (void)save_clock(journal);
    jg_segment_guard();
    return start_threads(journal, cause);
}

void jg_journal_close(struct jg_journal *journal) {
    if (!journal) return;
    pthread_mutex_lock(&journal->lock);
    journal->stopping = true;
    pthread_cond_broadcast(&journal->stopped);
    pthread_cond_signal(&journal->wanted);
    pthread_mutex_unlock(&journal->lock);
    for (size_t i = 0; i < journal->thread_count; i++) pthread_join(journal->threads[i], NULL);
    if (journal->thread_count) {
        seal_current(journal);
        (void)save_clock(journal);
        (void)sync_all(journal);
        report_unwritten(journal, UINT64_MAX);
    }
    for (struct jg_segment *spare; (spare = JG_POP(&journal->spares, struct jg_segment, link));)
        jg_segment_remove(spare, journal->folder.handle);
    for (struct jg_segment *segment; (segment = JG_POP(&journal->finished, struct jg_segment, link));) {
        jg_segment_finish(segment);
        free(segment);
    }
    jg_folder_close(&journal->folder);
    pthread_cond_destroy(&journal->stopped);
    pthread_cond_destroy(&journal->provided);
    pthread_cond_destroy(&journal->wanted);
    pthread_mutex_destroy(&journal->maintaining);
    pthread_mutex_destroy(&journal->lock);
    free(journal);
}
