/* The SQLite database. Readers hold their lock for one short chunk at a time. */
#ifndef FS_STORE_STORE_H
#define FS_STORE_STORE_H

#include "model/run.h"

struct fs_store;

enum fs_store_access {
    FS_STORE_READ,
    FS_STORE_ANNOTATE, /* adds no steps, so it may work beside a sweep */
    FS_STORE_UPDATE,   /* the only writer, of a file that must exist */
    FS_STORE_CREATE,   /* the only writer, making the file if need be */
};

/*
 * Refuses, untouched, a file that is not ours, a newer format and a second writer. A writer
 * migrates an older format; a reader takes it as it is.
 */
struct fs_store *fs_store_open(const char *path, enum fs_store_access access,
                               struct fs_error *error);
void fs_store_close(struct fs_store *store);
const char *fs_store_path(const struct fs_store *store);

/* Makes several writes one: all are kept if `succeeded`, else none. Pairs nest. */
bool fs_store_begin(struct fs_store *store, struct fs_error *error);
bool fs_store_end(struct fs_store *store, bool succeeded, struct fs_error *error);

/* Stores a new run's header, settings, nodes, ports and cabling, and sets run->id. */
bool fs_store_add_run(struct fs_store *store, struct fs_run *run, struct fs_error *error);

/* Takes over a stored run. An earlier writer that wakes up can no longer add to it. */
bool fs_store_claim_run(struct fs_store *store, int64_t run_id, struct fs_error *error);

/* Rewrites what fs_store_add_run stored but the cabling, `finished` included. */
bool fs_store_update_run(struct fs_store *store, const struct fs_run *run, struct fs_error *error);

/* Commits a step with its readings and counters, whose last_step is at most this step. */
bool fs_store_add_step(struct fs_store *store, int64_t run_id, const struct fs_step_result *result,
                       struct fs_error *error);

/* Every run's id, oldest first. The caller frees *ids. */
bool fs_store_list_runs(struct fs_store *store, int64_t **ids, size_t *count,
                        struct fs_error *error);

#define FS_NEWEST_RUN 0 /* the newest sweep; a watch only where there is none */

/* Loads a run's header and settings alone: its nodes and ports stay blank. */
struct fs_run *fs_store_load_header(struct fs_store *store, int64_t run_id, struct fs_error *error);

/* Loads who took part: the header, settings, nodes and ports, without their facts. */
struct fs_run *fs_store_load_roster(struct fs_store *store, int64_t run_id, struct fs_error *error);

/* Loads a run's header, settings, nodes, ports and steps, but no cells. */
struct fs_run *fs_store_load_inventory(struct fs_store *store, int64_t run_id,
                                       struct fs_error *error);

/* Whether the run was given cabling, or traced any. */
bool fs_store_has_cabling(struct fs_store *store, int64_t run_id, bool *has,
                          struct fs_error *error);

/* Loads all that, the cells, the cabling and the traces. */
struct fs_run *fs_store_load_run(struct fs_store *store, int64_t run_id, struct fs_error *error);

/* A visitor that returns false ends the scan as failed, and sets the error. No lock is held. */
typedef bool fs_reading_visitor(void *context, uint32_t step, const struct fs_reading *reading,
                                struct fs_error *error);
typedef bool fs_counter_visitor(void *context, const struct fs_counter *counter,
                                struct fs_error *error);

/* Streams the readings of the steps that `run` holds, in step order, without their flows. */
bool fs_store_scan_readings(struct fs_store *store, const struct fs_run *run,
                            fs_reading_visitor *visit, void *context, struct fs_error *error);

/* The same with each reading's flows and far rail, for the steps in [first_step, end_step). */
bool fs_store_scan_flows(struct fs_store *store, const struct fs_run *run, uint32_t first_step,
                         uint32_t end_step, fs_reading_visitor *visit, void *context,
                         struct fs_error *error);

struct fs_counter_filter {
    uint64_t signals;              /* FS_SIGNAL_BIT mask; 0 for all */
    uint32_t first_step, end_step; /* last_step lies in [first_step, end_step); 0, 0 for all */
    bool one_port;                 /* only `node` and `rail`: costs one seek a step */
    uint32_t node, rail;
};

/* Streams counters in the order of last_step, rail, node. */
bool fs_store_scan_counters(struct fs_store *store, const struct fs_run *run,
                            const struct fs_counter_filter *filter, fs_counter_visitor *visit,
                            void *context, struct fs_error *error);

#endif
