/* Which leaf each node hangs on: Slurm's topology in any of its forms, or a node,switch table. */
#ifndef FS_TOPOLOGY_LEAF_FILE_H
#define FS_TOPOLOGY_LEAF_FILE_H

#include "model/run.h"

/* Replaces the attachments of the nodes that the file places. One that names none is an error. */
bool fs_topology_apply(const char *path, struct fs_run *run, struct fs_error *error);

#endif
