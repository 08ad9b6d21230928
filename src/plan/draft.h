/* Private to the patterns: a step in the making, and the iterators that fill it. */
#ifndef FS_PLAN_DRAFT_H
#define FS_PLAN_DRAFT_H

#include "evidence/edges.h"
#include "plan/planner.h"

#define FS_MOST_PATTERN_RETESTS 20

/* The rounds of FS_PHASE_BASELINE. The numbers are stored as each step's offset. */
enum fs_baseline_round {
    FS_NEIGHBOUR_ROUNDS = 4, /* one way at a time, with each of a port's two neighbours */
    FS_SILENT_ROUND = FS_NEIGHBOUR_ROUNDS,
    FS_VICTIM_ROUND,
    FS_BASELINE_ROUNDS,
};

/* Ports are numbered as in run->ports. */
struct fs_draft {
    const struct fs_run *run;
    const struct fs_edge_survey *survey;
    const struct fs_plan_options *options;
    struct fs_step_plan *plan;
    uint32_t rails;         /* a bit for each that may send in this step */
    bool (*done)[FS_SIDES]; /* by port: it has sent, or received, earlier in this round */
    bool *taken;            /* by port: it is in this step */
    uint8_t *paired;        /* a bit for every two nodes that meet in this step */
    uint32_t node_pairs;
    bool failed; /* out of memory */
};

/* A rail's ports in some order. */
struct fs_lineup {
    uint32_t ports[FS_MAX_NODES];
    uint32_t count;
};

enum fs_lineup_rule {
    FS_WORKING_ONLY = 1, /* else every usable port */
    FS_BY_LEAF = 2,      /* leaf-mates stand together; else in the job's order */
};

void fs_draft_line_up(const struct fs_draft *draft, uint32_t rail, unsigned rules,
                      struct fs_lineup *lineup);

/* One way. With `gbps`, the sender keeps enough in flight for that rate. */
struct fs_pair fs_draft_edge(const struct fs_draft *draft, uint32_t src, uint32_t dst, float gbps);

/* Adds them all, or none where --max-pairs has no room. */
bool fs_draft_add(struct fs_draft *draft, const struct fs_pair *edges, size_t count);

/* Each adds what is left of the round that plan->step names, for one sending rail. */
typedef void fs_pattern_iterator(struct fs_draft *draft, uint32_t rail);
fs_pattern_iterator fs_draft_neighbours, fs_draft_silent_ports, fs_draft_ring, fs_draft_incasts,
    fs_draft_victims, fs_draft_crossings, fs_draft_retests;

/* How many write to one on a rail of this many ports; under 2 there is no incast. */
uint32_t fs_incast_senders(const struct fs_run *run, const struct fs_plan_options *options,
                           uint32_t ports);

/* Once more, for the receivers whose rates fell short. It covers every rail of the draft. */
void fs_draft_incast_retests(struct fs_draft *draft);

#endif
