/* Destination patterns and address templates. Both are literal text with holes, so one can be matched and the other
 * filled in, whichever way a name goes. */
#pragma once

#include "jmsgate/message.h"

enum { MAX_CAPTURES = 9 };

/* text[0], capture[0], text[1], ... text[holes] */
struct outline {
    size_t holes;
    struct jg_span text[MAX_CAPTURES + 1];
    uint8_t capture[MAX_CAPTURES];
};

struct pattern {
    enum jg_kind kind; /* JG_NOWHERE for any, or for the same */
    int rest;          /* the capture that `>` makes, or -1 */
    bool encoded;      /* a verbatim AMQP address, whose captures are percent-encoded */
    struct outline full;
    struct outline bare; /* for when `>` stands for no element, and takes a dot with it */
};

/* Both borrow from the text and the arena. */
JG_CHECKED bool jg_pattern_parse(struct pattern *pattern, struct jg_span text, struct jg_arena *arena,
                                 struct jg_cause *cause);
JG_CHECKED bool jg_template_parse(struct pattern *template, struct jg_span text, const struct pattern *source,
                                  struct jg_arena *arena, struct jg_cause *cause);

/* Fills in the captures that the pattern has, and makes the others absent. */
bool jg_pattern_match(const struct pattern *pattern, struct jg_destination destination,
                      struct jg_span captures[MAX_CAPTURES]);
/* Appends the name that `to` makes of the captures that `from` took. False if one that it needs is missing. */
bool jg_pattern_fill(const struct pattern *to, const struct pattern *from, const struct jg_span captures[MAX_CAPTURES],
                     struct jg_buffer *out);
