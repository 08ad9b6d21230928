/* Where a run's ports are in their hosts' trees, and which memory the run used. */
#ifndef FS_MODEL_HOST_PORTS_H
#define FS_MODEL_HOST_PORTS_H

#include "model/run.h"

enum fs_memory_kind fs_run_memory(const struct fs_run *run);

/* Each of these is FS_NO_PART where the port has none. */
int fs_port_gpu(const struct fs_host_tree *host, const struct fs_port *port);
int fs_port_data_direct(const struct fs_host_tree *host, const struct fs_port *port);

/* Where its traffic to `target` starts: its card, or for a GPU next to it its Data Direct. */
int fs_port_card(const struct fs_host_tree *host, const struct fs_port *port, int target);

#endif
