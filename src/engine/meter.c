#include "engine/meter.h"

#include <math.h>

#include "base/array.h"
#include "plan/window.h"

#define SLICES_IN_FIXED_WINDOW 20
/*
 * Completions can fall half a lump behind, or catch up, and stay so. More slices do not reveal
 * that; only more lumps dilute it.
 */
#define FEWEST_LUMPS 14
#define LATENESS_LUMPS 0.33 /* what it adds to the deviation of a slice's bytes */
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

static double rate_between(struct fs_mark start, struct fs_mark end)
{
    return (double)(end.bytes - start.bytes) / (double)FS_MAX(end.time - start.time, 1);
}

static void end_slice(struct fs_meter *meter, struct fs_mark end)
{
    double rate = rate_between(meter->last, end);
    double from_mean = rate - meter->slice_mean;
    if (meter->slices > 0)
        meter->slice_steps += (rate - meter->latest_slice) * (rate - meter->latest_slice);
    meter->latest_slice = rate;
    meter->slices++;
    meter->slice_mean += from_mean / meter->slices;
    meter->slice_squares += from_mean * (rate - meter->slice_mean);
    meter->slowest = fmin(meter->slowest, rate);
    meter->last = end;
}

/*
 * A late boundary makes one slice slow and the next one fast, which cancels in the mean. So the
 * deviation is discounted, by up to half, as far as neighbouring slices pull against each other.
 */
static double lasting_deviation(const struct fs_meter *meter)
{
    double squares = meter->slice_squares;
    double neighbours = squares - meter->slice_steps / 2; /* their covariance, summed */
    return sqrt(FS_CLAMP(squares + 2 * neighbours, squares / 4, squares) / (meter->slices - 1));
}

static bool has_settled(const struct fs_meter *meter)
{
    uint64_t bytes = meter->last.bytes - meter->first.bytes;
    if (meter->slices < 2 || bytes < FEWEST_LUMPS * meter->grain)
        return false;
    double lumps_in_slice = (double)bytes / meter->slices / (double)FS_MAX(meter->grain, 1);
    double lateness = LATENESS_LUMPS / lumps_in_slice * meter->slice_mean;
    double deviation = lasting_deviation(meter);
    return fs_window_settled(meter->last.time - meter->first.time, meter->slices, meter->slice_mean,
                             sqrt(fmax(0, deviation * deviation - lateness * lateness)));
}

static bool fills_slice(const struct fs_meter *meter, struct fs_mark end)
{
    return end.time - meter->last.time >= meter->slice_length &&
           end.bytes - meter->last.bytes >= meter->grain;
}

static bool fills_window(const struct fs_meter *meter, struct fs_mark end)
{
    return meter->window > 0 && end.time - meter->first.time >= meter->window;
}

static bool boundary_is_due(const struct fs_meter *meter)
{
    if (meter->first.time == 0)
        return meter->latest.time >= meter->warm_at + (meter->ramping ? LONGEST_RAMP : 0);
    return fills_slice(meter, meter->latest) || fills_window(meter, meter->latest);
}

static void set_boundary(struct fs_meter *meter, struct fs_mark mark)
{
    if (meter->first.time == 0) {
        meter->first = meter->last = mark;
        return;
    }
    if (fills_slice(meter, mark))
        end_slice(meter, mark);
    meter->last = mark;
    if (fills_window(meter, mark))
        meter->settled = meter->closed = true;
    else if (meter->window == 0)
        meter->settled |= has_settled(meter);
}

/*
 * Completions come late by varying amounts, and in lumps when acknowledgements queue behind the
 * other side's data. So a boundary is the least late completion of the next lump's worth.
 */
void fs_meter_add(struct fs_meter *meter, uint64_t now, uint64_t bytes)
{
    meter->latest = (struct fs_mark){now, meter->latest.bytes + bytes};
    if (meter->closed)
        return;
    if (meter->seek_until == 0) {
        if (!boundary_is_due(meter))
            return;
        meter->least_late = meter->latest;
        meter->seek_until = meter->latest.bytes - bytes + FS_MAX(meter->grain, 1);
    } else if (rate_between(meter->least_late, meter->latest) >=
               rate_between((struct fs_mark){meter->started, 0}, meter->latest)) {
        meter->least_late = meter->latest;
    }
    if (meter->latest.bytes >= meter->seek_until) {
        meter->seek_until = 0;
        set_boundary(meter, meter->least_late);
    }
}

void fs_meter_close(struct fs_meter *meter, uint64_t now)
{
    if (meter->closed)
        return;
    meter->closed = true;
    if (meter->first.time == 0 || meter->latest.bytes == meter->first.bytes)
        return;
    /* Timing to the last boundary would hide a link that had stopped since. */
    double lump_time = (double)meter->grain / rate_between(meter->first, meter->latest);
    if (now - meter->last.time > 2 * meter->slice_length + 4 * (uint64_t)lump_time) {
        end_slice(meter, (struct fs_mark){now, meter->latest.bytes});
        meter->settled = false;
    }
}

struct fs_rate fs_meter_rate(const struct fs_meter *meter)
{
    if (meter->last.bytes == meter->first.bytes)
        return (struct fs_rate){meter->latest.bytes, meter->latest.time - meter->started, -1,
                                false};
    double slowest = fmin(meter->slowest, rate_between(meter->first, meter->last));
    return (struct fs_rate){meter->last.bytes - meter->first.bytes,
                            meter->last.time - meter->first.time,
                            meter->slices ? (int64_t)(slowest * 8e9) : -1, meter->settled};
}

void fs_meter_share(const struct fs_meter *meter, struct fs_flow *flows, size_t count)
{
    uint64_t totals[2] = {0};
    for (size_t i = 0; i < count; i++) {
        totals[0] += meter->flow_bytes[0][i];
        totals[1] += meter->flow_bytes[1][i];
    }
    bool inside = totals[1] > 0;
    double scale = (double)fs_meter_rate(meter).bytes / (double)FS_MAX(totals[inside], 1);
    for (size_t i = 0; i < count; i++)
        flows[i].bytes = (uint64_t)ceil((double)meter->flow_bytes[inside][i] * scale);
}
