/* What this rank's node is called, and its addresses. */
#ifndef FS_MPI_IDENTITY_H
#define FS_MPI_IDENTITY_H

#include "mpi/message.h"

void fs_identify(struct fs_hello *hello);

#endif
