/* Which leaf each node hangs on: Slurm's topology.conf, or a node,switch CSV. */
#ifndef FS_TOPOLOGY_LEAF_FILE_H
#define FS_TOPOLOGY_LEAF_FILE_H

#include "model/run.h"

/* Sets `leaf` on the nodes that the file names. A file that names none of them is an error. */
bool fs_topology_apply(const char *path, struct fs_run *run, struct fs_error *error);

#endif
