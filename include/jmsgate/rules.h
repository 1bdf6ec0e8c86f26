/* Mapping rules: loaded from JSON, immutable afterwards, shared between workers by reference count. */
#pragma once

#include "jmsgate/document.h"
#include "jmsgate/message.h"
#include "jmsgate/metrics.h"

struct jg_rules;

/* The built-in defaults, then the file or folder at `path` unless that is NULL. A cause names file, place and mistake.
 */
struct jg_rules *jg_rules_load(const char *path, struct jg_cause *cause);
struct jg_rules *jg_rules_ref(struct jg_rules *rules);
void jg_rules_unref(struct jg_rules *rules);

/* Reads the file at `path`, or the rules files of that folder in name order, until `visit` fails. */
typedef bool jg_rules_visitor(void *context, const struct jg_document *document, struct jg_cause *cause);
JG_CHECKED bool jg_rules_each_file(const char *path, jg_rules_visitor *visit, void *context, struct jg_cause *cause);

/* A JMS destination's name on the AMQP side (JG_TO_AMQP) or the reverse. *out is `in` when no rule rewrites it, and
 * that costs next to nothing when no rule rewrites any. Temporary destinations are never rewritten. */
JG_CHECKED bool jg_rules_rewrite(const struct jg_rules *rules, enum jg_direction direction, struct jg_destination in,
                                 struct jg_arena *arena, struct jg_destination *out);

/* Refuses a consumer's wildcard name if the one address that it is rewritten to would miss some of its destinations. */
JG_CHECKED bool jg_rules_check_wildcard(const struct jg_rules *rules, struct jg_destination wildcard,
                                        struct jg_cause *cause);

/* The rules that can apply to one destination, named as the JMS side names it. It holds a reference to them. */
struct jg_plan;
struct jg_plan *jg_plan_new(struct jg_rules *rules, struct jg_destination destination);
void jg_plan_free(struct jg_plan *plan);
const struct jg_rules *jg_plan_rules(const struct jg_plan *plan);

/* Changes properties, headers and body; not the destination or reply-to. `now` is in epoch milliseconds.
 * The message may borrow from the plan afterwards. */
JG_CHECKED bool jg_plan_apply(const struct jg_plan *plan, enum jg_direction direction, int64_t now,
                              struct jg_message *message, struct jg_cause *cause);

/* Names the next rule that matches a message, before jg_plan_apply, or gives NULL. *cursor starts at 0. */
const char *jg_plan_next_match(const struct jg_plan *plan, enum jg_direction direction,
                               const struct jg_message *message, size_t *cursor);

/* For a broker's filter: the name that a property or header which a consumer sees after jg_plan_apply(direction) has
 * before it. False if no one name holds the same value for every message (set, dropped, retyped, moved, ...). */
bool jg_plan_source_name(const struct jg_plan *plan, enum jg_direction direction, struct jg_span seen,
                         struct jg_span *source);

/* The same for a destination that may be a wildcard or a composite: false also unless all that it stands for agree,
 * and without memory. *source borrows from `seen` or the rules. */
bool jg_rules_source_name(struct jg_rules *rules, struct jg_destination destination, enum jg_direction direction,
                          struct jg_span seen, struct jg_span *source);

struct jg_dedup_settings {
    bool enabled, content, group_scope, require_id, message_id, on_delivery;
    bool check_inherited;
    uint64_t window_ms;
    const struct jg_span *id_properties;
    size_t id_property_count;
    struct jg_span stamp; /* the property that gets the content hash in hex; absent for none */
};

/* The settings for a message that has not had rules applied yet. They borrow from the plan. */
void jg_plan_dedup(const struct jg_plan *plan, enum jg_direction direction, const struct jg_message *message,
                   struct jg_dedup_settings *settings);

/* The `queue` key: how a queue is created, and what the operator vouches for. */
struct jg_queue_settings {
    bool create;                 /* on first use; default true */
    bool quorum;                 /* "type": "quorum" instead of "classic" */
    bool single_active_consumer; /* affinity for groups and exclusive consumers */
    bool ignore_groups;          /* group ids are only carried, and several consumers may share a group */
    bool delivery_limit_handled; /* a policy lifts a quorum queue's delivery limit */
    const json_t *arguments;     /* an object of strings, whole numbers and booleans, or NULL; only to be read */
    struct jg_span dead_letter;  /* the queue for poison messages; default ActiveMQ.DLQ */
};

const struct jg_queue_settings *jg_plan_queue(const struct jg_plan *plan);
