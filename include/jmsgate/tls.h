/* TLS settings for one listener or one kind of peer: version 1.2 or newer, and peers always verified. */
#pragma once

#include "jmsgate/cause.h"

/* PEM files; the names must outlive the jg_tls. */
struct jg_tls_files {
    const char *certificate; /* our chain; NULL for a client without one */
    const char *key;         /* NULL if it is in the certificate's file */
    /* Who vouches for the peer. If NULL, a listener asks for no certificate and a client trusts the system's roots. */
    const char *authorities;
};

enum jg_tls_role { JG_TLS_SERVER, JG_TLS_CLIENT };

struct jg_tls;
struct jg_tls *jg_tls_new(enum jg_tls_role role, const struct jg_tls_files *files, struct jg_cause *cause);
/* Reads the files again, for connections made from now on, on any thread. A failure changes nothing. */
JG_CHECKED bool jg_tls_reload(struct jg_tls *tls, struct jg_cause *cause);
void jg_tls_free(struct jg_tls *tls);
