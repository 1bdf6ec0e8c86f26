/* The file of --config. A route's options at the top level are what every route starts from. */
#include "jmsgate/document.h"
#include "options.h"

struct loader {
    struct jg_config *config;
    const char *folder; /* the file's, with its slash; empty for the working folder */
    struct jg_cause *cause;
};

static bool append_string(const struct loader *loader, const struct jg_place *place, struct jg_buffer *text) {
    const char *string = "";
    if (!jg_place_string(place, &string, loader->cause)) return false;
    return jg_expand(string, loader->folder, text, loader->cause) ||
           jg_place_fail(place, loader->cause, "%s", loader->cause->text);
}

/* Any value may be a string, so that it can come from the environment. */
static bool append_value(const struct loader *loader, const struct jg_option *option, const struct jg_place *place,
                         struct jg_buffer *text) {
    enum jg_option_kind kind = option->kind;
    if (json_is_string(place->value)) return append_string(loader, place, text);
    if (kind == JG_OPTION_SWITCH) {
        bool value = false;
        if (!jg_place_boolean(place, &value, loader->cause)) return false;
        jg_buffer_printf(text, "%s", value ? "true" : "false");
        return true;
    }
    if (kind == JG_OPTION_COUNT || kind == JG_OPTION_SIZE) {
        int64_t value = 0;
        if (!jg_place_integer(place, 0, INT64_MAX, &value, loader->cause)) return false;
        jg_buffer_printf(text, "%lld", (long long)value);
        return true;
    }
    if (kind == JG_OPTION_DURATION) return jg_place_duration(place, &(uint64_t){0}, loader->cause);
    if (kind != JG_OPTION_LIST || !json_is_array(place->value)) return append_string(loader, place, text);
    for (size_t i = 0; i < json_array_size(place->value); i++) {
        struct jg_place item = jg_place_item(place, i);
        if (i) jg_write_u8(text, ',');
        if (!append_string(loader, &item, text)) return false;
    }
    return true;
}

static bool read_option(const struct loader *loader, const struct jg_option *option, const struct jg_place *place,
                        void *owner) {
    struct jg_buffer text = {0};
    bool appended = append_value(loader, option, place, &text);
    const char *value = jg_config_keep(loader->config, &text);
    if (!appended) return false;
    if (value && option->kind == JG_OPTION_PATH && *value && *value != '/') {
        jg_buffer_printf(&text, "%s%s", loader->folder, value);
        value = jg_config_keep(loader->config, &text);
    }
    if (!value) return jg_no_memory(loader->cause);
    return jg_option_set(option, owner, value, loader->cause) ||
           jg_place_fail(place, loader->cause, "%s", loader->cause->text);
}

static bool read_object(const struct loader *loader, const struct jg_place *object, struct jg_route_config *route) {
    if (!jg_place_object(object, NULL, loader->cause)) return false;
    bool top = !object->parent;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object->value, key, value) {
        if (top && (strcmp(key, "routes") == 0 || strcmp(key, "$schema") == 0)) continue;
        struct jg_place place = jg_place_key(object, key);
        const char *nearest = NULL;
        const struct jg_option *option = jg_option_find(key, &nearest);
        if (!option && top && jg_nearest_word(key, (const char *const[]){"routes", NULL})) nearest = "routes";
        if (!option && strcmp(key, "rules") == 0)
            return jg_place_fail(&place, loader->cause, "rules have a file of their own, which 'mappings' names");
        if (!option && nearest) return jg_place_fail(&place, loader->cause, "unknown key; did you mean '%s'?", nearest);
        if (!option) return jg_place_fail(&place, loader->cause, "unknown key; jmsgate --help lists the options");
        if (!option->per_route && !top)
            return jg_place_fail(&place, loader->cause, "this is for the whole process, so it goes at the top level");
        if (!read_option(loader, option, &place, option->per_route ? (void *)route : loader->config)) return false;
    }
    return true;
}

static bool read_document(const struct loader *loader, const struct jg_document *document) {
    struct jg_config *config = loader->config;
    struct jg_place root = jg_place_root(document);
    if (!read_object(loader, &root, &config->common)) return false;
    struct jg_place routes = jg_place_key(&root, "routes");
    if (!routes.value) return jg_config_make_routes(config, 1, loader->cause);
    if (!jg_place_array(&routes, loader->cause)) return false;
    if (!json_array_size(routes.value)) return jg_place_fail(&routes, loader->cause, "expected at least one route");
    if (!jg_config_make_routes(config, json_array_size(routes.value), loader->cause)) return false;
    for (size_t i = 0; i < config->route_count; i++) {
        struct jg_place route = jg_place_item(&routes, i);
        if (!read_object(loader, &route, &config->routes[i])) return false;
    }
    return true;
}

bool jg_config_read_file(struct jg_config *config, struct jg_cause *cause) {
    const char *slash = strrchr(config->file, '/');
    struct jg_buffer folder = {0};
    jg_write(&folder, config->file, slash ? (size_t)(slash - config->file) + 1 : 0);
    struct loader loader = {config, jg_config_keep(config, &folder), cause};
    if (!loader.folder) return jg_no_memory(cause);
    struct jg_document document = {0};
    bool read = jg_document_read(&document, config->file, cause) && read_document(&loader, &document);
    jg_document_deinit(&document);
    return read;
}
