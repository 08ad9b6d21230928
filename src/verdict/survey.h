/*
 * What the sweep's cells show, before any retest: each port's level, the groups, the run's own
 * noise, and what deserves a second look. The planner and the verdict share it.
 */
#ifndef FS_VERDICT_SURVEY_H
#define FS_VERDICT_SURVEY_H

#include <math.h>

#include "verdict/matrix.h"
#include "verdict/verdict.h"

#define FS_LISTED_PARTNERS 6
#define FS_RETESTED_PATHS 8 /* on each rail */
#define FS_LISTED_PATHS 64
#define FS_NO_HIGHER 1.05f             /* a rate this close to another counts as just as slow */
#define FS_FEWEST_FOR_FAR_REFERENCES 8 /* nodes, where no groups are known */

/* Why a port is a candidate for retests. */
enum fs_concern {
    FS_WEAK_TX = 1 << FS_TX, /* even its best cells are slow */
    FS_WEAK_RX = 1 << FS_RX,
    FS_PARTLY_SLOW = 4, /* slow with most partners, but not with all */
    FS_SLOW_LATELY = 8, /* slow with its last few partners */
    FS_FAILING = 16,
    FS_CORRUPTED = 32,
    FS_WEAK = FS_WEAK_TX | FS_WEAK_RX,
    FS_RATE_CONCERNS = FS_WEAK | FS_PARTLY_SLOW | FS_SLOW_LATELY,
};

/* Rates are Gb/s, and NAN where unknown. A share is a rate over `full`. */
struct fs_port_survey {
    float speed;            /* the link speed that it is judged by */
    float full;             /* the usual level of ports with that speed */
    float level[FS_SIDES];  /* the rate of its best cells: what the port itself can do */
    float best[FS_SIDES];   /* its single best cell */
    float median[FS_SIDES]; /* over partners that are not weak */
    float latency_us, lowest_latency_us;
    uint32_t cells, failed_cells;
    int group;           /* on this rail, or FS_NONE */
    bool group_is_guess; /* from the rates of a weak port, so no retest relies on it */
    unsigned concerns;

    uint32_t compared[FS_SIDES], slow[FS_SIDES]; /* cells with sound partners */
    uint32_t failures[FS_SIDES];                 /* those that the partner does not explain */
    bool failed_with_several, never_worked;
    bool slow_beyond_chance;   /* partly slow, even by the standard of a matrix with no retests */
    bool lacks_near_partner;   /* distance may explain its level */
    bool one_hop_farther;      /* its latency is that of another leaf than its partners' */
    unsigned beyond_distance;  /* a bit for each side that is too slow for its paths to explain */
    unsigned rare_level;       /* for each whose level is a rate that healthy paths seldom give */
    unsigned proven_by_matrix; /* and for each that several healthy partners agree is slow */
    uint32_t dips;             /* if unsteady: the cells with a deep dip */
    bool slow_spells;          /* in a soak: slow more often than chance allows */
    bool high_latency;
    bool ends_path; /* of a path that is retested, so it may become a candidate */

    int witness;                           /* the partner most likely to clear it, or FS_NONE */
    uint16_t partners[FS_LISTED_PARTNERS]; /* of a candidate: best and nearest first */
    uint16_t slow_partners[FS_LISTED_PARTNERS];
    uint8_t partner_count, slow_partner_count;
};

/* A pair that is slow or fails although both of its ports are sound. */
struct fs_path {
    uint16_t src, dst;
    uint8_t status;
    float gbps, expected_gbps;
};

struct fs_group {
    uint32_t ports;
    uint32_t size;  /* its sound ports */
    uint32_t cells; /* to and from other groups */
    float usual;    /* the median share of those */
    float reach;    /* the share with the groups that it does well with */
};

enum fs_group_source {
    FS_NO_GROUPS,
    FS_GROUPS_GIVEN,
    FS_GROUPS_BY_LATENCY,
    FS_GROUPS_BY_RATE,
};

struct fs_rail_survey {
    struct fs_port_survey *ports; /* by node */
    uint32_t measured_ports;
    uint32_t weak_ports;       /* in both directions */
    float typical_gbps, speed; /* of the commonest link speed */
    /* A path's limit is the same for any link speed, so it is read from the faster ports. */
    float far_speed, far_full;
    float top_share; /* what the best hundredth of the cells reach */
    float noise;     /* the relative spread of a healthy reading */
    float limit;     /* slow is under this share: the threshold, widened for noise */
    float usual;     /* the median of cells that may cross groups, over far_full */
    float usual_low; /* their lower quartile */
    float leaf_size; /* about how many ports run at the full rate with each other */
    float latency_us;

    bool crowded_screen; /* --quick, with many pairs well under its best ones, as on full uplinks */

    enum fs_group_source group_source;
    struct fs_group *groups;
    uint32_t group_count, placed_ports;

    uint64_t compared_cells, slow_cells, failed_path_cells;
    struct fs_path paths[FS_LISTED_PATHS]; /* the worst ones, worst first */
    uint32_t path_count;
};

struct fs_survey {
    const struct fs_run *run;
    struct fs_verdict_options options;
    struct fs_rail_survey rails[FS_MAX_RAILS];
};

struct fs_survey *fs_survey_create(const struct fs_run *run,
                                   const struct fs_verdict_options *options); /* NULL: no memory */
void fs_survey_destroy(struct fs_survey *survey);

/* The rail on which the most ports have a group. */
const struct fs_rail_survey *fs_survey_clearest_rail(const struct fs_survey *survey);

/* Whether `count` or more of `trials`, each with chance `rate`, is less likely than `chance`. */
bool fs_beyond_chance(uint64_t count, uint64_t trials, double rate, double chance);

/* The share under which a reading is slow, given a threshold in percent and its noise. */
float fs_slow_limit(double threshold, float noise);

static inline bool fs_is_same_rate(float a, float b)
{
    return a <= FS_NO_HIGHER * b && b <= FS_NO_HIGHER * a;
}

static inline bool fs_same_group(const struct fs_rail_survey *rail, uint32_t a, uint32_t b)
{
    return rail->ports[a].group != FS_NONE && rail->ports[a].group == rail->ports[b].group;
}

/* What a healthy pair of these two ports would reach over a free path. */
static inline float fs_pair_full(const struct fs_rail_survey *rail, uint32_t a, uint32_t b)
{
    return rail->ports[b].speed < rail->ports[a].speed ? rail->ports[b].full : rail->ports[a].full;
}

/* What a healthy pair that could reach `full` gets, over a path that gives `share` of far_full. */
static inline float fs_far_gbps(const struct fs_rail_survey *rail, float share, float full)
{
    return share * rail->far_full >= full || share >= 0.95f ? full : share * rail->far_full;
}

/* Whether the links between groups carry less than the ports could. */
static inline bool fs_far_is_slower(const struct fs_rail_survey *rail)
{
    return !(rail->usual_low >= rail->limit);
}

/* Whether they could be what holds this port down. With no sound cell over them, they could. */
static inline bool fs_far_could_limit(const struct fs_rail_survey *rail, uint32_t node)
{
    const struct fs_port_survey *port = &rail->ports[node];
    return fs_far_is_slower(rail) &&
           !(fminf(port->level[FS_TX], port->level[FS_RX]) <
             rail->limit * fs_far_gbps(rail, rail->usual_low, port->full));
}

/* Where half the ports are weak and no leaves are known, the rest may be the only whole leaf. */
static inline bool fs_too_many_weak(const struct fs_run *run, const struct fs_rail_survey *rail)
{
    return rail->group_count == 0 && 2 * rail->weak_ports >= rail->measured_ports &&
           run->mode != FS_MODE_NODES;
}

static inline bool fs_is_software(const struct fs_run *run)
{
    return run->source == FS_SOURCE_TCP || run->source == FS_SOURCE_SOFT_ROCE;
}

/* An import is judged by its matrix alone, unless it is the export of a sweep with its retests. */
static inline bool fs_is_bare_matrix(const struct fs_run *run)
{
    return run->source == FS_SOURCE_IMPORT &&
           (run->step_count == 0 || run->steps[run->step_count - 1].phase == FS_PHASE_SWEEP);
}

static inline bool fs_is_soak(const struct fs_run *run)
{
    return fs_facts_number(&run->settings, "soak") > 0;
}

#endif
