/* How likely a port's readings would be if it were healthy, going by the ports that are faster. */
#include "base/array.h"
#include "evidence/chance.h"
#include "verdict/rule.h"

#define RAREST 0.005  /* what a thing that was never seen is still taken to do */
#define LEAST_PRIOR 3 /* readings: the weight of the whole rail beside one port's own */
#define MOST_PRIOR 12
#define MOST_INDEPENDENT 12u /* readings: paths differ in ways that more of them would overlook */
#define WORSE_PATHS_CHANCE 0.01
#define MOST_DIPS 0.05
#define FEWEST_PAIRS 2000 /* of one port's readings, to tell how much ports differ */

/* A path gains nothing one way, so it would set the rate of the retests. Sound ports do better. */
static float highest_rate(const struct fs_charge *charge)
{
    const struct fs_rail_cases *own = &charge->cases->rails[charge->item->rail];
    return charge->tolerance *
           fmaxf(charge->gbps, fminf(charge->gbps * own->gain, own->limit * charge->port->full));
}

static struct fs_band band_of(const struct fs_charge *charge)
{
    return (struct fs_band){
        fs_spectrum_bin(charge->gbps / charge->tolerance, charge->rail->top_gbps),
        fs_spectrum_bin(highest_rate(charge), charge->rail->top_gbps)};
}

/* A port that has shown this much does not stop in the band by itself. */
static float faster_from(const struct fs_charge *charge)
{
    float limit = charge->cases->rails[charge->item->rail].limit;
    return fminf(highest_rate(charge) * charge->tolerance,
                 fmaxf(sqrtf(limit) * charge->port->full, charge->gbps / sqrtf(limit)));
}

/* Whether that side of a port has ever done better, so that only a path can have held it down. */
static bool is_faster(const struct fs_charge *charge, uint32_t node, unsigned side)
{
    const struct fs_rail_cases *own = &charge->cases->rails[charge->item->rail];
    float best =
        fmaxf(charge->rail->ports[node].level[side], own->retested[node][side] / own->gain);
    return (node != charge->item->node || side != charge->side) && best > faster_from(charge);
}

/*
 * Whether paths set that side's rates in the sweep. A port's slow direction can hold down its other
 * one, and where all pairs are equally near only slow partners can have.
 */
static bool swept_freely(const struct fs_charge *charge, uint32_t node, unsigned side)
{
    return is_faster(charge, node, side) &&
           (charge->rail->ports[node].level[side] > faster_from(charge) ||
            (is_faster(charge, node, !side) && !charge->rail->leaves.one_distance));
}

static void add_counts(struct fs_band_counts *sum, struct fs_band_counts more)
{
    *sum = (struct fs_band_counts){sum->under + more.under, sum->inside + more.inside,
                                   sum->over + more.over};
}

/* Fills `counts` with each faster side's paths, less those to this port. Returns their sum. */
static struct fs_band_counts count_sweep(const struct fs_charge *charge, struct fs_band band)
{
    const struct fs_survey *survey = charge->cases->survey;
    uint32_t own = charge->item->node;
    for (uint32_t node = 0; node < survey->run->node_count; node++)
        for (unsigned side = 0; side < FS_SIDES; side++)
            charge->counts[node * FS_SIDES + side] =
                swept_freely(charge, node, side)
                    ? fs_spectrum_count(&charge->rail->ports[node].paths[side], band)
                    : (struct fs_band_counts){0};
    for (unsigned side = 0; side < FS_SIDES; side++) {
        for (uint32_t i = 0; i < charge->port->edge_count[side]; i++) {
            struct fs_edge back = charge->port->edges[side][i];
            uint32_t peer = back.peer;
            back.peer = (uint16_t)own;
            if (swept_freely(charge, peer, !side) &&
                fs_shows_path(survey, charge->item->rail, peer, !side, &back))
                fs_band_counts_add(&charge->counts[peer * FS_SIDES + !side], band,
                                   fs_spectrum_bin(back.gbps, charge->rail->top_gbps), -1);
        }
    }
    /* A port that broke in mid-sweep was held down by itself, in its other direction too. */
    if (!(charge->port->concerns >> charge->side & 1))
        charge->counts[own * FS_SIDES + !charge->side] = (struct fs_band_counts){0};
    struct fs_band_counts sum = {0};
    for (uint32_t node = 0; node < survey->run->node_count; node++)
        for (unsigned side = 0; side < FS_SIDES; side++)
            add_counts(&sum, charge->counts[node * FS_SIDES + side]);
    return sum;
}

/* Adds the retests between ports that could both do better. Returns those that left a leaf. */
static struct fs_band_counts count_retests(const struct fs_charge *charge, struct fs_band band,
                                           struct fs_band_counts *near)
{
    const struct fs_cases *cases = charge->cases;
    const struct fs_run *run = cases->survey->run;
    uint32_t rail = charge->item->rail;
    float bound = faster_from(charge);
    struct fs_band_counts far = {0};
    for (const struct fs_cell *cell = run->cells + cases->first_retest;
         cell < run->cells + run->cell_count; cell++) {
        const uint16_t ends[FS_SIDES] = {cell->src, cell->dst};
        if (cell->rail != rail || ends[charge->side] == charge->item->node ||
            !fs_cell_is_evidence(run, cell) ||
            (!(cell->flags & FS_CELL_ONE_WAY) &&
             (ends[!charge->side] == charge->item->node ||
              run->steps[cell->step].phase == FS_PHASE_CONFIRM)) ||
            !(fs_shown_gbps(cases, rail, cell->src, FS_TX) > bound &&
              fs_shown_gbps(cases, rail, cell->dst, FS_RX) > bound))
            continue;
        size_t bin = fs_spectrum_bin(cell->gbps, charge->rail->top_gbps);
        if (fs_crossing_of(&charge->rail->leaves, cell->src, cell->dst, cell->latency_us) ==
            FS_CROSSED_LEAF) {
            fs_band_counts_add(near, band, bin, 1);
            continue;
        }
        fs_band_counts_add(&far, band, bin, 1);
        for (unsigned side = 0; side < FS_SIDES; side++)
            fs_band_counts_add(&charge->counts[ends[side] * FS_SIDES + side], band, bin, 1);
    }
    return far;
}

/* Of the readings whose path allowed this rate, the share that stopped at it. Or of all readings.
 */
static double share_stopping(struct fs_band_counts counts, bool of_all, double prior, double weight)
{
    double total = FS_MAX(counts.inside, 0) + FS_MAX(counts.over, 0) +
                   (of_all ? FS_MAX(counts.under, 0) : 0) + weight;
    return total > 0 ? fmax((FS_MAX(counts.inside, 0) + weight * prior) / total, RAREST) : prior;
}

/* The less that ports differ in how often they stop here, the less one port's few readings say. */
static double weight_of_rail(const struct fs_charge *charge, double usual)
{
    double both = 0;
    double pairs = 0;
    for (size_t i = 0; i < (size_t)charge->cases->survey->run->node_count * FS_SIDES; i++) {
        double inside = FS_MAX(charge->counts[i].inside, 0);
        double all = inside + FS_MAX(charge->counts[i].over, 0);
        both += inside * (inside - 1);
        pairs += all * (all - 1);
    }
    double correlation = (both / fmax(pairs, 1) - usual * usual) / (usual * (1 - usual));
    return pairs >= FEWEST_PAIRS && usual < 1
               ? fmax(1 / fmax(correlation, 1.0 / (MOST_PRIOR + 1)) - 1, LEAST_PRIOR)
               : LEAST_PRIOR;
}

static double chance_of_near_dip(const struct fs_charge *charge, struct fs_band_counts retests)
{
    double cells = (double)charge->rail->near_cells + retests.under + retests.inside + retests.over;
    double dips = (double)charge->rail->near_dips + retests.inside;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        for (const struct fs_edge *edge = charge->port->edges[side];
             edge < charge->port->edges[side] + charge->port->edge_count[side]; edge++) {
            cells -= fs_is_near(charge->rail, charge->item->node, edge);
            dips -= fs_is_near_dip(charge->cases->survey, charge->item->rail, charge->item->node,
                                   side, edge);
        }
    }
    return FS_CLAMP(dips / fmax(cells, 1), RAREST, 1);
}

double fs_lookalikes_by_chance(const struct fs_charge *charge, bool all_far)
{
    struct fs_band band = band_of(charge);
    struct fs_band_counts near = {0};
    struct fs_band_counts both = count_sweep(charge, band);
    double unseen = all_far ? RAREST : 1;
    double in_sweep = share_stopping(both, all_far, unseen, 0);
    struct fs_band_counts retests = count_retests(charge, band, &near);
    add_counts(&both, retests);
    double usual = share_stopping(both, all_far, unseen, 0);
    /* Retests load the fabric less, which helps all paths but those that always give this rate. */
    double relief = fmin(1, share_stopping(retests, all_far, in_sweep, 1) / usual);

    double weight = all_far ? LEAST_PRIOR : weight_of_rail(charge, usual);
    uint32_t retested =
        FS_MIN(charge->retested.far + all_far * charge->retested.near, MOST_INDEPENDENT);
    uint32_t swept =
        FS_MIN(charge->swept.far + all_far * charge->swept.near, MOST_INDEPENDENT - retested);
    /* Its other direction has shown more, so where that too stops here, the paths do it. */
    struct fs_band_counts back = charge->counts[charge->item->node * FS_SIDES + !charge->side];
    double expected = back.inside >= 2 && back.inside > back.under + back.over;
    for (uint32_t node = 0; node < charge->cases->survey->run->node_count; node++) {
        for (unsigned side = 0; side < FS_SIDES; side++) {
            if (!is_faster(charge, node, side))
                continue;
            double own =
                share_stopping(charge->counts[node * FS_SIDES + side], all_far, usual, weight);
            expected += __builtin_powi(own, (int)(swept + retested)) *
                        __builtin_powi(fmax(relief, own), (int)retested);
        }
    }
    uint32_t inside =
        all_far ? 0 : FS_MIN(charge->swept.near + charge->retested.near, MOST_INDEPENDENT);
    return fmax(expected, swept + retested == 0) * pow(chance_of_near_dip(charge, near), inside);
}

bool fs_paths_stop_at_rate(const struct fs_charge *charge)
{
    struct fs_band_counts near = {0};
    struct fs_band_counts far = count_sweep(charge, band_of(charge));
    add_counts(&far, count_retests(charge, band_of(charge), &near));
    return far.over <= MOST_DIPS * far.inside;
}

bool fs_paths_give_rate(const struct fs_charge *charge)
{
    struct fs_band_counts counts = count_sweep(charge, band_of(charge));
    /* Where no pair is nearer than another, a few such readings are only dips. */
    return counts.inside >
           2 * FS_SIDES + charge->rail->leaves.one_distance * MOST_DIPS * counts.over;
}

bool fs_has_worse_paths(const struct fs_charge *charge)
{
    const struct fs_edge *edges = charge->port->edges[charge->side];
    float bound = charge->cases->rails[charge->item->rail].limit * charge->gbps;
    uint32_t bins[FS_SPECTRUM_BINS] = {0};
    uint32_t cells = 0;
    uint32_t lower = 0;
    for (const struct fs_edge *edge = edges; edge < edges + charge->port->edge_count[charge->side];
         edge++) {
        if (!(edge->gbps >= 0) || !is_faster(charge, edge->peer, !charge->side))
            continue;
        cells++;
        lower += edge->gbps < bound;
        bins[fs_spectrum_bin(edge->gbps, charge->rail->top_gbps)] += edge->gbps < bound;
    }
    if (lower < 2 || 3 * lower < cells)
        return false;
    if (lower == cells)
        return true;
    struct fs_band lowest = {0, 0};
    uint32_t counted = bins[0];
    while (2 * counted < lower)
        counted += bins[++lowest.high];
    struct fs_band_counts others = count_sweep(charge, lowest);
    double rate = fs_frequency(others.inside, others.inside + others.over);
    return counted > 3 * rate * cells && fs_beyond_chance(counted, cells, rate, WORSE_PATHS_CHANCE);
}
