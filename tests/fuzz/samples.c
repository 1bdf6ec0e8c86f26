#include "jmsgate/message_body.h"
#include "target.h"

static void write_address(const struct jg_addressing *self, struct jg_destination destination, struct jg_buffer *out) {
    (void)self;
    jg_write_span(out, jg_span_text(jg_kind_prefix(destination.kind)));
    jg_write_span(out, destination.name);
}

static bool read_address(const struct jg_addressing *self, struct jg_span address, enum jg_kind hint,
                         struct jg_arena *arena, struct jg_destination *out) {
    (void)self, (void)arena;
    *out = jg_destination_parse(address, hint ? hint : JG_QUEUE);
    return out->name.size;
}

static const struct jg_addressing addressing = {write_address, read_address};

const struct jg_translation plain_translation = {.addressing = &addressing,
                                                 .max_size = 256 * 1024,
                                                 .now = 1700000000000,
                                                 .standard_utf8_values = true,
                                                 .trust_user_id = true};

#define TEXT(text) \
    { (const uint8_t *)(text), sizeof(text) - 1 }

static const struct jg_property values[] = {
    {TEXT("a"), {JG_INT, .integer = 7}},
    {TEXT("b"), {JG_STRING, .bytes = TEXT("caf\xc3\xa9 \xf0\x9f\x98\x80")}},
    {TEXT("c"), {JG_DOUBLE, .real = 2.5}},
    {TEXT("flag"), {JG_BOOLEAN, .boolean = true}},
    {TEXT("byte"), {JG_BYTE, .integer = -1}},
    {TEXT("short"), {JG_SHORT, .integer = 300}},
    {TEXT("long"), {JG_LONG, .integer = INT64_MIN}},
    {TEXT("float"), {JG_FLOAT, .real = 0.5}},
    {TEXT("none"), {JG_NULL, .integer = 0}},
    {TEXT("char"), {JG_CHAR, .integer = 'x'}},
    {TEXT("bytes"), {JG_BINARY, .bytes = TEXT("\0\1\2")}},
};

static void build_body(struct jg_message *message, enum ow_container container) {
    struct jg_builder body = {.container = container}, inner = {.container = OW_IN_LIST};
    struct jg_value nested;
    struct jg_cause cause;
    for (size_t i = 0; i < JG_COUNT(values); i++) jg_builder_add(&body, values[i].name, values[i].value);
    jg_builder_add(&inner, JG_ABSENT, values[1].value);
    CHECK(jg_builder_finish_value(&inner, &message->arena, &nested, &cause), "%s", cause.text);
    if (container == OW_IN_MAP) jg_builder_add(&body, JG_LITERAL("list"), nested);
    CHECK(jg_builder_finish_body(&body, message, &cause), "%s", cause.text);
}

void fill_sample(struct jg_message *message, size_t index) {
    enum jg_class class = (enum jg_class)(index % SAMPLES);
    jg_message_reset(message);
    message->id = JG_LITERAL("ID:host-1:1:1:1:1");
    message->destination = (struct jg_destination){JG_QUEUE, JG_LITERAL("orders.eu")};
    message->priority = 4;
    if (index % 2) {
        message->correlation_id = JG_LITERAL("ID:AMQP_ULONG:7");
        message->type = message->group_id = JG_LITERAL("kind");
        message->reply_to = (struct jg_destination){JG_TEMP_QUEUE, JG_LITERAL("ID:host-1:1:1")};
        message->timestamp = plain_translation.now;
        message->expiration = plain_translation.now + 5000;
        message->persistent = true;
    }
    for (size_t i = 0; values[i].value.type != JG_CHAR; i++)
        CHECK(jg_message_add_property(message, values[i].name, values[i].value), "no memory");
    if (class == JG_MAP_MESSAGE || class == JG_STREAM_MESSAGE)
        build_body(message, class == JG_MAP_MESSAGE ? OW_IN_MAP : OW_IN_STREAM);
    else
        jg_message_set_body(message, class, class == JG_PLAIN_MESSAGE ? JG_ABSENT : values[1].value.bytes);
}

bool write_frame(struct jg_message *message, const struct jg_translation *how, struct jg_buffer *out) {
    struct ow_command command = {0};
    struct jg_cause cause;
    if (!jg_message_write_openwire(message, how, &command.message, &cause)) return false;
    command.type = command.message.type;
    command.message.id.type = OW_MESSAGE_ID;
    command.message.producer = command.message.id.producer = (struct ow_id){OW_PRODUCER_ID, JG_LITERAL("ID:c"), 1, 1};
    ow_encode(out, OW_NEWEST_VERSION, &command);
    CHECK(!out->failed, "what translation accepts must fit in a frame");
    jg_buffer_consume(out, 4);
    return true;
}
