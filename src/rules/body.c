/* A rule's `body`: which form a body takes on the AMQP side, and what a content-type says on the way back. */
#include <strings.h>

#include "jmsgate/message_body.h"
#include "jmsgate/text.h"
#include "rule.h"

#define JSON_TYPE "application/json"

struct media {
    struct jg_span whole, type;
    bool utf8; /* its charset is that, or is not stated */
};

static bool same(struct jg_span text, const char *word) {
    return text.size == strlen(word) && strncasecmp((const char *)text.at, word, text.size) == 0;
}

static bool ends(struct jg_span text, const char *word) {
    return text.size >= strlen(word) && same(jg_span_after(text, text.size - strlen(word)), word);
}

static struct jg_span trimmed(struct jg_span text) {
    while (text.size && (text.at[0] == ' ' || text.at[0] == '"')) text = jg_span_after(text, 1);
    while (text.size && (text.at[text.size - 1] == ' ' || text.at[text.size - 1] == '"')) text.size--;
    return text;
}

static struct media media_of(const struct jg_message *message) {
    const struct jg_value *hint = jg_message_property(message, JG_LITERAL(JG_HINT_CONTENT_TYPE));
    struct media media = {.whole = hint && hint->type == JG_STRING ? hint->bytes : JG_ABSENT, .utf8 = true};
    struct jg_span rest = media.whole, parameter, name;
    if (jg_span_split(&rest, ';', &media.type)) media.type = trimmed(media.type);
    while (jg_span_split(&rest, ';', &parameter)) {
        if (!jg_span_split(&parameter, '=', &name) || !same(trimmed(name), "charset")) continue;
        struct jg_span charset = trimmed(parameter);
        media.utf8 = same(charset, "utf-8") || same(charset, "utf8") || same(charset, "us-ascii");
    }
    return media;
}

static bool is_json(struct media media) {
    return media.utf8 && (same(media.type, JSON_TYPE) || ends(media.type, "+json"));
}

static bool is_plain_text(struct media media) {
    return media.type.size > 5 && same(jg_span_of(media.type.at, 5), "text/");
}

/* The types that Qpid JMS reads as text. */
static bool is_textual(struct media media) {
    static const char *const others[] = {"application/xml", "application/xml-dtd", "application/javascript",
                                         "application/ecmascript"};
    for (size_t i = 0; i < JG_COUNT(others); i++)
        if (same(media.type, others[i])) return true;
    return is_plain_text(media) || is_json(media) || ends(media.type, "+xml");
}

static bool send_as_data(struct jg_message *message, struct jg_span content_type, struct jg_cause *cause) {
    return (jg_message_set_encoding(message, JG_AS_DATA) &&
            jg_message_set_property(message, JG_LITERAL(JG_HINT_CONTENT_TYPE), jg_string_value(content_type))) ||
           jg_no_memory(cause);
}

bool jg_rule_body_to_amqp(const struct body_settings *settings, struct jg_message *message, struct jg_cause *cause) {
    if ((message->class == JG_MAP_MESSAGE && settings->map_as_json) ||
        (message->class == JG_STREAM_MESSAGE && settings->stream_as_json)) {
        struct media media = media_of(message);
        return jg_json_write_body(message, cause) &&
               send_as_data(message, is_json(media) ? media.whole : JG_LITERAL(JSON_TYPE), cause);
    }
    if (message->class != JG_TEXT_MESSAGE || !settings->text_as_data || message->body_form == JG_BODY_NONE) return true;
    struct media media = media_of(message);
    return send_as_data(message, media.type.size && media.utf8 ? media.whole : settings->content_type, cause);
}

static bool is_convertible(const struct body_settings *settings, const struct jg_message *message) {
    return (settings->text_as_data || settings->map_as_json || settings->stream_as_json || settings->infer) &&
           (message->class == JG_BYTES_MESSAGE || message->class == JG_TEXT_MESSAGE) &&
           message->body_form == JG_BODY_BYTES;
}

/* JG_PLAIN_MESSAGE for none. */
static enum jg_class json_class(const struct body_settings *settings, struct media media, struct jg_span body) {
    if (!is_json(media)) return JG_PLAIN_MESSAGE;
    jg_span_skip(&body, JG_LITERAL("\xef\xbb\xbf"));
    while (body.size && body.at[0] <= ' ') body = jg_span_after(body, 1);
    if (settings->map_as_json && jg_span_starts(body, JG_LITERAL("{"))) return JG_MAP_MESSAGE;
    return settings->stream_as_json && jg_span_starts(body, JG_LITERAL("[")) ? JG_STREAM_MESSAGE : JG_PLAIN_MESSAGE;
}

static bool is_own_text_type(const struct body_settings *settings, struct media media) {
    struct jg_span rest = settings->content_type, type;
    return jg_span_split(&rest, ';', &type) && media.type.size && trimmed(type).size == media.type.size &&
           strncasecmp((const char *)trimmed(type).at, (const char *)media.type.at, media.type.size) == 0;
}

static enum jg_class inferred_class(const struct body_settings *settings, struct media media,
                                    const struct jg_message *message) {
    if (message->class != JG_BYTES_MESSAGE || jg_message_class_is_annotated(message)) return message->class;
    if (settings->infer && same(media.type, "application/x-java-serialized-object")) return JG_OBJECT_MESSAGE;
    bool text = (settings->infer && is_textual(media)) ||
                (settings->text_as_data && (is_plain_text(media) || is_own_text_type(settings, media)));
    return text && media.utf8 && jg_utf8_valid(message->body) ? JG_TEXT_MESSAGE : JG_BYTES_MESSAGE;
}

enum jg_class jg_rule_body_class(const struct body_settings *settings, const struct jg_message *message) {
    if (!is_convertible(settings, message)) return message->class;
    struct media media = media_of(message);
    enum jg_class class = json_class(settings, media, message->body);
    return class != JG_PLAIN_MESSAGE ? class : inferred_class(settings, media, message);
}

/* Hints that only repeat what the rule would write again are dropped, so that a message from JMS returns as it left. */
bool jg_rule_body_to_jms(const struct body_settings *settings, struct jg_message *message, struct jg_cause *cause) {
    if (!is_convertible(settings, message)) return true;
    struct media media = media_of(message);
    enum jg_class class = json_class(settings, media, message->body);
    if (class != JG_PLAIN_MESSAGE && !jg_json_read_body(message, class, cause)) return false;
    bool implied = message->class == class && same(media.type, JSON_TYPE);
    class = inferred_class(settings, media, message);
    if (class != message->class) {
        jg_message_set_body(message, class, message->body);
        implied = class == JG_OBJECT_MESSAGE;
        if (class == JG_TEXT_MESSAGE && !jg_message_set_encoding(message, JG_AS_DATA)) return jg_no_memory(cause);
    }
    if (class == JG_TEXT_MESSAGE && settings->text_as_data && jg_span_equal(media.whole, settings->content_type)) {
        jg_message_remove_property(message, JG_LITERAL(JG_HINT_ENCODING));
        implied = true;
    }
    if (implied) jg_message_remove_property(message, JG_LITERAL(JG_HINT_CONTENT_TYPE));
    return true;
}
