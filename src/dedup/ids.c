#include "ids.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>

/* A slot's state is 0 when empty, an expiry when confirmed, or PENDING plus a ticket, which no time ever reaches. */
#define PENDING JG_TIME_LIMIT
#define STATE_MASK (2 * JG_TIME_LIMIT - 1)

/* The shard's number stands for 12 bits of the key; the other 116 and a 44-bit state make 20 bytes. */
struct __attribute__((packed, aligned(4))) jg_id_slot {
    uint64_t head;
    uint32_t middle;
    uint64_t tail_and_state;
};

enum {
    /* Loads, in percent. A table that has just grown takes 20 / 0.68 = 29.4 bytes an id. */
    LOAD_SPARSE = 40,
    LOAD_RESIZED = 68,
    LOAD_WORTH_GROWING = 75,
    LOAD_CROWDED = 85,
    LOAD_FULL = 93,
    SMALLEST_CAPACITY = 8,
    PAGE = 4096,
    SWEEP_MS_PER_SLOT = 8, /* large tables are swept seldom, which bounds the share of time that sweeping takes */
    SWEEP_SHARDS = 256,
    SWEEP_SLOTS = 32768,
    PREFETCHED = 32,
    PREFETCHED_LINES = 5,
    HINT_CAPACITY_BITS = 20,
};

/* Where a key belongs, and what its slot holds apart from the state. */
struct place {
    struct jg_id_shard *shard;
    struct jg_id_slot key;
    uint32_t hash;
};

static uint64_t state_of(const struct jg_id_slot *slot) { return slot->tail_and_state & STATE_MASK; }

/* Seeded, since a client can try ids until their keys crowd one place. */
static uint64_t hash_of(const struct jg_ids *ids, const struct jg_id_slot *slot) {
    uint64_t rest = (slot->tail_and_state & ~STATE_MASK) | slot->middle;
    __uint128_t product = (__uint128_t)(slot->head ^ ids->seeds[0]) * (rest ^ ids->seeds[1]);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static struct place place_of(struct jg_ids *ids, const struct jg_key *key) {
    uint64_t words[2];
    memcpy(words, key->bytes, sizeof words);
    struct place place = {.key = {words[0], (uint32_t)words[1], words[1] & ~STATE_MASK}};
    uint64_t hash = hash_of(ids, &place.key);
    place.shard = &ids->shards[((words[1] ^ hash) >> 32) % JG_ID_SHARDS];
    place.hash = (uint32_t)hash;
    return place;
}

static uint32_t home_of(uint32_t hash, uint32_t capacity) { return (uint32_t)((uint64_t)hash * capacity >> 32); }

static uint32_t after(uint32_t index, uint32_t capacity) { return index + 1 == capacity ? 0 : index + 1; }

static bool loaded_over(const struct jg_id_shard *shard, uint64_t ids, unsigned percent) {
    return ids * 100 > (uint64_t)shard->capacity * percent;
}

static bool holds(const struct jg_id_slot *slot, const struct place *place) {
    return slot->head == place->key.head && slot->middle == place->key.middle &&
           (slot->tail_and_state & ~STATE_MASK) == place->key.tail_and_state;
}

/* A search passes a dozen slots, whose cache lines are better fetched together than one after another. */
static void prefetch(const struct jg_ids *ids, const struct place *place, unsigned lines) {
    uint64_t hint = atomic_load_explicit(&ids->hints[place->shard - ids->shards], memory_order_relaxed);
    uintptr_t home = (hint >> HINT_CAPACITY_BITS) * _Alignof(max_align_t) +
                     home_of(place->hash, hint & ((1U << HINT_CAPACITY_BITS) - 1)) * sizeof(struct jg_id_slot);
    for (uintptr_t line = 0; hint && line < lines; line++)
        __builtin_prefetch((const void *)(home + 64 * line), 1); // NOLINT(performance-no-int-to-ptr): never read
    __builtin_prefetch(place->shard, 1);
}

static void set_table(struct jg_ids *ids, struct jg_id_shard *shard, struct jg_id_slot *slots, uint32_t capacity) {
    shard->slots = slots;
    shard->capacity = capacity;
    uint64_t hint = (uintptr_t)slots / _Alignof(max_align_t) << HINT_CAPACITY_BITS | capacity;
    atomic_store_explicit(&ids->hints[shard - ids->shards], hint, memory_order_relaxed);
}

/* The key's slot, or the empty one where it would go; NULL without a table. */
static struct jg_id_slot *probe(const struct place *place) {
    const struct jg_id_shard *shard = place->shard;
    if (!shard->slots) return NULL;
    for (uint32_t i = home_of(place->hash, shard->capacity);; i = after(i, shard->capacity)) {
        struct jg_id_slot *slot = &shard->slots[i];
        if (!slot->tail_and_state || holds(slot, place)) return slot;
    }
}

/* A token is a ticket, and above it the index at which the id was reserved and most likely still is. */
static struct jg_id_slot *probe_again(const struct place *place, uint64_t token) {
    const struct jg_id_shard *shard = place->shard;
    uint64_t index = token >> 32;
    return index < shard->capacity && shard->slots[index].tail_and_state && holds(&shard->slots[index], place)
               ? &shard->slots[index]
               : probe(place);
}

/* To the first free slot from its home, which may be where it is. */
JG_INLINE void move(const struct jg_ids *ids, struct jg_id_slot *from, struct jg_id_slot *slots, uint32_t capacity) {
    uint64_t head = from->head, tail_and_state = from->tail_and_state;
    uint32_t middle = from->middle, i = home_of((uint32_t)hash_of(ids, from), capacity);
    from->tail_and_state = 0;
    while (slots[i].tail_and_state) i = after(i, capacity);
    slots[i].head = head;
    slots[i].middle = middle;
    slots[i].tail_and_state = tail_and_state;
}

static size_t size_of(uint64_t capacity) {
    size_t size = capacity * sizeof(struct jg_id_slot);
    return size < PAGE / 2 ? size : (size + PAGE - 1) / PAGE * PAGE;
}

/* Tables grow in step with each other, so on the heap each would leave a hole that no later one fits. */
static struct jg_id_slot *allocate(size_t size) {
    if (size < PAGE) return calloc(1, size);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static void deallocate(struct jg_id_slot *slots, size_t size) {
    if (size < PAGE)
        free(slots);
    else
        munmap(slots, size);
}

static void drop_table(struct jg_ids *ids, struct jg_id_shard *shard) {
    deallocate(shard->slots, size_of(shard->capacity));
    jg_budget_give(ids->budget, size_of(shard->capacity));
    set_table(ids, shard, NULL, 0);
}

/* Sizes the table for `count` ids, if memory allows. */
static void resize(struct jg_ids *ids, struct jg_id_shard *shard, uint64_t count) {
    size_t size = size_of(count * 100 / LOAD_RESIZED + SMALLEST_CAPACITY), old_size = size_of(shard->capacity);
    size_t growth = size > old_size ? size - old_size : 0;
    if (size == old_size || size > UINT32_MAX || !jg_budget_take(ids->budget, growth)) return;
    struct jg_id_slot *slots = allocate(size);
    if (!slots) {
        jg_budget_give(ids->budget, growth);
        return;
    }
    uint32_t capacity = (uint32_t)(size / sizeof *slots);
    for (uint32_t i = 0; i < shard->capacity; i++)
        if (shard->slots[i].tail_and_state) move(ids, &shard->slots[i], slots, capacity);
    deallocate(shard->slots, old_size);
    jg_budget_give(ids->budget, old_size + growth - size);
    set_table(ids, shard, slots, capacity);
}

/* Removes expired ids in place. Starting after an empty slot, no id is met before the slots that it may move to. */
static void purge(const struct jg_ids *ids, struct jg_id_shard *shard, uint64_t now) {
    struct jg_id_slot *slots = shard->slots;
    uint32_t capacity = shard->capacity, start = 0, used = 0;
    uint64_t earliest = UINT64_MAX;
    while (slots[start].tail_and_state) start++;
    bool gap = false; /* in the present run of slots */
    for (uint32_t i = after(start, capacity); i != start; i = after(i, capacity)) {
        uint64_t state = state_of(&slots[i]);
        gap = state && (gap || state <= now);
        if (state <= now) {
            slots[i].tail_and_state = 0;
            continue;
        }
        if (gap) move(ids, &slots[i], slots, capacity);
        if (state < earliest) earliest = state;
        used++;
    }
    shard->used = used;
    shard->earliest = earliest;
    shard->purged = now;
}

static void remove_slot(const struct jg_ids *ids, struct jg_id_shard *shard, struct jg_id_slot *removed) {
    removed->tail_and_state = 0;
    shard->used--;
    uint32_t i = after((uint32_t)(removed - shard->slots), shard->capacity);
    for (; shard->slots[i].tail_and_state; i = after(i, shard->capacity))
        move(ids, &shard->slots[i], shard->slots, shard->capacity);
}

static bool make_room(struct jg_ids *ids, struct jg_id_shard *shard) {
    uint64_t now = jg_timeline_now(ids->timeline);
    /* A table that could not grow would otherwise be purged for every id that expires. */
    bool stuck = loaded_over(shard, shard->used, LOAD_CROWDED);
    if (shard->slots && shard->earliest <= now && (!stuck || now - shard->purged >= shard->capacity / 2))
        purge(ids, shard, now);
    if (loaded_over(shard, shard->used + 1, LOAD_WORTH_GROWING)) resize(ids, shard, shard->used + 1);
    return !loaded_over(shard, shard->used + 1, LOAD_FULL);
}

/* Sets the state of a key that `probe` gave `slot` for. False if it is new and there is no room. */
static bool set_state(struct jg_ids *ids, const struct place *place, struct jg_id_slot *slot, uint64_t state) {
    struct jg_id_shard *shard = place->shard;
    if (!slot || !slot->tail_and_state) {
        if (!slot || loaded_over(shard, shard->used + 1, LOAD_CROWDED)) {
            slot = make_room(ids, shard) ? probe(place) : NULL;
            if (!slot) return false;
        }
        shard->used++;
    }
    slot->head = place->key.head;
    slot->middle = place->key.middle;
    slot->tail_and_state = place->key.tail_and_state | state;
    if (state < shard->earliest) shard->earliest = state;
    return true;
}

static bool is_confirmed(const struct jg_ids *ids, const struct jg_id_slot *slot) {
    uint64_t state = slot ? state_of(slot) : 0;
    return state && state < PENDING && state > jg_timeline_now(ids->timeline);
}

void jg_ids_prefetch(struct jg_ids *ids, const struct jg_key *key) {
    struct place place = place_of(ids, key);
    prefetch(ids, &place, PREFETCHED_LINES);
}

enum jg_verdict jg_ids_reserve(struct jg_ids *ids, const struct jg_key *key, uint64_t *token) {
    struct place place = place_of(ids, key);
    enum jg_verdict verdict;
    pthread_mutex_lock(&place.shard->lock);
    struct jg_id_slot *slot = probe(&place);
    if (slot && state_of(slot) >= PENDING) {
        verdict = JG_VERDICT_BUSY;
    } else if (is_confirmed(ids, slot)) {
        verdict = JG_VERDICT_DUPLICATE;
    } else {
        uint32_t ticket = ++place.shard->ticket;
        *token = (slot ? (uint64_t)(slot - place.shard->slots) << 32 : 0) | ticket;
        verdict = set_state(ids, &place, slot, PENDING + ticket) ? JG_VERDICT_FIRST : JG_VERDICT_UNKNOWN;
    }
    pthread_mutex_unlock(&place.shard->lock);
    return verdict;
}

bool jg_ids_confirmed(struct jg_ids *ids, const struct jg_key *key) {
    struct place place = place_of(ids, key);
    pthread_mutex_lock(&place.shard->lock);
    bool confirmed = is_confirmed(ids, probe(&place));
    pthread_mutex_unlock(&place.shard->lock);
    return confirmed;
}

void jg_ids_release(struct jg_ids *ids, const struct jg_key *key, uint64_t token) {
    struct place place = place_of(ids, key);
    pthread_mutex_lock(&place.shard->lock);
    struct jg_id_slot *slot = probe_again(&place, token);
    /* A copy that tired of waiting may have confirmed the id, and after that window a third may hold it. */
    if (slot && state_of(slot) == PENDING + (uint32_t)token) remove_slot(ids, place.shard, slot);
    pthread_mutex_unlock(&place.shard->lock);
}

bool jg_ids_confirm(struct jg_ids *ids, const struct jg_key *key, uint64_t token, uint64_t window_ms,
                    struct jg_writer *writer) {
    struct place place = place_of(ids, key);
    struct jg_record record = {.key = *key, .expiry = jg_expiry(jg_timeline_now(ids->timeline), window_ms)};
    bool kept = true;
    jg_writer_prepare(writer);
    pthread_mutex_lock(&place.shard->lock);
    struct jg_id_slot *slot = probe_again(&place, token);
    if (!is_confirmed(ids, slot)) {
        kept = set_state(ids, &place, slot, record.expiry);
        if (kept) jg_writer_append(writer, &record);
    }
    pthread_mutex_unlock(&place.shard->lock);
    return kept;
}

void jg_ids_sweep(struct jg_ids *ids) {
    uint64_t now = jg_timeline_now(ids->timeline), slots = 0;
    for (unsigned visited = 0; visited < SWEEP_SHARDS && slots < SWEEP_SLOTS; visited++) {
        struct jg_id_shard *shard = &ids->shards[atomic_fetch_add(&ids->next_swept, 1) % JG_ID_SHARDS];
        pthread_mutex_lock(&shard->lock);
        if (shard->slots && shard->earliest <= now &&
            now >= shard->purged + (uint64_t)shard->capacity * SWEEP_MS_PER_SLOT) {
            slots += shard->capacity;
            purge(ids, shard, now);
            if (shard->used && !loaded_over(shard, shard->used + SMALLEST_CAPACITY, LOAD_SPARSE))
                resize(ids, shard, shard->used);
        }
        if (shard->slots && !shard->used) drop_table(ids, shard);
        pthread_mutex_unlock(&shard->lock);
    }
}

uint64_t jg_ids_count(struct jg_ids *ids) {
    uint64_t count = 0;
    for (struct jg_id_shard *shard = ids->shards; shard < ids->shards + JG_ID_SHARDS; shard++) {
        pthread_mutex_lock(&shard->lock);
        count += shard->used;
        pthread_mutex_unlock(&shard->lock);
    }
    return count;
}

void jg_ids_expect(struct jg_ids *ids, const struct jg_record *records, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!records[i].count) place_of(ids, &records[i].key).shard->expected++;
}

/* Each id misses the cache, so a group's slots are all asked for before the first is needed. */
static size_t restore_group(struct jg_ids *ids, const struct jg_record *records, size_t count) {
    struct place places[PREFETCHED];
    size_t lost = 0;
    for (size_t i = 0; i < count; i++) {
        places[i] = place_of(ids, &records[i].key);
        struct jg_id_shard *shard = places[i].shard;
        if (shard->expected) resize(ids, shard, shard->expected);
        shard->expected = 0;
        prefetch(ids, &places[i], 2);
    }
    for (size_t i = 0; i < count; i++) {
        if (records[i].count) continue;
        struct jg_id_slot *slot = probe(&places[i]);
        if (!slot || state_of(slot) < records[i].expiry) lost += !set_state(ids, &places[i], slot, records[i].expiry);
    }
    return lost;
}

size_t jg_ids_restore(struct jg_ids *ids, const struct jg_record *records, size_t count) {
    size_t lost = 0;
    for (size_t done = 0; done < count; done += PREFETCHED)
        lost += restore_group(ids, records + done, count - done < PREFETCHED ? count - done : PREFETCHED);
    return lost;
}

void jg_ids_init(struct jg_ids *ids, const struct jg_timeline *timeline, struct jg_budget *budget) {
    ids->timeline = timeline;
    ids->budget = budget;
    if (getentropy(ids->seeds, sizeof ids->seeds) != 0) abort();
    for (size_t i = 0; i < JG_ID_SHARDS; i++) {
        pthread_mutex_init(&ids->shards[i].lock, NULL);
        ids->shards[i].earliest = UINT64_MAX;
    }
}

void jg_ids_deinit(struct jg_ids *ids) {
    for (size_t i = 0; i < JG_ID_SHARDS; i++) {
        drop_table(ids, &ids->shards[i]);
        pthread_mutex_destroy(&ids->shards[i].lock);
    }
}
