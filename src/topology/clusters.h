/* Private to the leaves: groups ports by readings that each look near or far. */
#ifndef FS_TOPOLOGY_CLUSTERS_H
#define FS_TOPOLOGY_CLUSTERS_H

#include "model/matrix.h"

/* A lightly loaded far path looks near, so one far reading outweighs two near ones. */
enum fs_vote {
    FS_VOTE_FAR = -2,
    FS_VOTE_NONE = 0,
    FS_VOTE_NEAR = 1,
};

/* Labels are by node: a number under the count of nodes, or FS_NONE. */
struct fs_clustering {
    const struct fs_run *run;
    const struct fs_matrix *matrix;
    enum fs_vote (*vote)(const void *context, uint32_t node, unsigned side,
                         const struct fs_edge *edge);
    const void *context;
    const int *given;
    bool in_pieces; /* several given clusters may be one */
    bool reliable;  /* a near vote is proof, so it may join what is given as apart */

    int *labels;
    uint32_t overruled; /* ports that left their given cluster */
    bool explains;      /* clusters can be drawn in any matrix: these fit its votes */
};

/* The result does not depend on the order of the nodes. False when out of memory. */
bool fs_cluster(struct fs_clustering *clustering);

#endif
