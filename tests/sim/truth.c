#include "tests/sim/truth.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SICK_FACTOR 0.7
#define HELD_BACK_FACTOR 0.85

static bool *swept(const struct sim_truth *truth, uint32_t a, uint32_t b, uint32_t rail)
{
    return &truth->swept[((size_t)rail * truth->fabric->nodes + a) * truth->fabric->nodes + b];
}

bool sim_truth_create(struct sim_truth *truth, const struct sim_fabric *fabric,
                      const struct fs_run *run)
{
    *truth = (struct sim_truth){
        fabric, run, calloc((size_t)fabric->rails * fabric->nodes * fabric->nodes, sizeof(bool))};
    for (size_t i = 0; truth->swept && i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (run->steps[cell->step].phase != FS_PHASE_SWEEP)
            continue;
        /* The diagonal says that a port was measured at all. */
        *swept(truth, cell->src, cell->dst, cell->rail) = true;
        *swept(truth, cell->src, cell->src, cell->rail) = true;
        *swept(truth, cell->dst, cell->dst, cell->rail) = true;
    }
    return truth->swept != NULL;
}

void sim_truth_clear(struct sim_truth *truth)
{
    free(truth->swept);
}

bool sim_was_measured(const struct sim_truth *truth, uint32_t node, uint32_t rail)
{
    return *swept(truth, node, node, rail);
}

/* A healthy port, on a healthy switch, whose link is no slower than the node's. */
static bool is_fit_partner(const struct sim_truth *truth, uint32_t node, uint32_t peer,
                           uint32_t rail)
{
    const struct sim_port *port = sim_port(truth->fabric, peer, rail);
    return peer != node && sim_was_measured(truth, peer, rail) && port->fault == SIM_NO_FAULT &&
           sim_leaf(truth->fabric, peer, rail)->ports == 1 &&
           port->link_gbps >= sim_port(truth->fabric, node, rail)->link_gbps;
}

static bool has_sound_uplinks(const struct sim_leaf *leaf)
{
    return leaf->uplinks == 1 && !leaf->bad_cable;
}

static bool design_slows_far_pairs(const struct sim_shape *shape)
{
    return shape->oversubscription > 1 || shape->far_limit < 1 ||
           (shape->pod_size && shape->core_oversubscription > 1);
}

static bool is_free_path(const struct sim_fabric *fabric, uint32_t a, uint32_t b, uint32_t rail)
{
    return !sim_is_far(fabric, a, b, rail) || (!design_slows_far_pairs(&fabric->shape) &&
                                               has_sound_uplinks(sim_leaf(fabric, a, rail)) &&
                                               has_sound_uplinks(sim_leaf(fabric, b, rail)));
}

static bool has_true_topology(const struct sim_shape *shape)
{
    return shape->topology && shape->unlisted_percent == 0 && shape->misplaced_percent == 0 &&
           !(shape->rail_leaves && shape->rails > 1);
}

static bool has_lone_port(const struct sim_truth *truth, uint32_t rail)
{
    for (uint32_t node = 0; node < truth->fabric->nodes; node++) {
        bool lone = sim_was_measured(truth, node, rail);
        for (uint32_t peer = 0; lone && peer < truth->fabric->nodes; peer++)
            lone = peer == node || sim_is_far(truth->fabric, node, peer, rail);
        if (lone)
            return true;
    }
    return false;
}

bool sim_is_decidable(const struct sim_truth *truth, uint32_t node, uint32_t rail)
{
    const struct sim_fabric *fabric = truth->fabric;
    const struct fs_run *run = truth->run;
    bool retested = run->source != FS_SOURCE_IMPORT;
    bool told = has_true_topology(&fabric->shape);
    uint32_t partners = 0, mates = 0, alike = 0, measured = 0;
    for (uint32_t peer = 0; peer < fabric->nodes; peer++) {
        measured += sim_was_measured(truth, peer, rail);
        alike += sim_was_measured(truth, peer, rail) &&
                 sim_port(fabric, peer, rail)->factor == sim_port(fabric, node, rail)->factor;
        if (!is_fit_partner(truth, node, peer, rail))
            continue;
        bool met = *swept(truth, node, peer, rail);
        partners += (met || retested) && is_free_path(fabric, node, peer, rail);
        mates += (met || (retested && (told || fabric->leaf_count == 1))) &&
                 !sim_is_far(fabric, node, peer, rail);
    }
    /*
     * With only rates to go by, most ports at one rate may be many leaves behind one limit. And
     * where some port is alone on its leaf, any slow one may be that port.
     */
    bool may_be_leaves =
        fabric->shape.no_latency && !told && (2 * alike > measured || has_lone_port(truth, rail));
    return partners >= 3 && mates >= 2 && !may_be_leaves &&
           sim_leaf(fabric, node, rail)->ports == 1 &&
           (run->mode != FS_MODE_NODES || run->nodes[node].target);
}

bool sim_met_a_mate(const struct sim_truth *truth, uint32_t node, uint32_t rail)
{
    for (uint32_t peer = 0; peer < truth->fabric->nodes; peer++)
        if (*swept(truth, node, peer, rail) && !sim_is_far(truth->fabric, node, peer, rail) &&
            is_fit_partner(truth, node, peer, rail))
            return true;
    return false;
}

bool sim_is_alone_unseen(const struct sim_truth *truth, uint32_t node, uint32_t rail)
{
    const struct sim_fabric *fabric = truth->fabric;
    const struct sim_shape *shape = &fabric->shape;
    bool near = false, far = false, sound_near = false, sound_far = false;
    for (uint32_t a = 0; a < fabric->nodes; a++) {
        for (uint32_t b = 0; b < fabric->nodes; b++) {
            if (a == b || !*swept(truth, a, b, rail))
                continue;
            bool crosses = sim_is_far(fabric, a, b, rail);

            /* Uplinks that are cut give no latency. */
            if (crosses &&
                sim_leaf(fabric, a, rail)->uplinks * sim_leaf(fabric, b, rail)->uplinks == 0)
                continue;
            *(crosses ? &far : &near) = true;
            if (is_fit_partner(truth, node, a, rail) && is_fit_partner(truth, node, b, rail))
                *(crosses ? &sound_far : &sound_near) = true;
        }
    }
    bool by_file = false;
    for (uint32_t other = 1; other < fabric->nodes; other++)
        by_file |= *truth->run->nodes[other].leaf &&
                   strcmp(truth->run->nodes[other].leaf, truth->run->nodes[node].leaf) != 0;
    bool by_latency = !shape->no_latency && near && far;
    bool by_rate = design_slows_far_pairs(shape) && sound_near && sound_far;
    return !sim_met_a_mate(truth, node, rail) && !by_file && !by_latency && !by_rate;
}

/* Whether a pair was measured between two leaves that both have sound uplinks. */
static bool has_sound_leaves(const struct sim_truth *truth, uint32_t rail)
{
    const struct sim_fabric *fabric = truth->fabric;
    for (uint32_t a = 0; a < fabric->nodes; a++)
        for (uint32_t b = 0; b < a; b++)
            if (*swept(truth, a, b, rail) && sim_is_far(fabric, a, b, rail) &&
                has_sound_uplinks(sim_leaf(fabric, a, rail)) &&
                has_sound_uplinks(sim_leaf(fabric, b, rail)))
                return true;
    return false;
}

/* Whether two healthy ports met, and so showed what the slow ones should reach. */
static bool shows_full_rate(const struct sim_truth *truth, uint32_t node, uint32_t rail)
{
    for (uint32_t a = 0; a < truth->fabric->nodes; a++)
        for (uint32_t b = 0; b < a; b++)
            if (*swept(truth, a, b, rail) && is_fit_partner(truth, node, a, rail) &&
                is_fit_partner(truth, node, b, rail))
                return true;
    return false;
}

bool sim_ran_sick(const struct sim_truth *truth, uint32_t node, uint32_t rail)
{
    const struct sim_port *port = sim_port(truth->fabric, node, rail);
    const struct sim_leaf *leaf = sim_leaf(truth->fabric, node, rail);
    bool dead = port->fault == SIM_DEAD || port->fault == SIM_STALLED || port->fault == SIM_DIES;
    if (!sim_was_measured(truth, node, rail))
        return false;
    /* An import knows no link speeds to go by. */
    if (truth->run->source == FS_SOURCE_IMPORT && port->fault <= SIM_RX &&
        !shows_full_rate(truth, node, rail))
        return false;
    /* Among cards of half the speed, a node's only link that has trained down runs as its like do.
     */
    if (port->fault == SIM_DOWNTRAINED && truth->fabric->shape.half_speed_percent > 0 &&
        truth->fabric->rails == 1)
        return false;
    if (dead || leaf->ports <= SICK_FACTOR ||
        (port->fault <= SIM_LAST_STRAGGLER && port->factor <= SICK_FACTOR))
        return true;
    return !has_sound_uplinks(leaf) && leaf->mended_far_gbps > 0 &&
           leaf->far_gbps <= SICK_FACTOR * leaf->mended_far_gbps && has_sound_leaves(truth, rail);
}

bool sim_was_held_back(const struct sim_truth *truth, uint32_t node, uint32_t rail)
{
    const struct sim_port *port = sim_port(truth->fabric, node, rail);
    return sim_was_measured(truth, node, rail) &&
           fmin(port->best_gbps[0], port->best_gbps[1]) < HELD_BACK_FACTOR * port->gbps;
}
