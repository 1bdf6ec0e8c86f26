#include "ranges.h"

#include <stdlib.h>
#include <string.h>

static struct jg_range *all(struct jg_ranges *ranges) { return ranges->capacity ? ranges->many : &ranges->only; }

/* The index of the first range that ends at or after `number`. */
static uint32_t search(struct jg_ranges *ranges, uint64_t number) {
    const struct jg_range *at = all(ranges);
    uint32_t low = 0, high = ranges->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (at[middle].last < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool grow(struct jg_ranges *ranges, struct jg_budget *budget) {
    uint32_t capacity = ranges->capacity ? 2 * ranges->capacity : 4;
    size_t growth = (capacity - ranges->capacity) * sizeof(struct jg_range);
    if (capacity > JG_MAX_RANGES || !jg_budget_take(budget, growth)) return false;
    struct jg_range *many = realloc(ranges->capacity ? ranges->many : NULL, capacity * sizeof *many);
    if (!many) {
        jg_budget_give(budget, growth);
        return false;
    }
    if (!ranges->capacity) many[0] = ranges->only;
    ranges->many = many;
    ranges->capacity = capacity;
    return true;
}

static bool insert(struct jg_ranges *ranges, uint32_t index, struct jg_range range, struct jg_budget *budget) {
    if (ranges->count && ranges->count >= ranges->capacity && !grow(ranges, budget)) return false;
    struct jg_range *at = all(ranges) + index;
    if (index < ranges->count) memmove(at + 1, at, (ranges->count - index) * sizeof *at);
    *at = range;
    ranges->count++;
    return true;
}

static void erase(struct jg_ranges *ranges, uint32_t index, uint32_t count) {
    struct jg_range *at = all(ranges) + index;
    ranges->count -= count;
    if (count && index < ranges->count) memmove(at, at + count, (ranges->count - index) * sizeof *at);
}

bool jg_ranges_contain(struct jg_ranges *ranges, uint64_t number) {
    uint32_t index = search(ranges, number);
    return index < ranges->count && all(ranges)[index].first <= number;
}

bool jg_ranges_add(struct jg_ranges *ranges, struct jg_range added, struct jg_budget *budget) {
    struct jg_range *at = all(ranges);
    uint32_t index = search(ranges, added.first ? added.first - 1 : 0), end = index;
    while (end < ranges->count && at[end].first <= added.last + 1) end++;
    if (end == index) return insert(ranges, index, added, budget);
    if (added.first < at[index].first) at[index].first = added.first;
    at[index].last = added.last > at[end - 1].last ? added.last : at[end - 1].last;
    erase(ranges, index + 1, end - index - 1);
    return true;
}

bool jg_ranges_remove(struct jg_ranges *ranges, uint64_t number, struct jg_budget *budget) {
    uint32_t index = search(ranges, number);
    struct jg_range *range = all(ranges) + index;
    if (index == ranges->count || range->first > number) return true;
    if (range->first == range->last) {
        erase(ranges, index, 1);
    } else if (range->first == number) {
        range->first++;
    } else {
        if (number < range->last && !insert(ranges, index + 1, (struct jg_range){number + 1, range->last}, budget))
            return false;
        all(ranges)[index].last = number - 1;
    }
    return true;
}

uint64_t jg_ranges_drop_lowest(struct jg_ranges *ranges, uint32_t count) {
    uint64_t highest = all(ranges)[count - 1].last;
    erase(ranges, 0, count);
    return highest;
}

void jg_ranges_clear(struct jg_ranges *ranges, struct jg_budget *budget) {
    if (ranges->capacity) {
        free(ranges->many);
        jg_budget_give(budget, ranges->capacity * sizeof(struct jg_range));
    }
    *ranges = (struct jg_ranges){0};
}
