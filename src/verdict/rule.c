/* The rule for one direction of a port: the rate it stops at, and whether that is proven its own.
 */
#include "verdict/rule.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define NARROWEST_TOLERANCE 1.05f
#define TOLERATED_DEVIATIONS 2.5f
#define SMALLEST_FABRIC 4 /* ports, among which all the partners there are must do */

static const struct fs_rail_cases *rail_cases(const struct fs_charge *charge)
{
    return &charge->cases->rails[charge->item->rail];
}

/* An import has no retests, and a storm's source was not allowed any. */
static bool rests_on_sweep(const struct fs_charge *charge)
{
    const struct fs_run *run = charge->cases->survey->run;
    return fs_is_bare_matrix(run) ||
           (run->finished &&
            fs_run_port(run, charge->item->node, charge->item->rail)->info.state == FS_PORT_STORM);
}

/* What one direction's retests show at face value. */
struct showing {
    uint32_t good, failed, rated;
    uint32_t with_failing; /* those that worked, but only with another port that fails */
    float gbps;            /* the level of the best; 0 if all failed; NAN if there are none */
};

static struct showing read_trials(const struct fs_charge *charge, const struct fs_trials *trials)
{
    const struct fs_rail_cases *own = rail_cases(charge);
    struct showing showing = {0};
    float rates[FS_COUNT(trials->items)];
    float best = 0;
    for (const struct fs_edge *trial = trials->items; trial < trials->items + trials->count;
         trial++) {
        bool fellow =
            charge->port->concerns & charge->rail->ports[trial->peer].concerns & FS_FAILING;
        if (!fs_status_has_rate(trial->status)) {
            showing.failed += fs_vouches(charge->cases, charge->item->rail, charge->item->node,
                                         charge->side, trial->peer, 0) &&
                              !fellow;
        } else if (fellow) {
            showing.with_failing++;
        } else {
            showing.good += !(trial->gbps < sqrtf(own->limit) * own->gain * charge->port->full);
            best = fmaxf(best, trial->gbps);
            if (trial->gbps >= 0)
                rates[showing.rated++] = trial->gbps;
        }
    }
    size_t kept = 0;
    for (uint32_t i = 0; i < showing.rated; i++)
        if (rates[i] >= fs_same_rate(charge->cases->survey->threshold) * best)
            rates[kept++] = rates[i];
    showing.gbps = kept == 0 && showing.failed > 0 ? 0 : fs_quantile(rates, kept, 0.5) / own->gain;
    return showing;
}

/* Counts the readings at the charged rate, and marks their partners. Returns how many are new. */
static uint32_t gather_exhibits(struct fs_charge *charge, const struct fs_edge *edges,
                                uint32_t count, float gain, struct fs_exhibits *exhibits)
{
    const struct fs_leaves *leaves = &charge->rail->leaves;
    struct fs_place place = leaves->places[charge->item->node];
    /* A lightly loaded small leaf is near to everyone, as far as rates can tell. */
    bool guessed =
        place.source == FS_LEAF_BY_RATE && 2 * leaves->sizes[place.leaf] < leaves->largest;
    uint32_t partners = 0;
    memset(charge->marks, 0, charge->cases->survey->run->node_count * sizeof *charge->marks);
    for (const struct fs_edge *edge = edges; edge < edges + count; edge++) {
        float gbps = fs_rate_or_zero(edge) / gain;
        if (!(gbps <= charge->gbps * charge->tolerance &&
              gbps * charge->tolerance >= charge->gbps) ||
            !fs_charge_vouched(charge, edge->peer))
            continue;
        bool near = !guessed && fs_is_near(charge->rail, charge->item->node, edge);
        exhibits->near += near;
        exhibits->far += !near;
        charge->near_by_latency |= near && fs_latency_tells(leaves, edge->latency_us);
        partners += !charge->marks[edge->peer];
        charge->marks[edge->peer] = true;
    }
    return partners;
}

static bool owes_witness(const struct fs_charge *charge, const struct fs_trials *trials)
{
    int witness = charge->port->witness[charge->side];
    return witness != FS_NONE &&
           charge->port->best[charge->side] * sqrtf(rail_cases(charge)->limit) > charge->gbps &&
           fs_run_port_usable(charge->cases->survey->run, (uint32_t)witness, charge->item->rail) &&
           !fs_times_met(trials, (uint32_t)witness);
}

/* Whether partners are known to work only from before this port's last run of failures. */
static bool rail_may_have_died(const struct fs_charge *charge)
{
    const struct fs_edge *first = charge->port->edges[charge->side];
    const struct fs_edge *end = first + charge->port->edge_count[charge->side];
    const struct fs_edge *failing = end;
    while (failing > first && !fs_status_has_rate(failing[-1].status))
        failing--;
    uint32_t last_worked = rail_cases(charge)->last_worked;
    return charge->gbps == 0 && first < end &&
           (failing < end ? last_worked < failing->step : last_worked <= end[-1].step);
}

static enum fs_doubt find_doubt(struct fs_charge *charge, const struct fs_trials *trials)
{
    const struct fs_port_survey *port = charge->port;
    uint32_t swept_with = gather_exhibits(charge, port->edges[charge->side],
                                          port->edge_count[charge->side], 1, &charge->swept);
    uint32_t retested_with = gather_exhibits(charge, trials->items, trials->count,
                                             rail_cases(charge)->gain, &charge->retested);
    if (swept_with + retested_with == 0)
        return FS_DOUBT_PARTNERS;
    if (rests_on_sweep(charge)) {
        bool tiny = charge->rail->leaves.ports <= SMALLEST_FABRIC && fs_met_everyone(charge);
        if (swept_with + tiny < FS_TRIALS_TO_BLAME ||
            port->best[charge->side] >= sqrtf(rail_cases(charge)->limit) * port->full)
            return FS_DOUBT_CHANCE;
    } else if (owes_witness(charge, trials)) {
        charge->wanted = port->witness[charge->side];
        return FS_DOUBT_WITNESS;
    } else if (charge->retested.near + charge->retested.far < FS_TRIALS_TO_BLAME ||
               retested_with < 2) {
        return FS_DOUBT_CHANCE;
    }
    return rail_may_have_died(charge) ? FS_DOUBT_RAIL : fs_other_explanation(charge);
}

/* Only the sides that the sweep left in doubt are charged. */
static bool is_in_doubt(const struct fs_charge *charge)
{
    const struct fs_port_survey *port = charge->port;
    if (rests_on_sweep(charge))
        return port->level[charge->side] < rail_cases(charge)->limit * port->full ||
               (port->failures[charge->side] > 0 && isnan(port->level[charge->side]) &&
                port->concerns & FS_FAILING);
    return port->concerns >> charge->side & 1 || !port->concerns ||
           port->concerns & ~(unsigned)FS_WEAK;
}

static bool retests_can_lift(const struct fs_charge *charge, const struct fs_trials *trials)
{
    if (trials->wanted != FS_NONE)
        return trials->count < FS_COUNT(trials->items);
    switch (trials->doubt) {
    case FS_DOUBT_RAIL:
    case FS_DOUBT_PAUSES:
    case FS_DOUBT_CUT_OFF:
    case FS_DOUBT_MAJORITY:
    case FS_DOUBT_SWITCH:
    case FS_DOUBT_UNASKED:
        return false;
    case FS_DOUBT_UPLINK:
        if (fs_met_everyone(charge))
            return false;
        break;
    default:
        break;
    }
    return trials->tries < FS_MOST_TRIALS && trials->count < FS_MOST_TRIALS + FS_TRIALS_TO_BLAME;
}

static enum fs_outcome weigh_side(struct fs_charge *charge, struct fs_trials *trials)
{
    const struct fs_rail_cases *own = rail_cases(charge);
    const struct fs_port_survey *port = charge->port;
    bool by_sweep = rests_on_sweep(charge);
    struct showing showing = read_trials(charge, trials);
    float swept = port->failures[charge->side] > 0 && isnan(port->level[charge->side])
                      ? 0
                      : port->level[charge->side];
    charge->gbps = isnan(showing.gbps) ? swept : showing.gbps;
    trials->gbps = charge->gbps * (isnan(showing.gbps) ? 1 : own->gain);
    trials->baseline_gbps = port->full * (isnan(showing.gbps) ? 1 : own->gain);
    for (uint32_t i = 0; i < trials->count; i++)
        trials->tries += fs_charge_vouched(charge, trials->items[i].peer);

    bool slow = charge->gbps == 0 || charge->gbps < own->limit * port->full;
    if (!is_in_doubt(charge) || showing.good > showing.failed ||
        (!slow && showing.rated >= FS_TRIALS_TO_BLAME + showing.failed))
        return FS_CLEARED;
    if (showing.with_failing > 0 && showing.failed > 0 && charge->gbps == 0)
        trials->doubt = FS_DOUBT_CUT_OFF;
    else
        trials->doubt = slow ? find_doubt(charge, trials) : FS_DOUBT_CHANCE;
    trials->wanted = charge->wanted;
    if (trials->doubt == FS_DOUBT_NONE)
        return charge->gbps == 0 ? FS_PROVEN_DEAD : FS_PROVEN_SLOW;
    return !by_sweep && retests_can_lift(charge, trials) ? FS_OPEN : FS_UNDECIDED;
}

bool fs_weigh_ports(struct fs_cases *cases)
{
    size_t nodes = cases->survey->run->node_count;
    bool *marks = calloc(nodes + 1, sizeof *marks);
    struct fs_band_counts *counts = calloc(FS_SIDES * nodes + 1, sizeof *counts);
    bool ready = marks && counts;
    for (struct fs_port_case *item = cases->items; ready && item < cases->items + cases->count;
         item++) {
        const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
        float tolerance = expf(TOLERATED_DEVIATIONS * cases->rails[item->rail].noise);
        for (unsigned side = 0; side < FS_SIDES; side++) {
            struct fs_charge charge = {.cases = cases,
                                       .rail = rail,
                                       .port = &rail->ports[item->node],
                                       .item = item,
                                       .side = side,
                                       .tolerance = fmaxf(NARROWEST_TOLERANCE, tolerance),
                                       .wanted = FS_NONE,
                                       .marks = marks,
                                       .counts = counts};
            item->one_way[side].wanted = FS_NONE;
            item->one_way[side].outcome = weigh_side(&charge, &item->one_way[side]);
        }
    }
    free(marks);
    free(counts);
    return ready;
}
