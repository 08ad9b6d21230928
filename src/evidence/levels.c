/*
 * A reading vouches for both its ports, so a port's best cells show the least that it can do. That
 * level is compared with the best that several ports of its link speed reach.
 */
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "evidence/stages.h"
#include "model/capacity.h"

#define FEWEST_AT_TOP 3 /* sides of ports, which takes two cells */

static float link_speed(const struct fs_run *run, uint32_t node, uint32_t rail)
{
    const struct fs_port *port = fs_run_port(run, node, rail);
    return (float)(fs_has_real_links(run) ? fmax(0, fs_port_allowed_gbps(port))
                                          : port->info.link_gbps);
}

static void count_cells(struct fs_rail_work *work, uint32_t node)
{
    struct fs_port_survey *port = &work->rail->ports[node];
    size_t latencies = 0;
    FS_EACH_PORT_EDGE (edge, &work->matrix, node) {
        port->cells++;
        port->failed_cells += !fs_status_has_rate(edge->status);
        if (fs_status_has_rate(edge->status))
            work->rail->last_worked = FS_MAX(work->rail->last_worked, edge->step);
        if (edge->latency_us > 0)
            work->values[latencies++] = edge->latency_us;
    }
    port->latency_us = fs_quantile(work->values, latencies, 0.5);
    port->full = NAN;
    work->rail->by_destination |=
        strcmp(fs_run_port(work->run, node, work->index)->info.link_layer, "InfiniBand") == 0;
}

/* How many ports of the rail have a speed in [low, high]. Stops counting at two. */
static uint32_t ports_with_speed(const struct fs_rail_work *work, float low, float high)
{
    uint32_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count && count < 2; node++) {
        float speed = link_speed(work->run, node, work->index);
        count += speed >= low && speed <= high;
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

/* The best has had the most luck with noise; a second look centres on the plateau. */
static float level_under(float *values, size_t count, float best, float same_rate)
{
    return plateau(values, count, plateau(values, count, best, same_rate), same_rate);
}

float fs_top_rate(float *rates, size_t count, float same_rate)
{
    if (count == 0)
        return NAN;
    size_t strays = FS_MIN(FEWEST_AT_TOP - 1, (count - 1) / 4) + count / 200;
    float top = fs_quantile(rates, count, 1 - (double)strays / (double)FS_MAX(count - 1, 1));
    return level_under(rates, count, top, same_rate);
}

/* Of equal cells, the witness is the partner with the first name. */
static void find_level(struct fs_rail_work *work, uint32_t node, unsigned side)
{
    struct fs_port_survey *port = &work->rail->ports[node];
    const struct fs_node *nodes = work->run->nodes;
    const struct fs_edge *best = NULL;
    size_t count = 0;
    FS_EACH_EDGE (edge, &work->matrix, node, side) {
        if (!(edge->gbps >= 0))
            continue;
        work->values[count++] = edge->gbps;
        if (!best || edge->gbps > best->gbps ||
            (edge->gbps == best->gbps &&
             strcmp(nodes[edge->peer].name, nodes[best->peer].name) < 0))
            best = edge;
    }
    port->witness[side] = best ? best->peer : FS_NONE;
    port->best[side] = best ? best->gbps : NAN;
    port->level[side] = level_under(work->values, count, port->best[side], work->same_rate);
}

static float top_level(struct fs_rail_work *work, float speed)
{
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        const struct fs_port_survey *port = &work->rail->ports[node];
        for (unsigned side = 0; port->speed == speed && side < FS_SIDES; side++)
            if (port->level[side] > 0)
                work->values[count++] = port->level[side];
    }
    return fs_top_rate(work->values, count, work->same_rate);
}

/*
 * A kind of link may have had only slower partners or loaded paths. It should still do as well as
 * slower kinds, and on real links reach the same share of its speed as any other kind.
 */
static float implied_level(const struct fs_rail_work *work, float speed, float other_speed,
                           float other_level)
{
    if (!fs_has_real_links(work->run) || other_speed <= 0)
        return speed >= other_speed ? other_level : NAN;
    return speed * fminf(other_level / other_speed, 1);
}

static void set_baselines(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    uint32_t nodes = work->run->node_count;
    size_t count = 0;
    for (uint32_t node = 0; node < nodes; node++)
        if (rail->ports[node].cells > 0)
            work->values[count++] = rail->ports[node].speed;
    rail->far_speed = count ? fs_quantile(work->values, count, 0.75) : 0;
    for (float speed = 0, next = INFINITY; isfinite(speed); speed = next, next = INFINITY) {
        float level = top_level(work, speed);
        for (struct fs_port_survey *port = rail->ports; port < rail->ports + nodes; port++) {
            next = port->speed > speed ? fminf(next, port->speed) : next;
            if (level > 0)
                port->full = fmaxf(
                    port->full,
                    port->speed == speed ? level : implied_level(work, port->speed, speed, level));
        }
    }
    rail->typical_gbps = rail->far_full = rail->top_gbps = NAN;
    for (const struct fs_port_survey *port = rail->ports; port < rail->ports + nodes; port++) {
        rail->typical_gbps = port->speed == rail->speed ? port->full : rail->typical_gbps;
        rail->far_full = port->speed == rail->far_speed ? port->full : rail->far_full;
        rail->top_gbps = fmaxf(rail->top_gbps, port->full);
    }
}

void fs_mark_weak(struct fs_rail_work *work, float line)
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

/* Many far cells just under a port's few near ones would drag its level down. */
void fs_survey_near_levels(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    if (rail->leaves.placed == 0)
        return;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        struct fs_port_survey *port = &rail->ports[node];
        for (unsigned side = 0; side < FS_SIDES; side++) {
            size_t count = 0;
            FS_EACH_EDGE (edge, &work->matrix, node, side)
                if (edge->gbps >= work->same_rate * port->best[side] &&
                    fs_is_near(rail, node, edge))
                    work->values[count++] = edge->gbps;
            port->level[side] = fmaxf(port->level[side], fs_quantile(work->values, count, 0.5));
        }
        port->full = NAN;
    }
    set_baselines(work);
    fs_mark_weak(work, work->same_rate);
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
    fs_mark_weak(work, work->same_rate);
}
