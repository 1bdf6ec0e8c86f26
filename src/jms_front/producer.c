/* Producers and their sends. A command is answered only when the broker has answered for each of its parts. */
#include "internal.h"

enum {
    MOST_SPARE_TICKETS = 1024,
    MESSAGE_OVERHEAD = 1024, /* what a client charges its producer window on top of content and properties */
};

struct producer {
    struct jg_entry entry;
    struct member_key key;
    struct jg_list node;
    struct jg_destination destination; /* JG_NOWHERE for an anonymous one */
    struct outlet *outlet;             /* of its last send */
    struct jg_key resends;
    bool windowed;
};

/* One part of a command. The first part's ticket also holds the answer for all of them. */
struct ticket {
    struct jg_send send;
    struct front *front;
    struct ticket *first;
    size_t remaining;
    struct reply reply;
    const struct jg_cause *failure;
    struct member_key producer;
    int32_t window_size; /* to give back; 0 for none */
    bool opens_producer;
};

static struct ticket *ticket_new(struct front *front, struct ticket *first) {
    struct ticket *ticket = JG_POP(&front->spare_tickets, struct ticket, send.node);
    front->spare_ticket_count -= ticket != NULL;
    if (!ticket) ticket = calloc(1, sizeof *ticket);
    if (!ticket) return NULL;
    ticket->front = front;
    ticket->first = first ? first : ticket;
    ticket->remaining = 0;
    ticket->failure = NULL;
    ticket->window_size = 0;
    ticket->opens_producer = false;
    ticket->first->remaining++;
    return ticket;
}

static void ticket_free(struct ticket *ticket) {
    struct front *front = ticket->front;
    if (front->spare_ticket_count == MOST_SPARE_TICKETS) {
        free(ticket);
        return;
    }
    jg_list_append(front->spare_tickets.next, &ticket->send.node);
    front->spare_ticket_count++;
}

void tickets_free(struct front *front) {
    for (struct ticket *ticket; (ticket = JG_POP(&front->spare_tickets, struct ticket, send.node));) free(ticket);
}

static void free_window(struct front *front, struct member_key producer, int32_t size) {
    struct ow_command command = {.type = OW_PRODUCER_ACK,
                                 .producer_ack = {member_id(front, OW_PRODUCER_ID, producer), size}};
    send_command(front, &command);
}

static void conclude(struct ticket *first, const struct jg_cause *cause) {
    struct front *front = first->front;
    front->unanswered -= first->reply.wanted;
    if (first->window_size) free_window(front, first->producer, first->window_size);
    if (!cause || !first->opens_producer) {
        answer(front, first->reply, cause);
        return;
    }
    refuse(front, first->reply, "refused a producer", cause);
    /* A client that replays believes in its producer whatever we answer; each of its sends will fail by itself. */
    if (!front_replaying(front)) producer_remove(front, first->producer);
}

static void part_done(struct ticket *first, const struct jg_cause *cause) {
    if (--first->remaining) {
        if (cause && !first->failure) first->failure = jg_cause_copy(cause);
        return;
    }
    conclude(first, first->failure ? first->failure : cause);
    if (first->failure) jg_cause_free(first->failure);
    ticket_free(first);
}

static void ticket_done(struct jg_send *send, const struct jg_cause *cause) {
    struct ticket *ticket = JG_CONTAINER(send, struct ticket, send), *first = ticket->first;
    if (ticket != first) ticket_free(ticket);
    part_done(first, cause);
}

/* The ticket counts as one part, which the caller ends with part_done when it has started all the real ones. */
static struct ticket *ticket_begin(struct front *front, struct reply reply) {
    struct ticket *first = ticket_new(front, NULL);
    if (!first) return NULL;
    first->reply = reply;
    front->unanswered += reply.wanted;
    return first;
}

/* The first part uses the first ticket, so that a plain send needs only one. */
static struct ticket *ticket_for_part(struct ticket *first, size_t part, struct jg_cause *cause) {
    if (!part) first->remaining++;
    struct ticket *ticket = part ? ticket_new(first->front, first) : first;
    if (!ticket) (void)jg_no_memory(cause);
    return ticket;
}

void waiters_wake(struct outlet *outlet, const struct jg_cause *cause) {
    for (struct jg_send *send; (send = JG_POP(&outlet->waiters, struct jg_send, node));) ticket_done(send, cause);
}

static bool await_open(struct ticket *first, struct jg_destination destination, size_t part, struct jg_cause *cause) {
    struct outlet *outlet = outlet_acquire(first->front, destination, 0, cause);
    struct ticket *ticket = outlet ? ticket_for_part(first, part, cause) : NULL;
    if (ticket) {
        jg_list_append(&outlet->waiters, &ticket->send.node);
        if (outlet->authorised)
            waiters_wake(outlet, NULL);
        else
            jg_lane_open(&outlet->lane);
    }
    outlet_release(outlet);
    return ticket;
}

bool answer_when_open(struct front *front, struct jg_destination destination, struct reply reply,
                      const struct member_key *producer, struct jg_cause *cause) {
    struct ticket *first = ticket_begin(front, reply);
    if (!first) return jg_no_memory(cause);
    first->opens_producer = producer;
    if (producer) first->producer = *producer;
    bool started = true;
    size_t count = 0;
    /* A temporary destination needs no right, and its link opens while the first send is on its way. */
    for (struct jg_destination part; started && jg_next_leg(&destination, &part);)
        started = jg_kind_is_temporary(part.kind) || await_open(first, part, count++, cause);
    part_done(first, started ? NULL : cause);
    return true;
}

static struct producer *producer_find(const struct front *front, struct member_key key) {
    return JG_FIND(&front->producers, JG_KEY(key), struct producer, entry);
}

static void producer_free(struct front *front, struct producer *producer) {
    jg_table_remove(&front->producers, &producer->entry);
    jg_list_remove(&producer->node);
    outlet_release(producer->outlet);
    jg_span_free(producer->destination.name);
    free(producer);
}

void producer_remove(struct front *front, struct member_key key) {
    struct producer *producer = producer_find(front, key);
    if (producer) producer_free(front, producer);
}

void producers_remove(struct front *front, struct session *session) {
    JG_EACH (producer, &session->producers, struct producer, node) producer_free(front, producer);
}

void producers_describe(const struct session *session, json_t *array) {
    JG_EACH (producer, &session->producers, struct producer, node) {
        struct jg_destination named = producer->destination;
        json_array_append_new(array,
                              json_pack("{s:s+}", "destination", named.kind ? jg_kind_prefix(named.kind) : "(any)",
                                        (const char *)named.name.at));
    }
}

bool handle_producer_info(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    const struct ow_producer_info *info = &command->producer_info;
    struct jg_destination destination = {JG_NOWHERE, JG_ABSENT};
    struct session *session = session_get(front, &info->producer, cause);
    if (!session || (info->destination.type && !read_destination(front, info->destination, &destination, cause)))
        return false;
    producer_remove(front, member_key(&info->producer));
    if (!check_room(front, &front->producers, "producers", cause)) return false;

    struct producer *producer = calloc(1, sizeof *producer);
    if (!producer) return jg_no_memory(cause);
    producer->key = member_key(&info->producer);
    producer->destination = (struct jg_destination){destination.kind, jg_span_copy(destination.name)};
    producer->windowed = info->window_size > 0;
    if (front->identity.may_resend) producer->resends = jg_key_within(&front->identity.sender, JG_KEY(producer->key));
    jg_table_add(&front->producers, &producer->entry, JG_KEY(producer->key));
    jg_list_append(&session->producers, &producer->node);
    if (producer->destination.name.at)
        return answer_when_open(front, destination, reply_to(command),
                                &(struct member_key){info->producer.session, info->producer.value}, cause);
    producer_free(front, producer);
    return jg_no_memory(cause);
}

static struct outlet *outlet_for(struct front *front, struct producer *producer, struct jg_destination destination,
                                 uint64_t delay_ms, struct jg_cause *cause) {
    /* A link may outlast its temporary destination, and some brokers would then make that anew. */
    if (jg_kind_is_temporary(destination.kind) &&
        !resolve_temporary(front, &(struct jg_destination){destination.kind, destination.name}, cause))
        return NULL;
    struct outlet *last = producer->outlet;
    if (last && last->delay_ms == delay_ms && last->lane.destination.kind == destination.kind &&
        jg_span_equal(last->lane.destination.name, destination.name) && outlet_is_current(last))
        return last;
    producer->outlet = outlet_acquire(front, destination, delay_ms, cause);
    outlet_release(last);
    return producer->outlet;
}

/* One part of a send. Rules change a message, so it is read anew for each. */
struct part {
    struct producer *producer;
    struct transaction *transaction;
    struct jg_destination destination;
    size_t index;
};

static bool send_part(struct ticket *first, const struct ow_message *wire, const struct part *part,
                      struct jg_cause *cause) {
    struct front *front = first->front;
    struct jg_message *message = &front->connection->station->message;
    struct outlet *outlet = NULL;
    struct ticket *ticket = NULL;
    if (jg_message_read_openwire(message, wire, front_translation(front, JG_TO_AMQP), cause) &&
        jg_broker_schedule(front->broker, message, front->connection->wall, &front->delay, cause))
        outlet = outlet_for(front, part->producer, part->destination, front->delay.lane_ms, cause);
    if (outlet && part->transaction) return jg_commit_add(&part->transaction->commit, &outlet->lane, message, cause);
    if (outlet) ticket = ticket_for_part(first, part->index, cause);
    if (!ticket) {
        jg_relay_count_refusal(&front->relay, part->destination.name, cause);
        return false;
    }

    /* Each part has sequence numbers of its own, so a resend goes only where the first attempt did not arrive. */
    struct jg_key of_part;
    const struct jg_key *resends = front->identity.may_resend && wire->id.producer.value == wire->producer.value &&
                                           wire->id.producer.session == wire->producer.session
                                       ? &part->producer->resends
                                       : NULL;
    if (resends && part->index) {
        uint64_t index = htobe64(part->index);
        of_part = jg_key_within(resends, JG_KEY(index));
        resends = &of_part;
    }
    ticket->send.lane = &outlet->lane;
    ticket->send.done = ticket_done;
    ticket->send.producer = resends;
    ticket->send.sequence = (uint64_t)wire->id.producer_sequence;
    ticket->send.patient = !first->reply.wanted;
    jg_relay_send(&ticket->send, message);
    return true;
}

/* `unread` is why the message did not arrive whole, or NULL. */
static bool send_message(struct front *front, const struct ow_command *command, const struct jg_cause *unread,
                         struct jg_cause *cause) {
    const struct ow_message *wire = &command->message;
    struct part part = {.producer = producer_find(front, member_key(&wire->producer))};
    struct jg_destination destination;
    if (wire->transaction.type && !(part.transaction = transaction_find(front, &wire->transaction, cause)))
        return false;
    struct ticket *first = ticket_begin(front, reply_to(command));
    bool sent = first || jg_no_memory(cause);
    if (first && part.producer && part.producer->windowed && !command->response_required) {
        first->producer = part.producer->key;
        first->window_size =
            unread ? INT32_MAX : (int32_t)(MESSAGE_OVERHEAD + wire->content.size + wire->properties.size);
    }
    if (unread) *cause = *unread;
    sent = sent && !unread && check_own(front, &wire->producer, cause) &&
           (part.producer || jg_fail(cause, JG_FAULT_STATE, "the producer is closed")) &&
           read_destination(front, wire->destination, &destination, cause);
    if (!sent) jg_relay_count_refusal(&front->relay, wire->destination.name, cause);
    for (; sent && jg_next_leg(&destination, &part.destination); part.index++)
        sent = send_part(first, wire, &part, cause);
    if (sent && !part.index) sent = jg_fail(cause, JG_FAULT_DESTINATION, "the destination's name is empty");

    if (!sent && part.transaction) jg_commit_spoil(&part.transaction->commit, cause);
    if (first)
        part_done(first, sent ? NULL : cause);
    else
        answer(front, reply_to(command), cause);
    return true;
}

bool handle_message(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    return send_message(front, command, NULL, cause);
}

void refuse_oversized(struct front *front, const struct ow_command *command, const struct jg_cause *cause) {
    struct jg_cause other;
    if (!send_message(front, command, cause, &other)) refuse(front, reply_to(command), "refused a send", &other);
}
