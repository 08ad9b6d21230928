/* Says what was chosen, what was left out, and what a run is going to cost. */
#ifndef FS_MPI_ANNOUNCE_H
#define FS_MPI_ANNOUNCE_H

#include "mpi/muster.h"
#include "plan/planner.h"

void fs_announce_choices(const struct fs_muster *muster, const struct fs_run *run);
void fs_announce_warnings(const struct fs_muster *muster);

/* --dry-run */
bool fs_announce_estimate(const struct fs_settings *settings, const struct fs_plan_options *options,
                          const struct fs_planner *planner, struct fs_error *error);

/* Where the settings came from, and which ports are left out. Part of the choices. */
void fs_announce_origins(const struct fs_settings *settings, const struct fs_run *run);

#endif
