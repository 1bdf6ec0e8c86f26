#include "record.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Big-endian. */
struct layout {
    struct jg_key key;
    uint64_t expiry_count_first; /* 44 bits, 12 bits, and the high 8 of the first number's 40 */
    uint32_t first_low;
    uint32_t check;
};

_Static_assert(sizeof(struct layout) == JG_RECORD_SIZE, "the stored format has no padding");

static uint32_t check_of(const void *bytes) {
    return htobe32((uint32_t)XXH3_64bits(bytes, offsetof(struct layout, check)));
}

void jg_record_encode(const struct jg_record *record, uint8_t bytes[JG_RECORD_SIZE]) {
    struct layout layout = {
        .key = record->key,
        .expiry_count_first = htobe64(record->expiry << 20 | (uint64_t)record->count << 8 | record->first >> 32),
        .first_low = htobe32((uint32_t)record->first),
    };
    layout.check = check_of(&layout);
    memcpy(bytes, &layout, sizeof layout);
}

enum jg_record_state jg_record_decode(const uint8_t bytes[JG_RECORD_SIZE], struct jg_record *record) {
    static const uint8_t unused[JG_RECORD_SIZE];
    struct layout layout;
    memcpy(&layout, bytes, sizeof layout);
    uint64_t packed = be64toh(layout.expiry_count_first);
    if (layout.check != check_of(bytes) || packed >> 20 >= JG_TIME_LIMIT)
        return memcmp(bytes, unused, sizeof unused) == 0 ? JG_RECORD_UNUSED : JG_RECORD_DAMAGED;
    *record = (struct jg_record){
        .key = layout.key,
        .expiry = packed >> 20,
        .first = (packed & 0xff) << 32 | be32toh(layout.first_low),
        .count = (packed >> 8) & JG_RECORD_MAX_COUNT,
    };
    return JG_RECORD_SOUND;
}
