/* The patterns in which a port writes to one neighbour: the baseline, rings and rail crossings. */
#include <string.h>

#include "base/random.h"
#include "plan/draft.h"

#define ENOUGH_FAILURES \
    8 /* between two rails, with no success: each further try costs a time-out */

#define HELD_UNDER 0.6F
#define HELD_ABOVE 1.2F /* so that it is not the slowest itself */

static void add_once(struct fs_draft *draft, struct fs_pair edge)
{
    if (!draft->done[edge.a * draft->run->rail_count + edge.rail][FS_TX])
        fs_draft_add(draft, &edge, 1);
}

void fs_draft_neighbours(struct fs_draft *draft, uint32_t rail)
{
    struct fs_lineup lineup;
    fs_draft_line_up(draft, rail, FS_BY_LEAF, &lineup);
    uint32_t round = draft->plan->step.offset;
    for (uint32_t i = round % 2; i + 1 < lineup.count + (lineup.count % 2 == 0); i += 2) {
        uint32_t ends[] = {lineup.ports[i], lineup.ports[(i + 1) % lineup.count]};
        add_once(draft, fs_draft_edge(draft, ends[round / 2], ends[1 - round / 2], 0));
    }
}

/* It follows from the run and the round alone, so that a resumed step goes on with the same one. */
static void shuffle(const struct fs_draft *draft, struct fs_lineup *lineup)
{
    const struct fs_step *step = &draft->plan->step;
    uint64_t state = fs_mix((uint64_t)draft->run->started_at) ^
                     fs_mix((uint64_t)step->attempt * FS_RING_ORDERS + step->offset);
    for (uint32_t i = lineup->count; i > 1; i--) {
        uint32_t other = fs_random_below(&state, i);
        uint32_t port = lineup->ports[other];
        lineup->ports[other] = lineup->ports[i - 1];
        lineup->ports[i - 1] = port;
    }
}

static uint32_t count_leaf_changes(const struct fs_draft *draft, uint32_t rail, unsigned rules)
{
    struct fs_lineup ring;
    fs_draft_line_up(draft, rail, FS_WORKING_ONLY | rules, &ring);
    const int *leaves = draft->survey->leaves;
    uint32_t changes = 0;
    for (uint32_t i = 0; i < ring.count; i++)
        changes += leaves[ring.ports[i]] != leaves[ring.ports[(i + 1) % ring.count]];
    return changes;
}

static bool job_is_scattered(const struct fs_draft *draft)
{
    for (uint32_t rail = 0; rail < draft->run->rail_count; rail++)
        if (count_leaf_changes(draft, rail, FS_BY_LEAF) < count_leaf_changes(draft, rail, 0))
            return true;
    return false;
}

/*
 * In software, a fast edge and a slow link that its acknowledgements cross disturb each other. A
 * job's edges all keep the slowest one's pace, so that edge is held near it.
 */
static struct fs_pair ring_edge(const struct fs_draft *draft, uint32_t src, uint32_t dst)
{
    struct fs_pair edge = fs_draft_edge(draft, src, dst, fs_edge_due(draft->survey, src, dst));
    float back = fs_edge_due(draft->survey, dst, src);
    edge.victim = fs_run_is_software(draft->run) && back < HELD_UNDER * edge.gbps;
    if (edge.victim)
        edge.gbps = HELD_ABOVE * back;
    return edge;
}

void fs_draft_ring(struct fs_draft *draft, uint32_t rail)
{
    struct fs_lineup ring;
    enum fs_ring_order_kind kind = fs_ring_order_of(&draft->plan->step);
    if (kind == FS_ORDER_BY_LEAF && !job_is_scattered(draft))
        return;
    fs_draft_line_up(draft, rail, FS_WORKING_ONLY | (kind == FS_ORDER_BY_LEAF ? FS_BY_LEAF : 0),
                     &ring);
    if (kind == FS_ORDER_SHUFFLED)
        shuffle(draft, &ring);
    for (uint32_t i = 0; ring.count > 1 && i < ring.count; i++) {
        uint32_t src = ring.ports[i], dst = ring.ports[(i + 1) % ring.count];
        add_once(draft, ring_edge(draft, src, dst));
    }
}

static bool are_cut_off(const struct fs_edge_survey *survey, uint32_t a, uint32_t b)
{
    return fs_rails_tried(survey, a, b) >= ENOUGH_FAILURES && !fs_rails_connect(survey, a, b);
}

/* Every two rails have been tried, and none connect. */
static bool are_all_separate(const struct fs_edge_survey *survey)
{
    for (uint32_t a = 0; a < survey->run->rail_count; a++)
        for (uint32_t b = 0; b < a; b++)
            if (fs_rails_tried(survey, a, b) == 0 || fs_rails_connect(survey, a, b))
                return false;
    return true;
}

/* Each node shifts by another number of rails, so that one step already tries every two. */
void fs_draft_crossings(struct fs_draft *draft, uint32_t rail)
{
    const struct fs_run *run = draft->run;
    uint32_t rails = run->rail_count;
    if (are_all_separate(draft->survey))
        return;
    uint32_t nodes[FS_MAX_NODES];
    uint32_t count = 0;
    for (uint32_t node = 0; node < run->node_count; node++)
        if (run->nodes[node].state == FS_NODE_OK)
            nodes[count++] = node;
    for (uint32_t i = 0; count > 1 && i < count; i++) {
        uint32_t far_rail =
            (rail + 1 + (nodes[i] + draft->plan->step.offset) % (rails - 1)) % rails;
        uint32_t src = nodes[i] * rails + rail, dst = nodes[(i + 1) % count] * rails + far_rail;
        if (fs_edge_port_works(draft->survey, src) && fs_edge_port_works(draft->survey, dst) &&
            !are_cut_off(draft->survey, rail, far_rail) &&
            strcmp(run->ports[src].info.link_layer, run->ports[dst].info.link_layer) == 0)
            add_once(draft, fs_draft_edge(draft, src, dst, fs_edge_due(draft->survey, src, dst)));
    }
}
