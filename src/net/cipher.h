/* One connection's TLS, as bytes in and bytes out, so that it costs no more system calls than plain TCP. */
#pragma once

#include <openssl/types.h>

#include "jmsgate/buffer.h"
#include "jmsgate/tls.h"

/* Opening gives at most this much more than it was fed: the record that an earlier read left incomplete. */
enum { JG_CIPHER_CARRY = 32 * 1024 };

struct jg_cipher {
    SSL *ssl;
    struct jg_span input;
    struct jg_buffer sealed; /* to be written to the socket */
    bool established;
    bool ended; /* the peer has said that nothing follows */
    uint64_t control_since;
    unsigned control_messages; /* key updates and the like, in the second from control_since */
};

/* `host` is the name that the server must prove; NULL on a listener. NULL without memory. */
struct jg_cipher *jg_cipher_new(struct jg_tls *tls, const char *host);
void jg_cipher_free(struct jg_cipher *cipher);

/* Takes all of `input`, and moves the handshake on. *size bytes of plain text are valid even after a failure.
 * `plain` has room for input.size + JG_CIPHER_CARRY. */
JG_CHECKED bool jg_cipher_open(struct jg_cipher *cipher, struct jg_span input, uint64_t now, uint8_t *plain,
                               size_t *size, struct jg_cause *cause);
JG_CHECKED bool jg_cipher_seal(struct jg_cipher *cipher, struct jg_span plain);
void jg_cipher_say_goodbye(struct jg_cipher *cipher);
/* The subject of the peer's verified certificate, to be freed; NULL without one. */
char *jg_cipher_peer(const struct jg_cipher *cipher);

/* From tls.c. */
SSL *jg_tls_begin(struct jg_tls *tls);
/* The first error that OpenSSL has queued on this thread; it empties the queue. */
const char *jg_tls_error(void);
