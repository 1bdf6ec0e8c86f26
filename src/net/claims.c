/* The keys that at most one connection of the process may hold. Only under the lock can another worker's session be
 * reached, since a session gives its claim up under that lock before it is freed. */
#include "worker.h"

static void release(struct jg_server *server, struct jg_session *session) {
    jg_list_remove(&session->as_rival);
    if (!session->claiming) return;
    session->claiming = false;
    jg_table_remove(&server->claims, &session->claim);
    for (struct jg_session *rival; (rival = JG_POP(&session->rivals, struct jg_session, as_rival));)
        jg_worker_tell(rival, JG_NEWS_WAKE);
}

bool jg_claims_take(struct jg_connection *connection, const struct jg_key *key) {
    struct jg_session *session = JG_CONTAINER(connection, struct jg_session, connection);
    struct jg_server *server = session->post->worker->server;
    pthread_mutex_lock(&server->claim_lock);
    struct jg_session *holder = JG_FIND(&server->claims, JG_KEY(*key), struct jg_session, claim);
    if (holder && holder != session) {
        bool told = !jg_list_empty(&holder->rivals);
        release(server, session);
        jg_list_append(&holder->rivals, &session->as_rival);
        if (!told) jg_worker_tell(holder, JG_NEWS_EVICTED);
    } else if (!holder) {
        release(server, session);
        session->claim_key = *key;
        session->claiming = true;
        jg_table_add(&server->claims, &session->claim, JG_KEY(session->claim_key));
    }
    pthread_mutex_unlock(&server->claim_lock);
    return !holder || holder == session;
}

void jg_claims_give_up(struct jg_session *session) {
    struct jg_server *server = session->post->worker->server;
    pthread_mutex_lock(&server->claim_lock);
    release(server, session);
    pthread_mutex_unlock(&server->claim_lock);
}
