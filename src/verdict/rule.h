/*
 * Private to the cases. A port is blamed when several readings stop at one rate, under that of
 * ports like it, and no other part that they may have crossed could have set that rate.
 */
#ifndef FS_VERDICT_RULE_H
#define FS_VERDICT_RULE_H

#include "verdict/cases.h"

/* These set the outcomes. Those that return bool fail when out of memory. */
bool fs_weigh_leaves(struct fs_cases *cases);
bool fs_weigh_ports(struct fs_cases *cases);
void fs_weigh_recoveries(struct fs_cases *cases);
void fs_weigh_paths(struct fs_cases *cases);

/* Readings at the port's rate whose partners have shown more. */
struct fs_exhibits {
    uint32_t near, far; /* far is any that may have left its leaf */
};

/* That one direction of one port stops at a rate. */
struct fs_charge {
    const struct fs_cases *cases;
    const struct fs_rail_survey *rail;
    const struct fs_port_survey *port;
    const struct fs_port_case *item;
    unsigned side;
    float gbps;      /* as in the sweep's full duplex; 0 if nothing gets through */
    float tolerance; /* rates within this factor are the same */
    struct fs_exhibits swept, retested;
    bool near_by_latency; /* or else only by a file or by rates */
    int wanted;

    /* Scratch, by node, and for the second by side too. */
    bool *marks;
    struct fs_band_counts *counts;
};

/* The first other part that could explain the charge. */
enum fs_doubt fs_other_explanation(struct fs_charge *charge);

/* Whether the port met every partner that could have shown more. Leaves them in `marks`. */
bool fs_met_everyone(const struct fs_charge *charge);

/*
 * How many of the rail's faster ports would show these readings by chance. With `all_far`, the
 * readings are doubted to be near, and only paths that commonly give this very rate count.
 */
double fs_lookalikes_by_chance(const struct fs_charge *charge, bool all_far);

/* Whether no path between leaves has been seen to give more, but for stray readings. */
bool fs_paths_stop_at_rate(const struct fs_charge *charge);

/* Whether paths gave this rate to faster ports, more than once. */
bool fs_paths_give_rate(const struct fs_charge *charge);

/* Whether many of the port's readings lie under its rate, where healthy ports' seldom do. */
bool fs_has_worse_paths(const struct fs_charge *charge);

static inline float fs_rate_or_zero(const struct fs_edge *edge)
{
    return fs_status_has_rate(edge->status) ? edge->gbps : 0;
}

static inline bool fs_charge_vouched(const struct fs_charge *charge, uint32_t partner)
{
    return fs_vouches(charge->cases, charge->item->rail, charge->item->node, charge->side, partner,
                      charge->gbps);
}

#endif
