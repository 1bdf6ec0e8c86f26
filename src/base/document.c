#include "jmsgate/document.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_DOCUMENT = 16 * 1024 * 1024 };

static const char *advice(const json_error_t *error) {
    if (json_error_code(error) == json_error_invalid_utf8) return "; save the file as UTF-8";
    if (strstr(error->text, "near '/'") || strstr(error->text, "near '#'")) return "; JSON has no comments";
    if (strstr(error->text, "near '''") || strstr(error->text, "near '\xe2\x80"))
        return "; JSON strings take straight double quotes";
    if (strstr(error->text, "or '}' expected near '}'") || strstr(error->text, "unexpected token near ']'"))
        return "; remove the comma before it";
    if (strstr(error->text, "expected near '\"") || strstr(error->text, "']' expected near '{'"))
        return "; is a comma or a colon missing before it?";
    return "";
}

static bool parse(struct jg_document *document, struct jg_cause *cause) {
    if (document->text.failed) return jg_no_memory(cause);
    struct jg_span mark = JG_LITERAL("\xef\xbb\xbf");
    if (jg_span_starts(jg_buffer_span(&document->text), mark)) jg_buffer_consume(&document->text, mark.size);
    struct jg_span text = jg_buffer_span(&document->text);
    json_error_t error;
    document->root = json_loadb((const char *)text.at, text.size, JSON_REJECT_DUPLICATES, &error);
    if (document->root) return true;
    if (!error.text[0]) return jg_no_memory(cause);
    return jg_fail(cause, JG_FAULT_FORMAT, "%s:%d:%d: not valid JSON: %s%s", document->name, error.line,
                   error.column > 0 ? error.column : 1, error.text, advice(&error));
}

bool jg_document_parse(struct jg_document *document, const char *name, struct jg_span text, struct jg_cause *cause) {
    *document = (struct jg_document){.name = name};
    jg_write_span(&document->text, text);
    return parse(document, cause);
}

bool jg_document_read(struct jg_document *document, const char *path, struct jg_cause *cause) {
    *document = (struct jg_document){.name = path};
    FILE *file = fopen(path, "re");
    if (!file) return jg_fail(cause, JG_FAULT_FORMAT, "%s: cannot be read: %m", path);
    char block[8192];
    size_t total = 0;
    while (total <= MAX_DOCUMENT && !feof(file) && !ferror(file)) {
        size_t size = fread(block, 1, sizeof block, file);
        jg_write(&document->text, block, size);
        total += size;
    }
    bool read = !ferror(file) || jg_fail(cause, JG_FAULT_FORMAT, "%s: cannot be read: %m", path);
    (void)fclose(file);
    if (total > MAX_DOCUMENT) return jg_fail(cause, JG_FAULT_FORMAT, "%s: is larger than 16 MiB", path);
    return read && parse(document, cause);
}

void jg_document_deinit(struct jg_document *document) {
    json_decref(document->root);
    jg_buffer_deinit(&document->text);
    *document = (struct jg_document){0};
}

struct jg_place jg_place_root(const struct jg_document *document) {
    return (struct jg_place){.document = document, .value = document->root};
}

struct jg_place jg_place_key(const struct jg_place *object, const char *key) {
    return (struct jg_place){object->document, object, key, 0, json_object_get(object->value, key)};
}

struct jg_place jg_place_item(const struct jg_place *array, size_t index) {
    return (struct jg_place){array->document, array, NULL, index, json_array_get(array->value, index)};
}

static void skip_separators(struct jg_span *rest) {
    while (rest->size && strchr(" \t\r\n,:", rest->at[0])) *rest = jg_span_after(*rest, 1);
}

/* Moves past one value; true if that is the string `wanted`. */
static bool skip_value(struct jg_span *rest, const char *wanted) {
    json_error_t error;
    json_t *value = json_loadb((const char *)rest->at, rest->size, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
    bool found = wanted && json_is_string(value) && strcmp(json_string_value(value), wanted) == 0;
    *rest = jg_span_after(*rest, value ? (size_t)error.position : rest->size);
    json_decref(value);
    skip_separators(rest);
    return found;
}

/* jansson keeps no positions, so the way is walked again in the text. Returns the text from the place's value on, and
 * points *shown at its key or item; for a place without a value, at the nearest one around it. */
static struct jg_span locate(const struct jg_place *place, const uint8_t **shown) {
    struct jg_span rest = place->parent ? locate(place->parent, shown) : jg_buffer_span(&place->document->text);
    skip_separators(&rest);
    if (!place->parent) *shown = rest.at;
    if (!place->parent || !place->value || !rest.size) return rest;
    rest = jg_span_after(rest, 1);
    skip_separators(&rest);
    for (size_t index = 0; rest.size; index++) {
        *shown = rest.at;
        if (place->key ? skip_value(&rest, place->key) : index == place->index) break;
        skip_value(&rest, NULL);
    }
    return rest;
}

static void write_path(const struct jg_place *place, struct jg_buffer *out) {
    if (!place->parent) return;
    write_path(place->parent, out);
    bool first = !place->parent->parent;
    if (first) jg_write_span(out, JG_LITERAL(": "));
    if (place->key)
        jg_buffer_printf(out, "%s%.60s", first ? "" : ".", place->key);
    else
        jg_buffer_printf(out, "[%zu]", place->index);
}

void jg_place_write(const struct jg_place *place, struct jg_buffer *out) {
    const uint8_t *at = jg_buffer_span(&place->document->text).at, *shown = at;
    locate(place, &shown);
    size_t line = 1, column = 1;
    for (; at < shown; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    jg_buffer_printf(out, "%s:%zu:%zu", place->document->name, line, column);
    write_path(place, out);
}

void jg_place_blame(const struct jg_place *place, struct jg_cause *cause, const char *format, ...) {
    char mistake[sizeof cause->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(mistake, sizeof mistake, format, arguments);
    va_end(arguments);
    struct jg_buffer where = {0};
    jg_place_write(place, &where);
    jg_cause_set(cause, JG_FAULT_FORMAT, "%s: %s", where.failed ? place->document->name : jg_buffer_text(&where),
                 mistake);
    jg_buffer_deinit(&where);
}

static bool expect(const struct jg_place *place, bool fits, const char *expected, struct jg_cause *cause) {
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list", [JSON_STRING] = "a string", [JSON_INTEGER] = "a number",
        [JSON_REAL] = "a fraction",  [JSON_TRUE] = "true",    [JSON_FALSE] = "false",     [JSON_NULL] = "null",
    };
    if (fits || !place->value) return true;
    return jg_place_fail(place, cause, "expected %s, not %s", expected, kinds[json_typeof(place->value)]);
}

static int index_of(const char *word, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0) return i;
    return -1;
}

static bool unknown(const struct jg_place *place, const char *what, const char *word, const char *const *words,
                    struct jg_cause *cause) {
    const char *nearest = jg_nearest_word(word, words);
    if (nearest) return jg_place_fail(place, cause, "unknown %s \"%.60s\"; did you mean \"%s\"?", what, word, nearest);
    struct jg_buffer list = {0};
    for (size_t i = 0; words[i]; i++) jg_buffer_printf(&list, "%s%s", i ? ", " : "", words[i]);
    jg_place_blame(place, cause, "unknown %s \"%.60s\"; valid here: %s", what, word, jg_buffer_text(&list));
    jg_buffer_deinit(&list);
    return false;
}

bool jg_place_object(const struct jg_place *place, const char *const *keys, struct jg_cause *cause) {
    if (!expect(place, json_is_object(place->value), "an object", cause)) return false;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (place->value, key, value) {
        struct jg_place member = jg_place_key(place, key);
        if (keys && index_of(key, keys) < 0) return unknown(&member, "key", key, keys, cause);
    }
    return true;
}

bool jg_place_array(const struct jg_place *place, struct jg_cause *cause) {
    return expect(place, json_is_array(place->value), "a list in [ ]", cause);
}

bool jg_place_boolean(const struct jg_place *place, bool *out, struct jg_cause *cause) {
    if (json_is_boolean(place->value)) *out = json_is_true(place->value);
    return expect(place, json_is_boolean(place->value), "true or false", cause);
}

bool jg_place_integer(const struct jg_place *place, int64_t least, int64_t most, int64_t *out, struct jg_cause *cause) {
    double real = json_real_value(place->value); /* some generators write 5 as 5.0 */
    if (!json_is_number(place->value) || real != trunc(real) || fabs(real) > 0x1p53)
        return expect(place, false, "a whole number", cause);
    int64_t number = json_integer_value(place->value) + (int64_t)real;
    if (number < least || number > most)
        return jg_place_fail(place, cause, "%" PRId64 " is not between %" PRId64 " and %" PRId64, number, least, most);
    *out = number;
    return true;
}

bool jg_place_string(const struct jg_place *place, const char **out, struct jg_cause *cause) {
    if (json_is_string(place->value)) *out = json_string_value(place->value);
    return expect(place, json_is_string(place->value), "a string", cause);
}

bool jg_place_choice(const struct jg_place *place, const char *const *words, int *out, struct jg_cause *cause) {
    const char *word = NULL;
    if (!jg_place_string(place, &word, cause)) return false;
    if (!word) return true;
    int index = index_of(word, words);
    if (index < 0) return unknown(place, "value", word, words, cause);
    *out = index;
    return true;
}

bool jg_place_duration(const struct jg_place *place, uint64_t *milliseconds, struct jg_cause *cause) {
    if (!json_is_string(place->value)) return expect(place, false, "a duration with its unit, such as \"30s\"", cause);
    return jg_parse_duration(json_string_value(place->value), milliseconds, cause) ||
           jg_place_fail(place, cause, "%s", cause->text);
}

bool jg_place_size(const struct jg_place *place, uint64_t *bytes, struct jg_cause *cause) {
    if (json_is_string(place->value))
        return jg_parse_size(json_string_value(place->value), bytes, cause) ||
               jg_place_fail(place, cause, "%s", cause->text);
    if (!json_is_number(place->value)) return expect(place, false, "a size, such as \"64MiB\"", cause);
    int64_t number = 0;
    if (!jg_place_integer(place, 0, INT64_MAX / 2, &number, cause)) return false;
    *bytes = (uint64_t)number;
    return true;
}
