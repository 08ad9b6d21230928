/* One step as the coordinator runs it. The next round connects while this one carries the load. */
#ifndef FS_MPI_ROUND_H
#define FS_MPI_ROUND_H

#include "engine/agent.h"
#include "mpi/crew.h"
#include "plan/planner.h"

enum fs_stage {
    FS_STAGE_IDLE,
    FS_STAGE_OFFERING,
    FS_STAGE_CONNECTING,
    FS_STAGE_READY, /* waits for fs_round_launch */
    FS_STAGE_PINGING,
    FS_STAGE_LOADED,
    FS_STAGE_DRAINING,
    FS_STAGE_DONE, /* waits for fs_round_collect */
};

struct fs_pair_end {
    struct fs_setup_report setup;
    struct fs_port_report report;
    uint32_t flow_label;
    struct fs_flow flows[FS_MAX_FLOWS];
};

/* All zero but for `crew` is an idle round. */
struct fs_round {
    struct fs_crew *crew;
    struct fs_step_plan plan;
    uint64_t window;      /* 0 for adaptive */
    bool sweep_continues; /* another sweep step follows, so lagging counters can wait */
    bool ping_only;       /* no load follows the pings */
    enum fs_stage stage;

    struct fs_call call;
    struct fs_pair_end *ends; /* a's and then b's, for each pair */
    size_t end_capacity;
    int *end_of_port;         /* by port as in run->ports, then seat; FS_NONE where it is empty */
    struct fs_tally *tallies; /* by rank */
    struct fs_call starters;  /* ranks whose first tally is still to come */
    struct fs_tally tally;
    uint64_t loaded_at, all_loaded_at, half_settled_after;
    struct fs_step_result result;
};

/* Starts connecting the pairs in round->plan. False only when out of memory. */
bool fs_round_prepare(struct fs_round *round, uint64_t window);
void fs_round_launch(struct fs_round *round);

/* The end that a rank's port has in its first seat in this round, or FS_NONE. */
int fs_round_end_at(const struct fs_round *round, int rank, uint32_t index);

void fs_round_take(struct fs_round *round, struct fs_message *message);

/* Moves on if it can, and returns the latest time at which to call it again. */
uint64_t fs_round_advance(struct fs_round *round);

/* Fills round->result and makes the round idle. False only when out of memory. */
bool fs_round_collect(struct fs_round *round);
void fs_round_release(struct fs_round *round);

#endif
