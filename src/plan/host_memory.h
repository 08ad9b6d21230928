/* The last retests of a run from GPU memory, which tell a port from the path to its GPU. */
#ifndef FS_PLAN_HOST_MEMORY_H
#define FS_PLAN_HOST_MEMORY_H

#include "plan/planner.h"
#include "verdict/cases.h"

/* Adds no pair once there is nothing more to learn. False only when out of memory. */
bool fs_host_memory_plan(const struct fs_cases *cases, const struct fs_plan_options *options,
                         struct fs_step_plan *plan);

#endif
