/* Fabrics, faults and kinds of run, drawn from a seed. */
#ifndef FS_SIM_SCENARIO_H
#define FS_SIM_SCENARIO_H

#include "tests/sim/fabric.h"

struct sim_scenario {
    struct sim_fabric *fabric;
    double kept; /* the share of the sweep's pairs that are judged as an import; 0 for no import */
    enum fs_mode mode;
    bool targets[FS_MAX_NODES];
    bool cables; /* --cables */
    double soak_seconds;
};

/* False when out of memory. */
bool sim_draw_scenario(int64_t seed, uint32_t most_nodes, struct sim_scenario *scenario);

/* Slows this share of all ports by 19% to 90%: in one direction, in the other, or in both. */
void sim_plant_slow_ports(struct sim_fabric *fabric, double percent);

/* The sweep's rates alone, as an import would hold them. NULL on failure. */
struct fs_run *sim_as_import(struct sim_fabric *fabric, const struct fs_run *run, double kept,
                             struct fs_error *error);

#endif
