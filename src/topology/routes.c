/* A flow's route: by the forwarding tables, by its trace, or else every shortest one. */
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/array.h"
#include "base/random.h"
#include "topology/fabric_match.h"
#include "topology/wiring.h"

#define PORT_NUMBERS 256

struct exit {
    int way;
    uint32_t next; /* the device there */
};

struct fs_route_cache {
    uint8_t **distances; /* by device, once asked for: each device's distance from it, plus 1 */
    struct exit **exits; /* by device and port number */
    uint16_t *lids;      /* by port */
    uint32_t *queue;
    uint32_t *visits, visit;

    struct fs_index stretches_by_ends;
    struct fs_route *stretches;
    size_t stretch_count, stretch_capacity;

    struct fs_index bundles_by_content;
    uint32_t *members; /* each bundle is its size and then its ways */
    size_t member_count, member_capacity;
};

static const uint8_t *distances_to(struct fs_wiring *wiring, uint32_t device)
{
    struct fs_route_cache *cache = wiring->cache;
    if (!cache->distances[device]) {
        cache->distances[device] = calloc(wiring->fabric->device_count, 1);
        wiring->failed |= !cache->distances[device];
        if (!cache->distances[device])
            return NULL;
        cache->distances[device][device] = 1;
        cache->queue[0] = device;
        fs_wiring_spread(wiring, cache->distances[device], cache->queue, 1);
    }
    return cache->distances[device];
}

int fs_wiring_distance(struct fs_wiring *wiring, size_t src, size_t dst)
{
    if (wiring->leaves[src] < 0 || wiring->leaves[dst] < 0)
        return -1;
    const uint8_t *distances = distances_to(wiring, (uint32_t)wiring->leaves[dst]);
    return distances ? distances[wiring->leaves[src]] - 1 : -1;
}

size_t fs_wiring_ways(const struct fs_wiring *wiring, const uint32_t *leg, const uint32_t **ways)
{
    if (*leg < wiring->way_count) {
        *ways = leg;
        return 1;
    }
    const uint32_t *bundle = &wiring->cache->members[*leg - wiring->way_count];
    *ways = bundle + 1;
    return bundle[0];
}

/* Turns the ways after members[start] into a leg. Equal bundles become the same leg. */
static uint32_t close_leg(struct fs_wiring *wiring, size_t start)
{
    struct fs_route_cache *cache = wiring->cache;
    uint32_t count = (uint32_t)(cache->member_count - start - 1);
    uint64_t content = 0;
    for (uint32_t i = 1; i <= count; i++)
        content += fs_mix(cache->members[start + i] + UINT64_C(1));
    int known = count == 1 ? -1 : fs_index_find(&cache->bundles_by_content, content);
    if (count == 1 || known >= 0) {
        cache->member_count = start;
        return count == 1 ? cache->members[start + 1] : wiring->way_count + (uint32_t)known;
    }
    cache->members[start] = count;
    wiring->failed |= !fs_index_set(&cache->bundles_by_content, content, (int)start);
    return wiring->way_count + (uint32_t)start;
}

/* Without `distances`, only the cables that join the two count. */
static bool walk_shortest(struct fs_wiring *wiring, uint32_t from, uint32_t to,
                          const uint8_t *distances, struct fs_route *stretch)
{
    struct fs_route_cache *cache = wiring->cache;
    size_t at = 0, queued = 0;
    cache->queue[queued++] = from;
    cache->visit++;
    for (int left = distances ? distances[from] - 1 : 1; left > 0; left--) {
        size_t start = cache->member_count++;
        for (size_t end = queued; at < end; at++) {
            const uint32_t *first = &wiring->first_ways[cache->queue[at]];
            if (!FS_RESERVE(cache->members, cache->member_capacity,
                            cache->member_count + first[1] - first[0])) {
                wiring->failed = true;
                return false;
            }
            for (uint32_t i = first[0]; i < first[1]; i++) {
                uint32_t next = fs_way_to(wiring->fabric, wiring->ways[i])->device;
                if (distances ? distances[next] != left : next != to)
                    continue;
                cache->members[cache->member_count++] = wiring->ways[i];
                if (cache->visits[next] != cache->visit)
                    cache->queue[queued++] = next;
                cache->visits[next] = cache->visit;
            }
        }
        if (cache->member_count == start + 1) {
            cache->member_count = start;
            return false;
        }
        stretch->legs[stretch->length++] = close_leg(wiring, start);
    }
    return true;
}

/* Appends the legs between two switches, which must be `gap` cables apart. */
static bool add_stretch(struct fs_wiring *wiring, uint32_t from, uint32_t to, uint32_t gap,
                        struct fs_route *route)
{
    struct fs_route_cache *cache = wiring->cache;
    uint64_t key = (uint64_t)from << 32 | to;
    int known = fs_index_find(&cache->stretches_by_ends, key);
    if (known < 0) {
        struct fs_route stretch = {0};
        const uint8_t *distances = gap > 1 ? distances_to(wiring, to) : NULL;
        if (from == to || (gap > 1 && (!distances || distances[from] != gap + 1)) ||
            !walk_shortest(wiring, from, to, distances, &stretch))
            return false;
        known = (int)cache->stretch_count;
        if (!FS_RESERVE(cache->stretches, cache->stretch_capacity, cache->stretch_count + 1) ||
            !fs_index_set(&cache->stretches_by_ends, key, known)) {
            wiring->failed = true;
            return false;
        }
        cache->stretches[cache->stretch_count++] = stretch;
    }
    const struct fs_route *stretch = &cache->stretches[known];
    if (stretch->length != gap)
        return false;
    memcpy(route->legs + route->length, stretch->legs, gap * sizeof *route->legs);
    route->length += gap;
    return true;
}

static int switch_with(const struct fs_wiring *wiring, const uint8_t address[16])
{
    int device = fs_index_find(&wiring->switches, fs_address_key(address));
    return device == FS_MAX_DEVICES ? -1 : device;
}

static bool follow_trace(struct fs_wiring *wiring, const struct fs_trace *trace, size_t src,
                         size_t dst, struct fs_route *route)
{
    int from = wiring->leaves[src];
    uint32_t gap = 0;
    for (int hop = 1; hop < trace->hop_count; hop++) {
        int dead_end = fs_wiring_dead_end(wiring, (uint32_t)from);
        if (dead_end >= 0 && hop == fs_trace_dead_end(trace)) {
            route->legs[route->length++] = (uint32_t)dead_end;
            return true;
        }
        gap++;
        bool last = hop + 1 == trace->hop_count;
        /* A traced graph lacks whatever never answered, so it cannot say what a silent hop was. */
        if (!last && !fs_address_is_set(trace->hops[hop]) && wiring->fabric == &wiring->run->fabric)
            continue;
        int to = last ? wiring->leaves[dst] : switch_with(wiring, trace->hops[hop]);
        if (to < 0 || !add_stretch(wiring, (uint32_t)from, (uint32_t)to, gap, route))
            return false;
        from = to;
        gap = 0;
    }
    return from == wiring->leaves[dst];
}

uint32_t fs_wiring_path_count(const struct fs_wiring *wiring, size_t src, size_t dst)
{
    const struct fs_port *ports = wiring->run->ports;
    return 1U << FS_MIN(ports[src].info.lmc, ports[dst].info.lmc);
}

static bool follow_tables(const struct fs_wiring *wiring, size_t src, size_t dst, uint32_t label,
                          struct fs_route *route)
{
    const struct fs_route_cache *cache = wiring->cache;
    uint32_t lid = cache->lids[dst] + (label ? label % fs_wiring_path_count(wiring, src, dst) : 0);
    for (uint32_t at = (uint32_t)wiring->leaves[src]; cache->lids[dst];) {
        const struct fs_device *device = &wiring->fabric->devices[at];
        if (lid >= device->exit_count)
            return false;
        const struct exit *exit = &cache->exits[at][device->exits[lid]];
        if (exit->way == (wiring->host_ways[dst] ^ 1))
            return true;
        if (exit->way < 0 || route->length == FS_MAX_LEGS)
            return false;
        route->legs[route->length++] = (uint32_t)exit->way;
        at = exit->next;
    }
    return false;
}

static uint64_t trace_key(size_t src, size_t dst, uint32_t label)
{
    return (uint64_t)src << 44 | (uint64_t)dst << 24 | (label & 0xffffff);
}

bool fs_wiring_route(struct fs_wiring *wiring, size_t src, size_t dst, uint32_t label,
                     struct fs_route *route)
{
    route->length = 0;
    if (wiring->leaves[src] < 0 || wiring->leaves[dst] < 0)
        return false;
    bool trusted = wiring->distrust == FS_ROUTES_TRUSTED;
    int trace = trusted && label ? fs_index_find(&wiring->traces, trace_key(src, dst, label)) : -1;
    if (trace >= 0)
        return follow_trace(wiring, &wiring->run->traces[trace], src, dst, route);
    if (wiring->leaves[src] == wiring->leaves[dst] ||
        (trusted && wiring->source == FS_ROUTES_FROM_TABLES &&
         follow_tables(wiring, src, dst, label, route)))
        return true;
    route->length = 0;
    if (wiring->traced.has_aliases)
        return false;
    int distance = fs_wiring_distance(wiring, src, dst);
    return distance > 0 && add_stretch(wiring, (uint32_t)wiring->leaves[src],
                                       (uint32_t)wiring->leaves[dst], (uint32_t)distance, route);
}

static bool prepare_tables(struct fs_wiring *wiring)
{
    const struct fs_fabric *fabric = wiring->fabric;
    struct fs_route_cache *cache = wiring->cache;
    for (uint32_t way = 0; way < wiring->way_count; way++) {
        const struct fs_plug *plug = fs_way_from(fabric, way);
        struct exit **exits = &cache->exits[plug->device];
        if (!fabric->devices[plug->device].exits)
            continue;
        wiring->source = FS_ROUTES_FROM_TABLES;
        if (!*exits) {
            *exits = malloc(PORT_NUMBERS * sizeof **exits);
            if (!*exits)
                return false;
            memset(*exits, -1, PORT_NUMBERS * sizeof **exits);
        }
        unsigned long number = strtoul(plug->port, NULL, 10);
        if (number < FS_NO_EXIT)
            (*exits)[number] = (struct exit){(int)way, fs_way_to(fabric, way)->device};
    }
    for (size_t port = 0; wiring->source == FS_ROUTES_FROM_TABLES && port < wiring->port_count;
         port++) {
        if (wiring->host_ways[port] < 0)
            continue;
        uint16_t saved = fs_way_from(fabric, (uint32_t)wiring->host_ways[port])->lid;
        uint16_t live = wiring->run->ports[port].info.lid;
        cache->lids[port] = live ? live : saved;
        if (live && saved && live != saved)
            wiring->distrust = FS_DISTRUST_LIDS;
    }
    return true;
}

/* A port whose first hop is another leaf than the cabling says is on no known one. */
static void check_leaf(struct fs_wiring *wiring, size_t port, const uint8_t address[16])
{
    int answered = switch_with(wiring, address);
    if (answered >= 0 && wiring->leaves[port] >= 0 && answered != wiring->leaves[port]) {
        wiring->leaves[port] = -1;
        wiring->contradictions++;
    }
}

static bool prepare_traces(struct fs_wiring *wiring)
{
    const struct fs_run *run = wiring->run;
    size_t repeated = 0, varied = 0;
    for (size_t i = 0; i < run->trace_count; i++) {
        const struct fs_trace *trace = &run->traces[i];
        size_t src = fs_port_index(run, trace->src, trace->rail);
        size_t dst = fs_port_index(run, trace->dst, trace->rail);
        if (trace->hop_count == 0)
            continue;
        wiring->source = FS_ROUTES_TRACED;
        repeated += (trace->flags & FS_TRACE_REPEATED) != 0;
        varied += (trace->flags & FS_TRACE_VARIED) != 0;
        check_leaf(wiring, src, trace->hops[0]);
        struct fs_route route = {0};
        if (wiring->fabric == &run->fabric && wiring->leaves[src] >= 0 && wiring->leaves[dst] >= 0)
            wiring->contradictions += !follow_trace(wiring, trace, src, dst, &route);
        if (!fs_index_set(&wiring->traces, trace_key(src, dst, trace->label), (int)i))
            return false;
    }
    /* A few may have met a change of routing. */
    if (10 * varied > repeated)
        wiring->distrust = FS_DISTRUST_VARIED;
    return true;
}

bool fs_routes_prepare(struct fs_wiring *wiring)
{
    size_t devices = wiring->fabric->device_count + 1;
    struct fs_route_cache *cache = wiring->cache = calloc(1, sizeof *cache);
    if (!cache)
        return false;
    cache->distances = calloc(devices, sizeof(uint8_t *));
    cache->exits = calloc(devices, sizeof(struct exit *));
    cache->lids = calloc(wiring->port_count + 1, sizeof *cache->lids);
    cache->queue = calloc(devices + 1, sizeof *cache->queue);
    cache->visits = calloc(devices, sizeof *cache->visits);
    return cache->distances && cache->exits && cache->lids && cache->queue && cache->visits &&
           prepare_tables(wiring) && prepare_traces(wiring);
}

void fs_routes_release(struct fs_wiring *wiring)
{
    struct fs_route_cache *cache = wiring->cache;
    fs_index_clear(&wiring->traces);
    if (!cache)
        return;
    for (size_t i = 0; cache->distances && cache->exits && i < wiring->fabric->device_count; i++) {
        free(cache->distances[i]);
        free(cache->exits[i]);
    }
    free(cache->distances);
    free(cache->exits);
    free(cache->lids);
    free(cache->queue);
    free(cache->visits);
    free(cache->stretches);
    free(cache->members);
    fs_index_clear(&cache->stretches_by_ends);
    fs_index_clear(&cache->bundles_by_content);
    free(cache);
}
