#include "tests/sim/network.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/random.h"

#define ANSWERS_AT_ONCE 50 /* Linux's icmp_msgs_burst */

struct builder {
    const struct sim_fabric *fabric;
    struct sim_network *network;
    uint32_t pod_size, pods, spines, cores_a_spine; /* spines of a pod */
};

static bool add_switch(const struct builder *builder, struct sim_switch own, uint32_t number,
                       uint32_t most_ways)
{
    static const char *const kinds[] = {"", "leaf", "spine", "core"};
    own.ways = calloc(most_ways, sizeof *own.ways);
    own.first_port = own.tier == 1 ? builder->fabric->leaf_size + 1 : 1;
    own.answers = ANSWERS_AT_ONCE;
    snprintf(own.name, sizeof own.name, "%s%u", kinds[own.tier], number);
    builder->network->switches[builder->network->switch_count++] = own;
    return own.ways != NULL;
}

static bool add_switches(const struct builder *builder, uint32_t rail)
{
    uint32_t leaves = builder->fabric->leaf_count, spines = builder->pods * builder->spines;
    uint32_t cores = builder->spines * builder->cores_a_spine;
    uint32_t uplinks = builder->fabric->uplink_count;
    bool done = true;
    for (uint32_t i = 0; i < leaves; i++)
        done &= add_switch(
            builder,
            (struct sim_switch){.tier = 1, .rail = rail, .first_leaf = i, .end_leaf = i + 1},
            rail * leaves + i, uplinks);
    for (uint32_t i = 0; i < spines; i++) {
        uint32_t first = i / builder->spines * builder->pod_size;
        done &= add_switch(builder,
                           (struct sim_switch){.tier = 2,
                                               .rail = rail,
                                               .first_leaf = first,
                                               .end_leaf = first + builder->pod_size},
                           rail * spines + i,
                           builder->pod_size * (uplinks / builder->spines + 1) +
                               builder->cores_a_spine);
    }
    for (uint32_t i = 0; i < cores; i++)
        done &=
            add_switch(builder, (struct sim_switch){.tier = 3, .rail = rail, .end_leaf = leaves},
                       rail * cores + i, builder->pods);
    return done;
}

static void add_cable(struct sim_network *network, uint32_t lower, uint32_t upper)
{
    const uint32_t ends[] = {lower, upper};
    for (size_t side = 0; side < FS_COUNT(ends); side++) {
        struct sim_switch *own = &network->switches[ends[side]];
        uint32_t place = own->down_count + own->up_count;
        *(side ? &own->down_count : &own->up_count) += 1;
        own->ways[place] = network->way_count;
        network->ways[network->way_count++] =
            (struct sim_way){ends[side], own->first_port + place, 1, 1, 0};
    }
}

static void add_cables(const struct builder *builder, uint32_t rail)
{
    const struct sim_fabric *fabric = builder->fabric;
    uint32_t leaves = rail * builder->network->switches_a_rail;
    uint32_t spines = leaves + fabric->leaf_count, cores = spines + builder->pods * builder->spines;
    for (uint32_t leaf = 0; leaf < fabric->leaf_count; leaf++)
        for (uint32_t i = 0; i < fabric->uplink_count; i++)
            add_cable(builder->network, leaves + leaf,
                      spines + leaf / builder->pod_size * builder->spines + i % builder->spines);
    for (uint32_t spine = 0; spine < builder->pods * builder->spines; spine++)
        for (uint32_t i = 0; i < builder->cores_a_spine; i++)
            add_cable(builder->network, spines + spine,
                      cores + spine % builder->spines * builder->cores_a_spine + i);
}

struct sim_network *sim_network_create(const struct sim_fabric *fabric)
{
    const struct sim_shape *shape = &fabric->shape;
    struct builder builder = {
        .fabric = fabric,
        .network = calloc(1, sizeof(struct sim_network)),
        .pod_size = shape->pod_size ? (uint32_t)shape->pod_size : fabric->leaf_count,
        .spines = FS_MAX(1, fabric->uplink_count / (uint32_t)FS_MAX(shape->parallel, 1))};
    struct sim_network *network = builder.network;
    if (!network)
        return NULL;
    builder.pods = (fabric->leaf_count + builder.pod_size - 1) / builder.pod_size;
    builder.cores_a_spine =
        builder.pods > 1 ? FS_MAX(1, fabric->core_link_count / builder.spines) : 0;
    size_t cables = (size_t)fabric->leaf_count * fabric->uplink_count +
                    (size_t)builder.pods * builder.spines * builder.cores_a_spine;
    network->switches_a_rail =
        fabric->leaf_count + builder.spines * (builder.pods + builder.cores_a_spine);
    network->switches =
        calloc((size_t)network->switches_a_rail * fabric->rails + 1, sizeof *network->switches);
    network->ways = calloc(2 * cables * fabric->rails + 1, sizeof *network->ways);
    bool done = network->switches && network->ways;
    for (uint32_t rail = 0; done && rail < fabric->rails; rail++)
        if ((done = add_switches(&builder, rail)))
            add_cables(&builder, rail);
    if (done)
        return network;
    sim_network_destroy(network);
    return NULL;
}

void sim_network_destroy(struct sim_network *network)
{
    if (!network)
        return;
    for (uint32_t i = 0; i < network->switch_count; i++) {
        free(network->switches[i].ways);
        free(network->switches[i].exits);
    }
    free(network->switches);
    free(network->ways);
    free(network);
}

static bool is_above(const struct sim_switch *own, uint32_t leaf)
{
    return own->first_leaf <= leaf && leaf < own->end_leaf;
}

int sim_next_way(const struct sim_fabric *fabric, uint32_t at, uint32_t dst, uint32_t path,
                 uint64_t flow)
{
    const struct sim_network *network = fabric->network;
    const struct sim_switch *own = &network->switches[at];
    uint32_t leaf = sim_leaf_of(fabric, dst, own->rail);
    bool down = is_above(own, leaf);
    if (down && own->tier == 1)
        return -1;
    if (own->exits && !flow)
        return (int)own->ways[own->exits[dst] - own->first_port];
    uint32_t first = down ? 0 : own->down_count, count = down ? 0 : own->up_count;
    for (uint32_t i = 0; down && i < own->down_count; i++)
        if (is_above(&network->switches[sim_way_to(network, own->ways[i])], leaf) && count++ == 0)
            first = i;
    uint32_t slot = sim_port(fabric, dst, own->rail)->slot + path;
    /* A switch above the leaves sees only every nth destination, so it counts those. */
    uint32_t spines = FS_MAX(1, fabric->uplink_count / (uint32_t)FS_MAX(fabric->shape.parallel, 1));
    uint64_t choice = own->tier == 1 ? slot : slot / spines;
    if (flow)
        choice = fs_mix(flow + (fabric->shape.polarised ? 0 : at));
    return (int)own->ways[first + choice % FS_MAX(count, 1)];
}

struct sim_walk sim_walk(const struct sim_fabric *fabric, const struct sim_stream *stream,
                         uint32_t qp, uint64_t salt)
{
    uint64_t tuple = (uint64_t)stream->src << 48 | (uint64_t)stream->dst << 32 |
                     (stream->flow_label + (uint64_t)qp);
    uint64_t flow = salt || !fabric->shape.by_destination ? fs_mix(tuple + fs_mix(salt)) | 1 : 0;
    uint32_t path = stream->chosen ? stream->flow_label % (1U << fabric->shape.lmc) : 0;
    struct sim_walk walk = {0};
    uint32_t at = sim_leaf_switch(fabric, stream->src, stream->rail);
    for (int way; walk.length < SIM_MOST_HOPS &&
                  (way = sim_next_way(fabric, at, stream->dst, path, flow)) >= 0;
         at = sim_way_to(fabric->network, (uint32_t)way))
        walk.ways[walk.length++] = (uint32_t)way;
    return walk;
}

static double way_gbps(const struct sim_fabric *fabric, uint32_t way)
{
    const struct sim_network *network = fabric->network;
    return network->switches[network->ways[way & ~1U].from].tier == 1 ? fabric->uplink_gbps
                                                                      : fabric->core_link_gbps;
}

/* Every second way from the one returned shares the load with this one. */
static uint32_t spray_group(const struct sim_network *network, uint32_t way, uint32_t *count)
{
    const struct sim_switch *first = &network->switches[network->ways[way & ~1U].from];
    const struct sim_switch *last = first;
    while (first->tier == 2 && first[-1].tier == 2 && first[-1].first_leaf == first->first_leaf)
        first--;
    while (last->tier == 2 && last[1].tier == 2 && last[1].first_leaf == last->first_leaf)
        last++;
    *count = (uint32_t)(last - first + 1) * first->up_count;
    return first->ways[first->down_count] + way % 2;
}

/* Sprayed packets use all of a leaf's uplinks, or of a pod's, as one link. They lie side by side.
 */
static void add_sprayed(const struct sim_fabric *fabric, uint32_t way, bool mended,
                        struct sim_route *route)
{
    const struct sim_network *network = fabric->network;
    uint32_t count, start = spray_group(network, way, &count);
    double sum = 0, least = 1;
    for (uint32_t i = 0; i < count; i++) {
        const struct sim_way *own = &network->ways[start + 2 * i];
        sum += own->speed;
        least = fmin(least, own->speed);
        route->kept *= mended ? 1 : 1 - (1 - own->kept) / count;
    }
    double speed = fabric->shape.adaptive == SIM_SPRAYED_EVENLY ? least * count : sum;
    route->links[route->hops] = start;
    route->gbps[route->hops++] = way_gbps(fabric, way) * (mended ? count : speed);
}

static uint64_t salt_of(const struct sim_fabric *fabric)
{
    return fabric->shape.adaptive == SIM_FIXED_ROUTES ? 0 : fabric->steps + UINT64_C(1);
}

struct sim_route sim_network_route(const struct sim_fabric *fabric, const struct sim_stream *stream,
                                   uint32_t qp, bool mended)
{
    struct sim_walk walk = sim_walk(fabric, stream, qp, salt_of(fabric));
    struct sim_route route = {.kept = 1};
    for (uint32_t i = 0; i < walk.length; i++) {
        const struct sim_way *way = &fabric->network->ways[walk.ways[i]];
        if (fabric->shape.adaptive > SIM_ROUTED_AFRESH) {
            add_sprayed(fabric, walk.ways[i], mended, &route);
            continue;
        }
        route.links[route.hops] = walk.ways[i];
        route.gbps[route.hops++] = way_gbps(fabric, walk.ways[i]) * (mended ? 1 : way->speed);
        route.kept *= mended ? 1 : way->kept;
    }
    return route;
}

void sim_network_count(const struct sim_fabric *fabric, const struct sim_stream *stream,
                       double seconds)
{
    struct sim_way *ways = fabric->network->ways;
    bool by_load = fabric->shape.adaptive != SIM_SPRAYED_EVENLY;
    for (uint32_t qp = 0; qp < sim_qps(fabric, stream); qp++) {
        struct sim_walk walk = sim_walk(fabric, stream, qp, salt_of(fabric));
        for (uint32_t hop = 0; hop < walk.length; hop++) {
            uint32_t count = 1, start = walk.ways[hop];
            if (fabric->shape.adaptive > SIM_ROUTED_AFRESH)
                start = spray_group(fabric->network, start, &count);
            double sum = 0, bytes = stream->flow_gbps[qp] * 1e9 / 8 * seconds;
            for (uint32_t way = start; way < start + 2 * count; way += 2)
                sum += by_load ? ways[way].speed : 1;
            for (uint32_t way = start; sum > 0 && way < start + 2 * count; way += 2)
                ways[way].bytes += bytes * (by_load ? ways[way].speed : 1) / sum;
        }
    }
}

bool sim_network_cuts(const struct sim_fabric *fabric, const struct sim_stream *stream)
{
    struct sim_stream both[] = {*stream, *stream};
    both[1].src = stream->dst;
    both[1].dst = stream->src;
    for (uint32_t i = 0; fabric->dead_cables && i < 2 * sim_qps(fabric, stream); i++) {
        struct sim_route route = sim_network_route(fabric, &both[i % 2], i / 2, false);
        for (uint32_t hop = 0; hop < route.hops; hop++)
            if (route.gbps[hop] == 0)
                return true;
    }
    return false;
}

int sim_switch_named(const struct sim_network *network, const char *name)
{
    for (uint32_t i = 0; i < network->switch_count; i++)
        if (strcmp(network->switches[i].name, name) == 0)
            return (int)i;
    return -1;
}

enum manner {
    OUT,
    IN,
    BOTH,
    LOSSY,
    MANNERS,
};

static void spoil(struct sim_fabric *fabric, uint32_t way, double factor, enum manner manner)
{
    for (uint32_t back = 0; back < 2; back++) {
        struct sim_way *own = &fabric->network->ways[way ^ back];
        if (manner == LOSSY)
            own->kept = factor;
        else if (manner != (back ? OUT : IN))
            own->speed = factor;
    }
    fabric->bad_uplinks = true;
    fabric->dead_cables |= factor == 0;
}

bool sim_spoil_cables(struct sim_fabric *fabric, const char *list, struct fs_error *error)
{
    static const char *const manners[MANNERS] = {"out", "in", "both", "lossy"};
    for (const char *at = list; at && *at; at += strcspn(at, ","), at += *at == ',') {
        char fields[4][24] = {"", "", "0.25", "both"};
        sscanf(at, "%23[^:,]:%23[^:,]:%23[^:,]:%23[^,]", fields[0], fields[1], fields[2],
               fields[3]);
        int found = fabric->network ? sim_switch_named(fabric->network, fields[0]) : -1;
        int manner = fs_name_index(manners, MANNERS, fields[3]);
        const struct sim_switch *own = found < 0 ? NULL : &fabric->network->switches[found];
        bool spoiled = false;
        for (uint32_t i = 0; own && manner >= 0 && i < own->down_count + own->up_count; i++) {
            if (strcmp(fields[1], "all") != 0 &&
                strtoul(fields[1], NULL, 10) != own->first_port + i)
                continue;
            spoil(fabric, own->ways[i], strtod(fields[2], NULL), (enum manner)manner);
            spoiled = true;
        }
        if (!spoiled)
            return FS_FAIL(error, "--bad-cables needs --cabled, and a switch's cable at '%s'", at);
    }
    return true;
}

/* Half are close to the threshold, where the verdict is hardest. */
void sim_spoil_cables_at_random(struct sim_fabric *fabric, uint32_t count)
{
    uint64_t *random = &fabric->random;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t way = fs_random_below(random, fabric->network->way_count);
        double lowest = fs_random_below(random, 2) ? 0.65 : 0.1;
        double factor = lowest + (0.75 - lowest) * fs_random_unit(random);
        enum manner manner = fs_random_below(random, MANNERS);
        if (!sim_cable_is_bad(fabric->network, way / 2))
            spoil(fabric, way, factor, manner);
    }
}
