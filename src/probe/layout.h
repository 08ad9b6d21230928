/* Where a port is in sysfs, and which physical interfaces carry it. */
#ifndef FS_PROBE_LAYOUT_H
#define FS_PROBE_LAYOUT_H

#include "model/run.h"
#include "probe/sysfs.h"

#define FS_MAX_MEMBERS 8
#define FS_NVSWITCH_MARK "SW_MNG" /* in the VPD of a function that manages NVSwitches */

struct fs_member {
    char name[32];
    char folder[FS_PATH_SIZE];
    bool physical; /* it has a device, unlike loopback or a veth */
};

/* A folder that the port does not have is "". */
struct fs_layout {
    char device[FS_PATH_SIZE];    /* class/infiniband/D */
    char port[FS_PATH_SIZE];      /* its ports/P */
    char interface[FS_PATH_SIZE]; /* class/net/X, which may be a VLAN or a bond */
    char card[FS_PATH_SIZE];      /* the PCI function */
    char own_interface[32];       /* the card's, under any VLAN or bond; IPoIB on InfiniBand */
    char driver[32];
    bool rdma, infiniband, iwarp;
    bool one_active; /* an active-backup bond */
    struct fs_member members[FS_MAX_MEMBERS];
    size_t member_count;
};

void fs_layout_find(struct fs_layout *layout, const char *root, const struct fs_port_info *port);

/* Whether what is sent on `interface` may leave by the port, also through a bond or a VLAN. */
bool fs_layout_carries(const struct fs_layout *layout, const char *root, const char *interface);

/* The last part of a sysfs path if it is a PCI address, else NULL. */
const char *fs_pci_address(const char *path);

#endif
