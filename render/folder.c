#include "render/folder.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"

bool fs_folder_make(const char *path, struct fs_error *error)
{
    char part[PATH_MAX];
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof part)
        return FS_FAIL(error, "the folder's name is %s", length ? "too long" : "empty");
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(part, path, end);
        part[end] = '\0';
        struct stat status;
        int reason = mkdir(part, 0777) == 0 ? 0 : errno;
        if (reason && (stat(part, &status) != 0 || !S_ISDIR(status.st_mode)))
            return FS_FAIL(error, "cannot make the folder %s: %s", part,
                           reason == EEXIST ? "a file has that name" : strerror(reason));
    }
    return true;
}

static bool cannot_write(const char *path, struct fs_error *error)
{
    return FS_FAIL(error, "cannot write %s: %s", path, strerror(errno));
}

bool fs_staging_add(struct fs_staging *staging, const char *path, fs_file_writer *write,
                    const void *context, struct fs_error *error)
{
    struct fs_staged_file file = {0};
    unsigned unique = (unsigned)fs_mix(fs_now() + (uint64_t)getpid());
    if (!FS_RESERVE(staging->files, staging->capacity, staging->count + 1) ||
        asprintf(&file.temporary, "%s.%08x.tmp", path, unique) < 0)
        return FS_NO_MEMORY(error);
    file.path = strdup(path);
    FILE *stream = file.path ? fopen(file.temporary, "wxe") : NULL;
    if (!stream) {
        cannot_write(path, error);
        free(file.path);
        free(file.temporary);
        return false;
    }
    staging->files[staging->count++] = file;
    bool done = write(stream, context, error);
    if (done || ferror(stream))
        done = fs_flush(stream, path, error);
    if (done && fsync(fileno(stream)) != 0 && errno != EINVAL)
        done = cannot_write(path, error);
    if (fclose(stream) != 0 && done)
        done = cannot_write(path, error);
    return done;
}

bool fs_staging_end(struct fs_staging *staging, bool succeeded, struct fs_error *error)
{
    for (size_t i = 0; i < staging->count; i++) {
        struct fs_staged_file *file = &staging->files[i];
        if (succeeded && rename(file->temporary, file->path) != 0)
            succeeded = cannot_write(file->path, error);
        if (!succeeded)
            unlink(file->temporary);
        free(file->path);
        free(file->temporary);
    }
    free(staging->files);
    *staging = (struct fs_staging){0};
    return succeeded;
}

static bool write_in_place(const char *path, fs_file_writer *write, const void *context,
                           struct fs_error *error)
{
    FILE *stream = fopen(path, "ae");
    if (!stream)
        return cannot_write(path, error);
    bool done = write(stream, context, error) && fs_flush(stream, path, error);
    fclose(stream);
    return done;
}

struct replacement {
    fs_file_writer *write;
    const void *context;
    mode_t mode;
};

static bool write_with_mode(FILE *stream, const void *context, struct fs_error *error)
{
    const struct replacement *replacement = context;
    /* A file system without modes refuses this, and loses nothing by it. */
    (void)fchmod(fileno(stream), replacement->mode & 0777);
    return replacement->write(stream, replacement->context, error);
}

bool fs_replace_file(const char *path, fs_file_writer *write, const void *context,
                     struct fs_error *error)
{
    struct stat status;
    struct fs_staging staging = {0};
    if (stat(path, &status) != 0)
        return fs_staging_end(&staging, fs_staging_add(&staging, path, write, context, error),
                              error);
    if (!S_ISREG(status.st_mode) || strcmp(path, "/dev/stdout") == 0)
        return write_in_place(path, write, context, error);
    char resolved[PATH_MAX];
    bool done =
        fs_staging_add(&staging, realpath(path, resolved) ? resolved : path, write_with_mode,
                       &(struct replacement){write, context, status.st_mode}, error);
    return fs_staging_end(&staging, done, error);
}
