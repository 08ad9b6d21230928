/* NCCL's settings, read as NCCL reads them, so that the sweep loads what training does. */
#ifndef FS_MPI_NCCL_H
#define FS_MPI_NCCL_H

#include "model/facts.h"

/*
 * Adds what nccl.conf sets to the environment, and rewrites NCCL's numbers as our options take
 * them. `files` gets the path that each variable came from. False only when out of memory.
 */
bool fs_nccl_load(struct fs_facts *files);

#endif
