/* Plays the coordinator: asks the real planner for steps and runs them in virtual time. */
#ifndef FS_SIM_DRIVE_H
#define FS_SIM_DRIVE_H

#include "store/store.h"
#include "tests/sim/fabric.h"

struct sim_patterns {
    int pattern; /* enum fs_traffic_pattern */
    int64_t senders;
    const char *qos, *crossings; /* lists of faults */
};

struct sim_timing {
    double duration;       /* of a window; 0 for adaptive ones */
    double overhead;       /* between steps */
    double timeout;        /* what a failing pair makes its step last */
    int64_t stop_after;    /* interrupts the run once it has this many steps; 0 for never */
    int64_t abandon_every; /* steps; 0 for never */
    bool paced;            /* --verify full */
    bool switch_counters;
    bool counters;
    struct sim_patterns patterns;
    bool cables; /* --cables */
};

struct sim_account {
    double seconds, retest_seconds, cable_seconds; /* the last includes traces */
    uint32_t steps, retest_steps, cable_steps, timed_out_steps;
};

/* Measures one step into `result`, whose `step` is set. False when out of memory. */
bool sim_measure(struct sim_fabric *fabric, const struct sim_timing *timing,
                 const struct fs_step_plan *plan, const struct fs_run *run,
                 struct fs_step_result *result);

/* Tells the planner what a step is expected to take. */
void sim_expect_times(const struct sim_timing *timing, struct fs_plan_options *options);

/* Continues `run` to its end, or to timing->stop_after. `store` may be NULL. */
bool sim_drive(struct sim_fabric *fabric, struct fs_run *run, struct fs_store *store,
               struct fs_plan_options options, const struct sim_timing *timing,
               struct sim_account *account, struct fs_error *error);

#endif
