/* The memory that a store's tables may take between them. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct jg_budget {
    size_t limit;
    atomic_size_t used;
};

static inline void jg_budget_give(struct jg_budget *budget, size_t size) { atomic_fetch_sub(&budget->used, size); }

/* False, with nothing taken, past the limit. */
static inline bool jg_budget_take(struct jg_budget *budget, size_t size) {
    if (atomic_fetch_add(&budget->used, size) + size <= budget->limit) return true;
    jg_budget_give(budget, size);
    return false;
}
