#include "order.h"

#include <stdlib.h>

#include "contents.h"
#include "jmsgate/amqp_engine.h"
#include "jmsgate/list.h"
#include "jmsgate/table.h"

enum { HEADER = 8, SHORT_DESCRIPTOR = 3 };
/* Far more than a transfer's fields take: its tag and its transaction's id have 32 bytes each at most. */
enum { TRANSFER_FIELDS = 1024 };

/* A channel, or a handle on one. */
struct claim {
    struct jg_entry entry;
    struct claim_key {
        enum { CHANNEL, HANDLE } kind;
        uint32_t channel, handle;
    } key;
    struct jg_list node, held; /* what a channel holds ends with it */
    bool sends, unfinished;    /* the peer's role on a handle, and whether its last transfer announced more */
};

struct jg_order {
    struct jg_table claims;
    struct jg_list channels;
    struct jg_buffer kept; /* the start of a frame that cannot be judged or mended where it lies */
    size_t judged;         /* bytes still to come of a frame that may pass */
    unsigned sasl_seen;    /* a bit for each kind of SASL frame */
    bool serves, in_sasl, opened, kept_passed;
    bool began; /* the last frame judged is a Begin */
};

static struct claim *find(const struct jg_order *order, struct claim_key key) {
    return JG_FIND(&order->claims, JG_KEY(key), struct claim, entry);
}

static struct claim *take(struct jg_order *order, struct claim_key key, struct jg_list *holder,
                          struct jg_cause *cause) {
    static const char *const what[] = {"a Begin on a channel that is in use", "an Attach with a handle that is in use"};
    if (find(order, key)) {
        jg_cause_set(cause, JG_FAULT_PROTOCOL, "%s", what[key.kind]);
        return NULL;
    }
    struct claim *claim = calloc(1, sizeof *claim);
    if (!claim) {
        (void)jg_no_memory(cause);
        return NULL;
    }
    claim->key = key;
    jg_list_init(&claim->held);
    jg_list_append(holder, &claim->node);
    jg_table_add(&order->claims, &claim->entry, JG_KEY(claim->key));
    return claim;
}

static void drop(struct jg_order *order, struct claim *claim) {
    if (!claim) return;
    for (struct claim *held; (held = JG_POP(&claim->held, struct claim, node));) drop(order, held);
    jg_table_remove(&order->claims, &claim->entry);
    jg_list_remove(&claim->node);
    free(claim);
}

struct jg_order *jg_order_new(bool serves) {
    struct jg_order *order = calloc(1, sizeof *order);
    if (!order) return NULL;
    order->serves = serves;
    jg_list_init(&order->channels);
    return order;
}

void jg_order_free(struct jg_order *order) {
    if (!order) return;
    for (struct claim *channel; (channel = JG_POP(&order->channels, struct claim, node));) drop(order, channel);
    jg_table_deinit(&order->claims);
    jg_buffer_deinit(&order->kept);
    free(order);
}

/* Proton reads a field of the wrong type as a default, which would not be what was judged. */
static bool is(const struct amqp_value *value, enum amqp_type type) {
    return value->type == type && !value->descriptor.at;
}

static bool is_true(const struct amqp_value *value) { return value->type == AMQP_BOOLEAN && value->natural; }

static bool malformed(struct jg_cause *cause) { return jg_fail(cause, JG_FAULT_PROTOCOL, "a malformed frame"); }

static bool begin(struct jg_order *order, uint32_t number, const struct amqp_value *answers, struct jg_cause *cause) {
    if (!is(answers, AMQP_NULL) && !is(answers, AMQP_USHORT)) return malformed(cause);
    if (answers->type && order->serves)
        return jg_fail(cause, JG_FAULT_PROTOCOL, "an answer to a Begin that was never sent");
    order->began = true;
    return take(order, (struct claim_key){CHANNEL, number, 0}, &order->channels, cause) != NULL;
}

static bool attach(struct jg_order *order, uint32_t number, const struct amqp_value *fields, struct jg_cause *cause) {
    const struct amqp_value *name = &fields[0], *handle = &fields[1], *receives = &fields[2];
    if (!is(name, AMQP_STRING) || !is(handle, AMQP_UINT) || !is(receives, AMQP_BOOLEAN)) return malformed(cause);
    /* Proton marks a link without a handle by a negative one. */
    if (handle->natural > INT32_MAX) return jg_fail(cause, JG_FAULT_PROTOCOL, "a handle above %d", INT32_MAX);
    struct claim *channel = find(order, (struct claim_key){CHANNEL, number, 0});
    if (!channel) return jg_fail(cause, JG_FAULT_PROTOCOL, "a link on a channel that has no session");
    struct claim *link =
        take(order, (struct claim_key){HANDLE, number, (uint32_t)handle->natural}, &channel->held, cause);
    if (link) link->sends = !receives->natural;
    return link != NULL;
}

static bool detach(struct jg_order *order, uint32_t number, const struct amqp_value *handle, struct jg_cause *cause) {
    if (!is(handle, AMQP_UINT)) return malformed(cause);
    drop(order, find(order, (struct claim_key){HANDLE, number, (uint32_t)handle->natural}));
    return true;
}

static bool transfer(struct jg_order *order, uint32_t number, const struct amqp_value *list, struct jg_cause *cause) {
    enum { LINK, ID, MORE = 5, STATE = 7, ABORTED = 9 };
    struct amqp_value fields[ABORTED + 1];
    if (!amqp_read_fields(list, fields, list->count > MORE ? ABORTED + 1 : MORE + 1) || fields[LINK].type != AMQP_UINT)
        return malformed(cause);
    for (size_t i = 0; i < list->count && i <= ABORTED; i++)
        if (fields[i].descriptor.at && i != STATE) return malformed(cause);
    if (list->count > STATE && fields[STATE].type && !jg_contents_check(TRANSFER, list, cause)) return false;
    struct claim *link = find(order, (struct claim_key){HANDLE, number, (uint32_t)fields[LINK].natural});
    if (!link || !link->sends) return jg_fail(cause, JG_FAULT_PROTOCOL, "a transfer on a handle that is no sender's");
    if (!link->unfinished && fields[ID].type != AMQP_UINT)
        return jg_fail(cause, JG_FAULT_PROTOCOL, "a message without a delivery id");
    link->unfinished = is_true(&fields[MORE]) && !is_true(&fields[ABORTED]);
    return true;
}

/* Proton holds credit in a signed number, so "unlimited" would be none. False if the frame has to be kept first. */
static bool mend_credit(struct jg_order *order, const struct amqp_value *flow) {
    enum { CREDIT = 6 };
    struct amqp_value fields[CREDIT + 1];
    const struct amqp_value *credit = &fields[CREDIT];
    if (!amqp_read_fields(flow, fields, JG_COUNT(fields)) || !is(credit, AMQP_UINT) || credit->natural <= INT32_MAX)
        return true;
    if (order->kept.size) order->kept.at[credit->encoded.at + 1 - order->kept.at] = INT8_MAX;
    return order->kept.size;
}

static bool judge_fields(struct jg_order *order, uint32_t number, uint64_t code, const struct amqp_value *list,
                         struct jg_cause *cause) {
    struct amqp_value fields[3];
    if (code == TRANSFER) return transfer(order, number, list, cause);
    if (code != FLOW && !jg_contents_check(code, list, cause)) return false;
    if (code == END) drop(order, find(order, (struct claim_key){CHANNEL, number, 0}));
    if (code != BEGIN && code != ATTACH && code != DETACH) return true;
    if (!list->count || !amqp_read_fields(list, fields, JG_COUNT(fields))) return malformed(cause);
    if (code == BEGIN) return begin(order, number, &fields[0], cause);
    return code == ATTACH ? attach(order, number, fields, cause) : detach(order, number, &fields[0], cause);
}

static bool read_performative(struct jg_span body, uint64_t *code, struct amqp_value *list, struct jg_cause *cause) {
    struct jg_reader reader = jg_reader_of(body);
    struct amqp_value descriptor;
    if (jg_read_u8(&reader) != 0 || !amqp_read(&reader, &descriptor) || !is(&descriptor, AMQP_ULONG) ||
        !amqp_read(&reader, list) || !is(list, AMQP_LIST))
        return malformed(cause);
    *code = descriptor.natural;
    return true;
}

/* PLAIN and ANONYMOUS need no frame twice, and Proton leaks what the first one brought. */
static bool sasl_in_turn(struct jg_order *order, uint64_t code, const struct amqp_value *list, struct jg_cause *cause) {
    unsigned bit = 1U << code % 8;
    if (!order->in_sasl || (order->sasl_seen & bit))
        return jg_fail(cause, JG_FAULT_PROTOCOL, "a SASL frame out of turn");
    order->sasl_seen |= bit;
    return jg_contents_check(code, list, cause);
}

/* A Close passes even before the Open, for the sake of its cause. */
static bool in_turn(struct jg_order *order, uint64_t code, struct jg_cause *cause) {
    if (code != CLOSE && order->opened == (code == OPEN))
        return jg_fail(cause, JG_FAULT_PROTOCOL, order->opened ? "a second Open" : "a frame before the Open");
    order->opened |= code == OPEN;
    return true;
}

/* How much of a frame's body has to be there to judge it, given its start. */
static size_t extent(struct jg_span start, size_t size) {
    bool is_transfer = jg_span_starts(start, JG_LITERAL("\0\x53\x14"));
    if (start.size < SHORT_DESCRIPTOR && size > SHORT_DESCRIPTOR) return SHORT_DESCRIPTOR;
    return is_transfer && size > TRANSFER_FIELDS ? TRANSFER_FIELDS : size;
}

/* Sets order->judged to the frame's size, or else *needed to how much of the frame must be kept first. */
static bool judge(struct jg_order *order, struct jg_span start, size_t *needed, struct jg_cause *cause) {
    *needed = HEADER;
    order->began = false;
    if (start.size < HEADER) return true;
    struct jg_reader header = jg_reader_of(start);
    size_t size = jg_read_u32(&header), body = 4 * (size_t)jg_read_u8(&header);
    bool is_sasl = jg_read_u8(&header) != 0;
    if (size > JG_AMQP_FRAME || body < HEADER || body > size) {
        /* Unless this is a protocol header, Proton ends the stream here, and says why. */
        order->judged = jg_span_starts(start, JG_LITERAL("AMQP")) ? HEADER : SIZE_MAX;
        order->in_sasl = jg_span_starts(start, JG_LITERAL("AMQP\3"));
        return true;
    }
    if (body < size) {
        uint64_t code = 0;
        struct amqp_value list;
        *needed = body + extent(start.size > body ? jg_span_after(start, body) : JG_ABSENT, size - body);
        if (start.size < *needed) return true;
        if (!read_performative(jg_span_of(start.at + body, *needed - body), &code, &list, cause)) return false;
        if (!(is_sasl ? sasl_in_turn(order, code, &list, cause) : in_turn(order, code, cause))) return false;
        if (code == FLOW && !is_sasl && !mend_credit(order, &list)) return true;
        if (!is_sasl && !judge_fields(order, jg_read_u16(&header), code, &list, cause)) return false;
    }
    order->judged = size;
    return true;
}

static bool take_in_place(struct jg_order *order, struct jg_span *bytes, struct jg_span *sound,
                          struct jg_cause *cause) {
    *sound = jg_span_of(bytes->at, 0);
    size_t needed = 0;
    do {
        size_t passed = order->judged < bytes->size ? order->judged : bytes->size;
        order->judged -= passed;
        sound->size += passed;
        *bytes = jg_span_after(*bytes, passed);
        if (!bytes->size || (passed && order->began)) return true;
        if (!judge(order, *bytes, &needed, cause)) return false;
    } while (order->judged);
    return true;
}

static bool take_kept(struct jg_order *order, struct jg_span *bytes, struct jg_span *sound, struct jg_cause *cause) {
    struct jg_buffer *kept = &order->kept;
    for (size_t needed = 0; judge(order, jg_buffer_span(kept), &needed, cause);) {
        if (order->judged) {
            order->judged -= kept->size;
            order->kept_passed = true;
            *sound = jg_buffer_span(kept);
        }
        if (order->kept_passed || !bytes->size) return true;
        size_t more = needed - kept->size < bytes->size ? needed - kept->size : bytes->size;
        jg_write(kept, bytes->at, more);
        if (kept->failed) return jg_no_memory(cause);
        *bytes = jg_span_after(*bytes, more);
    }
    return false;
}

bool jg_order_take(struct jg_order *order, struct jg_span *bytes, struct jg_span *sound, struct jg_cause *cause) {
    *sound = JG_ABSENT;
    if (order->kept_passed) jg_buffer_deinit(&order->kept);
    order->kept_passed = false;
    if (!order->kept.size && !take_in_place(order, bytes, sound, cause)) return false;
    return sound->size || take_kept(order, bytes, sound, cause);
}
