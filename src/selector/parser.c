/* Recursive descent. Every function returns NULL once the lexer has failed, and accepts NULL. */
#include <stdlib.h>

#include "jmsgate/text.h"
#include "syntax.h"

const char *const jg_node_symbols[NODE_KINDS] = {
    [NODE_OR] = "OR",    [NODE_AND] = "AND",     [NODE_NOT] = "NOT",         [NODE_EQUAL] = "=",
    [NODE_LESS] = "<",   [NODE_AT_MOST] = "<=",  [NODE_GREATER] = ">",       [NODE_AT_LEAST] = ">=",
    [NODE_IN] = "IN",    [NODE_LIKE] = "LIKE",   [NODE_BETWEEN] = "BETWEEN", [NODE_NOT_BETWEEN] = "NOT BETWEEN",
    [NODE_NEGATE] = "-", [NODE_ADD] = "+",       [NODE_SUBTRACT] = "-",      [NODE_MULTIPLY] = "*",
    [NODE_DIVIDE] = "/", [NODE_REMAINDER] = "%", [NODE_IS_NULL] = "IS NULL",
};

struct parser {
    struct lexer lexer;
    unsigned nesting;
    bool standard_not;
};

static struct node *parse_logic(struct parser *parser, enum node_kind kind);

static struct node *refuse(struct parser *parser, const char *mistake) {
    jg_lexer_fail(&parser->lexer, mistake);
    return NULL;
}

static bool next_is(const struct parser *parser, const char *symbol) {
    return parser->lexer.token.kind == TOKEN_SYMBOL && jg_span_is(parser->lexer.token.text, symbol);
}

static bool take(struct parser *parser, const char *symbol) {
    if (!next_is(parser, symbol)) return false;
    jg_lexer_advance(&parser->lexer);
    return true;
}

/* Takes the operator of a kind from `first` to `last`. */
static bool take_operator(struct parser *parser, enum node_kind first, enum node_kind last, enum node_kind *kind) {
    for (*kind = first; *kind <= last; ++*kind)
        if (take(parser, jg_node_symbols[*kind])) return true;
    return false;
}

static struct node *too_deep(struct parser *parser) { return refuse(parser, "it nests deeper than 200 levels"); }

/* `second` may be NULL, or lead a list. */
static struct node *make(struct parser *parser, enum node_kind kind, struct node *first, struct node *second) {
    struct node *node = jg_lexer_alloc(&parser->lexer, sizeof *node);
    if (!node) return NULL;
    *node = (struct node){.kind = kind, .first = first};
    if (first) first->next = second;
    for (const struct node *operand = first; operand; operand = operand->next)
        if (operand->depth >= node->depth) node->depth = operand->depth + 1;
    return node->depth > MAX_SELECTOR_DEPTH ? too_deep(parser) : node;
}

static bool is_literal(const struct node *node, enum jg_type type) {
    return node && node->kind == NODE_LITERAL && node->literal.type == type;
}

static struct node *as_condition(struct parser *parser, struct node *node) {
    if (!node || node->kind < NODE_LITERAL || node->kind == NODE_FIELD) return node;
    if (is_literal(node, JG_BOOLEAN) || is_literal(node, JG_NULL)) return node;
    return refuse(parser, "a condition must come before this, not a number or a string");
}

static struct node *as_ordered(struct parser *parser, struct node *node) {
    if (!node || node->kind > NODE_LITERAL || (node->kind == NODE_LITERAL && jg_type_is_number(node->literal.type)))
        return node;
    return refuse(parser, "only numbers can be compared with <, <=, >, >= or BETWEEN");
}

static bool next_is_2_to_the_63(const struct parser *parser) {
    const struct token *token = &parser->lexer.token;
    return token->kind == TOKEN_LITERAL && token->value.type == JG_LONG && token->value.integer == INT64_MIN;
}

static struct node *parse_leaf(struct parser *parser) {
    struct token token = parser->lexer.token;
    if (next_is(parser, "XPATH") || next_is(parser, "XQUERY"))
        return refuse(parser, "XPATH and XQUERY are not part of JMS, and the gateway does not support them");
    if (token.kind != TOKEN_IDENTIFIER && token.kind != TOKEN_LITERAL && !next_is(parser, "NULL"))
        return refuse(parser, "expected a name, a number, a 'string' or a bracket");
    jg_lexer_advance(&parser->lexer);
    if (token.kind == TOKEN_IDENTIFIER && next_is(parser, "(")) {
        parser->lexer.token.start = token.start;
        return refuse(parser, "functions such as REGEX are not part of JMS, and the gateway does not support them");
    }
    struct node *node = make(parser, token.kind == TOKEN_IDENTIFIER ? NODE_FIELD : NODE_LITERAL, NULL, NULL);
    if (node && node->kind == NODE_FIELD) node->field = jg_field_named(token.text);
    if (node && node->kind == NODE_LITERAL) node->literal = token.value;
    return node;
}

static struct node *parse_equality(struct parser *parser);

static struct node *parse_unary(struct parser *parser) {
    if (++parser->nesting > MAX_SELECTOR_DEPTH) return too_deep(parser);
    struct node *node = NULL;
    if (take(parser, "+")) {
        node = parse_unary(parser);
    } else if (take(parser, "-")) {
        node = next_is_2_to_the_63(parser) ? parse_leaf(parser) : make(parser, NODE_NEGATE, parse_unary(parser), NULL);
    } else if (take(parser, "NOT")) {
        node = parser->standard_not ? parse_equality(parser) : parse_unary(parser);
        node = make(parser, NODE_NOT, as_condition(parser, node), NULL);
    } else if (take(parser, "(")) {
        node = parse_logic(parser, NODE_OR);
        if (!take(parser, ")")) node = refuse(parser, "expected a closing bracket");
    } else {
        node = next_is_2_to_the_63(parser) ? refuse(parser, "the number does not fit a long") : parse_leaf(parser);
    }
    parser->nesting--;
    return node;
}

static struct node *parse_product(struct parser *parser) {
    struct node *left = parse_unary(parser);
    for (enum node_kind kind = NODE_MULTIPLY; take_operator(parser, NODE_MULTIPLY, NODE_REMAINDER, &kind);)
        left = make(parser, kind, left, parse_unary(parser));
    return left;
}

static struct node *parse_sum(struct parser *parser) {
    struct node *left = parse_product(parser);
    for (enum node_kind kind = NODE_ADD; take_operator(parser, NODE_ADD, NODE_SUBTRACT, &kind);)
        left = make(parser, kind, left, parse_product(parser));
    return left;
}

static struct jg_span take_string(struct parser *parser) {
    struct token token = parser->lexer.token;
    bool string = token.kind == TOKEN_LITERAL && token.value.type == JG_STRING;
    if (!string) refuse(parser, "expected a string in single quotes");
    jg_lexer_advance(&parser->lexer);
    return string ? token.value.bytes : JG_ABSENT;
}

static struct node *parse_like(struct parser *parser, struct node *left) {
    struct jg_span pattern = take_string(parser);
    struct jg_span escape = take(parser, "ESCAPE") ? take_string(parser) : JG_ABSENT;
    pattern = jg_like_compile(&parser->lexer, pattern, escape);
    struct node *node = make(parser, NODE_LIKE, left, NULL);
    if (node) node->pattern = pattern;
    return node;
}

static struct node *parse_in(struct parser *parser, struct node *left) {
    if (left && left->kind != NODE_FIELD) return refuse(parser, "IN needs a name on its left");
    if (!take(parser, "(")) return refuse(parser, "expected a list of strings in brackets");
    struct jg_span *choices = NULL;
    size_t count = 0;
    do {
        if ((count & (count - 1)) == 0) {
            struct jg_span *larger = jg_lexer_alloc(&parser->lexer, (count ? 2 * count : 1) * sizeof *choices);
            if (!larger) return NULL;
            if (count) memcpy(larger, choices, count * sizeof *choices);
            choices = larger;
        }
        choices[count++] = take_string(parser);
    } while (take(parser, ","));
    if (!take(parser, ")")) return refuse(parser, "expected a comma or a closing bracket");
    struct node *node = make(parser, NODE_IN, left, NULL);
    if (!node) return NULL;
    qsort(choices, count, sizeof *choices, jg_selector_order);
    node->choices.sorted = choices;
    node->choices.count = count;
    return node;
}

static struct node *parse_between(struct parser *parser, enum node_kind kind, struct node *left) {
    struct node *low = as_ordered(parser, parse_sum(parser));
    if (!low || !take(parser, "AND")) return refuse(parser, "expected the AND of BETWEEN");
    low->next = as_ordered(parser, parse_sum(parser));
    return make(parser, kind, left, low);
}

static struct node *negate_if(struct parser *parser, bool negated, struct node *node) {
    return negated ? make(parser, NODE_NOT, node, NULL) : node;
}

static struct node *parse_comparison(struct parser *parser) {
    struct node *left = parse_sum(parser);
    for (enum node_kind kind = NODE_LESS;;) {
        bool negated = take(parser, "NOT");
        if (take(parser, "LIKE")) {
            left = negate_if(parser, negated, parse_like(parser, left));
        } else if (take(parser, "IN")) {
            left = negate_if(parser, negated, parse_in(parser, left));
        } else if (take(parser, "BETWEEN")) {
            left = parse_between(parser, negated ? NODE_NOT_BETWEEN : NODE_BETWEEN, as_ordered(parser, left));
        } else if (negated) {
            return refuse(parser, "expected LIKE, IN or BETWEEN");
        } else if (take_operator(parser, NODE_LESS, NODE_AT_LEAST, &kind)) {
            left = as_ordered(parser, left);
            left = make(parser, kind, left, as_ordered(parser, parse_sum(parser)));
        } else {
            return left;
        }
    }
}

static struct node *parse_equal_to(struct parser *parser, struct node *left) {
    struct node *right = parse_comparison(parser);
    if (is_literal(left, JG_NULL) || is_literal(right, JG_NULL))
        return refuse(parser, "nothing is equal to NULL: write IS NULL or IS NOT NULL");
    if (is_literal(left, JG_BOOLEAN) && right && right->kind == NODE_LITERAL && !is_literal(right, JG_BOOLEAN))
        return refuse(parser, "TRUE and FALSE cannot be compared with a number or a string");
    return make(parser, NODE_EQUAL, left, right);
}

static struct node *parse_equality(struct parser *parser) {
    struct node *left = parse_comparison(parser);
    for (;;) {
        bool negated = take(parser, "<>");
        if (negated || take(parser, "=")) {
            left = negate_if(parser, negated, parse_equal_to(parser, left));
        } else if (take(parser, "IS")) {
            negated = take(parser, "NOT");
            if (!take(parser, "NULL")) return refuse(parser, "expected NULL");
            left = negate_if(parser, negated, make(parser, NODE_IS_NULL, left, NULL));
        } else {
            return left;
        }
    }
}

static struct node *parse_term(struct parser *parser, enum node_kind of) {
    return of == NODE_OR ? parse_logic(parser, NODE_AND) : parse_equality(parser);
}

static struct node *parse_logic(struct parser *parser, enum node_kind kind) {
    struct node *first = parse_term(parser, kind);
    if (!next_is(parser, jg_node_symbols[kind])) return first;
    for (struct node *last = as_condition(parser, first); last && take(parser, jg_node_symbols[kind]);)
        last = last->next = as_condition(parser, parse_term(parser, kind));
    return make(parser, kind, first, first ? first->next : NULL);
}

static struct jg_selector *parse(struct jg_span text, bool standard_not, struct jg_cause *cause) {
    if (text.size > MAX_SELECTOR_SIZE || !jg_utf8_valid(text)) {
        jg_cause_set(cause, JG_FAULT_SELECTOR, "invalid selector: it is %s",
                     text.size > MAX_SELECTOR_SIZE ? "longer than 128 KiB" : "not valid UTF-8");
        return NULL;
    }
    struct jg_selector *selector = calloc(1, sizeof *selector);
    uint8_t *copy = selector ? jg_arena_alloc(&selector->arena, text.size + 1) : NULL;
    if (!copy) {
        (void)jg_no_memory(cause);
        jg_selector_free(selector);
        return NULL;
    }
    if (text.size) memcpy(copy, text.at, text.size);
    copy[text.size] = 0;
    struct parser parser = {
        .lexer = {.text = jg_span_of(copy, text.size), .arena = &selector->arena, .cause = cause},
        .standard_not = standard_not,
    };
    jg_lexer_advance(&parser.lexer);
    struct node *root = parser.lexer.token.kind == TOKEN_END ? NULL : parse_logic(&parser, NODE_OR);
    if (parser.lexer.token.kind != TOKEN_END) refuse(&parser, "expected an operator, or the end");
    selector->root = as_condition(&parser, root);
    if (!parser.lexer.failed) return selector;
    jg_selector_free(selector);
    return NULL;
}

struct jg_selector *jg_selector_new_standard(struct jg_span text, struct jg_cause *cause) {
    return parse(text, true, cause);
}

struct jg_selector *jg_selector_new(struct jg_span text, struct jg_cause *cause) {
    struct jg_selector *selector = parse(text, false, cause);
    /* `NOT a > 1` is valid JMS, and has no other meaning on the brokers, which refuse it. */
    return selector || cause->fault != JG_FAULT_SELECTOR ? selector : parse(text, true, cause);
}

void jg_selector_free(struct jg_selector *selector) {
    if (!selector) return;
    jg_arena_deinit(&selector->arena);
    free(selector);
}
