/* Start-up: who is there, and which ports they have opened. */
#ifndef FS_MPI_MUSTER_H
#define FS_MPI_MUSTER_H

#include "mpi/crew.h"

struct fs_recruit {
    int rank;
    struct fs_hello hello;
    struct fs_open_request place;
    struct fs_port *ports; /* as many as its member's port_count */
    struct fs_host_tree tree;
    bool few_cores;
};

/* One recruit for each rank, in the natural order of their names. */
struct fs_muster {
    struct fs_crew *crew;
    struct fs_recruit *recruits;
    size_t count;
};

/* The muster must be released even if this fails. */
bool fs_muster_call(struct fs_crew *crew, struct fs_muster *muster, struct fs_error *error);
void fs_muster_release(struct fs_muster *muster);

/* Reads the ports again, to record what the traffic changed. */
void fs_muster_refresh(struct fs_crew *crew);

/* Whether a name in a user's list means this node: gpu1 means gpu1.example.org and gpu1:0 too,
 * and the node that Slurm calls gpu1. */
bool fs_name_means(const char *listed, const struct fs_node *node);

#endif
