/* Findings about leaves' uplinks. What slows every leaf alike is by design, and only a note. */
#include "base/array.h"
#include "base/text.h"
#include "topology/leaf_names.h"
#include "verdict/judge.h"

#define MOST_OVERSUBSCRIPTION 8 /* that anyone builds on purpose */
#define MOST_COLLISIONS 0.2f    /* of one leaf's cells, where other leaves have few */

struct fs_leaf_text fs_judge_name_leaf(struct fs_judge *judge, struct fs_finding *finding)
{
    struct fs_leaf_text text = {"one inferred leaf"};
    struct fs_leaf_names *switches = &finding->switches;
    *switches = fs_leaf_names_of(judge->run, (uint32_t)finding->rail, finding->members,
                                 finding->member_count);
    size_t used = 0;
    for (size_t i = 0; i < switches->count && used < sizeof text.text; i++)
        used += (size_t)snprintf(text.text + used, sizeof text.text - used, "%s%s",
                                 i == 0                    ? "leaf "
                                 : i + 1 < switches->count ? ", "
                                                           : " or ",
                                 switches->names[i]);
    if (used >= sizeof text.text)
        snprintf(text.text, sizeof text.text, "one of %zu leaves (%s to %s)", switches->count,
                 switches->names[0], switches->names[switches->count - 1]);
    return text;
}

/* Of two leaves that are slow towards each other on every rail, neither is broken. */
static bool is_by_design(const struct fs_judge *judge, uint32_t index)
{
    const struct fs_rail_survey *rails = judge->survey->rails;
    uint32_t alike = 0;
    for (uint32_t other = 0; other < judge->run->rail_count; other++)
        alike += rails[other].usual * fs_judge_limit(judge, index) < rails[index].usual;
    return rails[index].leaves.count == 2 && alike > 1 && alike == judge->run->rail_count;
}

static void report_leaf(struct fs_judge *judge, uint32_t index, uint32_t leaf)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    const struct fs_uplinks *uplinks = &rail->uplinks[leaf];
    struct fs_finding *finding =
        fs_judge_add(judge, FS_FABRIC, FS_KIND_SLOW_GROUP, FS_NONE, (int)index);
    for (uint32_t node = 0; node < judge->run->node_count; node++)
        if (rail->leaves.places[node].leaf == (int)leaf)
            fs_judge_member(judge, finding, node);
    struct fs_leaf_text name = fs_judge_name_leaf(judge, finding);
    finding->gbps = uplinks->reach * rail->far_full;
    finding->baseline_gbps = fmaxf(uplinks->expected, uplinks->reach) * rail->far_full;
    const struct fs_leaf_case *loaded = &judge->cases->rails[index].leaves[leaf];
    if (loaded->tries > 0)
        fs_judge_evidence(
            judge, finding,
            "loaded alone in %u retest%s, they carried at most %.0f%% of what other leaves' did",
            loaded->tries, fs_plural(loaded->tries), 100 * loaded->peak);
    if (uplinks->by_peak && (uplinks->slow || loaded->outcome == FS_PROVEN_SLOW))
        fs_finding_describe(
            finding, "the uplinks of %s carried at most %.0f%% of what others did under such load",
            name.text, 100 * fmaxf(uplinks->peak[FS_TX], uplinks->peak[FS_RX]));
    else if (uplinks->slow)
        fs_finding_describe(finding, "%zu nodes on %s reach the others at %s against %s (%.1f:1)",
                            finding->member_count, name.text, fs_rate_text(finding->gbps).text,
                            fs_rate_text(finding->baseline_gbps).text, 1 / uplinks->reach);
    else
        fs_finding_describe(
            finding, "%.0f%% of the cells that leave %s were slow, far more than on other leaves",
            100 * uplinks->slow_share, name.text);
    if (uplinks->reach > 0)
        fs_judge_evidence(judge, finding, "its ports have shown their full rate");
    FS_COPY(finding->next_step, "Check this leaf's uplinks: some may be down, slow or unused.");
}

/* A rail of the same speed, between whose leaves cells run much faster; or FS_NONE. */
static int faster_twin(const struct fs_judge *judge, uint32_t index)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    float limit = fs_healthy_limit(judge->survey->threshold, INFINITY);
    for (uint32_t other = 0; other < judge->run->rail_count; other++) {
        const struct fs_rail_survey *twin = &judge->survey->rails[other];
        if (twin->far_speed == rail->far_speed && 2 * twin->leaves.ports > rail->leaves.ports &&
            rail->far_mean < limit * twin->far_mean)
            return (int)other;
    }
    return FS_NONE;
}

static void report_oversubscription(struct fs_judge *judge, uint32_t index, float share)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    const struct fs_leaves *leaves = &rail->leaves;
    int twin = faster_twin(judge, index);
    const char *odd = twin != FS_NONE ? "unlike other rails"
                      : leaves->evident && leaves->largest + 1 == leaves->ports
                          ? "all with one node that is alone on its leaf"
                      : share * MOST_OVERSUBSCRIPTION < fs_judge_limit(judge, index)
                          ? "which is more than fabrics are built with"
                          : NULL;
    struct fs_finding *finding = fs_judge_add(judge, odd ? FS_FABRIC : FS_NOTES,
                                              FS_KIND_OVERSUBSCRIBED, FS_NONE, (int)index);
    finding->gbps = share * rail->far_full;
    finding->baseline_gbps = rail->far_full;
    fs_finding_describe(finding, "%s run at %s against %s: about %.1f:1 oversubscription, %s",
                        leaves->evident ? "cells between leaves" : "most cells",
                        fs_rate_text(finding->gbps).text, fs_rate_text(rail->far_full).text,
                        1 / share, odd ? odd : "or flows that collide");
    if (twin != FS_NONE)
        fs_judge_evidence(
            judge, finding, "on rail %d they run at %s", twin,
            fs_rate_text(judge->survey->rails[twin].far_mean * judge->survey->rails[twin].far_full)
                .text);
    if (leaves->complete && leaves->count > 1)
        fs_judge_evidence(judge, finding, "%u leaves, %s", leaves->count,
                          leaves->listed < leaves->placed ? "inferred"
                          : leaves->traced                ? "from traces"
                                                          : "from the topology");
    else if (!leaves->complete)
        fs_judge_evidence(judge, finding,
                          "the leaves are not known, so one with slow uplinks could hide in this; "
                          "give --topology or --fabric");
    if (odd)
        FS_COPY(finding->next_step, "Check the links between these switches.");
}

/* Collisions too gather on a leaf, but they are few, and gone when the pair is retested. */
static bool stays_uneven(const struct fs_judge *judge, uint32_t index, uint32_t leaf)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    uint32_t cleared = 0;
    for (uint32_t i = 0; i < FS_MIN(rail->path_count, FS_RETESTED_PATHS); i++) {
        const struct fs_trials *trials = &judge->cases->rails[index].paths[i];
        if (rail->leaves.places[rail->paths[i].src].leaf != (int)leaf &&
            rail->leaves.places[rail->paths[i].dst].leaf != (int)leaf)
            continue;
        if (judge->cases->rails[index].bad_again[i])
            return true;
        cleared += trials->outcome == FS_CLEARED;
    }
    return cleared == 0 || rail->uplinks[leaf].slow_share >= MOST_COLLISIONS;
}

/* The sweep's flows collide by chance, while chosen ones try each cable by itself. */
static bool is_cleared_by_cables(const struct fs_judge *judge, uint32_t index, uint32_t leaf)
{
    const struct fs_leaves *leaves = &judge->survey->rails[index].leaves;
    for (uint32_t node = 0; node < judge->run->node_count; node++)
        if (leaves->places[node].leaf == (int)leaf &&
            !fs_uplinks_are_proven(judge->cables, fs_port_index(judge->run, node, index)))
            return false;
    return true;
}

static void judge_rail(struct fs_judge *judge, uint32_t index)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[index];
    bool by_design = is_by_design(judge, index);
    for (uint32_t leaf = 0; !by_design && leaf < rail->leaves.count; leaf++) {
        enum fs_outcome loaded = judge->cases->rails[index].leaves[leaf].outcome;
        bool doubted = (rail->uplinks[leaf].slow && loaded != FS_CLEARED) ||
                       (rail->uplinks[leaf].uneven && stays_uneven(judge, index, leaf));
        if (loaded == FS_PROVEN_SLOW || (doubted && !is_cleared_by_cables(judge, index, leaf)))
            report_leaf(judge, index, leaf);
    }
    float share = by_design ? rail->usual : rail->between_sound_leaves;
    if (share < fs_judge_limit(judge, index))
        report_oversubscription(judge, index, share);
}

static void note_topology(struct fs_judge *judge)
{
    const struct fs_run *run = judge->run;
    uint32_t contradicted = 0;
    for (uint32_t node = 0; node < run->node_count; node++)
        judge->verdict->topology_nodes += *run->nodes[node].leaf != '\0';
    for (uint32_t rail = 0; rail < run->rail_count; rail++)
        contradicted += judge->survey->rails[rail].leaves.contradicted;
    uint32_t matched = judge->verdict->topology_nodes;
    if (matched == 0 || (matched == run->node_count && contradicted == 0))
        return;
    struct fs_finding *finding = fs_judge_add(judge, FS_NOTES, FS_KIND_TOPOLOGY, FS_NONE, FS_NONE);
    fs_finding_describe(finding, "the topology matches %u of %u nodes%s", matched, run->node_count,
                        matched < run->node_count
                            ? "; the others' leaves were inferred where readings show them"
                            : "");
    if (contradicted > 0)
        fs_judge_evidence(
            judge, finding,
            "for %u port%s the readings show another leaf than it gives, and were believed",
            contradicted, fs_plural(contradicted));
}

void fs_judge_leaves(struct fs_judge *judge)
{
    for (uint32_t rail = 0; rail < judge->run->rail_count; rail++)
        judge_rail(judge, rail);
    note_topology(judge);
}
