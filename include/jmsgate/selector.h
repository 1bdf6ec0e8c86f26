/* JMS selectors: parse once, evaluate on a message with three-valued logic. A selector is immutable.
 * Where ActiveMQ and Artemis depart from the JMS specification, so does this, since applications have met them. */
#pragma once

#include "jmsgate/field.h"

struct jg_selector;

/* Copies what it needs. NULL with JG_FAULT_SELECTOR and the place of the mistake. Length and depth are bounded. */
struct jg_selector *jg_selector_new(struct jg_span text, struct jg_cause *cause);
/* The same, but `NOT a = 1` is `NOT (a = 1)`, as in the specification. The brokers read `(NOT a) = 1`. */
struct jg_selector *jg_selector_new_standard(struct jg_span text, struct jg_cause *cause);
void jg_selector_free(struct jg_selector *selector);
/* True only when the selector is true, not unknown. A blank selector matches everything. Allocates nothing. */
bool jg_selector_matches(const struct jg_selector *selector, const struct jg_message *message);
/* The same, reading the field that `alias` gives in place of each one that the selector names. */
typedef struct jg_field jg_field_alias(const void *context, struct jg_field field);
bool jg_selector_matches_as(const struct jg_selector *selector, const struct jg_message *message, jg_field_alias *alias,
                            const void *context);

/* Says how a broker's filter spells an identifier of ours: appends that, quoted if need be, and returns true; or
 * returns false if the broker does not see the same value. */
typedef bool jg_identifier_writer(void *context, struct jg_span identifier, struct jg_buffer *out);

/* Appends a filter for a broker that passes at least every message that the selector matches: conditions that the
 * broker cannot judge are left out, and if that is all of them nothing is appended. Literals are quoted anew, so a
 * client's text stays text. Returns true if nothing was left out. */
bool jg_selector_write_filter(const struct jg_selector *selector, jg_identifier_writer *write, void *context,
                              struct jg_buffer *out);
