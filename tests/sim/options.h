#ifndef FS_SIM_OPTIONS_H
#define FS_SIM_OPTIONS_H

#include "tests/sim/drive.h"

struct sim_options {
    const char *db, *faults, *targets, *partners;
    const char *bad_cables, *tables, *save_cabling;
    double bad_cable_percent;
    bool no_trace;
    double bad_percent, age, import_percent;
    bool quick, resume, dry_run, no_counters, print, explain;
    int64_t rails_at_once, max_pairs;
    double soak, max_time;
    int64_t fabrics;
    struct sim_shape shape;
    struct sim_timing timing;
    struct fs_verdict_options verdict;
};

extern const struct fs_command sim_command;

/* Plants --fault and --bad-percent. */
bool sim_plant_faults(struct sim_fabric *fabric, const struct sim_options *options,
                      struct fs_error *error);

/* Sets marks[node] for each node that a host list names. */
bool sim_mark_nodes(const struct fs_run *run, const char *list, bool *marks,
                    struct fs_error *error);

#endif
