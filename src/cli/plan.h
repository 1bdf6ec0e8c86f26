/* From a configuration to services: everything that can be checked without opening a socket or the state folder. */
#pragma once

#include "jmsgate/cli.h"
#include "jmsgate/login.h"
#include "jmsgate/net.h"

enum { JG_MAX_UPSTREAMS = 16, JG_MAX_ROUTE_NAME = 24 };

/* addresses.c */
JG_CHECKED bool jg_read_listen_url(const char *text, struct jg_url *url, struct jg_cause *cause);
JG_CHECKED bool jg_read_upstream_urls(const char *text, struct jg_url urls[JG_MAX_UPSTREAMS], size_t *count,
                                      struct jg_cause *cause);
JG_CHECKED bool jg_read_store_url(const char *text, struct jg_url *url, unsigned *database, struct jg_cause *cause);
JG_CHECKED bool jg_read_admin_address(const char *text, struct jg_url *url, struct jg_cause *cause);

/* What a service points to. */
struct jg_service_parts {
    const struct jg_route_config *config;
    struct jg_url upstreams[JG_MAX_UPSTREAMS], store_url;
    unsigned database;
    char identity[288];
    struct jg_login_policy login;
};

struct jg_deployment {
    struct jg_config config;
    struct jg_pool pool;
    struct jg_service *services;
    struct jg_service_parts *parts;
    size_t count;
};

/* Reads the rules, certificates and user lists that `config` names. Call jg_deployment_deinit whatever the result. */
JG_CHECKED bool jg_deployment_plan(struct jg_deployment *deployment, struct jg_cause *cause);
/* Reads them again. What fails is logged, and stays as it was. */
bool jg_deployment_reload(struct jg_deployment *deployment);
/* Also closes the services' listeners and stores. */
void jg_deployment_deinit(struct jg_deployment *deployment);

int jg_run_main(int argc, char **argv);
int jg_check_main(int argc, char **argv);
int jg_probe_main(int argc, char **argv);
/* Prints the cause and returns `status`. */
int jg_complain(int status, const struct jg_cause *cause);
/* Applies the log options, and makes the main thread's event loop. */
struct event_base *jg_process_start(const struct jg_config *config);
void jg_process_finish(struct event_base *base);
