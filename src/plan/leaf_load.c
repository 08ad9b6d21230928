/* A leaf whose uplinks are in doubt sends to all the others at once, on a rail that is otherwise
 * idle. */
#include <stdlib.h>

#include "base/array.h"
#include "plan/retest_step.h"

static int next_leaf(const struct fs_cases *cases, uint32_t rail)
{
    const struct fs_leaf_case *leaves = cases->rails[rail].leaves;
    int chosen = FS_NONE;
    for (uint32_t leaf = 0; leaf < cases->survey->rails[rail].leaves.count; leaf++)
        if (leaves[leaf].outcome == FS_OPEN &&
            (chosen == FS_NONE || leaves[leaf].tries < leaves[chosen].tries))
            chosen = (int)leaf;
    return chosen;
}

static bool can_fill(const struct fs_retest_step *step, uint32_t node, uint32_t index)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[index];
    const struct fs_port_case *item = step->cases->rails[index].by_node[node];
    return rail->leaves.places[node].leaf != FS_NONE && rail->ports[node].cells > 0 &&
           (!item || fs_case_recovered(item)) && fs_retest_port_is_free(step, node, index);
}

/* A fast port on the leaf that has the least to carry so far, and is not in doubt if there is one.
 */
static int quietest_partner(const struct fs_retest_step *step, uint32_t index, int leaf,
                            const uint32_t *flows, const bool *chosen)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[index];
    uint32_t nodes = step->run->node_count;
    uint32_t lowest = UINT32_MAX;
    int partner = FS_NONE;
    for (uint32_t turn = 0; turn < nodes; turn++) {
        uint32_t node = (turn + (uint32_t)step->run->step_count * (nodes / 3 + 1)) % nodes;
        int other = rail->leaves.places[node].leaf;
        if (other == leaf || chosen[node] || !can_fill(step, node, index))
            continue;
        uint32_t cost = flows[other] + (rail->ports[node].speed < rail->far_speed) * nodes +
                        rail->uplinks[other].doubted * 2 * nodes;
        if (cost < lowest) {
            lowest = cost;
            partner = (int)node;
        }
    }
    return partner;
}

void fs_add_leaf_load(struct fs_retest_step *step, uint32_t index)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[index];
    uint32_t nodes = step->run->node_count;
    int leaf = next_leaf(step->cases, index);
    if (leaf == FS_NONE || !fs_retest_has_room(step, index))
        return;
    uint32_t *flows = calloc(rail->leaves.count, sizeof *flows);
    bool *chosen = calloc(nodes, sizeof *chosen);
    struct fs_pair *pairs = calloc(rail->leaves.sizes[leaf], sizeof *pairs);
    uint32_t count = 0;
    step->failed |= !flows || !chosen || !pairs;
    for (uint32_t node = 0; flows && chosen && pairs && node < nodes && count < step->pairs_left;
         node++) {
        int partner = rail->leaves.places[node].leaf == leaf && can_fill(step, node, index)
                          ? quietest_partner(step, index, leaf, flows, chosen)
                          : FS_NONE;
        if (partner == FS_NONE)
            continue;
        chosen[partner] = true;
        flows[rail->leaves.places[partner].leaf]++;
        pairs[count++] = (struct fs_pair){.a = (uint16_t)node, .b = (uint16_t)partner};
    }
    for (uint32_t i = 0; count >= fs_flows_to_fill(&rail->uplinks[leaf]) && i < count; i++)
        fs_retest_add(step, pairs[i].a, pairs[i].b, index, FS_DUPLEX);
    free(flows);
    free(chosen);
    free(pairs);
}
