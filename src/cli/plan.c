#include "plan.h"

#include <stdio.h>
#include <stdlib.h>

#include "jmsgate/log.h"

#define refuse(cause, ...) jg_fail(cause, JG_FAULT_FORMAT, __VA_ARGS__)

static bool plan_addresses(struct jg_service *service, struct jg_service_parts *parts, struct jg_cause *cause) {
    const struct jg_route_config *config = parts->config;
    if (!config->upstream) return refuse(cause, "--upstream is missing: the broker's URL, such as amqp://host:5672");
    if (!jg_read_upstream_urls(config->upstream, parts->upstreams, &service->broker.count, cause)) return false;
    service->broker.urls = parts->upstreams;
    service->broker.connect_ms = service->valkey.connect_ms = config->connect_ms;

    bool to_amqp = parts->upstreams[0].protocol == JG_PROTOCOL_AMQP;
    const char *usual = to_amqp ? "tcp://127.0.0.1" : "amqp://127.0.0.1";
    if (!jg_read_listen_url(config->listen ? config->listen : usual, &service->url, cause)) return false;
    if (service->url.protocol == parts->upstreams[0].protocol)
        return refuse(cause, "--listen and --upstream are both %s; one must be %s", to_amqp ? "AMQP" : "OpenWire",
                      to_amqp ? "tcp:// or ssl://" : "amqp:// or amqps://");
    service->front = to_amqp ? &jg_jms_front : &jg_amqp_front;
    if (config->profile && !to_amqp) return refuse(cause, "--profile is for an AMQP broker");

    for (size_t i = 0; i < service->broker.count; i++) {
        const struct jg_url *url = &parts->upstreams[i];
        if (*url->user || *url->password)
            return refuse(cause, "--upstream takes no credentials: each client's own go to the broker. To log in as "
                                 "one user for all, use --broker-user and --broker-password");
        char identity[sizeof parts->identity];
        (void)snprintf(identity, sizeof identity, "%s:%u", url->host, url->port);
        if (!i || strcmp(identity, parts->identity) < 0) memcpy(parts->identity, identity, sizeof identity);
    }
    if (!config->dedup_store) return !config->dedup_password || refuse(cause, "--dedup-password needs --dedup-store");
    service->valkey.urls = &parts->store_url;
    service->valkey.count = 1;
    return jg_read_store_url(config->dedup_store, &parts->store_url, &parts->database, cause);
}

/* Files for a connection that has no TLS are refused: whoever names them believes that it has. */
static bool plan_client_tls(struct jg_target *target, struct jg_tls_files files, const char *prefix,
                            const char *schemes, struct jg_cause *cause) {
    bool wanted = false;
    for (size_t i = 0; i < target->count; i++) wanted |= target->urls[i].tls;
    if (!wanted && (files.authorities || files.certificate || files.key))
        return refuse(cause, "--%s-ca, --%s-cert and --%s-key need a URL with TLS: %s", prefix, prefix, prefix,
                      schemes);
    if (files.key && !files.certificate) return refuse(cause, "--%s-key needs --%s-cert", prefix, prefix);
    return !wanted || (target->tls = jg_tls_new(JG_TLS_CLIENT, &files, cause));
}

static bool plan_tls(struct jg_service *service, const struct jg_route_config *config, struct jg_cause *cause) {
    struct jg_tls_files own = {config->tls_cert, config->tls_key, config->tls_client_ca};
    if (!service->url.tls && (own.certificate || own.key || own.authorities))
        return refuse(cause, "--tls-cert, --tls-key and --tls-client-ca need a listener with TLS: ssl:// or amqps://");
    if (service->url.tls && !own.certificate)
        return refuse(cause, "%s needs --tls-cert and --tls-key", service->url.shown);
    struct jg_tls_files broker = {config->upstream_cert, config->upstream_key, config->upstream_ca};
    struct jg_tls_files store = {config->dedup_cert, config->dedup_key, config->dedup_ca};
    return (!service->url.tls || (service->tls = jg_tls_new(JG_TLS_SERVER, &own, cause))) &&
           plan_client_tls(&service->broker, broker, "upstream", "amqps:// or ssl://", cause) &&
           plan_client_tls(&service->valkey, store, "dedup", "rediss://", cause);
}

static bool plan_logins(const struct jg_service *service, struct jg_service_parts *parts, struct jg_cause *cause) {
    const struct jg_route_config *config = parts->config;
    parts->login = (struct jg_login_policy){
        .allow_guest = config->allow_guest,
        .broker_user = jg_span_text(config->broker_user),
        .broker_password = jg_span_text(config->broker_password),
        .has_users = config->users != NULL,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (!config->broker_user != !config->broker_password)
        return refuse(cause, "--broker-user and --broker-password go together");
    if (config->broker_user && !config->users && !config->tls_client_ca &&
        (config->proxy_protocol || !jg_url_is_loopback(&service->url)))
        return refuse(cause,
                      "--broker-user would log in whoever reaches %s from beyond loopback; add --tls-client-ca or "
                      "--users to say who may",
                      service->url.shown);
    return !config->users || jg_login_load_users(&parts->login, config->users, cause);
}

static bool plan_service(struct jg_deployment *deployment, size_t index, struct jg_cause *cause) {
    struct jg_service *service = &deployment->services[index];
    struct jg_service_parts *parts = &deployment->parts[index];
    const struct jg_route_config *config = parts->config = &deployment->config.routes[index];
    if (!plan_addresses(service, parts, cause)) return false;
    for (const struct jg_service *other = deployment->services; other != service; other++)
        if (service->url.port && other->url.port == service->url.port && !strcmp(other->url.host, service->url.host))
            return refuse(cause, "the route '%s' listens on %s already", other->route.name, other->url.shown);
    service->proxy_protocol = config->proxy_protocol;
    service->handshake_ms = config->handshake_ms;
    service->route = (struct jg_route){
        .name = config->name,
        .broker_identity = config->broker_id ? config->broker_id : parts->identity,
        .virtual_host = *parts->upstreams[0].path ? parts->upstreams[0].path : NULL,
        .profile = config->profile,
        .refuse_unchecked = config->dedup_failure,
        .portable_strings = config->portable_strings,
        .limits = config->limits,
        .pool = &deployment->pool,
        .login = &parts->login,
    };
    return plan_tls(service, config, cause) && plan_logins(service, parts, cause) &&
           (service->rules = jg_rules_load(config->mappings, cause));
}

bool jg_deployment_plan(struct jg_deployment *deployment, struct jg_cause *cause) {
    const struct jg_config *config = &deployment->config;
    deployment->pool.limit = config->max_memory;
    deployment->services = calloc(config->route_count, sizeof *deployment->services);
    deployment->parts = calloc(config->route_count, sizeof *deployment->parts);
    if (!deployment->services || !deployment->parts) return jg_no_memory(cause);
    deployment->count = config->route_count;
    for (size_t i = 0; i < deployment->count; i++) {
        if (plan_service(deployment, i, cause)) continue;
        if (config->file)
            jg_cause_set(cause, cause->fault, "%s: route '%s': %s", config->file, config->routes[i].name, cause->text);
        return false;
    }
    return true;
}

static bool keep_old(const struct jg_service *service, const char *what, const struct jg_cause *cause) {
    jg_log(JG_ERROR, service->route.name, "reload failed, keeping the old %s: %s", what, cause->text);
    return false;
}

static bool reload_service(struct jg_service *service, struct jg_service_parts *parts) {
    struct jg_cause cause;
    bool whole = true;
    struct jg_rules *rules = jg_rules_load(parts->config->mappings, &cause);
    if (rules) {
        jg_rules_unref(service->rules);
        service->rules = rules;
    } else {
        whole = keep_old(service, "rules", &cause);
    }
    struct jg_tls *settings[] = {service->tls, service->broker.tls, service->valkey.tls};
    for (size_t i = 0; i < JG_COUNT(settings); i++)
        if (settings[i] && !jg_tls_reload(settings[i], &cause)) whole = keep_old(service, "certificates", &cause);
    if (parts->config->users && !jg_login_load_users(&parts->login, parts->config->users, &cause))
        whole = keep_old(service, "users", &cause);
    return whole;
}

bool jg_deployment_reload(struct jg_deployment *deployment) {
    bool whole = true;
    for (size_t i = 0; i < deployment->count; i++)
        whole &= reload_service(&deployment->services[i], &deployment->parts[i]);
    return whole;
}

void jg_deployment_deinit(struct jg_deployment *deployment) {
    for (size_t i = 0; i < deployment->count; i++) {
        struct jg_service *service = &deployment->services[i];
        jg_listener_close(&service->listener);
        jg_tls_free(service->tls);
        jg_tls_free(service->broker.tls);
        jg_tls_free(service->valkey.tls);
        if (service->store) jg_store_close(service->store);
        if (service->rules) jg_rules_unref(service->rules);
        jg_buffer_deinit(&deployment->parts[i].login.users);
    }
    free(deployment->services);
    free(deployment->parts);
    jg_config_deinit(&deployment->config);
}
