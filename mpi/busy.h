/* A port that carries someone else's traffic reads slow with every partner, so it is set aside. */
#ifndef FS_MPI_BUSY_H
#define FS_MPI_BUSY_H

#include "mpi/crew.h"

/* Listens on every port while we send nothing. Does nothing under --allow-busy. */
void fs_set_busy_ports_aside(struct fs_crew *crew);

#endif
