/* Weighs the steps that loaded one leaf's uplinks while the rest of the rail was idle. */
#include <stdlib.h>

#include "base/array.h"
#include "verdict/rule.h"

#define LOADS_TO_PROVE 2
#define AS_MUCH 0.92f

struct load {
    float carried[FS_SIDES];
    uint32_t flows;
};

static struct load load_on(const struct fs_cases *cases, const struct fs_cell *first,
                           const struct fs_cell *end, uint32_t index, int leaf)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[index];
    struct load load = {0};
    for (const struct fs_cell *cell = first; cell < end; cell++) {
        bool sends = rail->leaves.places[cell->src].leaf == leaf;
        if (cell->rail != index || !(fs_cell_free_gbps(cell) >= 0) ||
            sends == (rail->leaves.places[cell->dst].leaf == leaf))
            continue;
        load.carried[sends ? FS_TX : FS_RX] += cell->gbps / rail->far_full;
        load.flows += sends;
    }
    return load;
}

static void weigh_leaf(struct fs_cases *cases, uint32_t index, uint32_t leaf)
{
    const struct fs_run *run = cases->survey->run;
    const struct fs_uplinks *uplinks = &cases->survey->rails[index].uplinks[leaf];
    struct fs_leaf_case *own = &cases->rails[index].leaves[leaf];
    float best[FS_SIDES] = {uplinks->peak[FS_TX], uplinks->peak[FS_RX]};
    const struct fs_cell *last = run->cells + run->cell_count;
    for (const struct fs_cell *first = run->cells + cases->first_retest, *end = first; first < last;
         first = end) {
        while (end < last && end->step == first->step)
            end++;
        if (run->steps[first->step].phase != FS_PHASE_CONFIRM)
            continue;
        struct load load = load_on(cases, first, end, index, (int)leaf);
        if (load.flows < fs_flows_to_fill(uplinks))
            continue;
        own->tries++;
        for (unsigned side = 0; side < FS_SIDES; side++)
            best[side] = fmaxf(best[side], load.carried[side] / uplinks->due[side]);
    }
    own->peak = fs_telling_peak(&cases->survey->rails[index], best);
    if (own->tries > 0 && own->peak >= AS_MUCH)
        own->outcome = FS_CLEARED;
    else if (own->tries >= LOADS_TO_PROVE)
        own->outcome = fmaxf(best[FS_TX], best[FS_RX]) < cases->rails[index].limit ? FS_PROVEN_SLOW
                                                                                   : FS_UNDECIDED;
}

bool fs_weigh_leaves(struct fs_cases *cases)
{
    for (uint32_t index = 0; index < cases->survey->run->rail_count; index++) {
        const struct fs_rail_survey *rail = &cases->survey->rails[index];
        struct fs_leaf_case *leaves = calloc(rail->leaves.count + 1, sizeof *leaves);
        if (!(cases->rails[index].leaves = leaves))
            return false;
        for (uint32_t leaf = 0; leaf < rail->leaves.count; leaf++) {
            if (rail->uplinks[leaf].doubted)
                weigh_leaf(cases, index, leaf);
            else
                leaves[leaf].outcome = FS_UNDECIDED;
        }
    }
    return true;
}
