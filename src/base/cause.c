#include "jmsgate/cause.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void jg_cause_set(struct jg_cause *cause, enum jg_fault fault, const char *format, ...) {
    struct jg_cause made = {.fault = fault};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    *cause = made;
}

const struct jg_cause jg_out_of_memory = {JG_FAULT_LIMIT, "the gateway is out of memory"};
const struct jg_cause jg_past_quota = {
    JG_FAULT_LIMIT,
    "the gateway has no memory left for this connection's messages (--max-connection-memory, --max-memory)"};

const struct jg_cause *jg_cause_copy(const struct jg_cause *cause) {
    struct jg_cause *copy = malloc(sizeof *copy);
    if (!copy) return &jg_out_of_memory;
    *copy = *cause;
    return copy;
}

void jg_cause_free(const struct jg_cause *copy) {
    if (copy != &jg_out_of_memory) free((void *)copy);
}

const char *jg_fault_name(enum jg_fault fault) {
    static const char *const names[JG_FAULT_KINDS] = {
        [JG_FAULT_NONE] = "none",
        [JG_FAULT_PROTOCOL] = "protocol",
        [JG_FAULT_FORMAT] = "format",
        [JG_FAULT_TOO_LARGE] = "too_large",
        [JG_FAULT_LIMIT] = "limit",
        [JG_FAULT_DENIED] = "denied",
        [JG_FAULT_DESTINATION] = "destination",
        [JG_FAULT_SELECTOR] = "selector",
        [JG_FAULT_CLIENT_ID] = "client_id",
        [JG_FAULT_IN_USE] = "in_use",
        [JG_FAULT_STATE] = "state",
        [JG_FAULT_UNSUPPORTED] = "unsupported",
        [JG_FAULT_ROLLED_BACK] = "rolled_back",
        [JG_FAULT_REJECTED] = "rejected",
        [JG_FAULT_UNAVAILABLE] = "unavailable",
    };
    return names[fault];
}
