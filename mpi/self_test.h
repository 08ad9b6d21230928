/* --self-test: one node's cards write to its own memories and GPUs. It needs no MPI. */
#ifndef FS_MPI_SELF_TEST_H
#define FS_MPI_SELF_TEST_H

#include "mpi/settings.h"

/*
 * Prints the verdict, and returns its exit code within --max-time. Threads may be left stuck in a
 * driver, so it frees nothing, and the caller is to end the process with _exit.
 */
enum fs_exit_code fs_self_test(const struct fs_settings *settings,
                               const struct fs_transport *transport);

#endif
