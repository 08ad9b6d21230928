/* What changed between two runs: findings, rates, error counters, hardware and settings. */
#ifndef FS_HISTORY_DIFF_H
#define FS_HISTORY_DIFF_H

#include <jansson.h>

#include "history/profile.h"

struct fs_diff_side {
    const struct fs_run *run;
    const struct fs_verdict *verdict;
};

/*
 * The document of `fabsweep diff --json`. Rates that moved by less than `min_change` percent, or
 * within the noise of their peers, are left out.
 */
json_t *fs_diff(struct fs_store *store, struct fs_diff_side before, struct fs_diff_side after,
                double min_change, struct fs_error *error);

/* As a gate: 1 for a regression, else 3 where the runs cannot show that there is none. */
enum fs_exit_code fs_diff_exit_code(const json_t *diff);

/* The same document in words. False only when out of memory. */
bool fs_diff_print(const json_t *diff, FILE *stream);

#endif
