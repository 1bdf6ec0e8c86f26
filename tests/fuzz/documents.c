/* The files that operators write: rules, the configuration and the list of users. */
#include "jmsgate/cli.h"
#include "jmsgate/explain.h"
#include "jmsgate/login.h"
#include "jmsgate/rules.h"
#include "target.h"

static void check_cause(const struct jg_cause *cause) { CHECK(cause->fault && cause->text[0], "no cause was given"); }

static void apply(struct jg_rules *rules, enum jg_direction direction, size_t sample) {
    static struct jg_message message;
    struct jg_buffer out = {0};
    struct jg_dedup_settings settings;
    struct jg_destination renamed;
    struct jg_cause cause;
    fill_sample(&message, sample);
    struct jg_plan *plan = jg_plan_new(rules, message.destination);
    CHECK(plan && jg_rules_rewrite(rules, direction, message.destination, &message.arena, &renamed), "no memory");
    jg_plan_dedup(plan, direction, &message, &settings);
    if (!jg_plan_apply(plan, direction, plain_translation.now, &message, &cause) ||
        (direction == JG_TO_AMQP && !jg_message_write_amqp(&message, &plain_translation, &out, &cause)))
        check_cause(&cause);
    else if (direction == JG_TO_JMS)
        (void)write_frame(&message, &plain_translation, &out);
    jg_plan_free(plan);
    jg_buffer_deinit(&out);
}

static void run_rules(struct jg_span input) {
    struct jg_cause cause = {0};
    const char *path = scratch_file("rules.json", input);
    struct jg_rules *rules = jg_rules_load(path, &cause);
    if (!rules) {
        check_cause(&cause);
        return;
    }
    for (size_t i = 0; i < 2 * SAMPLES; i++) apply(rules, (enum jg_direction)(i / SAMPLES), i);
    jg_rules_unref(rules);
    if (!jg_rules_run_examples(path, &cause)) check_cause(&cause);
}

static void seed_rules(void) {
    add_seed_files("mappings/presets/*.json");
    add_seed_files("mappings/defaults.json");
    add_seed_files("tests/unit/rules/examples/*.json");
}

/* ${file:PATH} must reach no file but the target's own. */
static bool stays_in_folder(struct jg_span text) {
    if (memmem(text.at, text.size, "\\u", 2)) return false;
    for (const uint8_t *at; (at = memmem(text.at, text.size, "file:", 5));) {
        text = jg_span_after(text, (size_t)(at - text.at) + 5);
        if (!jg_span_starts(text, JG_LITERAL("secret}")) && !jg_span_starts(text, JG_LITERAL("missing}"))) return false;
    }
    return true;
}

static void run_config(struct jg_span input) {
    struct jg_config config = {0};
    struct jg_cause cause = {0};
    if (!stays_in_folder(input)) return;
    CHECK(clearenv() == 0 && setenv("HOST", "127.0.0.1", 1) == 0, "%m");
    scratch_file("secret", JG_LITERAL("secret\r\n"));
    char *arguments[] = {"check", "--config", (char *)scratch_file("config.json", input), NULL};
    if (jg_config_load(&config, 3, arguments, &cause))
        CHECK(config.route_count, "no route");
    else
        check_cause(&cause);
    jg_config_deinit(&config);
}

static void seed_config(void) {
    add_seed(JG_LITERAL("{\"admin\": \"[::1]:9090\", \"workers\": 2, \"routes\": [{\"name\": \"a\", \"listen\": "
                        "\"ssl://0.0.0.0:61617\", \"upstream\": [\"amqps://${HOST}:5671/v%2Fh\", \"amqp://b\"], "
                        "\"broker_user\": \"${USER:-app}\", \"broker_password\": \"${file:secret}\"}]}"));
    add_seed(JG_LITERAL("{\"routes\": [{\"listen\": \"amqp://:5672\", \"upstream\": \"failover:(tcp://a,tcp://b)\", "
                        "\"dedup_store\": \"rediss://user@host:6379/3\"}]}"));
    for (const struct jg_option *option = jg_options; option->key; option++) {
        static const char *const values[] = {"true", "10", "\"1.5MiB\"", "\"20s\""};
        struct jg_buffer text = {0};
        jg_buffer_printf(&text, "{\"%s\": %s, \"routes\": [{\"upstream\": \"amqp://a\"}]}", option->key,
                         option->kind < JG_COUNT(values) ? values[option->kind] : "\"text\"");
        add_seed_buffer(&text);
    }
}

static void run_users(struct jg_span input) {
    struct jg_login_policy policy = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct jg_cause cause = {0};
    if (!jg_login_load_users(&policy, scratch_file("users", input), &cause)) check_cause(&cause);
    jg_buffer_deinit(&policy.users);
}

static void seed_users(void) { add_seed(JG_LITERAL("\xef\xbb\xbf# staff\r\napp=secret\r\n\r\n other = a=b \n")); }

const struct target rules_target = {"rules", run_rules, seed_rules};
const struct target config_target = {"config", run_config, seed_config};
const struct target users_target = {"users", run_users, seed_users};
