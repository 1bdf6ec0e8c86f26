#include "directory.h"

#include <stdlib.h>

enum { MOST_STRANGERS = 10000, MOST_GRAVES = 4096 };

struct record {
    struct jg_entry named, aliased;
    struct jg_list change, aging;
    struct jg_destination destination;
    struct jg_span alias;
    uint64_t changed;
    bool stranger, removed, deleted;
};

void directory_init(struct directory *directory) {
    *directory = (struct directory){.lock = PTHREAD_MUTEX_INITIALIZER, .version = 1};
    jg_list_init(&directory->changes);
    jg_list_init(&directory->strangers);
    jg_list_init(&directory->graves);
}

static void record_free(struct directory *directory, struct record *record) {
    directory->grave_count -= record->removed;
    directory->stranger_count -= record->stranger;
    jg_table_remove(&directory->by_name, &record->named);
    jg_table_remove(&directory->by_alias, &record->aliased);
    jg_list_remove(&record->change);
    jg_list_remove(&record->aging);
    jg_span_free(record->destination.name);
    jg_span_free(record->alias);
    free(record);
}

void directory_deinit(struct directory *directory) {
    JG_EACH (record, &directory->changes, struct record, change) record_free(directory, record);
    jg_table_deinit(&directory->by_name);
    jg_table_deinit(&directory->by_alias);
    pthread_mutex_destroy(&directory->lock);
}

static struct record *named(const struct directory *directory, struct jg_span name) {
    return JG_FIND(&directory->by_name, name, struct record, named);
}

static void note_change(struct directory *directory, struct record *record) {
    record->changed = ++directory->version;
    jg_list_append(&directory->changes, &record->change);
}

static struct record *add(struct directory *directory, struct jg_destination destination, struct jg_span alias) {
    struct record *old = named(directory, destination.name);
    if (old) record_free(directory, old);
    struct record *record = calloc(1, sizeof *record);
    if (!record) return NULL;
    record->destination = (struct jg_destination){destination.kind, jg_span_copy(destination.name)};
    record->alias = jg_span_copy(alias);
    if (!record->destination.name.at || !record->alias.at) {
        record_free(directory, record);
        return NULL;
    }
    jg_table_add(&directory->by_name, &record->named, record->destination.name);
    if (alias.size && !jg_table_find(&directory->by_alias, alias))
        jg_table_add(&directory->by_alias, &record->aliased, record->alias);
    note_change(directory, record);
    return record;
}

/* The record stays for a while, so that connections that are behind hear of the removal. */
static void bury(struct directory *directory, struct record *record, bool deleted) {
    directory->stranger_count -= record->stranger;
    record->stranger = false;
    record->removed = true;
    record->deleted = deleted;
    note_change(directory, record);
    jg_list_append(&directory->graves, &record->aging);
    if (++directory->grave_count > MOST_GRAVES)
        record_free(directory, JG_FIRST(&directory->graves, struct record, aging));
}

bool directory_add(struct directory *directory, struct jg_destination destination, struct jg_span alias) {
    pthread_mutex_lock(&directory->lock);
    bool added = add(directory, destination, alias);
    pthread_mutex_unlock(&directory->lock);
    return added;
}

void directory_remove(struct directory *directory, struct jg_span name, bool deleted) {
    pthread_mutex_lock(&directory->lock);
    struct record *record = named(directory, name);
    if (record && !record->removed) bury(directory, record, deleted || record->alias.size);
    pthread_mutex_unlock(&directory->lock);
}

static bool cached(const struct directory *directory, const struct directory_cache *cache, const struct jg_buffer *part,
                   struct jg_span key) {
    return cache->version == atomic_load_explicit(&directory->version, memory_order_relaxed) &&
           jg_span_equal(jg_buffer_span(part), key);
}

static bool fill(const struct directory *directory, struct directory_cache *cache, const struct record *record) {
    if (!record) return false;
    jg_buffer_clear(&cache->name);
    jg_buffer_clear(&cache->alias);
    jg_write_span(&cache->name, record->destination.name);
    jg_write_span(&cache->alias, record->alias);
    cache->removed = record->removed;
    cache->version = cache->name.failed || cache->alias.failed ? 0 : directory->version;
    return cache->version;
}

bool directory_learn(struct directory *directory, struct jg_destination destination, struct directory_cache *cache) {
    if (cached(directory, cache, &cache->name, destination.name)) return false;
    pthread_mutex_lock(&directory->lock);
    struct record *record = named(directory, destination.name);
    bool is_new = !record || (record->removed && !record->deleted);
    if (is_new && (record = add(directory, destination, JG_ABSENT))) {
        record->stranger = true;
        directory->stranger_count++;
    }
    if (record && record->stranger) jg_list_append(&directory->strangers, &record->aging);
    if (directory->stranger_count > MOST_STRANGERS)
        bury(directory, JG_FIRST(&directory->strangers, struct record, aging), false);
    (void)fill(directory, cache, record);
    pthread_mutex_unlock(&directory->lock);
    return is_new;
}

bool directory_find(struct directory *directory, struct jg_span key, bool by_alias, struct directory_cache *cache) {
    if (cached(directory, cache, by_alias ? &cache->alias : &cache->name, key)) return true;
    pthread_mutex_lock(&directory->lock);
    const struct record *record =
        by_alias ? JG_FIND(&directory->by_alias, key, struct record, aliased) : named(directory, key);
    bool found = fill(directory, cache, record);
    pthread_mutex_unlock(&directory->lock);
    return found;
}

void directory_changes(struct directory *directory, uint64_t *version,
                       void (*tell)(void *context, struct jg_destination destination, bool removed), void *context) {
    if (*version == atomic_load_explicit(&directory->version, memory_order_acquire)) return;
    pthread_mutex_lock(&directory->lock);
    struct jg_list *node = directory->changes.previous;
    while (node != &directory->changes && JG_CONTAINER(node, struct record, change)->changed > *version)
        node = node->previous;
    while ((node = node->next) != &directory->changes) {
        const struct record *record = JG_CONTAINER(node, struct record, change);
        /* A new subscriber needs no word of what is gone already. */
        if (!record->removed || *version) tell(context, record->destination, record->removed);
    }
    *version = directory->version;
    pthread_mutex_unlock(&directory->lock);
}
