#include "evidence/loads.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

struct load {
    float offered, carried;
};

/* A weak port may have been held down by these very uplinks, unless it was as weak inside its leaf.
 */
static float most_from(const struct fs_rail_work *work, uint32_t node, unsigned side)
{
    const struct fs_port_survey *port = &work->rail->ports[node];
    if (port->concerns >> side & 1)
        FS_EACH_EDGE (edge, &work->matrix, node, side)
            if (fs_is_near(work->rail, node, edge))
                return port->level[side];
    return port->full;
}

static void add_port(const struct fs_rail_work *work, uint32_t node, unsigned side,
                     struct load *steps)
{
    const struct fs_rail_survey *rail = work->rail;
    FS_EACH_EDGE (edge, &work->matrix, node, side) {
        if (!(edge->gbps >= 0) || fs_is_near(rail, node, edge))
            continue;
        steps[edge->step].carried += edge->gbps / rail->far_full;
        steps[edge->step].offered += fminf(work->values[node * FS_SIDES + side],
                                           work->values[edge->peer * FS_SIDES + !side]) /
                                     rail->far_full;
    }
}

static void read_leaf(struct fs_leaf_loads *loads, const struct fs_rail_work *work, uint32_t leaf,
                      unsigned side, struct load *steps)
{
    uint32_t size = work->rail->leaves.sizes[leaf];
    float(*peaks)[FS_SIDES] = &loads->peaks[loads->first[leaf]];
    memset(steps, 0, work->run->step_count * sizeof *steps);
    for (uint32_t node = 0; node < work->run->node_count; node++)
        if (work->rail->leaves.places[node].leaf == (int)leaf)
            add_port(work, node, side, steps);
    for (const struct load *step = steps; step < steps + work->run->step_count; step++) {
        /* Rounded so that a leaf is never compared with one under more load. */
        uint32_t at_most = FS_MIN((uint32_t)ceilf(work->same_rate * step->offered), size);
        uint32_t at_least = FS_MIN((uint32_t)(step->offered / sqrtf(work->same_rate)), size);
        peaks[at_most][side] = fmaxf(peaks[at_most][side], step->carried);
        loads->fullest[leaf][side] = FS_MAX(loads->fullest[leaf][side], at_least);
    }
    for (uint32_t flows = 1; flows <= size; flows++)
        peaks[flows][side] = fmaxf(peaks[flows][side], peaks[flows - 1][side]);
}

bool fs_leaf_loads_read(struct fs_leaf_loads *loads, const struct fs_rail_work *work)
{
    const struct fs_leaves *leaves = &work->rail->leaves;
    struct load *steps = calloc(work->run->step_count + 1, sizeof *steps);
    *loads = (struct fs_leaf_loads){calloc(leaves->count + 1, sizeof *loads->first),
                                    calloc(leaves->placed + leaves->count, sizeof *loads->peaks),
                                    calloc(leaves->count, sizeof *loads->fullest)};
    bool ready = steps && loads->first && loads->peaks && loads->fullest;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        for (unsigned side = 0; side < FS_SIDES; side++)
            work->values[node * FS_SIDES + side] = most_from(work, node, side);
    for (uint32_t leaf = 0; ready && leaf < leaves->count; leaf++) {
        loads->first[leaf + 1] = loads->first[leaf] + leaves->sizes[leaf] + 1;
        for (unsigned side = 0; work->matrix.timed && side < FS_SIDES; side++)
            read_leaf(loads, work, leaf, side, steps);
    }
    free(steps);
    return ready;
}

void fs_leaf_loads_clear(struct fs_leaf_loads *loads)
{
    free(loads->first);
    free(loads->peaks);
    free(loads->fullest);
}

float fs_leaf_peak_ratio(const struct fs_leaf_loads *loads, uint32_t leaf, uint32_t other,
                         unsigned side)
{
    uint32_t like =
        FS_MIN(loads->first[other] + loads->fullest[leaf][side], loads->first[other + 1] - 1);
    float theirs = loads->peaks[like][side];
    return theirs > 0 ? fs_leaf_peak(loads, leaf, side) / theirs : NAN;
}
