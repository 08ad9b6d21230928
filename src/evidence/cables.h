/*
 * What readings on known routes say about cables: each one's capacity, and the bad readings that
 * it could explain.
 */
#ifndef FS_EVIDENCE_CABLES_H
#define FS_EVIDENCE_CABLES_H

#include "topology/wiring.h"

#define FS_MOST_SUSPECTS 8
#define FS_CROWDED_STEP 1 /* as the offset of a step whose flows share cables on purpose */

/* Of a way, or of a bundle, for which only the counts mean anything. */
struct fs_leg_evidence {
    float shown_gbps;    /* the most that it carried in one step */
    float clear_gbps;    /* the same, of steps in which none of its flows was slow */
    float baseline_gbps; /* what ways like it showed */
    float nominal_gbps;  /* the data rate of ways like it; 0 where unknown */
    uint32_t room;       /* flows at a port's full rate that it should hold */
    uint32_t readings, bad_readings;
    uint32_t returns;        /* flows whose acknowledgements were to cross it */
    uint32_t lone_slow;      /* slow flows that had their routes to themselves */
    bool filled, fell_short; /* it had several flows, within its room, and one was slow */
    bool fast;               /* a flow across it was not slow */
    bool carried, returned;  /* data, and acknowledgements */
    bool lost, clean;        /* a flow across it lost packets, and one lost none */
};

struct fs_end_evidence {
    float level_gbps[2]; /* what it sends and receives when nothing holds it back; 0 if unknown */
    bool clean[2];
    uint32_t readings[2];
    uint32_t unexplained; /* bad readings whose every cable is sound */
    uint32_t halved;      /* those of them that ran as if they had shared a cable */
};

enum fs_ailment {
    FS_AILMENT_DEAD,
    FS_AILMENT_LOSSY,
    FS_AILMENT_SLOW,
    FS_AILMENT_COUNT,
};

/* A bad reading that neither its ports nor the load explain. */
struct fs_bad_reading {
    enum fs_ailment ailment;
    uint32_t src, dst; /* ports */
    uint32_t label;
    uint32_t step; /* equal for those that ran together */
    float gbps, expected_gbps, loss;
    bool controlled;                                    /* another flow of its step ran well */
    uint32_t runs;                                      /* of the same flow */
    bool always;                                        /* it was bad in all of them */
    uint32_t leg_count, legs[2 * FS_MAX_LEGS];          /* that hold a suspect */
    uint32_t suspect_count, suspects[FS_MOST_SUSPECTS]; /* ways; the count may be higher */
};

struct fs_cable_evidence {
    struct fs_wiring *wiring;
    double slow;       /* the share of its baseline under which a rate is slow */
    bool chosen;       /* the readings are of single flows on chosen routes */
    bool room_learned; /* from crowds of flows, and not from data rates */
    float typical_gbps;
    struct fs_end_evidence *ends; /* by port */
    struct fs_leg_evidence *legs;
    size_t leg_count, leg_capacity;
    struct fs_bad_reading *bad;
    size_t bad_count, bad_capacity;
    size_t far_readings, unexplained; /* between leaves */
    size_t certain_readings;          /* those of them whose route is known */
    size_t near_readings, near_halved;
    size_t collisions; /* slow readings that shared a full cable */
    size_t crowded;    /* times that a way held more flows than it has room for */
    size_t unhindered; /* and carried more than that all the same */
    size_t overfull;   /* and they added up to more than its data rate */
};

enum fs_cable_readings {
    FS_CHOSEN_FLOWS,
    FS_SWEPT_CELLS,
};

/* NULL when out of memory. */
struct fs_cable_evidence *fs_cable_evidence_create(struct fs_wiring *wiring, double threshold,
                                                   enum fs_cable_readings readings);
void fs_cable_evidence_destroy(struct fs_cable_evidence *evidence);

/* False when out of memory. */
bool fs_rates_belie_routes(const struct fs_cable_evidence *evidence, bool *belied);

/* In full duplex either direction of a port can hold the other down. */
static inline float fs_port_level(const struct fs_cable_evidence *evidence, size_t port)
{
    const float *levels = evidence->ends[port].level_gbps;
    return levels[0] < levels[1] ? levels[0] : levels[1];
}

static inline bool fs_port_ran_well(const struct fs_cable_evidence *evidence, size_t port)
{
    return fs_port_level(evidence, port) >= evidence->slow * evidence->typical_gbps;
}

static inline bool fs_way_loses(const struct fs_leg_evidence *leg)
{
    return leg->lost && !leg->clean;
}

/* As loss does. Several flows may then still add up to the full rate. */
static inline bool fs_way_slows_each_flow(const struct fs_leg_evidence *leg)
{
    return leg->lone_slow >= 2 && !leg->fast;
}

static inline bool fs_way_carried_its_rate(const struct fs_cable_evidence *evidence, uint32_t way)
{
    const struct fs_leg_evidence *leg = &evidence->legs[way];
    return leg->carried && leg->shown_gbps >= evidence->slow * leg->baseline_gbps;
}

/* As fast as its like, and not known to lose packets. */
static inline bool fs_way_is_sound(const struct fs_cable_evidence *evidence, uint32_t way)
{
    const struct fs_leg_evidence *leg = &evidence->legs[way];
    return fs_way_carried_its_rate(evidence, way) && !fs_way_loses(leg) &&
           !fs_way_slows_each_flow(leg);
}

static inline bool fs_way_is_ailing(const struct fs_cable_evidence *evidence, uint32_t way)
{
    return evidence->legs[way].bad_readings > 0 && !fs_way_is_sound(evidence, way);
}

/* Sound, and loaded with as many flows as it should hold. */
static inline bool fs_way_is_proven(const struct fs_cable_evidence *evidence, uint32_t way)
{
    const struct fs_leg_evidence *leg = &evidence->legs[way];
    return fs_way_is_sound(evidence, way) &&
           (leg->room == 1 ||
            leg->shown_gbps >= evidence->slow * leg->room * evidence->typical_gbps);
}

/* Flows that should have shared a cable did not: it is faster than a port, or they went apart. */
static inline bool fs_cables_outran_ports(const struct fs_cable_evidence *evidence)
{
    return 2 * evidence->unhindered > evidence->crowded;
}

static inline bool fs_cables_routes_hold(const struct fs_cable_evidence *evidence)
{
    return fs_wiring_knows_routes(evidence->wiring) && !fs_cables_outran_ports(evidence);
}

#endif
