/* JSON text (RFC 8259) as a map or a stream, written in one pass. jansson's tree took 14 µs where this takes 1 (900
 * bytes, 36 entries), and is the tests' oracle for this. */
#include <math.h>
#include <stdlib.h>

#include "jmsgate/limits.h"
#include "jmsgate/message_body.h"
#include "jmsgate/text.h"
#include "rule.h"

/* A list of zeros grows to more than four times its text. */
enum { MAX_JSON_BODY = 16 * 1024 * 1024 };

struct json_reader {
    const uint8_t *at, *end;
    struct jg_buffer *out;
    struct jg_buffer text; /* a string with escapes, or a long number */
};

static int peek(const struct json_reader *json) { return json->at < json->end ? *json->at : 0; }

static bool take(struct json_reader *json, int byte) {
    if (peek(json) != byte) return false;
    json->at++;
    return true;
}

static void skip_space(struct json_reader *json) {
    for (int byte; (byte = peek(json)) == ' ' || byte == '\n' || byte == '\r' || byte == '\t';) json->at++;
}

static bool take_symbol(struct json_reader *json, int byte) {
    skip_space(json);
    return take(json, byte);
}

static bool take_word(struct json_reader *json, struct jg_span word) {
    if (!jg_span_starts(jg_span_of(json->at, (size_t)(json->end - json->at)), word)) return false;
    json->at += word.size;
    return true;
}

static bool read_unit(struct json_reader *json, uint32_t *unit) {
    *unit = 0;
    for (int i = 0; i < 4; i++, json->at++) {
        int digit = jg_hex_digit((uint8_t)peek(json));
        if (digit < 0) return false;
        *unit = *unit << 4 | (uint32_t)digit;
    }
    return true;
}

static bool read_escape(struct json_reader *json) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; letters[i]; i++) {
        if (!take(json, letters[i])) continue;
        jg_write_u8(&json->text, (uint8_t)meanings[i]);
        return true;
    }
    uint32_t character = 0, low = 0;
    if (!take(json, 'u') || !read_unit(json, &character) || character >> 10 == 0xdc00 >> 10) return false;
    if (character >> 10 == 0xd800 >> 10) {
        if (!take_word(json, JG_LITERAL("\\u")) || !read_unit(json, &low) || low >> 10 != 0xdc00 >> 10) return false;
        character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
    }
    uint8_t bytes[4];
    jg_write(&json->text, bytes, jg_utf8_encode(character, bytes));
    return true;
}

static struct jg_span read_plain(struct json_reader *json) {
    const uint8_t *start = json->at, *at = start;
    while (at < json->end && *at >= ' ' && *at != '"' && *at != '\\') at++;
    json->at = at;
    return jg_span_of(start, (size_t)(at - start));
}

/* After its opening quote. *out lasts until the next string or number. */
static bool read_string(struct json_reader *json, struct jg_span *out) {
    *out = read_plain(json);
    if (take(json, '"')) return true;
    jg_buffer_truncate(&json->text, 0);
    jg_write_span(&json->text, *out);
    while (take(json, '\\')) {
        if (!read_escape(json)) return false;
        jg_write_span(&json->text, read_plain(json));
    }
    *out = jg_buffer_span(&json->text);
    return take(json, '"');
}

/* Appends digits to *number, which wraps after 19 of them, and counts them. */
static size_t read_digits(struct json_reader *json, uint64_t *number) {
    size_t count = 0;
    for (int byte; (byte = peek(json)) >= '0' && byte <= '9'; json->at++, count++)
        *number = *number * 10 + (uint64_t)(byte - '0');
    return count;
}

static bool read_number(struct json_reader *json, struct jg_value *value) {
    const uint8_t *start = json->at;
    bool negative = take(json, '-');
    uint64_t digits = 0, exponent = 0;
    size_t whole = take(json, '0') ? 1 : read_digits(json, &digits), decimals = 0;
    if (!whole || (take(json, '.') && (decimals = read_digits(json, &digits)) == 0)) return false;
    bool scaled = take(json, 'e') || take(json, 'E');
    if (scaled && !take(json, '+')) take(json, '-');
    if (scaled && !read_digits(json, &exponent)) return false;
    if (!scaled && !decimals) {
        *value = (struct jg_value){.type = JG_LONG, .integer = (int64_t)(negative ? 0 - digits : digits)};
        return whole < 20 && digits <= (uint64_t)INT64_MAX + negative;
    }
    *value = (struct jg_value){.type = JG_DOUBLE};
    if (!scaled && whole + decimals <= 15) { /* both operands are exact, so the quotient is rounded rightly */
        double divisor = negative ? -1 : 1;
        while (decimals--) divisor *= 10;
        value->real = (double)digits / divisor;
        return true;
    }
    jg_buffer_truncate(&json->text, 0);
    jg_write(&json->text, start, (size_t)(json->at - start));
    value->real = strtod(jg_buffer_text(&json->text), NULL);
    return isfinite(value->real);
}

static bool read_items(struct json_reader *json, enum ow_container container, int levels);

static bool read_value(struct json_reader *json, int levels) {
    struct jg_value value = {.type = JG_BOOLEAN};
    skip_space(json);
    int first = peek(json);
    if (first == '{' || first == '[') {
        jg_write_u8(json->out, first == '{' ? OW_TAG_MAP : OW_TAG_LIST);
        return levels && read_items(json, first == '{' ? OW_IN_MAP : OW_IN_LIST, levels - 1);
    }
    if (take(json, '"')) {
        value.type = JG_STRING;
        if (!read_string(json, &value.bytes)) return false;
    } else if (first < 'a') {
        if (!read_number(json, &value)) return false;
    } else if (take_word(json, JG_LITERAL("null"))) {
        value.type = JG_NULL;
    } else {
        value.boolean = first == 't';
        if (!take_word(json, value.boolean ? JG_LITERAL("true") : JG_LITERAL("false"))) return false;
    }
    return ow_write_value(json->out, &value, OW_TEXT_UNCHANGED, NULL);
}

static bool read_key(struct json_reader *json) {
    struct jg_span key;
    /* Java's form of a key can be twice as long. */
    return take_symbol(json, '"') && read_string(json, &key) && key.size <= OW_MAX_KEY / 2 &&
           ow_write_key(json->out, key, OW_TEXT_UNCHANGED) && take_symbol(json, ':');
}

/* `levels` more may nest inside. */
static bool read_items(struct json_reader *json, enum ow_container container, int levels) {
    bool map = container == OW_IN_MAP;
    size_t counted_at = json->out->size;
    uint32_t count = 0;
    if (container != OW_IN_STREAM) jg_write_u32(json->out, 0);
    if (!take_symbol(json, map ? '{' : '[')) return false;
    for (; !take_symbol(json, map ? '}' : ']'); count++)
        if ((count && !take(json, ',')) || (map && !read_key(json)) || !read_value(json, levels)) return false;
    if (container != OW_IN_STREAM) jg_patch_u32(json->out, counted_at, count);
    return true;
}

bool jg_json_read_body(struct jg_message *message, enum jg_class class, struct jg_cause *cause) {
    struct jg_span text = message->body;
    if (text.size > MAX_JSON_BODY)
        return jg_fail(cause, JG_FAULT_TOO_LARGE,
                       "a rule makes a %s of JSON, which takes 16 MiB at most, not %zu bytes", jg_class_names[class],
                       text.size);
    jg_span_skip(&text, JG_LITERAL("\xef\xbb\xbf"));
    struct json_reader json = {.at = text.at, .end = text.at + text.size, .out = &message->scratch};
    /* Java cannot read a map or a list out of a stream. */
    bool fits = jg_utf8_valid(text) && (class == JG_MAP_MESSAGE ? read_items(&json, OW_IN_MAP, JG_MAX_NESTING - 2)
                                                                : read_items(&json, OW_IN_STREAM, 0));
    skip_space(&json);
    bool failed = json.text.failed || json.out->failed;
    jg_buffer_deinit(&json.text);
    if (failed || !fits || json.at != json.end) {
        jg_buffer_clear(json.out);
        return !failed || jg_no_memory(cause);
    }
    struct jg_span body = jg_arena_adopt(&message->arena, json.out);
    if (body.at) jg_message_set_body(message, class, body);
    return body.at || jg_no_memory(cause);
}
