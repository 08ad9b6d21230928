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
    bool *taken;        /* indexed like run->ports */
    uint8_t *crossings; /* by group and rail: the directions in which a pair leaves it */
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

/* NULL where paths between groups are no bottleneck, or the node's group is unknown. */
static uint8_t *crossings_of(const struct builder *builder, uint32_t node, uint32_t rail)
{
    const struct fs_rail_survey *on_rail = &builder->cases->survey->rails[rail];
    int group = on_rail->ports[node].group;
    if (group == FS_NONE || !(fs_far_is_slower(on_rail) || on_rail->slow_cells > 0))
        return NULL;
    return &builder->crossings[(size_t)group * builder->run->rail_count + rail];
}

static unsigned reversed(unsigned directions)
{
    return directions == FS_DUPLEX ? directions : directions ^ FS_DUPLEX;
}

/* Retests must not slow each other, so a leaf's uplinks carry one at a time in each direction. */
static bool path_is_clear(const struct builder *builder, uint32_t a, uint32_t b, uint32_t rail,
                          unsigned directions)
{
    const uint8_t *at_a = crossings_of(builder, a, rail);
    const uint8_t *at_b = crossings_of(builder, b, rail);
    return at_a == at_b ||
           !((at_a && *at_a & directions) || (at_b && *at_b & reversed(directions)));
}

static void add_pair(struct builder *builder, uint32_t a, uint32_t b, uint32_t rail,
                     enum fs_pair_directions directions)
{
    *taken(builder, a, rail) = *taken(builder, b, rail) = true;
    uint8_t *at_a = crossings_of(builder, a, rail);
    uint8_t *at_b = crossings_of(builder, b, rail);
    if (at_a && at_a != at_b)
        *at_a |= (uint8_t)directions;
    if (at_b && at_a != at_b)
        *at_b |= (uint8_t)reversed(directions);
    builder->rails_left -= !rail_is_used(builder, rail);
    builder->rails_used |= UINT32_C(1) << rail;
    builder->pairs_left--;
    builder->failed |= !fs_step_plan_add(builder->plan, a, b, rail, directions);
}

struct choice {
    const struct fs_port_case *item;
    const struct fs_trials *trials;
    unsigned directions;
    bool near_only; /* a far partner could show nothing, and near ones are worth waiting for */
    int partner;
    uint32_t cost;
};

/* Costs rank partners: a fair one before a doubtful one, then a new one, then a near one. */
enum {
    COST_FAR = 1,
    COST_MET = 2,
    COST_UNPLACED = 8,
    COST_DOUBTFUL = 64,
};

static void consider(const struct builder *builder, struct choice *choice, uint32_t partner,
                     bool wanted_anywhere)
{
    const struct fs_port_case *item = choice->item;
    const struct fs_rail_survey *rail = &builder->cases->survey->rails[item->rail];

    if (!is_free(builder, partner, item->rail) || rail->ports[partner].cells == 0 ||
        !path_is_clear(builder, item->node, partner, item->rail, choice->directions))
        return;
    uint32_t cost = COST_MET * fs_times_met(choice->trials, partner);
    if (!fs_is_fair_partner(builder->cases, item->rail, item->node, partner)) {
        if (builder->cases->rails[item->rail].healthy_ports >= 2)
            return;
        cost += COST_DOUBTFUL;
    }
    int group = rail->ports[item->node].group;
    bool far = group != FS_NONE && !fs_same_group(rail, item->node, partner);
    if (far && choice->near_only)
        return;
    if (far && !wanted_anywhere)
        cost += COST_FAR;
    if (rail->group_count > 0 && rail->ports[partner].group == FS_NONE)
        cost += COST_UNPLACED;
    if (cost < choice->cost) {
        choice->cost = cost;
        choice->partner = (int)partner;
    }
}

/* It takes two partners to prove anything, and a leaf may have only one that is fair. */
static bool has_one_partner(const struct fs_trials *trials)
{
    return trials->count >= FS_TRIALS_TO_BLAME &&
           fs_times_met(trials, trials->items[0].partner) == trials->count;
}

static int choose_partner(const struct builder *builder, const struct fs_port_case *item,
                          const struct fs_trials *trials, unsigned directions)
{
    const struct fs_rail_survey *rail = &builder->cases->survey->rails[item->rail];
    const struct fs_port_survey *port = &rail->ports[item->node];
    bool near_only = port->concerns & FS_WEAK && port->group != FS_NONE &&
                     !port->lacks_near_partner && rail->groups[port->group].size >= 2 &&
                     fs_far_could_limit(rail, item->node) && trials->count < FS_MOST_TRIALS &&
                     !has_one_partner(trials);
    struct choice choice = {item, trials, directions, near_only, FS_NONE, UINT32_MAX};
    for (size_t i = 0; trials == &item->duplex && i < port->slow_partner_count; i++)
        consider(builder, &choice, port->slow_partners[i], true);
    const struct fs_trials *opposite = &item->one_way[directions == FS_A_TO_B ? FS_RX : FS_TX];
    for (size_t i = 0; trials != &item->duplex && i < opposite->count; i++)
        if (fs_trial_is_good(builder->cases, item, &opposite->items[i]))
            consider(builder, &choice, opposite->items[i].partner, false);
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
    return witness != FS_NONE && item->one_way[side].count > 0 && item->one_way[side].good == 0 &&
           fs_run_port_usable(builder->run, (uint32_t)witness, item->rail) &&
           !fs_times_met(&item->one_way[side], (uint32_t)witness);
}

static void add_one_way(struct builder *builder, const struct fs_port_case *item, bool with_witness)
{
    const struct fs_port_survey *port =
        &builder->cases->survey->rails[item->rail].ports[item->node];
    /* Ties are drawn, so that two candidates on one leaf do not load its uplinks in step. */
    uint32_t tie = fs_random_below(&builder->random, 2);
    unsigned first = item->one_way[FS_RX].count < item->one_way[FS_TX].count + tie ? FS_RX : FS_TX;
    for (unsigned turn = 0; turn < FS_SIDES; turn++) {
        unsigned side = first ^ turn;
        if (item->one_way[side].outcome != FS_OPEN || !has_room(builder, item->rail) ||
            !is_free(builder, item->node, item->rail))
            continue;
        enum fs_pair_directions direction = side == FS_TX ? FS_A_TO_B : FS_B_TO_A;
        int partner = FS_NONE;
        if (!with_witness)
            partner = choose_partner(builder, item, &item->one_way[side], direction);
        else if (owes_witness(builder, item, side) &&
                 is_free(builder, (uint32_t)port->witness, item->rail))
            partner = port->witness;
        if (partner != FS_NONE)
            add_pair(builder, item->node, (uint32_t)partner, item->rail, direction);
    }
}

static bool is_spare(const struct builder *builder, uint32_t node, uint32_t rail)
{
    return is_free(builder, node, rail) && !builder->cases->rails[rail].by_node[node] &&
           fs_is_fair_partner(builder->cases, rail, node, node);
}

static bool add_reference_from(struct builder *builder, uint32_t rail, uint32_t a, bool far)
{
    const struct fs_survey *survey = builder->cases->survey;
    const struct fs_rail_survey *on_rail = &survey->rails[rail];
    uint32_t nodes = builder->run->node_count;
    uint32_t start = far ? fs_random_below(&builder->random, nodes) : a;
    for (uint32_t turn = 0; turn < nodes; turn++) {
        uint32_t b = fs_neighbour(start, turn, nodes);
        bool too_slow =
            far && FS_MIN(on_rail->ports[a].speed, on_rail->ports[b].speed) < on_rail->far_speed;
        if (b != a && !too_slow && is_spare(builder, b, rail) &&
            fs_is_far_reference(survey, rail, a, b) == far &&
            path_is_clear(builder, a, b, rail, FS_A_TO_B)) {
            add_pair(builder, a, b, rail, FS_A_TO_B);
            return true;
        }
    }
    return false;
}

/* Healthy pairs in the same step show what one direction alone should reach, near and far. */
static void add_reference(struct builder *builder, uint32_t rail, bool far)
{
    uint32_t nodes = builder->run->node_count;
    uint32_t start = fs_random_below(&builder->random, nodes);
    for (uint32_t turn = 0, draws = 0;
         turn < nodes && draws < REFERENCE_DRAWS && has_room(builder, rail); turn++) {
        uint32_t a = (start + turn) % nodes;
        if (!is_spare(builder, a, rail))
            continue;
        if (add_reference_from(builder, rail, a, far))
            return;
        draws++;
    }
}

static void add_retests(struct builder *builder)
{
    const struct fs_cases *cases = builder->cases;
    /* Candidates can fill every way between groups, so the first references to cross go first. */
    for (size_t i = 0; i < cases->count; i++) {
        const struct fs_port_case *item = &cases->items[i];
        const struct fs_rail_survey *rail = &cases->survey->rails[item->rail];
        if (fs_case_has(item, FS_OPEN) && !rail_is_used(builder, item->rail) &&
            rail->group_count > 0 && rail->ports[item->node].concerns & FS_WEAK &&
            fs_far_could_limit(rail, item->node) &&
            cases->rails[item->rail].far_references < FS_TRIALS_TO_BLAME &&
            cases->rails[item->rail].healthy_ports >= 4 && builder->pairs_left > 1)
            add_reference(builder, item->rail, true);
    }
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
    int partner = choose_partner(builder, item, &item->duplex, FS_DUPLEX);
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
            path_is_clear(builder, path->src, path->dst, index, FS_DUPLEX) &&
            !fs_port_is_proven_bad(builder->cases, path->src, index) &&
            !fs_port_is_proven_bad(builder->cases, path->dst, index))
            add_pair(builder, path->src, path->dst, index, FS_DUPLEX);
    }
}

static void build_step(struct builder *builder)
{
    struct fs_step_plan *plan = builder->plan;
    add_retests(builder);
    bool retesting = plan->pair_count > 0;
    for (size_t i = 0; !retesting && i < builder->cases->count; i++)
        add_confirmation(builder, &builder->cases->items[i]);
    plan->step.phase = !retesting && plan->pair_count > 0 ? FS_PHASE_CONFIRM : FS_PHASE_RETEST;
    for (uint32_t rail = 0; rail < builder->run->rail_count; rail++) {
        if (!retesting || !rail_is_used(builder, rail))
            add_paths(builder, rail, false);
        add_paths(builder, rail, true);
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
        .crossings = calloc((size_t)run->node_count * run->rail_count + 1, 1),
        .rails_left = options->rails_at_once ? options->rails_at_once : FS_MAX_RAILS,
        .pairs_left = options->max_pairs ? options->max_pairs : UINT32_MAX,
        .random = run->step_count};
    builder.failed = !builder.taken || !builder.crossings;
    if (!builder.failed)
        build_step(&builder);
    free(builder.taken);
    free(builder.crossings);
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
