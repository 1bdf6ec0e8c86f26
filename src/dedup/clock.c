#include "clock.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "jmsgate/log.h"
#include "jmsgate/reader.h"

enum { COPIES = 2, COPY_SPACING = 4096 };

/* One moment on all three clocks. Big-endian in the file. */
struct anchor {
    uint64_t time, uptime, wall;
    char boot_id[JG_BOOT_ID_SIZE];
    uint32_t check;
};

static uint64_t read_ms(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static uint64_t system_uptime(void) { return read_ms(CLOCK_BOOTTIME); }

static uint64_t system_wall(void) { return read_ms(CLOCK_REALTIME); }

static bool system_boot_id(char id[JG_BOOT_ID_SIZE]) {
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    bool known = read(file, id, JG_BOOT_ID_SIZE) == JG_BOOT_ID_SIZE;
    close(file);
    return known;
}

const struct jg_clock jg_system_clock = {system_uptime, system_wall, system_boot_id};

static uint32_t check_of(const struct anchor *anchor) {
    return htobe32((uint32_t)XXH3_64bits(anchor, offsetof(struct anchor, check)));
}

void jg_timeline_start(struct jg_timeline *timeline, const struct jg_clock *clock) {
    *timeline = (struct jg_timeline){clock, clock->wall_ms() - clock->uptime_ms()};
}

static bool read_latest(int file, struct anchor *latest, const char *who) {
    bool found = false;
    for (off_t copy = 0; copy < COPIES; copy++) {
        struct anchor anchor = {0};
        if (pread(file, &anchor, sizeof anchor, copy * COPY_SPACING) == 0) continue;
        if (anchor.check != check_of(&anchor)) {
            jg_log(JG_WARNING, who, "a copy of the duplicate journal's clock is damaged");
        } else if (!found || be64toh(anchor.time) > be64toh(latest->time)) {
            *latest = anchor;
            found = true;
        }
    }
    return found;
}

void jg_timeline_resume(struct jg_timeline *timeline, int file, const char *who) {
    struct anchor then;
    if (!read_latest(file, &then, who)) return;
    const struct jg_clock *clock = timeline->clock;
    uint64_t uptime = clock->uptime_ms(), wall = clock->wall_ms(), elapsed = 0;
    char boot_id[JG_BOOT_ID_SIZE];
    if (clock->boot_id(boot_id) && memcmp(boot_id, then.boot_id, sizeof boot_id) == 0 && uptime >= be64toh(then.uptime))
        elapsed = uptime - be64toh(then.uptime);
    else if (wall >= be64toh(then.wall))
        elapsed = wall - be64toh(then.wall);
    else
        jg_log(JG_WARNING, who, "the clock is earlier than at the last stop: duplicate windows go on from there");
    timeline->offset = be64toh(then.time) + elapsed - uptime;
}

bool jg_timeline_save(const struct jg_timeline *timeline, int file, unsigned turn) {
    uint64_t uptime = timeline->clock->uptime_ms();
    struct anchor anchor = {
        .time = htobe64(uptime + timeline->offset),
        .uptime = htobe64(uptime),
        .wall = htobe64(timeline->clock->wall_ms()),
    };
    if (!timeline->clock->boot_id(anchor.boot_id)) memset(anchor.boot_id, 0, sizeof anchor.boot_id);
    anchor.check = check_of(&anchor);
    return pwrite(file, &anchor, sizeof anchor, (off_t)(turn % COPIES) * COPY_SPACING) == sizeof anchor;
}
