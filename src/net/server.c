/* The main thread's hold on the workers. */
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "jmsgate/log.h"
#include "worker.h"

/* Descriptors that clients cannot use up, so that journals, reloads and the admin port go on working. */
enum { RESERVED_FDS = 16, FDS_PER_WORKER = 4, FDS_PER_SERVICE = 8 };

static void visit_all(struct jg_server *server, void (*visit)(struct jg_worker *worker, void *context), void *context) {
    for (size_t i = 0; i < server->worker_count; i++) jg_worker_visit(server->workers[i], visit, context);
}

static size_t raise_descriptor_limit(size_t workers, size_t services) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    size_t reserved = RESERVED_FDS + workers * (FDS_PER_WORKER + services) + services * FDS_PER_SERVICE;
    return limit.rlim_cur > reserved + 2 ? (limit.rlim_cur - reserved) / 2 : 1;
}

static bool start(struct jg_server *server, size_t worker_count) {
    server->doors = calloc(server->service_count, sizeof *server->doors);
    server->workers = calloc(worker_count, sizeof(struct jg_worker *));
    if (!server->doors || !server->workers) return false;
    for (size_t i = 0; i < server->service_count; i++) {
        struct jg_service *service = &server->services[i];
        server->doors[i] = (struct jg_door){.server = server, .service = service};
        if (service->front->share && !(service->route.shared = service->front->share(&service->route))) return false;
    }
    while (server->worker_count < worker_count && (server->workers[server->worker_count] = jg_worker_start(server)))
        server->worker_count++;
    int error = errno;
    for (size_t i = 0; i < server->worker_count; i++) jg_worker_await(server);
    errno = error;
    return server->worker_count == worker_count;
}

struct jg_server *jg_server_new(struct event_base *base, struct jg_service *services, size_t service_count,
                                size_t worker_count, struct jg_cause *cause) {
    struct jg_server *server = malloc(sizeof *server);
    if (!server) return (void)jg_no_memory(cause), NULL;
    *server = (struct jg_server){
        .base = base,
        .services = services,
        .service_count = service_count,
        .most_sessions = raise_descriptor_limit(worker_count, service_count),
        .spare_fd = -1,
        .claim_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    sem_init(&server->answered, 0, 0);
    if (!start(server, worker_count)) {
        jg_cause_set(cause, JG_FAULT_LIMIT, "cannot start %zu workers: %s", worker_count, strerror(errno));
        jg_server_free(server);
        return NULL;
    }
    for (size_t i = 0; i < service_count; i++) jg_door_open(&server->doors[i]);
    return server;
}

static void quit(struct jg_worker *worker, void *context) {
    (void)context;
    worker->quitting = true;
}

void jg_server_free(struct jg_server *server) {
    if (!server) return;
    for (size_t i = 0; server->doors && i < server->service_count; i++) jg_door_close(&server->doors[i]);
    visit_all(server, quit, NULL);
    for (size_t i = 0; i < server->worker_count; i++) pthread_join(server->workers[i]->thread, NULL);
    for (size_t i = 0; i < server->worker_count; i++) jg_worker_free(server->workers[i]);
    for (size_t i = 0; i < server->service_count; i++) {
        struct jg_service *service = &server->services[i];
        if (service->route.shared && service->front->unshare) service->front->unshare(service->route.shared);
        service->route.shared = NULL;
    }
    if (server->spare_fd >= 0) close(server->spare_fd);
    sem_destroy(&server->answered);
    jg_table_deinit(&server->claims);
    free(server->workers);
    free(server->doors);
    free(server);
}

static void adopt_rules(struct jg_worker *worker, void *context) {
    (void)context;
    for (size_t i = 0; i < worker->server->service_count; i++) {
        struct jg_post *post = &worker->posts[i];
        struct jg_rules *old = post->station.rules;
        post->station.rules = jg_rules_ref(post->service->rules);
        jg_rules_unref(old);
    }
}

void jg_server_adopt_rules(struct jg_server *server) { visit_all(server, adopt_rules, NULL); }

static void drain(struct jg_worker *worker, void *context) {
    (void)context;
    JG_EACH (session, &worker->sessions, struct jg_session, all) jg_session_stop(session, JG_STOP_DRAIN);
}

void jg_server_drain(struct jg_server *server) {
    for (size_t i = 0; i < server->service_count; i++) jg_door_close(&server->doors[i]);
    visit_all(server, drain, NULL);
}

bool jg_server_idle(const struct jg_server *server) {
    for (size_t i = 0; i < server->worker_count; i++)
        if (server->workers[i]->load || server->workers[i]->loop.closing_count) return false;
    return true;
}

static uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

void jg_server_sample(const struct jg_server *server, size_t service, struct jg_service_sample *sample) {
    const struct jg_door *door = &server->doors[service];
    *sample = (struct jg_service_sample){
        .connections = door->connections, .accepted = door->accepted, .store_connected = true};
    jg_count(&sample->metrics.refusals[JG_FAULT_LIMIT], door->refused);
    for (size_t i = 0; i < server->worker_count; i++) {
        const struct jg_post *post = &server->workers[i]->posts[service];
        jg_metrics_add(&sample->metrics, &post->metrics);
        sample->dial_failures += post->dial_failures;
        sample->broker_heard = later(sample->broker_heard, post->broker_heard);
        sample->broker_failed = later(sample->broker_failed, post->broker_failed);
        sample->broker_lost = later(sample->broker_lost, post->broker_lost);
        sample->store_connected &= post->store_connected;
    }
}

struct listing {
    json_t *array;
    size_t most;
};

static void describe(struct jg_worker *worker, void *context) {
    const struct listing *listing = context;
    uint64_t now = jg_loop_now(&worker->loop);
    JG_EACH (session, &worker->sessions, struct jg_session, all) {
        if (json_array_size(listing->array) >= listing->most) return;
        if (session->errand) continue;
        const struct jg_connection *connection = &session->connection;
        const struct jg_stream *broker = session->streams[JG_BROKER];
        json_t *object = json_pack(
            "{sI ss ss ss? ss? sb sI sI sI sI}", "id", (json_int_t)session->serial, "route",
            session->post->service->route.name, "address", connection->address, "certificate", connection->certified,
            "broker", broker && broker->ready ? broker->url->shown : NULL, "logged_in", connection->logged_in,
            "age_seconds", (json_int_t)((now - session->since) / 1000), "held_bytes",
            (json_int_t)connection->quota.used, "unsent_to_client", (json_int_t)connection->pipes[JG_CLIENT].out.size,
            "unsent_to_broker", (json_int_t)connection->pipes[JG_BROKER].out.size);
        if (object && session->front) session->ops->describe(session->front, object);
        json_array_append_new(listing->array, object);
    }
}

void jg_server_describe(struct jg_server *server, json_t *array, size_t most) {
    visit_all(server, describe, &(struct listing){array, most});
}

bool jg_server_run_errand(struct jg_server *server, size_t service, struct jg_errand *errand) {
    return jg_session_dispatch(server, service, -1, NULL, errand);
}
