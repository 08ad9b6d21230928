/* Between switchless nodes a port has one partner, so a fault belongs to the pair and its cable. */
#include "base/text.h"
#include "model/capacity.h"
#include "verdict/judge.h"

static int far_end(const struct fs_run *run, const struct fs_finding *finding)
{
    if (finding->rail == FS_NONE || !fs_run_rail_is_cable(run, (uint32_t)finding->rail))
        return FS_NONE;
    for (uint32_t node = 0; node < run->node_count; node++)
        if ((int)node != finding->node &&
            fs_run_port(run, node, (uint32_t)finding->rail)->info.state != FS_PORT_ABSENT)
            return (int)node;
    return FS_NONE;
}

static void name_the_pair(struct fs_finding *finding, const char *far)
{
    if (finding->kind == FS_KIND_SLOW)
        fs_finding_describe(
            finding, "%s against %s over its cable to %s; the cable or either end is at fault",
            fs_rate_text(finding->gbps).text, fs_rate_text(finding->baseline_gbps).text, far);
    else if (finding->kind == FS_KIND_UNREACHABLE)
        fs_finding_describe(
            finding, "no data moved over its cable to %s; the cable or either end is at fault",
            far);
}

void fs_judge_switchless(struct fs_judge *judge)
{
    for (size_t i = 0; i < judge->verdict->finding_count; i++) {
        struct fs_finding *finding = &judge->verdict->findings[i];
        bool of_pair = finding->list == FS_SUSPECTS ||
                       (finding->list == FS_FABRIC && finding->peer != FS_NONE);
        int far = of_pair ? far_end(judge->run, finding) : FS_NONE;
        if (far == FS_NONE)
            continue;
        name_the_pair(finding, judge->run->nodes[far].name);
        FS_COPY(finding->next_step, "Replace this cable. If the fault stays, plug each end into "
                                    "another node, and see which card it follows.");
    }
}
