/* Private to the planning of cables: fills one step with flows that do not get in each other's way.
 */
#ifndef FS_PLAN_CABLE_PACKING_H
#define FS_PLAN_CABLE_PACKING_H

#include "plan/cable_routes.h"
#include "verdict/cable_blame.h"

/* Leaves the plan empty once nothing is open. False when out of memory. */
bool fs_pack_cable_step(struct fs_candidates *candidates, const struct fs_cable_blame *blame,
                        const struct fs_plan_options *options, struct fs_step_plan *plan);

#endif
