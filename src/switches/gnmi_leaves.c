#include "switches/gnmi_leaves.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/array.h"
#include "base/text.h"

struct fs_cage {
    char module[FS_CAPTURE_SIZE];
    uint64_t lanes; /* the module's that this port uses; 0 where unknown */
};

static int find_port(struct fs_view *view, const char *name, struct fs_error *error)
{
    int port = fs_view_port(view, name, error);
    if (port >= 0 && !*view->ports[port].name)
        FS_TAKE_TEXT(view->ports[port].name, name);
    return port;
}

/* NAN for text that is no number, and none of OpenConfig's words for one. */
static double level_of(unsigned meaning, const char *text)
{
    const char *speed = meaning == FS_SWITCH_LINK_GBPS ? strstr(text, "SPEED_") : NULL;
    char *end;
    double level = strtod(speed ? speed + strlen("SPEED_") : text, &end);
    if (speed)
        return *end == 'M' ? level / 1000 : level;
    if (meaning == FS_SWITCH_LINK_UP && end == text)
        return strcasecmp(text, "UP") == 0;
    return end == text || *end ? NAN : level;
}

static bool take_signal(struct fs_gnmi_leaves *leaves, const struct fs_map_row *row,
                        const struct fs_captures *captures, const char *path, const char *text,
                        struct fs_error *error)
{
    double level = level_of(row->meaning, text);
    bool counts = !fs_switch_signal_is_level(row->meaning);
    if (isnan(level) || (counts && (!isdigit((unsigned char)*text) || strpbrk(text, "eExX"))))
        return true;
    struct fs_value value = fs_row_value(row, captures, path, strtoull(text, NULL, 10), level);
    if (*captures->module)
        return fs_modules_add(&leaves->modules, captures->module, value, error);
    int port = find_port(leaves->view, captures->port, error);
    value.port = (uint32_t)port;
    return port >= 0 && fs_view_add_value(leaves->view, value, error);
}

static bool take_neighbour(struct fs_view *view, unsigned meaning, int port, const char *id,
                           const char *text, struct fs_error *error)
{
    char key[FS_CAPTURE_SIZE + 16];
    snprintf(key, sizeof key, "%d %s", port, id);
    struct fs_neighbour *neighbour = fs_view_neighbour(view, key, error);
    if (!neighbour)
        return false;
    neighbour->port = (uint32_t)port;
    if (meaning == FS_MEANS_NEIGHBOUR_NAME)
        FS_TAKE_TEXT(neighbour->name, text);
    else if (meaning == FS_MEANS_NEIGHBOUR_CHASSIS)
        FS_TAKE_TEXT(neighbour->chassis, text);
    else if (meaning == FS_MEANS_NEIGHBOUR_PORT)
        FS_TAKE_TEXT(neighbour->port_id, text);
    else
        FS_TAKE_TEXT(neighbour->description, text);
    return true;
}

static bool take_cage(struct fs_gnmi_leaves *leaves, unsigned meaning, size_t port,
                      const char *text, struct fs_error *error)
{
    if (!FS_RESERVE(leaves->cages, leaves->cage_capacity, port + 1))
        return FS_NO_MEMORY(error);
    while (leaves->cage_count <= port)
        leaves->cages[leaves->cage_count++] = (struct fs_cage){0};
    if (meaning == FS_MEANS_MODULE)
        FS_COPY(leaves->cages[port].module, text);
    else
        leaves->cages[port].lanes |= UINT64_C(1) << strtoul(text, NULL, 10) % 64;
    return true;
}

static bool take_fact(struct fs_gnmi_leaves *leaves, unsigned meaning,
                      const struct fs_captures *captures, const char *text, struct fs_error *error)
{
    struct fs_view *view = leaves->view;
    if (meaning == FS_MEANS_NAME)
        FS_TAKE_TEXT(view->head.name, text);
    if (meaning == FS_MEANS_CHASSIS)
        FS_TAKE_TEXT(view->head.chassis, text);
    if (meaning <= FS_MEANS_CHASSIS)
        return true;
    int port = find_port(view, captures->port, error);
    if (port < 0)
        return false;
    if (meaning <= FS_MEANS_NEIGHBOUR_DESCRIPTION)
        return take_neighbour(view, meaning, port, captures->id, text, error);
    if (meaning != FS_MEANS_PREFIX_LENGTH)
        return take_cage(leaves, meaning, (size_t)port, text, error);
    if (strncmp(captures->id, "127.", 4) != 0 &&
        fs_address_parse(captures->id, view->ports[port].address))
        view->ports[port].prefix_length = (uint8_t)strtoul(text, NULL, 10);
    return true;
}

/* Most of a reply is of no use, and a leaf's last letter is the quickest way to tell. */
static bool may_match(const char *pattern, const char *path, size_t length)
{
    char last = pattern[strlen(pattern) - 1];
    return length > 0 && (last == '}' || last == path[length - 1]);
}

bool fs_gnmi_take(struct fs_gnmi_leaves *leaves, const char *path, const char *text,
                  struct fs_error *error)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < leaves->map->count; i++) {
        const struct fs_map_row *row = &leaves->map->rows[i];
        struct fs_captures captures;
        if (row->kind != FS_ROW_GNMI || !row->subjects || !may_match(row->pattern, path, length) ||
            !fs_row_matches(row, path, &captures))
            continue;
        return row->meaning < FS_SWITCH_SIGNAL_COUNT
                   ? take_signal(leaves, row, &captures, path, text, error)
                   : take_fact(leaves, row->meaning, &captures, text, error);
    }
    return true;
}

static int module_of(const struct fs_gnmi_leaves *leaves, size_t port)
{
    bool named = port < leaves->cage_count && *leaves->cages[port].module;
    return fs_names_find(&leaves->modules.keys,
                         named ? leaves->cages[port].module : leaves->view->ports[port].name);
}

/* Ports that share a module each get their own lanes, and none if nothing says which those are. */
static bool give_to_ports(struct fs_gnmi_leaves *leaves, int *modules, uint32_t *users,
                          struct fs_error *error)
{
    size_t port_count = leaves->view->head.port_count;
    for (size_t port = 0; port < port_count; port++)
        if ((modules[port] = module_of(leaves, port)) >= 0)
            users[modules[port]]++;
    for (size_t i = 0; i < leaves->modules.count; i++) {
        struct fs_value value = leaves->modules.values[i];
        int module = (int)value.port;
        for (value.port = 0; value.port < port_count; value.port++) {
            uint64_t lanes = value.port < leaves->cage_count ? leaves->cages[value.port].lanes : 0;
            bool owns = modules[value.port] == module && (users[module] == 1 || value.number < 0 ||
                                                          (lanes >> value.number % 64 & 1));
            if (owns && !fs_view_add_value(leaves->view, value, error))
                return false;
        }
    }
    return true;
}

bool fs_gnmi_finish(struct fs_gnmi_leaves *leaves, bool done, struct fs_error *error)
{
    int *modules = calloc(leaves->view->head.port_count + 1, sizeof *modules);
    uint32_t *users = calloc(leaves->modules.keys.count + 1, sizeof *users);
    done = done &&
           (modules && users ? give_to_ports(leaves, modules, users, error) : FS_NO_MEMORY(error));
    free(modules);
    free(users);
    free(leaves->cages);
    fs_modules_clear(&leaves->modules);
    return done;
}
