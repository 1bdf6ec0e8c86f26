/* The conversation with the server: the login, one script call per loop turn, and a heartbeat. */
#include <hiredis/hiredis.h>
#include <stdio.h>

#include "valkey.h"

enum {
    BATCH_OPERATIONS = 512, /* the server does nothing else during a call; a larger request still goes whole */
    OPERATIONS_PER_MS = 20, /* the slowest pace at which a server with a backlog still counts as answering */
    HEARTBEAT_MS = 1000,
};

enum call_kind { CALL_LOGIN, CALL_INFO, CALL_LOAD, CALL_HEARTBEAT, CALL_BATCH };

struct call {
    enum call_kind kind;
    size_t operations;
    uint64_t deadline;
};

static void send_call(struct jg_valkey *valkey, enum call_kind kind, size_t operations, const struct jg_span *words,
                      size_t count) {
    const char *arguments[5];
    size_t sizes[JG_COUNT(arguments)];
    for (size_t i = 0; i < count; i++) {
        arguments[i] = (const char *)words[i].at;
        sizes[i] = words[i].size;
    }
    char *command = NULL;
    long long size = redisFormatCommandArgv(&command, (int)count, arguments, sizes);
    struct call call = {kind, operations,
                        jg_valkey_now(valkey) + JG_VALKEY_ANSWER_MS + valkey->sent / OPERATIONS_PER_MS};
    jg_write(&valkey->calls, &call, sizeof call);
    if (size > 0 && !valkey->calls.failed) jg_write(&valkey->dedup.output, command, (size_t)size);
    if (size <= 0 || valkey->calls.failed || valkey->dedup.output.failed) (void)jg_no_memory(&valkey->trouble);
    if (size > 0) redisFreeCommand(command);
}

/* `mark` is absent except in a heartbeat. */
static void run_script(struct jg_valkey *valkey, size_t operations, struct jg_span batch, struct jg_span mark) {
    const struct jg_span words[] = {JG_LITERAL("EVALSHA"), JG_KEY(valkey->digest), JG_LITERAL("0"), batch, mark};
    send_call(valkey, mark.at ? CALL_HEARTBEAT : CALL_BATCH, operations, words, JG_COUNT(words) - !mark.at);
}

static void send_heartbeat(struct jg_valkey *valkey) {
    uint64_t mark = valkey->next_token++;
    run_script(valkey, 0, JG_LITERAL(""), JG_KEY(mark));
    valkey->next_heartbeat = jg_valkey_now(valkey) + HEARTBEAT_MS;
}

void jg_valkey_stream_flush(struct jg_valkey *valkey) {
    while (valkey->state == JG_VALKEY_READY && valkey->sent < jg_valkey_queued(valkey) && !valkey->trouble.fault) {
        const struct jg_operation *unsent = jg_valkey_queue(valkey) + valkey->sent;
        size_t available = jg_valkey_queued(valkey) - valkey->sent, count = 0;
        uint64_t now = jg_valkey_now(valkey);
        jg_buffer_clear(&valkey->batch);
        for (bool in_request = false; count < available && (count < BATCH_OPERATIONS || in_request); count++) {
            jg_operation_write(&valkey->batch, &unsent[count], now);
            in_request = jg_operation_is_question(&unsent[count]) && !unsent[count].ends_request;
        }
        valkey->sent += count;
        if (valkey->batch.failed)
            (void)jg_no_memory(&valkey->trouble);
        else
            run_script(valkey, count, jg_buffer_span(&valkey->batch), JG_ABSENT);
    }
}

bool jg_valkey_stream_tick(struct jg_valkey *valkey) {
    uint64_t now = jg_valkey_now(valkey);
    if (valkey->calls.size && now > ((const struct call *)(void *)valkey->calls.at)->deadline)
        return jg_fail(&valkey->trouble, JG_FAULT_UNAVAILABLE, "no answer within %d s", JG_VALKEY_ANSWER_MS / 1000);
    if (valkey->state == JG_VALKEY_READY && now >= valkey->next_heartbeat && !valkey->trouble.fault)
        send_heartbeat(valkey);
    jg_valkey_stream_flush(valkey);
    return !valkey->trouble.fault;
}

/* No command of ours is answered with an array, and hiredis would allocate whatever length one claims. */
#if HIREDIS_MAJOR
static void *refuse_array(const redisReadTask *task, size_t length) {
#else
static void *refuse_array(const redisReadTask *task, int length) {
#endif
    (void)task, (void)length;
    return NULL;
}

void jg_valkey_stream_reset(struct jg_valkey *valkey) {
    if (valkey->reader) redisReaderFree(valkey->reader);
    valkey->reader = NULL;
    jg_buffer_deinit(&valkey->calls);
    jg_buffer_deinit(&valkey->batch);
    jg_buffer_deinit(&valkey->dedup.output);
    valkey->trouble.fault = JG_FAULT_NONE;
}

void jg_dedup_connected(struct jg_dedup *dedup) {
    struct jg_valkey *valkey = jg_valkey_of(dedup);
    const struct jg_valkey_store *store = valkey->store;
    jg_valkey_stream_reset(valkey);
    valkey->reader = redisReaderCreate();
    if (!valkey->reader) {
        (void)jg_no_memory(&valkey->trouble);
        return;
    }
    valkey->reply_makers = *valkey->reader->fn;
    valkey->reply_makers.createArray = refuse_array;
    valkey->reader->fn = &valkey->reply_makers;
    if (store->password) {
        struct jg_span password = jg_span_text(store->password);
        const struct jg_span words[] = {JG_LITERAL("AUTH"), store->user ? jg_span_text(store->user) : password,
                                        password};
        send_call(valkey, CALL_LOGIN, 0, words, store->user ? 3 : 2);
    }
    if (store->database) {
        char number[16];
        (void)snprintf(number, sizeof number, "%u", store->database);
        send_call(valkey, CALL_LOGIN, 0, (struct jg_span[]){JG_LITERAL("SELECT"), jg_span_text(number)}, 2);
    }
    send_call(valkey, CALL_INFO, 0, (struct jg_span[]){JG_LITERAL("INFO"), JG_LITERAL("memory")}, 2);
    const struct jg_span load[] = {JG_LITERAL("SCRIPT"), JG_LITERAL("LOAD"), jg_span_text(jg_valkey_script)};
    send_call(valkey, CALL_LOAD, 0, load, JG_COUNT(load));
}

static void warn_of_eviction(struct jg_valkey_store *store, const char *info) {
    if (strstr(info, "\nmaxmemory_policy:") && !strstr(info, "\nmaxmemory_policy:noeviction") &&
        !strstr(info, "\nmaxmemory:0\r") && !atomic_exchange(&store->warned_of_eviction, true))
        jg_log(JG_WARNING, store->store.who,
               "the duplicate store evicts keys when it is full, which forgets live ids; set its maxmemory-policy to "
               "noeviction");
}

static void take_heartbeat(struct jg_valkey *valkey, struct jg_span reply) {
    struct jg_valkey_store *store = valkey->store;
    uint64_t mark = 0;
    memcpy(&mark, reply.at, reply.size < sizeof mark ? reply.size : sizeof mark);
    uint64_t earlier = atomic_exchange(&store->mark, mark);
    if (earlier && earlier != mark)
        jg_log(JG_WARNING, store->store.who,
               "the duplicate store has lost its data: duplicates of earlier ids will pass");
    if (valkey->state == JG_VALKEY_READY) return;
    valkey->state = JG_VALKEY_READY;
    if (atomic_exchange(&store->away, false)) jg_log(JG_INFO, store->store.who, "the duplicate store is back");
}

static bool unexpected(struct jg_valkey *valkey) {
    return jg_fail(&valkey->trouble, JG_FAULT_PROTOCOL, "its reply is not that of a Valkey or Redis server");
}

static bool take_reply(struct jg_valkey *valkey, const redisReply *reply) {
    struct call call;
    if (!valkey->calls.size) return unexpected(valkey);
    memcpy(&call, valkey->calls.at, sizeof call);
    jg_buffer_consume(&valkey->calls, sizeof call);
    struct jg_span text = jg_span_of(reply->str, reply->len);
    if (call.kind == CALL_INFO && reply->type == REDIS_REPLY_ERROR && !jg_span_starts(text, JG_LITERAL("NOAUTH")))
        return true; /* the user need not have that right */
    if (reply->type == REDIS_REPLY_ERROR) {
        /* A server that does not know a command repeats its arguments, and those of AUTH are secret. */
        const char *echo = call.kind == CALL_LOGIN ? strstr(reply->str, "with args") : NULL;
        if (echo) text.size = (size_t)(echo - reply->str);
        return jg_fail(&valkey->trouble, JG_FAULT_UNAVAILABLE, "it answered: %.*s", JG_SHOW(text));
    }
    if (reply->type != (call.kind == CALL_LOGIN ? REDIS_REPLY_STATUS : REDIS_REPLY_STRING)) return unexpected(valkey);
    switch (call.kind) {
    case CALL_LOGIN: break;
    case CALL_INFO: warn_of_eviction(valkey->store, reply->str); break;
    case CALL_LOAD:
        if (text.size != sizeof valkey->digest) return unexpected(valkey);
        memcpy(valkey->digest, text.at, text.size);
        send_heartbeat(valkey);
        break;
    case CALL_HEARTBEAT: take_heartbeat(valkey, text); break;
    case CALL_BATCH: return jg_valkey_retire(valkey, call.operations, text) || unexpected(valkey);
    }
    return true;
}

bool jg_dedup_receive(struct jg_dedup *dedup, struct jg_span bytes) {
    struct jg_valkey *valkey = jg_valkey_of(dedup);
    if (!valkey->reader || valkey->trouble.fault) return false;
    if (redisReaderFeed(valkey->reader, (const char *)bytes.at, bytes.size) != REDIS_OK)
        return jg_no_memory(&valkey->trouble);
    while (!valkey->trouble.fault) {
        void *reply = NULL;
        if (redisReaderGetReply(valkey->reader, &reply) != REDIS_OK) return unexpected(valkey);
        if (!reply) break;
        bool taken = take_reply(valkey, reply);
        freeReplyObject(reply);
        if (!taken) return false;
    }
    return !valkey->trouble.fault;
}

void jg_dedup_lost(struct jg_dedup *dedup, const char *why) {
    struct jg_valkey *valkey = jg_valkey_of(dedup);
    jg_valkey_give_up(valkey, valkey->trouble.fault ? valkey->trouble.text : why);
    jg_valkey_stream_reset(valkey);
}
