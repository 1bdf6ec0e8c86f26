/* WireFormatInfo: the magic, a version, and a flat map of options. */
#include "codec.h"
#include "jmsgate/openwire_primitive.h"

#define MAGIC JG_LITERAL("ActiveMQ")

enum { MAX_OPTIONS = 64, MAX_OPTION_TEXT = 4096 };

static bool read_option(const struct jg_property *option, struct ow_wire_format_info *info) {
    struct jg_span key = option->name, text = JG_ABSENT;
    const struct jg_value *value = &option->value;
    int64_t number = value->type == JG_BOOLEAN && value->boolean;
    if (value->type >= JG_BYTE && value->type <= JG_LONG) number = value->integer;
    if (value->type == JG_STRING) text = value->bytes;
    if (jg_span_is(key, "TightEncodingEnabled")) info->tight = number;
    if (jg_span_is(key, "CacheEnabled")) info->cache = number;
    if (jg_span_is(key, "StackTraceEnabled")) info->stack_traces = number;
    if (jg_span_is(key, "SizePrefixDisabled")) info->size_prefix_disabled = number;
    if (jg_span_is(key, "MaxInactivityDuration")) info->inactivity_ms = number;
    if (jg_span_is(key, "MaxInactivityDurationInitalDelay")) info->inactivity_delay_ms = number;
    if (jg_span_is(key, "MaxFrameSize")) info->max_frame_size = number;
    if (jg_span_is(key, "ProviderName")) info->provider_name = text;
    if (jg_span_is(key, "ProviderVersion")) info->provider_version = text;
    return value->type < JG_BINARY && text.size <= MAX_OPTION_TEXT;
}

static bool read_options(struct jg_span map, struct ow_wire_format_info *info) {
    struct jg_arena arena = {0};
    struct ow_walk walk = ow_walk_start(map, OW_IN_MAP, &arena);
    bool flat = walk.left <= MAX_OPTIONS;
    for (struct jg_property option; flat && ow_walk_next(&walk, &option);) {
        /* Text that had to be converted would not outlive this call, and is no name that matters here. */
        bool is_text = option.value.type == JG_STRING;
        if (is_text && (uintptr_t)option.value.bytes.at - (uintptr_t)map.at > map.size) option.value.bytes = JG_ABSENT;
        flat = read_option(&option, info);
    }
    jg_arena_deinit(&arena);
    return flat && !walk.reader.failed;
}

bool ow_read_wire_format(struct jg_reader *in, struct ow_wire_format_info *info, struct jg_cause *cause) {
    if (!jg_span_equal(jg_read_span(in, MAGIC.size), MAGIC))
        return jg_fail(cause, JG_FAULT_PROTOCOL, "the peer did not begin with an OpenWire handshake");
    *info = (struct ow_wire_format_info){.version = (int32_t)jg_read_u32(in)};
    if (jg_read_u8(in) && !read_options(jg_read_span(in, jg_read_u32(in)), info)) jg_reader_fail(in);
    if (!in->failed && !in->left) return true;
    return jg_fail(cause, JG_FAULT_PROTOCOL, "malformed OpenWire WireFormatInfo: it may hold %d short, flat options",
                   MAX_OPTIONS);
}

static struct jg_value flag(bool value) { return (struct jg_value){.type = JG_BOOLEAN, .boolean = value}; }

/* Java casts each value, so an int would not do. */
static struct jg_value number(int64_t value) { return (struct jg_value){.type = JG_LONG, .integer = value}; }

static struct jg_value text(struct jg_span value) { return (struct jg_value){.type = JG_STRING, .bytes = value}; }

void ow_write_wire_format(struct jg_buffer *out, const struct ow_wire_format_info *info) {
    const struct jg_property options[] = {
        /* Each of the first four applies only if both ends offer it. */
        {JG_LITERAL("TightEncodingEnabled"), flag(false)},
        {JG_LITERAL("CacheEnabled"), flag(false)},
        {JG_LITERAL("StackTraceEnabled"), flag(false)},
        {JG_LITERAL("SizePrefixDisabled"), flag(false)},
        {JG_LITERAL("TcpNoDelayEnabled"), flag(true)},
        {JG_LITERAL("MaxInactivityDuration"), number(info->inactivity_ms)},
        {JG_LITERAL("MaxInactivityDurationInitalDelay"), number(info->inactivity_delay_ms)}, /* sic */
        {JG_LITERAL("MaxFrameSize"), number(info->max_frame_size)},
        {JG_LITERAL("ProviderName"), text(info->provider_name)},
        {JG_LITERAL("ProviderVersion"), text(info->provider_version)},
    };
    jg_write_span(out, MAGIC);
    jg_write_u32(out, (uint32_t)info->version);
    jg_write_u8(out, true);
    size_t start = out->size;
    jg_write_u32(out, 0);
    jg_write_u32(out, JG_COUNT(options));
    for (size_t i = 0; i < JG_COUNT(options); i++)
        out->failed |= !ow_write_key(out, options[i].name, OW_TEXT_UNCHANGED) ||
                       !ow_write_value(out, &options[i].value, OW_TEXT_UNCHANGED, NULL);
    jg_patch_u32(out, start, (uint32_t)(out->size - start - 4));
}
