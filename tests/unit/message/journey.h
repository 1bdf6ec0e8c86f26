/* One message on its way from AMQP bytes to an OpenWire command and back, for a test to look at on each leg. */
#pragma once

#include "../amqp/oracle.h"
#include "jmsgate/message_body.h"
#include "testing.h"

enum { NOW = 1000000 };

extern struct journey {
    struct jg_translation how;
    struct jg_destination from;      /* queue q, whose address is /queues/q */
    struct jg_buffer sent, returned; /* AMQP */
    struct ow_message wire;
    struct jg_message outbound, jms; /* read from `sent`, and from `wire` */
    struct jg_buffer text, other_text;
    struct jg_cause cause;
} trip;

int journey_start(void **state);
int journey_end(void **state);
#define JOURNEY(test) cmocka_unit_test_setup_teardown(test, journey_start, journey_end)

/* `sent` to `wire` and `jms`, which has no shape, as when a JMS application holds it. */
bool to_jms(void);
/* The same for a message given in hex, which must pass. */
void receive(const char *hex);
/* `jms` to `returned`. Gives its sections as proton_describe_message does. */
const char *to_amqp(void);
/* Asserts that `sent` comes back the same when its shape is carried along. */
void assert_lossless(void);
/* `wire`, of this type and with this content in hex (NULL for none), to `jms`. */
bool from_java(uint8_t type, const char *content);
/* Bytes that last as long as the journey. */
struct jg_span unhexed(const char *hex);
/* In upper-case hex. */
const char *wire_content(void);
/* A property of `jms` that must be there. */
struct jg_value *property(const char *name);

#define assert_contains(text, part)                                         \
    do {                                                                    \
        const char *text_ = (text);                                         \
        if (!strstr(text_, part)) fail_msg("no %s in %.900s", part, text_); \
    } while (0)
