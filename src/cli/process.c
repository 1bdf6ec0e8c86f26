/* What every subcommand that opens sockets sets up. */
#include <event2/thread.h>
#include <signal.h>

#include "jmsgate/log.h"
#include "plan.h"

static void log_libevent(int severity, const char *text) {
    jg_log(severity == EVENT_LOG_ERR ? JG_ERROR : JG_DEBUG, "libevent", "%s", text);
}

struct event_base *jg_process_start(const struct jg_config *config) {
    jg_log_level = config->trace ? JG_TRACE : (enum jg_level)config->log_level;
    jg_log_format = (enum jg_log_format)config->log_format;
    /* A log reader that has gone, or a limit on file size, is an error to survive. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    json_object_seed(0);
    event_set_log_callback(log_libevent);
    struct event_base *base = evthread_use_pthreads() == 0 ? event_base_new() : NULL;
    if (!base) jg_log(JG_ERROR, "jmsgate", "cannot make an event loop");
    return base;
}

void jg_process_finish(struct event_base *base) {
    if (base) event_base_free(base);
    libevent_global_shutdown();
}
