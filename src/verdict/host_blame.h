/*
 * The rule of evidence inside one host. A reading vouches for every piece that it crossed, and a
 * slow one is explained by any piece that never carried more. The fewest pieces that explain all
 * are blamed, and where other pieces would do as well, the set is.
 */
#ifndef FS_VERDICT_HOST_BLAME_H
#define FS_VERDICT_HOST_BLAME_H

#include "evidence/loopbacks.h"
#include "verdict/verdict.h"

struct fs_host_fault {
    uint32_t pieces[FS_MAX_HOST_SUSPECTS]; /* the likeliest first */
    size_t piece_count;
    bool seen; /* a link that trained low, or ACS, points at the first */
};

struct fs_host_blame {
    struct fs_host_fault *faults;
    size_t count;
    int *fault_of; /* by path; FS_NONE for one that is fine, or slow beyond all that it crossed */
};

/* False only when out of memory. Always pair it with fs_host_blame_clear. */
bool fs_host_blame(const struct fs_loops *loops, struct fs_host_blame *blame);
void fs_host_blame_clear(struct fs_host_blame *blame);

/* Whether the part's link trained under what it was built for, and its paths ran into that. */
bool fs_link_holds_back(const struct fs_loops *loops, int part);

#endif
