#include "cipher.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdlib.h>

#include "jmsgate/limits.h"

/* Each key update costs a key derivation, and honest peers send one in hours. A handshake has under ten messages. */
enum { CONTROL_MESSAGES_PER_SECOND = 32 };

static int read_input(BIO *bio, char *to, size_t room, size_t *size) {
    struct jg_cipher *cipher = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *size = cipher->input.size < room ? cipher->input.size : room;
    if (!*size) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(to, cipher->input.at, *size);
    cipher->input = jg_span_after(cipher->input, *size);
    return 1;
}

static int write_sealed(BIO *bio, const char *from, size_t size, size_t *written) {
    struct jg_cipher *cipher = BIO_get_data(bio);
    jg_write(&cipher->sealed, from, size);
    *written = size;
    /* Only alerts for a peer that never reads can come to this much: data is sealed a slice at a time. */
    return !cipher->sealed.failed && cipher->sealed.size < JG_HIGH_WATER;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *method;

static void make_method(void) {
    method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "jmsgate");
    if (!method) return;
    BIO_meth_set_read_ex(method, read_input);
    BIO_meth_set_write_ex(method, write_sealed);
    BIO_meth_set_ctrl(method, control);
}

static void count_control(int sending, int version, int type, const void *bytes, size_t size, SSL *ssl, void *owner) {
    (void)version, (void)bytes, (void)size, (void)ssl;
    struct jg_cipher *cipher = owner;
    if (sending || (type != SSL3_RT_HANDSHAKE && type != SSL3_RT_ALERT)) return;
    if (++cipher->control_messages > CONTROL_MESSAGES_PER_SECOND) cipher->input = JG_ABSENT;
}

static bool expect_host(SSL *ssl, const char *host) {
    /* An address is matched against the certificate's addresses, and is not a name for SNI (RFC 6066, section 3). */
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host)) return true;
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host);
}

struct jg_cipher *jg_cipher_new(struct jg_tls *tls, const char *host) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_method);
    struct jg_cipher *cipher = calloc(1, sizeof *cipher);
    if (!cipher) return NULL;
    cipher->ssl = jg_tls_begin(tls);
    BIO *bio = cipher->ssl && method && (!host || expect_host(cipher->ssl, host)) ? BIO_new(method) : NULL;
    ERR_clear_error();
    if (!bio) {
        jg_cipher_free(cipher);
        return NULL;
    }
    BIO_set_data(bio, cipher);
    SSL_set_bio(cipher->ssl, bio, bio);
    SSL_set_msg_callback(cipher->ssl, count_control);
    SSL_set_msg_callback_arg(cipher->ssl, cipher);
    (host ? SSL_set_connect_state : SSL_set_accept_state)(cipher->ssl);
    return cipher;
}

void jg_cipher_free(struct jg_cipher *cipher) {
    if (!cipher) return;
    SSL_free(cipher->ssl);
    jg_buffer_deinit(&cipher->sealed);
    free(cipher);
}

bool jg_cipher_open(struct jg_cipher *cipher, struct jg_span input, uint64_t now, uint8_t *plain, size_t *size,
                    struct jg_cause *cause) {
    if (now - cipher->control_since >= 1000) {
        cipher->control_since = now;
        cipher->control_messages = 0;
    }
    cipher->input = input;
    *size = 0;
    size_t room = input.size + JG_CIPHER_CARRY, got = 0;
    int result = 0;
    do {
        result = SSL_read_ex(cipher->ssl, plain + *size, room - *size, &got);
        if (result) *size += got;
    } while (result && (cipher->input.size || SSL_has_pending(cipher->ssl)));
    cipher->established |= *size || SSL_is_init_finished(cipher->ssl);

    if (cipher->control_messages > CONTROL_MESSAGES_PER_SECOND)
        return jg_fail(cause, JG_FAULT_LIMIT, "TLS: more than %d key updates in a second", CONTROL_MESSAGES_PER_SECOND);
    int error = SSL_get_error(cipher->ssl, result);
    cipher->ended = error == SSL_ERROR_ZERO_RETURN;
    if (error == SSL_ERROR_NONE || error == SSL_ERROR_WANT_READ || cipher->ended) return true;
    long verdict = SSL_get_verify_result(cipher->ssl);
    const char *reason = jg_tls_error();
    if (verdict != X509_V_OK)
        return jg_fail(cause, JG_FAULT_DENIED, "TLS: its certificate was refused: %s",
                       X509_verify_cert_error_string(verdict));
    return jg_fail(cause, JG_FAULT_PROTOCOL, "TLS: %s", reason);
}

bool jg_cipher_seal(struct jg_cipher *cipher, struct jg_span plain) {
    size_t written = 0;
    if (SSL_write_ex(cipher->ssl, plain.at, plain.size, &written)) return true;
    ERR_clear_error();
    return false;
}

void jg_cipher_say_goodbye(struct jg_cipher *cipher) {
    if (cipher->established && SSL_shutdown(cipher->ssl) < 0) ERR_clear_error();
}

char *jg_cipher_peer(const struct jg_cipher *cipher) {
    const X509 *certificate = SSL_get0_peer_certificate(cipher->ssl);
    BIO *text = certificate ? BIO_new(BIO_s_mem()) : NULL;
    char *at = NULL, *subject = NULL;
    if (text && X509_NAME_print_ex(text, X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253) >= 0) {
        long size = BIO_get_mem_data(text, &at);
        subject = strndup(size ? at : "", (size_t)size);
    }
    BIO_free(text);
    return subject;
}
