/* Private to the evidence on cables: one step's readings, laid on their routes. */
#ifndef FS_EVIDENCE_CABLE_LOADS_H
#define FS_EVIDENCE_CABLE_LOADS_H

#include "evidence/cables.h"

struct fs_routed {
    uint32_t src, dst, label;
    float gbps; /* NAN if it failed */
    float loss; /* NAN where unknown */
    float packets;
    bool duplex;
    bool known; /* its route, if only as bundles */
    struct fs_route route;
};

struct fs_load {
    uint32_t stamp; /* of the step; the rest is stale under another */
    uint32_t flows;
    uint32_t short_flows; /* those under a sound port's rate */
    float gbps;
    float offered_gbps; /* what their ports allow; a sound one counts as typical */
    bool slowed;        /* a flow was under what its own ports allow */
    bool counted;
};

struct fs_loads {
    struct fs_cable_evidence *evidence;
    size_t next; /* cell or passage */
    uint32_t stamp;
    struct fs_routed *readings;
    size_t count, capacity;
    struct fs_load *legs;
    size_t leg_capacity;
    struct fs_port_load {
        uint32_t stamp, flows;
        uint32_t reading;
    } (*ports)[2];
    bool crowded; /* on purpose */
    bool failed;
};

bool fs_loads_open(struct fs_loads *loads, struct fs_cable_evidence *evidence);
bool fs_loads_close(struct fs_loads *loads); /* false if memory ran out meanwhile */

/* Moves to the next step; false after the last, and the next call starts over. */
bool fs_loads_next(struct fs_loads *loads, bool with_routes);

/* Makes sure that the evidence has entries for the route's legs. */
bool fs_loads_cover(struct fs_loads *loads, const struct fs_route *route);

/* In full duplex a slow direction can hold the other down to its own rate. NULL if it did not. */
const struct fs_routed *fs_coupled_reading(const struct fs_loads *loads,
                                           const struct fs_routed *reading);

/* The rate that its ports allow, or 0. */
static inline float fs_routed_expected(const struct fs_cable_evidence *evidence,
                                       const struct fs_routed *reading)
{
    float sent = evidence->ends[reading->src].level_gbps[0];
    float received = evidence->ends[reading->dst].level_gbps[1];
    return sent < received ? sent : received;
}

static inline bool fs_routed_is_slow(const struct fs_cable_evidence *evidence,
                                     const struct fs_routed *reading)
{
    return reading->gbps < evidence->slow * fs_routed_expected(evidence, reading);
}

static inline bool fs_routed_is_short(const struct fs_cable_evidence *evidence,
                                      const struct fs_routed *reading)
{
    return reading->gbps < evidence->slow * evidence->typical_gbps;
}

static inline bool fs_routed_is_alone(const struct fs_loads *loads, const struct fs_routed *reading)
{
    for (uint32_t i = 0; i < reading->route.length; i++)
        if (loads->legs[reading->route.legs[i]].flows > 1)
            return false;
    return true;
}

/* Flows that meet on one of a bundle's cables both fall short. */
static inline bool fs_may_have_met_unseen(const struct fs_loads *loads,
                                          const struct fs_routed *reading)
{
    for (uint32_t i = 0; i < reading->route.length; i++) {
        const struct fs_load *load = &loads->legs[reading->route.legs[i]];
        if (reading->route.legs[i] >= loads->evidence->wiring->way_count &&
            load->stamp == loads->stamp &&
            load->short_flows > fs_routed_is_short(loads->evidence, reading))
            return true;
    }
    return false;
}

#define FS_HALVED 0.6F /* of what the ports allow */
#define FS_LOSSY_SHARE 0.005F
#define FS_FEWEST_LOST 4

static inline bool fs_routed_is_lossy(const struct fs_routed *reading)
{
    return reading->loss >= FS_LOSSY_SHARE && reading->loss * reading->packets >= FS_FEWEST_LOST;
}

/* Fills evidence->bad, once the capacities are known. */
void fs_find_bad_readings(struct fs_loads *loads);

#endif
