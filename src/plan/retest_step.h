/* Private to the retests: one step as it fills up, and what it still has room for. */
#ifndef FS_PLAN_RETEST_STEP_H
#define FS_PLAN_RETEST_STEP_H

#include "plan/planner.h"
#include "verdict/cases.h"

struct fs_retest_step {
    const struct fs_cases *cases;
    const struct fs_run *run;
    struct fs_step_plan *plan;
    uint32_t *taken;    /* by node: a bit for each rail */
    uint8_t *crossings; /* by leaf and rail: the directions in which a pair leaves it */
    uint32_t unplaced_left[FS_MAX_RAILS]; /* flows that may share uplinks unknown to anyone */
    uint32_t rails_used, dead_rails, rails_left, pairs_left;
    uint64_t random;
    bool failed; /* out of memory */

    float *swept; /* scratch, by node */
    bool *leaves_met;
};

/* Always pair it with fs_retest_step_clear. */
struct fs_retest_step fs_retest_step_start(const struct fs_cases *cases,
                                           const struct fs_plan_options *options,
                                           struct fs_step_plan *plan);
void fs_retest_step_clear(struct fs_retest_step *step);

bool fs_retest_port_is_free(const struct fs_retest_step *step, uint32_t node, uint32_t rail);
bool fs_retest_has_room(const struct fs_retest_step *step, uint32_t rail);

/* Whether both ports are free, and the pair would load no uplink that another pair needs. */
bool fs_retest_fits(const struct fs_retest_step *step, uint32_t a, uint32_t b, uint32_t rail,
                    unsigned directions);
void fs_retest_add(struct fs_retest_step *step, uint32_t a, uint32_t b, uint32_t rail,
                   enum fs_pair_directions directions);

/* The partner whose reading would best tell the port from its paths, or FS_NONE. */
int fs_retest_partner(struct fs_retest_step *step, const struct fs_port_case *item, unsigned side);

/* A sound partner with which the port was slow in the sweep, or FS_NONE. */
int fs_confirming_partner(struct fs_retest_step *step, const struct fs_port_case *item);

/* Loads the uplinks of one leaf that is in doubt, if the rail has one. */
void fs_add_leaf_load(struct fs_retest_step *step, uint32_t index);

static inline bool fs_retest_uses_rail(const struct fs_retest_step *step, uint32_t rail)
{
    return step->rails_used >> rail & 1;
}

static inline enum fs_pair_directions fs_direction_of(unsigned side)
{
    return side == FS_TX ? FS_A_TO_B : FS_B_TO_A;
}

#endif
