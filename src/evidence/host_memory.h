/* In a run from GPU memory: what each port did when it was retested from host memory. */
#ifndef FS_EVIDENCE_HOST_MEMORY_H
#define FS_EVIDENCE_HOST_MEMORY_H

#include "evidence/survey.h"

/* Of one direction of one port. */
struct fs_host_trial {
    uint32_t tries, corrupt;
    const struct fs_cell *best;  /* NULL if none had a rate */
    bool fine;                   /* that one vouches for the port, its cable and its partner */
    const struct fs_cell *again; /* the same pair afterwards, from the GPUs once more; or NULL */
    bool slow_again;
};

typedef struct fs_host_trial fs_host_trials[FS_SIDES];

/* Indexed like run->ports. The caller frees it. NULL when out of memory. */
fs_host_trials *fs_host_trials_create(const struct fs_survey *survey);

/* The fastest reading from host memory on a rail, or NAN. */
float fs_rail_host_gbps(const struct fs_run *run, uint32_t rail);

#endif
