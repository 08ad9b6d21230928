/* Keeps a port's thread, and so the buffers that it first touches, next to the port. */
#ifndef FS_ENGINE_AFFINITY_H
#define FS_ENGINE_AFFINITY_H

#include "model/run.h"

enum fs_pinning {
    FS_PINNING_UNKNOWN, /* the port does not say which cores are near it */
    FS_PINNING_DONE,
    FS_PINNING_PREVENTED, /* this process may use none of them */
};

enum fs_pinning fs_pin_near(const char *sysfs_root, const struct fs_port_info *port);

/* The cores that the calling thread may use, within its container's CPU quota. */
unsigned fs_allowed_cores(const char *sysfs_root);

#endif
