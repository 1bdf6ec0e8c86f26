/* The management requests that the RabbitMQ profile is made of. */
#include "jmsgate/text.h"
#include "rabbitmq.h"

void name_is(struct jg_link *link, const char *prefix, struct jg_span rest) {
    jg_buffer_clear(&link->broker->name);
    jg_write_span(&link->broker->name, jg_span_text(prefix));
    jg_write_span(&link->broker->name, rest);
}

void name_for_client(struct jg_link *link, const char *prefix, struct jg_span subscription) {
    struct jg_buffer *name = &link->broker->name;
    name_is(link, prefix, JG_ABSENT);
    /* The colon is encoded within each part, so that two clients cannot come to one name. */
    jg_percent_encode(name, link->broker->client_id, "");
    if (subscription.at) {
        jg_write_u8(name, ':');
        jg_percent_encode(name, subscription, "");
    }
    if (name->size <= LONGEST_NAME) return;
    char hash[33];
    struct jg_span whole = jg_buffer_span(name);
    write_hex(hash, jg_key_of(&whole, 1));
    jg_buffer_truncate(name, LONGEST_NAME - sizeof hash);
    jg_buffer_printf(name, "#%s", hash);
}

void address_named(struct jg_link *link, const char *collection) {
    struct jg_broker *broker = link->broker;
    jg_buffer_clear(&broker->address);
    jg_write_span(&broker->address, jg_span_text(collection));
    jg_percent_encode(&broker->address, jg_buffer_span(&broker->name), "");
}

/* Starts a request for broker->address and returns its empty body; NULL, with the job failed, without memory. */
static pn_data_t *management_request(struct jg_link *link, const char *verb) {
    const char *path = jg_buffer_text(&link->broker->address);
    pn_message_t *request = management_message(link);
    if (!request) return NULL;
    pn_message_set_address(request, path);
    pn_message_set_subject(request, verb);
    pn_message_set_reply_to(request, "$me");
    return pn_message_body(request);
}

static void request_queue(struct jg_link *link, const char *verb, job_step *next) {
    address_named(link, "/queues/");
    pn_data_t *body = management_request(link, verb);
    if (!body) return;
    pn_data_put_null(body);
    management_send(link, next);
}

void get_queue(struct jg_link *link, job_step *next) { request_queue(link, "GET", next); }

void delete_queue(struct jg_link *link, job_step *next) { request_queue(link, "DELETE", next); }

static void put_text(pn_data_t *data, struct jg_span text) {
    pn_data_put_string(data, pn_bytes(text.size, text.at ? (const char *)text.at : ""));
}

static void put_string(pn_data_t *map, const char *key, struct jg_span value) {
    put_text(map, jg_span_text(key));
    put_text(map, value);
}

static void put_bool(pn_data_t *map, const char *key, bool value) {
    put_text(map, jg_span_text(key));
    pn_data_put_bool(map, value);
}

static void put_long(pn_data_t *map, const char *key, int64_t value) {
    put_text(map, jg_span_text(key));
    pn_data_put_long(map, value);
}

static void enter_map(pn_data_t *data, const char *key) {
    if (key) put_text(data, jg_span_text(key));
    pn_data_put_map(data);
    pn_data_enter(data);
}

static void put_arguments(pn_data_t *map, const struct queue_spec *spec) {
    const json_t *given = spec->arguments;
    if (!spec->exclusive && !json_object_get(given, "x-queue-type"))
        put_string(map, "x-queue-type", jg_span_text(spec->quorum ? "quorum" : "classic"));
    /* A quorum queue would otherwise delete a message on its 21st return, though no application had seen it. */
    if (spec->quorum && !json_object_get(given, "x-delivery-limit")) put_long(map, "x-delivery-limit", -1);
    if (spec->prioritised && !spec->quorum && !json_object_get(given, "x-max-priority") &&
        !json_object_get(given, "x-queue-type"))
        put_long(map, "x-max-priority", 9);
    if (spec->single_active && !json_object_get(given, "x-single-active-consumer"))
        put_bool(map, "x-single-active-consumer", true);
    if (spec->sink) put_long(map, "x-max-length", 0);
    if (spec->fingerprint) put_string(map, FINGERPRINT_ARGUMENT, jg_span_text(spec->fingerprint));
    if (spec->delay_ms) {
        put_long(map, "x-message-ttl", (int64_t)spec->delay_ms);
        put_string(map, "x-dead-letter-exchange", jg_span_text(spec->dead_letter_exchange));
        put_string(map, "x-dead-letter-strategy", JG_LITERAL("at-least-once"));
        put_string(map, "x-overflow", JG_LITERAL("reject-publish"));
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)given, key, value) {
        if (json_is_string(value))
            put_string(map, key, jg_span_text(json_string_value(value)));
        else if (json_is_integer(value))
            put_long(map, key, json_integer_value(value));
        else
            put_bool(map, key, json_is_true(value));
    }
}

void declare_queue(struct jg_link *link, struct queue_spec spec, job_step *next) {
    address_named(link, "/queues/");
    pn_data_t *body = management_request(link, "PUT");
    if (!body) return;
    enter_map(body, NULL);
    put_bool(body, "durable", !spec.exclusive);
    put_bool(body, "exclusive", spec.exclusive);
    put_bool(body, "auto_delete", false);
    enter_map(body, "arguments");
    put_arguments(body, &spec);
    management_send(link, next);
}

void declare_fanout(struct jg_link *link, bool temporary, job_step *next) {
    address_named(link, "/exchanges/");
    pn_data_t *body = management_request(link, "PUT");
    if (!body) return;
    enter_map(body, NULL);
    put_string(body, "type", JG_LITERAL("fanout"));
    put_bool(body, "durable", !temporary);
    put_bool(body, "auto_delete", temporary);
    management_send(link, next);
}

void bind_to(struct jg_link *link, struct jg_span exchange, const char *destination_key, struct jg_span pattern,
             job_step *next) {
    struct jg_broker *broker = link->broker;
    jg_buffer_clear(&broker->address);
    jg_write_span(&broker->address, JG_LITERAL("/bindings"));
    pn_data_t *body = management_request(link, "POST");
    if (!body) return;
    jg_buffer_truncate(&broker->address, 0);
    write_hash_pattern(pattern, &broker->address);
    enter_map(body, NULL);
    put_string(body, "source", exchange);
    put_string(body, destination_key, jg_buffer_span(&broker->name));
    put_string(body, "binding_key", jg_buffer_span(&broker->address));
    enter_map(body, "arguments");
    if (broker->address.failed)
        job_fail(link, JG_FAULT_LIMIT, "no memory is left for a management request");
    else
        management_send(link, next);
}

bool find_argument(pn_data_t *queue, const char *key) {
    if (!jg_data_find(queue, "arguments") || pn_data_type(queue) != PN_MAP || !pn_data_enter(queue)) return false;
    while (pn_data_next(queue)) {
        bool found = jg_span_is(jg_data_text(queue), key);
        if (pn_data_next(queue) && found) return true;
    }
    return false;
}

/* Proton's getters give 0 for a value of another type. */
static int64_t read_number(pn_data_t *data) {
    return pn_data_get_long(data) + pn_data_get_int(data) + pn_data_get_short(data) + pn_data_get_byte(data) +
           pn_data_get_uint(data) + (int64_t)pn_data_get_ulong(data);
}

void read_facts(struct jg_broker *broker) {
    pn_data_t *queue = management_response(broker);
    struct queue_facts *facts = &broker->facts;
    struct jg_span type = jg_data_find(queue, "type") ? jg_data_text(queue) : JG_ABSENT;
    facts->quorum = jg_span_is(type, "quorum");
    facts->stream = jg_span_is(type, "stream");
    facts->consumers = jg_data_find(queue, "consumer_count") ? (size_t)read_number(queue) : 0;
    facts->unlimited = find_argument(queue, "x-delivery-limit") && read_number(queue) < 0;
    facts->dead_letters = find_argument(queue, "x-dead-letter-exchange");
    facts->single_active = find_argument(queue, "x-single-active-consumer") && pn_data_get_bool(queue);
}
