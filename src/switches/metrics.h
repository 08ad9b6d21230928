/* Prometheus text, for node_exporter's textfile collector. */
#ifndef FS_SWITCHES_METRICS_H
#define FS_SWITCHES_METRICS_H

#include "switches/tracker.h"

/* Replaces the file in one step. `trackers` is by switch. */
bool fs_metrics_write(const char *path, const struct fs_watched *watched,
                      const struct fs_tracker *trackers, struct fs_error *error);

#endif
