#include "hints.h"

#define NAME(text) \
    { (const uint8_t *)(text), sizeof(text) - 1 }

enum hint jg_hint_lookup(struct jg_span name) {
    static const struct {
        struct jg_span name;
        enum hint hint;
        bool prefix;
    } hints[] = {
        {NAME(JG_HINT_CONTENT_TYPE), HINT_CONTENT_TYPE, false},
        {NAME(JG_HINT_ENCODING), HINT_ENCODING, false},
        {NAME(JG_HINT_ANNOTATION "x-"), HINT_ANNOTATION, true},
        {NAME(JG_HINT_VALUES), HINT_VALUES, false},
        {NAME(JG_HINT_BODY), HINT_BODY, false},
        {NAME(JG_HINT_FOOTER "x-"), HINT_FOOTER, true},
        {NAME(JG_HINT_CONTENT_ENCODING), HINT_CONTENT_ENCODING, false},
        {NAME(JG_HINT_REPLY_TO_GROUP_ID), HINT_REPLY_TO_GROUP_ID, false},
        {NAME(JG_HINT_REPLY_TO), HINT_REPLY_TO, false},
        {NAME(JG_HINT_TO), HINT_TO, false},
        {NAME(JG_HINT_ESCAPE JG_HINT_PREFIX), HINT_ESCAPED, true},
        {NAME(JG_HINT_ESCAPE "JMSXUserID"), HINT_ESCAPED, false},
        {NAME("JMSXUserID"), HINT_USER_ID, false},
        {NAME("JMS_AMQP_HEADER"), HINT_UNUSED, false},
        {NAME("JMS_AMQP_PROPERTIES"), HINT_UNUSED, false},
        {NAME("JMS_AMQP_NATIVE"), HINT_UNUSED, false},
        {NAME("JMS_AMQP_MESSAGE_FORMAT"), HINT_UNUSED, false},
        {NAME("JMS_AMQP_FirstAcquirer"), HINT_UNUSED, false},
    };
    for (size_t i = 0; i < JG_COUNT(hints); i++)
        if ((hints[i].prefix || name.size == hints[i].name.size) && jg_span_starts(name, hints[i].name))
            return hints[i].hint;
    return HINT_NONE;
}

bool jg_annotation_withheld(const struct jg_translation *how, struct jg_span key) {
    for (const char *const *name = how->annotations; name && *name; name++)
        if (jg_span_is(key, *name)) return true;
    return false;
}
