/* A selector written out again for a broker.
 *
 * AND and OR are monotone in three-valued logic and NOT reverses the order, so a condition that is left out must count
 * as true under an even number of NOTs and as false under an odd number. Either way it vanishes from one of AND and OR,
 * and takes the other with it. */
#include <math.h>

#include "syntax.h"

struct writer {
    jg_identifier_writer *identifier;
    void *context;
    struct jg_buffer *out;
};

static void write_text(struct writer *writer, const char *text) { jg_write_span(writer->out, jg_span_text(text)); }

static void write_symbol(struct writer *writer, enum node_kind kind) {
    jg_buffer_printf(writer->out, " %s ", jg_node_symbols[kind]);
}

static void write_character(struct writer *writer, uint8_t byte) {
    if (byte == '\'') jg_write_u8(writer->out, byte);
    jg_write_u8(writer->out, byte);
}

static void write_string(struct writer *writer, struct jg_span text) {
    write_text(writer, "'");
    for (size_t i = 0; i < text.size; i++) write_character(writer, text.at[i]);
    write_text(writer, "'");
}

static void write_pattern(struct writer *writer, struct jg_span pattern) {
    bool escapes = memchr(pattern.at, '%', pattern.size) || memchr(pattern.at, '_', pattern.size);
    write_text(writer, "'");
    for (size_t i = 0; i < pattern.size; i++) {
        uint8_t byte = pattern.at[i];
        if (escapes && (byte == '%' || byte == '_' || byte == '!')) write_text(writer, "!");
        if (byte >= LIKE_ONE) byte = byte == LIKE_ONE ? '_' : '%';
        write_character(writer, byte);
    }
    write_text(writer, escapes ? "' ESCAPE '!'" : "'");
}

static void write_literal(struct writer *writer, struct jg_value value) {
    char digits[JG_NUMBER_TEXT];
    if (value.type == JG_STRING)
        write_string(writer, value.bytes);
    else if (value.type == JG_NULL)
        write_text(writer, "NULL");
    else if (value.type == JG_DOUBLE && isinf(value.real))
        write_text(writer, "1E999");
    else if (value.type == JG_LONG && value.integer == INT64_MIN)
        write_text(writer, "(-9223372036854775808)");
    else
        jg_write_span(writer->out, jg_value_text(value, digits));
}

static bool is_leaf(const struct node *node) { return node->kind == NODE_LITERAL || node->kind == NODE_FIELD; }

/* Whether a value of the wrong type can make it throw, which voids the whole filter. A condition that was left out may
 * have been its guard. */
static bool calculates(const struct node *node) {
    bool found = node->kind > NODE_FIELD && !(node->kind == NODE_NEGATE && node->first->kind == NODE_LITERAL);
    for (const struct node *operand = node->first; operand && !found; operand = operand->next)
        found = calculates(operand);
    return found;
}

static bool write_node(struct writer *writer, const struct node *node, bool negated, bool whole);

/* False, with nothing written, if it is left out. */
static bool write_operand(struct writer *writer, const struct node *node, bool bracket, bool negated, bool whole) {
    size_t start = writer->out->size;
    if (bracket) write_text(writer, "(");
    bool written = write_node(writer, node, negated, whole);
    if (bracket) write_text(writer, ")");
    if (!written) jg_buffer_truncate(writer->out, start);
    return written;
}

static bool write_value(struct writer *writer, const struct node *node) {
    return write_operand(writer, node, !is_leaf(node), false, true);
}

static bool write_terms(struct writer *writer, const struct node *node, bool negated, bool whole) {
    bool optional = !whole && (node->kind == NODE_AND) != negated, any = false;
    for (const struct node *term = node->first; term; term = term->next) {
        size_t start = writer->out->size;
        if (any) write_symbol(writer, node->kind);
        bool written = write_operand(writer, term, term->kind <= NODE_AND, negated, whole);
        if (!written && !optional) return false;
        if (!written) jg_buffer_truncate(writer->out, start);
        any |= written;
    }
    return any;
}

static bool write_operation(struct writer *writer, const struct node *node) {
    const struct node *operand = node->first;
    if (node->kind == NODE_NEGATE) write_text(writer, "-");
    if (!write_value(writer, operand)) return false;
    if (node->kind == NODE_IS_NULL) write_text(writer, " IS NULL");
    if (node->kind == NODE_NEGATE || node->kind == NODE_IS_NULL) return true;
    write_symbol(writer, node->kind);
    if (node->kind == NODE_LIKE) write_pattern(writer, node->pattern);
    if (node->kind == NODE_IN) {
        for (size_t i = 0; i < node->choices.count; i++) {
            write_text(writer, i ? ", " : "(");
            write_string(writer, node->choices.sorted[i]);
        }
        write_text(writer, ")");
    }
    for (operand = operand->next; operand; operand = operand->next) {
        if (!write_value(writer, operand)) return false;
        if (operand->next) write_symbol(writer, NODE_AND);
    }
    return true;
}

/* With `whole`, no part of the node may be left out. */
static bool write_node(struct writer *writer, const struct node *node, bool negated, bool whole) {
    switch (node->kind) {
    case NODE_OR:
    case NODE_AND: return write_terms(writer, node, negated, whole);
    case NODE_NOT: write_text(writer, "NOT "); return write_operand(writer, node->first, true, !negated, whole);
    case NODE_LITERAL: write_literal(writer, node->literal); return true;
    case NODE_FIELD: return writer->identifier(writer->context, node->field.name, writer->out);
    default: return (whole || !calculates(node)) && write_operation(writer, node);
    }
}

bool jg_selector_write_filter(const struct jg_selector *selector, jg_identifier_writer *write, void *context,
                              struct jg_buffer *out) {
    struct writer writer = {write, context, out};
    if (!selector->root || write_operand(&writer, selector->root, false, false, true)) return true;
    write_operand(&writer, selector->root, false, false, false);
    return false;
}
