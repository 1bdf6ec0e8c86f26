/* Keeps a worker's stream to a shared store up. */
#include "worker.h"

enum { FIRST_RETRY_MS = 100, LONGEST_RETRY_MS = 2000 };

/* Clients wait until every store has been tried once, so that the first sends are not let through unchecked. */
static void note_tried(struct jg_post *post) {
    if (post->store_tried) return;
    post->store_tried = true;
    if (--post->worker->stores_untried == 0) sem_post(&post->worker->server->answered);
}

static void drop(struct jg_post *post, const char *why) {
    jg_stream_free(post->store);
    post->store = NULL;
    post->store_trouble = NULL;
    post->store_connected = false;
    jg_dedup_lost(post->station.dedup, why);
    jg_timer_start(&post->store_retry, post->store_retry_ms);
    post->store_retry_ms = post->store_retry_ms * 2 < LONGEST_RETRY_MS ? post->store_retry_ms * 2 : LONGEST_RETRY_MS;
    note_tried(post);
}

static void on_ready(struct jg_stream *stream) {
    struct jg_post *post = stream->owner;
    jg_dedup_connected(post->station.dedup);
    note_tried(post);
}

static void on_receive(struct jg_stream *stream, struct jg_span bytes) {
    struct jg_post *post = stream->owner;
    if (post->store_trouble) return;
    if (!jg_dedup_receive(post->station.dedup, bytes)) {
        post->store_trouble = "its answer was a refusal, or could not be read";
    } else if (!atomic_load_explicit(&post->store_connected, memory_order_relaxed)) {
        post->store_connected = true;
        post->store_retry_ms = FIRST_RETRY_MS;
    }
}

/* The end of every turn writes anyway. */
static void on_writable(struct jg_stream *stream) { (void)stream; }

static void on_ended(struct jg_stream *stream, const struct jg_cause *why) { drop(stream->owner, why->text); }

static void dial(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    static const struct jg_stream_ops ops = {on_ready, on_receive, on_writable, on_ended};
    struct jg_post *post = context;
    post->store = jg_stream_new(&post->worker->loop, &ops, post);
    if (!post->store || !jg_stream_dial(post->store, &post->service->valkey))
        drop(post, "the gateway is out of memory");
}

void jg_store_link_start(struct jg_post *post) {
    event_assign(&post->store_retry, post->worker->loop.base, -1, 0, dial, post);
    post->store_connected = !post->service->valkey.count;
    if (post->store_connected) return;
    post->store_retry_ms = FIRST_RETRY_MS;
    post->worker->stores_untried++;
    jg_timer_start(&post->store_retry, 0);
}

void jg_store_link_flush(struct jg_post *post) {
    jg_dedup_flush(post->station.dedup);
    if (!post->store || !post->store->ready) {
        post->store_trouble = NULL;
        return;
    }
    struct jg_buffer *output = jg_dedup_output(post->station.dedup);
    if (output->failed) post->store_trouble = "the gateway is out of memory";
    if (post->store_trouble)
        drop(post, post->store_trouble);
    else
        jg_stream_write(post->store, output);
}

void jg_store_link_stop(struct jg_post *post) {
    jg_store_link_flush(post);
    event_del(&post->store_retry);
    jg_stream_free(post->store);
    post->store = NULL;
}
