/* Measures over TCP sockets, for Ethernet networks and machines with no RDMA. */
#ifndef FS_TCP_TCP_H
#define FS_TCP_TCP_H

#include "engine/transport.h"

extern const struct fs_transport fs_tcp_transport;

#endif
