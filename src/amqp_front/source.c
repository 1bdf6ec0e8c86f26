/* A receiver's source as a ConsumerInfo: its address and options, durability, browsing and filters. */
#include <stdlib.h>

#include "jmsgate/selector.h"
#include "jmsgate/text.h"
#include "receiver.h"

enum { MAX_SELECTOR = 16 * 1024 }; /* within an OpenWire string, however it is encoded */

static const uint64_t no_local_filter = 0x0000468C00000003, selector_filter = 0x0000468C00000004;

static bool read_flag(struct jg_span value, bool *flag) {
    *flag = jg_span_is(value, "true");
    return *flag || jg_span_is(value, "false");
}

static bool read_priority(struct jg_span value, int8_t *priority) {
    char *end;
    long number = strtol((const char *)value.at, &end, 10); /* the address ends with a NUL */
    *priority = (int8_t)number;
    return value.size && end == (const char *)value.at + value.size && number == *priority;
}

static bool read_options(struct jg_span options, struct ow_consumer_info *info, struct jg_cause *cause) {
    for (struct jg_span option; options.size && jg_span_split(&options, '&', &option);) {
        struct jg_span value = option;
        if (jg_span_skip(&value, JG_LITERAL("consumer.exclusive=")) && read_flag(value, &info->exclusive)) continue;
        if (jg_span_skip(&value, JG_LITERAL("consumer.retroactive=")) && read_flag(value, &info->retroactive)) continue;
        if (jg_span_skip(&value, JG_LITERAL("consumer.priority=")) && read_priority(value, &info->priority)) continue;
        return jg_fail(cause, JG_FAULT_UNSUPPORTED,
                       "'%.*s' is not one of the source options consumer.exclusive=true|false, "
                       "consumer.retroactive=true|false and consumer.priority=-128..127",
                       JG_SHOW(option));
    }
    return true;
}

/* Clients rarely check which filters came back, so one that would be ignored is refused. */
static bool read_filters(pn_data_t *filters, struct ow_consumer_info *info, struct jg_span *selector,
                         struct jg_cause *cause) {
    pn_data_rewind(filters);
    if (!pn_data_next(filters) || pn_data_type(filters) != PN_MAP || !pn_data_enter(filters)) return true;
    while (pn_data_next(filters)) {
        struct jg_span key = jg_data_text(filters), name = JG_ABSENT, text;
        uint64_t code = 0;
        if (!pn_data_next(filters) || pn_data_is_null(filters)) continue;
        if (pn_data_is_described(filters) && pn_data_enter(filters)) {
            pn_data_next(filters);
            code = pn_data_get_ulong(filters);
            name = jg_data_text(filters);
            pn_data_next(filters);
            text = jg_data_text(filters);
            pn_data_exit(filters);
        } else {
            text = jg_data_text(filters);
            if (jg_span_is(key, "jms-selector") || jg_span_is(key, "selector")) code = selector_filter;
        }
        if (code == no_local_filter || jg_span_is(name, "apache.org:no-local-filter:list"))
            info->no_local = true;
        else if ((code == selector_filter || jg_span_is(name, "apache.org:selector-filter:string")) && text.at &&
                 !selector->at)
            *selector = text;
        else
            return jg_fail(cause, JG_FAULT_UNSUPPORTED,
                           "the filter '%.*s' is not supported: only one selector and no-local are", JG_SHOW(key));
    }
    return true;
}

struct renaming {
    struct jg_rules *rules;
    struct jg_destination destination;
    bool changed;
};

static bool write_identifier(void *context, struct jg_span identifier, struct jg_buffer *out) {
    struct renaming *renaming = context;
    struct jg_span source;
    bool known = jg_rules_source_name(renaming->rules, renaming->destination, JG_TO_AMQP, identifier, &source);
    renaming->changed |= !known || !jg_span_equal(source, identifier);
    if (!known || !source.size) return false;
    /* ActiveMQ's selectors have no way to quote a name. */
    for (size_t i = 0; i < source.size; i++) {
        uint8_t byte = source.at[i];
        bool letter = ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_' || byte == '$';
        if (!letter && (i == 0 || byte < '0' || byte > '9')) return false;
    }
    jg_write_span(out, source);
    return true;
}

/* A selector names properties as the client sees them, after the rules; the broker sees them before. Where no rule
 * interferes it goes to the broker as it is, to be judged there. */
static bool set_selector(struct receiver *receiver, struct jg_destination destination, struct jg_span text,
                         struct jg_cause *cause) {
    if (!text.size) return true;
    if (text.size > MAX_SELECTOR || !jg_utf8_valid(text))
        return jg_fail(cause, JG_FAULT_SELECTOR, "the selector is longer than %d bytes, or is not UTF-8", MAX_SELECTOR);
    struct renaming renaming = {receiver->link.front->connection->station->rules, destination, false};
    struct jg_selector *selector = jg_selector_new(text, cause);
    if (!selector) return false;
    struct jg_buffer filter = {0};
    bool whole = jg_selector_write_filter(selector, write_identifier, &renaming, &filter);
    jg_selector_free(selector);
    bool usable = !renaming.changed || (whole && !filter.failed && filter.size <= MAX_SELECTOR);
    text = jg_arena_copy(&receiver->arena, renaming.changed ? jg_buffer_span(&filter) : text);
    jg_buffer_deinit(&filter);
    if (!usable)
        return jg_fail(
            cause, JG_FAULT_SELECTOR,
            "the selector uses a property that a rule sets, drops or changes, or renames for only some of the "
            "source's messages, so the broker cannot judge it");
    return (text.at && jg_utf8_to_java(text, &receiver->arena, &receiver->info.selector)) || jg_no_memory(cause);
}

static bool name_subscription(struct receiver *receiver, struct jg_cause *cause) {
    struct front *front = receiver->link.front;
    struct jg_span name = jg_span_text(pn_link_name(receiver->link.amqp));
    struct jg_span container = jg_span_text(pn_connection_remote_container(front->engine.driver.connection));
    if (!container.size || !name.size || name.size > JG_MAX_NAME || !jg_utf8_valid(name))
        return jg_fail(cause, JG_FAULT_STATE,
                       "a durable subscription needs a container id, and a link name of at most %d bytes of UTF-8",
                       JG_MAX_NAME);
    if (front->shares_container)
        return jg_fail(cause, JG_FAULT_IN_USE,
                       "the durable subscriptions of container '%.*s' belong to another of its connections",
                       JG_SHOW(container));
    name = jg_arena_copy(&receiver->arena, name);
    return (name.at && jg_utf8_to_java(name, &receiver->arena, &receiver->info.subscription) &&
            jg_utf8_to_java(container, &receiver->arena, &receiver->info.client_id)) ||
           jg_no_memory(cause);
}

static bool start_feed(struct receiver *receiver, struct jg_destination destination, struct jg_cause *cause) {
    struct front *front = receiver->link.front;
    const struct ow_consumer_info *info = &receiver->info;
    int64_t serial = ++front->last_serial;
    struct jg_span owner[] = {jg_span_text(jg_kind_prefix(destination.kind)), destination.name};
    if (jg_kind_is_topic(destination.kind)) {
        owner[0] = receiver->link.durable ? info->client_id : jg_span_text(front->id);
        owner[1] = receiver->link.durable ? info->subscription : JG_KEY(serial);
    }
    if (af_name_is_plural(destination.name)) {
        receiver->many_queues = !jg_kind_is_topic(destination.kind);
        destination = (struct jg_destination){0};
    }
    return jg_feed_init(&receiver->feed, &front->relay, destination, owner, info->browser ? 0 : JG_COUNT(owner)) ||
           jg_no_memory(cause);
}

/* One OpenWire consumer serves destinations of one kind: the broker would ignore the others. */
static bool check_leg(const struct front *front, struct jg_destination leg, enum jg_kind kind, struct jg_cause *cause) {
    if (leg.kind != kind)
        return jg_fail(cause, JG_FAULT_UNSUPPORTED,
                       "a composite source cannot mix queues, topics and temporary destinations: use a link for each");
    return !jg_kind_is_temporary(kind) || jg_span_starts(leg.name, jg_span_text(front->id)) ||
           jg_fail(cause, JG_FAULT_DENIED,
                   "only the connection that created a temporary destination may receive from it");
}

/* The JMS side's name for the source, leg by leg, in the receiver's arena. */
static bool resolve_source(struct receiver *receiver, struct jg_destination *out, struct jg_cause *cause) {
    struct front *front = receiver->link.front;
    struct jg_destination rest = receiver->link.address;
    struct jg_buffer name = {0};
    bool sound = true;
    out->kind = JG_NOWHERE;
    for (struct jg_destination leg; sound && jg_next_leg(&rest, &leg);) {
        struct jg_destination resolved;
        sound = af_address_resolve(front, leg, &resolved, cause);
        if (!sound) break;
        if (out->kind)
            jg_write_u8(&name, ',');
        else
            out->kind = resolved.kind;
        jg_write_span(&name, resolved.name);
        sound = check_leg(front, resolved, out->kind, cause);
    }
    out->name = name.failed ? JG_ABSENT : jg_arena_copy(&receiver->arena, jg_buffer_span(&name));
    jg_buffer_deinit(&name);
    return sound && (out->name.at || jg_no_memory(cause)) && af_name_check(out->name, cause);
}

bool af_source_read(struct receiver *receiver, struct jg_cause *cause) {
    struct link *link = &receiver->link;
    struct ow_consumer_info *info = &receiver->info;
    pn_terminus_t *source = pn_link_remote_source(link->amqp);
    struct jg_span options, selector = JG_ABSENT;
    struct jg_destination destination;
    if (!af_address_read(link, &options, cause)) return false;
    if (!link->address.kind) return name_subscription(receiver, cause);
    if (!read_options(options, info, cause) || !read_filters(pn_terminus_filter(source), info, &selector, cause))
        return false;
    if (jg_data_has_symbol(pn_terminus_capabilities(source), "shared"))
        return jg_fail(cause, JG_FAULT_UNSUPPORTED, "OpenWire has no shared subscriptions: use a virtual topic");

    if (!resolve_source(receiver, &destination, cause)) return false;
    /* A rule may give a topic a queue's address, or the reverse. */
    bool topic = jg_kind_is_topic(link->address.kind) || jg_kind_is_topic(destination.kind);
    info->browser = !topic && pn_terminus_get_distribution_mode(source) == PN_DIST_MODE_COPY;
    pn_terminus_set_distribution_mode(pn_link_source(link->amqp),
                                      topic || info->browser ? PN_DIST_MODE_COPY : PN_DIST_MODE_MOVE);
    link->durable = link->address.kind == JG_TOPIC && destination.kind == JG_TOPIC &&
                    pn_terminus_get_durability(source) != PN_NONDURABLE;
    if (link->durable && !name_subscription(receiver, cause)) return false;

    if (!jg_destination_to_openwire(destination, &receiver->arena, &info->destination)) return jg_no_memory(cause);
    return start_feed(receiver, destination, cause) && set_selector(receiver, destination, selector, cause);
}
