/* jmsgate check: all that `run` would refuse before it opens a socket, and the examples in the rules. */
#include <stdio.h>

#include "jmsgate/explain.h"
#include "plan.h"

static bool check(struct jg_deployment *deployment, struct jg_cause *cause) {
    const struct jg_config *config = &deployment->config;
    bool rules_alone = !config->file && !config->routes[0].upstream;
    if (rules_alone) {
        struct jg_rules *rules = jg_rules_load(config->routes[0].mappings, cause);
        if (!rules) return false;
        jg_rules_unref(rules);
    } else if (!jg_deployment_plan(deployment, cause)) {
        return false;
    }
    for (size_t i = 0; i < config->route_count; i++) {
        const char *mappings = config->routes[i].mappings;
        bool seen = false;
        for (size_t j = 0; mappings && j < i; j++)
            seen |= config->routes[j].mappings && strcmp(config->routes[j].mappings, mappings) == 0;
        if (!mappings || seen) continue;
        if (!jg_rules_run_examples(mappings, cause)) return false;
        printf("%s: ok\n", mappings);
    }
    if (config->file)
        printf("%s: ok, %zu route%s\n", config->file, config->route_count, config->route_count == 1 ? "" : "s");
    else if (!config->routes[0].mappings)
        printf("%s: ok\n", rules_alone ? "built-in rules" : "options");
    return true;
}

int jg_check_main(int argc, char **argv) {
    struct jg_deployment deployment = {0};
    struct jg_cause cause;
    bool sound = jg_config_load(&deployment.config, argc, argv, &cause) && check(&deployment, &cause);
    jg_deployment_deinit(&deployment);
    return sound ? JG_EXIT_OK : jg_complain(JG_EXIT_BAD_INPUT, &cause);
}
