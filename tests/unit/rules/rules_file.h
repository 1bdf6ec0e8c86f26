/* Rules files for tests, which write JSON with ` for " to keep it readable. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jmsgate/explain.h"
#include "testing.h"

static inline void write_json(int descriptor, struct jg_span text) {
    struct jg_buffer json = {0};
    for (size_t i = 0; i < text.size; i++) jg_write_u8(&json, text.at[i] == '`' ? '"' : text.at[i]);
    assert_int_equal(write(descriptor, json.at, json.size), json.size);
    jg_buffer_deinit(&json);
}

/* The path of a file that lasts until the next call. */
static inline const char *file_of(struct jg_span text) {
    static char path[32];
    static int descriptor = -1;
    if (descriptor >= 0) close(descriptor);
    descriptor = memfd_create("rules", MFD_CLOEXEC);
    write_json(descriptor, text);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return path;
}

/* A file with these rules. */
static inline const char *file_with(const char *rules) {
    struct jg_buffer text = {0};
    jg_buffer_printf(&text, "{`rules`: [%s]}", rules);
    const char *path = file_of(jg_buffer_span(&text));
    jg_buffer_deinit(&text);
    return path;
}

static inline struct jg_rules *load(const char *path) {
    struct jg_cause cause;
    struct jg_rules *rules = jg_rules_load(path, &cause);
    if (!rules) fail_msg("%s", cause.text);
    return rules;
}

static inline struct jg_plan *plan_of(const char *path, const char *destination) {
    struct jg_rules *rules = load(path);
    struct jg_plan *plan = jg_plan_new(rules, jg_destination_parse(jg_span_text(destination), JG_QUEUE));
    jg_rules_unref(rules);
    assert_non_null(plan);
    return plan;
}

/* Loading the file or running its examples must fail with these words. */
static inline void assert_mistake(const char *path, const char *words) {
    struct jg_cause cause = {0};
    if (jg_rules_run_examples(path, &cause) || !strstr(cause.text, words))
        fail_msg("[%s] lacks [%s]", cause.text, words);
}
