/* Fabrics with bad cables, drawn from seeds, and how well a verdict names those. */
#ifndef FS_SIM_CABLE_SCORE_H
#define FS_SIM_CABLE_SCORE_H

#include <jansson.h>

#include "tests/sim/scenario.h"

enum sim_cable_count {
    SIM_CABLED_FABRICS,
    SIM_CABLES,
    SIM_CABLES_TESTED,
    SIM_BAD_CABLES,       /* 25% or more slow */
    SIM_BAD_CABLES_USED,  /* those that the run's ports have a route over */
    SIM_BAD_CABLES_APART, /* of those, the ones that some route tells from every other cable */
    SIM_NAMED_APART,
    SIM_CABLES_NAMED,      /* of the used ones, with the right direction */
    SIM_CABLES_IN_SETS,    /* not named, but in a set that was reported */
    SIM_BAD_CABLES_PASSED, /* counted as shown to carry their rate */
    SIM_SOUND_CABLES_BLAMED,
    SIM_SOUND_SETS_BLAMED,
    SIM_SOUND_PORTS_BLAMED,
    SIM_SOUND_PORTS_SUSPECTED,
    SIM_VOTING_NAMED,
    SIM_VOTING_BLAMED,
    SIM_CABLE_COUNTS,
};

#define SIM_CABLE_ROWS 10 /* five kinds of routing, swept and imported */

struct sim_cable_score {
    uint64_t counts[SIM_CABLE_ROWS][SIM_CABLE_COUNTS];
};

bool sim_draw_cabled_scenario(int64_t seed, uint32_t most_nodes, struct sim_scenario *scenario);

/* The sweep alone, as an import with a step column has it. */
struct fs_run *sim_as_stepped_import(const struct sim_fabric *fabric, const struct fs_run *run,
                                     struct fs_error *error);

/* Adds to `score`, and describes each mistake on `log` unless that is NULL. False: no memory. */
bool sim_score_cables(const struct sim_fabric *fabric, const struct fs_run *run,
                      const struct fs_verdict *verdict, struct sim_cable_score *score, FILE *log);
json_t *sim_cable_score_json(const struct sim_cable_score *score);

#endif
