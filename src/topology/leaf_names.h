/* What a run's topology file says of the ports on one rail. */
#ifndef FS_TOPOLOGY_LEAF_NAMES_H
#define FS_TOPOLOGY_LEAF_NAMES_H

#include "model/run.h"

/* The switches that a port may hang on. They point into the run. */
struct fs_leaf_names {
    const char *names[FS_MAX_RAILS];
    size_t count;
};

/* The switches that the file gives to all of these nodes' ports. */
struct fs_leaf_names fs_leaf_names_of(const struct fs_run *run, uint32_t rail,
                                      const uint16_t *nodes, size_t node_count);

/* Whether a marked node hangs on each of the switches that the port may hang on. */
bool fs_each_leaf_holds_one(const struct fs_run *run, uint32_t rail, uint32_t node,
                            const bool *marked);

/*
 * Labels nodes alike, each with the number of one of them, where the file gives them one leaf. Sets
 * `in_pieces` if nodes with different labels may share one too.
 */
bool fs_label_by_file(const struct fs_run *run, uint32_t rail, int *labels, bool *in_pieces);

#endif
