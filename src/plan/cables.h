/* The steps that test cables: traces, and then single flows on chosen routes that share nothing. */
#ifndef FS_PLAN_CABLES_H
#define FS_PLAN_CABLES_H

#include "plan/planner.h"

struct fs_cable_planner;

/* Once the sweep is in the run. NULL when out of memory. */
struct fs_cable_planner *fs_cable_planner_create(const struct fs_run *run,
                                                 const struct fs_plan_options *options);
void fs_cable_planner_destroy(struct fs_cable_planner *planner);

/* With no step running, fills the empty `plan` or leaves it so. False when out of memory. */
bool fs_cable_planner_next(struct fs_cable_planner *planner, double seconds_left,
                           struct fs_step_plan *plan);

#endif
