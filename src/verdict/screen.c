/* What --quick cannot see: with no known leaves, its few pairings may all cross loaded uplinks. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/judge.h"

#define FEWEST_UNSEEN_SHARE 0.1 /* fewer are left to their own findings */

static float best_retest(const struct fs_port_case *item, unsigned side)
{
    float best = NAN;
    for (uint32_t i = 0; item && i < item->one_way[side].count; i++)
        best = fmaxf(best, item->one_way[side].items[i].cell->gbps);
    return best;
}

/* Whether the port never came near the best rate on its rail, and its paths could be why. */
static bool is_unseen(const struct fs_judge *judge, uint32_t node, uint32_t index)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    const struct fs_port_survey *port = &rail->ports[node];
    const struct fs_port_case *item = judge->cases->rails[index].by_node[node];
    if (!fs_run_port_usable(judge->run, node, index) ||
        fs_port_is_proven_bad(judge->cases, node, index))
        return false;
    float wanted =
        fs_slow_limit(judge->verdict->threshold, 0) * fmaxf(1, rail->top_share) * port->full;
    return fmaxf(port->best[FS_TX], best_retest(item, FS_TX)) < wanted ||
           fmaxf(port->best[FS_RX], best_retest(item, FS_RX)) < wanted;
}

/* One finding stands for the ports whose rates are those of the uplinks. */
static void withdraw_explained(struct fs_judge *judge, uint32_t index)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    for (size_t i = 0; i < judge->verdict->finding_count; i++) {
        struct fs_finding *finding = &judge->verdict->findings[i];
        bool unproven = (finding->list == FS_SUSPECTS && finding->kind == FS_KIND_SLOW) ||
                        finding->kind == FS_KIND_TRANSIENT;
        if (unproven && finding->rail == (int)index &&
            fs_far_could_limit(rail, (uint32_t)finding->node))
            finding->kind = FS_KIND_WITHDRAWN;
    }
    fs_judge_drop_withdrawn(judge);
}

static void judge_rail(struct fs_judge *judge, uint32_t index)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    uint32_t unseen = 0;
    for (uint32_t node = 0; node < judge->run->node_count; node++)
        unseen += is_unseen(judge, node, index);
    if (unseen < 2 || unseen < FEWEST_UNSEEN_SHARE * rail->measured_ports)
        return;
    withdraw_explained(judge, index);
    struct fs_finding *finding =
        fs_judge_add(judge, FS_FABRIC, FS_KIND_UPLINK_LIMITED, FS_NONE, (int)index);
    for (uint32_t node = 0; node < judge->run->node_count; node++)
        if (is_unseen(judge, node, index))
            fs_judge_member(judge, finding, node);
    finding->gbps = rail->usual_low * rail->far_full;
    finding->baseline_gbps = fmaxf(1, rail->top_share) * rail->far_full;
    fs_finding_describe(finding,
                        "%u of %u ports never ran near %s, as behind loaded uplinks, so a slow "
                        "port among them would not have been seen",
                        unseen, rail->measured_ports, fs_rate_text(finding->baseline_gbps).text);
    FS_COPY(finding->next_step, "Run --quick again with --topology, or run a full sweep.");
}

void fs_judge_screen(struct fs_judge *judge)
{
    for (uint32_t index = 0; index < judge->run->rail_count; index++)
        if (judge->survey->rails[index].crowded_screen)
            judge_rail(judge, index);
}
