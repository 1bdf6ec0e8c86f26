#include "random_amqp.h"

#include <stdio.h>

#include "testing.h"

#define PICK(seed, choices) (choices)[random_below(seed, JG_COUNT(choices))]

static const uint8_t scalars[] = {0x40, 0x41, 0x42, 0x43, 0x44, 0x50, 0x51, 0x52, 0x53, 0x54, 0x55,
                                  0x56, 0x60, 0x61, 0x70, 0x71, 0x72, 0x73, 0x74, 0x80, 0x81, 0x82,
                                  0x83, 0x84, 0x94, 0x98, 0xa0, 0xa1, 0xa1, 0xa3, 0xb0, 0xb1, 0xb3};
static const uint8_t compounds[] = {0xc0, 0xc1, 0xd0, 0xd1, 0xe0, 0xf0, 0x45};

static bool one_in(uint64_t *seed, size_t odds) { return random_below(seed, odds) == 0; }

void random_text(uint64_t *seed, struct jg_buffer *out, size_t characters) {
    static const char *const unusual[] = {"\u00e4", "\u20ac", "\U0001F642", "\U0010FFFF",
                                          "\uD7FF", "\uE000", "\u0800",     ""};
    bool ascii = one_in(seed, 2);
    while (characters--) {
        const char *next = PICK(seed, unusual);
        if (ascii || random_below(seed, 4))
            jg_write_u8(out, (uint8_t)('a' + random_below(seed, 26)));
        else
            jg_write(out, next, *next ? strlen(next) : 1);
    }
}

static void write_sized(struct jg_buffer *out, uint8_t code, struct jg_span bytes) {
    if (code & 0x10)
        jg_write_u32(out, (uint32_t)bytes.size);
    else
        jg_write_u8(out, (uint8_t)bytes.size);
    jg_write_span(out, bytes);
}

static void write_text(struct jg_buffer *out, uint8_t code, const char *text) {
    jg_write_u8(out, code);
    write_sized(out, code, jg_span_text(text));
}

static void random_bytes(uint64_t *seed, struct jg_buffer *out, size_t size) {
    /* Runs of 00 and FF give the extremes, infinities and NaNs. */
    for (size_t kind = random_below(seed, 4); size--;)
        jg_write_u8(out, kind == 0 && !one_in(seed, 4)   ? 0
                         : kind == 1 && !one_in(seed, 4) ? 0xff
                                                         : (uint8_t)random_next(seed));
}

static void random_scalar_payload(uint64_t *seed, struct jg_buffer *out, uint8_t code) {
    static const uint32_t characters[] = {0, 'a', 0x20ac, 0xffff, 0x1f642, 0x10ffff};
    struct jg_buffer content = {0};
    size_t length = random_below(seed, code & 0x10 && one_in(seed, 8) ? 400 : 20);
    if (code == 0x73) {
        jg_write_u32(out, PICK(seed, characters));
    } else if (code == 0x56) {
        jg_write_u8(out, one_in(seed, 2));
    } else if (code < 0xa0) {
        random_bytes(seed, out, (1U << (code / 16 - 4)) / 2);
    } else {
        if (code % 16 == 0) random_bytes(seed, &content, length);
        if (code % 16 == 1) random_text(seed, &content, length);
        while (code % 16 == 3 && length--) jg_write_u8(&content, (uint8_t)('A' + random_below(seed, 26)));
        write_sized(out, code, jg_buffer_span(&content));
    }
    jg_buffer_deinit(&content);
}

static void random_scalar(uint64_t *seed, struct jg_buffer *out, uint8_t code) {
    jg_write_u8(out, code);
    random_scalar_payload(seed, out, code);
}

/* Consumes `items`. An array's element has no constructor, and always the wide form. */
static void write_compound(struct jg_buffer *out, uint8_t code, struct jg_buffer *items, size_t count, bool element) {
    if (items->size > 254) code |= 0x10;
    if (!element) jg_write_u8(out, code);
    if (code & 0x10) {
        jg_write_u32(out, (uint32_t)items->size + 4);
        jg_write_u32(out, (uint32_t)count);
    } else {
        jg_write_u8(out, (uint8_t)(items->size + 1));
        jg_write_u8(out, (uint8_t)count);
    }
    jg_write_span(out, jg_buffer_span(items));
    jg_buffer_deinit(items);
}

static void random_descriptor(uint64_t *seed, struct jg_buffer *out) {
    jg_write_u8(out, 0);
    random_scalar(seed, out, one_in(seed, 2) ? 0x80 : 0xa3);
}

static void random_key(uint64_t *seed, struct jg_buffer *out, size_t index, bool any_type) {
    char name[32];
    snprintf(name, sizeof name, "%s%zu", one_in(seed, 8) ? "k\U0001F642" : "k", index);
    if (any_type && index == 0) {
        random_amqp_value(seed, out, 1);
    } else if (any_type && one_in(seed, 2)) {
        jg_write_u16(out, (uint16_t)(0x5400 + index));
    } else {
        write_text(out, any_type ? 0xa3 : 0xa1, name);
    }
}

static void random_compound(uint64_t *seed, struct jg_buffer *out, uint8_t code, unsigned depth, bool element) {
    struct jg_buffer items = {0};
    size_t count = random_below(seed, depth > 2 && one_in(seed, 8) ? 40 : 5);
    bool any_keys = one_in(seed, 4), map = code % 16 == 1;
    if (code == 0x45) {
        jg_write_u8(out, code);
        return;
    }
    if (code >= 0xe0) {
        uint8_t inner = depth > 1 && one_in(seed, 4) ? PICK(seed, compounds) : PICK(seed, scalars);
        if (inner >= 0xc0 || inner == 0x45) inner = inner == 0x45 ? 0xd0 : inner | 0x10;
        if (one_in(seed, 6)) random_descriptor(seed, &items);
        jg_write_u8(&items, inner);
        for (size_t i = 0; i < count; i++)
            inner >= 0xc0 ? random_compound(seed, &items, inner, depth - 1, true)
                          : random_scalar_payload(seed, &items, inner);
    }
    for (size_t i = 0; code < 0xe0 && i < count; i++) {
        if (map) random_key(seed, &items, i, any_keys);
        random_amqp_value(seed, &items, depth - 1);
    }
    write_compound(out, code, &items, map ? 2 * count : count, element);
}

void random_amqp_value(uint64_t *seed, struct jg_buffer *out, unsigned depth) {
    if (one_in(seed, 12)) random_descriptor(seed, out);
    if (depth && one_in(seed, 3))
        random_compound(seed, out, PICK(seed, compounds), depth, false);
    else
        random_scalar(seed, out, PICK(seed, scalars));
}

static void begin_section(struct jg_buffer *out, uint8_t code) {
    jg_write_u16(out, 0x0053);
    jg_write_u8(out, code);
}

static void random_id(uint64_t *seed, struct jg_buffer *out) {
    static const char *const texts[] = {"ID:a:1", "ID:AMQP_ULONG:7", "ID:AMQP_STRING:x", "ID:AMQP_OTHER:", "ID:", ""};
    static const uint8_t codes[] = {0x44, 0x80, 0x98, 0xa0, 0xa1};
    one_in(seed, 3) ? write_text(out, 0xa1, PICK(seed, texts)) : random_scalar(seed, out, PICK(seed, codes));
}

/* In `codes`, I is an id, A an address, U a user and C a content-type. */
static void random_fields(uint64_t *seed, struct jg_buffer *out, uint8_t section, const char *codes) {
    static const char *const addresses[] = {"q", "queue://q", "/queues/q", "topic://t", "/topics/t", "/nowhere", ""};
    static const char *const types[] = {"application/octet-stream", "application/x-java-serialized-object",
                                        "text/plain", "text/plain; charset=utf-16", ""};
    struct jg_buffer items = {0};
    size_t count = random_below(seed, strlen(codes) + 4);
    if (count > strlen(codes)) count = strlen(codes);
    for (size_t i = 0; i < count; i++) {
        switch (one_in(seed, 2) ? 0 : codes[i]) {
        case 0: jg_write_u8(&items, 0x40); break;
        case 'I': random_id(seed, &items); break;
        case 'A': write_text(&items, 0xa1, PICK(seed, addresses)); break;
        case 'U': write_text(&items, 0xa0, "alice"); break;
        case 'C': write_text(&items, 0xa3, PICK(seed, types)); break;
        default: random_scalar(seed, &items, (uint8_t)codes[i]);
        }
    }
    begin_section(out, section);
    write_compound(out, 0xc0, &items, count, false);
}

static void random_annotations(uint64_t *seed, struct jg_buffer *out, uint8_t section) {
    static const char *const keys[] = {"x-opt-jms-msg-type",
                                       "x-opt-jms-dest",
                                       "x-opt-jms-reply-to",
                                       "x-opt-to-type",
                                       "x-opt-jms-nested-properties",
                                       "x-a",
                                       "x-",
                                       "reserved",
                                       NULL};
    struct jg_buffer items = {0};
    size_t count = 0;
    for (size_t i = 0; i < JG_COUNT(keys); i++) {
        if (!one_in(seed, i == 0 ? 2 : 5)) continue;
        keys[i] ? write_text(&items, 0xa3, keys[i]) : random_scalar(seed, &items, 0x80);
        if (i < 3 && !one_in(seed, 8))
            jg_write_u16(&items, (uint16_t)(0x5100 + random_below(seed, 6)));
        else
            random_amqp_value(seed, &items, 2);
        count += 2;
    }
    begin_section(out, section);
    write_compound(out, 0xc1, &items, count, false);
}

static void random_application_properties(uint64_t *seed, struct jg_buffer *out) {
    static const char *const awkward[] = {"JMS_AMQP_ContentType",
                                          "JMS_AMQP_MA_x-a",
                                          "JMS_AMQP_ORIGINAL_VALUES",
                                          "JMS_AMQP_AP_JMS_AMQP_To",
                                          "JMS_AMQP_NATIVE",
                                          "JMS_AMQP_other",
                                          "JMSXUserID",
                                          "JMSXGroupID",
                                          "a.b",
                                          ""};
    struct jg_buffer items = {0};
    size_t count = random_below(seed, one_in(seed, 8) ? 50 : 6);
    for (size_t i = 0; i < count; i++) {
        i == 0 && one_in(seed, 2) ? write_text(&items, 0xa1, PICK(seed, awkward)) : random_key(seed, &items, i, false);
        random_amqp_value(seed, &items, one_in(seed, 6) ? 2 : 0);
    }
    begin_section(out, 0x74);
    write_compound(out, 0xc1, &items, 2 * count, false);
}

static void random_body(uint64_t *seed, struct jg_buffer *out) {
    size_t kind = random_below(seed, 10), sections = one_in(seed, 3) ? 2 + random_below(seed, 3) : 1;
    for (size_t i = 0; kind < 2 && i < sections; i++) {
        begin_section(out, 0x75);
        jg_write_u8(out, 0xb0);
        random_scalar_payload(seed, out, kind ? 0xb0 : 0xb1);
    }
    for (size_t i = 0; kind == 2 && i < sections; i++) {
        begin_section(out, 0x76);
        random_compound(seed, out, 0xc0, 3, false);
    }
    if (kind > 3) begin_section(out, 0x77);
    if (kind == 4) jg_write_u8(out, 0x40);
    if (kind == 5 || kind == 6) random_compound(seed, out, kind == 5 ? 0xc1 : PICK(seed, compounds), 3, false);
    if (kind > 6) random_amqp_value(seed, out, 3);
}

void random_amqp_message(uint64_t *seed, struct jg_buffer *out) {
    if (!one_in(seed, 4)) random_fields(seed, out, 0x70, "\x56\x50\x70\x56\x52");
    if (one_in(seed, 8)) random_annotations(seed, out, 0x71);
    if (!one_in(seed, 3)) random_annotations(seed, out, 0x72);
    if (!one_in(seed, 4))
        random_fields(seed, out, 0x73,
                      "IUA\xa1"
                      "AIC\xa3\x83\x83\xa1\x70\xa1");
    if (!one_in(seed, 3)) random_application_properties(seed, out);
    random_body(seed, out);
    if (one_in(seed, 5)) random_annotations(seed, out, 0x78);
}
