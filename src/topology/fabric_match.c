#include "topology/fabric_match.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/address.h"
#include "base/array.h"
#include "base/index.h"
#include "base/random.h"
#include "base/text.h"
#include "text/names.h"

#define MOST_CABLES_A_HOST 128

struct matcher {
    const struct fs_run *run;
    const struct fs_fabric *fabric;
    struct fs_index guids, addresses;
    struct fs_names hosts;
    int *first, *next; /* the ways that leave each host, as a list */
};

uint64_t fs_address_key(const uint8_t address[16])
{
    uint64_t halves[2];
    memcpy(halves, address, sizeof halves);
    return fs_mix(halves[0]) + halves[1];
}

/* A card describes itself as "host device". The domain is left out, unless it is an address. */
static void host_part(const char *name, size_t length, char host[FS_NAME_SIZE])
{
    fs_copy(host, FS_MIN(length + 1, FS_NAME_SIZE), name);
    if (host[strspn(host, "0123456789.")])
        host[strcspn(host, ".")] = '\0';
}

static const char *card_name(const struct fs_fabric *fabric, uint32_t way)
{
    const struct fs_plug *plug = fs_way_from(fabric, way);
    const struct fs_device *device = &fabric->devices[plug->device];
    const char *rest = device->name + strcspn(device->name, " ");
    return device->guid ? rest + strspn(rest, " ") : plug->port;
}

static bool index_way(struct matcher *matcher, uint32_t way)
{
    const struct fs_plug *plug = fs_way_from(matcher->fabric, way);
    const struct fs_device *device = &matcher->fabric->devices[plug->device];
    if (device->guid && device->is_switch)
        return true;
    char name[FS_NAME_SIZE];
    host_part(device->name, device->guid ? strcspn(device->name, " ") : strlen(device->name), name);
    size_t known = matcher->hosts.count;
    int host = fs_names_add(&matcher->hosts, name);
    if (host < 0)
        return false;
    matcher->next[way] = (size_t)host < known ? matcher->first[host] : -1;
    matcher->first[host] = (int)way;
    return (!plug->guid || fs_index_set(&matcher->guids, plug->guid, (int)way)) &&
           (!fs_address_is_set(plug->address) ||
            fs_index_set(&matcher->addresses, fs_address_key(plug->address), (int)way));
}

static int by_identity(const struct matcher *matcher, const struct fs_port_info *port)
{
    char *end;
    uint64_t guid = strtoull(port->guid, &end, 16);
    int way = guid && !*end ? fs_index_find(&matcher->guids, guid) : -1;
    uint8_t address[16];
    if (way < 0 && fs_address_parse(port->address, address))
        way = fs_index_find(&matcher->addresses, fs_address_key(address));
    return way;
}

static int compare_cards(const void *left, const void *right, void *fabric)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = fs_natural_compare(card_name(fabric, a), card_name(fabric, b));
    return order ? order
                 : fs_natural_compare(fs_way_from(fabric, a)->port, fs_way_from(fabric, b)->port);
}

static bool is_named(const struct fs_fabric *fabric, uint32_t way, const struct fs_port_info *port)
{
    const struct fs_plug *plug = fs_way_from(fabric, way);
    const char *card = card_name(fabric, way);
    if (fabric->devices[plug->device].guid && port->number &&
        strtoul(plug->port, NULL, 10) != port->number)
        return false;
    return *card && (strcasecmp(card, port->device) == 0 || strcasecmp(card, port->interface) == 0);
}

static int by_name(const struct matcher *matcher, uint32_t node, uint32_t rail)
{
    const struct fs_run *run = matcher->run;
    const struct fs_port_info *port = &fs_run_port(run, node, rail)->info;
    char name[FS_NAME_SIZE];
    host_part(run->nodes[node].name, fs_name_host_length(run->nodes[node].name), name);
    int host = fs_names_find(&matcher->hosts, name);
    uint32_t ways[MOST_CABLES_A_HOST];
    size_t count = 0, named = 0;
    int found = -1;
    for (int way = host < 0 ? -1 : matcher->first[host]; way >= 0; way = matcher->next[way]) {
        if (count == FS_COUNT(ways))
            return -1;
        ways[count++] = (uint32_t)way;
        if (is_named(matcher->fabric, (uint32_t)way, port) && ++named)
            found = way;
    }
    if (named > 0)
        return named == 1 ? found : -1;
    /* An import may name no devices. Then a host's cables are its rails, if they are as many. */
    if (count != run->rail_count || (*fs_port_name(port) && (count > 1 || *port->guid)))
        return -1;
    qsort_r(ways, count, sizeof *ways, compare_cards, (void *)matcher->fabric);
    return (int)ways[rail];
}

int *fs_fabric_match(const struct fs_run *run)
{
    const struct fs_fabric *fabric = &run->fabric;
    size_t port_count = (size_t)run->node_count * run->rail_count;
    struct matcher matcher = {.run = run,
                              .fabric = fabric,
                              .hosts.any_case = true,
                              .first = calloc(fabric->device_count + 1, sizeof(int)),
                              .next = calloc(2 * fabric->cable_count + 1, sizeof(int))};
    int *ways = calloc(port_count + 1, sizeof *ways);
    bool done = ways && matcher.first && matcher.next;
    for (uint32_t way = 0; done && way < 2 * fabric->cable_count; way++)
        done = index_way(&matcher, way);
    for (uint32_t i = 0; done && i < port_count; i++) {
        ways[i] = -1;
        if (run->ports[i].info.state == FS_PORT_ABSENT || fabric->cable_count == 0)
            continue;
        ways[i] = by_identity(&matcher, &run->ports[i].info);
        if (ways[i] < 0)
            ways[i] = by_name(&matcher, i / run->rail_count, i % run->rail_count);
    }
    fs_index_clear(&matcher.guids);
    fs_index_clear(&matcher.addresses);
    fs_names_clear(&matcher.hosts);
    free(matcher.first);
    free(matcher.next);
    if (done)
        return ways;
    free(ways);
    return NULL;
}

void fs_fabric_settle_roles(struct fs_fabric *fabric, const int *ways, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ways[i] >= 0)
            fabric->devices[fs_way_to(fabric, (uint32_t)ways[i])->device].is_switch = true;
    for (size_t i = 0; i < count; i++)
        if (ways[i] >= 0)
            fabric->devices[fs_way_from(fabric, (uint32_t)ways[i])->device].is_switch = false;
}
