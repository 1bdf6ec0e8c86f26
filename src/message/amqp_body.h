/* A body between its AMQP sections and its JMS class. */
#pragma once

#include "originals.h"

enum { NO_CLAIM = -1 };

/* `claim` is the class that the annotation names, and wins if the body can be that. */
enum jg_class jg_class_of_body(const struct amqp_sections *sections, int claim, struct jg_span content_type);

struct jms_body {
    struct jg_span bytes; /* absent for none */
    enum jg_encoding encoding;
};

/* Leaves in the message's notes what the result does not say. */
JG_CHECKED bool jg_body_from_amqp(struct conversion *conversion, const struct amqp_sections *sections,
                                  enum jg_class class, struct jms_body *body);

/* How a body will be written, which the sections before it depend on. */
struct body_plan {
    struct originals originals;
    struct jg_span whole; /* the original sections, if they still fit */
    enum jg_encoding encoding;
};

/* `hint` is JMS_AMQP_ORIGINAL_BODY, and `wanted` the original encoding. */
void jg_body_plan(struct conversion *conversion, struct jg_span hint, int64_t wanted, bool required,
                  struct body_plan *plan);
JG_CHECKED bool jg_body_to_amqp(struct body_plan *plan, struct jg_buffer *out);
