#include "tests/sim/scenario.h"

#include <math.h>

#include "base/array.h"
#include "base/random.h"

static bool chance(uint64_t *random, double probability)
{
    return fs_random_unit(random) < probability;
}

static double between(uint64_t *random, double low, double high)
{
    return low + (high - low) * fs_random_unit(random);
}

#define ONE_OF(random, values) (values)[fs_random_below(random, FS_COUNT(values))]

static void draw_network(uint64_t *random, struct sim_shape *shape)
{
    static const int64_t leaf_sizes[] = {2, 4, 6, 8, 8, 16, 16, 32};
    static const int64_t pod_sizes[] = {2, 4, 8};
    static const double ratios[] = {1, 1, 1, 1.5, 2, 2, 3, 4};
    static const int64_t qps[] = {1, 2, 8, 8, 8, 8};
    shape->leaf_size = ONE_OF(random, leaf_sizes);
    if (shape->leaf_size >= shape->nodes || chance(random, 0.15))
        shape->leaf_size = 0;
    /* Leaves one node alone on the last leaf. */
    if (shape->leaf_size > 2 && chance(random, 0.15))
        shape->nodes = (shape->nodes - 1) / shape->leaf_size * shape->leaf_size + 1;
    shape->vacant_percent = shape->leaf_size && chance(random, 0.2) ? between(random, 10, 75) : 0;
    shape->pod_size = shape->leaf_size && chance(random, 0.25) ? ONE_OF(random, pod_sizes) : 0;
    shape->core_oversubscription = chance(random, 0.3) ? 2 : 1;
    shape->shuffled = chance(random, 0.5);
    shape->rail_leaves = chance(random, 0.2);
    shape->oversubscription = ONE_OF(random, ratios);
    /* Uplinks that cannot carry one pair are a limit on pairs, which is drawn below. */
    if (shape->leaf_size)
        shape->oversubscription = fmin(shape->oversubscription, (double)shape->leaf_size);
    shape->far_limit = chance(random, 0.1) ? between(random, 0.25, 0.75) : 1.25;
    shape->by_destination = chance(random, 0.25);
    shape->ecmp = !shape->by_destination && chance(random, 0.6);
    shape->lockstep = shape->ecmp && chance(random, 0.15);
    shape->qps = ONE_OF(random, qps);
}

static void draw_topology_file(uint64_t *random, struct sim_shape *shape)
{
    shape->topology = chance(random, 0.45);
    if (shape->topology && chance(random, 0.22))
        shape->unlisted_percent = between(random, 10, 70);
    else if (shape->topology && chance(random, 0.28))
        shape->misplaced_percent = between(random, 3, 25);
}

static struct sim_shape draw_shape(uint64_t *random, uint32_t most_nodes, bool imported)
{
    static const int64_t rails[] = {1, 1, 1, 2, 2, 4};
    static const double speeds[] = {0.005, 100, 200, 400, 400};
    struct sim_shape shape = {0};
    shape.nodes = lround(exp(between(random, log(3.5), log(most_nodes + 0.49))));
    shape.rails = ONE_OF(random, rails);
    shape.link_gbps = ONE_OF(random, speeds);
    shape.efficiency = between(random, 0.92, 1);
    /* An import knows no link speeds, so there a slower kind of node is just a slow node. */
    if (!imported && shape.nodes >= 12 && chance(random, 0.15))
        shape.half_speed_percent = between(random, 25, 60);
    shape.noise_percent = between(random, 0.2, 2.5);
    shape.dip_percent = chance(random, 0.25) ? between(random, 0, 3) : 0;
    shape.one_way_gain = chance(random, 0.3) ? between(random, 1, 1.1) : 1;
    shape.coupled = chance(random, 0.5);
    shape.no_latency = chance(random, 0.3);
    draw_network(random, &shape);
    draw_topology_file(random, &shape);
    return shape;
}

static uint32_t draw_healthy_node(struct sim_fabric *fabric, int rail)
{
    for (;;) {
        uint32_t node = fs_random_below(&fabric->random, fabric->nodes);
        bool healthy = true;
        for (uint32_t on = 0; on < fabric->rails; on++)
            if (rail == SIM_EVERY_RAIL || rail == (int)on)
                healthy &= sim_port(fabric, node, on)->fault == SIM_NO_FAULT;
        if (healthy)
            return node;
    }
}

/* Half are close to the threshold, where the verdict is hardest. */
static void plant_slow(struct sim_fabric *fabric, uint32_t node, int rail)
{
    static const enum sim_fault_kind kinds[] = {SIM_SLOW, SIM_TX, SIM_RX};
    uint64_t *random = &fabric->random;
    double factor = between(random, chance(random, 0.5) ? 0.7 : 0.1, 0.81);
    sim_plant(fabric, ONE_OF(random, kinds), node, rail, factor);
}

void sim_plant_slow_ports(struct sim_fabric *fabric, double percent)
{
    long count = lround(fabric->nodes * fabric->rails * percent / 100);
    for (long i = 0; i < count; i++) {
        int rail = (int)(i % fabric->rails);
        plant_slow(fabric, draw_healthy_node(fabric, rail), rail);
    }
}

static void plant_other(struct sim_fabric *fabric, int rail, bool imported)
{
    static const enum sim_fault_kind in_a_matrix[] = {SIM_FAR, SIM_PATH, SIM_DEAD};
    uint64_t *random = &fabric->random;
    enum sim_fault_kind kind =
        SIM_DOWNTRAINED + fs_random_below(random, SIM_UPLINKS - SIM_DOWNTRAINED);
    if (imported)
        kind = ONE_OF(random, in_a_matrix);
    double factor = kind == SIM_DOWNTRAINED ? 0.5 : between(random, 0.2, 0.6);
    if (kind == SIM_PATH && !imported && chance(random, 0.3))
        factor = 0;
    fabric->shape.no_latency &= kind != SIM_LATENCY;
    sim_plant(fabric, kind, draw_healthy_node(fabric, SIM_EVERY_RAIL), rail, factor);
}

/* Nothing tells a faulty switch from faulty ports, unless something shows which are on it. */
static void plant_switch(struct sim_fabric *fabric, uint32_t node, uint32_t rail, double factor)
{
    uint32_t ports = 0;
    for (uint32_t other = 0; other < fabric->nodes; other++)
        ports += !sim_is_far(fabric, node, other, rail);
    if (ports < 3 || 2 * ports >= fabric->nodes)
        return;
    if (fabric->shape.no_latency || factor == 0) {
        fabric->shape.topology = true;
        fabric->shape.unlisted_percent = fabric->shape.misplaced_percent = 0;
    }
    sim_plant(fabric, SIM_SWITCH, node, (int)rail, factor);
}

static void plant_in_network(struct sim_fabric *fabric, uint32_t rail, bool imported)
{
    static const enum sim_fault_kind kinds[] = {
        SIM_UPLINKS, SIM_UPLINKS,  SIM_UPLINKS,    SIM_SWITCH, SIM_CABLE,
        SIM_CABLE,   SIM_CABLE_UP, SIM_CABLE_DOWN, SIM_LOSSY,  SIM_THIN};
    uint64_t *random = &fabric->random;
    enum sim_fault_kind kind = ONE_OF(random, kinds);
    double factor = between(random, 0.1, 0.7);
    if (kind <= SIM_SWITCH && !imported && chance(random, 0.2))
        factor = 0;
    uint32_t leaves =
        kind == SIM_UPLINKS && chance(random, 0.4) ? 2 + fs_random_below(random, 3) : 1;
    for (uint32_t i = 0; i < leaves; i++) {
        uint32_t node = fs_random_below(random, fabric->nodes);
        if (kind == SIM_SWITCH)
            plant_switch(fabric, node, rail, factor);
        else
            sim_plant(fabric, kind, node, (int)rail, factor);
    }
}

/* Half of the time they share one cause, and so one rate. */
static void plant_slow_majority(struct sim_fabric *fabric, int rail)
{
    uint64_t *random = &fabric->random;
    double factor = chance(random, 0.5) ? between(random, 0.1, 0.7) : 0;
    uint32_t count = (uint32_t)lround(fabric->nodes * between(random, 0.5, 0.8));
    for (uint32_t i = 0; i < FS_MIN(count, fabric->nodes - 2); i++) {
        uint32_t node = draw_healthy_node(fabric, rail);
        if (factor > 0)
            sim_plant(fabric, SIM_SLOW, node, rail, factor);
        else
            plant_slow(fabric, node, rail);
    }
}

static void plant_faults(struct sim_fabric *fabric, bool imported)
{
    uint64_t *random = &fabric->random;
    uint32_t budget = fabric->nodes / 3;
    if (chance(random, 0.2))
        return;
    if (chance(random, 0.05)) {
        plant_slow_majority(fabric, (int)fs_random_below(random, fabric->rails));
        return;
    }
    if (fabric->leaf_count > 1 && chance(random, 0.4)) {
        plant_in_network(fabric, fs_random_below(random, fabric->rails), imported);
        if (chance(random, 0.6))
            return;
    } else if (chance(random, 0.4)) {
        plant_other(fabric, (int)fs_random_below(random, fabric->rails), imported);
        budget--;
    }
    uint32_t count =
        chance(random, 0.3) ? budget : FS_MIN(budget, 1 + fs_random_below(random, 3) / 2);
    for (uint32_t i = 0; i < count; i++) {
        int rail =
            chance(random, 0.3) ? SIM_EVERY_RAIL : (int)fs_random_below(random, fabric->rails);
        plant_slow(fabric, draw_healthy_node(fabric, SIM_EVERY_RAIL), rail);
    }
}

/* People recheck the nodes that they doubt, so a faulty one is the likelier target. */
static void draw_targets(uint64_t *random, struct sim_scenario *scenario)
{
    const struct sim_fabric *fabric = scenario->fabric;
    for (uint32_t count = 1 + fs_random_below(random, 3); count > 0; count--) {
        uint32_t node = fs_random_below(random, fabric->nodes);
        for (uint32_t tries = chance(random, 0.6) ? fabric->nodes : 0;
             tries > 0 && sim_port(fabric, node, 0)->fault == SIM_NO_FAULT; tries--)
            node = (node + 1) % fabric->nodes;
        scenario->targets[node] = true;
    }
}

bool sim_draw_scenario(int64_t seed, uint32_t most_nodes, struct sim_scenario *scenario)
{
    uint64_t random = fs_mix((uint64_t)seed + 1);
    bool imported = chance(&random, 0.22);
    if (imported)
        scenario->kept = chance(&random, 0.5) ? between(&random, 0.3, 1) : 1;
    else if (chance(&random, 0.5))
        scenario->mode = chance(&random, 0.55) ? FS_MODE_QUICK : FS_MODE_NODES;
    if (!imported && chance(&random, scenario->mode == FS_MODE_NODES ? 0.35 : 0.08))
        scenario->soak_seconds = between(&random, 5, 40);
    struct sim_shape shape = draw_shape(&random, most_nodes, imported);
    shape.seed = seed;
    scenario->fabric = sim_fabric_create(&shape);
    if (!scenario->fabric)
        return false;
    plant_faults(scenario->fabric, imported);
    if (scenario->mode == FS_MODE_NODES)
        draw_targets(&random, scenario);
    return true;
}

struct fs_run *sim_as_import(struct sim_fabric *fabric, const struct fs_run *run, double kept,
                             struct fs_error *error)
{
    struct fs_run *matrix = fs_run_copy_inventory(run);
    bool done = matrix && fs_run_add_step(matrix, &(struct fs_step_result){0}, error) &&
                FS_RESERVE(matrix->cells, matrix->cell_capacity, run->cell_count);
    if (!done) {
        fs_run_destroy(matrix);
        fs_error_set(error, "out of memory");
        return NULL;
    }
    matrix->source = FS_SOURCE_IMPORT;
    for (size_t i = 0; i < (size_t)run->node_count * run->rail_count; i++)
        matrix->ports[i].info = (struct fs_port_info){.state = FS_PORT_OK};
    for (size_t i = 0; i < run->cell_count; i++) {
        struct fs_cell cell = run->cells[i];
        uint64_t pair = fabric->random +
                        ((uint64_t)FS_MIN(cell.src, cell.dst) << 16 | FS_MAX(cell.src, cell.dst));
        if (run->steps[cell.step].phase != FS_PHASE_SWEEP || !chance(&pair, kept))
            continue;
        cell.step = cell.flags = cell.error = 0;
        cell.slowest_gbps = NAN;
        matrix->cells[matrix->cell_count++] = cell;
    }
    return matrix;
}
