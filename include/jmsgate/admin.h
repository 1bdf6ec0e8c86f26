/* The read-only HTTP endpoints: metrics, health, readiness, connections and the status page. For the main thread. */
#pragma once

#include "jmsgate/net.h"

struct jg_admin;
/* Takes over the listener's sockets. NULL without memory. */
struct jg_admin *jg_admin_new(struct event_base *base, struct jg_listener *listener, struct jg_server *server,
                              const struct jg_service *services, size_t service_count);
/* From now on /readyz answers 503. */
void jg_admin_draining(struct jg_admin *admin);
void jg_admin_note_reload(struct jg_admin *admin, bool succeeded);
/* After the server has been freed, since that may still be running a readiness check. */
void jg_admin_free(struct jg_admin *admin);

/* For an errand: exchanges greetings with the broker, in the protocol that the name says, and leaves without logging
 * in. It finishes without a fault, and with a line of output, if the broker answered. */
extern const struct jg_front_ops jg_amqp_ping, jg_openwire_ping;
