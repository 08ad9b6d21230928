#include "tests/sim/drive.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "plan/window.h"
#include "tests/sim/network.h"
#include "tests/sim/patterns.h"

struct driver {
    struct sim_fabric *fabric;
    struct fs_run *run;
    struct fs_store *store;
    const struct sim_timing *timing;
    struct sim_account *account;
    struct fs_plan_options options;
    struct fs_planner *planner;
    struct fs_step_plan running, next;
    struct fs_step_result result;
    double sweep_steps, resumed_at;
    bool *paired; /* indexed like run->ports */
};

/* What a real coordinator would notice: hung nodes, and other traffic before the retests. */
static void notice_dropouts(struct driver *driver)
{
    struct fs_run *run = driver->run;
    for (uint32_t node = 0; node < run->node_count; node++) {
        for (uint32_t rail = 0; rail < run->rail_count; rail++) {
            enum sim_fault_kind fault = sim_port(driver->fabric, node, rail)->fault;
            if (fault == SIM_HUNG && driver->fabric->progress >= 0.5)
                run->nodes[node].state = FS_NODE_UNRESPONSIVE;
            if (fault == SIM_BUSY && driver->fabric->progress >= 1)
                fs_port_set_aside(&fs_run_port(run, node, rail)->info, FS_PORT_BUSY, "busy",
                                  "it carries other traffic");
        }
    }
}

/* Every step of every simulated run is held to the planner's promises. */
static bool check_plan(struct driver *driver, struct fs_error *error)
{
    const struct fs_step_plan *plan = &driver->running;
    uint32_t rails = driver->run->rail_count;
    uint32_t rails_used = 0;
    uint32_t node_pairs = 0;
    memset(driver->paired, 0, (size_t)driver->run->node_count * rails * sizeof *driver->paired);
    for (const struct fs_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        bool *a = &driver->paired[pair->a * rails + pair->rail];
        bool *b = &driver->paired[pair->b * rails + pair->rail];
        if (*a || *b || a == b)
            return FS_FAIL(error, "step %u has a port in two pairs", plan->step.id);
        *a = *b = true;
        rails_used |= UINT32_C(1) << pair->rail;
        node_pairs += pair == plan->pairs || pair->a != pair[-1].a || pair->b != pair[-1].b;
    }
    if (driver->options.max_pairs && node_pairs > driver->options.max_pairs)
        return FS_FAIL(error, "step %u has too many pairs", plan->step.id);
    if (driver->options.rails_at_once &&
        (uint32_t)__builtin_popcount(rails_used) > driver->options.rails_at_once)
        return FS_FAIL(error, "step %u has too many rails", plan->step.id);
    return true;
}

static void account_for_step(struct driver *driver)
{
    struct fs_step *step = &driver->result.step;
    struct sim_account *account = driver->account;
    bool timed_out = false;
    for (size_t i = 0; i < driver->result.reading_count; i++)
        timed_out |= !fs_status_has_rate(driver->result.readings[i].status);
    if (timed_out)
        step->nanoseconds = FS_MAX(step->nanoseconds, fs_nanoseconds(driver->timing->timeout));
    double seconds = fs_seconds(step->nanoseconds) + driver->timing->overhead;
    step->started_at = driver->resumed_at + account->seconds + driver->timing->overhead;
    account->seconds += seconds;
    account->steps++;
    account->timed_out_steps += timed_out && step->phase == FS_PHASE_SWEEP;
    bool retest = fs_phase_retests_ports(step->phase);
    if (step->phase != FS_PHASE_SWEEP) {
        *(retest ? &account->retest_steps : &account->cable_steps) += 1;
        *(retest ? &account->retest_seconds : &account->cable_seconds) += seconds;
    }
}

static void abandon(struct fs_step_result *result)
{
    for (size_t i = 0; i < result->reading_count; i++) {
        struct fs_reading *reading = &result->readings[i];
        *reading = (struct fs_reading){.src = reading->src,
                                       .dst = reading->dst,
                                       .rail = reading->rail,
                                       .flags = reading->flags & FS_CELL_ONE_WAY,
                                       .status = FS_STATUS_LOCAL_ERROR,
                                       .slowest_bps = -1,
                                       .error = "stopped early: the coordinator fell silent"};
    }
}

static bool measure_step(struct driver *driver, struct fs_error *error)
{
    struct fs_step_result *result = &driver->result;
    result->reading_count = result->counter_count = result->trace_count = 0;
    if (result->step.pattern != FS_TRAFFIC_PAIRS)
        return sim_measure_pattern(driver->fabric, driver->timing, &driver->options,
                                   &driver->running, driver->run, result, error);
    if (!check_plan(driver, error))
        return false;
    return (result->step.phase == FS_PHASE_TRACE
                ? sim_trace(driver->fabric, &driver->running, driver->account->seconds, result)
                : sim_measure(driver->fabric, driver->timing, &driver->running, driver->run,
                              result)) ||
           FS_NO_MEMORY(error);
}

static bool run_step(struct driver *driver, struct fs_error *error)
{
    const struct fs_step *step = &driver->running.step;
    if (step->phase != FS_PHASE_BASELINE)
        driver->fabric->progress =
            step->phase == FS_PHASE_SWEEP ? fmin((step->id + 0.5) / driver->sweep_steps, 0.99) : 1;
    notice_dropouts(driver);
    driver->result.step = *step;
    if (!measure_step(driver, error))
        return false;
    account_for_step(driver);
    if (driver->timing->abandon_every && (step->id + 1) % driver->timing->abandon_every == 0)
        abandon(&driver->result);
    return fs_run_add_step(driver->run, &driver->result, error) &&
           (!driver->store ||
            fs_store_add_step(driver->store, driver->run->id, &driver->result, error));
}

/* Like the real coordinator, it has the next step planned before this one's results are in. */
static bool run_steps(struct driver *driver, struct fs_error *error)
{
    const double *now = &driver->account->seconds;
    enum fs_plan_answer answer = FS_PLAN_WAIT;
    while (!driver->timing->stop_after ||
           (int64_t)driver->run->step_count < driver->timing->stop_after) {
        if (answer == FS_PLAN_WAIT)
            answer = fs_planner_next(driver->planner, *now, &driver->next, error);
        if (answer == FS_PLAN_WAIT)
            return FS_FAIL(error, "the planner waits although no step is running");
        if (answer != FS_PLAN_STEP)
            break;
        struct fs_step_plan spare = driver->running;
        driver->running = driver->next;
        driver->next = spare;
        answer = fs_planner_next(driver->planner, *now, &driver->next, error);
        if (answer == FS_PLAN_ERROR || !run_step(driver, error))
            return false;
    }
    driver->run->finished = answer == FS_PLAN_DONE;
    if (driver->run->finished) {
        driver->fabric->progress = 1;
        notice_dropouts(driver);
    }
    return answer != FS_PLAN_ERROR &&
           (!driver->store || fs_store_update_run(driver->store, driver->run, error));
}

void sim_expect_times(const struct sim_timing *timing, struct fs_plan_options *options)
{
    uint64_t fixed = fs_nanoseconds(timing->duration);
    uint64_t sweep = fixed ? fixed : FS_WINDOW_SHORTEST;
    uint64_t retest = fixed ? fixed : fs_window_of_retests(timing->cables);
    options->window_seconds = timing->duration;
    options->step_seconds = fs_seconds(sweep + fs_window_warm_up(sweep)) + timing->overhead;
    options->retest_seconds = fs_seconds(retest + fs_window_warm_up(retest)) + timing->overhead;
}

bool sim_drive(struct sim_fabric *fabric, struct fs_run *run, struct fs_store *store,
               struct fs_plan_options options, const struct sim_timing *timing,
               struct sim_account *account, struct fs_error *error)
{
    sim_expect_times(timing, &options);
    *account = (struct sim_account){0};
    struct driver driver = {.fabric = fabric,
                            .run = run,
                            .store = store,
                            .timing = timing,
                            .account = account,
                            .options = options,
                            .resumed_at = fmax(run->started_at, run->measured_at),
                            .paired =
                                calloc((size_t)run->node_count * run->rail_count, sizeof(bool)),
                            .planner = fs_planner_create(run, &options, error)};
    bool done = driver.planner && (driver.paired || FS_NO_MEMORY(error));
    if (done)
        driver.sweep_steps = (double)(run->step_count + fs_planner_estimate(driver.planner).steps);
    done = done && run_steps(&driver, error);
    fs_planner_destroy(driver.planner);
    fs_step_result_clear(&driver.result);
    free(driver.running.pairs);
    free(driver.next.pairs);
    free(driver.paired);
    return done;
}
