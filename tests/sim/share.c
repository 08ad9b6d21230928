/* Max-min fair rates: flows rise together, and each stops where one of its links fills. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/random.h"
#include "tests/sim/fabric.h"

enum {
    OWN_PORTS,
    UPLINK,
    DOWNLINK,
    HOPS
};

struct link {
    double left, offer, lowest;
    uint32_t flows; /* those still rising */
};

struct flow {
    uint32_t links[HOPS]; /* the first is also the index of its stream */
    double rate;
};

static uint32_t leaf_link(const struct sim_fabric *fabric, uint32_t node, uint32_t rail,
                          uint32_t spine, bool down)
{
    return ((fabric->leaf_of[node] * fabric->rails + rail) * fabric->uplink_count + spine) * 2 +
           down;
}

static size_t route(const struct sim_fabric *fabric, struct sim_stream *streams, size_t count,
                    struct link *links, struct flow *flows)
{
    size_t flow_count = 0;
    uint32_t first = (uint32_t)count;
    for (uint32_t i = 0; i < count; i++) {
        struct sim_stream *stream = &streams[i];
        bool moves = fs_status_has_rate(stream->status);
        bool far = fabric->leaf_of[stream->src] != fabric->leaf_of[stream->dst];
        links[i].left = stream->limit_gbps;
        stream->gbps = moves && !far ? stream->limit_gbps : 0;
        for (int64_t qp = 0; moves && far && qp < (fabric->shape.ecmp ? fabric->shape.qps : 1);
             qp++) {
            uint64_t header = (uint64_t)stream->src << 48 | (uint64_t)stream->dst << 32 |
                              (stream->flow_label + (uint64_t)qp);
            uint32_t spine = (uint32_t)(fs_mix(header) % fabric->uplink_count);
            struct flow *flow = &flows[flow_count++];
            flow->links[OWN_PORTS] = i;
            flow->links[UPLINK] =
                first + leaf_link(fabric, stream->src, stream->rail, spine, false);
            flow->links[DOWNLINK] =
                first + leaf_link(fabric, stream->dst, stream->rail, spine, true);
            links[flow->links[UPLINK]].left =
                fabric->uplink_gbps * sim_leaf(fabric, stream->src, stream->rail)->uplinks;
            links[flow->links[DOWNLINK]].left =
                fabric->uplink_gbps * sim_leaf(fabric, stream->dst, stream->rail)->uplinks;
            for (int hop = 0; hop < HOPS; hop++)
                links[flow->links[hop]].flows++;
        }
    }
    return flow_count;
}

/* A link fills next if none of its flows has a tighter one. Returns how many flows still rise. */
static size_t fill_tightest(struct link *links, size_t link_count, struct flow *flows,
                            size_t flow_count, struct sim_stream *streams)
{
    for (size_t i = 0; i < link_count; i++)
        if (links[i].flows > 0)
            links[i].offer = links[i].lowest = links[i].left / links[i].flows;
    for (struct flow *flow = flows; flow < flows + flow_count; flow++) {
        flow->rate = INFINITY;
        for (int hop = 0; hop < HOPS; hop++)
            flow->rate = FS_MIN(flow->rate, links[flow->links[hop]].offer);
        for (int hop = 0; hop < HOPS; hop++)
            links[flow->links[hop]].lowest = FS_MIN(links[flow->links[hop]].lowest, flow->rate);
    }
    size_t rising = 0;
    for (const struct flow *flow = flows; flow < flows + flow_count; flow++) {
        bool stops = false;
        for (int hop = 0; hop < HOPS; hop++)
            stops |= links[flow->links[hop]].lowest >= links[flow->links[hop]].offer * (1 - 1e-6);
        if (!stops) {
            flows[rising++] = *flow;
            continue;
        }
        streams[flow->links[OWN_PORTS]].gbps += flow->rate;
        for (int hop = 0; hop < HOPS; hop++) {
            links[flow->links[hop]].left -= flow->rate;
            links[flow->links[hop]].flows--;
        }
    }
    return rising;
}

bool sim_share(const struct sim_fabric *fabric, struct sim_stream *streams, size_t count)
{
    size_t link_count =
        count + (size_t)fabric->leaf_count * fabric->rails * fabric->uplink_count * 2;
    struct link *links = calloc(link_count, sizeof *links);
    struct flow *flows = reallocarray(NULL, count * (size_t)fabric->shape.qps + 1, sizeof *flows);
    bool ready = links && flows;
    for (size_t rising = ready ? route(fabric, streams, count, links, flows) : 0; rising > 0;)
        rising = fill_tightest(links, link_count, flows, rising, streams);
    free(links);
    free(flows);
    return ready;
}
