/* /readyz. Clients' own traffic shows that a broker is there; only without any is it greeted, one check at a time,
 * and requests that come together share the answer. */
#include <stdlib.h>

#include "internal.h"
#include "jmsgate/log.h"

enum { FRESH_MS = 1000, LONGEST_WAIT_SECONDS = 2 };

struct waiter {
    struct jg_list node;
    struct jg_admin *admin;
    struct evhttp_request *request;
    size_t first, end; /* the services asked about */
    struct event timer;
};

static uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

static size_t index_of(const struct jg_watch *watch) { return (size_t)(watch - watch->admin->watches); }

enum jg_broker_state jg_broker_state(const struct jg_watch *watch, const struct jg_service_sample *sample) {
    uint64_t good = later(watch->answered_at, sample->broker_heard),
             bad = later(watch->failed_at, sample->broker_failed);
    return good > bad ? JG_BROKER_UP : bad ? JG_BROKER_DOWN : JG_BROKER_UNKNOWN;
}

bool jg_broker_check(struct jg_watch *watch, uint64_t fresh_ms) {
    struct jg_admin *admin = watch->admin;
    if (watch->checking || admin->draining) return watch->checking;
    struct jg_service_sample sample;
    jg_server_sample(admin->server, index_of(watch), &sample);
    /* A broker that has dropped a client since may be gone, and one that failed a client may be back. */
    uint64_t good = later(watch->answered_at, sample.broker_heard);
    uint64_t known = jg_broker_state(watch, &sample) == JG_BROKER_DOWN ? watch->failed_at
                     : good > sample.broker_lost                       ? good
                                                                       : 0;
    if (known && jg_monotonic_ms() - known < fresh_ms) return false;
    bool amqp = admin->services[index_of(watch)].broker.urls[0].protocol == JG_PROTOCOL_AMQP;
    watch->errand = (struct jg_errand){.front = amqp ? &jg_amqp_ping : &jg_openwire_ping, .done = &watch->done};
    watch->checking = jg_server_run_errand(admin->server, index_of(watch), &watch->errand);
    return watch->checking;
}

/* NULL if it is ready. */
static const char *obstacle(const struct jg_watch *watch) {
    const struct jg_admin *admin = watch->admin;
    if (admin->draining) return "the gateway is stopping";
    if (watch->checking) return "the broker has not answered yet";
    struct jg_service_sample sample;
    jg_server_sample(admin->server, index_of(watch), &sample);
    if (jg_broker_state(watch, &sample) != JG_BROKER_UP)
        return watch->failure.fault ? watch->failure.text : "the broker cannot be reached";
    if (!sample.store_connected && admin->services[index_of(watch)].route.refuse_unchecked)
        return "the window's store is away, and sends are refused meanwhile";
    return NULL;
}

static void answer(struct waiter *waiter) {
    struct jg_buffer body = {0};
    int status = HTTP_OK;
    for (size_t i = waiter->first; i < waiter->end; i++) {
        const char *problem = obstacle(&waiter->admin->watches[i]);
        if (problem) status = HTTP_SERVUNAVAIL;
        jg_buffer_printf(&body, "%s: %s\n", waiter->admin->services[i].route.name, problem ? problem : "ready");
    }
    jg_admin_reply(waiter->request, status, JG_PLAIN_TEXT, &body);
    jg_list_remove(&waiter->node);
    event_del(&waiter->timer);
    free(waiter);
}

static void answer_if_known(struct waiter *waiter) {
    for (size_t i = waiter->first; i < waiter->end; i++)
        if (waiter->admin->watches[i].checking) return;
    answer(waiter);
}

static void on_waited_enough(evutil_socket_t fd, short what, void *waiter) {
    (void)fd, (void)what;
    answer(waiter);
}

static void on_checked(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct jg_watch *watch = context;
    const struct jg_cause *reason = &watch->errand.reason;
    const char *name = watch->admin->services[index_of(watch)].route.name;
    watch->checking = false;
    jg_buffer_deinit(&watch->errand.output);
    if (reason->fault && !watch->failure.fault) jg_log(JG_WARNING, name, "not ready: %s", reason->text);
    if (!reason->fault && watch->failure.fault && !watch->admin->draining)
        jg_log(JG_INFO, name, "ready again: the broker answers");
    *(reason->fault ? &watch->failed_at : &watch->answered_at) = jg_monotonic_ms();
    watch->failure = *reason;
    JG_EACH (waiter, &watch->admin->waiting, struct waiter, node) answer_if_known(waiter);
}

/* Narrows the waiter to the route of ?route=NAME. False if there is no such route. */
static bool choose_routes(struct waiter *waiter) {
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(waiter->request));
    struct jg_span rest = jg_span_text(query), name;
    while (jg_span_split(&rest, '&', &name)) {
        if (!jg_span_skip(&name, JG_LITERAL("route="))) continue;
        while (waiter->first < waiter->end && !jg_span_is(name, waiter->admin->services[waiter->first].route.name))
            waiter->first++;
        if (waiter->first == waiter->end) return false;
        waiter->end = waiter->first + 1;
    }
    return true;
}

void jg_serve_readiness(struct evhttp_request *request, struct jg_admin *admin) {
    struct waiter asked = {.admin = admin, .request = request, .end = admin->service_count};
    bool known = choose_routes(&asked);
    struct waiter *waiter = known ? malloc(sizeof *waiter) : NULL;
    if (!waiter) {
        evhttp_send_error(request, known ? HTTP_INTERNAL : HTTP_NOTFOUND, known ? NULL : "No such route");
        return;
    }
    *waiter = asked;
    jg_list_append(&admin->waiting, &waiter->node);
    evtimer_assign(&waiter->timer, admin->base, on_waited_enough, waiter);
    evtimer_add(&waiter->timer, (&(struct timeval){.tv_sec = LONGEST_WAIT_SECONDS}));
    for (size_t i = waiter->first; i < waiter->end; i++) jg_broker_check(&admin->watches[i], FRESH_MS);
    answer_if_known(waiter);
}

void jg_readiness_init(struct jg_admin *admin) {
    jg_list_init(&admin->waiting);
    for (size_t i = 0; i < admin->service_count; i++) {
        admin->watches[i].admin = admin;
        event_assign(&admin->watches[i].done, admin->base, -1, 0, on_checked, &admin->watches[i]);
    }
}

void jg_readiness_deinit(struct jg_admin *admin) {
    admin->draining = true;
    JG_EACH (waiter, &admin->waiting, struct waiter, node) answer(waiter);
    for (size_t i = 0; i < admin->service_count; i++) {
        event_del(&admin->watches[i].done);
        jg_buffer_deinit(&admin->watches[i].errand.output);
    }
}
