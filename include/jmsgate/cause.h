/* The one error convention: a function that can fail returns false or NULL and fills a jg_cause. Each front turns
 * the fault into its own protocol's exception class or error condition. The text is for the user who must mend it. */
#pragma once

#include <stdbool.h>

#define JG_CHECKED __attribute__((warn_unused_result))

enum jg_fault {
    JG_FAULT_NONE,
    JG_FAULT_PROTOCOL,    /* the peer broke its protocol */
    JG_FAULT_FORMAT,      /* a message or file that cannot be read or translated */
    JG_FAULT_TOO_LARGE,   /* one message past a size limit */
    JG_FAULT_LIMIT,       /* a count or memory limit, or no memory */
    JG_FAULT_DENIED,      /* a failed login or a missing right */
    JG_FAULT_DESTINATION, /* missing, deleted or badly named */
    JG_FAULT_SELECTOR,
    JG_FAULT_CLIENT_ID,
    JG_FAULT_IN_USE,
    JG_FAULT_STATE, /* a request that makes no sense now */
    JG_FAULT_UNSUPPORTED,
    JG_FAULT_ROLLED_BACK,
    JG_FAULT_REJECTED,    /* the broker or a rule said no */
    JG_FAULT_UNAVAILABLE, /* the broker or the store is away: a retry may work */
    JG_FAULT_KINDS
};

struct jg_cause {
    enum jg_fault fault;
    char text[508];
};

/* Fills *cause. The arguments may point into it. */
void jg_cause_set(struct jg_cause *cause, enum jg_fault fault, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
/* Never NULL: without memory for a copy, the result says that. */
const struct jg_cause *jg_cause_copy(const struct jg_cause *cause);
void jg_cause_free(const struct jg_cause *copy);
extern const struct jg_cause jg_out_of_memory, jg_past_quota;
/* A snake_case word for logs and metric labels. */
const char *jg_fault_name(enum jg_fault fault);

/* For `return jg_fail(...)`; a macro so that the compiler and the analyser see the false. */
#define jg_fail(cause, ...) (jg_cause_set(cause, __VA_ARGS__), jg_false())
#define jg_no_memory(cause) (*(cause) = jg_out_of_memory, jg_false())
#define jg_no_quota(cause) (*(cause) = jg_past_quota, jg_false())
static inline bool jg_false(void) { return false; }
