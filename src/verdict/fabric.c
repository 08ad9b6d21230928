/* Trouble between the ports: paths and groups. What is even and by design is only a note. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/judge.h"

#define FEWEST_GROUP_CELLS 16
#define GROUP_MARGIN 0.94f /* on top of the limit: leaves differ in load more than ports do */

static bool has_bad_end(const struct fs_judge *judge, uint32_t rail, const struct fs_path *path)
{
    return fs_port_is_proven_bad(judge->cases, path->src, rail) ||
           fs_port_is_proven_bad(judge->cases, path->dst, rail);
}

static bool is_in_doubt(const struct fs_judge *judge, uint32_t rail, uint32_t node)
{
    const struct fs_port_case *item = judge->cases->rails[rail].by_node[node];
    return item && !fs_case_recovered(item);
}

static struct fs_finding *add_path(struct fs_judge *judge, uint32_t rail,
                                   const struct fs_path *path, enum fs_finding_list list)
{
    bool failed = isnan(path->gbps);
    struct fs_finding *finding = fs_judge_add(
        judge, list, failed ? FS_KIND_FAILED_PATH : FS_KIND_SLOW_PATH, path->src, (int)rail);
    finding->peer = path->dst;
    finding->gbps = path->gbps;
    finding->baseline_gbps = path->expected_gbps;
    bool in_doubt = is_in_doubt(judge, rail, path->src) || is_in_doubt(judge, rail, path->dst);
    const char *ports =
        in_doubt ? "retests have not cleared both ports" : "both ports are fine with others";
    if (failed)
        fs_finding_describe(finding, "this pair failed (%s); %s", fs_status_names[path->status],
                            ports);
    else
        fs_finding_describe(finding, "%s against %s on like paths; %s",
                            fs_rate_text(path->gbps).text, fs_rate_text(path->expected_gbps).text,
                            ports);
    if (list == FS_FABRIC)
        FS_COPY(finding->next_step, in_doubt
                                        ? "Test both nodes again with --nodes."
                                        : "Check the switches, links and routes between the two.");
    return finding;
}

/* In a soak, which is there to catch rare faults, one failure is enough. */
static void judge_failed_path(struct fs_judge *judge, uint32_t rail, const struct fs_path *path,
                              enum fs_outcome outcome)
{
    bool soak = fs_is_soak(judge->run);
    struct fs_finding *finding =
        add_path(judge, rail, path, outcome == FS_CLEARED && !soak ? FS_NOTES : FS_FABRIC);
    if (outcome == FS_CLEARED || outcome == FS_PROVEN_DEAD)
        fs_judge_evidence(judge, finding, "it %s when retested",
                          outcome == FS_CLEARED ? "worked" : "failed again");
}

/* Once one path is proven, others that were slow in two retests need no third. */
static bool stays_slow(const struct fs_rail_cases *cases, uint32_t index)
{
    const struct fs_trials *own = &cases->paths[index];
    for (uint32_t i = 0; own->outcome == FS_OPEN && own->count >= 2 && i < FS_RETESTED_PATHS; i++)
        if (cases->paths[i].outcome == FS_PROVEN_SLOW)
            return true;
    return own->outcome == FS_PROVEN_SLOW || own->outcome == FS_PROVEN_DEAD;
}

static void summarise_slow_cells(struct fs_judge *judge, uint32_t index, uint32_t cleared)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    bool imported = fs_is_bare_matrix(judge->run);
    struct fs_finding *finding =
        fs_judge_add(judge, imported ? FS_FABRIC : FS_NOTES,
                     imported ? FS_KIND_SLOW_PATHS : FS_KIND_DIPS, FS_NONE, (int)index);
    fs_finding_describe(finding,
                        "%" PRIu64 " of %" PRIu64 " cells between healthy ports were slow, "
                        "scattered as ECMP collisions or passing dips leave them",
                        rail->slow_cells, rail->compared_cells);
    if (imported)
        FS_COPY(finding->next_step, "Sweep these nodes: retests tell a bad link from collisions.");
    else if (cleared)
        fs_judge_evidence(judge, finding, "%u of the worst pairs recovered when retested", cleared);
    else
        fs_judge_evidence(judge, finding, "none of them was cleared by a retest");
    for (uint32_t i = 0, listed = 0; imported && i < rail->path_count && listed < 8; i++) {
        const struct fs_path *path = &rail->paths[i];
        if (isnan(path->gbps))
            continue;
        fs_judge_evidence(judge, finding, "%s to %s: %s against %s",
                          judge->run->nodes[path->src].name, judge->run->nodes[path->dst].name,
                          fs_rate_text(path->gbps).text, fs_rate_text(path->expected_gbps).text);
        listed++;
    }
}

static void judge_paths(struct fs_judge *judge, uint32_t index)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    const struct fs_rail_cases *cases = &judge->cases->rails[index];
    uint32_t cleared = 0;
    uint64_t reported_cells = 0;
    for (uint32_t i = 0; i < rail->path_count; i++) {
        bool retested = i < FS_RETESTED_PATHS;
        enum fs_outcome outcome = retested ? cases->paths[i].outcome : FS_OPEN;
        if (has_bad_end(judge, index, &rail->paths[i])) {
            reported_cells += isnan(rail->paths[i].gbps) ? 0 : 2;
        } else if (isnan(rail->paths[i].gbps)) {
            judge_failed_path(judge, index, &rail->paths[i], outcome);
        } else if (retested && stays_slow(cases, i)) {
            fs_judge_evidence(judge, add_path(judge, index, &rail->paths[i], FS_FABRIC),
                              "still slow in %u retests with new flow labels, last at %s",
                              cases->paths[i].count, fs_rate_text(cases->paths[i].gbps).text);
            reported_cells += 2;
        } else {
            cleared += outcome == FS_CLEARED;
        }
    }
    if (rail->slow_cells > reported_cells)
        summarise_slow_cells(judge, index, cleared);
    if (rail->path_count == FS_LISTED_PATHS && isnan(rail->paths[FS_LISTED_PATHS - 1].gbps))
        fs_finding_describe(
            fs_judge_add(judge, FS_FABRIC, FS_KIND_FAILED_PATHS, FS_NONE, (int)index),
            "%" PRIu64 " cells failed between ports that work; %d pairs are listed",
            rail->failed_path_cells, FS_LISTED_PATHS);
}

/* What groups of about this size or more reach: a fuller leaf loads its uplinks more. */
static float reach_of_like_groups(const struct fs_rail_survey *rail, uint32_t index, float *values)
{
    const struct fs_group *own = &rail->groups[index];
    size_t count = 0;
    for (uint32_t other = 0; other < rail->group_count; other++) {
        const struct fs_group *group = &rail->groups[other];
        /* The rates showed no leaves but this one, so the rest is several with nothing to pay. */
        if (rail->group_source == FS_GROUPS_BY_RATE && rail->group_count == 2 && other != index)
            return group->size >= 2 * own->size ? 1 : NAN;
        if (other != index && group->reach > 0 && 10 * group->ports >= 9 * own->ports)
            values[count++] = group->reach;
    }
    return count > 0 && rail->group_count > 2 ? fs_quantile(values, count, 0.5) : NAN;
}

/* Of two leaves that are slow towards each other on every rail, neither is broken. */
static bool is_by_design(const struct fs_survey *survey, const struct fs_rail_survey *rail)
{
    uint32_t alike = 0;
    for (uint32_t index = 0; index < survey->run->rail_count; index++)
        alike += survey->rails[index].usual * rail->limit < rail->usual;
    return rail->group_count == 2 && alike > 1 && alike == survey->run->rail_count;
}

static bool judge_group(struct fs_judge *judge, uint32_t index, uint32_t number, float *values)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    const struct fs_group *group = &rail->groups[number];
    float expected = reach_of_like_groups(rail, number, values);
    if (group->cells < FEWEST_GROUP_CELLS || group->size < 2 || is_by_design(judge->survey, rail) ||
        (rail->group_count > 3 && group->usual >= rail->limit * rail->usual) ||
        !(group->reach < rail->limit * GROUP_MARGIN * expected))
        return false;
    struct fs_finding *finding =
        fs_judge_add(judge, FS_FABRIC, FS_KIND_SLOW_GROUP, FS_NONE, (int)index);
    uint32_t member = 0;
    for (uint32_t node = 0; node < judge->run->node_count; node++)
        if (rail->ports[node].group == (int)number)
            fs_judge_member(judge, finding, member = node);
    finding->gbps = group->reach * rail->far_full;
    finding->baseline_gbps = expected * rail->far_full;
    fs_finding_describe(finding, "%u nodes on %s reach the others at %s against %s (%.1f:1)",
                        group->ports, fs_group_name(judge->run, member).text,
                        fs_rate_text(finding->gbps).text, fs_rate_text(finding->baseline_gbps).text,
                        1 / group->reach);
    fs_judge_evidence(judge, finding, "among themselves they run at the full rate");
    FS_COPY(finding->next_step, "Check this leaf's uplinks: some may be down, slow or unused.");
    return true;
}

static void judge_groups(struct fs_judge *judge, uint32_t index)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    float *values = calloc(rail->group_count + 1, sizeof *values);
    if (!values) {
        judge->failed = true;
        return;
    }
    uint32_t slow_groups = 0;
    for (uint32_t number = 0; number < rail->group_count; number++)
        slow_groups += judge_group(judge, index, number, values);
    free(values);
    if (!(rail->usual < rail->limit) || (slow_groups > 0 && rail->group_count <= 3))
        return;
    struct fs_finding *finding =
        fs_judge_add(judge, FS_NOTES, FS_KIND_OVERSUBSCRIBED, FS_NONE, (int)index);
    finding->gbps = rail->usual * rail->far_full;
    finding->baseline_gbps = rail->far_full;
    fs_finding_describe(
        finding, "%s run at %s against %s: about %.1f:1 oversubscription, or ECMP collisions",
        rail->group_count ? "cells between leaves" : "most cells", fs_rate_text(finding->gbps).text,
        fs_rate_text(rail->far_full).text, 1 / rail->usual);
    if (rail->group_count)
        fs_judge_evidence(judge, finding, "%u leaves, %s", rail->group_count,
                          rail->group_source == FS_GROUPS_GIVEN ? "from the topology" : "inferred");
}

void fs_judge_fabric(struct fs_judge *judge)
{
    for (uint32_t rail = 0; rail < judge->run->rail_count; rail++) {
        judge_paths(judge, rail);
        judge_groups(judge, rail);
    }
}
