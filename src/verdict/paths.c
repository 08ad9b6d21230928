/* Findings about single paths: pairs that are slow or fail although both their ports are sound. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/judge.h"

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

/* InfiniBand routes by address, a bnxt_re card picks its own ports, and a leaf has only one path.
 */
static bool labels_change_route(const struct fs_judge *judge, uint32_t rail,
                                const struct fs_path *path)
{
    const struct fs_port_info *port = &fs_run_port(judge->run, path->src, rail)->info;
    return judge->run->source != FS_SOURCE_TCP && strcmp(port->link_layer, "Ethernet") == 0 &&
           strncmp(port->device, "bnxt_re", strlen("bnxt_re")) != 0 &&
           !fs_share_leaf(&judge->survey->rails[rail].leaves, path->src, path->dst);
}

/* Slow cells are passing ones only if some of the worst were seen to recover. */
static void summarise_slow_cells(struct fs_judge *judge, uint32_t index, uint32_t cleared,
                                 uint32_t slow_again)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    bool imported = fs_is_bare_matrix(judge->run);
    bool lasting = imported || (cleared == 0 && slow_again > 0);
    struct fs_finding *finding =
        fs_judge_add(judge, lasting ? FS_FABRIC : FS_NOTES,
                     lasting ? FS_KIND_SLOW_PATHS : FS_KIND_DIPS, FS_NONE, (int)index);
    fs_finding_describe(finding,
                        "%" PRIu64 " of %" PRIu64
                        " cells between healthy ports were slower than others like them",
                        rail->slow_cells, rail->compared_cells);
    if (lasting)
        FS_COPY(finding->next_step, "Sweep these nodes: retests tell a bad link from collisions.");
    if (cleared)
        fs_judge_evidence(judge, finding, "%u of the worst pairs recovered when retested", cleared);
    else if (!imported)
        fs_judge_evidence(judge, finding, "none of them was cleared by a retest");
    for (uint32_t i = 0, listed = 0; lasting && i < rail->path_count && listed < 8; i++) {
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
    uint32_t slow_again = 0;
    uint64_t reported_cells = 0;
    for (uint32_t i = 0; i < rail->path_count; i++) {
        bool retested = i < FS_RETESTED_PATHS;
        enum fs_outcome outcome = retested ? cases->paths[i].outcome : FS_OPEN;
        if (has_bad_end(judge, index, &rail->paths[i])) {
            reported_cells += isnan(rail->paths[i].gbps) ? 0 : 2;
        } else if (isnan(rail->paths[i].gbps)) {
            judge_failed_path(judge, index, &rail->paths[i], outcome);
        } else if (retested && stays_slow(cases, i)) {
            fs_judge_evidence(
                judge, add_path(judge, index, &rail->paths[i], FS_FABRIC),
                "still slow in %u retests%s, last at %s", cases->paths[i].count,
                labels_change_route(judge, index, &rail->paths[i]) ? " with new flow labels" : "",
                fs_rate_text(cases->paths[i].gbps).text);
            reported_cells += 2;
        } else {
            cleared += outcome == FS_CLEARED;
            slow_again += retested && outcome != FS_CLEARED && cases->bad_again[i];
        }
    }
    if (rail->slow_cells > reported_cells)
        summarise_slow_cells(judge, index, cleared, slow_again);
    if (rail->path_count == FS_LISTED_PATHS && isnan(rail->paths[FS_LISTED_PATHS - 1].gbps))
        fs_finding_describe(
            fs_judge_add(judge, FS_FABRIC, FS_KIND_FAILED_PATHS, FS_NONE, (int)index),
            "%" PRIu64 " cells failed between ports that work; %d pairs are listed",
            rail->failed_path_cells, FS_LISTED_PATHS);
}

static bool is_down(const struct fs_verdict *verdict, uint32_t rail)
{
    for (size_t i = 0; i < verdict->finding_count; i++)
        if (verdict->findings[i].kind == FS_KIND_RAIL_DOWN &&
            verdict->findings[i].rail == (int)rail)
            return true;
    return false;
}

void fs_judge_paths(struct fs_judge *judge)
{
    for (uint32_t rail = 0; rail < judge->run->rail_count; rail++)
        if (!is_down(judge->verdict, rail))
            judge_paths(judge, rail);
}
