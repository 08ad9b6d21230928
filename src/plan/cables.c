#include "plan/cables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "plan/cable_packing.h"

#define FEWEST_TRACE_STEPS 2
#define PATIENT_TRACE_STEPS 4 /* after these, one that adds nothing is the last */
#define MOST_TRACE_STEPS 6
#define MOST_CABLE_STEPS 80 /* known routes need far fewer */
#define MOST_WHEN_ASKED 200
#define LONGEST_TRACE_STEP 6 /* seconds */

struct fs_cable_planner {
    const struct fs_run *run;
    const struct fs_plan_options *options;
    double threshold;
    bool wanted;
    bool *carriers;
    bool *fast;     /* by port: the sweep saw it send and receive as fast as the usual port */
    uint8_t *marks; /* scratch, by port */
    struct fs_candidates candidates;
    size_t wired_traces, short_ways;
};

static bool find_fast_ports(struct fs_cable_planner *planner)
{
    const struct fs_run *run = planner->run;
    size_t ports = (size_t)run->node_count * run->rail_count, count = 0;
    float(*best)[2] = calloc(ports + 1, sizeof *best);
    float *levels = calloc(ports + 1, sizeof *levels);
    bool done = best && levels && (planner->fast = calloc(ports + 1, sizeof *planner->fast));
    for (size_t i = 0; done && i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        float *sent = &best[fs_port_index(run, cell->src, cell->rail)][0];
        float *received = &best[fs_port_index(run, cell->dst, cell->rail)][1];
        *sent = fmaxf(*sent, cell->gbps);
        *received = fmaxf(*received, cell->gbps);
    }
    for (size_t port = 0; done && port < ports; port++)
        if (best[port][0] > 0)
            levels[count++] = best[port][0];
    double least = done ? (1 - planner->threshold / 100) * fs_quantile(levels, count, 0.5) : 0;
    for (size_t port = 0; done && port < ports; port++)
        planner->fast[port] = fminf(best[port][0], best[port][1]) >= least;
    free(best);
    free(levels);
    return done;
}

struct fs_cable_planner *fs_cable_planner_create(const struct fs_run *run,
                                                 const struct fs_plan_options *options)
{
    struct fs_cable_planner *planner = calloc(1, sizeof *planner);
    bool *carriers = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *carriers);
    uint8_t *marks = calloc((size_t)run->node_count * run->rail_count + 1, 1);
    if (!planner || !carriers || !marks) {
        free(planner);
        free(marks);
        free(carriers);
        return NULL;
    }
    *planner = (struct fs_cable_planner){
        .run = run,
        .options = options,
        .threshold = fs_verdict_options_resolve(options->verdict, run).threshold,
        .carriers = carriers,
        .marks = marks,
        .candidates = {.carriers = carriers, .seed = options->seed},
        .short_ways = SIZE_MAX};
    float slowest = INFINITY, fastest = 0;
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        float gbps = fs_status_has_rate(cell->status) ? cell->gbps : 0;
        slowest = fminf(slowest, gbps);
        fastest = fmaxf(fastest, gbps);
    }
    planner->wanted = options->cables || run->mode == FS_MODE_FULL ||
                      slowest < (1 - planner->threshold / 100) * fastest;
    if (!planner->wanted || options->no_trace || find_fast_ports(planner))
        return planner;
    fs_cable_planner_destroy(planner);
    return NULL;
}

void fs_cable_planner_destroy(struct fs_cable_planner *planner)
{
    if (!planner)
        return;
    fs_candidates_clear(&planner->candidates);
    fs_wiring_destroy(planner->candidates.wiring);
    free(planner->carriers);
    free(planner->fast);
    free(planner->marks);
    free(planner);
}

static uint32_t steps_of(const struct fs_run *run, enum fs_phase phase)
{
    uint32_t count = 0;
    for (size_t i = 0; i < run->step_count; i++)
        count += run->steps[i].phase == phase;
    return count;
}

/* A port whose every cell failed may be behind a dead cable, unless it failed inside its leaf. */
static void find_carriers(struct fs_cable_planner *planner, const int *leaves)
{
    const struct fs_run *run = planner->run;
    enum {
        MOVED = 1,
        FAILED_NEAR = 2,
        FAILED_FAR = 4
    };
    uint8_t *marks = planner->marks;
    memset(marks, 0, (size_t)run->node_count * run->rail_count);
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        size_t src = fs_port_index(run, cell->src, cell->rail);
        bool near = leaves[src] == leaves[fs_port_index(run, cell->dst, cell->rail)];
        if (!(cell->flags & FS_CELL_PACED))
            marks[src] |= cell->gbps > 0 ? MOVED : near ? FAILED_NEAR : FAILED_FAR;
        planner->carriers[src] = marks[src] & MOVED || marks[src] == FAILED_FAR;
    }
}

static bool refresh(struct fs_cable_planner *planner)
{
    const struct fs_run *run = planner->run;
    struct fs_candidates *candidates = &planner->candidates;
    bool stale = !candidates->wiring || planner->wired_traces != run->trace_count;
    if (stale) {
        planner->wired_traces = run->trace_count;
        fs_wiring_destroy(candidates->wiring);
        if (!(candidates->wiring = fs_wiring_create(run)))
            return false;
        find_carriers(planner, candidates->wiring->leaves);
    }
    for (uint32_t i = 0; i < run->node_count * run->rail_count; i++)
        planner->carriers[i] &= fs_run_port_usable(run, i / run->rail_count, i % run->rail_count);
    return !stale || fs_candidates_list(candidates);
}

static bool wants_traces(struct fs_cable_planner *planner, uint32_t done)
{
    const struct fs_run *run = planner->run;
    const struct fs_wiring *wiring = planner->candidates.wiring;
    if (planner->options->no_trace || run->passage_count > 0 || done == MOST_TRACE_STEPS ||
        wiring->source == FS_ROUTES_FROM_TABLES || wiring->distrust != FS_ROUTES_TRUSTED ||
        (done > 0 && run->trace_count == 0) || !fs_can_trace(run, planner->carriers))
        return false;
    size_t before = planner->short_ways;
    planner->short_ways = fs_candidates_short_ways(&planner->candidates, planner->fast);
    if (done < FEWEST_TRACE_STEPS || (wiring->way_count == 0 && done < PATIENT_TRACE_STEPS))
        return true;
    return planner->short_ways > 0 && (done < PATIENT_TRACE_STEPS || planner->short_ways != before);
}

bool fs_cable_planner_next(struct fs_cable_planner *planner, double seconds_left,
                           struct fs_step_plan *plan)
{
    const struct fs_run *run = planner->run;
    struct fs_candidates *candidates = &planner->candidates;
    if (!planner->wanted || seconds_left < planner->options->step_seconds)
        return true;
    if (!refresh(planner))
        return false;
    uint32_t traced = steps_of(run, FS_PHASE_TRACE);
    if (seconds_left > LONGEST_TRACE_STEP && wants_traces(planner, traced))
        return fs_plan_traces(candidates, traced, plan);
    plan->step.phase = FS_PHASE_CABLES;
    plan->step.attempt = steps_of(run, FS_PHASE_CABLES);
    if (candidates->count == 0 ||
        plan->step.attempt >= (planner->options->cables ? MOST_WHEN_ASKED : MOST_CABLE_STEPS))
        return true;
    enum fs_distrust before = candidates->wiring->distrust;
    /* The verdict will weigh all the rates afresh, so that is done here too. */
    if (before == FS_DISTRUST_RATES)
        candidates->wiring->distrust = FS_ROUTES_TRUSTED;
    struct fs_cable_blame *blame =
        fs_cable_blame_create(candidates->wiring, planner->threshold, false);
    bool done = blame &&
                (candidates->wiring->distrust == before || fs_candidates_list(candidates)) &&
                fs_pack_cable_step(candidates, blame, planner->options, plan);
    fs_cable_blame_destroy(blame);
    return done;
}
