/* Rank 0's second job: to muster the ranks, run what was asked for and store it. */
#ifndef FS_MPI_COORDINATOR_H
#define FS_MPI_COORDINATOR_H

#include "mpi/crew.h"

/* Says what went wrong itself. `problem` is why the options could not be read, or NULL. */
enum fs_exit_code fs_coordinate(struct fs_crew *crew, const char *problem);

#endif
