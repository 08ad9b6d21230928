/* What distance costs: the usual rates between groups, and whether they explain a weak port. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "verdict/stages.h"

/* A running mean of shares, for each group. */
struct mean {
    float sum;
    uint32_t count;
};

static bool is_far_and_sound(const struct fs_rail_survey *rail, uint32_t node,
                             const struct fs_edge *edge)
{
    return fs_is_sound(rail, edge->peer) && !fs_same_group(rail, node, edge->peer) &&
           fs_edge_share(rail, node, edge) >= 0;
}

static void find_usual_rates(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    size_t count = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
            if (fs_is_sound(rail, node) && is_far_and_sound(rail, node, edge))
                work->values[count++] = fs_edge_share(rail, node, edge);
    rail->usual = fs_quantile(work->values, count, 0.5);
    rail->usual_low = fs_quantile(work->values, count, 0.25);
    rail->top_share = fs_quantile(work->values, count, 0.99);
}

static void add_to_means(const struct fs_rail_work *work, uint32_t node, struct mean *means,
                         size_t *count)
{
    const struct fs_rail_survey *rail = work->rail;
    FS_EACH_PORT_EDGE (edge, &work->matrix, node) {
        int group = rail->ports[edge->peer].group;
        if (group == FS_NONE || !is_far_and_sound(rail, node, edge))
            continue;
        float share = fs_edge_share(rail, node, edge);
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

/* A weak port belongs to the one group that it reaches faster than any outsider does. */
static void attach_weak_port(struct fs_rail_work *work, uint32_t node, struct mean *means)
{
    struct fs_rail_survey *rail = work->rail;
    size_t count = 0;
    memset(means, 0, rail->group_count * sizeof *means);
    add_to_means(work, node, means, &count);
    int nearest = FS_NONE;
    float first = 0;
    float second = 0;
    for (uint32_t group = 0; group < rail->group_count; group++) {
        float mean = means[group].count >= 3 ? means[group].sum / (float)means[group].count : 0;
        second = FS_MAX(second, FS_MIN(first, mean));
        if (mean > first) {
            first = mean;
            nearest = (int)group;
        }
    }
    if (nearest != FS_NONE &&
        first * fs_same_rate(work) > fmaxf(second, rail->groups[nearest].reach))
        rail->ports[node].group = nearest;
}

/* Whether a sound port that this one never met usually runs as slowly: they may share a leaf. */
static bool resembles_stranger(const struct fs_rail_work *work, uint32_t node, float level,
                               bool *met)
{
    const struct fs_rail_survey *rail = work->rail;
    memset(met, 0, work->run->node_count * sizeof *met);
    FS_EACH_PORT_EDGE (edge, &work->matrix, node)
        met[edge->peer] = true;
    for (uint32_t other = 0; other < work->run->node_count; other++) {
        const struct fs_port_survey *port = &rail->ports[other];
        float usual = fmaxf(port->median[FS_TX], port->median[FS_RX]) / port->full;
        if (!met[other] && fs_is_sound(rail, other) && usual * fs_same_rate(work) <= level)
            return true;
    }
    return false;
}

static bool distance_may_explain(const struct fs_rail_work *work, uint32_t node, bool *met)
{
    const struct fs_rail_survey *rail = work->rail;
    const struct fs_port_survey *port = &rail->ports[node];
    FS_EACH_PORT_EDGE (edge, &work->matrix, node)
        if (edge->gbps >= 0 && fs_is_sound(rail, edge->peer) &&
            fs_same_group(rail, node, edge->peer))
            return false;
    float level = fminf(port->level[FS_TX], port->level[FS_RX]) / port->full;
    /* With no sound cell between groups, nothing says what distance should cost. */
    float far_rate = rail->group_count > 0 ? rail->usual_low * rail->limit
                                           : rail->usual_low * fs_same_rate(work);
    if (isnan(far_rate) || (rail->usual_low < fs_same_rate(work) && level >= far_rate))
        return true;
    return resembles_stranger(work, node, level, met);
}

bool fs_survey_distances(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    struct mean *means = calloc(rail->group_count + 1, sizeof *means);
    bool *met = calloc(work->run->node_count + 1, sizeof *met);
    bool ready = means && met;
    find_usual_rates(work);
    for (uint32_t group = 0; ready && group < rail->group_count; group++)
        measure_group(work, (int)group, means);
    for (uint32_t node = 0; ready && node < work->run->node_count; node++) {
        struct fs_port_survey *port = &rail->ports[node];
        if (!(port->concerns & FS_WEAK))
            continue;
        if (rail->group_source == FS_GROUPS_BY_RATE && port->group == FS_NONE)
            attach_weak_port(work, node, means);
        port->lacks_near_partner = distance_may_explain(work, node, met);
    }
    free(means);
    free(met);
    return ready;
}
