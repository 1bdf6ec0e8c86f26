#include "jmsgate/recent.h"

#include <time.h>

#include "jmsgate/log.h"

struct jg_recent jg_recent_warnings = {.lock = PTHREAD_MUTEX_INITIALIZER};
struct jg_recent jg_recent_duplicates = {.lock = PTHREAD_MUTEX_INITIALIZER};

void jg_recent_add(struct jg_recent *recent, const char *kind, const char *who, struct jg_span text) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct jg_event event = {.time = now.tv_sec * 1000 + now.tv_nsec / 1000000, .kind = kind};
    jg_escape(jg_span_text(who), event.who, sizeof event.who);
    jg_escape(text, event.text, sizeof event.text);
    pthread_mutex_lock(&recent->lock);
    recent->events[recent->count++ % JG_RECENT_KEPT] = event;
    pthread_mutex_unlock(&recent->lock);
}

size_t jg_recent_read(struct jg_recent *recent, struct jg_event events[JG_RECENT_KEPT]) {
    pthread_mutex_lock(&recent->lock);
    size_t count = recent->count < JG_RECENT_KEPT ? recent->count : JG_RECENT_KEPT;
    for (size_t i = 0; i < count; i++) events[i] = recent->events[(recent->count - 1 - i) % JG_RECENT_KEPT];
    pthread_mutex_unlock(&recent->lock);
    return count;
}
