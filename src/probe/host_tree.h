/* Finds a host's tree, and reads what its parts are set to. It changes no setting. */
#ifndef FS_PROBE_HOST_TREE_H
#define FS_PROBE_HOST_TREE_H

#include <hwloc.h>

#include "model/host.h"

#define FS_VENDOR_NVIDIA 0x10de
#define FS_VENDOR_AMD 0x1002
#define FS_MODEL_DATA_DIRECT 0x15b32100 /* a ConnectX-8's second function, next to its GPU */

/* The caller ends it with hwloc_topology_destroy. NULL on failure. */
hwloc_topology_t fs_hwloc_load(struct fs_error *error);

/* hwloc gives the tree, and sysfs each part's link and settings. */
bool fs_host_discover(hwloc_topology_t topology, const char *sysfs_root, struct fs_host_tree *host,
                      struct fs_error *error);

/* Moves the cards and GPUs that a file in NCCL_TOPO_FILE's format lists to where it says. */
bool fs_host_apply_nccl_file(const char *path, struct fs_host_tree *host, struct fs_error *error);

/* `port` is the address of the bridge above the part, or "". */
void fs_host_read_settings(const char *sysfs_root, const char *port, struct fs_host_part *part);

/* Raises part->trained to what the link runs at now. An idle GPU slows its link. */
void fs_host_read_link(const char *sysfs_root, struct fs_host_part *part);

#endif
