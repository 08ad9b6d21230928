#include "mpi/self_test.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "mpi/loopback.h"
#include "mpi/progress.h"
#include "plan/self_test.h"
#include "present/verdict.h"
#include "store/loopbacks.h"
#include "text/json.h"

/* How much of the time may have passed by the end of each stage. */
#define PORTS_SHARE 0.4
#define LIKE_NODES_SHARE 0.5
#define GPUS_SHARE 0.6
#define FAR_PATHS_SHARE 0.7
#define READINGS_SHARE 0.86
#define STORE_SHARE 0.97

/* A database may be on a file server that hangs, so a thread of its own works on a copy. */
struct errand {
    struct fs_lane lane;
    const char *path;
    struct fs_run run; /* borrows its arrays */
    bool done;
    struct fs_error error;
};

struct self_test {
    struct fs_lone_node node;
    uint64_t started, deadline;
    struct errand lookup, filing;
};

static uint64_t time_at(const struct self_test *test, double share)
{
    return test->started + (uint64_t)(share * (double)(test->deadline - test->started));
}

static void look_up_like_nodes(void *context)
{
    struct errand *errand = context;
    struct fs_store *store = NULL;
    errand->done = access(errand->path, F_OK) != 0 ||
                   ((store = fs_store_open(errand->path, FS_STORE_READ, &errand->error)) &&
                    fs_store_load_like_nodes(store, &errand->run, &errand->error));
    fs_store_close(store);
}

static void file_run(void *context)
{
    struct errand *errand = context;
    struct fs_store *store = fs_store_open(errand->path, FS_STORE_CREATE, &errand->error);
    errand->done = store && fs_store_add_run(store, &errand->run, &errand->error);
    fs_store_close(store);
}

static bool run_errand(struct self_test *test, struct errand *errand, fs_lane_task *task,
                       double share, struct fs_error *error)
{
    *errand = (struct errand){.path = test->node.settings->db, .run = *test->node.run};
    if (!fs_lane_start(&errand->lane, errand, &test->node.progressed, error))
        return false;
    fs_lane_run(&errand->lane, task);
    if (!fs_lane_wait(&errand->lane, time_at(test, share)))
        return FS_FAIL(error, "database %s did not answer in time", errand->path);
    return errand->done || FS_FAIL(error, "%s", errand->error.text);
}

static struct fs_loops *survey(const struct self_test *test)
{
    struct fs_verdict_options options =
        fs_verdict_options_resolve(&test->node.settings->verdict, test->node.run);
    return fs_loops_create(test->node.run, options.threshold, options.expect_gbps);
}

/* Clears run->finished if it was cut short. False only when out of memory. */
static bool run_round(struct self_test *test, enum fs_self_test_round round)
{
    struct fs_run *run = test->node.run;
    struct fs_loops *loops = survey(test);
    size_t *order = loops ? calloc(loops->count + 1, sizeof *order) : NULL;
    size_t count = order ? fs_self_test_round(loops, round, order) : 0;
    bool done = order != NULL;
    for (size_t i = 0; done && run->finished && i < count; i++) {
        if (round == FS_ROUND_FAR && fs_now() > time_at(test, FAR_PATHS_SHARE))
            break;
        const struct fs_loop *path = &loops->paths[order[i]];
        struct fs_loopback reading = {.rail = path->rail, .target = path->target};
        run->finished = fs_measure_loopback(&test->node, time_at(test, GPUS_SHARE),
                                            time_at(test, READINGS_SHARE), &reading);
        if (run->finished)
            done = fs_run_add_loopback(run, &reading);
        else
            fs_say("out of time, at %s to %s", run->ports[path->rail].info.device,
                   fs_host_part_text(&run->hosts->parts[path->target]).text);
    }
    free(order);
    fs_loops_destroy(loops);
    return done;
}

static bool measure(struct self_test *test)
{
    struct fs_run *run = test->node.run;
    struct fs_error error;
    if (test->node.settings->db) {
        if (run_errand(test, &test->lookup, look_up_like_nodes, LIKE_NODES_SHARE, &error))
            run->like_nodes = test->lookup.run.like_nodes;
        else
            fs_say("warning: not compared with like nodes: %s", error.text);
    }
    bool done = run->finished = true;
    for (enum fs_self_test_round round = 0; done && round < FS_ROUND_COUNT; round++)
        done = run_round(test, round);
    return done && fs_lone_node_refresh(&test->node);
}

/* One line a port: its rate to each memory and to its own GPU. */
static void show_rates(const struct fs_loops *loops, uint32_t rail)
{
    const struct fs_port *port = &loops->run->ports[rail];
    char line[768] = "";
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++) {
        size_t used = strlen(line);
        if (path->rail == rail && path->needed)
            snprintf(line + used, sizeof line - used, "%s %s (%s) %s", used ? "," : "",
                     fs_host_part_text(&loops->host->parts[path->target]).text,
                     fs_distance_names[path->route.distance], fs_rate_text(path->gbps).text);
    }
    const char *way = fs_facts_get(&port->facts, "gpu_registration");
    const char *direct = fs_facts_get(&port->facts, "data_direct");
    if (*line)
        fs_say("rail %u, %s:%s%s%s%s%s", rail, port->info.device, line, way ? ", by " : "",
               way ? way : "", direct ? ", Data Direct " : "", direct ? direct : "");
}

static bool print(const struct self_test *test, const struct fs_verdict *verdict,
                  struct fs_error *error)
{
    struct fs_loops *loops = survey(test);
    if (!loops)
        return FS_NO_MEMORY(error);
    for (uint32_t rail = 0; rail < loops->run->rail_count; rail++)
        show_rates(loops, rail);
    fs_loops_destroy(loops);
    if (test->node.settings->json)
        return fs_json_print(fs_verdict_json(verdict, test->node.run), stdout, error);
    fs_verdict_print(verdict, test->node.run, stdout);
    return fs_flush(stdout, "the verdict", error);
}

static enum fs_exit_code fail(const struct fs_error *error)
{
    fs_complain(error->text);
    return FS_EXIT_USAGE;
}

enum fs_exit_code fs_self_test(const struct fs_settings *settings,
                               const struct fs_transport *transport)
{
    static struct self_test test;
    struct fs_error error = {"out of memory"};
    test.node.settings = settings;
    test.started = fs_now();
    test.deadline = test.started + fs_nanoseconds(settings->max_time);
    if (!fs_lone_node_open(&test.node, transport, time_at(&test, PORTS_SHARE), &error) ||
        !(measure(&test) || FS_NO_MEMORY(&error)))
        return fail(&error);

    bool lost = settings->db && !run_errand(&test, &test.filing, file_run, STORE_SHARE, &error);
    if (lost)
        fs_say("warning: the result is not stored: %s", error.text);
    else
        test.node.run->id = test.filing.run.id;
    struct fs_verdict *verdict = fs_verdict_judge(test.node.run, &settings->verdict, &error);
    if (!verdict || !print(&test, verdict, &error))
        return fail(&error);
    enum fs_exit_code code = fs_verdict_exit_code(verdict);
    fs_verdict_destroy(verdict);
    return lost && code == FS_EXIT_OK ? FS_EXIT_USAGE : code;
}
