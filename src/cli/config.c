/* The configuration as a whole, and the flags. */
#include <stdio.h>
#include <stdlib.h>

#include "options.h"

const char *jg_config_keep(struct jg_config *config, struct jg_buffer *text) {
    jg_write_u8(text, 0);
    const char *kept = text->failed ? NULL : (const char *)jg_arena_copy(&config->arena, jg_buffer_span(text)).at;
    jg_buffer_deinit(text);
    return kept;
}

bool jg_config_make_routes(struct jg_config *config, size_t count, struct jg_cause *cause) {
    config->routes = jg_arena_alloc(&config->arena, count * sizeof *config->routes);
    if (!config->routes) return jg_no_memory(cause);
    config->route_count = count;
    for (size_t i = 0; i < count; i++) config->routes[i] = config->common;
    return true;
}

struct flag {
    const struct jg_option *option; /* NULL for --config */
    const char *value;
};

static bool unknown_flag(const char *word, size_t length, const char *nearest, struct jg_cause *cause) {
    char flag[JG_OPTION_TEXT_SIZE];
    if (!nearest) return jg_fail(cause, JG_FAULT_FORMAT, "unknown option %.*s; see jmsgate --help", (int)length, word);
    return jg_fail(cause, JG_FAULT_FORMAT, "unknown option %.*s; did you mean %s?", (int)length, word,
                   jg_option_flag(&(struct jg_option){.key = nearest}, flag));
}

/* Takes --flag VALUE or --flag=VALUE from *words, which ends with NULL. */
static bool take_flag(char ***words, struct flag *flag, struct jg_cause *cause) {
    const char *word = *(*words)++, *nearest = NULL;
    /* A stray word is not repeated: it may be a URL with its password. */
    if (*word != '-') return jg_fail(cause, JG_FAULT_FORMAT, "a value has no option before it; see jmsgate --help");
    size_t length = strcspn(word, "="), dashes = strspn(word, "-");
    char key[JG_OPTION_TEXT_SIZE];
    (void)snprintf(key, sizeof key, "%.*s", (int)(length - dashes), word + dashes);
    for (char *at = key; (at = strchr(at, '-'));) *at = '_';
    flag->option = jg_option_find(key, &nearest);
    if (dashes != 2) return unknown_flag(word, length, flag->option ? key : nearest, cause);
    if (!flag->option && strcmp(key, "config") != 0) return unknown_flag(word, length, nearest, cause);

    if (word[length])
        flag->value = word + length + 1;
    else if (flag->option && flag->option->kind == JG_OPTION_SWITCH)
        flag->value = "true";
    else if (**words && strncmp(**words, "--", 2) != 0)
        flag->value = *(*words)++;
    else
        return jg_fail(cause, JG_FAULT_FORMAT, "%s needs a value", word);
    return true;
}

/* `earlier` is the value that the same flag had before, if any. */
static bool read_flag_value(struct jg_config *config, struct flag *flag, const char *earlier, struct jg_cause *cause) {
    enum jg_option_kind kind = flag->option->kind;
    if (earlier && kind == JG_OPTION_PATH) return jg_fail(cause, JG_FAULT_FORMAT, "may be given only once");
    if (kind == JG_OPTION_SECRET && strncmp(flag->value, "${", 2) != 0)
        return jg_fail(
            cause, JG_FAULT_FORMAT,
            "other users can read a command line, so give '${VARIABLE}' or '${file:PATH}', in single quotes");
    struct jg_buffer text = {0};
    if (earlier && kind == JG_OPTION_LIST) jg_buffer_printf(&text, "%s,", earlier);
    bool expanded = jg_expand(flag->value, "", &text, cause);
    flag->value = jg_config_keep(config, &text);
    return expanded && (flag->value || jg_no_memory(cause));
}

static bool apply_flag(struct jg_config *config, struct flag *flag, const char *earlier, struct jg_cause *cause) {
    const struct jg_option *option = flag->option;
    if (config->route_count > 1 && (strcmp(option->key, "listen") == 0 || strcmp(option->key, "name") == 0))
        return jg_fail(cause, JG_FAULT_FORMAT, "cannot apply to all %zu routes of %s", config->route_count,
                       config->file);
    if (!read_flag_value(config, flag, earlier, cause)) return false;
    if (!option->per_route) return jg_option_set(option, config, flag->value, cause);
    for (size_t i = 0; i < config->route_count; i++)
        if (!jg_option_set(option, &config->routes[i], flag->value, cause)) return false;
    return true;
}

static bool apply_flags(struct jg_config *config, struct flag *flags, size_t count, struct jg_cause *cause) {
    for (size_t i = 0; i < count; i++) {
        if (!flags[i].option) continue;
        const char *earlier = NULL;
        for (size_t j = 0; j < i; j++)
            if (flags[j].option == flags[i].option) earlier = flags[j].value;
        char name[JG_OPTION_TEXT_SIZE];
        if (!apply_flag(config, &flags[i], earlier, cause))
            return jg_fail(cause, cause->fault, "%s: %s", jg_option_flag(flags[i].option, name), cause->text);
    }
    return true;
}

static bool name_routes(struct jg_config *config, struct jg_cause *cause) {
    for (size_t i = 0; i < config->route_count; i++) {
        struct jg_route_config *route = &config->routes[i];
        if (!route->name && config->route_count == 1) route->name = "default";
        if (!route->name) {
            struct jg_buffer name = {0};
            jg_buffer_printf(&name, "route%zu", i + 1);
            if (!(route->name = jg_config_keep(config, &name))) return jg_no_memory(cause);
        }
        for (size_t j = 0; j < i; j++)
            if (strcmp(config->routes[j].name, route->name) == 0)
                return jg_fail(cause, JG_FAULT_FORMAT, "%s: routes[%zu]: routes[%zu] is named '%s' already",
                               config->file, i, j, route->name);
    }
    return true;
}

bool jg_config_load(struct jg_config *config, int argc, char **argv, struct jg_cause *cause) {
    jg_config_set_defaults(config);
    struct flag *flags = jg_arena_alloc(&config->arena, (size_t)argc * sizeof *flags);
    if (!flags) return jg_no_memory(cause);
    size_t count = 0;
    for (char **words = argv + 1; *words; count++) {
        if (!take_flag(&words, &flags[count], cause)) return false;
        if (flags[count].option) continue;
        if (config->file) return jg_fail(cause, JG_FAULT_FORMAT, "--config: may be given only once");
        config->file = flags[count].value;
    }
    return (config->file ? jg_config_read_file(config, cause) : jg_config_make_routes(config, 1, cause)) &&
           apply_flags(config, flags, count, cause) && name_routes(config, cause);
}

void jg_config_deinit(struct jg_config *config) { jg_arena_deinit(&config->arena); }
