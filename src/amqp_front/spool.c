/* Pieces are appended, and dropping one punches a hole. The file is never synced: the broker has the originals. */
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    BLOCK = 4096,                    /* a hole frees only whole ones */
    SPARED_BYTES = 512 * 1024 * 1024 /* of the disk, which the duplicate window's journal may share */
};

static uint64_t in_blocks(size_t size) { return ((uint64_t)size + BLOCK - 1) / BLOCK * BLOCK; }

/* /tmp is often memory. */
static const char *folder(void) {
    const char *chosen = secure_getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/var/tmp";
}

static int create(void) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/jmsgate-XXXXXX", folder());
    int file = mkostemp(path, O_CLOEXEC);
    if (file >= 0) unlink(path);
    return file;
}

static bool append(const struct spool *spool, struct jg_span piece) {
    struct statvfs disk;
    if (spool->file < 0 || fstatvfs(spool->file, &disk)) return false;
    errno = ENOSPC; /* also what a short write means */
    return (uint64_t)disk.f_bavail * disk.f_frsize >= SPARED_BYTES + piece.size &&
           pwrite(spool->file, piece.at, piece.size, (off_t)spool->end) == (ssize_t)piece.size;
}

bool af_spool_put(struct spool *spool, struct jg_span piece, uint64_t *offset, struct jg_cause *cause) {
    if (!spool->size) *spool = (struct spool){.file = create()};
    if (!append(spool, piece)) {
        jg_cause_set(cause, JG_FAULT_LIMIT, "cannot write a temporary file in %s: %m", folder());
        if (!spool->size && spool->file >= 0) close(spool->file);
        return false;
    }
    *offset = spool->end;
    spool->end += in_blocks(piece.size);
    spool->size += piece.size;
    return true;
}

bool af_spool_get(const struct spool *spool, uint64_t offset, size_t size, struct jg_buffer *out,
                  struct jg_cause *cause) {
    uint8_t *to = jg_buffer_extend(out, size);
    if (!to) return jg_no_memory(cause);
    errno = EIO;
    return pread(spool->file, to, size, (off_t)offset) == (ssize_t)size ||
           jg_fail(cause, JG_FAULT_LIMIT, "cannot read a temporary file in %s: %m", folder());
}

void af_spool_drop(struct spool *spool, uint64_t offset, size_t size) {
    spool->size -= size;
    if (spool->size)
        (void)fallocate(spool->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)in_blocks(size));
    else
        close(spool->file);
}
