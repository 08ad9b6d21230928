/* Explanations: which ways could account for a reading that was slow, lossy or failed. */
#include <math.h>

#include "base/array.h"
#include "base/random.h"
#include "evidence/cable_loads.h"

#define LUCK 0.95 /* the most that a way carried is a little more than its capacity */

static bool is_loaded(const struct fs_loads *loads, uint32_t leg)
{
    return loads->legs[leg].stamp == loads->stamp;
}

/* Whether the flow shared a cable that was full, or may have. */
static bool met_load(const struct fs_loads *loads, const struct fs_routed *reading)
{
    const struct fs_cable_evidence *evidence = loads->evidence;
    for (uint32_t i = 0; i < reading->route.length; i++) {
        uint32_t way = reading->route.legs[i];
        const struct fs_leg_evidence *leg = &evidence->legs[way];
        const struct fs_load *load = &loads->legs[way];
        /* A flow that left its share to the others was held back somewhere else. */
        if (way < evidence->wiring->way_count && load->flows > 1 &&
            (fs_way_is_sound(evidence, way) ||
             (!leg->lost && fs_way_carried_its_rate(evidence, way))) &&
            load->gbps >= evidence->slow * LUCK * fminf(leg->shown_gbps, leg->baseline_gbps) &&
            (evidence->chosen || reading->gbps >= evidence->slow * load->gbps / load->flows))
            return true;
    }
    return evidence->chosen ? fs_may_have_met_unseen(loads, reading)
                            : !fs_route_is_certain(evidence->wiring, &reading->route);
}

/* Where no cable could be filled, packets may be sprayed, and a leaf's uplinks be full as one. */
static bool neighbour_was_slow(const struct fs_loads *loads, const struct fs_routed *reading)
{
    const int *leaves = loads->evidence->wiring->leaves;
    for (const struct fs_routed *other = loads->readings; other < loads->readings + loads->count;
         other++)
        if (other != reading && other->route.length > 0 &&
            (leaves[other->src] == leaves[reading->src] ||
             leaves[other->dst] == leaves[reading->dst]) &&
            fs_routed_is_short(loads->evidence, other))
            return true;
    return false;
}

/* Whether its acknowledgements may have waited behind a slow flow, on a cable that is not known. */
static bool may_have_queued(const struct fs_loads *loads, const struct fs_route *back)
{
    for (uint32_t i = 0; i < back->length; i++)
        if (back->legs[i] >= loads->evidence->wiring->way_count &&
            is_loaded(loads, back->legs[i]) && loads->legs[back->legs[i]].short_flows > 0)
            return true;
    return false;
}

enum role {
    DATA,
    ACKNOWLEDGEMENTS,
};

static bool could_explain(const struct fs_loads *loads, const struct fs_bad_reading *bad,
                          uint32_t way, bool certain, enum role role)
{
    const struct fs_cable_evidence *evidence = loads->evidence;
    const struct fs_leg_evidence *leg = &evidence->legs[way];
    if (bad->ailment == FS_AILMENT_LOSSY)
        return role == DATA && !leg->clean;
    if (fs_way_is_sound(evidence, way))
        return false;
    if (bad->ailment == FS_AILMENT_DEAD)
        return role == DATA || !(leg->returned || leg->carried) || leg->lost;
    /* Acknowledgements are small: only loss, or a queue of other data, holds them up. */
    if (role == ACKNOWLEDGEMENTS)
        return certain && (leg->lost || is_loaded(loads, way));
    float at_least = evidence->chosen ? leg->clear_gbps : leg->shown_gbps;
    return !certain || fs_way_slows_each_flow(leg) || fs_way_loses(leg) ||
           loads->legs[way].gbps >= evidence->slow * at_least;
}

static void add_suspects(const struct fs_loads *loads, struct fs_bad_reading *bad,
                         const struct fs_route *route, enum role role)
{
    for (uint32_t i = 0; i < route->length; i++) {
        const uint32_t *ways;
        size_t width = fs_wiring_ways(loads->evidence->wiring, &route->legs[i], &ways);
        uint32_t before = bad->suspect_count;
        for (size_t k = 0; k < width && bad->suspect_count <= before + FS_MOST_SUSPECTS; k++) {
            if (!could_explain(loads, bad, ways[k], width == 1, role))
                continue;
            if (bad->suspect_count < FS_MOST_SUSPECTS)
                bad->suspects[bad->suspect_count] = ways[k];
            bad->suspect_count++;
        }
        if (bad->suspect_count > before)
            bad->legs[bad->leg_count++] = route->legs[i];
    }
}

/* False for a reading that is good, or that its ports could explain. */
static bool find_ailment(const struct fs_loads *loads, const struct fs_routed *reading,
                         enum fs_ailment *ailment)
{
    const struct fs_cable_evidence *evidence = loads->evidence;
    if (isnan(reading->gbps))
        *ailment = FS_AILMENT_DEAD;
    else if (fs_routed_is_lossy(reading) && evidence->ends[reading->src].clean[0] &&
             evidence->ends[reading->dst].clean[1])
        *ailment = FS_AILMENT_LOSSY;
    else if (fs_routed_is_slow(evidence, reading))
        *ailment = FS_AILMENT_SLOW;
    else
        return false;
    return fs_routed_expected(evidence, reading) > 0 && loads->ports[reading->src][0].flows == 1 &&
           loads->ports[reading->dst][1].flows == 1;
}

/* What traces alone show as one cable may be several side by side, of which others are sound. */
static void note_unexplained(const struct fs_loads *loads, const struct fs_routed *reading,
                             struct fs_bad_reading *bad)
{
    struct fs_cable_evidence *evidence = loads->evidence;
    const struct fs_route *route = &reading->route;
    evidence->unexplained++;
    for (int side = 0; side < 2; side++) {
        struct fs_end_evidence *end = &evidence->ends[side ? bad->dst : bad->src];
        end->unexplained++;
        end->halved += bad->gbps < FS_HALVED * bad->expected_gbps &&
                       (evidence->chosen || fs_routed_is_alone(loads, reading));
    }
    while (fs_wiring_is_traced(evidence->wiring) && bad->leg_count < route->length) {
        bad->legs[bad->leg_count] = route->legs[bad->leg_count];
        bad->leg_count++;
    }
}

static void explain(struct fs_loads *loads, const struct fs_routed *reading,
                    enum fs_ailment ailment, bool controlled)
{
    struct fs_cable_evidence *evidence = loads->evidence;
    bool dead = ailment == FS_AILMENT_DEAD;
    const struct fs_routed *coupled = dead ? NULL : fs_coupled_reading(loads, reading);
    if (!dead && (met_load(loads, reading) || (coupled && met_load(loads, coupled)))) {
        evidence->collisions += fs_route_is_certain(evidence->wiring, &reading->route);
        return;
    }
    if (ailment == FS_AILMENT_SLOW && evidence->chosen && fs_cables_outran_ports(evidence) &&
        neighbour_was_slow(loads, reading))
        return;
    struct fs_bad_reading bad = {.ailment = ailment,
                                 .src = reading->src,
                                 .dst = reading->dst,
                                 .label = reading->label,
                                 .step = loads->stamp,
                                 .gbps = reading->gbps,
                                 .expected_gbps = fs_routed_expected(evidence, reading),
                                 .loss = reading->loss,
                                 .controlled = controlled};
    add_suspects(loads, &bad, &reading->route, DATA);
    struct fs_route back;
    if (coupled) {
        add_suspects(loads, &bad, &coupled->route, DATA);
    } else if (dead || evidence->chosen) {
        bool known =
            fs_wiring_route(evidence->wiring, reading->dst, reading->src, reading->label, &back) &&
            fs_loads_cover(loads, &back);
        if (known && !dead && may_have_queued(loads, &back))
            return;
        if (known)
            add_suspects(loads, &bad, &back, ACKNOWLEDGEMENTS);
        else if (dead)
            return;
    }
    for (uint32_t i = 0; i < reading->route.length; i++)
        evidence->legs[reading->route.legs[i]].bad_readings++;
    if (bad.suspect_count == 0)
        note_unexplained(loads, reading, &bad);
    if (bad.leg_count == 0)
        return;
    loads->failed |= !FS_RESERVE(evidence->bad, evidence->bad_capacity, evidence->bad_count + 1);
    if (!loads->failed)
        evidence->bad[evidence->bad_count++] = bad;
}

static uint64_t flow_key(uint64_t src, uint64_t dst, uint32_t label)
{
    return fs_mix(src << 32 | dst) + label;
}

static bool count_flow(struct fs_index *counts, uint64_t key)
{
    return fs_index_set(counts, key, FS_MAX(fs_index_find(counts, key), 0) + 1);
}

static bool mark_repeats(struct fs_cable_evidence *evidence)
{
    const struct fs_run *run = evidence->wiring->run;
    struct fs_index runs = {0}, bad_runs = {0}, good_runs = {0};
    bool done = true;
    for (size_t i = 0; done && i < evidence->bad_count; i++) {
        const struct fs_bad_reading *bad = &evidence->bad[i];
        done = count_flow(&bad_runs, flow_key(bad->src, bad->dst, bad->label));
    }
    for (size_t i = 0; done && i < run->passage_count; i++) {
        const struct fs_passage *passage = &run->passages[i];
        struct fs_routed reading = {
            .src = (uint32_t)fs_port_index(run, passage->src, passage->rail),
            .dst = (uint32_t)fs_port_index(run, passage->dst, passage->rail),
            .gbps = passage->gbps};
        uint64_t key = flow_key(reading.src, reading.dst, passage->label);
        /* A crowd is slow on purpose, so it shows nothing of one flow. */
        if (fs_index_find(&bad_runs, key) < 0 ||
            run->steps[passage->step].offset == FS_CROWDED_STEP)
            continue;
        bool good = !isnan(reading.gbps) && !fs_routed_is_slow(evidence, &reading);
        done = count_flow(&runs, key) && (!good || count_flow(&good_runs, key));
    }
    for (size_t i = 0; done && i < evidence->bad_count; i++) {
        struct fs_bad_reading *bad = &evidence->bad[i];
        uint64_t key = flow_key(bad->src, bad->dst, bad->label);
        bad->runs = (uint32_t)fs_index_find(&runs, key);
        bad->always = fs_index_find(&runs, key) == fs_index_find(&bad_runs, key);
        /* On a fixed route a flow fares the same each time. */
        bool fickle = fs_index_find(&good_runs, key) > 0 && bad->suspect_count > 0 &&
                      evidence->legs[bad->suspects[0]].room == 1 &&
                      bad->gbps < FS_HALVED * bad->expected_gbps;
        evidence->ends[bad->src].halved += fickle;
        evidence->ends[bad->dst].halved += fickle;
    }
    fs_index_clear(&runs);
    fs_index_clear(&bad_runs);
    fs_index_clear(&good_runs);
    return done;
}

void fs_find_bad_readings(struct fs_loads *loads)
{
    struct fs_cable_evidence *evidence = loads->evidence;
    while (fs_loads_next(loads, true)) {
        bool controlled = false;
        for (size_t i = 0; i < loads->count && !controlled; i++)
            controlled = loads->readings[i].gbps >= evidence->slow * evidence->typical_gbps;
        for (size_t i = 0; i < loads->count && !loads->crowded; i++) {
            enum fs_ailment ailment;
            if (loads->readings[i].route.length > 0 &&
                find_ailment(loads, &loads->readings[i], &ailment))
                explain(loads, &loads->readings[i], ailment, controlled);
        }
    }
    loads->failed |= evidence->chosen && !mark_repeats(evidence);
}
