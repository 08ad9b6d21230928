#include "engine/meter.h"

#include <math.h>

#include "base/array.h"
#include "plan/window.h"

#define SLICES_IN_FIXED_WINDOW 20
#define LUMPS_IN_SLICE 2
#define LONGEST_RAMP (500 * FS_MILLISECOND)

void fs_meter_start(struct fs_meter *meter, uint64_t window, uint64_t now)
{
    *meter = (struct fs_meter){
        .window = window,
        .slice_length = FS_MAX(window / SLICES_IN_FIXED_WINDOW, FS_WINDOW_SLICE),
        .started = now,
        .warm_at = now + fs_window_warm_up(window ? window : FS_WINDOW_SHORTEST),
        .latest = {now, 0},
        .slowest = INFINITY,
    };
}

static void end_slice(struct fs_meter *meter, struct fs_mark end)
{
    double rate = (double)(end.bytes - meter->slice_start.bytes) /
                  (double)(end.time - meter->slice_start.time);
    double from_mean = rate - meter->slice_mean;
    meter->slices++;
    meter->slice_mean += from_mean / meter->slices;
    meter->slice_squares += from_mean * (rate - meter->slice_mean);
    meter->slowest = fmin(meter->slowest, rate);
    meter->slice_start = end;
}

void fs_meter_add(struct fs_meter *meter, uint64_t now, uint64_t bytes)
{
    meter->latest = (struct fs_mark){now, meter->latest.bytes + bytes};
    if (meter->closed)
        return;
    if (meter->first.time == 0) {
        if (now >= meter->warm_at + (meter->ramping ? LONGEST_RAMP : 0))
            meter->first = meter->slice_start = meter->last = meter->latest;
        return;
    }
    meter->last = meter->latest;
    uint64_t elapsed = now - meter->first.time;
    if (now - meter->slice_start.time >= meter->slice_length &&
        meter->last.bytes - meter->slice_start.bytes >= LUMPS_IN_SLICE * meter->grain) {
        end_slice(meter, meter->last);
        if (meter->window == 0 && meter->slices > 1)
            meter->settled |= fs_window_settled(elapsed, meter->slices, meter->slice_mean,
                                                sqrt(meter->slice_squares / (meter->slices - 1)));
    }
    if (meter->window > 0 && elapsed >= meter->window)
        meter->settled = meter->closed = true;
}

void fs_meter_close(struct fs_meter *meter, uint64_t now)
{
    if (meter->closed)
        return;
    meter->closed = true;
    if (meter->last.bytes == meter->first.bytes)
        return;
    /* Timing to the last completion would hide a link that had stopped since. */
    double lump_time = (double)meter->grain * (double)(meter->last.time - meter->first.time) /
                       (double)(meter->last.bytes - meter->first.bytes);
    if (now - meter->last.time > 2 * meter->slice_length + 4 * (uint64_t)lump_time) {
        meter->last.time = now;
        end_slice(meter, meter->last);
        meter->settled = false;
    }
}

struct fs_rate fs_meter_rate(const struct fs_meter *meter)
{
    uint64_t bytes = meter->last.bytes - meter->first.bytes;
    if (!meter->settled && bytes <= meter->grain)
        return (struct fs_rate){meter->latest.bytes, meter->latest.time - meter->started, -1,
                                false};
    uint64_t nanoseconds = meter->last.time - meter->first.time;
    double slowest = fmin(meter->slowest, (double)bytes / (double)nanoseconds);
    return (struct fs_rate){bytes, nanoseconds, meter->slices ? (int64_t)(slowest * 8e9) : -1,
                            meter->settled};
}
