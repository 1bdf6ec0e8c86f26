/* Every option, defined once. */
#include "options.h"

#include "jmsgate/broker.h"
#include "jmsgate/log.h"
#include "plan.h"

#define GIB ((size_t)1024 * 1024 * 1024)

void jg_config_set_defaults(struct jg_config *config) {
    *config = (struct jg_config){
        .max_memory = GIB,
        .drain_ms = 30000,
        .log_level = JG_INFO,
        .common = {.dedup_memory = GIB, .connect_ms = 5000, .handshake_ms = 10000, .limits = jg_default_limits},
    };
}

static bool check_name(const char *text, struct jg_cause *cause) {
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (!text[length] && length <= JG_MAX_ROUTE_NAME) return true;
    return jg_fail(cause, JG_FAULT_FORMAT, "expected at most %d letters, digits, '.', '_' or '-'", JG_MAX_ROUTE_NAME);
}

static bool check_listen(const char *text, struct jg_cause *cause) {
    return jg_read_listen_url(text, &(struct jg_url){0}, cause);
}

static bool check_upstream(const char *text, struct jg_cause *cause) {
    struct jg_url urls[JG_MAX_UPSTREAMS];
    return jg_read_upstream_urls(text, urls, &(size_t){0}, cause);
}

static bool check_store(const char *text, struct jg_cause *cause) {
    return jg_read_store_url(text, &(struct jg_url){0}, &(unsigned){0}, cause);
}

static bool check_admin(const char *text, struct jg_cause *cause) {
    return jg_read_admin_address(text, &(struct jg_url){0}, cause);
}

#define FIELD(type, name, option_kind, member)                                        \
    .key = (name), .kind = JG_OPTION_##option_kind, .offset = offsetof(type, member), \
    .width = sizeof(((type *)NULL)->member)
#define GLOBAL(name, kind, member) FIELD(struct jg_config, name, kind, member)
#define ROUTE(name, kind, member) FIELD(struct jg_route_config, name, kind, member), .per_route = true
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

const struct jg_option jg_options[] = {
    {"Route", ROUTE("listen", TEXT, listen), .argument = "URL", .check = check_listen,
     .help = "Where clients connect: tcp:// or ssl:// for OpenWire, amqp:// or amqps:// for AMQP 1.0. Port 0 takes a "
             "free port, which is logged",
     .fallback = "127.0.0.1, port 61616 or 5672"},
    {ROUTE("upstream", LIST, upstream), .argument = "URL", .check = check_upstream,
     .help = "The broker, in the other protocol. A path names the virtual host. Repeat it, or separate URLs with "
             "commas, for failover"},
    {ROUTE("name", TEXT, name), .argument = "NAME", .check = check_name, .help = "The route's name in logs and metrics",
     .fallback = "default, or route1, route2 and so on"},
    {ROUTE("mappings", PATH, mappings), .argument = "PATH",
     .help = "A rules file, or a folder of them read in name order", .fallback = "the built-in rules alone"},
    {ROUTE("profile", TEXT, profile), .argument = "NAME", .choices = jg_profile_names,
     .help = "How to treat an AMQP broker", .fallback = "by what the broker says that it is"},
    {ROUTE("portable_strings", SWITCH, portable_strings),
     .help = "On an AMQP listener, write every string in modified UTF-8, for OpenWire readers that are not Java"},
    {ROUTE("proxy_protocol", SWITCH, proxy_protocol),
     .help = "Require a PROXY protocol header, version 1 or 2, and take the client's address from it"},

    {"Process", GLOBAL("admin", TEXT, admin), .argument = "HOST:PORT", .check = check_admin,
     .help = "Serve /metrics, /healthz, /readyz, /connections and a status page at /", .fallback = "off"},
    {GLOBAL("state_dir", PATH, state_dir), .argument = "DIR",
     .help = "Where the duplicate window is kept, in a subfolder for each listener",
     .fallback = "$STATE_DIRECTORY, else jmsgate in $XDG_STATE_HOME or ~/.local/state"},
    {GLOBAL("workers", COUNT, workers), .least = 1, .most = 1024, .help = "Event-loop threads",
     .fallback = "the CPUs that the process may use"},
    {GLOBAL("max_memory", SIZE, max_memory), .least = 1, .help = "Messages held for all connections together"},
    {GLOBAL("drain_timeout", DURATION, drain_ms), .help = "From SIGTERM until the process exits at the latest"},
    {GLOBAL("log_level", CHOICE, log_level), .choices = jg_level_names, .help = "The least that is logged"},
    {GLOBAL("log_format", CHOICE, log_format), .choices = WORDS("text", "json"), .help = "The form of a log line"},
    {GLOBAL("trace", SWITCH, trace),
     .help = "Log every command of both protocols, without passwords or bodies. The same as the level trace"},

    {"TLS", ROUTE("tls_cert", PATH, tls_cert), .help = "The listener's certificate chain, in PEM form"},
    {ROUTE("tls_key", PATH, tls_key), .help = "Its private key", .fallback = "in the certificate's file"},
    {ROUTE("tls_client_ca", PATH, tls_client_ca),
     .help = "Require of every client a certificate from one of these authorities"},
    {ROUTE("upstream_ca", PATH, upstream_ca), .help = "The authorities that vouch for the broker",
     .fallback = "the system's roots"},
    {ROUTE("upstream_cert", PATH, upstream_cert), .help = "The certificate chain to show the broker"},
    {ROUTE("upstream_key", PATH, upstream_key), .help = "Its private key", .fallback = "in the certificate's file"},

    {"Logins", ROUTE("allow_guest", SWITCH, allow_guest),
     .help = "Pass on guest, and logins without credentials, also for clients beyond loopback"},
    {ROUTE("broker_user", TEXT, broker_user), .argument = "NAME",
     .help = "Log in to the broker as this user for every client. Beyond loopback this needs client certificates or a "
             "user list",
     .fallback = "each client's own credentials"},
    {ROUTE("broker_password", SECRET, broker_password), .help = "That user's password"},
    {ROUTE("users", PATH, users), .help = "Let in only the clients in this file of name=password lines"},

    {"Duplicates", ROUTE("dedup_store", TEXT, dedup_store), .argument = "URL", .check = check_store,
     .help = "Share the window through Valkey or Redis: redis:// or rediss://, with an optional user and database",
     .fallback = "in memory, with a journal"},
    {ROUTE("dedup_password", SECRET, dedup_password), .help = "The store's password"},
    {ROUTE("dedup_ca", PATH, dedup_ca), .help = "The authorities that vouch for the store",
     .fallback = "the system's roots"},
    {ROUTE("dedup_cert", PATH, dedup_cert), .help = "The certificate chain to show the store"},
    {ROUTE("dedup_key", PATH, dedup_key), .help = "Its private key", .fallback = "in the certificate's file"},
    {ROUTE("dedup_memory", SIZE, dedup_memory), .least = 1, .help = "The most that a route's window takes in memory"},
    {ROUTE("dedup_failure", CHOICE, dedup_failure), .choices = WORDS("deliver", "refuse"),
     .help = "What happens to a send while the window is full or its store is away"},
    {ROUTE("broker_id", TEXT, broker_id), .argument = "NAME",
     .help = "The broker's name in the window. Gateways that share a store must agree on it",
     .fallback = "the upstream host and port that sorts first"},

    {"Limits", ROUTE("max_message_size", SIZE, limits.message_size), .least = 1, .most = 2 * GIB - 1,
     .help = "One message, encoded or inflated"},
    {ROUTE("max_transaction_size", SIZE, limits.transaction_size), .least = 1,
     .help = "The messages held for one commit"},
    {ROUTE("max_connection_memory", SIZE, limits.connection_memory), .least = 1,
     .help = "The messages held for one connection"},
    {ROUTE("max_links", COUNT, limits.links), .least = 1,
     .help = "Producers, consumers, sessions, transactions and temporary destinations: of each, on one connection"},
    {ROUTE("max_unacknowledged", COUNT, limits.unacknowledged), .least = 1,
     .help = "Deliveries outstanding on one connection"},
    {ROUTE("max_scan", COUNT, limits.scan), .least = 1,
     .help = "Messages that a selector or browser may look past where the broker cannot do so"},
    {ROUTE("max_connections", COUNT, limits.connections), .least = 1, .help = "Clients of the route"},
    {ROUTE("max_waiting_logins", COUNT, limits.waiting_logins),
     .help = "OpenWire connections that have negotiated, are kept alive and outstay the login time-out"},

    {"Time-outs", ROUTE("handshake_timeout", DURATION, handshake_ms), .least = 1,
     .help = "For a client's PROXY header and TLS handshake"},
    {ROUTE("login_timeout", DURATION, limits.login_ms), .least = 1, .help = "For a client to log in"},
    {ROUTE("connect_timeout", DURATION, connect_ms), .least = 1,
     .help = "For one name look-up, or one address with its TLS handshake, before the next is tried"},
    {ROUTE("broker_timeout", DURATION, limits.broker_ms), .least = 1,
     .help = "For the broker to be reached, or to answer a login, an attach or a management request"},
    {ROUTE("blocked_timeout", DURATION, limits.blocked_ms), .least = 1,
     .help = "For a send to wait for the broker's credit"},
    {ROUTE("linger_timeout", DURATION, limits.linger_ms),
     .help = "For the broker's outcomes after the client has gone"},
    {ROUTE("racing_timeout", DURATION, limits.racing_ms),
     .help = "For a copy of a message to wait for the result of the first copy"},
    {0},
};

const char jg_options_note[] =
    "A SIZE is like 512KiB or 2GiB, and a TIME like 500ms, 30s or 5m. Any value may hold ${VARIABLE} or\n"
    "${file:PATH}, and a REFERENCE must be one of these. In --config FILE, an option's key is its name\n"
    "with underscores, at the top level or in an object of the array \"routes\". Flags override the file.\n";
