/* Says why: turns counters and inventory into causes, evidence and next steps. */
#ifndef FS_DIAGNOSE_DIAGNOSE_H
#define FS_DIAGNOSE_DIAGNOSE_H

#include <stdio.h>

#include "store/store.h"
#include "verdict/cases.h"
#include "verdict/verdict.h"

/* A run's counters and inventory, read once: first to weigh the blame, then to give it a cause. */
struct fs_case;

/*
 * `store` is NULL where there are no counters. Of a large run, they are read in full only for ports
 * that look odd or are `doubted`, which is indexed like run->ports or NULL.
 */
struct fs_case *fs_case_open(struct fs_store *store, const struct fs_run *run,
                             struct fs_verdict *verdict, const bool *doubted,
                             struct fs_error *error);
void fs_case_close(struct fs_case *known);

struct fs_port_signs fs_read_signs(const struct fs_case *known, uint32_t node, uint32_t rail);

/*
 * Gives each finding its cause, part and next step, and adds findings for ports that differ from
 * their peers. It neither makes a straggler nor clears one.
 */
bool fs_explain_findings(const struct fs_case *known, struct fs_error *error);

/* Follows the pauses that ports send during a sweep. */
struct fs_storm_guard;
struct fs_storm_guard *fs_storm_guard_create(const struct fs_run *run); /* NULL: out of memory */
void fs_storm_guard_destroy(struct fs_storm_guard *guard);

/* Takes a step's counters, sets sustained sources to FS_PORT_STORM and returns how many. */
size_t fs_storm_guard_update(struct fs_storm_guard *guard, struct fs_run *run,
                             const struct fs_step_result *result);

/* --watch: ranks ports against their peers while someone else's traffic runs. */
struct fs_watch;
struct fs_watch *fs_watch_create(const struct fs_run *run); /* NULL: out of memory */
void fs_watch_destroy(struct fs_watch *watch);

/* Takes one sampling interval: a step with counters and no readings. False: out of memory. */
bool fs_watch_add(struct fs_watch *watch, const struct fs_step_result *interval);
bool fs_watch_print(const struct fs_watch *watch, bool json, FILE *stream, struct fs_error *error);

#endif
