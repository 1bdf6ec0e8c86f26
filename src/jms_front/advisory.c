/* The advisories about temporary destinations, to which every Java connection subscribes. They are served here. */
#include "consumer.h"

static const char *const topics[] = {
    [JG_TEMP_QUEUE] = "ActiveMQ.Advisory.TempQueue", [JG_TEMP_TOPIC] = "ActiveMQ.Advisory.TempTopic"};

unsigned advisory_kinds(struct jg_destination topic) {
    unsigned kinds = 0;
    for (struct jg_destination part; jg_next_leg(&topic, &part);) {
        enum jg_kind kind = jg_span_is(part.name, topics[JG_TEMP_QUEUE]) ? JG_TEMP_QUEUE : JG_TEMP_TOPIC;
        if (part.kind != JG_TOPIC || !jg_span_is(part.name, topics[kind])) return 0;
        kinds |= 1U << kind;
    }
    return kinds;
}

struct audience {
    struct consumer *consumer;
    struct jg_arena arena;
};

static void tell(void *context, struct jg_destination destination, bool removed) {
    struct audience *audience = context;
    struct ow_command command = {.type = OW_MESSAGE_DISPATCH};
    struct ow_message *message = &command.message_dispatch.message;
    message->type = OW_MESSAGE;
    message->destination = (struct ow_destination){OW_TOPIC, jg_span_text(topics[destination.kind])};
    message->advisory.remove = removed;
    if (audience->consumer->advised_kinds & 1U << destination.kind &&
        jg_destination_to_openwire(destination, &audience->arena, &message->advisory.destination))
        (void)dispatch_send(audience->consumer, &command);
}

void advisories_send(struct front *front, bool urgent) {
    if (!urgent && front->connection->pipes[JG_CLIENT].out.size > JG_HIGH_WATER) return;
    JG_EACH (consumer, &front->watchers, struct consumer, attention) {
        struct audience audience = {.consumer = consumer};
        directory_changes(&front->shared->directory, &consumer->advised_up_to, tell, &audience);
        jg_arena_deinit(&audience.arena);
    }
}
