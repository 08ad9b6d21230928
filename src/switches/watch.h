/* Reads every switch, each on its own schedule, into a stored run. */
#ifndef FS_SWITCHES_WATCH_H
#define FS_SWITCHES_WATCH_H

#include <signal.h>

#include "store/store.h"
#include "switches/access.h"

struct fs_watch_plan {
    double seconds, interval;
    const char *prometheus;              /* a path, or NULL */
    const volatile sig_atomic_t *ending; /* once set, one last read is taken */
};

/* A switch that fails is recorded and tried again. Only the database can fail the watch. */
bool fs_watch_switches(const struct fs_access *access, const struct fs_watch_plan *plan,
                       struct fs_store *store, int64_t run_id, struct fs_error *error);

#endif
