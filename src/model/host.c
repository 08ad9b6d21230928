#include "model/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "model/capacity.h"

const char *const fs_memory_names[FS_MEMORY_KIND_COUNT] = {"host", "gpu"};
const char *const fs_host_kind_names[FS_HOST_KIND_COUNT] = {"socket", "memory", "switch", "card",
                                                            "gpu"};
const char *const fs_distance_names[FS_DISTANCE_COUNT] = {"PIX", "PXB", "PHB", "NODE", "SYS"};
const char *const fs_toggle_names[FS_TOGGLE_COUNT] = {"", "off", "on"};

/* From the part up to its socket. */
static size_t list_ancestry(const struct fs_host_tree *host, int part, int line[FS_MAX_HOST_DEPTH])
{
    size_t count = 0;
    for (; part != FS_NO_PART && count < FS_MAX_HOST_DEPTH; part = host->parts[part].parent)
        line[count++] = part;
    return count;
}

int fs_host_add(struct fs_host_tree *host, const struct fs_host_part *part)
{
    int line[FS_MAX_HOST_DEPTH];
    if (host->count == FS_MAX_HOST_PARTS || part->parent < FS_NO_PART ||
        part->parent >= (int)host->count ||
        list_ancestry(host, part->parent, line) == FS_MAX_HOST_DEPTH ||
        !FS_RESERVE(host->parts, host->capacity, host->count + 1))
        return FS_NO_PART;
    host->parts[host->count] = *part;
    return (int)host->count++;
}

bool fs_host_copy(struct fs_host_tree *copy, const struct fs_host_tree *host)
{
    copy->count = 0;
    for (size_t i = 0; i < host->count; i++)
        if (fs_host_add(copy, &host->parts[i]) == FS_NO_PART)
            return false;
    return true;
}

void fs_host_clear(struct fs_host_tree *host)
{
    free(host->parts);
    *host = (struct fs_host_tree){0};
}

int fs_host_find(const struct fs_host_tree *host, enum fs_host_kind kind, const char *name)
{
    size_t length = kind == FS_HOST_CARD ? strcspn(name, ".") + 1 : sizeof host->parts->name;
    for (size_t i = 0; i < host->count; i++)
        if (host->parts[i].kind == kind && strncmp(host->parts[i].name, name, length) == 0)
            return (int)i;
    return FS_NO_PART;
}

struct fs_host_route fs_host_route(const struct fs_host_tree *host, int from, int to)
{
    int up[FS_MAX_HOST_DEPTH], down[FS_MAX_HOST_DEPTH];
    size_t rising = list_ancestry(host, from, up), falling = list_ancestry(host, to, down);
    struct fs_host_route route = {.turn = FS_NO_PART};
    for (; rising > 0 && falling > 0 && up[rising - 1] == down[falling - 1]; rising--, falling--)
        route.turn = up[rising - 1];
    for (route.rising = rising; route.count < rising; route.count++)
        route.parts[route.count] = up[route.count];
    while (falling > 0)
        route.parts[route.count++] = down[--falling];

    if (route.turn == FS_NO_PART)
        route.distance = FS_DISTANCE_SYS;
    else if (host->parts[route.turn].kind == FS_HOST_SWITCH)
        route.distance = route.count > 2 ? FS_DISTANCE_PXB : FS_DISTANCE_PIX;
    else
        route.distance =
            host->parts[from].numa == host->parts[to].numa ? FS_DISTANCE_PHB : FS_DISTANCE_NODE;
    return route;
}

double fs_host_route_gbps(const struct fs_host_tree *host, const struct fs_host_route *route)
{
    double gbps = INFINITY;
    for (size_t i = 0; i < route->count; i++)
        gbps = fmin(gbps, fs_link_gbps(host->parts[route->parts[i]].built));
    return gbps;
}

enum fs_toggle fs_host_route_acs(const struct fs_host_tree *host, const struct fs_host_route *route)
{
    if (route->distance > FS_DISTANCE_PXB || route->rising == 0 || route->rising == route->count)
        return FS_TOGGLE_UNKNOWN;
    /* Below the switch at which it turns, traffic is on its way up in any case. */
    enum fs_toggle out = host->parts[route->parts[route->rising - 1]].acs_redirect;
    enum fs_toggle back = host->parts[route->parts[route->rising]].acs_redirect;
    return out == FS_TOGGLE_ON || back == FS_TOGGLE_ON ? FS_TOGGLE_ON : FS_MIN(out, back);
}

double fs_link_gbps(struct fs_pcie_link link)
{
    return link.lanes ? fs_pcie_link_gbps(link.gigatransfers, link.lanes) : NAN;
}

struct fs_host_text fs_link_text(struct fs_pcie_link link)
{
    struct fs_host_text out = {""};
    if (link.lanes)
        snprintf(out.text, sizeof out.text, "%g GT/s x%u", link.gigatransfers, link.lanes);
    return out;
}

struct fs_host_text fs_host_part_text(const struct fs_host_part *part)
{
    static const char *const titles[FS_HOST_KIND_COUNT] = {"", "memory ", "PCIe switch ", "card ",
                                                           "GPU "};
    struct fs_host_text out;
    snprintf(out.text, sizeof out.text, "%s%s", titles[part->kind], part->name);
    return out;
}
