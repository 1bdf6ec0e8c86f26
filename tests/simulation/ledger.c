/* The promises about messages, checked at the moment when a client or the broker learns something. */
#include "world.h"

enum { IDS = 24, LARGEST = 1300 * 1024 };

struct sent sent[MOST_MESSAGES];
struct item items[MOST_ITEMS];
size_t item_count;
static uint32_t last_number;

const char *const queue_names[ELSEWHERE] = {"ledger.0", "ledger.1", "ActiveMQ.DLQ"};

void ledger_reset(void) {
    for (size_t i = 0; i < item_count; i++) jg_buffer_deinit(&items[i].bytes);
    item_count = last_number = 0;
    memset(sent, 0, sizeof sent);
}

size_t queue_of(struct jg_span address) {
    size_t queue = 0;
    for (; queue < ELSEWHERE && address.size; queue++) {
        size_t size = strlen(queue_names[queue]);
        if (address.size >= size && jg_span_is(jg_span_after(address, address.size - size), queue_names[queue]))
            return queue;
    }
    return ELSEWHERE;
}

uint32_t ledger_add(struct sent message) {
    if (last_number + 1 == MOST_MESSAGES) return 0;
    message.size = strikes(LARGE_MESSAGES, 8) ? (size_t)LARGEST >> choose(8) : 4 + choose(200);
    message.id = one_in(3) ? 1 + (unsigned)choose(IDS) : 0;
    sent[++last_number] = message;
    return last_number;
}

struct jg_span body_of(uint32_t number) {
    static uint8_t body[LARGEST];
    for (uint32_t at = body[5] ? LARGEST : 0; at < LARGEST; at++) body[at] = (uint8_t)(at % 251);
    memcpy(body, &number, sizeof number);
    return jg_span_of(body, number ? sent[number].size : sizeof number);
}

uint32_t number_of(struct jg_span body) {
    uint32_t number = UINT32_MAX;
    if (body.size >= sizeof number) memcpy(&number, body.at, sizeof number);
    bool known = number <= last_number && jg_span_equal(body, body_of(number));
    PROMISE(known, "a message of %zu bytes appeared that no one sent", body.size);
    return known ? number : 0;
}

static bool is_copy(const struct sent *a, const struct sent *b) {
    return a == b || (a->id && a->id == b->id && a->queue == b->queue);
}

static unsigned copies_stored(uint32_t number) {
    unsigned count = 0;
    for (uint32_t other = 1; other <= last_number; other++)
        if (is_copy(&sent[number], &sent[other])) count += sent[other].stored;
    return count;
}

void ledger_confirm(uint32_t number) {
    if (!number) return;
    PROMISE(copies_stored(number), "message %u was confirmed, and the broker has no copy of it", number);
    world.tally.confirmed++;
}

void ledger_confirm_silent(uint64_t socket) {
    for (uint32_t number = 1; number <= last_number; number++)
        if (sent[number].unconfirmed && sent[number].socket == socket) ledger_confirm(number);
}

void ledger_end_transaction(uint64_t transaction, bool committed) {
    world.tally.committed += committed;
    for (uint32_t number = 1; number <= last_number && transaction; number++) {
        if (sent[number].transaction != transaction) continue;
        if (committed) ledger_confirm(number);
        sent[number].withdrawn = !committed;
        PROMISE(committed || !sent[number].stored, "message %u was stored, and its transaction rolled back", number);
    }
}

static void check_order(uint32_t number) {
    const struct sent *message = &sent[number];
    for (uint32_t later = number + 1; later <= last_number && message->producer; later++) {
        const struct sent *other = &sent[later];
        bool comparable = other->producer == message->producer && other->queue == message->queue &&
                          (!world.doubt || (other->socket && other->socket == message->socket));
        PROMISE(!comparable || !other->stored, "message %u was overtaken by %u", number, later);
    }
}

static void note_stored(struct item *item) {
    uint32_t number = item->number;
    struct sent *message = &sent[number];
    item->state = READY;
    if (!number) return;
    if (item->queue == DEAD_LETTERS) {
        message->buried = true;
        world.tally.dead_letters++;
        return;
    }
    bool counted = world.metrics.unchecked[JG_UNCHECKED_RACE] || world.metrics.unchecked[JG_UNCHECKED_STORE];
    PROMISE(item->queue == message->queue, "message %u went to the wrong queue", number);
    PROMISE(!message->withdrawn, "message %u was stored after its transaction had rolled back", number);
    PROMISE(world.doubt || counted || !copies_stored(number), "message %u is a duplicate", number);
    if (!message->stored++) check_order(number);
}

bool broker_store(size_t queue, uint32_t number, struct jg_span bytes, uint64_t transaction) {
    if (item_count == MOST_ITEMS) return false;
    struct item *item = &items[item_count++];
    *item = (struct item){.state = STAGED, .number = number, .queue = queue, .transaction = transaction};
    jg_write_span(&item->bytes, bytes);
    if (!transaction) note_stored(item);
    return true;
}

struct item *broker_next(size_t queue, const void *holder, size_t *cursor) {
    for (size_t i = cursor ? *cursor : 0; i < item_count; i++) {
        if (items[i].state != READY || items[i].queue != queue) continue;
        if (cursor) {
            *cursor = i + 1;
        } else {
            items[i].state = HELD;
            items[i].holder = holder;
            items[i].held_at = ++world.serial;
        }
        return &items[i];
    }
    return NULL;
}

void broker_consume(struct item *item, uint64_t transaction) {
    item->transaction = transaction;
    if (transaction) return;
    item->state = GONE;
    if (!item->number) return;
    bool done = sent[item->number].buried;
    for (uint32_t other = 1; other <= last_number; other++)
        done |= is_copy(&sent[item->number], &sent[other]) && sent[other].acknowledged;
    PROMISE(done, "message %u was taken from the broker, and no consumer had acknowledged it", item->number);
    world.tally.consumed++;
}

void broker_release(const void *holder) {
    for (struct item *item = items; item < items + item_count; item++) {
        if (item->state != HELD || item->holder != holder) continue;
        item->holder = NULL;
        if (!item->transaction) item->state = READY;
    }
}

void broker_end_transaction(uint64_t transaction, bool commit) {
    for (struct item *item = items; item < items + item_count && transaction; item++) {
        if (item->transaction != transaction) continue;
        item->transaction = 0;
        if (item->state == STAGED && commit)
            note_stored(item);
        else if (commit)
            broker_consume(item, 0);
        else if (item->state == STAGED)
            item->state = GONE;
        else if (!item->holder)
            item->state = READY;
    }
}

bool broker_is_empty(void) {
    for (const struct item *item = items; item < items + item_count; item++)
        if (item->queue < QUEUES && item->state != GONE) return false;
    return true;
}
