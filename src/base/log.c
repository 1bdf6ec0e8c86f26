#include "jmsgate/log.h"

#include <stdarg.h>
#include <stdio.h>

enum jg_level jg_log_level = JG_INFO;

void jg_log(enum jg_level level, const char *who, const char *format, ...) {
    if (level > jg_log_level) return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ') *at = '?';
    (void)fprintf(stderr, "%s: %s\n", who, text);
}
