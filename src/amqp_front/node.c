/* Dynamic nodes: a temporary queue or topic that lives as long as the link that asked for it. */
#include <inttypes.h>
#include <stdio.h>

#include "internal.h"

static void ask_broker(struct link *link, bool remove, answer_handler *answered) {
    uint8_t type = link->address.kind == JG_TEMP_TOPIC ? OW_TEMP_TOPIC : OW_TEMP_QUEUE;
    struct ow_command command = {
        .type = OW_DESTINATION_INFO,
        .destination_info = {af_id(link->front, OW_CONNECTION_ID, 0), {type, link->address.name}, remove}};
    af_ask(link->front, &command, &link->request, answered);
}

static void created(struct request *request, const struct jg_cause *refusal) {
    struct link *link = JG_CONTAINER(request, struct link, request);
    struct jg_cause cause;
    link->owns_node = !refusal;
    if (link->ending) return;
    if (refusal || !link->ops->start(link, &cause)) af_link_fail(link, refusal ? refusal : &cause);
}

static bool wants_topic(pn_terminus_t *terminus) {
    pn_data_t *capabilities = pn_terminus_capabilities(terminus), *properties = pn_terminus_properties(terminus);
    return jg_data_has_symbol(capabilities, "temporary-topic") || jg_data_has_symbol(capabilities, "topic") ||
           (jg_data_find(properties, "supported-dist-modes") && jg_span_is(jg_data_text(properties), "copy"));
}

bool af_node_create(struct link *link, struct jg_cause *cause) {
    struct front *front = link->front;
    enum jg_kind kind = wants_topic(af_asked_terminus(link->amqp)) ? JG_TEMP_TOPIC : JG_TEMP_QUEUE;
    /* ActiveMQ finds a temporary destination's owner by this form of name. */
    char address[sizeof front->id + 32];
    (void)snprintf(address, sizeof address, "%s%s:%" PRId64, jg_kind_prefix(kind), front->id,
                   ++front->last_serial & INT32_MAX);
    link->address = (struct jg_destination){kind, jg_span_copy(jg_span_text(address + strlen(jg_kind_prefix(kind))))};
    if (!link->address.name.at || pn_terminus_set_address(af_own_terminus(link->amqp), address))
        return jg_no_memory(cause);
    ask_broker(link, false, created);
    return true;
}

void af_node_delete(struct link *link) {
    link->owns_node = false;
    ask_broker(link, true, af_link_step_answered);
}
