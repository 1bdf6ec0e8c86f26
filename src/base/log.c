#include "jmsgate/log.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "jmsgate/recent.h"
#include "jmsgate/text.h"

enum jg_level jg_log_level = JG_INFO;
enum jg_log_format jg_log_format = JG_LOG_TEXT;
const char *const jg_level_names[] = {"error", "warning", "info", "debug", "trace", NULL};

/* Even with every character quoted for JSON, a line fits in the PIPE_BUF bytes that a pipe writes in one piece. */
enum { LONGEST_WHO = 128, LONGEST_TEXT = 1800 };

/* The size of the character that `text` starts with, or 0 if it must be escaped. */
static size_t printable_size(struct jg_span text) {
    const uint8_t *at = text.at;
    if (at[0] < 0x80) return at[0] >= ' ' && at[0] != 0x7f;
    size_t size = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (size > text.size || !jg_utf8_valid(jg_span_of(at, size))) return 0;
    /* C1 controls; then the line separators and the controls of writing direction, U+2028-202E and U+2066-2069. */
    if (at[0] == 0xc2 && at[1] < 0xa0) return 0;
    if (at[0] == 0xe2 && at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae) return 0;
    if (at[0] == 0xe2 && at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9) return 0;
    return size;
}

size_t jg_escape(struct jg_span text, char *to, size_t room) {
    enum { ESCAPE_SIZE = 4 };
    size_t length = 0;
    while (text.size) {
        size_t size = printable_size(text);
        if (length + (size ? size : ESCAPE_SIZE) >= room) break;
        if (size)
            memcpy(to + length, text.at, size);
        else
            (void)snprintf(to + length, ESCAPE_SIZE + 1, "\\x%02x", text.at[0]);
        length += size ? size : ESCAPE_SIZE;
        text = jg_span_after(text, size ? size : 1);
    }
    to[length] = 0;
    return length;
}

/* `to` has twice the room of `text`. */
static void make_inert(const char *text, char *to, size_t room) {
    char line[LONGEST_TEXT];
    jg_escape(jg_span_text(text), line, room / 2);
    for (const char *at = line; *at; at++) {
        if (jg_log_format == JG_LOG_JSON && (*at == '"' || *at == '\\')) *to++ = '\\';
        *to++ = *at;
    }
    *to = 0;
}

static void write_time(char *to, size_t room) {
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(to, room, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    (void)snprintf(to + length, room - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
}

void jg_log(enum jg_level level, const char *who, const char *format, ...) {
    if (level > jg_log_level && level > JG_WARNING) return;
    char text[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (level <= JG_WARNING) jg_recent_add(&jg_recent_warnings, jg_level_names[level], who, jg_span_text(text));
    if (level > jg_log_level) return;

    char time[32], inert_who[2 * LONGEST_WHO], inert_text[2 * LONGEST_TEXT], line[PIPE_BUF];
    write_time(time, sizeof time);
    make_inert(who, inert_who, sizeof inert_who);
    make_inert(text, inert_text, sizeof inert_text);
    int length =
        snprintf(line, sizeof line,
                 jg_log_format == JG_LOG_JSON ? "{\"time\":\"%s\",\"level\":\"%s\",\"who\":\"%s\",\"message\":\"%s\"}\n"
                                              : "%s %s %s: %s\n",
                 time, jg_level_names[level], inert_who, inert_text);
    if (write(STDERR_FILENO, line, (size_t)length) < 0) return; /* there is nowhere left to say so */
}
