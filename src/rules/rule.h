/* Rules as they are compiled. Their text is borrowed from the JSON trees that struct jg_rules keeps. */
#pragma once

#include <stdatomic.h>

#include "jmsgate/retype.h"
#include "jmsgate/rules.h"
#include "jmsgate/selector.h"
#include "pattern.h"

enum { UNCHOSEN_PRIORITY = 4 };

struct body_settings {
    bool text_as_data, map_as_json, stream_as_json, infer;
    struct jg_span content_type; /* of text that is sent as data */
};

struct header_defaults {
    uint64_t ttl_ms;
    int64_t priority;
    bool durable, sets_durable;
};

/* Every value that a later rule can override. */
struct settings {
    struct body_settings body;
    struct header_defaults defaults;
    struct jg_dedup_settings dedup;
    struct jg_queue_settings queue;
};

enum section { SECTION_BODY, SECTION_DEFAULTS, SECTION_DEDUP, SECTION_QUEUE, SECTIONS };

enum edit_kind { EDIT_DROP, EDIT_DROP_PREFIX, EDIT_RETYPE, EDIT_SET };

struct edit {
    enum edit_kind kind;
    unsigned directions; /* a bit for each */
    struct jg_field field;
    struct jg_value value; /* for a retype, only its type */
};

/* A rename or a move: a value comes from side[direction] and goes to side[!direction]. */
struct move {
    struct jg_field side[JG_DIRECTIONS];
    const struct rule *rule;
};

struct rule {
    struct rule *next;
    const char *label;

    struct pattern *destinations; /* none for any */
    size_t destination_count;
    unsigned classes, directions; /* a bit for each; no classes for any */
    unsigned one_way;             /* the directions of what has no inverse */
    struct jg_selector *selector;

    struct pattern *address;
    struct edit *edits;
    struct move *moves;
    size_t edit_count, move_count;
    struct settings settings;
    uint32_t given[SECTIONS]; /* a bit for each key */
};

struct jg_rules {
    atomic_size_t references;
    struct jg_arena arena;
    json_t *trees;
    struct rule *first, **end;
    bool rewrites;
};

/* What one pass of the rules does to a message. */
struct effect {
    const struct rule **rules;
    struct move *moves;
    size_t rule_count, move_count;
    struct settings settings; /* body and defaults */
};

/* A destination's rules in one direction. */
struct course {
    bool acts;                              /* on messages */
    bool acts_by_message, dedup_by_message; /* a rule with a class or selector has a say */
    struct effect certain;                  /* of the rules without one */
    struct jg_dedup_settings dedup;
};

struct jg_plan {
    struct jg_rules *rules;
    struct course courses[JG_DIRECTIONS];
    struct jg_queue_settings queue;
    size_t move_count, count;
    const struct rule *candidates[];
};

static inline bool rule_is_conditional(const struct rule *rule) { return rule->classes || rule->selector; }
static inline bool rule_goes(unsigned directions, enum jg_direction direction) { return directions >> direction & 1; }

struct builtin_file {
    const char *name, *text;
};

/* mappings/, as the build embeds it: the defaults first, then the presets. */
enum { BUILTIN_FILES = 4 };
extern const struct builtin_file jg_builtin_files[BUILTIN_FILES];

/* The types that a property can be given, ended by NULL. */
extern const char *const jg_property_types[];
enum jg_type jg_type_named(const char *name);

/* Zeroed memory that lives as long as the rules. */
void *jg_rules_alloc(struct jg_rules *rules, size_t count, size_t size, struct jg_cause *cause);
/* Each reads its keys of the rule at `place`. */
JG_CHECKED bool jg_rule_read_match(struct jg_rules *rules, struct rule *rule, const struct jg_place *place,
                                   struct jg_cause *cause);
JG_CHECKED bool jg_rule_read_edits(struct jg_rules *rules, struct rule *rule, const struct jg_place *place,
                                   struct jg_cause *cause);
JG_CHECKED bool jg_rule_read_settings(struct jg_rules *rules, struct rule *rule, const struct jg_place *place,
                                      struct jg_cause *cause);
/* A string counts as a list of one. */
JG_CHECKED bool jg_list_size(const struct jg_place *place, size_t *size, struct jg_cause *cause);
struct jg_place jg_list_item(const struct jg_place *list, size_t index);

/* Copies what the rule gives in one section. */
void jg_settings_override(struct settings *settings, const struct rule *rule, enum section section);

bool jg_rule_covers(const struct rule *rule, struct jg_destination destination);
/* Whether a candidate's direction, class and selector match. */
bool jg_rule_matches(const struct rule *rule, const struct jg_plan *plan, enum jg_direction direction,
                     const struct jg_message *message);
/* The effect of the rules that match a message. It lives in the plan, or in *own and the message's arena. */
const struct effect *jg_plan_effect(const struct jg_plan *plan, enum jg_direction direction, struct jg_message *message,
                                    struct effect *own);

JG_CHECKED bool jg_rule_body_to_amqp(const struct body_settings *settings, struct jg_message *message,
                                     struct jg_cause *cause);
JG_CHECKED bool jg_rule_body_to_jms(const struct body_settings *settings, struct jg_message *message,
                                    struct jg_cause *cause);
/* The class that jg_rule_body_to_jms gives a message, if its JSON is well formed. */
enum jg_class jg_rule_body_class(const struct body_settings *settings, const struct jg_message *message);

/* Makes a map or stream a TextMessage of JSON. */
JG_CHECKED bool jg_json_write_body(struct jg_message *message, struct jg_cause *cause);
/* Makes a body of JSON a map or a stream. Leaves the message as it is if that would lose something. */
JG_CHECKED bool jg_json_read_body(struct jg_message *message, enum jg_class class, struct jg_cause *cause);

typedef bool rule_test(const struct rule *rule, struct jg_destination destination);
/* The plan of the rules that `takes` chooses. */
struct jg_plan *jg_plan_of(struct jg_rules *rules, struct jg_destination destination, rule_test *takes);
/* Whether a `rename` or `move` of the rule names the field, on either side. */
bool jg_rule_moves(const struct rule *rule, struct jg_field field);
