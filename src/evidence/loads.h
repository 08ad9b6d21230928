/* Private to the survey: the most that each leaf's uplinks carried in one step, by the load
 * offered. */
#ifndef FS_EVIDENCE_LOADS_H
#define FS_EVIDENCE_LOADS_H

#include "evidence/stages.h"

struct fs_leaf_loads {
    uint32_t *first; /* by leaf: where its peaks start, one for each count of flows from 0 */
    float (*peaks)[FS_SIDES];      /* in units of far_full, with that many flows or fewer */
    uint32_t (*fullest)[FS_SIDES]; /* by leaf: the most flows that it was offered */
};

/* False when out of memory. Clear it in either case. */
bool fs_leaf_loads_read(struct fs_leaf_loads *loads, const struct fs_rail_work *work);
void fs_leaf_loads_clear(struct fs_leaf_loads *loads);

static inline float fs_leaf_peak(const struct fs_leaf_loads *loads, uint32_t leaf, unsigned side)
{
    return loads->peaks[loads->first[leaf + 1] - 1][side];
}

/* The leaf's peak over that of another under no more load; or NAN. */
float fs_leaf_peak_ratio(const struct fs_leaf_loads *loads, uint32_t leaf, uint32_t other,
                         unsigned side);

#endif
