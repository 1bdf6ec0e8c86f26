/* Addresses: NAME, queue://NAME, topic://NAME, temp-queue://NAME and temp-topic://NAME, in ActiveMQ's own syntax. */
#include "internal.h"
#include "jmsgate/text.h"

static bool is_blank(uint8_t byte) { return byte <= ' '; } /* as Java trims */

bool af_name_check(struct jg_span name, struct jg_cause *cause) {
    if (name.size > JG_MAX_NAME || !jg_utf8_valid(name))
        return jg_fail(cause, JG_FAULT_DESTINATION, "the address is longer than %d bytes, or is not UTF-8",
                       JG_MAX_NAME);
    if (name.size && (is_blank(name.at[0]) || is_blank(name.at[name.size - 1]) || memchr(name.at, '?', name.size)))
        return jg_fail(cause, JG_FAULT_DESTINATION, "ActiveMQ would cut '%.*s' at its question mark or outer spaces",
                       JG_SHOW(name));
    struct jg_span rest = name.at ? name : JG_LITERAL("");
    for (struct jg_span part; jg_span_split(&rest, ',', &part);) {
        while (part.size && is_blank(part.at[0])) part = jg_span_after(part, 1);
        part = jg_destination_parse(part, JG_QUEUE).name;
        while (part.size && is_blank(part.at[0])) part = jg_span_after(part, 1);
        if (!part.size)
            return jg_fail(cause, JG_FAULT_DESTINATION, "the address '%.*s' has an empty name", JG_SHOW(name));
    }
    return true;
}

bool af_name_is_plural(struct jg_span name) {
    return memchr(name.at, ',', name.size) || memchr(name.at, '*', name.size) || memchr(name.at, '>', name.size);
}

static void write_address(const struct jg_addressing *self, struct jg_destination destination, struct jg_buffer *out) {
    (void)self;
    jg_write_span(out, jg_span_text(jg_kind_prefix(destination.kind)));
    jg_write_span(out, destination.name);
}

static bool read_address(const struct jg_addressing *self, struct jg_span address, enum jg_kind hint,
                         struct jg_arena *arena, struct jg_destination *out) {
    (void)self;
    (void)arena;
    struct jg_cause ignored;
    *out = jg_destination_parse(address, hint ? hint : JG_QUEUE);
    return af_name_check(out->name, &ignored);
}

const struct jg_addressing af_addressing = {write_address, read_address};

static enum jg_kind kind_by_capability(pn_terminus_t *terminus) {
    static const char *const capabilities[] = {
        [JG_TOPIC] = "topic", [JG_TEMP_QUEUE] = "temporary-queue", [JG_TEMP_TOPIC] = "temporary-topic"};
    for (enum jg_kind kind = JG_TOPIC; kind <= JG_TEMP_TOPIC; kind++)
        if (jg_data_has_symbol(pn_terminus_capabilities(terminus), capabilities[kind])) return kind;
    return JG_QUEUE;
}

bool af_address_read(struct link *link, struct jg_span *options, struct jg_cause *cause) {
    pn_terminus_t *terminus = af_asked_terminus(link->amqp);
    struct jg_span text;
    *options = link->owns_node ? JG_ABSENT : jg_span_text(pn_terminus_get_address(terminus));
    if (!options->size || !jg_span_split(options, '?', &text)) return true;
    struct jg_destination address = jg_destination_parse(text, kind_by_capability(terminus));
    if (!af_name_check(address.name, cause)) return false;
    link->address = (struct jg_destination){address.kind, jg_span_copy(address.name)};
    return link->address.name.at || jg_no_memory(cause);
}

bool af_address_resolve(struct front *front, struct jg_destination address, struct jg_destination *out,
                        struct jg_cause *cause) {
    struct jg_station *station = front->connection->station;
    if (!jg_rules_rewrite(station->rules, JG_TO_JMS, address, &station->message.arena, out)) return jg_no_memory(cause);
    return out->name.at == address.name.at || af_name_check(out->name, cause);
}

json_t *af_describe_destination(struct jg_destination destination) {
    if (!destination.kind) return json_string("");
    return json_pack("s+%", jg_kind_prefix(destination.kind), (const char *)destination.name.at, destination.name.size);
}
