#include "plan/planner.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "plan/cables.h"
#include "plan/host_memory.h"
#include "plan/patterns.h"
#include "plan/retests.h"
#include "plan/rounds.h"
#include "plan/sweep.h"
#include "verdict/cable_case.h"

#define MOST_RETEST_STEPS 16
#define QUICK_STEPS 16
#define USUAL_RETEST_STEPS 10 /* what --max-time keeps back, up to half of it */

struct fs_planner {
    const struct fs_run *run;
    struct fs_plan_options options;
    struct fs_sweep *sweep;
    uint32_t next_step, first_step;
    bool swept, cables_tested, done;
    double elapsed_seconds;
    double soaked_seconds; /* before a resume */

    struct fs_survey *survey;
    size_t surveyed_ports; /* how many were usable then */

    struct fs_cable_planner *cables;
};

bool fs_step_plan_add(struct fs_step_plan *plan, uint32_t a, uint32_t b, uint32_t rail,
                      enum fs_pair_directions directions)
{
    if (!FS_RESERVE(plan->pairs, plan->pair_capacity, plan->pair_count + 1))
        return false;
    plan->pairs[plan->pair_count++] = (struct fs_pair){.a = (uint16_t)a,
                                                       .b = (uint16_t)b,
                                                       .rail = (uint8_t)rail,
                                                       .directions = (uint8_t)directions};
    return true;
}

static uint32_t retest_steps_run(const struct fs_run *run)
{
    uint32_t count = 0;
    while (count < run->step_count &&
           fs_phase_retests_ports(run->steps[run->step_count - 1 - count].phase))
        count++;
    return count;
}

struct fs_planner *fs_planner_create(const struct fs_run *run,
                                     const struct fs_plan_options *options, struct fs_error *error)
{
    if (!fs_pattern_plan_check(run, options, error))
        return NULL;
    struct fs_planner *planner = calloc(1, sizeof *planner);
    if (!planner || !(planner->sweep = fs_sweep_create(run, options))) {
        free(planner);
        fs_error_set(error, "out of memory while planning the sweep");
        return NULL;
    }
    planner->run = run;
    planner->options = *options;
    planner->next_step = planner->first_step = (uint32_t)run->step_count;
    planner->swept = run->step_count > 0 && run->steps[run->step_count - 1].phase != FS_PHASE_SWEEP;
    planner->cables_tested = retest_steps_run(run) > 0;
    for (size_t i = 0; i < run->step_count; i++)
        planner->soaked_seconds += fs_seconds(run->steps[i].nanoseconds);
    return planner;
}

void fs_planner_destroy(struct fs_planner *planner)
{
    if (!planner)
        return;
    fs_sweep_destroy(planner->sweep);
    fs_cable_planner_destroy(planner->cables);
    fs_survey_destroy(planner->survey);
    free(planner);
}

static uint32_t steps_running(const struct fs_planner *planner)
{
    return planner->next_step - (uint32_t)planner->run->step_count;
}

static double sweep_step_seconds(const struct fs_planner *planner)
{
    size_t timed = planner->run->step_count - planner->first_step;
    return timed ? planner->elapsed_seconds / (double)timed : planner->options.step_seconds;
}

static double seconds_kept_back(const struct fs_plan_options *options)
{
    return fmin(USUAL_RETEST_STEPS * options->retest_seconds, options->max_seconds / 2);
}

/* How many more sweep steps --max-time has room for. A run always gets its first. */
static double steps_in_time(const struct fs_planner *planner)
{
    const struct fs_plan_options *options = &planner->options;
    if (options->max_seconds <= 0)
        return INFINITY;
    double left = options->max_seconds - seconds_kept_back(options) - planner->elapsed_seconds;
    double steps = floor(left / sweep_step_seconds(planner)) - steps_running(planner);
    return fmax(steps, planner->next_step == planner->first_step);
}

/* A soak is timed by its steps, so that it is long enough by the stored run's own account. */
static double soak_seconds_left(const struct fs_planner *planner)
{
    const struct fs_run *run = planner->run;
    double soaked = planner->soaked_seconds;
    if (run->step_count > planner->first_step)
        soaked += fmin(planner->elapsed_seconds,
                       run->measured_at - run->steps[planner->first_step].started_at);
    return planner->options.soak_seconds > 0 ? planner->options.soak_seconds - soaked : 0;
}

static enum fs_plan_answer next_sweep_step(struct fs_planner *planner, struct fs_step_plan *plan)
{
    bool soaking = soak_seconds_left(planner) > 0;
    bool idle = steps_running(planner) == 0;
    if (steps_in_time(planner) < 1)
        return idle ? FS_PLAN_DONE : FS_PLAN_WAIT;
    if (!soaking && fs_sweep_pass(planner->sweep) > 0)
        return FS_PLAN_DONE;
    enum fs_plan_answer answer = fs_sweep_next(planner->sweep, idle, plan);
    if (answer == FS_PLAN_DONE && soaking && fs_sweep_repeat(planner->sweep))
        answer = fs_sweep_next(planner->sweep, idle, plan);
    return answer;
}

/* The survey reads every cell, so it is made again only when a port has dropped out. */
static bool refresh_survey(struct fs_planner *planner)
{
    const struct fs_run *run = planner->run;
    size_t usable = 0;
    for (uint32_t node = 0; node < run->node_count; node++)
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            usable += fs_run_port_usable(run, node, rail);
    if (!planner->survey || usable != planner->surveyed_ports) {
        fs_survey_destroy(planner->survey);
        double threshold = fs_verdict_options_resolve(planner->options.verdict, run).threshold;
        struct fs_cable_case cables;
        planner->survey = fs_cable_case_open(&cables, run, threshold)
                              ? fs_survey_create(cables.wiring, threshold, cables.left_out)
                              : NULL;
        fs_cable_case_close(&cables);
        planner->surveyed_ports = usable;
    }
    return planner->survey != NULL;
}

static uint32_t most_retest_steps(const struct fs_planner *planner)
{
    return planner->run->mode == FS_MODE_QUICK ? QUICK_STEPS - FS_QUICK_ROUNDS : MOST_RETEST_STEPS;
}

static enum fs_plan_answer next_retest_step(struct fs_planner *planner, struct fs_step_plan *plan)
{
    const struct fs_plan_options *options = &planner->options;
    if (options->max_seconds > 0 &&
        planner->elapsed_seconds + options->retest_seconds > options->max_seconds)
        return FS_PLAN_DONE;
    struct fs_cases *cases =
        refresh_survey(planner) ? fs_cases_create(planner->survey, NULL) : NULL;
    if (!cases)
        return FS_PLAN_ERROR;
    plan->step.attempt = retest_steps_run(planner->run);
    plan->step.offset = 0;
    bool planned =
        plan->step.attempt / fs_retests_stretch(cases, options) >= most_retest_steps(planner) ||
        fs_retests_plan(cases, options, plan);
    if (planned && plan->pair_count == 0)
        planned = fs_host_memory_plan(cases, options, plan);
    fs_cases_destroy(cases);
    if (!planned)
        return FS_PLAN_ERROR;
    return plan->pair_count > 0 ? FS_PLAN_STEP : FS_PLAN_DONE;
}

/* Of the time that --max-time keeps back, the cables may use a third. */
static enum fs_plan_answer next_cable_step(struct fs_planner *planner, struct fs_step_plan *plan)
{
    const struct fs_plan_options *options = &planner->options;
    double seconds_left = INFINITY;
    if (options->max_seconds > 0)
        seconds_left =
            options->max_seconds - seconds_kept_back(options) * 2 / 3 - planner->elapsed_seconds;
    if (!planner->cables)
        planner->cables = fs_cable_planner_create(planner->run, options);
    if (!planner->cables || !fs_cable_planner_next(planner->cables, seconds_left, plan))
        return FS_PLAN_ERROR;
    return plan->pair_count > 0 ? FS_PLAN_STEP : FS_PLAN_DONE;
}

static enum fs_plan_answer next_step(struct fs_planner *planner, struct fs_step_plan *plan)
{
    if (fs_run_pattern(planner->run) != FS_TRAFFIC_PAIRS)
        return steps_running(planner) > 0 ? FS_PLAN_WAIT
                                          : fs_pattern_plan_next(planner->run, &planner->options,
                                                                 planner->elapsed_seconds, plan);
    if (!planner->swept) {
        enum fs_plan_answer answer = next_sweep_step(planner, plan);
        if (answer != FS_PLAN_DONE)
            return answer;
        planner->swept = steps_running(planner) == 0;
    }
    if (steps_running(planner) > 0)
        return FS_PLAN_WAIT;
    if (!planner->cables_tested) {
        enum fs_plan_answer answer = next_cable_step(planner, plan);
        if (answer != FS_PLAN_DONE)
            return answer;
        planner->cables_tested = true;
    }
    return next_retest_step(planner, plan);
}

enum fs_plan_answer fs_planner_next(struct fs_planner *planner, double elapsed_seconds,
                                    struct fs_step_plan *plan, struct fs_error *error)
{
    if (planner->done)
        return FS_PLAN_DONE;
    if (steps_running(planner) > 1)
        return FS_PLAN_WAIT;
    planner->elapsed_seconds = elapsed_seconds;
    plan->step = (struct fs_step){.id = planner->next_step};
    plan->pair_count = 0;
    enum fs_plan_answer answer = next_step(planner, plan);
    planner->next_step += answer == FS_PLAN_STEP;
    planner->done = answer == FS_PLAN_DONE;
    if (answer == FS_PLAN_ERROR)
        fs_error_set(error, "out of memory while planning step %u", planner->next_step);
    return answer;
}

struct fs_plan_estimate fs_planner_estimate(const struct fs_planner *planner)
{
    if (fs_run_pattern(planner->run) != FS_TRAFFIC_PAIRS)
        return fs_pattern_plan_estimate(planner->run, &planner->options);
    struct fs_plan_estimate estimate = {.most_retest_steps = most_retest_steps(planner)};
    struct fs_plan_estimate left = fs_sweep_left(planner->sweep);
    struct fs_plan_estimate whole = fs_sweep_whole(planner->sweep);
    if (planner->swept || whole.steps == 0)
        return estimate;
    double steps = fs_sweep_pass(planner->sweep) == 0 ? (double)left.steps : 0;
    if (soak_seconds_left(planner) > 0 && sweep_step_seconds(planner) > 0)
        steps = fmax(steps, ceil(soak_seconds_left(planner) / sweep_step_seconds(planner)));
    estimate.steps = (uint64_t)fmin(steps, steps_in_time(planner));
    estimate.cells =
        estimate.steps == left.steps
            ? left.cells
            : (uint64_t)((double)whole.cells / (double)whole.steps * (double)estimate.steps);
    return estimate;
}
