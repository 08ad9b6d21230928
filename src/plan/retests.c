#include "plan/retests.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/random.h"
#include "plan/retest_step.h"
#include "plan/rounds.h"

#define CONTROLS 4 /* on a rail, in each step */
#define CONTROL_DRAWS 16
#define MOST_STRETCH 4

struct turn {
    const struct fs_port_case *item;
    float rank;
};

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left;
    const struct turn *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                              : (a->item > b->item) - (a->item < b->item);
}

/* The slowest go first; then those that load may explain; last those that retests seem not to
 * settle. */
static float rank_of(const struct fs_cases *cases, const struct fs_port_case *item)
{
    const struct fs_port_survey *port = &cases->survey->rails[item->rail].ports[item->node];
    uint32_t tries = FS_MOST_TRIALS;
    float share = 1;
    for (unsigned side = 0; side < FS_SIDES; side++) {
        if (item->one_way[side].outcome != FS_OPEN)
            continue;
        tries = FS_MIN(tries, item->one_way[side].tries);
        share = fminf(share, item->one_way[side].gbps / port->full);
    }
    return share + (float)(tries == 0 && fs_is_crowded_out(cases, item)) +
           2 * (float)(tries > FS_TRIALS_TO_BLAME);
}

static void add_one_way(struct fs_retest_step *step, const struct fs_port_case *item,
                        bool with_wanted)
{
    /* Ties are drawn, so that two candidates on one leaf do not load its uplinks in step. */
    uint32_t tie = fs_random_below(&step->random, 2);
    unsigned first = item->one_way[FS_RX].count < item->one_way[FS_TX].count + tie ? FS_RX : FS_TX;
    for (unsigned turn = 0; turn < FS_SIDES; turn++) {
        const struct fs_trials *trials = &item->one_way[first ^ turn];
        enum fs_pair_directions direction = fs_direction_of(first ^ turn);
        if (trials->outcome != FS_OPEN || with_wanted != (trials->wanted != FS_NONE) ||
            !fs_retest_has_room(step, item->rail) ||
            !fs_retest_port_is_free(step, item->node, item->rail))
            continue;
        int partner = with_wanted ? trials->wanted : fs_retest_partner(step, item, first ^ turn);
        if (partner != FS_NONE &&
            fs_retest_fits(step, item->node, (uint32_t)partner, item->rail, direction))
            fs_retest_add(step, item->node, (uint32_t)partner, item->rail, direction);
    }
}

static bool is_spare(const struct fs_retest_step *step, uint32_t node, uint32_t index, bool far)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[index];
    const struct fs_port_survey *port = &rail->ports[node];
    return !step->cases->rails[index].by_node[node] && port->cells > port->failed_cells &&
           !port->dips && (!far || port->speed >= rail->far_speed) &&
           fs_retest_port_is_free(step, node, index);
}

static bool add_control_from(struct fs_retest_step *step, uint32_t rail, uint32_t a, bool far)
{
    const struct fs_leaves *leaves = &step->cases->survey->rails[rail].leaves;
    uint32_t nodes = step->run->node_count;
    uint32_t start = far ? fs_random_below(&step->random, nodes) : a;
    for (uint32_t turn = 0; turn < nodes; turn++) {
        uint32_t b = fs_neighbour(start, turn, nodes);
        if (fs_crossing_of(leaves, a, b, NAN) != (far ? FS_CROSSED_LEAF : FS_CROSSED_UPLINKS) &&
            is_spare(step, b, rail, far) && fs_retest_fits(step, a, b, rail, FS_A_TO_B)) {
            fs_retest_add(step, a, b, rail, FS_A_TO_B);
            return true;
        }
    }
    return false;
}

/* Healthy pairs in the same step show what one direction alone should reach, near and far. */
static void add_control(struct fs_retest_step *step, uint32_t rail, bool far)
{
    uint32_t nodes = step->run->node_count;
    uint32_t start = fs_random_below(&step->random, nodes);
    for (uint32_t turn = 0, draws = 0;
         turn < nodes && draws < CONTROL_DRAWS && fs_retest_has_room(step, rail); turn++) {
        uint32_t a = (start + turn) % nodes;
        if (!is_spare(step, a, rail, far))
            continue;
        if (add_control_from(step, rail, a, far))
            return;
        draws++;
    }
}

static void add_retests(struct fs_retest_step *step)
{
    const struct fs_cases *cases = step->cases;
    struct turn *turns = calloc(cases->count + 1, sizeof *turns);
    size_t count = 0;
    step->failed |= !turns;
    for (size_t i = 0; turns && i < cases->count; i++)
        if (fs_case_has(&cases->items[i], FS_OPEN))
            turns[count++] = (struct turn){&cases->items[i], rank_of(cases, &cases->items[i])};
    if (count > 0)
        qsort(turns, count, sizeof *turns, compare_turns);
    for (int with_wanted = 1; with_wanted >= 0; with_wanted--)
        for (size_t i = 0; i < count; i++)
            add_one_way(step, turns[i].item, with_wanted);
    free(turns);
    for (uint32_t rail = 0; rail < step->run->rail_count; rail++)
        for (int turn = 0; fs_retest_uses_rail(step, rail) && turn < CONTROLS; turn++)
            add_control(step, rail, turn % 2);
}

/* After one slow try, a pair that may leave its leaf has the step to itself. */
static void add_confirmation(struct fs_retest_step *step, const struct fs_port_case *item)
{
    if (!fs_case_recovered(item) || item->duplex.outcome != FS_OPEN ||
        !fs_retest_port_is_free(step, item->node, item->rail))
        return;
    int partner = fs_confirming_partner(step, item);
    if (partner == FS_NONE)
        return;
    const struct fs_leaves *leaves = &step->cases->survey->rails[item->rail].leaves;
    bool alone = item->duplex.count > 0 && !fs_share_leaf(leaves, item->node, (uint32_t)partner);
    if (alone && step->plan->pair_count > 0)
        return;
    uint32_t rails = step->run->rail_count;
    uint32_t pairs_left = step->pairs_left;
    for (uint32_t turn = 0; turn < rails; turn++) {
        uint32_t rail = (item->rail + turn) % rails;
        step->pairs_left = pairs_left; /* the limit counts pairs of nodes */
        if (fs_retest_has_room(step, rail) && fs_retest_port_is_free(step, item->node, rail) &&
            fs_retest_port_is_free(step, (uint32_t)partner, rail) &&
            !step->cases->survey->rails[rail].ports[partner].failed_with_several)
            fs_retest_add(step, item->node, (uint32_t)partner, rail, FS_DUPLEX);
    }
    step->taken[item->node] = step->taken[partner] = UINT32_MAX;
    step->pairs_left = alone ? 0 : pairs_left - 1;
}

/* A path's last try has the rail to itself, so that no collision can be taken for a bad link. */
static void add_paths(struct fs_retest_step *step, uint32_t index, bool last_try)
{
    const struct fs_rail_survey *rail = &step->cases->survey->rails[index];
    const struct fs_trials *trials = step->cases->rails[index].paths;
    uint32_t count = FS_MIN(rail->path_count, FS_RETESTED_PATHS);
    for (uint32_t i = 0; last_try && i < count; i++)
        if (trials[i].outcome == FS_PROVEN_SLOW)
            return;
    for (uint32_t i = 0; i < count && !(last_try && fs_retest_uses_rail(step, index)); i++) {
        const struct fs_path *path = &rail->paths[i];
        if (trials[i].outcome == FS_OPEN &&
            (trials[i].count >= FS_TRIALS_TO_BLAME - 1) == last_try &&
            fs_retest_fits(step, path->src, path->dst, index, FS_DUPLEX) &&
            !fs_port_is_proven_bad(step->cases, path->src, index) &&
            !fs_port_is_proven_bad(step->cases, path->dst, index))
            fs_retest_add(step, path->src, path->dst, index, FS_DUPLEX);
    }
}

/* Among three nodes, a port's retests leave no two free to show that the rail still works. */
static void add_owed_controls(struct fs_retest_step *step)
{
    for (const struct fs_port_case *item = step->cases->items;
         item < step->cases->items + step->cases->count; item++)
        if ((item->one_way[FS_TX].doubt == FS_DOUBT_RAIL ||
             item->one_way[FS_RX].doubt == FS_DOUBT_RAIL) &&
            step->cases->rails[item->rail].controls == 0)
            add_control(step, item->rail, false);
}

static void build_step(struct fs_retest_step *step)
{
    struct fs_step_plan *plan = step->plan;
    add_retests(step);
    add_owed_controls(step);
    bool retesting = plan->pair_count > 0;
    for (int again = 0; !retesting && again <= 1; again++)
        for (size_t i = 0; i < step->cases->count; i++)
            if ((step->cases->items[i].duplex.count > 0) == again)
                add_confirmation(step, &step->cases->items[i]);
    plan->step.phase = !retesting && plan->pair_count > 0 ? FS_PHASE_CONFIRM : FS_PHASE_RETEST;
    for (uint32_t rail = 0; rail < step->run->rail_count; rail++) {
        if (!retesting || !fs_retest_uses_rail(step, rail))
            add_paths(step, rail, false);
        add_paths(step, rail, true);
    }
    if (plan->pair_count > 0)
        return;
    plan->step.phase = FS_PHASE_CONFIRM;
    for (uint32_t rail = 0; rail < step->run->rail_count; rail++)
        fs_add_leaf_load(step, rail);
}

bool fs_retests_plan(const struct fs_cases *cases, const struct fs_plan_options *options,
                     struct fs_step_plan *plan)
{
    struct fs_retest_step step = fs_retest_step_start(cases, options, plan);
    if (!step.failed)
        build_step(&step);
    fs_retest_step_clear(&step);
    return !step.failed;
}

uint32_t fs_retests_stretch(const struct fs_cases *cases, const struct fs_plan_options *options)
{
    uint32_t rails = cases->survey->run->rail_count;
    uint32_t candidates[FS_MAX_RAILS] = {0};
    for (size_t i = 0; i < cases->count; i++)
        candidates[cases->items[i].rail] += !fs_is_crowded_out(cases, &cases->items[i]);
    uint32_t stretch = 1;
    for (uint32_t rail = 0; rail < rails; rail++) {
        uint32_t partners = cases->survey->rails[rail].leaves.ports - candidates[rail];
        if (partners >= 2)
            stretch = FS_CLAMP(fs_steps_for(candidates[rail], partners), stretch, MOST_STRETCH);
    }
    if (options->rails_at_once)
        stretch *= fs_steps_for(rails, options->rails_at_once);
    if (options->max_pairs)
        stretch *= fs_steps_for((uint32_t)cases->count + rails, options->max_pairs);
    return stretch;
}
