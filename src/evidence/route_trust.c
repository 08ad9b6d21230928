/* Whether the rates bear the routes out. Those that they contradict would name the wrong cable. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "evidence/cable_loads.h"

#define FEWEST 3

static bool carried_too_much(const struct fs_cable_evidence *evidence)
{
    return 2 * evidence->overfull > evidence->crowded ||
           (evidence->overfull >= FEWEST && 50 * evidence->overfull > evidence->crowded);
}

/* Flows that should have been apart fell to half, as if they met, and those inside a leaf did not.
 */
static bool met_unforeseen(const struct fs_cable_evidence *evidence)
{
    double ends = 0, worst_port = 0;
    for (size_t port = 0; port < evidence->wiring->port_count; port++) {
        ends += evidence->ends[port].halved;
        worst_port = fmax(worst_port, evidence->ends[port].halved);
    }
    double halved = ends / 2 - worst_port;
    double near_share = (double)evidence->near_halved / ((double)evidence->near_readings + 1);
    return halved >= FEWEST &&
           halved > (0.03 + 3 * near_share) * (double)evidence->certain_readings;
}

/* One cable seemed to hold several flows, but not while its neighbours did too. */
static bool room_was_shared(const struct fs_cable_evidence *evidence)
{
    size_t filled = 0, fell_short = 0;
    for (uint32_t way = 0; evidence->room_learned && way < evidence->wiring->way_count; way++) {
        filled += evidence->legs[way].filled;
        fell_short += evidence->legs[way].fell_short;
    }
    return fell_short >= FEWEST && 4 * fell_short > filled;
}

/* Packets that are sprayed over a switch's uplinks make them all look as bad as one is. */
static bool uplinks_ail_together(const struct fs_cable_evidence *evidence, uint32_t device)
{
    const struct fs_wiring *wiring = evidence->wiring;
    for (uint32_t inward = 0; inward < 2; inward++) {
        size_t ailing = 0, sound = 0;
        for (uint32_t i = wiring->first_ways[device]; i < wiring->first_ways[device + 1]; i++) {
            uint32_t way = wiring->ways[i];
            if (wiring->tiers[fs_way_to(wiring->fabric, way)->device] <= wiring->tiers[device])
                continue;
            ailing += fs_way_is_ailing(evidence, way ^ inward) &&
                      evidence->legs[way ^ inward].bad_readings >=
                          (fs_cables_outran_ports(evidence) ? 1 : FEWEST);
            sound += fs_way_is_sound(evidence, way ^ inward);
        }
        if (ailing >= 2 && (sound == 0 || fs_cables_outran_ports(evidence) ||
                            (evidence->room_learned && ailing >= sound)))
            return true;
    }
    return false;
}

/* A fabric in which nearly every cable seems bad has more likely sent its packets another way. */
static bool nearly_all_ail(const struct fs_cable_evidence *evidence)
{
    size_t ailing = 0, sound = 0;
    for (uint32_t way = 0; way < evidence->wiring->way_count; way++) {
        if (!fs_cable_joins_switches(evidence->wiring->fabric, way / 2))
            continue;
        ailing += fs_way_is_ailing(evidence, way);
        sound += fs_way_is_sound(evidence, way);
    }
    return ailing > 4 * FEWEST && ailing > 3 * sound;
}

static bool looks_sprayed(const struct fs_cable_evidence *evidence)
{
    const struct fs_wiring *wiring = evidence->wiring;
    size_t leaves = 0, others = 0;
    for (uint32_t device = 0; device < wiring->fabric->device_count; device++)
        *(wiring->tiers[device] == 1 ? &leaves : &others) += uplinks_ail_together(evidence, device);
    if (fs_cables_outran_ports(evidence) || evidence->room_learned)
        return leaves + others > 0;
    /* A sweep has no crowds to put its routes to the test. One slow spine may show in two pods. */
    return !evidence->chosen && (leaves > 0 || others > 2);
}

/* Slowness that no cable on its routes explains, yet that gathers on the ports of one leaf. */
static bool gathers_on_a_leaf(const struct fs_cable_evidence *evidence, bool *gathers)
{
    const struct fs_wiring *wiring = evidence->wiring;
    struct leaf {
        double unexplained, readings, worst_port;
    } all = {0}, *leaves = calloc(wiring->fabric->device_count + 1, sizeof *leaves);
    if (!leaves)
        return false;
    for (size_t port = 0; port < wiring->port_count; port++) {
        const struct fs_end_evidence *end = &evidence->ends[port];
        if (wiring->leaves[port] < 0)
            continue;
        struct leaf *both[] = {&all, &leaves[wiring->leaves[port]]};
        for (size_t i = 0; i < FS_COUNT(both); i++) {
            both[i]->unexplained += end->unexplained;
            both[i]->readings += end->readings[0] + end->readings[1];
            both[i]->worst_port = fmax(both[i]->worst_port, end->unexplained);
        }
    }
    for (size_t i = 0; i < wiring->fabric->device_count; i++) {
        const struct leaf *leaf = &leaves[i];
        /* Each of its readings counts at the far end too. */
        double elsewhere = fmax(all.unexplained - 2 * leaf->unexplained, 0) + 1;
        double by_chance =
            leaf->readings * elsewhere / (fmax(all.readings - 2 * leaf->readings, 0) + 1);
        *gathers |= leaf->unexplained - leaf->worst_port > 4 * by_chance + 6;
    }
    free(leaves);
    return true;
}

bool fs_rates_belie_routes(const struct fs_cable_evidence *evidence, bool *belied)
{
    *belied = carried_too_much(evidence) || met_unforeseen(evidence) || room_was_shared(evidence) ||
              looks_sprayed(evidence) || nearly_all_ail(evidence);
    return gathers_on_a_leaf(evidence, belied);
}
