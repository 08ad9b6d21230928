#include "rails/switchless.h"

#include <stdlib.h>
#include <string.h>

#include "rails/survey.h"

#define MOST_PORTS 1024 /* bounds the comparing of pairs, far past the limit on rails */

struct end {
    struct fs_rail_candidate *candidate;
    const struct end *far; /* the only other port in its subnet, if that is on another node */
    bool switched;         /* its subnet has more */
};

static bool is_ethernet(const struct end *end)
{
    return strcmp(end->candidate->port->link_layer, "Ethernet") == 0;
}

static bool are_twins(const struct end *a, const struct end *b)
{
    return fs_port_position_compare(a->candidate->port, b->candidate->port) == 0;
}

static void find_far_end(struct end *end, const struct end *ends, size_t count)
{
    const char *subnet = end->candidate->port->subnet;
    size_t others = 0;
    for (const struct end *other = ends; *subnet && other < ends + count; other++) {
        if (other != end && is_ethernet(other) &&
            strcmp(other->candidate->port->subnet, subnet) == 0) {
            end->far = other;
            others++;
        }
    }
    end->switched = others > 1;
    if (others != 1 || !is_ethernet(end) || end->far->candidate->node == end->candidate->node)
        end->far = NULL;
}

/* A subnet of two is no cable where the same port of other nodes is on a switch. */
static bool has_switched_twin(const struct end *end, const struct end *ends, size_t count)
{
    for (const struct end *other = ends; other < ends + count; other++)
        if (other->switched && are_twins(end, other))
            return true;
    return false;
}

/*
 * Routed leaves of two nodes look like cables too, but each node then has one partner. Three nodes
 * with two bad addresses have several, but one subnet for each position.
 */
static bool is_switchless(const struct end *ends, size_t count)
{
    bool several_partners = false, position_reused = false;
    for (const struct end *a = ends; a < ends + count; a++) {
        for (const struct end *b = ends; a->far && b < a; b++) {
            if (!b->far || b == a->far)
                continue;
            several_partners |= a->candidate->node == b->candidate->node &&
                                a->far->candidate->node != b->far->candidate->node;
            position_reused |= are_twins(a, b);
        }
    }
    return several_partners && position_reused;
}

static bool is_loose_end(const struct end *end, const struct end *ends, size_t count)
{
    size_t twins = 0, cabled = 0;
    for (const struct end *other = ends; other < ends + count; other++) {
        twins += other != end && are_twins(end, other);
        cabled += other->far && are_twins(end, other);
    }
    return cabled > 0 && (2 * cabled >= twins || fs_port_in_use(end->candidate->port));
}

static uint32_t number_cables(const struct end *ends, size_t count)
{
    uint32_t cables = 0;
    for (const struct end *end = ends; end < ends + count; end++) {
        struct fs_rail_candidate *candidate = end->candidate;
        struct fs_port_info *port = candidate->port;
        if (!end->far && !is_loose_end(end, ends, count))
            continue;
        candidate->switchless = true;
        candidate->rail = end->far && end->far < end ? end->far->candidate->rail : (int)cables++;
        if (!end->far && port->state == FS_PORT_OK)
            fs_port_set_aside(port, FS_PORT_UNUSABLE, "wrong-subnet",
                              "%s is alone in %s; check the address at both ends of its cable, "
                              "and that the node at the far end is in this job",
                              fs_port_name(port), port->subnet);
    }
    return cables;
}

bool fs_switchless_find(struct fs_rail_candidate *candidates, size_t count, uint32_t *cables)
{
    *cables = 0;
    if (count > MOST_PORTS)
        return true;
    struct end *ends = calloc(count + 1, sizeof *ends);
    if (!ends)
        return false;
    for (size_t i = 0; i < count; i++)
        ends[i].candidate = &candidates[i];
    for (size_t i = 0; i < count; i++)
        find_far_end(&ends[i], ends, count);
    for (size_t i = 0; i < count; i++)
        if (ends[i].far && has_switched_twin(&ends[i], ends, count))
            ends[i].far = ends[ends[i].far - ends].far = NULL;
    if (is_switchless(ends, count))
        *cables = number_cables(ends, count);
    free(ends);
    return true;
}
