/* A self-test's readings. fs_store_add_run and fs_store_load_run take care of them. */
#ifndef FS_STORE_LOOPBACKS_H
#define FS_STORE_LOOPBACKS_H

#include "store/store.h"

/* The setting that self-tests of nodes that are built and measured alike have in common. */
#define FS_SHAPE_SETTING "host-shape"

/* Sets run->like_nodes from each other node's last self-test, of those stored before this one. */
bool fs_store_load_like_nodes(struct fs_store *store, struct fs_run *run, struct fs_error *error);

/* Private to the store. */
bool fs_sql_write_loopbacks(struct fs_store *store, const struct fs_run *run,
                            struct fs_error *error);
bool fs_sql_read_loopbacks(struct fs_store *store, struct fs_run *run, struct fs_error *error);

#endif
