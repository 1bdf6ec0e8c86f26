/* A plain reference model of the window, and seeded traffic that holds a store against it. */
#pragma once

#include "fixture.h"

/* Asks through one of three workers, and returns with the verdicts. */
typedef void model_asker(unsigned worker, struct jg_request *request);

struct model_run {
    uint64_t seed, now;
    size_t ids;     /* how many different ones there are */
    bool real_time; /* the store's clock is not the test's, so no window may run out */
    struct jg_dedup *workers[3];
    model_asker *ask;
    uint64_t verdicts[JG_VERDICT_UNKNOWN + 1]; /* seen so far */
};

void model_reset(void);
/* Starts, commits or rolls back one transaction. */
void model_step(struct model_run *run);
void model_roll_back_all(struct model_run *run);
