/* Which JMS feature each broker gives. Refusals, `jmsgate probe` and the manual all read this one table. */
#include "internal.h"

struct cell {
    enum jg_support support;
    const char *note; /* an emulation's exact guarantee, or what to do about a refusal */
};

#define NATIVE(note) \
    { JG_NATIVE, note }
#define EMULATED(note) \
    { JG_EMULATED, note }
#define REFUSED(note) \
    { JG_REFUSED, note }
#define EVERYWHERE(...) \
    { __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__ }

/* Columns: RabbitMQ, Artemis, ActiveMQ's AMQP connector, jmsgate, generic. */
static const struct {
    const char *name;
    struct cell on[PROFILES];
} features[JG_FEATURES] = {
    [JG_FEATURE_QUEUES] = {"Queues",
                           {NATIVE("created on first use"), NATIVE(""), NATIVE(""), NATIVE(""),
                            NATIVE("must exist, unless the broker creates them")}},
    [JG_FEATURE_TOPICS] = {"Topics, noLocal",
                           {EMULATED("a queue per subscriber on `amq.topic`; exact"), NATIVE(""), NATIVE(""),
                            NATIVE(""), NATIVE("")}},
    [JG_FEATURE_TOPIC_WILDCARDS] = {"Topics by wildcard",
                                    {NATIVE(""), NATIVE("with the default wildcard syntax"), NATIVE(""), NATIVE(""),
                                     REFUSED("subscribe to each topic")}},
    [JG_FEATURE_QUEUE_WILDCARDS] = {"Queues by wildcard",
                                    {REFUSED("list the queues as a composite destination"),
                                     REFUSED("list the queues as a composite destination"), NATIVE(""), NATIVE(""),
                                     REFUSED("list the queues as a composite destination")}},
    [JG_FEATURE_DURABLE] = {"Durable subscriptions",
                            {EMULATED("a durable queue; while offline it also stores what the selector will drop"),
                             NATIVE(""), NATIVE(""), NATIVE(""), NATIVE("")}},
    [JG_FEATURE_CLIENT_ID] = {"Unique client ids",
                              {EMULATED("an exclusive queue as a lock; exact per virtual host"), NATIVE(""), NATIVE(""),
                               NATIVE(""), NATIVE("if the broker has sole connections")}},
    [JG_FEATURE_VIRTUAL_TOPICS] = {"Virtual topics",
                                   {EMULATED("the queue is bound to the topic at its first use; exact from then on"),
                                    EMULATED("a queue on the topic's address from its first use; exact from then on"),
                                    NATIVE(""), NATIVE(""), REFUSED("use durable subscriptions")}},
    [JG_FEATURE_COMPOSITE] = {"Composite destinations",
                              EVERYWHERE(
                                  EMULATED("a send or link per part; a failed send may have reached some parts"))},
    [JG_FEATURE_TEMPORARY] = {"Temporary destinations",
                              {EMULATED("an exclusive queue or an exchange; exact"), NATIVE(""), NATIVE(""), NATIVE(""),
                               NATIVE("")}},
    [JG_FEATURE_SELECTORS] = {"Selectors",
                              {EMULATED("exact on topics; on classic and unlimited quorum queues by looking past at "
                                        "most `--max-scan` messages and giving them back in order"),
                               NATIVE("the gateway judges what the broker cannot see"),
                               NATIVE("the gateway judges what the broker cannot see"),
                               NATIVE("the gateway judges what the broker cannot see"),
                               NATIVE("refused on a queue unless the broker applies all of it")}},
    [JG_FEATURE_BROWSING] = {"Queue browsers",
                             {EMULATED("on classic and unlimited quorum queues, up to `--max-scan` messages, which "
                                       "consumers do not get meanwhile"),
                              NATIVE(""), NATIVE(""), NATIVE(""), REFUSED("an unknown broker might consume instead")}},
    [JG_FEATURE_TRANSACTIONS] = {"Local transactions",
                                 {EMULATED(
                                      "checked, then published, then the inputs accepted; a crash inside the commit "
                                      "may leave part published, never with a success reported or an input lost"),
                                  NATIVE(""), NATIVE(""), NATIVE(""),
                                  NATIVE("emulated as on RabbitMQ if it has no coordinator")}},
    [JG_FEATURE_XA] = {"XA transactions", EVERYWHERE(REFUSED("use local transactions"))},
    [JG_FEATURE_REDELIVERY] =
        {"Redelivery flags",
         {NATIVE("a classic queue flags every returned or delayed message, seen or not, and counts no further than 2"),
          NATIVE(""), NATIVE("closing a consumer with unacknowledged messages also flags its prefetched ones"),
          NATIVE(""), NATIVE("")}},
    [JG_FEATURE_DEAD_LETTERS] = {"Poison messages",
                                 EVERYWHERE(EMULATED(
                                     "copied to `ActiveMQ.DLQ` with the cause, then consumed; at least once"))},
    [JG_FEATURE_EXPIRY] = {"Expiry", EVERYWHERE(NATIVE("checked again on delivery"))},
    [JG_FEATURE_PRIORITY] = {"Priority",
                             {NATIVE("strict on classic queues that the gateway created; two classes on quorum queues"),
                              NATIVE(""), NATIVE("by destination policy"), NATIVE("by destination policy"),
                              NATIVE("if the broker has it")}},
    [JG_FEATURE_DELAY] = {"`AMQ_SCHEDULED_DELAY`",
                          {EMULATED(
                               "a holding queue per delay; never early, at most 10% or 100 ms late, at least once"),
                           NATIVE(""), NATIVE("with the scheduler on"), NATIVE("with the scheduler on"),
                           REFUSED("an unknown broker might deliver at once")}},
    [JG_FEATURE_REPEAT] = {"`AMQ_SCHEDULED_REPEAT`, `_CRON`",
                           {REFUSED("send each message with a delay"), REFUSED("send each message with a delay"),
                            NATIVE("with the scheduler on"), NATIVE("with the scheduler on"),
                            REFUSED("use a scheduler in the application")}},
    [JG_FEATURE_GROUPS] =
        {"Message groups",
         {EMULATED("all groups go to one consumer; several consumers need the rule `single_active_consumer`"),
          NATIVE(""), NATIVE(""), NATIVE(""), NATIVE("if the broker has them")}},
    [JG_FEATURE_EXCLUSIVE] = {"Exclusive consumers",
                              {EMULATED("on queues created with the rule `single_active_consumer`"),
                               EMULATED("the rule `single_active_consumer` makes the queue exclusive"), NATIVE(""),
                               NATIVE(""), REFUSED("use one consumer")}},
    [JG_FEATURE_RETROACTIVE] = {"Retroactive consumers",
                                {REFUSED("use a durable subscription"), REFUSED("use a durable subscription"),
                                 NATIVE(""), NATIVE(""), REFUSED("use a durable subscription")}},
    [JG_FEATURE_ADVISORIES] = {"Advisory topics",
                               EVERYWHERE(REFUSED("only those for temporary destinations are served"))},
};

static const char *const support_names[] = {
    [JG_NATIVE] = "native", [JG_EMULATED] = "emulated", [JG_REFUSED] = "refused"};

static const char *const titles[PROFILES] = {"RabbitMQ 4", "Artemis", "ActiveMQ's AMQP connector",
                                             "ActiveMQ behind jmsgate", "other brokers"};

enum jg_support jg_broker_supports(const struct jg_broker *broker, enum jg_feature feature) {
    return features[feature].on[broker->profile->id].support;
}

bool feature_check(const struct jg_broker *broker, enum jg_feature feature, struct jg_cause *cause) {
    const struct cell *cell = &features[feature].on[broker->profile->id];
    return cell->support != JG_REFUSED ||
           jg_fail(cause, JG_FAULT_UNSUPPORTED, "%s: not available through jmsgate on %s; %s", features[feature].name,
                   titles[broker->profile->id], cell->note);
}

void jg_broker_write_features(const struct jg_broker *broker, struct jg_buffer *out) {
    pn_data_t *properties = pn_connection_remote_properties(broker->engine.driver.connection);
    jg_write_span(out, JG_LITERAL("Broker: "));
    for (const char *const *key = (const char *const[]){"product", "version", NULL}; *key; key++) {
        struct jg_span text = jg_data_find(properties, *key) ? jg_data_text(properties) : JG_LITERAL("unknown");
        for (size_t i = 0; i < text.size; i++)
            jg_write_u8(out, text.at[i] < ' ' || text.at[i] > '~' ? '?' : text.at[i]);
        jg_write_u8(out, ' ');
    }
    jg_buffer_printf(out, "(profile %s)\n\n", jg_profile_names[broker->profile->id]);
    for (size_t feature = 0; feature < JG_FEATURES; feature++) {
        const struct cell *cell = &features[feature].on[broker->profile->id];
        jg_buffer_printf(out, "%-34s%-*s%s\n", features[feature].name, *cell->note ? 10 : 0,
                         support_names[cell->support], cell->note);
    }
}

void jg_features_write_table(struct jg_buffer *out) {
    jg_buffer_printf(out, "| Feature |");
    for (size_t id = 0; id < PROFILES; id++) jg_buffer_printf(out, " On %s (`%s`) |", titles[id], jg_profile_names[id]);
    jg_buffer_printf(out, "\n|---|---|---|---|---|---|\n");
    for (size_t feature = 0; feature < JG_FEATURES; feature++) {
        jg_buffer_printf(out, "| %s |", features[feature].name);
        for (size_t id = 0; id < PROFILES; id++) {
            const struct cell *cell = &features[feature].on[id];
            jg_buffer_printf(out, " **%s**%s%s |", support_names[cell->support], *cell->note ? ": " : "", cell->note);
        }
        jg_buffer_printf(out, "\n");
    }
}
