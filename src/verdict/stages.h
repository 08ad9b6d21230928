/* Private to the survey: the stages that fill in one rail, in the order they run. */
#ifndef FS_VERDICT_STAGES_H
#define FS_VERDICT_STAGES_H

#include "verdict/survey.h"

struct fs_rail_work {
    const struct fs_run *run;
    double threshold;
    uint32_t index;
    struct fs_rail_survey *rail;
    const struct fs_rail_survey *donor; /* a rail whose groups this one is to take, or NULL */
    struct fs_matrix matrix;
    float *values; /* scratch: room for every edge, and for each side of every node */
};

/* Those that return bool fail only when out of memory. */
void fs_survey_levels(struct fs_rail_work *work);
bool fs_survey_groups(struct fs_rail_work *work);
void fs_survey_noise(struct fs_rail_work *work);
bool fs_survey_distances(struct fs_rail_work *work);
bool fs_survey_proof(struct fs_rail_work *work);
bool fs_survey_failures(struct fs_rail_work *work);
bool fs_survey_slow_cells(struct fs_rail_work *work);
void fs_survey_steadiness(struct fs_rail_work *work);
void fs_survey_partners(struct fs_rail_work *work);

/* Puts the ports' latencies in `values` and returns how many. */
size_t fs_gather_latencies(struct fs_rail_work *work);

/* The same for the rates of the cells that may cross groups, in units of `unit` Gb/s. */
size_t fs_gather_far_samples(struct fs_rail_work *work, float unit);

/* Keeps the pair among the rail's worst paths, if it is one of them. */
void fs_survey_add_path(struct fs_rail_survey *rail, struct fs_path path);

/* Readings this close to each other count as the same rate. */
static inline float fs_same_rate(const struct fs_rail_work *work)
{
    return (float)(1 - work->threshold / 150);
}

/* Whether enough cells were measured for leaves to show in their rates. */
static inline bool fs_matrix_is_dense(const struct fs_rail_work *work)
{
    size_t ports = work->rail->measured_ports;
    return work->matrix.edge_count >= ports * ports / 4;
}

static inline float fs_edge_share(const struct fs_rail_survey *rail, uint32_t node,
                                  const struct fs_edge *edge)
{
    return edge->gbps / fs_pair_full(rail, node, edge->peer);
}

/* Whether the edge has a rate that its far end did not hold down. */
static inline bool fs_edge_is_fair(const struct fs_rail_survey *rail, const struct fs_edge *edge,
                                   unsigned side)
{
    unsigned far_side = side == FS_TX ? FS_WEAK_RX : FS_WEAK_TX;
    return edge->gbps >= 0 && !(rail->ports[edge->peer].concerns & far_side);
}

static inline bool fs_is_sound(const struct fs_rail_survey *rail, uint32_t node)
{
    return rail->ports[node].cells > 0 && !(rail->ports[node].concerns & FS_WEAK);
}

/* Whether the edge shows what a path between groups gives to ports that could take more. */
static inline bool fs_is_far_sample(const struct fs_rail_survey *rail, uint32_t node,
                                    const struct fs_edge *edge)
{
    return edge->gbps >= 0 && rail->far_full > 0 && fs_is_sound(rail, node) &&
           fs_is_sound(rail, edge->peer) && !fs_same_group(rail, node, edge->peer) &&
           rail->ports[node].speed >= rail->far_speed &&
           rail->ports[edge->peer].speed >= rail->far_speed;
}

#endif
