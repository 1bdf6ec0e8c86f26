/* A set of numbers as sorted ranges that neither overlap nor touch. All zeros is an empty set, and a single range
 * needs no allocation. */
#pragma once

#include <stdint.h>

#include "budget.h"

enum { JG_MAX_RANGES = 4096 };

struct jg_range {
    uint64_t first, last;
};

struct jg_ranges {
    union {
        struct jg_range only;
        struct jg_range *many; /* when `capacity` is not 0 */
    };
    uint32_t count, capacity;
};

bool jg_ranges_contain(struct jg_ranges *ranges, uint64_t number);
/* Both are false, with nothing changed, if the set needs one more range and cannot have it. */
bool jg_ranges_add(struct jg_ranges *ranges, struct jg_range added, struct jg_budget *budget);
bool jg_ranges_remove(struct jg_ranges *ranges, uint64_t number, struct jg_budget *budget);
/* Removes the lowest `count` ranges, at least one, and returns the highest number that they held. */
uint64_t jg_ranges_drop_lowest(struct jg_ranges *ranges, uint32_t count);
void jg_ranges_clear(struct jg_ranges *ranges, struct jg_budget *budget);
