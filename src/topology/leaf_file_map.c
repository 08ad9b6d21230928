#include "topology/leaf_file_map.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "text/hostlist.h"
#include "text/names.h"
#include "text/table.h"

#define NONE (-1)
#define MAX_MENTIONS_OF_A_HOST 256

struct mention {
    int leaf;
    int port; /* its number in `ports`, or NONE */
    int next; /* the host's next mention, or NONE */
};

/* Hosts, each with its first mention, or NONE if the file leaves its leaf unknown. */
struct host_map {
    struct fs_names hosts;
    int *first;
    size_t capacity;
};

struct fs_leaf_map {
    struct fs_names leaves, ports;
    struct host_map full, shortened; /* the second has qualified names, without their domain */
    struct mention *mentions;
    size_t mention_count, mention_capacity;
    size_t names_read;
    bool splits_a_host, from_slurm;
};

struct fs_leaf_map *fs_leaf_map_create(void)
{
    struct fs_leaf_map *map = calloc(1, sizeof *map);
    if (map)
        map->leaves.any_case = map->ports.any_case = map->full.hosts.any_case =
            map->shortened.hosts.any_case = true;
    return map;
}

void fs_leaf_map_destroy(struct fs_leaf_map *map)
{
    if (!map)
        return;
    fs_names_clear(&map->leaves);
    fs_names_clear(&map->ports);
    fs_names_clear(&map->full.hosts);
    fs_names_clear(&map->shortened.hosts);
    free(map->full.first);
    free(map->shortened.first);
    free(map->mentions);
    free(map);
}

static int *find_host(const struct host_map *map, const char *host)
{
    int at = map->first ? fs_names_find(&map->hosts, host) : NONE;
    return at < 0 ? NULL : &map->first[at];
}

static int *add_host(struct host_map *map, const char *host, int first)
{
    int at = FS_RESERVE(map->first, map->capacity, map->hosts.count + 1)
                 ? fs_names_add(&map->hosts, host)
                 : NONE;
    if (at < 0)
        return NULL;
    map->first[at] = first;
    return &map->first[at];
}

/* Hosts of two domains that share a short name give it a leaf only if they agree. */
static bool add_short_name(struct fs_leaf_map *map, char *host, int mention)
{
    size_t length = fs_name_short_length(host);
    if (!host[length])
        return true;
    host[length] = '\0';
    int *known = find_host(&map->shortened, host);
    if (known && *known != NONE && map->mentions[*known].leaf != map->mentions[mention].leaf)
        *known = NONE;
    return known || add_host(&map->shortened, host, mention);
}

static bool refuse_second_leaf(const struct fs_leaf_map *map, const char *host,
                               const struct mention *known, int leaf, struct fs_error *error)
{
    const char *first = map->leaves.names[known->leaf], *second = map->leaves.names[leaf];
    if (known->port == NONE)
        return FS_FAIL(error,
                       "node %s is on switch %s and on %s; give each node one switch, or add a "
                       "rail or device column",
                       host, first, second);
    return FS_FAIL(error, "port %s of node %s is on switch %s and on %s; give each port one switch",
                   map->ports.names[known->port], host, first, second);
}

static bool add_mention(struct fs_leaf_map *map, char *host, struct mention added, bool exclusive,
                        struct fs_error *error)
{
    if (++map->names_read > FS_MAX_HOSTLIST)
        return FS_FAIL(error, "the file names more than %d nodes", FS_MAX_HOSTLIST);
    int *first = find_host(&map->full, host);
    if ((!first && !(first = add_host(&map->full, host, NONE))) ||
        !FS_RESERVE(map->mentions, map->mention_capacity, map->mention_count + 1))
        return FS_NO_MEMORY(error);
    if (added.leaf == NONE)
        return true;
    int *link = first;
    for (int count = 1; *link != NONE; link = &map->mentions[*link].next, count++) {
        const struct mention *known = &map->mentions[*link];
        if (known->port == added.port && known->leaf == added.leaf)
            return true;
        if (known->port == added.port && exclusive)
            return refuse_second_leaf(map, host, known, added.leaf, error);
        if (count == MAX_MENTIONS_OF_A_HOST)
            return FS_FAIL(error, "node %s is listed more than %d times", host, count);
        map->splits_a_host |= known->leaf != added.leaf;
    }
    *link = (int)map->mention_count;
    map->mentions[map->mention_count++] = added;
    return link != first || add_short_name(map, host, *first) || FS_NO_MEMORY(error);
}

static bool add_hosts(struct fs_leaf_map *map, const char *hosts, const char *port,
                      const char *leaf, bool exclusive, struct fs_error *error)
{
    if (!fs_name_field_check(leaf, FS_LEAF_SIZE, error))
        return FS_FAIL(error, "switch: %s", error->text);
    if (*port && !fs_name_field_check(port, FS_NAME_SIZE, error))
        return FS_FAIL(error, "port: %s", error->text);
    char name[FS_LEAF_SIZE];
    size_t length = strlen(leaf); /* as in DNS, a last dot changes nothing */
    fs_copy(name, length + (length == 1 || leaf[length - 1] != '.'), leaf);
    struct mention added = {NONE, NONE, NONE};
    /* soperator files the nodes whose place it has not learnt under a switch of this name. */
    bool is_switch = strcasecmp(name, "unknown") != 0;
    if ((is_switch && (added.leaf = fs_names_add(&map->leaves, name)) < 0) ||
        (*port && (added.port = fs_names_add(&map->ports, port)) < 0))
        return FS_NO_MEMORY(error);
    struct fs_hostlist list = {0};
    bool done = fs_hostlist_expand(&list, hosts, error);
    for (size_t i = 0; done && i < list.count; i++)
        done = add_mention(map, list.names[i], added, exclusive, error);
    fs_hostlist_clear(&list);
    return done;
}

bool fs_leaf_map_add(struct fs_leaf_map *map, const char *hostlist, const char *leaf,
                     struct fs_error *error)
{
    map->from_slurm = true;
    return add_hosts(map, hostlist, "", leaf, false, error);
}

bool fs_leaf_map_add_port(struct fs_leaf_map *map, const char *hostlist, const char *port,
                          const char *leaf, struct fs_error *error)
{
    return add_hosts(map, hostlist, port, leaf, true, error);
}

/* A short name matches a qualified one, but names in two domains never match. */
static const int *find_name(const struct fs_leaf_map *map, const char *name)
{
    char host[FS_NAME_SIZE];
    fs_copy(host, fs_name_host_length(name) + 1, name);
    const int *first = find_host(&map->full, name);
    if (first || (first = find_host(&map->full, host)))
        return first;
    size_t length = fs_name_short_length(host);
    bool qualified = host[length] != '\0';
    host[length] = '\0';
    return find_host(qualified ? &map->full : &map->shortened, host);
}

/* One node's host name may be another's name in Slurm, so the kind of file decides between them. */
static const int *find_node(const struct fs_leaf_map *map, const struct fs_node *node)
{
    const int *by_host = find_name(map, node->name);
    const int *by_slurm = *node->slurm_name ? find_host(&map->full, node->slurm_name) : NULL;
    return by_slurm && (map->from_slurm || !by_host) ? by_slurm : by_host;
}

/* The number in "3" or "rail3", or NONE for a device's name. */
static int rail_number(const char *port)
{
    if (strncasecmp(port, "rail", 4) == 0)
        port += 4 + strspn(port + 4, " _-");
    size_t digits = strspn(port, "0123456789");
    return digits > 0 && digits < 9 && !port[digits] ? (int)strtol(port, NULL, 10) : NONE;
}

static bool port_is(const struct fs_port_info *port, const char *name)
{
    size_t length = strlen(port->device);
    if (length == 0 || strncasecmp(name, port->device, length) != 0)
        return strcasecmp(name, port->interface) == 0;
    const char *rest = name + length; /* as in mlx5_0:1 and mlx5_0/1 */
    return !*rest ||
           (strchr(":/", *rest) && rail_number(rest + 1) == (int)FS_MAX(port->number, 1U));
}

/* The node's rail that a mention means, or NONE if the run has no such port. */
static int rail_of(const struct fs_leaf_map *map, const struct mention *mention,
                   const struct fs_run *run, uint32_t node)
{
    const char *port = map->ports.names[mention->port];
    int number = rail_number(port);
    if (number != NONE)
        return number < (int)run->rail_count ? number : NONE;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        if (port_is(&fs_run_port(run, node, rail)->info, port))
            return (int)rail;
    return NONE;
}

/* A column of ports tells nothing to a run that knows none of them, as an import may not. */
static bool knows_a_port(const struct fs_leaf_map *map, const struct fs_run *run)
{
    for (uint32_t node = 0; node < run->node_count; node++) {
        const int *first = find_node(map, &run->nodes[node]);
        for (int at = first ? *first : NONE; at != NONE; at = map->mentions[at].next)
            if (map->mentions[at].port != NONE &&
                rail_of(map, &map->mentions[at], run, node) != NONE)
                return true;
    }
    return false;
}

static bool is_attached(const struct fs_run *run, size_t since, int rail, const char *leaf)
{
    for (size_t i = since; i < run->attachment_count; i++)
        if (run->attachments[i].rail == rail && strcmp(run->attachments[i].leaf, leaf) == 0)
            return true;
    return false;
}

static bool attach(const struct fs_leaf_map *map, int first, bool by_port, struct fs_run *run,
                   uint32_t node)
{
    size_t since = run->attachment_count;
    for (int at = first; at != NONE; at = map->mentions[at].next) {
        const struct mention *mention = &map->mentions[at];
        const char *leaf = map->leaves.names[mention->leaf];
        int rail = FS_ANY_RAIL;
        if (by_port && mention->port != NONE && (rail = rail_of(map, mention, run, node)) == NONE)
            continue;
        if (!is_attached(run, since, rail, leaf) && !fs_run_attach(run, node, rail, leaf))
            return false;
    }
    return true;
}

/* A rail that the run lacks shows that the file counts otherwise, as from 1. */
static const char *foreign_rail(const struct fs_leaf_map *map, const struct fs_run *run)
{
    for (size_t i = 0; i < map->ports.count; i++)
        if (rail_number(map->ports.names[i]) >= (int)run->rail_count)
            return map->ports.names[i];
    return NULL;
}

bool fs_leaf_map_apply(const struct fs_leaf_map *map, const char *path, struct fs_run *run,
                       struct fs_error *error)
{
    if (map->full.hosts.count == 0 || run->node_count == 0)
        return FS_FAIL(error, "%s puts no node on a switch", path);
    const char *foreign = foreign_rail(map, run);
    if (foreign && map->splits_a_host)
        return FS_FAIL(error,
                       "%s names rail %s, but the run's last rail is %d; count the run's rails "
                       "from 0, or give a device column",
                       path, foreign, (int)run->rail_count - 1);
    bool matched = false;
    for (uint32_t node = 0; node < run->node_count; node++) {
        const int *first = find_node(map, &run->nodes[node]);
        if (first && *first != NONE)
            fs_run_detach(run, node);
        matched |= first != NULL;
    }
    if (!matched)
        return FS_FAIL(
            error, "%s names none of the run's nodes: it has names like %s, and the run like %s",
            path, map->full.hosts.names[0], run->nodes[0].name);
    bool by_port = !foreign && knows_a_port(map, run);
    for (uint32_t node = 0; node < run->node_count; node++) {
        const int *first = find_node(map, &run->nodes[node]);
        if (first && !attach(map, *first, by_port, run, node))
            return FS_NO_MEMORY(error);
    }
    return true;
}
