/* simulate SEEDS [FIRST [SETTING]]   runs that many seeds, in every setting or in one
 * simulate allocations SEEDS ...     fails each of the gateway's allocations in turn, in that many short runs
 * JMSGATE_TRACE=1 shows every frame. */
#include <signal.h>
#include <unistd.h>

#include "jmsgate/log.h"
#include "world.h"

static char running[128];

static void name_run(int number) {
    (void)number;
    (void)!write(STDERR_FILENO, running, strnlen(running, sizeof running));
}

static struct plan plan_for(uint64_t seed, enum setting setting) {
    struct plan plan = {.setting = setting, .seed = seed, .steps = 100U << seed % 4};
    uint64_t bits = (seed + 1) * 0x9e3779b97f4a7c15 >> 24;
    /* A third of the runs have few faults, and a few have garbage. */
    plan.faults = (unsigned)(seed % 3 ? bits : bits & bits >> 16) & ALL_FAULTS & (seed % 5 ? ~(unsigned)GARBAGE : ~0U);
    return plan;
}

static struct tally run(const struct plan *plan) {
    (void)snprintf(running, sizeof running, "in seed %llu, setting %d, faults %#x, allocation %zu\n",
                   (unsigned long long)plan->seed, plan->setting, plan->faults, plan->doomed_allocation);
    jg_log(JG_DEBUG, "simulation", "%s", running);
    return simulate(plan);
}

static void run_seeds(enum setting setting, uint64_t first, uint64_t count) {
    struct tally sum = {0};
    for (uint64_t seed = first; seed < first + count; seed++) {
        struct plan plan = plan_for(seed, setting);
        struct tally tally = run(&plan);
        sum.confirmed += tally.confirmed;
        sum.refused += tally.refused;
        sum.consumed += tally.consumed;
        sum.committed += tally.committed;
        sum.duplicates += tally.duplicates;
        sum.dead_letters += tally.dead_letters;
    }
    printf("setting %d: %zu confirmed, %zu refused, %zu consumed, %zu commits, %zu duplicates, %zu dead letters\n",
           setting, sum.confirmed, sum.refused, sum.consumed, sum.committed, sum.duplicates, sum.dead_letters);
    CHECK(count < 50 ||
              (sum.confirmed && sum.refused && sum.consumed && sum.committed && sum.duplicates && sum.dead_letters),
          "the runs did too little to show anything");
}

static void fail_allocations(enum setting setting, uint64_t first, uint64_t count) {
    size_t failed = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        struct plan plan = {
            setting, ODD_REQUESTS | RELOADS | (seed % 2 ? SLOW_WINDOW | CLIENT_CUTS : 0), 150, seed, {0}, 0};
        for (size_t total = run(&plan).allocations; plan.doomed_allocation++ < total; failed++) (void)run(&plan);
    }
    printf("setting %d: %zu allocations failed in turn\n", setting, failed);
    CHECK(failed, "no allocation was seen");
}

int main(int argc, char **argv) {
    bool allocations = argc > 1 && strcmp(argv[1], "allocations") == 0;
    char **numbers = argv + 1 + allocations;
    CHECK(argc > 1 + allocations, "usage: simulate [allocations] SEEDS [FIRST [SETTING]]");
    uint64_t count = strtoull(numbers[0], NULL, 10), first = numbers[1] ? strtoull(numbers[1], NULL, 10) : 0;
    jg_log_level = getenv("JMSGATE_TRACE") ? JG_TRACE : JG_ERROR;
    CHECK(signal(SIGABRT, name_run) != SIG_ERR, "%m");
    for (enum setting setting = 0; setting < SETTINGS; setting++)
        if (!numbers[1] || !numbers[2] || setting == strtoul(numbers[2], NULL, 10))
            (allocations ? fail_allocations : run_seeds)(setting, first, count);
    return 0;
}
