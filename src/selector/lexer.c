#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "syntax.h"

void jg_lexer_fail(struct lexer *lexer, const char *mistake) {
    if (lexer->failed) return;
    struct jg_span rest = jg_span_after(lexer->text, lexer->token.start);
    size_t character = 1, shown = rest.size < 30 ? rest.size : 30;
    for (size_t i = 0; i < lexer->token.start; i++) character += (lexer->text.at[i] & 0xc0) != 0x80;
    while (shown && shown < rest.size && (rest.at[shown] & 0xc0) == 0x80) shown--;
    if (shown)
        jg_cause_set(lexer->cause, JG_FAULT_SELECTOR, "invalid selector at character %zu, near \"%.*s\": %s", character,
                     (int)shown, (const char *)rest.at, mistake);
    else
        jg_cause_set(lexer->cause, JG_FAULT_SELECTOR, "invalid selector at its end: %s", mistake);
    lexer->failed = true;
    lexer->token.kind = TOKEN_END;
}

void *jg_lexer_alloc(struct lexer *lexer, size_t size) {
    void *memory = lexer->failed ? NULL : jg_arena_alloc(lexer->arena, size);
    if (memory || lexer->failed) return memory;
    (void)jg_no_memory(lexer->cause);
    lexer->failed = true;
    lexer->token.kind = TOKEN_END;
    return NULL;
}

static int peek(const struct lexer *lexer, size_t ahead) {
    return lexer->at + ahead < lexer->text.size ? lexer->text.at[lexer->at + ahead] : 0;
}

static bool in_word(int byte) { return isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80; }

static void skip_blanks(struct lexer *lexer) {
    for (;;) {
        while (isspace(peek(lexer, 0))) lexer->at++;
        struct jg_span rest = jg_span_after(lexer->text, lexer->at);
        bool block = jg_span_skip(&rest, JG_LITERAL("/*"));
        if (!block && !jg_span_skip(&rest, JG_LITERAL("--"))) return;
        /* Two dashes begin a comment only if a line break follows: `a --1` is a sum. */
        const uint8_t *end = block ? memmem(rest.at, rest.size, "*/", 2) : memchr(rest.at, '\n', rest.size);
        if (!end) return;
        lexer->at = (size_t)(end - lexer->text.at) + 1 + block;
    }
}

static struct jg_span read_quoted(struct lexer *lexer) {
    int quote = peek(lexer, 0);
    size_t start = ++lexer->at, size = 0;
    for (; lexer->at < lexer->text.size && (peek(lexer, 0) != quote || peek(lexer, 1) == quote); size++)
        lexer->at += 1 + (size_t)(peek(lexer, 0) == quote);
    if (lexer->at++ >= lexer->text.size) jg_lexer_fail(lexer, "the quote is never closed");
    uint8_t *text = jg_lexer_alloc(lexer, size + 1);
    if (!text) return JG_ABSENT;
    for (size_t i = 0; i < size; i++) {
        text[i] = lexer->text.at[start];
        start += 1 + (size_t)(text[i] == quote);
    }
    return jg_span_of(text, size);
}

/* The text ends with a NUL, so the C library can read numbers in place. Its forms are Java's. */
static void read_number(struct lexer *lexer) {
    const char *start = (const char *)lexer->text.at + lexer->at;
    char *end = NULL;
    int after_digits = tolower((unsigned char)start[strspn(start, "0123456789")]);
    struct jg_value *value = &lexer->token.value;
    if (after_digits && strchr(".efd", after_digits)) {
        *value = (struct jg_value){.type = JG_DOUBLE, .real = strtod(start, &end)};
        if (*end == 'f' || *end == 'F') value->real = strtof(start, NULL);
        if (*end && strchr("fFdD", *end)) end++;
    } else {
        errno = 0;
        uint64_t number = strtoull(start, &end, 0);
        if (errno || number > (uint64_t)INT64_MAX + 1) jg_lexer_fail(lexer, "the number does not fit a long");
        /* As on the brokers, the value decides the type, and a suffix does not. */
        *value = (struct jg_value){.type = number > INT32_MAX ? JG_LONG : JG_INT, .integer = (int64_t)number};
        if (*end == 'l' || *end == 'L') end++;
    }
    lexer->at += (size_t)(end - start);
    if (isdigit(peek(lexer, 0))) jg_lexer_fail(lexer, "a number that begins with 0 is octal");
}

static bool spells(struct jg_span word, const char *reserved) {
    return word.size == strlen(reserved) && strncasecmp((const char *)word.at, reserved, word.size) == 0;
}

static void read_word(struct lexer *lexer) {
    static const char *const reserved[] = {"NOT", "AND", "OR",   "BETWEEN", "LIKE",  "ESCAPE",
                                           "IN",  "IS",  "NULL", "XPATH",   "XQUERY"};
    struct token *token = &lexer->token;
    while (in_word(peek(lexer, 0))) lexer->at++;
    token->kind = TOKEN_IDENTIFIER;
    token->text = jg_span_of(lexer->text.at + token->start, lexer->at - token->start);
    if (spells(token->text, "TRUE") || spells(token->text, "FALSE")) {
        token->kind = TOKEN_LITERAL;
        token->value = (struct jg_value){.type = JG_BOOLEAN, .boolean = spells(token->text, "TRUE")};
    }
    for (size_t i = 0; i < JG_COUNT(reserved); i++) {
        if (!spells(token->text, reserved[i])) continue;
        token->kind = TOKEN_SYMBOL;
        token->text = jg_span_text(reserved[i]);
    }
}

static void read_symbol(struct lexer *lexer) {
    int first = peek(lexer, 0), second = peek(lexer, 1);
    size_t size = ((first == '<' || first == '>') && second == '=') || (first == '<' && second == '>') ? 2 : 1;
    lexer->token.kind = TOKEN_SYMBOL;
    lexer->token.text = jg_span_of(lexer->text.at + lexer->at, size);
    lexer->at += size;
    if (first == '!' && second == '=') jg_lexer_fail(lexer, "write <> for \"is not equal to\"");
    if (first == '=' && second == '=') jg_lexer_fail(lexer, "write a single =");
    if (first == ':') jg_lexer_fail(lexer, "prefixes such as convert_string_expressions: are not supported");
    if (!first || !strchr("=<>+-*/%(),", first)) jg_lexer_fail(lexer, "this character has no meaning in a selector");
}

void jg_lexer_advance(struct lexer *lexer) {
    if (lexer->failed) return;
    skip_blanks(lexer);
    struct token *token = &lexer->token;
    *token = (struct token){.kind = TOKEN_LITERAL, .start = lexer->at};
    int first = peek(lexer, 0);
    if (lexer->at == lexer->text.size) {
        token->kind = TOKEN_END;
    } else if (first == '\'') {
        token->value = jg_string_value(read_quoted(lexer));
    } else if (first == '"') {
        token->kind = TOKEN_IDENTIFIER;
        token->text = read_quoted(lexer);
    } else if (isdigit(first) || (first == '.' && isdigit(peek(lexer, 1)))) {
        read_number(lexer);
    } else if (in_word(first)) {
        read_word(lexer);
    } else {
        read_symbol(lexer);
    }
}
