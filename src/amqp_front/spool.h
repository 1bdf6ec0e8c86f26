/* A nameless temporary file for bytes that must be kept but will rarely be read. All zeros is an empty spool. */
#pragma once

#include "jmsgate/buffer.h"
#include "jmsgate/cause.h"

struct spool {
    int file;      /* open while `size` is not 0 */
    uint64_t size; /* of the pieces that it holds */
    uint64_t end;
};

/* *offset says where the piece is. A failure leaves the spool as it was. */
JG_CHECKED bool af_spool_put(struct spool *spool, struct jg_span piece, uint64_t *offset, struct jg_cause *cause);
/* Appends a piece to *out. */
JG_CHECKED bool af_spool_get(const struct spool *spool, uint64_t offset, size_t size, struct jg_buffer *out,
                             struct jg_cause *cause);
void af_spool_drop(struct spool *spool, uint64_t offset, size_t size);
