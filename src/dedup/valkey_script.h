/* The server's half of the shared window: one Lua script that runs a batch of operations atomically. */
#pragma once

#include "store.h"

enum { JG_LEASE_MS = 5000 }; /* how long a dead gateway keeps a reservation: less than a racing copy waits */

/* The script knows these letters. */
enum jg_operation_code {
    JG_OP_RESERVE = 'r',
    JG_OP_PEEK = 'p',
    JG_OP_CONFIRM = 'c',
    JG_OP_RELEASE = 'x',
    JG_OP_RENEW = 'n',
};

struct jg_operation {
    struct jg_key key;
    uint64_t sequence; /* 0 for an id */
    uint64_t token;    /* the value of the lease */
    union {
        uint64_t expiry;            /* of a confirmation */
        struct jg_request *request; /* in the first operation of one that is still awaited */
    };
    uint8_t code;
    bool ends_request;
};

static inline bool jg_operation_is_question(const struct jg_operation *operation) {
    return operation->code == JG_OP_RESERVE || operation->code == JG_OP_PEEK;
}

extern const char jg_valkey_script[];

/* Appends an operation to the script's first argument. The reply has one letter for each reserve and peek. */
void jg_operation_write(struct jg_buffer *batch, const struct jg_operation *operation, uint64_t now);
enum jg_verdict jg_verdict_from_letter(char letter);
