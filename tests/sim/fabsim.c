/* fabsim: one simulated run from flags, or the score over many drawn from seeds. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "present/verdict.h"
#include "tests/sim/cable_score.h"
#include "tests/sim/network.h"
#include "tests/sim/options.h"
#include "tests/sim/patterns.h"
#include "tests/sim/scenario.h"
#include "tests/sim/score.h"
#include "topology/fabric_file.h"

struct simulation {
    const struct sim_options *options;
    struct fs_store *store;
    struct sim_score robust, plain;
    struct sim_cable_score cables;
    struct sim_account account;
    struct fs_error error;
};

static bool judge(struct simulation *simulation, const struct sim_fabric *fabric,
                  struct fs_run *run)
{
    const struct sim_options *options = simulation->options;
    struct fs_verdict_options plain_rule = {.baseline = FS_BASELINE_MEAN};
    struct fs_store *counters = run->source == FS_SOURCE_IMPORT ? NULL : simulation->store;
    struct fs_verdict *robust =
        fs_verdict_load(counters, run, &options->verdict, &simulation->error);
    struct fs_verdict *plain =
        robust ? fs_verdict_judge(run, &plain_rule, &simulation->error) : NULL;
    FILE *log = options->explain ? stderr : NULL;
    bool judged = plain && ((sim_score_verdict(fabric, run, robust, &simulation->robust, log) &&
                             sim_score_verdict(fabric, run, plain, &simulation->plain, NULL)) ||
                            FS_NO_MEMORY(&simulation->error));
    if (judged && fabric->network &&
        !sim_score_cables(fabric, run, robust, &simulation->cables, log))
        judged = FS_NO_MEMORY(&simulation->error);
    if (judged && options->print)
        fs_verdict_print(robust, run, stdout);
    fs_verdict_destroy(robust);
    fs_verdict_destroy(plain);
    return judged;
}

static struct fs_run *start_run(struct simulation *simulation, struct sim_scenario *scenario)
{
    const struct sim_fabric *fabric = scenario->fabric;
    const struct sim_options *options = simulation->options;
    struct fs_error *error = &simulation->error;
    bool *targets = scenario->targets;
    struct fs_run *run = sim_inventory(fabric, error);
    bool done = run && (!options->targets || sim_mark_nodes(run, options->targets, targets, error));
    for (uint32_t node = 0; done && node < run->node_count; node++)
        run->nodes[node].target = targets[node];
    if (done) {
        run->mode = scenario->mode;
        run->started_at = fs_wall_time() - options->age;
        done = (sim_set_pattern(run, &options->timing.patterns) &&
                fs_facts_set(&run->settings, "duration", "%g", options->timing.duration) &&
                fs_facts_set(&run->settings, "soak", "%g", scenario->soak_seconds) &&
                fs_facts_set(&run->settings, "qps", "%d", (int)fabric->shape.qps) &&
                fs_facts_set(&run->settings, "threshold", "%g", options->verdict.threshold)) ||
               FS_NO_MEMORY(error);
    }
    done = done && sim_give_cabling(fabric, run, options->save_cabling, error) &&
           fs_fabric_apply(&options->verdict.fabric, run, error);
    if (done && (!simulation->store || fs_store_add_run(simulation->store, run, error)))
        return run;
    fs_run_destroy(run);
    return NULL;
}

static struct fs_run *resume_run(struct simulation *simulation, const struct sim_fabric *fabric)
{
    struct fs_error *error = &simulation->error;
    struct fs_run *run = fs_store_load_run(simulation->store, FS_NEWEST_RUN, error);
    if (run && (run->node_count != fabric->nodes || run->rail_count != fabric->rails))
        fs_error_set(error, "--resume needs the --nodes and --rails of the stored run");
    else if (run && fs_store_claim_run(simulation->store, run->id, error))
        return run;
    fs_run_destroy(run);
    return NULL;
}

static bool print_estimate(const struct fs_run *run, struct fs_plan_options plan,
                           const struct sim_timing *timing, struct fs_error *error)
{
    sim_expect_times(timing, &plan);
    struct fs_planner *planner = fs_planner_create(run, &plan, error);
    if (!planner)
        return false;
    struct fs_plan_estimate estimate = fs_planner_estimate(planner);
    printf("{\"steps\": %llu, \"cells\": %llu, \"most_retest_steps\": %u}\n",
           (unsigned long long)estimate.steps, (unsigned long long)estimate.cells,
           estimate.most_retest_steps);
    fs_planner_destroy(planner);
    return true;
}

static bool sweep(struct simulation *simulation, const struct sim_scenario *scenario,
                  struct fs_run *run)
{
    const struct sim_options *options = simulation->options;
    bool partners[FS_MAX_NODES] = {0};
    if (options->partners && !sim_mark_nodes(run, options->partners, partners, &simulation->error))
        return false;
    struct fs_plan_options plan = {.rails_at_once = (uint32_t)options->rails_at_once,
                                   .max_pairs = (uint32_t)options->max_pairs,
                                   .partners = options->partners ? partners : NULL,
                                   .soak_seconds = scenario->soak_seconds,
                                   .max_seconds = options->max_time,
                                   .cables = scenario->cables,
                                   .no_trace = options->no_trace,
                                   .seed = (uint64_t)scenario->fabric->shape.seed,
                                   .verdict = &options->verdict};
    struct sim_timing timing = options->timing;
    timing.cables = scenario->cables;
    if (options->dry_run)
        return print_estimate(run, plan, &timing, &simulation->error);
    return sim_drive(scenario->fabric, run, simulation->store, plan, &timing, &simulation->account,
                     &simulation->error);
}

static bool simulate(struct simulation *simulation, struct sim_scenario *scenario)
{
    const struct sim_options *options = simulation->options;
    struct fs_error *error = &simulation->error;
    struct sim_fabric *fabric = scenario->fabric;
    struct fs_run *run =
        options->resume ? resume_run(simulation, fabric) : start_run(simulation, scenario);
    bool done = run && sweep(simulation, scenario, run);
    if (done && options->timing.switch_counters && fabric->network && simulation->store)
        done = sim_store_switch_counters(fabric->network, run, simulation->store, error);
    if (done && (scenario->kept > 0 || (simulation->store && options->fabrics))) {
        struct fs_run *judged =
            scenario->kept == 0 ? fs_store_load_run(simulation->store, run->id, error)
            : fabric->network   ? sim_as_stepped_import(fabric, run, error)
                                : sim_as_import(fabric, run, scenario->kept, error);
        fs_run_destroy(run);
        run = judged;
    }
    done = done && run && (options->dry_run || judge(simulation, fabric, run));
    fs_run_destroy(run);
    return done;
}

/* One transaction a run. Of several drawn fabrics, none is kept in the database. */
static bool simulate_one(struct simulation *simulation, int64_t seed)
{
    const struct sim_options *options = simulation->options;
    struct fs_error *error = &simulation->error;
    struct sim_scenario scenario = {0};
    if (options->fabrics)
        (options->shape.cabled ? sim_draw_cabled_scenario : sim_draw_scenario)(
            seed, (uint32_t)options->shape.nodes, &scenario);
    else
        scenario =
            (struct sim_scenario){.fabric = sim_fabric_create(&options->shape),
                                  .cables = options->timing.cables,
                                  .kept = options->import_percent / 100,
                                  .mode = options->targets                           ? FS_MODE_NODES
                                          : options->quick || options->timing.cables ? FS_MODE_QUICK
                                                                                     : FS_MODE_FULL,
                                  .soak_seconds = options->soak};
    bool done = (scenario.fabric || FS_NO_MEMORY(error)) &&
                sim_plant_faults(scenario.fabric, options, error) &&
                (!simulation->store || fs_store_begin(simulation->store, error));
    if (done) {
        done = simulate(simulation, &scenario);
        bool keep = done && options->fabrics <= 1 && !options->dry_run;
        if (simulation->store && !fs_store_end(simulation->store, keep, error) && keep)
            done = false;
    }
    sim_fabric_destroy(scenario.fabric);
    return done;
}

static bool print_score(struct simulation *simulation)
{
    const struct sim_account *account = &simulation->account;
    json_t *result = json_pack("{ss so so}", "source", "simulation", "robust",
                               sim_score_json(&simulation->robust, simulation->options->fabrics),
                               "plain", sim_score_json(&simulation->plain, false));
    if (!simulation->options->fabrics)
        json_object_update_new(result, json_pack("{sf sf si si si}", "seconds", account->seconds,
                                                 "retest_seconds", account->retest_seconds, "steps",
                                                 (int)account->steps, "retest_steps",
                                                 (int)account->retest_steps, "timed_out_steps",
                                                 (int)account->timed_out_steps));
    if (simulation->options->shape.cabled)
        json_object_update_new(result, json_pack("{so sf si}", "cables",
                                                 sim_cable_score_json(&simulation->cables),
                                                 "cable_seconds", account->cable_seconds,
                                                 "cable_steps", (int)account->cable_steps));
    bool printed = result && json_dumpf(result, stdout, JSON_REAL_PRECISION(8)) == 0;
    putchar('\n');
    json_decref(result);
    return printed || FS_FAIL(&simulation->error, "cannot write the score");
}

static bool simulate_all(struct simulation *simulation)
{
    const struct sim_options *options = simulation->options;
    if (options->resume && !options->db)
        return FS_FAIL(&simulation->error, "--resume needs --db");
    if (options->fabrics && options->shape.nodes < 4)
        return FS_FAIL(&simulation->error, "--fabrics needs --nodes of 4 or more");
    if (options->db &&
        !(simulation->store = fs_store_open(options->db, FS_STORE_CREATE, &simulation->error)))
        return false;
    for (int64_t i = 0; i == 0 || i < options->fabrics; i++)
        if (!simulate_one(simulation, options->shape.seed + i))
            return false;
    return (options->print || options->dry_run || print_score(simulation)) &&
           fs_flush(stdout, "standard output", &simulation->error);
}

int main(int argc, char **argv)
{
    struct sim_options options = {0};
    struct fs_arguments arguments;
    struct simulation simulation = {.options = &options};
    bool done = fs_options_parse(&sim_command, argc, argv, &options, &arguments, &simulation.error);
    options.timing.counters = options.db && !options.no_counters;
    if (done && (arguments.help || arguments.version))
        fs_options_help(&sim_command, stdout);
    else
        done = done && simulate_all(&simulation);
    fs_store_close(simulation.store);
    if (!done)
        fprintf(stderr, "fabsim: %s\n", simulation.error.text);
    return done ? FS_EXIT_OK : FS_EXIT_USAGE;
}
