/* Recordings, the stamping of what is sent, and the check of what arrives. */
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "jmsgate/reader.h"
#include "load.h"

enum { SPOILED_MESSAGE = 7, SHOWN_BYTES = 2048 };

struct traffic traffic;

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    exit(1);
}

void *must(void *allocated) {
    if (!allocated) die("out of memory");
    return allocated;
}

static void write_digits(uint8_t *at, size_t count, uint64_t number) {
    for (; count; number /= 10) at[--count] = (uint8_t)('0' + number % 10);
}

/* The digits after the next mark, or NULL. */
static uint8_t *find_mark(uint8_t *from, const uint8_t *end, const char *mark) {
    uint8_t *found = memmem(from, (size_t)(end - from), mark, MARK_SIZE);
    return found && found + MARK_SIZE + RUN_DIGITS <= end ? found + MARK_SIZE : NULL;
}

static void read_file(struct jg_buffer *content, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) die("cannot read %s", path);
    uint8_t block[1 << 16];
    while (!feof(file) && !ferror(file)) jg_write(content, block, fread(block, 1, sizeof block, file));
    (void)fclose(file);
    if (content->failed || !content->size) die("cannot read %s", path);
}

static void add_sample(struct recording *recording, struct sample sample, const struct protocol *protocol) {
    uint64_t sequence = 0;
    sample.digest = protocol->digest(jg_span_of(sample.bytes, sample.size), &sequence);
    for (uint8_t *at = sample.bytes; (at = find_mark(at, sample.bytes + sample.size, SEQUENCE_MARK));) {
        if (sample.stamp_count == MAX_STAMPS) die("a recorded message has too many stamps");
        sample.stamps[sample.stamp_count++] = at;
    }
    recording->samples = must(realloc(recording->samples, (recording->count + 1) * sizeof sample));
    recording->samples[recording->count++] = sample;
}

void recording_load(struct recording *recording, const char *path, const struct protocol *protocol, uint64_t run) {
    struct jg_buffer *file = &recording->file;
    read_file(file, path);
    for (uint8_t *at = file->at; (at = find_mark(at, file->at + file->size, RUN_MARK));)
        write_digits(at, RUN_DIGITS, run);

    struct jg_reader reader = jg_reader_of(jg_buffer_span(file));
    while (reader.left) {
        size_t size = jg_read_u32(&reader);
        struct sample sample = {.bytes = file->at + file->size - reader.left, .size = size};
        if (!jg_read_span(&reader, size).at) die("%s is cut short", path);
        if (protocol->prepare(&sample))
            add_sample(recording, sample, protocol);
        else if (!recording->count)
            recording->prologue = jg_span_of(file->at, file->size - reader.left);
    }
    if (!recording->count) die("%s holds no message", path);
}

bool traffic_may_send(void) {
    uint64_t done = traffic.received < traffic.confirmed ? traffic.received : traffic.confirmed;
    return traffic.sent - done < traffic.window;
}

const struct sample *traffic_next(void) {
    if (traffic.spoil == SPOIL_LOSS && traffic.sent == SPOILED_MESSAGE) traffic.sent++;
    struct sample *sample = &traffic.replayed.samples[traffic.sent % traffic.replayed.count];
    traffic.sent++;
    for (size_t i = 0; i < sample->stamp_count; i++) write_digits(sample->stamps[i], SEQUENCE_DIGITS, traffic.sent);
    if (traffic.spoil == SPOIL_BYTE && traffic.sent == SPOILED_MESSAGE) sample->bytes[sample->size / 2] ^= 1;
    return sample;
}

void traffic_record(struct jg_span frame) {
    uint32_t size = htobe32((uint32_t)frame.size);
    if (fwrite(&size, sizeof size, 1, traffic.tape) != 1 || fwrite(frame.at, frame.size, 1, traffic.tape) != 1)
        die("cannot write the recording");
}

static void show(const char *label, struct jg_span message) {
    printf("%s: ", label);
    for (size_t i = 0; i < message.size && i < SHOWN_BYTES; i++)
        printf(isprint(message.at[i]) ? "%c" : "\\%02x", message.at[i]);
    putchar('\n');
}

static void take_turn(uint64_t sequence) {
    static uint64_t latest[1 << 16]; /* by number, far more than are ever on their way */
    uint64_t *slot = &latest[sequence % JG_COUNT(latest)];
    traffic.received++;
    if (traffic.any_order ? sequence <= *slot || sequence > traffic.sent : sequence != traffic.received)
        die("message %" PRIu64 " arrived in place of %" PRIu64, sequence, traffic.received);
    *slot = sequence;
}

void traffic_arrived(const struct protocol *protocol, struct jg_span message) {
    uint64_t sequence = 0;
    uint64_t digest = protocol->digest(message, &sequence);
    take_turn(sequence);
    const struct sample *expected = &traffic.expected.samples[(sequence - 1) % traffic.expected.count];
    if (digest == expected->digest) return;
    show("expected", jg_span_of(expected->bytes, expected->size));
    show("received", message);
    die("message %" PRIu64 " arrived changed", sequence);
}
