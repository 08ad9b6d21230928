/* Drives rounds: the planner's steps for a sweep, or empty ones for --watch. */
#ifndef FS_MPI_SWEEP_H
#define FS_MPI_SWEEP_H

#include "mpi/crew.h"
#include "plan/planner.h"
#include "store/writer.h"

/* Runs steps until the plan ends, which sets run->finished, or until the crew is interrupted. */
bool fs_sweep(struct fs_crew *crew, struct fs_planner *planner, struct fs_writer *writer,
              struct fs_error *error);

/* Samples the counters for --watch seconds, and prints the ranking. */
bool fs_watch_ports(struct fs_crew *crew, struct fs_error *error);

/* Runs one planned round to its result. False if the crew has halted, or when out of memory. */
struct fs_round;
bool fs_run_lone_round(struct fs_round *round, uint64_t window);

#endif
