/* Bad readings that no one cable is proven for: the smallest set of cables that holds the fault. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "evidence/bundles.h"
#include "verdict/cable_blame.h"

/* In log likelihoods: a thousand to one, and twenty thousand to one. */
#define AS_LIKELY 7
#define BEYOND_CHANCE 10
#define FEWEST_IN_A_SWEEP 6
#define MOST_SETS 256

struct search {
    struct fs_cable_rules *rules;
    const struct fs_cable_evidence *evidence;
    uint32_t *open;    /* by leg: the open readings that it could explain */
    uint32_t *lasting; /* those of them whose flow was bad again and again */
    uint32_t *shared;
    uint32_t *list;
    size_t open_count;
    bool of_dead; /* a flow also dies if its acknowledgements do */
};

static double support(const struct search *search, uint32_t leg)
{
    const struct fs_leg_evidence *own = &search->evidence->legs[leg];
    double bad = search->open[leg],
           all = fmax(own->readings + (search->of_dead ? own->returns : 0), bad);
    double other_bad = (double)search->open_count - bad;
    double others = fmax((double)search->evidence->far_readings - all, other_bad);
    return fs_bundle_support(bad, all, other_bad, others);
}

static bool counts(const struct search *search, size_t reading)
{
    return !search->rules->taken[reading] &&
           (search->evidence->bad[reading].ailment == FS_AILMENT_DEAD) == search->of_dead;
}

static void count_legs(const struct fs_bad_reading *bad, uint32_t *by_leg)
{
    for (uint32_t k = 0; k < bad->leg_count; k++)
        by_leg[bad->legs[k]]++;
}

/* Where routes change, one flow cannot be run again, so a bundle must stand out from the others. */
static bool stands_out(const struct search *search, uint32_t leg)
{
    const struct fs_cable_evidence *evidence = search->evidence;
    if (search->lasting[leg] > 0)
        return true;
    if (leg >= evidence->wiring->way_count)
        return search->open[leg] >= FS_WITNESSES && support(search, leg) >= BEYOND_CHANCE;
    return !evidence->chosen && search->open[leg] >= FEWEST_IN_A_SWEEP;
}

static int likeliest_leg(struct search *search)
{
    const struct fs_cable_evidence *evidence = search->evidence;
    memset(search->open, 0, evidence->leg_count * sizeof *search->open);
    memset(search->lasting, 0, evidence->leg_count * sizeof *search->lasting);
    search->open_count = 0;
    for (size_t i = 0; i < evidence->bad_count; i++) {
        if (counts(search, i)) {
            count_legs(&evidence->bad[i], search->open);
            if (evidence->bad[i].always && evidence->bad[i].runs >= FS_RUNS_OF_ONE_FLOW)
                count_legs(&evidence->bad[i], search->lasting);
            search->open_count++;
        }
    }
    int best = -1;
    for (uint32_t leg = 0; leg < evidence->leg_count; leg++)
        if (search->open[leg] > 0 && stands_out(search, leg) &&
            (best < 0 || support(search, leg) > support(search, (uint32_t)best)))
            best = (int)leg;
    return best;
}

static size_t list_readings(struct search *search, uint32_t leg)
{
    const struct fs_cable_evidence *evidence = search->evidence;
    memset(search->shared, 0, evidence->leg_count * sizeof *search->shared);
    size_t count = 0;
    for (uint32_t i = 0; i < evidence->bad_count; i++) {
        const struct fs_bad_reading *bad = &evidence->bad[i];
        if (fs_legs_hold(bad->legs, bad->leg_count, leg) && counts(search, i)) {
            search->list[count++] = i;
            count_legs(bad, search->shared);
        }
    }
    return count;
}

/* Whether every one of the readings has a port whose other readings no cable explains either. */
static bool a_port_explains(const struct search *search, size_t count)
{
    const struct fs_bad_reading *bad = search->evidence->bad;
    for (int side = 0; side < 2; side++) {
        uint32_t port = side ? bad[search->list[0]].dst : bad[search->list[0]].src;
        size_t shared = 0;
        for (size_t i = 0; i < count; i++)
            shared += bad[search->list[i]].src == port || bad[search->list[i]].dst == port;
        if (shared == count && 2 * search->evidence->ends[port].unexplained >= count)
            return true;
    }
    return false;
}

static void add_leg(struct fs_cable_rules *rules, struct fs_cable_fault *fault, uint32_t leg)
{
    const struct fs_cable_evidence *evidence = rules->blame->evidence;
    const uint32_t *ways;
    size_t width = fs_wiring_ways(evidence->wiring, &leg, &ways);
    for (size_t k = 0; k < width; k++)
        if (width == 1 || !fs_cables_routes_hold(evidence) || !fs_way_is_sound(evidence, ways[k]))
            fs_cable_fault_add_way(rules, fault, ways[k], FS_WAY_IN_SET);
}

/* The newest set may be no more than the other direction of a cable that is named. */
static void join_named_cable(struct fs_cable_rules *rules)
{
    struct fs_cable_blame *blame = rules->blame;
    struct fs_cable_fault *set = &blame->faults[blame->fault_count - 1];
    for (struct fs_cable_fault *named = blame->faults; set->way_count == 1 && named < set;
         named++) {
        if (named->ambiguous || named->device >= 0 || named->ailment != set->ailment ||
            named->way_count != 1 || named->ways[0] != (set->ways[0] ^ 1))
            continue;
        fs_cable_fault_add_way(rules, named, set->ways[0], FS_WAY_ALONE);
        free(set->ways);
        blame->fault_count--;
        return;
    }
}

static void blame_set(struct search *search, uint32_t best)
{
    const struct fs_cable_evidence *evidence = search->evidence;
    size_t count = list_readings(search, best);
    if (a_port_explains(search, count)) {
        for (size_t i = 0; i < count; i++)
            search->rules->taken[search->list[i]] = true;
        return;
    }
    struct fs_cable_fault *fault = fs_cable_fault_add(search->rules);
    if (!fault)
        return;
    fault->ambiguous = true;
    fault->readings = evidence->legs[best].readings;
    fs_cable_fault_take(search->rules, fault, search->list, count);
    /* A flow that runs again takes the same route, so it says nothing new of where the fault is. */
    double flows = 0;
    for (size_t i = 0; i < count; i++) {
        const struct fs_bad_reading *bad = &evidence->bad[search->list[i]];
        flows += bad->always && bad->runs > 1 ? 1.0 / bad->runs : 1;
    }
    for (uint32_t leg = 0; leg < evidence->leg_count; leg++) {
        /* A few flows show that one of their legs is bad, and too little about which. */
        bool as_likely =
            2 * search->shared[leg] > count &&
            support(search, leg) >= support(search, best) - AS_LIKELY * (double)count / flows;
        /* Ways that nothing vouches for may be bad together, in place of the one they lead to. */
        const struct fs_leg_evidence *own = &evidence->legs[leg];
        bool unvouched = search->shared[leg] > 0 && fs_cables_routes_hold(evidence) &&
                         (leg < evidence->wiring->way_count ? !fs_way_is_sound(evidence, leg)
                                                            : own->bad_readings >= own->readings);
        if (as_likely || unvouched)
            add_leg(search->rules, fault, leg);
    }
    join_named_cable(search->rules);
}

void fs_blame_cable_sets(struct fs_cable_rules *rules)
{
    const struct fs_cable_evidence *evidence = rules->blame->evidence;
    struct search search = {.rules = rules,
                            .evidence = evidence,
                            .open = calloc(evidence->leg_count, sizeof(uint32_t)),
                            .lasting = calloc(evidence->leg_count, sizeof(uint32_t)),
                            .shared = calloc(evidence->leg_count, sizeof(uint32_t)),
                            .list = calloc(evidence->bad_count, sizeof(uint32_t))};
    rules->failed |= !search.open || !search.lasting || !search.shared || !search.list;
    for (int turn = 0; turn < 2; turn++) {
        search.of_dead = turn == 0;
        for (int sets = 0, leg;
             !rules->failed && sets < MOST_SETS && (leg = likeliest_leg(&search)) >= 0; sets++)
            blame_set(&search, (uint32_t)leg);
    }
    free(search.open);
    free(search.lasting);
    free(search.shared);
    free(search.list);
}

/* The fault that has one of the bundle's cables already, in either direction, or NULL. */
static struct fs_cable_fault *fault_in(const struct fs_cable_blame *blame, uint32_t leg)
{
    const uint32_t *ways;
    size_t width = fs_wiring_ways(blame->wiring, &leg, &ways);
    for (size_t i = 0; i < blame->fault_count; i++)
        for (size_t at = 0; at < blame->faults[i].way_count; at++)
            for (size_t k = 0; k < width; k++)
                if (blame->faults[i].ways[at] / 2 == ways[k] / 2)
                    return &blame->faults[i];
    return NULL;
}

void fs_blame_weak_bundles(struct fs_cable_rules *rules)
{
    struct fs_weak_bundle found[FS_MOST_WEAK_BUNDLES];
    size_t count;
    rules->failed |= !fs_find_weak_bundles(rules->blame->sweep, found, &count);
    for (const struct fs_weak_bundle *bundle = found; bundle < found + count; bundle++) {
        struct fs_cable_fault *fault = fault_in(rules->blame, bundle->legs[0]);
        if (fault && fault->example >= 0)
            continue;
        if (!fault && (fault = fs_cable_fault_add(rules)))
            *fault = (struct fs_cable_fault){.ailment = FS_AILMENT_SLOW,
                                             .ambiguous = true,
                                             .device = -1,
                                             .bad_readings = bundle->slow_readings,
                                             .readings = bundle->readings,
                                             .gbps = bundle->gbps,
                                             .baseline_gbps = bundle->baseline_gbps,
                                             .example = -1};
        for (uint32_t i = 0; fault && i < bundle->leg_count; i++)
            add_leg(rules, fault, bundle->legs[i]);
    }
}
