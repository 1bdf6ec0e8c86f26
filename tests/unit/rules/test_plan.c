/* What rules say about a destination: its address, its settings, and the names that a broker's filter may use. */
#include "jmsgate/field.h"
#include "rules_file.h"

static const char *rewritten(struct jg_rules *rules, enum jg_direction direction, const char *name) {
    static char text[256];
    struct jg_arena arena = {0};
    struct jg_destination out;
    assert_true(jg_rules_rewrite(rules, direction, jg_destination_parse(jg_span_text(name), JG_QUEUE), &arena, &out));
    (void)snprintf(text, sizeof text, "%s%.*s", out.kind == JG_QUEUE ? "" : jg_kind_prefix(out.kind),
                   JG_SHOW(out.name));
    jg_arena_deinit(&arena);
    return text;
}

static const char addresses[] = "{`match`: {`destination`: `a.>`}, `address`: `x.$1`},"
                                "{`match`: {`destination`: `queue://a.special`}, `address`: `topic://special`},"
                                "{`match`: {`destination`: `queue://b.*.*.>`}, `address`: `y-$2.$3.$1.end`},"
                                "{`match`: {`destination`: `queue://c.>`}, `address`: `amqp:/exchanges/c/$1`},"
                                "{`match`: {`destination`: `queue://d.*`}, `address`: `all$`},"
                                "{`match`: {`destination`: `queue://e.*.>`}, `address`: `$2.$1.e`}";

TEST(addresses_are_rewritten_both_ways) {
    static const char *const pairs[][2] = {
        {"a.b.c", "x.b.c"},
        {"a", "x"},
        {"topic://a.*", "topic://x.*"},
        {"a.special", "topic://special"},
        {"b.1.2.3.4", "y-2.3.4.1.end"},
        {"b.1.2", "y-2.1.end"},
        {"c.é/../x?y%41", "amqp:/exchanges/c/%C3%A9%2F..%2Fx%3Fy%2541"},
        {"c", "amqp:/exchanges/c/"},
        {"e.1", "1.e"},
        {"ab", "ab"},
        {"b.1", "b.1"},
        {"topic://c.1", "topic://c.1"},
        {"temp-queue://a.b", "temp-queue://a.b"},
    };
    struct jg_rules *rules = load(file_with(addresses));
    for (size_t i = 0; i < JG_COUNT(pairs); i++) {
        assert_string_equal(rewritten(rules, JG_TO_AMQP, pairs[i][0]), pairs[i][1]);
        assert_string_equal(rewritten(rules, JG_TO_JMS, pairs[i][1]), pairs[i][0]);
    }
    assert_string_equal(rewritten(rules, JG_TO_AMQP, "d.1"), "all$");
    /* No JMS name leads to the last three, and many lead to the first. */
    static const char *const kept[] = {"all$", "x.special", "amqp:/exchanges/c/a/b", "amqp:/exchanges/c/%FF"};
    for (size_t i = 0; i < JG_COUNT(kept); i++) assert_string_equal(rewritten(rules, JG_TO_JMS, kept[i]), kept[i]);
    jg_rules_unref(rules);
}

TEST(random_names_come_back_as_they_were) {
    static const char *const elements[] = {"1", "end", "y-", "%2F", "é", "a", "/"};
    struct jg_rules *rules = load(file_with(addresses));
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct jg_buffer name = {0}, target = {0};
        jg_write_u8(&name, (uint8_t) "abce"[round % 4]);
        for (size_t i = 2 + random_below(&seed, 4); i--;)
            jg_buffer_printf(&name, ".%s", elements[random_below(&seed, JG_COUNT(elements))]);
        jg_buffer_printf(&target, "%s", rewritten(rules, JG_TO_AMQP, jg_buffer_text(&name)));
        assert_string_not_equal(jg_buffer_text(&target), jg_buffer_text(&name));
        assert_string_equal(rewritten(rules, JG_TO_JMS, jg_buffer_text(&target)), jg_buffer_text(&name));
        jg_buffer_deinit(&name);
        jg_buffer_deinit(&target);
    }
    jg_rules_unref(rules);
}

TEST(the_defaults_are_the_documented_ones) {
    struct jg_plan *plan = plan_of(NULL, "q");
    struct jg_message message = {.priority = 4};
    struct jg_cause cause;
    for (enum jg_direction direction = 0; direction < JG_DIRECTIONS; direction++) {
        struct jg_dedup_settings dedup;
        jg_plan_dedup(plan, direction, &message, &dedup);
        assert_true(dedup.enabled && dedup.window_ms == 300000 && dedup.id_property_count == 3);
        assert_span_equal(dedup.id_properties[2], JG_LITERAL("_AMQ_DUPL_ID"));
        assert_false(dedup.content || dedup.group_scope || dedup.require_id || dedup.message_id || dedup.on_delivery ||
                     dedup.check_inherited || dedup.stamp.at);
        assert_true(jg_plan_apply(plan, direction, 1, &message, &cause));
        assert_false(message.priority != 4 || message.expiration || message.persistent || message.arena.blocks);
    }
    const struct jg_queue_settings *queue = jg_plan_queue(plan);
    assert_true(queue->create);
    assert_false(queue->quorum || queue->single_active_consumer || queue->ignore_groups ||
                 queue->delivery_limit_handled || queue->arguments);
    assert_span_equal(queue->dead_letter, JG_LITERAL("ActiveMQ.DLQ"));
    jg_plan_free(plan);
}

TEST(a_later_value_overrides_an_earlier_one) {
    struct jg_plan *plan = plan_of(
        file_with("{`dedup`: {`window`: `1h`, `stamp`: `h`, `scope`: `group`, `id_properties`: [`k`]}},"
                  "{`match`: {`class`: `text`}, `dedup`: {`window`: `2s`, `stamp`: null, `on_delivery`: true}},"
                  "{`match`: {`direction`: `to_jms`}, `dedup`: {`window`: `1d`}},"
                  "{`match`: {`destination`: `topic://q`}, `dedup`: {`enabled`: false}},"
                  "{`queue`: {`type`: `quorum`, `ignore_groups`: true, `arguments`: {`x-max-length`: 5}}},"
                  "{`queue`: {`ignore_groups`: false, `single_active_consumer`: true, `dead_letter`: `queue://d`}}"),
        "q");
    struct jg_dedup_settings dedup;
    jg_plan_dedup(plan, JG_TO_AMQP, &(struct jg_message){0}, &dedup);
    assert_true(dedup.enabled && dedup.window_ms == 3600000 && dedup.stamp.at && !dedup.on_delivery);
    jg_plan_dedup(plan, JG_TO_AMQP, &(struct jg_message){.class = JG_TEXT_MESSAGE}, &dedup);
    assert_true(dedup.window_ms == 2000 && !dedup.stamp.at && dedup.on_delivery && dedup.group_scope);
    assert_true(dedup.id_property_count == 1 && jg_span_is(dedup.id_properties[0], "k"));
    jg_plan_dedup(plan, JG_TO_JMS, &(struct jg_message){.class = JG_TEXT_MESSAGE}, &dedup);
    assert_int_equal(dedup.window_ms, 86400000);
    const struct jg_queue_settings *queue = jg_plan_queue(plan);
    assert_true(queue->quorum && queue->single_active_consumer && !queue->ignore_groups);
    assert_int_equal(json_integer_value(json_object_get(queue->arguments, "x-max-length")), 5);
    assert_span_equal(queue->dead_letter, JG_LITERAL("d"));
    jg_plan_free(plan);
}

TEST(a_filter_may_use_only_names_whose_values_are_kept) {
    struct jg_plan *plan =
        plan_of(file_with("{`properties`: {`rename`: {`a`: `x-a`}, `set`: {`s`: 1}, `drop`: [`tmp*`]},"
                          " `move`: {`property:m`: `header:subject`}, `defaults`: {`priority`: 7}},"
                          "{`match`: {`class`: `map`}, `properties`: {`rename`: {`c`: `x-c`}}},"
                          "{`properties`: {`retype`: {`r`: {`jms`: `int`}}}}"),
                "q");
    static const char *const cases[][3] = {
        /* seen; its source towards AMQP, and towards JMS */
        {"plain", "plain", "plain"},
        {"a", NULL, "x-a"},
        {"x-a", "a", NULL},
        {"s", NULL, "s"},
        {"tmp1", NULL, "tmp1"},
        {"m", NULL, NULL},
        {"JMSType", NULL, NULL},
        {"c", NULL, NULL},
        {"x-c", NULL, NULL},
        {"r", "r", NULL},
        {"JMSPriority", NULL, "JMSPriority"},
    };
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        for (enum jg_direction direction = 0; direction < JG_DIRECTIONS; direction++) {
            struct jg_span source;
            bool kept = jg_plan_source_name(plan, direction, jg_span_text(cases[i][0]), &source);
            assert_span_equal(kept ? source : JG_ABSENT, jg_span_text(cases[i][1 + direction]));
        }
    }
    jg_plan_free(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_rewritten_both_ways),
        cmocka_unit_test(random_names_come_back_as_they_were),
        cmocka_unit_test(the_defaults_are_the_documented_ones),
        cmocka_unit_test(a_later_value_overrides_an_earlier_one),
        cmocka_unit_test(a_filter_may_use_only_names_whose_values_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
