#include "switches/watch.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/samples.h"
#include "switches/metrics.h"
#include "switches/workers.h"

#define READS_BETWEEN_OPTICS 4
#define LEAST_LAST_WAIT (2 * FS_SECOND)
#define SAMPLES_A_COMMIT 200000
#define MOST_UNSAVED 4000000
#define NEVER UINT64_MAX

struct turn {
    uint64_t due, started, took;
    bool running;
};

struct watch {
    const struct fs_access *access;
    const struct fs_watch_plan *plan;
    struct fs_store *store;
    int64_t run_id;
    struct fs_watched watched;
    struct fs_samples unsaved;
    struct fs_tracker *trackers;
    struct turn *turns;
    struct fs_workers workers;
    size_t next;       /* the switch whose turn comes first */
    uint64_t ended_at; /* 0 until then */
    bool save_failed, metrics_failed;
};

static bool take_view(struct watch *watch, size_t job, const char *bytes, size_t size)
{
    struct fs_tracker *tracker = &watch->trackers[job];
    const char *name = watch->watched.switches[job].name;
    if (tracker->failing)
        fs_say("%s answers again", name);
    struct fs_view view = {0};
    bool done = fs_view_read(&view, bytes, size) &&
                fs_tracker_take(tracker, &view, &watch->watched, &watch->unsaved);
    fs_view_clear(&view);
    if (tracker->restarted)
        fs_say("%s restarted or was cleared, so its counts for that interval are unknown", name);
    return done;
}

static bool take_outcome(void *context, size_t job, const char *bytes, size_t size,
                         const char *problem, struct fs_error *error)
{
    struct watch *watch = context;
    struct turn *turn = &watch->turns[job];
    turn->running = false;
    if (watch->ended_at && (problem || turn->started >= watch->ended_at))
        turn->due = NEVER;
    if (!problem) {
        turn->took = fs_now() - turn->started;
        return take_view(watch, job, bytes, size) || FS_NO_MEMORY(error);
    }
    if (!watch->trackers[job].failing)
        fs_say("%s is unread: %s", watch->watched.switches[job].name, problem);
    return fs_tracker_miss(&watch->trackers[job], fs_wall_time(), problem, &watch->watched,
                           &watch->unsaved) ||
           FS_NO_MEMORY(error);
}

/* Starts the reads that are due. *until falls to when the next one is. */
static bool start_reads(struct watch *watch, uint64_t *until, struct fs_error *error)
{
    const struct fs_access *access = watch->access;
    uint64_t now = fs_now(), interval = fs_nanoseconds(watch->plan->interval);
    for (size_t i = 0, first = watch->next; i < access->target_count; i++) {
        size_t job = (first + i) % access->target_count;
        struct turn *turn = &watch->turns[job];
        if (turn->running || watch->workers.count == access->parallel)
            continue;
        if (turn->due > now) {
            *until = FS_MIN(*until, turn->due);
            continue;
        }
        bool optics =
            watch->ended_at || watch->watched.switches[job].reads % READS_BETWEEN_OPTICS == 0;
        struct fs_request request = {access, &access->targets[job],
                                     FS_SUBJECT_COUNTERS | (optics ? FS_SUBJECT_OPTICS : 0),
                                     fs_now() + fs_nanoseconds(access->options->timeout)};
        if (!fs_workers_start(&watch->workers, job, fs_access_read, &request, request.deadline,
                              error))
            return false;
        *turn = (struct turn){
            .due = watch->ended_at ? now : FS_MAX(turn->due + interval, now + interval / 2),
            .started = now,
            .took = turn->took,
            .running = true};
        watch->next = job + 1;
    }
    return true;
}

/* A database that is locked or full for a while loses nothing, up to a bound on memory. */
static bool save(struct watch *watch, bool last, struct fs_error *error)
{
    struct fs_error problem;
    bool failed =
        watch->plan->prometheus &&
        !fs_metrics_write(watch->plan->prometheus, &watch->watched, watch->trackers, &problem);
    if (failed && !watch->metrics_failed)
        fs_say("%s", problem.text);
    watch->metrics_failed = failed;
    failed =
        !fs_store_add_samples(watch->store, watch->run_id, &watch->watched, &watch->unsaved, error);
    if (failed && (last || watch->unsaved.count > MOST_UNSAVED))
        return false;
    if (failed && !watch->save_failed)
        fs_say("%s; keeping the samples, and trying again", error->text);
    watch->save_failed = failed;
    watch->unsaved.count = failed ? watch->unsaved.count : 0;
    return true;
}

static bool sample(struct watch *watch, struct fs_error *error)
{
    uint64_t interval = fs_nanoseconds(watch->plan->interval);
    uint64_t end = fs_now() + fs_nanoseconds(watch->plan->seconds),
             save_at = fs_now() + interval / 2;
    while (!*watch->plan->ending && fs_now() < end) {
        uint64_t until = FS_MIN(end, save_at);
        if (!start_reads(watch, &until, error) ||
            !fs_workers_wait(&watch->workers, until, take_outcome, watch, error))
            return false;
        if (fs_now() < save_at && (watch->unsaved.count < SAMPLES_A_COMMIT || watch->save_failed))
            continue;
        if (!save(watch, false, error))
            return false;
        save_at = fs_now() + interval;
    }
    return true;
}

/* Waits as long as the usual switch needs, so that one that is down or slow holds nothing up. */
static uint64_t plan_last_reads(struct watch *watch)
{
    size_t count = watch->access->target_count, known = 0;
    float seconds[FS_MAX_SWITCHES];
    watch->ended_at = fs_now();
    for (size_t i = 0; i < count; i++) {
        watch->turns[i].due = watch->trackers[i].failing ? NEVER : 0;
        if (watch->turns[i].took)
            seconds[known++] = (float)fs_seconds(watch->turns[i].took);
    }
    size_t rounds = 3 * (count / watch->access->parallel + 2);
    return watch->ended_at +
           (known ? LEAST_LAST_WAIT + rounds * fs_nanoseconds(fs_quantile(seconds, known, 0.5))
                  : fs_nanoseconds(watch->access->options->timeout));
}

static bool take_last_reads(struct watch *watch, struct fs_error *error)
{
    uint64_t deadline = plan_last_reads(watch);
    for (size_t job = 0; job < watch->access->target_count && fs_now() < deadline;) {
        uint64_t until = deadline;
        if (watch->turns[job].due == NEVER)
            job++;
        else if (!start_reads(watch, &until, error) ||
                 !fs_workers_wait(&watch->workers, until, take_outcome, watch, error))
            return false;
    }
    for (size_t job = 0; job < watch->access->target_count; job++)
        if (watch->turns[job].due != NEVER &&
            !take_outcome(watch, job, NULL, 0, "it was too slow for the last read", error))
            return false;
    return true;
}

static bool list_switches(struct watch *watch)
{
    for (uint32_t i = 0; i < watch->access->target_count; i++) {
        const struct fs_target *target = &watch->access->targets[i];
        if (fs_watched_add_switch(&watch->watched, target->name) != (int)i)
            return false;
        FS_COPY(watch->watched.switches[i].access, watch->access->way->name);
        watch->watched.switches[i].interval = watch->plan->interval;
        watch->trackers[i].owner = i;
        if (*target->problem && !fs_tracker_miss(&watch->trackers[i], fs_wall_time(),
                                                 target->problem, &watch->watched, &watch->unsaved))
            return false;
    }
    return true;
}

bool fs_watch_switches(const struct fs_access *access, const struct fs_watch_plan *plan,
                       struct fs_store *store, int64_t run_id, struct fs_error *error)
{
    struct watch watch = {.access = access,
                          .plan = plan,
                          .store = store,
                          .run_id = run_id,
                          .trackers = calloc(access->target_count, sizeof(struct fs_tracker)),
                          .turns = calloc(access->target_count, sizeof(struct turn))};
    bool done = ((watch.trackers && watch.turns && list_switches(&watch)) ||
                 FS_FAIL(error, "out of memory, or two switches have one name")) &&
                sample(&watch, error) && take_last_reads(&watch, error);
    fs_workers_abandon(&watch.workers);
    struct fs_error later;
    done = save(&watch, true, done ? error : &later) && done;
    for (size_t i = 0; watch.trackers && i < access->target_count; i++)
        fs_tracker_clear(&watch.trackers[i]);
    fs_watched_clear(&watch.watched);
    free(watch.unsaved.items);
    free(watch.trackers);
    free(watch.turns);
    return done;
}
