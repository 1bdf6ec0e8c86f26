/* A hash table whose entries live inside their owners, as do their keys. All zeros is an empty table.
 * Adding cannot fail: without memory to grow, chains get longer. The hash is seeded, since peers choose the keys. */
#pragma once

#include "jmsgate/span.h"

struct jg_entry {
    struct jg_entry *next;
    uint64_t hash;
    struct jg_span key;
};

struct jg_table {
    struct jg_entry **buckets; /* NULL while `only` serves as the one bucket */
    struct jg_entry *only;
    size_t mask, count;
};

/* `key` must stay valid until the entry is removed, and must not be in the table yet. */
void jg_table_add(struct jg_table *table, struct jg_entry *entry, struct jg_span key);
struct jg_entry *jg_table_find(const struct jg_table *table, struct jg_span key);
/* For numbers that we hand out in sequence, which need no hashing. Not to be mixed with keys in one table. */
void jg_table_add_serial(struct jg_table *table, struct jg_entry *entry, uint64_t serial);
struct jg_entry *jg_table_find_serial(const struct jg_table *table, uint64_t serial);
/* Does nothing if the entry is not in the table. */
void jg_table_remove(struct jg_table *table, struct jg_entry *entry);
/* Leaves the entries to their owners. */
void jg_table_deinit(struct jg_table *table);

static inline void *jg_entry_owner(struct jg_entry *entry, size_t offset) {
    return entry ? (char *)entry - offset : NULL;
}

#define JG_OWNER(entry, type, member) ((type *)jg_entry_owner(entry, offsetof(type, member)))
#define JG_FIND(table, key, type, member) JG_OWNER(jg_table_find(table, key), type, member)
/* A fixed-size value without padding, as a key. */
#define JG_KEY(value) jg_span_of(&(value), sizeof(value))
