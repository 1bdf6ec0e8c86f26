/* The OpenWire ends. A client replays the recorded login; a broker says yes to everything. */
#include <stdlib.h>

#include "jmsgate/openwire.h"
#include "jmsgate/reader.h"
#include "load.h"

struct conversation {
    int32_t command_id;
    size_t answers_due; /* to a client's login */
    /* A broker's one consumer. */
    struct jg_buffer dispatch_head;
    int64_t prefetch;
    bool pulled;
};

static struct ow_command decode(struct jg_span frame) {
    struct ow_command command;
    struct jg_cause cause;
    if (!ow_decode(frame, OW_NEWEST_VERSION, &command, &cause)) die("%s", cause.text);
    return command;
}

static void send_command(struct channel *channel, struct ow_command command) {
    struct conversation *conversation = channel->state;
    command.id = ++conversation->command_id;
    ow_encode(&channel->out, OW_NEWEST_VERSION, &command);
}

/* Takes one whole frame if there is one. */
static bool next_frame(struct jg_span *stream, struct jg_span *frame) {
    struct jg_reader reader = jg_reader_of(*stream);
    *frame = jg_read_span(&reader, jg_read_u32(&reader));
    if (!reader.failed) *stream = jg_span_of(reader.at, reader.left);
    return !reader.failed;
}

static bool prepare(struct sample *sample) {
    if (!sample->size || !ow_is_message(sample->bytes[0])) return false;
    struct ow_command command = decode(jg_span_of(sample->bytes, sample->size));
    struct jg_span connection = command.message.id.producer.connection;
    sample->openwire_sequence = sample->bytes + (connection.at - sample->bytes) + connection.size + 2 * sizeof(int64_t);
    sample->wants_answer = command.response_required;
    return true;
}

/* Loose and uncached, with no keep-alives, so that a recording suits every peer. */
static void offer_wire_format(struct channel *channel) {
    send_command(channel, (struct ow_command){.type = OW_WIRE_FORMAT_INFO,
                                              .wire_format_info = {.version = OW_NEWEST_VERSION,
                                                                   .max_frame_size = INT64_MAX,
                                                                   .provider_name = JG_LITERAL("ActiveMQ"),
                                                                   .provider_version = JG_LITERAL("6.0.0")}});
}

static void subscribe(struct channel *channel, const struct ow_id *producer) {
    struct ow_consumer_info info = {.consumer = *producer,
                                    .destination = {OW_QUEUE, jg_span_text(traffic.queue)},
                                    .selector = jg_span_text(traffic.selector),
                                    .prefetch = PREFETCH,
                                    .dispatch_async = true};
    info.consumer.type = OW_CONSUMER_ID;
    send_command(channel,
                 (struct ow_command){.type = OW_CONSUMER_INFO, .response_required = true, .consumer_info = info});
}

/* A sink puts a consumer in the recorded producer's place; an idle client stops before the session. */
static void log_in(struct channel *channel) {
    struct conversation *conversation = channel->state;
    struct jg_span stream = (channel->end->is_source ? traffic.replayed : traffic.expected).prologue, frame;
    while (next_frame(&stream, &frame)) {
        struct ow_command command = decode(frame);
        if (command.type == OW_WIRE_FORMAT_INFO) continue;
        if (command.type == OW_SESSION_INFO && traffic.idle) break;
        conversation->answers_due += command.response_required;
        if (command.type == OW_PRODUCER_INFO && !channel->end->is_source) {
            subscribe(channel, &command.producer_info.producer);
            continue;
        }
        jg_write_u32(&channel->out, (uint32_t)frame.size);
        jg_write_span(&channel->out, frame);
        conversation->command_id = command.id;
    }
}

static void open_conversation(struct channel *channel) {
    channel->state = must(calloc(1, sizeof(struct conversation)));
    offer_wire_format(channel);
}

static void negotiated(struct channel *channel) {
    struct ow_broker_info info = {.broker = {OW_BROKER_ID, JG_LITERAL("load")}, .name = JG_LITERAL("load")};
    if (channel->end->listens)
        send_command(channel, (struct ow_command){.type = OW_BROKER_INFO, .broker_info = info});
    else
        log_in(channel);
}

static void answered(struct channel *channel) {
    struct conversation *conversation = channel->state;
    if (!conversation->answers_due) {
        traffic.confirmed++;
    } else if (!--conversation->answers_due) {
        traffic.logins++;
        if (channel->end->is_source && !traffic.idle) traffic.feeder = channel;
    }
}

/* A dispatch is this head, a recorded message and a redelivery count. */
static void add_consumer(struct channel *channel, const struct ow_consumer_info *info) {
    if (info->destination.type != OW_QUEUE) return;
    struct conversation *conversation = channel->state;
    struct jg_buffer *head = &conversation->dispatch_head;
    struct ow_command empty = {.type = OW_MESSAGE_DISPATCH,
                               .message_dispatch = {.consumer = info->consumer, .destination = info->destination}};
    ow_encode(head, OW_NEWEST_VERSION, &empty);
    jg_buffer_consume(head, sizeof(uint32_t));
    jg_buffer_truncate(head, head->size - sizeof(bool) - sizeof(uint32_t));
    jg_write_u8(head, true);
    conversation->prefetch = info->prefetch;
    traffic.feeder = channel;
}

static void acknowledged(const struct ow_message_ack *ack) {
    if (ack->ack_type == OW_ACK_STANDARD || ack->ack_type == OW_ACK_INDIVIDUAL)
        traffic.confirmed += (uint64_t)ack->count;
    else if (ack->ack_type != OW_ACK_DELIVERED)
        die("a message got an acknowledgement of type %d", ack->ack_type);
}

/* One acknowledgement covers all that one read brought. */
static void take_dispatch(struct ow_message_ack *ack, const struct ow_message_dispatch *dispatch,
                          struct jg_span frame) {
    if (dispatch->destination.type != OW_QUEUE) return;
    traffic_arrived(&openwire_protocol, frame);
    if (!ack->count++) ack->first = dispatch->message.id;
    ack->last = dispatch->message.id;
    ack->consumer = dispatch->consumer;
    ack->destination = dispatch->destination;
}

static void handle(struct channel *channel, struct jg_span frame, struct ow_message_ack *ack) {
    struct conversation *conversation = channel->state;
    struct ow_command command = decode(frame);
    if (traffic.tape)
        traffic_record(frame);
    else if (ow_is_message(command.type))
        traffic_arrived(&openwire_protocol, frame);
    switch (command.type) {
    case OW_WIRE_FORMAT_INFO: negotiated(channel); break;
    case OW_RESPONSE: answered(channel); break;
    case OW_EXCEPTION_RESPONSE: die("refused: %.*s", JG_SHOW(command.response.exception.message));
    case OW_CONNECTION_ERROR: die("error: %.*s", JG_SHOW(command.connection_error.exception.message));
    case OW_CONSUMER_INFO: add_consumer(channel, &command.consumer_info); break;
    case OW_CONSUMER_CONTROL: conversation->prefetch = command.consumer_control.prefetch; break;
    case OW_MESSAGE_PULL: conversation->pulled = true; break;
    case OW_MESSAGE_ACK: acknowledged(&command.message_ack); break;
    case OW_MESSAGE_DISPATCH: take_dispatch(ack, &command.message_dispatch, frame); break;
    default: break;
    }
    if (command.response_required && channel->end->listens)
        send_command(channel, (struct ow_command){.type = OW_RESPONSE, .response.correlation_id = command.id});
}

static void receive(struct channel *channel) {
    struct ow_message_ack ack = {.ack_type = OW_ACK_STANDARD};
    struct jg_span stream = jg_buffer_span(&channel->in), frame;
    while (next_frame(&stream, &frame)) handle(channel, frame, &ack);
    if (ack.count) send_command(channel, (struct ow_command){.type = OW_MESSAGE_ACK, .message_ack = ack});
    jg_buffer_consume(&channel->in, channel->in.size - stream.size);
}

static void send_message(struct channel *channel) {
    struct conversation *conversation = channel->state;
    const struct sample *sample = traffic_next();
    bool dispatches = channel->end->listens;
    uint32_t command_id = htobe32((uint32_t)++conversation->command_id);
    uint64_t sequences[] = {htobe64(traffic.sent), dispatches ? htobe64(traffic.sent) : 0};
    memcpy(sample->bytes + 1, &command_id, sizeof command_id);
    memcpy(sample->openwire_sequence, sequences, sizeof sequences);

    size_t wrapping = dispatches ? conversation->dispatch_head.size + sizeof(uint32_t) : 0;
    jg_write_u32(&channel->out, (uint32_t)(sample->size + wrapping));
    jg_write_span(&channel->out, jg_buffer_span(&conversation->dispatch_head));
    jg_write(&channel->out, sample->bytes, sample->size);
    if (dispatches)
        jg_write_u32(&channel->out, 0);
    else if (!sample->wants_answer)
        traffic.confirmed++;
}

static void flush(struct channel *channel) {
    struct conversation *conversation = channel->state;
    while (channel == traffic.feeder && traffic_may_send()) {
        bool full = (int64_t)(traffic.sent - traffic.confirmed) >= conversation->prefetch;
        if (channel->end->listens && full && !conversation->pulled) break;
        conversation->pulled = false;
        send_message(channel);
    }
}

static void close_conversation(struct channel *channel) {
    struct conversation *conversation = channel->state;
    jg_buffer_deinit(&conversation->dispatch_head);
    free(conversation);
}

const struct protocol openwire_protocol = {
    "openwire", prepare, openwire_digest, open_conversation, receive, flush, close_conversation,
};
