/* The state folder: kills, damage, locks, clocks and cleaning up. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "../../../src/dedup/record.h"
#include "fixture.h"

static void send_ids(uint64_t first, uint64_t end, uint64_t window_ms) {
    for (uint64_t id = first; id < end; id++) assert_int_equal(send_claim(id_claim(id, window_ms)), JG_VERDICT_FIRST);
}

static const char *in_folder(const char *name) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void overwrite(const char *path, off_t offset, const void *bytes, size_t size) {
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(pwrite(file, bytes, size, offset), size);
    close(file);
}

static void assert_refused(const char *directory, enum jg_fault fault, const char *words) {
    struct jg_cause cause;
    assert_null(jg_store_open_on(&test_clock, &(struct jg_store_options){.directory = directory}, "test", &cause));
    assert_int_equal(cause.fault, fault);
    if (!strstr(cause.text, words) || !strstr(cause.text, directory)) fail_msg("%s", cause.text);
}

static _Noreturn void send_until_killed(uint64_t from, int progress) {
    open_window(0);
    for (uint64_t next = from;;) {
        for (uint64_t end = next + 50; next < end; next++) {
            send_claim(id_claim(next, WINDOW));
            send_claim(sequence_claim(next % 3, next / 3));
        }
        jg_dedup_flush(dedup);
        if (write(progress, &next, sizeof next) != sizeof next) _exit(1);
    }
}

TEST(every_flushed_confirmation_survives_a_kill) {
    uint64_t seed = 5, confirmed = 0;
    for (int round = 0; round < 6; round++) {
        int progress[2];
        assert_int_equal(pipe(progress), 0);
        pid_t child = fork();
        assert_true(child >= 0);
        if (!child) {
            close(progress[0]);
            send_until_killed(confirmed, progress[1]);
        }
        close(progress[1]);
        uint64_t from = confirmed, enough = confirmed + 1 + random_below(&seed, 20000);
        while (read(progress[0], &confirmed, sizeof confirmed) == sizeof confirmed)
            if (confirmed >= enough) kill(child, SIGKILL);
        close(progress[0]);
        assert_int_equal(waitpid(child, NULL, 0), child);
        assert_true(confirmed >= enough);
        open_window(0);
        assert_int_equal(count_known(0, confirmed), confirmed);
        for (uint64_t i = from; i < confirmed; i++)
            assert_int_equal(send_claim(sequence_claim(i % 3, i / 3)), JG_VERDICT_DUPLICATE);
        close_window();
    }
}

TEST(a_file_in_the_documented_format_loads) {
    open_window(0);
    close_window();
    uint64_t expiry = test_clock.wall_ms() + SECOND;
    struct jg_claim id = id_claim(1, WINDOW), number = sequence_claim(1, 0x0100000002);
    struct jg_buffer file = {0};
    jg_write(&file, id.key.bytes, 16);
    jg_write_u64(&file, expiry << 20);
    jg_write_u32(&file, 0);
    jg_write_u32(&file, (uint32_t)XXH3_64bits(file.at, 28));
    jg_write(&file, number.key.bytes, 16);
    jg_write_u64(&file, expiry << 20 | 3 << 8 | 0x01);
    jg_write_u32(&file, 0);
    jg_write_u32(&file, (uint32_t)XXH3_64bits(file.at + 32, 28));
    overwrite(in_folder("v1-000000000007.journal"), 4096 - 64, file.at, file.size);
    jg_buffer_deinit(&file);
    open_window(0);
    assert_int_equal(send_claim(id), JG_VERDICT_DUPLICATE);
    assert_int_equal(send_claim(number), JG_VERDICT_DUPLICATE);
    number.sequence++;
    assert_int_equal(send_claim(number), JG_VERDICT_FIRST);
    assert_int_equal(logged("damaged"), 0);
}

TEST(damage_costs_only_the_damaged_records) {
    enum { IDS = 5000 };
    open_window(0);
    send_ids(0, IDS, WINDOW);
    close_window();
    static bool damaged[IDS];
    uint64_t seed = 9;
    int file = open(fullest_file(), O_RDWR | O_CLOEXEC);
    for (int i = 0; i < 300; i++) {
        off_t offset = i ? (off_t)random_below(&seed, (size_t)IDS * JG_RECORD_SIZE) : 0;
        uint8_t byte;
        assert_int_equal(pread(file, &byte, 1, offset), 1);
        byte ^= (uint8_t)(1 << random_below(&seed, 8));
        assert_int_equal(pwrite(file, &byte, 1, offset), 1);
        damaged[offset / JG_RECORD_SIZE] = true;
    }
    close(file);
    open_window(0);
    for (uint64_t id = 0; id < IDS; id++) assert_int_equal(count_known(id, id + 1), !damaged[id]);
    assert_int_equal(jg_store_usage(store).ids, count_known(0, IDS));
    assert_int_equal(logged("is damaged"), 1);
}

TEST(a_torn_file_keeps_its_whole_records) {
    open_window(0);
    send_ids(0, 1000, WINDOW);
    close_window();
    assert_int_equal(truncate(fullest_file(), 700 * JG_RECORD_SIZE + 9), 0);
    open_window(0);
    assert_int_equal(count_known(0, 700), 700);
    assert_int_equal(logged("is damaged"), 1);
    send_ids(700, 1000, WINDOW);
    restart_window();
    assert_int_equal(count_known(0, 1000), 1000);
}

TEST(a_damaged_clock_costs_no_id) {
    for (off_t copies = 1; copies <= 2; copies++) {
        open_window(0);
        send_ids(0, 10, WINDOW);
        close_window();
        for (off_t copy = 0; copy < copies; copy++) overwrite(in_folder("v1.clock"), copy * 4096, "rubbish", 7);
        pass_time(WINDOW - 1);
        open_window(0);
        assert_int_equal(count_known(0, 10), 10);
        pass_time(1);
        close_window();
    }
    assert_int_equal(logged("clock is damaged"), 3);
}

TEST(a_file_that_vanishes_under_the_mapping_is_no_crash) {
    open_window(0);
    send_ids(0, 10, WINDOW);
    assert_int_equal(truncate(in_folder("v1-000000000000.journal"), 0), 0);
    send_ids(10, 1000, WINDOW);
    assert_int_equal(count_known(0, 1000), 1000);
    restart_window();
    assert_int_equal(logged("could not take") + count_known(10, 1000), 990);
    assert_true(count_known(10, 1000) > 900);
}

TEST(a_folder_serves_one_gateway) {
    open_window(0);
    send_ids(0, 1, WINDOW);
    assert_refused(folder, JG_FAULT_IN_USE, "in use by another gateway");
    restart_window();
    assert_int_equal(count_known(0, 1), 1);
    assert_refused(in_folder("lock"), JG_FAULT_UNAVAILABLE, "Not a directory");
}

TEST(a_later_format_is_refused_and_other_files_are_left_alone) {
    open_window(0);
    close_window();
    overwrite(in_folder("v1-notes.txt"), 0, "x", 1);
    overwrite(in_folder("v2-000000000001.journal"), 0, "x", 1);
    assert_refused(folder, JG_FAULT_FORMAT, "format version 2");
    assert_int_equal(unlink(in_folder("v2-000000000001.journal")), 0);
    open_window(0);
    jg_memory_maintain(store);
    assert_int_equal(access(in_folder("v1-notes.txt"), F_OK), 0);
}

static void assert_expires_in(uint64_t ms) {
    pass_time(ms - 1);
    assert_int_equal(count_known(0, 1), 1);
    pass_time(1);
    assert_int_equal(count_known(0, 1), 0);
}

TEST(clock_steps_change_no_window) {
    const int64_t steps[] = {DAY, -DAY, -3650 * (int64_t)DAY, 7300 * (int64_t)DAY};
    open_window(0);
    for (size_t i = 0; i < JG_COUNT(steps); i++) {
        send_ids(0, 1, WINDOW);
        step_wall_clock(steps[i]);
        pass_time(MINUTE);
        close_window();
        step_wall_clock(steps[i] / 2);
        pass_time(MINUTE);
        open_window(0);
        assert_expires_in(WINDOW - 2 * MINUTE);
    }
}

TEST(across_a_reboot_the_wall_clock_tells_the_time_that_passed) {
    open_window(0);
    send_ids(0, 1, WINDOW);
    step_wall_clock(DAY);
    close_window();
    pass_time(MINUTE);
    reboot_machine();
    open_window(0);
    assert_expires_in(WINDOW - MINUTE);

    send_ids(0, 1, WINDOW);
    close_window();
    reboot_machine();
    step_wall_clock(-3650 * (int64_t)DAY);
    open_window(0);
    assert_int_equal(logged("clock is earlier"), 1);
    assert_expires_in(WINDOW);
}

static void run_for(uint64_t ms) {
    for (uint64_t left = ms; left; left -= MINUTE) {
        pass_time(MINUTE);
        for (int i = 0; i < 3; i++) {
            assert_true(jg_dedup_tick(dedup));
            jg_memory_maintain(store);
        }
    }
}

TEST(files_go_when_their_ids_have_expired) {
    open_window(0);
    send_ids(0, 200000, WINDOW);
    run_for(WINDOW - MINUTE);
    assert_true(folder_bytes() >= (uint64_t)200000 * JG_RECORD_SIZE);
    run_for(MINUTE);
    assert_true(folder_bytes() <= 5 << 20);
    close_window();
    assert_int_equal(folder_bytes(), 0);
}

TEST(a_few_long_windows_do_not_keep_whole_files) {
    open_window(0);
    for (uint64_t id = 0; id < 200000; id++) send_claim(id_claim(id, id % 1000 ? WINDOW : 7 * DAY));
    run_for(20 * (uint64_t)MINUTE);
    close_window();
    assert_in_range(folder_bytes(), 200 * JG_RECORD_SIZE, 65536);
    open_window(0);
    assert_int_equal(count_known(0, 200000), 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_flushed_confirmation_survives_a_kill),
        FIXTURE_TEST(a_file_in_the_documented_format_loads),
        FIXTURE_TEST(damage_costs_only_the_damaged_records),
        FIXTURE_TEST(a_torn_file_keeps_its_whole_records),
        FIXTURE_TEST(a_damaged_clock_costs_no_id),
        FIXTURE_TEST(a_file_that_vanishes_under_the_mapping_is_no_crash),
        FIXTURE_TEST(a_folder_serves_one_gateway),
        FIXTURE_TEST(a_later_format_is_refused_and_other_files_are_left_alone),
        FIXTURE_TEST(clock_steps_change_no_window),
        FIXTURE_TEST(across_a_reboot_the_wall_clock_tells_the_time_that_passed),
        FIXTURE_TEST(files_go_when_their_ids_have_expired),
        FIXTURE_TEST(a_few_long_windows_do_not_keep_whole_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
