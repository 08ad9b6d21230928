/* A step that moves no data: both ends of each pair trace their routes to the other. */
#ifndef FS_MPI_TRACING_H
#define FS_MPI_TRACING_H

#include "mpi/round.h"

void fs_put_trace_requests(struct fs_round *round, struct fs_message *request, int rank);
void fs_take_traces(struct fs_round *round, struct fs_message *reply);

#endif
