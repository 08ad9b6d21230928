/* Whether a group of edges is slower than groups like it by more than collisions explain. */
#ifndef FS_EVIDENCE_SHORTFALL_H
#define FS_EVIDENCE_SHORTFALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each edge's share of its due. All zero is empty. */
struct fs_share_tally {
    double sum, squares;
    uint32_t count;
    uint32_t sort; /* groups of one sort are alike */
};

static inline void fs_share_tally_add(struct fs_share_tally *tally, double share)
{
    tally->sum += share;
    tally->squares += share * share;
    tally->count++;
}

static inline double fs_share_tally_mean(const struct fs_share_tally *tally)
{
    return tally->sum / tally->count;
}

/* The mean of its like if that of `own`, one of at most 4,096, lies under `limit` of it; else NAN.
 */
double fs_shortfall(const struct fs_share_tally *tallies, size_t count,
                    const struct fs_share_tally *own, double limit);

#endif
