#include "topology/leaf_file.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "text/hostlist.h"
#include "text/names.h"
#include "text/table.h"

#define LEAF_SIZE sizeof(((struct fs_node *)NULL)->leaf)
#define NODE_HEADINGS "node|nodes|nodename|host|hosts|hostname|server"
#define LEAF_HEADINGS "switch|switchname|leaf|leafname|leafswitch|tor|torswitch"
#define SEVERAL_LEAVES (-2)

/* Hosts, each with the number of its leaf. */
struct host_map {
    struct fs_names hosts;
    int *leaves;
    size_t capacity;
};

struct topology {
    struct fs_textfile *file;
    struct fs_names leaves;
    struct host_map full, shortened; /* the second has qualified names, without their domain */
    size_t mentions;
    bool first_leaf_wins;
};

static int leaf_of(const struct host_map *map, const char *host)
{
    int at = map->leaves ? fs_names_find(&map->hosts, host) : -1;
    return at < 0 ? -1 : map->leaves[at];
}

static bool set_leaf(struct host_map *map, const char *host, int leaf, struct fs_error *error)
{
    int at = FS_RESERVE(map->leaves, map->capacity, map->hosts.count + 1)
                 ? fs_names_add(&map->hosts, host)
                 : -1;
    if (at < 0)
        return FS_NO_MEMORY(error);
    map->leaves[at] = leaf;
    return true;
}

/* Cuts off the domain, in place. False if there is none, as in an IPv4 address. */
static bool shorten(char *host)
{
    char *dot = strchr(host, '.');
    if (!dot || !host[strspn(host, "0123456789.")])
        return false;
    *dot = '\0';
    return true;
}

static bool add_host(struct topology *topology, char *host, int leaf, struct fs_error *error)
{
    if (++topology->mentions > FS_MAX_HOSTLIST)
        return FS_FAIL(error, "the file names more than %d nodes", FS_MAX_HOSTLIST);
    int known = leaf_of(&topology->full, host);
    if (known == leaf || (known >= 0 && topology->first_leaf_wins))
        return true;
    if (known >= 0)
        return FS_FAIL(error, "node %s is on switch %s and on %s; give each node one switch", host,
                       topology->leaves.names[known], topology->leaves.names[leaf]);
    if (!set_leaf(&topology->full, host, leaf, error))
        return false;
    if (!shorten(host))
        return true;
    known = leaf_of(&topology->shortened, host);
    return set_leaf(&topology->shortened, host,
                    known == -1 || known == leaf ? leaf : SEVERAL_LEAVES, error);
}

static bool add_hosts(struct topology *topology, const char *hosts, const char *leaf_name,
                      struct fs_error *error)
{
    if (!fs_name_check(leaf_name, LEAF_SIZE, error))
        return FS_FAIL(error, "switch: %s", error->text);
    int leaf = fs_names_add(&topology->leaves, leaf_name);
    if (leaf < 0)
        return FS_NO_MEMORY(error);
    struct fs_hostlist list = {0};
    bool done = fs_hostlist_expand(&list, hosts, error);
    for (size_t i = 0; done && i < list.count; i++)
        done = add_host(topology, list.names[i], leaf, error);
    fs_hostlist_clear(&list);
    return done;
}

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

static bool take_slurm_line(struct topology *topology, char *line, struct fs_error *error)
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
    return !nodes || is_spine || add_hosts(topology, nodes, leaf, error);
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

static bool read_slurm(struct topology *topology, struct fs_error *error)
{
    /* On a rail-optimised fabric, a node is listed under one leaf for each rail. */
    topology->first_leaf_wins = true;
    char *line = NULL;
    size_t capacity = 0;
    bool done = true;
    for (bool ended = false; done && !ended;)
        done = join_lines(topology->file, &line, &capacity, &ended, error) &&
               (take_slurm_line(topology, line, error) ||
                fs_textfile_blame(topology->file, fs_textfile_line(topology->file), error));
    free(line);
    return done;
}

/* Split at blanks, a title such as "Node to switch map" has one field under it. */
static bool is_header(const struct fs_row *row, const struct fs_row *next)
{
    return next->count != 1 && fs_row_find(row, NODE_HEADINGS) >= 0 &&
           fs_row_find(row, LEAF_HEADINGS) >= 0;
}

static bool is_bare_pair(const struct fs_row *row, const struct fs_row *next)
{
    return row->count == 2 && (next->count == 2 || row->ordinal == 0);
}

static bool read_rows(struct topology *topology, struct fs_table *table, struct fs_error *error)
{
    bool headed, found = true;
    if (!fs_table_seek(table, is_header, &headed, error) ||
        (!headed && !fs_table_seek(table, is_bare_pair, &found, error)))
        return false;
    if (!found)
        return FS_FAIL(error,
                       "%s is neither Slurm's topology.conf nor a table with the columns "
                       "node,switch",
                       fs_textfile_name(topology->file));
    int node = 0, leaf = 1;
    size_t width = 2;
    struct fs_row row;
    while (fs_table_next(table, &row, error)) {
        if (row.count == 0)
            return true;
        if (is_header(&row, &row)) {
            node = fs_row_find(&row, NODE_HEADINGS);
            leaf = fs_row_find(&row, LEAF_HEADINGS);
            width = row.count;
            continue;
        }
        const char *hosts = fs_row_field(&row, node);
        if (row.count > width)
            fs_error_set(error,
                         "the row has %zu fields where %zu were expected; quote a host "
                         "list that holds commas",
                         row.count, width);
        else if (!*hosts || !*fs_row_field(&row, leaf))
            fs_error_set(error, "the row needs both a node and a switch");
        else if (add_hosts(topology, hosts, fs_row_field(&row, leaf), error))
            continue;
        return fs_textfile_blame(topology->file, row.line, error);
    }
    return false;
}

static bool is_slurm(const char *head)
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

static bool read_topology(struct topology *topology, struct fs_error *error)
{
    if (is_slurm(fs_textfile_head(topology->file)))
        return read_slurm(topology, error);
    struct fs_table *table = fs_table_create(topology->file, error);
    bool done = table && read_rows(topology, table, error);
    fs_table_destroy(table);
    return done;
}

/* A short name matches a qualified one, but names in two domains never match. */
static int find_leaf(const struct topology *topology, const char *name)
{
    char host[FS_NAME_SIZE];
    fs_copy(host, fs_name_host_length(name) + 1, name);
    int leaf = leaf_of(&topology->full, name);
    if (leaf < 0)
        leaf = leaf_of(&topology->full, host);
    if (leaf < 0)
        leaf = leaf_of(shorten(host) ? &topology->full : &topology->shortened, host);
    return leaf;
}

static bool apply(const struct topology *topology, struct fs_run *run, struct fs_error *error)
{
    bool matched = false;
    for (uint32_t i = 0; i < run->node_count; i++) {
        int leaf = find_leaf(topology, run->nodes[i].name);
        if (leaf >= 0)
            FS_COPY(run->nodes[i].leaf, topology->leaves.names[leaf]);
        matched |= leaf >= 0;
    }
    if (matched)
        return true;
    const char *path = fs_textfile_name(topology->file);
    if (topology->full.hosts.count == 0 || run->node_count == 0)
        return FS_FAIL(error, "%s puts no node on a switch", path);
    return FS_FAIL(error,
                   "%s names none of the run's nodes: it has names like %s, and the run like %s",
                   path, topology->full.hosts.names[0], run->nodes[0].name);
}

bool fs_topology_apply(const char *path, struct fs_run *run, struct fs_error *error)
{
    struct topology topology = {.file = fs_textfile_open(path, FS_MAX_CONFIG_SIZE, error),
                                .leaves.any_case = true,
                                .full.hosts.any_case = true,
                                .shortened.hosts.any_case = true};
    bool done = topology.file && read_topology(&topology, error) && apply(&topology, run, error);
    fs_names_clear(&topology.leaves);
    fs_names_clear(&topology.full.hosts);
    fs_names_clear(&topology.shortened.hosts);
    free(topology.full.leaves);
    free(topology.shortened.leaves);
    fs_textfile_close(topology.file);
    return done;
}
