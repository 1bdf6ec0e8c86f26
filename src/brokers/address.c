/* JMS names to and from AMQP addresses: what all profiles share. */
#include "internal.h"
#include "jmsgate/text.h"

/* For an address that Java would not keep as a name. */
#define ENCODED JG_VERBATIM "%:"

bool is_verbatim(struct jg_destination destination) {
    return jg_span_starts(destination.name, JG_LITERAL(JG_VERBATIM));
}

static bool has_word(struct jg_span name, const char *wanted) {
    for (struct jg_span word; jg_span_split(&name, '.', &word);)
        if (jg_span_is(word, wanted)) return true;
    return false;
}

bool jg_is_pattern(struct jg_span name) { return has_word(name, "*") || has_word(name, ">"); }

void write_hash_pattern(struct jg_span pattern, struct jg_buffer *out) {
    for (struct jg_span word; jg_span_split(&pattern, '.', &word);) {
        bool rest = jg_span_is(word, ">");
        jg_write_span(out, rest ? JG_LITERAL("#") : word);
        if (rest) return;
        if (pattern.at) jg_write_u8(out, '.');
    }
}

bool refuse_hash_word(struct jg_destination destination, struct jg_cause *cause) {
    return !has_word(destination.name, "#") ||
           jg_fail(cause, JG_FAULT_DESTINATION, "this broker would read the # in %.*s as a wildcard",
                   JG_SHOW(destination.name));
}

struct jg_span virtual_topic_of(struct jg_destination destination) {
    struct jg_span rest = destination.name, consumer;
    bool matches = destination.kind == JG_QUEUE && jg_span_skip(&rest, JG_LITERAL("Consumer.")) &&
                   jg_span_split(&rest, '.', &consumer) && !jg_is_pattern(consumer) &&
                   jg_span_starts(rest, JG_LITERAL("VirtualTopic."));
    return matches ? rest : JG_ABSENT;
}

void plain_write_address(struct jg_destination destination, struct jg_buffer *out) {
    jg_write_span(out, destination.name);
}

bool plain_read_address(struct jg_span address, enum jg_kind hint, struct jg_arena *arena, struct jg_destination *out) {
    (void)arena;
    *out = (struct jg_destination){hint ? hint : JG_QUEUE, address};
    return true;
}

void jg_broker_write_address(const struct jg_broker *broker, struct jg_destination destination, struct jg_buffer *out) {
    if (jg_span_skip(&destination.name, JG_LITERAL(ENCODED)))
        jg_percent_decode(out, destination.name);
    else if (jg_span_skip(&destination.name, JG_LITERAL(JG_VERBATIM)))
        jg_write_span(out, destination.name);
    else
        broker->profile->write_address(destination, out);
}

void address_link(struct jg_link *link) {
    jg_buffer_clear(&link->broker->address);
    jg_broker_write_address(link->broker, link->want.destination, &link->broker->address);
}

bool java_keeps(struct jg_span name) {
    if (!name.size || name.at[0] <= ' ' || name.at[name.size - 1] <= ' ') return false;
    for (size_t i = 0; i < name.size; i++)
        if (name.at[i] == ',' || name.at[i] == '?' || !name.at[i]) return false;
    return true;
}

void jg_write_verbatim(struct jg_buffer *name, struct jg_span address) {
    bool plain = java_keeps(address) && address.at[0] != '%';
    jg_write_span(name, plain ? JG_LITERAL(JG_VERBATIM) : JG_LITERAL(ENCODED));
    if (plain)
        jg_write_span(name, address);
    else
        jg_percent_encode(name, address, "/:");
}

bool jg_broker_read_address(const struct jg_broker *broker, struct jg_span address, enum jg_kind hint,
                            struct jg_arena *arena, struct jg_destination *out) {
    if (!address.size || address.size > JG_MAX_NAME) return false;
    const struct profile *profile = broker->profile;
    *out = (struct jg_destination){hint ? hint : JG_QUEUE, JG_ABSENT};
    /* Where the broker names temporary destinations, the name is its address: then any gateway can send there. */
    if (profile->read_address(address, hint, arena, out) && java_keeps(out->name) && !is_verbatim(*out) &&
        (profile->named_temporaries || !jg_kind_is_temporary(out->kind)))
        return true;
    struct jg_buffer name = {0};
    jg_write_verbatim(&name, address);
    out->name = jg_arena_adopt(arena, &name);
    jg_buffer_deinit(&name);
    return out->name.at;
}

bool jg_broker_names_temporaries(const struct jg_broker *broker) { return broker->profile->named_temporaries; }

struct jg_destination jg_broker_routed_to(const struct jg_broker *broker, struct jg_span bytes) {
    return broker->profile->routed_to ? broker->profile->routed_to(bytes)
                                      : (struct jg_destination){JG_NOWHERE, JG_ABSENT};
}
