/* The list of runs, and finding one by what a user calls it. */
#ifndef FS_STORE_CATALOG_H
#define FS_STORE_CATALOG_H

#include "store/store.h"

struct fs_catalog_entry {
    int64_t id;
    enum fs_source source;
    enum fs_source origin; /* for an import of an export, what first measured it; else the source */
    enum fs_mode mode;
    enum fs_memory_kind memory;
    enum fs_traffic_pattern pattern;
    bool finished;
    double started_at, measured_at;
    uint32_t node_count, rail_count;
    uint64_t fingerprint; /* changes when the run gains a step, ends or is resumed */
};

/* Every run but the watches, the one measured last first. The caller frees *entries. */
bool fs_store_catalog(struct fs_store *store, struct fs_catalog_entry **entries, size_t *count,
                      struct fs_error *error);

/* Takes a number, or a label and then the run stored last with it. NULL gives FS_NEWEST_RUN. */
bool fs_store_find_run(struct fs_store *store, const char *name, int64_t *run_id,
                       struct fs_error *error);

#define FS_LABEL_HELP "a name for the run, which readers take in place of its number"

/* The run of pairs that was stored last, or FS_NEWEST_RUN if there is none. */
bool fs_store_find_pairs(struct fs_store *store, int64_t *run_id, struct fs_error *error);

/* Refuses a --label that could not be told from a run's number, or not be shown. */
bool fs_label_check(const char *label, struct fs_error *error);

#endif
