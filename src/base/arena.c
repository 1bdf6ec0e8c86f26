#include "jmsgate/arena.h"

#include <stdlib.h>

enum { BLOCK_SIZE = 32 * 1024, ALIGNMENT = 8 };

struct jg_arena_block {
    struct jg_arena_block *older;
    struct jg_buffer adopted;
    size_t size;
    uint8_t bytes[];
};

static struct jg_arena_block *add_block(struct jg_arena *arena, size_t size) {
    struct jg_arena_block *block = size > SIZE_MAX / 2 ? NULL : malloc(sizeof *block + size);
    if (!block) return NULL;
    *block = (struct jg_arena_block){.older = arena->blocks, .size = size};
    arena->blocks = block;
    return block;
}

void *jg_arena_alloc(struct jg_arena *arena, size_t size) {
    if (size > BLOCK_SIZE / 2) {
        struct jg_arena_block *own = add_block(arena, size);
        return own ? own->bytes : NULL;
    }
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size >= arena->left) {
        struct jg_arena_block *block = add_block(arena, BLOCK_SIZE);
        if (!block) return NULL;
        arena->next = block->bytes;
        arena->left = BLOCK_SIZE;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

struct jg_span jg_arena_copy(struct jg_arena *arena, struct jg_span span) {
    void *copy = jg_arena_alloc(arena, span.size);
    if (!copy) return JG_ABSENT;
    if (span.size) memcpy(copy, span.at, span.size);
    return jg_span_of(copy, span.size);
}

struct jg_span jg_arena_adopt(struct jg_arena *arena, struct jg_buffer *buffer) {
    struct jg_span kept = JG_ABSENT;
    if (!buffer->failed && buffer->size <= BLOCK_SIZE / 2) {
        kept = jg_arena_copy(arena, jg_buffer_span(buffer));
    } else if (!buffer->failed && add_block(arena, 0)) {
        kept = jg_buffer_span(buffer);
        arena->blocks->adopted = jg_buffer_move(buffer);
    }
    jg_buffer_clear(buffer);
    return kept;
}

static void free_newest(struct jg_arena *arena) {
    struct jg_arena_block *block = arena->blocks;
    arena->blocks = block->older;
    jg_buffer_deinit(&block->adopted);
    free(block);
}

void jg_arena_reset(struct jg_arena *arena) {
    while (arena->blocks && (arena->blocks->older || arena->blocks->size != BLOCK_SIZE)) free_newest(arena);
    arena->next = arena->blocks ? arena->blocks->bytes : NULL;
    arena->left = arena->blocks ? BLOCK_SIZE : 0;
}

void jg_arena_deinit(struct jg_arena *arena) {
    while (arena->blocks) free_newest(arena);
    *arena = (struct jg_arena){0};
}
