/* jmsgate run: opens what the plan names, serves until told to stop, and answers signals. */
#include <event2/event_struct.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "jmsgate/admin.h"
#include "jmsgate/log.h"
#include "plan.h"

#define WHO "jmsgate"

/* The process must be gone by the drain's time-out, which is when a supervisor kills it. */
enum { DRAIN_POLL_MS = 10, EXIT_ALLOWANCE_MS = 500 };

struct gateway {
    struct jg_deployment deployment;
    struct event_base *base;
    struct jg_server *server;
    struct jg_admin *admin;
    struct event hangup, terminate, interrupt, drain_poll;
    uint64_t drain_until; /* 0 until it drains */
};

/* systemd's readiness protocol: one datagram. */
static void notify_supervisor(const char *state) {
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (!length || length > sizeof address.sun_path) return;
    memcpy(address.sun_path, path, length);
    if (*path == '@') address.sun_path[0] = 0;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return;
    sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    close(fd);
}

/* Named after the listener, which no two running gateways can share. */
static bool find_state_folder(const struct jg_config *config, const struct jg_url *listener, struct jg_buffer *path,
                              struct jg_cause *cause) {
    const char *given = getenv("STATE_DIRECTORY"), *xdg = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (config->state_dir)
        jg_buffer_printf(path, "%s", config->state_dir);
    else if (given && *given)
        jg_write(path, given, strcspn(given, ":"));
    else if (xdg && *xdg == '/')
        jg_buffer_printf(path, "%s/jmsgate", xdg);
    else if (home && *home)
        jg_buffer_printf(path, "%s/.local/state/jmsgate", home);
    else
        return jg_fail(cause, JG_FAULT_FORMAT, "HOME is not set, so --state-dir must say where to keep the window");
    jg_buffer_printf(path, "/%s-%u", listener->host, listener->port);
    return !path->failed || jg_no_memory(cause);
}

/* We hold the listener that the folder is named after, so its lock is most likely that of our predecessor, which has
 * closed the listener and is draining. Clients wait in the listener's backlog meanwhile. */
static struct jg_store *await_store(const struct jg_store_options *options, const char *who, uint64_t patience_ms,
                                    struct jg_cause *cause) {
    uint64_t until = jg_monotonic_ms() + patience_ms;
    for (bool first = true;; first = false) {
        struct jg_store *store = jg_store_open(options, who, cause);
        if (store || cause->fault != JG_FAULT_IN_USE || jg_monotonic_ms() >= until) return store;
        if (first) jg_log(JG_WARNING, who, "waiting for the gateway that uses %s to exit", options->directory);
        usleep(DRAIN_POLL_MS * 1000);
    }
}

static bool open_store(const struct jg_config *config, struct jg_service *service, const struct jg_service_parts *parts,
                       struct jg_cause *cause) {
    const struct jg_url *url = &parts->store_url;
    struct jg_store_options options = {
        .memory_limit = parts->config->dedup_memory,
        .shared = service->valkey.count > 0,
        .user = *url->user ? url->user : NULL,
        .password = parts->config->dedup_password ? parts->config->dedup_password
                    : *url->password              ? url->password
                                                  : NULL,
        .database = parts->database,
    };
    struct jg_buffer folder = {0};
    if (options.shared || find_state_folder(config, &service->url, &folder, cause)) {
        options.directory = options.shared ? NULL : jg_buffer_text(&folder);
        service->store = await_store(&options, service->route.name, config->drain_ms, cause);
    }
    jg_buffer_deinit(&folder);
    return service->store != NULL;
}

static void on_hangup(evutil_socket_t signal, short what, void *context) {
    (void)signal, (void)what;
    struct gateway *gateway = context;
    bool whole = jg_deployment_reload(&gateway->deployment);
    jg_server_adopt_rules(gateway->server);
    if (gateway->admin) jg_admin_note_reload(gateway->admin, whole);
    if (whole) jg_log(JG_INFO, WHO, "reloaded rules, certificates and users");
}

static void on_drain_poll(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct gateway *gateway = context;
    if (jg_server_idle(gateway->server) || jg_monotonic_ms() + EXIT_ALLOWANCE_MS >= gateway->drain_until)
        event_base_loopbreak(gateway->base);
}

static void on_stop(evutil_socket_t signal, short what, void *context) {
    (void)what;
    struct gateway *gateway = context;
    if (gateway->drain_until) {
        /* Supervisors may send SIGTERM twice, to the process and to its group; only a person means "now". */
        if (signal == SIGINT) event_base_loopbreak(gateway->base);
        return;
    }
    gateway->drain_until = jg_monotonic_ms() + gateway->deployment.config.drain_ms;
    notify_supervisor("STOPPING=1");
    if (gateway->admin) jg_admin_draining(gateway->admin);
    jg_server_drain(gateway->server);
    jg_log(JG_INFO, WHO, "stopping: no new connections, and draining those that are open");
    evtimer_add(&gateway->drain_poll, (&(struct timeval){.tv_usec = DRAIN_POLL_MS * 1000L}));
}

/* Before anything slow, so that an early signal waits its turn instead of killing the process. */
static void watch_signals(struct gateway *gateway) {
    evsignal_assign(&gateway->hangup, gateway->base, SIGHUP, on_hangup, gateway);
    evsignal_assign(&gateway->terminate, gateway->base, SIGTERM, on_stop, gateway);
    evsignal_assign(&gateway->interrupt, gateway->base, SIGINT, on_stop, gateway);
    event_assign(&gateway->drain_poll, gateway->base, -1, EV_PERSIST, on_drain_poll, gateway);
    evsignal_add(&gateway->hangup, NULL);
    evsignal_add(&gateway->terminate, NULL);
    evsignal_add(&gateway->interrupt, NULL);
}

static size_t worker_count(const struct jg_config *config) {
    cpu_set_t cpus;
    if (config->workers) return config->workers;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 1;
}

static void announce(const struct jg_service *service) {
    struct jg_buffer brokers = {0};
    for (size_t i = 0; i < service->broker.count; i++)
        jg_buffer_printf(&brokers, "%s%s", i ? ", " : "", service->broker.urls[i].shown);
    jg_log(JG_INFO, service->route.name, "listening on %s for %s clients of %s", service->url.shown,
           service->url.protocol == JG_PROTOCOL_AMQP ? "AMQP" : "OpenWire", jg_buffer_text(&brokers));
    jg_buffer_deinit(&brokers);
}

static bool start(struct gateway *gateway, struct jg_listener *admin_listener, struct jg_cause *cause) {
    struct jg_deployment *deployment = &gateway->deployment;
    const struct jg_config *config = &deployment->config;
    struct jg_url admin_url;
    if (config->admin && !(jg_read_admin_address(config->admin, &admin_url, cause) &&
                           jg_listener_open(admin_listener, &admin_url, cause)))
        return false;
    for (size_t i = 0; i < deployment->count; i++) {
        struct jg_service *service = &deployment->services[i];
        if (!jg_listener_open(&service->listener, &service->url, cause) ||
            !open_store(config, service, &deployment->parts[i], cause))
            return false;
    }
    size_t workers = worker_count(config);
    gateway->server = jg_server_new(gateway->base, deployment->services, deployment->count, workers, cause);
    if (!gateway->server) return false;
    if (config->admin) {
        gateway->admin =
            jg_admin_new(gateway->base, admin_listener, gateway->server, deployment->services, deployment->count);
        if (!gateway->admin) return jg_no_memory(cause);
        jg_log(JG_INFO, "admin", "status page and metrics at %s/", admin_url.shown);
    }
    for (size_t i = 0; i < deployment->count; i++) announce(&deployment->services[i]);
    jg_log(JG_INFO, WHO, "ready: version %s, %zu worker%s", JMSGATE_VERSION, workers, workers == 1 ? "" : "s");
    notify_supervisor("READY=1");
    return true;
}

static int serve(struct gateway *gateway) {
    struct jg_cause cause;
    struct jg_listener admin_listener = {0};
    if (!(gateway->base = jg_process_start(&gateway->deployment.config))) return JG_EXIT_FAILED;
    watch_signals(gateway);
    bool started = start(gateway, &admin_listener, &cause);
    if (started)
        event_base_dispatch(gateway->base);
    else
        jg_log(JG_ERROR, WHO, "%s", cause.text);
    jg_server_free(gateway->server);
    jg_admin_free(gateway->admin);
    jg_listener_close(&admin_listener);
    if (started) jg_log(JG_INFO, WHO, "stopped");
    return started ? JG_EXIT_OK : JG_EXIT_FAILED;
}

int jg_run_main(int argc, char **argv) {
    struct gateway gateway = {0};
    struct jg_cause cause;
    bool planned = jg_config_load(&gateway.deployment.config, argc, argv, &cause) &&
                   jg_deployment_plan(&gateway.deployment, &cause);
    int status = planned ? serve(&gateway) : jg_complain(JG_EXIT_BAD_INPUT, &cause);
    jg_deployment_deinit(&gateway.deployment);
    jg_process_finish(gateway.base);
    return status;
}
