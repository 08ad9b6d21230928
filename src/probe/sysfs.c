#include "probe/sysfs.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/capture.h"

static bool join(const char *folder, const char *name, char path[PATH_MAX])
{
    bool joined = *folder && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
    if (joined)
        fs_capture_path(path);
    return joined;
}

static bool read_text(int descriptor, char *text, size_t size)
{
    ssize_t length = descriptor < 0 ? 0 : pread(descriptor, text, size - 1, 0);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

int fs_sysfs_open(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return join(folder, name, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

bool fs_sysfs_exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return join(folder, name, path) && access(path, F_OK) == 0;
}

bool fs_sysfs_text(const char *folder, const char *name, char *text, size_t size)
{
    int descriptor = fs_sysfs_open(folder, name);
    bool found = read_text(descriptor, text, size);
    if (descriptor >= 0)
        close(descriptor);
    return found;
}

double fs_sysfs_number(const char *folder, const char *name)
{
    char text[64];
    FS_SYSFS_TEXT(folder, name, text);
    char *end;
    double number = strtod(text, &end);
    return end != text && isfinite(number) ? number : NAN;
}

bool fs_sysfs_counter(int descriptor, uint64_t *value)
{
    char text[32];
    if (!read_text(descriptor, text, sizeof text) || !isdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return !*end && errno == 0;
}

bool fs_sysfs_resolve(const char *folder, const char *name, char path[FS_PATH_SIZE])
{
    char given[PATH_MAX];
    char real[PATH_MAX];
    bool found = join(folder, name, given) && realpath(given, real) && strlen(real) < FS_PATH_SIZE;
    fs_copy(path, FS_PATH_SIZE, found ? real : "");
    return found;
}
