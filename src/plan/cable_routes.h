/* Private to the planning of cables: the flows that there are to choose from. */
#ifndef FS_PLAN_CABLE_ROUTES_H
#define FS_PLAN_CABLE_ROUTES_H

#include "plan/planner.h"
#include "topology/wiring.h"

struct fs_candidate {
    uint32_t src, dst, label;
    uint32_t uses;
    struct fs_route route, back;
};

/* All zero but for the first three is empty. */
struct fs_candidates {
    struct fs_wiring *wiring;
    const bool *carriers; /* by port: it has moved data, and is still usable */
    uint64_t seed;
    struct fs_candidate *items;
    size_t count, capacity;
    size_t leg_count;
    uint32_t *first, *by_leg; /* by leg, where those that cross it start in `by_leg` */
    uint8_t *tries;           /* by leg: steps in which it was retested as a suspect */
};

/* The traced flows, or where there are none, flows between ports paired at random. */
bool fs_candidates_list(struct fs_candidates *candidates);
void fs_candidates_clear(struct fs_candidates *candidates);

/* Ways that too few of them cross to prove a fault. Those of a port that is not `fast` prove none.
 */
size_t fs_candidates_short_ways(const struct fs_candidates *candidates, const bool *fast);

/* Whether the ports' subnets differ, so that there are routers, and their flows can be traced. */
bool fs_can_trace(const struct fs_run *run, const bool *carriers);
bool fs_plan_traces(const struct fs_candidates *candidates, uint32_t round,
                    struct fs_step_plan *plan);

bool fs_plan_chosen_flow(struct fs_step_plan *plan, const struct fs_run *run, size_t src,
                         size_t dst, uint32_t label);

#endif
