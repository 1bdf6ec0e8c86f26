/* A selector's tokens and tree. */
#pragma once

#include "jmsgate/field.h"
#include "jmsgate/selector.h"

enum {
    MAX_SELECTOR_SIZE = 128 * 1024, /* twice what OpenWire can carry */
    MAX_SELECTOR_DEPTH = 200,       /* bounds recursion; a run of ANDs or ORs is one level */
};

enum token_kind { TOKEN_END, TOKEN_SYMBOL, TOKEN_IDENTIFIER, TOKEN_LITERAL };

struct token {
    enum token_kind kind;
    size_t start;
    struct jg_span text;   /* a symbol or reserved word in upper case; an identifier without quotes */
    struct jg_value value; /* of a literal; INT64_MIN stands for 2^63, which needs a minus sign */
};

struct lexer {
    struct jg_span text;
    size_t at;
    struct token token;
    struct jg_arena *arena;
    struct jg_cause *cause;
    bool failed; /* sticks, with TOKEN_END as the token */
};

void jg_lexer_advance(struct lexer *lexer);
/* Blames the current token, unless something failed before. */
void jg_lexer_fail(struct lexer *lexer, const char *mistake);
/* NULL, with the lexer failed, without memory. */
void *jg_lexer_alloc(struct lexer *lexer, size_t size);

/* Conditions come first, then the values that are none. */
enum node_kind {
    NODE_OR,
    NODE_AND,
    NODE_NOT,
    NODE_EQUAL,
    NODE_LESS,
    NODE_AT_MOST,
    NODE_GREATER,
    NODE_AT_LEAST,
    NODE_BETWEEN,
    NODE_NOT_BETWEEN, /* no mere negation: unlike types make both false */
    NODE_IS_NULL,
    NODE_IN,
    NODE_LIKE,
    NODE_LITERAL,
    NODE_FIELD,
    NODE_NEGATE,
    NODE_ADD,
    NODE_SUBTRACT,
    NODE_MULTIPLY,
    NODE_DIVIDE,
    NODE_REMAINDER,
    NODE_KINDS
};

struct node {
    enum node_kind kind;
    unsigned depth;
    struct node *first, *next; /* its operands; its parent's next operand */
    union {
        struct jg_value literal;
        struct jg_field field;
        struct jg_span pattern;
        struct {
            struct jg_span *sorted;
            size_t count;
        } choices;
    };
};

struct jg_selector {
    struct jg_arena arena;
    const struct node *root; /* NULL for a blank selector */
};

/* How each operator is written. */
extern const char *const jg_node_symbols[NODE_KINDS];

/* Orders two jg_spans as Java orders strings. */
int jg_selector_order(const void *left, const void *right);

/* A compiled LIKE pattern is UTF-8 with two bytes that UTF-8 never uses as its wildcards. */
enum { LIKE_ONE = 0xfe, LIKE_RUN = 0xff };

/* `escape` may be absent. Fails the lexer for a bad one. */
struct jg_span jg_like_compile(struct lexer *lexer, struct jg_span pattern, struct jg_span escape);
bool jg_like_matches(struct jg_span pattern, struct jg_span text);
