#include "verbs/shape.h"

#include "base/array.h"

#define SMALLEST_MESSAGE 4096 /* a full packet at any MTU, or a black hole would go unseen */
#define THRIFTY_MESSAGE \
    16384 /* on a slow link, fewer completions matter more than a write on each QP */
#define CHAINS_PER_QP 3

struct fs_shape fs_shape_for(uint64_t window, uint32_t qps,
                             const struct fs_transport_options *options)
{
    uint64_t share = window / qps;
    uint64_t size = (uint64_t)options->size;
    if (size == 0) {
        uint64_t most =
            FS_CLAMP(share, FS_MIN(window * 2 / 3, THRIFTY_MESSAGE), FS_LARGEST_MESSAGE);
        for (size = SMALLEST_MESSAGE; 2 * size <= most;)
            size *= 2;
    }

    uint64_t depth = FS_CLAMP((share + size - 1) / size, 1, (uint64_t)options->depth);
    /* Full verification must stop at a region's end, which a chain could overrun. */
    uint64_t longest_chain = options->verify == FS_VERIFY_FULL ? 1 : FS_MAX_CHAIN;
    uint64_t chain = FS_CLAMP(depth / CHAINS_PER_QP, 1, longest_chain);
    return (struct fs_shape){
        .message_size = (uint32_t)size,
        .chain = (uint32_t)chain,
        .qp_depth = (uint32_t)depth,
        .window = FS_MAX(window, 2 * chain * size),
    };
}

struct fs_shape fs_first_shape(uint64_t window, uint32_t qps,
                               const struct fs_transport_options *options)
{
    struct fs_transport_options small = *options;
    small.size = options->size ? options->size : SMALLEST_MESSAGE;
    return fs_shape_for(window, qps, &small);
}
