/* The fronts, in the simulation: the input makes its choices, among them the damage done to either peer's bytes. */
#include "../simulation/world.h"
#include "target.h"

static void run_in(enum setting setting, struct jg_span input) {
    if (input.size < 3) return;
    struct plan plan = {setting, ((unsigned)input.at[0] << 8 | input.at[1]) & ALL_FAULTS,
                        .input = jg_span_after(input, 2)};
    (void)simulate(&plan);
}

static void run_jms_front(struct jg_span input) {
    if (input.size) run_in((enum setting)(input.at[0] / 32 % AMQP_TO_ACTIVEMQ), input);
}

static void run_amqp_front(struct jg_span input) { run_in(AMQP_TO_ACTIVEMQ, input); }

/* Any bytes make a run. */
static void seed(void) {
    uint64_t state = 1;
    for (size_t count = 0; count < 16; count++) {
        struct jg_buffer bytes = {0};
        while (bytes.size < 600) {
            state = state * 6364136223846793005 + 1442695040888963407;
            jg_write_u8(&bytes, (uint8_t)(state >> 56));
        }
        add_seed_buffer(&bytes);
    }
}

const struct target jms_front_target = {"jms_front", run_jms_front, seed};
const struct target amqp_front_target = {"amqp_front", run_amqp_front, seed};
