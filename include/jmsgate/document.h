/* JSON files that people write: reading them, and saying where a mistake is and what was probably meant.
 * Every failure reads "FILE:LINE:COLUMN: json.path[2].key: cause", with JG_FAULT_FORMAT. */
#pragma once

#include <jansson.h>

#include "jmsgate/buffer.h"
#include "jmsgate/cause.h"

struct jg_document {
    const char *name; /* borrowed */
    struct jg_buffer text;
    json_t *root;
};

/* A byte order mark is skipped and a repeated key is an error. Call jg_document_deinit whatever the result. */
JG_CHECKED bool jg_document_read(struct jg_document *document, const char *path, struct jg_cause *cause);
JG_CHECKED bool jg_document_parse(struct jg_document *document, const char *name, struct jg_span text,
                                  struct jg_cause *cause);
void jg_document_deinit(struct jg_document *document);

/* A value and the way to it. A place points to its parent, so places live on the stack as a loader descends. */
struct jg_place {
    const struct jg_document *document;
    const struct jg_place *parent;
    const char *key; /* NULL for an array's item */
    size_t index;
    json_t *value; /* NULL if the file has nothing here */
};

struct jg_place jg_place_root(const struct jg_document *document);
struct jg_place jg_place_key(const struct jg_place *object, const char *key);
struct jg_place jg_place_item(const struct jg_place *array, size_t index);

/* Appends "FILE:LINE:COLUMN: path". It searches the text, so it is for messages only. */
void jg_place_write(const struct jg_place *place, struct jg_buffer *out);
/* The arguments may point into *cause. */
void jg_place_blame(const struct jg_place *place, struct jg_cause *cause, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
#define jg_place_fail(...) (jg_place_blame(__VA_ARGS__), jg_false())

/* Each of these succeeds and leaves *out alone where the place has no value, so *out holds the default.
 * Lists of words end with NULL. */

/* An object with no key but `keys`; with NULL for `keys`, any object. */
JG_CHECKED bool jg_place_object(const struct jg_place *place, const char *const *keys, struct jg_cause *cause);
JG_CHECKED bool jg_place_array(const struct jg_place *place, struct jg_cause *cause);
JG_CHECKED bool jg_place_boolean(const struct jg_place *place, bool *out, struct jg_cause *cause);
JG_CHECKED bool jg_place_integer(const struct jg_place *place, int64_t least, int64_t most, int64_t *out,
                                 struct jg_cause *cause);
/* Borrows from the document's tree. */
JG_CHECKED bool jg_place_string(const struct jg_place *place, const char **out, struct jg_cause *cause);
/* One of `words`; *out is its index. */
JG_CHECKED bool jg_place_choice(const struct jg_place *place, const char *const *words, int *out,
                                struct jg_cause *cause);
JG_CHECKED bool jg_place_duration(const struct jg_place *place, uint64_t *milliseconds, struct jg_cause *cause);
/* A string for jg_parse_size, or a whole number of bytes. */
JG_CHECKED bool jg_place_size(const struct jg_place *place, uint64_t *bytes, struct jg_cause *cause);

/* The same readings for text from elsewhere, such as a command line. Results are below 2^62. */

/* A number, which may have a fraction, with ms, s, m, h or d. */
JG_CHECKED bool jg_parse_duration(const char *text, uint64_t *milliseconds, struct jg_cause *cause);
/* A number with nothing or B; KiB, MiB or GiB (also K, M, G); or kB, MB or GB, which count in thousands. */
JG_CHECKED bool jg_parse_size(const char *text, uint64_t *bytes, struct jg_cause *cause);
/* The word that `typed` is most like, or NULL if it is like none. Case, '-' and '_' do not count. */
const char *jg_nearest_word(const char *typed, const char *const *words);
