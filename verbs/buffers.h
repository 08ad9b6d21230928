/* Private to the verbs transport: the memory that a link's data passes through. */
#ifndef FS_VERBS_BUFFERS_H
#define FS_VERBS_BUFFERS_H

#include <infiniband/verbs.h>

#include "engine/transport.h"

struct fs_verbs_endpoint;
struct fs_verbs_link;

/*
 * A sink, a source and a page whose first word takes pings, as the processor sees them. On a GPU
 * the card works on a copy of all three, and these are only where data is made and checked.
 */
struct fs_verbs_buffers {
    uint8_t *sink, *source, *page;
    size_t size;      /* of the source */
    uint64_t address; /* of the sink, as the card sees it */
    struct ibv_mr *mr;
    struct fs_gpu *gpu;  /* or NULL */
    uint64_t allocation; /* on it */
};

static inline uint64_t fs_verbs_address(const struct fs_verbs_buffers *buffers, const uint8_t *at)
{
    return buffers->address + (uint64_t)(at - buffers->sink);
}

unsigned fs_verbs_access(const struct fs_transport_options *options);

bool fs_verbs_place(struct fs_endpoint *base, const struct fs_placement *placement,
                    struct fs_facts *facts, struct fs_refusal *refusal);
void fs_verbs_unplace(struct fs_verbs_endpoint *endpoint);

/* Call these after filling part of the source, and before checking part of the sink. */
void fs_verbs_publish(struct fs_verbs_link *link, const uint8_t *start, size_t length);
bool fs_verbs_fetch(struct fs_verbs_link *link, uint8_t *start, size_t length);

/* Sets the fact that names the card's Data Direct function, if it has one. False: out of memory. */
bool fs_verbs_find_data_direct(struct ibv_context *context, struct fs_facts *facts);

/* Never falls back on host memory. Sets buffers->mr, and the facts that say how. */
bool fs_verbs_register_gpu(const struct fs_verbs_endpoint *endpoint,
                           struct fs_verbs_buffers *buffers, size_t length, bool data_direct,
                           struct fs_facts *facts, struct fs_refusal *refusal);

#endif
