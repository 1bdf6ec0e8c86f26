/* Proton takes a peer's word for its channels, handles and roles. One that breaks their rules makes it use freed memory
 * or abort, so a peer's frames are checked before Proton sees them. */
#pragma once

#include "jmsgate/buffer.h"
#include "jmsgate/cause.h"

struct jg_order;

/* `serves` says that the peer begins every session. NULL without memory. */
struct jg_order *jg_order_new(bool serves);
void jg_order_free(struct jg_order *order);
/* Takes from the front of *bytes, the stream's next ones. *sound is what Proton may have now, until the next call.
 * It ends after each Begin, so that the caller can check what that answers. False if a frame out of order follows. */
JG_CHECKED bool jg_order_take(struct jg_order *order, struct jg_span *bytes, struct jg_span *sound,
                              struct jg_cause *cause);
