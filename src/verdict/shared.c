/* A parent is preferred where it explains its children: a rail, a switch, uplinks or a node. */
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "evidence/chance.h"
#include "verdict/judge.h"

#define COINCIDENCE 1e-8
#define FEWEST_ALIKE 3
#define EVERY_LEAF (-2)

struct merger {
    struct fs_judge *judge;
    size_t *at; /* indexed like run->ports: one more than the index of its finding, or 0 */
    uint32_t rail;
    uint32_t *crowd; /* the nodes under consideration */
    uint32_t count;
};

static struct fs_finding *finding_at(const struct merger *merger, uint32_t node, uint32_t rail)
{
    size_t at = merger->at[(size_t)node * merger->judge->run->rail_count + rail];
    struct fs_finding *finding = at ? &merger->judge->verdict->findings[at - 1] : NULL;
    return finding && finding->kind != FS_KIND_WITHDRAWN ? finding : NULL;
}

static const struct fs_port_survey *port_of(const struct fs_judge *judge,
                                            const struct fs_finding *finding)
{
    return &judge->survey->rails[finding->rail].ports[finding->node];
}

/* Whether a port's finding belongs with others. `model` is one of them, or NULL. */
typedef bool likeness(const struct fs_judge *judge, const struct fs_finding *finding,
                      const struct fs_finding *model);

static bool fails(const struct fs_judge *judge, const struct fs_finding *finding,
                  const struct fs_finding *model)
{
    (void)judge, (void)model;
    return finding->kind == FS_KIND_UNREACHABLE || finding->kind == FS_KIND_CUT_OFF;
}

static bool is_cut_off(const struct fs_judge *judge, const struct fs_finding *finding,
                       const struct fs_finding *model)
{
    (void)judge, (void)model;
    return finding->kind == FS_KIND_CUT_OFF;
}

static bool fails_unproven(const struct fs_judge *judge, const struct fs_finding *finding,
                           const struct fs_finding *model)
{
    return finding->list == FS_SUSPECTS &&
           (fails(judge, finding, model) || finding->kind == FS_KIND_FLAPPING);
}

static bool is_impaired(const struct fs_judge *judge, const struct fs_finding *finding,
                        const struct fs_finding *model)
{
    return fails(judge, finding, model) ||
           (finding->kind == FS_KIND_SLOW && judge->options.baseline != FS_BASELINE_MEAN);
}

static bool is_crowded_out(const struct fs_judge *judge, const struct fs_finding *finding,
                           const struct fs_finding *model)
{
    (void)model;
    const struct fs_port_case *item = judge->cases->rails[finding->rail].by_node[finding->node];
    return finding->list == FS_SUSPECTS && finding->kind == FS_KIND_SLOW && item &&
           fs_is_crowded_out(judge->cases, item);
}

static bool is_impaired_unproven(const struct fs_judge *judge, const struct fs_finding *finding,
                                 const struct fs_finding *model)
{
    return finding->list == FS_SUSPECTS && is_impaired(judge, finding, model) &&
           !is_crowded_out(judge, finding, model);
}

static bool loses_as_much(const struct fs_finding *finding, const struct fs_finding *model,
                          float same_rate)
{
    double ratio = finding->gbps / finding->baseline_gbps / (model->gbps / model->baseline_gbps);
    return finding->kind == model->kind && !(ratio < same_rate || ratio * same_rate > 1);
}

static bool is_alike(const struct fs_judge *judge, const struct fs_finding *finding,
                     const struct fs_finding *model)
{
    return finding->direction == model->direction &&
           loses_as_much(finding, model, fs_same_rate(judge->survey->threshold / 2));
}

/* Enough for a port whose switch is already known to be at fault. */
static bool is_roughly_alike(const struct fs_judge *judge, const struct fs_finding *finding,
                             const struct fs_finding *model)
{
    return loses_as_much(finding, model, fs_slow_limit(judge->survey->threshold, 0));
}

static bool is_unproven_or_alike(const struct fs_judge *judge, const struct fs_finding *finding,
                                 const struct fs_finding *model)
{
    return is_impaired_unproven(judge, finding, model) || is_roughly_alike(judge, finding, model);
}

static bool recovered_alone(const struct fs_judge *judge, const struct fs_finding *finding,
                            const struct fs_finding *model)
{
    (void)model;
    const struct fs_rail_survey *rail = &judge->survey->rails[finding->rail];
    int leaf = rail->leaves.places[finding->node].leaf;
    bool compared = leaf != FS_NONE && rail->uplinks[leaf].reach > 0;
    return finding->kind == FS_KIND_TRANSIENT && !compared &&
           port_of(judge, finding)->slow_beyond_chance;
}

/* Makes the crowd of the leaf's ports whose findings are `like`, and returns its size. */
static uint32_t gather(struct merger *merger, int leaf, likeness *like,
                       const struct fs_finding *model)
{
    const struct fs_judge *judge = merger->judge;
    const struct fs_place *places = judge->survey->rails[merger->rail].leaves.places;
    merger->count = 0;
    for (uint32_t node = 0; node < judge->run->node_count; node++) {
        if (leaf != EVERY_LEAF && places[node].leaf != leaf)
            continue;
        const struct fs_finding *finding = finding_at(merger, node, merger->rail);
        if (finding && like(judge, finding, model))
            merger->crowd[merger->count++] = node;
    }
    return merger->count;
}

/* Replaces the crowd's findings by one about the fabric. */
static struct fs_finding *merge_crowd(struct merger *merger, enum fs_kind kind,
                                      const char *next_step)
{
    struct fs_judge *judge = merger->judge;
    struct fs_finding *merged = fs_judge_add(judge, FS_FABRIC, kind, FS_NONE, (int)merger->rail);
    for (uint32_t i = 0; i < merger->count; i++) {
        struct fs_finding *own = finding_at(merger, merger->crowd[i], merger->rail);
        if (i < 3)
            fs_judge_evidence(judge, merged, "%s: %s", judge->run->nodes[own->node].name,
                              own->summary);
        if (i == 0 || own->gbps < merged->gbps) {
            merged->gbps = own->gbps;
            merged->baseline_gbps = own->baseline_gbps;
        }
        fs_judge_member(judge, merged, merger->crowd[i]);
        own->kind = FS_KIND_WITHDRAWN;
    }
    FS_COPY(merged->next_step, next_step);
    return merged;
}

static void merge_failures(struct merger *merger)
{
    uint32_t ports = merger->judge->survey->rails[merger->rail].leaves.ports;
    if (gather(merger, EVERY_LEAF, is_cut_off, NULL) >= 2) {
        gather(merger, EVERY_LEAF, fails_unproven, NULL);
        fs_finding_describe(
            merge_crowd(merger, FS_KIND_PARTITION,
                        "Check the uplinks of these nodes' switch, and its routes."),
            "%u of %u ports reach each other but not the rest", merger->count, ports);
    } else if (2 * gather(merger, EVERY_LEAF, fails, NULL) > ports && ports >= 3) {
        fs_finding_describe(merge_crowd(merger, FS_KIND_RAIL_DOWN,
                                        "Check this rail's switches, routes, addresses and MTU."),
                            "%u of %u ports cannot move data, too many for faults of their own",
                            merger->count, ports);
    }
}

/* A port of no known leaf that ails as a faulty switch's ports do is likely one of them. */
static void spare_unplaced(struct merger *merger)
{
    const struct fs_judge *judge = merger->judge;
    const struct fs_finding *model = finding_at(merger, merger->crowd[0], merger->rail);
    for (uint32_t node = 0; node < judge->run->node_count; node++) {
        struct fs_finding *own = finding_at(merger, node, merger->rail);
        if (!own || own->list != FS_STRAGGLERS ||
            judge->survey->rails[merger->rail].leaves.places[node].leaf != FS_NONE ||
            !is_roughly_alike(judge, own, model))
            continue;
        own->list = FS_SUSPECTS;
        FS_COPY(own->next_step, "Check whether it hangs on the switch whose ports ail alike.");
    }
}

static void blame_switch(struct merger *merger, uint32_t size)
{
    spare_unplaced(merger);
    bool failing = isnan(finding_at(merger, merger->crowd[0], merger->rail)->gbps);
    struct fs_finding *merged =
        merge_crowd(merger, FS_KIND_LEAF_FAULT,
                    "Check the switch and what these ports share on it, before any of the nodes.");
    fs_finding_describe(merged, "%u of %u ports on %s %s together, which points at the switch",
                        merger->count, size, fs_judge_name_leaf(merger->judge, merged).text,
                        failing ? "fail" : "are slow");
}

/* Part of a switch can fail, such as one chip or one split cable. Separate faults seldom agree. */
static void merge_alike(struct merger *merger, int leaf, const struct fs_finding *model)
{
    const struct fs_leaves *leaves = &merger->judge->survey->rails[merger->rail].leaves;
    uint32_t size = leaves->sizes[leaf];
    if (gather(merger, leaf, is_alike, model) < FEWEST_ALIKE)
        return;
    uint32_t on_rail = gather(merger, EVERY_LEAF, is_alike, model);
    uint32_t count = gather(merger, leaf, is_alike, model);
    if ((2 * count >= size && count == on_rail) ||
        fs_beyond_chance(count, size, fs_frequency(on_rail - count, leaves->ports - size),
                         COINCIDENCE)) {
        gather(merger, leaf, is_roughly_alike, model);
        blame_switch(merger, size);
    }
}

static void merge_by_leaf(struct merger *merger)
{
    const struct fs_judge *judge = merger->judge;
    const struct fs_leaves *leaves = &judge->survey->rails[merger->rail].leaves;
    if (leaves->count < 2 || gather(merger, EVERY_LEAF, is_impaired, NULL) < 2)
        return;
    for (int leaf = 0; leaf < (int)leaves->count; leaf++) {
        if (gather(merger, leaf, is_impaired, NULL) < leaves->sizes[leaf] ||
            gather(merger, leaf, is_impaired_unproven, NULL) < 2)
            continue;
        gather(merger, leaf, is_unproven_or_alike,
               finding_at(merger, merger->crowd[0], merger->rail));
        blame_switch(merger, leaves->sizes[leaf]);
    }
    for (uint32_t node = 0; node < judge->run->node_count; node++) {
        const struct fs_finding *own = finding_at(merger, node, merger->rail);
        if (!own || own->list != FS_STRAGGLERS || !is_impaired(judge, own, NULL) ||
            leaves->places[node].leaf == FS_NONE)
            continue;
        /* A copy, since adding a finding may move the others. */
        struct fs_finding model = *own;
        merge_alike(merger, leaves->places[node].leaf, &model);
    }
}

static void merge_by_uplinks(struct merger *merger)
{
    const struct fs_judge *judge = merger->judge;
    const struct fs_rail_survey *rail = &judge->survey->rails[merger->rail];
    if (judge->run->mode != FS_MODE_FULL &&
        gather(merger, EVERY_LEAF, is_crowded_out, NULL) >= FEWEST_ALIKE)
        fs_finding_describe(merge_crowd(merger, FS_KIND_UPLINK_LIMITED,
                                        "Run again with --topology, or run a full sweep."),
                            "%u of %u ports never ran near %s, as behind loaded uplinks, so a slow "
                            "port among them would not have been seen",
                            merger->count, rail->leaves.ports, fs_rate_text(rail->top_gbps).text);
    if (gather(merger, EVERY_LEAF, recovered_alone, NULL) >= 2)
        fs_finding_describe(
            merge_crowd(merger, FS_KIND_SLOW_GROUP,
                        "Judge again with --topology, and check their leaf's uplinks."),
            "%u ports were slow in the sweep and fine alone, as behind uplinks that carry too "
            "little",
            merger->count);
}

/* A node that is alike on every one of its rails gets one finding, that of its worst port. */
static void merge_by_node(struct merger *merger, uint32_t node)
{
    const struct fs_run *run = merger->judge->run;
    struct fs_finding *worst = NULL;
    uint32_t ports = 0;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        if (fs_run_port(run, node, rail)->info.state == FS_PORT_ABSENT)
            continue;
        struct fs_finding *own = finding_at(merger, node, rail);
        if (!own || own->list == FS_NOTES ||
            (worst && (own->kind != worst->kind || own->list != worst->list ||
                       own->direction != worst->direction)))
            return;
        worst = !worst || own->gbps < worst->gbps ? own : worst;
        ports++;
    }
    if (ports < 2)
        return;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        struct fs_finding *own = finding_at(merger, node, rail);
        if (own && own != worst)
            own->kind = FS_KIND_WITHDRAWN;
    }
    fs_judge_evidence(merger->judge, worst,
                      "all %u of its ports are affected; these figures are "
                      "from rail %d",
                      ports, worst->rail);
    worst->rail = FS_NONE;
    if (worst->list == FS_STRAGGLERS && worst->kind == FS_KIND_SLOW)
        FS_COPY(worst->next_step, "Check what its ports share: PCIe, memory, BIOS and cooling.");
}

static void merge_all(struct merger *merger)
{
    const struct fs_judge *judge = merger->judge;
    const struct fs_verdict *verdict = judge->verdict;
    for (size_t i = 0; i < verdict->finding_count; i++) {
        const struct fs_finding *finding = &verdict->findings[i];
        if (finding->list <= FS_SUSPECTS || finding->kind == FS_KIND_TRANSIENT)
            merger->at[(size_t)finding->node * judge->run->rail_count + (size_t)finding->rail] =
                i + 1;
    }
    for (merger->rail = 0; merger->rail < judge->run->rail_count; merger->rail++) {
        merge_failures(merger);
        merge_by_leaf(merger);
        merge_by_uplinks(merger);
    }
    for (uint32_t node = 0; node < judge->run->node_count; node++)
        merge_by_node(merger, node);
}

void fs_judge_shared_faults(struct fs_judge *judge)
{
    const struct fs_run *run = judge->run;
    struct merger merger = {
        .judge = judge,
        .at = calloc((size_t)run->node_count * run->rail_count + 1, sizeof *merger.at),
        .crowd = calloc(run->node_count + 1, sizeof *merger.crowd)};
    if (merger.at && merger.crowd)
        merge_all(&merger);
    else
        judge->failed = true;
    free(merger.at);
    free(merger.crowd);
    fs_judge_drop_withdrawn(judge);
}
