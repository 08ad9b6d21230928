/* What a run could show, worked out from the simulated fabric and never from the verdict. */
#ifndef FS_SIM_TRUTH_H
#define FS_SIM_TRUTH_H

#include "tests/sim/fabric.h"

struct sim_truth {
    const struct sim_fabric *fabric;
    const struct fs_run *run;
    bool *swept; /* by rail, node and node: the sweep has a cell between them */
};

bool sim_truth_create(struct sim_truth *truth, const struct sim_fabric *fabric,
                      const struct fs_run *run); /* false when out of memory */
void sim_truth_clear(struct sim_truth *truth);

bool sim_was_measured(const struct sim_truth *truth, uint32_t node, uint32_t rail);

/* Whether the sweep paired it with a healthy port on its own leaf. */
bool sim_met_a_mate(const struct sim_truth *truth, uint32_t node, uint32_t rail);

/* Whether a rule could prove this slow port at fault, and not its uplink, switch or partners. */
bool sim_is_decidable(const struct sim_truth *truth, uint32_t node, uint32_t rail);

/* Whether the port met no sound leaf-mate, in a run in which nothing shows that leaves exist. */
bool sim_is_alone_unseen(const struct sim_truth *truth, uint32_t node, uint32_t rail);

/* Whether the port, or its leaf's uplinks, ran 30% or more under their like. */
bool sim_ran_sick(const struct sim_truth *truth, uint32_t node, uint32_t rail);

/* Whether the port never came within 15% of its rate, in some direction. */
bool sim_was_held_back(const struct sim_truth *truth, uint32_t node, uint32_t rail);

#endif
