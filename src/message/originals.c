#include "originals.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

enum { VERSION = 1, FEW_NOTES = 16 };

static void begin_note(struct jg_message *message, unsigned place, struct jg_span key) {
    if (message->notes.size == 0) jg_write_u8(&message->notes, VERSION);
    jg_write_u8(&message->notes, (uint8_t)place);
    amqp_write_bytes(&message->notes, AMQP_BINARY, key);
}

void jg_note(struct jg_message *message, enum place place, struct jg_span key, struct jg_span encoded) {
    begin_note(message, place, key);
    jg_write_span(&message->notes, encoded);
}

void jg_note_binary(struct jg_message *message, enum place place, struct jg_span key, struct jg_span bytes) {
    begin_note(message, place, key);
    amqp_write_bytes(&message->notes, AMQP_BINARY, bytes);
}

uint64_t jg_note_hash(struct jg_span bytes) { return htobe64(XXH3_64bits(bytes.at, bytes.size)); }

void jg_note_embedded(struct jg_message *message, enum place place, struct jg_span key, struct jg_span encoded) {
    begin_note(message, place | PLACE_EMBEDDED, key);
    amqp_write_scalar(&message->notes, AMQP_ULONG, be64toh(jg_note_hash(encoded)));
}

bool jg_notes_keep(struct jg_message *message, struct jg_span name) {
    if (message->notes.failed) return false;
    if (message->notes.size == 0) return true;
    struct jg_value text = {JG_STRING, .bytes = jg_base64(&message->arena, jg_buffer_span(&message->notes))};
    jg_buffer_clear(&message->notes);
    return text.bytes.at && jg_message_add_property(message, name, text);
}

/* Counts the notes, and stores them if there is somewhere to. 0 if any is malformed. */
static size_t read_notes(struct jg_span bytes, struct original *notes) {
    struct jg_reader reader = jg_reader_of(bytes);
    size_t count = 0;
    if (jg_read_u8(&reader) != VERSION) return 0;
    for (struct amqp_value key, value; reader.left; count++) {
        uint8_t place = jg_read_u8(&reader);
        if (!amqp_read(&reader, &key) || key.type != AMQP_BINARY || !amqp_read(&reader, &value)) return 0;
        if (notes)
            notes[count] = (struct original){.place = place % PLACE_EMBEDDED,
                                             .embedded = place >= PLACE_EMBEDDED,
                                             .key = key.bytes,
                                             .encoded = value.encoded};
    }
    return count;
}

struct originals jg_originals_load(struct conversion *conversion, struct jg_span hint) {
    struct originals originals = {.conversion = conversion};
    struct jg_arena *arena = &conversion->message->arena;
    struct jg_span bytes;
    if (!hint.at) return originals;
    originals.failed = !jg_unbase64(arena, hint, &bytes);
    size_t count = read_notes(bytes, NULL);
    if (count == 0) return originals;
    originals.notes = jg_arena_alloc(arena, count * sizeof *originals.notes);
    originals.failed = !originals.notes;
    if (originals.notes) originals.count = read_notes(bytes, originals.notes);
    return originals;
}

static int compare_notes(const void *one, const void *other) {
    const struct original *a = one, *b = other;
    if (a->place != b->place) return a->place < b->place ? -1 : 1;
    if (a->key.size != b->key.size) return a->key.size < b->key.size ? -1 : 1;
    return a->key.size ? memcmp(a->key.at, b->key.at, a->key.size) : 0;
}

static struct original *find(struct originals *originals, enum place place, struct jg_span key) {
    struct original wanted = {.place = place, .key = key};
    if (originals->count <= FEW_NOTES) {
        for (size_t i = 0; i < originals->count; i++)
            if (compare_notes(&originals->notes[i], &wanted) == 0) return &originals->notes[i];
        return NULL;
    }
    if (!originals->sorted) qsort(originals->notes, originals->count, sizeof wanted, compare_notes);
    originals->sorted = true;
    return bsearch(&wanted, originals->notes, originals->count, sizeof wanted, compare_notes);
}

bool jg_read_whole(struct jg_span encoded, struct amqp_value *value) {
    struct jg_reader reader = jg_reader_of(encoded);
    return amqp_read(&reader, value) && reader.left == 0;
}

bool jg_originals_find(struct originals *originals, enum place place, struct jg_span key, struct amqp_value *value) {
    const struct original *note = find(originals, place, key);
    return note && !note->embedded && jg_read_whole(note->encoded, value);
}

bool jg_originals_converted(struct originals *originals, bool converted) {
    if (!converted && originals->conversion->cause->fault == JG_FAULT_LIMIT) originals->failed = true;
    return converted;
}

static bool values_equal(struct originals *originals, const struct jg_value *a, const struct jg_value *b) {
    struct jg_arena *arena = &originals->conversion->message->arena;
    if (a->type != b->type) return false;
    switch (a->type) {
    case JG_NULL: return true;
    case JG_BOOLEAN: return a->boolean == b->boolean;
    case JG_FLOAT:
    case JG_DOUBLE: return a->integer == b->integer || (isnan(a->real) && isnan(b->real)); /* Java has but one NaN */
    case JG_STRING:
    case JG_BINARY: return jg_span_equal(a->bytes, b->bytes);
    case JG_MAP:
    case JG_LIST: return jg_containers_equal(ow_walk_value(*a, arena), ow_walk_value(*b, arena), &originals->failed);
    default: return a->integer == b->integer;
    }
}

/* Turns an embedded note into the value that it vouches for. */
static bool take_embedded(struct originals *originals, struct original *note, uint64_t hash,
                          const struct jg_value *current) {
    struct jg_span encoded = current->type == JG_BINARY ? current->bytes : JG_ABSENT;
    struct amqp_value value;
    if (current->type == JG_STRING && !jg_unbase64(&originals->conversion->message->arena, current->bytes, &encoded))
        originals->failed = true;
    note->encoded = encoded;
    return jg_note_hash(encoded) == htobe64(hash) && jg_read_whole(encoded, &value) && amqp_valid(&value);
}

static bool fits(struct originals *originals, struct original *note, const struct jg_value *current) {
    struct amqp_value value;
    struct jg_value java;
    if (!jg_read_whole(note->encoded, &value)) return false;
    if (note->embedded) return take_embedded(originals, note, value.natural, current);
    return jg_originals_converted(originals, jg_value_from_amqp(originals->conversion, &value, &java)) &&
           values_equal(originals, &java, current);
}

struct jg_span jg_originals_match(struct originals *originals, enum place place, struct jg_span key,
                                  const struct jg_value *current) {
    struct original *note = find(originals, place, key);
    if (!note) return JG_ABSENT;
    if (!note->compared) {
        note->compared = current;
        note->fits = fits(originals, note, current);
    }
    return note->fits && note->compared == current ? note->encoded : JG_ABSENT;
}

bool jg_originals_write_noted(struct originals *originals, enum place place, struct jg_span key,
                              const struct jg_value *current, struct jg_buffer *out) {
    struct original *note = find(originals, place, key);
    if (!note || note->compared) return false;
    note->compared = current;
    if (!fits(originals, note, current)) return false;
    jg_write_span(out, note->encoded);
    return true;
}
