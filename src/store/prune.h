/* Removing runs, and what each takes up. */
#ifndef FS_STORE_PRUNE_H
#define FS_STORE_PRUNE_H

#include "store/store.h"

struct fs_stored_run {
    int64_t id;
    double measured_at;
    double bytes; /* its share of the file: an estimate, and 0 unless asked for */
};

/* Every run, the latest measurement first. The caller frees *runs. Weighing reads every row. */
bool fs_store_survey(struct fs_store *store, bool weigh, struct fs_stored_run **runs, size_t *count,
                     struct fs_error *error);

/* The file's size, and how much of that is left over from runs that were removed. */
bool fs_store_size(struct fs_store *store, int64_t *bytes, int64_t *unused, struct fs_error *error);

/* The run goes in one transaction, and its rows in as many as the disk's free space calls for. */
bool fs_store_remove_run(struct fs_store *store, int64_t run_id, struct fs_error *error);
bool fs_store_finish_removals(struct fs_store *store,
                              struct fs_error *error); /* cut short earlier */

/* Gives unused space back. A file made in format 1 needs room for a copy, the first time. */
bool fs_store_compact(struct fs_store *store, struct fs_error *error);
bool fs_store_shrinks_in_place(struct fs_store *store);

/* Whether the last failure was a full disk or a spent quota. */
bool fs_store_lacks_room(const struct fs_store *store);

#endif
