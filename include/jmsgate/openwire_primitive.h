/* OpenWire's tagged values, of which properties, maps and streams are made, and its compressed bodies. */
#pragma once

#include "jmsgate/arena.h"
#include "jmsgate/cause.h"
#include "jmsgate/reader.h"
#include "jmsgate/value.h"

enum ow_tag {
    OW_TAG_NULL,
    OW_TAG_BOOLEAN,
    OW_TAG_BYTE,
    OW_TAG_CHAR,
    OW_TAG_SHORT,
    OW_TAG_INT,
    OW_TAG_LONG,
    OW_TAG_DOUBLE,
    OW_TAG_FLOAT,
    OW_TAG_STRING,
    OW_TAG_BYTES,
    OW_TAG_MAP,
    OW_TAG_LIST,
    OW_TAG_BIG_STRING
};

enum { OW_MAX_KEY = 65535 };

/* A map or list starts with its count; a stream has none. */
enum ow_container { OW_IN_MAP, OW_IN_LIST, OW_IN_STREAM };

/* A cursor over a container's entries. */
struct ow_walk {
    struct jg_reader reader;
    enum ow_container container;
    uint32_t left;          /* of a map or list */
    struct jg_arena *arena; /* for text that has to be converted */
};

/* No bytes at all are an empty container. */
struct ow_walk ow_walk_start(struct jg_span bytes, enum ow_container container, struct jg_arena *arena);
/* Walks a value of type JG_MAP or JG_LIST. */
struct ow_walk ow_walk_value(struct jg_value value, struct jg_arena *arena);
/* The next entry, with text as standard UTF-8 and no name outside a map. False at the end, or with reader.failed set
 * for malformed bytes, nesting beyond JG_MAX_NESTING, or no memory. */
bool ow_walk_next(struct ow_walk *walk, struct jg_property *entry);

/* How a string value is written. Java reads the two forms in different places. */
enum ow_text {
    OW_TEXT_UNCHANGED, /* copies nested values too: for what only the gateway will read */
    OW_TEXT_STANDARD,
    OW_TEXT_MODIFIED,
    OW_TEXT_NESTED, /* modified, and a big string if that matters: the one form that all Java releases read alike */
};

/* Both take standard UTF-8. False for a key that is too long, or a malformed nested value. */
JG_CHECKED bool ow_write_key(struct jg_buffer *out, struct jg_span key, enum ow_text text);
JG_CHECKED bool ow_write_value(struct jg_buffer *out, const struct jg_value *value, enum ow_text text,
                               struct jg_arena *arena);
/* Writes a whole container again, with its own strings in the form `text`. */
JG_CHECKED bool ow_write_entries(struct jg_buffer *out, struct ow_walk walk, enum ow_text text);

/* Inflates a message's content into the empty buffer `out`. A BytesMessage's content is `counted`: it starts with its
 * length. *inflater is made on first use and is the caller's to free. */
struct libdeflate_decompressor;
JG_CHECKED bool ow_inflate(struct libdeflate_decompressor **inflater, struct jg_span content, bool counted,
                           size_t max_size, struct jg_buffer *out, struct jg_cause *cause);
void ow_inflater_free(struct libdeflate_decompressor *inflater);
