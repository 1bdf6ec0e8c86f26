/* Counts what the window could not do, so that the log tells of all of it in one line every few seconds. */
#pragma once

#include <inttypes.h>
#include <stdatomic.h>

#include "jmsgate/log.h"

enum { JG_TALLY_QUIET_MS = 10000 };

/* Any thread may add and report. */
struct jg_tally {
    _Atomic uint64_t count, quiet_until;
};

static inline void jg_tally_add(struct jg_tally *tally, uint64_t count) { atomic_fetch_add(&tally->count, count); }

/* `now` is UINT64_MAX for the last report. */
static inline void jg_tally_report(struct jg_tally *tally, uint64_t now, const char *who, const char *what) {
    if (!atomic_load(&tally->count) || now < atomic_load(&tally->quiet_until)) return;
    atomic_store(&tally->quiet_until, now + JG_TALLY_QUIET_MS);
    uint64_t count = atomic_exchange(&tally->count, 0);
    if (count) jg_log(JG_WARNING, who, "%s: %" PRIu64, what, count);
}
