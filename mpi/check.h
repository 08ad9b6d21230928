/* --check: looks at the cluster with no load, and prints what would spoil a sweep. */
#ifndef FS_MPI_CHECK_H
#define FS_MPI_CHECK_H

#include "mpi/muster.h"

bool fs_check_cluster(struct fs_muster *muster, size_t *problems, struct fs_error *error);

#endif
