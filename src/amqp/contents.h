/* Proton builds a tree of whatever a performative holds, at over 100 bytes a value, and misreads some legal forms. */
#pragma once

#include "jmsgate/amqp_value.h"
#include "jmsgate/cause.h"

enum performative { OPEN = 0x10, BEGIN, ATTACH, FLOW, TRANSFER, DISPOSITION, DETACH, END, CLOSE };

/* Whether Proton can read and repeat a performative's fields, in memory that is in proportion to their bytes. */
JG_CHECKED bool jg_contents_check(uint64_t code, const struct amqp_value *fields, struct jg_cause *cause);
