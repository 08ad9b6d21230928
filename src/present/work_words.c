/* A finding in the few words of one line: which part, which way, what is wrong and what to do. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "present/work_list.h"

#define WRITE(array, ...) snprintf(array, sizeof(array), __VA_ARGS__)

/* The gist of fs_cause_remedy. */
static const char *const cause_actions[FS_CAUSE_RECORDED + 1] = {
    [FS_CAUSE_CORRUPTION] = "Drain the node; swap the card",
    [FS_CAUSE_PORT_DOWN] = "Check cable, optics and switch port",
    [FS_CAUSE_GID_MISMATCH] = "Fix the port's address",
    [FS_CAUSE_PFC_STORM] = "Shut the port; reset the card",
    [FS_CAUSE_MTU_BLACK_HOLE] = "Raise the switch port's MTU",
    [FS_CAUSE_PCIE_DOWNTRAINED] = "Reseat the card and its riser",
    [FS_CAUSE_LINK_SPEED] = "Check port speed; swap the cable",
    [FS_CAUSE_FEC_MISMATCH] = "Set one FEC mode at both ends",
    [FS_CAUSE_BAD_OPTIC] = "Clean the fibre; swap cable or optic",
    [FS_CAUSE_LINK_FLAP] = "Reseat or swap cable and optics",
    [FS_CAUSE_SLOW_RECEIVER] = "Check the card's PCIe path",
    [FS_CAUSE_LOSSY_PRIORITY] = "Use a traffic class with PFC",
    [FS_CAUSE_PFC_HEADROOM] = "Give the lossless class more headroom",
    [FS_CAUSE_PACKET_LOSS] = "Read the switch port's counters",
    [FS_CAUSE_CONGESTION] = "Check the switches, not the nodes",
    [FS_CAUSE_GPU_PATH] = "Check the path from card to GPU",
};

static const char *action_by_kind(const struct fs_finding *finding)
{
    if (finding->inside.count > 0)
        return NULL; /* its own next step fits the part, which need not be a card */
    if (finding->cables.ambiguous)
        return "Take them out one at a time";
    if (finding->cables.count > 0)
        return *finding->cables.device ? "Take the switch out of routing"
                                       : "Reseat or replace cable and optics";
    if (finding->inside.count > 0)
        return finding->inside.ambiguous ? "Check the PCIe parts that are named" : NULL;
    if (finding->kind == FS_KIND_LEAF_FAULT)
        return "Check the switch, not the nodes";
    if (finding->kind == FS_KIND_SLOW_GROUP)
        return "Check this leaf's uplinks";
    if (strcmp(finding->next_step, FS_BAD_PORT_REMEDY) == 0)
        return "Check cable, card and switch port";
    return cause_actions[finding->cause];
}

static void word_action(struct fs_work_item *item, const struct fs_finding *finding)
{
    const char *action = action_by_kind(finding);
    FS_COPY(item->action, action                ? action
                          : *finding->next_step ? finding->next_step
                                                : "Read the evidence");
    char *stop = strstr(item->action, ". ");
    stop = stop ? stop : &item->action[strlen(item->action) - 1];
    if (*stop == '.')
        *stop = '\0';
}

/* A group's own rate is that of one member, so the members' range stands in for it. */
static void word_members(struct fs_work_item *item, const struct fs_finding *finding,
                         const struct fs_verdict *verdict, const struct fs_run *run)
{
    float low = NAN, high = NAN;
    for (size_t i = 0; finding->kind == FS_KIND_LEAF_FAULT && i < finding->member_count; i++) {
        const struct fs_port_score *score =
            &verdict->scores[finding->members[i] * run->rail_count + (uint32_t)finding->rail];
        float share = fminf(score->tx_gbps, score->rx_gbps) / score->baseline_gbps;
        low = fminf(low, share);
        high = fmaxf(high, share);
    }
    if (isfinite(high) && roundf(100 * low) == roundf(100 * high))
        WRITE(item->problem, "%s, %zu ports at %.0f%%", fs_kind_name(finding->kind),
              finding->member_count, 100 * low);
    else if (isfinite(high))
        WRITE(item->problem, "%s, %zu ports at %.0f-%.0f%%", fs_kind_name(finding->kind),
              finding->member_count, 100 * low, 100 * high);
    else
        WRITE(item->problem, "%s, %zu node%s", fs_kind_name(finding->kind), finding->member_count,
              fs_plural(finding->member_count));
}

static void word_problem(struct fs_work_item *item, const struct fs_finding *finding,
                         const struct fs_verdict *verdict, const struct fs_run *run)
{
    const char *kind = fs_kind_name(finding->kind), *cause = fs_finding_cause(finding);
    double percent = 100 * finding->gbps / finding->baseline_gbps;
    if (finding->member_count > 0 && finding->kind != FS_KIND_SLOW_GROUP)
        word_members(item, finding, verdict, run);
    else if (percent > 0 && percent < 100 - verdict->threshold / 2)
        WRITE(item->problem, "%s, at %.0f%%", kind, percent);
    else
        FS_COPY(item->problem, kind);
    size_t used = strlen(item->problem);
    if (*cause && strcmp(cause, kind) != 0 && finding->cause != FS_CAUSE_CORRUPTION)
        snprintf(item->problem + used, sizeof item->problem - used, ": %s", cause);
}

static void name_host_part(struct fs_work_item *item, const struct fs_finding *finding,
                           const struct fs_run *run, const char *rail, const char *rail_key)
{
    const char *node = run->nodes[finding->node].name;
    if (finding->peer != FS_NONE) {
        item->reach = FS_REACH_PATH;
        WRITE(item->part, "path %s <-> %s%s", node, run->nodes[finding->peer].name, rail);
        WRITE(item->key, "%s/%s%s", node, run->nodes[finding->peer].name, rail_key);
        return;
    }
    item->reach = *rail || run->rail_count == 1 ? FS_REACH_PORT : FS_REACH_NODE;
    WRITE(item->part, "%s%s", node, rail);
    WRITE(item->key, "%s%s", node, rail_key);
    if (finding->inside.count == 0)
        return;
    const struct fs_host_part *part =
        &run->hosts[finding->node].parts[finding->inside.items[0].part];
    char others[32] = "";
    if (finding->inside.count > 1)
        WRITE(others, " %s %zu more", finding->inside.ambiguous ? "or" : "and",
              finding->inside.count - 1);
    WRITE(item->part, "%s%s: %s%s", node, rail, fs_host_part_text(part).text, others);
    WRITE(item->key, "%s%s/%s", node, rail_key, part->name);
}

static void name_cables(struct fs_work_item *item, const struct fs_finding_cables *cables,
                        const struct fs_verdict *verdict)
{
    const struct fs_cable_score *first = &verdict->cables.items[cables->items->cable];
    const struct fs_cable_end *end = &first->ends[0];
    item->reach = FS_REACH_CABLE;
    if (cables->count == 1) {
        WRITE(item->part, "%s", fs_cable_text(first, cables->items->directions).text);
        WRITE(item->key, "%s:%s", end->name, *end->port ? end->port : first->ends[1].name);
        item->direction = cables->items->directions == FS_DUPLEX ? "both ways" : "one way";
        return;
    }
    bool one_switch = true;
    for (size_t i = 1; i < cables->count; i++)
        one_switch &= !strcmp(verdict->cables.items[cables->items[i].cable].ends->name, end->name);
    WRITE(item->part, "%s%zu %s %s", cables->ambiguous ? "one of " : "", cables->count,
          one_switch ? "uplinks of" : "cables, the first at", end->name);
    WRITE(item->key, "%s:%s+%zu", end->name, end->port, cables->count - 1);
}

static void name_leaf(struct fs_work_item *item, const struct fs_finding *finding,
                      const struct fs_run *run, const char *rail, const char *rail_key)
{
    bool named = finding->switches.count == 1, uplinks = finding->kind == FS_KIND_SLOW_GROUP;
    const char *name = named ? finding->switches.names[0] : run->nodes[finding->members[0]].name;
    item->reach = uplinks ? FS_REACH_CABLE : FS_REACH_SWITCH;
    WRITE(item->part, "%s%s %s%s", uplinks ? "uplinks of " : "", named ? "switch" : "the leaf of",
          name, rail);
    WRITE(item->key, "%s%s%s%s", named ? "" : "leaf-of-", name, rail_key,
          uplinks ? "/uplinks" : "");
}

static void name_part(struct fs_work_item *item, const struct fs_finding *finding,
                      const struct fs_verdict *verdict, const struct fs_run *run)
{
    const struct fs_finding_cables *cables = &finding->cables;
    char rail[20] = "", rail_key[20] = "";
    if (finding->rail != FS_NONE) {
        WRITE(rail, " rail %d", finding->rail);
        WRITE(rail_key, "/rail%d", finding->rail);
    }
    if (finding->node == FS_NONE && __builtin_popcount(finding->far_rails) == 1) {
        WRITE(rail, " rails %d and %d", finding->rail % FS_MAX_RAILS,
              __builtin_ctz(finding->far_rails));
        WRITE(rail_key, "/rails%d-%d", finding->rail % FS_MAX_RAILS,
              __builtin_ctz(finding->far_rails));
    }
    bool of_leaf = finding->kind == FS_KIND_LEAF_FAULT || finding->kind == FS_KIND_SLOW_GROUP ||
                   finding->switches.count > 0;
    if (finding->node != FS_NONE) {
        name_host_part(item, finding, run, rail, rail_key);
    } else if (*cables->device) {
        item->reach = FS_REACH_SWITCH;
        WRITE(item->part, "switch %s", cables->device);
        FS_COPY(item->key, cables->device);
    } else if (cables->count > 0) {
        name_cables(item, cables, verdict);
    } else if (*cables->far_end.name) {
        item->reach = FS_REACH_PORT;
        WRITE(item->part, "%s%s%s port %s", finding->part, *finding->part ? " at " : "",
              cables->far_end.name, cables->far_end.port);
        WRITE(item->key, "%s:%s", cables->far_end.name, cables->far_end.port);
    } else if (of_leaf && finding->member_count > 0) {
        name_leaf(item, finding, run, rail, rail_key);
    } else if (*finding->part) {
        item->reach = FS_REACH_CABLE;
        FS_COPY(item->part, finding->part);
        FS_COPY(item->key, finding->part);
    } else {
        item->reach = FS_REACH_RAIL;
        FS_COPY(item->part, *rail                   ? rail + 1
                            : finding->member_count ? "several nodes"
                                                    : "the whole run");
        WRITE(item->key, "%s%s", fs_kind_name(finding->kind), rail_key);
    }
}

void fs_work_item_word(struct fs_work_item *item, const struct fs_verdict *verdict,
                       const struct fs_run *run)
{
    static const char *const directions[] = {"", "sending", "receiving", "both ways"};
    const struct fs_finding *finding = item->findings[0];
    item->direction = directions[finding->direction];
    name_part(item, finding, verdict, run);
    word_problem(item, finding, verdict, run);
    word_action(item, finding);
}
