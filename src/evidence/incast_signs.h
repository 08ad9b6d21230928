/* What the counters of a receiver and of its senders did during each incast. */
#ifndef FS_EVIDENCE_INCAST_SIGNS_H
#define FS_EVIDENCE_INCAST_SIGNS_H

#include "evidence/incasts.h"
#include "store/store.h"

/* A count is NAN where the port has no such counter, or it could not be put on one step. */
struct fs_incast_signs {
    float marks, cnps_sent, sequence_errors, discards; /* at the receiver */
    float pauses, retransmits;                         /* of all senders */
    uint32_t paused_senders, losing_senders;
    float cnps_handled[FS_MAX_PEERS]; /* by sender */
};

/* Fills signs[i] for incasts[i]. `store` is NULL where there are no counters. */
bool fs_incast_signs_read(struct fs_store *store, const struct fs_run *run,
                          const struct fs_incast *incasts, size_t count,
                          struct fs_incast_signs *signs, struct fs_error *error);

#endif
