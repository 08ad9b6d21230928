/* Max-min fair rates: flows rise together, and each stops where one of its links fills. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "tests/sim/fabric.h"

struct link {
    double left, offer, lowest;
    uint32_t flows; /* those still rising */
};

struct flow {
    uint32_t
        links[SIM_MOST_HOPS + 2]; /* the first stands for its ports, and is its stream's index */
    uint32_t hops, qp;
    double rate;
};

struct sharing {
    const struct sim_fabric *fabric;
    struct sim_stream *streams;
    struct link *links;
    struct flow *flows;
    size_t link_count, flow_count;
};

static void cross(struct sharing *sharing, struct flow *flow, size_t link, double gbps)
{
    flow->links[flow->hops++] = (uint32_t)link;
    sharing->links[link].left = gbps;
    sharing->links[link].flows++;
}

/* QPs that all take one route are shared out as one flow. */
static uint32_t count_routes(const struct sim_fabric *fabric, const struct sim_stream *stream)
{
    bool hashed = ((fabric->shape.ecmp && !fabric->shape.by_destination) ||
                   fabric->shape.adaptive == SIM_ROUTED_AFRESH) &&
                  sim_is_far(fabric, stream->src, stream->dst, stream->rail);
    return hashed ? sim_qps(fabric, stream) : 1;
}

static void add_flows(struct sharing *sharing, size_t index, size_t first_link, bool mended)
{
    struct sim_stream *stream = &sharing->streams[index];
    uint32_t routes = count_routes(sharing->fabric, stream);
    for (uint32_t qp = 0; qp < routes; qp++) {
        struct sim_route route = sim_route(sharing->fabric, stream, qp, mended);
        struct flow *flow = &sharing->flows[sharing->flow_count++];
        *flow = (struct flow){.qp = qp};
        cross(sharing, flow, index, stream->limit_gbps);
        for (uint32_t hop = 0; hop < route.hops; hop++)
            cross(sharing, flow, first_link + route.links[hop], route.gbps[hop]);
        if (route.kept < 1)
            cross(sharing, flow, sharing->link_count++, route.kept * stream->limit_gbps / routes);
        stream->lossy |= route.kept < 1;
    }
}

/* A link fills next if none of its flows has a tighter one. The flows that still rise remain. */
static void fill_tightest(struct sharing *sharing)
{
    struct link *links = sharing->links;
    struct flow *end = sharing->flows + sharing->flow_count;
    for (size_t i = 0; i < sharing->link_count; i++)
        if (links[i].flows > 0)
            links[i].offer = links[i].lowest = FS_MAX(links[i].left, 0) / links[i].flows;
    for (struct flow *flow = sharing->flows; flow < end; flow++) {
        flow->rate = INFINITY;
        for (uint32_t hop = 0; hop < flow->hops; hop++)
            flow->rate = FS_MIN(flow->rate, links[flow->links[hop]].offer);
        for (uint32_t hop = 0; hop < flow->hops; hop++)
            links[flow->links[hop]].lowest = FS_MIN(links[flow->links[hop]].lowest, flow->rate);
    }
    sharing->flow_count = 0;
    for (const struct flow *flow = sharing->flows; flow < end; flow++) {
        bool stops = false;
        for (uint32_t hop = 0; hop < flow->hops; hop++)
            stops |= links[flow->links[hop]].lowest >= links[flow->links[hop]].offer * (1 - 1e-6);
        if (!stops) {
            sharing->flows[sharing->flow_count++] = *flow;
            continue;
        }
        sharing->streams[flow->links[0]].flow_gbps[flow->qp] = (float)flow->rate;
        for (uint32_t hop = 0; hop < flow->hops; hop++) {
            links[flow->links[hop]].left -= flow->rate;
            links[flow->links[hop]].flows--;
        }
    }
}

static void add_up_qps(const struct sim_fabric *fabric, struct sim_stream *stream)
{
    uint32_t routes = count_routes(fabric, stream);
    uint32_t qps = sim_qps(fabric, stream);
    float slowest = INFINITY;
    for (uint32_t qp = 0; qp < routes; qp++)
        slowest = FS_MIN(slowest, stream->flow_gbps[qp]);
    for (uint32_t qp = 0; qp < qps; qp++) {
        if (routes < qps || fabric->shape.lockstep)
            stream->flow_gbps[qp] = slowest * (float)routes / (float)qps;
        stream->gbps += stream->flow_gbps[qp];
    }
}

bool sim_share(const struct sim_fabric *fabric, struct sim_stream *streams, size_t count,
               bool mended)
{
    size_t most_flows = count * (size_t)fabric->shape.qps + 1;
    struct sharing sharing = {.fabric = fabric,
                              .streams = streams,
                              .link_count = count + sim_link_count(fabric),
                              .flows = reallocarray(NULL, most_flows, sizeof(struct flow))};
    sharing.links =
        calloc(sharing.link_count + (fabric->bad_uplinks ? most_flows : 0), sizeof(struct link));
    bool ready = sharing.links && sharing.flows;
    for (size_t i = 0; ready && i < count; i++)
        if (fs_status_has_rate(streams[i].status))
            add_flows(&sharing, i, count, mended);
    while (sharing.flow_count > 0)
        fill_tightest(&sharing);
    for (size_t i = 0; ready && i < count; i++) {
        streams[i].gbps = 0;
        if (fs_status_has_rate(streams[i].status))
            add_up_qps(fabric, &streams[i]);
    }
    free(sharing.links);
    free(sharing.flows);
    return ready;
}
