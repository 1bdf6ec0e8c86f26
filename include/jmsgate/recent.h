/* The latest few events of a kind, for the status page. Any thread may add and read. */
#pragma once

#include <pthread.h>

#include "jmsgate/span.h"

enum { JG_RECENT_KEPT = 32 };

struct jg_event {
    int64_t time;     /* epoch milliseconds */
    const char *kind; /* a static word */
    char who[96], text[400];
};

struct jg_recent {
    pthread_mutex_t lock;
    size_t count;
    struct jg_event events[JG_RECENT_KEPT];
};

extern struct jg_recent jg_recent_warnings, jg_recent_duplicates;

/* Escapes `who` and `text` as the log does. */
void jg_recent_add(struct jg_recent *recent, const char *kind, const char *who, struct jg_span text);
/* Newest first. Returns how many there are. */
size_t jg_recent_read(struct jg_recent *recent, struct jg_event events[JG_RECENT_KEPT]);
