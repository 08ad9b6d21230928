/*
 * Plans a ring, an incast or rail crossings: a baseline, the pattern's rounds, and then retests.
 * Each step follows from the run alone, so the one before must be in it.
 */
#ifndef FS_PLAN_PATTERNS_H
#define FS_PLAN_PATTERNS_H

#include "plan/planner.h"

/* Fails, saying what to change, where these ports and limits leave no room for the pattern. */
bool fs_pattern_plan_check(const struct fs_run *run, const struct fs_plan_options *options,
                           struct fs_error *error);

enum fs_plan_answer fs_pattern_plan_next(const struct fs_run *run,
                                         const struct fs_plan_options *options,
                                         double elapsed_seconds, struct fs_step_plan *plan);

struct fs_plan_estimate fs_pattern_plan_estimate(const struct fs_run *run,
                                                 const struct fs_plan_options *options);

/* The window of the pattern's own steps, in seconds. */
double fs_pattern_window(const struct fs_run *run, const struct fs_plan_options *options);

#endif
