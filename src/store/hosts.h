/* Private to the store: the tree of each host. */
#ifndef FS_STORE_HOSTS_H
#define FS_STORE_HOSTS_H

#include "store/sql.h"

bool fs_sql_write_hosts(struct fs_store *store, const struct fs_run *run, struct fs_error *error);
bool fs_sql_read_hosts(struct fs_store *store, struct fs_run *run, struct fs_error *error);

#endif
