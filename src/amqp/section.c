#include "jmsgate/amqp_value.h"

#define ANY_TYPE AMQP_NULL

static const struct {
    const char *name, *symbol;
    enum amqp_type type;
    size_t place; /* in struct amqp_sections */
} kinds[] = {
    {"header", "amqp:header:list", AMQP_LIST, offsetof(struct amqp_sections, header)},
    {"delivery-annotations", "amqp:delivery-annotations:map", AMQP_MAP,
     offsetof(struct amqp_sections, delivery_annotations)},
    {"message-annotations", "amqp:message-annotations:map", AMQP_MAP, offsetof(struct amqp_sections, annotations)},
    {"properties", "amqp:properties:list", AMQP_LIST, offsetof(struct amqp_sections, properties)},
    {"application-properties", "amqp:application-properties:map", AMQP_MAP,
     offsetof(struct amqp_sections, application_properties)},
    {"data", "amqp:data:binary", AMQP_BINARY, offsetof(struct amqp_sections, body)},
    {"amqp-sequence", "amqp:amqp-sequence:list", AMQP_LIST, offsetof(struct amqp_sections, body)},
    {"amqp-value", "amqp:amqp-value:*", ANY_TYPE, offsetof(struct amqp_sections, body)},
    {"footer", "amqp:footer:map", AMQP_MAP, offsetof(struct amqp_sections, footer)},
};

const char *amqp_section_name(enum amqp_section section) {
    return section == AMQP_NO_SECTION ? "absent" : kinds[section - AMQP_HEADER].name;
}

/* 0 for what is no descriptor. */
static uint64_t read_code(struct jg_reader *reader) {
    if (reader->left >= 3 && reader->at[0] == 0 && reader->at[1] == 0x53) return jg_read_span(reader, 3).at[2];
    struct amqp_value descriptor;
    if (jg_read_u8(reader) != 0 || !amqp_read(reader, &descriptor) || descriptor.descriptor.at) return 0;
    if (descriptor.type == AMQP_ULONG) return descriptor.natural;
    for (size_t i = 0; descriptor.type == AMQP_SYMBOL && i < JG_COUNT(kinds); i++)
        if (jg_span_is(descriptor.bytes, kinds[i].symbol)) return AMQP_HEADER + i;
    return 0;
}

static enum amqp_section read_kind(struct jg_reader *reader) {
    uint64_t code = read_code(reader);
    return code >= AMQP_HEADER && code <= AMQP_FOOTER ? (enum amqp_section)code : AMQP_NO_SECTION;
}

static bool read_content(struct jg_reader *reader, enum amqp_section section, struct amqp_value *content) {
    if (!amqp_read(reader, content)) return false;
    enum amqp_type type = kinds[section - AMQP_HEADER].type;
    /* Proton-J writes null for a section that was given no content. */
    return type == ANY_TYPE || ((content->type == type || content->type == AMQP_NULL) && !content->descriptor.at);
}

enum amqp_section amqp_read_section(struct jg_reader *reader, struct amqp_value *content) {
    enum amqp_section section = read_kind(reader);
    if (section != AMQP_NO_SECTION && read_content(reader, section, content)) return section;
    *content = (struct amqp_value){0};
    jg_reader_fail(reader);
    return AMQP_NO_SECTION;
}

bool amqp_split(struct jg_span message, struct amqp_sections *sections, struct jg_cause *cause) {
    static const struct amqp_value none;
    sections->header = sections->delivery_annotations = sections->annotations = sections->properties = none;
    sections->application_properties = sections->body = sections->footer = none;
    sections->body_kind = AMQP_NO_SECTION;
    sections->body_count = 0;
    sections->body_sections = JG_ABSENT;
    enum amqp_section previous = AMQP_NO_SECTION;
    for (struct jg_reader reader = jg_reader_of(message); reader.left;) {
        const uint8_t *start = reader.at;
        enum amqp_section section = read_kind(&reader);
        if (section == AMQP_NO_SECTION)
            return jg_fail(cause, JG_FAULT_FORMAT, "the AMQP message has no known section at byte %td",
                           start - message.at);
        struct amqp_value further, *content = (void *)((char *)sections + kinds[section - AMQP_HEADER].place);
        if (content->encoded.at) {
            if (section != previous || (section != AMQP_DATA && section != AMQP_SEQUENCE))
                return jg_fail(cause, JG_FAULT_FORMAT, "the AMQP message has one %s section too many",
                               amqp_section_name(section));
            content = &further;
        }
        if (!read_content(&reader, section, content))
            return jg_fail(cause, JG_FAULT_FORMAT, "the AMQP message's %s section is cut short or of the wrong type",
                           amqp_section_name(section));
        previous = section;
        if (section < AMQP_DATA || section > AMQP_VALUE) continue;
        if (sections->body_count++ == 0) sections->body_sections.at = start;
        sections->body_sections.size = (size_t)(reader.at - sections->body_sections.at);
        sections->body_kind = section;
    }
    return true;
}
