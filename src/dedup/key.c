/* OpenSSL's EVP interface allocates for every digest, so it can fail, and it doubles the cost of a one-block hash. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "jmsgate/dedup.h"

static struct jg_key finish(SHA256_CTX *hash) {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, hash);
    struct jg_key key;
    memcpy(key.bytes, digest, sizeof key.bytes);
    return key;
}

struct jg_key jg_key_of(const struct jg_span *parts, size_t count) {
    SHA256_CTX hash;
    SHA256_Init(&hash);
    for (size_t i = 0; i < count; i++) {
        uint64_t size = htobe64(parts[i].size);
        SHA256_Update(&hash, &size, sizeof size);
        SHA256_Update(&hash, parts[i].at, parts[i].size);
    }
    return finish(&hash);
}

struct jg_key jg_key_within(const struct jg_key *scope, struct jg_span id) {
    SHA256_CTX hash;
    SHA256_Init(&hash);
    SHA256_Update(&hash, scope->bytes, sizeof scope->bytes);
    SHA256_Update(&hash, id.at, id.size);
    return finish(&hash);
}
