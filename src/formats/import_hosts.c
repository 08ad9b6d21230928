/* Which node a name means, and which rail a device is. */
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/columns.h"
#include "formats/importer.h"

#define MAX_SPELLINGS (8 * FS_MAX_NODES)

/* Whether `name` is `stem`, with or without more of a domain. */
static bool qualifies(const char *name, const char *stem)
{
    size_t length = strlen(stem);
    return strncasecmp(name, stem, length) == 0 &&
           (!name[length] || (name[length] == '.' && name[fs_name_short_length(name)]));
}

/* Sets *node to the one that another spelling of the name made, or to -1. */
static bool find_by_domain(const struct fs_import *import, const char *name, int *node,
                           struct fs_error *error)
{
    *node = -1;
    /* An export's names are the run's own. */
    for (size_t i = 0; import->spellings.any_case && i < import->draft_count; i++) {
        const struct fs_imported_node *draft = &import->drafts[i];
        const char *longest = draft->longest_name;
        bool same = qualifies(longest, name) || qualifies(name, longest);
        if (same && *node >= 0)
            return FS_FAIL(error, "%s may be %s or %s; write each host's name in full", name,
                           import->drafts[*node].longest_name, longest);
        if (!same && qualifies(name, draft->node.name))
            return FS_FAIL(error, "%s may be %s or %s; write each host's name in full",
                           draft->node.name, longest, name);
        if (same)
            *node = (int)i;
    }
    return true;
}

static bool add_spelling(struct fs_import *import, const char *name, uint16_t node,
                         struct fs_error *error)
{
    if (import->spellings.count == MAX_SPELLINGS)
        return FS_FAIL(error, "the hosts have more than %d names", MAX_SPELLINGS);
    if (!FS_RESERVE(import->node_of_spelling, import->spelling_capacity,
                    import->spellings.count + 1))
        return FS_NO_MEMORY(error);
    int spelling = fs_names_add(&import->spellings, name);
    if (spelling < 0)
        return FS_NO_MEMORY(error);
    import->node_of_spelling[spelling] = node;
    struct fs_imported_node *draft = &import->drafts[node];
    if (!*draft->node.name || strlen(name) < strlen(draft->node.name))
        FS_COPY(draft->node.name, name);
    if (strlen(name) > strlen(draft->longest_name))
        FS_COPY(draft->longest_name, name);
    return true;
}

int fs_import_find_node(struct fs_import *import, const char *field)
{
    const char *name = fs_unguarded(field);
    int node = fs_names_find(&import->spellings, name);
    if (node >= 0)
        return import->node_of_spelling[node];
    struct fs_error ignored;
    return find_by_domain(import, name, &node, &ignored) ? node : -1;
}

bool fs_import_node(struct fs_import *import, const char *field, uint16_t *node,
                    struct fs_error *error)
{
    const char *name = fs_unguarded(field);
    int known = fs_names_find(&import->spellings, name);
    if (known >= 0) {
        *node = import->node_of_spelling[known];
        return true;
    }
    if (!fs_name_field_check(name, FS_NAME_SIZE, error) ||
        !find_by_domain(import, name, &known, error))
        return false;
    if (known < 0) {
        if (import->draft_count == FS_MAX_NODES)
            return FS_FAIL(error, "node %s is past the limit of %d nodes", name, FS_MAX_NODES);
        if (!FS_RESERVE(import->drafts, import->draft_capacity, import->draft_count + 1))
            return FS_NO_MEMORY(error);
        known = (int)import->draft_count++;
        import->drafts[known] = (struct fs_imported_node){0};
    }
    *node = (uint16_t)known;
    return add_spelling(import, name, *node, error);
}

bool fs_import_rename(struct fs_import *import, uint16_t node, const char *name,
                      struct fs_error *error)
{
    *import->drafts[node].node.name = *import->drafts[node].longest_name = '\0';
    return fs_name_check(name, FS_NAME_SIZE, error) && add_spelling(import, name, node, error);
}

struct fs_port_info *fs_import_port(struct fs_import *import, uint16_t node, uint8_t rail)
{
    struct fs_port_info *port = &import->drafts[node].ports[rail];
    if (port->state == FS_PORT_ABSENT)
        port->state = FS_PORT_OK;
    import->rail_count = FS_MAX(import->rail_count, rail + 1U);
    return port;
}

bool fs_import_name_port(struct fs_import *import, uint16_t node, uint8_t rail, const char *device,
                         struct fs_error *error)
{
    struct fs_port_info *port = fs_import_port(import, node, rail);
    if (strcasecmp(port->device, device) == 0 || !*device)
        return true;
    if (*port->device)
        return FS_FAIL(error,
                       "%s has both %s and %s on rail %u; give each device a rail, or "
                       "--device-column none",
                       import->drafts[node].node.name, port->device, device, rail);
    if (!fs_name_field_check(device, sizeof port->device, error))
        return FS_FAIL(error, "device: %s", error->text);
    FS_COPY(port->device, device);
    return true;
}

static bool take_device(struct fs_import *import, uint16_t node, const char *device, uint8_t *rail,
                        struct fs_error *error)
{
    struct fs_imported_devices *devices = &import->devices;
    if (!*device)
        return FS_FAIL(error, "the row names no device; give --device-column none to read it so");
    int number = fs_names_find(&devices->names, device);
    if (number < 0) {
        if (devices->names.count == FS_MAX_RAILS)
            return FS_FAIL(error,
                           "device %.60s is past the limit of %d names; add a rail column, or "
                           "give --device-column none",
                           device, FS_MAX_RAILS);
        if ((number = fs_names_add(&devices->names, device)) < 0)
            return FS_NO_MEMORY(error);
        devices->joined[number] = (uint8_t)number;
    }
    *rail = (uint8_t)number;
    return fs_import_name_port(import, node, *rail, device, error);
}

/* Hosts may call the cards of one rail by different names. */
bool fs_import_devices(struct fs_import *import, const char *src_device, const char *dst_device,
                       struct fs_imported_cell *cell, struct fs_error *error)
{
    uint8_t other;
    if (!take_device(import, cell->src, src_device, &cell->rail, error) ||
        !take_device(import, cell->dst, dst_device, &other, error))
        return false;
    uint8_t *joined = import->devices.joined;
    uint8_t first = FS_MIN(joined[cell->rail], joined[other]);
    uint8_t second = FS_MAX(joined[cell->rail], joined[other]);
    for (size_t i = 0; first != second && i < import->devices.names.count; i++)
        if (joined[i] == second)
            joined[i] = first;
    return true;
}

static bool move_ports(struct fs_imported_node *draft, const uint8_t *rail_of, size_t count,
                       struct fs_error *error)
{
    struct fs_port_info ports[FS_MAX_RAILS] = {0};
    for (size_t i = 0; i < count; i++) {
        struct fs_port_info *port = &ports[rail_of[i]];
        if (!*draft->ports[i].device)
            continue;
        if (*port->device)
            return FS_FAIL(error,
                           "the rows pair devices across rails, so that %s and %s of %s would be "
                           "one rail; add a rail column, or keep the rows within rails",
                           port->device, draft->ports[i].device, draft->node.name);
        *port = draft->ports[i];
    }
    memcpy(draft->ports, ports, sizeof ports);
    return true;
}

/* Rails go in the order of their devices' names, so that the order of the rows does not matter. */
bool fs_import_number_rails(struct fs_import *import, struct fs_error *error)
{
    const struct fs_imported_devices *devices = &import->devices;
    size_t count = devices->names.count;
    if (count == 0)
        return true;
    const char *least[FS_MAX_RAILS] = {0};
    for (size_t i = 0; i < count; i++) {
        const char **name = &least[devices->joined[i]];
        if (!*name || fs_natural_compare(devices->names.names[i], *name) < 0)
            *name = devices->names.names[i];
    }
    uint8_t rail_of[FS_MAX_RAILS] = {0};
    const char *name_of[FS_MAX_RAILS] = {0};
    import->rail_count = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++)
            if (least[j] && fs_natural_compare(least[j], least[devices->joined[i]]) < 0)
                rail_of[i]++;
        name_of[rail_of[i]] = least[devices->joined[i]];
        import->rail_count = FS_MAX(import->rail_count, rail_of[i] + 1U);
    }
    for (size_t i = 0; i < import->draft_count; i++)
        if (!move_ports(&import->drafts[i], rail_of, count, error))
            return false;
    for (size_t i = 0; i < import->cell_count; i++)
        import->cells[i].rail = rail_of[import->cells[i].rail];
    char text[FS_MAX_RAILS * 80];
    size_t length = 0;
    for (uint32_t rail = 0; rail < import->rail_count; rail++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%u is %s",
                                   rail ? ", " : "", rail, name_of[rail]);
    return FS_IMPORT_SAY(import, error, "rails", "%s", text);
}
