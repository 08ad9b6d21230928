/*
 * What the readings prove so far about each candidate port and path. The planner asks what is still
 * open, and the verdict what was proven, so the two cannot disagree.
 */
#ifndef FS_VERDICT_CASES_H
#define FS_VERDICT_CASES_H

#include "evidence/survey.h"

#define FS_TRIALS_TO_BLAME 3
#define FS_MOST_TRIALS 6

enum fs_outcome {
    FS_OPEN, /* another retest could settle it */
    FS_CLEARED,
    FS_PROVEN_SLOW,
    FS_PROVEN_DEAD,
    FS_UNDECIDED,
};

/* What else could explain a port's slow readings. */
enum fs_doubt {
    FS_DOUBT_NONE,
    FS_DOUBT_PARTNERS, /* none of them has shown more */
    FS_DOUBT_CHANCE,   /* too few readings or partners agree */
    FS_DOUBT_RAIL,     /* nothing on its rail has worked since it stopped */
    FS_DOUBT_WITNESS,  /* the partner with which it once did better has not been asked again */
    FS_DOUBT_PAUSES,   /* its switch holds it back */
    FS_DOUBT_CUT_OFF,  /* it reaches another failing port, so a link beyond them is broken */
    FS_DOUBT_UNASKED,  /* --nodes chose the other ports to test another node */
    FS_DOUBT_MAJORITY, /* most ports stop at this rate, as many leaves behind one limit would */
    FS_DOUBT_UNMET,    /* others stop at this rate, and may be its leaf-mates */
    FS_DOUBT_SWITCH,   /* enough others stop at this rate to be a switch's ports */
    FS_DOUBT_UPLINK,   /* nothing has shown that its leaf's uplinks carry more */
    FS_DOUBT_ROUTE,    /* all routes to it may share one cable */
    FS_DOUBT_PATHS,    /* paths give this rate to healthy ports too */
    FS_DOUBT_COUNT,
};

struct fs_trials {
    struct fs_edge items[4 * FS_MOST_TRIALS];
    uint32_t count;
    uint32_t tries;               /* those of them that could have cleared the port */
    const struct fs_cell *failed; /* the first that has an error */
    enum fs_outcome outcome;
    enum fs_doubt doubt;
    int wanted;                /* the partner that would lift the doubt, or FS_NONE for any */
    float gbps, baseline_gbps; /* the rate that it stops at, and what that was compared with */
};

struct fs_port_case {
    uint16_t node;
    uint8_t rail;
    struct fs_trials one_way[FS_SIDES];
    struct fs_trials duplex; /* the confirm phase, for a port that recovered */
};

/* What a port's own counters and inventory say of its rate. */
struct fs_port_signs {
    float ceiling_gbps[FS_SIDES]; /* that a fault seen on the port allows; NAN if none is seen */
    float paused;                 /* the share of the time for which its switch stopped it */
};

struct fs_leaf_case {
    enum fs_outcome outcome; /* undecided where only the sweep speaks */
    uint32_t tries;
    float peak; /* as in struct fs_uplinks, with the retests */
};

struct fs_rail_cases {
    struct fs_port_case **by_node; /* NULL for a port that is no candidate */
    float (*retested)[FS_SIDES];   /* by node: its best rate in any retest, or 0 */
    struct fs_leaf_case *leaves;
    struct fs_trials paths[FS_RETESTED_PATHS];
    bool bad_again[FS_RETESTED_PATHS]; /* in retests, which makes candidates of the path's ends */
    uint32_t healthy_ports;
    uint32_t controls;    /* retests between two of them */
    uint32_t last_worked; /* the last step in which any pair moved data */
    float gain;           /* of sound ports in one direction alone, over full duplex */
    float noise;          /* the sweep's, unless retests were steadier */
    float limit;          /* a port is blamed only under this share */
};

struct fs_cases {
    const struct fs_survey *survey;
    const struct fs_port_signs *signs; /* indexed like run->ports, or NULL */
    size_t first_retest;               /* in run->cells */
    struct fs_port_case *items;
    size_t count;
    struct fs_rail_cases rails[FS_MAX_RAILS];
};

/* Valid until the run gains a step. NULL when out of memory. */
struct fs_cases *fs_cases_create(const struct fs_survey *survey, const struct fs_port_signs *signs);
void fs_cases_destroy(struct fs_cases *cases);

/* The most that the port is known to carry now, as in the sweep's full duplex; 0 if nothing. */
float fs_shown_gbps(const struct fs_cases *cases, uint32_t rail, uint32_t node, unsigned side);

/* Whether `partner` has shown that neither it nor its switch holds `node`'s side to this rate. */
bool fs_vouches(const struct fs_cases *cases, uint32_t rail, uint32_t node, unsigned side,
                uint32_t partner, float gbps);

/* Whether the port was slow in the sweep only as most ports were that left their leaves. */
bool fs_is_crowded_out(const struct fs_cases *cases, const struct fs_port_case *item);

/* Whether the sweep found the port slower than the load of its steps accounts for. */
bool fs_stood_out(const struct fs_port_survey *port);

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
