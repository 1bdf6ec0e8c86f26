/* OpenWire's field encodings. A command's layout is written once, as a walk over its fields, and every step is inlined
 * with a constant `pass`, so the compiler makes a plain decoder, encoder and tracer out of the one description. */
#pragma once

#include "jmsgate/openwire.h"
#include "jmsgate/reader.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(__clang__) || defined(OW_COLD_WALK)
#define STEP static inline /* forced inline and instrumented, the walk would take minutes to compile */
#else
#define STEP JG_INLINE
#endif

/* Only READ changes the command. MEASURE precedes WRITE, which therefore needs no bounds checks. */
enum pass { READ, MEASURE, WRITE, DESCRIBE };

struct walk {
    int version;
    struct jg_reader in;    /* READ */
    const char *problem;    /* READ: what was wrong, if not a length; MEASURE: a field too long for the wire */
    int depth;              /* READ: structures around this one */
    bool reached_content;   /* READ: a message's leading fields are whole */
    size_t size;            /* MEASURE */
    uint8_t *to;            /* WRITE */
    struct jg_buffer *text; /* DESCRIBE */
};

/* A field without a name is left out of the trace. */
void ow_describe_number(struct jg_buffer *out, const char *name, int64_t value);
void ow_describe_text(struct jg_buffer *out, const char *name, struct jg_span value);
void ow_describe_destination(struct jg_buffer *out, const char *name, const struct ow_destination *destination);
void ow_describe_id(struct jg_buffer *out, const char *name, const struct ow_id *id);
/* NULL for what is not a command. */
const char *ow_command_name(uint8_t type);

STEP void refuse(struct walk *walk, const char *problem) {
    if (!walk->in.failed) walk->problem = problem;
    jg_reader_fail(&walk->in);
}

STEP void require(enum pass pass, struct walk *walk, bool present) {
    if (pass == READ && !present) refuse(walk, "a required field is null");
}

STEP void put(enum pass pass, struct walk *walk, const void *bytes, size_t size) {
    if (pass == MEASURE) walk->size += size;
    if (pass != WRITE || !size) return;
    memcpy(walk->to, bytes, size);
    walk->to += size;
}

/* Gives the value that was read, or else `value`. */
STEP uint64_t unsigned_number(enum pass pass, struct walk *walk, uint64_t value, size_t width) {
    if (pass == READ) {
        if (width == 1) return jg_read_u8(&walk->in);
        if (width == 2) return jg_read_u16(&walk->in);
        return width == 4 ? jg_read_u32(&walk->in) : jg_read_u64(&walk->in);
    }
    uint64_t wire = htobe64(value << (64 - 8 * width));
    put(pass, walk, &wire, width);
    return value;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` declares a parameter
#define NUMBER_STEP(step, type)                                                                          \
    STEP void step(enum pass pass, struct walk *walk, const char *name, type *field) {                   \
        uint64_t value = unsigned_number(pass, walk, pass == READ ? 0 : (uint64_t)*field, sizeof(type)); \
        if (pass == READ) *field = (type)value;                                                          \
        if (pass == DESCRIBE && name) ow_describe_number(walk->text, name, *field);                      \
    }
// NOLINTEND(bugprone-macro-parentheses)
NUMBER_STEP(flag, bool)
NUMBER_STEP(i8, int8_t)
NUMBER_STEP(i32, int32_t)
NUMBER_STEP(i64, int64_t)

/* Fixed-size fields that a gateway has no use for: skipped, or written as zeros. */
STEP void unused(enum pass pass, struct walk *walk, size_t size) {
    static const uint8_t zeros[16];
    if (pass == READ) (void)jg_read_span(&walk->in, size);
    put(pass, walk, zeros, size);
}

STEP bool present(enum pass pass, struct walk *walk, bool is_present) {
    return unsigned_number(pass, walk, is_present, 1) != 0;
}

/* A nullable run of bytes after a length of `width` bytes; `prefix` is written in front of it. */
STEP void counted(enum pass pass, struct walk *walk, size_t width, struct jg_span prefix, struct jg_span *field) {
    if (pass == READ) {
        *field = JG_ABSENT;
        if (present(pass, walk, false)) *field = jg_read_span(&walk->in, unsigned_number(pass, walk, 0, width));
    } else if (present(pass, walk, prefix.at || field->at)) {
        size_t size = prefix.size + field->size;
        if (pass == MEASURE && size > (width == 2 ? UINT16_MAX : INT32_MAX)) walk->problem = "too long";
        (void)unsigned_number(pass, walk, size, width);
        put(pass, walk, prefix.at, prefix.size);
        put(pass, walk, field->at, field->size);
    }
}

STEP void string(enum pass pass, struct walk *walk, const char *name, struct jg_span *field) {
    counted(pass, walk, 2, JG_ABSENT, field);
    if (pass == DESCRIBE && name) ow_describe_text(walk->text, name, *field);
}

STEP void unused_string(enum pass pass, struct walk *walk) { string(pass, walk, NULL, &JG_ABSENT); }

/* The trace shows only its size. */
STEP void bytes(enum pass pass, struct walk *walk, const char *name, struct jg_span prefix, struct jg_span *field) {
    counted(pass, walk, 4, prefix, field);
    if (pass == DESCRIBE && name) ow_describe_number(walk->text, name, (int64_t)(prefix.size + field->size));
}

STEP void unused_bytes(enum pass pass, struct walk *walk) { bytes(pass, walk, NULL, JG_ABSENT, &JG_ABSENT); }

/* Opens a nested structure whose type must lie from `first` to `last`. False for a null one. */
STEP bool nested(enum pass pass, struct walk *walk, uint8_t *type, uint8_t first, uint8_t last) {
    if (pass == READ) *type = OW_NULL;
    if (!present(pass, walk, *type != OW_NULL)) return false;
    uint8_t found = (uint8_t)unsigned_number(pass, walk, *type, 1);
    if (pass != READ) return true;
    if (found < first || found > last) {
        refuse(walk, "a field holds a structure of the wrong type");
        return false;
    }
    *type = found;
    return true;
}

STEP void destination(enum pass pass, struct walk *walk, const char *name, struct ow_destination *field) {
    if (pass == READ) field->name = JG_ABSENT;
    if (!nested(pass, walk, &field->type, OW_QUEUE, OW_TEMP_TOPIC)) return;
    string(pass, walk, NULL, &field->name);
    require(pass, walk, field->name.at);
    if (pass == DESCRIBE && name) ow_describe_destination(walk->text, name, field);
}

STEP void id_fields(enum pass pass, struct walk *walk, uint8_t type, struct ow_id *field) {
    if (type == OW_XA_TRANSACTION_ID) {
        unused(pass, walk, 4);
        unused_bytes(pass, walk);
        unused_bytes(pass, walk);
        return;
    }
    if (type == OW_LOCAL_TRANSACTION_ID) {
        i64(pass, walk, NULL, &field->value);
        (void)nested(pass, walk, &(uint8_t){OW_CONNECTION_ID}, OW_CONNECTION_ID, OW_CONNECTION_ID);
    }
    string(pass, walk, NULL, &field->connection);
    require(pass, walk, field->connection.at);
    if (type == OW_PRODUCER_ID) i64(pass, walk, NULL, &field->value);
    if (type >= OW_SESSION_ID && type <= OW_PRODUCER_ID) i64(pass, walk, NULL, &field->session);
    if (type == OW_CONSUMER_ID) i64(pass, walk, NULL, &field->value);
}

STEP void id_among(enum pass pass, struct walk *walk, const char *name, struct ow_id *field, uint8_t first,
                   uint8_t last) {
    if (pass == READ) *field = (struct ow_id){0};
    if (!nested(pass, walk, &field->type, first, last)) return;
    id_fields(pass, walk, first == last ? first : field->type, field);
    if (pass == DESCRIBE && name) ow_describe_id(walk->text, name, field);
}

STEP void optional_id(enum pass pass, struct walk *walk, const char *name, struct ow_id *field, uint8_t type) {
    id_among(pass, walk, name, field, type, type);
}

STEP void id(enum pass pass, struct walk *walk, const char *name, struct ow_id *field, uint8_t type) {
    optional_id(pass, walk, name, field, type);
    require(pass, walk, field->type);
}

STEP void transaction_id(enum pass pass, struct walk *walk, struct ow_id *field) {
    id_among(pass, walk, "transaction", field, OW_LOCAL_TRANSACTION_ID, OW_XA_TRANSACTION_ID);
}

STEP void message_id_fields(enum pass pass, struct walk *walk, const char *name, struct ow_message_id *field) {
    if (walk->version >= OW_TEXT_VIEW_VERSION) string(pass, walk, "text_view", &field->text_view);
    optional_id(pass, walk, name, &field->producer, OW_PRODUCER_ID);
    i64(pass, walk, "sequence", &field->producer_sequence);
    i64(pass, walk, "broker_sequence", &field->broker_sequence);
}

STEP void message_id(enum pass pass, struct walk *walk, const char *name, struct ow_message_id *field) {
    if (pass == READ) field->text_view = JG_ABSENT;
    if (nested(pass, walk, &field->type, OW_MESSAGE_ID, OW_MESSAGE_ID))
        message_id_fields(pass, walk, name, field);
    else if (pass == READ)
        *field = (struct ow_message_id){0};
}

/* Stack traces are never agreed, so an exception is two strings and has no chain of causes. */
STEP void exception(enum pass pass, struct walk *walk, struct ow_exception *field) {
    if (pass == READ) *field = (struct ow_exception){0};
    if (!present(pass, walk, field->class_name.at)) return;
    string(pass, walk, "exception", &field->class_name);
    string(pass, walk, "text", &field->message);
    if (pass == READ && !field->class_name.at) field->class_name = JG_LITERAL("");
}

/* Reads past the fields of a nested structure of any type. It takes and gives the cursor by value, so that the
 * callers' own stays in registers. */
struct jg_reader ow_skip_structure(struct jg_reader in, int version, int depth, uint8_t type);

STEP void skip_fields(struct walk *walk, uint8_t type) {
    walk->in = ow_skip_structure(walk->in, walk->version, walk->depth + 1, type);
}

STEP void unused_structure(enum pass pass, struct walk *walk, uint8_t first, uint8_t last) {
    uint8_t type = OW_NULL;
    if (nested(pass, walk, &type, first, last)) skip_fields(walk, type);
}

STEP void unused_array(enum pass pass, struct walk *walk, uint8_t first, uint8_t last) {
    if (!present(pass, walk, false)) return;
    for (uint16_t left = jg_read_u16(&walk->in); left && !walk->in.failed; left--)
        unused_structure(pass, walk, first, last);
}

STEP void unused_broker_path(enum pass pass, struct walk *walk) {
    unused_array(pass, walk, OW_BROKER_ID, OW_BROKER_ID);
}
