/* Calls that the linker sends here: allocations that fail, a window that answers late, and chance that repeats. */
#include "world.h"

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarators
#define WRAP(type, name, parameters)                      \
    type real_##name parameters __asm__("__real_" #name); \
    type wrap_##name parameters __asm__("__wrap_" #name); \
    type wrap_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

static bool doomed(void) {
    if (!world.in_gateway || ++world.tally.allocations != world.plan.doomed_allocation) return false;
    world.doubt = true;
    return true;
}

WRAP(void *, malloc, (size_t size)) { return doomed() ? NULL : real_malloc(size); }
WRAP(void *, calloc, (size_t count, size_t size)) { return doomed() ? NULL : real_calloc(count, size); }
WRAP(void *, realloc, (void *memory, size_t size)) { return doomed() ? NULL : real_realloc(memory, size); }
WRAP(void *, reallocarray, (void *memory, size_t count, size_t size)) {
    return doomed() ? NULL : real_reallocarray(memory, count, size);
}

WRAP(uint32_t, arc4random_uniform, (uint32_t bound)) { return bound / 2; }

/* Questions that wait, oldest first, as they do for a shared store. */
static struct jg_request *questions[4 * MOST_MESSAGES];
static size_t question_count;

WRAP(bool, jg_dedup_reserve, (struct jg_dedup * dedup, struct jg_request *request)) {
    if (!world.in_gateway || !(world.plan.faults & SLOW_WINDOW) || question_count == JG_COUNT(questions))
        return real_jg_dedup_reserve(dedup, request);
    for (size_t i = 0; i < request->count; i++) request->claims[i].verdict = JG_VERDICT_NONE;
    request->in_flight = questions[question_count++] = request;
    return false;
}

static void forget(size_t index) {
    questions[index]->in_flight = NULL;
    for (question_count--; index < question_count; index++) questions[index] = questions[index + 1];
}

WRAP(void, jg_dedup_cancel, (struct jg_dedup * dedup, struct jg_request *request)) {
    for (size_t i = 0; i < question_count; i++)
        if (questions[i] == request) forget(i);
    real_jg_dedup_cancel(dedup, request);
}

void window_answer(size_t most) {
    for (; most && question_count; most--) {
        struct jg_request *request = questions[0];
        forget(0);
        CHECK(real_jg_dedup_reserve(world.station.dedup, request), "the memory store answers at once");
        request->answered(request);
        world.progress++;
    }
}
