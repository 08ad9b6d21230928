/*
 * What a self-test's readings show: each path against those like it, and the capacity that each
 * piece of the host's tree has shown. It blames nothing.
 */
#ifndef FS_EVIDENCE_LOOPBACKS_H
#define FS_EVIDENCE_LOOPBACKS_H

#include "model/run.h"

/* What a path's rate is compared with. */
enum fs_basis {
    FS_BASIS_NONE,
    FS_BASIS_LIKE_PATHS,
    FS_BASIS_FEW_PATHS, /* most of which are slow, so the fast ones may be the odd ones */
    FS_BASIS_LIKE_NODES,
    FS_BASIS_EXPECTED,
    FS_BASIS_OWN_MEMORY, /* the same card's rate to host memory, which is not its like */
    FS_BASIS_COUNT,
};

/* A piece is a part's link, as twice its index, or what it forwards between two of its ports. */
static inline uint32_t fs_link_piece(int part)
{
    return 2 * (uint32_t)part;
}

static inline uint32_t fs_turn_piece(int part)
{
    return 2 * (uint32_t)part + 1;
}

/* From one port to one memory or GPU. */
struct fs_loop {
    uint32_t rail;
    int card, target;
    struct fs_host_route route;
    uint32_t pieces[2 * FS_MAX_HOST_DEPTH + 1];
    size_t piece_count;
    bool to_gpu;
    bool near;   /* its design promises a good rate */
    bool needed; /* training may use it, so it must work */
    bool judged; /* the others only vouch: between far GPUs and cards, rates vary by design */

    uint32_t readings, corrupt;
    size_t second, latest;             /* places in run->loopbacks, if it has so many readings */
    const struct fs_loopback *refusal; /* the last local error, if any */
    const struct fs_loopback *failure; /* the last of wrong or no data */
    float gbps;                        /* its best; 0 if all failed; NAN without a reading */
    float baseline_gbps;               /* NAN with FS_BASIS_NONE */
    enum fs_basis basis;
    bool slow;
};

struct fs_loops {
    const struct fs_run *run;
    const struct fs_host_tree *host;
    double threshold;
    struct fs_loop *paths; /* by target, then rail */
    size_t count;
    float *shown_gbps; /* by piece: the most that it carried */
};

/* Valid until the run gains a reading. `expect_gbps` may be 0. NULL when out of memory. */
struct fs_loops *fs_loops_create(const struct fs_run *run, double threshold, double expect_gbps);
void fs_loops_destroy(struct fs_loops *loops);

bool fs_loop_crosses(const struct fs_loop *path, uint32_t piece);
float fs_loopback_gbps(const struct fs_loopback *reading); /* 0 if it failed */

/* Whether a reading of the path is not under its baseline. */
bool fs_loop_rate_is_fine(const struct fs_loops *loops, const struct fs_loop *path, float gbps);

static inline bool fs_loop_is_troubled(const struct fs_loop *path)
{
    return (path->judged && path->slow) || path->corrupt > 0;
}

#endif
