/* Capacities: a reading vouches for its two ports, and for every way that it certainly crossed. */
#include "evidence/cables.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "evidence/cable_loads.h"
#include "topology/fabric_check.h"

#define NEAR_THE_TOP 0.9F
#define BASELINE_QUANTILE 0.75 /* one spine of two is half of the cables */
#define CLEAN_PACKETS 100      /* fewer may get through a lossy cable by luck */
#define OVERFULL 1.3
#define MOST_ROOM 16

static bool is_clean(const struct fs_routed *reading)
{
    return reading->loss < FS_LOSSY_SHARE / 2;
}

/* A port's best reading is also its luckiest, so those near it are averaged. */
static void find_levels(struct fs_loads *loads)
{
    struct fs_cable_evidence *evidence = loads->evidence;
    size_t port_count = evidence->wiring->port_count;
    struct top {
        float best, count;
    }(*tops)[2] = calloc(port_count + 1, sizeof *tops);
    loads->failed |= !tops;
    for (int pass = 0; tops && pass < 2; pass++) {
        while (fs_loads_next(loads, false)) {
            for (size_t i = 0; i < 2 * loads->count; i++) {
                const struct fs_routed *reading = &loads->readings[i / 2];
                size_t side = i % 2, port = side ? reading->dst : reading->src;
                struct fs_end_evidence *end = &evidence->ends[port];
                struct top *top = &tops[port][side];
                if (pass == 0) {
                    top->best = reading->gbps > top->best ? reading->gbps : top->best;
                    end->readings[side]++;
                    end->clean[side] |= is_clean(reading);
                } else if (reading->gbps >= NEAR_THE_TOP * top->best) {
                    end->level_gbps[side] += (reading->gbps - end->level_gbps[side]) / ++top->count;
                }
            }
        }
    }
    free(tops);
}

/* Returns the typical port's data rate, or 0. `values` has room for every port. */
static float find_typical(struct fs_cable_evidence *evidence, float *values)
{
    const struct fs_wiring *wiring = evidence->wiring;
    size_t count = 0;
    for (size_t port = 0; port < wiring->port_count; port++)
        if (evidence->ends[port].level_gbps[0] > 0)
            values[count++] = evidence->ends[port].level_gbps[0];
    evidence->typical_gbps = count ? fs_quantile(values, count, BASELINE_QUANTILE) : 0;
    count = 0;
    for (size_t port = 0; port < wiring->port_count; port++)
        if (wiring->host_ways[port] >= 0)
            values[count++] = wiring->run->fabric.cables[wiring->host_ways[port] / 2].gbps;
    return count ? fs_quantile(values, count, BASELINE_QUANTILE) : 0;
}

/* A link that came up narrow is held to its peers' rate. */
static bool set_nominal_rates(struct fs_cable_evidence *evidence, float port_gbps)
{
    const struct fs_fabric *fabric = evidence->wiring->fabric;
    struct fs_lesser_link *lesser;
    size_t count;
    bool done = fs_fabric_lesser_links(fabric, &lesser, &count);
    for (uint32_t cable = 0, next = 0; done && cable < fabric->cable_count; cable++) {
        bool is_lesser = next < count && lesser[next].cable == cable;
        float gbps = is_lesser ? lesser[next++].usual_gbps : fabric->cables[cable].gbps;
        for (uint32_t way = 2 * cable; way < 2 * cable + 2; way++) {
            evidence->legs[way].nominal_gbps = gbps;
            evidence->legs[way].room =
                port_gbps > 0 ? (uint32_t)FS_CLAMP(gbps / port_gbps + 0.01F, 1, MOST_ROOM) : 1;
        }
    }
    free(lesser);
    return done;
}

/* A cable that is faster than a flow shows by how much once enough flows fill it. */
static void learn_room(struct fs_loads *loads)
{
    struct fs_cable_evidence *evidence = loads->evidence;
    float most = 1;
    while (fs_loads_next(loads, true)) {
        for (size_t i = 0; i < loads->count; i++) {
            const struct fs_route *route = &loads->readings[i].route;
            if (route->length == 0 || route->legs[0] >= evidence->wiring->way_count)
                continue;
            const struct fs_load *load = &loads->legs[route->legs[0]];
            float nominal = evidence->legs[route->legs[0]].nominal_gbps;
            if (load->stamp == loads->stamp && load->short_flows == load->flows && load->slowed &&
                (nominal == 0 || load->gbps <= nominal))
                most = fmaxf(most, load->gbps / evidence->typical_gbps / NEAR_THE_TOP);
        }
    }
    uint32_t room = (uint32_t)fminf(most, MOST_ROOM);
    for (uint32_t way = 0; way < evidence->wiring->way_count; way++) {
        evidence->room_learned |= room > evidence->legs[way].room;
        evidence->legs[way].room = FS_MAX(evidence->legs[way].room, room);
    }
}

static void count_crowd(struct fs_cable_evidence *evidence, const struct fs_leg_evidence *leg,
                        struct fs_load *load)
{
    if (load->counted || load->flows <= leg->room)
        return;
    bool over = load->gbps > OVERFULL * leg->room * evidence->typical_gbps;
    load->counted = true;
    evidence->crowded++;
    evidence->unhindered += over;
    evidence->overfull += over && leg->nominal_gbps > 0 && load->gbps > 1.1 * leg->nominal_gbps;
}

static void vouch_for_return(struct fs_loads *loads, const struct fs_routed *reading)
{
    struct fs_route back;
    if (fs_wiring_route(loads->evidence->wiring, reading->dst, reading->src, reading->label,
                        &back) &&
        fs_loads_cover(loads, &back))
        for (uint32_t i = 0; i < back.length; i++) {
            loads->evidence->legs[back.legs[i]].returns++;
            loads->evidence->legs[back.legs[i]].returned |= !isnan(reading->gbps);
        }
}

static void vouch(struct fs_loads *loads, const struct fs_routed *reading)
{
    struct fs_cable_evidence *evidence = loads->evidence;
    bool telling = !evidence->chosen || !fs_may_have_met_unseen(loads, reading);
    bool slow = fs_routed_is_slow(evidence, reading);
    const struct fs_routed *coupled = fs_coupled_reading(loads, reading);
    bool alone =
        fs_routed_is_alone(loads, reading) && (!coupled || fs_routed_is_alone(loads, coupled));
    evidence->certain_readings +=
        reading->route.length > 0 && fs_route_is_certain(evidence->wiring, &reading->route);
    evidence->far_readings += reading->route.length > 0 && telling;
    if (reading->known && reading->route.length == 0) {
        evidence->near_readings++;
        evidence->near_halved += reading->gbps < FS_HALVED * fs_routed_expected(evidence, reading);
    }
    for (uint32_t i = 0; i < reading->route.length; i++) {
        struct fs_leg_evidence *leg = &evidence->legs[reading->route.legs[i]];
        struct fs_load *load = &loads->legs[reading->route.legs[i]];
        leg->readings += telling;
        if (isnan(reading->gbps) || reading->route.legs[i] >= evidence->wiring->way_count)
            continue;
        leg->carried = true;
        leg->shown_gbps = FS_MAX(leg->shown_gbps, load->gbps);
        if (!load->slowed)
            leg->clear_gbps = FS_MAX(leg->clear_gbps, load->gbps);
        leg->lost |= fs_routed_is_lossy(reading);
        /* Loss comes in bursts, and a flow that stalled may have met none of them. */
        leg->clean |= is_clean(reading) && !slow && reading->packets >= CLEAN_PACKETS;
        leg->fast |= !slow && !fs_routed_is_short(evidence, reading);
        leg->lone_slow += slow && alone;
        bool shared = !loads->crowded && load->flows > 1 && load->flows <= leg->room;
        leg->filled |= shared;
        leg->fell_short |= shared && load->slowed;
        count_crowd(evidence, leg, load);
    }
    if (evidence->chosen)
        vouch_for_return(loads, reading);
}

struct rank {
    uint32_t way, tier;
    float nominal_gbps, shown_gbps;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    if (a->tier != b->tier)
        return a->tier < b->tier ? -1 : 1;
    if (a->nominal_gbps != b->nominal_gbps)
        return a->nominal_gbps < b->nominal_gbps ? -1 : 1;
    return (a->shown_gbps > b->shown_gbps) - (a->shown_gbps < b->shown_gbps);
}

/* Ways are alike if they join the same tiers at the same data rate. */
static bool set_baselines(struct fs_cable_evidence *evidence)
{
    const struct fs_wiring *wiring = evidence->wiring;
    struct rank *ranks = calloc(wiring->way_count + 1, sizeof *ranks);
    if (!ranks)
        return false;
    for (uint32_t way = 0; way < wiring->way_count; way++)
        ranks[way] =
            (struct rank){way,
                          (uint32_t)wiring->tiers[fs_way_from(wiring->fabric, way)->device] +
                              wiring->tiers[fs_way_to(wiring->fabric, way)->device],
                          evidence->legs[way].nominal_gbps, evidence->legs[way].shown_gbps};
    qsort(ranks, wiring->way_count, sizeof *ranks, compare_ranks);
    for (size_t first = 0, end = 0; first < wiring->way_count; first = end) {
        size_t unseen = 0;
        for (; end < wiring->way_count && ranks[end].tier == ranks[first].tier &&
               ranks[end].nominal_gbps == ranks[first].nominal_gbps;
             end++)
            unseen += ranks[end].shown_gbps == 0;
        size_t at = first + unseen + (size_t)(BASELINE_QUANTILE * (double)(end - first - unseen));
        for (size_t i = first; i < end; i++)
            evidence->legs[ranks[i].way].baseline_gbps = at < end ? ranks[at].shown_gbps : 0;
    }
    free(ranks);
    return true;
}

struct fs_cable_evidence *fs_cable_evidence_create(struct fs_wiring *wiring, double threshold,
                                                   enum fs_cable_readings readings)
{
    struct fs_cable_evidence *evidence = calloc(1, sizeof *evidence);
    if (!evidence)
        return NULL;
    evidence->wiring = wiring;
    evidence->slow = 1 - threshold / 100;
    evidence->chosen = readings == FS_CHOSEN_FLOWS;
    evidence->ends = calloc(wiring->port_count + 1, sizeof *evidence->ends);
    float *values = calloc(wiring->port_count + 1, sizeof *values);
    struct fs_loads loads;
    if (fs_loads_open(&loads, evidence) && evidence->ends && values) {
        find_levels(&loads);
        float port_gbps = find_typical(evidence, values);
        loads.failed |= !set_nominal_rates(evidence, port_gbps);
        /* What traces alone show as one cable may be several, which flows fill by chance. */
        if (evidence->chosen && !fs_wiring_is_traced(wiring))
            learn_room(&loads);
        while (fs_loads_next(&loads, true))
            for (size_t i = 0; i < loads.count; i++)
                vouch(&loads, &loads.readings[i]);
        loads.failed |= !set_baselines(evidence);
        fs_find_bad_readings(&loads);
    }
    bool done = fs_loads_close(&loads) && evidence->ends && values;
    free(values);
    if (done)
        return evidence;
    fs_cable_evidence_destroy(evidence);
    return NULL;
}

void fs_cable_evidence_destroy(struct fs_cable_evidence *evidence)
{
    if (!evidence)
        return;
    free(evidence->ends);
    free(evidence->legs);
    free(evidence->bad);
    free(evidence);
}
