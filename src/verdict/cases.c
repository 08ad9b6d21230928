#include "verdict/cases.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

#define TRIALS_TO_CLEAR 2
#define MOST_REFERENCES 128
/* Software transports gain one way because the processor is freed, which no link can match. */
#define SOFTWARE_ONE_WAY_GAIN 1.1f

struct references {
    float shares[2][MOST_REFERENCES]; /* near, then far */
    size_t counts[2];
    uint32_t failed;
};

uint32_t fs_times_met(const struct fs_trials *trials, uint32_t partner)
{
    uint32_t times = 0;
    for (uint32_t i = 0; i < trials->count; i++)
        times += trials->items[i].partner == partner;
    return times;
}

bool fs_is_fair_partner(const struct fs_cases *cases, uint32_t rail, uint32_t node,
                        uint32_t partner)
{
    const struct fs_port_survey *ports = cases->survey->rails[rail].ports;
    const struct fs_port_case *own_case = cases->rails[rail].by_node[partner];
    return ports[partner].cells > ports[partner].failed_cells && !ports[partner].dips &&
           ports[partner].speed >= ports[node].speed && (!own_case || fs_case_recovered(own_case));
}

bool fs_is_far_reference(const struct fs_survey *survey, uint32_t rail, uint32_t a, uint32_t b)
{
    uint32_t nodes = survey->run->node_count;
    if (survey->rails[rail].group_count > 0)
        return !fs_same_group(&survey->rails[rail], a, b);
    return nodes >= 8 && FS_MAX(a, b) - FS_MIN(a, b) >= nodes / 4;
}

static void add_trial(struct fs_trials *trials, const struct fs_cell *cell, uint16_t partner)
{
    if (trials->count < FS_COUNT(trials->items))
        trials->items[trials->count++] = (struct fs_trial){cell, partner};
}

static bool take_path_cell(struct fs_cases *cases, const struct fs_cell *cell)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[cell->rail];
    for (uint32_t i = 0; i < FS_MIN(rail->path_count, FS_RETESTED_PATHS); i++) {
        const struct fs_path *path = &rail->paths[i];
        if (path->src == cell->src && path->dst == cell->dst)
            add_trial(&cases->rails[cell->rail].paths[i], cell, cell->dst);
        else if (path->src != cell->dst || path->dst != cell->src)
            continue;
        return true;
    }
    return false;
}

static void take_reference(const struct fs_cases *cases, const struct fs_cell *cell,
                           struct references *references)
{
    const struct fs_rail_survey *rail = &cases->survey->rails[cell->rail];
    bool far = fs_is_far_reference(cases->survey, cell->rail, cell->src, cell->dst);
    float share =
        fs_cell_free_gbps(cell) / (far ? rail->far_full : fs_pair_full(rail, cell->src, cell->dst));
    references->failed += !fs_status_has_rate(cell->status);
    if (share > 0 && references->counts[far] < MOST_REFERENCES)
        references->shares[far][references->counts[far]++] = share;
}

static void take_port_cell(struct fs_cases *cases, const struct fs_cell *cell, unsigned side,
                           bool confirming)
{
    struct fs_port_case *item =
        cases->rails[cell->rail].by_node[side == FS_TX ? cell->src : cell->dst];
    if (item)
        add_trial(confirming ? &item->duplex : &item->one_way[side], cell,
                  side == FS_TX ? cell->dst : cell->src);
}

static void take_cells(struct fs_cases *cases, struct references *references)
{
    const struct fs_run *run = cases->survey->run;
    size_t first = run->cell_count;
    while (first > 0 && run->steps[run->cells[first - 1].step].phase != FS_PHASE_SWEEP)
        first--;
    for (size_t i = first; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        struct fs_port_case *const *by_node = cases->rails[cell->rail].by_node;
        bool confirming = run->steps[cell->step].phase == FS_PHASE_CONFIRM;
        bool one_way = cell->flags & FS_CELL_ONE_WAY;
        if (!one_way && take_path_cell(cases, cell))
            continue;
        for (unsigned side = 0; side < FS_SIDES; side++)
            take_port_cell(cases, cell, side, confirming);
        if (!confirming && !by_node[cell->src] && !by_node[cell->dst] &&
            fs_cell_is_evidence(run, cell))
            take_reference(cases, cell, &references[cell->rail]);
    }
}

static float relative_deviation(float *shares, size_t count, float median)
{
    for (size_t i = 0; i < count; i++)
        shares[i] = fabsf(logf(shares[i] / median));
    return count >= 4 ? fs_quantile(shares, count, 0.5) / 0.674f : 0;
}

/* Where leaves are unknown, a pair taken for near may have collided on an uplink. */
static size_t drop_collisions(float *shares, size_t count, float limit)
{
    float top = fs_quantile(shares, count, 0.9);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (shares[i] >= limit * top)
            shares[kept++] = shares[i];
    return kept;
}

static void weigh_references(struct fs_cases *cases, uint32_t index, struct references *references)
{
    const struct fs_survey *survey = cases->survey;
    const struct fs_rail_survey *rail = &survey->rails[index];
    struct fs_rail_cases *own = &cases->rails[index];
    size_t near_count = references->counts[false];
    size_t far_count = references->counts[true];
    own->references_failed = references->failed > near_count + far_count + 1;
    if (fs_far_is_slower(rail) && rail->group_source != FS_GROUPS_GIVEN)
        near_count = drop_collisions(references->shares[false], near_count, rail->limit);
    float near = near_count >= 2 ? fs_quantile(references->shares[false], near_count, 0.5) : 1;
    float noise = relative_deviation(references->shares[false], near_count, near);
    own->limit = fminf(rail->limit, fs_slow_limit(survey->options.threshold, noise));
    if (fs_is_software(survey->run))
        near = fminf(near, SOFTWARE_ONE_WAY_GAIN);
    own->far_references = (uint32_t)far_count;
    own->near_share = near;
    own->far_share = own->far_top_share = NAN;
    if (far_count >= 2) {
        own->far_share = fs_quantile(references->shares[true], far_count, 0.25);
        own->far_top_share = fs_quantile(references->shares[true], far_count, 1);
    } else {
        own->far_share = rail->group_count > 0 || fs_far_is_slower(rail) ? rail->usual_low : near;
    }
}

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
 * its uplinks with another candidate, which matters where they barely carry two ports.
 */
static bool may_have_queued(const struct fs_rail_survey *rail, const struct fs_port_survey *port)
{
    float uplinks = rail->group_count
                        ? rail->usual * (float)rail->measured_ports / (float)rail->group_count
                        : INFINITY;
    return port->group == FS_NONE && port->lacks_near_partner && uplinks < 2;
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
    if ((placed && fs_same_group(rail, item->node, trial->partner)) ||
        gbps >= own->limit * own->near_share * port->full)
        return false;
    /* A rate that repeats the sweep's level is the port's own, if no path could account for it. */
    float of_level = gbps / own->near_share / port->level[side];
    if (port->concerns >> side & 1 && of_level > own->limit && of_level * sqrtf(own->limit) < 1 &&
        (port->beyond_distance >> side & 1 || was_good_with(cases, item, !side, trial->partner)))
        return false;
    if (fs_too_many_weak(run, rail) && !fs_is_software(run) && item->one_way[!side].good == 0)
        return true;
    /* A pair that beats every healthy pair between groups must be inside one. */
    if (!placed && gbps * sqrtf(own->limit) > own->far_top_share * rail->far_full)
        return false;
    return may_have_queued(rail, port) || !(gbps < own->limit * own->far_share * rail->far_full);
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
        add_trial(&fair, trial->cell, trial->partner);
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
    struct reading_counts counts = count_readings(cases, item, trials);

    trials->gbps = fs_quantile(counts.rates, counts.rated, 0.5);
    trials->baseline_gbps =
        own->near_share * cases->survey->rails[item->rail].ports[item->node].full;
    trials->good = counts.good;
    float ratio = trials->gbps / trials->baseline_gbps;

    bool fairly_tried = counts.partners >= 2 && counts.witness_heard && !own->references_failed;
    bool only_failed = counts.failed >= FS_TRIALS_TO_BLAME && counts.rated + counts.distant == 0;
    bool enough_rates = counts.rated >= FS_TRIALS_TO_BLAME;
    if (only_failed && fairly_tried)
        trials->outcome = counts.worked_unfairly ? FS_CUT_OFF : FS_PROVEN_DEAD;
    else if (enough_rates && ratio < own->limit && counts.good == 0 && fairly_tried)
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

static void judge_path(const struct fs_cases *cases, uint32_t rail, const struct fs_path *path,
                       struct fs_trials *trials)
{
    uint32_t bad = 0;
    for (uint32_t i = 0; i < trials->count && trials->outcome != FS_CLEARED; i++) {
        const struct fs_cell *cell = trials->items[i].cell;
        if (!fs_cell_is_evidence(cases->survey->run, cell))
            continue;
        bool worked = fs_status_has_rate(cell->status);
        trials->gbps = cell->gbps;
        if (worked && !(cell->gbps < cases->survey->rails[rail].limit * path->expected_gbps))
            trials->outcome = FS_CLEARED;
        else if (++bad >= (worked ? FS_TRIALS_TO_BLAME : 2))
            trials->outcome = worked ? FS_PROVEN_SLOW : FS_PROVEN_DEAD;
    }
    if (trials->outcome == FS_OPEN && trials->count >= FS_MOST_TRIALS)
        trials->outcome = FS_UNDECIDED;
}

static void open_cases(struct fs_cases *cases, uint32_t index)
{
    const struct fs_run *run = cases->survey->run;
    struct fs_rail_cases *own = &cases->rails[index];
    for (uint32_t node = 0; node < run->node_count; node++) {
        const struct fs_port_survey *port = &cases->survey->rails[index].ports[node];
        if (port->concerns) {
            own->by_node[node] = &cases->items[cases->count++];
            *own->by_node[node] =
                (struct fs_port_case){.node = (uint16_t)node, .rail = (uint8_t)index};
            own->case_count++;
        } else if (port->cells > port->failed_cells && fs_run_port_usable(run, node, index)) {
            own->healthy_ports++;
        }
    }
}

static void judge_cases(struct fs_cases *cases, struct references *references)
{
    const struct fs_survey *survey = cases->survey;
    for (uint32_t rail = 0; rail < survey->run->rail_count; rail++) {
        weigh_references(cases, rail, &references[rail]);
        for (uint32_t i = 0; i < FS_MIN(survey->rails[rail].path_count, FS_RETESTED_PATHS); i++)
            judge_path(cases, rail, &survey->rails[rail].paths[i], &cases->rails[rail].paths[i]);
    }
    /* Twice, because a candidate that has been cleared is a fair partner for the others. */
    for (int turn = 0; turn < 2; turn++)
        for (size_t i = 0; i < cases->count; i++)
            for (unsigned side = 0; side < FS_SIDES; side++)
                judge_one_way(cases, &cases->items[i], &cases->items[i].one_way[side]);
    for (size_t i = 0; i < cases->count; i++)
        judge_duplex(cases, &cases->items[i]);
}

struct fs_cases *fs_cases_create(const struct fs_survey *survey)
{
    const struct fs_run *run = survey->run;
    size_t candidates = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        for (uint32_t node = 0; node < run->node_count; node++)
            candidates += survey->rails[rail].ports[node].concerns != 0;

    struct fs_cases *cases = calloc(1, sizeof *cases);
    struct references *references = calloc(run->rail_count + 1, sizeof *references);
    bool ready =
        cases && references && (cases->items = calloc(candidates + 1, sizeof *cases->items));
    for (uint32_t rail = 0; ready && rail < run->rail_count; rail++) {
        cases->survey = survey;
        cases->rails[rail].by_node = calloc(run->node_count + 1, sizeof(struct fs_port_case *));
        ready = cases->rails[rail].by_node != NULL;
        if (ready)
            open_cases(cases, rail);
    }
    if (ready) {
        cases->survey = survey;
        take_cells(cases, references);
        judge_cases(cases, references);
    } else {
        fs_cases_destroy(cases);
    }
    free(references);
    return ready ? cases : NULL;
}

void fs_cases_destroy(struct fs_cases *cases)
{
    if (!cases)
        return;
    for (size_t rail = 0; rail < FS_COUNT(cases->rails); rail++)
        free(cases->rails[rail].by_node);
    free(cases->items);
    free(cases);
}
