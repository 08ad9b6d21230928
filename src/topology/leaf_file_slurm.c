/* Slurm's topology.conf, and what `scontrol show topology` prints. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"
#include "text/kinds.h"
#include "text/table.h"
#include "topology/leaf_file_map.h"

#define MAX_INCLUDE_DEPTH 9
#define MAX_INCLUDES 4096

/* The files that are open, the outermost first. That one is the caller's. */
struct includes {
    struct fs_textfile *files[MAX_INCLUDE_DEPTH];
    char paths[MAX_INCLUDE_DEPTH][PATH_MAX];
    size_t depth, total;
};

/* Takes the next Key=value off a line of topology.conf. Slurm allows blanks around the =. */
static bool take_parameter(char **at, char **key, char **value, struct fs_error *error)
{
    *key = *at;
    char *key_end = *key + strcspn(*key, "= \t");
    char *equals = key_end + strspn(key_end, " \t");
    if (*equals != '=')
        return FS_FAIL(
            error, "expected Key=value, as in SwitchName=s0 Nodes=gpu[01-16], not '%.40s'", *key);
    *value = equals + 1 + strspn(equals + 1, " \t");
    *key_end = '\0';
    bool quoted = **value == '"';
    *value += quoted;
    char *end = *value + strcspn(*value, quoted ? "\"" : " \t");
    if (quoted && !*end)
        return FS_FAIL(error, "a quote is never closed");
    if (memchr(*value, '=', (size_t)(end - *value)))
        return FS_FAIL(error, "the value of %.40s is missing, or runs on into the next key", *key);
    *at = *end ? end + 1 + strspn(end + 1, " \t") : end;
    *end = '\0';
    return true;
}

static bool take_parameters(struct fs_leaf_map *map, char *line, struct fs_error *error)
{
    const char *leaf = NULL;
    const char *nodes = NULL;
    bool is_above_leaves = false;
    for (char *at = line, *key, *value; *at;) {
        if (!take_parameter(&at, &key, &value, error))
            return false;
        if (fs_heading_is(key, "SwitchName|BlockName"))
            leaf = value;
        else if (fs_heading_is(key, "Nodes"))
            nodes = strcmp(value, "(null)") == 0 ? NULL : value;
        /* `scontrol show topology` lists the nodes below a spine, and in a group of blocks, too. */
        else if (fs_heading_is(key, "Switches|AggregatedBlock"))
            is_above_leaves |= *value && strcmp(value, "(null)") != 0;
        else if (fs_heading_is(key, "Level"))
            is_above_leaves |= strcmp(value, "0") != 0;
        else if (fs_heading_is(key, "RingName|TorusName"))
            return FS_FAIL(error,
                           "a ring or a torus puts no node on a switch; give a tree or blocks");
        else if (!fs_heading_is(key, "LinkSpeed|BlockSizes|BlockSize|BlockIndex"))
            return FS_FAIL(error, "topology.conf has no key '%.40s'", key);
    }
    if (!nodes || is_above_leaves)
        return true;
    return leaf ? fs_leaf_map_add(map, nodes, leaf, error)
                : FS_FAIL(error, "Nodes= needs a SwitchName= on its line");
}

/* Joins lines that end in a backslash and drops comments. *ended is set after the last. */
static bool join_lines(struct fs_textfile *file, char **joined, size_t *capacity, bool *ended,
                       struct fs_error *error)
{
    size_t length = 0;
    for (bool continued = true; continued;) {
        char *line;
        if (!fs_textfile_next(file, &line, error))
            return false;
        *ended = !line;
        size_t size = line ? strcspn(line, "#") : 0;
        while (size > 0 && strchr(" \t", line[size - 1]))
            size--;
        continued = size > 0 && line[size - 1] == '\\';
        size -= continued;
        if (!FS_RESERVE(*joined, *capacity, length + size + 1) || !*joined)
            return FS_NO_MEMORY(error);
        memcpy(*joined + length, line ? line : "", size);
        length += size;
        (*joined)[length] = '\0';
    }
    return true;
}

/* The path on an Include line, or NULL. */
static char *included_path(char *line)
{
    size_t length = strlen("Include");
    bool includes =
        strncasecmp(line, "Include", length) == 0 && isblank((unsigned char)line[length]);
    return includes ? fs_trim(line + length) : NULL;
}

/* Slurm looks beside the including file. */
static bool open_included(struct includes *includes, const char *name, struct fs_error *error)
{
    if (includes->depth == MAX_INCLUDE_DEPTH)
        return FS_FAIL(error, "Include nests more than %d deep; does a file include itself?",
                       MAX_INCLUDE_DEPTH - 1);
    if (++includes->total > MAX_INCLUDES)
        return FS_FAIL(error, "more than %d files are included", MAX_INCLUDES);
    const char *parent = fs_textfile_name(includes->files[includes->depth - 1]);
    const char *slash = *name == '/' ? NULL : strrchr(parent, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - parent) : 0, parent, name);
    struct stat status;
    if (stat(path, &status) != 0)
        return FS_FAIL(error, "cannot read the included file %s: %s%s", path, strerror(errno),
                       strstr(name, "%c") ? "; write the cluster's name for %c" : "");
    if (!S_ISREG(status.st_mode) || strcmp(path, "-") == 0)
        return FS_FAIL(error, "the included %s is not a plain file", path);
    char *kept = includes->paths[includes->depth];
    fs_copy(kept, PATH_MAX, path);
    includes->files[includes->depth] = fs_textfile_open(kept, FS_MAX_CONFIG_SIZE, error);
    return includes->files[includes->depth] && ++includes->depth;
}

static bool take_line(struct fs_leaf_map *map, struct includes *includes, char *line,
                      struct fs_error *error)
{
    for (char *space = line; (space = strstr(space, "\xc2\xa0"));)
        space[0] = space[1] = ' '; /* a no-break space, from a web page */
    line = fs_trim(line);
    const char *path = included_path(line);
    return path ? open_included(includes, path, error) : take_parameters(map, line, error);
}

bool fs_leaf_file_read_slurm(struct fs_leaf_map *map, struct fs_textfile *file,
                             struct fs_error *error)
{
    struct includes includes = {.files = {file}, .depth = 1};
    char *line = NULL;
    size_t capacity = 0;
    bool done = true;
    while (done && includes.depth > 0) {
        struct fs_textfile *current = includes.files[includes.depth - 1];
        bool ended = false;
        done = join_lines(current, &line, &capacity, &ended, error);
        if (done && (*line || !ended))
            done = take_line(map, &includes, line, error) ||
                   fs_textfile_blame(current, fs_textfile_line(current), error);
        else if (--includes.depth > 0)
            fs_textfile_close(current);
    }
    while (includes.depth > 1)
        fs_textfile_close(includes.files[--includes.depth]);
    free(line);
    return done;
}

bool fs_leaf_file_is_slurm(const char *head)
{
    static const char *const keys[] = {"SwitchName", "BlockName", "RingName", "TorusName"};
    for (size_t i = 0; i < FS_COUNT(keys); i++) {
        for (const char *at = head; (at = fs_find_line(at, keys[i]));) {
            at += strlen(keys[i]);
            if (at[strspn(at, " \t")] == '=')
                return true;
        }
    }
    /* One word follows, where a table's title would have more. */
    const char *path = fs_find_line(head, "Include ");
    if (!path)
        return false;
    path += strlen("Include");
    path += strspn(path, " \t");
    path += strcspn(path, " \t\n#");
    return strchr("\n#", path[strspn(path, " \t")]) != NULL;
}
