/* An option's value, from text and as text. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "jmsgate/document.h"
#include "options.h"

static const char *const truth_words[] = {"false", "true", NULL};

const struct jg_option *jg_option_find(const char *key, const char **nearest) {
    enum { MOST_OPTIONS = 128 };
    const char *keys[MOST_OPTIONS + 1] = {0};
    for (size_t i = 0; i < MOST_OPTIONS && jg_options[i].key; i++) {
        if (strcmp(jg_options[i].key, key) == 0) return &jg_options[i];
        keys[i] = jg_options[i].key;
    }
    *nearest = jg_nearest_word(key, keys);
    return NULL;
}

static const char *join(const char *const *words, const char *separator, char text[JG_OPTION_TEXT_SIZE]) {
    *text = 0;
    for (size_t i = 0; words[i]; i++)
        (void)snprintf(text + strlen(text), JG_OPTION_TEXT_SIZE - strlen(text), "%s%s", i ? separator : "", words[i]);
    return text;
}

static const char *show_number(enum jg_option_kind kind, uint64_t number, char text[JG_OPTION_TEXT_SIZE]) {
    static const struct {
        enum jg_option_kind kind;
        uint64_t factor;
        const char *name;
    } units[] = {
        {JG_OPTION_SIZE, 1 << 30, "GiB"}, {JG_OPTION_SIZE, 1 << 20, "MiB"}, {JG_OPTION_SIZE, 1 << 10, "KiB"},
        {JG_OPTION_SIZE, 1, "B"},         {JG_OPTION_DURATION, 60000, "m"}, {JG_OPTION_DURATION, 1000, "s"},
        {JG_OPTION_DURATION, 1, "ms"},    {JG_OPTION_COUNT, 1, ""},
    };
    size_t unit = 0;
    while (units[unit].kind != kind || number % units[unit].factor) unit++;
    (void)snprintf(text, JG_OPTION_TEXT_SIZE, "%" PRIu64 "%s", number / units[unit].factor, units[unit].name);
    return text;
}

static bool parse_choice(const char *text, const char *const *words, uint64_t *index, struct jg_cause *cause) {
    for (*index = 0; words[*index]; ++*index)
        if (strcmp(text, words[*index]) == 0) return true;
    char list[JG_OPTION_TEXT_SIZE];
    return jg_fail(cause, JG_FAULT_FORMAT, "expected one of %s; not '%.60s'", join(words, ", ", list), text);
}

static bool parse_count(const char *text, uint64_t *count, struct jg_cause *cause) {
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    if (*text >= '0' && *text <= '9' && !*end && !errno) return true;
    return jg_fail(cause, JG_FAULT_FORMAT, "expected a whole number, not '%.60s'", text);
}

static bool check_range(const struct jg_option *option, uint64_t number, struct jg_cause *cause) {
    char bound[JG_OPTION_TEXT_SIZE];
    uint64_t most = option->most ? option->most : option->width < sizeof number ? INT32_MAX : INT64_MAX / 2;
    if (number < option->least)
        return jg_fail(cause, JG_FAULT_FORMAT, "must be at least %s", show_number(option->kind, option->least, bound));
    if (number > most)
        return jg_fail(cause, JG_FAULT_FORMAT, "must be at most %s", show_number(option->kind, most, bound));
    return true;
}

static bool parse_number(const struct jg_option *option, const char *text, uint64_t *number, struct jg_cause *cause) {
    switch (option->kind) {
    case JG_OPTION_SWITCH: return parse_choice(text, truth_words, number, cause);
    case JG_OPTION_CHOICE: return parse_choice(text, option->choices, number, cause);
    case JG_OPTION_SIZE: return jg_parse_size(text, number, cause) && check_range(option, *number, cause);
    case JG_OPTION_DURATION: return jg_parse_duration(text, number, cause) && check_range(option, *number, cause);
    default: return parse_count(text, number, cause) && check_range(option, *number, cause);
    }
}

bool jg_option_set(const struct jg_option *option, void *owner, const char *text, struct jg_cause *cause) {
    void *field = (char *)owner + option->offset;
    uint64_t number = 0;
    if (option->kind >= JG_OPTION_TEXT) {
        if (!*text) return jg_fail(cause, JG_FAULT_FORMAT, "must not be empty");
        if (option->choices && !parse_choice(text, option->choices, &number, cause)) return false;
        if (option->check && !option->check(text, cause)) return false;
        *(const char **)field = text;
        return true;
    }
    if (!parse_number(option, text, &number, cause)) return false;
    if (option->kind == JG_OPTION_SWITCH)
        *(bool *)field = number;
    else if (option->width == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)number;
    else
        *(uint64_t *)field = number;
    return true;
}

const char *jg_option_flag(const struct jg_option *option, char text[JG_OPTION_TEXT_SIZE]) {
    (void)snprintf(text, JG_OPTION_TEXT_SIZE, "--%s", option->key);
    for (char *at = text; (at = strchr(at, '_'));) *at = '-';
    return text;
}

const char *jg_option_argument(const struct jg_option *option, char text[JG_OPTION_TEXT_SIZE]) {
    static const char *const by_kind[] = {
        [JG_OPTION_SWITCH] = "",       [JG_OPTION_COUNT] = "N",   [JG_OPTION_SIZE] = "SIZE",
        [JG_OPTION_DURATION] = "TIME", [JG_OPTION_PATH] = "FILE", [JG_OPTION_SECRET] = "REFERENCE",
    };
    if (option->choices) return join(option->choices, "|", text);
    return option->argument ? option->argument : by_kind[option->kind];
}

const char *jg_option_default(const struct jg_option *option, char text[JG_OPTION_TEXT_SIZE]) {
    if (option->fallback || option->kind >= JG_OPTION_TEXT || option->kind == JG_OPTION_SWITCH) return option->fallback;
    struct jg_config config;
    jg_config_set_defaults(&config);
    const void *field = (option->per_route ? (const char *)&config.common : (const char *)&config) + option->offset;
    uint64_t number = option->width == sizeof(uint32_t) ? *(const uint32_t *)field : *(const uint64_t *)field;
    return option->kind == JG_OPTION_CHOICE ? option->choices[number] : show_number(option->kind, number, text);
}
