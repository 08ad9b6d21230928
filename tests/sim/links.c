/* Which links a QP crosses. This shares no code with the product's idea of routes. */
#include "base/random.h"
#include "tests/sim/network.h"

static bool sprays(const struct sim_fabric *fabric)
{
    return !fabric->shape.ecmp && !fabric->shape.by_destination;
}

static size_t uplink_total(const struct sim_fabric *fabric)
{
    return (size_t)fabric->leaf_count * fabric->rails * fabric->uplink_count * 2;
}

size_t sim_link_count(const struct sim_fabric *fabric)
{
    if (fabric->network)
        return fabric->network->way_count;
    return uplink_total(fabric) +
           (size_t)fabric->pod_count * fabric->rails * fabric->core_link_count * 2;
}

static void add_uplink(const struct sim_fabric *fabric, uint32_t node, uint32_t rail,
                       uint32_t uplink, bool down, bool mended, struct sim_route *route)
{
    const struct sim_leaf *leaf = sim_leaf(fabric, node, rail);
    const struct sim_cable *first = sim_cable(fabric, node, rail, uplink) + down;
    uint32_t count = sprays(fabric) ? fabric->uplink_count : 1;
    double speed = count;
    for (uint32_t i = 0; leaf->bad_cable && !mended && i < count; i++) {
        speed -= 1 - first[2 * i].speed;
        route->kept *= 1 - (1 - first[2 * i].kept) / count;
    }
    route->links[route->hops] = (uint32_t)(first - fabric->cables);
    route->gbps[route->hops++] = fabric->uplink_gbps * speed * (mended ? 1 : leaf->uplinks);
}

static void add_core_link(const struct sim_fabric *fabric, uint32_t node, uint32_t rail,
                          uint32_t link, bool down, struct sim_route *route)
{
    uint32_t pod = sim_pod_of(fabric, node, rail) * fabric->rails + rail;
    route->links[route->hops] =
        (uint32_t)uplink_total(fabric) + (pod * fabric->core_link_count + link) * 2 + down;
    route->gbps[route->hops++] =
        fabric->core_link_gbps * (sprays(fabric) ? fabric->core_link_count : 1);
}

struct sim_route sim_route(const struct sim_fabric *fabric, const struct sim_stream *stream,
                           uint32_t qp, bool mended)
{
    if (fabric->network)
        return sim_network_route(fabric, stream, qp, mended);
    struct sim_route route = {.kept = 1};
    uint32_t rail = stream->rail;
    if (!sim_is_far(fabric, stream->src, stream->dst, rail))
        return route;
    uint64_t leaf_choice = 0;
    uint64_t core_choice = 0;
    if (fabric->shape.by_destination) {
        core_choice = sim_port(fabric, stream->dst, rail)->slot;
        leaf_choice = core_choice % fabric->leaf_size;
    } else if (fabric->shape.ecmp) {
        leaf_choice = fs_mix((uint64_t)stream->src << 48 | (uint64_t)stream->dst << 32 |
                             (stream->flow_label + (uint64_t)qp));
        core_choice = fs_mix(leaf_choice);
    }
    uint32_t uplink = (uint32_t)(leaf_choice % fabric->uplink_count);
    add_uplink(fabric, stream->src, rail, uplink, false, mended, &route);
    add_uplink(fabric, stream->dst, rail, uplink, true, mended, &route);
    if (sim_pod_of(fabric, stream->src, rail) != sim_pod_of(fabric, stream->dst, rail)) {
        uint32_t link = (uint32_t)(core_choice % fabric->core_link_count);
        add_core_link(fabric, stream->src, rail, link, false, &route);
        add_core_link(fabric, stream->dst, rail, link, true, &route);
    }
    return route;
}
