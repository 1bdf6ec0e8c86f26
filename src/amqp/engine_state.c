/* Delivery states, error conditions and the small trees in performatives. Proton has no API for transactions. */
#include "jmsgate/amqp_engine.h"

#include <proton/codec.h>

#include "jmsgate/text.h"

static const struct {
    const char *name;
    enum jg_fault fault;
} conditions[] = {
    /* The first row of a name is its meaning, and the first row of a fault is its name. */
    {"amqp:unauthorized-access", JG_FAULT_DENIED},
    {"amqp:not-found", JG_FAULT_DESTINATION},
    {"amqp:resource-deleted", JG_FAULT_DESTINATION},
    {"amqp:decode-error", JG_FAULT_FORMAT},
    {"amqp:link:message-size-exceeded", JG_FAULT_TOO_LARGE},
    {"amqp:resource-limit-exceeded", JG_FAULT_LIMIT},
    {"amqp:resource-locked", JG_FAULT_IN_USE},
    {"amqp:illegal-state", JG_FAULT_STATE},
    {"amqp:not-implemented", JG_FAULT_UNSUPPORTED},
    {"amqp:transaction:rollback", JG_FAULT_ROLLED_BACK},
    {"amqp:transaction:timeout", JG_FAULT_ROLLED_BACK},
    {"amqp:connection:forced", JG_FAULT_UNAVAILABLE},
    {"amqp:link:detach-forced", JG_FAULT_UNAVAILABLE},
    {"amqp:precondition-failed", JG_FAULT_REJECTED},
    {"amqp:invalid-field", JG_FAULT_REJECTED},
    {"amqp:invalid-field", JG_FAULT_SELECTOR},
    {"amqp:invalid-field", JG_FAULT_CLIENT_ID},
    {"amqp:not-allowed", JG_FAULT_REJECTED},
    {"amqp:not-allowed", JG_FAULT_PROTOCOL},
};

static void describe(struct jg_span name, struct jg_span description, struct jg_cause *cause) {
    size_t row = 0;
    while (row < JG_COUNT(conditions) && !jg_span_is(name, conditions[row].name)) row++;
    enum jg_fault fault = row < JG_COUNT(conditions) ? conditions[row].fault : JG_FAULT_REJECTED;
    int shown = description.size < 320 ? (int)description.size : 320;
    if (shown)
        jg_cause_set(cause, fault, "%.*s (%.*s)", shown, (const char *)description.at, JG_SHOW(name));
    else
        jg_cause_set(cause, fault, "%.*s", JG_SHOW(name));
}

void jg_condition_read(pn_condition_t *condition, const char *otherwise, struct jg_cause *cause) {
    if (pn_condition_is_set(condition))
        describe(jg_span_text(pn_condition_get_name(condition)), jg_span_text(pn_condition_get_description(condition)),
                 cause);
    else
        jg_cause_set(cause, JG_FAULT_UNAVAILABLE, "%s", otherwise);
}

void jg_condition_write(pn_condition_t *condition, const struct jg_cause *cause) {
    size_t row = 0;
    while (row < JG_COUNT(conditions) && conditions[row].fault != cause->fault) row++;
    pn_condition_set_name(condition, row < JG_COUNT(conditions) ? conditions[row].name : "amqp:internal-error");
    struct jg_cause shown = *cause;
    pn_condition_set_description(condition, jg_cause_as_utf8(&shown));
}

static bool enter_list(pn_data_t *data) {
    return pn_data_next(data) && pn_data_type(data) == PN_LIST && pn_data_enter(data);
}

/* Enters the next value if it is a described one, and returns its numeric descriptor; else 0. */
static uint64_t enter_described(pn_data_t *data) {
    if (!pn_data_next(data) || !pn_data_is_described(data) || !pn_data_enter(data) || !pn_data_next(data)) return 0;
    return pn_data_get_ulong(data);
}

uint64_t jg_delivery_outcome(pn_delivery_t *delivery, struct jg_span *transaction) {
    uint64_t state = pn_delivery_remote_state(delivery);
    *transaction = JG_ABSENT;
    if (state != JG_AMQP_TRANSACTIONAL && state != JG_AMQP_DECLARED) return state == PN_RECEIVED ? 0 : state;
    pn_data_t *data = pn_disposition_data(pn_delivery_remote(delivery));
    pn_data_rewind(data);
    if (!enter_list(data) || !pn_data_next(data)) return 0;
    *transaction = jg_data_text(data);
    return state == JG_AMQP_DECLARED ? state : enter_described(data);
}

void jg_delivery_rejection(pn_delivery_t *delivery, struct jg_cause *cause) {
    pn_disposition_t *remote = pn_delivery_remote(delivery);
    struct jg_span transaction;
    jg_cause_set(cause, JG_FAULT_REJECTED, "rejected, with no reason given");
    if (pn_disposition_type(remote) == PN_REJECTED) {
        if (pn_condition_is_set(pn_disposition_condition(remote)))
            jg_condition_read(pn_disposition_condition(remote), "", cause);
    } else if (jg_delivery_outcome(delivery, &transaction) == PN_REJECTED) {
        pn_data_t *data = pn_disposition_data(remote);
        if (!enter_list(data) || !enter_described(data) || !enter_list(data) || !pn_data_next(data)) return;
        struct jg_span name = jg_data_text(data);
        describe(name, pn_data_next(data) ? jg_data_text(data) : JG_ABSENT, cause);
    }
}

static void update(pn_delivery_t *delivery, uint64_t state, struct jg_span transaction, uint64_t outcome) {
    pn_data_t *data = pn_disposition_data(pn_delivery_local(delivery));
    pn_data_clear(data);
    pn_data_put_list(data);
    pn_data_enter(data);
    pn_data_put_binary(data, pn_bytes(transaction.size, (const char *)transaction.at));
    if (outcome) {
        pn_data_put_described(data);
        pn_data_enter(data);
        pn_data_put_ulong(data, outcome);
        pn_data_put_list(data);
        pn_data_exit(data);
    }
    pn_data_exit(data);
    pn_delivery_update(delivery, state);
}

void jg_delivery_update_in(pn_delivery_t *delivery, struct jg_span transaction, uint64_t outcome) {
    update(delivery, JG_AMQP_TRANSACTIONAL, transaction, outcome);
}

void jg_delivery_declare(pn_delivery_t *delivery, struct jg_span transaction) {
    update(delivery, JG_AMQP_DECLARED, transaction, 0);
}

void jg_data_put_symbol(pn_data_t *data, const char *symbol) {
    pn_data_put_symbol(data, pn_bytes(strlen(symbol), symbol));
}

struct jg_span jg_data_text(pn_data_t *data) {
    pn_type_t type = pn_data_type(data);
    if (type != PN_STRING && type != PN_SYMBOL && type != PN_BINARY) return JG_ABSENT;
    pn_bytes_t bytes = pn_data_get_bytes(data);
    return jg_span_of(bytes.start ? bytes.start : "", bytes.size);
}

bool jg_data_has_symbol(pn_data_t *data, const char *symbol) {
    pn_data_rewind(data);
    if (!pn_data_next(data)) return false;
    if (pn_data_type(data) != PN_ARRAY && pn_data_type(data) != PN_LIST) return jg_span_is(jg_data_text(data), symbol);
    pn_data_enter(data);
    while (pn_data_next(data))
        if (jg_span_is(jg_data_text(data), symbol)) return true;
    return false;
}

bool jg_data_find(pn_data_t *data, const char *key) {
    pn_data_rewind(data);
    if (!pn_data_next(data) || pn_data_type(data) != PN_MAP || !pn_data_enter(data)) return false;
    while (pn_data_next(data)) {
        bool found = jg_span_is(jg_data_text(data), key);
        if (!pn_data_next(data)) return false;
        if (found) return true;
    }
    return false;
}
