/* What ActiveMQ 6.3 and Artemis 2.57 answer, also where the JMS specification says otherwise: a selector must mean the
 * same whether the broker or the gateway judges it. */
#include <math.h>
#include <stdlib.h>

#include "syntax.h"

enum truth { NO, YES, UNKNOWN };

struct evaluation {
    const struct jg_message *message;
    jg_field_alias *alias;
    const void *context;
    bool thrown; /* the brokers' evaluators throw here, which passes no message */
    struct jg_text_room room;
};

static const struct jg_value null_value = {.type = JG_NULL};

static enum truth judge(const struct node *node, struct evaluation *run, bool only_yes_counts);

static enum truth truth_of(bool answer) { return answer ? YES : NO; }

static double real_of(struct jg_value number) {
    return jg_type_is_whole(number.type) ? (double)number.integer : number.real;
}

static struct jg_value wrapped(enum jg_type type, uint64_t bits) {
    return (struct jg_value){.type = type, .integer = type == JG_LONG ? (int64_t)bits : (int32_t)(uint32_t)bits};
}

static struct jg_value real_value(double number) { return (struct jg_value){.type = JG_DOUBLE, .real = number}; }

static struct jg_value calculate(enum node_kind kind, struct jg_value a, struct jg_value b) {
    bool whole = jg_type_is_whole(a.type) && jg_type_is_whole(b.type);
    enum jg_type type = a.type == JG_LONG || b.type == JG_LONG ? JG_LONG : JG_INT;
    uint64_t m = (uint64_t)a.integer, n = (uint64_t)b.integer;
    double x = real_of(a), y = real_of(b);
    switch (kind) {
    case NODE_ADD: return whole ? wrapped(type, m + n) : real_value(x + y);
    case NODE_SUBTRACT: return whole ? wrapped(type, m - n) : real_value(x - y);
    case NODE_MULTIPLY: return whole ? wrapped(type, m * n) : real_value(x * y);
    case NODE_DIVIDE: return real_value(x / y);
    default: return real_value(fmod(x, y));
    }
}

static struct jg_value value_of(const struct node *node, struct evaluation *run);

static struct jg_value arithmetic(const struct node *node, struct evaluation *run) {
    struct jg_value left = value_of(node->first, run);
    if (node->kind == NODE_NEGATE) {
        if (!jg_type_is_number(left.type)) return null_value;
        run->thrown |= left.type < JG_INT;
        if (jg_type_is_whole(left.type)) return wrapped(left.type, 0 - (uint64_t)left.integer);
        left.real = -left.real;
        return left;
    }
    struct jg_value right = left.type == JG_NULL ? left : value_of(node->first->next, run);
    if (right.type == JG_NULL) return null_value;
    char digits[JG_NUMBER_TEXT];
    if (node->kind == NODE_ADD && left.type == JG_STRING)
        return jg_text_join(&run->room, left.bytes, jg_value_text(right, digits));
    if (jg_type_is_number(left.type) && jg_type_is_number(right.type)) return calculate(node->kind, left, right);
    run->thrown = true;
    return null_value;
}

static struct jg_value value_of(const struct node *node, struct evaluation *run) {
    if (node->kind == NODE_FIELD)
        return jg_field_read(run->alias ? run->alias(run->context, node->field) : node->field, run->message,
                             &run->room);
    if (node->kind == NODE_LITERAL) return node->literal;
    if (node->kind > NODE_FIELD) return arithmetic(node, run);
    enum truth truth = judge(node, run, false);
    return truth == UNKNOWN ? null_value : (struct jg_value){.type = JG_BOOLEAN, .boolean = truth == YES};
}

int jg_selector_order(const void *left, const void *right) {
    const struct jg_span *a = left, *b = right;
    for (size_t i = 0; i < a->size && i < b->size; i++) {
        int x = a->at[i], y = b->at[i];
        /* In UTF-16, surrogate pairs come before U+E000. */
        if (x != y) return x >= 0xee && y >= 0xee && (x >= 0xf0) != (y >= 0xf0) ? y - x : x - y;
    }
    return (a->size > b->size) - (a->size < b->size);
}

/* Double.compareTo: NaN equals itself and is the largest, and -0.0 is less than 0.0. */
static int order_reals(double x, double y) {
    if (isnan(x) || isnan(y)) return !!isnan(x) - !!isnan(y);
    return x == y ? !!signbit(y) - !!signbit(x) : (x > y) - (x < y);
}

static double promoted(struct jg_value number, enum jg_type type) {
    return type == JG_FLOAT && jg_type_is_whole(number.type) ? (float)number.integer : real_of(number);
}

/* False for unlike types. */
static bool order_values(struct jg_value a, struct jg_value b, int *order) {
    if (jg_type_is_number(a.type) && jg_type_is_number(b.type)) {
        if (b.type < JG_INT && b.type < a.type) return false; /* a byte or short on the right is never widened */
        enum jg_type wider = a.type > b.type ? a.type : b.type;
        *order = jg_type_is_whole(wider) ? (a.integer > b.integer) - (a.integer < b.integer)
                                         : order_reals(promoted(a, wider), promoted(b, wider));
        return true;
    }
    if (a.type != b.type) return false;
    if (a.type == JG_BOOLEAN) *order = a.boolean - b.boolean;
    if (a.type == JG_CHAR) *order = (int)(a.integer - b.integer);
    if (a.type == JG_STRING) *order = jg_selector_order(&a.bytes, &b.bytes);
    return a.type <= JG_STRING;
}

static enum truth equal(struct jg_value a, struct jg_value b) {
    if (a.type == JG_NULL) return b.type == JG_NULL ? YES : UNKNOWN;
    if (a.type == JG_STRING && b.type == JG_STRING) return truth_of(jg_span_equal(a.bytes, b.bytes));
    int order = 0;
    return truth_of(order_values(a, b, &order) && order == 0);
}

static enum truth compare(enum node_kind kind, struct jg_value left, const struct node *other, struct evaluation *run) {
    struct jg_value right = left.type == JG_NULL ? left : value_of(other, run);
    run->thrown |= left.type > JG_STRING || right.type > JG_STRING;
    if (right.type == JG_NULL) return UNKNOWN;
    int order = 0;
    if (!order_values(left, right, &order)) return NO;
    if (order == 0) return truth_of(kind == NODE_AT_MOST || kind == NODE_AT_LEAST);
    return truth_of((order < 0) == (kind == NODE_LESS || kind == NODE_AT_MOST));
}

static enum truth between(const struct node *node, struct jg_value value, struct evaluation *run) {
    bool outside = node->kind == NODE_NOT_BETWEEN;
    const struct node *low = node->first->next;
    enum truth first = compare(outside ? NODE_LESS : NODE_AT_LEAST, value, low, run);
    if (first == truth_of(outside)) return first;
    enum truth second = compare(outside ? NODE_GREATER : NODE_AT_MOST, value, low->next, run);
    return second == truth_of(!outside) ? first : second;
}

static enum truth predicate(const struct node *node, struct evaluation *run) {
    struct jg_value value = value_of(node->kind >= NODE_LITERAL ? node : node->first, run);
    if (node->kind == NODE_EQUAL) return equal(value, value_of(node->first->next, run));
    if (node->kind == NODE_IS_NULL) return truth_of(value.type == JG_NULL);
    if (value.type == JG_NULL) return UNKNOWN;
    switch (node->kind) {
    case NODE_LITERAL:
    case NODE_FIELD: return truth_of(value.type == JG_BOOLEAN && value.boolean);
    case NODE_LIKE: return truth_of(value.type == JG_STRING && jg_like_matches(node->pattern, value.bytes));
    case NODE_IN:
        if (value.type != JG_STRING) return UNKNOWN;
        return truth_of(
            bsearch(&value.bytes, node->choices.sorted, node->choices.count, sizeof value.bytes, jg_selector_order));
    case NODE_BETWEEN:
    case NODE_NOT_BETWEEN: return between(node, value, run);
    default: return compare(node->kind, value, node->first->next, run);
    }
}

static enum truth judge(const struct node *node, struct evaluation *run, bool only_yes_counts) {
    if (node->kind == NODE_NOT) {
        enum truth truth = judge(node->first, run, false);
        return truth == UNKNOWN ? UNKNOWN : truth_of(truth == NO);
    }
    if (node->kind > NODE_NOT) {
        size_t used = run->room.used;
        enum truth truth = predicate(node, run);
        run->room.used = used;
        return truth;
    }
    enum truth decisive = truth_of(node->kind == NODE_OR), result = truth_of(node->kind == NODE_AND);
    for (const struct node *term = node->first; term; term = term->next) {
        enum truth truth = judge(term, run, only_yes_counts);
        if (truth == UNKNOWN && only_yes_counts) truth = NO;
        if (truth == decisive) return truth;
        if (truth == UNKNOWN) result = UNKNOWN;
    }
    return result;
}

bool jg_selector_matches(const struct jg_selector *selector, const struct jg_message *message) {
    return jg_selector_matches_as(selector, message, NULL, NULL);
}

bool jg_selector_matches_as(const struct jg_selector *selector, const struct jg_message *message, jg_field_alias *alias,
                            const void *context) {
    struct evaluation run; /* the room is too large to clear for each message */
    run.message = message;
    run.alias = alias;
    run.context = context;
    run.thrown = false;
    run.room.used = 0;
    return !selector->root || (judge(selector->root, &run, true) == YES && !run.thrown);
}
