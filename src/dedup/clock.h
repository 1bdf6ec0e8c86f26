/* The window's time: milliseconds that start out as the wall clock's and then never step, also across restarts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { JG_BOOT_ID_SIZE = 36 };

/* What the system says, or a test in its place. Called from any thread. */
struct jg_clock {
    uint64_t (*uptime_ms)(void);
    uint64_t (*wall_ms)(void);
    bool (*boot_id)(char id[JG_BOOT_ID_SIZE]); /* tells which boot the uptime counts from */
};

extern const struct jg_clock jg_system_clock;

struct jg_timeline {
    const struct jg_clock *clock;
    uint64_t offset; /* from uptime, modulo 2^64 */
};

static inline uint64_t jg_timeline_now(const struct jg_timeline *timeline) {
    return timeline->clock->uptime_ms() + timeline->offset;
}

void jg_timeline_start(struct jg_timeline *timeline, const struct jg_clock *clock);
/* Takes up the time of the process that last saved to `file`, if any did. */
void jg_timeline_resume(struct jg_timeline *timeline, int file, const char *who);
/* Overwrites one of the file's two copies, chosen by `turn`, so that a torn write leaves the other. */
bool jg_timeline_save(const struct jg_timeline *timeline, int file, unsigned turn);
