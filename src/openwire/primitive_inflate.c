#include <libdeflate.h>

#include "jmsgate/openwire_primitive.h"

enum {
    BEST_RATIO = 1032, /* that deflate can reach */
    JAVA_SLACK = 2048, /* Java deflates a BytesMessage's whole buffer, which starts at 1 KiB and doubles */
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static bool too_large(struct jg_cause *cause, size_t max_size) {
    return jg_fail(cause, JG_FAULT_TOO_LARGE, "the compressed body inflates to more than the limit of %zu bytes",
                   max_size);
}

bool ow_inflate(struct libdeflate_decompressor **inflater, struct jg_span content, bool counted, size_t max_size,
                struct jg_buffer *out, struct jg_cause *cause) {
    struct jg_reader reader = jg_reader_of(content);
    max_size = smaller(max_size, INT32_MAX);
    size_t stated = counted ? jg_read_u32(&reader) : 0;
    if (stated > max_size) return too_large(cause, max_size);
    if (!*inflater) *inflater = libdeflate_alloc_decompressor();
    if (!*inflater) return jg_no_memory(cause);

    size_t limit = counted ? 2 * max_size + JAVA_SLACK : max_size + 1;
    size_t guess = JAVA_SLACK + (counted ? smaller(2 * stated, BEST_RATIO * reader.left) : 8 * reader.left);
    size_t used = 0, size = 0;
    enum libdeflate_result result;
    /* libdeflate cannot resume, but with the room growing fourfold all failed tries cost less than twice the last. */
    for (size_t room = smaller(guess, limit);; room = smaller(4 * room, limit)) {
        jg_buffer_clear(out);
        uint8_t *to = jg_buffer_extend(out, room);
        if (!to) return jg_no_memory(cause);
        result = libdeflate_zlib_decompress_ex(*inflater, reader.at, reader.left, to, room, &used, &size);
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE) break;
        if (room == limit) return too_large(cause, max_size);
    }
    if (result != LIBDEFLATE_SUCCESS || size < stated)
        return jg_fail(cause, JG_FAULT_FORMAT, "the body is marked as compressed, but is not a whole zlib stream");
    jg_buffer_truncate(out, counted ? stated : size);
    return out->size <= max_size || too_large(cause, max_size);
}

void ow_inflater_free(struct libdeflate_decompressor *inflater) {
    if (inflater) libdeflate_free_decompressor(inflater);
}
