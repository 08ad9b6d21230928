#include "model/capacity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Bytes on the wire around each packet's payload. */
#define ROCE_OVERHEAD 82
#define INFINIBAND_OVERHEAD 30
/* What headers and read requests leave in full duplex: Gen4 x16 just carries 200G, Gen5 400G. */
#define PCIE_PAYLOAD_SHARE 0.8
#define HARMLESS_OVERLOAD 1.02

/* One word of the fact pcie_path, as in "0000:20:01.0=504". */
struct pcie_link {
    const char *name;
    size_t name_length;
    double payload_gbps;
};

double fs_pcie_link_gbps(double gigatransfers, double lanes)
{
    return gigatransfers * lanes * (gigatransfers < 8 ? 8.0 / 10 : 128.0 / 130);
}

static const char *path_of(const struct fs_port *port)
{
    const char *path = fs_facts_get(&port->facts, "pcie_path");
    return path ? path : "";
}

static bool next_link(const char **path, struct pcie_link *link)
{
    const char *equals = strchr(*path, '=');
    if (!equals)
        return false;
    char *end;
    *link = (struct pcie_link){*path, (size_t)(equals - *path),
                               PCIE_PAYLOAD_SHARE * strtod(equals + 1, &end)};
    *path = end + strspn(end, " ");
    return true;
}

double fs_port_allowed_gbps(const struct fs_port *port)
{
    const struct fs_port_info *info = &port->info;
    if (info->link_gbps <= 0)
        return NAN;
    double mtu = info->mtu ? info->mtu : 1024;
    bool infiniband = strcmp(info->link_layer, "InfiniBand") == 0;
    double gbps =
        info->link_gbps * mtu / (mtu + (infiniband ? INFINIBAND_OVERHEAD : ROCE_OVERHEAD));
    struct pcie_link link;
    for (const char *path = path_of(port); next_link(&path, &link);)
        gbps = fmin(gbps, link.payload_gbps);
    return gbps;
}

static bool lies_below(const struct fs_port *port, const struct pcie_link *wanted)
{
    struct pcie_link link;
    for (const char *path = path_of(port); next_link(&path, &link);)
        if (link.name_length == wanted->name_length &&
            memcmp(link.name, wanted->name, link.name_length) == 0)
            return true;
    return false;
}

static bool is_loaded(const struct fs_run *run, uint32_t node, uint32_t rails, uint32_t rail)
{
    return rails >> rail & 1 && fs_run_port_usable(run, node, rail);
}

static double load_on(const struct fs_run *run, uint32_t node, uint32_t rails,
                      const struct pcie_link *link)
{
    double gbps = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        const struct fs_port *port = fs_run_port(run, node, rail);
        if (is_loaded(run, node, rails, rail) && lies_below(port, link))
            gbps += fmax(fs_port_allowed_gbps(port), 0);
    }
    return gbps;
}

bool fs_run_overloads_pcie(const struct fs_run *run, uint32_t node, uint32_t rails)
{
    struct pcie_link link;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        if (!is_loaded(run, node, rails, rail))
            continue;
        for (const char *path = path_of(fs_run_port(run, node, rail)); next_link(&path, &link);)
            if (load_on(run, node, rails, &link) > HARMLESS_OVERLOAD * link.payload_gbps)
                return true;
    }
    return false;
}

static bool may_share_a_turn(const struct fs_run *run, uint32_t rails, uint32_t most)
{
    bool fits = (uint32_t)__builtin_popcount(rails) <= most;
    for (uint32_t node = 0; fits && node < run->node_count; node++)
        fits = !fs_run_overloads_pcie(run, node, rails);
    return fits;
}

uint32_t fs_run_rail_turns(const struct fs_run *run, uint32_t most, uint32_t turns[FS_MAX_RAILS])
{
    uint32_t count = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        uint32_t turn = 0;
        while (turn < count && !may_share_a_turn(run, turns[turn] | 1U << rail, most))
            turn++;
        if (turn == count)
            turns[count++] = 0;
        turns[turn] |= 1U << rail;
    }
    return count;
}

bool fs_run_rail_is_cable(const struct fs_run *run, uint32_t rail)
{
    for (uint32_t node = 0; node < run->node_count; node++) {
        const struct fs_port *port = fs_run_port(run, node, rail);
        if (port->info.state != FS_PORT_ABSENT)
            return fs_facts_equal(&port->facts, "switchless", "yes");
    }
    return false;
}
