/* The HTTP server. */
#include <event2/buffer.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <time.h>

#include "internal.h"

enum { MAX_HEADERS = 16 * 1024, TIMEOUT_SECONDS = 10, REST_MS = 100 };

void jg_admin_reply(struct evhttp_request *request, int status, const char *type, struct jg_buffer *body) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    bool wanted = body->size && evhttp_request_get_command(request) != EVHTTP_REQ_HEAD;
    if (body->failed || (wanted && evbuffer_add(evhttp_request_get_output_buffer(request), body->at, body->size) != 0))
        status = HTTP_INTERNAL;
    evhttp_send_reply(request, status, NULL, NULL);
    jg_buffer_deinit(body);
}

static void reply_with_text(struct evhttp_request *request, int status, const char *text) {
    struct jg_buffer body = {0};
    jg_buffer_printf(&body, "%s\n", text);
    jg_admin_reply(request, status, JG_PLAIN_TEXT, &body);
}

static void serve_health(struct evhttp_request *request, struct jg_admin *admin) {
    (void)admin;
    reply_with_text(request, HTTP_OK, "ok");
}

static void dispatch(struct evhttp_request *request, void *admin) {
    static const struct {
        const char *path;
        void (*serve)(struct evhttp_request *request, struct jg_admin *admin);
    } endpoints[] = {
        {"/", jg_serve_page},         {"/metrics", jg_serve_metrics},         {"/healthz", serve_health},
        {"/status", jg_serve_status}, {"/connections", jg_serve_connections}, {"/readyz", jg_serve_readiness},
    };
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        reply_with_text(request, HTTP_BADMETHOD, "everything here is read-only");
        return;
    }
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    for (size_t i = 0; path && i < JG_COUNT(endpoints); i++) {
        if (strcmp(path, endpoints[i].path) != 0) continue;
        endpoints[i].serve(request, admin);
        return;
    }
    reply_with_text(request, HTTP_NOTFOUND, "there are /, /metrics, /healthz, /readyz, /connections and /status");
}

static void resume(evutil_socket_t fd, short what, void *listener) {
    (void)fd, (void)what;
    evconnlistener_enable(listener);
}

/* Out of descriptors, the listener stays readable and would spin. */
static void rest(struct evconnlistener *listener, void *context) {
    (void)context;
    struct timeval delay = {.tv_usec = REST_MS * 1000L};
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener, &delay) == 0)
        evconnlistener_disable(listener);
}

static bool serve_on(struct jg_admin *admin, struct jg_listener *listener) {
    evhttp_set_max_headers_size(admin->http, MAX_HEADERS);
    evhttp_set_max_body_size(admin->http, MAX_HEADERS);
    evhttp_set_timeout(admin->http, TIMEOUT_SECONDS);
    evhttp_set_gencb(admin->http, dispatch, admin);
    for (; listener->count; listener->count--) {
        struct evhttp_bound_socket *bound =
            evhttp_accept_socket_with_handle(admin->http, listener->sockets[listener->count - 1]);
        if (!bound) return false;
        evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), rest);
    }
    return true;
}

struct jg_admin *jg_admin_new(struct event_base *base, struct jg_listener *listener, struct jg_server *server,
                              const struct jg_service *services, size_t service_count) {
    struct jg_watch *watches = calloc(service_count, sizeof *watches);
    struct jg_admin *admin = watches ? malloc(sizeof *admin) : NULL;
    if (!admin) {
        free(watches);
        return NULL;
    }
    *admin = (struct jg_admin){
        .base = base,
        .http = evhttp_new(base),
        .server = server,
        .services = services,
        .watches = watches,
        .service_count = service_count,
        .started = time(NULL),
    };
    jg_readiness_init(admin);
    if (admin->http && serve_on(admin, listener)) return admin;
    jg_admin_free(admin);
    return NULL;
}

void jg_admin_draining(struct jg_admin *admin) { admin->draining = true; }

void jg_admin_note_reload(struct jg_admin *admin, bool succeeded) { admin->reload_failed = !succeeded; }

void jg_admin_free(struct jg_admin *admin) {
    if (!admin) return;
    jg_readiness_deinit(admin);
    if (admin->http) evhttp_free(admin->http);
    free(admin->watches);
    free(admin);
}
