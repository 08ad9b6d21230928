/* How much healthy readings vary. Faults and load only ever lower a reading, so it is read at the
 * top. */
#include "base/array.h"
#include "evidence/stages.h"

#define NOISE_DEVIATIONS 3.0f
#define FEWEST_NEAR_CELLS 6

float fs_slow_limit(double threshold, float noise)
{
    return fminf((float)(1 - threshold / 100), expf(-NOISE_DEVIATIONS * noise));
}

float fs_healthy_limit(double threshold, float noise)
{
    return fmaxf(fs_slow_limit(threshold, noise),
                 (float)(1 - fmax(threshold, FS_WIDEST_THRESHOLD) / 100));
}

/* The gap between a port's two best cells, in units of what normal noise leaves among that many. */
static float top_gap(const struct fs_rail_work *work, uint32_t node, unsigned side, bool all)
{
    float first = 0;
    float second = 0;
    uint32_t count = 0;
    FS_EACH_EDGE (edge, &work->matrix, node, side) {
        if (all ? isnan(edge->gbps) : !fs_edge_is_fair(work->rail, edge, side))
            continue;
        float share = fs_edge_share(work->rail, node, edge);
        second = FS_MAX(second, FS_MIN(first, share));
        first = FS_MAX(first, share);
        count++;
    }
    return second > 0 ? logf(first / second) / (0.24f + 1.4f / (float)count) : NAN;
}

/* Between sound ports, or between all. */
static float noise_in_gaps(struct fs_rail_work *work, bool all)
{
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        for (unsigned side = 0; (all || fs_is_sound(work->rail, node)) && side < FS_SIDES; side++) {
            work->values[count] = top_gap(work, node, side, all);
            count += work->values[count] >= 0;
        }
    }
    /* Among a few ports, two dips are enough to move the median. */
    float lower_quartile = fs_quantile(work->values, count, 0.25);
    return fminf(fs_quantile(work->values, count, 0.5), 3 * lower_quartile);
}

/* The standard deviation of normal values that would leave the upper quartile where it is. */
static float upper_spread(float *values, size_t count)
{
    return logf(fs_quantile(values, count, 0.75) / fs_quantile(values, count, 0.5)) / 0.674f;
}

static float noise_inside_leaves(struct fs_rail_work *work)
{
    const struct fs_rail_survey *rail = work->rail;
    size_t count = 0;
    for (uint32_t node = 0; rail->leaves.placed > 0 && node < work->run->node_count; node++)
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
            if (fs_is_sound(rail, node) && fs_edge_is_fair(rail, edge, FS_TX) &&
                fs_is_near(rail, node, edge))
                work->values[count++] = fs_edge_share(rail, node, edge);
    return count >= FEWEST_NEAR_CELLS ? upper_spread(work->values, count) : NAN;
}

static float noise_in_levels(struct fs_rail_work *work)
{
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        const struct fs_port_survey *port = &work->rail->ports[node];
        for (unsigned side = 0; side < FS_SIDES; side++)
            if (port->level[side] >= work->same_rate * port->full)
                work->values[count++] = port->level[side] / port->full;
    }
    return fmaxf(0, upper_spread(work->values, count));
}

void fs_survey_noise(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    float in_levels = noise_in_levels(work);
    /* Where ports agree on their level, a gap under it is a small leaf and not noise. */
    float in_cells = fminf(noise_in_gaps(work, false), 4 * in_levels + 0.02f);
    rail->noise = fmaxf(fminf(in_cells, noise_inside_leaves(work)), in_levels);
    /* Where not even two ports agree on the top, it may be no more than a lucky reading. */
    uint32_t sound = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        sound += fs_is_sound(rail, node);
    if (sound < 2)
        rail->noise = fmaxf(rail->noise, noise_in_gaps(work, true));
    /* One pair has nothing to be compared with but its other direction. */
    if (rail->leaves.ports == 2)
        rail->noise = -logf(fs_healthy_limit(work->survey->threshold, INFINITY)) / NOISE_DEVIATIONS;
    work->limit = fs_healthy_limit(work->survey->threshold, rail->noise);
    /* A candidate need only come near the limit: the retest is the better measurement. */
    fs_mark_weak(work, 1 - (1 - work->limit) * 2 / 3);
}
