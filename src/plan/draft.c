#include "plan/draft.h"

#include <stdlib.h>

#include "base/array.h"

struct ordering {
    const struct fs_draft *draft;
    bool by_leaf;
};

static int compare_ports(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct fs_run *run = ordering->draft->run;
    const int *leaves = ordering->draft->survey->leaves;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (ordering->by_leaf && leaves[a] != leaves[b])
        return leaves[a] - leaves[b];
    int order = run->nodes[a / run->rail_count].rank - run->nodes[b / run->rail_count].rank;
    return order ? order : (int)a - (int)b;
}

void fs_draft_line_up(const struct fs_draft *draft, uint32_t rail, unsigned rules,
                      struct fs_lineup *lineup)
{
    const struct fs_run *run = draft->run;
    lineup->count = 0;
    for (uint32_t node = 0; node < run->node_count; node++) {
        uint32_t port = node * run->rail_count + rail;
        if (rules & FS_WORKING_ONLY ? fs_edge_port_works(draft->survey, port)
                                    : fs_run_port_usable(run, node, rail))
            lineup->ports[lineup->count++] = port;
    }
    struct ordering ordering = {draft, (rules & FS_BY_LEAF) != 0};
    qsort_r(lineup->ports, lineup->count, sizeof *lineup->ports, compare_ports, &ordering);
}

struct fs_pair fs_draft_edge(const struct fs_draft *draft, uint32_t src, uint32_t dst, float gbps)
{
    uint32_t rails = draft->run->rail_count;
    return (struct fs_pair){.a = (uint16_t)(src / rails),
                            .b = (uint16_t)(dst / rails),
                            .rail = (uint8_t)(src % rails),
                            .rail_xor = (uint8_t)(src % rails ^ dst % rails),
                            .directions = FS_A_TO_B,
                            .gbps = gbps > 0 ? gbps : 0};
}

static size_t pair_bit(const struct fs_draft *draft, const struct fs_pair *edge)
{
    return (size_t)FS_MIN(edge->a, edge->b) * draft->run->node_count + FS_MAX(edge->a, edge->b);
}

static bool is_new(const struct fs_draft *draft, const struct fs_pair *edge)
{
    size_t bit = pair_bit(draft, edge);
    return !(draft->paired[bit / 8] >> bit % 8 & 1);
}

bool fs_draft_add(struct fs_draft *draft, const struct fs_pair *edges, size_t count)
{
    struct fs_step_plan *plan = draft->plan;
    uint32_t node_pairs = draft->node_pairs;
    for (size_t i = 0; i < count; i++)
        node_pairs += is_new(draft, &edges[i]) &&
                      (i == 0 || pair_bit(draft, &edges[i]) != pair_bit(draft, &edges[i - 1]));
    if (draft->options->max_pairs && node_pairs > draft->options->max_pairs)
        return false;
    if (!FS_RESERVE(plan->pairs, plan->pair_capacity, plan->pair_count + count)) {
        draft->failed = true;
        return false;
    }
    draft->node_pairs = node_pairs;
    uint32_t rails = draft->run->rail_count;
    for (const struct fs_pair *edge = edges; edge < edges + count; edge++) {
        size_t bit = pair_bit(draft, edge);
        draft->paired[bit / 8] |= (uint8_t)(1U << bit % 8);
        draft->taken[edge->a * rails + edge->rail] = true;
        draft->taken[edge->b * rails + (edge->rail ^ edge->rail_xor)] = true;
        plan->pairs[plan->pair_count++] = *edge;
    }
    return true;
}
