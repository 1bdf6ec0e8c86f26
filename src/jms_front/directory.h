/* The temporary destinations that a route's clients may send to. A Java client refuses to send to one that it has not
 * been advised of, and may have its name from any other connection, so all workers share this. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "jmsgate/list.h"
#include "jmsgate/message.h"
#include "jmsgate/table.h"

struct directory {
    pthread_mutex_t lock;
    _Atomic uint64_t version;
    struct jg_table by_name, by_alias;
    struct jg_list changes;           /* every record, by the version of its last change */
    struct jg_list strangers, graves; /* oldest first */
    size_t stranger_count, grave_count;
};

/* One connection's last look-up, so that a stream of requests with one reply queue takes no lock. */
struct directory_cache {
    uint64_t version;
    struct jg_buffer name, alias;
    bool removed;
};

void directory_init(struct directory *directory);
void directory_deinit(struct directory *directory);

/* Records a client's own destination. `alias` is the name on the broker's side, if that differs. */
JG_CHECKED bool directory_add(struct directory *directory, struct jg_destination destination, struct jg_span alias);
/* `deleted` says that it will not be made again elsewhere. */
void directory_remove(struct directory *directory, struct jg_span name, bool deleted);
/* Records one that a message names and that was made elsewhere; the oldest of those are forgotten. True if it is new.
 */
bool directory_learn(struct directory *directory, struct jg_destination destination, struct directory_cache *cache);
/* Fills the cache from a name or from an alias. False if there is no such record. */
bool directory_find(struct directory *directory, struct jg_span key, bool by_alias, struct directory_cache *cache);
/* Tells of each change since *version, under the lock, and brings *version up to date. */
void directory_changes(struct directory *directory, uint64_t *version,
                       void (*tell)(void *context, struct jg_destination destination, bool removed), void *context);
