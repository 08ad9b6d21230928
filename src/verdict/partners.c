/* Whom a candidate should meet again: the partners that give it its best chance to be cleared. */
#include <math.h>

#include "base/array.h"
#include "verdict/stages.h"

/* Lower is better. Cells at the port's level come first, and of those the nearest. */
static float rank_partner(const struct fs_rail_work *work, uint32_t node, unsigned side,
                          const struct fs_edge *edge)
{
    const struct fs_port_survey *port = &work->rail->ports[node];
    float shortfall = 1 - edge->gbps / port->best[side];
    if (!(shortfall <= 1 - fs_same_rate(work)))
        return isnan(shortfall) ? 3 : 1 + shortfall;
    return edge->latency_us > 0 ? edge->latency_us / (edge->latency_us + port->latency_us)
                                : shortfall;
}

static void list_partners(struct fs_rail_work *work, uint32_t node)
{
    struct fs_port_survey *ports = work->rail->ports;
    struct fs_port_survey *port = &ports[node];
    unsigned side = port->level[FS_RX] > port->level[FS_TX] || isnan(port->level[FS_TX]);
    float ranks[FS_LISTED_PARTNERS];
    FS_EACH_EDGE (edge, &work->matrix, node, side) {
        if (ports[edge->peer].concerns || !fs_status_has_rate(edge->status))
            continue;
        float rank = rank_partner(work, node, side, edge);
        size_t at = port->partner_count;
        if (at < FS_LISTED_PARTNERS)
            port->partner_count++;
        else if (ranks[--at] <= rank)
            continue;
        for (; at > 0 && ranks[at - 1] > rank; at--) {
            ranks[at] = ranks[at - 1];
            port->partners[at] = port->partners[at - 1];
        }
        ranks[at] = rank;
        port->partners[at] = edge->peer;
    }
}

/* A port is not blamed until the partner with which it did clearly best finds it slow too. */
static int best_partner(const struct fs_rail_work *work, uint32_t node)
{
    const struct fs_port_survey *port = &work->rail->ports[node];
    int partner = FS_NONE;
    float best = fminf(port->median[FS_TX], port->median[FS_RX]) / work->rail->limit;
    best = fminf(best, fs_same_rate(work) * port->full);
    FS_EACH_PORT_EDGE (edge, &work->matrix, node) {
        if (edge->gbps > best) {
            best = edge->gbps;
            partner = edge->peer;
        }
    }
    return partner;
}

/* Two failing ports that reach each other are behind a broken link, and not broken themselves. */
static int failing_fellow(const struct fs_rail_work *work, uint32_t node, int neighbour)
{
    int fellow = neighbour;
    FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
        if (fs_status_has_rate(edge->status) && work->rail->ports[edge->peer].failed_with_several)
            fellow = edge->peer;
    return fellow;
}

void fs_survey_partners(struct fs_rail_work *work)
{
    struct fs_port_survey *ports = work->rail->ports;
    int unpaired = FS_NONE;
    int last_failing = FS_NONE;
    for (uint32_t i = 0; i < FS_MIN(work->rail->path_count, FS_RETESTED_PATHS); i++)
        ports[work->rail->paths[i].src].ends_path = ports[work->rail->paths[i].dst].ends_path =
            true;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        struct fs_port_survey *port = &ports[node];
        if (port->concerns || port->ends_path)
            list_partners(work, node);
        if (port->concerns & FS_RATE_CONCERNS || (port->ends_path && !port->concerns))
            port->witness = best_partner(work, node);
        if (!port->failed_with_several)
            continue;
        port->witness = failing_fellow(work, node, last_failing);
        if (unpaired != FS_NONE)
            ports[unpaired].witness = failing_fellow(work, (uint32_t)unpaired, (int)node);
        unpaired = unpaired == FS_NONE ? (int)node : FS_NONE;
        last_failing = (int)node;
    }
}
