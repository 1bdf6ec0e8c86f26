/* Maps as JSON and back, held against jansson. */
#include <stdlib.h>

#include "jmsgate/message_body.h"
#include "rules_file.h"

static json_t *random_json(uint64_t *seed, int depth) {
    static const char *const texts[] = {"", "plain", "\"\\/\b\f\n\r\t\x01\x7f", "é€🙂"};
    size_t choice = depth == 3 ? 6 : random_below(seed, depth ? 7 : 5);
    if (choice == 0) return random_below(seed, 2) ? json_null() : json_boolean(random_below(seed, 2));
    if (choice == 1) return json_integer((int64_t)random_next(seed) >> random_below(seed, 64));
    if (choice == 2) return json_real((double)(int32_t)random_next(seed) / (double)(1 + random_below(seed, 5)));
    if (choice <= 4) return json_string(texts[random_below(seed, JG_COUNT(texts))]);
    json_t *container = choice == 5 ? json_array() : json_object();
    for (size_t i = random_below(seed, JG_COUNT(texts) + 1); i--;) {
        json_t *item = random_json(seed, depth - 1);
        assert_int_equal(
            choice == 5 ? json_array_append_new(container, item) : json_object_set_new(container, texts[i], item), 0);
    }
    return container;
}

static bool receive_json(const struct jg_plan *plan, struct jg_message *message, struct jg_span json,
                         struct jg_cause *cause) {
    jg_message_reset(message);
    jg_message_set_body(message, JG_BYTES_MESSAGE, json);
    struct jg_value type = {JG_STRING, .bytes = JG_LITERAL("application/json")};
    return jg_message_set_property(message, JG_LITERAL(JG_HINT_CONTENT_TYPE), type) &&
           jg_plan_apply(plan, JG_TO_JMS, 0, message, cause);
}

/* True if jansson reads it, and then so must we, to the same values. */
static bool agrees_with_jansson(const struct jg_plan *plan, struct jg_message *message, struct jg_span text) {
    struct jg_cause cause;
    json_error_t error;
    json_t *sent = json_loadb((const char *)text.at, text.size, JSON_ALLOW_NUL, &error), *returned = NULL;
    if (!sent && json_error_code(&error) == json_error_null_byte_in_key) return false; /* a limit of its own */
    bool object = json_is_object(sent);
    assert_true(receive_json(plan, message, text, &cause));
    if (message->class == JG_MAP_MESSAGE) {
        assert_true(message->property_count == 0 && jg_plan_apply(plan, JG_TO_AMQP, 0, message, &cause));
        returned = json_loadb((const char *)message->body.at, message->body.size, JSON_ALLOW_NUL, NULL);
    }
    if (object ? !json_equal(sent, returned) : message->class != JG_BYTES_MESSAGE)
        fail_msg("%.*s", (int)text.size, (const char *)text.at);
    json_decref(sent);
    json_decref(returned);
    return object;
}

TEST(json_whole_or_damaged_is_read_as_jansson_reads_it) {
    static const size_t styles[] = {JSON_ENSURE_ASCII, JSON_INDENT(1), JSON_COMPACT | JSON_REAL_PRECISION(12)};
    static const char damage[] = "{}[]\",:\\ -+.eE09ud\n\x80";
    struct jg_plan *plan = plan_of(file_with("{`body`: {`map`: `json`}}"), "q");
    struct jg_message message = {0};
    size_t still_json = 0;
    for (uint64_t seed = 1, round = 0; round < 3000; round++) {
        json_t *sent = random_json(&seed, 3);
        char *text = json_dumps(sent, styles[round % JG_COUNT(styles)]);
        size_t size = strlen(text);
        assert_true(agrees_with_jansson(plan, &message, jg_span_of(text, size)));
        assert_false(agrees_with_jansson(plan, &message, jg_span_of(text, random_below(&seed, size))));
        for (int i = 0; i < 8; i++) {
            char *byte = text + random_below(&seed, size), was = *byte;
            *byte = damage[random_below(&seed, sizeof damage - 1)];
            still_json += agrees_with_jansson(plan, &message, jg_span_of(text, size));
            *byte = was;
        }
        json_decref(sent);
        free(text);
    }
    assert_true(still_json > 1000);
    assert_true(
        agrees_with_jansson(plan, &message, JG_LITERAL("{\"\":[-9223372036854775808,-0.0,1E-400,\"\\u0000\"]}")));
    assert_false(agrees_with_jansson(plan, &message, JG_LITERAL("{\"\":18446744073709551617}")));
    assert_false(agrees_with_jansson(plan, &message, JG_LITERAL("{\"\":1e999}")));
    jg_message_deinit(&message);
    jg_plan_free(plan);
}

TEST(json_past_the_limits_is_left_or_refused) {
    struct jg_plan *plan = plan_of(file_with("{`body`: {`map`: `json`}}"), "q");
    struct jg_message message = {0};
    struct jg_buffer json = {0};
    struct jg_cause cause;
    for (size_t levels = 30; levels < 34; levels++, jg_buffer_clear(&json)) {
        for (size_t i = 0; i < 2 * levels; i++)
            jg_buffer_printf(&json, "%s", i < levels ? "{\"k\":" : i == levels ? "1}" : "}");
        assert_true(receive_json(plan, &message, jg_buffer_span(&json), &cause));
        assert_int_equal(message.class, levels < 32 ? JG_MAP_MESSAGE : JG_BYTES_MESSAGE);
        assert_true(jg_plan_apply(plan, JG_TO_AMQP, 0, &message, &cause));
        assert_span_equal(message.body, jg_buffer_span(&json));
    }
    jg_buffer_printf(&json, "{%*s}", 16 << 20, "");
    assert_false(receive_json(plan, &message, jg_buffer_span(&json), &cause));
    assert_int_equal(cause.fault, JG_FAULT_TOO_LARGE);
    jg_buffer_deinit(&json);
    jg_message_deinit(&message);
    jg_plan_free(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_whole_or_damaged_is_read_as_jansson_reads_it),
        cmocka_unit_test(json_past_the_limits_is_left_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
