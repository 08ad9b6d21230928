/* The planner and the verdict on a flat fabric, where a rate depends on the memory that is used. */
#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "plan/planner.h"

#define NODES 8
#define FULL 390.0
#define VICTIM 3

struct world {
    double port[NODES], gpu[NODES]; /* what each allows; 0 is dead */
    bool recovers;                  /* the victim's port, as soon as host memory is tried */
    bool wrong_on_gpu, wrong_on_host;
    uint64_t random;
    struct fs_run *run;
    struct fs_verdict *verdict;
};

static struct world world;

static int set_up(void **state)
{
    (void)state;
    struct fs_error error;
    world = (struct world){.run = fs_run_create(NODES, 1, &error)};
    world.run->source = FS_SOURCE_SIMULATION;
    fs_facts_set(&world.run->settings, "memory", "gpu");
    for (uint32_t node = 0; node < NODES; node++) {
        world.port[node] = world.gpu[node] = FULL;
        snprintf(world.run->nodes[node].name, FS_NAME_SIZE, "gpu%u", node);
        world.run->ports[node].info = (struct fs_port_info){
            .state = FS_PORT_OK, .device = "mlx5_0", .link_gbps = 400, .mtu = 4096};
        fs_facts_set(&world.run->ports[node].facts, "gpu", "0000:1b:00.0");
    }
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    fs_verdict_destroy(world.verdict);
    fs_run_destroy(world.run);
    return 0;
}

static void add_reading(struct fs_step_result *result, const struct fs_pair *pair, bool from_a)
{
    bool on_host = result->step.phase == FS_PHASE_HOST_MEMORY;
    if (on_host && world.recovers)
        world.port[VICTIM] = FULL;
    double gbps = fmin(world.port[pair->a], world.port[pair->b]);
    gbps = on_host ? gbps : fmin(gbps, fmin(world.gpu[pair->a], world.gpu[pair->b]));
    struct fs_reading reading = {
        .src = from_a ? pair->a : pair->b,
        .dst = from_a ? pair->b : pair->a,
        .bytes = (uint64_t)(gbps * 1e9 / 8 * (1 - 0.01 * fs_random_unit(&world.random))),
        .nanoseconds = gbps > 0 ? 1000000000 : 0,
        .slowest_bps = -1,
        .status = gbps > 0 ? FS_STATUS_OK : FS_STATUS_UNREACHABLE,
        .flags = FS_CELL_VERIFIED | (pair->directions == FS_DUPLEX ? 0 : FS_CELL_ONE_WAY)};
    if (reading.dst == VICTIM && (on_host ? world.wrong_on_host : world.wrong_on_gpu))
        reading.status = FS_STATUS_CORRUPT;
    assert_true(fs_step_result_add_reading(result, &reading));
}

/* Returns the worst finding. */
static const struct fs_finding *sweep(void)
{
    struct fs_error error;
    struct fs_plan_options options = {0};
    struct fs_step_plan plan = {0};
    struct fs_planner *planner = fs_planner_create(world.run, &options, &error);
    while (fs_planner_next(planner, 0, &plan, &error) == FS_PLAN_STEP) {
        struct fs_step_result result = {.step = plan.step};
        for (const struct fs_pair *pair = plan.pairs; pair < plan.pairs + plan.pair_count; pair++) {
            if (pair->directions & FS_A_TO_B)
                add_reading(&result, pair, true);
            if (pair->directions & FS_B_TO_A)
                add_reading(&result, pair, false);
        }
        assert_true(fs_run_add_step(world.run, &result, &error));
        fs_step_result_clear(&result);
    }
    fs_planner_destroy(planner);
    free(plan.pairs);
    world.run->finished = true;
    world.verdict = fs_verdict_judge(world.run, NULL, &error);
    return world.verdict->findings;
}

static void expect(enum fs_finding_list list, enum fs_kind kind, int node, enum fs_cause cause)
{
    const struct fs_finding *finding = sweep();
    assert_non_null(finding);
    assert_string_equal(fs_kind_name(finding->kind), fs_kind_name(kind));
    assert_int_equal(finding->list, list);
    assert_int_equal(finding->node, node);
    assert_string_equal(fs_finding_cause(finding), fs_cause_name(cause));
    assert_true(world.verdict->finding_count == 1 || finding[1].list == FS_NOTES);
}

static void a_healthy_run_never_uses_host_memory(void **state)
{
    (void)state;
    sweep();
    assert_int_equal(world.verdict->status, FS_VERDICT_HEALTHY);
    assert_int_equal(world.run->host_cell_count, 0);
}

static void a_slow_gpu_path_names_the_gpu(void **state)
{
    (void)state;
    world.gpu[VICTIM] = FULL / 2;
    expect(FS_STRAGGLERS, FS_KIND_SLOW, VICTIM, FS_CAUSE_GPU_PATH);
    assert_string_equal(world.verdict->findings->part, "GPU 0000:1b:00.0 (from mlx5_0)");
}

static void so_does_a_dead_one(void **state)
{
    (void)state;
    world.gpu[VICTIM] = 0;
    expect(FS_STRAGGLERS, FS_KIND_UNREACHABLE, VICTIM, FS_CAUSE_GPU_PATH);
}

static void a_slow_port_does_not(void **state)
{
    (void)state;
    world.port[VICTIM] = FULL / 2;
    expect(FS_STRAGGLERS, FS_KIND_SLOW, VICTIM, FS_CAUSE_NONE);
}

static void nor_does_a_port_that_recovers_meanwhile(void **state)
{
    (void)state;
    world.port[VICTIM] = FULL / 2;
    world.recovers = true;
    sweep();
    assert_true(world.run->host_cell_count > 0);
    for (size_t i = 0; i < world.verdict->finding_count; i++)
        assert_int_not_equal(world.verdict->findings[i].cause, FS_CAUSE_GPU_PATH);
}

static void set_every_gpu(double gbps)
{
    for (int node = 0; node < NODES; node++)
        world.gpu[node] = gbps;
}

static void a_setting_that_halves_every_node_is_no_node_s_fault(void **state)
{
    (void)state;
    set_every_gpu(FULL / 2);
    expect(FS_FABRIC, FS_KIND_UNDER_LINE_RATE, FS_NONE, FS_CAUSE_GPU_PATH);
}

static void nor_is_one_that_stops_every_node(void **state)
{
    (void)state;
    set_every_gpu(0);
    const struct fs_finding *finding = sweep();
    while (finding->kind != FS_KIND_RAIL_DOWN && finding->list == FS_FABRIC)
        finding++;
    assert_int_equal(world.verdict->status, FS_VERDICT_ATTENTION);
    assert_int_equal(finding->cause, FS_CAUSE_GPU_PATH);
}

static void wrong_data_in_gpu_memory_alone_is_a_suspect(void **state)
{
    (void)state;
    world.wrong_on_gpu = true;
    expect(FS_SUSPECTS, FS_KIND_CORRUPTING, VICTIM, FS_CAUSE_CORRUPTION);
}

static void in_host_memory_too_it_is_a_straggler(void **state)
{
    (void)state;
    world.wrong_on_gpu = world.wrong_on_host = true;
    expect(FS_STRAGGLERS, FS_KIND_CORRUPTING, VICTIM, FS_CAUSE_CORRUPTION);
}

static void doubtful_data_does_not_excuse_a_slow_port(void **state)
{
    (void)state;
    world.wrong_on_gpu = true;
    world.port[VICTIM] = FULL / 2;
    expect(FS_STRAGGLERS, FS_KIND_SLOW, VICTIM, FS_CAUSE_NONE);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_healthy_run_never_uses_host_memory),
        CASE(a_slow_gpu_path_names_the_gpu),
        CASE(so_does_a_dead_one),
        CASE(a_slow_port_does_not),
        CASE(nor_does_a_port_that_recovers_meanwhile),
        CASE(a_setting_that_halves_every_node_is_no_node_s_fault),
        CASE(nor_is_one_that_stops_every_node),
        CASE(wrong_data_in_gpu_memory_alone_is_a_suspect),
        CASE(in_host_memory_too_it_is_a_straggler),
        CASE(doubtful_data_does_not_excuse_a_slow_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
