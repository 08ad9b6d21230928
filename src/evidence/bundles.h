/*
 * Where routes are unknown or packets are sprayed, a slow cable shows only as a little less through
 * the cables that it shares the load with. This finds such bundles in a sweep.
 */
#ifndef FS_EVIDENCE_BUNDLES_H
#define FS_EVIDENCE_BUNDLES_H

#include "evidence/cables.h"

struct fs_weak_bundle {
    uint32_t legs[2 * FS_MAX_LEGS], leg_count; /* several, where the same flows crossed them */
    uint32_t readings;
    uint32_t slow_readings;    /* 0 where all were a little slow */
    float gbps, baseline_gbps; /* a flow's mean, and that of flows under like load elsewhere */
};

/* How much better readings are told by "these are bad more often", as a log likelihood. */
double fs_bundle_support(double bad, double all, double other_bad, double others);

#define FS_MOST_WEAK_BUNDLES 16

/* `sweep` is the evidence of a sweep. False when out of memory. */
bool fs_find_weak_bundles(struct fs_cable_evidence *sweep,
                          struct fs_weak_bundle found[FS_MOST_WEAK_BUNDLES], size_t *count);

#endif
