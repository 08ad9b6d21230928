#include "topology/latencies.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

/* A histogram whose bins are each 1% wider than the last, from a nanosecond up. */
#define BINS 2400
#define BINS_IN_E 100.0f
#define GAP_BINS 10       /* between two classes */
#define FARTHER_BINS 20   /* from the middle of a class to the start of the next */
#define WIDEST_CLASS 30   /* between its deciles */
#define STRAYS_IN_GAP 100 /* one reading in this many may fall into it */
#define FEWEST_READINGS 6

struct histogram {
    uint64_t below[BINS + 1];
};

static size_t bin_of(float latency_us)
{
    return (size_t)FS_CLAMP(BINS_IN_E * logf(1000 * latency_us), 0, BINS - 1);
}

/* The bin that holds a quantile of the readings under the bin `end`. */
static size_t quantile_bin(const struct histogram *histogram, size_t end, double quantile)
{
    size_t bin = 0;
    while ((double)histogram->below[bin + 1] < quantile * (double)histogram->below[end])
        bin++;
    return bin;
}

static bool is_tight(const struct histogram *histogram, size_t end)
{
    return quantile_bin(histogram, end, 0.9) - quantile_bin(histogram, end, 0.1) <= WIDEST_CLASS;
}

/* The first bin of the first gap with a class on either side, or 0. */
static size_t find_gap(const struct histogram *histogram)
{
    for (size_t bin = 1; bin + GAP_BINS < BINS; bin++) {
        uint64_t lower = histogram->below[bin];
        uint64_t higher = histogram->below[BINS] - histogram->below[bin + GAP_BINS];
        uint64_t inside = histogram->below[bin + GAP_BINS] - lower;
        if (FS_MIN(lower, higher) >= 2 && STRAYS_IN_GAP * inside <= FS_MIN(lower, higher) &&
            bin + GAP_BINS >= quantile_bin(histogram, bin, 0.5) + FARTHER_BINS)
            return bin;
    }
    return 0;
}

/* Names that follow the leaves crowd near pairs into a few steps, so this goes by the others. */
static bool count_mates(struct fs_leaves *leaves, const struct fs_run *run,
                        const struct fs_matrix *matrix)
{
    size_t steps = run->step_count + 1;
    float *near = calloc(2 * steps, sizeof *near);
    if (!near)
        return false;
    float *all = near + steps;
    for (uint32_t node = 0; node < run->node_count; node++) {
        FS_EACH_EDGE (edge, matrix, node, FS_TX) {
            size_t step = matrix->timed ? edge->step : 0;
            near[step] += (float)(edge->latency_us <= leaves->near_latency_us);
            all[step] += (float)(edge->latency_us > 0);
        }
    }
    size_t count = 0;
    for (size_t step = 0; step < steps; step++)
        if (all[step] > 0)
            near[count++] = near[step] / all[step];
    leaves->mates = fs_quantile(near, count, 0.25) * (float)(leaves->ports - 1);
    free(near);
    return true;
}

bool fs_read_latencies(struct fs_leaves *leaves, const struct fs_run *run,
                       const struct fs_matrix *matrix)
{
    leaves->near_latency_us = NAN;
    /* A processor's delays swamp those of a switch. */
    if (fs_run_is_software(run))
        return true;
    struct histogram histogram = {0};
    for (uint32_t node = 0; node < run->node_count; node++)
        FS_EACH_EDGE (edge, matrix, node, FS_TX)
            if (edge->latency_us > 0)
                histogram.below[bin_of(edge->latency_us) + 1]++;
    for (size_t bin = 0; bin < BINS; bin++)
        histogram.below[bin + 1] += histogram.below[bin];
    size_t gap = find_gap(&histogram);
    if (histogram.below[BINS] < FEWEST_READINGS || !is_tight(&histogram, gap ? gap : BINS))
        return true;
    leaves->one_distance = gap == 0;
    if (gap == 0)
        return true;
    leaves->near_latency_us = expf(((float)gap + GAP_BINS / 2.0f) / BINS_IN_E) / 1000;
    return count_mates(leaves, run, matrix);
}
