/* Which cables a run's traffic may have crossed, though it could not vouch for them one by one. */
#ifndef FS_STANDING_CROSSED_H
#define FS_STANDING_CROSSED_H

#include "verdict/verdict.h"

/* By the verdict's cables. The caller frees it. NULL when out of memory. */
bool *fs_cables_crossed(const struct fs_run *run, const struct fs_verdict *verdict);

#endif
