/* RabbitMQ has no JMS features of its own: each is built from queues, exchanges and bindings. The names of those are
 * stored on the broker, so they are a format that later releases must keep. */
#pragma once

#include "internal.h"

#define TEMPORARY_PREFIX "jmsgate.temp."
#define TOPIC_EXCHANGE "amq.topic"
#define FINGERPRINT_ARGUMENT "x-jmsgate-subscription-v1"

enum { LONGEST_NAME = 255 };

struct queue_spec {
    bool exclusive, quorum, prioritised, single_active, sink;
    uint64_t delay_ms;
    const char *dead_letter_exchange, *fingerprint;
    const json_t *arguments;
};

/* rabbitmq_topology.c. Each acts on the queue or exchange named in broker->name. */
void name_is(struct jg_link *link, const char *prefix, struct jg_span rest);
/* A name made of the client id and, unless that is absent, a subscription's name. */
void name_for_client(struct jg_link *link, const char *prefix, struct jg_span subscription);
/* Sets broker->address. */
void address_named(struct jg_link *link, const char *collection);
void get_queue(struct jg_link *link, job_step *next);
void delete_queue(struct jg_link *link, job_step *next);
void declare_queue(struct jg_link *link, struct queue_spec spec, job_step *next);
void declare_fanout(struct jg_link *link, bool temporary, job_step *next);
/* `destination_key` is destination_queue or destination_exchange. `pattern` has ActiveMQ's wildcards. */
void bind_to(struct jg_link *link, struct jg_span exchange, const char *destination_key, struct jg_span pattern,
             job_step *next);
/* Reads a queue's description from the last response into broker->facts. */
void read_facts(struct jg_broker *broker);
bool find_argument(pn_data_t *queue, const char *key);

/* rabbitmq_queue.c */
job_step open_queue_sender, open_queue_receiver, count_consumers;
/* Makes sure that the link's queue exists, and fills broker->facts. */
void ensure_queue(struct jg_link *link, job_step *next);
void name_queue(struct jg_link *link);

/* rabbitmq_topic.c */
job_step open_subscriber, open_durable, unsubscribe;

/* rabbitmq_delay.c */
job_step open_delayed_sender;
