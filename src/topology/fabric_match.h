/* Finds a run's ports in its cabling: by GUID or address, else by host and device name. */
#ifndef FS_TOPOLOGY_FABRIC_MATCH_H
#define FS_TOPOLOGY_FABRIC_MATCH_H

#include "model/run.h"

/* Indexed like run->ports: the way that leaves the port, or -1. NULL when out of memory. */
int *fs_fabric_match(const struct fs_run *run);

/* What holds a matched port is a host, and what that is cabled to is a switch. */
void fs_fabric_settle_roles(struct fs_fabric *fabric, const int *ways, size_t count);

/* An address as a key of a struct fs_index. */
uint64_t fs_address_key(const uint8_t address[16]);

#endif
