/* Proton's codec as the judge of ours. Values are compared as text, such as {"k"=uint:5} or @ulong:117 bin:0102,
 * in which map entries are sorted. */
#pragma once

#include "jmsgate/amqp_value.h"

/* Appends values in the format of pn_data_fill, encoded by Proton. */
void proton_write(struct jg_buffer *out, const char *format, ...);
/* Appends the bytes that hex digits stand for; spaces are skipped. */
void write_unhexed(struct jg_buffer *out, const char *hex);

/* Each appends the text of the first value in `bytes`, and returns how many bytes that took. */
size_t proton_describe(struct jg_buffer *text, struct jg_span bytes);
size_t our_describe(struct jg_buffer *text, struct jg_span bytes);

/* A message as Proton reads it: "name text" for each section, with "; " between them and no trailing nulls in header
 * and properties. Without `per_hop`, delivery annotations and the header's fields from ttl on are left out. */
void proton_describe_message(struct jg_buffer *text, struct jg_span bytes, bool per_hop);
