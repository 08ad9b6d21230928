/* Cells under others of their distance and load: do they gather on a port, or mark a path? */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "verdict/stages.h"

#define FEWEST_IN_STEP 8
#define FEWEST_SPELLS 3
#define CANDIDATE_CHANCE 0.05 /* that a healthy rail has such a candidate: it costs a retest */
#define FINDING_CHANCE 0.001

struct comparison {
    struct fs_rail_work *work;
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
        comparison->step_shares[step] = count >= FEWEST_IN_STEP
                                            ? fs_quantile(work->values + ends[step], count, 0.5)
                                            : work->rail->usual;
    }
    free(ends);
    return true;
}

static float lower_to_group(const struct fs_rail_survey *rail, uint32_t node, float share)
{
    int group = rail->ports[node].group;
    return group != FS_NONE && rail->groups[group].usual < share ? rail->groups[group].usual
                                                                 : share;
}

static float expected_gbps(const struct comparison *comparison, uint32_t node,
                           const struct fs_edge *edge)
{
    const struct fs_rail_survey *rail = comparison->work->rail;
    float full = fs_pair_full(rail, node, edge->peer);
    if (fs_same_group(rail, node, edge->peer))
        return full;
    float share = lower_to_group(rail, edge->peer, comparison->step_shares[edge->step]);
    return fs_far_gbps(rail, lower_to_group(rail, node, share), full);
}

static bool is_slow(const struct comparison *comparison, uint32_t node, const struct fs_edge *edge)
{
    return edge->gbps < comparison->work->rail->limit * expected_gbps(comparison, node, edge);
}

/* One direction of a port, over its fair cells. */
struct tally {
    uint32_t far, far_slow;
    uint32_t slow_at_end;
};

static struct tally tally_side(const struct comparison *comparison, uint32_t node, unsigned side)
{
    struct fs_rail_survey *rail = comparison->work->rail;
    struct fs_port_survey *port = &rail->ports[node];
    struct tally tally = {0};
    FS_EACH_EDGE (edge, &comparison->work->matrix, node, side) {
        if (!fs_edge_is_fair(rail, edge, side))
            continue;
        bool slow = is_slow(comparison, node, edge);
        bool far = !fs_same_group(rail, node, edge->peer);
        port->compared[side]++;
        port->slow[side] += slow;
        tally.far += far;
        tally.far_slow += far && slow;
        tally.slow_at_end = slow ? tally.slow_at_end + 1 : 0;
    }
    return tally;
}

static bool mostly_slow(uint32_t slow, uint32_t cells, double rate, double chance)
{
    return slow >= 2 && 2 * slow >= cells && fs_beyond_chance(slow, cells, rate, chance);
}

static void judge_side(const struct fs_rail_work *work, struct fs_port_survey *port, unsigned side,
                       const struct tally *tally)
{
    const struct fs_rail_survey *rail = work->rail;
    double own_slow = port->slow[FS_TX] + port->slow[FS_RX];
    double own_cells = port->compared[FS_TX] + port->compared[FS_RX];
    double rate = (fmax((double)rail->slow_cells - own_slow, 0) + 0.5) /
                  (fmax((double)rail->compared_cells - own_cells, 0) + 1);
    bool imported = fs_is_bare_matrix(work->run);
    double sure = FINDING_CHANCE / rail->measured_ports;
    double chance = imported ? sure : CANDIDATE_CHANCE / rail->measured_ports;

    if (mostly_slow(port->slow[side], port->compared[side], rate, chance) ||
        mostly_slow(tally->far_slow, tally->far, rate, chance))
        port->concerns |= FS_PARTLY_SLOW;
    if (!imported && mostly_slow(tally->slow_at_end, tally->slow_at_end, rate, chance))
        port->concerns |= FS_SLOW_LATELY;
    port->slow_spells |=
        port->slow[side] >= FEWEST_SPELLS && port->slow[side] > 4 * rate * port->compared[side] &&
        fs_beyond_chance(port->slow[side], port->compared[side], rate, sure * sure) &&
        fs_is_soak(work->run);
    port->slow_beyond_chance |= mostly_slow(port->slow[side], port->compared[side], rate, sure) ||
                                mostly_slow(tally->far_slow, tally->far, rate, sure);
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

static void list_slow_partners(const struct comparison *comparison, uint32_t node)
{
    struct fs_rail_survey *rail = comparison->work->rail;
    struct fs_port_survey *port = &rail->ports[node];
    unsigned side = port->slow[FS_RX] > port->slow[FS_TX] ? FS_RX : FS_TX;
    FS_EACH_EDGE (edge, &comparison->work->matrix, node, side)
        if (port->slow_partner_count < FS_LISTED_PARTNERS && !rail->ports[edge->peer].concerns &&
            is_slow(comparison, node, edge))
            port->slow_partners[port->slow_partner_count++] = edge->peer;
}

static void compare_cells(const struct comparison *comparison, struct tally *tallies)
{
    const struct fs_rail_work *work = comparison->work;
    struct fs_rail_survey *rail = work->rail;
    uint32_t nodes = work->run->node_count;
    for (uint32_t node = 0; node < nodes; node++) {
        for (unsigned side = 0; side < FS_SIDES; side++)
            tallies[node * FS_SIDES + side] = tally_side(comparison, node, side);
        if (fs_is_sound(rail, node)) {
            rail->compared_cells += rail->ports[node].compared[FS_TX];
            rail->slow_cells += rail->ports[node].slow[FS_TX];
        }
    }
    for (uint32_t node = 0; node < nodes; node++)
        for (unsigned side = 0; fs_is_sound(rail, node) && side < FS_SIDES; side++)
            judge_side(work, &rail->ports[node], side, &tallies[node * FS_SIDES + side]);
    for (uint32_t node = 0; node < nodes; node++)
        if (rail->ports[node].concerns & FS_PARTLY_SLOW)
            list_slow_partners(comparison, node);
    list_slow_paths(comparison);
}

bool fs_survey_slow_cells(struct fs_rail_work *work)
{
    struct comparison comparison = {
        .work = work, .step_shares = calloc(work->run->step_count + 1, sizeof(float))};
    struct tally *tallies = calloc((size_t)work->run->node_count * FS_SIDES + 1, sizeof *tallies);
    bool ready = comparison.step_shares && tallies && find_step_shares(&comparison);
    if (ready)
        compare_cells(&comparison, tallies);
    free(comparison.step_shares);
    free(tallies);
    return ready;
}
