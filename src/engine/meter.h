/* Turns a stream of completions into a rate, timed from one completion to another. */
#ifndef FS_ENGINE_METER_H
#define FS_ENGINE_METER_H

#include <stdbool.h>
#include <stdint.h>

#include "model/step.h"

struct fs_rate {
    uint64_t bytes, nanoseconds;
    int64_t slowest_bps; /* -1 when the window held no whole slice */
    bool settled;
};

struct fs_mark {
    uint64_t time, bytes; /* a moment, and the bytes completed by then */
};

struct fs_meter {
    /* Set by the transport as its pace changes. */
    bool ramping;   /* prolongs the warm-up */
    uint64_t grain; /* bytes that may complete in one lump */

    bool settled; /* enough has been measured; a fixed window is then closed as well */
    bool closed;
    uint64_t window; /* 0 for adaptive */
    uint64_t slice_length;
    uint64_t started, warm_at;
    struct fs_mark latest;
    struct fs_mark first, last; /* the boundaries so far; first.time is 0 during warm-up */
    struct fs_mark least_late;  /* the next boundary, if nothing better comes by `seek_until` */
    uint64_t seek_until;        /* bytes; 0 while no boundary is due */
    uint32_t slices;
    double slice_mean, latest_slice, slowest; /* bytes a nanosecond */
    double slice_squares,
        slice_steps; /* squared differences: from the mean, from the slice before */
    uint64_t flow_bytes[2][FS_MAX_FLOWS]; /* outside the window, and inside it */
};

void fs_meter_start(struct fs_meter *meter, uint64_t window, uint64_t now);
void fs_meter_add(struct fs_meter *meter, uint64_t now, uint64_t bytes);

/* Says whose bytes the next fs_meter_add brings. */
static inline void fs_meter_credit(struct fs_meter *meter, uint32_t flow, uint64_t bytes)
{
    meter->flow_bytes[meter->first.time != 0 && !meter->closed][flow] += bytes;
}

/* Ends the window. Later completions count only if the link was too slow to have had one. */
void fs_meter_close(struct fs_meter *meter, uint64_t now);
struct fs_rate fs_meter_rate(const struct fs_meter *meter);

/* Divides the rate's bytes among the flows, as they came. */
void fs_meter_share(const struct fs_meter *meter, struct fs_flow *flows, size_t count);

#endif
