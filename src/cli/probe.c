/* jmsgate probe: one connection to the broker, and what it found. */
#include <stdio.h>

#include "jmsgate/admin.h"
#include "jmsgate/broker.h"
#include "jmsgate/text.h"
#include "options.h"
#include "plan.h"

/* A probe is its own client, so it alone may have credentials in its URL. They become the route's fixed ones. */
static bool adapt_route(struct jg_config *config, struct jg_route_config *route, struct jg_cause *cause) {
    struct jg_url urls[JG_MAX_UPSTREAMS];
    size_t count = 0;
    if (route->upstream && !jg_read_upstream_urls(route->upstream, urls, &count, cause)) return false;
    route->listen = count && urls[0].protocol == JG_PROTOCOL_AMQP ? "tcp://127.0.0.1:0" : "amqp://127.0.0.1:0";
    route->tls_cert = route->tls_key = route->tls_client_ca = route->users = NULL;
    route->dedup_store = route->dedup_password = route->dedup_ca = route->dedup_cert = route->dedup_key = NULL;
    route->proxy_protocol = false;
    if (!count || !*urls[0].user) return true;

    struct jg_buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        jg_buffer_printf(&text, "%s%s/", i ? "," : "", urls[i].shown);
        jg_percent_encode(&text, jg_span_text(urls[i].path), "");
    }
    route->upstream = jg_config_keep(config, &text);
    jg_buffer_printf(&text, "%s", urls[0].user);
    route->broker_user = jg_config_keep(config, &text);
    jg_buffer_printf(&text, "%s",
                     *urls[0].password || !route->broker_password ? urls[0].password : route->broker_password);
    route->broker_password = jg_config_keep(config, &text);
    return (route->upstream && route->broker_user && route->broker_password) || jg_no_memory(cause);
}

static void on_done(evutil_socket_t fd, short what, void *base) {
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

static bool probe(struct event_base *base, struct jg_service *service, struct jg_cause *cause) {
    service->store = jg_store_open(&(struct jg_store_options){.memory_limit = JG_HIGH_WATER}, "probe", cause);
    struct jg_server *server = service->store ? jg_server_new(base, service, 1, 1, cause) : NULL;
    if (!server) return false;
    struct jg_errand errand = {
        .front = service->broker.urls[0].protocol == JG_PROTOCOL_AMQP ? &jg_probe_front : &jg_openwire_ping,
        .done = event_new(base, -1, 0, on_done, base),
    };
    if (errand.done && jg_server_run_errand(server, 0, &errand))
        event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY);
    else
        (void)jg_no_memory(&errand.reason);
    jg_server_free(server);
    if (errand.done) event_free(errand.done);
    (void)fputs(jg_buffer_text(&errand.output), stdout);
    jg_buffer_deinit(&errand.output);
    *cause = errand.reason;
    return !cause->fault;
}

int jg_probe_main(int argc, char **argv) {
    struct jg_deployment deployment = {0};
    struct jg_config *config = &deployment.config;
    struct jg_cause cause;
    bool planned = jg_config_load(config, argc, argv, &cause);
    for (size_t i = 0; planned && i < config->route_count; i++)
        planned = adapt_route(config, &config->routes[i], &cause);
    planned = planned && jg_deployment_plan(&deployment, &cause);
    struct event_base *base = planned ? jg_process_start(config) : NULL;
    int status = !planned ? jg_complain(JG_EXIT_BAD_INPUT, &cause) : base ? JG_EXIT_OK : JG_EXIT_FAILED;
    for (size_t i = 0; base && i < deployment.count; i++) {
        if (deployment.count > 1) printf("%sRoute %s\n", i ? "\n" : "", deployment.services[i].route.name);
        if (!probe(base, &deployment.services[i], &cause)) status = jg_complain(JG_EXIT_FAILED, &cause);
    }
    jg_deployment_deinit(&deployment);
    jg_process_finish(base);
    return status;
}
