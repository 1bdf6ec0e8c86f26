/* What the window's tests share: a clock that they set, a state folder, the log, and short ways to make claims. */
#pragma once

#include <stdatomic.h>

#include "../../../src/dedup/store.h"
#include "testing.h"

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, WINDOW = 5 * MINUTE };

extern const struct jg_clock test_clock;
void pass_time(uint64_t ms);
void step_wall_clock(int64_t ms);
void reboot_machine(void);

/* Each test gets a new clock, an empty folder and an empty log, and leaves no store open. */
int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

extern char folder[];
extern struct jg_store *store;
extern struct jg_dedup *dedup;

/* A memory store on `folder`, with one worker. */
void open_window(size_t memory_limit);
void close_window(void);
void restart_window(void);
/* Ticks until every shard has been swept. */
void sweep_all(void);

/* The sum of the numbers that end the log's lines with this text, counting 1 for a line without one. */
uint64_t logged(const char *text);
uint64_t folder_bytes(void);
/* The journal file that holds the most. */
const char *fullest_file(void);

struct jg_claim id_claim(uint64_t id, uint64_t window_ms);
struct jg_claim sequence_claim(uint64_t producer, uint64_t sequence);
enum jg_verdict reserve(struct jg_claim *claim);
/* Reserves, and confirms unless it is a duplicate. */
enum jg_verdict send_claim(struct jg_claim claim);
/* How many of the ids from `first` up to `end` are confirmed. */
uint64_t count_known(uint64_t first, uint64_t end);
