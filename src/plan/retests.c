#include "plan/retests.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/random.h"
#include "plan/rounds.h"

#define REFERENCE_DRAWS 16

struct builder {
    const struct fs_cases *cases;
    const struct fs_run *run;
    struct fs_step_plan *plan;
    bool *taken; /* indexed like run->ports */
    uint32_t rails_used, rails_left, pairs_left;
    uint64_t random;
    bool failed;
};

static bool *taken(const struct builder *builder, uint32_t node, uint32_t rail)
{
    return &builder->taken[(size_t)node * builder->run->rail_count + rail];
}

static bool is_free(const struct builder *builder, uint32_t node, uint32_t rail)
{
    return !*taken(builder, node, rail) && fs_run_port_usable(builder->run, node, rail);
}

static bool rail_is_used(const struct builder *builder, uint32_t rail)
{
    return builder->rails_used >> rail & 1;
}

static bool has_room(const struct builder *builder, uint32_t rail)
{
    return builder->pairs_left > 0 && (builder->rails_left > 0 || rail_is_used(builder, rail));
}

static void add_pair(struct builder *builder, uint32_t a, uint32_t b, uint32_t rail,
                     enum fs_pair_directions directions)
{
    *taken(builder, a, rail) = *taken(builder, b, rail) = true;
    builder->rails_left -= !rail_is_used(builder, rail);
    builder->rails_used |= UINT32_C(1) << rail;
    builder->pairs_left--;
    builder->failed |= !fs_step_plan_add(builder->plan, a, b, rail, directions);
}

struct choice {
    const struct fs_port_case *item;
    const struct fs_trials *trials;
    int partner;
    uint32_t cost;
};

/* Costs rank partners: a fair one before a doubtful one, then a new one, then a near one. */
enum {
    COST_FAR = 1,
    COST_MET = 2,
    COST_DOUBTFUL = 64,
};

static void consider(const struct builder *builder, struct choice *choice, uint32_t partner,
                     bool wanted_anywhere)
{
    const struct fs_port_case *item = choice->item;
    const struct fs_rail_survey *rail = &builder->cases->survey->rails[item->rail];
    const struct fs_port_case *own_case = builder->cases->rails[item->rail].by_node[partner];
    if (!is_free(builder, partner, item->rail) || rail->ports[partner].cells == 0)
        return;
    uint32_t cost = COST_MET * fs_times_met(choice->trials, partner);
    if (!fs_is_fair_partner(builder->cases, item->rail, item->node, partner) || own_case) {
        if (builder->cases->rails[item->rail].healthy_ports >= 2)
            return;
        cost +=
            fs_is_fair_partner(builder->cases, item->rail, item->node, partner) ? 0 : COST_DOUBTFUL;
    }
    if (!wanted_anywhere && rail->ports[item->node].group != FS_NONE &&
        !fs_same_group(rail, item->node, partner))
        cost += COST_FAR;
    if (cost < choice->cost) {
        choice->cost = cost;
        choice->partner = (int)partner;
    }
}

static int choose_partner(const struct builder *builder, const struct fs_port_case *item,
                          const struct fs_trials *trials)
{
    const struct fs_port_survey *port =
        &builder->cases->survey->rails[item->rail].ports[item->node];
    struct choice choice = {item, trials, FS_NONE, UINT32_MAX};
    for (size_t i = 0; trials == &item->duplex && i < port->slow_partner_count; i++)
        consider(builder, &choice, port->slow_partners[i], true);
    for (size_t i = 0; i < port->partner_count; i++)
        consider(builder, &choice, port->partners[i], false);
    for (uint32_t turn = 1; turn < builder->run->node_count && choice.cost > 0; turn++)
        consider(builder, &choice, fs_neighbour(item->node, turn, builder->run->node_count), false);
    return choice.partner;
}

static bool owes_witness(const struct builder *builder, const struct fs_port_case *item,
                         unsigned side)
{
    int witness = builder->cases->survey->rails[item->rail].ports[item->node].witness;
    return witness != FS_NONE && fs_run_port_usable(builder->run, (uint32_t)witness, item->rail) &&
           !fs_times_met(&item->one_way[side], (uint32_t)witness);
}

static void add_one_way(struct builder *builder, const struct fs_port_case *item, bool with_witness)
{
    const struct fs_port_survey *port =
        &builder->cases->survey->rails[item->rail].ports[item->node];
    unsigned first = item->one_way[FS_RX].count < item->one_way[FS_TX].count ? FS_RX : FS_TX;
    for (unsigned turn = 0; turn < FS_SIDES; turn++) {
        unsigned side = first ^ turn;
        if (item->one_way[side].outcome != FS_OPEN || !has_room(builder, item->rail) ||
            !is_free(builder, item->node, item->rail))
            continue;
        int partner = FS_NONE;
        if (!with_witness)
            partner = choose_partner(builder, item, &item->one_way[side]);
        else if (owes_witness(builder, item, side) &&
                 is_free(builder, (uint32_t)port->witness, item->rail))
            partner = port->witness;
        if (partner != FS_NONE)
            add_pair(builder, item->node, (uint32_t)partner, item->rail,
                     side == FS_TX ? FS_A_TO_B : FS_B_TO_A);
    }
}

static bool is_spare(const struct builder *builder, uint32_t node, uint32_t rail)
{
    return is_free(builder, node, rail) && !builder->cases->rails[rail].by_node[node] &&
           fs_is_fair_partner(builder->cases, rail, node, node);
}

static int spare_from(const struct builder *builder, uint32_t rail, uint32_t start, int other,
                      bool far)
{
    for (uint32_t turn = 0; turn < builder->run->node_count; turn++) {
        uint32_t node = fs_neighbour(start, turn, builder->run->node_count);
        if ((int)node != other && is_spare(builder, node, rail) &&
            (other == FS_NONE ||
             fs_is_far_reference(builder->cases->survey, rail, (uint32_t)other, node) == far))
            return (int)node;
    }
    return FS_NONE;
}

/* Healthy pairs in the same step show what one direction alone should reach, near and far. */
static void add_reference(struct builder *builder, uint32_t rail, bool far)
{
    uint32_t nodes = builder->run->node_count;
    for (int draw = 0; draw < REFERENCE_DRAWS && has_room(builder, rail); draw++) {
        int a = spare_from(builder, rail, fs_random_below(&builder->random, nodes), FS_NONE, false);
        if (a == FS_NONE)
            return;
        uint32_t start = far ? fs_random_below(&builder->random, nodes) : (uint32_t)a;
        int b = spare_from(builder, rail, start, a, far);
        if (b != FS_NONE) {
            add_pair(builder, (uint32_t)a, (uint32_t)b, rail, FS_A_TO_B);
            return;
        }
    }
}

static void add_retests(struct builder *builder)
{
    const struct fs_cases *cases = builder->cases;
    /* Each step starts at another case, so that none is always last to choose. */
    size_t first = fs_random_below(&builder->random, (uint32_t)cases->count);
    for (int with_witness = 1; with_witness >= 0; with_witness--)
        for (size_t i = 0; i < cases->count; i++)
            add_one_way(builder, &cases->items[(first + i) % cases->count], with_witness);
    for (uint32_t rail = 0; rail < builder->run->rail_count; rail++)
        for (int turn = 0; rail_is_used(builder, rail) && turn < 4; turn++)
            add_reference(builder, rail, turn % 2);
}

static void add_confirmation(struct builder *builder, const struct fs_port_case *item)
{
    if (!fs_case_recovered(item) || item->duplex.outcome != FS_OPEN ||
        !has_room(builder, item->rail) || !is_free(builder, item->node, item->rail))
        return;
    int partner = choose_partner(builder, item, &item->duplex);
    if (partner == FS_NONE)
        return;
    uint32_t rails = builder->run->rail_count;
    uint32_t pairs_left = builder->pairs_left;
    for (uint32_t turn = 0; turn < rails; turn++) {
        uint32_t rail = (item->rail + turn) % rails;
        builder->pairs_left = pairs_left; /* the limit counts pairs of nodes */
        if (has_room(builder, rail) && is_free(builder, item->node, rail) &&
            is_free(builder, (uint32_t)partner, rail) &&
            !builder->cases->survey->rails[rail].ports[partner].failed_with_several)
            add_pair(builder, item->node, (uint32_t)partner, rail, FS_DUPLEX);
        *taken(builder, item->node, rail) = *taken(builder, (uint32_t)partner, rail) = true;
    }
    builder->pairs_left = pairs_left - 1;
}

static bool is_doubted(const struct builder *builder, uint32_t node, uint32_t rail)
{
    const struct fs_port_case *item = builder->cases->rails[rail].by_node[node];
    return item && (fs_case_has(item, FS_PROVEN_DEAD) || fs_case_has(item, FS_PROVEN_SLOW));
}

/* A path's last try has the rail to itself, so that no collision can be taken for a bad link. */
static void add_paths(struct builder *builder, uint32_t index, bool last_try)
{
    const struct fs_rail_survey *rail = &builder->cases->survey->rails[index];
    const struct fs_trials *trials = builder->cases->rails[index].paths;
    uint32_t count = FS_MIN(rail->path_count, FS_RETESTED_PATHS);
    for (uint32_t i = 0; last_try && i < count; i++)
        if (trials[i].outcome == FS_PROVEN_SLOW)
            return;
    for (uint32_t i = 0; i < count && !(last_try && rail_is_used(builder, index)); i++) {
        const struct fs_path *path = &rail->paths[i];
        if (trials[i].outcome == FS_OPEN &&
            (trials[i].count >= FS_TRIALS_TO_BLAME - 1) == last_try && has_room(builder, index) &&
            is_free(builder, path->src, index) && is_free(builder, path->dst, index) &&
            !is_doubted(builder, path->src, index) && !is_doubted(builder, path->dst, index))
            add_pair(builder, path->src, path->dst, index, FS_DUPLEX);
    }
}

bool fs_retests_plan(const struct fs_cases *cases, const struct fs_plan_options *options,
                     struct fs_step_plan *plan)
{
    const struct fs_run *run = cases->survey->run;
    struct builder builder = {
        .cases = cases,
        .run = run,
        .plan = plan,
        .taken = calloc((size_t)run->node_count * run->rail_count + 1, sizeof(bool)),
        .rails_left = options->rails_at_once ? options->rails_at_once : FS_MAX_RAILS,
        .pairs_left = options->max_pairs ? options->max_pairs : UINT32_MAX,
        .random = run->step_count};
    if (!builder.taken)
        return false;
    add_retests(&builder);
    bool retesting = plan->pair_count > 0;
    for (size_t i = 0; !retesting && i < cases->count; i++)
        add_confirmation(&builder, &cases->items[i]);
    plan->step.phase = !retesting && plan->pair_count > 0 ? FS_PHASE_CONFIRM : FS_PHASE_RETEST;
    for (uint32_t rail = 0; rail < run->rail_count; rail++) {
        if (!retesting || !rail_is_used(&builder, rail))
            add_paths(&builder, rail, false);
        add_paths(&builder, rail, true);
    }
    free(builder.taken);
    return !builder.failed;
}

uint32_t fs_retests_stretch(const struct fs_cases *cases, const struct fs_plan_options *options)
{
    uint32_t rails = cases->survey->run->rail_count;
    uint32_t stretch = 1;
    for (uint32_t rail = 0; rail < rails; rail++)
        if (cases->rails[rail].healthy_ports >= 2)
            stretch = FS_MAX(stretch, fs_steps_for(cases->rails[rail].case_count,
                                                   cases->rails[rail].healthy_ports));
    if (options->rails_at_once)
        stretch *= fs_steps_for(rails, options->rails_at_once);
    if (options->max_pairs)
        stretch *= fs_steps_for((uint32_t)cases->count + rails, options->max_pairs);
    return stretch;
}
