/* The usual full-duplex rate between the ports of a run that are under no suspicion. */
#ifndef FS_STANDING_HEALTHY_H
#define FS_STANDING_HEALTHY_H

#include "verdict/verdict.h"

struct fs_healthy_rates {
    const struct fs_run *run;
    const struct fs_verdict *verdict;
    bool doubted[FS_MAX_NODES]; /* more may be set before the first question */
    struct {
        uint32_t rail;
        double link_gbps, gbps;
    } known[4 * FS_MAX_RAILS];
    size_t known_count;
};

void fs_healthy_rates_start(struct fs_healthy_rates *rates, const struct fs_run *run,
                            const struct fs_verdict *verdict);

/* For the port's rail and link speed; 0 where the run has no such pair. */
double fs_healthy_rate_like(struct fs_healthy_rates *rates, uint32_t node, uint32_t rail);

/* What the port should reach once it is well, though its fault may have changed its link speed. */
double fs_healthy_rate_due(struct fs_healthy_rates *rates, uint32_t node, uint32_t rail);

#endif
