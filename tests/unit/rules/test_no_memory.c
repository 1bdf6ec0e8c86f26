/* Fails each of our own allocations in turn. The linker sends them here; the sanitizers find what a failure leaks. */
#include "jmsgate/explain.h"
#include "testing.h"

static size_t allocations, doomed;

#define WRAP(name, parameters, arguments)                  \
    void *real_##name parameters __asm__("__real_" #name); \
    void *wrap_##name parameters __asm__("__wrap_" #name); \
    void *wrap_##name parameters { return ++allocations == doomed ? NULL : real_##name arguments; }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *memory, size_t size), (memory, size))
WRAP(reallocarray, (void *memory, size_t count, size_t size), (memory, count, size))
/* NOLINTEND(bugprone-macro-parentheses) */

TEST(a_failed_allocation_is_reported) {
    static const char *const files[] = {
        SOURCE_ROOT "/tests/unit/rules/examples/everything.json",
        SOURCE_ROOT "/mappings/presets/plain-json.json",
    };
    for (size_t i = 0; i < JG_COUNT(files); i++) {
        struct jg_cause cause;
        allocations = doomed = 0;
        assert_true(jg_rules_run_examples(files[i], &cause));
        size_t total = allocations;
        assert_true(total > 20);
        for (doomed = 1; doomed <= total; doomed++) {
            allocations = 0;
            if (!jg_rules_run_examples(files[i], &cause) && !strstr(cause.text, "memory"))
                fail_msg("allocation %zu: %s", doomed, cause.text);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_failed_allocation_is_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
