/* Counters of switches and cables. A host port's are stored with its steps. */
#ifndef FS_STORE_PART_COUNTERS_H
#define FS_STORE_PART_COUNTERS_H

#include "store/store.h"

bool fs_store_add_part_counters(struct fs_store *store, int64_t run_id,
                                const struct fs_part_counter *counters, size_t count,
                                struct fs_error *error);

/* Called under the read lock, so it must be quick. The names last only for the call. */
typedef bool fs_part_counter_visitor(void *context, const struct fs_part_counter *counter,
                                     struct fs_error *error);

/* Streams a run's counters in the order in which their intervals ended. */
bool fs_store_scan_part_counters(struct fs_store *store, int64_t run_id,
                                 fs_part_counter_visitor *visit, void *context,
                                 struct fs_error *error);

#endif
