/* A worker thread: its turns, its mail and its periodic work. */
#include "worker.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    TICK_MS = 100,
    TICKS_PER_SWEEP = 5,
    MOST_ROUNDS = 4, /* of flushing and writing in one turn, before other sockets are read again */
};

void jg_worker_ring(struct jg_worker *worker) { eventfd_write(worker->doorbell, 1); }

void jg_worker_tell(struct jg_session *session, enum jg_news news) {
    struct jg_worker *worker = session->post->worker;
    pthread_mutex_lock(&worker->mail_lock);
    session->news |= news;
    jg_list_append(&worker->mail, &session->mail);
    pthread_mutex_unlock(&worker->mail_lock);
    jg_worker_ring(worker);
}

void jg_worker_await(struct jg_server *server) {
    while (sem_wait(&server->answered) != 0) continue; /* a signal came */
}

void jg_worker_visit(struct jg_worker *worker, void (*visit)(struct jg_worker *worker, void *context), void *context) {
    pthread_mutex_lock(&worker->mail_lock);
    worker->visit = visit;
    worker->visit_context = context;
    pthread_mutex_unlock(&worker->mail_lock);
    jg_worker_ring(worker);
    jg_worker_await(worker->server);
}

/* A visit comes after all the news that was sent before it. False once there is nothing more. */
static bool take_mail(struct jg_worker *worker) {
    pthread_mutex_lock(&worker->mail_lock);
    struct jg_session *session = JG_POP(&worker->mail, struct jg_session, mail);
    unsigned news = session ? session->news : 0;
    void (*visit)(struct jg_worker *, void *) = session ? NULL : worker->visit;
    if (session)
        session->news = 0;
    else
        worker->visit = NULL;
    pthread_mutex_unlock(&worker->mail_lock);

    if (news & JG_NEWS_ARRIVED) jg_session_arrive(session);
    if (news & JG_NEWS_EVICTED) jg_session_stop(session, JG_STOP_EVICT);
    if (news & JG_NEWS_WAKE) jg_session_touch(session);
    if (visit) {
        visit(worker, worker->visit_context);
        sem_post(&worker->server->answered);
    }
    return session != NULL;
}

static void on_doorbell(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct jg_worker *worker = context;
    eventfd_t rings = 0;
    eventfd_read(fd, &rings);
    while (take_mail(worker)) continue;
    for (size_t i = 0; i < worker->server->service_count; i++) {
        if (!atomic_exchange(&worker->posts[i].wake_watchers, false)) continue;
        JG_EACH (session, &worker->posts[i].watchers, struct jg_session, watching) jg_session_touch(session);
        /* One that began to watch in this turn is not on that list yet, and is flushed anyway. */
    }
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct jg_worker *worker = context;
    for (size_t i = 0; i < worker->server->service_count; i++)
        if (!jg_dedup_tick(worker->posts[i].station.dedup)) worker->posts[i].store_trouble = "it has stopped answering";
    if (++worker->ticks % TICKS_PER_SWEEP || jg_list_empty(&worker->active)) return;
    JG_EACH (session, &worker->active, struct jg_session, active) jg_session_sweep(session);
    if (jg_list_empty(&worker->active)) malloc_trim(0);
}

/* The window hears of every confirmation before any client does. */
static void flush_and_write(struct jg_worker *worker) {
    struct jg_list batch, flushed;
    jg_list_init(&batch);
    jg_list_init(&flushed);
    JG_EACH (session, &worker->touched, struct jg_session, touched) jg_list_append(&batch, &session->touched);
    for (struct jg_session *session; (session = JG_POP(&batch, struct jg_session, touched));) {
        jg_session_flush(session);
        jg_list_append(&flushed, &session->flushed);
    }
    worker->stores_touched = false;
    for (size_t i = 0; i < worker->server->service_count; i++) jg_store_link_flush(&worker->posts[i]);
    for (struct jg_session *session; (session = JG_POP(&flushed, struct jg_session, flushed));)
        jg_session_settle(session);
}

static bool has_work(const struct jg_worker *worker) {
    return !jg_list_empty(&worker->touched) || worker->stores_touched;
}

static void *run(void *context) {
    struct jg_worker *worker = context;
    for (size_t i = 0; i < worker->server->service_count; i++) jg_store_link_start(&worker->posts[i]);
    if (!worker->stores_untried) sem_post(&worker->server->answered);
    while (!worker->quitting) {
        jg_loop_turn(&worker->loop, !has_work(worker));
        int rounds = 0;
        do flush_and_write(worker);
        while (has_work(worker) && ++rounds < MOST_ROUNDS);
    }
    for (size_t i = 0; i < worker->server->service_count; i++) jg_store_link_flush(&worker->posts[i]);
    JG_EACH (session, &worker->sessions, struct jg_session, all) {
        jg_cause_set(&session->connection.reason, JG_FAULT_UNAVAILABLE, "cut off, because the gateway is stopping");
        jg_session_free(session);
    }
    for (size_t i = 0; i < worker->server->service_count; i++) jg_store_link_stop(&worker->posts[i]);
    jg_stream_cut_off_closing(&worker->loop);
    return NULL;
}

static bool make_posts(struct jg_worker *worker) {
    const struct jg_server *server = worker->server;
    worker->posts = calloc(server->service_count, sizeof *worker->posts);
    for (size_t i = 0; worker->posts && i < server->service_count; i++) {
        struct jg_post *post = &worker->posts[i];
        post->worker = worker;
        post->service = &server->services[i];
        post->index = i;
        jg_list_init(&post->watchers);
        post->station.route = &post->service->route;
        post->station.metrics = &post->metrics;
        post->station.rules = jg_rules_ref(post->service->rules);
        post->station.dedup = jg_dedup_new(post->service->store);
        if (!post->station.dedup) return false;
    }
    return worker->posts != NULL;
}

struct jg_worker *jg_worker_start(struct jg_server *server) {
    /* Where another allocator has replaced glibc's, the first call sets that up, and two workers must not race to it.
     */
    malloc_trim(0);
    struct jg_worker *worker = aligned_alloc(_Alignof(struct jg_worker), sizeof *worker);
    if (!worker) return NULL;
    *worker = (struct jg_worker){
        .server = server, .mail_lock = PTHREAD_MUTEX_INITIALIZER, .doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    struct jg_list *lists[] = {&worker->sessions, &worker->touched, &worker->active, &worker->mail};
    for (size_t i = 0; i < JG_COUNT(lists); i++) jg_list_init(lists[i]);
    if (worker->doorbell >= 0 && jg_loop_init(&worker->loop) && make_posts(worker)) {
        struct event_base *base = worker->loop.base;
        event_assign(&worker->doorbell_event, base, worker->doorbell, EV_READ | EV_PERSIST, on_doorbell, worker);
        event_add(&worker->doorbell_event, NULL);
        event_assign(&worker->tick, base, -1, EV_PERSIST, on_tick, worker);
        jg_timer_start(&worker->tick, TICK_MS);
        worker->started = pthread_create(&worker->thread, NULL, run, worker) == 0;
    }
    if (worker->started) {
        pthread_setname_np(worker->thread, "jmsgate-worker");
        return worker;
    }
    jg_worker_free(worker);
    return NULL;
}

void jg_worker_free(struct jg_worker *worker) {
    for (size_t i = 0; worker->posts && i < worker->server->service_count; i++) {
        struct jg_station *station = &worker->posts[i].station;
        jg_message_deinit(&station->message);
        jg_buffer_deinit(&station->encoded);
        if (station->dedup) jg_dedup_free(station->dedup);
        if (station->rules) jg_rules_unref(station->rules);
    }
    jg_loop_deinit(&worker->loop);
    if (worker->doorbell >= 0) close(worker->doorbell);
    free(worker->posts);
    free(worker);
}
