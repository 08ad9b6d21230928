/* An incast run's edges, gathered by receiver and step, and what their rates alone show. */
#ifndef FS_EVIDENCE_INCASTS_H
#define FS_EVIDENCE_INCASTS_H

#include "evidence/edges.h"

enum fs_incast_symptom {
    FS_INCAST_SLOW,    /* the sum falls short */
    FS_INCAST_UNFAIR,  /* a sender got under half of an equal share */
    FS_INCAST_BLOCKED, /* the victim lost rate */
    FS_INCAST_SYMPTOM_COUNT,
};

/* One receiver in one step. It points into the run. */
struct fs_incast {
    uint32_t step, port;
    const struct fs_pattern_edge *senders[FS_MAX_PEERS];
    uint32_t sender_count;
    bool whole; /* every sender has a rate */
    float sum_gbps, due_gbps;
    const struct fs_pattern_edge *poorest;
    float fairness; /* its rate over an equal share */
    const struct fs_pattern_edge *victim,
        *quiet;        /* the same flow with the incast and without; or NULL */
    float victim_kept; /* NAN without both */
    bool shows[FS_INCAST_SYMPTOM_COUNT];
};

/* In step order. The caller frees *incasts. False only when out of memory. */
bool fs_incasts_gather(const struct fs_edge_survey *survey, struct fs_incast **incasts,
                       size_t *count);

#endif
