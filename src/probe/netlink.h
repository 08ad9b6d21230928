/* What only netlink tells: FEC statistics, PFC state and paged module memory. */
#ifndef FS_PROBE_NETLINK_H
#define FS_PROBE_NETLINK_H

#include <linux/types.h>

#include <linux/dcbnl.h>

#include "probe/eeprom.h"

/* All zero is ready: sockets open on first use. Requests return 0 or an errno. */
struct fs_netlink {
    struct mnl_socket *generic, *route;
    uint16_t ethtool_family;
    uint32_t sequence;
};

void fs_netlink_close(struct fs_netlink *netlink);

#define FS_FEC_STATISTICS 3
extern const char *const fs_fec_statistic_names[FS_FEC_STATISTICS];

/* A statistic that the driver does not keep is UINT64_MAX. */
int fs_netlink_fec(struct fs_netlink *netlink, const char *interface,
                   uint64_t totals[FS_FEC_STATISTICS]);
int fs_netlink_pfc(struct fs_netlink *netlink, const char *interface, struct ieee_pfc *pfc);
int fs_netlink_eeprom(struct fs_netlink *netlink, const char *interface,
                      struct fs_eeprom_place place, uint8_t bytes[FS_EEPROM_HALF]);

#endif
