#include "journey.h"

#include "jmsgate/text.h"

struct journey trip;
static struct jg_arena kept;

static const char *const folders[] = {"", "/queues/", "/topics/", "/temp-queues/", "/temp-topics/"};

static void write_address(const struct jg_addressing *self, struct jg_destination destination, struct jg_buffer *out) {
    (void)self;
    jg_write_span(out, jg_span_text(folders[destination.kind]));
    jg_write_span(out, destination.name);
}

static bool read_address(const struct jg_addressing *self, struct jg_span address, enum jg_kind hint,
                         struct jg_arena *arena, struct jg_destination *out) {
    (void)self, (void)arena;
    *out = jg_destination_parse(address, hint == JG_NOWHERE ? JG_QUEUE : hint);
    for (enum jg_kind kind = JG_QUEUE; kind <= JG_TEMP_TOPIC; kind++)
        if (jg_span_skip(&out->name, jg_span_text(folders[kind]))) out->kind = kind;
    return out->name.size && out->name.at[0] != '/';
}

int journey_start(void **state) {
    static const struct jg_addressing addressing = {write_address, read_address};
    static const char *const withheld[] = {"x-cc", NULL};
    (void)state;
    trip = (struct journey){.how = {.addressing = &addressing,
                                    .max_size = 64 << 20,
                                    .now = NOW,
                                    .user = JG_LITERAL("alice"),
                                    .standard_utf8_values = true,
                                    .annotations = withheld},
                            .from = {JG_QUEUE, JG_LITERAL("q")},
                            .wire = {.priority = 4}};
    return 0;
}

int journey_end(void **state) {
    (void)state;
    jg_buffer_deinit(&trip.sent);
    jg_buffer_deinit(&trip.returned);
    jg_buffer_deinit(&trip.text);
    jg_buffer_deinit(&trip.other_text);
    jg_message_deinit(&trip.outbound);
    jg_message_deinit(&trip.jms);
    jg_arena_deinit(&kept);
    return 0;
}

bool to_jms(void) {
    return jg_message_read_amqp(&trip.outbound, jg_buffer_span(&trip.sent), trip.from, &trip.how, &trip.cause) &&
           jg_message_write_openwire(&trip.outbound, &trip.how, &trip.wire, &trip.cause) &&
           jg_message_read_openwire(&trip.jms, &trip.wire, &trip.how, &trip.cause);
}

void receive(const char *hex) {
    jg_buffer_clear(&trip.sent);
    write_unhexed(&trip.sent, hex);
    if (!to_jms()) fail_msg("%s: %s", hex, trip.cause.text);
}

const char *to_amqp(void) {
    jg_buffer_clear(&trip.returned);
    jg_buffer_clear(&trip.text);
    if (!jg_message_write_amqp(&trip.jms, &trip.how, &trip.returned, &trip.cause)) fail_msg("%s", trip.cause.text);
    proton_describe_message(&trip.text, jg_buffer_span(&trip.returned), true);
    return jg_buffer_text(&trip.text);
}

void assert_lossless(void) {
    if (!to_jms()) fail_msg("%s", trip.cause.text);
    trip.jms.shape = trip.outbound.shape;
    if (!trip.jms.id.at) trip.jms.id = JG_LITERAL("ID:from-the-front");
    (void)to_amqp();
    jg_buffer_clear(&trip.text);
    jg_buffer_clear(&trip.other_text);
    proton_describe_message(&trip.text, jg_buffer_span(&trip.returned), false);
    proton_describe_message(&trip.other_text, jg_buffer_span(&trip.sent), false);
    assert_string_equal(jg_buffer_text(&trip.text), jg_buffer_text(&trip.other_text));
}

struct jg_span unhexed(const char *hex) {
    struct jg_buffer bytes = {0};
    write_unhexed(&bytes, hex);
    struct jg_span span = jg_arena_adopt(&kept, &bytes);
    jg_buffer_deinit(&bytes);
    return span;
}

bool from_java(uint8_t type, const char *content) {
    trip.wire.type = type;
    trip.wire.content_prefix = JG_ABSENT;
    trip.wire.content = content ? unhexed(content) : JG_ABSENT;
    return jg_message_read_openwire(&trip.jms, &trip.wire, &trip.how, &trip.cause);
}

const char *wire_content(void) {
    jg_buffer_clear(&trip.text);
    jg_write_hex(&trip.text, trip.wire.content_prefix);
    jg_write_hex(&trip.text, trip.wire.content);
    return jg_buffer_text(&trip.text);
}

struct jg_value *property(const char *name) {
    struct jg_value *value = jg_message_property(&trip.jms, jg_span_text(name));
    if (!value) fail_msg("no property %s", name);
    return value;
}
