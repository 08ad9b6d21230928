#include "history/sides.h"

#include <stdlib.h>
#include <string.h>

#include "history/cables.h"
#include "text/json.h"
#include "verdict/cable_json.h"

static bool match_nodes(struct side *side, const struct fs_run *other)
{
    struct fs_names names = {.any_case = true};
    side->same_node = calloc(side->run->node_count + 1, sizeof *side->same_node);
    bool done = side->same_node != NULL;
    int node_of[FS_MAX_NODES] = {0}; /* by name, since two may differ only in case */
    for (uint32_t i = 0; done && i < other->node_count; i++) {
        int name = fs_names_add(&names, other->nodes[i].name);
        done = name >= 0;
        if (done)
            node_of[name] = (int)i;
    }
    for (uint32_t i = 0; done && i < side->run->node_count; i++) {
        int name = fs_names_find(&names, side->run->nodes[i].name);
        side->same_node[i] = name < 0 ? FS_NONE : node_of[name];
    }
    fs_names_clear(&names);
    return done;
}

static void pair_replaced_cards(struct side sides[SIDES])
{
    const struct fs_run *before = sides[BEFORE].run, *after = sides[AFTER].run;
    for (uint32_t port = 0; port < sides[AFTER].ports; port++) {
        int node = sides[AFTER].same_node[port / after->rail_count];
        uint32_t rail = port % after->rail_count;
        if (node < 0 || rail >= before->rail_count || sides[AFTER].twin[port] >= 0)
            continue;
        uint32_t earlier = (uint32_t)node * before->rail_count + rail;
        if (sides[BEFORE].twin[earlier] < 0 &&
            info_at(&sides[AFTER], port)->state != FS_PORT_ABSENT &&
            info_at(&sides[BEFORE], earlier)->state != FS_PORT_ABSENT) {
            sides[AFTER].twin[port] = (int)earlier;
            sides[BEFORE].twin[earlier] = (int)port;
        }
    }
}

bool fs_diff_match(struct side sides[SIDES])
{
    struct fs_names known = {.any_case = true};
    for (int i = 0; i < SIDES; i++)
        sides[i].twin = fs_identify_ports(sides[i].run, &known);
    int(*places)[SIDES] = calloc(known.count + 1, sizeof *places); /* a port's index plus one */
    fs_names_clear(&known);
    bool done = places && sides[BEFORE].twin && sides[AFTER].twin &&
                match_nodes(&sides[BEFORE], sides[AFTER].run) &&
                match_nodes(&sides[AFTER], sides[BEFORE].run);
    for (int i = 0; done && i < SIDES; i++)
        for (uint32_t port = 0; port < sides[i].ports; port++)
            if (sides[i].twin[port] >= 0)
                places[sides[i].twin[port]][i] = (int)port + 1;
    for (int i = 0; done && i < SIDES; i++)
        for (uint32_t port = 0; port < sides[i].ports; port++)
            if (sides[i].twin[port] >= 0)
                sides[i].twin[port] = places[sides[i].twin[port]][!i] - 1;
    if (done)
        pair_replaced_cards(sides);
    free(places);
    return done;
}

/* Where a finding's node and rail are in the other run. The rail is FS_NONE for a whole node. */
static void translate(const struct side *side, const struct side *other,
                      const struct fs_finding *finding, int *node, int *rail)
{
    *node = finding->node == FS_NONE ? FS_NONE : side->same_node[finding->node];
    *rail = finding->rail;
    if (finding->node == FS_NONE || finding->rail == FS_NONE)
        return;
    int twin =
        side->twin[(uint32_t)finding->node * side->run->rail_count + (uint32_t)finding->rail];
    *node = twin < 0 ? FS_NONE : twin / (int)other->run->rail_count;
    *rail = twin < 0 ? FS_NONE : twin % (int)other->run->rail_count;
}

static bool rails_overlap(int a, int b)
{
    return a == b || a == FS_NONE || b == FS_NONE;
}

static bool is_found_in(const struct side *other, const struct fs_finding *finding, int node,
                        int rail)
{
    for (size_t i = 0; i < other->verdict->finding_count; i++) {
        const struct fs_finding *match = &other->verdict->findings[i];
        /* A straggler that has become a suspect is not repaired. */
        bool alike = (finding->list <= FS_SUSPECTS && match->list <= FS_SUSPECTS) ||
                     (match->list == finding->list && match->kind == finding->kind);
        alike &= strcmp(match->cables.device, finding->cables.device) == 0;
        alike &= match->far_rails == finding->far_rails;
        if (alike && match->node == node && (node != FS_NONE || finding->node == FS_NONE) &&
            rails_overlap(match->rail, rail))
            return true;
    }
    return false;
}

static bool is_in_fabric_finding(const struct side *side, int node, int rail)
{
    for (size_t i = 0; i < side->verdict->finding_count; i++) {
        const struct fs_finding *finding = &side->verdict->findings[i];
        if (!fs_finding_harms_members(finding) || !rails_overlap(finding->rail, rail))
            continue;
        for (size_t at = 0; at < finding->member_count; at++)
            if (finding->members[at] == node)
                return true;
    }
    return false;
}

/* Under --verify full a port has cells but no rate, which clears it of all but slowness. */
static bool was_measured_on(const struct side *side, int node, uint32_t rail, bool for_speed)
{
    if (node == FS_NONE)
        return !for_speed || side->verdict->typical_gbps[rail] > 0;
    uint32_t port = (uint32_t)node * side->run->rail_count + rail;
    return fs_port_was_tested(side->run, side->verdict, port) &&
           (!for_speed || side->verdict->scores[port].tx_gbps > 0);
}

static bool was_measured(const struct side *side, int node, int rail, bool for_speed)
{
    for (uint32_t i = 0; i < side->run->rail_count; i++)
        if (rails_overlap(rail, (int)i) && was_measured_on(side, node, i, for_speed))
            return true;
    return false;
}

static const char *fate_of_cables(const struct side sides[SIDES], int side,
                                  const struct fs_finding *finding)
{
    const struct fs_verdict *own = sides[side].verdict, *other = sides[!side].verdict;
    for (size_t i = 0; i < other->finding_count; i++)
        if (fs_findings_share_cable(own, finding, other, &other->findings[i]))
            return side == AFTER ? "remaining" : NULL;
    if (side == AFTER)
        return "new";
    return fs_cables_are_sound_in(own, finding, other) ? "resolved" : "not-retested";
}

/* NULL for a finding that the other side's entry covers. */
static const char *fate_of(const struct side sides[SIDES], int side,
                           const struct fs_finding *finding)
{
    if (finding->cables.count > 0)
        return fate_of_cables(sides, side, finding);
    int node, rail;
    translate(&sides[side], &sides[!side], finding, &node, &rail);
    if (is_found_in(&sides[!side], finding, node, rail))
        return side == AFTER ? "remaining" : NULL;
    if (side == AFTER)
        return "new";
    const struct fs_run *after = sides[AFTER].run;
    if (finding->list <= FS_SUSPECTS && is_in_fabric_finding(&sides[AFTER], node, rail))
        return "remaining";
    bool retested = (finding->node == FS_NONE ? after->mode == FS_MODE_FULL : node != FS_NONE) &&
                    was_measured(&sides[AFTER], node, rail, finding->gbps > 0);
    retested &= fs_run_pattern(after) == fs_run_pattern(sides[BEFORE].run);
    return retested && after->finished ? "resolved" : "not-retested";
}

json_t *fs_diff_findings(const struct side sides[SIDES])
{
    json_t *list = json_array();
    for (int side = BEFORE; side < SIDES; side++) {
        for (size_t i = 0; i < sides[side].verdict->finding_count; i++) {
            const struct fs_finding *finding = &sides[side].verdict->findings[i];
            const char *fate = finding->list == FS_NOTES ? NULL : fate_of(sides, side, finding);
            if (!fate)
                continue;
            const char *node =
                finding->node == FS_NONE ? "" : sides[side].run->nodes[finding->node].name;
            json_t *entry = json_pack(
                "{ss ss ss so so so so so}", "change", fate, "list",
                fs_finding_list_names[finding->list], "kind", fs_kind_name(finding->kind), "node",
                fs_json_label(node), "rail",
                finding->rail == FS_NONE ? json_null() : json_integer(finding->rail), "direction",
                fs_json_label(finding->direction ? fs_direction_names[finding->direction] : ""),
                "cause", fs_json_label(fs_finding_cause(finding)), "summary",
                fs_json_label(finding->summary));
            list = fs_json_append(
                list, fs_json_with_cables(entry, sides[side].verdict, &finding->cables));
        }
    }
    return list;
}
