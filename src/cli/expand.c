/* References to the environment and to files, which keep secrets out of configuration files and command lines. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "options.h"

enum { LONGEST_FILE = 4096 };

/* Without the line end and byte order mark that an editor adds. */
static bool append_file(const char *name, const char *folder, struct jg_buffer *out, struct jg_cause *cause) {
    struct jg_buffer path = {0};
    jg_buffer_printf(&path, "%s%s", *name == '/' ? "" : folder, name);
    FILE *file = fopen(jg_buffer_text(&path), "re");
    char bytes[LONGEST_FILE + 1];
    struct jg_span text = jg_span_of(bytes, file ? fread(bytes, 1, sizeof bytes, file) : 0);
    const char *problem = !file || ferror(file)         ? strerror(errno)
                          : text.size > LONGEST_FILE    ? "too long to be a single value"
                          : memchr(bytes, 0, text.size) ? "not UTF-8 text"
                                                        : NULL;
    if (problem) jg_cause_set(cause, JG_FAULT_FORMAT, "%s: %s", jg_buffer_text(&path), problem);
    if (file) (void)fclose(file);
    jg_buffer_deinit(&path);
    jg_span_skip(&text, JG_LITERAL("\xef\xbb\xbf"));
    while (text.size && (text.at[text.size - 1] == '\n' || text.at[text.size - 1] == '\r')) text.size--;
    jg_write_span(out, text);
    return !problem;
}

static bool append_reference(char *reference, const char *folder, struct jg_buffer *out, struct jg_cause *cause) {
    if (strncmp(reference, "file:", strlen("file:")) == 0)
        return append_file(reference + strlen("file:"), folder, out, cause);
    char *fallback = strstr(reference, ":-");
    if (fallback) *fallback = 0;
    const char *value = getenv(reference);
    if (fallback && (!value || !*value)) value = fallback + strlen(":-");
    if (!value) return jg_fail(cause, JG_FAULT_FORMAT, "the environment variable %.100s is not set", reference);
    jg_write_span(out, jg_span_text(value));
    return true;
}

bool jg_expand(const char *text, const char *folder, struct jg_buffer *out, struct jg_cause *cause) {
    for (const char *start; (start = strstr(text, "${"));) {
        jg_write(out, text, (size_t)(start - text));
        if (start > text && start[-1] == '$') {
            jg_write_u8(out, '{');
            text = start + 2;
            continue;
        }
        const char *end = strchr(start, '}');
        if (!end) return jg_fail(cause, JG_FAULT_FORMAT, "a '${' has no '}'; write '$${' for those two characters");
        char *reference = strndup(start + 2, (size_t)(end - start - 2));
        bool appended = reference ? append_reference(reference, folder, out, cause) : jg_no_memory(cause);
        free(reference);
        if (!appended) return false;
        text = end + 1;
    }
    jg_write_span(out, jg_span_text(text));
    return !out->failed || jg_no_memory(cause);
}
