#include "mpi/sweep.h"

#include <math.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "diagnose/diagnose.h"
#include "mpi/busy.h"
#include "mpi/muster.h"
#include "mpi/progress.h"
#include "mpi/roster.h"
#include "mpi/round.h"
#include "plan/window.h"

#define REVIEW_INTERVAL (100 * FS_MILLISECOND)

struct sweep {
    struct fs_crew *crew;
    struct fs_planner *planner;
    struct fs_writer *writer;
    struct fs_storm_guard *storms;
    struct fs_round rounds[2];
    struct fs_round *current, *next; /* until it is recorded, `next` is the one before */
    uint64_t started_at;
    uint64_t sweep_steps;
    bool retesting;
};

static bool is_halted(const struct fs_crew *crew)
{
    return crew->interrupted || crew->out_of_memory;
}

/* Serves both rounds until the first has reached a stage. False if the crew has halted. */
static bool drive(struct fs_round *first, struct fs_round *second, enum fs_stage stage)
{
    struct fs_crew *crew = first->crew;
    uint64_t review_at = fs_now() + REVIEW_INTERVAL;
    while (!is_halted(crew)) {
        uint64_t first_due = fs_round_advance(first);
        uint64_t second_due = second ? fs_round_advance(second) : UINT64_MAX;
        if (first->stage >= stage)
            return true;
        struct fs_message *message =
            fs_crew_receive(crew, FS_MIN(FS_MIN(first_due, second_due), review_at));
        if (message) {
            fs_round_take(first, message);
            if (second)
                fs_round_take(second, message);
            fs_message_destroy(message);
        } else if (fs_now() >= review_at) {
            fs_call_review(crew, &first->call);
            if (second)
                fs_call_review(crew, &second->call);
            review_at = fs_now() + REVIEW_INTERVAL;
        }
    }
    return false;
}

static enum fs_plan_answer plan_round(struct sweep *sweep, struct fs_round *round,
                                      struct fs_error *error)
{
    double elapsed = fs_seconds(fs_now() - sweep->started_at);
    enum fs_plan_answer answer = fs_planner_next(sweep->planner, elapsed, &round->plan, error);
    if (answer != FS_PLAN_STEP)
        return answer;
    uint64_t window =
        round->plan.window ? round->plan.window : fs_nanoseconds(sweep->crew->settings->duration);
    if (window == 0 && fs_phase_retests_ports(round->plan.step.phase))
        window = fs_window_of_retests(sweep->crew->settings->cables);
    sweep->crew->out_of_memory |= !fs_round_prepare(round, window);
    return answer;
}

static bool is_planned_ahead(const struct fs_step *step)
{
    return step->phase == FS_PHASE_SWEEP || step->phase == FS_PHASE_BASELINE;
}

static void show_progress(struct sweep *sweep, const struct fs_step *step)
{
    if (!is_planned_ahead(step)) {
        fs_show_progress("%s: step %u done",
                         fs_phase_retests_ports(step->phase) ? "retesting what looked slow"
                                                             : "testing cables",
                         step->id + 1);
        return;
    }
    const struct fs_settings *settings = sweep->crew->settings;
    double elapsed = fs_seconds(fs_now() - sweep->started_at);
    uint64_t left =
        fs_planner_estimate(sweep->planner).steps + (sweep->current->stage != FS_STAGE_IDLE);
    double eta = elapsed / (double)++sweep->sweep_steps * (double)left;
    if (settings->max_time > 0)
        eta = fmin(eta, fmax(settings->max_time - elapsed, 0));
    if (settings->soak > 0)
        fs_show_progress("step %u, pass %u, ETA %s", step->id + 1, step->attempt + 1,
                         fs_duration_text(fmax(settings->soak - elapsed, 0)).text);
    else
        fs_show_progress("step %u of %llu, ETA %s", step->id + 1,
                         (unsigned long long)left + step->id + 1, fs_duration_text(eta).text);
}

static bool store_changes(struct sweep *sweep, struct fs_error *error)
{
    bool changed = sweep->crew->inventory_changed;
    sweep->crew->inventory_changed = false;
    return !changed || fs_writer_update_run(sweep->writer, sweep->crew->run, error);
}

static bool record_last_round(struct sweep *sweep, struct fs_error *error)
{
    struct fs_crew *crew = sweep->crew;
    struct fs_step_result *result = &sweep->next->result;
    if (sweep->next->stage != FS_STAGE_DONE)
        return true;
    if (!fs_round_collect(sweep->next))
        return FS_NO_MEMORY(error);
    if (!fs_run_add_step(crew->run, result, error))
        return false;
    size_t storms = fs_storm_guard_update(sweep->storms, crew->run, result);
    if (storms > 0) {
        fs_say("%zu port(s) sent a sustained PFC storm and are taken out of the sweep", storms);
        crew->inventory_changed = true;
    }
    show_progress(sweep, &result->step);
    return fs_writer_add_step(sweep->writer, result, error) && store_changes(sweep, error);
}

/* Someone else's traffic that began meanwhile must not be taken for a slow port's proof. */
static void check_at_retests_edge(struct sweep *sweep, bool retesting)
{
    if (retesting != sweep->retesting)
        fs_set_busy_ports_aside(sweep->crew);
    sweep->retesting = retesting;
}

/* Runs the current round, which is being connected, and plans the next one meanwhile. */
static bool run_round(struct sweep *sweep, struct fs_error *error)
{
    struct fs_round *current = sweep->current;
    if (!drive(current, NULL, FS_STAGE_READY))
        return true;
    check_at_retests_edge(sweep, !is_planned_ahead(&current->plan.step));
    fs_round_launch(current);
    if (!drive(current, NULL, FS_STAGE_LOADED))
        return true;
    if (!record_last_round(sweep, error))
        return false;
    enum fs_plan_answer answer = plan_round(sweep, sweep->next, error);
    if (answer == FS_PLAN_ERROR)
        return false;
    current->sweep_continues = answer == FS_PLAN_STEP &&
                               sweep->next->plan.step.phase == FS_PHASE_SWEEP &&
                               current->plan.step.phase == FS_PHASE_SWEEP;
    if (!drive(current, sweep->next, FS_STAGE_DONE))
        return true;
    sweep->current = sweep->next;
    sweep->next = current;
    /* Within a sweep, recording waits for the next load, so that the fabric does not wait for it.
     */
    return (current->sweep_continues && !sweep->crew->any_lost) || record_last_round(sweep, error);
}

static bool run_plan(struct sweep *sweep, struct fs_error *error)
{
    struct fs_crew *crew = sweep->crew;
    while (!is_halted(crew)) {
        /* If nearly everyone seems gone, it may be we who are cut off: leave the run resumable. */
        if (crew->any_lost && !fs_roster_check_pairable(crew->run, error))
            return false;
        enum fs_plan_answer answer = sweep->current->stage == FS_STAGE_IDLE
                                         ? plan_round(sweep, sweep->current, error)
                                         : FS_PLAN_STEP;
        if (answer == FS_PLAN_DONE) {
            check_at_retests_edge(sweep, false);
            fs_muster_refresh(crew);
            crew->run->finished = !is_halted(crew);
            crew->inventory_changed = true;
            break;
        }
        if (answer == FS_PLAN_WAIT)
            return FS_FAIL(error, "the planner waits for a step that is not running");
        if (answer == FS_PLAN_ERROR || !run_round(sweep, error))
            return false;
    }
    return (!crew->out_of_memory || FS_NO_MEMORY(error)) && record_last_round(sweep, error) &&
           store_changes(sweep, error);
}

bool fs_sweep(struct fs_crew *crew, struct fs_planner *planner, struct fs_writer *writer,
              struct fs_error *error)
{
    struct sweep sweep = {.crew = crew,
                          .planner = planner,
                          .writer = writer,
                          .storms = fs_storm_guard_create(crew->run),
                          .rounds = {{.crew = crew}, {.crew = crew}},
                          .started_at = fs_now()};
    sweep.current = &sweep.rounds[0];
    sweep.next = &sweep.rounds[1];
    bool done = sweep.storms ? run_plan(&sweep, error) : FS_NO_MEMORY(error);
    fs_end_progress();
    fs_round_release(&sweep.rounds[0]);
    fs_round_release(&sweep.rounds[1]);
    fs_storm_guard_destroy(sweep.storms);
    return done;
}

bool fs_run_lone_round(struct fs_round *round, uint64_t window)
{
    if (!fs_round_prepare(round, window) || !drive(round, NULL, FS_STAGE_READY))
        return false;
    fs_round_launch(round);
    return drive(round, NULL, FS_STAGE_DONE) && fs_round_collect(round);
}

static bool watch_once(struct fs_round *round, struct fs_watch *watch, uint64_t interval)
{
    bool taken = fs_run_lone_round(round, interval) && fs_watch_add(watch, &round->result);
    fs_step_result_clear(&round->result);
    round->plan.step.id++;
    return taken;
}

bool fs_watch_ports(struct fs_crew *crew, struct fs_error *error)
{
    double seconds = crew->settings->watch;
    uint64_t interval = fs_nanoseconds(FS_CLAMP(seconds / 10, 0.25, 2.0));
    uint64_t end = fs_now() + fs_nanoseconds(seconds);
    struct fs_round round = {.crew = crew};
    struct fs_watch *watch = fs_watch_create(crew->run);
    bool going = watch != NULL;
    while (going && fs_now() < end) {
        fs_show_progress("watching, %s left", fs_duration_text(fs_seconds(fs_time_left(end))).text);
        going = watch_once(&round, watch, interval);
    }
    fs_end_progress();
    bool done = going || (watch && crew->interrupted)
                    ? fs_watch_print(watch, crew->settings->json, stdout, error)
                    : FS_NO_MEMORY(error);
    fs_round_release(&round);
    fs_watch_destroy(watch);
    return done;
}
