#include "testing.h"

#include "jmsgate/arena.h"
#include "jmsgate/limits.h"
#include "jmsgate/reader.h"
#include "jmsgate/table.h"

TEST(a_reader_stays_failed_past_the_end) {
    struct jg_reader reader = jg_reader_of(JG_LITERAL("\x01\x02\x03"));
    assert_int_equal(jg_read_u16(&reader), 0x0102);
    assert_int_equal(jg_read_u16(&reader), 0);
    assert_true(reader.failed);
    assert_int_equal(jg_read_u8(&reader), 0);
    assert_null(jg_read_span(&reader, SIZE_MAX).at);
}

TEST(a_buffer_gives_back_what_was_written_in_order) {
    uint64_t seed = 1;
    struct jg_buffer buffer = {0};
    uint8_t written = 0, read = 0;
    for (int step = 0; step < 2000; step++) {
        for (size_t n = random_below(&seed, 700); n; n--) jg_write_u8(&buffer, written++);
        size_t taken = random_below(&seed, buffer.size + 1);
        for (size_t i = 0; i < taken; i++) assert_int_equal(buffer.at[i], read++);
        jg_buffer_consume(&buffer, taken);
    }
    assert_in_range(buffer.consumed + buffer.size + buffer.room, 1, 32768);
    assert_null(jg_buffer_extend(&buffer, SIZE_MAX / 2));
    assert_true(buffer.failed);
    jg_buffer_deinit(&buffer);
}

TEST(arena_pieces_do_not_move) {
    struct jg_arena arena = {0};
    struct jg_span first = jg_arena_copy(&arena, JG_LITERAL("first"));
    struct jg_buffer large = {0};
    jg_buffer_printf(&large, "%100000d", 7);
    const uint8_t *bytes = large.at;
    assert_ptr_equal(jg_arena_adopt(&arena, &large).at, bytes);
    for (size_t size = 0; size < 40000; size += 997) memset(jg_arena_alloc(&arena, size), 0xff, size);
    assert_span_equal(first, JG_LITERAL("first"));
    jg_arena_reset(&arena);
    assert_ptr_equal(jg_arena_alloc(&arena, 1), first.at);
    jg_arena_deinit(&arena);
}

TEST(a_table_agrees_with_an_array) {
    static struct {
        struct jg_entry entry;
        size_t key;
        bool present;
    } items[500];
    struct jg_table table = {0};
    uint64_t seed = 2;
    for (int step = 0; step < 20000; step++) {
        size_t key = random_below(&seed, JG_COUNT(items));
        assert_ptr_equal(jg_table_find(&table, JG_KEY(key)), items[key].present ? &items[key].entry : NULL);
        items[key].key = key;
        if (items[key].present)
            jg_table_remove(&table, &items[key].entry);
        else
            jg_table_add(&table, &items[key].entry, JG_KEY(items[key].key));
        items[key].present = !items[key].present;
    }
    jg_table_deinit(&table);
}

TEST(quotas_keep_both_limits) {
    const size_t mib = (size_t)1024 * 1024;
    struct jg_pool pool = {.limit = 10 * mib};
    struct jg_quota one = {.pool = &pool, .limit = 8 * mib}, other = one;
    assert_false(jg_quota_take(&one, 8 * mib + 1));
    assert_true(jg_quota_take(&one, 8 * mib));
    assert_false(jg_quota_take(&other, 3 * mib));
    assert_true(jg_quota_take(&other, 1024));
    jg_quota_give(&one, 4 * mib);
    assert_true(jg_quota_take(&other, 3 * mib));
    jg_quota_deinit(&one);
    jg_quota_deinit(&other);
    assert_int_equal(pool.granted, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_stays_failed_past_the_end),
        cmocka_unit_test(a_buffer_gives_back_what_was_written_in_order),
        cmocka_unit_test(arena_pieces_do_not_move),
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(quotas_keep_both_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
