#include "engine/pace.h"

#include <math.h>

#include "base/array.h"
#include "base/clock.h"

#define MIDDLE_WINDOW 1048576.0
#define FIRST_WINDOW 32768
#define SMALLEST_WINDOW 8192.0
#define RAMP_EPOCH (200 * FS_MICROSECOND)
#define STEADY_EPOCH (10 * FS_MILLISECOND)

static double window_for(double bytes_per_second, double scale)
{
    double slow = 0.77 * pow(bytes_per_second, 0.8);
    double fast = 42 * sqrt(bytes_per_second);
    return FS_CLAMP(slow, SMALLEST_WINDOW, scale * fmax(fast, MIDDLE_WINDOW));
}

void fs_pace_start(struct fs_pace *pace, double scale, uint64_t now)
{
    *pace = (struct fs_pace){
        .window = FIRST_WINDOW, .ramping = true, .scale = scale, .epoch_start = now};
}

void fs_pace_offer(struct fs_pace *pace, double rate)
{
    if (rate <= 0)
        return;
    pace->window = pace->least_window = (uint64_t)window_for(rate, pace->scale);
    pace->rate = rate;
    pace->ramping = false;
}

bool fs_pace_add(struct fs_pace *pace, uint64_t now, uint64_t bytes)
{
    pace->epoch_bytes += bytes;
    uint64_t elapsed = now - pace->epoch_start;
    if (pace->ramping ? elapsed < RAMP_EPOCH || pace->epoch_bytes < pace->window
                      : elapsed < STEADY_EPOCH || pace->epoch_bytes < 2 * pace->window)
        return false;

    double rate = (double)pace->epoch_bytes / fs_seconds(elapsed);
    pace->rate = pace->ramping ? rate : (pace->rate + rate) / 2;
    double wanted = window_for(pace->rate, pace->scale);
    /* No more than doubling, since a shaper or a switch buffer takes the first bytes at any speed.
     */
    pace->ramping = pace->ramping && wanted > 2 * (double)pace->window;
    pace->window = FS_CLAMP((uint64_t)wanted, pace->least_window, 2 * pace->window);
    pace->epoch_start = now;
    pace->epoch_bytes = 0;
    return true;
}

uint64_t fs_pace_share(uint64_t own_window, uint64_t peer_window)
{
    /* Bounded, so that a direction that really is slow still drains promptly. */
    return FS_CLAMP(peer_window, own_window, 4 * own_window);
}
