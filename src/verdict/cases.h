/*
 * What the retests say so far about each candidate port and path. The planner asks what is still
 * open, and the verdict what was proven, so the two cannot disagree.
 */
#ifndef FS_VERDICT_CASES_H
#define FS_VERDICT_CASES_H

#include "verdict/survey.h"

#define FS_TRIALS_TO_BLAME 3
#define FS_MOST_TRIALS 5

enum fs_outcome {
    FS_OPEN,
    FS_CLEARED,
    FS_PROVEN_SLOW,
    FS_PROVEN_DEAD,
    FS_CUT_OFF,   /* it fails with healthy ports, yet reaches another failing one */
    FS_DISTANT,   /* slow, but no slower than healthy ports are between groups */
    FS_UNDECIDED, /* the readings disagree, or too few partners could be trusted */
};

struct fs_trial {
    const struct fs_cell *cell;
    uint16_t partner;
};

struct fs_trials {
    struct fs_trial items[2 * FS_MOST_TRIALS];
    uint32_t count, good;
    enum fs_outcome outcome;
    float gbps, baseline_gbps; /* the median reading, and what it was compared with */
};

struct fs_port_case {
    uint16_t node;
    uint8_t rail;
    struct fs_trials one_way[FS_SIDES];
    struct fs_trials duplex; /* the confirm phase, for a port that recovered */
};

struct fs_rail_cases {
    struct fs_port_case **by_node; /* NULL for a port that is no candidate */
    struct fs_trials paths[FS_RETESTED_PATHS];
    bool bad_again[FS_RETESTED_PATHS]; /* in retests, which makes candidates of the path's ends */
    uint32_t case_count, healthy_ports, far_references;
    /* What healthy ports reached in the same steps, as shares of their sweep level. */
    float near_share, far_share, far_top_share, limit;
    bool references_failed;
};

struct fs_cases {
    const struct fs_survey *survey;
    struct fs_port_case *items;
    size_t count;
    struct fs_rail_cases rails[FS_MAX_RAILS];
};

/* Valid until the run gains a step. NULL when out of memory. */
struct fs_cases *fs_cases_create(const struct fs_survey *survey);
void fs_cases_destroy(struct fs_cases *cases);

/* Parts of fs_cases_create: they set the outcomes of paths, and of ports, from their trials. */
void fs_cases_weigh_paths(struct fs_cases *cases);
void fs_cases_weigh_ports(struct fs_cases *cases);

/* Whether uplinks that no healthy pair vouches for may have held a retest of `side` to `gbps`. */
bool fs_uplink_explains(const struct fs_cases *cases, const struct fs_port_case *item,
                        unsigned side, float gbps);

/* Whether `partner` is known to be good enough to show what `node` can do. */
bool fs_is_fair_partner(const struct fs_cases *cases, uint32_t rail, uint32_t node,
                        uint32_t partner);

/* Whether a reference pair stands for paths between groups. */
bool fs_is_far_reference(const struct fs_survey *survey, uint32_t rail, uint32_t a, uint32_t b);

/* Whether the port worked, and at its full rate where that could be measured. */
bool fs_trial_is_good(const struct fs_cases *cases, const struct fs_port_case *item,
                      const struct fs_trial *trial);

uint32_t fs_times_met(const struct fs_trials *trials, uint32_t partner);

static inline bool fs_case_has(const struct fs_port_case *item, enum fs_outcome outcome)
{
    return item->one_way[FS_TX].outcome == outcome || item->one_way[FS_RX].outcome == outcome;
}

static inline bool fs_case_recovered(const struct fs_port_case *item)
{
    return item->one_way[FS_TX].outcome == FS_CLEARED && item->one_way[FS_RX].outcome == FS_CLEARED;
}

static inline bool fs_port_is_proven_bad(const struct fs_cases *cases, uint32_t node, uint32_t rail)
{
    const struct fs_port_case *item = cases->rails[rail].by_node[node];
    return item && (fs_case_has(item, FS_PROVEN_DEAD) || fs_case_has(item, FS_PROVEN_SLOW));
}

#endif
