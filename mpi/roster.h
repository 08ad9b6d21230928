/* Turns the muster into a new run: nodes in order, ports on rails. */
#ifndef FS_MPI_ROSTER_H
#define FS_MPI_ROSTER_H

#include "mpi/muster.h"

struct fs_run *fs_roster_create_run(struct fs_muster *muster, struct fs_error *error);

/* Software RDMA on any usable port makes the whole run Soft-RoCE. */
enum fs_source fs_roster_source(const struct fs_muster *muster);

/* Marks the nodes that a user's list names; a name that means none is an error. */
bool fs_roster_select(const struct fs_run *run, const char *option, const char *list,
                      bool *selected, struct fs_error *error);

/* Fails, with the first node's reason, unless some rail has two usable ports. */
bool fs_roster_check_pairable(const struct fs_run *run, struct fs_error *error);

#endif
