/* How a window of bytes in flight is cut into messages, chains and QPs. */
#ifndef FS_VERBS_SHAPE_H
#define FS_VERBS_SHAPE_H

#include "engine/transport.h"

#define FS_LARGEST_MESSAGE 65536 /* unless --size is given */
#define FS_MAX_CHAIN 32

struct fs_shape {
    uint32_t message_size;
    uint32_t chain;    /* writes posted in one call; only the last is signalled */
    uint32_t qp_depth; /* writes in flight on one QP, so that a slow path cannot take them all */
    uint64_t window;   /* bytes in flight on all QPs */
};

struct fs_shape fs_shape_for(uint64_t window, uint32_t qps,
                             const struct fs_transport_options *options);

/* Until a rate is known: small messages, so that every QP is tried at once. */
struct fs_shape fs_first_shape(uint64_t window, uint32_t qps,
                               const struct fs_transport_options *options);

#endif
