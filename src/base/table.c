#include "jmsgate/table.h"

#include <stdlib.h>
#include <sys/random.h>
#include <xxhash.h>

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void) {
    if (getentropy(&seed, sizeof seed) != 0) abort();
}

static struct jg_entry **bucket(struct jg_table *table, uint64_t hash) {
    return table->buckets ? &table->buckets[hash & table->mask] : &table->only;
}

static void chain(struct jg_table *table, struct jg_entry *entry) {
    struct jg_entry **first = bucket(table, entry->hash);
    entry->next = *first;
    *first = entry;
}

static void grow(struct jg_table *table) {
    size_t size = 4 * (table->mask + 1);
    struct jg_table grown = {calloc(size, sizeof(struct jg_entry *)), NULL, size - 1, table->count};
    if (!grown.buckets) return;
    for (size_t i = 0; i <= table->mask; i++) {
        for (struct jg_entry *entry = *bucket(table, i), *next = NULL; entry; entry = next) {
            next = entry->next;
            chain(&grown, entry);
        }
    }
    free(table->buckets);
    *table = grown;
}

static void add(struct jg_table *table, struct jg_entry *entry, uint64_t hash, struct jg_span key) {
    if (table->count > table->mask + 1) grow(table);
    entry->hash = hash;
    entry->key = key;
    chain(table, entry);
    table->count++;
}

static struct jg_entry *find(const struct jg_table *table, uint64_t hash, struct jg_span key) {
    struct jg_entry *entry = table->buckets ? table->buckets[hash & table->mask] : table->only;
    while (entry && !(entry->hash == hash && jg_span_equal(entry->key, key))) entry = entry->next;
    return entry;
}

void jg_table_add(struct jg_table *table, struct jg_entry *entry, struct jg_span key) {
    add(table, entry, XXH3_64bits_withSeed(key.at, key.size, seed), key);
}

struct jg_entry *jg_table_find(const struct jg_table *table, struct jg_span key) {
    return find(table, XXH3_64bits_withSeed(key.at, key.size, seed), key);
}

void jg_table_add_serial(struct jg_table *table, struct jg_entry *entry, uint64_t serial) {
    add(table, entry, serial, JG_ABSENT);
}

struct jg_entry *jg_table_find_serial(const struct jg_table *table, uint64_t serial) {
    return find(table, serial, JG_ABSENT);
}

void jg_table_remove(struct jg_table *table, struct jg_entry *entry) {
    struct jg_entry **link = bucket(table, entry->hash);
    while (*link && *link != entry) link = &(*link)->next;
    if (!*link) return;
    *link = entry->next;
    table->count--;
}

void jg_table_deinit(struct jg_table *table) {
    free(table->buckets);
    *table = (struct jg_table){0};
}
