#pragma once

#include <event2/event_struct.h>
#include <event2/http.h>

#include "jmsgate/admin.h"
#include "jmsgate/list.h"

#define JG_PLAIN_TEXT "text/plain; charset=utf-8"

/* What is known of one route's broker. */
struct jg_watch {
    struct jg_admin *admin;
    struct jg_errand errand;
    struct event done;
    bool checking;
    uint64_t answered_at, failed_at; /* of its checks */
    struct jg_cause failure;
};

struct jg_admin {
    struct event_base *base;
    struct evhttp *http;
    struct jg_server *server;
    const struct jg_service *services;
    struct jg_watch *watches;
    size_t service_count;
    struct jg_list waiting; /* requests for /readyz */
    bool draining, reload_failed;
    int64_t started; /* epoch seconds */
};

/* Takes the body. A failed one becomes a 500. */
void jg_admin_reply(struct evhttp_request *request, int status, const char *type, struct jg_buffer *body);

/* readiness.c */
enum jg_broker_state { JG_BROKER_UNKNOWN, JG_BROKER_UP, JG_BROKER_DOWN };
void jg_readiness_init(struct jg_admin *admin);
void jg_readiness_deinit(struct jg_admin *admin);
/* By the latest evidence, however old. */
enum jg_broker_state jg_broker_state(const struct jg_watch *watch, const struct jg_service_sample *sample);
/* Starts a check unless there is evidence of the last `fresh_ms`. True while one is running. */
bool jg_broker_check(struct jg_watch *watch, uint64_t fresh_ms);

void jg_serve_readiness(struct evhttp_request *request, struct jg_admin *admin);
void jg_serve_metrics(struct evhttp_request *request, struct jg_admin *admin);
void jg_serve_connections(struct evhttp_request *request, struct jg_admin *admin);
void jg_serve_status(struct evhttp_request *request, struct jg_admin *admin);
void jg_serve_page(struct evhttp_request *request, struct jg_admin *admin);
