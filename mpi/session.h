/* A rank's life under MPI. It runs on a thread of its own, so that main() can outlive a hung call.
 */
#ifndef FS_MPI_SESSION_H
#define FS_MPI_SESSION_H

#include "engine/wakeup.h"
#include "mpi/settings.h"

enum fs_session_state {
    FS_SESSION_STARTING,
    FS_SESSION_RUNNING,
    FS_SESSION_STUCK,   /* the coordinator's thread does not come back */
    FS_SESSION_CLOSING, /* the results are complete; only MPI's shutdown is left */
    FS_SESSION_OVER,
};

struct fs_session {
    const struct fs_settings *settings;
    const char *problem; /* why the options could not be read, or NULL */
    struct fs_wakeup wakeup;
    atomic_bool interrupted;

    _Atomic uint64_t ticks; /* grows while the session is responsive */
    atomic_int state;       /* enum fs_session_state */
    atomic_int exit_code;
    atomic_bool coordinates;
    atomic_bool expects_hang; /* a rank is lost, so MPI may never shut down */
};

/* A thread's start routine. */
void *fs_session_run(void *argument);

#endif
