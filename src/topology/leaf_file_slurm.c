/* Slurm's topology.conf, and what `scontrol show topology` prints. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "text/table.h"
#include "topology/leaf_file_map.h"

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

static bool take_slurm_line(struct fs_leaf_map *map, char *line, struct fs_error *error)
{
    const char *leaf = NULL;
    const char *nodes = NULL;
    bool is_spine = false;
    for (char *space = line; (space = strstr(space, "\xc2\xa0"));)
        space[0] = space[1] = ' '; /* a no-break space, from a web page */
    for (char *at = fs_trim(line), *key, *value; *at;) {
        if (!take_parameter(&at, &key, &value, error))
            return false;
        if (strcasecmp(key, "SwitchName") == 0 || strcasecmp(key, "BlockName") == 0)
            leaf = value;
        else if (strcasecmp(key, "Nodes") == 0)
            nodes = value;
        else if (strcasecmp(key, "Switches") == 0)
            is_spine = true; /* `scontrol show topology` lists the nodes below a spine too */
        else if (!fs_heading_is(key, "LinkSpeed|Level|BlockSizes|BlockSize|BlockIndex"))
            return FS_FAIL(error, "topology.conf has no key '%.40s'", key);
    }
    if (nodes && !leaf)
        return FS_FAIL(error, "Nodes= needs a SwitchName= on its line");
    return !nodes || is_spine || fs_leaf_map_add(map, nodes, leaf, error);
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

bool fs_leaf_file_read_slurm(struct fs_leaf_map *map, struct fs_textfile *file,
                             struct fs_error *error)
{
    char *line = NULL;
    size_t capacity = 0;
    bool done = true;
    for (bool ended = false; done && !ended;)
        done = join_lines(file, &line, &capacity, &ended, error) &&
               (take_slurm_line(map, line, error) ||
                fs_textfile_blame(file, fs_textfile_line(file), error));
    free(line);
    return done;
}

bool fs_leaf_file_is_slurm(const char *head)
{
    for (const char *line = head; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        size_t key = strncasecmp(line, "SwitchName", 10) == 0 ? 10
                     : strncasecmp(line, "BlockName", 9) == 0 ? 9
                                                              : 0;
        if (key > 0 && line[key + strspn(line + key, " \t")] == '=')
            return true;
    }
    return false;
}
