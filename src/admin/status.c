/* /connections, and the status page with its data. */
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <time.h>

#include "admin/status_page.h"
#include "internal.h"
#include "jmsgate/recent.h"

/* An open page asks every second, and must cost neither the workers nor the broker much. */
enum { CLIENTS_ON_PAGE = 200, BROKER_FRESH_MS = 15000 };

static int append_json(const char *bytes, size_t size, void *out) {
    jg_write(out, bytes, size);
    return 0;
}

static void reply_with_json(struct evhttp_request *request, json_t *value) {
    struct jg_buffer body = {0};
    if (json_dump_callback(value, append_json, &body, JSON_COMPACT | JSON_ENSURE_ASCII) != 0) body.failed = true;
    jg_write_u8(&body, '\n');
    json_decref(value);
    jg_admin_reply(request, HTTP_OK, "application/json", &body);
}

static json_t *list_clients(struct jg_admin *admin, size_t most) {
    json_t *clients = json_array();
    if (clients) jg_server_describe(admin->server, clients, most);
    return clients;
}

void jg_serve_connections(struct evhttp_request *request, struct jg_admin *admin) {
    reply_with_json(request, list_clients(admin, SIZE_MAX));
}

static json_t *list_recent(struct jg_recent *recent) {
    struct jg_event events[JG_RECENT_KEPT];
    json_t *list = json_array();
    for (size_t i = 0, count = jg_recent_read(recent, events); i < count; i++)
        json_array_append_new(list, json_pack("{sI ss ss ss}", "time", (json_int_t)events[i].time, "kind",
                                              events[i].kind, "who", events[i].who, "text", events[i].text));
    return list;
}

static json_int_t sum(const jg_counter *counters, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) total += counters[i];
    return (json_int_t)total;
}

static json_t *describe_route(struct jg_admin *admin, size_t index) {
    static const char *const states[] = {
        [JG_BROKER_UNKNOWN] = "unknown", [JG_BROKER_UP] = "up", [JG_BROKER_DOWN] = "down"};
    const struct jg_service *service = &admin->services[index];
    struct jg_service_sample sample;
    jg_server_sample(admin->server, index, &sample);
    jg_broker_check(&admin->watches[index], BROKER_FRESH_MS);
    const struct jg_metrics *metrics = &sample.metrics;
    const struct {
        const char *key;
        json_int_t value;
    } figures[] = {
        {"connections", (json_int_t)sample.connections},
        {"to_amqp", sum(&metrics->messages[JG_TO_AMQP], 1)},
        {"to_jms", sum(&metrics->messages[JG_TO_JMS], 1)},
        {"bytes_to_amqp", sum(&metrics->bytes[JG_TO_AMQP], 1)},
        {"bytes_to_jms", sum(&metrics->bytes[JG_TO_JMS], 1)},
        {"duplicates", sum(metrics->duplicates, JG_DUPLICATE_KINDS)},
        {"refusals", sum(metrics->refusals, JG_FAULT_KINDS)},
        {"confirms", sum(metrics->confirm_latency, JG_LATENCY_BUCKETS)},
        {"confirm_ms", sum(&metrics->confirm_latency_ms, 1)},
        {"window_ids", (json_int_t)jg_store_usage(service->store).ids},
    };
    json_t *route =
        json_pack("{ss ss ss ss ss? sb}", "name", service->route.name, "listen", service->url.shown, "upstream",
                  service->broker.urls[service->broker.preferred].shown, "broker",
                  states[jg_broker_state(&admin->watches[index], &sample)], "store",
                  service->valkey.count ? service->valkey.urls[0].shown : NULL, "store_up", sample.store_connected);
    for (size_t i = 0; i < JG_COUNT(figures); i++)
        json_object_set_new(route, figures[i].key, json_integer(figures[i].value));
    return route;
}

void jg_serve_status(struct evhttp_request *request, struct jg_admin *admin) {
    json_t *routes = json_array();
    for (size_t i = 0; i < admin->service_count; i++) json_array_append_new(routes, describe_route(admin, i));
    reply_with_json(request,
                    json_pack("{ss sI sI sb so so so so}", "version", JMSGATE_VERSION, "uptime_seconds",
                              (json_int_t)(time(NULL) - admin->started), "clock_ms", (json_int_t)jg_monotonic_ms(),
                              "draining", admin->draining, "routes", routes, "clients",
                              list_clients(admin, CLIENTS_ON_PAGE), "duplicates", list_recent(&jg_recent_duplicates),
                              "warnings", list_recent(&jg_recent_warnings)));
}

/* The policy lets the page's own script run and no other, should a client's text ever become markup. */
void jg_serve_page(struct evhttp_request *request, struct jg_admin *admin) {
    (void)admin;
    unsigned char digest[SHA256_DIGEST_LENGTH], encoded[2 * SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)STATUS_SCRIPT, strlen(STATUS_SCRIPT), digest);
    EVP_EncodeBlock(encoded, digest, sizeof digest);
    char policy[256];
    (void)snprintf(policy, sizeof policy,
                   "default-src 'none'; script-src 'sha256-%s'; style-src 'unsafe-inline'; connect-src 'self'; "
                   "img-src data:; base-uri 'none'",
                   (const char *)encoded);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Security-Policy", policy);
    struct jg_buffer body = {0};
    jg_buffer_printf(&body, "%s<script>%s</script>\n", STATUS_HTML, STATUS_SCRIPT);
    jg_admin_reply(request, HTTP_OK, "text/html; charset=utf-8", &body);
}
