/* Steps of a ring, an incast or rail crossings, and the faults that only they meet. */
#ifndef FS_SIM_PATTERNS_H
#define FS_SIM_PATTERNS_H

#include "tests/sim/drive.h"

/* Names the run's pattern, and gives its ports the counters of congestion control. */
bool sim_set_pattern(struct fs_run *run, const struct sim_patterns *patterns);

/* As sim_measure, and it holds the step to the planner's limits. */
bool sim_measure_pattern(struct sim_fabric *fabric, const struct sim_timing *timing,
                         const struct fs_plan_options *options, const struct fs_step_plan *plan,
                         const struct fs_run *run, struct fs_step_result *result,
                         struct fs_error *error);

#endif
