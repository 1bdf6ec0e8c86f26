#include "jmsgate/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>

#include "cipher.h"

struct jg_tls {
    enum jg_tls_role role;
    struct jg_tls_files files;
    pthread_mutex_t lock; /* over `context`, which a reload replaces */
    SSL_CTX *context;
};

const char *jg_tls_error(void) {
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    const char *reason = ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return reason ? reason : "failed";
}

static bool bad_file(struct jg_cause *cause, const char *path, const char *wanted) {
    return jg_fail(cause, JG_FAULT_FORMAT, "%s: cannot be used as %s: %s", path, wanted, jg_tls_error());
}

/* Without this, OpenSSL asks at the terminal, even during a reload. */
static int no_passphrase(char *to, int room, int writing, void *context) { // NOLINT(readability-non-const-parameter)
    (void)to, (void)room, (void)writing, (void)context;
    return -1;
}

static bool load_identity(SSL_CTX *context, const struct jg_tls_files *files, struct jg_cause *cause) {
    if (!files->certificate) return true;
    const char *key = files->key ? files->key : files->certificate;
    SSL_CTX_set_default_passwd_cb(context, no_passphrase);
    if (!SSL_CTX_use_certificate_chain_file(context, files->certificate))
        return bad_file(cause, files->certificate, "a certificate chain in PEM form");
    if (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) || !SSL_CTX_check_private_key(context))
        return bad_file(cause, key, "the certificate's private key, in PEM form and without a passphrase");
    return true;
}

static bool load_trust(SSL_CTX *context, const struct jg_tls *tls, struct jg_cause *cause) {
    const char *path = tls->files.authorities;
    if (!path && tls->role == JG_TLS_SERVER) return true;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (!path) return SSL_CTX_set_default_verify_paths(context) || bad_file(cause, "the system's roots", "authorities");
    if (!SSL_CTX_load_verify_file(context, path)) return bad_file(cause, path, "certificate authorities in PEM form");
    /* As in a Java trust store, whatever the file lists is trusted, root or not. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    /* Java picks its certificate by these names. */
    if (tls->role == JG_TLS_SERVER) SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(path));
    return true;
}

bool jg_tls_reload(struct jg_tls *tls, struct jg_cause *cause) {
    SSL_CTX *context = SSL_CTX_new(tls->role == JG_TLS_SERVER ? TLS_server_method() : TLS_client_method());
    if (!context) return jg_no_memory(cause);
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Connections last long, so resumption would save little, and it would let a client outlive its certificate. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    bool loaded = load_identity(context, &tls->files, cause) && load_trust(context, tls, cause);
    ERR_clear_error();
    if (loaded) {
        pthread_mutex_lock(&tls->lock);
        SSL_CTX *old = tls->context;
        tls->context = context;
        context = old;
        pthread_mutex_unlock(&tls->lock);
    }
    SSL_CTX_free(context);
    return loaded;
}

struct jg_tls *jg_tls_new(enum jg_tls_role role, const struct jg_tls_files *files, struct jg_cause *cause) {
    struct jg_tls *tls = malloc(sizeof *tls);
    if (!tls) return (void)jg_no_memory(cause), NULL;
    *tls = (struct jg_tls){.role = role, .files = *files, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (jg_tls_reload(tls, cause)) return tls;
    free(tls);
    return NULL;
}

void jg_tls_free(struct jg_tls *tls) {
    if (!tls) return;
    SSL_CTX_free(tls->context);
    free(tls);
}

SSL *jg_tls_begin(struct jg_tls *tls) {
    pthread_mutex_lock(&tls->lock);
    SSL *ssl = SSL_new(tls->context);
    pthread_mutex_unlock(&tls->lock);
    return ssl;
}
