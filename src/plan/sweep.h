/* The steps of a sweep: its rounds, less what is measured, cut to the limits on pairs and rails. */
#ifndef FS_PLAN_SWEEP_H
#define FS_PLAN_SWEEP_H

#include "plan/planner.h"

struct fs_sweep;

/* Takes up the run's last pass where it stopped. NULL when out of memory. */
struct fs_sweep *fs_sweep_create(const struct fs_run *run, const struct fs_plan_options *options);
void fs_sweep_destroy(struct fs_sweep *sweep);

/* FS_PLAN_DONE ends a pass, and FS_PLAN_ERROR means out of memory. `idle`: no step is running. */
enum fs_plan_answer fs_sweep_next(struct fs_sweep *sweep, bool idle, struct fs_step_plan *plan);

/* Starts a soak's next pass. False if the last one had nothing to measure. */
bool fs_sweep_repeat(struct fs_sweep *sweep);
uint32_t fs_sweep_pass(const struct fs_sweep *sweep);

struct fs_plan_estimate fs_sweep_left(const struct fs_sweep *sweep);  /* of this pass */
struct fs_plan_estimate fs_sweep_whole(const struct fs_sweep *sweep); /* of any one pass */

#endif
