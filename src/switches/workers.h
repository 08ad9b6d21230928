/*
 * Each read runs in a process of its own. The libraries block, and Net-SNMP keeps credentials and
 * engine identities in globals, so this is what gives one switch a hard deadline, its own secrets,
 * and no way to harm the others' data.
 */
#ifndef FS_SWITCHES_WORKERS_H
#define FS_SWITCHES_WORKERS_H

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

#define FS_MAX_WORKERS 512

/* Runs in the worker. What it writes counts only if it succeeds. */
typedef bool fs_work(const void *context, FILE *result, struct fs_error *error);

/* Runs in the parent. `problem` is NULL for success. Returning false ends the wait as failed. */
typedef bool fs_outcome(void *context, size_t job, const char *bytes, size_t size,
                        const char *problem, struct fs_error *error);

struct fs_worker {
    pid_t process;
    int pipe;
    size_t job;
    uint64_t started, deadline;
    char *bytes;
    size_t size, capacity;
};

/* All zero is idle. */
struct fs_workers {
    struct fs_worker items[FS_MAX_WORKERS];
    size_t count;
};

/* The work should give up by `deadline`. It is killed a moment later. */
bool fs_workers_start(struct fs_workers *workers, size_t job, fs_work *work, const void *context,
                      uint64_t deadline, struct fs_error *error);

/* Returns when a worker has news, at `until`, or on a signal. */
bool fs_workers_wait(struct fs_workers *workers, uint64_t until, fs_outcome *take, void *context,
                     struct fs_error *error);

void fs_workers_abandon(struct fs_workers *workers);

#endif
