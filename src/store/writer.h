/* Commits from a thread of its own, so that a slow disk or a reader does not stall the sweep. */
#ifndef FS_STORE_WRITER_H
#define FS_STORE_WRITER_H

#include "store/store.h"

struct fs_writer;

/* The store is the writer's alone until fs_writer_finish succeeds. */
struct fs_writer *fs_writer_start(struct fs_store *store, int64_t run_id, struct fs_error *error);

/*
 * Queue a step (taking its arrays and leaving it empty) or a copy of the run's inventory. They wait
 * only while the queue is full, and fail if an earlier commit did or the queue stays full.
 */
bool fs_writer_add_step(struct fs_writer *writer, struct fs_step_result *result,
                        struct fs_error *error);
bool fs_writer_update_run(struct fs_writer *writer, const struct fs_run *run,
                          struct fs_error *error);

/*
 * Commits what is queued and frees the writer. After a failure the thread may be stuck in the file
 * system, so the store must be left open.
 */
bool fs_writer_finish(struct fs_writer *writer, struct fs_error *error);

#endif
