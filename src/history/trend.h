/* Whether a series has got worse than its own past, by more than its noise explains. */
#ifndef FS_HISTORY_TREND_H
#define FS_HISTORY_TREND_H

#include <stdbool.h>
#include <stddef.h>

#define FS_MAX_TREND_POINTS 1000
#define FS_MIN_TREND_POINTS 3

/* The standard deviation of one point, from differences between neighbours. Overwrites them. */
float fs_trend_noise(float *differences, size_t count);

/*
 * `badness` is a logarithm, oldest first, and NAN where a run has no figure. True if the last point
 * is worse than the older half by `least`, and the one before by half of that. `peer_noise` is how
 * much such series usually move, which a short one cannot tell by itself.
 */
bool fs_trend_worsens(const float *badness, size_t count, double least, double peer_noise);

/* The median of the older half of the points that are not NAN: what the last is compared with. */
float fs_trend_past(const float *values, size_t count);

#endif
