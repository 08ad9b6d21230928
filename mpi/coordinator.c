#include "mpi/coordinator.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "diagnose/diagnose.h"
#include "mpi/announce.h"
#include "mpi/busy.h"
#include "mpi/check.h"
#include "mpi/progress.h"
#include "mpi/resume.h"
#include "mpi/roster.h"
#include "mpi/sweep.h"
#include "plan/patterns.h"
#include "plan/window.h"
#include "present/verdict.h"
#include "text/json.h"

#define LEAST_BETWEEN_STEPS 0.03
#define BETWEEN_STEPS_PER_NODE 40e-6 /* rank 0's work; see docs/benchmarks.md */

struct job {
    struct fs_crew *crew;
    const struct fs_settings *settings;
    struct fs_muster muster;
    struct fs_store *store;
    bool partners[FS_MAX_NODES];
    struct fs_plan_options plan_options;
    struct fs_planner *planner;
    size_t problems; /* that --check found */
};

static double step_seconds(const struct fs_run *run, uint64_t window)
{
    return fs_seconds(window + fs_window_warm_up(window)) +
           FS_MAX(LEAST_BETWEEN_STEPS, BETWEEN_STEPS_PER_NODE * run->node_count);
}

static bool create_planner(struct job *job, struct fs_error *error)
{
    const struct fs_settings *settings = job->settings;
    const struct fs_run *run = job->crew->run;
    if (settings->partners &&
        !fs_roster_select(run, "partners", settings->partners, job->partners, error))
        return false;
    uint64_t window = fs_nanoseconds(settings->duration);
    job->plan_options = (struct fs_plan_options){
        .rails_at_once = (uint32_t)settings->rails_at_once,
        .max_pairs = (uint32_t)settings->max_pairs,
        .partners = settings->partners ? job->partners : NULL,
        .soak_seconds = settings->soak,
        .max_seconds = settings->max_time,
        .step_seconds = step_seconds(run, window ? window : FS_WINDOW_SHORTEST),
        .retest_seconds =
            step_seconds(run, window ? window : fs_window_of_retests(settings->cables)),
        .cables = settings->cables,
        .seed = (uint64_t)run->started_at,
        .no_trace = settings->no_trace,
        .window_seconds = settings->duration,
        .verdict = &settings->verdict,
    };
    if (settings->pattern != FS_TRAFFIC_PAIRS)
        job->plan_options.step_seconds = job->plan_options.retest_seconds =
            step_seconds(run, fs_nanoseconds(fs_pattern_window(run, &job->plan_options)));
    job->planner = fs_planner_create(run, &job->plan_options, error);
    return job->planner != NULL;
}

static bool store_run(struct job *job, struct fs_error *error)
{
    struct fs_run *run = job->crew->run;
    job->crew->inventory_changed = false;
    if (job->store)
        return fs_store_claim_run(job->store, run->id, error) &&
               fs_store_update_run(job->store, run, error);
    job->store = fs_store_open(job->settings->db, FS_STORE_CREATE, error);
    return job->store && fs_store_add_run(job->store, run, error);
}

static bool measure(struct job *job, struct fs_error *error)
{
    struct fs_crew *crew = job->crew;
    struct fs_writer *writer = fs_writer_start(job->store, crew->run->id, error);
    if (!writer)
        return false;
    bool swept = fs_sweep(crew, job->planner, writer, error);
    /* Keep what was measured even after a failure, and report the first failure. */
    struct fs_error write_error;
    if (fs_writer_finish(writer, swept ? error : &write_error))
        return swept;
    job->store = NULL;
    return FS_FAIL(error, "%s; the steps before this are kept, and --resume goes on from them",
                   error->text);
}

static bool summarise(struct job *job, struct fs_error *error)
{
    struct fs_run *run = job->crew->run;
    if (!run->finished) {
        fs_say("interrupted: run %lld has %zu steps; add --resume to finish it", (long long)run->id,
               run->step_count);
        return true;
    }
    fs_say("run %lld is stored in %s: %zu steps in %s", (long long)run->id, job->settings->db,
           run->step_count, fs_duration_text(run->measured_at - run->started_at).text);
    if (job->settings->supervised)
        return true;
    struct fs_verdict *verdict = fs_verdict_load(job->store, run, &job->settings->verdict, error);
    if (!verdict)
        return false;
    bool done = true;
    if (job->settings->json)
        done = fs_json_print(fs_verdict_json(verdict, run), stdout, error);
    else
        done = fs_verdict_print(verdict, run, stdout) || FS_NO_MEMORY(error);
    fs_verdict_destroy(verdict);
    return done;
}

static bool sweep(struct job *job, struct fs_error *error)
{
    const struct fs_run *run = job->crew->run;
    if (!fs_roster_check_pairable(run, error) || !create_planner(job, error))
        return false;
    if (!job->settings->dry_run && !store_run(job, error))
        return false;
    fs_announce_choices(&job->muster, run);
    if (job->settings->dry_run)
        return fs_announce_estimate(job->settings, &job->plan_options, job->planner, error);
    fs_tell_supervisor("run %lld", (long long)run->id);
    return measure(job, error) && summarise(job, error);
}

static bool work(struct job *job, struct fs_error *error)
{
    const struct fs_settings *settings = job->settings;
    struct fs_crew *crew = job->crew;
    if (crew->size < 2 && !settings->check && settings->watch == 0)
        return FS_FAIL(
            error,
            "a sweep needs at least two ranks, one on each node; start it with "
            "fabsweep-launch or mpirun, or look at this node alone with --check or --self-test");
    if (settings->resume && !(job->store = fs_store_open(settings->db, FS_STORE_UPDATE, error)))
        return false;
    if (!fs_muster_call(crew, &job->muster, error))
        return false;
    crew->run = settings->resume ? fs_resume_run(job->store, &job->muster, error)
                                 : fs_roster_create_run(&job->muster, error);
    if (!crew->run)
        return false;
    fs_announce_warnings(&job->muster);
    if (settings->watch > 0 && crew->run->rail_count == 0)
        return FS_FAIL(error, "no port to watch; %s: %s", crew->run->nodes[0].name,
                       crew->run->nodes[0].detail);
    if (settings->watch > 0)
        return fs_watch_ports(crew, error);
    if (settings->check)
        return fs_check_cluster(&job->muster, &job->problems, error);
    if (!settings->dry_run)
        fs_set_busy_ports_aside(crew);
    return sweep(job, error);
}

static void dismiss(struct fs_crew *crew)
{
    for (int rank = 0; rank < crew->size; rank++) {
        struct fs_message *message = fs_message_create(rank, FS_MESSAGE_QUIT);
        FS_PUT(message, crew->any_lost);
        fs_crew_send(crew, message);
    }
}

enum fs_exit_code fs_coordinate(struct fs_crew *crew, const char *problem)
{
    struct job job = {.crew = crew, .settings = crew->settings};
    struct fs_error error;
    bool done = problem ? FS_FAIL(&error, "%s", problem)
                        : work(&job, &error) && fs_flush(stdout, "the summary", &error);
    bool stopped = crew->interrupted && !(crew->run && crew->run->finished);
    fs_store_close(job.store);
    if (!done)
        fs_complain(error.text);
    bool fails_check = crew->settings->strict && job.problems > 0;
    if (fails_check)
        fs_tell_supervisor("problems");
    fs_tell_supervisor("%s", stopped ? "stopped" : done ? "done" : "failed");
    dismiss(crew);

    fs_planner_destroy(job.planner);
    fs_muster_release(&job.muster);
    fs_run_destroy(crew->run);
    crew->run = NULL;
    if (!done)
        return FS_EXIT_USAGE;
    return fails_check && !crew->settings->supervised ? FS_EXIT_ATTENTION : FS_EXIT_OK;
}
