/* Words and amounts as people type them. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "jmsgate/document.h"

enum { LONGEST_WORD = 48 };

static size_t fold(const char *word, char folded[LONGEST_WORD]) {
    size_t size = 0;
    for (; *word && size < LONGEST_WORD; word++)
        if (*word != '-' && *word != '_') folded[size++] = (char)tolower((unsigned char)*word);
    return size;
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* Levenshtein's distance, with a swap of neighbours as one edit. */
static size_t distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best =
                smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_size][b_size];
}

const char *jg_nearest_word(const char *typed, const char *const *words) {
    char a[LONGEST_WORD] = {0}, b[LONGEST_WORD] = {0};
    size_t a_size = fold(typed, a), least = SIZE_MAX;
    const char *nearest = NULL;
    for (; *words; words++) {
        size_t b_size = fold(*words, b), edits = distance(a, a_size, b, b_size), shorter = smaller(a_size, b_size);
        bool abbreviates = shorter >= 3 && (memmem(a, a_size, b, b_size) || memmem(b, b_size, a, a_size));
        if (edits < least && (abbreviates || edits <= (a_size + b_size + 1) / 5)) {
            least = edits;
            nearest = *words;
        }
    }
    return nearest;
}

struct unit {
    const char *name;
    double factor;
};

static bool parse_amount(const char *text, const struct unit *units, int (*compare)(const char *, const char *),
                         uint64_t *out) {
    char *end = NULL;
    double number = strtod(text, &end);
    if (!isdigit((unsigned char)*text) || end != text + strspn(text, "0123456789.")) return false;
    end += strspn(end, " ");
    while (units->name && compare(end, units->name) != 0) units++;
    double amount = round(number * units->factor);
    if (!units->name || amount >= 0x1p62 || (amount < 1 && number > 0)) return false;
    *out = (uint64_t)amount;
    return true;
}

bool jg_parse_duration(const char *text, uint64_t *milliseconds, struct jg_cause *cause) {
    static const struct unit units[] = {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}, {NULL, 0}};
    /* Case counts, since "1M" may mean a month. */
    return parse_amount(text, units, strcmp, milliseconds) ||
           jg_fail(cause, JG_FAULT_FORMAT,
                   "\"%.60s\" is not a duration: write a number with ms, s, m, h or d, such as \"5m\"", text);
}

bool jg_parse_size(const char *text, uint64_t *bytes, struct jg_cause *cause) {
    static const struct unit units[] = {
        {"", 1},       {"B", 1},      {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"K", 0x1p10},
        {"M", 0x1p20}, {"G", 0x1p30}, {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},     {NULL, 0},
    };
    return parse_amount(text, units, strcasecmp, bytes) ||
           jg_fail(cause, JG_FAULT_FORMAT,
                   "\"%.60s\" is not a size: write a number with B, KiB, MiB or GiB, such as \"64MiB\"", text);
}
