/* Weighs the retests of each candidate and path. */
#include <math.h>

#include "base/array.h"
#include "verdict/cases.h"

#define TRIALS_TO_CLEAR 2
#define MOST_ONE_WAY_GAIN 1.15f

/* One direction's trials, sorted by what they show. */
struct reading_counts {
    uint32_t tried, good, failed, worked_unfairly, distant;
    float rates[2 * FS_MOST_TRIALS];
    uint32_t rated;
    uint32_t partners;
    bool witness_heard;
};

/*
 * The planner keeps retests between known groups from meeting. A port of no known group may share
 * its uplinks with another candidate, which matters where they carry fewer than `ports`.
 */
static bool may_have_queued(const struct fs_rail_survey *rail, uint32_t node, float ports)
{
    return rail->usual * rail->leaf_size < ports && fs_far_could_limit(rail, node);
}

bool fs_trial_is_good(const struct fs_cases *cases, const struct fs_port_case *item,
                      const struct fs_trial *trial)
{
    const struct fs_rail_cases *own = &cases->rails[item->rail];
    float full = cases->survey->rails[item->rail].ports[item->node].full;
    return fs_status_has_rate(trial->cell->status) &&
           !(fs_cell_free_gbps(trial->cell) < sqrtf(own->limit) * own->near_share * full);
}

static bool was_good_with(const struct fs_cases *cases, const struct fs_port_case *item,
                          unsigned side, uint32_t partner)
{
    const struct fs_trials *trials = &item->one_way[side];
    for (uint32_t i = 0; i < trials->count; i++)
        if (trials->items[i].partner == partner && fs_trial_is_good(cases, item, &trials->items[i]))
            return true;
    return false;
}

/* Whether the port's sound direction is held to the same rate with this partner. */
static bool is_mirrored(const struct fs_cases *cases, const struct fs_port_case *item,
                        unsigned side, const struct fs_trial *trial)
{
    const struct fs_trials *opposite = &item->one_way[!side];
    float close = sqrtf(cases->rails[item->rail].limit);
    for (uint32_t i = 0; opposite->good > 0 && i < opposite->count; i++) {
        float ratio = opposite->items[i].cell->gbps / trial->cell->gbps;
        if (opposite->items[i].partner == trial->partner && ratio > close && ratio * close < 1)
            return true;
    }
    return false;
}

/* Whether a port that reached the full rate in the sweep is now slow with that very partner. */
static bool has_declined(const struct fs_cases *cases, const struct fs_port_case *item,
                         unsigned side)
{
    const struct fs_port_survey *port = &cases->survey->rails[item->rail].ports[item->node];
    return !(port->concerns & FS_WEAK) && port->witness != FS_NONE &&
           fs_times_met(&item->one_way[side], (uint32_t)port->witness) &&
           !was_good_with(cases, item, side, (uint32_t)port->witness);
}

/* What the port has shown that it can do, though that partner may have held it down. */
static float best_with_doubtful_partner(const struct fs_cases *cases,
                                        const struct fs_port_case *item, unsigned side)
{
    const struct fs_trials *trials = &item->one_way[side];
    float best = 0;
    for (uint32_t i = 0; i < trials->count; i++)
        if (!fs_is_fair_partner(cases, item->rail, item->node, trials->items[i].partner))
            best = fmaxf(best, fs_cell_free_gbps(trials->items[i].cell));
    return best;
}

static bool retests_repeat_level(const struct fs_cases *cases, const struct fs_port_case *item,
                                 unsigned side)
{
    float level = cases->survey->rails[item->rail].ports[item->node].level[side];
    /* References that gain more than this have only been spared the load. */
    float near_share = cases->rails[item->rail].near_share;
    float gain = near_share > 1 && near_share < MOST_ONE_WAY_GAIN ? near_share : 1;
    for (uint32_t i = 0; i < item->one_way[side].count; i++) {
        const struct fs_trial *trial = &item->one_way[side].items[i];
        float of_level = trial->cell->gbps / gain / level;
        if ((of_level > FS_NO_HIGHER || of_level * FS_NO_HIGHER < 1) &&
            !fs_trial_is_good(cases, item, trial))
            return false;
    }
    return true;
}

/*
 * In a crowded screen so many ports are candidates that their retests fill the uplinks again. A
 * rate is then a port's own only if healthy paths seldom give it and every retest repeats it. If
 * full uplinks would allow it, the other direction must show no sign of them either.
 */
static bool crowd_explains(const struct fs_cases *cases, const struct fs_port_case *item,
                           unsigned side)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    if (!rail->crowded_screen || rail->group_source == FS_GROUPS_GIVEN)
        return false;
    return !(port->rare_level >> side & 1) || !retests_repeat_level(cases, item, side) ||
           (fs_far_could_limit(rail, item->node) && !retests_repeat_level(cases, item, !side));
}

/* Whether the path between groups, and not the port, may have set this rate. */
static bool distance_explains(const struct fs_cases *cases, const struct fs_port_case *item,
                              const struct fs_trial *trial)
{
    const struct fs_run *run = cases->survey->run;
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_rail_cases *own = &cases->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    unsigned side = trial->cell->src == item->node ? FS_TX : FS_RX;
    float gbps = trial->cell->gbps;
    bool placed = port->group != FS_NONE && !port->group_is_guess;
    float of_level = gbps / own->near_share / port->level[side];
    /* A port that was already weak in the sweep cannot be what holds it down further. */
    bool held_down = port->concerns >> side & 1 && of_level < own->limit && fs_far_is_slower(rail);
    if (gbps >= own->limit * own->near_share * port->full)
        return false;
    if (placed && fs_same_group(rail, item->node, trial->partner))
        return held_down && rail->group_source == FS_GROUPS_BY_RATE;
    if (is_mirrored(cases, item, side, trial) || crowd_explains(cases, item, side) ||
        fs_uplink_explains(cases, item, side, gbps))
        return true;
    /* Among a few ports, its own slow cells are what made distance seem to matter. */
    if (run->node_count < FS_FEWEST_FOR_FAR_REFERENCES && rail->group_count == 0 &&
        has_declined(cases, item, side))
        return false;
    if (run->node_count < FS_FEWEST_FOR_FAR_REFERENCES && port->one_hop_farther &&
        item->one_way[!side].good == 0)
        return true;
    /* A direction whose ceiling the sweep did not find is not blamed for what collisions do. */
    bool outgrew_sweep = gbps * own->limit / own->near_share > port->level[side];
    if ((!(port->concerns >> side & 1) || outgrew_sweep) && fs_far_is_slower(rail) &&
        gbps >= rail->limit * rail->usual_low * rail->far_full)
        return true;
    if (gbps < own->limit * best_with_doubtful_partner(cases, item, side))
        return true;
    /* Healthy pairs between groups ran at this very rate, in the same steps. */
    if (rail->group_count > 0 && own->far_references >= 2 &&
        fs_is_same_rate(gbps, own->far_share * rail->far_full))
        return true;
    float of_far_top = gbps / rail->far_full / own->far_top_share;
    float close = sqrtf(own->limit);
    bool beats_far_top = of_far_top > fminf(1 / close, 1.03f + 2 * rail->noise);
    bool repeats_level = port->concerns >> side & 1 && of_level > own->limit &&
                         gbps / own->near_share * close < port->best[side];
    if (repeats_level && fs_same_group(rail, item->node, trial->partner) &&
        rail->groups[port->group].size >= 3 && (of_far_top < close || beats_far_top))
        return false;
    if (held_down)
        return true;
    if (!placed && may_have_queued(rail, item->node, 2))
        return true;
    /* A rate that repeats the sweep's level is the port's own, if no path could account for it. */
    bool path_was_free = was_good_with(cases, item, !side, trial->partner) &&
                         (placed || !may_have_queued(rail, item->node, 3));
    if (repeats_level && (port->beyond_distance >> side & 1 || path_was_free))
        return false;
    if (fs_too_many_weak(run, rail) && !fs_is_software(run) && item->one_way[!side].good == 0)
        return true;
    /* A pair that beats every healthy pair between groups must be inside one, unless latency says
     * no. */
    if (!placed && of_far_top * close > 1 && rail->group_source != FS_GROUPS_BY_LATENCY)
        return false;
    return !(gbps < own->limit * own->far_share * rail->far_full);
}

static struct reading_counts count_readings(const struct fs_cases *cases,
                                            const struct fs_port_case *item,
                                            const struct fs_trials *trials)
{
    const struct fs_run *run = cases->survey->run;
    const struct fs_port_survey *port = &cases->survey->rails[item->rail].ports[item->node];
    struct reading_counts counts = {
        .witness_heard = port->witness == FS_NONE ||
                         fs_times_met(trials, (uint32_t)port->witness) ||
                         !fs_run_port_usable(run, (uint32_t)port->witness, item->rail)};
    struct fs_trials fair = {0};
    for (uint32_t i = 0; i < trials->count; i++) {
        const struct fs_trial *trial = &trials->items[i];
        bool worked = fs_status_has_rate(trial->cell->status);
        float share = fs_cell_free_gbps(trial->cell) / port->full;
        bool is_fair = fs_is_fair_partner(cases, item->rail, item->node, trial->partner);
        counts.tried += is_fair || (int)trial->partner == port->witness;
        if (!fs_cell_is_evidence(run, trial->cell))
            continue;
        counts.good += fs_trial_is_good(cases, item, trial);
        counts.worked_unfairly += worked && !is_fair;
        if (!is_fair)
            continue;
        counts.partners += fs_times_met(&fair, trial->partner) == 0;
        fair.items[fair.count++] = *trial;
        counts.failed += !worked;
        if (share >= 0 && distance_explains(cases, item, trial)) {
            counts.distant++;
        } else if (share >= 0) {
            counts.rates[counts.rated++] = trial->cell->gbps;
        }
    }
    return counts;
}

static void judge_one_way(const struct fs_cases *cases, const struct fs_port_case *item,
                          struct fs_trials *trials)
{
    const struct fs_rail_cases *own = &cases->rails[item->rail];
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    struct reading_counts counts = count_readings(cases, item, trials);

    trials->gbps = fs_quantile(counts.rates, counts.rated, 0.5);
    trials->baseline_gbps = own->near_share * port->full;
    trials->good = counts.good;
    float ratio = trials->gbps / trials->baseline_gbps;

    bool fairly_tried = counts.partners >= 2 && counts.witness_heard && !own->references_failed;
    bool only_failed = counts.failed >= FS_TRIALS_TO_BLAME && counts.rated + counts.distant == 0;
    /* Collisions can pick out a path, and then its end, so a clean sweep takes more to overturn. */
    bool may_collide = !port->concerns && port->group == FS_NONE && rail->slow_cells > 2 * FS_SIDES;
    bool enough_rates = counts.rated >= (may_collide ? FS_MOST_TRIALS : FS_TRIALS_TO_BLAME);
    /*
     * With no known leaf, collisions spoil many retests and hold the references down. A direction
     * that the whole matrix shows to be slow then need only stay short of the full rate.
     */
    bool stays_slow = port->proven_by_matrix >> (trials - item->one_way) & 1 &&
                      port->group == FS_NONE && cases->survey->run->mode == FS_MODE_FULL &&
                      fs_far_is_slower(rail) && !fs_is_software(cases->survey->run) &&
                      counts.rated >= 2 && counts.rated + counts.distant >= FS_TRIALS_TO_BLAME;
    /* A direction that reached the full rate in the sweep is not blamed on a majority. */
    bool was_weak = port->concerns >> (trials - item->one_way) & 1;
    float deciding =
        fs_quantile(counts.rates, counts.rated, was_weak ? 0.5 : 1) / trials->baseline_gbps;
    if (only_failed && fairly_tried)
        trials->outcome = counts.worked_unfairly ? FS_CUT_OFF : FS_PROVEN_DEAD;
    else if ((stays_slow || (enough_rates && deciding < own->limit)) && counts.good == 0 &&
             fairly_tried)
        trials->outcome = FS_PROVEN_SLOW;
    else if (counts.good >= TRIALS_TO_CLEAR + counts.failed ||
             (counts.good > counts.failed && counts.distant >= 2 && !(ratio < own->limit)) ||
             (enough_rates && ratio >= own->limit))
        trials->outcome = FS_CLEARED;
    else if (counts.distant >= FS_TRIALS_TO_BLAME && counts.rated == 0 && counts.good == 0 &&
             counts.witness_heard)
        trials->outcome = FS_DISTANT;
    else if (counts.tried >= FS_MOST_TRIALS || trials->count == FS_COUNT(trials->items) ||
             (own->healthy_ports < 2 && trials->count >= FS_TRIALS_TO_BLAME))
        trials->outcome = FS_UNDECIDED;
    else
        trials->outcome = FS_OPEN;
}

/* The lower direction of the trials' step, starting at *at, which moves on to the next step. */
static float lowest_in_step(const struct fs_trials *trials, uint32_t *at)
{
    uint32_t step = trials->items[*at].cell->step;
    float lowest = INFINITY;
    for (; *at < trials->count && trials->items[*at].cell->step == step; ++*at) {
        const struct fs_cell *cell = trials->items[*at].cell;
        lowest = fminf(lowest, fs_status_has_rate(cell->status) ? fs_cell_free_gbps(cell) : 0);
    }
    return lowest;
}

/* One reading can dip or collide, so it takes two in a row to be slow again. */
static void judge_duplex(const struct fs_cases *cases, struct fs_port_case *item)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    struct fs_trials *trials = &item->duplex;
    uint32_t slow = 0;
    if (!(port->concerns & FS_RATE_CONCERNS))
        trials->outcome = FS_CLEARED;
    for (uint32_t at = 0; at < trials->count && trials->outcome != FS_CLEARED;) {
        const struct fs_trial *trial = &trials->items[at];
        float gbps = lowest_in_step(trials, &at);
        float share = fs_same_group(rail, item->node, trial->partner) ? 1 : rail->usual;
        if (!fs_cell_is_evidence(cases->survey->run, trial->cell) ||
            !fs_is_fair_partner(cases, item->rail, item->node, trial->partner))
            continue;
        trials->gbps = gbps;
        trials->baseline_gbps = fs_far_gbps(rail, share, port->full);
        if (!(gbps < rail->limit * trials->baseline_gbps))
            trials->outcome = FS_CLEARED;
        else if (++slow >= 2)
            trials->outcome = FS_PROVEN_SLOW;
    }
    if (trials->outcome == FS_OPEN && trials->count == FS_COUNT(trials->items))
        trials->outcome = FS_UNDECIDED;
}

static void judge_path(struct fs_cases *cases, uint32_t rail, uint32_t index)
{
    const struct fs_path *path = &cases->survey->rails[rail].paths[index];
    struct fs_trials *trials = &cases->rails[rail].paths[index];
    uint32_t bad = 0;
    for (uint32_t i = 0; i < trials->count && trials->outcome != FS_CLEARED; i++) {
        const struct fs_cell *cell = trials->items[i].cell;
        if (!fs_cell_is_evidence(cases->survey->run, cell))
            continue;
        bool worked = fs_status_has_rate(cell->status);
        trials->gbps = cell->gbps;
        if (worked && !(cell->gbps < cases->survey->rails[rail].limit * path->expected_gbps)) {
            trials->outcome = FS_CLEARED;
            continue;
        }
        if (++bad >= (worked ? FS_TRIALS_TO_BLAME : 2))
            trials->outcome = worked ? FS_PROVEN_SLOW : FS_PROVEN_DEAD;
        cases->rails[rail].bad_again[index] |= !worked || bad >= 2;
    }
    if (trials->outcome == FS_OPEN && trials->count >= FS_MOST_TRIALS)
        trials->outcome = FS_UNDECIDED;
}

void fs_cases_weigh_paths(struct fs_cases *cases)
{
    const struct fs_survey *survey = cases->survey;
    for (uint32_t rail = 0; rail < survey->run->rail_count; rail++)
        for (uint32_t i = 0; i < FS_MIN(survey->rails[rail].path_count, FS_RETESTED_PATHS); i++)
            judge_path(cases, rail, i);
}

void fs_cases_weigh_ports(struct fs_cases *cases)
{
    /* Twice, because a candidate that has been cleared is a fair partner for the others. */
    for (int turn = 0; turn < 2; turn++)
        for (size_t i = 0; i < cases->count; i++)
            for (unsigned side = 0; side < FS_SIDES; side++)
                judge_one_way(cases, &cases->items[i], &cases->items[i].one_way[side]);
    for (size_t i = 0; i < cases->count; i++)
        judge_duplex(cases, &cases->items[i]);
}
