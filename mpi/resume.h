/* Fits the ranks that are here now into a run that was interrupted. */
#ifndef FS_MPI_RESUME_H
#define FS_MPI_RESUME_H

#include "mpi/muster.h"
#include "store/store.h"

/* Loads the run, matching nodes by name and ports by GUID. It writes nothing. */
struct fs_run *fs_resume_run(struct fs_store *store, struct fs_muster *muster,
                             struct fs_error *error);

#endif
