#include "evidence/polarisation.h"

#include <math.h>
#include <stdlib.h>

#define FLOWS_AN_UPLINK 4 /* fewer say nothing */
#define UNEVEN 0.67       /* of the uplinks in effect: more than a few being out of use */
#define DEVIATIONS 6

/* A silent hop may be the uplink that seems unused, so it counts towards each that it may be. */
static void count_flows(struct fs_wiring *wiring, double *flows)
{
    const struct fs_run *run = wiring->run;
    for (size_t i = 0; i < run->trace_count; i++) {
        const struct fs_trace *trace = &run->traces[i];
        struct fs_route route;
        if (!fs_wiring_route(wiring, fs_port_index(run, trace->src, trace->rail),
                             fs_port_index(run, trace->dst, trace->rail), trace->label, &route))
            continue;
        for (uint32_t leg = 0; leg < route.length; leg++) {
            const uint32_t *ways;
            size_t width = fs_wiring_ways(wiring, &route.legs[leg], &ways);
            for (size_t k = 0; k < width; k++)
                flows[ways[k]] += 1.0 / (double)width;
        }
    }
}

bool fs_find_polarised(struct fs_wiring *wiring, struct fs_polarised **found, size_t *count)
{
    double *flows = calloc(wiring->way_count + 1, sizeof *flows);
    *found = calloc(wiring->fabric->device_count + 1, sizeof **found);
    *count = 0;
    bool ready = flows && *found;
    if (ready && !wiring->traced.has_aliases)
        count_flows(wiring, flows);
    for (uint32_t device = 0; ready && device < wiring->fabric->device_count; device++) {
        double sum = 0, squares = 0, uplinks = 0;
        for (uint32_t i = wiring->first_ways[device]; i < wiring->first_ways[device + 1]; i++) {
            uint32_t way = wiring->ways[i];
            if (wiring->tiers[fs_way_to(wiring->fabric, way)->device] <= wiring->tiers[device] ||
                fs_cable_is_dead_end(wiring, way / 2))
                continue;
            uplinks++;
            sum += flows[way];
            squares += flows[way] * flows[way];
        }
        if (uplinks < 2 || sum < FLOWS_AN_UPLINK * uplinks)
            continue;
        /* Wilson and Hilferty's normal approximation of Pearson's statistic. */
        double freedom = uplinks - 1, spread = 2 / (9 * freedom);
        double pearson = squares * uplinks / sum - sum;
        double deviations = (cbrt(pearson / freedom) - 1 + spread) / sqrt(spread);
        double used = sum * sum / squares;
        if (deviations > DEVIATIONS && used < UNEVEN * uplinks)
            (*found)[(*count)++] =
                (struct fs_polarised){device, (uint32_t)lround(sum), (uint32_t)uplinks, used};
    }
    free(flows);
    return ready;
}
