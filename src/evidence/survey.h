/*
 * What the sweep's cells show, before any retest: what each port and each leaf's uplinks carried,
 * the run's own noise, and which ports deserve a second look. It blames nothing.
 */
#ifndef FS_EVIDENCE_SURVEY_H
#define FS_EVIDENCE_SURVEY_H

#include <math.h>

#include "evidence/spectrum.h"
#include "topology/leaves.h"

#define FS_RETESTED_PATHS 8 /* on each rail */
#define FS_LISTED_PATHS 64
#define FS_WIDEST_THRESHOLD 25 /* percent: what noise may excuse before the run needs attention */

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
    float speed;            /* what its kind of link allows: it is judged with that kind */
    float full;             /* what sound ports with that speed reach */
    float level[FS_SIDES];  /* the rate of its best cells: the capacity that it has shown */
    float best[FS_SIDES];   /* its single best cell */
    float median[FS_SIDES]; /* over partners that did not hold it down */
    int witness[FS_SIDES];  /* the partner of that best cell, or FS_NONE */
    float latency_us;
    uint32_t cells, failed_cells;
    unsigned concerns;

    uint32_t compared[FS_SIDES], slow[FS_SIDES]; /* cells, against others of their distance */
    uint32_t far_compared, far_slow;             /* those of them that may have left its leaf */
    uint32_t failures[FS_SIDES];                 /* those that the partner does not explain */
    bool failed_with_several;
    bool slow_beyond_chance; /* even by the standard of a matrix with no retests */
    uint32_t dips;           /* if unsteady: the cells with a deep dip */
    bool slow_spells;        /* in a soak: slow more often than chance allows */
    bool high_latency;
    bool ends_path; /* of a path that is retested, so it may become a candidate */

    struct fs_spectrum paths[FS_SIDES]; /* see fs_shows_path */
    struct fs_edge *edges[FS_SIDES];    /* kept if it has concerns or ends a path */
    uint32_t edge_count[FS_SIDES];
};

/* A pair that is slow or fails although both of its ports are sound. */
struct fs_path {
    uint16_t src, dst;
    uint8_t status;
    float gbps, expected_gbps;
};

/* A leaf's readings with other leaves, as shares of far_full. */
struct fs_uplinks {
    float usual;    /* their median */
    float reach;    /* their mean, with leaves that are not slow themselves */
    float expected; /* the least that like leaves show it should reach; NAN if there are none */
    float peak[FS_SIDES]; /* the most they carried in one step, over that of like leaves; or NAN */
    float due[FS_SIDES];  /* what those leaves carried */
    float slow_share;     /* of those cells, that were slower than others of their step */
    bool doubted;         /* enough to be loaded in a retest */
    bool slow, by_peak;   /* or else by its reach */
    bool uneven;          /* far more of its cells are slow than of other leaves' */
};

struct fs_rail_survey {
    struct fs_port_survey *ports; /* by node */
    struct fs_leaves leaves;
    struct fs_uplinks *uplinks; /* by leaf */
    float typical_gbps, speed;  /* of the commonest link speed */
    float top_gbps;             /* of the fastest */
    /* A path's limit is the same for any link speed, so it is read from the faster ports. */
    float far_speed, far_full;
    float noise;    /* the relative spread of a healthy reading */
    float bulk;     /* the median of all cells that may have left a leaf, over far_full */
    float usual;    /* the same between sound ports */
    float far_mean; /* their mean */
    float between_sound_leaves; /* and where neither leaf's uplinks are slow */
    bool crowded; /* few of those cells joined two sound ports, as behind full uplinks */
    float latency_us;
    uint32_t last_worked; /* the last step in which any pair moved data */
    bool by_destination;  /* routes depend on the receiver alone, as on InfiniBand */

    uint64_t near_cells, near_dips; /* inside a leaf, and those well under both ends' levels */
    uint64_t compared_cells, slow_cells, failed_path_cells;
    struct fs_path paths[FS_LISTED_PATHS]; /* the worst ones, worst first */
    uint32_t path_count;
};

struct fs_survey {
    const struct fs_run *run;
    double threshold; /* percent */
    struct fs_rail_survey rails[FS_MAX_RAILS];
};

/* `left_out` is as for struct fs_matrix. NULL when out of memory. */
struct fs_survey *fs_survey_create(const struct fs_wiring *wiring, double threshold,
                                   const bool *left_out);
void fs_survey_destroy(struct fs_survey *survey);

/* The rail on which the most ports have a leaf. */
const struct fs_rail_survey *fs_survey_clearest_rail(const struct fs_survey *survey);

/* The share under which a reading is slow: the threshold, or three deviations if that is more. */
float fs_slow_limit(double threshold, float noise);

/* The same, but widened no further than a healthy verdict allows. */
float fs_healthy_limit(double threshold, float noise);

/* The middle of the highest cluster of rates, ignoring a stray one. Reorders `rates`. */
float fs_top_rate(float *rates, size_t count, float same_rate);

/* Readings this close to each other count as the same rate. */
static inline float fs_same_rate(double threshold)
{
    return (float)(1 - threshold / 150);
}

/*
 * Whether a port's edge shows what its paths give: it may have left the leaf, and the partner did
 * not set its rate. Such edges are counted in the port's `paths`, failures as a rate of 0.
 */
bool fs_shows_path(const struct fs_survey *survey, uint32_t rail, uint32_t node, unsigned side,
                   const struct fs_edge *edge);

/* Whether the edge stayed inside a leaf, and yet well under what both its ends have shown. */
bool fs_is_near_dip(const struct fs_survey *survey, uint32_t rail, uint32_t node, unsigned side,
                    const struct fs_edge *edge);

static inline bool fs_is_near(const struct fs_rail_survey *rail, uint32_t node,
                              const struct fs_edge *edge)
{
    return fs_crossing_of(&rail->leaves, node, edge->peer, edge->latency_us) == FS_CROSSED_LEAF;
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

/* An import is judged by its matrix alone, unless it is the export of a sweep with its retests. */
static inline bool fs_is_bare_matrix(const struct fs_run *run)
{
    return run->source == FS_SOURCE_IMPORT &&
           (run->step_count == 0 || run->steps[run->step_count - 1].phase == FS_PHASE_SWEEP);
}

/* Whether a port's link, and not a processor or an unknown tool, should set its rate. */
static inline bool fs_has_real_links(const struct fs_run *run)
{
    return run->source == FS_SOURCE_HARDWARE || run->source == FS_SOURCE_SIMULATION;
}

/* The lower peak. Routes by destination may bring all that a half-empty leaf receives over few
 * cables. */
static inline float fs_telling_peak(const struct fs_rail_survey *rail, const float peaks[FS_SIDES])
{
    return fminf(peaks[FS_TX], rail->by_destination ? NAN : peaks[FS_RX]);
}

/* The fewest flows that could carry what the uplinks are due. */
static inline uint32_t fs_flows_to_fill(const struct fs_uplinks *uplinks)
{
    return (uint32_t)fmaxf(2, ceilf(0.95f * fmaxf(uplinks->due[FS_TX], uplinks->due[FS_RX])));
}

static inline bool fs_is_soak(const struct fs_run *run)
{
    return fs_facts_number(&run->settings, "soak") > 0;
}

#endif
