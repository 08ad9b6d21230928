#include <math.h>

#include "base/array.h"
#include "base/random.h"
#include "tests/sim/cable_score.h"
#include "tests/sim/network.h"

static bool one_in(uint64_t *random, uint32_t times)
{
    return fs_random_below(random, times) == 0;
}

static void draw_routing(uint64_t *random, bool imported, struct sim_shape *shape)
{
    shape->by_destination = imported ? !one_in(random, 4) : one_in(random, 2);
    shape->ecmp = !shape->by_destination;
    shape->lockstep = shape->ecmp && one_in(random, 5);
    shape->lmc = shape->by_destination && one_in(random, 5) ? 1 + fs_random_below(random, 2) : 0;
    shape->adaptive = one_in(random, 4) ? SIM_ROUTED_AFRESH + (int)fs_random_below(random, 3) : 0;
    shape->cabling = SIM_CABLES_AND_ROUTES;
    if (shape->ecmp && !imported && one_in(random, 4))
        shape->cabling = SIM_NO_CABLING;
    shape->answers = (int)fs_random_below(random, shape->cabling == SIM_NO_CABLING ? 3 : 2);
    shape->silent_percent = shape->ecmp && shape->cabling && one_in(random, 8) ? 10 : 0;
    if (shape->ecmp && shape->cabling && shape->leaf_size >= 8 && one_in(random, 6))
        shape->uplink_ports = 2;
    shape->parallel = one_in(random, 6) ? 2 : 1;
}

static struct sim_shape draw_shape(uint64_t *random, uint32_t most_nodes, bool imported)
{
    struct sim_shape shape = {.cabled = true, .link_gbps = 400, .far_limit = 2};
    shape.leaf_size = 4 << fs_random_below(random, 3);
    int64_t most_leaves = FS_MAX(3, most_nodes / shape.leaf_size);
    int64_t leaves = 3 + fs_random_below(random, (uint32_t)FS_MIN(most_leaves, 16) - 2);
    shape.pod_size = leaves >= 4 && one_in(random, 2) ? 2 << (leaves >= 8 && one_in(random, 2)) : 0;
    shape.vacant_percent = one_in(random, 6) ? 5 + 20 * fs_random_unit(random) : 0;
    shape.nodes = lround((double)(leaves * shape.leaf_size) * (1 - shape.vacant_percent / 100));
    shape.rails = one_in(random, 5) ? 2 : 1;
    shape.oversubscription = one_in(random, 3) ? 2 : 1;
    shape.core_oversubscription = one_in(random, 4) ? 2 : 1;
    shape.shuffled = one_in(random, 2);
    shape.qps = one_in(random, 4) ? 1 : 8;
    shape.efficiency = 0.92 + 0.08 * fs_random_unit(random);
    shape.noise_percent = 0.2 + 2.3 * fs_random_unit(random);
    shape.dip_percent = one_in(random, 4) ? 3 * fs_random_unit(random) : 0;
    shape.one_way_gain = one_in(random, 3) ? 1 + 0.1 * fs_random_unit(random) : 1;
    shape.coupled = one_in(random, 2);
    shape.no_latency = one_in(random, 3);
    draw_routing(random, imported, &shape);
    return shape;
}

static void plant_faults(struct sim_fabric *fabric, uint64_t *random, bool imported)
{
    const struct sim_network *network = fabric->network;
    const struct sim_way *way = &network->ways[fs_random_below(random, network->way_count) | 1];
    char fault[64] = "";
    if (one_in(random, 15))
        snprintf(fault, sizeof fault, "%s:all:%.2f", network->switches[way->from].name,
                 0.1 + 0.65 * fs_random_unit(random));
    else if (!imported && one_in(random, 12))
        snprintf(fault, sizeof fault, "%s:%u:0", network->switches[way->from].name, way->port);
    else if (!one_in(random, 6))
        sim_spoil_cables_at_random(fabric, one_in(random, 3) ? 2 + fs_random_below(random, 2) : 1);
    struct fs_error unused;
    sim_spoil_cables(fabric, fault, &unused);
    if (one_in(random, 3))
        sim_plant_slow_ports(fabric, fmax(100.0 / fabric->nodes, 5 * fs_random_unit(random)));
}

bool sim_draw_cabled_scenario(int64_t seed, uint32_t most_nodes, struct sim_scenario *scenario)
{
    uint64_t random = fs_mix((uint64_t)seed + 2);
    bool imported = one_in(&random, 3);
    scenario->kept = imported;
    scenario->cables = !imported && one_in(&random, 2);
    scenario->mode = scenario->cables ? FS_MODE_QUICK : FS_MODE_FULL;
    struct sim_shape shape = draw_shape(&random, most_nodes, imported);
    shape.seed = seed;
    scenario->fabric = sim_fabric_create(&shape);
    if (scenario->fabric)
        plant_faults(scenario->fabric, &random, imported);
    return scenario->fabric != NULL;
}

struct fs_run *sim_as_stepped_import(const struct sim_fabric *fabric, const struct fs_run *run,
                                     struct fs_error *error)
{
    struct fs_run *import = fs_run_copy_inventory(run);
    bool done = (import && fs_facts_set(&import->settings, "import-steps", "given") &&
                 FS_RESERVE(import->cells, import->cell_capacity, run->cell_count)) ||
                FS_NO_MEMORY(error);
    for (size_t i = 0; done && i < run->step_count && run->steps[i].phase == FS_PHASE_SWEEP; i++)
        done = fs_run_add_step(import, &(struct fs_step_result){.step.id = (uint32_t)i}, error);
    for (size_t i = 0; done && i < run->cell_count && run->cells[i].step < import->step_count;
         i++) {
        struct fs_cell *cell = &import->cells[import->cell_count++];
        *cell = run->cells[i];
        cell->flags = cell->error = 0;
        cell->slowest_gbps = NAN;
    }
    for (size_t i = 0; done && i < (size_t)run->node_count * run->rail_count; i++)
        import->ports[i].info = (struct fs_port_info){.state = FS_PORT_OK};
    if (done)
        import->source = FS_SOURCE_IMPORT;
    if (done && sim_give_cabling(fabric, import, NULL, error))
        return import;
    fs_run_destroy(import);
    return NULL;
}
