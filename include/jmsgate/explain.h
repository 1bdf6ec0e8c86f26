/* Sample messages in JSON, run through the real translation: `jmsgate explain`, and the examples in rules files. */
#pragma once

#include "jmsgate/rules.h"

/* argv[0] is "explain". Returns the exit status: 0, 1 if the message would be refused, or 2 for a mistake. */
int jg_explain_main(int argc, char **argv);

/* Loads the rules file or folder at `path` and runs every example in it against all of its rules. */
JG_CHECKED bool jg_rules_run_examples(const char *path, struct jg_cause *cause);

/* What becomes of the sample at `place`: an object with "matched", "dedup", "dedup_id" and one of "amqp", "jms" and
 * "refused". The caller owns it. NULL for a sample that cannot be read. */
json_t *jg_explain(struct jg_rules *rules, const struct jg_place *place, struct jg_cause *cause);
