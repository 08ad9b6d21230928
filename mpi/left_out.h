/* The ports that are not swept because training does not use them. */
#ifndef FS_MPI_LEFT_OUT_H
#define FS_MPI_LEFT_OUT_H

#include "mpi/muster.h"

/* Gives each such port the fact `left_out`, which says why. False only when out of memory. */
bool fs_leave_ports_out(struct fs_muster *muster);

static inline const char *fs_why_left_out(const struct fs_port *port)
{
    return fs_facts_get(&port->facts, "left_out");
}

/* Sets `ports-left-out` to a sentence that names them, if there are any. False: out of memory. */
bool fs_record_left_out(const struct fs_muster *muster, struct fs_facts *settings);

#endif
