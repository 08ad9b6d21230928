/* The interfaces by which this host is managed, as against those that training uses. */
#ifndef FS_ENGINE_MANAGEMENT_H
#define FS_ENGINE_MANAGEMENT_H

#include "probe/probe.h"

/* The interface of the preferred default route, IPv4's before IPv6's; "" if there is none. */
void fs_default_route(char interface[32]);

/*
 * Sets the facts `carries` (the default route, or MPI) for an RDMA port, and `neighbour_limit` for
 * an Ethernet one, where the kernel shows it. False only when out of memory.
 */
bool fs_management_describe(const struct fs_probe *probe, struct fs_port *port);

#endif
