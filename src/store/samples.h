/* Samples of switches. They lag by seconds, so they have a time in place of steps. */
#ifndef FS_STORE_SAMPLES_H
#define FS_STORE_SAMPLES_H

#include "store/store.h"
#include "store/watched.h"

/* Commits the switches, their unsaved ports and the samples. A watch's end moves with them. */
bool fs_store_add_samples(struct fs_store *store, int64_t run_id, struct fs_watched *watched,
                          const struct fs_samples *samples, struct fs_error *error);

/* Fills an empty `watched`, which stays empty for a run with none. Clear it in any case. */
bool fs_store_load_watched(struct fs_store *store, int64_t run_id, struct fs_watched *watched,
                           struct fs_error *error);

/* No lock is held. A visitor that returns false ends the scan as failed, and sets the error. */
typedef bool fs_sample_visitor(void *context, const struct fs_sample *sample,
                               struct fs_error *error);

/*
 * Streams the samples of `watched` by time, port, signal and number, so those of one read come
 * together. `signals` is a mask of FS_SWITCH_BIT, or 0 for all.
 */
bool fs_store_scan_samples(struct fs_store *store, int64_t run_id, const struct fs_watched *watched,
                           uint32_t signals, fs_sample_visitor *visit, void *context,
                           struct fs_error *error);

#endif
