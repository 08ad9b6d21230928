/* --check: which ports reach another node, by a few tiny writes and no load. */
#ifndef FS_MPI_REACH_H
#define FS_MPI_REACH_H

#include "mpi/crew.h"

/*
 * Sets the fact `ping` of each port that it could try: "answered", "failed" with a partner that
 * works, or "unanswered" where no port of the rail got through. False only when out of memory.
 */
bool fs_ping_rails(struct fs_crew *crew);

#endif
