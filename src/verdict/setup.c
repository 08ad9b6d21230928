/* What kept nodes and ports from being measured. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "model/capacity.h"
#include "verdict/judge.h"

static struct fs_finding *add_setup(struct fs_judge *judge, enum fs_kind kind, int node, int rail,
                                    const char *cause)
{
    struct fs_finding *finding = fs_judge_add(judge, FS_SETUP, kind, node, rail);
    fs_finding_record_cause(finding, *cause ? cause : fs_kind_name(kind));
    return finding;
}

static bool judge_port_states(struct fs_judge *judge, uint32_t node)
{
    static const char *const summaries[FS_PORT_STATE_COUNT] = {
        [FS_PORT_DOWN] = "its link is down",
        [FS_PORT_UNUSABLE] = "it could not be used",
        [FS_PORT_BUSY] = "it carries other traffic, so it was not judged"};
    static const enum fs_kind kinds[FS_PORT_STATE_COUNT] = {[FS_PORT_DOWN] = FS_KIND_DOWN,
                                                            [FS_PORT_UNUSABLE] = FS_KIND_UNUSABLE,
                                                            [FS_PORT_BUSY] = FS_KIND_BUSY};
    bool any = false;
    for (uint32_t rail = 0; rail < judge->run->rail_count; rail++) {
        const struct fs_port_info *port = &fs_run_port(judge->run, node, rail)->info;
        if (!summaries[port->state])
            continue;
        fs_finding_describe(add_setup(judge, kinds[port->state], (int)node, (int)rail, port->cause),
                            "%s", *port->detail ? port->detail : summaries[port->state]);
        any = true;
    }
    return any;
}

static void judge_missing_ports(struct fs_judge *judge, uint32_t node, const uint32_t *present)
{
    const struct fs_run *run = judge->run;
    uint32_t own = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        own += fs_run_port(run, node, rail)->info.state != FS_PORT_ABSENT;
    if (own < judge->options.expect_rails) {
        fs_finding_describe(add_setup(judge, FS_KIND_MISSING_PORT, (int)node, FS_NONE, ""),
                            "it has %u of the %" PRId64 " ports expected", own,
                            judge->options.expect_rails);
        return;
    }
    for (uint32_t rail = 0; run->source != FS_SOURCE_IMPORT && rail < run->rail_count; rail++)
        if (fs_run_port(run, node, rail)->info.state == FS_PORT_ABSENT &&
            2 * present[rail] > run->node_count && !fs_run_rail_is_cable(run, rail))
            fs_finding_describe(add_setup(judge, FS_KIND_MISSING_PORT, (int)node, (int)rail, ""),
                                "it has no port on this rail, where %u of %u nodes have one",
                                present[rail], run->node_count);
}

static void judge_node(struct fs_judge *judge, uint32_t index, const uint32_t *present)
{
    const struct fs_node *node = &judge->run->nodes[index];
    if (node->state == FS_NODE_OK) {
        judge_port_states(judge, index);
        judge_missing_ports(judge, index, present);
    } else if (node->state == FS_NODE_UNRESPONSIVE) {
        struct fs_finding *finding =
            fs_judge_add(judge, FS_SUSPECTS, FS_KIND_UNRESPONSIVE, (int)index, FS_NONE);
        finding->direction = FS_DIRECTION_BOTH;
        fs_finding_record_cause(finding, node->cause);
        fs_finding_describe(finding, "%s", *node->detail ? node->detail : "it stopped answering");
        FS_COPY(finding->next_step, "Check the node's power, console and management network.");
    } else if (node->state == FS_NODE_UNUSABLE &&
               (*node->cause || !judge_port_states(judge, index))) {
        fs_finding_describe(add_setup(judge, FS_KIND_UNUSABLE, (int)index, FS_NONE, node->cause),
                            "%s", *node->detail ? node->detail : "it could not take part");
    }
}

static void note_left_out(struct fs_judge *judge, const char *which)
{
    struct fs_finding *note = fs_judge_add(judge, FS_NOTES, FS_KIND_LEFT_OUT, FS_NONE, FS_NONE);
    fs_finding_describe(note, "ports that training does not use were left out, and not tested");
    fs_judge_evidence(judge, note, "%s", which);
}

void fs_judge_setup(struct fs_judge *judge)
{
    const struct fs_run *run = judge->run;
    uint32_t present[FS_MAX_RAILS] = {0};
    for (uint32_t node = 0; node < run->node_count; node++)
        for (uint32_t rail = 0; rail < run->rail_count; rail++)
            present[rail] += fs_run_port(run, node, rail)->info.state != FS_PORT_ABSENT;
    struct fs_finding *excluded = NULL;
    for (uint32_t node = 0; node < run->node_count; node++)
        judge_node(judge, node, present);
    for (uint32_t node = 0; node < run->node_count; node++) {
        if (run->nodes[node].state != FS_NODE_EXCLUDED)
            continue;
        excluded =
            excluded ? excluded : fs_judge_add(judge, FS_NOTES, FS_KIND_EXCLUDED, FS_NONE, FS_NONE);
        fs_judge_member(judge, excluded, node);
        fs_finding_describe(excluded, "left out on request, and not tested");
    }
    const char *left_out = fs_facts_get(&run->settings, "ports-left-out");
    if (left_out)
        note_left_out(judge, left_out);
    if (run->node_count < judge->options.expect_nodes)
        fs_finding_describe(add_setup(judge, FS_KIND_MISSING_NODES, FS_NONE, FS_NONE, ""),
                            "the run has %u of the %" PRId64 " nodes expected", run->node_count,
                            judge->options.expect_nodes);
}
