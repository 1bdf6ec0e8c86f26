/* Giving an option a value, for flags and files alike. */
#pragma once

#include "jmsgate/cli.h"

void jg_config_set_defaults(struct jg_config *config);
/* By key. On a miss, *nearest is the likely intended key or NULL. */
const struct jg_option *jg_option_find(const char *key, const char **nearest);

/* `owner` is a jg_route_config or the jg_config, as the option says. `text` must outlive it. */
JG_CHECKED bool jg_option_set(const struct jg_option *option, void *owner, const char *text, struct jg_cause *cause);
/* Replaces ${NAME}, ${NAME:-fallback} and ${file:PATH}; $${ stands for ${. A relative PATH starts at `folder`. */
JG_CHECKED bool jg_expand(const char *text, const char *folder, struct jg_buffer *out, struct jg_cause *cause);
/* Keeps a buffer's text for the life of the configuration, and empties the buffer. NULL without memory. */
const char *jg_config_keep(struct jg_config *config, struct jg_buffer *text);
JG_CHECKED bool jg_config_make_routes(struct jg_config *config, size_t count, struct jg_cause *cause);
JG_CHECKED bool jg_config_read_file(struct jg_config *config, struct jg_cause *cause);
