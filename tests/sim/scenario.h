/* Fabrics drawn from a seed, and how well a verdict matches what was planted in them. */
#ifndef FS_SIM_SCENARIO_H
#define FS_SIM_SCENARIO_H

#include <jansson.h>

#include "tests/sim/fabric.h"

struct sim_scenario {
    struct sim_fabric *fabric;
    double kept; /* if imported, the share of its pairs that the matrix holds */
    bool imported;
};

/* False when out of memory. */
bool sim_draw_scenario(int64_t seed, uint32_t most_nodes, struct sim_scenario *scenario);

/* Slows this share of all ports by 19% to 90%: in one direction, in the other, or in both. */
void sim_plant_slow_ports(struct sim_fabric *fabric, double percent);

/* The sweep's rates alone, as an import would hold them. NULL on failure. */
struct fs_run *sim_as_import(struct sim_fabric *fabric, const struct fs_run *run, double kept,
                             struct fs_error *error);

struct sim_score {
    uint64_t fabrics;
    uint64_t healthy_blamed;        /* ports named as stragglers that were none */
    uint64_t slow, eligible, named; /* ports 19% or more slow */
    uint64_t healthy_fabrics,
        alarmed; /* swept with nothing planted; of those, not called healthy */
    uint64_t planted[SIM_NO_FAULT], found[SIM_NO_FAULT]; /* the other faults, in sweeps */
};

/* Adds to `score`, and describes each mistake on `log` unless that is NULL. */
void sim_score_verdict(const struct sim_fabric *fabric, const struct fs_run *run,
                       const struct fs_verdict *verdict, struct sim_score *score, FILE *log);
json_t *sim_score_json(const struct sim_score *score);

#endif
