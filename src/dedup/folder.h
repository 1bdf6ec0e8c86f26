/* A route's state folder: made, locked and listed. */
#pragma once

#include "segment.h"

struct jg_folder {
    char *path;
    int handle, lock, clock; /* the folder itself, and two files in it */
};

/* Whether it fails or not, end with jg_folder_close. */
JG_CHECKED bool jg_folder_open(struct jg_folder *folder, const char *path, struct jg_cause *cause);
/* Appends a segment, oldest first, for each journal file. Refuses a folder that a later release has written. */
JG_CHECKED bool jg_folder_list(const struct jg_folder *folder, struct jg_list *segments, struct jg_cause *cause);
void jg_folder_close(struct jg_folder *folder);
