/*
 * The planner is a pure state machine: results so far in, the next steps out. It reads the run that
 * it was given, so it sees nodes and ports drop out, and a stored run resumes where it stopped.
 */
#ifndef FS_PLAN_PLANNER_H
#define FS_PLAN_PLANNER_H

#include "model/run.h"
#include "verdict/verdict.h"

/* Zero means no limit. The kind of sweep is run->mode. */
struct fs_plan_options {
    uint32_t rails_at_once;
    uint32_t max_pairs;    /* node pairs in one step */
    const bool *partners;  /* FS_MODE_NODES: by node, who may partner a target; NULL to choose */
    double soak_seconds;   /* repeat the sweep until this much time has passed */
    double max_seconds;    /* bounds the whole run, retests included */
    double step_seconds;   /* what a sweep step is expected to take, until some have been timed */
    double retest_seconds; /* the same for a retest step */
    bool cables;           /* test the cables even if a sweep that is not full saw nothing slow */
    bool no_trace;
    uint64_t seed;         /* of the pairs and labels with which cables are tested */
    double window_seconds; /* of a pattern's steps; 0 leaves it to the pattern */
    const struct fs_verdict_options *verdict;
};

/* Only a pattern puts a port in two pairs. Owns `pairs`; all zero is empty, and the next step
 * reuses the array. */
struct fs_step_plan {
    struct fs_step step; /* id, phase, attempt and offset */
    uint64_t window;     /* where the step calls for a fixed one; else 0 */
    struct fs_pair *pairs;
    size_t pair_count, pair_capacity;
};

/* False only when out of memory. */
bool fs_step_plan_add(struct fs_step_plan *plan, uint32_t a, uint32_t b, uint32_t rail,
                      enum fs_pair_directions directions);

enum fs_plan_answer {
    FS_PLAN_STEP,
    FS_PLAN_WAIT, /* what comes next depends on a step that is not in the run yet */
    FS_PLAN_DONE, /* only once every step given out is in the run */
    FS_PLAN_ERROR,
};

struct fs_planner;

/* `run` and what `options` points to must outlive the planner. */
struct fs_planner *fs_planner_create(const struct fs_run *run,
                                     const struct fs_plan_options *options, struct fs_error *error);
void fs_planner_destroy(struct fs_planner *planner);

/*
 * Plans the next step, at most one ahead of the step that is running. The caller adds each step to
 * the run in turn (fs_run_add_step), and leaves out the readings of pairs whose node or port has
 * dropped out meanwhile. `elapsed_seconds` counts from this planner's creation.
 */
enum fs_plan_answer fs_planner_next(struct fs_planner *planner, double elapsed_seconds,
                                    struct fs_step_plan *plan, struct fs_error *error);

struct fs_plan_estimate {
    uint64_t steps, cells; /* of the sweep, not yet given out; retests cannot be foreseen */
    uint32_t most_retest_steps;
};

struct fs_plan_estimate fs_planner_estimate(const struct fs_planner *planner);

#endif
