/* How well a verdict matches what was planted. */
#ifndef FS_SIM_SCORE_H
#define FS_SIM_SCORE_H

#include <jansson.h>

#include "tests/sim/fabric.h"

enum sim_count {
    SIM_FABRICS,
    SIM_BLAMED,        /* healthy ports named as stragglers, but for the next kind */
    SIM_BLAMED_UNSEEN, /* alone behind a slow uplink, in a run that shows no leaves */
    SIM_SLOW_PORTS,    /* measured, and 19% or more slow */
    SIM_NAMED_IN_ALL,  /* with the right direction */
    SIM_DECIDABLE,
    SIM_NAMED,     /* of the decidable ones */
    SIM_SICK,      /* a measured port, or a leaf's uplinks, ran 30% or more under their like */
    SIM_PASSED,    /* of those, called healthy */
    SIM_HEALTHY,   /* swept with nothing planted, and every port ran near its rate at least once */
    SIM_ALARMED,   /* of those, not called healthy */
    SIM_HELD_BACK, /* swept with nothing planted, but the design kept a port from its rate
                      throughout */
    SIM_HELD_BACK_ALARMED,
    SIM_COUNTS,
};

#define SIM_SCORE_ROWS 11 /* the whole, five sources of topology, and five kinds of run */

struct sim_score {
    uint64_t counts[SIM_SCORE_ROWS][SIM_COUNTS];
    uint64_t planted[SIM_NO_FAULT], found[SIM_NO_FAULT]; /* other faults of ports, in full sweeps */
};

/* Adds to `score`, and describes each mistake on `log` unless that is NULL. False: no memory. */
bool sim_score_verdict(const struct sim_fabric *fabric, const struct fs_run *run,
                       const struct fs_verdict *verdict, struct sim_score *score, FILE *log);

/* With `in_parts`, also by source of topology and by kind of run. */
json_t *sim_score_json(const struct sim_score *score, bool in_parts);

#endif
