#include "mpi/nccl.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"

#define PREFIX "NCCL_IB_"
#define LINE_BYTES 4096  /* as in NCCL */
#define MOST_LINES 65536 /* NCCL_CONF_FILE could name anything */

static const char *on_unless_zero(long long value)
{
    return value ? "on" : "off";
}

/* 2 is "where the library has it", and ours always does. */
static const char *relaxed_ordering(long long value)
{
    return value == 1 || value == 2 ? "on" : "off";
}

static const struct {
    const char *name;
    const char *(*choice)(long long value); /* NULL for a plain number */
} numbers[] = {
    {"NCCL_IB_TC", NULL},
    {"NCCL_IB_SL", NULL},
    {"NCCL_IB_QPS_PER_CONNECTION", NULL},
    {"NCCL_IB_PKEY", NULL},
    {"NCCL_IB_GID_INDEX", NULL},
    {"NCCL_IB_ROCE_VERSION_NUM", NULL},
    {"NCCL_IB_ECE_ENABLE", on_unless_zero},
    {"NCCL_IB_PCI_RELAXED_ORDERING", relaxed_ordering},
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The first setting wins. Nothing is trimmed or unquoted, since NCCL would not see such a line. */
static bool load_file(const char *path, struct fs_facts *files)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return true;
    bool loaded = true;
    char line[LINE_BYTES];
    for (int count = 0; loaded && count < MOST_LINES && fgets(line, sizeof line, file); count++) {
        line[strcspn(line, "\r\n")] = '\0';
        char *value = strchr(line, '=');
        if (!value || !(starts_with(line, PREFIX) || starts_with(line, "NCCL_TOPO_FILE=")))
            continue;
        *value++ = '\0';
        loaded =
            getenv(line) || (setenv(line, value, 0) == 0 && fs_facts_set(files, line, "%s", path));
    }
    fclose(file);
    return loaded;
}

/* NCCL takes the number that a value starts with. One with none is left for the option to refuse.
 */
static bool rewrite_numbers(void)
{
    for (size_t i = 0; i < FS_COUNT(numbers); i++) {
        const char *text = getenv(numbers[i].name);
        char *end = NULL;
        long long value = text ? strtoll(text, &end, 0) : 0;
        if (end == text)
            continue;
        char plain[32];
        snprintf(plain, sizeof plain, "%lld", value);
        if (setenv(numbers[i].name, numbers[i].choice ? numbers[i].choice(value) : plain, 1) != 0)
            return false;
    }
    return true;
}

bool fs_nccl_load(struct fs_facts *files)
{
    const char *chosen = getenv("NCCL_CONF_FILE");
    const struct passwd *user = getpwuid(getuid()); /* NCCL ignores $HOME */
    char own[PATH_MAX] = "";
    if (chosen && *chosen)
        snprintf(own, sizeof own, "%s", chosen);
    else if (user)
        snprintf(own, sizeof own, "%s/.nccl.conf", user->pw_dir);
    return load_file(own, files) && load_file("/etc/nccl.conf", files) && rewrite_numbers();
}
