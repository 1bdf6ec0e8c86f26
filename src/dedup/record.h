/* The journal's only kind of record. Each is checked by itself and their order means nothing, so damage costs only
 * the records that it touches. docs/duplicates.md gives the layout. */
#pragma once

#include "store.h"

enum { JG_RECORD_SIZE = 32, JG_RECORD_MAX_COUNT = 4095 };

struct jg_record {
    struct jg_key key;
    uint64_t expiry;
    uint64_t first; /* of a producer's sequence numbers */
    uint32_t count; /* of those; 0 for an id */
};

enum jg_record_state { JG_RECORD_SOUND, JG_RECORD_UNUSED, JG_RECORD_DAMAGED };

void jg_record_encode(const struct jg_record *record, uint8_t bytes[JG_RECORD_SIZE]);
enum jg_record_state jg_record_decode(const uint8_t bytes[JG_RECORD_SIZE], struct jg_record *record);
