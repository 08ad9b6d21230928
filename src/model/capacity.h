/* What a port's hardware can give, alone and beside its neighbours. */
#ifndef FS_MODEL_CAPACITY_H
#define FS_MODEL_CAPACITY_H

#include "model/run.h"

/* What a PCIe link carries each way, in Gb/s before its packets' headers. */
double fs_pcie_link_gbps(double gigatransfers, double lanes);

/*
 * The payload rate that the port's link, its MTU and the PCIe links above it allow; NAN where the
 * link's rate is unknown. PCIe counts as it was built, so a link that trained low excuses nothing.
 */
double fs_port_allowed_gbps(const struct fs_port *port);

/* Whether loading the node's ports on these rails, a bit each, would overload a PCIe link. */
bool fs_run_overloads_pcie(const struct fs_run *run, uint32_t node, uint32_t rails);

/*
 * Splits the rails into turns, each a mask of at most `most` that overloads no node's PCIe. Cards
 * that fill a shared uplink would each read half, and a bad one would hide. Returns how many.
 */
uint32_t fs_run_rail_turns(const struct fs_run *run, uint32_t most, uint32_t turns[FS_MAX_RAILS]);

/* Whether the rail is one cable between two nodes, so that no other node could have a port on it.
 */
bool fs_run_rail_is_cable(const struct fs_run *run, uint32_t rail);

#endif
