/* How likely a weak port's cells would be if it were healthy and only its paths were slow. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "verdict/stages.h"

#define BINS 128                /* each a hundredth of the full rate */
#define FALSE_BLAME_CHANCE 1e-3 /* for a healthy port with no healthy partner near it */
#define CHANCE_BEFORE_RETESTS 1e-2
#define LOPSIDED_CELLS 10 /* faster ones, all in one direction: a chance of one in a thousand */
#define RARE 0.05         /* of the healthy cells between groups */

enum distance {
    NEAR,
    FAR,
    DISTANCES
};

struct odds {
    const struct fs_rail_work *work;
    double at_most[DISTANCES][BINS]; /* cells between sound ports, summed up to each bin */
    bool *met;                       /* by node, for the port in hand */
};

static void meet_partners(const struct odds *odds, uint32_t node)
{
    memset(odds->met, 0, odds->work->run->node_count * sizeof *odds->met);
    FS_EACH_PORT_EDGE (edge, &odds->work->matrix, node)
        odds->met[edge->peer] = true;
}

static size_t bin_of(float share)
{
    return share < (float)(BINS - 1) / 100 ? (size_t)(100 * share) : BINS - 1;
}

static void count_healthy_cells(struct odds *odds)
{
    const struct fs_rail_survey *rail = odds->work->rail;
    for (uint32_t node = 0; node < odds->work->run->node_count; node++) {
        FS_EACH_EDGE (edge, &odds->work->matrix, node, FS_TX) {
            if (fs_is_far_sample(rail, node, edge))
                odds->at_most[FAR][bin_of(edge->gbps / rail->far_full)]++;
            else if (fs_same_group(rail, node, edge->peer) && fs_is_sound(rail, node) &&
                     fs_is_sound(rail, edge->peer) && edge->gbps >= 0)
                odds->at_most[NEAR][bin_of(fs_edge_share(rail, node, edge))]++;
        }
    }
    for (size_t bin = 1; bin < BINS; bin++)
        for (enum distance distance = 0; distance < DISTANCES; distance++)
            odds->at_most[distance][bin] += odds->at_most[distance][bin - 1];
}

/* A leaf-mate is fast only with ports that this one never met, bar a lightly loaded path or two. */
static bool may_be_mate(const struct odds *odds, uint32_t node, unsigned side, uint32_t other)
{
    const struct fs_rail_survey *rail = odds->work->rail;
    const struct fs_port_survey *own = &rail->ports[node];
    uint32_t shared = 0;
    uint32_t faster = 0;
    FS_EACH_EDGE (edge, &odds->work->matrix, other, side) {
        if (odds->met[edge->peer] && fs_edge_is_fair(rail, edge, side)) {
            shared++;
            faster += edge->gbps > FS_NO_HIGHER * own->best[side];
        }
    }
    return faster < 3 || 8 * faster < shared;
}

/* Whether a sound port that this one never met usually runs as slowly: they may share a leaf. */
static bool resembles_stranger(const struct odds *odds, uint32_t node, unsigned side)
{
    const struct fs_rail_work *work = odds->work;
    const struct fs_port_survey *own = &work->rail->ports[node];
    for (uint32_t other = 0; other < work->run->node_count; other++) {
        const struct fs_port_survey *port = &work->rail->ports[other];
        float usual = fmaxf(port->median[FS_TX], port->median[FS_RX]);
        bool elsewhere = own->group != FS_NONE && !own->group_is_guess && port->group != FS_NONE &&
                         port->group != own->group;
        if (!odds->met[other] && !elsewhere && fs_is_sound(work->rail, other) &&
            port->speed >= own->speed && usual <= FS_NO_HIGHER * own->best[side] &&
            usual >= 0.7f * own->median[side] && may_be_mate(odds, node, side, other))
            return true;
    }
    return false;
}

/*
 * The chance that one healthy cell is no faster than `share`, or 0 if none was. Some of the fast
 * cells between groups are open only to ports in the right place, so half of them are discounted.
 */
static double chance_of_cell(const struct odds *odds, enum distance distance, float share)
{
    const struct fs_rail_work *work = odds->work;
    double total = odds->at_most[distance][BINS - 1];
    double low = odds->at_most[distance][bin_of(FS_NO_HIGHER * share)];
    if (low == 0)
        return total > 0 || distance == NEAR ? 0 : 1;
    double chance = (low + 0.5) / (total + 1);
    if (distance == NEAR)
        return chance;
    bool leaves_may_hide = work->rail->group_count == 0 && !fs_matrix_is_dense(work);
    return fmin(2 * chance, leaves_may_hide ? 1 : (1 + chance) / 2);
}

static bool is_rare_rate(const struct odds *odds, float share)
{
    const double *at_most = odds->at_most[FAR];
    return at_most[bin_of(share * FS_NO_HIGHER)] - at_most[bin_of(share / FS_NO_HIGHER)] <=
           RARE * at_most[BINS - 1];
}

static bool met_all(const struct odds *odds)
{
    uint32_t met = 0;
    for (uint32_t other = 0; other < odds->work->run->node_count; other++)
        met += odds->met[other];
    return met + 1 == odds->work->run->node_count;
}

static bool has_same_levels(const struct fs_port_survey *a, const struct fs_port_survey *b)
{
    return fs_is_same_rate(a->level[FS_TX], b->level[FS_TX]) &&
           fs_is_same_rate(a->level[FS_RX], b->level[FS_RX]);
}

/* Ports that stop at one rate, and were never measured together, may be a leaf of their own. */
static bool may_be_small_leaf(const struct odds *odds, uint32_t node)
{
    const struct fs_rail_survey *rail = odds->work->rail;
    const struct fs_port_survey *own = &rail->ports[node];
    uint32_t alike = 0;
    if ((own->concerns & FS_WEAK) != FS_WEAK || own->group != FS_NONE ||
        (rail->group_count == 0 && own->latency_us > 0 && !own->one_hop_farther))
        return false;
    for (uint32_t other = 0; other < odds->work->run->node_count; other++) {
        if (!has_same_levels(own, &rail->ports[other]))
            continue;
        if (odds->met[other])
            return false;
        alike++;
    }
    return alike >= 2 && 2 * alike >= rail->weak_ports;
}

/* A slow port gives one rate. Many cells far under it, unlike healthy ones, mean slow paths. */
static bool has_slow_paths(const struct odds *odds, uint32_t node, unsigned side)
{
    const struct fs_rail_survey *rail = odds->work->rail;
    float low = rail->limit * rail->ports[node].level[side];
    uint32_t cells = 0;
    uint32_t lower = 0;
    FS_EACH_EDGE (edge, &odds->work->matrix, node, side) {
        if (edge->gbps >= 0 && fs_is_sound(rail, edge->peer) &&
            rail->ports[edge->peer].speed >= rail->ports[node].speed) {
            cells++;
            lower += edge->gbps < low;
        }
    }
    double rate = (odds->at_most[FAR][bin_of(low / rail->far_full)] + 0.5) /
                  (odds->at_most[FAR][BINS - 1] + 1);
    return lower >= 2 && 3 * lower >= cells && lower > 3 * rate * cells &&
           fs_beyond_chance(lower, cells, rate, 0.01);
}

/* Whether its sound direction shows that its paths usually give this rate, and seldom more. */
static bool is_mirrored(const struct fs_rail_work *work, uint32_t node, unsigned side)
{
    const struct fs_port_survey *port = &work->rail->ports[node];
    float ceiling = FS_NO_HIGHER * port->best[side];
    uint32_t faster = 0;
    FS_EACH_EDGE (edge, &work->matrix, node, !side)
        faster += edge->gbps > ceiling;
    return !(port->concerns >> !side & 1) && port->median[!side] <= ceiling &&
           FS_NO_HIGHER * port->median[!side] >= port->level[side] && faster < LOPSIDED_CELLS;
}

static void weigh_side(const struct odds *odds, uint32_t node, unsigned side)
{
    const struct fs_rail_work *work = odds->work;
    const struct fs_rail_survey *rail = work->rail;
    struct fs_port_survey *port = &rail->ports[node];
    float best = port->best[side];
    double chances[DISTANCES] = {chance_of_cell(odds, NEAR, best / port->full),
                                 is_mirrored(work, node, side) ||
                                         resembles_stranger(odds, node, side)
                                     ? 1
                                     : chance_of_cell(odds, FAR, best / rail->far_full)};
    uint32_t near_cells = 0;
    double chance = 1;
    uint32_t unexampled = 0; /* cells slower than any between healthy ports at that distance */
    uint32_t at_level = 0;
    FS_EACH_EDGE (edge, &work->matrix, node, side) {
        const struct fs_port_survey *peer = &rail->ports[edge->peer];
        bool near = fs_same_group(rail, node, edge->peer);
        /* A weak leaf-mate that does much better with others did not set this rate. */
        bool outruns = near && !peer->group_is_guess && edge->gbps >= 0 &&
                       best < rail->limit * peer->level[!side];
        if (!(fs_edge_is_fair(rail, edge, side) || outruns) || peer->speed < port->speed)
            continue;
        double own = chances[near ? NEAR : FAR];
        near_cells += near;
        unexampled += own == 0;
        chance *= own == 0 ? 0.1 : own;
        at_level += edge->gbps >= fs_same_rate(work) * port->level[side];
    }
    port->rare_level |= (unsigned)is_rare_rate(odds, port->level[side] / rail->far_full) << side;
    uint32_t several = work->run->node_count <= 4 && met_all(odds) ? 2 : 3;
    if (fs_too_many_weak(work->run, rail) ||
        (fs_is_bare_matrix(work->run) && port->one_hop_farther) ||
        (near_cells == 0 && (may_be_small_leaf(odds, node) || has_slow_paths(odds, node, side))))
        return;
    if (chance < CHANCE_BEFORE_RETESTS)
        port->beyond_distance |= 1u << side;
    /* A cell or two between healthy ports do not show what healthy paths can give. */
    if (odds->at_most[NEAR][BINS - 1] + odds->at_most[FAR][BINS - 1] < several)
        return;
    /* Where healthy cells inside a leaf dip this low, one of many ports will have had a few. */
    if (near_cells > 0 && chances[NEAR] > 0)
        chance *= fmax(1, rail->measured_ports / 10.0);
    if ((unexampled >= several || chance < FALSE_BLAME_CHANCE) && at_level >= several &&
        port->level[side] < rail->limit * port->full && best < sqrtf(rail->limit) * port->full)
        port->proven_by_matrix |= 1u << side;
}

bool fs_survey_proof(struct fs_rail_work *work)
{
    struct odds odds = {.work = work, .met = calloc(work->run->node_count + 1, sizeof(bool))};
    if (!odds.met)
        return false;
    count_healthy_cells(&odds);
    for (uint32_t node = 0; node < work->run->node_count; node++) {
        if (work->rail->ports[node].concerns & FS_WEAK)
            meet_partners(&odds, node);
        for (unsigned side = 0; side < FS_SIDES; side++)
            if (work->rail->ports[node].concerns >> side & 1)
                weigh_side(&odds, node, side);
    }
    free(odds.met);
    return true;
}
