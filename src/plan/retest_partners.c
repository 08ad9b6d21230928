/* Whom a candidate meets next: the partner that gives it its best chance to be cleared. */
#include <string.h>

#include "base/array.h"
#include "plan/retest_step.h"
#include "plan/rounds.h"

#define SHARED_TRIES 2 /* in which two ports that load held down may clear each other */

/* Costs add up, and the cheapest partner wins. A leaf-mate that it has not met yet costs nothing.
 */
#define COST_MET 4.0f      /* for each time, so that a lone mate is met twice before a stranger */
#define COST_UNPLACED 1.0f /* may be a mate */
#define COST_FULL_LEAF 0.5f
#define COST_FAR 4.0f     /* on top: is known to be none */
#define COST_SPARED 0.25f /* needs no clearing itself */
#define COST_WEAK 0.1f
#define COST_DOUBTFUL 64.0f

/* Notes each partner's rate in the sweep, and the leaves that cannot be this port's. */
static void recall(struct fs_retest_step *step, const struct fs_port_case *item, unsigned side)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    for (uint32_t node = 0; node < step->run->node_count; node++)
        step->swept[node] = NAN;
    memset(step->leaves_met, 0, step->run->node_count * sizeof *step->leaves_met);
    for (unsigned way = 0; way < FS_SIDES; way++) {
        const struct fs_trials *trials = &item->one_way[way];
        for (uint32_t i = 0; i < port->edge_count[way] + trials->count; i++) {
            bool in_sweep = i < port->edge_count[way];
            const struct fs_edge *edge =
                in_sweep ? &port->edges[way][i] : &trials->items[i - port->edge_count[way]];
            int leaf = rail->leaves.places[edge->peer].leaf;
            float gbps = fs_status_has_rate(edge->status) ? edge->gbps : 0;
            if (fs_latency_tells(&rail->leaves, edge->latency_us))
                gbps = fs_is_near(rail, item->node, edge) ? INFINITY : 0;
            if (way == side || gbps == 0 || isinf(gbps))
                step->swept[edge->peer] = fmaxf(step->swept[edge->peer], gbps);
            if (leaf != FS_NONE && gbps == 0 && (way == side || fs_status_has_rate(edge->status)))
                step->leaves_met[leaf] = true;
        }
    }
}

static float cost_of_distance(const struct fs_retest_step *step, const struct fs_port_case *item,
                              unsigned side, uint32_t partner)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[item->rail];
    const struct fs_leaves *leaves = &rail->leaves;
    int leaf = leaves->places[partner].leaf;
    float swept = step->swept[partner];
    if (isinf(swept) || fs_share_leaf(leaves, item->node, partner))
        return 0;
    if (swept == 0 || (leaf != FS_NONE && step->leaves_met[leaf]) ||
        (leaves->complete && leaf != FS_NONE && leaves->places[item->node].leaf != FS_NONE))
        return COST_UNPLACED + COST_FAR;
    /* With rates alone to go by, its best partners are the likeliest mates. */
    float shortfall = isnan(swept) ? 0.1f : 1 - swept / rail->ports[item->node].best[side];
    bool full = leaves->complete && leaf != FS_NONE && leaves->sizes[leaf] == leaves->largest;
    return COST_UNPLACED + (shortfall < 0.1f ? 0 : shortfall) + (full ? COST_FULL_LEAF : 0);
}

static bool needs_clearing(const struct fs_cases *cases, const struct fs_port_case *item,
                           unsigned side)
{
    return item && item->one_way[side].outcome == FS_OPEN &&
           item->one_way[side].count < SHARED_TRIES && fs_is_crowded_out(cases, item);
}

static float cost_of_fitness(const struct fs_cases *cases, const struct fs_port_case *item,
                             unsigned side, uint32_t partner, bool shares_try)
{
    const struct fs_rail_cases *own = &cases->rails[item->rail];
    const struct fs_port_survey *ports = cases->survey->rails[item->rail].ports;
    const struct fs_port_case *other = own->by_node[partner];
    if (shares_try && ports[partner].speed >= ports[item->node].speed &&
        needs_clearing(cases, other, !side))
        return 0;
    float shown = fs_shown_gbps(cases, item->rail, partner, !side);
    bool busy = other && (fs_case_has(other, FS_OPEN) || ports[partner].concerns & FS_FAILING);
    if (!ports[partner].dips && !busy &&
        (isnan(ports[partner].full) ? !other : shown >= sqrtf(own->limit) * ports[item->node].full))
        return shares_try ? COST_SPARED : other ? COST_WEAK : 0;
    /* A slower partner cannot clear the port, but can still prove it slower yet. */
    if (fs_vouches(cases, item->rail, item->node, side, partner, item->one_way[side].gbps) &&
        !(ports[partner].concerns & FS_FAILING))
        return busy ? 3 * COST_MET : COST_MET / 2;
    bool works = ports[partner].cells > ports[partner].failed_cells;
    return works && own->healthy_ports < 2 && item->one_way[side].count < FS_TRIALS_TO_BLAME
               ? COST_DOUBTFUL
               : INFINITY;
}

int fs_retest_partner(struct fs_retest_step *step, const struct fs_port_case *item, unsigned side)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[item->rail];
    bool shares_try = needs_clearing(step->cases, item, side);
    bool placed = rail->leaves.places[item->node].leaf != FS_NONE;
    int chosen = FS_NONE;
    float lowest = INFINITY;
    if (!placed && step->unplaced_left[item->rail] == 0)
        return FS_NONE;
    recall(step, item, side);
    float least_possible = placed ? 0 : COST_UNPLACED + (shares_try ? 0.1f : 0);
    /* Names often follow the leaves, so of equal partners the nearest by number is taken. */
    for (uint32_t turn = 1; turn < step->run->node_count && lowest > least_possible; turn++) {
        uint32_t partner = fs_neighbour(item->node, turn, step->run->node_count);
        if (rail->ports[partner].cells == 0)
            continue;
        float cost = cost_of_distance(step, item, side, partner);
        if (cost >= lowest ||
            !fs_retest_fits(step, item->node, partner, item->rail, fs_direction_of(side)))
            continue;
        cost += COST_MET * (float)fs_times_met(&item->one_way[side], partner) +
                cost_of_fitness(step->cases, item, side, partner, shares_try);
        if (cost < lowest) {
            lowest = cost;
            chosen = (int)partner;
        }
    }
    return chosen;
}

int fs_confirming_partner(struct fs_retest_step *step, const struct fs_port_case *item)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    unsigned side = port->slow[FS_RX] > port->slow[FS_TX] ? FS_RX : FS_TX;
    float limit = step->cases->rails[item->rail].limit;
    int chosen = FS_NONE;
    uint32_t lowest = UINT32_MAX;
    for (const struct fs_edge *edge = port->edges[side];
         edge < port->edges[side] + port->edge_count[side]; edge++) {
        const struct fs_port_case *other = step->cases->rails[item->rail].by_node[edge->peer];
        /* Inside its leaf nothing else can be the reason, so a slow pair there comes first. */
        uint32_t cost = !(edge->gbps < limit * port->full)   ? 8
                        : fs_is_near(rail, item->node, edge) ? 0
                        : edge->gbps <= port->median[side]   ? 2
                                                             : 4;
        cost += fs_times_met(&item->duplex, edge->peer) > 0;
        if (cost < lowest &&
            (!other || (fs_case_recovered(other) &&
                        (other->duplex.count == 0 || other->duplex.outcome != FS_OPEN))) &&
            rail->ports[edge->peer].speed >= port->speed &&
            fs_retest_fits(step, item->node, edge->peer, item->rail, FS_DUPLEX)) {
            lowest = cost;
            chosen = edge->peer;
        }
    }
    return chosen;
}
