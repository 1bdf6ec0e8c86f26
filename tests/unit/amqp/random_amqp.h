/* Seeded random AMQP, valid and in every encoding. It shares no code with the codec that it tests. */
#pragma once

#include "jmsgate/buffer.h"

/* Standard UTF-8 of every width, with NULs. */
void random_text(uint64_t *seed, struct jg_buffer *out, size_t characters);
/* Any value, with compounds at most `depth` deep. */
void random_amqp_value(uint64_t *seed, struct jg_buffer *out, unsigned depth);
/* A message with any sections. Its addresses are "q", "queue://q", "/queues/q", "topic://t" and other text. */
void random_amqp_message(uint64_t *seed, struct jg_buffer *out);
