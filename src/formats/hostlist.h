/* Host lists as Slurm writes them: gpu[001-128,200],login1. */
#ifndef FS_FORMATS_HOSTLIST_H
#define FS_FORMATS_HOSTLIST_H

#include <stddef.h>

#include "base/error.h"

/* Owns its names. All zero is empty. */
struct fs_hostlist {
    char **names;
    size_t count, capacity;
};

/* Appends the names that `text` stands for. */
bool fs_hostlist_expand(struct fs_hostlist *list, const char *text, struct fs_error *error);
void fs_hostlist_clear(struct fs_hostlist *list);

#endif
