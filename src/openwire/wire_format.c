/* WireFormatInfo: the magic, a version, and a flat map of options. */
#include "codec.h"

#define MAGIC JG_LITERAL("ActiveMQ")

enum { MAX_OPTIONS = 64, MAX_OPTION_TEXT = 4096 };
enum { TAG_NULL, TAG_BOOLEAN, TAG_INT = 5, TAG_LONG, TAG_STRING = 9 };

static struct jg_span read_text(struct jg_reader *in) {
    size_t size = jg_read_u16(in);
    if (size > MAX_OPTION_TEXT) jg_reader_fail(in);
    return jg_read_span(in, size);
}

static void read_option(struct jg_reader *in, struct ow_wire_format_info *info) {
    struct jg_span key = read_text(in), text = JG_ABSENT;
    int64_t number = 0;
    switch (jg_read_u8(in)) {
    case TAG_NULL: break;
    case TAG_BOOLEAN: number = jg_read_u8(in); break;
    case TAG_INT: number = (int32_t)jg_read_u32(in); break;
    case TAG_LONG: number = (int64_t)jg_read_u64(in); break;
    case TAG_STRING: text = read_text(in); break;
    default: jg_reader_fail(in);
    }
    if (jg_span_is(key, "TightEncodingEnabled")) info->tight = number;
    if (jg_span_is(key, "CacheEnabled")) info->cache = number;
    if (jg_span_is(key, "StackTraceEnabled")) info->stack_traces = number;
    if (jg_span_is(key, "SizePrefixDisabled")) info->size_prefix_disabled = number;
    if (jg_span_is(key, "MaxInactivityDuration")) info->inactivity_ms = number;
    if (jg_span_is(key, "MaxInactivityDurationInitalDelay")) info->inactivity_delay_ms = number;
    if (jg_span_is(key, "MaxFrameSize")) info->max_frame_size = number;
    if (jg_span_is(key, "ProviderName")) info->provider_name = text;
    if (jg_span_is(key, "ProviderVersion")) info->provider_version = text;
}

bool ow_read_wire_format(struct jg_reader *in, struct ow_wire_format_info *info, struct jg_cause *cause) {
    if (!jg_span_equal(jg_read_span(in, MAGIC.size), MAGIC))
        return jg_fail(cause, JG_FAULT_PROTOCOL, "the peer did not begin with an OpenWire handshake");
    *info = (struct ow_wire_format_info){.version = (int32_t)jg_read_u32(in)};
    if (jg_read_u8(in)) {
        struct jg_reader map = jg_reader_of(jg_read_span(in, jg_read_u32(in)));
        int32_t count = (int32_t)jg_read_u32(&map);
        for (int32_t i = 0; i < count && i < MAX_OPTIONS; i++) read_option(&map, info);
        if (map.failed || count > MAX_OPTIONS) jg_reader_fail(in);
    }
    if (!in->failed && !in->left) return true;
    return jg_fail(cause, JG_FAULT_PROTOCOL, "malformed OpenWire WireFormatInfo: it may hold %d short, flat options",
                   MAX_OPTIONS);
}

static void write_text(struct jg_buffer *out, struct jg_span text) {
    jg_write_u16(out, (uint16_t)text.size);
    jg_write_span(out, text);
}

static void write_key(struct jg_buffer *out, uint32_t *count, const char *key, uint8_t tag) {
    write_text(out, jg_span_text(key));
    jg_write_u8(out, tag);
    ++*count;
}

void ow_write_wire_format(struct jg_buffer *out, const struct ow_wire_format_info *info) {
    jg_write_span(out, MAGIC);
    jg_write_u32(out, (uint32_t)info->version);
    jg_write_u8(out, true);
    size_t start = out->size;
    jg_write_u64(out, 0); /* the map's size and count */
    uint32_t count = 0;
    /* Both ends must offer one of these for it to apply. */
    static const char *const declined[] = {"TightEncodingEnabled", "CacheEnabled", "StackTraceEnabled",
                                           "SizePrefixDisabled"};
    for (size_t i = 0; i < JG_COUNT(declined); i++) {
        write_key(out, &count, declined[i], TAG_BOOLEAN);
        jg_write_u8(out, false);
    }
    write_key(out, &count, "TcpNoDelayEnabled", TAG_BOOLEAN);
    jg_write_u8(out, true);
    write_key(out, &count, "MaxInactivityDuration", TAG_LONG);
    jg_write_u64(out, (uint64_t)info->inactivity_ms);
    write_key(out, &count, "MaxInactivityDurationInitalDelay", TAG_LONG); /* sic */
    jg_write_u64(out, (uint64_t)info->inactivity_delay_ms);
    write_key(out, &count, "MaxFrameSize", TAG_LONG);
    jg_write_u64(out, (uint64_t)info->max_frame_size);
    write_key(out, &count, "ProviderName", TAG_STRING);
    write_text(out, info->provider_name);
    write_key(out, &count, "ProviderVersion", TAG_STRING);
    write_text(out, info->provider_version);
    jg_patch_u32(out, start, (uint32_t)(out->size - start - 4));
    jg_patch_u32(out, start + 4, count);
}
