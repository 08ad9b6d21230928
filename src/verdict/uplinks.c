/* Signs that a weak port with no known leaf-mate has met only the limit of its leaf's uplinks. */
#include <math.h>

#include "verdict/cases.h"

#define USUAL_LEAF_PORTS 32 /* half of a 64-port switch */

static float best_retest(const struct fs_trials *trials)
{
    float best = NAN;
    for (uint32_t i = 0; i < trials->count; i++)
        if (fs_status_has_rate(trials->items[i].cell->status))
            best = fmaxf(best, trials->items[i].cell->gbps);
    return best;
}

/*
 * A port with a fault of its own in one direction, whose other direction stops at this very rate,
 * may be a leaf-mate behind the same uplink. Its fault kept the sweep from showing that.
 */
static bool shares_ceiling(const struct fs_cases *cases, const struct fs_port_case *item,
                           float gbps)
{
    for (size_t i = 0; i < cases->count; i++) {
        const struct fs_port_case *other = &cases->items[i];
        if (other == item || other->rail != item->rail)
            continue;
        float tx = best_retest(&other->one_way[FS_TX]);
        float rx = best_retest(&other->one_way[FS_RX]);
        if (fs_is_same_rate(fmaxf(tx, rx), gbps) &&
            fminf(tx, rx) < cases->rails[item->rail].limit * gbps)
            return true;
    }
    return false;
}

/*
 * Slower links cannot show that a path carries more than their own rate. If they fill the other
 * leaves, and the sound ports of this speed may all share one, nothing vouches for this port's
 * paths.
 */
static bool only_slower_links_cross(const struct fs_cases *cases, const struct fs_port_case *item,
                                    float gbps)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    uint32_t equals = 0;
    float shown = 0;
    int group = FS_NONE;
    for (uint32_t node = 0; node < cases->survey->run->node_count; node++) {
        const struct fs_port_survey *other = &rail->ports[node];
        if (other->concerns & FS_WEAK || other->cells == other->failed_cells)
            continue;
        if (other->speed < port->speed) {
            shown = fmaxf(shown, other->full);
            continue;
        }
        if (group != FS_NONE && other->group != FS_NONE && other->group != group)
            return false;
        group = other->group == FS_NONE ? group : other->group;
        equals++;
    }
    return shown > 0 && gbps >= rail->limit * shown &&
           (rail->group_count > 0 ||
            (2 * equals < rail->measured_ports && equals <= USUAL_LEAF_PORTS));
}

/*
 * The sweep met the top of the paths between groups far more often than a few references do. But
 * if those reach the full rate, that top came from its load.
 */
static bool stops_at_far_top(const struct fs_cases *cases, const struct fs_port_case *item)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_rail_cases *own = &cases->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    return rail->top_share < rail->limit &&
           !(own->far_share > sqrtf(own->limit) * own->near_share) &&
           fs_is_same_rate(fmaxf(port->best[FS_TX], port->best[FS_RX]),
                           rail->top_share * rail->far_full);
}

/* A direction that can reach the full rate, yet also ran at this one, shows a path that gives it.
 */
static bool path_gave_rate(const struct fs_trials *opposite, float gbps)
{
    for (uint32_t i = 0; opposite->good > 0 && i < opposite->count; i++)
        if (fs_is_same_rate(opposite->items[i].cell->gbps, gbps))
            return true;
    return false;
}

bool fs_uplink_explains(const struct fs_cases *cases, const struct fs_port_case *item,
                        unsigned side, float gbps)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    bool seems_near = rail->group_count == 0 && port->latency_us > 0 && !port->one_hop_farther;
    if ((port->concerns & FS_WEAK) != FS_WEAK || seems_near)
        return false;
    /* Where sound ports met no slow path, their references say nothing of this port's paths. */
    if (rail->group_count == 0 && !fs_far_is_slower(rail) &&
        path_gave_rate(&item->one_way[!side], gbps))
        return true;
    if (!fs_is_same_rate(best_retest(&item->one_way[FS_TX]), best_retest(&item->one_way[FS_RX])))
        return false;
    return only_slower_links_cross(cases, item, gbps) ||
           (rail->group_count > 0 ? stops_at_far_top(cases, item)
                                  : shares_ceiling(cases, item, gbps));
}
