/* Chooses a port's GID from its own table, since indices differ between hosts and pods. */
#ifndef FS_RAILS_GID_H
#define FS_RAILS_GID_H

#include "model/run.h"

struct fs_gid {
    uint8_t bytes[16];
    uint32_t index;
    char type[16];      /* "InfiniBand", "RoCE v1", "RoCE v2" or "iWARP" */
    char interface[32]; /* "" on InfiniBand */
};

struct fs_gid_preference {
    int64_t index;             /* --gid-index, or -1; ignored on InfiniBand, as NCCL does */
    bool ipv6;                 /* --address-family */
    const char *address_range; /* --address-range, a CIDR; or NULL */
    int64_t roce_version;      /* 1 or 2 */
};

/* Picks among the table's filled slots. On failure the error says what the table holds. */
const struct fs_gid *fs_gid_choose(const struct fs_gid *table, size_t count,
                                   const struct fs_gid_preference *preference,
                                   struct fs_error *error);

#endif
