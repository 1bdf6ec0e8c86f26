#include "jmsgate/span.h"

#include <stdlib.h>

struct jg_span jg_span_copy(struct jg_span span) {
    uint8_t *copy = malloc(span.size + 1);
    if (!copy) return JG_ABSENT;
    if (span.size) memcpy(copy, span.at, span.size);
    copy[span.size] = 0;
    return jg_span_of(copy, span.size);
}

void jg_span_free(struct jg_span span) { free((void *)span.at); }

void jg_span_free_secret(struct jg_span span) {
    if (span.size) explicit_bzero((void *)span.at, span.size);
    jg_span_free(span);
}
