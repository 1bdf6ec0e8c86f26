/* A body's content, independent of how it was encoded. Digests are stored, so this form never changes. */

/* OpenSSL 3's EVP interface allocates for every digest, even with the algorithm fetched; this one does not. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdlib.h>

#include "values.h"

enum { FEW_ENTRIES = 16 };

/* By length first, which mostly saves comparing bytes. */
static int compare_names(const void *one, const void *other) {
    struct jg_span a = ((const struct jg_property *)one)->name, b = ((const struct jg_property *)other)->name;
    if (a.size != b.size) return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.at, b.at, a.size) : 0;
}

static void sort_entries(struct jg_property *entries, size_t count) {
    if (count > FEW_ENTRIES) {
        qsort(entries, count, sizeof *entries, compare_names);
        return;
    }
    for (size_t sorted = 1; sorted < count; sorted++) {
        struct jg_property next = entries[sorted];
        size_t place = sorted;
        for (; place > 0 && compare_names(&entries[place - 1], &next) > 0; place--) entries[place] = entries[place - 1];
        entries[place] = next;
    }
}

static bool write_canonical(struct jg_buffer *out, struct ow_walk *walk);

static bool write_entry(struct jg_buffer *out, const struct jg_property *entry, struct jg_arena *arena) {
    if (entry->name.at && !ow_write_key(out, entry->name, OW_TEXT_UNCHANGED)) return false;
    if (entry->value.type < JG_MAP) return ow_write_value(out, &entry->value, OW_TEXT_UNCHANGED, arena);
    struct ow_walk nested = ow_walk_value(entry->value, arena);
    return write_canonical(out, &nested);
}

/* OpenWire's own encoding, with standard UTF-8 and maps in the order of their keys. */
static bool write_canonical(struct jg_buffer *out, struct ow_walk *walk) {
    jg_write_u8(out, walk->container == OW_IN_MAP ? OW_TAG_MAP : OW_TAG_LIST);
    jg_write_u32(out, walk->left);
    if (walk->container != OW_IN_MAP) {
        for (struct jg_property entry; ow_walk_next(walk, &entry);)
            if (!write_entry(out, &entry, walk->arena)) return false;
        return !walk->reader.failed;
    }
    size_t count = 0;
    struct jg_property *entries = jg_arena_alloc(walk->arena, ((size_t)walk->left + 1) * sizeof *entries);
    if (!entries) {
        out->failed = true;
        return false;
    }
    while (ow_walk_next(walk, &entries[count])) count++;
    sort_entries(entries, count);
    for (size_t i = 0; i < count; i++)
        if (!write_entry(out, &entries[i], walk->arena)) return false;
    return !walk->reader.failed;
}

bool jg_containers_equal(struct ow_walk one, struct ow_walk other, bool *failed) {
    if (one.left != other.left) return false;
    if (jg_span_equal(jg_span_of(one.reader.at, one.reader.left), jg_span_of(other.reader.at, other.reader.left)))
        return true;
    struct jg_buffer first = {0}, second = {0};
    bool written = write_canonical(&first, &one) && write_canonical(&second, &other) && !first.failed && !second.failed;
    bool equal = written && jg_span_equal(jg_buffer_span(&first), jg_buffer_span(&second));
    *failed |= !written;
    jg_buffer_deinit(&first);
    jg_buffer_deinit(&second);
    return equal;
}

static void hash(struct jg_span bytes, uint8_t digest[JG_DIGEST_SIZE]) {
    SHA256_CTX context;
    (void)SHA256_Init(&context);
    (void)SHA256_Update(&context, bytes.at, bytes.size);
    (void)SHA256_Final(digest, &context);
}

bool jg_message_digest(struct jg_message *message, uint8_t digest[JG_DIGEST_SIZE], struct jg_cause *cause) {
    if (message->class != JG_MAP_MESSAGE && message->class != JG_STREAM_MESSAGE) {
        /* An empty ObjectMessage holds a serialised null in AMQP. */
        bool empty = message->body_form == JG_BODY_NONE ||
                     (message->class == JG_OBJECT_MESSAGE && jg_span_equal(message->body, JG_LITERAL(SERIALISED_NULL)));
        hash(empty ? JG_ABSENT : message->body, digest);
        return true;
    }
    struct ow_walk walk = jg_walk_body(message);
    if (!write_canonical(&message->scratch, &walk)) jg_reader_fail(&walk.reader);
    bool whole = message->scratch.failed ? jg_no_memory(cause) : jg_walk_finish(&walk, cause);
    if (whole) hash(jg_buffer_span(&message->scratch), digest);
    jg_buffer_clear(&message->scratch);
    return whole;
}
