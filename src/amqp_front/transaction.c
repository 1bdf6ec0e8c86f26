/* Local transactions. The relay holds the sends and the receivers hold the outcomes, so the broker hears of a
 * transaction only when it is committed. */
#include <proton/message.h>
#include <stdlib.h>

#include "jmsgate/reader.h"
#include "receiver.h"

struct transaction *af_transaction_find(struct front *front, struct jg_span id, struct jg_cause *cause) {
    struct jg_reader in = jg_reader_of(id);
    struct jg_entry *entry = jg_table_find_serial(&front->transactions, jg_read_u64(&in));
    struct transaction *transaction = JG_OWNER(entry, struct transaction, entry);
    if (transaction && !in.left && transaction->commit.state == JG_COMMIT_HOLDING) return transaction;
    jg_cause_set(cause, JG_FAULT_STATE, "the transaction is unknown, or has been discharged");
    return NULL;
}

void af_transaction_miss(struct front *front, pn_delivery_t *transfer) {
    struct jg_span id;
    struct jg_cause cause;
    (void)jg_delivery_outcome(transfer, &id);
    struct transaction *transaction = id.at ? af_transaction_find(front, id, &cause) : NULL;
    jg_cause_set(&cause, JG_FAULT_ROLLED_BACK, "the link of one of its messages ended before that message had arrived");
    if (transaction) jg_commit_spoil(&transaction->commit, &cause);
}

static void answer_discharge(struct transaction *transaction, const struct jg_cause *cause) {
    struct sender *coordinator = transaction->coordinator;
    if (!coordinator || !transaction->discharge) return;
    transaction->coordinator = NULL;
    coordinator->outstanding--;
    af_link_wake(&coordinator->link);
    af_sender_settle(coordinator, transaction->discharge, cause);
}

static void end(struct transaction *transaction, bool committed) {
    struct front *front = transaction->front;
    af_forget(front, &transaction->request);
    jg_commit_end(&transaction->commit, committed);
    af_outcomes_conclude(transaction, committed);
    jg_table_remove(&front->transactions, &transaction->entry);
    jg_list_remove(&transaction->node);
    free(transaction);
}

static void fail(struct transaction *transaction, const struct jg_cause *why) {
    struct jg_cause cause;
    struct jg_connection *connection = transaction->front->connection;
    jg_cause_set(&cause, JG_FAULT_ROLLED_BACK, "the transaction was rolled back: %s", why->text);
    jg_count(&connection->station->metrics->refusals[cause.fault], 1);
    jg_log(JG_WARNING, connection->name, "refused a commit: %s", why->text);
    answer_discharge(transaction, &cause);
    end(transaction, false);
}

static struct ow_command step(const struct transaction *transaction, enum ow_transaction_step which) {
    const struct front *front = transaction->front;
    return (struct ow_command){.type = OW_TRANSACTION_INFO,
                               .transaction_info = {af_id(front, OW_CONNECTION_ID, 0),
                                                    af_id(front, OW_LOCAL_TRANSACTION_ID, transaction->serial),
                                                    (int8_t)which}};
}

static void committed(struct request *request, const struct jg_cause *cause) {
    struct transaction *transaction = JG_CONTAINER(request, struct transaction, request);
    if (cause) {
        fail(transaction, cause);
        return;
    }
    answer_discharge(transaction, NULL);
    end(transaction, true);
}

void af_transaction_prepared(struct jg_commit *commit) {
    struct transaction *transaction = JG_CONTAINER(commit, struct transaction, commit);
    transaction->begun = commit->outgoing || !jg_list_empty(&transaction->deliveries);
    struct ow_command begin = step(transaction, OW_BEGIN);
    if (transaction->begun) af_tell(transaction->front, &begin);
    jg_commit_publish(commit);
}

void af_transaction_published(struct jg_commit *commit) {
    struct transaction *transaction = JG_CONTAINER(commit, struct transaction, commit);
    struct front *front = transaction->front;
    struct ow_command last = step(transaction, commit->cause.fault ? OW_ROLLBACK : OW_COMMIT_ONE_PHASE);
    if (commit->cause.fault) {
        if (transaction->begun) af_tell(front, &last);
        fail(transaction, &commit->cause);
    } else if (transaction->begun) {
        af_outcomes_commit(transaction);
        af_ask_patiently(front, &last, &transaction->request, committed, &front->patient_requests);
    } else {
        committed(&transaction->request, NULL);
    }
}

static bool declare(struct sender *coordinator, pn_delivery_t *transfer, pn_data_t *fields, struct jg_cause *cause) {
    struct front *front = coordinator->link.front;
    if (pn_data_next(fields) && !pn_data_is_null(fields))
        return jg_fail(cause, JG_FAULT_UNSUPPORTED, "only local transactions are supported, not ones with a global id");
    if (front->transactions.count >= af_limits(front)->links)
        return jg_fail(cause, JG_FAULT_LIMIT, "a connection may have %zu open transactions", af_limits(front)->links);
    struct transaction *transaction = malloc(sizeof *transaction);
    if (!transaction) return jg_no_memory(cause);
    *transaction = (struct transaction){.front = front, .coordinator = coordinator, .serial = ++front->last_serial};
    jg_commit_init(&transaction->commit, &front->relay);
    jg_list_init(&transaction->deliveries);
    jg_list_append(&front->open_transactions, &transaction->node);
    jg_table_add_serial(&front->transactions, &transaction->entry, (uint64_t)transaction->serial);
    uint64_t id = htobe64((uint64_t)transaction->serial);
    jg_delivery_declare(transfer, JG_KEY(id));
    pn_delivery_settle(transfer);
    return true;
}

static bool discharge(struct sender *coordinator, pn_delivery_t *transfer, pn_data_t *fields, struct jg_cause *cause) {
    struct jg_span id = pn_data_next(fields) ? jg_data_text(fields) : JG_ABSENT;
    struct transaction *transaction = af_transaction_find(coordinator->link.front, id, cause);
    if (!transaction) return false;
    transaction->coordinator = coordinator;
    transaction->discharge = transfer;
    coordinator->outstanding++;
    if (pn_data_next(fields) && pn_data_get_bool(fields)) {
        answer_discharge(transaction, NULL);
        end(transaction, false);
    } else {
        jg_commit_start(&transaction->commit);
    }
    return true;
}

static bool control(struct sender *coordinator, pn_delivery_t *transfer, pn_data_t *body, struct jg_cause *cause) {
    pn_data_rewind(body);
    if (pn_data_next(body) && pn_data_is_described(body) && pn_data_enter(body) && pn_data_next(body)) {
        bool declares =
            pn_data_get_ulong(body) == JG_AMQP_DECLARE || jg_span_is(jg_data_text(body), "amqp:declare:list");
        bool discharges =
            pn_data_get_ulong(body) == JG_AMQP_DISCHARGE || jg_span_is(jg_data_text(body), "amqp:discharge:list");
        if ((declares || discharges) && pn_data_next(body) && pn_data_type(body) == PN_LIST && pn_data_enter(body))
            return (declares ? declare : discharge)(coordinator, transfer, body, cause);
    }
    return jg_fail(cause, JG_FAULT_FORMAT, "a coordinator takes only declare and discharge messages");
}

void af_transaction_control(struct sender *coordinator, pn_delivery_t *transfer, struct jg_span bytes) {
    struct jg_cause cause;
    pn_message_t *message = pn_message();
    if (message && (!bytes.size || pn_message_decode(message, (const char *)bytes.at, bytes.size)))
        pn_message_clear(message);
    if (message ? !control(coordinator, transfer, pn_message_body(message), &cause) : !jg_no_memory(&cause)) {
        jg_relay_count_refusal(&coordinator->link.front->relay, JG_LITERAL("the coordinator"), &cause);
        af_sender_settle(coordinator, transfer, &cause);
    }
    if (message) pn_message_free(message);
}

void af_transactions_abandon(struct sender *coordinator) {
    JG_EACH (transaction, &coordinator->link.front->open_transactions, struct transaction, node) {
        if (transaction->coordinator != coordinator) continue;
        transaction->coordinator = NULL;
        if (transaction->discharge)
            coordinator->outstanding--;
        else
            end(transaction, false);
    }
}

void af_transactions_free(struct front *front) {
    JG_EACH (transaction, &front->open_transactions, struct transaction, node) end(transaction, false);
    jg_table_deinit(&front->transactions);
}
