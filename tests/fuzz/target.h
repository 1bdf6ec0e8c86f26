/* One libFuzzer program holds every target; --target=NAME picks one. */
#pragma once

#include "../simulation/check.h"
#include "jmsgate/message.h"
#include "jmsgate/reader.h"
#include "jmsgate/table.h"

struct target {
    const char *name;
    void (*run)(struct jg_span input);
    /* Calls add_seed for each input to start from. */
    void (*seed)(void);
};

extern const struct target openwire_target, from_openwire_target, from_amqp_target, json_body_target, selector_target,
    rules_target, config_target, users_target, journal_target, proxy_target, valkey_target, jms_front_target,
    amqp_front_target, amqp_frames_target;

void add_seed(struct jg_span bytes);
/* Also empties the buffer. */
void add_seed_buffer(struct jg_buffer *bytes);
/* Each file that a pattern matches, from the top of the checkout. */
void add_seed_files(const char *pattern);

/* A private folder in memory, which goes at exit. */
const char *scratch_folder(void);
/* Writes a file in it. The path is valid until the next call. */
const char *scratch_file(const char *name, struct jg_span content);
void scratch_empty(void);

/* samples.c: messages of every class, with every header and type of value. */
enum { SAMPLES = 6 };
extern const struct jg_translation plain_translation;
void fill_sample(struct jg_message *message, size_t index);
/* Appends a frame without its size. False, with nothing written, for a message that OpenWire cannot hold. */
bool write_frame(struct jg_message *message, const struct jg_translation *how, struct jg_buffer *out);
