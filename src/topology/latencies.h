/* Private to the leaves: whether latencies fall into classes, of which the lowest is one switch. */
#ifndef FS_TOPOLOGY_LATENCIES_H
#define FS_TOPOLOGY_LATENCIES_H

#include "topology/leaves.h"

/* Sets near_latency_us, one_distance and mates. False when out of memory. */
bool fs_read_latencies(struct fs_leaves *leaves, const struct fs_run *run,
                       const struct fs_matrix *matrix);

#endif
