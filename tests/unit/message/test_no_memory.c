/* The linker sends the library's allocations through here, so that each can fail in turn. */
#include "../amqp/random_amqp.h"
#include "journey.h"

static size_t allocations, failing;

static bool fails(void) { return ++allocations == failing; }

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void *__real_malloc(size_t size), *__real_realloc(void *old, size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);
void *__wrap_malloc(size_t size), *__wrap_realloc(void *old, size_t size);
void *__wrap_reallocarray(void *old, size_t count, size_t size);

void *__wrap_malloc(size_t size) { return fails() ? NULL : __real_malloc(size); }
void *__wrap_realloc(void *old, size_t size) { return fails() ? NULL : __real_realloc(old, size); }
void *__wrap_reallocarray(void *old, size_t count, size_t size) {
    return fails() ? NULL : __real_reallocarray(old, count, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool there_and_back(void) {
    uint8_t digest[JG_DIGEST_SIZE];
    allocations = 0;
    jg_buffer_clear(&trip.returned);
    return to_jms() && jg_message_write_amqp(&trip.jms, &trip.how, &trip.returned, &trip.cause) &&
           jg_message_digest(&trip.jms, digest, &trip.cause);
}

TEST(a_failed_allocation_never_changes_the_result) {
    size_t refusals = 0;
    for (uint64_t round = 0, seed = 1; round < 1500; round++) {
        jg_buffer_clear(&trip.sent);
        random_amqp_message(&seed, &trip.sent);
        assert_true(there_and_back());
        struct jg_span expected = jg_span_copy(jg_buffer_span(&trip.returned));
        for (failing = 1, allocations = 1; allocations >= failing - 1; failing++) {
            jg_message_deinit(&trip.outbound);
            jg_message_deinit(&trip.jms);
            jg_buffer_deinit(&trip.returned);
            if (there_and_back())
                assert_span_equal(jg_buffer_span(&trip.returned), expected);
            else
                refusals++;
        }
        failing = 0;
        jg_span_free(expected);
    }
    assert_true(refusals > 5000);
}

TEST(the_steady_path_allocates_nothing) {
    proton_write(&trip.sent, "DL[S]DL{SISS}DL{SS}", 0x73UL, "id", 0x74UL, "n", 1U, "s", "\U0001F642", 0x77UL, "k", "v");
    assert_true(there_and_back() && allocations > 0);
    assert_true(there_and_back());
    assert_int_equal(allocations, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOURNEY(a_failed_allocation_never_changes_the_result),
        JOURNEY(the_steady_path_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
