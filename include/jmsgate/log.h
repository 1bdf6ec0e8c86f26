/* One line per event, on standard error. Any thread may log. Control characters and broken UTF-8 are escaped here,
 * so callers may pass peers' names as they are; passwords and bodies they must leave out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "jmsgate/span.h"

enum jg_level { JG_ERROR, JG_WARNING, JG_INFO, JG_DEBUG, JG_TRACE };
enum jg_log_format { JG_LOG_TEXT, JG_LOG_JSON };

/* Set before threads start. */
extern enum jg_level jg_log_level;
extern enum jg_log_format jg_log_format;
/* By level, and then NULL. */
extern const char *const jg_level_names[];

/* `who` names the connection or the part of the gateway that speaks. */
void jg_log(enum jg_level level, const char *who, const char *format, ...) __attribute__((format(printf, 3, 4)));

static inline bool jg_tracing(void) { return jg_log_level >= JG_TRACE; }

/* Copies as much of a peer's text as fits, as one line of valid UTF-8 with a NUL after it. Returns its length. */
size_t jg_escape(struct jg_span text, char *to, size_t room);
