#include "jmsgate/metrics.h"

#include <time.h>

#include "jmsgate/log.h"
#include "jmsgate/recent.h"

const char *const jg_duplicate_names[JG_DUPLICATE_KINDS] = {
    [JG_DUPLICATE_ID] = "id",
    [JG_DUPLICATE_CONTENT] = "content",
    [JG_DUPLICATE_RESEND] = "resend",
    [JG_DUPLICATE_DELIVERY] = "delivery",
};

void jg_count_duplicate(struct jg_metrics *metrics, enum jg_duplicate kind, const char *who,
                        struct jg_span destination) {
    jg_count(&metrics->duplicates[kind], 1);
    jg_log(JG_DEBUG, who, "dropped a duplicate (%s) for %.*s", jg_duplicate_names[kind], JG_SHOW(destination));

    /* A storm of duplicates is only sampled, so that workers do not queue for the list's lock. */
    static _Thread_local time_t second;
    static _Thread_local unsigned kept;
    time_t now = time(NULL);
    if (now != second) kept = 0;
    second = now;
    if (kept++ < JG_RECENT_KEPT) jg_recent_add(&jg_recent_duplicates, jg_duplicate_names[kind], who, destination);
}

void jg_metrics_add(struct jg_metrics *sum, const struct jg_metrics *part) {
    jg_counter *to = (jg_counter *)sum;
    const jg_counter *from = (const jg_counter *)part;
    for (size_t i = 0; i < sizeof *sum / sizeof *to; i++) jg_count(&to[i], from[i]);
}
