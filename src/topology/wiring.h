/* A run's ports on its cabling, and the route of any flow between two of them. */
#ifndef FS_TOPOLOGY_WIRING_H
#define FS_TOPOLOGY_WIRING_H

#include "topology/traced.h"

#define FS_MAX_LEGS (FS_MAX_HOPS - 1)

/*
 * From one leaf to the other. A leg under wiring->way_count is that way for certain. A higher one
 * is a bundle: one of several ways, and nothing says which.
 */
struct fs_route {
    uint32_t legs[FS_MAX_LEGS];
    uint32_t length;
};

static inline bool fs_legs_hold(const uint32_t *legs, uint32_t count, uint32_t leg)
{
    for (uint32_t i = 0; i < count; i++)
        if (legs[i] == leg)
            return true;
    return false;
}

enum fs_route_source {
    FS_ROUTES_UNKNOWN,
    FS_ROUTES_TRACED,
    FS_ROUTES_FROM_TABLES,
};

/* Why routes that were learned are not used. */
enum fs_distrust {
    FS_ROUTES_TRUSTED,
    FS_DISTRUST_LIDS,   /* ports have other LIDs than when the tables were saved */
    FS_DISTRUST_VARIED, /* one 5-tuple took several routes */
    FS_DISTRUST_RATES,  /* cables carried more than they can, by those routes */
};

/* A port is its index in run->ports. */
struct fs_wiring {
    const struct fs_run *run;
    const struct fs_fabric *fabric; /* the run's own, or else what its traces show */
    struct fs_traced traced;
    size_t port_count;
    uint32_t way_count;
    int *host_ways; /* by port: its way in run->fabric, or -1 */
    int *leaves;    /* by port: a device, or -1 */
    uint8_t *tiers; /* by device: 1 for a port's leaf, and so on up; 0 if none leads to it */
    uint32_t *first_ways, *ways; /* by device, where its ways to other switches start in `ways` */

    enum fs_route_source source;
    enum fs_distrust distrust;
    size_t contradictions; /* traces that the given cabling does not allow */
    bool failed;           /* memory ran out, so some routes are missing */

    struct fs_index switches; /* by address */
    struct fs_index traces;   /* by ports and label */
    struct fs_route_cache *cache;
};

struct fs_wiring *fs_wiring_create(const struct fs_run *run); /* NULL when out of memory */
void fs_wiring_destroy(struct fs_wiring *wiring);

/* Whether the cabling says which switch has which address, so that traces can be laid on it. */
bool fs_fabric_has_addresses(const struct fs_fabric *fabric);

/* Cables between the two ports' leaves, or -1. */
int fs_wiring_distance(struct fs_wiring *wiring, size_t src, size_t dst);

/* Label 0 is a sweep's flows. False if not even the possible cables are known. */
bool fs_wiring_route(struct fs_wiring *wiring, size_t src, size_t dst, uint32_t label,
                     struct fs_route *route);

/* The ways that a leg may be, valid until the next route is asked for. */
size_t fs_wiring_ways(const struct fs_wiring *wiring, const uint32_t *leg, const uint32_t **ways);

/* How many InfiniBand paths the two ports have in common. */
uint32_t fs_wiring_path_count(const struct fs_wiring *wiring, size_t src, size_t dst);

static inline bool fs_wiring_knows_routes(const struct fs_wiring *wiring)
{
    return wiring->source != FS_ROUTES_UNKNOWN && wiring->distrust == FS_ROUTES_TRUSTED;
}

/* Whether the cables are known from traces alone. */
static inline bool fs_wiring_is_traced(const struct fs_wiring *wiring)
{
    return wiring->fabric == &wiring->traced.fabric;
}

/* The way on which traces were lost after the switch, or -1. */
static inline int fs_wiring_dead_end(const struct fs_wiring *wiring, uint32_t device)
{
    return fs_index_find(&wiring->traced.dead_ends, device);
}

static inline bool fs_cable_is_dead_end(const struct fs_wiring *wiring, uint32_t cable)
{
    return fs_wiring_dead_end(wiring, wiring->fabric->cables[cable].ends[0].device) ==
           2 * (int)cable;
}

static inline size_t fs_port_index(const struct fs_run *run, uint32_t node, uint32_t rail)
{
    return (size_t)node * run->rail_count + rail;
}

static inline bool fs_route_is_certain(const struct fs_wiring *wiring, const struct fs_route *route)
{
    for (uint32_t i = 0; i < route->length; i++)
        if (route->legs[i] >= wiring->way_count)
            return false;
    return true;
}

/* Private to wiring.c and routes.c. */
bool fs_routes_prepare(struct fs_wiring *wiring);
void fs_routes_release(struct fs_wiring *wiring);
void fs_wiring_spread(const struct fs_wiring *wiring, uint8_t *distances, uint32_t *queue,
                      size_t queued);

#endif
