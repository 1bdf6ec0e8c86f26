/* ActiveMQ's destination wildcards: `*` is one element between dots, and `>` the rest. */
#pragma once

#include "jmsgate/span.h"

/* Whether `outer` matches the name `inner`, or every name that `inner` matches. */
bool jg_wildcard_covers(struct jg_span outer, struct jg_span inner);
