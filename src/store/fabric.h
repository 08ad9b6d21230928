/* Private to the store: a run's cabling and traces. */
#ifndef FS_STORE_FABRIC_H
#define FS_STORE_FABRIC_H

#include "store/sql.h"

bool fs_sql_write_fabric(struct fs_store *store, const struct fs_run *run, struct fs_error *error);
bool fs_sql_write_traces(struct fs_store *store, int64_t run_id,
                         const struct fs_step_result *result, struct fs_error *error);

/* Loads the cabling, and the traces of the steps that `run` holds. */
bool fs_sql_read_fabric(struct fs_store *store, struct fs_run *run, struct fs_error *error);

#endif
