#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool unusable(const struct jg_folder *folder, struct jg_cause *cause) {
    return jg_fail(cause, JG_FAULT_UNAVAILABLE, "cannot use the state folder %s: %m; choose another with --state-dir",
                   folder->path);
}

static bool make_folders(char *path) {
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

static int open_inside(const struct jg_folder *folder, const char *name) {
    return openat(folder->handle, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

bool jg_folder_open(struct jg_folder *folder, const char *path, struct jg_cause *cause) {
    *folder = (struct jg_folder){strdup(path), -1, -1, -1};
    if (!folder->path) return jg_no_memory(cause);
    if (!make_folders(folder->path)) return unusable(folder, cause);
    folder->handle = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->handle < 0) return unusable(folder, cause);
    folder->lock = open_inside(folder, "lock");
    if (folder->lock < 0) return unusable(folder, cause);
    if (flock(folder->lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) return unusable(folder, cause);
        return jg_fail(cause, JG_FAULT_IN_USE,
                       "the state folder %s is in use by another gateway; give this one its own with --state-dir",
                       path);
    }
    folder->clock = open_inside(folder, "v1.clock");
    return folder->clock >= 0 || unusable(folder, cause);
}

static bool list_file(const struct jg_folder *folder, const char *name, struct jg_list *segments,
                      struct jg_cause *cause) {
    unsigned long version = 0;
    uint64_t number = 0;
    if (!jg_segment_parse_name(name, &version, &number)) return true;
    if (version != JG_JOURNAL_VERSION)
        return jg_fail(cause, JG_FAULT_FORMAT,
                       "%s/%s has format version %lu and this release reads version %d; run a later release, or "
                       "remove the folder to start with an empty duplicate window",
                       folder->path, name, version, JG_JOURNAL_VERSION);
    struct jg_segment *segment = calloc(1, sizeof *segment);
    if (!segment) return jg_no_memory(cause);
    segment->number = number;
    jg_list_append(segments, &segment->link);
    return true;
}

bool jg_folder_list(const struct jg_folder *folder, struct jg_list *segments, struct jg_cause *cause) {
    struct dirent **entries = NULL;
    int count = scandirat(folder->handle, ".", &entries, NULL, versionsort);
    if (count < 0) return unusable(folder, cause);
    bool listed = true;
    for (int i = 0; i < count; i++) {
        listed = listed && list_file(folder, entries[i]->d_name, segments, cause);
        free(entries[i]);
    }
    free(entries);
    return listed;
}

void jg_folder_close(struct jg_folder *folder) {
    const int files[] = {folder->clock, folder->lock, folder->handle};
    for (size_t i = 0; i < JG_COUNT(files); i++)
        if (files[i] >= 0) close(files[i]);
    free(folder->path);
}
