/* The cabling that is there, against what was meant. */
#ifndef FS_TOPOLOGY_FABRIC_PLAN_H
#define FS_TOPOLOGY_FABRIC_PLAN_H

#include "model/fabric.h"

enum fs_miscabling_kind {
    FS_CABLES_SWAPPED,
    FS_CABLE_MISWIRED,
    FS_CABLE_MISSING,
    FS_CABLE_UNPLANNED,
    FS_CABLE_ON_WRONG_RAIL,
    FS_MISCABLING_KIND_COUNT,
};

extern const char *const fs_miscabling_kind_names[FS_MISCABLING_KIND_COUNT];

/* Cables go by a way, whose sending end is the one to name first. */
struct fs_miscabling {
    enum fs_miscabling_kind kind;
    uint32_t found[2], planned[2];
    size_t found_count, planned_count;
    uint32_t example; /* for a wrong rail: a way from a host that is on the leaf's own rail */
};

/* All zero is empty. The caller frees the items. */
struct fs_miscablings {
    struct fs_miscabling *items;
    size_t count, capacity;
    size_t as_planned, unchecked; /* of the plan's cables */
};

bool fs_miscablings_add(struct fs_miscablings *list, struct fs_miscabling item);

/* Fails if the two have no switch in common. */
bool fs_fabric_compare(const struct fs_fabric *found, const struct fs_fabric *plan,
                       struct fs_miscablings *list, struct fs_error *error);

/* Host ports on a leaf that plainly serves another rail. False only when out of memory. */
bool fs_fabric_wrong_rails(const struct fs_fabric *fabric, struct fs_miscablings *list);

/* An end as people name it: a card "gpu1 mlx5_0" is the host's port, and domains are left out. */
struct fs_plain_end {
    char device[FS_DEVICE_NAME_SIZE], port[FS_DEVICE_NAME_SIZE + FS_PLUG_NAME_SIZE];
};

struct fs_plain_end fs_plain_end(const struct fs_fabric *fabric, uint32_t way);

#endif
