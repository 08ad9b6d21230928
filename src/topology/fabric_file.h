/* What --fabric reads: ibnetdiscover, dump_fts and ibroute output, and the cable table. */
#ifndef FS_TOPOLOGY_FABRIC_FILE_H
#define FS_TOPOLOGY_FABRIC_FILE_H

#include "base/options.h"
#include "model/run.h"

#define FS_FABRIC_HELP                                                                   \
    "cabling and routes: from fabsweep-switches, ibnetdiscover or dump_fts, or a table " \
    "a,a_port,b,b_port"

/* Reads the files, in any order, into one empty fabric. The caller clears it in any case. */
bool fs_fabric_read(const struct fs_paths *paths, struct fs_fabric *fabric, struct fs_error *error);

/*
 * Replaces the run's cabling, and puts each port that it finds there on its leaf. Files that hold
 * none of the ports are an error. With no paths it does nothing.
 */
bool fs_fabric_apply(const struct fs_paths *paths, struct fs_run *run, struct fs_error *error);

#endif
