/* What --check can tell of a sweep, or of a training job, before either has run. */
#ifndef FS_DIAGNOSE_FORESIGHT_H
#define FS_DIAGNOSE_FORESIGHT_H

#include "verdict/verdict.h"

/* Adds set-up findings from the ports' pings and the nodes' limits. False: out of memory. */
bool fs_foresee(const struct fs_run *run, struct fs_verdict *verdict);

#endif
