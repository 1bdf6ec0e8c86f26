/* The `examples` of rules files: a sample, and the parts of its explanation that must hold. */
#include <stdlib.h>
#include <strings.h>

#include "explain_sample.h"

/* Gives a value's type, and leaves in *value what it holds. */
static const char *untype(json_t **value) {
    if (json_object_size(*value) == 1) {
        void *member = json_object_iter(*value);
        *value = json_object_iter_value(member);
        return json_object_iter_key(member);
    }
    if (json_is_number(*value)) return json_is_real(*value) ? "double" : "long";
    return json_is_string(*value) ? "string" : json_is_boolean(*value) ? "boolean" : "";
}

static bool same_value(json_t *expected, json_t *actual);

static bool same_items(json_t *expected, json_t *actual) {
    if (json_object_size(expected) != json_object_size(actual) || json_array_size(expected) != json_array_size(actual))
        return false;
    const char *key = NULL;
    size_t index = 0;
    json_t *item = NULL;
    json_object_foreach (expected, key, item)
        if (!same_value(item, json_object_get(actual, key))) return false;
    json_array_foreach (expected, index, item)
        if (!same_value(item, json_array_get(actual, index))) return false;
    return json_typeof(expected) == json_typeof(actual);
}

static bool same_hex(const char *a, const char *b) {
    for (; a && b; a++, b++) {
        a += strspn(a, "-");
        if (!*a || strncasecmp(a, b, 1) != 0) return !*a && !*b;
    }
    return false;
}

static bool same_value(json_t *expected, json_t *actual) {
    if (!actual) return false;
    const char *type = untype(&expected);
    if (strcmp(type, untype(&actual)) != 0) return false;
    if (json_is_object(actual) || json_is_array(actual)) return same_items(expected, actual);
    if (json_is_real(actual) || json_is_real(expected))
        return json_is_number(expected) && json_is_number(actual) &&
               json_number_value(expected) == json_number_value(actual);
    if (strcmp(type, "binary") == 0 || strcmp(type, "uuid") == 0)
        return same_hex(json_string_value(expected), json_string_value(actual));
    return json_equal(expected, actual);
}

static bool mismatch(const struct jg_place *place, json_t *actual, struct jg_cause *cause) {
    enum { STYLE = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) };
    char *wanted = json_dumps(place->value, STYLE), *got = actual ? json_dumps(actual, STYLE) : NULL;
    jg_place_blame(place, cause, "the example expects %.140s, but the rules give %.200s", wanted ? wanted : "more",
                   got ? got : "nothing");
    free(wanted);
    free(got);
    return false;
}

static bool is_among(const char *key, const char *const *words) {
    while (*words && strcmp(*words, key) != 0) words++;
    return *words;
}

/* Null stands for absent too. */
static bool check_value(const struct jg_place *place, json_t *actual, struct jg_cause *cause) {
    return (!actual && json_is_null(place->value)) || same_value(place->value, actual) ||
           mismatch(place, actual, cause);
}

static json_t *parse_text(json_t *text) {
    return json_is_string(text) ? json_loadb(json_string_value(text), json_string_length(text), 0, NULL) : NULL;
}

/* A map has no order, so its JSON has none either. */
static bool same_json_text(json_t *expected, json_t *actual) {
    json_t *wanted = parse_text(expected), *got = parse_text(actual);
    bool same = json_equal(wanted, got);
    json_decref(wanted);
    json_decref(got);
    return same;
}

static bool check_bytes(const struct jg_place *place, json_t *actual, struct jg_cause *cause) {
    struct jg_arena arena = {0};
    struct jg_span bytes = JG_ABSENT;
    bool read = sample_read_bytes(place, &arena, &bytes, cause);
    json_t *expected = sample_show_bytes(bytes);
    bool same = json_equal(expected, actual ? actual : json_null()) || same_json_text(expected, actual);
    json_decref(expected);
    jg_arena_deinit(&arena);
    return read && (same || mismatch(place, actual, cause));
}

typedef bool checker(const struct jg_place *place, json_t *actual, struct jg_cause *cause);

/* What the example does not mention may be anything. */
static bool check_members(const struct jg_place *place, const char *const *keys, checker *check, json_t *actual,
                          struct jg_cause *cause) {
    if (!jg_place_object(place, keys, cause)) return false;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (place->value, key, value) {
        struct jg_place member = jg_place_key(place, key);
        if (!check(&member, json_object_get(actual, key), cause)) return false;
    }
    return true;
}

static bool check_field(const struct jg_place *place, json_t *actual, struct jg_cause *cause) {
    static const char *const bytes[] = {"data", "bytes", "object", NULL};
    static const char *const maps[] = {"properties", "annotations", "footer", NULL};
    static const char *const bodies[] = {"map", "stream", "sequence", NULL};
    if (is_among(place->key, bytes)) return check_bytes(place, actual, cause);
    if (json_is_null(place->value)) return check_value(place, actual, cause);
    if (is_among(place->key, maps)) return check_members(place, NULL, check_value, actual, cause);
    if (!is_among(place->key, bodies)) return check_value(place, actual, cause);
    return (actual && same_items(place->value, actual)) || mismatch(place, actual, cause);
}

static bool check_part(const struct jg_place *place, json_t *actual, struct jg_cause *cause) {
    bool jms = strcmp(place->key, "jms") == 0;
    if (jms || strcmp(place->key, "amqp") == 0) {
        if (!actual) return jg_place_fail(place, cause, "no message arrives on this side");
        return check_members(place, jms ? sample_jms_keys : sample_amqp_keys, check_field, actual, cause);
    }
    if (strcmp(place->key, "dedup_id") == 0) return check_bytes(place, actual, cause);
    if (strcmp(place->key, "refused") != 0) return check_value(place, actual, cause);
    const char *words = "";
    return jg_place_string(place, &words, cause) &&
           ((json_is_string(actual) && strstr(json_string_value(actual), words)) || mismatch(place, actual, cause));
}

static bool run_example(struct jg_rules *rules, const struct jg_place *example, struct jg_cause *cause) {
    static const char *const keys[] = {"name", "given", "expect", NULL};
    static const char *const parts[] = {"jms", "amqp", "refused", "dedup_id", "dedup", "matched", NULL};
    struct jg_place given = jg_place_key(example, "given"), expect = jg_place_key(example, "expect");
    struct jg_place named = jg_place_key(example, "name");
    const char *name = NULL;
    if (!jg_place_object(example, keys, cause) || !jg_place_string(&named, &name, cause)) return false;
    if (!given.value || !json_object_size(expect.value))
        return jg_place_fail(example, cause, "an example needs \"given\", and an \"expect\" that is not empty");
    json_t *result = jg_explain(rules, &given, cause);
    const char *refused = json_string_value(json_object_get(result, "refused"));
    bool holds = result &&
                 (!refused || json_object_get(expect.value, "refused") ||
                  jg_place_fail(&given, cause, "the message is refused: %s", refused)) &&
                 check_members(&expect, parts, check_part, result, cause);
    json_decref(result);
    if (!holds && name) jg_cause_set(cause, cause->fault, "%s (in \"%.80s\")", cause->text, name);
    return holds;
}

static bool run_file(void *rules, const struct jg_document *document, struct jg_cause *cause) {
    struct jg_place root = jg_place_root(document), examples = jg_place_key(&root, "examples");
    for (size_t i = 0; i < json_array_size(examples.value); i++) {
        struct jg_place example = jg_place_item(&examples, i);
        if (!run_example(rules, &example, cause)) return false;
    }
    return true;
}

bool jg_rules_run_examples(const char *path, struct jg_cause *cause) {
    struct jg_rules *rules = jg_rules_load(path, cause);
    bool hold = rules && (!path || jg_rules_each_file(path, run_file, rules, cause));
    jg_rules_unref(rules);
    return hold;
}
