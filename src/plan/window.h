/* When a reading has settled, and when a step may end. The simulated fabric uses the same rules. */
#ifndef FS_PLAN_WINDOW_H
#define FS_PLAN_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define FS_WINDOW_SHORTEST (200 * FS_MILLISECOND)
#define FS_WINDOW_LONGEST (5 * FS_SECOND)
#define FS_WINDOW_SLICE (20 * FS_MILLISECOND) /* the shortest slice of a window */

/* A port's retest has a fixed window, which is short where the whole run is to take a minute. */
static inline uint64_t fs_window_of_retests(bool cables)
{
    return cables ? FS_SECOND : FS_WINDOW_LONGEST;
}

/* The time to leave out before a window of this length. */
uint64_t fs_window_warm_up(uint64_t window);

/* The same where the load overfills a queue, since congestion control must settle first. */
uint64_t fs_window_settling(uint64_t window);

/* Whether a window's slices, by their count, mean and standard deviation, pin down its rate. */
bool fs_window_settled(uint64_t elapsed, uint32_t slices, double mean, double deviation);

/*
 * Whether an adaptive step is over. A bad port is in every step, so the last few readings are not
 * waited for. `half_settled_after` is when half had settled, or 0 if they have not yet.
 */
bool fs_window_step_over(uint64_t elapsed, uint64_t half_settled_after, uint32_t settled,
                         uint32_t total);

#endif
