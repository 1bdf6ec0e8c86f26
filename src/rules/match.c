/* A rule's `match` and `address`: reading them, and deciding whether they apply. */
#include "jmsgate/text.h"
#include "rule.h"

enum { BOTH_DIRECTIONS = 1 << JG_TO_AMQP | 1 << JG_TO_JMS };

static bool read_list(const struct jg_place *list, size_t *count, struct jg_cause *cause) {
    if (!jg_list_size(list, count, cause)) return false;
    return *count || !list->value || jg_place_fail(list, cause, "an empty list matches nothing; leave the key out");
}

static bool read_destinations(struct jg_rules *rules, struct rule *rule, const struct jg_place *list,
                              struct jg_cause *cause) {
    if (!read_list(list, &rule->destination_count, cause)) return false;
    rule->destinations = jg_rules_alloc(rules, rule->destination_count, sizeof *rule->destinations, cause);
    for (size_t i = 0; rule->destinations && i < rule->destination_count; i++) {
        struct jg_place item = jg_list_item(list, i);
        const char *text = NULL;
        if (!jg_place_string(&item, &text, cause)) return false;
        if (!jg_pattern_parse(&rule->destinations[i], jg_span_text(text), &rules->arena, cause))
            return jg_place_fail(&item, cause, "%s", cause->text);
    }
    return rule->destinations;
}

static bool read_classes(struct rule *rule, const struct jg_place *list, struct jg_cause *cause) {
    size_t count = 0;
    if (!read_list(list, &count, cause)) return false;
    for (size_t i = 0; i < count; i++) {
        struct jg_place item = jg_list_item(list, i);
        int class = 0;
        if (!jg_place_choice(&item, jg_class_names, &class, cause)) return false;
        rule->classes |= 1U << class;
    }
    return true;
}

static bool read_direction(struct rule *rule, const struct jg_place *place, struct jg_cause *cause) {
    static const char *const words[] = {"to_amqp", "to_jms", "both", NULL};
    static const unsigned directions[] = {1 << JG_TO_AMQP, 1 << JG_TO_JMS, BOTH_DIRECTIONS};
    int index = JG_TO_AMQP;
    if (!jg_place_choice(place, words, &index, cause)) return false;
    rule->one_way = directions[index];
    rule->directions = place->value ? directions[index] : BOTH_DIRECTIONS;
    return true;
}

static bool read_selector(struct rule *rule, const struct jg_place *place, struct jg_cause *cause) {
    const char *text = NULL;
    if (!jg_place_string(place, &text, cause)) return false;
    if (text) rule->selector = jg_selector_new_standard(jg_span_text(text), cause);
    return !text || rule->selector || jg_place_fail(place, cause, "%s", cause->text);
}

static bool check_destination_only(const struct rule *rule, const struct jg_place *place, struct jg_cause *cause) {
    if (!place->value || (!rule_is_conditional(rule) && rule->directions == BOTH_DIRECTIONS)) return true;
    return jg_place_fail(
        place, cause, "this holds for a whole destination, so its rule cannot match on class, selector or direction");
}

static bool read_address(struct jg_rules *rules, struct rule *rule, const struct jg_place *place,
                         struct jg_cause *cause) {
    const char *text = NULL;
    if (!jg_place_string(place, &text, cause) || !check_destination_only(rule, place, cause)) return false;
    if (!text) return true;
    if (rule->destination_count != 1)
        return jg_place_fail(place, cause, "a rule with an address must match exactly one destination pattern");
    rule->address = jg_rules_alloc(rules, 1, sizeof *rule->address, cause);
    if (!rule->address) return false;
    rules->rewrites = true;
    return jg_template_parse(rule->address, jg_span_text(text), rule->destinations, &rules->arena, cause) ||
           jg_place_fail(place, cause, "%s", cause->text);
}

bool jg_rule_read_match(struct jg_rules *rules, struct rule *rule, const struct jg_place *place,
                        struct jg_cause *cause) {
    static const char *const keys[] = {"destination", "class", "direction", "selector", NULL};
    struct jg_place match = jg_place_key(place, "match"), address = jg_place_key(place, "address");
    struct jg_place destination = jg_place_key(&match, "destination"), class = jg_place_key(&match, "class");
    struct jg_place direction = jg_place_key(&match, "direction"), selector = jg_place_key(&match, "selector");
    struct jg_place queue = jg_place_key(place, "queue");
    return jg_place_object(&match, keys, cause) && read_destinations(rules, rule, &destination, cause) &&
           read_classes(rule, &class, cause) && read_direction(rule, &direction, cause) &&
           read_selector(rule, &selector, cause) && read_address(rules, rule, &address, cause) &&
           check_destination_only(rule, &queue, cause);
}

bool jg_rule_covers(const struct rule *rule, struct jg_destination destination) {
    struct jg_span captures[MAX_CAPTURES];
    for (size_t i = 0; i < rule->destination_count; i++)
        if (jg_pattern_match(&rule->destinations[i], destination, captures)) return true;
    return !rule->destination_count;
}

/* A message on its way to JMS is matched as the rule itself, and those that always apply, would hand it over. */
struct arrival {
    const struct rule *rule;
    const struct effect *certain;
    const struct jg_message *message;
};

static const struct move *find_move(const struct move *moves, size_t count, struct jg_span jms_name) {
    while (count--)
        if (jg_span_equal(moves[count].side[JG_TO_AMQP].name, jms_name)) return &moves[count];
    return NULL;
}

static struct jg_field arriving_field(const void *context, struct jg_field field) {
    const struct arrival *arrival = context;
    const struct move *move = find_move(arrival->rule->moves, arrival->rule->move_count, field.name);
    if (!move) move = find_move(arrival->certain->moves, arrival->certain->move_count, field.name);
    if (!move) return field;
    struct jg_field source = move->side[JG_TO_JMS];
    return source.header || jg_message_property(arrival->message, source.name) ? source : field;
}

static bool arrives_as_class(const struct arrival *arrival) {
    const struct rule *rule = arrival->rule;
    if (rule->classes >> jg_rule_body_class(&arrival->certain->settings.body, arrival->message) & 1) return true;
    if (!rule->given[SECTION_BODY]) return false;
    struct settings settings = arrival->certain->settings;
    jg_settings_override(&settings, rule, SECTION_BODY);
    return rule->classes >> jg_rule_body_class(&settings.body, arrival->message) & 1;
}

bool jg_rule_matches(const struct rule *rule, const struct jg_plan *plan, enum jg_direction direction,
                     const struct jg_message *message) {
    if (!rule_goes(rule->directions, direction)) return false;
    if (direction == JG_TO_AMQP)
        return (!rule->classes || rule->classes >> message->class & 1) &&
               (!rule->selector || jg_selector_matches(rule->selector, message));
    struct arrival arrival = {rule, &plan->courses[direction].certain, message};
    return (!rule->classes || arrives_as_class(&arrival)) &&
           (!rule->selector || jg_selector_matches_as(rule->selector, message, arriving_field, &arrival));
}

/* Leaves out->name absent if the rule makes no name of `in`. False without memory. */
static bool translate(const struct pattern *from, const struct pattern *to, struct jg_destination in,
                      struct jg_arena *arena, struct jg_destination *out) {
    struct jg_span captures[MAX_CAPTURES];
    *out = (struct jg_destination){to->kind ? to->kind : in.kind, JG_ABSENT};
    if (!jg_pattern_match(from, in, captures)) return true;
    struct jg_buffer name = {0};
    bool made = jg_pattern_fill(to, from, captures, &name) && name.size && jg_utf8_valid(jg_buffer_span(&name));
    if (made) out->name = jg_arena_copy(arena, jg_buffer_span(&name));
    bool failed = name.failed || (made && !out->name.at);
    jg_buffer_deinit(&name);
    return !failed;
}

static bool rewrite_to_amqp(const struct jg_rules *rules, struct jg_destination in, struct jg_arena *arena,
                            struct jg_destination *out) {
    const struct rule *last = NULL;
    for (const struct rule *rule = rules->first; rule; rule = rule->next)
        if (rule->address && jg_rule_covers(rule, in)) last = rule;
    if (last && !translate(last->destinations, last->address, in, arena, out)) return false;
    if (!last || !out->name.at) *out = in;
    return true;
}

bool jg_rules_rewrite(const struct jg_rules *rules, enum jg_direction direction, struct jg_destination in,
                      struct jg_arena *arena, struct jg_destination *out) {
    *out = in;
    if (!rules->rewrites || (in.kind != JG_QUEUE && in.kind != JG_TOPIC)) return true;
    if (direction == JG_TO_AMQP) return rewrite_to_amqp(rules, in, arena, out);
    for (const struct rule *rule = rules->first; rule; rule = rule->next) {
        struct jg_destination original, again;
        if (!rule->address) continue;
        if (!translate(rule->address, rule->destinations, in, arena, &original)) return false;
        if (!original.name.at) continue;
        /* A reply to the name must reach the same address, though another rule may override this one. */
        if (!rewrite_to_amqp(rules, original, arena, &again)) return false;
        if (again.kind == in.kind && jg_span_equal(again.name, in.name)) *out = original;
    }
    return true;
}
