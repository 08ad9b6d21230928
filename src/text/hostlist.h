/* Host lists as Slurm writes them: gpu[001-128,200],login1. */
#ifndef FS_TEXT_HOSTLIST_H
#define FS_TEXT_HOSTLIST_H

#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

/* Owns its names. All zero is empty. */
struct fs_hostlist {
    char **names;
    size_t count, capacity;
};

#define FS_MAX_HOSTLIST 262144

/*
 * Appends the names that `text` stands for, repeats included. Commas or blanks separate them, and
 * a name may have several ranges: rack[1-2]n[01-16]. A failure leaves the list as it was.
 */
bool fs_hostlist_expand(struct fs_hostlist *list, const char *text, struct fs_error *error);
void fs_hostlist_clear(struct fs_hostlist *list);

void fs_hostlist_sort(const char **names, size_t count); /* gpu2 before gpu10 */

/* Writes the names in their order, folding runs of numbers into ranges. */
void fs_hostlist_print(const char *const *names, size_t count, FILE *stream);

#endif
