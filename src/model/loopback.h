/* A self-test's reading: one port wrote from a memory or a GPU of its own host back into it. */
#ifndef FS_MODEL_LOOPBACK_H
#define FS_MODEL_LOOPBACK_H

#include <stdint.h>

struct fs_loopback {
    uint32_t rail;
    int target;                  /* in the host's tree */
    uint8_t status;              /* enum fs_status; a local error says nothing of the path */
    uint64_t bytes, nanoseconds; /* both 0 without a rate */
    uint32_t latency_ns;         /* 0 when unknown */
    char cause[32];              /* of a local error */
    char error[320];
};

/* What the same paths gave on other nodes that are built alike. */
struct fs_like_nodes {
    uint32_t count;
    float *gbps; /* by rail, then part: their median, or 0; NULL without such nodes */
};

#endif
