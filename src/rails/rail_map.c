#include "rails/rail_map.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "text/hostlist.h"
#include "text/names.h"
#include "text/table.h"

/* The more exactly a row names a port, the stronger its claim. */
enum {
    NAMES_PORT = 1,
    NAMES_ANY_NODE = 2,
    NAMES_HOST = 4,
    NAMES_NODE = 6
};

struct entry {
    struct fs_rail_candidate *candidate;
    int strength;
    size_t line;
};

struct map {
    struct entry *entries; /* by node name */
    size_t count;
    struct fs_names slurm_names;
    const char **hosts; /* numbered like slurm_names */
};

struct claim {
    const char *device;
    long port; /* or 0 for any */
    long rail;
    size_t line;
};

static int by_node_name(const void *a, const void *b)
{
    const struct fs_rail_candidate *left = ((const struct entry *)a)->candidate;
    const struct fs_rail_candidate *right = ((const struct entry *)b)->candidate;
    int order = strcasecmp(left->node_name, right->node_name);
    return order ? order : (left > right) - (left < right);
}

static size_t first_entry_from(const struct map *map, const char *name)
{
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcasecmp(map->entries[middle].candidate->node_name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static long whole_number(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits < 7 && !text[digits] ? strtol(text, NULL, 10) : -1;
}

static bool claim_port(struct entry *entry, const struct claim *claim, int strength,
                       struct fs_error *error)
{
    struct fs_rail_candidate *candidate = entry->candidate;
    const struct fs_port_info *port = candidate->port;
    strength += claim->port ? NAMES_PORT : 0;
    if ((strcasecmp(port->device, claim->device) != 0 &&
         strcasecmp(port->interface, claim->device) != 0) ||
        (claim->port && claim->port != port->number) || strength < entry->strength)
        return true;
    if (strength == entry->strength && candidate->rail != claim->rail)
        return FS_FAIL(error, "line %zu already puts %s of %s on rail %d", entry->line,
                       port->device, candidate->node_name, candidate->rail);
    *entry = (struct entry){candidate, strength, claim->line};
    candidate->rail = (int)claim->rail;
    return true;
}

/* A host's name also stands for its full name and for the ranks that share it. */
static bool claim_on_node(const struct map *map, const char *name, const struct claim *claim,
                          struct fs_error *error)
{
    int alias = fs_names_find(&map->slurm_names, name);
    name = alias >= 0 ? map->hosts[alias] : name;
    bool any = strcmp(name, "*") == 0;
    size_t length = any ? 0 : strlen(name);
    for (size_t i = any ? 0 : first_entry_from(map, name); i < map->count; i++) {
        const char *node = map->entries[i].candidate->node_name;
        if (strncasecmp(node, name, length) != 0)
            break;
        int strength = any ? NAMES_ANY_NODE : node[length] ? NAMES_HOST : NAMES_NODE;
        if ((any || strchr(".:", node[length])) &&
            !claim_port(&map->entries[i], claim, strength, error))
            return false;
    }
    return true;
}

static bool parse_claim(const struct fs_row *row, struct claim *claim, struct fs_error *error)
{
    if (row->count < 3)
        return FS_FAIL(error, "expected node,device[:port],rail");
    char *device = row->fields[row->count - 2], *colon = strchr(device, ':');
    const char *rail = row->fields[row->count - 1];
    *claim =
        (struct claim){device, colon ? whole_number(colon + 1) : 0, whole_number(rail), row->line};
    if (!device[0] || colon == device || (colon && claim->port < 1))
        return FS_FAIL(error, "\"%s\" is not DEVICE or DEVICE:PORT (ports count from 1)", device);
    if (claim->rail < 0 || claim->rail >= FS_MAX_RAILS)
        return FS_FAIL(error, "\"%s\" is not a rail from 0 to %d", rail, FS_MAX_RAILS - 1);
    if (colon)
        *colon = '\0';
    return true;
}

/* The commas of an unquoted gpu[1-4,7] split it into several fields. */
static bool expand_nodes(const struct fs_row *row, struct fs_hostlist *nodes,
                         struct fs_error *error)
{
    size_t size = 1;
    for (size_t i = 0; i + 2 < row->count; i++)
        size += strlen(row->fields[i]) + 1;
    char *text = calloc(size, 1), *end = text;
    if (!text)
        return FS_NO_MEMORY(error);
    for (size_t i = 0; i + 2 < row->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), row->fields[i]);
    bool ok = fs_hostlist_expand(nodes, text, error);
    free(text);
    return ok;
}

static bool apply_row(const struct map *map, const struct fs_row *row, struct fs_error *error)
{
    struct claim claim;
    struct fs_hostlist nodes = {0};
    bool ok = parse_claim(row, &claim, error) && expand_nodes(row, &nodes, error);
    for (size_t i = 0; ok && i < nodes.count; i++)
        ok = claim_on_node(map, nodes.names[i], &claim, error);
    fs_hostlist_clear(&nodes);
    return ok;
}

static bool is_heading(const struct fs_row *row)
{
    return row->count == 3 && fs_heading_is(row->fields[2], "rail");
}

static bool starts_map(const struct fs_row *row, const struct fs_row *next)
{
    if (is_heading(row) || row->count < 3)
        return is_heading(row);
    /* A title such as "Rails of hall 2" only looks like a row under the wrong separator. */
    return whole_number(row->fields[row->count - 1]) >= 0 && !is_heading(next) &&
           (row->count == 3 || strchr(row->fields[0], '['));
}

static bool read_rows(const struct map *map, struct fs_textfile *file, struct fs_table *table,
                      struct fs_error *error)
{
    bool found = false;
    if (!fs_table_seek(table, starts_map, &found, error))
        return false;
    if (!found)
        return FS_FAIL(error, "%s has no row of node,device[:port],rail", fs_textfile_name(file));
    for (struct fs_row row; fs_table_next(table, &row, error);) {
        if (row.count == 0)
            return true;
        if (!is_heading(&row) && !apply_row(map, &row, error))
            return fs_textfile_blame(file, row.line, error);
    }
    return false;
}

/* A node has one port a rail: the one with the strongest claim, and of those the one that is up. */
static int standing(const struct entry *entry)
{
    return entry->strength * 2 + (entry->candidate->port->state != FS_PORT_DOWN);
}

static bool settle_node(struct entry *entries, size_t count, struct fs_error *error)
{
    int best[FS_MAX_RAILS] = {0};
    const struct entry *holders[FS_MAX_RAILS] = {0};
    for (const struct entry *entry = entries; entry < entries + count; entry++)
        if (entry->strength)
            best[entry->candidate->rail] = FS_MAX(best[entry->candidate->rail], standing(entry));
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        struct fs_rail_candidate *candidate = entry->candidate;
        if (!entry->strength)
            continue;
        const struct entry *holder = holders[candidate->rail];
        if (standing(entry) < best[candidate->rail] ||
            (holder && candidate->port->state == FS_PORT_DOWN))
            candidate->rail = FS_NO_RAIL;
        else if (!holder)
            holders[candidate->rail] = entry;
        else
            return FS_FAIL(error,
                           "%s gets two ports on rail %d: %s:%u (line %zu), %s:%u (line %zu)",
                           candidate->node_name, candidate->rail, holder->candidate->port->device,
                           holder->candidate->port->number, holder->line, candidate->port->device,
                           candidate->port->number, entry->line);
    }
    return true;
}

/* A port on another link layer than most of its rail could reach none of them. */
static void set_aside_other_link_layers(const struct map *map)
{
    long lead[FS_MAX_RAILS] = {0}; /* of InfiniBand over Ethernet */
    for (size_t i = 0; i < map->count; i++) {
        const struct fs_rail_candidate *candidate = map->entries[i].candidate;
        if (candidate->rail != FS_NO_RAIL)
            lead[candidate->rail] += strcmp(candidate->port->link_layer, "InfiniBand") ? -1 : 1;
    }
    for (size_t i = 0; i < map->count; i++) {
        const struct fs_rail_candidate *candidate = map->entries[i].candidate;
        struct fs_port_info *port = candidate->port;
        if (candidate->rail != FS_NO_RAIL && port->state == FS_PORT_OK &&
            (strcmp(port->link_layer, "InfiniBand") == 0) != (lead[candidate->rail] >= 0))
            fs_port_set_aside(port, FS_PORT_UNUSABLE, "wrong-link-layer",
                              "%s runs %s, unlike the rest of its rail; correct the port's mode "
                              "or the rail map",
                              port->device, port->link_layer);
    }
}

static bool settle(const struct map *map, const char *path, struct fs_rail_match *match,
                   struct fs_error *error)
{
    for (size_t start = 0, end = 0; start < map->count; start = end) {
        while (end < map->count &&
               map->entries[end].candidate->node == map->entries[start].candidate->node)
            end++;
        if (!settle_node(map->entries + start, end - start, error))
            return FS_FAIL(error, "%s: %s", path, error->text);
    }
    set_aside_other_link_layers(map);
    int last = FS_NO_RAIL;
    for (size_t i = 0; i < map->count; i++)
        last = FS_MAX(last, map->entries[i].candidate->rail);
    if (last == FS_NO_RAIL && map->count)
        return FS_FAIL(error, "%s names no port of these nodes; a row looks like %s,%s,0", path,
                       map->entries->candidate->node_name, map->entries->candidate->port->device);
    *match = (struct fs_rail_match){(uint32_t)(last + 1), "map"};
    return true;
}

/* A name that is also a host's means that host. */
static bool index_slurm_names(struct map *map)
{
    for (size_t i = 0; i < map->count; i++) {
        const struct fs_rail_candidate *candidate = map->entries[i].candidate;
        const char *name = candidate->slurm_name;
        size_t at = name && *name ? first_entry_from(map, name) : 0;
        if (!name || !*name ||
            (at < map->count && strcasecmp(map->entries[at].candidate->node_name, name) == 0))
            continue;
        int number = fs_names_add(&map->slurm_names, name);
        if (number < 0)
            return false;
        map->hosts[number] = candidate->node_name;
    }
    return true;
}

bool fs_rail_map_apply(const char *path, struct fs_rail_candidate *candidates, size_t count,
                       struct fs_rail_match *match, struct fs_error *error)
{
    struct map map = {.entries = calloc(count + 1, sizeof *map.entries),
                      .count = count,
                      .slurm_names.any_case = true,
                      .hosts = calloc(count + 1, sizeof *map.hosts)};
    if (!map.entries || !map.hosts) {
        free(map.entries);
        free(map.hosts);
        return FS_NO_MEMORY(error);
    }
    for (size_t i = 0; i < count; i++) {
        candidates[i].rail = FS_NO_RAIL;
        map.entries[i].candidate = &candidates[i];
    }
    qsort(map.entries, count, sizeof *map.entries, by_node_name);

    struct fs_textfile *file = fs_textfile_open(path, FS_MAX_CONFIG_SIZE, error);
    struct fs_table *table = file ? fs_table_create(file, error) : NULL;
    bool ok = table && (index_slurm_names(&map) || FS_NO_MEMORY(error)) &&
              read_rows(&map, file, table, error) && settle(&map, path, match, error);
    fs_table_destroy(table);
    fs_textfile_close(file);
    fs_names_clear(&map.slurm_names);
    free(map.hosts);
    free(map.entries);
    return ok;
}
