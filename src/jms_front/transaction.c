/* Local transactions. Sends and acknowledgements are held until the commit, so a rollback never reaches the broker and
 * cannot make it redeliver what the client still holds. */
#include "consumer.h"

#define XA_REFUSAL \
    "XA transactions are not available through jmsgate, which could not keep a prepared one: use local transactions"

static struct transaction *transaction_of(struct jg_commit *commit) {
    return JG_CONTAINER(commit, struct transaction, commit);
}

static struct transaction *lookup(const struct front *front, const struct ow_id *id) {
    return JG_FIND(&front->transactions, JG_KEY(id->value), struct transaction, entry);
}

struct transaction *transaction_find(struct front *front, const struct ow_id *id, struct jg_cause *cause) {
    struct transaction *transaction =
        id->type == OW_LOCAL_TRANSACTION_ID && check_own(front, id, cause) ? lookup(front, id) : NULL;
    if (transaction && transaction->step == TRANSACTION_OPEN) return transaction;
    if (id->type == OW_XA_TRANSACTION_ID)
        jg_cause_set(cause, JG_FAULT_UNSUPPORTED, XA_REFUSAL);
    else if (transaction)
        jg_cause_set(cause, JG_FAULT_STATE, "the transaction is being committed");
    else
        jg_cause_set(cause, JG_FAULT_ROLLED_BACK, "the transaction was not begun on this connection");
    return NULL;
}

/* After a rollback the client redelivers from its own memory, so its inputs stay outstanding. */
static void transaction_free(struct transaction *transaction, bool committed, bool stored) {
    for (struct delivery *delivery; (delivery = JG_POP(&transaction->inputs, struct delivery, input));) {
        if (committed)
            delivery_consume(delivery);
        else if (!delivery->consumer)
            delivery_return(delivery, true);
    }
    jg_commit_end(&transaction->commit, stored);
    jg_table_remove(&transaction->front->transactions, &transaction->entry);
    jg_list_remove(&transaction->node);
    jg_span_free(transaction->id);
    free(transaction);
}

void transactions_roll_back(struct front *front) {
    JG_EACH (transaction, &front->transaction_list, struct transaction, node) {
        if (transaction->step == TRANSACTION_OPEN) transaction_free(transaction, false, false);
    }
}

static void committed(struct transaction *transaction) {
    struct front *front = transaction->front;
    front->unanswered--;
    answer(front, transaction->reply, NULL);
    transaction_free(transaction, true, true);
}

static void rolled_back(struct transaction *transaction) {
    struct front *front = transaction->front;
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_ROLLED_BACK, "the transaction was rolled back: %s", transaction->commit.cause.text);
    front->unanswered--;
    jg_log(JG_INFO, front->connection->name, "%s", cause.text);
    answer_exception(front, transaction->reply, ow_exception_class(cause.fault, front->peer.is_jakarta), cause.text);
    transaction_free(transaction, false, false);
}

/* The client's memory of its inputs can no longer be trusted, so the connection ends and the broker redelivers. */
static void in_doubt(struct transaction *transaction, const struct jg_cause *why) {
    struct front *front = transaction->front;
    struct jg_cause cause;
    jg_cause_set(&cause, JG_FAULT_UNAVAILABLE,
                 "the result of the commit is unknown, and its sends may have been stored: %s", why->text);
    front->unanswered--;
    answer_exception(front, transaction->reply, ow_exception_class(cause.fault, front->peer.is_jakarta), cause.text);
    transaction_free(transaction, false, !transaction->id.at);
    front_end(front, &cause);
}

static void publish(struct transaction *transaction, const struct jg_cause *failure) {
    if (failure) jg_commit_spoil(&transaction->commit, failure);
    transaction->step = TRANSACTION_PUBLISHING;
    jg_commit_publish(&transaction->commit);
}

static void drop_spare(struct front *front) {
    if (front->spare) jg_span_free(front->spare->id);
    free(front->spare);
    front->spare = NULL;
}

/* Sent along with a discharge, it saves the next commit a round trip. */
static void declare_spare(struct front *front) {
    if (front->spare || !jg_link_traits(front->coordinator)->lasting_transactions) return;
    front->spare = calloc(1, sizeof *front->spare);
    if (!front->spare) return;
    front->spare->front = front;
    front->spare->step = TRANSACTION_DECLARING;
    if (!jg_link_declare(front->coordinator, front->spare)) drop_spare(front);
}

static void declare(struct transaction *transaction) {
    struct front *front = transaction->front;
    transaction->step = TRANSACTION_DECLARING;
    if (front->spare && front->spare->id.at) {
        transaction->id = front->spare->id;
        front->spare->id = JG_ABSENT;
        drop_spare(front);
        publish(transaction, NULL);
    } else if (!jg_link_declare(front->coordinator, transaction)) {
        publish(transaction, &jg_out_of_memory);
    }
}

static void declared(struct transaction *transaction, const struct jg_cause *cause) {
    static const struct jg_cause no_id = {JG_FAULT_REJECTED, "the broker began no transaction"};
    struct front *front = transaction->front;
    struct jg_span id = jg_link_declared(front->coordinator);
    if (!cause && id.at) transaction->id = jg_span_copy(id);
    if (transaction != front->spare)
        publish(transaction, cause ? cause : transaction->id.at ? NULL : &no_id);
    else if (!transaction->id.at)
        drop_spare(front);
}

static void coordinator_outcome(void *context, const struct jg_cause *cause) {
    struct transaction *transaction = context;
    if (transaction->step == TRANSACTION_DECLARING) {
        declared(transaction, cause);
    } else if (transaction->commit.cause.fault) {
        rolled_back(transaction);
    } else if (!cause) {
        committed(transaction);
    } else if (cause->fault == JG_FAULT_ROLLED_BACK && jg_list_empty(&transaction->inputs)) {
        jg_commit_spoil(&transaction->commit, cause);
        rolled_back(transaction);
    } else {
        in_doubt(transaction, cause);
    }
}

static void coordinator_ready(void *owner) {
    struct front *front = owner;
    front->coordinator_ready = true;
    JG_EACH (transaction, &front->transaction_list, struct transaction, node) {
        if (transaction->step == TRANSACTION_QUEUED) declare(transaction);
    }
}

/* The broker rolls back whatever was declared on a link that ends. */
static void coordinator_ended(void *owner, const struct jg_cause *cause) {
    struct front *front = owner;
    front->coordinator_absent = !front->coordinator_ready && cause->fault == JG_FAULT_UNSUPPORTED;
    front->coordinator = NULL;
    front->coordinator_ready = false;
    drop_spare(front);
    JG_EACH (transaction, &front->transaction_list, struct transaction, node) {
        if (transaction->step == TRANSACTION_QUEUED || transaction->step == TRANSACTION_DECLARING)
            publish(transaction, front->coordinator_absent ? NULL : cause);
        else if (transaction->step == TRANSACTION_PUBLISHING && transaction->id.at)
            jg_commit_spoil(&transaction->commit, cause);
        else if (transaction->step == TRANSACTION_DISCHARGING && transaction->commit.cause.fault)
            rolled_back(transaction);
        else if (transaction->step == TRANSACTION_DISCHARGING)
            in_doubt(transaction, cause);
    }
}

/* Spoils the commit if the broker has taken an input back. Returns whether it holds any for us. */
static bool check_inputs(struct transaction *transaction) {
    bool any = false;
    JG_EACH (delivery, &transaction->inputs, struct delivery, input) {
        any |= delivery->pn != NULL;
        if (delivery_lost(delivery) && !transaction->commit.cause.fault)
            jg_cause_set(&transaction->commit.cause, JG_FAULT_ROLLED_BACK,
                         "the broker has taken back a message that the transaction received");
    }
    return any;
}

void transaction_prepared(struct jg_commit *commit) {
    static const struct jg_link_ops ops = {
        .ready = coordinator_ready, .ended = coordinator_ended, .outcome = coordinator_outcome};
    struct transaction *transaction = transaction_of(commit);
    struct front *front = transaction->front;
    struct jg_cause cause;
    /* One send and nothing else is atomic by itself. */
    bool atomic = !check_inputs(transaction) && commit->outgoing <= 1;
    if (atomic || commit->cause.fault || front->coordinator_absent ||
        jg_broker_supports(front->broker, JG_FEATURE_TRANSACTIONS) != JG_NATIVE) {
        publish(transaction, NULL);
    } else if (front->coordinator_ready) {
        declare(transaction);
    } else {
        transaction->step = TRANSACTION_QUEUED;
        if (!front->coordinator)
            front->coordinator =
                jg_broker_open(front->broker, &(struct jg_want){.purpose = JG_FOR_TRANSACTIONS}, &ops, front, &cause);
        if (!front->coordinator) publish(transaction, &cause);
    }
}

static void discharge(struct transaction *transaction) {
    bool fail = transaction->commit.cause.fault;
    JG_EACH (delivery, &transaction->inputs, struct delivery, input) {
        if (!fail) delivery_accept(delivery, transaction->id);
    }
    transaction->step = TRANSACTION_DISCHARGING;
    if (jg_link_discharge(transaction->front->coordinator, transaction->id, fail, transaction))
        declare_spare(transaction->front);
    else
        in_doubt(transaction, &jg_out_of_memory);
}

/* Inputs are accepted last: without a coordinator, none is removed before every output is stored. */
void transaction_published(struct jg_commit *commit) {
    struct transaction *transaction = transaction_of(commit);
    (void)check_inputs(transaction);
    if (transaction->id.at && transaction->front->coordinator_ready)
        discharge(transaction);
    else if (!commit->cause.fault)
        committed(transaction);
    else if (!transaction->id.at && (commit->accepted || commit->in_doubt))
        in_doubt(transaction, &commit->cause);
    else
        rolled_back(transaction);
}

static bool begin(struct front *front, const struct ow_id *id, struct jg_cause *cause) {
    if (!check_own(front, id, cause)) return false;
    if (lookup(front, id)) return true;
    if (!check_room(front, &front->transactions, "open transactions", cause)) return false;
    struct transaction *transaction = calloc(1, sizeof *transaction);
    if (!transaction) return jg_no_memory(cause);
    transaction->front = front;
    transaction->number = id->value;
    jg_commit_init(&transaction->commit, &front->relay);
    jg_list_init(&transaction->inputs);
    jg_table_add(&front->transactions, &transaction->entry, JG_KEY(transaction->number));
    jg_list_append(&front->transaction_list, &transaction->node);
    return true;
}

/* A transaction manager retries for ever unless the error says "rolled back", and expects a list when it recovers. */
static bool handle_xa(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    int8_t step = command->transaction_info.step;
    if (step == OW_RECOVER)
        send_command(front,
                     &(struct ow_command){.type = OW_DATA_ARRAY_RESPONSE, .response = {.correlation_id = command->id}});
    else if (step == OW_ROLLBACK || step == OW_FORGET)
        answer(front, reply_to(command), NULL);
    else if (step == OW_BEGIN)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED, XA_REFUSAL);
    else
        answer_exception(front, reply_to(command), JG_LITERAL("javax.transaction.xa.XAException"),
                         XA_REFUSAL ". xaErrorCode:100");
    return true;
}

bool handle_transaction_info(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    const struct ow_transaction_info *info = &command->transaction_info;
    if (info->transaction.type != OW_LOCAL_TRANSACTION_ID) return handle_xa(front, command, cause);
    if (info->step == OW_BEGIN) {
        if (!begin(front, &info->transaction, cause)) return false;
        answer(front, reply_to(command), NULL);
        return true;
    }
    if (info->step != OW_COMMIT_ONE_PHASE && info->step != OW_ROLLBACK)
        return jg_fail(cause, JG_FAULT_STATE, "a local transaction can only be committed or rolled back");

    struct transaction *transaction = transaction_find(front, &info->transaction, cause);
    if (info->step == OW_ROLLBACK && (transaction || cause->fault == JG_FAULT_ROLLED_BACK)) {
        if (transaction) transaction_free(transaction, false, false);
        answer(front, reply_to(command), NULL);
        return true;
    }
    if (!transaction) return false;
    transaction->reply = reply_to(command);
    transaction->step = TRANSACTION_CHECKING;
    front->unanswered++;
    jg_commit_start(&transaction->commit);
    return true;
}
