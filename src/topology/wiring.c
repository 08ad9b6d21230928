#include "topology/wiring.h"

#include <stdlib.h>

#include "base/address.h"
#include "topology/fabric_match.h"

bool fs_fabric_has_addresses(const struct fs_fabric *fabric)
{
    for (uint32_t way = 0; way < 2 * fabric->cable_count; way++)
        if (fs_cable_joins_switches(fabric, way / 2) &&
            fs_address_is_set(fs_way_from(fabric, way)->address))
            return true;
    return false;
}

/* An address that several switches have, as an anycast gateway, names none. */
static bool index_addresses(struct fs_wiring *wiring)
{
    const struct fs_fabric *fabric = wiring->fabric;
    for (uint32_t way = 0; way < 2 * fabric->cable_count; way++) {
        const struct fs_plug *plug = fs_way_from(fabric, way);
        if (!fabric->devices[plug->device].is_switch || !fs_address_is_set(plug->address))
            continue;
        uint64_t key = fs_address_key(plug->address);
        int known = fs_index_find(&wiring->switches, key);
        int device = known < 0 || known == (int)plug->device ? (int)plug->device : FS_MAX_DEVICES;
        if (!fs_index_set(&wiring->switches, key, device))
            return false;
    }
    return true;
}

/* Whether the traces show switches between the leaves, and the cabling knows none of them. */
static bool traces_are_foreign(const struct fs_wiring *wiring)
{
    bool answered = wiring->fabric->cable_count == 0;
    for (size_t i = 0; i < wiring->run->trace_count; i++) {
        const struct fs_trace *trace = &wiring->run->traces[i];
        for (int hop = 1; hop + 1 < trace->hop_count; hop++) {
            answered |= fs_address_is_set(trace->hops[hop]);
            if (fs_index_find(&wiring->switches, fs_address_key(trace->hops[hop])) >= 0)
                return false;
        }
    }
    return answered && wiring->run->trace_count > 0;
}

static bool choose_fabric(struct fs_wiring *wiring)
{
    for (size_t port = 0; port < wiring->port_count; port++) {
        int way = wiring->host_ways[port];
        wiring->leaves[port] = way < 0 ? -1 : (int)fs_way_to(wiring->fabric, (uint32_t)way)->device;
    }
    if (!index_addresses(wiring))
        return false;
    if (!traces_are_foreign(wiring))
        return true;
    fs_index_clear(&wiring->switches);
    wiring->fabric = &wiring->traced.fabric;
    return fs_traced_build(&wiring->traced, wiring->run, wiring->leaves, &wiring->switches);
}

static bool list_ways(struct fs_wiring *wiring)
{
    const struct fs_fabric *fabric = wiring->fabric;
    wiring->way_count = (uint32_t)(2 * fabric->cable_count);
    uint32_t *first = wiring->first_ways = calloc(fabric->device_count + 2, sizeof *first);
    wiring->ways = calloc(wiring->way_count + 1, sizeof *wiring->ways);
    if (!first || !wiring->ways)
        return false;
    for (uint32_t way = 0; way < wiring->way_count; way++)
        first[fs_way_from(fabric, way)->device + 2] += fs_cable_joins_switches(fabric, way / 2);
    for (size_t i = 2; i < fabric->device_count + 2; i++)
        first[i] += first[i - 1];
    for (uint32_t way = 0; way < wiring->way_count; way++)
        if (fs_cable_joins_switches(fabric, way / 2))
            wiring->ways[first[fs_way_from(fabric, way)->device + 1]++] = way;
    return true;
}

/* Breadth first from the queued switches, which have a distance of 1. Others start at 0. */
void fs_wiring_spread(const struct fs_wiring *wiring, uint8_t *distances, uint32_t *queue,
                      size_t queued)
{
    for (size_t at = 0; at < queued && distances[queue[at]] < FS_MAX_HOPS; at++) {
        for (uint32_t i = wiring->first_ways[queue[at]]; i < wiring->first_ways[queue[at] + 1];
             i++) {
            uint32_t next = fs_way_to(wiring->fabric, wiring->ways[i])->device;
            if (distances[next] == 0) {
                distances[next] = (uint8_t)(distances[queue[at]] + 1);
                queue[queued++] = next;
            }
        }
    }
}

static bool find_tiers(struct fs_wiring *wiring)
{
    uint32_t *queue = calloc(wiring->fabric->device_count + 1, sizeof *queue);
    wiring->tiers = calloc(wiring->fabric->device_count + 1, 1);
    size_t queued = 0;
    bool ready = queue && wiring->tiers;
    for (size_t port = 0; ready && port < wiring->port_count; port++) {
        int leaf = wiring->leaves[port];
        if (leaf >= 0 && !wiring->tiers[leaf]) {
            wiring->tiers[leaf] = 1;
            queue[queued++] = (uint32_t)leaf;
        }
    }
    if (ready)
        fs_wiring_spread(wiring, wiring->tiers, queue, queued);
    free(queue);
    return ready;
}

struct fs_wiring *fs_wiring_create(const struct fs_run *run)
{
    struct fs_wiring *wiring = calloc(1, sizeof *wiring);
    if (!wiring)
        return NULL;
    wiring->run = run;
    wiring->fabric = &run->fabric;
    wiring->port_count = (size_t)run->node_count * run->rail_count;
    wiring->host_ways = fs_fabric_match(run);
    wiring->leaves = calloc(wiring->port_count + 1, sizeof *wiring->leaves);
    if (wiring->host_ways && wiring->leaves && choose_fabric(wiring) && list_ways(wiring) &&
        find_tiers(wiring) && fs_routes_prepare(wiring))
        return wiring;
    fs_wiring_destroy(wiring);
    return NULL;
}

void fs_wiring_destroy(struct fs_wiring *wiring)
{
    if (!wiring)
        return;
    fs_routes_release(wiring);
    fs_fabric_clear(&wiring->traced.fabric);
    fs_index_clear(&wiring->traced.dead_ends);
    fs_index_clear(&wiring->switches);
    free(wiring->host_ways);
    free(wiring->leaves);
    free(wiring->tiers);
    free(wiring->first_ways);
    free(wiring->ways);
    free(wiring);
}
