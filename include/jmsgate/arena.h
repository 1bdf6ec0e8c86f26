/* Memory that lives as long as one message. Pieces never move. All zeros is an empty arena. */
#pragma once

#include "jmsgate/buffer.h"

struct jg_arena {
    struct jg_arena_block *blocks;
    uint8_t *next;
    size_t left;
};

/* Aligned for any pointer or integer; NULL when memory ran out. */
void *jg_arena_alloc(struct jg_arena *arena, size_t size);
/* Absent when memory ran out. */
struct jg_span jg_arena_copy(struct jg_arena *arena, struct jg_span span);
/* Keeps a buffer's content and empties the buffer; large content is taken over, not copied. Absent on failure. */
struct jg_span jg_arena_adopt(struct jg_arena *arena, struct jg_buffer *buffer);
/* Frees every piece but keeps one small block, so that the steady path allocates nothing. */
void jg_arena_reset(struct jg_arena *arena);
void jg_arena_deinit(struct jg_arena *arena);
