#include "plan/cable_routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/random.h"

#define FREE_ROUNDS 40 /* of pairings, where routes cost nothing to learn */
#define ENOUGH_FLOWS 3

struct seat {
    uint64_t order;
    uint32_t port;
};

static int compare_seats(const void *left, const void *right)
{
    const struct seat *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

/* Leaves that hang on the same switches have the same lowest one. */
static uint32_t pod_of(const struct fs_wiring *wiring, int leaf)
{
    uint32_t lowest = FS_MAX_DEVICES;
    for (uint32_t i = leaf < 0 ? 0 : wiring->first_ways[leaf];
         leaf >= 0 && i < wiring->first_ways[leaf + 1]; i++)
        lowest = FS_MIN(lowest, fs_way_to(wiring->fabric, wiring->ways[i])->device);
    return lowest;
}

/* Orders a rail's carriers so that each even place and the next are a pair, on two leaves. */
static size_t pair_at_random(const struct fs_candidates *candidates, uint32_t rail,
                             uint64_t *random, bool within_pods, struct seat *seats)
{
    const struct fs_wiring *wiring = candidates->wiring;
    size_t count = 0;
    for (uint32_t port = rail; port < wiring->port_count; port += wiring->run->rail_count) {
        uint64_t pod = within_pods ? pod_of(wiring, wiring->leaves[port]) : 0;
        if (candidates->carriers[port])
            seats[count++] = (struct seat){pod << 32 | fs_random(random) >> 32, port};
    }
    qsort(seats, count, sizeof *seats, compare_seats);
    for (size_t i = 0; i + 1 < count; i += 2) {
        int leaf = wiring->leaves[seats[i].port];
        size_t other = i + 1;
        while (leaf >= 0 && other + 1 < count && wiring->leaves[seats[other].port] == leaf)
            other++;
        /* If only its mates are left, it takes the place of one of an earlier pair. */
        for (size_t k = i; leaf >= 0 && k-- > 0 && wiring->leaves[seats[other].port] == leaf;)
            if (wiring->leaves[seats[k].port] != leaf && wiring->leaves[seats[k ^ 1].port] != leaf)
                other = k;
        struct seat partner = seats[other];
        seats[other] = seats[i + 1];
        seats[i + 1] = partner;
    }
    return count - count % 2;
}

static uint32_t random_label(uint64_t *random)
{
    return FS_FIRST_CHOSEN_LABEL + fs_random_below(random, FS_CHOSEN_LABELS - FS_LABELS_PER_TRACE);
}

static bool add_candidate(struct fs_candidates *candidates, size_t src, size_t dst, uint32_t label)
{
    struct fs_candidate candidate = {.src = (uint32_t)src, .dst = (uint32_t)dst, .label = label};
    if (!fs_wiring_route(candidates->wiring, src, dst, label, &candidate.route) ||
        candidate.route.length == 0)
        return true;
    if (!fs_wiring_route(candidates->wiring, dst, src, label, &candidate.back))
        candidate.back.length = 0;
    if (!FS_RESERVE(candidates->items, candidates->capacity, candidates->count + 1))
        return false;
    candidates->items[candidates->count++] = candidate;
    for (uint32_t i = 0; i < candidate.route.length; i++)
        candidates->leg_count = FS_MAX(candidates->leg_count, candidate.route.legs[i] + 1);
    return true;
}

static bool list_at_random(struct fs_candidates *candidates)
{
    const struct fs_run *run = candidates->wiring->run;
    struct seat *seats = calloc(run->node_count + 1, sizeof *seats);
    bool done = seats != NULL;
    uint64_t random = candidates->seed;
    for (uint32_t turn = 0; done && turn < FREE_ROUNDS * run->rail_count; turn++) {
        size_t count = pair_at_random(candidates, turn % run->rail_count, &random,
                                      turn / run->rail_count % 4 == 0, seats);
        for (size_t i = 0; done && i < count; i++)
            done =
                add_candidate(candidates, seats[i].port, seats[i ^ 1].port, random_label(&random));
    }
    free(seats);
    return done;
}

static bool index_by_leg(struct fs_candidates *candidates)
{
    uint32_t *first = candidates->first = calloc(candidates->leg_count + 2, sizeof *first);
    candidates->by_leg = calloc(candidates->count * FS_MAX_LEGS + 1, sizeof *candidates->by_leg);
    candidates->tries = calloc(candidates->leg_count + 1, 1);
    if (!first || !candidates->by_leg || !candidates->tries)
        return false;
    for (size_t i = 0; i < candidates->count; i++)
        for (uint32_t k = 0; k < candidates->items[i].route.length; k++)
            first[candidates->items[i].route.legs[k] + 2]++;
    for (size_t i = 2; i < candidates->leg_count + 2; i++)
        first[i] += first[i - 1];
    for (uint32_t i = 0; i < candidates->count; i++)
        for (uint32_t k = 0; k < candidates->items[i].route.length; k++)
            candidates->by_leg[first[candidates->items[i].route.legs[k] + 1]++] = i;
    return true;
}

bool fs_candidates_list(struct fs_candidates *candidates)
{
    const struct fs_wiring *wiring = candidates->wiring;
    const struct fs_run *run = wiring->run;
    fs_candidates_clear(candidates);
    candidates->leg_count = wiring->way_count;
    bool done = true;
    for (size_t i = 0; done && wiring->distrust == FS_ROUTES_TRUSTED && i < run->trace_count; i++) {
        const struct fs_trace *trace = &run->traces[i];
        done = add_candidate(candidates, fs_port_index(run, trace->src, trace->rail),
                             fs_port_index(run, trace->dst, trace->rail), trace->label);
    }
    return done &&
           (candidates->count > 0 || wiring->way_count == 0 || list_at_random(candidates)) &&
           index_by_leg(candidates);
}

void fs_candidates_clear(struct fs_candidates *candidates)
{
    free(candidates->items);
    free(candidates->first);
    free(candidates->by_leg);
    free(candidates->tries);
    candidates->items = NULL;
    candidates->first = candidates->by_leg = NULL;
    candidates->tries = NULL;
    candidates->count = candidates->capacity = candidates->leg_count = 0;
}

/* Flows that all share another way too cannot tell the two apart. */
static bool has_enough_flows(const struct fs_candidates *candidates, uint32_t way, const bool *fast)
{
    uint32_t flows = 0;
    struct fs_route shared = {0};
    for (uint32_t i = candidates->first[way]; i < candidates->first[way + 1]; i++) {
        const struct fs_candidate *candidate = &candidates->items[candidates->by_leg[i]];
        if (!fast[candidate->src] || !fast[candidate->dst])
            continue;
        if (flows++ == 0)
            shared = candidate->route;
        for (uint32_t k = shared.length; k-- > 0;)
            if (!fs_legs_hold(candidate->route.legs, candidate->route.length, shared.legs[k]))
                shared.legs[k] = shared.legs[--shared.length];
    }
    return flows >= ENOUGH_FLOWS && shared.length == 1;
}

size_t fs_candidates_short_ways(const struct fs_candidates *candidates, const bool *fast)
{
    size_t count = 0;
    for (uint32_t way = 0; way < candidates->wiring->way_count; way++)
        count += fs_cable_joins_switches(candidates->wiring->fabric, way / 2) &&
                 !fs_cable_is_dead_end(candidates->wiring, way / 2) &&
                 !has_enough_flows(candidates, way, fast);
    return count;
}

/* bnxt_re's firmware picks the source port, and RoCE v1 and iWARP have none to choose. */
static bool is_traceable(const struct fs_run *run, const struct fs_port *port)
{
    const char *gid_type = fs_facts_get(&port->facts, "gid_type");
    const char *driver = fs_facts_get(&port->facts, "driver");
    return run->source == FS_SOURCE_TCP || (strcmp(port->info.link_layer, "Ethernet") == 0 &&
                                            (!gid_type || strcmp(gid_type, "RoCE v2") == 0) &&
                                            (!driver || strncmp(driver, "bnxt", 4) != 0));
}

bool fs_can_trace(const struct fs_run *run, const bool *carriers)
{
    const char *subnets[FS_MAX_RAILS] = {0};
    bool routed = false;
    for (size_t i = 0; i < (size_t)run->node_count * run->rail_count; i++) {
        const char **subnet = &subnets[i % run->rail_count];
        if (!carriers[i])
            continue;
        if (!is_traceable(run, &run->ports[i]))
            return false;
        routed |= *subnet && strcmp(*subnet, run->ports[i].info.subnet) != 0;
        *subnet = run->ports[i].info.subnet;
    }
    return routed;
}

bool fs_plan_chosen_flow(struct fs_step_plan *plan, const struct fs_run *run, size_t src,
                         size_t dst, uint32_t label)
{
    uint32_t rails = run->rail_count;
    if (!fs_step_plan_add(plan, (uint32_t)src / rails, (uint32_t)dst / rails, (uint32_t)src % rails,
                          FS_A_TO_B))
        return false;
    plan->pairs[plan->pair_count - 1].label = label;
    return true;
}

bool fs_plan_traces(const struct fs_candidates *candidates, uint32_t round,
                    struct fs_step_plan *plan)
{
    struct fs_wiring *wiring = candidates->wiring;
    const struct fs_run *run = wiring->run;
    struct seat *seats = calloc(run->node_count + 1, sizeof *seats);
    bool done = seats != NULL;
    bool distances_known = wiring->fabric == &run->fabric && fs_fabric_has_addresses(&run->fabric);
    uint64_t random = fs_mix(fs_mix(candidates->seed) + round);
    plan->step.phase = FS_PHASE_TRACE;
    plan->step.attempt = round;
    for (uint32_t rail = 0; done && rail < run->rail_count; rail++) {
        size_t count = pair_at_random(candidates, rail, &random, false, seats);
        for (size_t i = 0; done && i < count; i += 2) {
            size_t a = seats[i].port, b = seats[i + 1].port;
            done = fs_plan_chosen_flow(plan, run, a, b, random_label(&random));
            if (done && distances_known)
                plan->pairs[plan->pair_count - 1].hop_count =
                    (uint8_t)(fs_wiring_distance(wiring, a, b) + 1);
        }
    }
    free(seats);
    return done;
}
