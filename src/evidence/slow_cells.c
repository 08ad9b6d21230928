/* Cells under others of their distance and load: do they gather on a port, or mark a path? */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "evidence/stages.h"

#define FEWEST_IN_STEP 8
#define FEWEST_SPELLS 3
#define CANDIDATE_CHANCE 0.05 /* that a healthy rail has such a candidate: it costs a retest */
#define FINDING_CHANCE 0.001

struct comparison {
    struct fs_rail_work *work;
    float limit;
    float *step_shares; /* by step: the median of its far cells, which all saw the same load */
};

static bool find_step_shares(struct comparison *comparison)
{
    struct fs_rail_work *work = comparison->work;
    size_t steps = work->run->step_count;
    size_t *ends = calloc(steps + 2, sizeof *ends);
    if (!ends)
        return false;
    for (uint32_t node = 0; node < work->run->node_count; node++)
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
            ends[edge->step + 2] += fs_is_far_sample(work->rail, node, edge);
    for (size_t step = 0; step < steps; step++)
        ends[step + 2] += ends[step + 1];
    for (uint32_t node = 0; node < work->run->node_count; node++)
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX)
            if (fs_is_far_sample(work->rail, node, edge))
                work->values[ends[edge->step + 1]++] = edge->gbps / work->rail->far_full;
    for (size_t step = 0; step < steps; step++) {
        size_t count = ends[step + 1] - ends[step];
        comparison->step_shares[step] = count >= FEWEST_IN_STEP && work->matrix.timed
                                            ? fs_quantile(work->values + ends[step], count, 0.5)
                                        : work->rail->crowded ? work->rail->bulk
                                                              : work->rail->usual;
    }
    free(ends);
    return true;
}

/* Fragments of leaves have too few cells to stand for their uplinks. */
static void find_leaf_shares(struct fs_rail_work *work)
{
    struct fs_rail_survey *rail = work->rail;
    for (uint32_t leaf = 0; leaf < rail->leaves.count; leaf++) {
        size_t count = 0;
        for (uint32_t node = 0;
             rail->leaves.complete && rail->leaves.sizes[leaf] > 1 && node < work->run->node_count;
             node++)
            if (rail->leaves.places[node].leaf == (int)leaf)
                FS_EACH_PORT_EDGE (edge, &work->matrix, node)
                    if (fs_is_far_sample(rail, node, edge))
                        work->values[count++] = edge->gbps / rail->far_full;
        rail->uplinks[leaf].usual = fs_quantile(work->values, count, 0.5);
    }
}

static float lower_to_leaf(const struct fs_rail_survey *rail, uint32_t node, float share)
{
    int leaf = rail->leaves.places[node].leaf;
    return leaf != FS_NONE && rail->uplinks[leaf].usual < share ? rail->uplinks[leaf].usual : share;
}

static float expected_gbps(const struct comparison *comparison, uint32_t node,
                           const struct fs_edge *edge)
{
    const struct fs_rail_survey *rail = comparison->work->rail;
    float full = fs_pair_full(rail, node, edge->peer);
    if (fs_is_near(rail, node, edge))
        return full;
    float share = lower_to_leaf(rail, edge->peer, comparison->step_shares[edge->step]);
    return fs_far_gbps(rail, lower_to_leaf(rail, node, share), full);
}

static bool is_slow(const struct comparison *comparison, uint32_t node, const struct fs_edge *edge)
{
    return edge->gbps < comparison->limit * expected_gbps(comparison, node, edge);
}

/* One direction of a port, over the cells whose partner could have given the expected rate. */
struct side_count {
    uint32_t far, far_slow;
    uint32_t slow_at_end;
    uint32_t lapses; /* slow, with a partner with which it has also done well */
};

static struct side_count count_side(const struct comparison *comparison, uint32_t node,
                                    unsigned side)
{
    const struct fs_rail_work *work = comparison->work;
    struct fs_port_survey *port = &work->rail->ports[node];
    struct side_count count = {0};
    float *best = work->values; /* by partner */
    FS_EACH_EDGE (edge, &work->matrix, node, side)
        best[edge->peer] = 0;
    FS_EACH_EDGE (edge, &work->matrix, node, side)
        best[edge->peer] = fmaxf(best[edge->peer], edge->gbps);
    FS_EACH_EDGE (edge, &work->matrix, node, side) {
        float expected = expected_gbps(comparison, node, edge);
        if (isnan(edge->gbps) ||
            !(work->rail->ports[edge->peer].level[!side] >= work->same_rate * expected))
            continue;
        bool slow = edge->gbps < comparison->limit * expected;
        bool far = !fs_is_near(work->rail, node, edge);
        port->compared[side]++;
        port->slow[side] += slow;
        count.lapses += slow && edge->gbps < comparison->limit * best[edge->peer];
        count.far += far;
        count.far_slow += far && slow;
        count.slow_at_end = slow ? count.slow_at_end + 1 : 0;
    }
    port->far_compared += count.far;
    port->far_slow += count.far_slow;
    return count;
}

static bool mostly_slow(uint32_t slow, uint32_t cells, double rate, double chance)
{
    return slow >= 2 && 2 * slow >= cells && fs_beyond_chance(slow, cells, rate, chance);
}

static void judge_side(const struct fs_rail_work *work, struct fs_port_survey *port, unsigned side,
                       const struct side_count *count)
{
    const struct fs_rail_survey *rail = work->rail;
    double rate =
        fs_frequency((double)rail->slow_cells - port->slow[FS_TX] - port->slow[FS_RX],
                     (double)rail->compared_cells - port->compared[FS_TX] - port->compared[FS_RX]);
    bool imported = fs_is_bare_matrix(work->run);
    double sure = FINDING_CHANCE / rail->leaves.ports;
    double chance = imported ? sure : CANDIDATE_CHANCE / rail->leaves.ports;
    port->slow_beyond_chance |= mostly_slow(port->slow[side], port->compared[side], rate, sure) ||
                                mostly_slow(count->far_slow, count->far, rate, sure);
    if (port->concerns & FS_WEAK)
        return;
    if (mostly_slow(port->slow[side], port->compared[side], rate, chance) ||
        mostly_slow(count->far_slow, count->far, rate, chance))
        port->concerns |= FS_PARTLY_SLOW;
    if (!imported && mostly_slow(count->slow_at_end, count->slow_at_end, rate, chance))
        port->concerns |= FS_SLOW_LATELY;
    port->slow_spells |= count->lapses >= FEWEST_SPELLS &&
                         count->lapses > 4 * rate * port->compared[side] &&
                         fs_beyond_chance(count->lapses, port->compared[side], rate, sure * sure) &&
                         fs_is_soak(work->run);
}

static float path_share(const struct fs_path *path)
{
    return isnan(path->gbps) ? -1 : path->gbps / path->expected_gbps;
}

void fs_survey_add_path(struct fs_rail_survey *rail, struct fs_path path)
{
    uint32_t at = rail->path_count;
    if (at == FS_LISTED_PATHS && path_share(&rail->paths[--at]) <= path_share(&path))
        return;
    for (uint32_t i = 0; i < rail->path_count; i++) {
        const struct fs_path *known = &rail->paths[i];
        if ((known->src == path.src && known->dst == path.dst) ||
            (known->src == path.dst && known->dst == path.src)) {
            if (path_share(known) <= path_share(&path))
                return;
            at = i;
        }
    }
    rail->path_count += at == rail->path_count;
    for (; at > 0 && path_share(&rail->paths[at - 1]) > path_share(&path); at--)
        rail->paths[at] = rail->paths[at - 1];
    rail->paths[at] = path;
}

/* Counts again without the candidates, whose own retests will speak for their cells. */
static void list_slow_paths(const struct comparison *comparison)
{
    const struct fs_rail_work *work = comparison->work;
    struct fs_rail_survey *rail = work->rail;
    rail->compared_cells = rail->slow_cells = 0;
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        if (rail->ports[node].concerns || !fs_run_port_usable(work->run, node, work->index))
            continue;
        FS_EACH_EDGE (edge, &work->matrix, node, FS_TX) {
            if (rail->ports[edge->peer].concerns || isnan(edge->gbps))
                continue;
            rail->compared_cells++;
            if (!is_slow(comparison, node, edge) ||
                !fs_run_port_usable(work->run, edge->peer, work->index))
                continue;
            rail->slow_cells++;
            fs_survey_add_path(
                rail, (struct fs_path){.src = (uint16_t)node,
                                       .dst = edge->peer,
                                       .gbps = edge->gbps,
                                       .expected_gbps = expected_gbps(comparison, node, edge)});
        }
    }
}

static void compare_cells(const struct comparison *comparison, struct side_count *counts)
{
    const struct fs_rail_work *work = comparison->work;
    struct fs_rail_survey *rail = work->rail;
    uint32_t nodes = work->run->node_count;
    for (uint32_t node = 0; node < nodes; node++) {
        for (unsigned side = 0; side < FS_SIDES; side++)
            counts[node * FS_SIDES + side] = count_side(comparison, node, side);
        if (fs_is_sound(rail, node) || rail->crowded) {
            rail->compared_cells += rail->ports[node].compared[FS_TX];
            rail->slow_cells += rail->ports[node].slow[FS_TX];
        }
    }
    for (uint32_t node = 0; node < nodes; node++)
        for (unsigned side = 0; side < FS_SIDES; side++)
            judge_side(work, &rail->ports[node], side, &counts[node * FS_SIDES + side]);
    list_slow_paths(comparison);
}

bool fs_survey_slow_cells(struct fs_rail_work *work)
{
    /* The more cells there are, the further noise alone takes the lowest of them. */
    float deviations = 1 + sqrtf(2 * log1pf((float)work->matrix.edge_count));
    struct comparison comparison = {
        .work = work,
        .limit = fminf(work->limit,
                       fmaxf(expf(-deviations * work->rail->noise), work->limit * work->same_rate)),
        .step_shares = calloc(work->run->step_count + 1, sizeof(float))};
    struct side_count *counts =
        calloc((size_t)work->run->node_count * FS_SIDES + 1, sizeof *counts);
    bool ready = comparison.step_shares && counts && find_step_shares(&comparison);
    if (ready) {
        find_leaf_shares(work);
        compare_cells(&comparison, counts);
    }
    free(comparison.step_shares);
    free(counts);
    return ready;
}
