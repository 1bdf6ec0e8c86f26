/* A delivery's memory and its settlement with the broker. */
#include "consumer.h"

/* Spares keep their buffers, so a stream of small messages allocates nothing. */
enum { MOST_SPARES = 1024, LARGEST_SPARE_BUFFER = 4096 };

static size_t capacity_of(const struct jg_buffer *buffer) { return buffer->consumed + buffer->size + buffer->room; }

static void set_upkeep(struct delivery *delivery, size_t upkeep) {
    jg_quota_upkeep(&delivery->front->connection->quota, (ptrdiff_t)upkeep - (ptrdiff_t)delivery->upkeep);
    delivery->upkeep = upkeep;
}

struct delivery *delivery_new(struct source *source, pn_delivery_t *pn, struct jg_buffer *bytes) {
    struct front *front = source->consumer->front;
    struct delivery *delivery = JG_POP(&front->spare_deliveries, struct delivery, node);
    struct jg_buffer spare = delivery ? delivery->bytes : (struct jg_buffer){0};
    front->spare_delivery_count -= delivery != NULL;
    if (!delivery) delivery = malloc(sizeof *delivery);
    if (!delivery) return NULL;
    *delivery = (struct delivery){
        .front = front, .source = source, .tap = source->tap, .pn = pn, .bytes = bytes ? *bytes : spare};
    set_upkeep(delivery, sizeof *delivery + (bytes ? jg_delivery_memory(bytes->size) : 0));
    if (bytes) *bytes = spare;
    source->tap->deliveries++;
    return delivery;
}

bool delivery_hold_bytes(struct delivery *delivery) {
    if (delivery->charged) return true;
    if (!jg_quota_take(&delivery->front->connection->quota, delivery->bytes.size)) return false;
    delivery->charged = delivery->bytes.size;
    return true;
}

static void uncharge(struct delivery *delivery) {
    if (delivery->charged) jg_quota_give(&delivery->front->connection->quota, delivery->charged);
    delivery->front->kept_bytes -= delivery->kept;
    delivery->charged = delivery->kept = 0;
}

void delivery_drop_bytes(struct delivery *delivery) {
    uncharge(delivery);
    if (capacity_of(&delivery->bytes) > LARGEST_SPARE_BUFFER || delivery->front->deliveries.count > MOST_SPARES)
        jg_buffer_deinit(&delivery->bytes);
    else
        jg_buffer_truncate(&delivery->bytes, 0);
}

void delivery_leave_window(struct delivery *delivery) {
    if (!delivery->in_window) return;
    delivery->in_window = false;
    delivery->consumer->in_window--;
    consumer_stir(delivery->consumer);
}

void delivery_unlist(struct delivery *delivery) {
    jg_list_remove(&delivery->node);
    if (!delivery->consumer) return;
    delivery_leave_window(delivery);
    delivery->consumer->unacknowledged--;
    delivery->consumer = NULL;
    jg_table_remove(&delivery->front->deliveries, &delivery->entry);
}

void delivery_free(struct delivery *delivery) {
    struct front *front = delivery->front;
    delivery_unlist(delivery);
    jg_list_remove(&delivery->input);
    jg_receipt_void(&delivery->receipt);
    delivery_drop_bytes(delivery);
    set_upkeep(delivery, 0);
    delivery->tap->deliveries--;
    tap_release(delivery->tap);
    if (front->spare_delivery_count < MOST_SPARES) {
        jg_list_append(front->spare_deliveries.next, &delivery->node);
        front->spare_delivery_count++;
    } else {
        jg_buffer_deinit(&delivery->bytes);
        free(delivery);
    }
}

void deliveries_free(struct front *front) {
    for (struct delivery *delivery; (delivery = JG_POP(&front->spare_deliveries, struct delivery, node));) {
        jg_buffer_deinit(&delivery->bytes);
        free(delivery);
    }
}

void delivery_accept(struct delivery *delivery, struct jg_span transaction) {
    if (!delivery->pn || delivery_lost(delivery)) return;
    if (transaction.at)
        jg_delivery_update_in(delivery->pn, transaction, PN_ACCEPTED);
    else
        pn_delivery_update(delivery->pn, PN_ACCEPTED);
    pn_delivery_settle(delivery->pn);
    delivery->pn = NULL;
    set_upkeep(delivery, sizeof *delivery);
}

void delivery_consume(struct delivery *delivery) {
    delivery_accept(delivery, JG_ABSENT);
    jg_receipt_acknowledge(&delivery->receipt);
    delivery_free(delivery);
}

void delivery_return(struct delivery *delivery, bool failed) {
    if (delivery->pn && !delivery_lost(delivery)) jg_link_return(delivery->tap->link, delivery->pn, failed);
    delivery_free(delivery);
}
