#include "pattern.h"

#include "jmsgate/limits.h"
#include "jmsgate/text.h"

#define refuse(cause, ...) jg_fail(cause, JG_FAULT_FORMAT, __VA_ARGS__)

static bool read_kind(struct pattern *pattern, struct jg_span *text, struct jg_cause *cause) {
    struct jg_destination destination = jg_destination_parse(*text, JG_NOWHERE);
    *pattern = (struct pattern){.kind = destination.kind, .rest = -1};
    *text = destination.name;
    if (!text->size || text->size > JG_MAX_NAME) return refuse(cause, "a name has 1 to %d bytes", JG_MAX_NAME);
    if (!pattern->kind && memmem(text->at, text->size, "://", 3))
        return refuse(cause, "the prefixes are queue://, topic://, temp-queue:// and temp-topic://");
    return true;
}

/* Adds a hole of `size` bytes at `at`, which lies in the outline's last text. */
static bool add_hole(struct outline *outline, const uint8_t *at, size_t size, size_t capture, struct jg_cause *cause) {
    if (outline->holes == MAX_CAPTURES) return refuse(cause, "it has more than %d wildcards", MAX_CAPTURES);
    struct jg_span *last = &outline->text[outline->holes];
    size_t before = (size_t)(at - last->at);
    last[1] = jg_span_after(*last, before + size);
    last->size = before;
    outline->capture[outline->holes++] = (uint8_t)capture;
    return true;
}

static bool make_bare(struct pattern *pattern, struct jg_arena *arena, struct jg_cause *cause) {
    const struct outline *full = &pattern->full;
    struct outline *bare = &pattern->bare;
    bare->text[0] = full->text[0];
    for (size_t i = 0; i < full->holes; i++) {
        struct jg_span *before = &bare->text[bare->holes], after = full->text[i + 1];
        if (full->capture[i] != pattern->rest) {
            bare->capture[bare->holes++] = full->capture[i];
            before[1] = after;
            continue;
        }
        if (before->size && before->at[before->size - 1] == '.')
            before->size--;
        else
            jg_span_skip(&after, JG_LITERAL("."));
        uint8_t *joined = jg_arena_alloc(arena, before->size + after.size);
        if (!joined) return jg_no_memory(cause);
        memcpy(mempcpy(joined, before->at, before->size), after.at, after.size);
        *before = jg_span_of(joined, before->size + after.size);
    }
    return true;
}

static bool has_wildcard(struct jg_span text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.at[i] == '*' || text.at[i] == '>') return true;
    return false;
}

bool jg_pattern_parse(struct pattern *pattern, struct jg_span text, struct jg_arena *arena, struct jg_cause *cause) {
    if (!read_kind(pattern, &text, cause)) return false;
    if (memchr(text.at, ',', text.size)) return refuse(cause, "write several destinations as a list in [ ]");
    pattern->full.text[0] = text;
    for (struct jg_span element; jg_span_split(&text, '.', &element);) {
        if (jg_span_is(element, "#")) return refuse(cause, "the wildcard for any number of elements is >, not #");
        if (!has_wildcard(element)) continue;
        if (element.size > 1) return refuse(cause, "* and > stand for whole elements between dots, as in orders.*.eu");
        if (element.at[0] == '>' && text.at) return refuse(cause, "> can only be the last element");
        if (element.at[0] == '>') pattern->rest = (int)pattern->full.holes;
        if (!add_hole(&pattern->full, element.at, 1, pattern->full.holes, cause)) return false;
    }
    return make_bare(pattern, arena, cause);
}

bool jg_template_parse(struct pattern *template, struct jg_span text, const struct pattern *source,
                       struct jg_arena *arena, struct jg_cause *cause) {
    if (!read_kind(template, &text, cause)) return false;
    if (jg_kind_is_temporary(template->kind) || jg_kind_is_temporary(source->kind))
        return refuse(cause, "temporary destinations cannot be rewritten");
    template->encoded = jg_span_starts(text, JG_LITERAL("amqp:"));
    struct outline *outline = &template->full;
    outline->text[0] = text;
    unsigned used = 0;
    if (!template->encoded && has_wildcard(text))
        return refuse(cause, "write $1 for what the first wildcard matched, $2 for the second, and so on");
    for (size_t i = 0; i < text.size; i++) {
        if (text.at[i] != '$' || i + 1 == text.size) continue;
        if (text.at[i + 1] == '{') return refuse(cause, "write a capture without braces, as in $1");
        if (text.at[i + 1] < '0' || text.at[i + 1] > '9') continue;
        size_t capture = (size_t)text.at[i + 1] - '1';
        if (capture >= source->full.holes)
            return refuse(cause, "there is no $%c: the destination has %zu wildcard%s", text.at[i + 1],
                          source->full.holes, source->full.holes == 1 ? "" : "s");
        if (used & 1U << capture) return refuse(cause, "$%zu is used twice", capture + 1);
        used |= 1U << capture;
        if (!add_hole(outline, text.at + i, 2, capture, cause)) return false;
        if (outline->holes > 1 && !outline->text[outline->holes - 1].size)
            return refuse(cause, "put a dot or other text between captures, so that the name can be read back");
        if ((int)capture == source->rest) template->rest = source->rest;
    }
    return make_bare(template, arena, cause);
}

static bool skip_end(struct jg_span *name, struct jg_span suffix) {
    if (name->size < suffix.size || !jg_span_equal(jg_span_after(*name, name->size - suffix.size), suffix))
        return false;
    name->size -= suffix.size;
    return true;
}

static bool is_element(struct jg_span capture) { return capture.size && !memchr(capture.at, '.', capture.size); }

/* Works inwards from both ends, so that the one capture that may hold dots gets what remains. */
static bool match_outline(const struct outline *outline, int rest, struct jg_span name, struct jg_span *captures) {
    if (!jg_span_skip(&name, outline->text[0])) return false;
    if (!outline->holes) return !name.size;
    if (!skip_end(&name, outline->text[outline->holes])) return false;
    size_t first = 0, last = outline->holes - 1;
    for (; first < last && outline->capture[first] != rest; first++) {
        struct jg_span separator = outline->text[first + 1];
        const uint8_t *end = name.size ? memmem(name.at + 1, name.size - 1, separator.at, separator.size) : NULL;
        if (!end) return false;
        struct jg_span capture = jg_span_of(name.at, (size_t)(end - name.at));
        if (!is_element(capture)) return false;
        captures[outline->capture[first]] = capture;
        name = jg_span_after(name, capture.size + separator.size);
    }
    for (; first < last; last--) {
        struct jg_span capture = jg_span_of(name.at + name.size, 0), separator = outline->text[last];
        do {
            if (!name.size) return false;
            capture = jg_span_of(capture.at - 1, capture.size + 1);
            name.size--;
        } while (!skip_end(&name, separator));
        if (!is_element(capture)) return false;
        captures[outline->capture[last]] = capture;
    }
    captures[outline->capture[first]] = name;
    return outline->capture[first] == rest || is_element(name);
}

bool jg_pattern_match(const struct pattern *pattern, struct jg_destination destination,
                      struct jg_span captures[MAX_CAPTURES]) {
    if (pattern->kind && pattern->kind != destination.kind) return false;
    memset(captures, 0, MAX_CAPTURES * sizeof *captures);
    if (match_outline(&pattern->full, pattern->rest, destination.name, captures)) return true;
    if (pattern->rest < 0) return false;
    captures[pattern->rest] = JG_LITERAL("");
    return match_outline(&pattern->bare, pattern->rest, destination.name, captures);
}

bool jg_pattern_fill(const struct pattern *to, const struct pattern *from, const struct jg_span captures[MAX_CAPTURES],
                     struct jg_buffer *out) {
    if (to->rest >= 0 && !captures[to->rest].at) return false;
    const struct outline *outline = to->rest >= 0 && !captures[to->rest].size ? &to->bare : &to->full;
    jg_write_span(out, outline->text[0]);
    for (size_t i = 0; i < outline->holes; i++) {
        struct jg_span capture = captures[outline->capture[i]];
        if (!capture.at) return false;
        if (to->encoded)
            jg_percent_encode(out, capture, "");
        else if (from->encoded)
            jg_percent_decode(out, capture);
        else
            jg_write_span(out, capture);
        jg_write_span(out, outline->text[i + 1]);
    }
    return true;
}
