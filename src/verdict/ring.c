/* A ring's slowest edge and what limits it, the all-reduce that it allows, and its leaves. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "evidence/shortfall.h"
#include "verdict/pattern_judge.h"

#define NEARLY_ALL 0.85F

const char *const fs_ring_limit_names[FS_LIMIT_COUNT] = {"links", "sender",  "receiver",
                                                         "leaf",  "uplinks", "path"};

static bool is_in_ring(const struct fs_run *run, const struct fs_pattern_edge *edge)
{
    return run->steps[edge->step].phase == FS_PHASE_SWEEP && fs_edge_counts(run, edge) &&
           !(edge->flags & FS_CELL_VICTIM && edge->gbps > 0);
}

static bool is_doubted(const struct fs_edge_survey *survey, uint32_t port)
{
    return fs_edge_doubt_of(survey, port, FS_TX) != FS_NO_DOUBT ||
           fs_edge_doubt_of(survey, port, FS_RX) != FS_NO_DOUBT;
}

static float share_of(const struct fs_edge_survey *survey, const struct fs_pattern_edge *edge)
{
    return edge->gbps / fs_edge_due(survey, fs_edge_port(survey->run, edge, FS_TX),
                                    fs_edge_port(survey->run, edge, FS_RX));
}

static enum fs_ring_limit limit_of(const struct fs_edge_survey *survey,
                                   const struct fs_pattern_edge *edge)
{
    uint32_t src = fs_edge_port(survey->run, edge, FS_TX);
    uint32_t dst = fs_edge_port(survey->run, edge, FS_RX);
    float tx = survey->sides[src][FS_TX].level, rx = survey->sides[dst][FS_RX].level;
    enum fs_ring_limit slower = tx < rx ? FS_LIMIT_SENDER : FS_LIMIT_RECEIVER;
    if (share_of(survey, edge) >= NEARLY_ALL)
        return fminf(tx, rx) < NEARLY_ALL * fmaxf(tx, rx) ? slower : FS_LIMIT_LINKS;
    /* A port that is slow the other way holds up this edge's acknowledgements. */
    if (!isnan(edge->gbps) && is_doubted(survey, src) != is_doubted(survey, dst))
        return is_doubted(survey, src) ? FS_LIMIT_SENDER : FS_LIMIT_RECEIVER;
    if (!isnan(edge->gbps) && is_doubted(survey, src))
        return slower;
    if (survey->leaves[src] == FS_NONE || survey->leaves[dst] == FS_NONE)
        return FS_LIMIT_PATH;
    return survey->leaves[src] == survey->leaves[dst] ? FS_LIMIT_LEAF : FS_LIMIT_UPLINKS;
}

static const char *leaf_name(const struct fs_run *run, uint16_t node, uint32_t rail)
{
    struct fs_leaf_names names = fs_leaf_names_of(run, rail, &node, 1);
    return names.count == 1 ? names.names[0] : run->nodes[node].leaf;
}

static void name_limit(const struct fs_run *run, struct fs_ring_order *order)
{
    uint16_t node = order->limit == FS_LIMIT_SENDER ? order->src : order->dst;
    char text[3 * FS_DETAIL_SIZE];
    if (order->limit == FS_LIMIT_SENDER || order->limit == FS_LIMIT_RECEIVER)
        snprintf(text, sizeof text, "the link of %s %s", run->nodes[node].name,
                 fs_port_name(&fs_run_port(run, node, order->rail)->info));
    else if (order->limit == FS_LIMIT_LEAF)
        snprintf(text, sizeof text, "%s, or its two ports under load",
                 leaf_name(run, node, order->rail));
    else if (order->limit == FS_LIMIT_UPLINKS)
        snprintf(text, sizeof text, "the uplinks from %s to %s",
                 leaf_name(run, order->src, order->rail), leaf_name(run, node, order->rail));
    else
        FS_COPY(text, order->limit == FS_LIMIT_LINKS ? "the rate of its two links"
                                                     : "the path between its two ports");
    FS_COPY(order->part, text);
}

/* Faster edges take a little from a slow one, which in a job they do not: all keep its pace. */
static float ceiling_of(const struct fs_edge_survey *survey, const struct fs_pattern_edge *edge)
{
    return isnan(edge->gbps) ? 0 : edge->gbps / fmaxf(share_of(survey, edge), FS_PATTERN_PASS_MARK);
}

/* Channels carry equal shares, so the slowest edge of any rail holds them all. */
static bool read_order(const struct fs_edge_survey *survey, const struct fs_pattern_edge *first,
                       const struct fs_pattern_edge *end, struct fs_ring_order *order)
{
    const struct fs_run *run = survey->run;
    const struct fs_pattern_edge *slowest = NULL;
    uint8_t rails[FS_MAX_NODES] = {0};
    double total = 0, count = 0, ceiling = INFINITY;
    for (const struct fs_pattern_edge *edge = first; edge < end; edge++) {
        rails[edge->src]++;
        if (!is_in_ring(run, edge))
            continue;
        if (!slowest || fmaxf(edge->gbps, 0) < fmaxf(slowest->gbps, 0))
            slowest = edge;
        total += fmaxf(edge->gbps, 0);
        count++;
        ceiling = fmin(ceiling, ceiling_of(survey, edge));
    }
    if (!slowest)
        return false;
    *order = (struct fs_ring_order){.kind = fs_ring_order_of(&run->steps[first->step]),
                                    .slowest_gbps = fmaxf(slowest->gbps, 0),
                                    .mean_gbps = total / count,
                                    .src = slowest->src,
                                    .dst = slowest->dst,
                                    .rail = slowest->rail,
                                    .limit = limit_of(survey, slowest),
                                    .rails = run->rail_count};
    for (uint32_t node = 0; node < run->node_count; node++)
        if (rails[node] > 0)
            order->rails = FS_MIN(order->rails, rails[node]);
    order->allreduce_gbyte = order->rails * ceiling / 8;
    name_limit(run, order);
    return true;
}

static bool is_same_order(const struct fs_run *run, const struct fs_pattern_edge *a,
                          const struct fs_pattern_edge *b)
{
    const struct fs_step *left = &run->steps[a->step], *right = &run->steps[b->step];
    return left->phase == right->phase && left->attempt == right->attempt &&
           left->offset == right->offset;
}

static void read_orders(const struct fs_edge_survey *survey, struct fs_ring_result *ring)
{
    const struct fs_run *run = survey->run;
    for (size_t first = 0, end = 0; first < run->edge_count; first = end) {
        while (end < run->edge_count && is_same_order(run, &run->edges[first], &run->edges[end]))
            end++;
        struct fs_ring_order order;
        if (!read_order(survey, run->edges + first, run->edges + end, &order))
            continue;
        if (ring->order_count == 0 || order.slowest_gbps < ring->worst.slowest_gbps)
            ring->worst = order;
        if (ring->order_count == 0 || order.allreduce_gbyte > ring->best.allreduce_gbyte)
            ring->best = order;
        if (ring->order_count < FS_RING_ORDERS)
            ring->orders[ring->order_count] = order;
        ring->order_count++;
    }
}

/* A rail's edges between ports that are not in doubt. */
struct rail_tallies {
    struct fs_share_tally inside, shuffled;
    struct fs_share_tally leaves[FS_SIDES][FS_MAX_NODES]; /* by label: to and from other leaves */
    float best;
};

static void tally_rail(const struct fs_edge_survey *survey, uint32_t rail,
                       struct rail_tallies *tallies)
{
    const struct fs_run *run = survey->run;
    for (uint32_t port = rail; port < run->node_count * run->rail_count; port += run->rail_count) {
        tallies->best = fmaxf(tallies->best, survey->sides[port][FS_TX].kept);
        for (enum fs_side side = 0; side < FS_SIDES && survey->leaves[port] != FS_NONE; side++)
            tallies->leaves[side][survey->leaves[port]].sort += fs_edge_port_works(survey, port);
    }
    for (size_t i = 0; i < run->edge_count; i++) {
        const struct fs_pattern_edge *edge = &run->edges[i];
        uint32_t src = fs_edge_port(run, edge, FS_TX), dst = fs_edge_port(run, edge, FS_RX);
        if (edge->rail != rail || !is_in_ring(run, edge) || isnan(edge->gbps) ||
            is_doubted(survey, src) || is_doubted(survey, dst))
            continue;
        int from = survey->leaves[src], to = survey->leaves[dst];
        bool placed = from != FS_NONE && to != FS_NONE;
        bool shuffled = fs_ring_order_of(&run->steps[edge->step]) == FS_ORDER_SHUFFLED;
        float share = share_of(survey, edge);
        if (placed && from == to)
            fs_share_tally_add(&tallies->inside, share);
        if (shuffled)
            fs_share_tally_add(&tallies->shuffled, share);
        if (placed && from != to && shuffled) {
            fs_share_tally_add(&tallies->leaves[FS_TX][from], share);
            fs_share_tally_add(&tallies->leaves[FS_RX][to], share);
        }
    }
}

static void judge_leaf(struct fs_judge *judge, const struct fs_edge_survey *survey, uint32_t rail,
                       const struct rail_tallies *tallies, uint32_t label)
{
    const struct fs_run *run = judge->run;
    double likes[FS_SIDES];
    for (enum fs_side side = 0; side < FS_SIDES; side++)
        likes[side] = fs_shortfall(tallies->leaves[side], run->node_count,
                                   &tallies->leaves[side][label], survey->limit);
    enum fs_side side = isnan(likes[FS_TX]) ? FS_RX : FS_TX;
    if (isnan(likes[side]))
        return;
    struct fs_finding *finding =
        fs_judge_add(judge, FS_FABRIC, FS_KIND_SLOW_RING_LEAF, FS_NONE, (int)rail);
    for (uint32_t node = 0; node < run->node_count; node++)
        if (survey->leaves[node * run->rail_count + rail] == (int)label)
            fs_judge_member(judge, finding, node);
    bool both = !isnan(likes[!side]);
    finding->direction = both ? FS_DIRECTION_BOTH : fs_direction_of_side(side);
    double mean = fs_share_tally_mean(&tallies->leaves[side][label]);
    finding->gbps = mean * judge->verdict->typical_gbps[rail];
    finding->baseline_gbps = likes[side] * judge->verdict->typical_gbps[rail];
    finding->switches = fs_leaf_names_of(run, rail, finding->members, finding->member_count);
    fs_finding_describe(finding,
                        "in shuffled rings, edges %s %s keep %.0f%% of their rate, where those of "
                        "leaves like it keep %.0f%%",
                        side == FS_TX ? "that leave" : "that enter",
                        leaf_name(run, (uint16_t)label, rail), 100 * mean, 100 * likes[side]);
    FS_COPY(finding->next_step, "It has lost uplinks, or hashes flows onto few of them; hosts "
                                "cannot tell which. Read its uplinks' state and ECMP settings.");
}

static void judge_rail(struct fs_judge *judge, const struct fs_edge_survey *survey, uint32_t rail,
                       const struct rail_tallies *tallies)
{
    double inside = fs_share_tally_mean(&tallies->inside);
    double kept = fmin(inside, tallies->best > 0 ? tallies->best : NAN);
    if (kept < survey->pass_mark) {
        struct fs_finding *finding =
            fs_judge_add(judge, FS_FABRIC, FS_KIND_SLOW_RING, FS_NONE, (int)rail);
        finding->baseline_gbps = judge->verdict->typical_gbps[rail];
        finding->gbps = kept * finding->baseline_gbps;
        fs_finding_describe(finding, "%s %.0f%% of the rate that the same ports reach one way",
                            kept == inside ? "edges inside a leaf keep" : "no edge keeps more than",
                            100 * kept);
        FS_COPY(finding->next_step, "Check what a port's two directions and a node's rails share: "
                                    "PCIe, memory and processor time.");
    }
    for (uint32_t label = 0; label < judge->run->node_count; label++)
        judge_leaf(judge, survey, rail, tallies, label);
}

static void note_collisions(struct fs_judge *judge, const struct fs_share_tally *shuffled)
{
    const struct fs_ring_order *worst = &judge->verdict->pattern->ring.worst;
    if (worst->slowest_gbps <= 0 ||
        (worst->limit != FS_LIMIT_UPLINKS && worst->limit != FS_LIMIT_PATH))
        return;
    struct fs_finding *finding =
        fs_judge_add(judge, FS_NOTES, FS_KIND_COLLISIONS, FS_NONE, FS_NONE);
    fs_finding_describe(finding,
                        "the slowest edge was held by %s. Flows that share an uplink do "
                        "that, and so does a bad cable: a ring does not tell them apart",
                        worst->part);
    if (shuffled->count > 0)
        fs_judge_evidence(judge, finding,
                          "in shuffled rings the mean edge keeps %.0f%% of its rate",
                          100 * fs_share_tally_mean(shuffled));
    FS_COPY(finding->next_step, "Order the job's hosts by leaf, or give it more QPs with "
                                "NCCL_IB_QPS_PER_CONNECTION. Test the uplinks with a sweep.");
}

void fs_judge_ring(struct fs_judge *judge, const struct fs_edge_survey *survey)
{
    const struct fs_run *run = judge->run;
    struct fs_pattern_result *result = judge->verdict->pattern;
    read_orders(survey, &result->ring);
    for (uint32_t port = 0; port < run->node_count * run->rail_count; port++)
        result->ports_tested +=
            fs_edge_port_works(survey, port) && fmaxf(survey->sides[port][FS_TX].loaded_gbps,
                                                      survey->sides[port][FS_RX].loaded_gbps) > 0;
    struct fs_share_tally shuffled = {0};
    for (uint32_t rail = 0; rail < run->rail_count && !judge->failed; rail++) {
        struct rail_tallies *tallies = calloc(1, sizeof *tallies);
        if (!tallies) {
            judge->failed = true;
            return;
        }
        tally_rail(survey, rail, tallies);
        judge_rail(judge, survey, rail, tallies);
        shuffled.sum += tallies->shuffled.sum;
        shuffled.count += tallies->shuffled.count;
        free(tallies);
    }
    note_collisions(judge, &shuffled);
}
