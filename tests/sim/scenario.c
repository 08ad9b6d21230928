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
    static const double ratios[] = {1, 1, 1, 1.5, 2, 2, 3, 4};
    static const int64_t qps[] = {1, 2, 8, 8, 8, 8};
    shape->leaf_size = ONE_OF(random, leaf_sizes);
    if (shape->leaf_size >= shape->nodes || chance(random, 0.15))
        shape->leaf_size = 0;
    /* Leaves one node alone on the last leaf. */
    if (shape->leaf_size > 2 && chance(random, 0.15))
        shape->nodes = (shape->nodes - 1) / shape->leaf_size * shape->leaf_size + 1;
    shape->shuffled = chance(random, 0.5);
    shape->topology = chance(random, 0.25);
    shape->oversubscription = ONE_OF(random, ratios);
    /* Uplinks that cannot carry one pair are a limit on pairs, which is drawn below. */
    if (shape->leaf_size)
        shape->oversubscription = fmin(shape->oversubscription, (double)shape->leaf_size);
    shape->far_limit = chance(random, 0.1) ? between(random, 0.25, 0.75) : 1.25;
    /* With just one other leaf, no measurement tells a lone node's uplink from its port. */
    shape->topology |= shape->nodes == shape->leaf_size + 1;
    shape->ecmp = chance(random, 0.5);
    shape->qps = ONE_OF(random, qps);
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
    static const enum sim_fault_kind in_a_matrix[] = {SIM_FAR, SIM_PATH, SIM_UPLINKS, SIM_DEAD};
    uint64_t *random = &fabric->random;
    enum sim_fault_kind kind =
        SIM_DOWNTRAINED + fs_random_below(random, SIM_NO_FAULT - SIM_DOWNTRAINED);
    if (imported)
        kind = ONE_OF(random, in_a_matrix);
    double factor = kind == SIM_DOWNTRAINED ? 0.5 : between(random, 0.2, 0.6);
    if (kind >= SIM_PATH && !imported && chance(random, 0.3))
        factor = 0;
    uint32_t node = draw_healthy_node(fabric, SIM_EVERY_RAIL);
    uint32_t mates = 0;
    for (uint32_t other = 0; other < fabric->nodes; other++)
        mates += other != node && fabric->leaf_of[other] == fabric->leaf_of[node];
    /*
     * No measurement can tell these from faulty ports: a leaf with one node or with half of them,
     * and a faulty switch where nothing shows which ports are on it.
     */
    bool of_leaf = kind == SIM_FAR || kind == SIM_UPLINKS || kind == SIM_SWITCH;
    if (of_leaf && (mates < 2 || 2 * (mates + 1) >= fabric->nodes))
        return;
    fabric->shape.topology |=
        kind == SIM_SWITCH && (fabric->shape.no_latency || (factor == 0 && fabric->rails == 1));
    fabric->shape.no_latency &= kind != SIM_LATENCY;
    sim_plant(fabric, kind, node, rail, factor);
}

static void plant_faults(struct sim_fabric *fabric, bool imported)
{
    uint64_t *random = &fabric->random;
    uint32_t budget = fabric->nodes / 3;
    if (chance(random, 0.2))
        return;
    if (chance(random, 0.5)) {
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

bool sim_draw_scenario(int64_t seed, uint32_t most_nodes, struct sim_scenario *scenario)
{
    uint64_t random = fs_mix((uint64_t)seed + 1);
    scenario->imported = chance(&random, 0.25);
    scenario->kept = chance(&random, 0.5) ? between(&random, 0.3, 1) : 1;
    struct sim_shape shape = draw_shape(&random, most_nodes, scenario->imported);
    shape.seed = seed;
    scenario->fabric = sim_fabric_create(&shape);
    if (scenario->fabric)
        plant_faults(scenario->fabric, scenario->imported);
    return scenario->fabric != NULL;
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
