/* The AMQP values that Java's types cannot give back. They ride in a String property: the base64 of a version byte and
 * a run of notes, each a place, a binary key and an AMQP value. A note counts only while its value still turns into
 * what the JMS message holds at that place, and it is checked like any other input, since clients can write one. */
#pragma once

#include "values.h"

/* Brokers store these numbers. */
enum place {
    PLACE_PROPERTY = 1,         /* by name */
    PLACE_ANNOTATION = 2,       /* by name */
    PLACE_FOOTER = 3,           /* by name */
    PLACE_OTHER_ANNOTATION = 4, /* by its encoded key, which does not start with "x-"; no property shows it */
    PLACE_OTHER_FOOTER = 5,     /* likewise */
    PLACE_FIELD = 6,            /* by the field's name */
    PLACE_ENTRY = 7,            /* of a map by name; of a stream by index, in four bytes */
    PLACE_BODY = 8,             /* a binary: all body sections */
    PLACE_SPLIT = 9,            /* a binary: the sizes of several data sections, by the hash of their bytes */
    /* Added to a place whose JMS value is the AMQP encoding itself, as byte[] or base64. The note holds its hash. */
    PLACE_EMBEDDED = 0x80,
};

/* These collect in message->notes. */
void jg_note(struct jg_message *message, enum place place, struct jg_span key, struct jg_span encoded);
void jg_note_binary(struct jg_message *message, enum place place, struct jg_span key, struct jg_span bytes);
void jg_note_embedded(struct jg_message *message, enum place place, struct jg_span key, struct jg_span encoded);
/* Moves the notes, if there are any, into the property `name`. False without memory. */
JG_CHECKED bool jg_notes_keep(struct jg_message *message, struct jg_span name);
/* In big-endian order, for use as a key. */
uint64_t jg_note_hash(struct jg_span bytes);

struct original {
    enum place place;
    bool embedded, fits;
    struct jg_span key, encoded;
    const struct jg_value *compared; /* each note is tried once, however often a name is repeated */
};

struct originals {
    struct conversion *conversion;
    struct original *notes;
    size_t count;
    bool sorted, failed; /* failed: memory ran out, so a note may have been passed over */
};

/* From a hint's text; no notes if that is absent or not understood. */
struct originals jg_originals_load(struct conversion *conversion, struct jg_span hint);
/* The noted value, unchecked; false if there is none. */
bool jg_originals_find(struct originals *originals, enum place place, struct jg_span key, struct amqp_value *value);
/* The encoded original of `current`; absent if there is none or it no longer fits. */
struct jg_span jg_originals_match(struct originals *originals, enum place place, struct jg_span key,
                                  const struct jg_value *current);
/* Writes that original, unless it was asked for before. False if nothing was written. */
bool jg_originals_write_noted(struct originals *originals, enum place place, struct jg_span key,
                              const struct jg_value *current, struct jg_buffer *out);

/* Writes that, or else `current`. */
JG_CHECKED static inline bool jg_originals_write(struct originals *originals, enum place place, struct jg_span key,
                                                 const struct jg_value *current, struct jg_buffer *out) {
    return (originals->count && jg_originals_write_noted(originals, place, key, current, out)) ||
           jg_value_to_amqp(out, current, &originals->conversion->message->arena, originals->conversion->cause);
}

/* Passes on the result of converting a note, remembering if it failed for want of memory. */
bool jg_originals_converted(struct originals *originals, bool converted);
/* False unless `encoded` is exactly one value. */
bool jg_read_whole(struct jg_span encoded, struct amqp_value *value);
