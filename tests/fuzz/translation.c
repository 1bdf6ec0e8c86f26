/* Messages from either protocol: what is accepted must cross the other protocol and come back the same. */
#include <libdeflate.h>
#include <proton/codec.h>
#include <proton/message.h>

#include "jmsgate/amqp_value.h"
#include "jmsgate/message_body.h"
#include "jmsgate/rules.h"
#include "jmsgate/text.h"
#include "target.h"

static const struct jg_destination nowhere;
static struct jg_message first, second;
static struct jg_buffer written, frame, again;

/* What the first byte of an input chooses. */
static struct jg_translation translation_for(struct jg_span *input) {
    struct jg_translation how = plain_translation;
    how.body_required = input->at[0] & 1;
    how.standard_utf8_values = input->at[0] & 2;
    *input = jg_span_after(*input, 1);
    jg_buffer_clear(&written);
    jg_buffer_clear(&frame);
    jg_buffer_clear(&again);
    return how;
}

static void check_well_formed(struct jg_span bytes) {
    struct jg_reader reader = jg_reader_of(bytes);
    for (struct amqp_value content; reader.left;)
        CHECK(amqp_read_section(&reader, &content) && amqp_valid(&content), "we wrote a malformed section");
}

static bool same_value(const struct jg_value *a, const struct jg_value *b) {
    if (!b || a->type != b->type) return false;
    switch (a->type) {
    case JG_BOOLEAN: return a->boolean == b->boolean;
    case JG_BYTE ... JG_LONG: return a->integer == b->integer;
    case JG_FLOAT ... JG_DOUBLE: return a->real == b->real || (a->real != a->real && b->real != b->real);
    case JG_STRING: return jg_span_equal(a->bytes, b->bytes);
    default: return true;
    }
}

/* Hints steer the translation, and Java has no stream with a map or list in it. Nor does it repeat a property's name:
 * a map or list travels apart from the scalars, and would come back after one that had followed it. */
static bool is_ordinary(struct jg_message *message) {
    if (message->class == JG_STREAM_MESSAGE) {
        struct ow_walk walk = jg_walk_body(message);
        for (struct jg_property entry; ow_walk_next(&walk, &entry);)
            if (entry.value.type >= JG_MAP) return false;
    }
    for (size_t i = 0; i < message->property_count; i++) {
        const struct jg_property *property = &message->properties[i];
        if (jg_span_starts(property->name, JG_LITERAL(JG_HINT_PREFIX)) ||
            (property->value.type >= JG_MAP && jg_message_property(message, property->name)->type < JG_MAP))
            return false;
    }
    return true;
}

/* An id that misuses the prefix by which AMQP's other types of id are spelled comes back escaped, and one that is
 * escaped without need comes back plain. */
static bool same_id(struct jg_span sent, struct jg_span received) {
    if (jg_span_starts(received, JG_LITERAL("ID:AMQP_"))) return true;
    if (!jg_span_skip(&sent, JG_LITERAL("ID:AMQP_STRING:")))
        (void)jg_span_skip(&sent, JG_LITERAL("ID:AMQP_NO_PREFIX:"));
    return jg_span_equal(sent, received);
}

static void check_same(struct jg_message *sent, struct jg_message *received) {
    uint8_t digests[2][JG_DIGEST_SIZE];
    struct jg_cause cause;
    CHECK(sent->class == received->class && sent->persistent == received->persistent &&
              sent->priority == received->priority && jg_span_equal(sent->type, received->type) &&
              same_id(sent->correlation_id, received->correlation_id) &&
              (!sent->id.size || same_id(sent->id, received->id)) && jg_span_equal(sent->group_id, received->group_id),
          "a header changed");
    for (size_t i = 0; i < sent->property_count; i++) {
        struct jg_span name = sent->properties[i].name;
        CHECK(same_value(jg_message_property(sent, name), jg_message_property(received, name)), "%.*s changed",
              JG_SHOW(name));
    }
    CHECK(jg_message_digest(sent, digests[0], &cause) && jg_message_digest(received, digests[1], &cause), "%s",
          cause.text);
    CHECK(memcmp(digests[0], digests[1], JG_DIGEST_SIZE) == 0, "the body changed");
}

static bool read_frame(struct jg_message *message, struct jg_span bytes, const struct jg_translation *how,
                       struct jg_cause *cause) {
    static struct ow_command command;
    return ow_decode(bytes, OW_NEWEST_VERSION, &command, cause) && ow_is_message(command.type) &&
           jg_message_read_openwire(message, &command.message, how, cause);
}

static void run_from_openwire(struct jg_span input) {
    struct jg_cause cause;
    if (!input.size) return;
    struct jg_translation how = translation_for(&input);
    if (!read_frame(&first, input, &how, &cause) || !jg_message_write_amqp(&first, &how, &written, &cause)) return;
    check_well_formed(jg_buffer_span(&written));
    CHECK(jg_message_read_amqp(&second, jg_buffer_span(&written), nowhere, &how, &cause), "%s", cause.text);
    if (is_ordinary(&first)) check_same(&first, &second);
    if (second.destination.kind) (void)write_frame(&second, &how, &frame);
}

static void add_frame_seed(struct jg_span bytes) {
    struct jg_buffer seed = {0};
    jg_write_u8(&seed, 2);
    jg_write_span(&seed, bytes);
    add_seed_buffer(&seed);
}

static void add_compressed_seed(struct jg_span bytes) {
    struct ow_command command;
    struct jg_cause cause;
    struct jg_buffer out = {0};
    uint8_t packed[1024];
    CHECK(ow_decode(bytes, OW_NEWEST_VERSION, &command, &cause), "%s", cause.text);
    struct jg_span content = command.message.content;
    if (!content.size) return;
    uint32_t length = htobe32((uint32_t)content.size);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(6);
    command.message.content =
        jg_span_of(packed, libdeflate_zlib_compress(compressor, content.at, content.size, packed, sizeof packed));
    libdeflate_free_compressor(compressor);
    if (command.type == OW_BYTES_MESSAGE) command.message.content_prefix = JG_KEY(length);
    command.message.compressed = true;
    ow_encode(&out, OW_NEWEST_VERSION, &command);
    add_frame_seed(jg_span_after(jg_buffer_span(&out), 4));
    jg_buffer_deinit(&out);
}

/* Every type and section of AMQP, encoded by Proton. The caller frees the bytes. */
static pn_rwbytes_t foreign_message(size_t index) {
    static const char *const bodies[] = {"{SiSsS[lb]}", "[iSsd]", "S", "L", "@T[ii]", "DLS", "z"};
    pn_message_t *message = pn_message();
    pn_data_t *body = pn_message_body(message), *properties = pn_message_properties(message);
    switch (index) {
    case 0: pn_data_fill(body, bodies[index], "a", 1, "b", "symbol", "c", (int64_t)2, 3); break;
    case 1: pn_data_fill(body, bodies[index], 1, "text", "symbol", 1.5); break;
    case 2: pn_data_fill(body, bodies[index], "text"); break;
    case 3: pn_data_fill(body, bodies[index], UINT64_MAX); break;
    case 4: pn_data_fill(body, bodies[index], PN_INT, 1, 2); break;
    case 5: pn_data_fill(body, bodies[index], (uint64_t)99, "described"); break;
    default: pn_data_fill(body, bodies[6], (size_t)3, "\0\1\2");
    }
    pn_message_set_inferred(message, index % 2);
    pn_data_fill(properties, "{SBSHSISLStSs}", "b", 1, "h", 2, "i", 3, "l", (uint64_t)4, "t", (int64_t)5, "s", "six");
    pn_data_fill(pn_message_annotations(message), "{sSs[i]}", "x-opt-note", "text", "x-opt-list", 1);
    pn_message_set_id(message, (pn_msgid_t){.type = index % 2 ? PN_UUID : PN_ULONG});
    pn_message_set_address(message, "topic://news");
    pn_message_set_reply_to(message, "answers");
    pn_message_set_content_type(message, "text/plain");
    pn_message_set_reply_to_group_id(message, "group");
    pn_message_set_ttl(message, (pn_millis_t)index * 1000);
    pn_rwbytes_t bytes = pn_rwbytes(0, NULL);
    bytes.size = (size_t)pn_message_encode2(message, &bytes);
    pn_message_free(message);
    return bytes;
}

enum { FOREIGN_MESSAGES = 8 };

static void seed_from_openwire(void) {
    struct jg_cause cause;
    for (size_t i = 0; i < SAMPLES + FOREIGN_MESSAGES; i++) {
        pn_rwbytes_t bytes = foreign_message(i % FOREIGN_MESSAGES);
        fill_sample(&first, i);
        jg_buffer_clear(&frame);
        if ((i < SAMPLES ||
             jg_message_read_amqp(&first, jg_span_of(bytes.start, bytes.size), nowhere, &plain_translation, &cause)) &&
            write_frame(&first, &plain_translation, &frame)) {
            add_frame_seed(jg_buffer_span(&frame));
            add_compressed_seed(jg_buffer_span(&frame));
        }
        free(bytes.start);
    }
}

static void check_dead_letter(struct jg_span input) {
    struct amqp_sections sections;
    struct jg_cause cause;
    jg_amqp_write_dead_letter(&again, input, JG_LITERAL("why"), JG_LITERAL("dead"));
    CHECK(amqp_split(jg_buffer_span(&again), &sections, &cause), "a dead letter is malformed: %s", cause.text);
    jg_buffer_clear(&again);
}

static void run_from_amqp(struct jg_span input) {
    static const struct jg_destination queue = {JG_QUEUE, {(const uint8_t *)"q", 1}};
    struct jg_cause cause;
    if (!input.size) return;
    struct jg_destination from = input.at[0] & 4 ? queue : nowhere;
    struct jg_translation how = translation_for(&input);
    check_dead_letter(input);
    if (!jg_message_read_amqp(&first, input, from, &how, &cause)) return;
    if (!first.destination.kind) first.destination = queue;
    if (!write_frame(&first, &how, &frame)) return;
    CHECK(read_frame(&second, jg_buffer_span(&frame), &how, &cause), "%s", cause.text);
    check_same(&first, &second);
    /* These travel beside the message. */
    second.shape = first.shape;
    second.acquired_before = first.acquired_before;
    second.redeliveries = first.redeliveries;
    if (!jg_message_write_amqp(&first, &how, &written, &cause)) return;
    CHECK(jg_message_write_amqp(&second, &how, &again, &cause), "%s", cause.text);
    CHECK(!first.id.size || jg_span_equal(jg_buffer_span(&written), jg_buffer_span(&again)), "OpenWire changed it");
    check_well_formed(jg_buffer_span(&again));
}

static void seed_from_amqp(void) {
    struct jg_cause cause;
    for (size_t i = 0; i < FOREIGN_MESSAGES; i++) {
        pn_rwbytes_t bytes = foreign_message(i);
        add_frame_seed(jg_span_of(bytes.start, bytes.size));
        free(bytes.start);
        fill_sample(&first, i);
        jg_buffer_clear(&written);
        CHECK(jg_message_write_amqp(&first, &plain_translation, &written, &cause), "%s", cause.text);
        add_frame_seed(jg_buffer_span(&written));
    }
}

/* A JSON body becomes a map or stream, and that must become JSON which gives the same one. */
static void run_json_body(struct jg_span input) {
    static struct jg_plan *plan;
    uint8_t digests[2][JG_DIGEST_SIZE];
    struct jg_cause cause;
    if (!plan) {
        struct jg_rules *rules = jg_rules_load(SOURCE_ROOT "/mappings/presets/plain-json.json", &cause);
        CHECK(rules && (plan = jg_plan_new(rules, (struct jg_destination){JG_QUEUE, JG_LITERAL("q")})), "no rules");
    }
    jg_message_reset(&first);
    jg_message_set_body(&first, JG_BYTES_MESSAGE, input);
    struct jg_value type = {JG_STRING, .bytes = JG_LITERAL("application/json")};
    CHECK(jg_message_set_property(&first, JG_LITERAL(JG_HINT_CONTENT_TYPE), type), "no memory");
    if (!jg_plan_apply(plan, JG_TO_JMS, 0, &first, &cause) || first.body_form != JG_BODY_OPENWIRE) return;
    CHECK(jg_message_digest(&first, digests[0], &cause) && jg_plan_apply(plan, JG_TO_AMQP, 0, &first, &cause), "%s",
          cause.text);
    CHECK(jg_utf8_valid(first.body), "the JSON is not UTF-8");
    CHECK(jg_plan_apply(plan, JG_TO_JMS, 0, &first, &cause) && jg_message_digest(&first, digests[1], &cause), "%s",
          cause.text);
    CHECK(memcmp(digests[0], digests[1], JG_DIGEST_SIZE) == 0, "the body changed");
}

static void seed_json_body(void) {
    add_seed(JG_LITERAL("{\"a\": 1, \"b\": [true, null, -2.5e3], \"c\": {\"d\": \"\\u00e9\\ud83d\\ude00\\n\"}}"));
    add_seed(JG_LITERAL("[9223372036854775807, 1e308, \"\xc3\xa9\", false]"));
}

const struct target from_openwire_target = {"from_openwire", run_from_openwire, seed_from_openwire};
const struct target from_amqp_target = {"from_amqp", run_from_amqp, seed_from_amqp};
const struct target json_body_target = {"json_body", run_json_body, seed_json_body};
