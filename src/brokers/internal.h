#pragma once

#include <proton/message.h>

#include "jmsgate/broker.h"
#include "jmsgate/list.h"

/* Set-up is a chain of steps. Each ends by starting one exchange with the broker, naming the step that follows it,
 * or by calling job_done or job_fail. After an exchange, broker->cause has a fault if it failed. */
typedef void job_step(struct jg_link *link);

enum profile_id { RABBITMQ, ARTEMIS, ACTIVEMQ, GATEWAY, GENERIC, PROFILES };

/* Which links get a session to themselves. */
enum isolation { ISOLATE_NONE, ISOLATE_RECEIVERS, ISOLATE_ALL };

enum delay_method { DELAY_REFUSED, DELAY_AS_IT_IS, DELAY_ANNOTATION, DELAY_LANE };

struct profile {
    enum profile_id id;
    const char *product; /* in the Open frame */
    job_step *open, *close;
    /* Refuses names that the broker would misread. May be NULL. */
    bool (*check_name)(struct jg_destination destination, struct jg_cause *cause);
    void (*write_address)(struct jg_destination destination, struct jg_buffer *out);
    /* False for an address that no JMS name stands for. */
    bool (*read_address)(struct jg_span address, enum jg_kind hint, struct jg_arena *arena, struct jg_destination *out);
    struct jg_destination (*routed_to)(struct jg_span bytes); /* may be NULL */
    void (*describe_management)(pn_link_t *link);
    int (*management_status)(pn_message_t *response); /* as in HTTP */
    const char *denial; /* marks a missing right in an error that is not called one; may be NULL */
    /* Pairs of a JMS header and its name in the broker's filters, ending with NULL; NULL if it has no filters. */
    const char *const *filter_headers;
    const char *const *annotations;
    const char *id_property;
    const char *priority_property; /* of a receiving link */
    enum isolation isolation;
    enum delay_method delay;
    bool body_required, named_temporaries, quoted_identifiers, sticky_release, releases_unrouted;
    bool racy_drains, lasting_transactions;
    bool fails_by_session; /* it counts no failed delivery at a detach, and every unsettled one at the end of a session
                            */
    bool stale_schedule;   /* its scheduler may leave the message's bytes as they were sent */
    bool address_options;  /* it reads ActiveMQ's own destination syntax */
};

extern const struct profile rabbitmq_profile, artemis_profile, activemq_profile, gateway_profile, generic_profile;

struct session {
    struct jg_list node, spare;
    pn_session_t *pn;
    size_t links;
    bool sending;  /* what its links do */
    bool on_trial; /* they may yet end it, by sending what they have no right to */
    bool closing;
};

/* What is known of a queue, kept for a while so that a consumer per message costs no extra round trips. */
struct queue_facts {
    struct jg_key name;
    uint64_t valid_until;
    size_t consumers;
    bool quorum, stream, unlimited, dead_letters, single_active;
};

struct attach {
    bool sender, dynamic, durable, copy, no_source, coordinator, on_trial;
    const char *capability;
    struct jg_span name, filter; /* absent for a name of our own, and for none */
};

struct management {
    struct session *session;
    pn_link_t *sender, *receiver;
    struct jg_inlet inlet;
    pn_message_t *message; /* the request, then the response */
    int status;
    bool awaited, unsent;
    bool dispensable; /* the job can go on without the response */
    size_t abandoned; /* requests whose responses are still to come, and to be ignored */
};

enum broker_state { LOGGING_IN, OPENED, CLOSING, CLOSED };

struct jg_broker {
    struct jg_engine engine;
    struct jg_connection *connection;
    const struct jg_broker_ops *ops;
    void *owner;
    const struct profile *profile;
    enum broker_state state;
    bool close_wanted, called_back;
    struct jg_span client_id, user;
    uint64_t answer_by; /* for the login, the close, or the exchange under way */

    struct jg_list links, jobs, sessions, spares;
    struct session *common; /* for the links that need none of their own */
    size_t session_count;
    uint64_t link_names;

    /* The job under way, and what its steps pass on. */
    struct jg_link *active;
    job_step *next;
    struct jg_cause cause;
    struct attach attach;
    struct jg_buffer address, name;
    job_step *after_attach, *after_declare;
    bool retried;
    struct queue_facts facts;

    struct management management;
    struct queue_facts known[16];
    size_t known_next;
};

enum link_state { LINK_OPENING, LINK_READY, LINK_CLOSING };

struct jg_link {
    struct jg_broker *broker;
    struct jg_list member, job;
    const struct jg_link_ops *ops; /* NULL once the owner has given it up */
    void *owner;
    enum link_state state;

    struct jg_want want; /* with copies of its names, and no plan or selector */
    json_t *arguments;   /* of `queue` */
    struct jg_queue_settings queue;
    struct jg_span filter;
    char fingerprint[33]; /* of what makes a durable subscription a different one */
    bool scans;           /* the broker passes messages that the selector will not match */

    pn_link_t *pn;
    struct session *session;
    struct jg_inlet inlet;
    struct jg_span address, declared;
    struct jg_link_traits traits;
    bool detaching, returned_failed;
    bool awaits_drain; /* its job goes on once it has no credit, or has waited long enough */
};

static inline const struct jg_limits *broker_limits(const struct jg_broker *broker) {
    return &broker->connection->station->route->limits;
}

/* broker.c */
void broker_end(struct jg_broker *broker, const struct jg_cause *cause);

/* job.c */
void jobs_start(struct jg_broker *broker);
/* Names the step that follows the exchange now starting. */
void job_await(struct jg_link *link, job_step *next);
void job_resume(struct jg_broker *broker);
/* Ends the job: well, or with broker->cause if that has a fault. */
void job_done(struct jg_link *link);
#define job_fail(link, ...) (jg_cause_set(&(link)->broker->cause, __VA_ARGS__), job_done(link))
/* Ends the job if the last exchange failed. */
bool job_failed(struct jg_link *link);
void link_end(struct jg_link *link, const struct jg_cause *cause);
void link_free(struct jg_link *link);
const struct queue_facts *facts_recall(struct jg_broker *broker, struct jg_span queue);
void facts_remember(struct jg_broker *broker, struct jg_span queue);
void facts_forget(struct jg_broker *broker, struct jg_span queue);

/* link.c */
/* Attaches to broker->address. */
void link_attach(struct jg_link *link, struct attach attach, job_step *next);
/* `close` ends the terminus too: for a durable subscription that is to unsubscribe. */
void link_detach(struct jg_link *link, bool close, job_step *next);
void link_attached(struct jg_link *link);
/* The broker's side of the link is gone, for broker->cause or by our own asking. */
void link_detached(struct jg_link *link, const struct jg_cause *cause);
void link_release_pn(struct jg_link *link);
void link_on_flow(struct jg_link *link);
void link_on_delivery(struct jg_link *link, pn_delivery_t *delivery);

/* session.c */
struct session *session_for(struct jg_broker *broker, bool sending, bool alone);
/* A session that has links of this kind and room for one more, other than `own`; NULL if sessions are plenty. */
struct session *session_to_share(struct jg_broker *broker, const struct session *own);
/* Whether a link that is alone in its session keeps one that others may need. */
bool sessions_scarce(const struct jg_broker *broker);
void session_leave(struct jg_broker *broker, struct session *session);
void session_close(struct session *session);
void session_ended(struct jg_broker *broker, struct session *session);

/* standard.c: Qpid JMS's conventions. */
job_step standard_open, standard_attached, standard_close;
const char *capability_of(enum jg_kind kind);
void standard_attach(struct jg_link *link, const char *capability, job_step *next);

/* address.c */
void plain_write_address(struct jg_destination destination, struct jg_buffer *out);
bool plain_read_address(struct jg_span address, enum jg_kind hint, struct jg_arena *arena, struct jg_destination *out);
/* Sets broker->address to the link's destination. */
void address_link(struct jg_link *link);
/* Appends a pattern with `#` for ActiveMQ's `>`. */
void write_hash_pattern(struct jg_span pattern, struct jg_buffer *out);
bool refuse_hash_word(struct jg_destination destination, struct jg_cause *cause);
/* The topic that feeds a queue named Consumer.NAME.VirtualTopic.*; else absent. */
struct jg_span virtual_topic_of(struct jg_destination destination);
/* Java trims a name, cuts it at a question mark and splits it at commas, and an empty one fails its connection. */
bool java_keeps(struct jg_span name);
bool is_verbatim(struct jg_destination destination);

/* filter.c: sets filter, fingerprint and scans. */
JG_CHECKED bool link_choose_filter(struct jg_link *link, const struct jg_want *want);
void write_hex(char text[33], struct jg_key key);

/* features.c */
JG_CHECKED bool feature_check(const struct jg_broker *broker, enum jg_feature feature, struct jg_cause *cause);

/* management.c */
/* Starts a request for the caller to fill in; NULL, with the job failed, without memory. */
pn_message_t *management_message(struct jg_link *link);
/* Sends a request that waits for its reply address, if that has come. */
void management_advance(struct jg_broker *broker);
/* A status from 400 up is a fault, and is also in management.status. */
void management_send(struct jg_link *link, job_step *next);
/* For the request just sent: if the broker stalls it, the job soon resumes with JG_FAULT_UNAVAILABLE. */
void management_dispense(struct jg_broker *broker);
/* No response has come in time. */
void management_time_out(struct jg_broker *broker, const struct jg_cause *cause);
pn_data_t *management_response(struct jg_broker *broker);
void management_on_delivery(struct jg_broker *broker, pn_delivery_t *delivery);
/* Drops the management links, failing a request that is under way. */
void management_reset(struct jg_broker *broker, const struct jg_cause *cause);
void management_deinit(struct jg_broker *broker);
