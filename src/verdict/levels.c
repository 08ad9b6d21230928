/*
 * A cell is bounded by its sender, its receiver and its path, so a port's best cells show what the
 * port itself can do. That level is compared with the levels of ports that have its link speed.
 */
#include <math.h>

#include "base/array.h"
#include "verdict/stages.h"

#define ALWAYS_WORTH_A_RETEST 0.65f /* of the baseline, however noisy the run */

static float link_speed(const struct fs_run *run, uint32_t node, uint32_t rail)
{
    return (float)fs_run_port(run, node, rail)->info.link_gbps;
}

static void count_cells(struct fs_rail_work *work, uint32_t node)
{
    struct fs_port_survey *port = &work->rail->ports[node];
    size_t latencies = 0;
    FS_EACH_PORT_EDGE (edge, &work->matrix, node) {
        port->cells++;
        port->failed_cells += !fs_status_has_rate(edge->status);
        if (edge->latency_us > 0)
            work->values[latencies++] = edge->latency_us;
    }
    port->latency_us = fs_quantile(work->values, latencies, 0.5);
    port->group = port->witness = FS_NONE;
    port->full = NAN;
    work->rail->measured_ports += port->cells > 0;
}

/* How many measured ports of the rail have a speed in [low, high]. Stops counting at two. */
static uint32_t ports_with_speed(const struct fs_rail_work *work, float low, float high)
{
    uint32_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count && count < 2; node++) {
        float speed = link_speed(work->run, node, work->index);
        count += work->rail->ports[node].cells > 0 && speed >= low && speed <= high;
    }
    return count;
}

/* A link that is alone at its speed, or under its node's other links, has trained down. */
static bool trained_down(const struct fs_rail_work *work, uint32_t node, float speed)
{
    if (speed >= work->rail->speed)
        return false;
    for (uint32_t rail = 0; rail < work->run->rail_count; rail++)
        if (link_speed(work->run, node, rail) == work->rail->speed)
            return true;
    return ports_with_speed(work, speed, speed) < 2;
}

static void choose_speeds(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        if (rail->ports[node].cells > 0 && link_speed(work->run, node, work->index) > 0)
            work->values[count++] = link_speed(work->run, node, work->index);
    rail->speed = count ? fs_quantile(work->values, count, 0.5) : 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        float speed = link_speed(work->run, node, work->index);
        bool has_no_equal = speed > rail->speed && ports_with_speed(work, speed, INFINITY) < 2;
        bool odd = speed <= 0 || has_no_equal || trained_down(work, node, speed);
        rail->ports[node].speed = odd ? rail->speed : speed;
    }
}

/* The median of the values that are the same rate as `top`, moved to the front. */
static float plateau(float *values, size_t count, float top, float same_rate)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        float value = values[i];
        if (value >= top * same_rate) {
            values[i] = values[kept];
            values[kept++] = value;
        }
    }
    return fs_quantile(values, kept, 0.5);
}

static void find_level(struct fs_rail_work *work, uint32_t node, unsigned side)
{
    struct fs_port_survey *ports = work->rail->ports;
    size_t count = 0;
    float best = -1;
    FS_EACH_EDGE (edge, &work->matrix, node, side) {
        if (edge->gbps >= 0 && ports[edge->peer].speed >= ports[node].speed) {
            work->values[count++] = edge->gbps;
            best = FS_MAX(best, edge->gbps);
        }
    }
    ports[node].best[side] = count ? best : NAN;
    /* The best cell has had the most luck with noise; a second look centres on the plateau. */
    float level = plateau(work->values, count, best, fs_same_rate(work));
    ports[node].level[side] = plateau(work->values, count, level, fs_same_rate(work));
}

static size_t gather_levels(struct fs_rail_work *work, float speed, bool with_targets)
{
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        const struct fs_port_survey *port = &work->rail->ports[node];
        if (port->speed != speed || (work->run->nodes[node].target && !with_targets))
            continue;
        for (unsigned side = 0; side < FS_SIDES; side++)
            if (port->level[side] > 0)
                work->values[count++] = port->level[side];
    }
    return count;
}

/* The nodes that --nodes asks about are in doubt, so they stay out of the baseline if they can. */
static size_t gather_baseline(struct fs_rail_work *work, float speed)
{
    size_t count = gather_levels(work, speed, false);
    return count < (size_t)2 * FS_SIDES ? gather_levels(work, speed, true) : count;
}

/* The median level of the next slower kind of link, or NAN if there is none. */
static float slower_links_level(struct fs_rail_work *work, float speed)
{
    float slower = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        if (work->rail->ports[node].speed < speed)
            slower = fmaxf(slower, work->rail->ports[node].speed);
    return fs_quantile(work->values, slower > 0 ? gather_baseline(work, slower) : 0, 0.5);
}

/* Links that slower ones outrun are no baseline while some of their kind do better. */
static float usual_level(struct fs_rail_work *work, float speed)
{
    float slower = slower_links_level(work, speed);
    size_t count = gather_baseline(work, speed);
    float median = fs_quantile(work->values, count, 0.5);
    float top = fs_quantile(work->values, count, 0.9);
    bool outrun = median < fs_same_rate(work) * slower && top > slower;
    return plateau(work->values, count, outrun ? top : median, fs_same_rate(work));
}

static void set_baselines(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    rail->typical_gbps = usual_level(work, rail->speed);
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        if (rail->ports[node].cells > 0)
            work->values[count++] = rail->ports[node].speed;
    rail->far_speed = count ? fs_quantile(work->values, count, 0.75) : 0;
    rail->far_full = usual_level(work, rail->far_speed);
    float speed = rail->speed;
    float full = rail->typical_gbps;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        struct fs_port_survey *port = &rail->ports[node];
        if (port->speed != rail->speed && port->speed != speed) {
            speed = port->speed;
            full = usual_level(work, speed);
        }
        port->full = port->speed == rail->speed ? rail->typical_gbps : full;
    }
}

static void mark_weak(struct fs_rail_work *work, float line)
{
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        struct fs_port_survey *port = &work->rail->ports[node];
        port->concerns = 0;
        for (unsigned side = 0; side < FS_SIDES; side++)
            if (port->level[side] < line * port->full)
                port->concerns |= 1u << side;
    }
}

size_t fs_gather_latencies(struct fs_rail_work *work)
{
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        if (work->rail->ports[node].latency_us > 0)
            work->values[count++] = work->rail->ports[node].latency_us;
    return count;
}

void fs_survey_levels(struct fs_rail_work *work)
{
    for (uint32_t node = 0; node < work->run->node_count; node++)
        count_cells(work, node);
    work->rail->latency_us = fs_quantile(work->values, fs_gather_latencies(work), 0.5);
    choose_speeds(work);
    for (uint32_t node = 0; node < work->run->node_count; node++)
        for (unsigned side = 0; side < FS_SIDES; side++)
            find_level(work, node, side);
    set_baselines(work);
    mark_weak(work, fs_same_rate(work));
}

/*
 * Slow paths and load only ever lower a cell, so noise is read at the top: from the gap between a
 * port's two best cells, in units of the gap that normal noise leaves among that many.
 */
static float top_gap(const struct fs_rail_work *work, uint32_t node, unsigned side)
{
    const struct fs_rail_survey *rail = work->rail;
    float first = 0;
    float second = 0;
    uint32_t count = 0;
    FS_EACH_EDGE (edge, &work->matrix, node, side) {
        if (!fs_edge_is_fair(rail, edge, side) ||
            (rail->group_count > 0 && !fs_same_group(rail, node, edge->peer)))
            continue;
        float share = fs_edge_share(rail, node, edge);
        second = FS_MAX(second, FS_MIN(first, share));
        first = FS_MAX(first, share);
        count++;
    }
    return second > 0 ? logf(first / second) / (0.24f + 1.4f / (float)count) : NAN;
}

static float noise_in_cells(struct fs_rail_work *work)
{
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        for (unsigned side = 0; fs_is_sound(work->rail, node) && side < FS_SIDES; side++) {
            work->values[count] = top_gap(work, node, side);
            count += work->values[count] >= 0;
        }
    }
    /* Among a few ports, two dips are enough to move the median. */
    float lower_quartile = fs_quantile(work->values, count, 0.25);
    return fminf(fs_quantile(work->values, count, 0.5), 3 * lower_quartile);
}

/* How far healthy ports differ, read from those above the usual level. */
static float noise_in_levels(struct fs_rail_work *work)
{
    size_t count = gather_levels(work, work->rail->speed, true);
    float upper_quartile = fs_quantile(work->values, count, 0.75);
    return logf(upper_quartile / work->rail->typical_gbps) / 0.674f;
}

static void find_medians(struct fs_rail_work *work, uint32_t node)
{
    struct fs_port_survey *ports = work->rail->ports;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        size_t count = 0;
        FS_EACH_EDGE (edge, &work->matrix, node, side)
            if (fs_edge_is_fair(work->rail, edge, side) &&
                ports[edge->peer].speed >= ports[node].speed)
                work->values[count++] = edge->gbps;
        ports[node].median[side] =
            count ? fs_quantile(work->values, count, 0.5) : ports[node].level[side];
    }
}

void fs_survey_noise(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    float in_cells = noise_in_cells(work);
    float in_levels = fmaxf(0, noise_in_levels(work));
    /* Where many ports agree on their level, a gap under it is a small leaf and not noise. */
    if (rail->measured_ports >= 12)
        in_cells = fminf(in_cells, 4 * in_levels + 0.02f);
    rail->noise = fmaxf(in_cells, in_levels);
    rail->limit = fs_slow_limit(work->threshold, rail->noise);
    /* A candidate need only come near the limit: the retest is the better measurement. */
    mark_weak(work, fmaxf(1 - (1 - rail->limit) * 2 / 3,
                          fminf(ALWAYS_WORTH_A_RETEST, fs_same_rate(work))));
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        find_medians(work, node);
        rail->weak_ports += (rail->ports[node].concerns & FS_WEAK) == FS_WEAK;
    }
}
