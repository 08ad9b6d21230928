#include "plan/window.h"

#include <math.h>

#include "base/array.h"

#define FEWEST_SLICES 4
#define SETTLED_ERROR 0.015 /* the mean's standard error: a tenth of the default threshold */

uint64_t fs_window_warm_up(uint64_t window)
{
    return FS_CLAMP(window / 50, 5 * FS_MILLISECOND, 200 * FS_MILLISECOND);
}

uint64_t fs_window_settling(uint64_t window)
{
    return FS_MIN(window / 2, 500 * FS_MILLISECOND);
}

bool fs_window_settled(uint64_t elapsed, uint32_t slices, double mean, double deviation)
{
    return elapsed >= FS_WINDOW_SHORTEST && slices >= FEWEST_SLICES && mean > 0 &&
           deviation / sqrt(slices) <= SETTLED_ERROR * mean;
}

bool fs_window_step_over(uint64_t elapsed, uint64_t half_settled_after, uint32_t settled,
                         uint32_t total)
{
    if (elapsed >= FS_WINDOW_LONGEST || (uint64_t)settled * 10 >= (uint64_t)total * 9)
        return true;
    return half_settled_after > 0 && elapsed >= half_settled_after + half_settled_after / 2;
}
