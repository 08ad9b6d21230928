/* What distance costs: the usual rates between groups, and whether they explain a weak port. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "verdict/stages.h"

#define CHANCE_OF_FALSE_MATES 0.02

/* A running mean of shares, for each group. */
struct mean {
    float sum;
    uint32_t count;
    uint32_t low; /* cells under the level of the port in question */
};

size_t fs_gather_far_samples(struct fs_rail_work *work, float unit)
{
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
            if (fs_is_far_sample(work->rail, node, edge))
                work->values[count++] = edge->gbps / unit;
    return count;
}

static void find_usual_rates(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    size_t count = fs_gather_far_samples(work, rail->far_full);
    rail->usual = fs_quantile(work->values, count, 0.5);
    rail->usual_low = fs_quantile(work->values, count, 0.25);
    rail->top_share = fs_quantile(work->values, count, 0.997);
    /* Loaded uplinks look like noise, so this goes by the threshold as it was given. */
    float limit = fs_slow_limit(work->threshold, 0);
    rail->crowded_screen =
        work->run->mode == FS_MODE_QUICK && !fs_is_software(work->run) &&
        (rail->usual_low < limit * limit || limit * rail->top_share > FS_NO_HIGHER);
}

static void estimate_leaf_size(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    float ports = (float)rail->measured_ports;
    size_t cells = 0;
    size_t fast = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX) {
            if (fs_is_sound(rail, node) && fs_is_sound(rail, edge->peer) &&
                fs_pair_full(rail, node, edge->peer) >= rail->far_full) {
                cells++;
                fast += fs_edge_share(rail, node, edge) >= fs_same_rate(work);
            }
        }
    }
    /* Lightly loaded paths between leaves add about one fast partner, which stands for itself. */
    rail->leaf_size = fminf(ports * (float)fast / (float)cells,
                            ports / (rail->group_count ? (float)rail->group_count : 3));
}

static void add_to_means(const struct fs_rail_work *work, uint32_t node, struct mean *means,
                         size_t *count)
{
    const struct fs_rail_survey *rail = work->rail;
    FS_EACH_PORT_EDGE (edge, &work->matrix, node) {
        int group = rail->ports[edge->peer].group;
        if (group == FS_NONE || !fs_is_far_sample(rail, node, edge))
            continue;
        float share = edge->gbps / rail->far_full;
        means[group].sum += share;
        means[group].count++;
        work->values[(*count)++] = share;
    }
}

/* A slow group lowers every other group's rate with it, so `reach` looks past the worst. */
static void measure_group(struct fs_rail_work *work, int index, struct mean *means)
{
    struct fs_rail_survey *rail = work->rail;
    struct fs_group *group = &rail->groups[index];
    size_t count = 0;
    memset(means, 0, rail->group_count * sizeof *means);
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        group->ports += rail->ports[node].group == index;
        if (rail->ports[node].group == index && fs_is_sound(rail, node)) {
            group->size++;
            add_to_means(work, node, means, &count);
        }
    }
    group->cells = (uint32_t)count;
    group->usual = fs_quantile(work->values, count, 0.5);
    count = 0;
    for (uint32_t other = 0; other < rail->group_count; other++)
        if (means[other].count > 0)
            work->values[count++] = means[other].sum / (float)means[other].count;
    group->reach = fs_quantile(work->values, count, 0.5);
}

/* The largest group that always sees the port's level on `sides`, and sees outsiders do worse. */
static int nearest_group(const struct fs_rail_work *work, uint32_t node, unsigned sides,
                         uint32_t fewest_cells, struct mean *means)
{
    const struct fs_rail_survey *rail = work->rail;
    const struct fs_port_survey *port = &rail->ports[node];
    memset(means, 0, rail->group_count * sizeof *means);
    for (unsigned side = 0; side < FS_SIDES; side++) {
        FS_EACH_EDGE (edge, &work->matrix, node, side) {
            const struct fs_port_survey *peer = &rail->ports[edge->peer];
            if (!(sides >> side & 1) || peer->group == FS_NONE || !fs_is_sound(rail, edge->peer) ||
                isnan(edge->gbps) || peer->speed < port->speed)
                continue;
            means[peer->group].sum += edge->gbps / rail->far_full;
            means[peer->group].count++;
            means[peer->group].low += edge->gbps < fs_same_rate(work) * port->level[side];
        }
    }
    int nearest = FS_NONE;
    for (uint32_t group = 0; group < rail->group_count; group++) {
        const struct mean *mean = &means[group];
        if (mean->count >= fewest_cells && 10 * mean->low <= mean->count &&
            mean->sum / (float)mean->count > 1.05f * rail->groups[group].reach &&
            (nearest == FS_NONE || mean->count > means[nearest].count))
            nearest = (int)group;
    }
    return nearest;
}

/* These two go by the means that nearest_group left. The first is a share of the port's cells. */
static double at_level_outside(const struct fs_rail_survey *rail, const struct mean *means, int own)
{
    uint32_t cells = 0;
    uint32_t low = 0;
    for (int group = 0; group < (int)rail->group_count; group++) {
        cells += group == own ? 0 : means[group].count;
        low += group == own ? 0 : means[group].low;
    }
    return 1 - (low + 0.5) / (cells + 1);
}

/* The one group of usual size that always sees the port's level, where few other ports do. */
static int outstanding_group(const struct fs_rail_survey *rail, const struct mean *means)
{
    uint32_t met = 0;
    uint32_t rival_cells = 0;
    int best = FS_NONE;
    for (uint32_t group = 0; group < rail->group_count; group++) {
        met += means[group].count > 0;
        if (means[group].low > 0)
            continue;
        uint32_t most = best == FS_NONE ? 0 : means[best].count;
        rival_cells = FS_MAX(rival_cells, FS_MIN(most, means[group].count));
        best = means[group].count > most ? (int)group : best;
    }
    if (best == FS_NONE || met < 3 || means[best].count < 2 * FS_SIDES ||
        2 * rival_cells > means[best].count ||
        2 * rail->groups[best].size * rail->group_count < rail->placed_ports)
        return FS_NONE;
    double partners = means[best].count / (double)FS_SIDES;
    double chance = pow(at_level_outside(rail, means, best), partners) * rail->group_count;
    return chance < CHANCE_OF_FALSE_MATES ? best : FS_NONE;
}

static void attach_weak_port(struct fs_rail_work *work, uint32_t node, struct mean *means)
{
    struct fs_rail_survey *rail = work->rail;
    struct fs_port_survey *port = &rail->ports[node];
    bool bare = fs_is_bare_matrix(work->run);
    /* A sound direction that met a whole group at the full rate leaves no doubt. */
    port->group = nearest_group(work, node, ~port->concerns & FS_WEAK, 3, means);
    /* Among many groups of two, some will fit by chance, and only retests can correct that. */
    if (port->group != FS_NONE || (bare && 2 * rail->placed_ports < 5 * rail->group_count))
        return;
    port->group_is_guess = true;
    port->group = nearest_group(work, node, FS_WEAK, 4, means);
    /*
     * One that is alone on its leaf stops at the most that a far pair gets, and with many groups.
     * Only retests tell it from a slow one.
     */
    float over_far_top =
        fminf(port->level[FS_TX], port->level[FS_RX]) / rail->far_full / rail->top_share;
    bool may_be_alone =
        bare && over_far_top * fs_same_rate(work) < 1 &&
        (over_far_top > rail->limit || at_level_outside(rail, means, port->group) > 0.5);
    if (may_be_alone || port->group == FS_NONE)
        port->group = outstanding_group(rail, means);
    if (may_be_alone && at_level_outside(rail, means, port->group) > 0.5)
        port->group = FS_NONE;
}

static bool distance_may_explain(const struct fs_rail_work *work, uint32_t node)
{
    const struct fs_rail_survey *rail = work->rail;
    const struct fs_port_survey *port = &rail->ports[node];
    FS_EACH_PORT_EDGE (edge, &work->matrix, node)
        if (edge->gbps >= 0 && fs_is_sound(rail, edge->peer) &&
            fs_same_group(rail, node, edge->peer) && rail->ports[edge->peer].speed >= port->speed)
            return false;
    return fs_far_could_limit(rail, node);
}

/* Too few latencies to cluster can still show that a port has no sound partner on its leaf. */
static void find_farther_ports(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        float *lowest = &rail->ports[node].lowest_latency_us;
        *lowest = NAN;
        FS_EACH_PORT_EDGE (edge, &work->matrix, node)
            if (edge->latency_us > 0 && fs_is_sound(rail, edge->peer))
                *lowest = fminf(*lowest, edge->latency_us);
        if (*lowest > 0 && fs_is_sound(rail, node))
            work->values[count++] = *lowest;
    }
    float nearest = fs_quantile(work->values, count, 0.25);
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        struct fs_port_survey *port = &rail->ports[node];
        float ratio = rail->measured_ports < FS_FEWEST_FOR_FAR_REFERENCES
                          ? port->lowest_latency_us / nearest
                          : port->latency_us / rail->latency_us;
        port->one_hop_farther = ratio > 1.3f && ratio < 1.9f;
    }
}

bool fs_survey_distances(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    struct mean *means = calloc(rail->group_count + 1, sizeof *means);
    if (!means)
        return false;
    find_usual_rates(work);
    estimate_leaf_size(work);
    if (rail->group_count == 0 && !fs_is_software(work->run))
        find_farther_ports(work);
    for (uint32_t group = 0; group < rail->group_count; group++)
        measure_group(work, (int)group, means);
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        struct fs_port_survey *port = &rail->ports[node];
        if (!(port->concerns & FS_WEAK))
            continue;
        if (rail->group_source == FS_GROUPS_BY_RATE && port->group == FS_NONE)
            attach_weak_port(work, node, means);
        port->lacks_near_partner = distance_may_explain(work, node);
    }
    free(means);
    return true;
}
