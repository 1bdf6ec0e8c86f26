/* Rules files and folders. */
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "rule.h"

void *jg_rules_alloc(struct jg_rules *rules, size_t count, size_t size, struct jg_cause *cause) {
    void *memory = jg_arena_alloc(&rules->arena, count * size);
    if (memory) return memset(memory, 0, count * size);
    (void)jg_no_memory(cause);
    return NULL;
}

bool jg_list_size(const struct jg_place *place, size_t *size, struct jg_cause *cause) {
    *size = json_is_string(place->value) ? 1 : json_array_size(place->value);
    return json_is_string(place->value) || jg_place_array(place, cause);
}

struct jg_place jg_list_item(const struct jg_place *list, size_t index) {
    return json_is_array(list->value) ? jg_place_item(list, index) : *list;
}

static bool check_text(const struct jg_place *object, const char *key, struct jg_cause *cause) {
    struct jg_place place = jg_place_key(object, key);
    const char *text = NULL;
    return jg_place_string(&place, &text, cause);
}

static bool make_label(struct jg_rules *rules, struct rule *rule, const struct jg_place *place,
                       struct jg_cause *cause) {
    struct jg_buffer label = {0};
    const char *name = json_string_value(json_object_get(place->value, "name"));
    const char *slash = strrchr(place->document->name, '/');
    jg_buffer_printf(&label, "%s rules[%zu]", slash ? slash + 1 : place->document->name, place->index);
    if (name) jg_buffer_printf(&label, " \"%.100s\"", name);
    jg_write_u8(&label, 0);
    rule->label = (const char *)jg_arena_adopt(&rules->arena, &label).at;
    jg_buffer_deinit(&label);
    return rule->label || jg_no_memory(cause);
}

static bool read_rule(struct jg_rules *rules, const struct jg_place *place, struct jg_cause *cause) {
    static const char *const keys[] = {"name", "description", "match", "address", "properties", "move",
                                       "body", "defaults",    "dedup", "queue",   NULL};
    struct rule *rule = jg_rules_alloc(rules, 1, sizeof *rule, cause);
    if (!rule) return false;
    *rules->end = rule;
    rules->end = &rule->next;
    return jg_place_object(place, keys, cause) && check_text(place, "name", cause) &&
           check_text(place, "description", cause) && make_label(rules, rule, place, cause) &&
           jg_rule_read_match(rules, rule, place, cause) && jg_rule_read_edits(rules, rule, place, cause) &&
           jg_rule_read_settings(rules, rule, place, cause);
}

static bool read_builtin(struct jg_rules *rules, const struct builtin_file *file, struct jg_cause *cause);

static bool read_presets(struct jg_rules *rules, const struct jg_place *presets, struct jg_cause *cause) {
    const char *names[BUILTIN_FILES] = {0};
    for (size_t i = 1; i < BUILTIN_FILES; i++) names[i - 1] = jg_builtin_files[i].name;
    size_t count = 0;
    if (!jg_list_size(presets, &count, cause)) return false;
    for (size_t i = 0; i < count; i++) {
        struct jg_place item = jg_list_item(presets, i);
        int index = 0;
        if (!jg_place_choice(&item, names, &index, cause) || !read_builtin(rules, &jg_builtin_files[index + 1], cause))
            return false;
    }
    return true;
}

static bool read_document(void *context, const struct jg_document *document, struct jg_cause *cause) {
    static const char *const keys[] = {"$schema", "description", "presets", "rules", "examples", NULL};
    struct jg_rules *rules = context;
    struct jg_place root = jg_place_root(document), presets = jg_place_key(&root, "presets");
    struct jg_place list = jg_place_key(&root, "rules"), examples = jg_place_key(&root, "examples");
    if (json_array_append(rules->trees, document->root) != 0) return jg_no_memory(cause);
    if (json_is_array(root.value) || json_object_get(root.value, "match"))
        return jg_place_fail(&root, cause, "a rules file has the form {\"rules\": [ ... ]}");
    if (!jg_place_object(&root, keys, cause) || !check_text(&root, "$schema", cause) ||
        !check_text(&root, "description", cause) || !read_presets(rules, &presets, cause) ||
        !jg_place_array(&list, cause) || !jg_place_array(&examples, cause))
        return false;
    for (size_t i = 0; i < json_array_size(list.value); i++) {
        struct jg_place item = jg_place_item(&list, i);
        if (!read_rule(rules, &item, cause)) return false;
    }
    return true;
}

static bool read_builtin(struct jg_rules *rules, const struct builtin_file *file, struct jg_cause *cause) {
    struct jg_document document;
    bool read = jg_document_parse(&document, file->name, jg_span_text(file->text), cause) &&
                read_document(rules, &document, cause);
    jg_document_deinit(&document);
    return read;
}

static bool visit_file(const char *path, jg_rules_visitor *visit, void *context, struct jg_cause *cause) {
    struct jg_document document;
    bool visited = jg_document_read(&document, path, cause) && visit(context, &document, cause);
    jg_document_deinit(&document);
    return visited;
}

/* Hidden files are editors' locks and Kubernetes' links. */
static int is_rules_file(const struct dirent *entry) {
    return fnmatch("*.json", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0 &&
           fnmatch("*.schema.json", entry->d_name, 0) != 0;
}

bool jg_rules_each_file(const char *path, jg_rules_visitor *visit, void *context, struct jg_cause *cause) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) return visit_file(path, visit, context, cause);
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_rules_file, alphasort);
    if (count < 0) return jg_fail(cause, JG_FAULT_FORMAT, "%s: cannot be read: %m", path);
    bool visited = true;
    for (int i = 0; i < count; i++) {
        struct jg_buffer file = {0};
        jg_buffer_printf(&file, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entries[i]->d_name);
        if (visited)
            visited = file.failed ? jg_no_memory(cause) : visit_file(jg_buffer_text(&file), visit, context, cause);
        jg_buffer_deinit(&file);
        free(entries[i]);
    }
    free((void *)entries);
    return visited;
}

struct jg_rules *jg_rules_load(const char *path, struct jg_cause *cause) {
    struct jg_rules *rules = malloc(sizeof *rules);
    if (!rules) {
        (void)jg_no_memory(cause);
        return NULL;
    }
    *rules = (struct jg_rules){.references = 1, .trees = json_array(), .end = &rules->first};
    if (read_builtin(rules, &jg_builtin_files[0], cause) &&
        (!path || jg_rules_each_file(path, read_document, rules, cause)))
        return rules;
    jg_rules_unref(rules);
    return NULL;
}

struct jg_rules *jg_rules_ref(struct jg_rules *rules) {
    atomic_fetch_add_explicit(&rules->references, 1, memory_order_relaxed);
    return rules;
}

void jg_rules_unref(struct jg_rules *rules) {
    if (!rules || atomic_fetch_sub_explicit(&rules->references, 1, memory_order_acq_rel) != 1) return;
    for (struct rule *rule = rules->first; rule; rule = rule->next) jg_selector_free(rule->selector);
    json_decref(rules->trees);
    jg_arena_deinit(&rules->arena);
    free(rules);
}
