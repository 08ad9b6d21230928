/* Measures with RDMA WRITE over reliable connections. */
#ifndef FS_VERBS_TRANSPORT_H
#define FS_VERBS_TRANSPORT_H

#include "engine/transport.h"

extern const struct fs_transport fs_verbs_transport;

#endif
