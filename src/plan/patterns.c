#include "plan/patterns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "model/capacity.h"
#include "plan/draft.h"
#include "plan/rounds.h"
#include "plan/window.h"

#define USUAL_WINDOW 1.0
#define INCAST_WINDOW 2.0 /* congestion control takes its time to settle */
#define BASELINE_WINDOW 0.5
#define TIME_AROUND_A_STEP 0.15
#define STEPS_KEPT_FOR_RETESTS 2

static uint32_t largest_rail(const struct fs_run *run)
{
    uint32_t most = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        uint32_t ports = 0;
        for (uint32_t node = 0; node < run->node_count; node++)
            ports += fs_run_port_usable(run, node, rail);
        most = FS_MAX(most, ports);
    }
    return most;
}

bool fs_pattern_plan_check(const struct fs_run *run, const struct fs_plan_options *options,
                           struct fs_error *error)
{
    enum fs_traffic_pattern pattern = fs_run_pattern(run);
    uint32_t ports = largest_rail(run);
    if (pattern == FS_TRAFFIC_RING && options->max_pairs && options->max_pairs < ports)
        return FS_FAIL(error,
                       "a ring of %u nodes loads as many pairs at once; drop --max-pairs, or make "
                       "the ring smaller with --exclude",
                       ports);
    if (pattern == FS_TRAFFIC_INCAST && fs_incast_senders(run, options, ports) < 2)
        return FS_FAIL(error, "an incast needs two senders, so %s",
                       ports < 3 ? "three usable nodes on one rail" : "--max-pairs of 2 or more");
    if (pattern == FS_TRAFFIC_CROSS_RAIL && run->rail_count < 2)
        return FS_FAIL(error, "--pattern cross-rail needs two rails, and these nodes have one; "
                              "see what --check lists");
    return true;
}

/* A job's ring loads all rails whether PCIe has room or not, so it is measured that way. */
static uint32_t rail_turns(const struct fs_run *run, const struct fs_plan_options *options,
                           uint32_t turns[FS_MAX_RAILS])
{
    uint32_t most = options->rails_at_once ? options->rails_at_once : FS_MAX_RAILS;
    if (fs_run_pattern(run) != FS_TRAFFIC_RING)
        return fs_run_rail_turns(run, most, turns);
    memset(turns, 0, FS_MAX_RAILS * sizeof *turns);
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        turns[rail / most] |= 1U << rail;
    return fs_steps_for(run->rail_count, most);
}

/* An incast is one round, of as many steps as a group has members. */
static uint32_t rounds_in(const struct fs_run *run, enum fs_phase phase)
{
    enum fs_traffic_pattern pattern = fs_run_pattern(run);
    if (phase == FS_PHASE_BASELINE)
        return pattern == FS_TRAFFIC_INCAST ? FS_BASELINE_ROUNDS : FS_VICTIM_ROUND;
    if (pattern == FS_TRAFFIC_INCAST)
        return 1;
    return pattern == FS_TRAFFIC_RING ? FS_RING_ORDERS : run->rail_count - 1;
}

static uint32_t steps_for_pairs(const struct fs_plan_options *options, uint32_t pairs)
{
    return options->max_pairs ? fs_steps_for(pairs, options->max_pairs) : 1;
}

/* Of the baseline and one pass, where every port works. */
static struct fs_plan_estimate estimate_whole(const struct fs_run *run,
                                              const struct fs_plan_options *options)
{
    uint32_t ports = largest_rail(run);
    uint32_t rounds = rounds_in(run, FS_PHASE_SWEEP);
    rounds -= fs_run_pattern(run) == FS_TRAFFIC_RING; /* the order by leaf is seldom another */
    uint64_t steps = (uint64_t)rounds * steps_for_pairs(options, ports);
    uint64_t edges = rounds;
    if (fs_run_pattern(run) == FS_TRAFFIC_INCAST && ports > 0) {
        uint32_t senders = fs_incast_senders(run, options, ports);
        uint32_t groups = ports / (senders + 1);
        if (options->max_pairs)
            groups = FS_CLAMP(options->max_pairs / (senders + 1), 1, groups);
        steps = fs_steps_for(ports, groups) + steps_for_pairs(options, ports);
        edges = senders + 2;
    }
    steps += (uint64_t)FS_NEIGHBOUR_ROUNDS * steps_for_pairs(options, ports / 2);
    uint32_t turns[FS_MAX_RAILS];
    return (struct fs_plan_estimate){.steps = steps * rail_turns(run, options, turns),
                                     .cells = (edges + FS_NEIGHBOUR_ROUNDS / 2) * ports *
                                              run->rail_count,
                                     .most_retest_steps = FS_MOST_PATTERN_RETESTS};
}

double fs_pattern_window(const struct fs_run *run, const struct fs_plan_options *options)
{
    if (options->window_seconds > 0)
        return options->window_seconds;
    double usual = fs_run_pattern(run) == FS_TRAFFIC_INCAST ? INCAST_WINDOW : USUAL_WINDOW;
    if (options->max_seconds <= 0)
        return usual;
    double steps = (double)estimate_whole(run, options).steps + STEPS_KEPT_FOR_RETESTS;
    double fitting = options->max_seconds / steps - TIME_AROUND_A_STEP;
    if (fs_run_pattern(run) == FS_TRAFFIC_INCAST)
        fitting -= fs_seconds(fs_window_settling(fs_nanoseconds(fmax(fitting, 0))));
    return FS_CLAMP(fitting, fs_seconds(FS_WINDOW_SHORTEST), usual);
}

static double seconds_soaked(const struct fs_run *run)
{
    double seconds = 0;
    for (size_t i = 0; i < run->step_count; i++)
        if (run->steps[i].phase == FS_PHASE_SWEEP)
            seconds += fs_seconds(run->steps[i].nanoseconds);
    return seconds;
}

struct fs_plan_estimate fs_pattern_plan_estimate(const struct fs_run *run,
                                                 const struct fs_plan_options *options)
{
    struct fs_plan_estimate estimate = estimate_whole(run, options);
    double window = fs_pattern_window(run, options);
    double whole = (double)FS_MAX(estimate.steps, 1);
    double steps = fmax((double)estimate.steps - (double)run->step_count, 0);
    steps = fmax(steps, ceil((options->soak_seconds - seconds_soaked(run)) / window));
    if (options->max_seconds > 0)
        steps = fmin(steps, fmax(floor(options->max_seconds / window), 1));
    estimate.cells = (uint64_t)((double)estimate.cells * steps / whole);
    estimate.steps = (uint64_t)steps;
    return estimate;
}

static bool is_same_round(const struct fs_step *a, const struct fs_step *b)
{
    return a->phase == b->phase && a->attempt == b->attempt && a->offset == b->offset;
}

static void mark_done(struct fs_draft *draft)
{
    const struct fs_run *run = draft->run;
    memset(draft->done, 0, (size_t)run->node_count * run->rail_count * sizeof *draft->done);
    for (size_t i = run->edge_count; i-- > 0;) {
        const struct fs_pattern_edge *edge = &run->edges[i];
        if (!is_same_round(&run->steps[edge->step], &draft->plan->step))
            break;
        draft->done[fs_edge_port(run, edge, FS_TX)][FS_TX] = true;
        draft->done[fs_edge_port(run, edge, FS_RX)][FS_RX] |= !(edge->flags & FS_CELL_VICTIM);
    }
}

static fs_pattern_iterator *iterator_of(const struct fs_step *step)
{
    static fs_pattern_iterator *const patterns[FS_TRAFFIC_PATTERN_COUNT] = {
        [FS_TRAFFIC_RING] = fs_draft_ring,
        [FS_TRAFFIC_INCAST] = fs_draft_incasts,
        [FS_TRAFFIC_CROSS_RAIL] = fs_draft_crossings};
    if (step->phase != FS_PHASE_BASELINE)
        return step->phase == FS_PHASE_SWEEP ? patterns[step->pattern] : fs_draft_retests;
    if (step->offset < FS_NEIGHBOUR_ROUNDS)
        return fs_draft_neighbours;
    return step->offset == FS_SILENT_ROUND ? fs_draft_silent_ports : fs_draft_victims;
}

/* Takes the first turn of rails that has anything left to do in the round. */
static bool fill(struct fs_draft *draft)
{
    const struct fs_step *step = &draft->plan->step;
    uint32_t turns[FS_MAX_RAILS];
    uint32_t turn_count = rail_turns(draft->run, draft->options, turns);
    mark_done(draft);
    for (uint32_t turn = 0; turn < turn_count && draft->plan->pair_count == 0; turn++) {
        draft->rails = turns[turn];
        for (uint32_t rail = 0; rail < draft->run->rail_count; rail++)
            if (draft->rails >> rail & 1)
                iterator_of(step)(draft, rail);
        if (draft->plan->pair_count == 0 && step->phase == FS_PHASE_RETEST &&
            step->pattern == FS_TRAFFIC_INCAST)
            fs_draft_incast_retests(draft);
    }
    return draft->plan->pair_count > 0;
}

static void go_to(struct fs_step *step, enum fs_phase phase, uint32_t attempt)
{
    step->phase = phase;
    step->attempt = attempt;
    step->offset = 0;
}

static bool fill_phase(struct fs_draft *draft)
{
    struct fs_step *step = &draft->plan->step;
    for (; step->offset < rounds_in(draft->run, step->phase); step->offset++)
        if (fill(draft))
            return true;
    return false;
}

static void draft_step(struct fs_draft *draft)
{
    const struct fs_run *run = draft->run;
    struct fs_step *step = &draft->plan->step;
    go_to(step, FS_PHASE_BASELINE, 0);
    if (run->step_count > 0) {
        const struct fs_step *last = &run->steps[run->step_count - 1];
        go_to(step, last->phase, last->attempt + (last->phase == FS_PHASE_RETEST));
        step->offset = last->offset;
    }
    if (step->phase == FS_PHASE_BASELINE && fill_phase(draft))
        return;
    if (step->phase == FS_PHASE_BASELINE)
        go_to(step, FS_PHASE_SWEEP, 0);
    if (step->phase == FS_PHASE_SWEEP) {
        bool soaking = seconds_soaked(run) < draft->options->soak_seconds;
        if ((soaking || step->attempt == 0) && fill_phase(draft))
            return;
        go_to(step, FS_PHASE_SWEEP, step->attempt + 1);
        if (soaking && fill_phase(draft))
            return;
        go_to(step, FS_PHASE_RETEST, 0);
    }
    uint32_t turns[FS_MAX_RAILS];
    if (step->attempt < FS_MOST_PATTERN_RETESTS * rail_turns(run, draft->options, turns))
        fill(draft);
}

enum fs_plan_answer fs_pattern_plan_next(const struct fs_run *run,
                                         const struct fs_plan_options *options,
                                         double elapsed_seconds, struct fs_step_plan *plan)
{
    size_t ports = (size_t)run->node_count * run->rail_count + 1;
    struct fs_edge_survey *survey =
        fs_edge_survey_create(run, fs_verdict_options_resolve(options->verdict, run).threshold);
    struct fs_draft draft = {.run = run,
                             .survey = survey,
                             .options = options,
                             .plan = plan,
                             .done = calloc(ports, sizeof *draft.done),
                             .taken = calloc(ports, sizeof *draft.taken),
                             .paired =
                                 calloc((size_t)run->node_count * run->node_count / 8 + 1, 1)};
    plan->step.pattern = fs_run_pattern(run);
    draft.failed = !survey || !draft.done || !draft.taken || !draft.paired;
    if (!draft.failed)
        draft_step(&draft);
    fs_edge_survey_destroy(survey);
    free(draft.done);
    free(draft.taken);
    free(draft.paired);

    double window = fs_pattern_window(run, options);
    if (plan->step.phase == FS_PHASE_BASELINE && options->window_seconds <= 0)
        window = fmin(window, BASELINE_WINDOW);
    plan->window = fs_nanoseconds(window);
    bool late = options->max_seconds > 0 && run->step_count > 0 &&
                elapsed_seconds + window > options->max_seconds;
    if (draft.failed)
        return FS_PLAN_ERROR;
    return plan->pair_count == 0 || late ? FS_PLAN_DONE : FS_PLAN_STEP;
}
