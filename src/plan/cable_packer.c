#include "plan/cable_packer.h"

#include <math.h>

#define TAKEN UINT8_MAX

bool fs_packer_port_is_free(const struct fs_packer *packer, size_t port)
{
    const struct fs_plan_options *options = packer->options;
    uint32_t rails = packer->rails | 1U << port % packer->wiring->run->rail_count;
    return packer->candidates->carriers[port] && !packer->busy[port] &&
           (!options->max_pairs || packer->plan->pair_count < options->max_pairs) &&
           (!options->rails_at_once ||
            (uint32_t)__builtin_popcount(rails) <= options->rails_at_once);
}

void fs_packer_add_flow(struct fs_packer *packer, size_t src, size_t dst, uint32_t label)
{
    packer->busy[src] = packer->busy[dst] = true;
    packer->rails |= 1U << src % packer->wiring->run->rail_count;
    packer->failed |= !fs_plan_chosen_flow(packer->plan, packer->wiring->run, src, dst, label);
}

const struct fs_leg_evidence *fs_packer_leg(const struct fs_packer *packer, uint32_t leg)
{
    static const struct fs_leg_evidence untried = {.room = 1};
    return leg < packer->evidence->leg_count ? &packer->evidence->legs[leg] : &untried;
}

bool fs_packer_suspects(const struct fs_packer *packer, uint32_t leg)
{
    return leg < packer->wiring->way_count && fs_way_is_ailing(packer->evidence, leg);
}

bool fs_packer_suspects_any(const struct fs_packer *packer, const struct fs_route *route)
{
    for (uint32_t i = 0; i < route->length; i++)
        if (fs_packer_suspects(packer, route->legs[i]))
            return true;
    return false;
}

/* Acknowledgements must not queue behind data on a slow cable. */
static bool may_hold_a_queue(const struct fs_packer *packer, uint32_t leg)
{
    if (leg < packer->wiring->way_count)
        return fs_packer_suspects(packer, leg);
    return leg < packer->candidates->leg_count && fs_packer_leg(packer, leg)->bad_readings > 0;
}

/* A bundle takes so few flows that they seldom meet. */
uint32_t fs_packer_room(const struct fs_packer *packer, uint32_t leg)
{
    const uint32_t *ways;
    size_t width = fs_wiring_ways(packer->wiring, &leg, &ways);
    return width == 1 ? fs_packer_leg(packer, leg)->room : (uint32_t)(0.75 * sqrt((double)width));
}

/* Where a switch has several names, flows that seem apart may share a cable. */
static bool may_meet_under_other_names(const struct fs_packer *packer,
                                       const struct fs_candidate *candidate)
{
    const struct fs_wiring *wiring = packer->wiring;
    int sender = packer->senders[wiring->leaves[candidate->dst]];
    if (!wiring->traced.has_aliases)
        return false;
    if (candidate->route.length <= 2)
        return sender && sender != wiring->leaves[candidate->src] + 1;
    return sender || packer->rails_with_long_routes >> candidate->src % wiring->run->rail_count & 1;
}

/* Traces alone can show one cable as two, so there a suspect's flow has its leaves to itself. */
static bool needs_its_leaves(const struct fs_packer *packer, const struct fs_route *route)
{
    return fs_wiring_is_traced(packer->wiring) && fs_packer_suspects_any(packer, route);
}

static enum fs_leaf_use *use_of_leaf(const struct fs_packer *packer,
                                     const struct fs_candidate *candidate, int side)
{
    return &packer->leaf_uses[packer->wiring->leaves[side ? candidate->dst : candidate->src]][side];
}

static bool leaves_have_room(const struct fs_packer *packer, const struct fs_candidate *candidate)
{
    enum fs_leaf_use most =
        needs_its_leaves(packer, &candidate->route) ? FS_LEAF_IDLE : FS_LEAF_SHARED;
    return *use_of_leaf(packer, candidate, 0) <= most && *use_of_leaf(packer, candidate, 1) <= most;
}

bool fs_packer_fits(const struct fs_packer *packer, const struct fs_candidate *candidate)
{
    if (!fs_packer_port_is_free(packer, candidate->src) ||
        !fs_packer_port_is_free(packer, candidate->dst))
        return false;
    if (packer->crowding)
        return true;
    if (may_meet_under_other_names(packer, candidate) || !leaves_have_room(packer, candidate))
        return false;
    const struct fs_route *route = &candidate->route;
    for (uint32_t i = 0; i < route->length; i++)
        if (packer->flows[route->legs[i]] >= fs_packer_room(packer, route->legs[i]))
            return false;
    for (uint32_t i = 0; i < candidate->back.length; i++) {
        uint32_t leg = candidate->back.legs[i];
        if (may_hold_a_queue(packer, leg) && packer->flows[leg] > 0 && packer->flows[leg] != TAKEN)
            return false;
    }
    for (uint32_t i = 0; i < route->length; i++) {
        const uint32_t *ways;
        size_t width = fs_wiring_ways(packer->wiring, &route->legs[i], &ways);
        for (size_t k = 0; width > 1 && packer->flows[route->legs[i]] == 0 && k < width; k++)
            if (packer->flows[ways[k]] > 0)
                return false;
    }
    return true;
}

void fs_packer_add(struct fs_packer *packer, struct fs_candidate *candidate)
{
    const struct fs_wiring *wiring = packer->wiring;
    candidate->uses++;
    fs_packer_add_flow(packer, candidate->src, candidate->dst, candidate->label);
    *use_of_leaf(packer, candidate, 0) = *use_of_leaf(packer, candidate, 1) =
        needs_its_leaves(packer, &candidate->route) ? FS_LEAF_RESERVED : FS_LEAF_SHARED;
    bool is_long = candidate->route.length > 2;
    packer->senders[wiring->leaves[candidate->dst]] =
        is_long ? -1 : wiring->leaves[candidate->src] + 1;
    packer->rails_with_long_routes |= (uint32_t)is_long << candidate->src % wiring->run->rail_count;
    for (uint32_t i = 0; i < candidate->route.length; i++) {
        const uint32_t *ways;
        size_t width = fs_wiring_ways(wiring, &candidate->route.legs[i], &ways);
        packer->flows[candidate->route.legs[i]]++;
        for (size_t k = 0; width > 1 && k < width; k++)
            packer->flows[ways[k]] = TAKEN;
    }
    for (uint32_t i = 0; i < candidate->back.length; i++)
        if (may_hold_a_queue(packer, candidate->back.legs[i]))
            packer->flows[candidate->back.legs[i]] = TAKEN;
}
