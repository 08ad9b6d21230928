#include "plan/cable_packing.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/random.h"
#include "plan/cable_packer.h"

#define MOST_NEAR_TRIES 3
#define MOST_TRIES 8        /* of one way */
#define TRIES_IN_A_BUNDLE 5 /* for each of its ways: one in 150 is then never hit */
#define MOST_CONSIDERED 128 /* candidates for one flow */
#define TRIES_AFTER_A_HIT 30
#define ENOUGH_HITS 10
#define STEPS_BEFORE_CROWDS 4
#define ENOUGH_CROWDS 3
#define MOST_CROWDED_STEPS 6
#define LARGEST_CROWD 17

static bool runs_well(const struct fs_packer *packer, size_t port, int side)
{
    const struct fs_cable_evidence *evidence = packer->evidence;
    float level = evidence->ends[port].level_gbps[side];
    return level > 0 && level >= evidence->slow * evidence->typical_gbps;
}

static bool lacks_level(const struct fs_packer *packer, size_t port, int side)
{
    return !runs_well(packer, port, side) &&
           packer->evidence->ends[port].readings[side] < MOST_NEAR_TRIES;
}

static int compare_leaves(const void *left, const void *right, void *leaves)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = ((const int *)leaves)[a] - ((const int *)leaves)[b];
    return order ? order : (a > b) - (a < b);
}

/* A partner that is untried is tried along with it, and one that was slow would prove nothing. */
static void add_near_flow(struct fs_packer *packer, size_t port, int side, const uint32_t *mates,
                          size_t count, size_t place)
{
    const struct fs_end_evidence *ends = packer->evidence->ends;
    uint32_t rails = packer->wiring->run->rail_count;
    for (size_t turn = 1; turn < count; turn++) {
        size_t mate = mates[(place + turn + (count > 2 ? ends[port].readings[side] : 0)) % count];
        bool both_untried = ends[port].readings[side] == 0 && ends[mate].readings[!side] == 0;
        if (mate != port && mate % rails == port % rails && fs_packer_port_is_free(packer, mate) &&
            (both_untried || runs_well(packer, mate, !side))) {
            fs_packer_add_flow(packer, side ? mate : port, side ? port : mate,
                               FS_FIRST_CHOSEN_LABEL + packer->plan->step.attempt);
            return;
        }
    }
}

/* Flows inside a leaf cross no cable between switches, so they show what each port can do. */
static void add_near_flows(struct fs_packer *packer, uint32_t *ports)
{
    const struct fs_wiring *wiring = packer->wiring;
    size_t count = 0;
    for (uint32_t port = 0; port < wiring->port_count; port++)
        if (wiring->leaves[port] >= 0 && packer->candidates->carriers[port])
            ports[count++] = port;
    qsort_r(ports, count, sizeof *ports, compare_leaves, wiring->leaves);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && wiring->leaves[ports[end]] == wiring->leaves[ports[first]])
            end++;
        for (size_t i = first; i < end; i++)
            for (int side = 0; side < 2; side++)
                if (fs_packer_port_is_free(packer, ports[i]) && lacks_level(packer, ports[i], side))
                    add_near_flow(packer, ports[i], side, ports + first, end - first, i - first);
    }
}

static bool is_sound_route(const struct fs_packer *packer, const struct fs_route *route)
{
    for (uint32_t k = 0; k < route->length; k++)
        if (route->legs[k] >= packer->wiring->way_count ||
            !fs_way_is_sound(packer->evidence, route->legs[k]))
            return false;
    return true;
}

/* A port whose leaf-mates are all slow shows what it can do across cables that are sound. */
static void add_flows_for_levels(struct fs_packer *packer)
{
    for (size_t i = 0; i < packer->candidates->count; i++) {
        struct fs_candidate *flow = &packer->candidates->items[i];
        bool telling = (lacks_level(packer, flow->src, 0) && runs_well(packer, flow->dst, 1)) ||
                       (lacks_level(packer, flow->dst, 1) && runs_well(packer, flow->src, 0));
        if (telling && is_sound_route(packer, &flow->route) && fs_packer_fits(packer, flow))
            fs_packer_add(packer, flow);
    }
}

static bool is_blamed(const struct fs_packer *packer, uint32_t leg)
{
    return leg < packer->wiring->way_count && packer->blame->ways[leg] == FS_WAY_ALONE;
}

/* Whether a bad flow crossed it that no blamed cable explains. */
static bool was_hit(const struct fs_packer *packer, uint32_t leg)
{
    for (size_t i = 0; i < packer->evidence->bad_count; i++) {
        const struct fs_bad_reading *bad = &packer->evidence->bad[i];
        if (!packer->blame->explained[i] && fs_legs_hold(bad->legs, bad->leg_count, leg))
            return true;
    }
    return false;
}

/* Whichever of its ways a flow takes, it will be bad, and nothing will say on which. */
static bool is_ailing_bundle(const struct fs_packer *packer, uint32_t leg)
{
    const uint32_t *ways;
    size_t width = fs_wiring_ways(packer->wiring, &leg, &ways);
    for (size_t i = 0; i < width; i++)
        if (!fs_packer_suspects(packer, ways[i]))
            return false;
    return width > 1;
}

static bool is_wanted(const struct fs_packer *packer, uint32_t leg)
{
    const uint32_t *ways;
    size_t width = fs_wiring_ways(packer->wiring, &leg, &ways), open = 0;
    for (size_t i = 0; i < width; i++)
        open += !fs_way_is_proven(packer->evidence, ways[i]) && !is_blamed(packer, ways[i]);
    const struct fs_leg_evidence *own = fs_packer_leg(packer, leg);
    if (width == 1 && packer->blame->ways[leg] == FS_WAY_OF_SWITCH)
        return own->readings < FS_WITNESSES;
    /* Flows that test its neighbours cross it too, and say nothing of it alone. */
    if (open > 0 && fs_packer_suspects(packer, leg) && packer->candidates->tries[leg] < MOST_TRIES)
        return true;
    bool hit = width > 1 && own->bad_readings > 0 && own->bad_readings < ENOUGH_HITS &&
               was_hit(packer, leg);
    return own->readings < open * (width == 1 ? MOST_TRIES * own->room
                                   : hit      ? TRIES_AFTER_A_HIT
                                              : TRIES_IN_A_BUNDLE);
}

/* A flow that has the same suspects as those before it tells none of them apart. */
static double confounding(const struct fs_packer *packer, const struct fs_route *route,
                          uint32_t leg)
{
    double shared = 0;
    for (uint32_t i = 0; i < route->length; i++)
        if (route->legs[i] != leg && route->legs[i] < packer->wiring->way_count)
            shared += packer->confounded[route->legs[i]];
    return shared;
}

/* What the flow would teach about the leg; -INFINITY for nothing. */
static double merit(const struct fs_packer *packer, const struct fs_candidate *candidate,
                    uint32_t leg)
{
    const struct fs_cable_evidence *evidence = packer->evidence;
    const struct fs_leg_evidence *own = fs_packer_leg(packer, leg);
    const struct fs_end_evidence *src = &evidence->ends[candidate->src];
    const struct fs_end_evidence *dst = &evidence->ends[candidate->dst];
    double level = fminf(src->readings[0] ? src->level_gbps[0] : evidence->typical_gbps,
                         dst->readings[1] ? dst->level_gbps[1] : evidence->typical_gbps);
    bool outruns_it = evidence->slow * level * own->room > own->shown_gbps || own->lost ||
                      fs_way_is_sound(evidence, FS_MIN(leg, packer->wiring->way_count - 1));
    bool untried = src->level_gbps[0] == 0 && src->readings[0] < 2;
    if (!outruns_it && !untried && src->readings[0] + dst->readings[1] > MOST_NEAR_TRIES)
        return -INFINITY;
    double score = -4.0 * candidate->uses - 0.01 * (src->readings[0] + dst->readings[1]);
    score -= 16 * (confounding(packer, &candidate->route, leg) +
                   confounding(packer, &candidate->back, leg));
    if (level < evidence->slow * evidence->typical_gbps)
        score -= 64 * (1 - level / evidence->typical_gbps) + 16;
    for (uint32_t i = 0; i < candidate->route.length; i++) {
        uint32_t other = candidate->route.legs[i];
        if (is_ailing_bundle(packer, other))
            return -INFINITY;
        if (other == leg)
            continue;
        if (is_blamed(packer, other) &&
            fs_packer_leg(packer, other)->shown_gbps * evidence->slow <= own->shown_gbps)
            return -INFINITY;
        score += fs_packer_suspects(packer, other) ? -32
                 : other >= packer->wiring->way_count
                     ? -2
                     : packer->wanted[other] && !fs_packer_suspects(packer, leg);
    }
    /* A dead cable silences its hop, so where flows die, a way back that is unknown is the worst.
     */
    double unknown_back = fs_packer_suspects(packer, leg) && !own->carried ? 64 : 8;
    for (uint32_t i = 0; i < candidate->back.length; i++) {
        uint32_t other = candidate->back.legs[i];
        if (is_blamed(packer, other) && !fs_packer_leg(packer, other)->carried)
            return -INFINITY;
        score -= fs_packer_suspects(packer, other)    ? 24
                 : other >= packer->wiring->way_count ? unknown_back
                                                      : 0;
    }
    return score - (candidate->back.length == 0 ? unknown_back : 0);
}

static void count_confounders(struct fs_packer *packer, uint32_t leg, int change)
{
    const struct fs_cable_evidence *evidence = packer->evidence;
    size_t count = fs_packer_suspects(packer, leg) ? evidence->bad_count : 0;
    for (size_t i = 0; i < count; i++) {
        const struct fs_bad_reading *bad = &evidence->bad[i];
        if (!fs_legs_hold(bad->legs, bad->leg_count, leg))
            continue;
        for (uint32_t k = 0; k < bad->leg_count; k++)
            if (bad->legs[k] < packer->wiring->way_count)
                packer->confounded[bad->legs[k]] += change;
    }
}

/* A poor flow is taken only if no better one waits for its ports or cables. */
static bool add_across(struct fs_packer *packer, uint32_t leg)
{
    const struct fs_candidates *candidates = packer->candidates;
    size_t count = candidates->first[leg + 1] - candidates->first[leg];
    struct fs_candidate *best = NULL;
    double best_merit = -INFINITY, best_of_all = -INFINITY;
    count_confounders(packer, leg, 1);
    for (size_t i = 0; i < FS_MIN(count, MOST_CONSIDERED); i++) {
        size_t at = (i + (size_t)MOST_CONSIDERED * packer->plan->step.attempt) % count;
        struct fs_candidate *candidate =
            &candidates->items[candidates->by_leg[candidates->first[leg] + at]];
        if (!candidates->carriers[candidate->src] || !candidates->carriers[candidate->dst])
            continue;
        double own = merit(packer, candidate, leg);
        best_of_all = fmax(best_of_all, own);
        if (own > best_merit && fs_packer_fits(packer, candidate)) {
            best_merit = own;
            best = candidate;
        }
    }
    count_confounders(packer, leg, -1);
    if (!best || best_merit < best_of_all - 16)
        return false;
    fs_packer_add(packer, best);
    return true;
}

/* A sound cable on the same switch, at the same time, shows that it is not the switch or the hour.
 */
static bool add_sibling_control(struct fs_packer *packer, uint32_t way)
{
    const struct fs_wiring *wiring = packer->wiring;
    uint32_t device = fs_way_from(wiring->fabric, way)->device;
    for (uint32_t i = wiring->first_ways[device]; i < wiring->first_ways[device + 1]; i++)
        if (fs_way_is_sound(packer->evidence, wiring->ways[i]) &&
            (packer->flows[wiring->ways[i]] == 1 || add_across(packer, wiring->ways[i])))
            return true;
    return false;
}

/* Any flow that should run well still shows that it is not the hour. */
static void add_any_control(struct fs_packer *packer)
{
    for (size_t i = 0; !packer->controlled && i < packer->candidates->count; i++) {
        struct fs_candidate *flow = &packer->candidates->items[i];
        if (runs_well(packer, flow->src, 0) && runs_well(packer, flow->dst, 1) &&
            is_sound_route(packer, &flow->route) && fs_packer_fits(packer, flow)) {
            fs_packer_add(packer, flow);
            packer->controlled = true;
        }
    }
}

/* Troubled ways first, then those with the fewest flows to choose from, and bundles last. */
static int compare_urgency(const void *left, const void *right, void *context)
{
    const struct fs_packer *packer = context;
    uint64_t keys[2];
    for (int i = 0; i < 2; i++) {
        uint32_t leg = *(const uint32_t *)(i ? right : left);
        const uint32_t *first = &packer->candidates->first[leg];
        bool bundle = leg >= packer->wiring->way_count;
        uint64_t rank = bundle ? 2 : !fs_packer_suspects(packer, leg);
        uint64_t within = bundle ? fs_packer_leg(packer, leg)->readings : first[1] - first[0];
        keys[i] = rank << 60 | FS_MIN(within, 0xfffffff) << 32 | leg;
    }
    return (keys[0] > keys[1]) - (keys[0] < keys[1]);
}

static void add_wanted_flows(struct fs_packer *packer, uint32_t *legs)
{
    const struct fs_candidates *candidates = packer->candidates;
    size_t count = 0;
    for (uint32_t leg = 0; leg < candidates->leg_count; leg++) {
        packer->wanted[leg] =
            candidates->first[leg + 1] > candidates->first[leg] && is_wanted(packer, leg);
        if (packer->wanted[leg])
            legs[count++] = leg;
    }
    qsort_r(legs, count, sizeof *legs, compare_urgency, packer);
    for (size_t i = 0; i < count; i++) {
        bool added = false;
        while (packer->flows[legs[i]] < fs_packer_room(packer, legs[i]) &&
               add_across(packer, legs[i]))
            added = true;
        if (added && fs_packer_suspects(packer, legs[i])) {
            candidates->tries[legs[i]]++;
            packer->controlled |= add_sibling_control(packer, legs[i]);
            add_any_control(packer);
        }
    }
}

/* A bad flow that no cable has been blamed for runs again, to tell a fault from a dip. */
static void add_repeats(struct fs_packer *packer, bool on_certain_routes)
{
    for (size_t i = 0; i < packer->evidence->bad_count; i++) {
        const struct fs_bad_reading *bad = &packer->evidence->bad[i];
        struct fs_candidate again = {.src = bad->src, .dst = bad->dst, .label = bad->label};
        struct fs_wiring *wiring = packer->candidates->wiring;
        if (!bad->always || bad->runs >= FS_RUNS_OF_ONE_FLOW || packer->blame->explained[i] ||
            (bad->suspect_count > 0 && packer->blame->ways[bad->suspects[0]] != FS_WAY_UNBLAMED) ||
            !fs_wiring_route(wiring, bad->src, bad->dst, bad->label, &again.route) ||
            fs_route_is_certain(wiring, &again.route) != on_certain_routes)
            continue;
        bool listed = true;
        for (uint32_t k = 0; k < again.route.length; k++)
            listed &= again.route.legs[k] < packer->candidates->leg_count;
        if (listed && fs_packer_fits(packer, &again))
            fs_packer_add(packer, &again);
    }
}

/* Several flows of one pair of ports make no crowd, and nor do those that a suspect holds back. */
static bool can_be_crowded(const struct fs_packer *packer, uint32_t way)
{
    const struct fs_candidates *candidates = packer->candidates;
    const struct fs_candidate *first = NULL;
    for (uint32_t i = candidates->first[way]; i < candidates->first[way + 1]; i++) {
        const struct fs_candidate *flow = &candidates->items[candidates->by_leg[i]];
        if (fs_packer_suspects_any(packer, &flow->route))
            continue;
        if (first && flow->src != first->src && flow->dst != first->dst)
            return true;
        first = first ? first : flow;
    }
    return false;
}

/*
 * Too many flows on one sound way of each rail. What they get shows how much it holds, and if none
 * slows down, the routes may not be what they seem.
 */
static void add_crowds(struct fs_packer *packer)
{
    const struct fs_wiring *wiring = packer->wiring;
    const struct fs_candidates *candidates = packer->candidates;
    uint32_t start = (uint32_t)(fs_mix(packer->plan->step.id) % wiring->way_count);
    packer->crowding = true;
    for (uint32_t turn = 0; turn < wiring->way_count; turn++) {
        uint32_t way = (start + turn) % wiring->way_count;
        const uint32_t *first = &candidates->first[way];
        if (!fs_way_is_sound(packer->evidence, way) ||
            wiring->tiers[fs_way_from(wiring->fabric, way)->device] != 1 ||
            !can_be_crowded(packer, way))
            continue;
        uint32_t rail = candidates->items[candidates->by_leg[*first]].src % wiring->run->rail_count;
        if (packer->rails >> rail & 1)
            continue;
        while (packer->flows[way] < LARGEST_CROWD && add_across(packer, way))
            continue;
    }
    packer->crowding = false;
    packer->plan->step.offset = packer->plan->pair_count > 0 ? FS_CROWDED_STEP : 0;
}

static bool wants_crowds(const struct fs_packer *packer)
{
    const struct fs_run *run = packer->wiring->run;
    size_t tried = 0;
    for (size_t i = 0; i < run->step_count; i++)
        tried += run->steps[i].phase == FS_PHASE_CABLES && run->steps[i].offset == FS_CROWDED_STEP;
    return fs_wiring_knows_routes(packer->wiring) && tried < MOST_CROWDED_STEPS &&
           (tried < ENOUGH_CROWDS || packer->evidence->crowded < ENOUGH_CROWDS);
}

/* Crowds come as soon as some cables are known to be sound, since they change what the rest need.
 */
static void fill_step(struct fs_packer *packer, uint32_t *list)
{
    const struct fs_step_plan *plan = packer->plan;
    if (plan->step.attempt >= STEPS_BEFORE_CROWDS && wants_crowds(packer))
        add_crowds(packer);
    if (plan->pair_count > 0)
        return;
    add_near_flows(packer, list);
    add_flows_for_levels(packer);
    add_repeats(packer, false);
    add_wanted_flows(packer, list);
    if (plan->pair_count == 0)
        add_repeats(packer, true);
    if (plan->pair_count > 0 && packer->evidence->bad_count > 0)
        add_any_control(packer);
    if (plan->pair_count == 0 && wants_crowds(packer))
        add_crowds(packer);
}

bool fs_pack_cable_step(struct fs_candidates *candidates, const struct fs_cable_blame *blame,
                        const struct fs_plan_options *options, struct fs_step_plan *plan)
{
    const struct fs_wiring *wiring = blame->wiring;
    struct fs_packer packer = {
        .candidates = candidates,
        .blame = blame,
        .evidence = blame->evidence,
        .wiring = wiring,
        .options = options,
        .plan = plan,
        .busy = calloc(wiring->port_count + 1, sizeof(bool)),
        .flows = calloc(candidates->leg_count + 1, 1),
        .wanted = calloc(candidates->leg_count + 1, sizeof(bool)),
        .confounded = calloc(wiring->way_count + 1, sizeof(int)),
        .leaf_uses = calloc(wiring->fabric->device_count + 1, sizeof *packer.leaf_uses),
        .senders = calloc(wiring->fabric->device_count + 1, sizeof(int))};
    uint32_t *list = calloc(FS_MAX(wiring->port_count, candidates->leg_count) + 1, sizeof *list);
    packer.failed = !packer.busy || !packer.flows || !packer.wanted || !packer.confounded ||
                    !packer.leaf_uses || !packer.senders || !list;
    if (!packer.failed)
        fill_step(&packer, list);
    free(packer.busy);
    free(packer.flows);
    free(packer.wanted);
    free(packer.confounded);
    free(packer.leaf_uses);
    free(packer.senders);
    free(list);
    return !packer.failed;
}
