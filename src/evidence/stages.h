/* Private to the survey: the stages that fill in one rail, in the order they run. */
#ifndef FS_EVIDENCE_STAGES_H
#define FS_EVIDENCE_STAGES_H

#include "evidence/chance.h"
#include "evidence/survey.h"

struct fs_rail_work {
    const struct fs_survey *survey;
    const struct fs_run *run;
    const struct fs_wiring *wiring;
    uint32_t index;
    struct fs_rail_survey *rail;
    struct fs_matrix matrix;
    float same_rate;
    float limit;   /* fs_healthy_limit, once the noise is known */
    float *values; /* scratch: room for every edge, and for each side of every node */
};

/* Those that return bool fail only when out of memory. */
void fs_survey_levels(struct fs_rail_work *work);
void fs_survey_near_levels(struct fs_rail_work *work);
void fs_survey_noise(struct fs_rail_work *work);
void fs_survey_usual_rates(struct fs_rail_work *work);
bool fs_survey_failures(struct fs_rail_work *work);
bool fs_survey_slow_cells(struct fs_rail_work *work);
bool fs_survey_uplinks(struct fs_rail_work *work);
void fs_survey_steadiness(struct fs_rail_work *work);
void fs_survey_spectra(struct fs_rail_work *work);

/* Marks the sides whose level is under this share. */
void fs_mark_weak(struct fs_rail_work *work, float line);

/* Puts the ports' latencies in `values` and returns how many. */
size_t fs_gather_latencies(struct fs_rail_work *work);

/* Keeps the pair among the rail's worst paths, if it is one of them. */
void fs_survey_add_path(struct fs_rail_survey *rail, struct fs_path path);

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

/* Whether the edge may have left a leaf, between ports whose links could take any path's rate. */
static inline bool fs_is_far_edge(const struct fs_rail_survey *rail, uint32_t node,
                                  const struct fs_edge *edge)
{
    return edge->gbps >= 0 && rail->far_full > 0 && rail->ports[node].speed >= rail->far_speed &&
           rail->ports[edge->peer].speed >= rail->far_speed && !fs_is_near(rail, node, edge);
}

/* Whether it shows what such a path gives. On a crowded rail, weak ports are the usual ones. */
static inline bool fs_is_far_sample(const struct fs_rail_survey *rail, uint32_t node,
                                    const struct fs_edge *edge)
{
    return (rail->crowded || (fs_is_sound(rail, node) && fs_is_sound(rail, edge->peer))) &&
           fs_is_far_edge(rail, node, edge);
}

#endif
