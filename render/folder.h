/* Replaces files in a folder only once all of them are written. */
#ifndef FS_RENDER_FOLDER_H
#define FS_RENDER_FOLDER_H

#include <stdio.h>

#include "base/error.h"

struct fs_staged_file {
    char *path, *temporary;
};

/* All zero is empty. */
struct fs_staging {
    struct fs_staged_file *files;
    size_t count, capacity;
};

/* Like mkdir -p. */
bool fs_folder_make(const char *path, struct fs_error *error);

/* Stream errors are checked afterwards, so a writer reports only its own. */
typedef bool fs_file_writer(FILE *stream, const void *context, struct fs_error *error);

/* Writes what will become `path` under a temporary name beside it. */
bool fs_staging_add(struct fs_staging *staging, const char *path, fs_file_writer *write,
                    const void *context, struct fs_error *error);

/* Moves the files into place in their order if `succeeded`, else removes them. Empties it. */
bool fs_staging_end(struct fs_staging *staging, bool succeeded, struct fs_error *error);

/* Replaces one file in one step, and keeps its mode. A device or a pipe is written to instead. */
bool fs_replace_file(const char *path, fs_file_writer *write, const void *context,
                     struct fs_error *error);

#endif
