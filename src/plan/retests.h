/* The steps after a sweep: candidates one way at a time, what recovered in full duplex, and paths.
 */
#ifndef FS_PLAN_RETESTS_H
#define FS_PLAN_RETESTS_H

#include "plan/planner.h"
#include "verdict/cases.h"

/* Fills the empty `plan` with whatever is still open, if anything. False when out of memory. */
bool fs_retests_plan(const struct fs_cases *cases, const struct fs_plan_options *options,
                     struct fs_step_plan *plan);

/* How many times longer than usual they take, for want of partners or under limits on load. */
uint32_t fs_retests_stretch(const struct fs_cases *cases, const struct fs_plan_options *options);

#endif
