/* Unsubscribing a durable subscription. */
#include "internal.h"

struct request {
    struct front *front;
    struct jg_link *link;
    struct reply reply;
};

static void refused(void *owner, const struct jg_cause *cause) {
    struct request *request = owner;
    request->front->holds--;
    refuse(request->front, request->reply, "refused to unsubscribe", cause);
    free(request);
}

static void done(void *owner) {
    struct request *request = owner;
    request->front->holds--;
    answer(request->front, request->reply, NULL);
    jg_link_close(request->link);
    free(request);
}

bool handle_remove_subscription(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    static const struct jg_link_ops ops = {.ready = done, .ended = refused};
    const struct ow_remove_subscription_info *info = &command->remove_subscription_info;
    struct jg_want want = {.purpose = JG_FOR_UNSUBSCRIBE};
    struct jg_span client_id;
    if (!read_text(front, info->subscription, &want.subscription, cause) ||
        !read_text(front, info->client_id, &client_id, cause))
        return false;
    if (!want.subscription.size || (client_id.at && !jg_span_equal(client_id, front->identity.client_id)))
        return jg_fail(cause, JG_FAULT_DESTINATION, "this client has no such durable subscription");
    if (!check_subscription_idle(front, want.subscription, cause)) return false;

    struct request *request = malloc(sizeof *request);
    if (!request) return jg_no_memory(cause);
    *request = (struct request){front, jg_broker_open(front->broker, &want, &ops, request, cause), reply_to(command)};
    if (!request->link) {
        free(request);
        return false;
    }
    front->holds++; /* which bounds how many can be under way */
    return true;
}
