/* Ports that fail together share a cause: their leaf switch, their whole rail, or their node. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/judge.h"

/* One switch slows its ports alike; separate faults seldom agree so well. */
#define SAME_RATE 0.92
#define COINCIDENCE 1e-8
#define EVERY_GROUP (-2)

struct merger {
    struct fs_judge *judge;
    size_t *at; /* indexed like run->ports: one more than the index of its finding, or 0 */
    uint32_t findings_on[FS_MAX_RAILS];
    uint32_t *crowd; /* the nodes under consideration */
};

static struct fs_finding *finding_at(const struct merger *merger, uint32_t node, uint32_t rail)
{
    size_t at = merger->at[(size_t)node * merger->judge->run->rail_count + rail];
    struct fs_finding *finding = at ? &merger->judge->verdict->findings[at - 1] : NULL;
    return finding && finding->kind != FS_KIND_WITHDRAWN ? finding : NULL;
}

static bool is_kind(const struct fs_finding *finding, enum fs_kind kind)
{
    return finding && finding->kind == kind;
}

static bool is_failure(const struct fs_finding *finding)
{
    return is_kind(finding, FS_KIND_UNREACHABLE) || is_kind(finding, FS_KIND_CUT_OFF);
}

static bool is_slowness(const struct fs_finding *finding)
{
    return is_kind(finding, FS_KIND_SLOW) || is_kind(finding, FS_KIND_PARTLY_SLOW);
}

static float usual_share(const struct fs_judge *judge, const struct fs_finding *finding,
                         unsigned side)
{
    const struct fs_port_survey *port = &judge->survey->rails[finding->rail].ports[finding->node];
    return (port->concerns & FS_WEAK ? port->level : port->median)[side] / port->full;
}

/* Its direction, and any other that its retests left open. */
static unsigned uncleared_sides(const struct fs_judge *judge, const struct fs_finding *finding)
{
    const struct fs_port_case *item = judge->cases->rails[finding->rail].by_node[finding->node];
    unsigned sides = finding->direction;
    for (unsigned side = 0; item && side < FS_SIDES; side++)
        if (item->one_way[side].count > 0 && item->one_way[side].outcome != FS_CLEARED)
            sides |= 1u << side;
    return sides;
}

/* The directions in which a retest reached the full rate. */
static unsigned full_rate_sides(const struct fs_judge *judge, const struct fs_finding *finding)
{
    const struct fs_port_case *item = judge->cases->rails[finding->rail].by_node[finding->node];
    unsigned sides = 0;
    for (unsigned side = 0; item && side < FS_SIDES; side++)
        sides |= (unsigned)(item->one_way[side].good > 0) << side;
    return sides;
}

static bool alike(const struct fs_judge *judge, const struct fs_finding *a,
                  const struct fs_finding *b)
{
    if (!is_kind(b, a->kind) ||
        (a->list == FS_STRAGGLERS && b->list == FS_STRAGGLERS && is_slowness(a) &&
         uncleared_sides(judge, a) != uncleared_sides(judge, b)))
        return false;
    for (unsigned side = 0; is_slowness(a) && side < FS_SIDES; side++) {
        float x = usual_share(judge, a, side);
        float y = usual_share(judge, b, side);
        if (fminf(x, y) < SAME_RATE * fmaxf(x, y))
            return false;
    }
    return true;
}

static bool is_slow_inside_leaf(const struct fs_judge *judge, const struct fs_finding *finding)
{
    const struct fs_rail_survey *rail = &judge->survey->rails[finding->rail];
    const struct fs_port_case *item = judge->cases->rails[finding->rail].by_node[finding->node];
    for (unsigned side = 0; item && side < FS_SIDES; side++) {
        const struct fs_trials *trials = &item->one_way[side];
        for (uint32_t i = 0; trials->outcome == FS_PROVEN_SLOW && i < trials->count; i++)
            if (fs_same_group(rail, item->node, trials->items[i].partner))
                return true;
    }
    return false;
}

/* Whether a switch that does `model` to its ports would account for `other` as well. */
static bool covers(const struct fs_judge *judge, const struct fs_finding *model,
                   const struct fs_finding *other)
{
    if (!is_slowness(model) || !is_slowness(other))
        return is_failure(model) && (is_failure(other) || is_kind(other, FS_KIND_FLAPPING));
    if ((is_kind(model, FS_KIND_PARTLY_SLOW) && is_slow_inside_leaf(judge, other)) ||
        (other->list == FS_STRAGGLERS && other->direction & full_rate_sides(judge, model)))
        return false;
    for (unsigned side = 0; side < FS_SIDES; side++)
        if (usual_share(judge, other, side) < 0.8f * usual_share(judge, model, side))
            return false;
    return true;
}

typedef bool likeness(const struct fs_judge *judge, const struct fs_finding *model,
                      const struct fs_finding *other);

/* Lists the group's ports whose finding is like `model`; *size counts all its measured ports. */
static uint32_t gather(struct merger *merger, const struct fs_finding *model, int group,
                       likeness *like, uint32_t *size)
{
    const struct fs_judge *judge = merger->judge;
    uint32_t rail = (uint32_t)model->rail;
    uint32_t count = 0;
    *size = 0;
    for (uint32_t node = 0; node < judge->run->node_count; node++) {
        if ((group != EVERY_GROUP && judge->verdict->groups[node] != group) ||
            judge->survey->rails[rail].ports[node].cells == 0)
            continue;
        ++*size;
        if (like(judge, model, finding_at(merger, node, rail)))
            merger->crowd[count++] = node;
    }
    return count;
}

/* Replaces the crowd's findings by one about the fabric. */
static struct fs_finding *merge_crowd(struct merger *merger, uint32_t rail, uint32_t count,
                                      enum fs_kind kind, const char *next_step)
{
    struct fs_judge *judge = merger->judge;
    struct fs_finding *merged = fs_judge_add(judge, FS_FABRIC, kind, FS_NONE, (int)rail);
    for (uint32_t i = 0; i < count; i++) {
        struct fs_finding *own = finding_at(merger, merger->crowd[i], rail);
        if (i < 3)
            fs_judge_evidence(judge, merged, "%s: %s", judge->run->nodes[own->node].name,
                              own->summary);
        merged->gbps = fmin(merged->gbps, own->gbps);
        merged->baseline_gbps = own->baseline_gbps;
        fs_judge_member(judge, merged, merger->crowd[i]);
        own->kind = FS_KIND_WITHDRAWN;
    }
    FS_COPY(merged->next_step, next_step);
    return merged;
}

static void merge_by_rail(struct merger *merger, const struct fs_finding *model)
{
    bool cut_off = is_kind(model, FS_KIND_CUT_OFF);
    uint32_t size;
    uint32_t count = gather(merger, model, EVERY_GROUP, cut_off ? covers : alike, &size);
    if (count < 2 || (!cut_off && (2 * count <= size || size < 3)))
        return;
    struct fs_finding *merged = merge_crowd(
        merger, (uint32_t)model->rail, count, cut_off ? FS_KIND_PARTITION : FS_KIND_RAIL_DOWN,
        cut_off ? "Check the uplinks of these nodes' switch, and its routes."
                : "Check this rail's switches, routes, addresses and MTU.");
    fs_finding_describe(merged,
                        cut_off
                            ? "%u of %u ports reach each other but not the rest"
                            : "%u of %u ports cannot move data, too many for faults of their own",
                        count, size);
}

/* Whether no port of the group does better than a switch that caused `model` would allow. */
static bool none_is_spared(const struct merger *merger, const struct fs_finding *model, int group)
{
    const struct fs_judge *judge = merger->judge;
    for (uint32_t node = 0; node < judge->run->node_count; node++) {
        if (judge->verdict->groups[node] != group ||
            judge->survey->rails[model->rail].ports[node].cells == 0)
            continue;
        const struct fs_finding *own = finding_at(merger, node, (uint32_t)model->rail);
        if (!is_failure(own) &&
            !(is_slowness(own) && is_slowness(model) && covers(judge, own, model)))
            return false;
    }
    return true;
}

static bool points_at_switch(struct merger *merger, const struct fs_finding *model, int group)
{
    uint32_t rail_size;
    uint32_t on_rail = gather(merger, model, EVERY_GROUP, alike, &rail_size);
    uint32_t size;

    uint32_t count = gather(merger, model, group, alike, &size);
    if (size == rail_size)
        return false;
    /* Ports with faults of their own, on top of the switch's, are not alike. None is spared. */
    double others_found = fmax(0, (double)merger->findings_on[model->rail] - size);
    if (size > 2 && model->direction == FS_DIRECTION_BOTH &&
        fs_beyond_chance(size, size, (others_found + 0.5) / (rail_size - size + 1), 0.02) &&
        none_is_spared(merger, model, group))
        return true;
    if (count < 2)
        return false;
    if (size == 2)
        return merger->findings_on[model->rail] == count;
    double elsewhere = (on_rail - count + 0.5) / (rail_size - size + 1);
    if (2 * count >= size &&
        (none_is_spared(merger, model, group) || (count >= 3 && on_rail == count)))
        return true;
    return count >= 3 &&
           fs_beyond_chance(count, size, elsewhere,
                            2 * count > size ? 0.001 * size / rail_size : COINCIDENCE);
}

static void merge_by_leaf(struct merger *merger, const struct fs_finding *model)
{
    int group = merger->judge->verdict->groups[model->node];
    if (group == FS_NONE || !points_at_switch(merger, model, group))
        return;
    uint32_t size;
    uint32_t count = gather(merger, model, group, covers, &size);
    const char *how = isnan(model->gbps) ? "fail" : "are slow";
    struct fs_finding *merged =
        merge_crowd(merger, (uint32_t)model->rail, count, FS_KIND_LEAF_FAULT,
                    "Check the switch and what these ports share on it, before any of the nodes.");
    fs_finding_describe(merged, "%u of %u ports on %s %s together, which points at the switch",
                        count, size, fs_group_name(merger->judge->run, merger->crowd[0]).text, how);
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
        if (!own || (worst && (!is_kind(own, worst->kind) || own->list != worst->list ||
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

    if (worst->list == FS_STRAGGLERS && is_kind(worst, FS_KIND_SLOW))
        FS_COPY(worst->next_step, "Check what its ports share: PCIe, memory, BIOS and cooling.");
}

static void merge_all(struct merger *merger)
{
    const struct fs_judge *judge = merger->judge;
    struct fs_verdict *verdict = judge->verdict;
    size_t count = verdict->finding_count;
    for (size_t i = 0; i < count; i++) {
        const struct fs_finding *finding = &verdict->findings[i];
        if (finding->list > FS_SUSPECTS)
            continue;
        merger->findings_on[finding->rail]++;
        merger->at[(size_t)finding->node * judge->run->rail_count + (size_t)finding->rail] = i + 1;
    }
    /* Each takes a copy, since adding a finding may move the others. */
    for (size_t i = 0; i < count; i++) {
        struct fs_finding model = verdict->findings[i];
        if (is_failure(&model))
            merge_by_rail(merger, &model);
    }
    for (size_t i = 0; i < count; i++) {
        struct fs_finding model = verdict->findings[i];
        if (is_failure(&model) ||
            (is_slowness(&model) && judge->survey->options.baseline != FS_BASELINE_MEAN))
            merge_by_leaf(merger, &model);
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
