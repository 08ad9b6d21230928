#include "plan/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "model/capacity.h"
#include "plan/rounds.h"

/* Failures in a row that no partner explains, before a port is left out. */
#define STRIKES_OUT 3
/* Where this share of a rail fails in one step, no port would ever meet a working partner. */
#define DEAD_RAIL_SHARE 0.9
/* Where a step fails in this many cells of a rail and works in none, it need not fail again. */
#define FEWEST_FOR_DEAD_RAIL 16
/* Laps of one pass. Those after the first take only what is still missing. */
#define MOST_LAPS 3

struct port_health {
    uint32_t strikes;
    uint32_t failed_in;    /* one more than the step of its last failure */
    bool failing;          /* its last pair failed, whoever's fault that was */
    uint32_t local_errors; /* cells that it sent in a row, in this lap, that ended with one */
};

struct fs_sweep {
    const struct fs_run *run;
    struct fs_rounds *rounds;
    uint32_t max_pairs;
    uint32_t turns[FS_MAX_RAILS], turn_count; /* masks of the rails that are loaded together */

    uint8_t *planned; /* a bit for each rail and pair of nodes: measured or given out this pass */
    struct port_health *health;
    size_t cells_seen;

    uint32_t pass, lap, round, turn, share;
    bool left_out;  /* a pair of this lap was skipped because a port kept failing */
    bool abandoned; /* or ended with a local error, which says nothing of its link */
    bool retrying;  /* a later lap's first step is running, whose time-outs need no repeat */
    bool pass_used;
    struct fs_pair *node_pairs;
    struct fs_plan_estimate left, whole;
};

static size_t planned_bytes(const struct fs_run *run)
{
    return (size_t)run->node_count * run->node_count / 2 * run->rail_count / 8 + 1;
}

static size_t pair_bit(const struct fs_sweep *sweep, uint32_t a, uint32_t b, uint32_t rail)
{
    size_t high = FS_MAX(a, b);
    return (high * (high - 1) / 2 + FS_MIN(a, b)) * sweep->run->rail_count + rail;
}

static void mark_planned(struct fs_sweep *sweep, uint32_t a, uint32_t b, uint32_t rail,
                         bool planned)
{
    size_t bit = pair_bit(sweep, a, b, rail);
    sweep->planned[bit / 8] &= (uint8_t) ~(1u << bit % 8);
    sweep->planned[bit / 8] |= (uint8_t)((unsigned)planned << bit % 8);
}

static bool is_missing(const struct fs_sweep *sweep, const struct fs_pair *pair, uint32_t rail)
{
    size_t bit = pair_bit(sweep, pair->a, pair->b, rail);
    return !(sweep->planned[bit / 8] >> bit % 8 & 1) &&
           fs_run_port_usable(sweep->run, pair->a, rail) &&
           fs_run_port_usable(sweep->run, pair->b, rail);
}

static struct port_health *health_of(const struct fs_sweep *sweep, uint32_t node, uint32_t rail)
{
    return &sweep->health[(size_t)node * sweep->run->rail_count + rail];
}

static bool failed(const struct fs_cell *cell)
{
    return !fs_status_has_rate(cell->status) && cell->status != FS_STATUS_LOCAL_ERROR;
}

/* By rail: the strikes that a failure in this step costs, even with a partner that was failing. */
static void count_rail_strikes(const struct fs_cell *first, const struct fs_cell *end,
                               uint32_t strikes[FS_MAX_RAILS])
{
    uint32_t cells[FS_MAX_RAILS] = {0}, failures[FS_MAX_RAILS] = {0};
    for (const struct fs_cell *cell = first; cell < end; cell++) {
        cells[cell->rail]++;
        failures[cell->rail] += failed(cell);
    }
    for (uint32_t rail = 0; rail < FS_MAX_RAILS; rail++)
        strikes[rail] = failures[rail] == cells[rail] && cells[rail] >= FEWEST_FOR_DEAD_RAIL
                            ? STRIKES_OUT
                            : failures[rail] >= DEAD_RAIL_SHARE * cells[rail];
}

/* Takes one step's cells, from `first` up to `end`. A pair fails if either direction does. */
static void follow_step(struct fs_sweep *sweep, const struct fs_cell *first,
                        const struct fs_cell *end)
{
    uint32_t rail_strikes[FS_MAX_RAILS];
    count_rail_strikes(first, end, rail_strikes);
    for (const struct fs_cell *cell = first; cell < end; cell++) {
        if (!failed(cell))
            continue;
        struct port_health *src = health_of(sweep, cell->src, cell->rail);
        struct port_health *dst = health_of(sweep, cell->dst, cell->rail);
        if (src->failed_in == cell->step + 1)
            continue;
        src->strikes += FS_MAX(rail_strikes[cell->rail], !dst->failing);
        dst->strikes += FS_MAX(rail_strikes[cell->rail], !src->failing);
        src->failing = dst->failing = true;
        src->failed_in = dst->failed_in = cell->step + 1;
    }
    for (const struct fs_cell *cell = first; cell < end; cell++) {
        struct port_health *src = health_of(sweep, cell->src, cell->rail);
        if (fs_status_has_rate(cell->status) && src->failed_in != cell->step + 1)
            *src = *health_of(sweep, cell->dst, cell->rail) = (struct port_health){0};
    }
}

/* A pair is missing again if either direction ended with a local error. */
static void follow_coverage(struct fs_sweep *sweep, const struct fs_cell *first,
                            const struct fs_cell *end)
{
    const struct fs_step *step = &sweep->run->steps[first->step];
    if (step->phase != FS_PHASE_SWEEP || step->attempt != sweep->pass)
        return;
    sweep->pass_used = true;
    for (const struct fs_cell *cell = first; cell < end; cell++)
        mark_planned(sweep, cell->src, cell->dst, cell->rail, true);
    for (const struct fs_cell *cell = first; cell < end; cell++) {
        if (cell->status != FS_STATUS_LOCAL_ERROR)
            continue;
        mark_planned(sweep, cell->src, cell->dst, cell->rail, false);
        health_of(sweep, cell->src, cell->rail)->local_errors++;
        sweep->abandoned = true;
    }
}

static void follow_results(struct fs_sweep *sweep)
{
    const struct fs_run *run = sweep->run;
    while (sweep->cells_seen < run->cell_count) {
        const struct fs_cell *first = &run->cells[sweep->cells_seen];
        while (sweep->cells_seen < run->cell_count &&
               run->cells[sweep->cells_seen].step == first->step)
            sweep->cells_seen++;
        follow_step(sweep, first, run->cells + sweep->cells_seen);
        follow_coverage(sweep, first, run->cells + sweep->cells_seen);
    }
}

static struct fs_plan_estimate count_missing(const struct fs_sweep *sweep)
{
    struct fs_plan_estimate missing = {0};
    uint32_t rails = sweep->run->rail_count;
    for (uint32_t round = 0; round < fs_rounds_count(sweep->rounds); round++) {
        uint32_t offset;
        size_t count = fs_rounds_pairs(sweep->rounds, round, sweep->node_pairs, &offset);
        uint32_t shares = fs_steps_for((uint32_t)count, sweep->max_pairs);
        for (uint32_t turn = 0; turn < sweep->turn_count; turn++) {
            for (uint32_t share = 0; share < shares; share++) {
                uint64_t before = missing.cells;
                for (size_t i = share; i < count; i += shares)
                    for (uint32_t rail = 0; rail < rails; rail++)
                        if (sweep->turns[turn] >> rail & 1 &&
                            is_missing(sweep, &sweep->node_pairs[i], rail))
                            missing.cells += 2;
                missing.steps += missing.cells > before;
            }
        }
    }
    return missing;
}

static void take_up_run(struct fs_sweep *sweep)
{
    const struct fs_run *run = sweep->run;
    sweep->left = sweep->whole = count_missing(sweep);
    for (size_t i = 0; i < run->step_count; i++)
        if (run->steps[i].phase == FS_PHASE_SWEEP)
            sweep->pass = run->steps[i].attempt;
    follow_results(sweep);
    sweep->abandoned = false; /* the first lap takes those */
    if (sweep->pass_used)
        sweep->left = count_missing(sweep);
}

struct fs_sweep *fs_sweep_create(const struct fs_run *run, const struct fs_plan_options *options)
{
    struct fs_sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep)
        return NULL;
    sweep->run = run;
    sweep->turn_count = fs_run_rail_turns(
        run, options->rails_at_once ? options->rails_at_once : FS_MAX_RAILS, sweep->turns);
    sweep->max_pairs = options->max_pairs ? options->max_pairs : FS_MAX_NODES;
    sweep->rounds = fs_rounds_create(run, options);
    sweep->planned = calloc(planned_bytes(run), 1);
    sweep->health = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *sweep->health);
    sweep->node_pairs = calloc(run->node_count / 2 + 1, sizeof *sweep->node_pairs);
    if (!sweep->rounds || !sweep->planned || !sweep->health || !sweep->node_pairs) {
        fs_sweep_destroy(sweep);
        return NULL;
    }
    take_up_run(sweep);
    return sweep;
}

void fs_sweep_destroy(struct fs_sweep *sweep)
{
    if (!sweep)
        return;
    fs_rounds_destroy(sweep->rounds);
    free(sweep->planned);
    free(sweep->health);
    free(sweep->node_pairs);
    free(sweep);
}

/* A port that always lacks a resource must not cost a whole lap again. */
static bool is_left_out(const struct fs_sweep *sweep, uint32_t node, uint32_t rail)
{
    const struct port_health *health = health_of(sweep, node, rail);
    return health->strikes >= STRIKES_OUT ||
           (sweep->lap > 0 && health->local_errors >= STRIKES_OUT);
}

static bool plan_pair(struct fs_sweep *sweep, struct fs_pair pair, struct fs_step_plan *plan)
{
    for (uint32_t rail = 0; rail < sweep->run->rail_count; rail++) {
        if (!(sweep->turns[sweep->turn] >> rail & 1) || !is_missing(sweep, &pair, rail))
            continue;
        if (sweep->lap == 0)
            sweep->left.cells -= FS_MIN(sweep->left.cells, 2);
        if (is_left_out(sweep, pair.a, rail) || is_left_out(sweep, pair.b, rail)) {
            sweep->left_out = true;
            continue;
        }
        if (!fs_step_plan_add(plan, pair.a, pair.b, rail, FS_DUPLEX))
            return false;
        mark_planned(sweep, pair.a, pair.b, rail, true);
    }
    return true;
}

/* Under --max-pairs a step takes every nth pair of its round, which spreads it over the leaves. */
static bool plan_share(struct fs_sweep *sweep, struct fs_step_plan *plan)
{
    size_t count =
        fs_rounds_pairs(sweep->rounds, sweep->round, sweep->node_pairs, &plan->step.offset);
    uint32_t shares = fs_steps_for((uint32_t)count, sweep->max_pairs);
    for (size_t i = sweep->share; i < count; i += shares)
        if (!plan_pair(sweep, sweep->node_pairs[i], plan))
            return false;
    if (++sweep->share < shares)
        return true;
    sweep->share = 0;
    if (++sweep->turn >= sweep->turn_count) {
        sweep->turn = 0;
        sweep->round++;
    }
    return true;
}

/* Ports that were left out take part again, until their next failure. */
static void start_lap(struct fs_sweep *sweep, uint32_t lap)
{
    for (size_t i = 0; i < (size_t)sweep->run->node_count * sweep->run->rail_count; i++) {
        sweep->health[i].strikes = FS_MIN(sweep->health[i].strikes, STRIKES_OUT - 1);
        sweep->health[i].local_errors = 0;
    }
    sweep->round = 0;
    sweep->lap = lap;
    sweep->left_out = sweep->abandoned = false;
}

static bool needs_another_lap(const struct fs_sweep *sweep)
{
    return (sweep->abandoned && sweep->lap + 1 < MOST_LAPS) ||
           (sweep->left_out && sweep->lap == 0 && sweep->run->mode != FS_MODE_QUICK);
}

enum fs_plan_answer fs_sweep_next(struct fs_sweep *sweep, bool idle, struct fs_step_plan *plan)
{
    if (sweep->retrying && !idle)
        return FS_PLAN_WAIT;
    sweep->retrying = false;
    follow_results(sweep);
    while (plan->pair_count == 0) {
        if (sweep->round < fs_rounds_count(sweep->rounds)) {
            if (!plan_share(sweep, plan))
                return FS_PLAN_ERROR;
        } else if (!needs_another_lap(sweep)) {
            sweep->left = (struct fs_plan_estimate){0};
            return FS_PLAN_DONE;
        } else if (idle) {
            start_lap(sweep, sweep->lap + 1);
            sweep->retrying = true;
        } else {
            return FS_PLAN_WAIT;
        }
    }
    plan->step.phase = FS_PHASE_SWEEP;
    plan->step.attempt = sweep->pass;
    sweep->left.steps -= sweep->left.steps > 0;
    sweep->pass_used = true;
    return FS_PLAN_STEP;
}

bool fs_sweep_repeat(struct fs_sweep *sweep)
{
    if (!sweep->pass_used)
        return false;
    memset(sweep->planned, 0, planned_bytes(sweep->run));
    start_lap(sweep, 0);
    sweep->pass++;
    sweep->pass_used = false;
    sweep->left = sweep->whole;
    return true;
}

uint32_t fs_sweep_pass(const struct fs_sweep *sweep)
{
    return sweep->pass;
}

struct fs_plan_estimate fs_sweep_left(const struct fs_sweep *sweep)
{
    return sweep->left;
}

struct fs_plan_estimate fs_sweep_whole(const struct fs_sweep *sweep)
{
    return sweep->whole;
}
